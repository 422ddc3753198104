"""Ordinary actions in the page neither store a wrong label nor drop a person's work."""

import re

import pytest

from geiton.document import Sentence
from tests.e2e.browsing import (
    PHONE,
    answer_to,
    answers,
    corpus_tags,
    expect,
    labels_of,
    on_desk,
    pick,
    visiting,
    word,
)
from tests.fixtures import as_conllu, eventually


@pytest.fixture
def saints(server):
    """A model of entities that takes Άγιο Νικόλαο for a person, and is asked about that name."""
    name = server.create(task="entities", loop={"unit": "word", "refit_after": 0})
    labelled = "Είδα O\nτον O\nΆγιο B-PER\nΝικόλαο I-PER\n. O\n\nΠάω O\nΑθήνα B-LOC\n. O\n"
    server.upload(name, labelled, "names.tsv")
    server.run("train", name)
    server.upload(name, "Άγιο Νικόλαο", "pool.txt")
    return name


@pytest.fixture
def disputed(server):
    """A model with one review: its only word is NOUN, where an earlier upload said VERB."""
    name = server.create(task="upos", engine="classic", loop={"refit_after": 0})
    server.upload(name, "Βρέχει\tVERB\n\nαχ\tINTJ\n", "first.tsv")
    server.upload(name, "Βρέχει\tNOUN\n", "second.tsv")
    return name


def test_another_type_goes_to_the_whole_name(person, server, saints):
    person.open(f"{saints}/annotate")
    request = on_desk(server, saints, person)
    assert [word["tag"] for word in request["words"]] == ["B-PER", "I-PER"]
    person.page.locator(".choice", has_text="LOC").click()
    assert answer_to(server, saints, request) == ["B-LOC", "I-LOC"]


def test_a_name_corrected_in_try_is_labelled_whole_and_alone(person, server, saints):
    person.open(f"{saints}/try").tag_text("Είδα Άγιο Νικόλαο")
    word(person, "Νικόλαο").click()
    person.press("F2")
    person.page.keyboard.type("I-LOC\n")
    person.sees("Saved the label")
    assert corpus_tags(server, saints, "Είδα Άγιο Νικόλαο") == [None, "B-LOC", "I-LOC"]


def test_renaming_an_entity_type_takes_both_of_its_tags(person, server, saints):
    person.open(f"{saints}/model/tags").field("Filter").fill("B-PER")
    person.click("Rename…")
    person.field("To").fill("SAINT")
    person.confirm("Rename")
    assert corpus_tags(server, saints, "Είδα")[2:4] == ["B-SAINT", "I-SAINT"]


def test_a_new_entity_type_leaves_the_others_their_digits(person, server, saints):
    person.open(f"{saints}/annotate").request_id()
    expect(person.page.locator(".choice .what")).to_have_text(["Not an entity", "LOC", "PER"])
    server.put(f"/v1/models/{saints}/tags", {"tags": ["B-DATE", "I-DATE"]})
    person.page.reload()
    expect(person.page.locator(".choice .what")).to_have_text(
        ["Not an entity", "LOC", "PER", "DATE"]
    )


@pytest.mark.parametrize("pooled", ["sentence"], indirect=True)
def test_mends_stay_with_their_request_through_undo_skip_and_reload(person, server, pooled):
    first = person.open(f"{pooled}/annotate").request_id()
    person.press("Enter")
    request = on_desk(server, pooled, person, after=first)
    person.page.locator(".desk .word").first.click()
    for _ in range(2):
        person.press("F2")
        pick(person, "INTJ")

    def has_its_mends():
        expect(person.page.locator(".desk")).to_have_attribute("data-request", request["id"])
        expect(person.page.locator(".desk .changed .label")).to_have_text(["INTJ ✓"] * 2)

    person.click("Undo")
    person.request_id(after=request["id"])
    person.press("Enter")
    has_its_mends()
    person.click("Skip")
    person.request_id(after=request["id"])
    person.click("Undo")
    has_its_mends()
    eventually(lambda: person.unsent() == 0)
    person.page.reload()
    while (shown := person.request_id()) != request["id"]:
        person.click("Skip")
        person.request_id(after=shown)
    has_its_mends()
    person.press("Enter")
    assert answer_to(server, pooled, request)[:2] == ["INTJ", "INTJ"]


