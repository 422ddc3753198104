"""Input that would take all the memory is refused, long before its end."""

import gzip
import io
import os

import pytest

from geiton import formats
from geiton.errors import InvalidInputError
from geiton.formats import drafts, html, jsontext, source
from geiton.formats.reading import Reading
from geiton.formats.wordlists import parse_lexicon
from geiton.settings import Settings

ROW = "1\tγάτα\t_\tNOUN\t_\t_\t_\t_\t_\t_\n"
TABLE = "id,text\n" + "1,Η γάτα τρώει ψάρι.\n" * 9_000


class Endless(io.RawIOBase):
    """An upload that repeats a piece for ever, and fails the test if it is read too far."""

    def __init__(self, head, piece):
        self._head, self._piece, self._size = io.BytesIO(head.encode()), piece.encode(), 0

    def read(self, size):
        self._size += size
        assert self._size < 64 * 1024**2, "It was not refused."
        return self._head.read(size) or self._piece * (size // len(self._piece))


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(
    ("format", "head", "piece", "cause"),
    [
        ("conllu", "", ROW, "words in a sentence"),
        ("conllu", ROW + "\n", "# note\n", "words in a sentence"),
        ("conllu", "1\t", "α ", "length of line 1"),
        ("columns", "", "γάτα\tNOUN\n", "words in a sentence"),
        ("columns", "Η\tDET\nγάτα\tNOUN\n\n" * 4_000, "γάτα\tNOUN\n", "line 12001: .* a sentence"),
        ("vertical", "<s>\n", "γάτα\tNOUN\n", "words in a sentence"),
        ("slashed", "Ναι/INTJ <utt>\n", "γάτα/NOUN\n", "words in a sentence"),
        ("slashed", "", "γάτα/NOUN ", "length of line 1"),
        ("webanno", "", "1-1\t0-4\tγάτα\t_\n", "words in a sentence"),
        ("jsonl", '{"text": "', "a ", "length of line 1"),
        ("text", "", "α", "length of the word"),
    ],
    ids=lambda value: value[:20],
)
def test_an_endless_sentence_or_line_is_refused(format, head, piece, cause, labels):
    with pytest.raises(InvalidInputError, match=cause):
        Reading(Endless(head, piece), "a", Settings(), format=format, labels=labels).skim()


@pytest.mark.parametrize(
    ("name", "piece"),
    [
        ("a.conllu", ROW + "\n"),
        ("a.tsv", "Άννα\tB-PER\n\n"),
        ("a.jsonl", '{"tokens": ["Άννα"], "ner_tags": ["B-PER"]}\n'),
    ],
    ids=["conllu", "columns", "jsonl"],
)
def test_only_a_local_file_may_hold_any_number_of_words(name, piece, monkeypatch, tmp_path):
    monkeypatch.setattr(drafts, "MAX_HELD_WORDS", 100)
    (tmp_path / name).write_text(piece * 200, encoding="utf-8")
    assert len(formats.read_file(tmp_path / name, Settings(task="entities"))) == 200
    with pytest.raises(InvalidInputError, match="read whole is over the limit of 100"):
        formats.inspect((piece * 200).encode(), name, Settings(task="entities"))


def test_raw_text_streams_but_is_not_held_past_the_limit(monkeypatch):
    monkeypatch.setattr(drafts, "MAX_HELD_WORDS", 100)
    data = "Ναι. ".encode() * 200
    assert formats.inspect(data, "a.txt", Settings()).words == 400
    with pytest.raises(InvalidInputError, match="read whole"):
        formats.read(data, "a.txt", Settings())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"tokens": [' + '"α",' * 200 + '"α"]}\n{"tokens": ["α"]}\n'),
        ("a.json", '[\n{"tokens": [' + '"α",\n' * 200 + '"α"]}]'),
        ("a.csv", TABLE + '"α\n",' * 200),
        ("a.html", "<html>" + "<p>α" * 200),
    ],
    ids=["line", "list", "row", "page"],
)
def test_what_is_parsed_in_one_piece_has_a_limit_on_its_values(name, text, monkeypatch):
    monkeypatch.setattr(jsontext, "MAX_RECORD_VALUES", 100)
    monkeypatch.setattr(html, "MAX_ELEMENTS", 100)
    with pytest.raises(InvalidInputError, match="over the limit of 100"):
        Reading(text.encode(), name, Settings(), labels=False, skip_bad=True).skim()


def test_the_unpacked_size_is_checked_before_any_word_is_read(monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_UPLOAD_BYTES", 500_000)
    packed = gzip.compress("Η γάτα.\n".encode() * 50_000)
    for data in (packed, io.BufferedReader(io.BytesIO(packed))):
        with pytest.raises(InvalidInputError, match=r"unpacked size .* limit of 500,000"):
            next(Reading(data, "a.gz", Settings()).parts())
    with pytest.raises(InvalidInputError, match="unpacked size"):
        parse_lexicon(packed, "a.gz")
    output, pipe = os.pipe()
    with open(output, "rb") as file:  # noqa: PTH123
        os.write(pipe, packed)
        os.close(pipe)
        parts = Reading(file, "a.gz", Settings()).uncut_parts()
        assert sum(len(part.text) for part in parts) == 8 * 50_000
