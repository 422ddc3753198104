"""Text with spans: as it is exported, and as a function gives it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import entities, formats
from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.formats.spans import tags_of_found
from geiton.settings import Layer, Settings
from tests.needs import package

SETTINGS = Settings(language="el", layers=(Layer("term", "span"),))
SENTENCE = Sentence.of(["Η", "Νέα", "Υόρκη", "και", "η", "Υόρκη"])
words = st.tuples(
    st.sampled_from(["Άννα", "😀", ".", "Νέα Υόρκη", "<b>", '"', "NOUN"]),
    st.sampled_from(["O", "B-LOC", "I-LOC", "B-two words"]),
)


def export(sentences, layer=None):
    documents = [Document("a", tuple(sentences))]
    return "".join(formats.write_documents(documents, SETTINGS, "spans", layer=layer))


@given(st.lists(st.lists(words, min_size=1), min_size=1), st.sampled_from(["entities", "term"]))
def test_an_export_reads_back_with_its_words_and_spans(corpus, layer):
    sentences = [
        Sentence.of([form for form, _ in own], **{layer: entities.to_iob2([t for _, t in own])})
        for own in corpus
    ]
    found = formats.read(export(sentences, layer).encode(), "a.jsonl", SETTINGS)
    assert [(s.forms, s.layers) for s in found] == [(s.forms, s.layers) for s in sentences]


def test_an_entity_takes_in_the_whole_of_a_token_and_spacy_finds_its_words():
    spans, tags = ((0, 4), (0, 4), (5, 9)), ["O", "B-LOC", "I-LOC"]
    sentence = Sentence(("Σ", "την", "Πόλη"), (), "Στην Πόλη", spans, layers={"entities": tags})
    line = json.loads(export([sentence]))
    document = package("spacy").blank("el")(line["text"])
    [span] = (document.char_span(s["start"], s["end"], s["label"]) for s in line["spans"])
    assert (span.text, span.end - 1) == ("Στην Πόλη", line["spans"][0]["token_end"])


@pytest.mark.parametrize(
    ("found", "tags"),
    [
        ({"Υόρκη": "GPE", "νεα υορκη": "LOC", "Ρώμη": "LOC"}, "O B-LOC I-LOC O O B-GPE"),
        ([[3, 8, "LOC"], (6, 11, "GPE")], "O B-LOC I-LOC O O O"),
        ([("", "LOC"), ("Υόρ", "LOC"), (1, 2, "LOC")], "O O O O O O"),
    ],
)
def test_a_function_s_names_and_spans_become_whole_words(found, tags):
    assert tags_of_found(SENTENCE, found) == tags.split()


@pytest.mark.parametrize("found", [None, "Υόρκη", ["Υόρκη"], {"Υόρκη": None}, [(2, 99, "LOC")]])
def test_what_is_no_entity_is_refused(found):
    with pytest.raises(InvalidInputError, match="is no entity of"):
        tags_of_found(SENTENCE, found)
