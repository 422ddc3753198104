import contextlib
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.errors import FormatError, GeitonError, LimitError
from geiton.formats.timbl import MAX_FEATURES, read_table

CLEAN = "ο,δρόμος,6,NOUN\nθα,έρθει,5,VERB\n"
ROWS = [["ο", "δρόμος", "6"], ["θα", "έρθει", "5"]]
ARFF = "% Words\n@RELATION words\n@attribute before string\n\n@DATA\n% The rows\n"


def read(text, **options):
    return read_table(text.encode(), "table", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ".\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        unicodedata.normalize("NFD", CLEAN),
        "before,form,length,Class\n" + CLEAN,
        ARFF + CLEAN,
        CLEAN.replace("\n", ",\n"),
        '"ο","δρόμος","6","NOUN"\n"θα","έρθει",5,"VERB"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    table = read(text)
    assert (table.rows, table.classes) == (ROWS, ["NOUN", "VERB"])


def test_examples_are_written_back_as_they_were_spelled():
    assert read(" εδω\u0301 , ADV.\n").texts == ["εδω\u0301,ADV"]


def test_punctuation_can_be_a_value_or_a_class():
    assert read(", , , PUNCT\n# _ . X\nο ; , .\n").rows[1] == ["#", "_", "."]
    assert read("τέλος,.\nτέλος,..\n").classes == [".", "."]
    assert read("10 000\tευρώ\tNUM\nτο\tσπίτι\tDET\n").rows[0] == ["10 000", "ευρώ"]


def test_the_word_class_is_no_header():
    assert read("the,class,NOUN\n" + "the,old,ADJ\n" * 9).rows[0] == ["the", "class"]


def test_arff_quotes_protect_commas():
    table = read(ARFF + "',', 'απ\\', το' ,\"a,b\",PUNCT\n")
    assert table.rows == [["','", "'απ\\', το'", "a,b"]]


def test_a_named_format_is_obeyed_in_any_letter_case():
    assert read("1,5 2,5 NUM\n", format="columns").rows == [["1,5", "2,5"]]


def test_another_encoding_must_be_named():
    data = CLEAN.encode("windows-1253")
    assert read_table(data, "table", encoding="windows-1253").rows == ROWS
    with pytest.raises(FormatError, match=r"line 1: .*encoding"):
        read_table(data, "table")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", "no examples"),
        ("form,class\n", "no examples below this header"),
        ("class,before,form,length\n" + CLEAN * 3, "'class' is not last"),
        ("Endings\n" + CLEAN, "line 1: Read as C4.5, the line that starts with 'Endings' has 1 "),
        (CLEAN + "η,NOUN\n", "line 3: .* has 2 values, and most lines have 4"),
        (CLEAN.replace(",", "|"), "parted by commas or spaces"),
        (CLEAN + "η,γάτα,4,\n", "line 3: The class, which comes last, is empty"),
        ("@relation words\n" + CLEAN, "needs a line @data"),
        (ARFF + "{0 ο, 3 NOUN}\n", "line 7: This is sparse ARFF"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(FormatError, match=message):
        read(text)


def test_too_many_features_are_refused():
    with pytest.raises(LimitError, match="2,501"):
        read("α," * (MAX_FEATURES + 1) + "X")


@given(st.lists(st.sampled_from([*",,; \t\n\n.'\"\\%{}αβ", "@data\n", "@relation r\n", "class"])))
def test_any_text_is_refused_or_read_as_a_rectangle(pieces):
    with contextlib.suppress(GeitonError):
        table = read("".join(pieces))
        assert len({len(row) for row in table.rows}) == 1
        assert all(table.classes)
