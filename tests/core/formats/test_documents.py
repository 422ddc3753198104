import bz2
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geiton import formats
from geiton.errors import FormatError, LimitError
from geiton.formats import drafts, source
from geiton.formats.reading import Reading
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import TREEBANK

TEXTS = [("1", ["Η γάτα τρώει ψάρι."]), ("2", []), ("3", ["Ναι, είπε.", 'Το "είδα".'])]
CSV = 'id,text,topic\n1,Η γάτα τρώει ψάρι.,ζώα\n2,,\n3,"Ναι, είπε.\nΤο ""είδα"".",άλλα\n'
RECORDS = [
    {"id": 1, "text": "Η γάτα τρώει ψάρι.", "topic": "ζώα"},
    {"id": 2, "text": ""},
    {"id": 3, "text": 'Ναι, είπε.\nΤο "είδα".'},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def documents(text, name, **options):
    data = text.encode() if isinstance(text, str) else text
    return list(formats.read_documents(data, name, Settings(language="el"), **options))


def texts(found):
    return [(document.id, [s.text for s in document.sentences]) for document in found]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CSV, "a.csv"),
        (CSV, "standard input"),
        ("\ufeff" + CSV.replace("\n", "\r\n"), "A.CSV"),
        ("Κείμενα του Μαΐου,,\n,,\n" + CSV.replace("id,text", "ID, Text") + ",,\n", "a.csv"),
        (CSV.replace(",", ";").replace("Ναι;", "Ναι,"), "a.csv"),
        (CSV.replace(",", "\t").replace("Ναι\t", "Ναι,"), "a.tsv"),
        (CSV.replace("id,text", "id,περιγραφή"), "a.csv"),
        ("," + CSV.replace("\n1", "\n,1").replace("\n2", "\n,2").replace("\n3", "\n,3"), "a.csv"),
        ("Στοιχεία,,Τιμές\n" + CSV.replace("id,text", "id,περιγραφή"), "a.csv"),
        ("# Source: a survey\n" + CSV.replace("\n2", "\n# More\n2"), "a.csv"),
        (gzip.compress(CSV.encode()), "a.csv.gz"),
        (bz2.compress(LINES.encode()), "a.jsonl.bz2"),
        (CSV.replace("\n2", "\n  \n2"), "a.csv"),
        (LINES, "a.txt"),
        (LINES.replace('"text": ""', '"text": NaN').replace("\n", "\n\n"), "a.jsonl"),
        (json.dumps(RECORDS), "a.json"),
        (json.dumps(RECORDS, indent=2), "a.json"),
        (json.dumps({"documents": RECORDS}, indent=2), "a.json"),
    ],
    ids=range(18),
)
def test_each_record_is_a_document_with_its_id_and_other_fields(text, name):
    found = documents(text, name)
    assert texts(found) == TEXTS
    assert (found[0].metadata, found[0].file) == ({"topic": "ζώα"}, name)


def test_a_quoted_text_may_be_longer_than_the_sample():
    found = documents('id\ttext\n1\t"' + "Ναι.\n" * 600 + '"\n2\tΌχι.\n', "a.tsv")
    assert [len(document.sentences) for document in found] == [600, 1]


def test_the_fields_can_be_named():
    text = "key,title,abstract\nx7,Η γάτα του Γιάννη,Η γάτα τρώει ψάρι.\n"
    [found] = documents(text, "a.csv", text_field="Abstract", id_field="key")
    assert texts([found]) == [("x7", ["Η γάτα τρώει ψάρι."])]
    assert found.metadata == {"title": "Η γάτα του Γιάννη"}
    with pytest.raises(
        FormatError, match=r"(?s)'title', 'abstract'.*--text-field 2.*--text-field 3"
    ):
        documents(text, "a.csv")
    with pytest.raises(FormatError, match=r"no field 'body'.*'key', 'title'"):
        documents(text, "a.csv", text_field="body")


def test_a_nested_field_can_be_named():
    [found] = documents('{"a": {"n": 3, "say": "Ναι."}}', "a", text_field="a.say", id_field="a.n")
    assert texts([found]) == [("3", ["Ναι."])]


