"""Workbooks and Parquet files read as the same table would in CSV or JSON Lines."""

import gzip
import io
import json
import sys
import zipfile
from datetime import date

import pytest

from geiton import formats
from geiton.errors import FormatError, InvalidInputError, MissingExtraError
from geiton.settings import Settings
from tests.core.formats.samples import contents, offered, parquet, workbook
from tests.core.formats.test_documents import TEXTS, documents, texts

ROWS = [
    ["id", "text", "topic"],
    [1, "Η γάτα τρώει ψάρι.", "ζώα"],
    [2],
    [3.0, 'Ναι, είπε.\nΤο "είδα".', "άλλα"],
]
WORDS = [["Στις", "ADP"], [date(2024, 5, 3), "NUM"], [], ['"', "PUNCT"], [2.5, "NUM"], [7, "NUM"]]
TAGGED = [[("Στις", "ADP"), ("2024-05-03", "NUM")], [('"', "PUNCT"), ("2.5", "NUM"), ("7", "NUM")]]
NOTES = [["Σημειώσεις"], ["Από την Άννα"]]
NAMES = {"_type": "ClassLabel", "names": ["O", "B-PER", "B-LOC"]}


@pytest.mark.parametrize(
    "sheets",
    [
        {"a": ROWS},
        {"a": [["Κείμενα του Μαΐου"], [], *ROWS[:2], [], *ROWS[2:], [], [""]]},
        {"a": [[], *([None, *row] for row in ROWS)]},
        {"empty": [], "notes": NOTES, "a": ROWS},
    ],
    ids=["plain", "title", "shifted", "sheets"],
)
@pytest.mark.parametrize("name", ["a.xlsx", "standard input"])
def test_a_sheet_of_texts_gives_a_document_for_each_row(sheets, name):
    found = documents(workbook(**sheets), name)
    assert (texts(found), found[0].metadata) == (TEXTS, {"topic": "ζώα"})


@pytest.mark.parametrize("top", [[], [["Word", "Tag"]], [["Το σώμα μου"], [], ["Λέξη", "Ετικέτα"]]])
def test_a_sheet_of_words_is_a_column_file(top, tmp_path):
    data = workbook(a=top + WORDS)
    for name, saved in (("a.xlsx", data), ("a.xlsx.gz", gzip.compress(data))):
        (tmp_path / name).write_bytes(saved)
        assert contents(formats.read_file(tmp_path / name, Settings())) == TAGGED


def test_a_sheet_may_be_one_column_of_texts_with_or_without_a_heading():
    rows = [["Ναι, ήρθε χθες."], ["Όχι, έφυγε νωρίς."]]
    for top in ([], [["Text"]], [["Απάντηση"]]):
        found = documents(workbook(a=top + rows), "a.xlsx")
        assert [own for _, own in texts(found)] == rows


def test_one_of_several_sheets_is_chosen_and_the_others_are_counted():
    data = workbook(**{"Anna's texts": ROWS, "words": [["word", "tag"], *WORDS]})
    with pytest.raises(FormatError, match="Choose one of the sheets") as refusal:
        formats.read(data, "a.xlsx", Settings())
    first, second = offered(str(refusal.value)).values()
    assert texts(documents(data, "a.xlsx", **first)) == TEXTS
    assert contents(formats.read(data, "a.xlsx", Settings(), **second)) == TAGGED
    found = formats.inspect(data, "a.xlsx", Settings(), **first)
    assert (found.format, len(found.warnings)) == ("xlsx", 1)
    assert "'words' were left out" in found.warnings[0]
    assert found.warnings[0].splitlines()[0].endswith("(count: 6)")


def test_parquet_gives_texts_with_their_fields():
    ids, own = [1, 2, 3], ["Η γάτα τρώει ψάρι.", None, 'Ναι, είπε.\nΤο "είδα".']
    data = parquet({"id": ids, "text": own, "day": [date(2024, 5, 3)] * 3, "scan": [b"\0"] * 3})
    found = documents(data, "a.parquet")
    assert (texts(found), found[0].metadata) == (TEXTS, {"day": "2024-05-03"})
    report = formats.inspect(data, "a", Settings())
    assert report.format == "parquet"
    assert report.warnings == ["The binary values of 'scan' were left out. (count: 3)"]


@pytest.mark.parametrize(
    "feature",
    [{"_type": "Sequence", "feature": NAMES}, {"_type": "List", "feature": NAMES}, [NAMES]],
)
def test_numbered_tags_get_their_names_from_hugging_faces_metadata(feature):
    columns = {"tokens": [["Anna", "in", "Bonn"], ["Hm"]], "ner_tags": [[1, 0, 2], [-1]]}
    stated = json.dumps({"info": {"features": {"ner_tags": feature}}})
    found = formats.read(parquet(columns, huggingface=stated), "a.parquet", Settings())
    assert [sentence.tags for sentence in found] == [("B-PER", "O", "B-LOC"), (None,)]
    with pytest.raises(FormatError, match="numbers in place of labels"):
        formats.read(parquet(columns), "a.parquet", Settings())


def test_parquet_with_a_word_in_each_row_is_a_column_file():
    data = parquet(
        {"sentence_id": [0, 0, 1], "word": ["Η", '"', "Ναι"], "upos": ["DET", None, "INTJ"]}
    )
    found = formats.read(data, "a.parquet", Settings())
    assert contents(found) == [[("Η", "DET"), ('"', None)], [("Ναι", "INTJ")]]


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_is_read_however_its_strings_are_stored(encoding):
    assert texts(documents(parquet({"text": ["Ναι."]}, encoding), "a")) == [("a-1", ["Ναι."])]


@pytest.mark.parametrize("header", [["id", "text"], ["sentence_id", "word", "tag"]])
def test_a_header_alone_gives_nothing(header):
    assert documents(workbook(a=[header]), "a.xlsx") == documents(",".join(header), "a.csv") == []


def test_parquet_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match="--extra parquet"):
        formats.read(b"PAR1\x15", "a.parquet", Settings())


def padded(book):
    file = io.BytesIO(book)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(2_000_000))
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: workbook(a=ROWS)[:-50], "damaged or cut short"),
        (lambda: parquet({"text": ["Ναι."]})[:-9], "damaged or cut short"),
        (lambda: padded(workbook(a=ROWS)), "unpacked size"),
        (lambda: workbook(a=[["text"], [*[None] * 600, "far"]]), "number of columns is 601"),
        (lambda: parquet({"text": ["Ναι. " * 2_000] * 200}), "unpacked size"),
        (lambda: parquet({"tokens": [["α" * 1_000] * 1_000]}), "unpacked size"),
    ],
    ids=range(6),
)
def test_a_damaged_or_swollen_file_is_refused(make, cause):
    with pytest.raises(InvalidInputError, match=cause):
        formats.Reading(make(), "a", Settings(), max_bytes=1_000_000)