def test_keeping_a_label_that_another_has_corrected_is_refused(person, server, disputed):
    person.open(f"{disputed}/review")
    request = on_desk(server, disputed, person)
    correction = {"annotator": "nikos", "labels": [{"word": 0, "tag": "INTJ"}]}
    server.post(f"/v1/models/{disputed}/corpus/sentences/{request['sentence']}/labels", correction)
    person.press("Shift+Enter")
    expect(person.page.locator(".banner")).to_contain_text(re.compile("nikos.*INTJ"))
    assert labels_of(server, disputed, request) == ["INTJ"]
    person.click("Use mine all the same")
    eventually(lambda: labels_of(server, disputed, request) == request["labels"])


def test_a_waiting_suspect_offers_a_renamed_tag_by_its_new_name(person, server, disputed):
    server.post(f"/v1/models/{disputed}/tags/rename", {"old": "VERB", "new": "AUX"})
    person.open(f"{disputed}/review")
    request = on_desk(server, disputed, person)
    person.page.locator(".choice", has_text="AUX").click()
    eventually(lambda: labels_of(server, disputed, request) == ["AUX"] and not person.unsent())


def test_stale_settings_neither_overwrite_a_change_nor_revive_a_model(person, server):
    name = server.create()
    person.open(f"{name}/model/settings").settle()
    person.page.route("**/v1/jobs?*", lambda route: route.abort())  # It has not noticed yet.
    server.put(f"/v1/models/{name}", {"language": "tr"})
    person.click("Save")
    expect(person.page.locator(".problem")).to_contain_text("language")
    assert server.get(f"/v1/models/{name}")["language"] == "tr"
    server.delete(f"/v1/models/{name}")
    person.click("Save")
    expect(person.page.locator(".problem")).to_contain_text("deleted")
    server.call("GET", f"/v1/models/{name}", status=404)
    person.page.unroute_all()
    person.sees(f"There is no model “{name}”")


def test_try_warns_before_it_changes_a_test_sentence(person, server, pooled):
    gold = Sentence.of(["Βρέχει", "πολύ"]).with_tags(["ADV", "ADV"])
    server.upload(pooled, as_conllu([gold]), role="test")
    person.open(f"{pooled}/try").tag_text(gold.text)
    word(person, "πολύ").click()
    person.press("F2")
    pick(person, "INTJ")
    expect(person.page.get_by_role("dialog")).to_contain_text("test")
    person.confirm("Cancel")
    expect(person.page.locator(".picker, .notice")).to_have_count(0)
    expect(person.page.locator(".labelled .label")).to_have_text(["ADV ✓"] * 2)
    assert corpus_tags(server, pooled, gold.text) == ["ADV", "ADV"]


def test_a_tag_chosen_twice_in_try_is_saved_once_and_undone_whole(person, server, pooled):
    person.open(f"{pooled}/try").tag_text("Η γάτα κοιμάται.")
    word(person, "γάτα").click()
    person.page.locator(".choice").first.dblclick()
    person.sees("Saved the label")
    person.page.locator(".choice.current").click()
    person.click("Undo")
    person.sees("Undone.")
    changes = server.get(f"/v1/models/{pooled}/corpus/changes", source="edit")["changes"]
    assert [change["undone"] for change in changes] == [True]


def test_a_double_tap_on_a_word_saves_no_tag(browser, server, pooled):
    with visiting(browser, server.url, **PHONE) as person:
        person.open(f"{pooled}/try").tag_text("Η γάτα κοιμάται.")
        word(person, "γάτα").tap()
        choice = person.page.locator(".choice").nth(1)
        choice.scroll_into_view_if_needed()
        # A first tap that saves nothing, and a second that finds a tag under the same finger.
        person.page.evaluate("""() => {
            const cover = Object.assign(document.createElement("p"), {id: "cover"});
            Object.assign(cover.style, {position: "fixed", inset: 0, zIndex: 9});
            cover.onclick = () => cover.remove();
            document.body.append(cover);
        }""")
        person.double_tap(choice)
        expect(person.page.locator("#cover")).to_have_count(0)
        person.page.wait_for_timeout(600)
        assert server.get(f"/v1/models/{pooled}/corpus/changes", source="edit")["changes"] == []
        choice.tap()
        person.sees("Saved the label")


