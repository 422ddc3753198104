"""Editing the corpus in the concordance, the reader, search and Try, in a real Chromium."""

import json
import re

import pytest

from tests.e2e.browsing import corpus_tags, corpus_words, expect, pick, word
from tests.fixtures import eventually

NAMES = ["Η Μαρία Κάλλας τραγούδησε στην Αθήνα.", "Θυμάμαι τη Μαρία Κάλλας συχνά."]


@pytest.fixture
def model(server, sample_model):
    name = server.create(loop={"refit_after": 0})
    server.post(f"/v1/models/{name}/versions", files={"file": ("model.geiton", sample_model)})
    return name


@pytest.fixture
def short(server, model):
    server.upload(model, "Βρέχει στην πόλη. Η γάτα φεύγει.", "rain.txt")
    return model


@pytest.fixture
def suggested(server, model):
    """A part-of-speech model, with an outside tagger's entities, which miss a name."""
    spans = [{"start": 2, "end": 14, "label": "PERSON"}, {"start": 31, "end": 36, "label": "GPE"}]
    guesses = json.dumps({"text": " ".join(NAMES), "spans": spans})
    server.upload(model, guesses, "names.jsonl", **{"as": "suggestions", "source": "oracle"})
    return model


def cats(server, model, sentences, uses=1):
    text = " ".join(f"Ήρθαν {n} γάτες{' και σκύλοι' * uses}." for n in range(sentences))
    server.upload(model, text, "cats.txt")


def search(server, model, **terms):
    return server.get(f"/v1/models/{model}/corpus/sentences", limit=1000, **terms)


def edits(server, model):
    return server.get(f"/v1/models/{model}/corpus/changes", source="edit")["changes"]


def colleague_labels(server, model, form, **label):
    sentence = search(server, model, form=form)["sentences"][0]
    body = {"annotator": "nikos", "labels": [{"word": sentence["matches"][0], **label}]}
    server.post(f"/v1/models/{model}/corpus/sentences/{sentence['id']}/labels", body)


def entities(server, model, form):
    return [w.get("labels", {}).get("entities") for w in corpus_words(server, model, form)]


def look_for(person, form):
    person.field("Word").fill(form)
    person.press("Enter")
    expect(person.page.locator(".hit").first).to_have_text(form)


def row_of(person, text):
    return person.page.get_by_role("row").filter(has_text=text)


def notice(person):
    return person.page.locator(".notice")


def selected(person):
    return person.page.locator("tr:has(> [aria-selected=true])")


# The concordance


def test_all_uses_of_a_word_are_counted_shown_and_saved_as_one_change(person, server, model):
    cats(server, model, 52)
    person.open(f"{model}/review/concordance?form=και&state=unlabelled")
    person.sees("52 lines in 52 sentences")
    expect(person.page.locator(".hit")).to_have_count(52)
    person.press("Enter")
    person.sees("No sentence matches")
    assert [change["words"] for change in edits(server, model)] == [52]
    person.press("Control+z")
    person.sees("Save 52 ticked lines")
    assert search(server, model, state="labelled")["total"] == 0


def test_past_the_limit_only_the_lines_shown_are_saved_and_none_is_skipped(person, server, model):
    cats(server, model, 260, uses=4)
    person.open(f"{model}/review/concordance?form=και&state=unlabelled")
    person.sees("1,040 words in 260 sentences match. Below are 1,000 lines")
    person.page.keyboard.type("intj\n")
    person.click("Next")
    expect(notice(person)).to_contain_text("Save or discard the mends")
    person.click("Discard the mends")
    person.click("Next")
    person.sees("Save 40 ticked lines")
    person.press("Enter")
    person.sees("1,000 lines in 250 sentences. All of them are below.")
    assert search(server, model, state="labelled")["total_matches"] == 40


