"""The tagger's output: its quick way of writing rows, offsets in UTF-16, and what it names."""

import json
import sys
import unicodedata
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.formats import conllu, drafts, output
from geiton.formats.output import TaggedDocument
from geiton.results import Word
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import analysed, pipe_of, read, repeating

GREEK = Tokenizer.default("el")
WORDS = ["Η", "γάτα", "στην", "στο", ".", ",", "Ναι!", "😀", "ε\u0301να", "τυ-\nρί", "&amp;", "<b>"]
GAPS = ["", " ", " ", " ", "  ", "\n", "\r\n", "\n\n", "\u00a0", "\u200b"]
texts = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(GAPS)), max_size=25).map(
    lambda pairs: "".join(word + gap for word, gap in pairs)
)
LAYERS = {
    "morphology": repeating("DET|Case=Nom", "NOUN", "VERB|*", "NOUN"),
    "upos": repeating("X", "ADJ"),
    "lemmas": lambda forms: [form.lower() for form in forms],
    "xpos": repeating("At", "No", "Vb"),
    "entities": repeating("O", "B-A B", "I-A B"),
    "syntax": lambda forms: [f"{n}:{'dep' if n else 'root'}" for n in range(len(forms))],
}


def tagged(text, **fields):
    part = drafts.with_sentences(Document(None, text=text, is_declared=False), GREEK)
    [document] = pipe_of(Settings(), morphology=repeating("NOUN"))([part])
    return replace(document, **fields)


@given(texts, st.lists(st.sampled_from(list(LAYERS)), min_size=1, unique=True), st.booleans())
def test_a_batch_has_the_rows_that_each_sentence_has_alone(text, names, confidence):
    sentences, settings = GREEK.split(f"Α {text}"), Settings()
    analysis = analysed(sentences, settings, **{name: LAYERS[name] for name in names})
    rated = {"Confidence": analysis.leading, "SyntaxConfidence": analysis.layers.get("syntax")}
    rated = {key: own for key, own in rated.items() if own and confidence}
    blocks = conllu.predicted_rows(analysis, names, rated)
    for number, (sentence, block) in enumerate(zip(sentences, blocks, strict=True)):
        here = slice(*analysis.offsets[number : number + 2])
        shares = {key: own.confidences[here] for key, own in rated.items()}
        predicted = conllu.Predicted(analysis.labels(number), names, shares)
        rows = conllu.rows_of(sentence, settings, predicted)
        assert bytes(block).decode() == "\n".join(rows) + "\n\n" or "<" in sentence.text


@given(texts)
def test_the_text_comment_is_what_the_tokens_spell(text):
    for block in tagged(text).to_conllu().split("\n\n")[:-1]:
        spelled, last = "", 0
        for row in (line.split("\t") for line in block.split("\n") if line[0] != "#"):
            if int(row[0].partition("-")[0]) > last:
                last = int(row[0].rpartition("-")[2])
                spelled += row[1] + " " * (row[9] != conllu.NO_SPACE)
        assert f"# text = {spelled.rstrip()}\n" in block


def test_the_characters_that_skip_the_check_are_composed_beside_any_other():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    skipped = set(conllu._UNUSUAL.sub("", everything)) - {"\t"}
    decomposed = filter(None, map(unicodedata.decomposition, everything))
    seconds = {chr(int(own.split()[1], 16)) for own in decomposed if own[0] != "<" and " " in own}
    assert skipped > set("Aάяệ€")
    assert skipped.isdisjoint(seconds)
    assert all(c.isprintable() and unicodedata.is_normalized("NFC", c) for c in skipped)
    assert not any(map(unicodedata.combining, skipped))


