"""Entities on the desk: an answer stores the span that was chosen, and touches no other."""

import random

import pytest

from geiton import entities
from tests.e2e.browsing import answer_to, corpus_tags, expect, labels_of, on_desk
from tests.fixtures import eventually

LABELLED = """Είδα O\nτον O\nΆγιο B-PERSON\nΝικόλαο I-PERSON\n. O

Πάω O\nΑθήνα B-LOC\n. O

Μαρία O\nΚάλλας O\n. O
"""


def choice(person, text):
    return person.page.locator(".choice", has_text=text)


@pytest.fixture
def names(server):
    """A model that is asked word by word. It finds Άγιο Νικόλαο, and misses Μαρία Κάλλας."""
    name = server.create(task="entities", loop={"unit": "word", "refit_after": 0})
    server.upload(name, LABELLED, "names.tsv")
    server.run("train", name)
    return name


def ask_about(person, server, model, words, tags=None):
    body = {"words": words, "tags": tags or [None] * len(words), "annotator": "nikos"}
    if tags:
        server.post(f"/v1/models/{model}/corpus/sentences", body)
    else:
        server.upload(model, " ".join(words), "pool.txt")
    server.run("select", model)
    return on_desk(server, model, person.open(f"{model}/annotate"))


def test_a_loaded_request_does_not_offer_its_old_guess_for_a_word_just_labelled(
    person, server, names
):
    request = ask_about(person, server, names, ["Κάλλας", "Μαρία"])
    assert server.get(f"/v1/models/{names}/requests")["total"] == 2
    person.press("Shift+ArrowLeft" if request["targets"] == [1] else "Shift+ArrowRight")
    person.press("3", "Enter")
    eventually(lambda: person.unsent() == 0)
    assert corpus_tags(server, names, "Κάλλας Μαρία") == ["B-PERSON", "I-PERSON"]
    person.sees("Every word has a label")
    person.sees("1 answered")


@pytest.mark.parametrize(
    ("keys", "stored"),
    [
        (["1"], "O"),
        (["2"], "B-LOC"),
        (["3"], "B-PERSON"),
        (["0"], "I-PERSON"),
        (["Enter"], "I-PERSON"),
        ([*"I-PERSON", "Enter"], "I-PERSON"),
    ],
    ids=lambda value: "".join(value),
)
def test_a_guessed_continuation_is_answered_without_the_labelled_name(
    person, server, names, keys, stored
):
    words = ["τον", "Άγιο", "Νικόλαο"]
    request = ask_about(person, server, names, words, ["O", "B-PERSON", None])
    assert [word["tag"] for word in request["words"]] == ["O", "B-PERSON", "I-PERSON"]
    person.press(*keys)
    answer_to(server, names, request)
    assert labels_of(server, names, {**request, "targets": [1, 2]}) == ["B-PERSON", stored]


def test_a_continuation_that_takes_in_another_word_is_shown_before_it_is_stored(
    person, server, names
):
    request = ask_about(person, server, names, ["Μαρία", "Κάλλας"], ["O", None])
    person.page.keyboard.type("I-PERSON\n")
    expect(person.page.locator(".desk .changed .label")).to_have_text(["B-PERSON ✓", "I-PERSON ✓"])
    assert labels_of(server, names, request) == [None]
    person.press("Enter")
    assert answer_to(server, names, request) == ["I-PERSON"]


READINGS = {"anna": ["B-PERSON", "I-PERSON", "O"], "nikos": ["B-PERSON", "O", "O"]}


@pytest.fixture
def disputed(server):
    name = server.create(task="entities", loop={"answers_per_request": 2, "refit_after": 0})
    server.put(f"/v1/models/{name}/tags", {"tags": ["O", "B-PERSON", "I-PERSON"]})
    server.upload(name, "Μαρία Κάλλας τραγουδά", "one.txt")
    server.run("select", name)
    claimed = {who: server.claim(name, who)[0] for who in READINGS}
    for who, request in claimed.items():
        server.answer(request, who, READINGS[who])
    return name


@pytest.mark.parametrize("who", READINGS)
def test_a_dispute_over_a_boundary_offers_each_annotators_reading(person, server, disputed, who):
    person.open(f"{disputed}/review").request_id()
    expect(choice(person, "chosen by anna")).to_contain_text("Μαρία Κάλλας PERSON")
    expect(choice(person, "chosen by nikos")).to_contain_text("Μαρία PERSON")
    person.press(choice(person, f"chosen by {who}").locator("kbd").inner_text())
    person.sees("No suspected errors are waiting")
    assert corpus_tags(server, disputed, "Μαρία") == READINGS[who]


