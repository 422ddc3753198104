"""Mends on the desk can be cleared, outlive their request, and nothing is accepted unseen."""

import re

import pytest

from geiton.document import Sentence
from tests.e2e.browsing import answer_to, answers, expect, labels_of, on_desk, visiting
from tests.fixtures import as_conllu, eventually

LAPTOP = {"viewport": {"width": 1366, "height": 650}}
by_sentence = pytest.mark.parametrize("pooled", ["sentence"], indirect=True)


def mend(person, word, tag="INTJ"):
    person.page.locator(".desk .word").nth(word).click()
    person.page.keyboard.type(f"{tag}\n")


def mends(person):
    return person.page.locator(".desk .changed .label")


def path_of(model, request):
    return f"/v1/models/{model}/corpus/sentences/{request['sentence']}"


@pytest.mark.parametrize("pooled", ["partial"], indirect=True)
@pytest.mark.parametrize("is_selected", [True, False])
def test_a_slip_on_a_word_that_was_not_asked_is_cleared(person, server, pooled, is_selected):
    request = on_desk(server, pooled, person.open(f"{pooled}/annotate"))
    other = next(n for n in range(len(request["words"])) if n not in request["targets"])
    mend(person, other)
    expect(mends(person)).to_have_count(1)
    if is_selected:
        mend(person, request["targets"][0], "CCONJ")
        person.page.locator(".desk .word").nth(other).click()
    person.press("Backspace")
    person.page.reload()
    assert person.request_id() == request["id"]
    expect(mends(person)).to_have_text(["CCONJ ✓"] * is_selected)
    person.press("Enter")
    answer_to(server, pooled, request)
    assert labels_of(server, pooled, {**request, "targets": [other]}) == [None]


@by_sentence
def test_a_discarded_answer_keeps_its_mends_but_for_the_one_in_conflict(person, server, pooled):
    request = on_desk(server, pooled, person.open(f"{pooled}/annotate"))
    for word in (0, 1, 2):
        mend(person, word)
    correction = {"annotator": "nikos", "labels": [{"word": 1, "tag": "CCONJ"}]}
    server.post(f"{path_of(pooled, request)}/labels", correction)
    person.press("Enter")
    person.sees("was refused")
    person.sees("→ refused")
    person.page.reload()
    person.click("Discard")
    expect(person.page.locator(".desk")).to_have_attribute("data-request", request["id"])
    expect(mends(person)).to_have_text(["INTJ ✓"] * 2)
    person.sees("has changed since you gave it INTJ")
    person.press("Enter")
    assert answer_to(server, pooled, request)[:3] == ["INTJ", "CCONJ", "INTJ"]


def test_mends_follow_their_words_when_another_word_is_split(person, server):
    name = server.create(task="entities", loop={"refit_after": 0})
    server.put(f"/v1/models/{name}/tags", {"tags": ["O", "B-LOC", "I-LOC"]})
    server.upload(name, "Πάμεστην Πάτρα", "one.txt")
    request = on_desk(server, name, person.open(f"{name}/annotate"))
    person.press("ArrowRight", "2")
    server.post(f"{path_of(name, request)}/split-word", {"word": 0, "forms": ["Πάμε", "στην"]})
    person.press("Enter")
    person.click("Discard")
    again = on_desk(server, name, person, after=request["id"])
    person.press("Enter")
    assert answer_to(server, name, again) == ["O", "O", "B-LOC"]


@by_sentence
@pytest.mark.parametrize("where", ["dialog", "settings"])
def test_a_mended_sentence_stays_when_what_is_asked_changes(person, server, pooled, where):
    request = on_desk(server, pooled, person.open(f"{pooled}/annotate"))
    mend(person, 0)
    if where == "dialog":
        person.click("Choose what to ask…")
        person.field("Ask about").select_option("word")
        person.confirm("Select")
        person.sees("Queued")
    else:
        server.put(f"/v1/models/{pooled}", {"loop": {"unit": "word"}})
    person.page.reload()
    assert person.request_id() == request["id"]
    expect(mends(person)).to_have_text(["INTJ ✓"])
    person.press("Enter")
    assert answer_to(server, pooled, request)[0] == "INTJ"
    assert on_desk(server, pooled, person, after=request["id"])["kind"] == "word"


