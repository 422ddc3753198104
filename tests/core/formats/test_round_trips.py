"""Whatever a corpus may hold, each export gives back, and a second trip changes nothing."""

import json
import random
import unicodedata
from contextlib import suppress
from dataclasses import replace

import pytest

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.layers import kind_of
from geiton.limits import check_sentence
from geiton.settings import Layer, Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import TREEBANK, WHOLE_FORMATS, read

PIECES = [
    *("#", "_", "-DOCSTART-", "-docstart-", "<utt>", "<s>", "</doc>", "<g/>", "<?xml", "<!--"),
    *(
        '"',
        '""',
        "'",
        "\\",
        "\\p",
        "|",
        "=",
        ",",
        ";",
        "/",
        "*",
        "{",
        "[",
        "]",
        '{"a":',
        "1",
        "2-3",
    ),
    *(" ", "  ", "\u00a0", "\u2028", "\x85", "\ufeff", "\u200b", "\x01", "\x1c", "\u0301", "😀"),
    *("\0", "\t", "\n", "\r", "word", "tag", "NOUN", "O", "γάτα", "newdoc", "text", "Predicted"),
]
SETTINGS = Settings(layers=(Layer("sense"),))
CORPORA = 300


def value(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 3])))


def accepted(rng, check, make=value):
    while True:
        with suppress(InvalidInputError):
            return check(make(rng))


def word(form):
    check_sentence([form])
    return form


def sentence_of(rng):
    if rng.random() < 0.2:  # Raw text, whose gaps may hold anything invisible.
        sentence = Tokenizer.default("el").split(f"Πάω{value(rng)}στο{value(rng)}σπίτι.")[0]
    else:
        sentence = Sentence.of(accepted(rng, word) for _ in range(rng.randint(1, 4)))
    makers = {
        "morphology": lambda rng: rng.choice(["NOUN", f"NOUN|Case={value(rng)}", "_|Case=Acc|*"]),
        "entities": lambda rng: rng.choice(["O", f"B-X{value(rng)}"]),
        "xpos": value,
        "sense": value,
        "lemmas": lambda rng: f"{value(rng)}λ{value(rng)}",
    }
    for name in rng.sample(list(makers), rng.randint(0, 3)):
        check = kind_of(SETTINGS.layer(name)).check
        labels = [rng.choice([None, accepted(rng, check, makers[name])]) for _ in sentence.forms]
        sentence = sentence.with_labels(name, labels)
    comment = "# " + " ".join(value(rng).replace("\0", "").split())
    return replace(
        sentence.view("morphology"),
        sent_id=rng.choice([None, "a", "a-2", accepted(rng, word)]),
        comments=rng.choice([(), (comment,), ("# newdoc id = d",)]),
        role=rng.choice([None, "test"]),
    )


def corpus_of(rng):
    return [
        Document(
            name,
            tuple(sentence_of(rng) for _ in range(rng.randint(1, 3))),
            {
                value(rng): rng.choice([value(rng), 1, [value(rng)]])
                for _ in range(rng.randint(0, 2))
            },
        )
        for name in ["d-2", f"d{accepted(rng, word)}"][: rng.randint(1, 2)]
    ]


def export(documents, format="conllu"):
    return "".join(formats.write_documents(iter(documents), SETTINGS, format))


def again(text):
    return list(formats.read_documents(text.encode(), "export", SETTINGS))


def essentials(documents):
    def composed(values):
        return [value and unicodedata.normalize("NFC", value) for value in values]

    def of_sentence(sentence):
        layers = {name: composed(own) for name, own in sentence.layers.items()}
        return composed(sentence.forms), layers, sentence.role

    return [(d.id, d.metadata, list(map(of_sentence, d.sentences))) for d in documents]


def places(documents):
    return [(s.sent_id, s.text, s.spans) for document in documents for s in document.sentences]


@pytest.mark.parametrize("format", WHOLE_FORMATS)
def test_any_corpus_reads_back_the_same_and_is_then_written_the_same(format):
    for seed in range(CORPORA):
        corpus = corpus_of(random.Random(seed))
        written = export(corpus, format)
        found = again(written)
        assert essentials(found) == essentials(corpus), seed
        assert export(found, format) == written, seed
        if format == "jsonl":
            assert places(found) == places(corpus), seed


@pytest.mark.parametrize(
    "form", ["", " ", "a ", "\u2028a", "a\0", "a\tb", "a\nb", "a\rb", "\ud800"]
)
def test_a_word_that_no_export_can_hold_is_refused(form):
    with pytest.raises(InvalidInputError, match="cannot be a word"):
        check_sentence(["Ναι", form])


@pytest.mark.parametrize("format", WHOLE_FORMATS)
def test_a_nul_that_an_earlier_release_stored_leaves_the_export_readable(format):
    [document] = again(export([Document("a", (Sentence.of(["γά\0τα"], ["NOUN"]),))], format))
    assert document.sentences[0].forms == ("γά\ufffdτα",)


def test_a_repeated_or_missing_id_never_takes_another_sentences():
    ids = [None, "a", "a", "a-2", "d-1"]
    sentences = (replace(Sentence.of([str(n)]), sent_id=name) for n, name in enumerate(ids))
    [document] = again(export([Document("d", tuple(sentences))]))
    assert [s.sent_id for s in document.sentences] == ["d-1-2", "a", "a-3", "a-2", "d-1"]


@pytest.mark.parametrize("format", WHOLE_FORMATS)
def test_a_document_is_written_under_its_own_id_whatever_its_comments_say(format):
    written = export([Document("ταξίδι-2", tuple(read(TREEBANK)))], format)
    assert [document.id for document in again(written)] == ["ταξίδι-2"]


@pytest.mark.parametrize(
    "rows", ["DET\tΗ\nNOUN\tγάτα\nVERB\tτρώει\n", 'Η,DET\n" γάτα",NOUN\nτρώει,VERB\n']
)
def test_an_export_whose_columns_someone_has_rearranged_is_still_read(rows):
    [sentence] = read(f"# global.columns = FORM morphology\n{rows}", "a.tsv")
    assert (sentence.forms, sentence.tags) == (("Η", "γάτα", "τρώει"), ("DET", "NOUN", "VERB"))


def test_a_line_of_an_export_is_its_words_even_without_its_text():
    line = json.loads(export(again(TREEBANK), "jsonl").split("\n")[0])
    del line["text"]
    assert read(json.dumps(line), "a.jsonl")[0].forms == read(TREEBANK)[0].forms