def test_a_mend_belongs_to_its_search_and_can_be_undone(person, server, model):
    cats(server, model, 3)
    person.open(f"{model}/review/concordance")
    look_for(person, "και")
    person.page.keyboard.type("intj\n")
    mended = person.page.locator(".mended")
    expect(mended).to_have_count(1)
    person.press("Control+z")
    expect(mended).to_have_count(0)
    person.press("Control+Shift+z")
    expect(mended).to_have_count(1)
    person.field("Word").fill("κα*")
    with person.page.expect_response(re.compile(r"form=.*\*")):
        person.press("Enter")
    expect(mended).to_have_count(0)
    look_for(person, "και")
    expect(mended).to_have_text(["INTJ"])
    person.press("Backspace")
    expect(mended).to_have_count(0)


def test_one_tag_is_given_to_every_line_but_those_unticked(person, server, model):
    cats(server, model, 30)
    person.open(f"{model}/review/concordance?form=σκύλοι").sees("Save 30 ticked lines")
    person.press("Space", "Alt+a")
    pick(person, "INTJ")
    person.sees("Save 29 ticked lines")
    person.press("Enter")
    person.sees("Saved 29 labels, as one change.")
    assert search(server, model, tag="INTJ")["total"] == 29
    assert search(server, model, state="labelled")["total"] == 29


def test_copies_of_a_sentence_are_ticked_together(person, server, model):
    server.upload(model, "Η γάτα τρώει. Η γάτα φεύγει. Η γάτα τρώει.", "twice.txt")
    person.open(f"{model}/review/concordance?form=γάτα").sees("Save 3 ticked lines")
    row_of(person, "τρώει").first.get_by_role("checkbox").uncheck()
    person.sees("Save 1 ticked line")
    person.press("Enter")
    person.sees("Saved 1 label")
    assert search(server, model, state="labelled")["total"] == 1


def test_a_mend_does_not_overwrite_a_label_given_since(person, server, short):
    person.open(f"{short}/review/concordance?form=γάτα").settle()
    person.page.keyboard.type("intj\n")
    colleague_labels(server, short, "γάτα", tag="ADV")
    person.press("Enter")
    expect(notice(person)).to_contain_text("from none to ADV since you saw it, by nikos")
    person.page.reload()
    person.sees("changed meanwhile to ADV")
    person.sees("Save 0 ticked lines")
    person.press("Space", "Enter")
    person.sees("Saved 1 label")
    assert corpus_tags(server, short, "γάτα")[1] == "INTJ"


def test_a_phrase_is_one_line_and_becomes_one_entity(person, server, suggested):
    person.open(f"{suggested}/review/concordance?form=Μαρία+Κάλλας").click("Named entities", "link")
    expect(person.page.locator(".hit")).to_have_text(["Μαρία Κάλλας"] * 2)
    person.sees("suggested by oracle")
    person.press("Alt+a")
    person.page.keyboard.type("B-PERSON\n")
    person.press("Enter")
    person.sees("Saved 4 labels")
    assert entities(server, suggested, "Θυμάμαι")[1:5] == [None, "B-PERSON", "I-PERSON", None]
    assert search(server, suggested, state="labelled")["total"] == 0


# The reader


def test_undo_and_redo_take_labels_splits_and_joins_in_their_order(person, server, short):
    def state():
        found = search(server, short)["sentences"]
        return [(one["text"], sum(bool(w["tag"]) for w in one["words"])) for one in found]

    def after(*keys):
        before = state()
        person.press(*keys)
        return eventually(lambda: (now := state()) != before and now)

    person.open(f"{short}/documents?id=rain").settle()
    states = [state(), after("Enter")]
    person.click("Split, join or remove…")
    word(person, "πόλη").click()
    person.click("Start a sentence here")
    expect(person.page.locator("tr.above")).to_have_count(3)
    states += [state(), after("Enter")]
    person.page.get_by_role("button", name="Split, join or remove…").nth(1).click()
    word(person, "πόλη").click()
    person.click("Join with the next sentence")
    expect(person.page.locator("tr.above")).to_have_count(2)
    states.append(state())
    assert states[-1] == [("Βρέχει στην", 2), ("πόλη. Η γάτα φεύγει.", 0)]
    for _ in range(2):
        assert [after("Control+z") for _ in range(4)] == states[-2::-1]
        assert [after("Control+Shift+z") for _ in range(4)] == states[1:]
    expect(person.page.locator("tr.above .corpus")).to_have_text([text for text, _ in states[-1]])


