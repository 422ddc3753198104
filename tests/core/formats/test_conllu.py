import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from geiton.document import Sentence
from geiton.errors import FormatError, InvalidInputError
from geiton.formats import conllu
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import TREEBANK, contents, read, tagged_as


def write(sentences, tagged=None, **settings):
    return "".join(conllu.write(sentences, Settings(**settings), tagged=tagged))


def test_words_labels_and_offsets_are_read():
    first, second = read(TREEBANK)
    assert first.forms == ("Πάω", "σ", "την", "Πάτρα", ".")
    assert first.tags[:3] == ("VERB|Number=Sing|Person=1", "ADP", "DET|Case=Acc")
    assert first.spans == ((0, 3), (4, 8), (4, 8), (9, 14), (14, 15))
    assert (second.sent_id, second.forms) == ("a2", ("Εσύ", "#"))


@pytest.mark.parametrize(
    ("settings", "tag"),
    [
        ({"task": "upos"}, "PROPN"),
        ({"task": "xpos"}, "No"),
        ({"column": "deprel"}, "obl"),
        ({"column": "LEMMA"}, "Πάτρα"),
        ({"column": "Gloss"}, "Patras"),
        ({"task": "entities"}, None),
    ],
)
def test_the_settings_choose_the_label(settings, tag):
    assert read(TREEBANK, **settings)[0].tags[3] == tag


def test_the_words_cannot_be_the_labels():
    with pytest.raises(InvalidInputError, match="'form' cannot hold the labels"):
        read(TREEBANK, column="form")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TREEBANK,
        TREEBANK.replace("\n", "\r\n"),
        TREEBANK.replace("\n", "\r"),
        TREEBANK.rstrip(),
        "\n" + TREEBANK.replace("\n\n", "\n\t \n\n"),
        TREEBANK.replace("\n", "\t\n"),
        TREEBANK.replace("\n\n", "\n\n\ufeff"),
    ],
)
def test_a_file_saved_another_way_reads_the_same(text):
    assert read(text) == read(TREEBANK)


def test_odd_words_are_words_and_an_underscore_is_no_label():
    rows = ["1\t_\t_\t_", "2\t10 000\t_\tNUM", "3\tα\u2028β\t_\tX"]
    [sentence] = read("".join(row + "\t_" * 6 + "\n" for row in rows))
    assert contents([sentence]) == [[("_", None), ("10 000", "NUM"), ("α\u2028β", "X")]]