def test_a_misspelled_feature_is_questioned_on_the_desk_and_in_a_rename(person, server):
    name = server.create(loop={"unit": "word", "refit_after": 0})
    server.upload(name, "γάτα", "one.txt")
    person.open(f"{name}/annotate")
    request = on_desk(server, name, person)
    person.press("F2")
    person.page.keyboard.type("NOUN|Case=Akk")
    person.press("ArrowDown", "Enter")
    person.sees(re.compile("Case has Acc, .* but no Akk"))
    person.confirm("Cancel")
    pick(person, "NOUN|Case=Acc")
    assert answer_to(server, name, request) == ["NOUN|Case=Acc"]

    person.open(f"{name}/model/tags").click("Rename…")
    person.field("To").fill("NOUN|Case=Akk")
    person.press("Enter")
    expect(person.page.get_by_role("dialog", name="Is this a typo?")).to_contain_text("Akk")


def test_a_rename_that_merges_features_is_refused(person, server, sample):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:10]))
    before = server.get(f"/v1/models/{name}/tags")
    person.open(f"{name}/model/tags").click("Rename…")
    person.field("What").select_option("feature")
    person.field("From").fill("Gender")
    person.field("To").fill("Case")
    person.press("Enter")
    person.sees("cannot become one feature")
    assert server.get(f"/v1/models/{name}/tags") == before


def test_a_new_name_takes_over_what_the_old_one_held(person, server, pooled):
    first = person.open(f"{pooled}/annotate").request_id()
    person.page.get_by_role("button", name=re.compile("Labelling as")).click()
    person.field("Your name").fill("eleni")
    person.confirm("Save")
    person.page.get_by_role("button", name="Labelling as eleni").wait_for()
    assert person.request_id() == first
    person.press("Enter")
    assert eventually(lambda: answers(server, pooled))[0]["by"] == "eleni"


def test_skipped_words_can_be_asked_again(person, server):
    name = server.create()
    server.upload(name, "Βρέχει", "one.txt")
    request = person.open(f"{name}/annotate").request_id()
    person.click("Skip")
    person.sees("You have skipped 1 request")
    person.click("Ask the skipped ones again")
    assert person.request_id() == request


def test_undone_answers_are_not_counted(person, pooled):
    person.open(f"{pooled}/annotate").request_id()
    person.press("Enter")
    person.sees("1 answered")
    person.click("Undo")
    person.sees("0 answered")


def test_the_text_in_try_outlives_a_reload(person, pooled):
    person.open(f"{pooled}/try").field("Text to tag").fill("Θέλεις καφέ;")
    person.page.reload()
    expect(person.field("Text to tag")).to_have_value("Θέλεις καφέ;")


def test_the_asked_word_and_the_picker_fit_a_small_laptop(browser, server, pooled, sample):
    forms = [form for sentence in sample[:14] for form in sentence.forms]
    tags = [tag for sentence in sample[:14] for tag in sentence.tags]
    long = Sentence.of([*forms, "ξεχαρβαλώθηκε"]).with_tags([*tags, None])
    [document] = server.upload(pooled, as_conllu([long]), "long.conllu")["document_ids"]
    server.run("select", pooled, documents=[document])
    with visiting(browser, server.url, viewport={"width": 1366, "height": 650}) as person:

        def in_sight(*selectors):
            for selector in selectors:
                expect(person.page.locator(selector).last).to_be_in_viewport(ratio=0.99)

        person.open(f"{pooled}/annotate").request_id()
        in_sight(".desk .selected", ".choice", ".desk .primary")
        person.press("F2")
        in_sight(".desk .selected", ".picker")
        pick(person, "VERB")
        in_sight(".desk .selected", ".picker:has(.feature)")