def test_a_redo_does_not_overwrite_a_label_given_since(person, server, short):
    person.open(f"{short}/documents?id=rain").settle()
    person.press("Enter", "Control+z")
    person.sees("Undone.")
    colleague_labels(server, short, "Βρέχει", tag="INTJ")
    person.press("Control+Shift+z")
    expect(notice(person)).to_contain_text("by nikos")
    expect(person.page.locator(".tag-cell").first).to_have_text("INTJ")


def test_the_picker_gives_a_part_of_speech_alone_and_presumes_no_rare_feature(
    person, server, short
):
    colleague_labels(server, short, "Βρέχει", tag="CCONJ")
    person.open(f"{short}/documents?id=rain").settle()
    person.page.keyboard.type("noun\n")
    rare = person.page.get_by_role("radiogroup", name="Abbr")
    expect(rare.get_by_role("radio", name="none")).to_be_checked()
    person.press("Escape", "Shift+Enter")
    eventually(lambda: corpus_tags(server, short, "Βρέχει")[0] == "NOUN|*")


def test_a_label_is_cut_back_to_its_part_of_speech_and_cleared(person, server, short):
    colleague_labels(server, short, "Βρέχει", tag="NOUN|Case=Acc|Gender=Fem|Number=Sing")
    person.open(f"{short}/documents?id=rain").settle()
    person.page.keyboard.type("noun\n")
    person.page.get_by_role("button", name="Part of speech only").click()
    person.sees("All saved")
    assert corpus_tags(server, short, "Βρέχει")[0] == "NOUN|*"
    expect(person.page.locator(".tag-cell").first).to_have_text("NOUN features to come")
    person.press("ArrowUp", "Backspace")
    eventually(lambda: corpus_tags(server, short, "Βρέχει")[0] is None)
    expect(person.page.locator(".tag-cell:not(.guess)")).to_have_count(0)


def test_a_label_that_could_not_be_sent_is_not_shown_as_saved(person, short):
    person.open(f"{short}/documents?id=rain").settle()
    person.page.context.set_offline(True)
    person.press("Enter")
    person.sees("Not all was saved")
    expect(person.page.locator(".tag-cell:not(.guess)")).to_have_count(0)


def test_the_place_outlives_a_reload_and_follows_a_search_hit(person, server, model):
    cats(server, model, 40)
    person.open(f"{model}/documents?id=cats").click("Next")
    person.sees("16\N{EN DASH}30 of 40 sentences")
    person.press("ArrowDown", "ArrowRight")
    person.page.reload()
    expect(selected(person).locator("td").nth(1)).to_have_text("15")
    expect(person.page.locator(".lemma-cell[aria-selected=true]")).to_be_focused()

    person.open(f"{model}/review/search?form=37").click("cats-38", "link")
    expect(selected(person).locator("td").nth(1)).to_have_text("37")
    expect(selected(person)).to_be_in_viewport()
    person.click("Previous")
    person.sees("23\N{EN DASH}37 of 40 sentences")


def test_a_release_counts_the_sentences_that_it_leaves_out(person, short):
    person.open(f"{short}/documents").click("Export all…")
    person.field("Words without a label").select_option("finished")
    person.sees("left out: 2 of 2 sentences")
    person.click("Download")
    person.sees("the file would be empty")
    person.open(f"{short}/documents?id=rain").settle()
    person.press("Shift+Enter")
    person.sees("All saved")
    person.open(f"{short}/documents").click("Export all…")
    person.field("Words without a label").select_option("finished")
    person.sees("left out: 1 of 2 sentences")
    assert person.download()[1].decode().count("# text") == 1
    person.sees("Exported 1 sentence, and left out 1 unfinished.")