def test_a_text_comment_that_the_words_do_not_spell_is_not_used():
    assert read(TREEBANK.replace("= Πάω στην", "= Πήγα στην"))[0].text == "Πάω στην Πάτρα."


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\tσε\tADP", "\tADP", "line 7: .* 10 columns .* has 9"),
        ("\tσε\t", "\t\t", "line 7: The column LEMMA is empty"),
        ("3\tτην", "4\tτην", "line 8: The ID is '4' where word 3"),
        ("2-3", "2-9", "line 6: The range runs past"),
        ("2-3", "2-2", "line 6: The range 2-2"),
        ("Case=Nom", "Nom", "line 14: FEATS is 'Nom'"),
        ("Case=Nom", "Case=Nom|Case=Acc", "line 14: .* one feature twice"),
        ("\n\n# sent_id = a2", "\n# sent_id = a2", "line 11: A comment stands among"),
        ("\tΕσύ\t", "\t" + "χα" * 5_000 + "\t", "line 14: .* limit of 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(old, new, message):
    with pytest.raises(FormatError, match=f"corpus.conllu, {message}"):
        read(TREEBANK.replace(old, new))


def test_an_unchanged_file_is_written_byte_for_byte():
    assert write(read(TREEBANK)) == TREEBANK


def test_tagging_a_file_changes_only_the_labels():
    sentences = read(TREEBANK, options={"labels": False})
    output = write(sentences, [tagged_as(sentence, "X|Foreign=Yes") for sentence in sentences])
    for before, after in zip(TREEBANK.split("\n"), output.split("\n"), strict=True):
        cells = before.split("\t")
        if cells[0].isdigit():
            cells[3], cells[5] = "X", "Foreign=Yes"
        assert after.split("\t") == cells


SCHEMES = [
    ({}, [None, "ADP", "NOUN|Case=Acc", "NOUN|*", "_|Case=Acc|*", "_|Case=Acc", "X|Case=_|*"]),
    ({"task": "upos"}, [None, "NOUN", "X"]),
    ({"task": "xpos"}, [None, "NN|UTR|SIN", "$,", "*"]),
    ({"task": "entities"}, [None, "O", "B-LOC", "B-WORK OF ART"]),
    ({"column": "Sense"}, [None, "a|b c", r"\p", "x=y"]),
    ({"task": "entities", "column": "4"}, [None, "O", "B-LOC"]),
    ({"column": "DEPREL"}, [None, "obj"]),
]


@pytest.mark.parametrize(("settings", "tags"), SCHEMES)
@given(data=st.data())
def test_an_export_reads_back_the_same(settings, tags, data):
    sentences = []
    for sentence in [*read(TREEBANK), *Tokenizer.default("el").split("Πάω στο σπίτι, _ # ναι.")]:
        kept = sentence if data.draw(st.booleans()) else sentence.unlabelled()
        sentences.append(kept.with_tags(data.draw(st.sampled_from(tags)) for _ in kept.forms))
    again = read(write(sentences, **settings), **settings)
    assert contents(again) == contents(sentences)
    assert [(s.text, s.spans) for s in again] == [(s.text, s.spans) for s in sentences]


def test_completing_a_partial_label_clears_its_marks():
    [partial] = read(write([Sentence.of(["γάτα"], ["NOUN|Case=_|*"])]))
    assert write([partial.with_tags(["NOUN"])]).endswith("\troot\t_\t_\n\n")


def test_sentence_names_are_unique_and_keep_those_given():
    first = read(TREEBANK)[0]
    named = structs.replace(Sentence.of(["Ναι"]), sent_id="s1")
    output = write([first, first, Sentence.of(["Όχι"]), first, named])
    assert [sentence.sent_id for sentence in read(output)] == ["a1", "a1-2", "s2", "a1-3", "s1"]


def test_a_corpus_that_marks_only_its_entities_has_the_rest_outside():
    text = TREEBANK.replace("Gloss=Patras", "NE=S-LOC")
    assert read(text, task="entities")[0].tags == ("O", "O", "O", "B-LOC", "O")


def test_conllu_plus_declares_its_columns():
    text = "# global.columns = ID FORM UPOS RONEC:NE\n1\tΠάτρα\tPROPN\tB-LOC\n"
    assert contents(read(text)) == [[("Πάτρα", "PROPN")]]
    assert contents(read(text, task="entities")) == [[("Πάτρα", "B-LOC")]]


def test_a_column_files_declaration_does_not_describe_the_export():
    sentences = read("# global.columns = FORM UPOS\nγάτα\tNOUN\n", "a.tsv")
    assert contents(read(write(sentences))) == [[("γάτα", "NOUN")]]


@pytest.mark.parametrize(
    ("task", "tag"), [("morphology", "NOUN|Case=Acc"), ("entities", "B-LOC"), ("morphology", "O")]
)
def test_tagged_raw_text_passes_the_official_validator(task, tag, tmp_path):
    text = "Πού πας\u037eΣτην Πα\u0301τρα,\r\nαπ’ το\tσπίτι."
    text += "\u2028Αρχή _ # =\u0338.\n\n😀 Τέλος\u00a0εδώ"
    sentences = Tokenizer.default("el").split(text)
    tagged = [tagged_as(sentence, tag) for sentence in sentences]
    output = "".join(conllu.write(sentences, Settings(task=task), tagged=tagged, confidence=True))
    path = tmp_path / "tagged.conllu"
    path.write_text(output, encoding="utf-8")
    validator = Path(sys.executable).with_name("udvalidate")
    result = subprocess.run([validator, "--lang", "el", "--level", "2", path], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    assert output.count("# newpar") == 2
    assert "Confidence=0.900" in output