@by_sentence
def test_a_redo_does_not_drop_mends_made_since_the_undo(person, server, pooled):
    request = person.open(f"{pooled}/annotate").request_id()
    person.press("Enter")
    following = person.request_id(after=request)
    person.press("Control+z")
    person.request_id(after=following)
    mend(person, 0)
    person.press("Control+y")
    person.sees("a redo would drop the mends")
    expect(mends(person)).to_have_text(["INTJ ✓"])


def test_a_claim_on_its_way_does_not_outlast_a_change_of_name(person, server, pooled):
    person.open(f"{pooled}/annotate").request_id()
    delayed = []
    person.page.route("**/requests/claim", lambda route: delayed.append(route), times=1)
    with person.page.expect_request("**/requests/claim"):
        person.press("Enter")
    second = person.request_id()
    person.page.get_by_role("button", name=re.compile("Labelling as")).click()
    person.field("Your name").fill("eleni")
    person.click("Save")
    person.page.wait_for_timeout(500)  # Time for a release that does not wait for the claim.
    with person.page.expect_response(lambda reply: reply.request == delayed[0].request):
        delayed[0].continue_()
    person.page.get_by_role("button", name="Labelling as eleni").wait_for()
    person.page.reload()
    assert person.request_id() == second
    old = delayed[0].request.post_data_json["annotator"]
    assert server.post(f"/v1/models/{pooled}/requests/release", {"annotator": old})["count"] == 0


def ask_about_a_sentence_of(size, server, model, sample):
    forms = [form for sentence in sample[:60] for form in sentence.forms][:size]
    uploaded = server.upload(model, as_conllu([Sentence.of(forms)]), "long.conllu")
    server.run("select", model, documents=uploaded["document_ids"], unit="sentence")


IN_VIEW = """() => new Promise((done) => {
  const words = [...document.querySelectorAll(".desk .word")];
  const report = (all) => done(all.flatMap((one, n) => (one.intersectionRatio > 0.8 ? n : [])));
  const observer = new IntersectionObserver(report);
  const observe = () => words.forEach((word) => observer.observe(word));
  requestAnimationFrame(() => requestAnimationFrame(observe));
})"""


@pytest.mark.parametrize(("size", "fits"), [(70, True), (300, False)])
def test_no_word_of_a_long_sentence_is_accepted_unseen(browser, server, pooled, sample, size, fits):
    ask_about_a_sentence_of(size, server, pooled, sample)
    with visiting(browser, server.url, **LAPTOP) as person:
        request, seen, presses = person.open(f"{pooled}/annotate").request_id(), set(), 0
        while person.page.locator(f".desk[data-request='{request}']").count():
            seen.update(person.page.evaluate(IN_VIEW))
            expect(person.page.locator(".desk .primary")).to_be_in_viewport(ratio=0.99)
            person.press("Enter")
            presses += 1
        assert (seen, presses == 1) == (set(range(size)), fits)
        assert len(eventually(lambda: answers(server, pooled))) == 1


def test_the_pickers_button_is_in_view_beside_a_long_sentence(browser, server, pooled, sample):
    ask_about_a_sentence_of(70, server, pooled, sample)
    with visiting(browser, server.url, **LAPTOP) as person:
        person.open(f"{pooled}/annotate").request_id()
        for keys in ([*"verb", "Enter"], ["Alt+a"], ["ArrowDown"] * 12):
            person.press(*keys)
            for selector in (".picker .primary", ".desk .selected", ".feature:focus-within"):
                expect(person.page.locator(selector)).to_be_in_viewport(ratio=0.95)