def test_a_removed_document_is_no_longer_ticked(person, server, short):
    for name in ("sun", "snow"):
        server.upload(short, f"Ήρθε το {name}.", f"{name}.txt")
    person.open(f"{short}/documents")
    for name in ("rain", "sun", "snow"):
        person.field(f"Choose {name}").check()
    person.click("Remove…", within=row_of(person, "sun.txt"))
    person.confirm("Remove")
    server.delete(f"/v1/models/{short}/documents/snow")
    person.click("Export 2 documents…")
    expect(notice(person)).to_contain_text("Someone has removed snow")
    person.click("Export 1 document…")
    assert person.download()[1].decode().count("# text") == 2


def test_a_suggested_entity_is_accepted_with_one_key_or_mended(person, server, suggested):
    person.open(f"{suggested}/documents?id=names-1").click("Named entities", "link")
    expect(row_of(person, "B-PERSON")).to_contain_text("suggested by oracle")
    person.press("ArrowDown", "Enter")
    expect(selected(person)).to_contain_text("τραγούδησε")
    row_of(person, "B-GPE").locator(".tag-cell").click()
    person.page.keyboard.type("B-PERSON\n")
    person.sees("3 of 14 words labelled")
    labelled = [None, "B-PERSON", "I-PERSON", None, None, None, "B-PERSON", None]
    assert entities(server, suggested, "Αθήνα") == labelled
    assert not any(corpus_tags(server, suggested, "Αθήνα"))


def test_a_layer_of_ones_own_is_guessed_edited_and_listed_in_the_history(person, server):
    name = server.create(engine="classic", layers=[{"name": "mood", "kind": "tag"}])
    row = "{}\t{}\t_\tINTJ\t_\t_\t_\t_\t_\tmood={}\n".format
    server.upload(name, f"{row(1, 'Ναι', 'glad')}\n{row(1, 'Όχι', 'sad')}", "moods.conllu")
    server.run("train", name)
    server.upload(name, "Όχι ναι", "new.txt")
    person.open(f"{name}/documents?id=new").click("mood", "link")
    expect(person.page.locator(".tag-cell.guess b")).to_have_text([re.compile("glad|sad")] * 2)
    person.page.keyboard.type("sad\n")
    person.press("Enter")
    person.sees("2 of 2 words labelled")
    first, _ = corpus_words(server, name, "Όχι ναι")
    assert (first["tag"], first["labels"]) == (None, {"mood": "sad"})
    person.open(f"{name}/review/history").sees("mood none → sad")


def test_an_export_of_spans_holds_only_what_was_accepted(person, suggested):
    person.open(f"{suggested}/documents?id=names-1&layer=entities").settle()
    person.press("Shift+Enter")
    person.sees("All saved")
    person.click("All documents", "link")
    person.click("Export all…")
    person.field("Format").select_option("spans")
    person.sees("left out: 1 of 2 sentences")
    [line] = map(json.loads, person.download()[1].splitlines())
    assert (line["text"], [span["label"] for span in line["spans"]]) == (
        NAMES[0],
        ["PERSON", "GPE"],
    )


# Search


def test_the_next_page_of_a_search_skips_nothing_after_a_mend(person, server, model):
    cats(server, model, 22)
    person.open(f"{model}/review/search?form=και&state=unlabelled")
    word(person, "και").click()
    person.press("1")
    person.sees("The label is saved.")
    expect(person.page.locator(".sentence")).to_have_count(20)
    person.click("Next")
    expect(person.page.locator(".sentence")).to_have_text([re.compile(n) for n in ("20", "21")])


def test_search_shows_accepts_and_finds_entities(person, server, suggested):
    person.open(f"{suggested}/review/search?layer=entities").sees("suggested by oracle")
    word(person, "Κάλλας").click()
    person.press("1")
    person.sees("The label is saved.")
    assert entities(server, suggested, "Αθήνα")[:4] == [None, "B-PERSON", "I-PERSON", None]
    person.field("Tag").fill("person")
    person.press("Enter")
    expect(person.page.locator(".found .form")).to_have_text(["Μαρία", "Κάλλας"])