@given(texts, texts)
def test_utf16_offsets_count_through_the_parts_of_a_document(one, other):
    one = f"😀 {one}\n\n"
    parts = [
        Document("a", text=one, is_last_part=False),
        Document("a", text=other, offset=len(one), is_first_part=False),
        Document("b", text=other),
    ]
    cut = [drafts.with_sentences(part, GREEK) for [part] in output.batches(parts, size=1)]
    pipe = pipe_of(Settings(), morphology=repeating("NOUN"), entities=repeating("B-X", "I-X"))

    def places(**options):
        for line in "".join(formats.write(pipe(cut), "jsonl", **options)).splitlines():
            sentences = json.loads(line)["sentences"]
            items = (item for s in sentences for item in (s, *s["words"], *s["spans"]))
            yield [item[edge] for item in items for edge in ("start", "end")]

    pairs = zip((one + other, other), places(), places(offsets="utf-16"), strict=True)
    for text, ours, theirs in pairs:
        assert theirs == [len(text[:at].encode("utf-16-le")) // 2 for at in ours]


@pytest.mark.parametrize("format", ["conllu", "columns", "json", "jsonl"])
@pytest.mark.parametrize("name", ["el", "a\n1\tb\r", "a,b;c,d;e", "\udcff\u2028", "# newdoc", '"'])
def test_any_name_of_a_model_leaves_the_output_a_taggers(format, name):
    document = tagged("Η γάτα τρώει. Ναι.", model=name, version="0123456789abcdef")
    fields = {"fields": ["form", "tag"]} if "json" in format else {}
    text = "".join(formats.write([document], format, **fields))
    assert ", version 0123456789ab" in text
    assert "0123456789abc" not in text
    with pytest.raises(drafts.TaggerOutputError):
        read(text, "a")
    sentences = read(text, "a", options={"as_": "labels"})
    assert [each.tags for each in sentences] == [("NOUN",) * 4, ("NOUN",) * 2]


def test_a_records_own_fields_keep_their_names_unless_the_output_needs_them():
    metadata = {"model": "Fiat", "version": 2, "generator": "a", "input_generator": "b", "tag": "c"}
    document = tagged("Ναι", model="el.geiton", version="ab12")
    document = replace(document, _document=Document(7, document._document.sentences, metadata))
    record = document.to_dict()
    assert record.pop("sentences")
    assert record == {
        **{"id": 7, "model": "Fiat", "version": 2, "tag": "c", "input_generator": "b"},
        "input_input_generator": "a",
        "generator": "geiton tagger, model el.geiton, version ab12",
    }
    [row] = document.to_dicts()
    assert (row["tag"], row["input_tag"], row["model"]) == ("NOUN", "c", "Fiat")


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("json", {"fields": ["colour"]}, "no field 'colour'"),
        ("json", {"offsets": "bytes"}, "code-points or utf-16"),
        ("conllu", {"offsets": "utf-16"}, "Only JSON and Parquet"),
        ("parquet", {}, "to_parquet"),
    ],
)
def test_options_that_a_format_cannot_follow_are_refused(format, options, message):
    with pytest.raises(InvalidInputError, match=message):
        formats.write([tagged("Ναι")], format, **options)


@given(st.lists(st.sampled_from(Word.__struct_fields__), min_size=1, max_size=5), st.booleans())
def test_fields_are_the_same_whether_or_not_whole_words_were_made(fields, has_parts):
    def document():
        sentences = GREEK.split("Η γάτα τρώει. Ναι!")
        analysis = analysed(sentences, Settings(), **LAYERS)
        if has_parts:
            sentences = [Sentence.of(["Ηγάτα", "τρώει", "."]), sentences[1]]
            analysis = analysis.as_tokens(sentences, [2, 1, 1, 1, 1])
        return TaggedDocument(analysis, (), Document(None, tuple(sentences)), 0)

    def narrowed(word):
        kept = {name: own for name in fields if (own := getattr(word, name)) not in (None, ())}
        return kept | {"parts": list(map(narrowed, word.parts))} if "parts" in kept else kept

    whole = document()
    expected = [list(map(narrowed, sentence.words)) for sentence in whole.sentences]
    for each in (whole, document()):
        shown = json.loads(msgspec.json.encode(each.shown(fields)))
        assert [sentence["words"] for sentence in shown] == expected


@pytest.mark.parametrize("copies", [1, 100])
def test_half_a_surrogate_pair_comes_back_in_conllu(copies):
    written = tagged("Η \ud800 γάτα. " * copies).to_conllu()
    assert written.count("\t\ud800\t") == copies
