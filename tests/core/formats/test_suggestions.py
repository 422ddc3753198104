"""What a tagger says never becomes a label unasked."""

import json

import pytest

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.formats.output import OUTPUT_FORMATS
from geiton.settings import Settings
from tests.core.formats.samples import TREEBANK, pipe_of, read, repeating
from tests.needs import package

GUESS = "NOUN|Case=Acc"
PIPE = pipe_of(Settings(), morphology=repeating(GUESS), lemmas=repeating("λ"))
SECOND_PIPE = pipe_of(Settings(), morphology=repeating("VERB"), lemmas=repeating("μ"))
HALF_DONE = Sentence.of(["Η", "γάτα", "τρώει"], ["DET", "NOUN|*", None], ["ο", None, None])
TEXTS = [Document(name, (Sentence.of(["Η", "γάτα"]), Sentence.of(["Ναι"]))) for name in "ab"]
REFUSAL = "(?s)output of Geiton's tagger.*as=labels.*as=suggestions"


def filled(format="conllu", **options):
    documents = [Document("a", (HALF_DONE,))]
    return "".join(formats.write_documents(documents, Settings(), format, fill=PIPE, **options))


def tagged(text, pipe=SECOND_PIPE, **options):
    documents = formats.read_documents(text.encode(), "a", Settings(), labels=False)
    return "".join(formats.write(pipe(documents), **options))


def read_as(kind, text, name="a"):
    return read(text, name, options={"as_": kind})


@pytest.mark.parametrize("by_document", [False, True])
@pytest.mark.parametrize("format", [name for name in OUTPUT_FORMATS if name != "parquet"])
def test_a_taggers_output_is_read_only_as_the_user_says(format, by_document):
    text = "".join(formats.write(PIPE(TEXTS), format, by_document=by_document))
    for options in ({}, {"skip_bad": True}):
        with pytest.raises(InvalidInputError, match=REFUSAL):
            read(text, "a", options=options)
    labelled, suggested = read_as("labels", text), read_as("suggestions", text)
    assert [sentence.tags for sentence in labelled] == [(GUESS, GUESS), (GUESS,)] * 2
    assert [sentence.suggestions for sentence in suggested] == [s.layers for s in labelled]
    assert not any(s.layers for s in suggested)
    assert not any(s.suggestions for s in labelled)
    for kind in ("labels", "suggestions"):
        documents = formats.read_documents(text.encode(), "a", Settings(), as_=kind)
        assert "generator" not in "".join(formats.write_documents(documents, Settings()))
    assert "VERB" in tagged(text)


def test_each_document_says_so_once_however_often_it_is_tagged():
    once = tagged(TREEBANK + TREEBANK.replace("ταξίδι", "άλλο").replace("= a", "= b"))
    documents = once.split("# newdoc")[1:]
    assert [text.count("# generator = geiton") for text in documents] == [1, 1]
    assert tagged(once) == once


def test_the_words_of_a_reply_and_the_rows_of_a_data_frame_show_it_too():
    package("pandas")
    [document, _] = PIPE(TEXTS)
    reply = json.dumps({"model": "el", "sentences": document.to_dict()["sentences"]})
    frame = document.to_pandas()
    for text, name in ((reply, "a.json"), (frame.to_csv(index=False), "a.csv")):
        with pytest.raises(InvalidInputError, match=REFUSAL):
            read(text, name)
        assert read_as("labels", text, name)[0].labelled == 2


def test_the_mark_counts_above_a_header_that_someone_added():
    with pytest.raises(InvalidInputError, match=REFUSAL):
        read("# generator = geiton tagger,\nword,tag\nΗ,DET\nγάτα,NOUN\n", "a.csv")


def test_any_file_can_be_suggestions_and_then_exports_no_annotation():
    sentences = read_as("suggestions", TREEBANK)
    assert [s.suggestions for s in sentences] == [s.layers for s in read(TREEBANK)]
    exported = "".join(formats.conllu.write(sentences, Settings()))
    rows = [line.split("\t") for line in exported.split("\n") if line[:1].isdecimal()]
    assert {cell for row in rows for cell in row[2:9]} == {"_"}
    found = formats.inspect(TREEBANK.encode(), "a", Settings(), as_="suggestions")
    assert (found.labelled, found.layers, found.suggestions["morphology"]) == (0, {}, 7)
    assert "7 suggestions of lemmas" in found.summary()


def test_another_word_for_what_a_file_is_is_refused():
    with pytest.raises(InvalidInputError, match="as labels or as suggestions, not as 'gold'"):
        read_as("gold", TREEBANK)


@pytest.mark.parametrize("kind", [None, "labels"])
@pytest.mark.parametrize("format", ["conllu", "jsonl"])
def test_marked_predictions_are_suggestions_and_the_rest_labels(format, kind):
    [sentence] = read_as(kind, filled(format))
    assert (sentence.tags, sentence.lemmas) == (HALF_DONE.tags, HALF_DONE.lemmas)
    assert sentence.suggestions == {"morphology": (None, GUESS, GUESS), "lemmas": (None, "λ", "λ")}
    [whole] = read_as("suggestions", filled(format))
    assert (whole.layers, whole.suggestions["morphology"]) == ({}, ("DET", GUESS, GUESS))


def test_a_corrected_prediction_and_a_placeholder_are_no_suggestions():
    [sentence] = read(filled().replace("τρώει\tλ\tNOUN", "τρώει\tλ\tVERB"))
    assert sentence.suggestions["morphology"] == (None, GUESS, None)
    padded = "".join(formats.conllu.write([HALF_DONE], Settings(), placeholder_tree=True))
    assert "Predicted=UPOS" in padded
    assert read(padded)[0].suggestions == {}


def test_tagging_an_export_keeps_its_marks_true():
    again = tagged(filled().replace("τρώει\tλ", "τρώει\tτρώω"))
    assert again.count("Predicted=") == 2
    with pytest.raises(InvalidInputError, match=REFUSAL):
        read(again)
    [sentence] = read_as("labels", again)
    assert (sentence.tags, sentence.lemmas) == (("VERB", None, None), ("ο", None, "τρώω"))
    assert sentence.suggestions == {
        "morphology": (None, "VERB", "VERB"),
        "lemmas": (None, "λ", None),
    }


def test_tagging_another_layer_leaves_the_marks_of_this_one():
    pipe = pipe_of(Settings(task="entities"), entities=repeating("O"))
    [sentence] = read_as("labels", tagged(filled(), pipe))
    assert sentence.tags == HALF_DONE.tags
    assert sentence.suggestions["morphology"] == (None, GUESS, GUESS)
