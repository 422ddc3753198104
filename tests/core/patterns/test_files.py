import gzip
import io
import json

import openpyxl
import pytest

import geiton
from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats.patterns import parse_patterns

NAMES = [("Μαρία Κάλλας", "PERSON"), ("Αθήνα", "LOC"), ("ΟΤΕ", "ORG"), ("Πάτρα", "LOC")]
RECORDS = [{"label": label, "pattern": name} for name, label in NAMES]


def read(data, name="list.txt", **options):
    data = data.encode() if isinstance(data, str) else data
    patterns, warnings = parse_patterns(data, name, **options)
    return [(str(pattern), pattern.label) for pattern in patterns], warnings


def lines(records):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def table(separator, *above, order=1):
    return "\r\n".join([*above, *(separator.join(row[::order]) for row in NAMES)])


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [(), (None, "Όνομα", "Κατηγορία"), *((None, *row) for row in NAMES)]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        lines(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps(RECORDS),
        lines(
            {"label": b, "pattern": [{"lower": w} for w in a.split()], "id": 7} for a, b in NAMES
        ),
        *(table(mark, order=order) for mark in ("\t", ",", ";", ", ") for order in (1, -1)),
        "\ufeff" + table(",", "Pattern,Label", "", ","),
        table(";", "type;entity", order=-1),
        table(",", "entity,type"),
        table("\t", "# Names", "name\tentity"),
        "id,label,name\n" + "\n".join(f"{n},{b},{a}" for n, (a, b) in enumerate(NAMES)),
        table("\t").encode("utf-16"),
        # These begin with the time, and parallel workers must agree on a test's id.
        pytest.param(gzip.compress(table(",").encode()), id="gzip"),
        pytest.param(workbook(), id="workbook"),
    ],
    ids=lambda data: repr(data[:30]),
)
def test_a_list_reads_the_same_however_it_was_saved(data):
    assert read(data) == (NAMES, [])


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (table(",", "My names", "name,label"), "Rows above"),
        (table(",", "My names"), "'My names' has no label"),
        (table(";", "Firma;Art"), "taken for a header"),
        (table(",").replace("Πάτρα,LOC", "Πάτρα,Loc"), "'Loc' was read as 'LOC'"),
    ],
)
def test_a_row_that_is_passed_over_is_reported(data, warning):
    names, [given] = read(data)
    assert names == NAMES
    assert warning in given


def test_labels_are_told_from_acronyms_and_a_tie_is_reported():
    assert read("ORG,NATO")[0] == read("NATO,ORG")[0] == [("NATO", "ORG")]
    assert read("NATO,body\nEU,body") == ([("NATO", "body"), ("EU", "body")], [])
    names, [warning] = read("aspirin,drug\nfever,symptom")
    assert names == [("aspirin", "drug"), ("fever", "symptom")]
    assert "first column was taken for the phrases" in warning


def test_a_phrase_may_hold_a_separator_or_quotation_marks():
    assert read('"Smith, John",PERSON')[0] == [("Smith, John", "PERSON")]
    assert read('"Αργώ" Α.Ε., Βόλος\tORG')[0] == [('"Αργώ" Α.Ε., Βόλος', "ORG")]


def test_a_plain_list_takes_one_label_for_all():
    assert read("name\nSmith, John\n\nΆννα\n", label="P")[0] == [
        ("Smith, John", "P"),
        ("Άννα", "P"),
    ]
    assert read("name,born\nΆννα,1990", "a.csv", label="P")[0] == [("Άννα", "P")]


def test_a_column_headed_regex_holds_expressions():
    patterns, _ = parse_patterns(b"regex\tlabel\n\\d{4}\tYEAR", "a.tsv")
    assert patterns[0].is_regex


def test_what_spelling_does_not_decide_is_left_out_by_name_and_line(tmp_path):
    needy = [[{"LOWER": "a"}, {"pos": "NOUN"}], [{"POS": "X"}], [{"LOWER": {"FUZZY": "a"}}]]
    path = tmp_path / "patterns.jsonl"
    path.write_text(lines([*RECORDS, *({"label": "X", "pattern": own} for own in needy)]))
    with pytest.warns(UserWarning, match="left out") as caught:
        assert len(geiton.read_patterns(path)) == len(NAMES)
    first, second = (str(warning.message) for warning in caught)
    assert "2 patterns with POS were left out" in first
    assert first.endswith("5, 6.")
    assert "1 pattern with FUZZY was" in second


def test_a_phrase_with_two_labels_is_reported():
    assert "'Αθήνα' is LOC, not GPE" in read(table(",") + "\nΑθήνα,GPE")[1][0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no pattern"),
        ("[]", "no pattern"),
        ("Αθήνα\nΠάτρα", "line 1: The row 'Αθήνα' has no label"),
        (table(",") + "\nΒόλος", "line 5: The row 'Βόλος' has no label"),
        (table(",") + "\nSmith, John,PERSON", "line 5: .* more cells"),
        (table(",") + '\n"Smith,PERSON', "line 5: .* not valid CSV"),
        ("// mine, today\n" + lines(RECORDS), "line 1: This is not valid JSON"),
        ("a,b,c\nd,e,f", "more than two columns"),
        (lines(RECORDS) + '\n{"label": "X", "regex": "\\d"}', 'line 5: .*JSON.*"pattern"'),
        (lines([*RECORDS, {"label": "X", "regex": "(?=a)"}]), "line 5: .*look-around"),
        (lines([{"pattern": "a"}]), "line 1: The pattern has no label"),
        (lines([{"label": "X", "pattern": " "}]), "empty"),
        (lines([{"label": "X", "pattern": [{"LOWR": "a"}]}]), "no 'LOWR'"),
        (lines([{"label": "X", "pattern": [{"LOWER": 1}]}]), "LOWER takes a text"),
        (lines([{"label": "X", "pattern": [{"OP": "x"}]}]), "is no OP"),
        (lines([{"label": "X", "pattern": [{"POS": "X"}]}]), "no pattern. 1 pattern with POS"),
        (table(",").encode("cp1253"), "not UTF-8"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_bad_file_is_refused_with_its_line(data, message):
    with pytest.raises(InvalidInputError, match=message):
        read(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotFoundError, match="no pattern file"):
        geiton.read_patterns(tmp_path / "none.tsv")
