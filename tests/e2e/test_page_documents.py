"""Documents, lemmas, search and the concordance, in a real Chromium."""

import re

import pytest

from tests.e2e.browsing import corpus_tags, corpus_words, expect, on_desk, pick, word
from tests.fixtures import as_conllu, eventually

TALES = {
    "fox.txt": "Η γάτα κοιμάται στην αυλή. Η γάτα τρώει.",
    "rain.txt": "Βρέχει στην πόλη. Η γάτα φεύγει.",
}
PARSED = """\
# text = Ήρθαν οιγάτες
1\tΉρθαν\tέρχομαι\tVERB\t_\t_\t0\troot\t_\t_
2\tοιγάτες\tγάτα\tNOUN\t_\t_\t1\tnsubj\t_\t_
"""


@pytest.fixture
def tales(server, sample_model):
    name = server.create(loop={"refit_after": 0, "unit": "word"})
    server.post(f"/v1/models/{name}/versions", files={"file": ("model.geiton", sample_model)})
    for file, text in TALES.items():
        server.upload(name, text, file)
    return name


def documents(server, name):
    return {one["id"]: one for one in server.get(f"/v1/models/{name}/documents")["documents"]}


def row_of(person, name):
    return person.page.get_by_role("row").filter(has_text=name)


def test_documents_are_listed_found_edited_and_removed_with_undo(person, server, tales):
    person.open(f"{tales}/documents")
    expect(row_of(person, "fox.txt")).to_contain_text("0 of 11 words")
    person.click("Edit…", within=row_of(person, "fox.txt"))
    person.field("Use as").select_option("dev")
    person.field("Name").fill("speaker")
    person.field("Value").fill("Ελένη")
    person.confirm("Save")
    fox = documents(server, tales)["fox"]
    assert (fox["role"], fox["metadata"]) == ("dev", {"speaker": "Ελένη"})
    person.field("Find").fill("Ελένη")
    person.press("Enter")
    expect(row_of(person, "rain.txt")).to_have_count(0)

    person.click("Remove…")
    person.confirm("Remove")
    assert list(documents(server, tales)) == ["rain"]
    person.click("Undo")
    expect(row_of(person, "fox.txt")).to_contain_text("speaker: Ελένη")


def test_chosen_documents_are_asked_about_and_exported_for_a_release(person, server, tales):
    person.open(f"{tales}/documents").field("Choose rain").check()
    person.click("Export 1 document…")
    person.field("Words without a label").select_option("fill")
    release = person.download()[1].decode()
    assert ("Βρέχει" in release, "αυλή" in release, "Predicted=" in release) == (True, False, True)
    assert "\troot\t" not in release
    person.click("Export 1 document…")
    person.field("Missing syntax").select_option("true")
    assert "\t0\troot\t" in person.download()[1].decode()

    person.click("Ask only about 1 document")
    eventually(lambda: server.get(f"/v1/models/{tales}")["documents"])
    person.click("Annotate", "link")
    person.sees("asking only about rain")
    assert on_desk(server, tales, person)["document"] == "rain"
    person.click("Ask about all")
    eventually(lambda: not server.get(f"/v1/models/{tales}")["documents"])


def test_a_document_is_labelled_by_keyboard_and_finished(person, server, tales):
    person.open(f"{tales}/documents").click("fox", "link")
    cells = person.page.locator(".tag-cell")
    expect(person.page.locator(".tag-cell.guess")).to_have_count(11)
    guess = cells.first.locator(".tag").inner_text().replace(" ", "|")
    person.press("Enter")
    person.page.keyboard.type("intj\n")
    person.press("ArrowRight")
    person.page.keyboard.type("sleep\n")
    person.sees("All saved")
    expected = [(guess, None), ("INTJ", None), (None, "sleep"), (None, None)]

    def saved():
        return [(w["tag"], w.get("lemma")) for w in corpus_words(server, tales, "αυλή")[:4]]

    eventually(lambda: saved() == expected)
    expect(person.page.locator(".tag-cell.guess")).to_have_count(9)
    person.press("Control+z")
    eventually(lambda: saved()[2] == (None, None))
    expect(person.page.locator(".lemma-cell:not(.guess)")).to_have_count(0)

    person.click("Mark as finished")
    person.sees("9 words still without a whole label")
    person.confirm("Cancel")
    cells.first.click()
    person.press("Shift+Enter", "Shift+Enter")
    person.sees("11 of 11 words labelled, 11 with a lemma")
    person.click("Mark as finished")
    person.sees("✓ Finished")
    assert documents(server, tales)["fox"]["finished"]
    assert saved()[1][0] == "INTJ"


