"""The desk asks about any layer, and shows each reading with its source."""

import json

import pytest

from tests.e2e.browsing import answer_to, expect, on_desk
from tests.fixtures import as_conllu, eventually
from tests.trees import treebank

CALLAS = "Η Μαρία Κάλλας αγαπούσε το Μιλάνο."


def choice(person, text):
    return person.page.locator(".choice", has_text=text)


def stored(server, model, request, layer):
    sentence = server.get(f"/v1/models/{model}/corpus/sentences/{request['sentence']}")
    return [sentence["words"][n].get("labels", {}).get(layer) for n in request["targets"]]


def ask_about(person, server, model, layer, unit=""):
    before = person.open(f"{model}/annotate").request_id()
    person.click("Choose what to ask…")
    person.field("Layer").select_option(layer)
    person.field("Ask about").select_option(unit)
    person.confirm("Select")
    person.sees("Queued")
    request = on_desk(server, model, person, after=before)
    assert request["layer"] == layer
    return request


@pytest.mark.parametrize(
    ("layer", "kind"),
    [("entities", "span"), ("chunks", "span"), ("xpos", "tag"), ("stress", "tag")],
)
def test_another_layer_is_asked_and_answered_by_its_kind(person, server, pooled, layer, kind):
    own = [{"name": "chunks", "kind": "span"}, {"name": "stress", "kind": "tag"}]
    server.put(f"/v1/models/{pooled}", {"layers": own})
    request = ask_about(person, server, pooled, layer, "sentence" if kind == "span" else "word")
    if kind == "span":
        person.press("Shift+ArrowRight")
    person.page.keyboard.type("NP")
    person.press("ArrowDown", "Enter", *["Enter"] * (kind == "span"))
    rest = ["O"] * (len(request["words"]) - 2)
    expected = ["B-NP", "I-NP", *rest] if kind == "span" else ["NP"]
    eventually(lambda: person.unsent() == 0)
    assert stored(server, pooled, request, layer) == expected
    size = server.get(f"/v1/models/{pooled}")["corpus"]["train"]
    assert size["labelled"] == 0
    person.sees(f"{size['layers'][layer]} of {size['words']} words labelled")


def suggest(server, model, source, names):
    spans = [
        {"start": CALLAS.index(name), "end": CALLAS.index(name) + len(name), "label": label}
        for name, label in names.items()
    ]
    line = json.dumps({"text": CALLAS, "spans": spans})
    server.upload(model, line, f"{source}.jsonl", source=source, **{"as": "suggestions"})


@pytest.fixture
def suggested(server):
    name = server.create(task="entities", loop={"refit_after": 0})
    suggest(server, name, "<b>llm</b>", {"Μαρία Κάλλας": "PERSON", "Μιλάνο": "LOC"})
    suggest(server, name, "spacy", {"Κάλλας": "PERSON", "Μιλάνο": "ORG"})
    return name


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([], "O B-PERSON I-PERSON O O B-LOC O"),
        (["ArrowDown"], "O O B-PERSON O O B-ORG O"),
        (["1", "ArrowDown"], "O O B-PERSON O O O O"),
    ],
    ids=["first", "second", "mended"],
)
def test_a_sources_reading_is_accepted_or_mended(person, server, suggested, keys, expected):
    request = on_desk(server, suggested, person.open(f"{suggested}/annotate"))
    expect(choice(person, "suggested by <b>llm</b>")).to_contain_text("Μαρία Κάλλας PERSON")
    expect(choice(person, "suggested by spacy")).to_contain_text("Μιλάνο ORG")
    person.page.locator(".desk .word", has_text="Μιλάνο").click()
    person.press(*keys, "Enter")
    assert answer_to(server, suggested, request) == expected.split()


def test_a_suggested_type_that_is_not_declared_is_mended_before_it_is_sent(person, server):
    name = server.create(task="entities", loop={"refit_after": 0})
    server.put(f"/v1/models/{name}/tags", {"tags": ["O", "B-PERSON", "I-PERSON"]})
    suggest(server, name, "llm", {"Μαρία Κάλλας": "SINGER"})
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    person.press("Enter", "Enter")
    expect(person.page.locator(".option.new")).to_contain_text("B-SINGER")
    person.press("Escape", "2", "Enter")
    assert answer_to(server, name, request)[:4] == ["O", "B-PERSON", "I-PERSON", "O"]


def test_a_suggested_tag_is_among_the_choices_with_its_source(person, server):
    name = server.create(task="upos", loop={"unit": "word", "refit_after": 0})
    for source, tag in [("llm", "VERB"), ("udpipe", "NOUN")]:
        options = {"as": "suggestions", "source": source}
        server.upload(name, f"Βρέχει\t{tag}\n", f"{source}.tsv", **options)
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    expect(choice(person, "suggested by llm")).to_contain_text("VERB")
    expect(choice(person, "suggested by udpipe")).to_contain_text("2NOUN")
    person.press("2")
    assert answer_to(server, name, request) == ["NOUN"]


def test_the_words_that_a_pattern_has_decided_are_named(person, server):
    name = server.create(task="entities", loop={"refit_after": 0})
    names = {"file": ("names.tsv", "Μαρία Κάλλας\tPERSON\nΜιλάνο\tLOC\n")}
    server.put(f"/v1/models/{name}/patterns", files=names)
    server.upload(name, CALLAS, "one.txt")
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    person.sees("Decided by a pattern: Μαρία Κάλλας, Μιλάνο")
    person.press("Enter")
    assert " ".join(answer_to(server, name, request)) == "O B-PERSON I-PERSON O O B-LOC O"


def test_a_doubted_arc_is_answered_by_choosing_a_reading(person, server):
    name = server.create(engine="classic", loop={"refit_after": 0})
    server.upload(name, as_conllu(treebank(60)))
    first = server.get(f"/v1/models/{name}/corpus/sentences")["sentences"][0]
    gold = [word["labels"]["syntax"] for word in first["words"]]
    slip = {"word": 0, "layer": "syntax", "tag": f"{gold.index('0:root') + 1}:det"}
    server.post(f"/v1/models/{name}/corpus/sentences/{first['id']}/labels", {"labels": [slip]})
    server.run("audit", name, layer="syntax", count=1)
    request = on_desk(server, name, person.open(f"{name}/review"))
    root = first["words"][gold.index("0:root")]["form"]
    expect(choice(person, "its present label")).to_contain_text(f"det of {root}")
    person.page.keyboard.type("obj\n")
    person.sees("An arc cannot be typed")
    person.press("Escape")
    choice(person, "the model's guess").click()
    person.sees("No suspected errors are waiting")
    assert stored(server, name, request, "syntax") == gold[:1]