# Try


def test_try_shows_what_the_corpus_holds_and_refuses_a_stale_correction(person, server, short):
    person.open(f"{short}/try").tag_text("Η γάτα φεύγει.")
    word(person, "γάτα").click()
    expect(person.page.locator(".lemma-line")).to_contain_text("a guess")
    colleague_labels(server, short, "γάτα", tag="INTJ", lemma="γατί")
    person.press("1")
    expect(notice(person)).to_contain_text("from none to INTJ since you saw it, by nikos")
    assert corpus_tags(server, short, "γάτα")[1] == "INTJ"
    expect(person.page.locator(".held")).to_contain_text("INTJ")

    person.page.reload()
    word(person, "γάτα").click()
    expect(person.page.locator(".lemma-line")).to_contain_text("γατί")
    expect(person.page.locator(".lemma-line")).not_to_contain_text("guess")
    person.page.keyboard.type("sym\n")
    person.sees("Saved the label")
    assert corpus_tags(server, short, "γάτα")[1] == "SYM"


def test_try_refuses_a_correction_of_a_sentence_that_another_has_added(person, server, model):
    person.open(f"{model}/try").tag_text("Χιονίζει πολύ")
    word(person, "πολύ").click()
    body = {"annotator": "nikos", "text": "Χιονίζει πολύ", "tags": [None, "INTJ"]}
    server.post(f"/v1/models/{model}/corpus/sentences", body)
    person.press("1")
    expect(notice(person)).to_contain_text("by nikos")
    assert corpus_tags(server, model, "πολύ") == [None, "INTJ"]


def test_try_marks_a_run_of_words_as_an_entity_beside_the_main_layer(person, server, suggested):
    person.open(f"{suggested}/try?layer=entities").tag_text(NAMES[1])
    word(person, "Μαρία").click()
    word(person, "Κάλλας").click(modifiers=["Shift"])
    person.page.keyboard.type("B-PERSON\n")
    person.sees("Saved the label of “Μαρία Κάλλας”.")
    assert entities(server, suggested, "Θυμάμαι")[1:5] == [None, "B-PERSON", "I-PERSON", None]
    person.page.locator("nav.layers a").first.click()
    expect(person.page.locator(".entity-of")).to_contain_text(["PERSON"])


def test_choosing_the_label_on_the_screen_shows_one_given_since(person, server, short):
    colleague_labels(server, short, "γάτα", tag="SYM")
    person.open(f"{short}/try").tag_text("Η γάτα φεύγει.")
    word(person, "γάτα").click()
    colleague_labels(server, short, "γάτα", tag="INTJ")
    person.page.keyboard.type("sym\n")
    expect(person.page.locator(".held")).to_contain_text("INTJ")
    assert corpus_tags(server, short, "γάτα")[1] == "INTJ"


def test_a_model_of_patterns_alone_says_what_decides(person, server):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, NAMES[1], "names.txt")
    names = {"file": ("names.tsv", "Μαρία Κάλλας\tPERSON\n".encode())}
    server.put(f"/v1/models/{name}/patterns", files=names)
    person.open(f"{name}/try").tag_text(NAMES[0])
    word(person, "Κάλλας").click()
    expect(person.page.locator(".rule")).to_contain_text("patterns matches here")
    word(person, "Αθήνα").click()
    person.sees("No pattern matches here")
    person.open(f"{name}/review/concordance?form=Κάλλας").sees("from a pattern")
    expect(person.page.locator(".hit")).to_have_text(["Μαρία Κάλλας"])
    person.press("Enter")
    person.sees("Saved 2 labels")
    assert corpus_tags(server, name, "Θυμάμαι") == [None, None, "B-PERSON", "I-PERSON", None, None]