def test_an_edit_of_a_word_that_another_has_labelled_is_refused(person, server, tales):
    person.open(f"{tales}/documents?id=fox").settle()
    [sentence] = server.get(f"/v1/models/{tales}/corpus/sentences", form="αυλή")["sentences"]
    labels = {"annotator": "nikos", "labels": [{"word": 0, "tag": "INTJ"}]}
    server.post(f"/v1/models/{tales}/corpus/sentences/{sentence['id']}/labels", labels)
    person.press("Enter")
    expect(person.page.locator(".notice.failed")).to_contain_text("nikos")
    expect(person.page.locator(".tag-cell").first).to_have_text("INTJ")


def test_a_concordance_is_confirmed_and_mended_as_one_change(person, server, tales):
    person.open(f"{tales}/review/concordance").field("Word").fill("γάτα")
    person.press("Enter")
    person.sees("Save 3 ticked lines")
    person.settle()
    expect(person.page.locator(".hit")).to_have_text(["γάτα"] * 3)
    expect(person.page.locator(".after").first).to_have_text("κοιμάται στην αυλή.")
    person.press("ArrowDown")
    person.page.keyboard.type("intj\n")
    person.press("Space")
    person.page.reload()
    person.sees("Save 2 ticked lines")
    person.press("Enter")
    person.sees("Saved 2 labels, as one change.")

    def heads():
        tags = [corpus_tags(server, tales, verb)[1] for verb in ("κοιμάται", "τρώει", "φεύγει")]
        return [tag and tag.split("|")[0] for tag in tags]

    assert heads() == ["NOUN", "INTJ", None]
    person.click("Undo")
    person.sees("Undone.")
    assert heads() == [None] * 3


def test_a_lemma_is_shown_with_its_evidence_and_corrected_in_try(person, server, tales):
    person.open(f"{tales}/try").tag_text("Οι καμήλες κοιμούνται.")
    word(person, "καμήλες").click()
    expect(person.page.locator(".examples.lemmas li").first).to_contain_text("→")
    person.press("Alt+l")
    person.field("Lemma").fill("γκαμήλα")
    person.press("Enter")
    person.sees("Saved the lemma")
    assert [(w["tag"], w.get("lemma")) for w in corpus_words(server, tales, "καμήλες")][:2] == [
        (None, None),
        (None, "γκαμήλα"),
    ]


def test_lemmas_are_answered_beside_a_tag_and_on_their_own(person, server, tales):
    def lemma_of(request):
        sentence = server.get(f"/v1/models/{tales}/corpus/sentences/{request['sentence']}")
        return sentence["words"][request["targets"][0]].get("lemma")

    person.open(f"{tales}/annotate")
    first = on_desk(server, tales, person)
    person.press("Alt+l")
    person.field("Lemma").fill("πρώτο")
    person.press("Enter", "Enter")
    assert eventually(lambda: lemma_of(first)) == "πρώτο"

    person.click("Choose what to ask…")
    person.field("Ask about").select_option("lemma")
    person.confirm("Select")
    person.page.locator(".desk .badge", has_text="Lemma").wait_for()
    second = on_desk(server, tales, person)
    expect(person.field("Lemma")).to_be_focused()
    person.press_in_greek("su")
    person.press("Enter")
    assert eventually(lambda: lemma_of(second)) == "σθ"


def test_a_split_names_what_it_drops_and_a_sentence_is_removed(person, server):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, PARSED, "parsed.conllu")
    person.open(f"{name}/documents?id=parsed").click("Split, join or remove…")
    word(person, "οιγάτες").click()
    person.click("Split the word…")
    person.field("Its words, with spaces between").fill("οι γάτες")
    person.press("Enter")
    question = person.page.get_by_role("dialog", name="This cannot be kept")
    expect(question).to_contain_text("lemma")
    assert len(corpus_words(server, name, "Ήρθαν")) == 2
    person.click("Go on", within=question)
    unlabelled = re.compile("^–$| guess$")  # The upload's model may be live by now.
    expect(person.page.locator(".lemma-cell")).to_have_text(["έρχομαι", unlabelled, unlabelled])
    assert [w.get("lemma") for w in corpus_words(server, name, "Ήρθαν")] == ["έρχομαι", None, None]

    person.open(f"{name}/review/search")
    word(person, "γάτες").click()
    person.click("Remove the sentence")
    person.sees("The corpus is empty")
    person.click("Undo")
    word(person, "γάτες").wait_for()