def test_the_highlighted_choice_in_a_dispute_is_the_reading_shown(person, server, disputed):
    person.open(f"{disputed}/review").request_id()
    shown = person.page.locator(".desk .label").all_inner_texts()
    person.page.locator(".choice.current").first.click()
    person.sees("No suspected errors are waiting")
    assert corpus_tags(server, disputed, "Μαρία") == shown


ON_DESK = """() => [...document.querySelectorAll(".desk .word")].map((word) => ({
  tag: word.querySelector(".label").textContent.split(" ")[0],
  isChosen: word.matches(".changed, .selected"),
}))"""
KEYS = ["ArrowLeft", "ArrowRight", "Shift+ArrowLeft", "Shift+ArrowRight", "Backspace", *"0123"]


@pytest.mark.parametrize("unit", ["word", "partial"])
def test_random_keys_store_what_is_shown_and_overrule_no_label_unasked(person, server, names, unit):
    rng, forms = random.Random(unit), ["τον", "Άγιο", "Νικόλαο", "Αθήνα", "Μαρία"]
    for number in range(6):
        words = [*rng.choices(forms, k=5), str(number)]
        server.upload(names, " ".join(words), f"{number}.txt")
    server.run("select", names, unit=unit)
    person.open(f"{names}/annotate")
    for _ in range(6):
        request = on_desk(server, names, person)
        sentence = {**request, "targets": range(len(request["words"]))}
        before = labels_of(server, names, sentence)
        for key in [*rng.choices(KEYS, k=rng.randrange(12)), "Enter"]:
            shown = person.page.evaluate(ON_DESK)
            person.press(key)
            if not person.page.locator(f".desk[data-request='{request['id']}']").count():
                break
        eventually(lambda: person.unsent() == 0)
        after = labels_of(server, names, sentence)
        assert all(after[word] for word in request["targets"])
        assert not entities.stray_continuations([tag or "O" for tag in after])
        for word, (old, new) in enumerate(zip(before, after, strict=True)):
            assert new in (old, shown[word]["tag"]) or (key != "Enter" and shown[word]["isChosen"])
            assert old in (None, new) or shown[word]["isChosen"]


RELABEL = """async (cases) => {
  const entry = document.querySelector("script[type=module]").src;
  const { relabelled } = await import(new URL("tags/spans.js", entry));
  return cases.map(([shown, labels, word, tag, last]) =>
    relabelled(shown, labels, word, tag, last ?? undefined));
}"""
TAGS = ["O", "B-A", "I-A", "B-B", "I-B"]


def random_choice(rng):
    """Tags as shown, those among them that are labels, a word, its new tag, and a run's end."""
    size = rng.randint(1, 7)
    shown = list(entities.to_iob2(rng.choices(TAGS, k=size)))
    labels = [tag if rng.random() < 0.5 else None for tag in shown]
    word = rng.randrange(size)
    last = rng.choice([None, rng.randrange(word, size)])
    return shown, labels, word, rng.choice([*TAGS, None]), last


def test_choosing_a_tag_stores_it_and_only_what_follows_from_it(person):
    rng = random.Random(0)
    cases = [random_choice(rng) for _ in range(5000)]
    for case, pairs in zip(cases, person.open().page.evaluate(RELABEL, cases), strict=True):
        shown, labels, word, tag, last = case
        stored = dict(map(tuple, pairs))
        after = [stored.get(at, label) for at, label in enumerate(labels)]
        joins = word > 0 and (tag or "O")[0] == "I"
        assert after[word] == (tag if joins or not tag else tag.replace("I-", "B-")), case
        assert joins or after[:word] == labels[:word], case
        assert len(stored) == len(pairs), case
        for at, label in stored.items():
            if label and label.startswith("I-"):
                assert (after[at - 1] or shown[at - 1])[1:] == label[1:], case
        for at in (at for at in stored if at > (word if last is None else last)):
            # Beyond the choice, a type goes on among words of one standing, or a rest begins anew.
            is_carried = (
                last is None and stored[at][0] == "I" and bool(labels[at]) == bool(labels[word])
            )
            assert shown[at][0] == "I", case
            assert is_carried or (labels[at] and stored[at] == f"B{labels[at][1:]}"), case
        for at in range(word + 1, len(after)):
            if at - 1 in stored and (after[at] or "O").startswith("I-"):
                assert (after[at - 1] or "O")[1:] == after[at][1:], case