def test_rows_without_a_header_or_ids_are_documents_too():
    assert texts(documents("7,Η γάτα τρώει ψάρι.\n9,Ο σκύλος τρέχει έξω.\n", "a.csv"))[1][0] == "9"
    found = documents('text\n"Ναι, ήρθε."\nΌχι, έφυγε.\n', "my notes.csv")
    assert texts(found) == [("my-notes-1", ["Ναι, ήρθε."]), ("my-notes-2", ["Όχι, έφυγε."])]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (LINES.replace('{"id": 2,', "{id: 2,"), "a.jsonl", "line 2: This is not valid JSON"),
        (LINES.replace('"text": ""', '"body": ""'), "a.jsonl", "line 2: .*'2'.* no field 'text'"),
        (LINES.replace('"text": ""', '"text": 5'), "a.jsonl", "line 2: .* does not hold text"),
        (LINES.replace('"text": ""', r'"text": "\ud83d"'), "a.jsonl", "line 2: .* surrogate"),
        (LINES.replace('""}', f'"{"a" * 3000}"}}'), "a.jsonl", "line 2: .* limit of 2,000"),
        (CSV.replace("2,,", "2,Ναι, όχι,"), "a.csv", "line 3: .* has 4 cells"),
    ],
    ids=range(6),
)
def test_a_bad_record_is_named_and_stops_the_reading_or_is_skipped(text, name, cause):
    with pytest.raises(FormatError, match=f"(?s){name}, {cause}.*skip_bad"):
        documents(text, name)
    reading = Reading(text.encode(), name, Settings(), skip_bad=True)
    assert texts(reading.documents()) == [TEXTS[0], TEXTS[2]]
    assert (reading.inspection().skipped, len(reading.inspection().bad_records)) == (1, 1)


def test_newdoc_starts_a_document_with_its_metadata():
    later = TREEBANK.replace("id = ταξίδι", "id = β\n# meta::year = 1999\n# meta::by = Άννα")
    found = documents(
        TREEBANK.partition("\n")[2] + later + TREEBANK.replace(" id = ταξίδι", ""), "t"
    )
    assert [(d.id, d.metadata, len(d.sentences)) for d in found] == [
        ("t", {}, 2),
        ("β", {"year": 1999, "by": "Άννα"}, 2),
        ("t-3", {}, 2),
    ]


def test_an_inspection_counts_and_shows_the_first_sentences():
    found = formats.inspect((TREEBANK * 3).encode(), "a.conllu", Settings())
    assert found.summary() == (
        "conllu, task morphology: 3 documents, 6 sentences, 21 words, 21 labelled, 21 with a lemma"
        ", 21 with xpos, 21 with syntax"
    )
    assert (len(found.sample), found.sample[1].tags) == (5, ("PRON|Case=Nom", "SYM"))
    names = formats.inspect(b"1\tBonn" + b"\t_" * 7 + b"\tNER=B-LOC\n", "a.conllu", Settings())
    assert (names.task, names.layers, names.warnings) == ("entities", {"entities": 1}, [])


@settings(max_examples=20)
@given(st.lists(st.sampled_from([" ", "\n", "\n\n", "\r\n\r\n", "  "]), min_size=30, max_size=30))
def test_a_long_text_is_cut_where_the_whole_would_be(gaps):
    text = "".join(f"Ο κ. Νίκου ήρθε στις {n}, με τη γάτα.{gap}" for n, gap in enumerate(gaps))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drafts, "PART_CHARACTERS", 150)
        reading = Reading(text.encode(), "a.txt", Settings(language="el"))
        parts = list(reading.parts())
    assert [part.is_first_part for part in parts] == [True] + [False] * (len(parts) - 1)
    assert len(parts) > 3
    assert [s for part in parts for s in part.sentences] == Tokenizer.default("el").split(text)


@given(st.text("αb\r\n\ufeff😀", max_size=30), st.integers(1, 7))
def test_lines_are_the_same_wherever_the_blocks_end(text, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "_READ_BYTES", size)
        lines = list(source.TextSource(("x" + text).encode(), "a").lines())
    assert lines == list(source.numbered_lines("x" + text))


@pytest.mark.parametrize("line", ["Η γάτα τρώει. ", '{"text": "Η γάτα."}\n', TREEBANK, "α\tX\n\n"])
@pytest.mark.slow
def test_the_first_part_comes_before_a_large_file_has_been_read(line):
    file = io.BytesIO(line.encode() * (3_000_000 // len(line)))
    next(Reading(file, "a", Settings(), labels=False).uncut_parts())
    assert file.tell() < 600_000


def test_damaged_or_endless_compressed_data_is_refused(monkeypatch):
    packed = gzip.compress("Η γάτα. ".encode() * 50_000)
    with pytest.raises(FormatError, match=r"a.gz: It is damaged or cut short"):
        documents(packed[:-20], "a.gz")
    monkeypatch.setattr(source, "MAX_UNPACKED_UPLOAD_BYTES", 100_000)
    with pytest.raises((FormatError, LimitError), match=r"unpacked size .* limit of 100,000"):
        documents(packed, "a.gz")