def test_a_sentence_that_a_colleague_has_labelled_meanwhile_is_not_removed(person, server):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, "Πάω στην Πάτρα.", "one.txt")
    [sentence] = server.get(f"/v1/models/{name}/corpus/sentences")["sentences"]
    person.open(f"{name}/review/search")
    word(person, "Πάτρα").click()
    label = {"sentence": sentence["id"], "word": 0, "lemma": "πηγαίνω"}
    server.post(f"/v1/models/{name}/corpus/labels", json={"labels": [label]})
    person.click("Remove the sentence")
    person.sees("now has 'πηγαίνω' in the layer lemmas")
    assert corpus_words(server, name, "Πάτρα")[0]["lemma"] == "πηγαίνω"
    expect(person.page.locator("[aria-busy]")).to_have_count(0)
    person.click("Remove the sentence")
    person.sees("The corpus is empty")


def test_a_document_that_a_colleague_has_labelled_meanwhile_is_not_removed(person, server):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, "Πάω στην Πάτρα.", "one.txt")
    [sentence] = server.get(f"/v1/models/{name}/corpus/sentences")["sentences"]
    person.open(f"{name}/documents").page.get_by_role("button", name=re.compile("^Remove")).click()
    question = person.page.get_by_role("dialog")
    expect(question).to_contain_text("0 labels")
    label = {"sentence": sentence["id"], "word": 0, "tag": "VERB"}
    server.post(f"/v1/models/{name}/corpus/labels", json={"labels": [label]})
    person.click("Remove", within=question)
    expect(question).to_contain_text("its labels now number 1")
    assert corpus_tags(server, name, "Πάτρα")[0] == "VERB"
    person.click("Cancel")
    person.page.get_by_role("button", name=re.compile("^Remove")).click()
    person.confirm("Remove")
    assert server.get(f"/v1/models/{name}/corpus/sentences")["total"] == 0


def test_search_finds_a_token_a_phrase_a_lemma_and_an_exact_tag(person, server, sample):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:3]))
    server.upload(name, PARSED, "parsed.conllu")
    server.upload(name, "Πάω στην Πάτρα.", "one.txt")

    def found(query):
        person.open(f"{name}/review/search?{query}").settle()
        return person.page.locator(".found .form").all_inner_texts()

    assert found("form=στην&document=one") == ["σ", "την"]
    assert found("form=ήρθαν+οιγάτες") == ["Ήρθαν", "οιγάτες"]
    assert found("lemma=έρχομαι") == ["Ήρθαν"]
    assert found("tag=NOUN&exact=true") == ["οιγάτες"]


def test_the_history_names_each_change_and_what_blocks_an_undo(person, server):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, PARSED, "parsed.conllu")
    person.open(f"{name}/review/search")
    word(person, "Ήρθαν").click()
    person.click("Change the label")
    pick(person, "NOUN")
    person.sees("The label is saved.")
    [sentence] = server.get(f"/v1/models/{name}/corpus/sentences")["sentences"]
    path = f"/v1/models/{name}/corpus/sentences"
    split = {"annotator": "nikos", "word": 1, "forms": ["οι", "γάτες"]}
    made = server.post(f"{path}/{sentence['id']}/split-word", split)
    later = {"annotator": "nikos", "labels": [{"word": 1, "tag": "NOUN"}]}
    blocker = server.post(f"{path}/{made['sentences'][0]}/labels", later)["change"]

    person.click("History", "link")
    rows = person.page.locator("tbody tr")
    expect(rows.nth(2)).to_contain_text(re.compile("Ήρθαν.*VERB.*NOUN.*Ήρθαν οιγάτες"))
    expect(rows.nth(2).locator(".figure")).to_have_text([re.compile(r"\d+"), "1", "1"])
    person.click("Undo", within=rows.nth(1))
    expect(person.page.locator(".notice.failed")).to_contain_text(re.compile(f"{blocker}.*nikos"))
