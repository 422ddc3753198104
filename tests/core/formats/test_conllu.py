from dataclasses import replace

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import FormatError, InvalidInputError
from geiton.formats import conllu
from geiton.settings import Layer, Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import (
    TREEBANK,
    contents,
    pipe_of,
    read,
    repeating,
    unmarked,
    validation_errors,
)
from tests.needs import corpus_file

RAW = Document(
    None, tuple(Tokenizer.default("el").split("«Πάω στο σπίτι», είπε. Ναι.")), is_declared=False
)


def write(sentences, **settings):
    return "".join(conllu.write(sentences, Settings(**settings)))


def tag(source, pipe, **options):
    """Tag a document, or the words of a file, and leave out the mark that says so."""
    if isinstance(source, str):
        documents = formats.read_documents(source.encode(), "a", Settings(), labels=False)
    else:
        documents = [source]
    return unmarked("".join(formats.write(pipe(documents), **options)))


def column(text, name):
    rows = (line.split("\t") for line in text.split("\n"))
    return [cells[conllu.COLUMNS.index(name)] for cells in rows if cells[0].isdecimal()]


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
    others = {"xpos": repeating("Fw"), "lemmas": repeating("λ")}
    output = tag(TREEBANK, pipe_of(Settings(), morphology=repeating("X|Foreign=Yes"), **others))
    for before, after in zip(TREEBANK.split("\n"), output.split("\n"), strict=True):
        cells = before.split("\t")
        if cells[0].isdigit():
            cells[3], cells[5] = "X", "Foreign=Yes"
        assert after.split("\t") == cells


def test_tagging_fills_the_gaps_of_other_layers_and_replaces_those_asked_for():
    text, layers = TREEBANK.replace("\tAs\t", "\t_\t"), {"xpos": repeating("Fw")}
    assert column(tag(text, pipe_of(Settings(), **layers)), "XPOS")[:3] == ["Vb", "Fw", "At"]
    output = tag(text, pipe_of(Settings(), ("xpos",), **layers))
    assert set(column(output, "XPOS")) == {"Fw"}
    assert column(output, "UPOS") == column(text, "UPOS")


def test_tagging_leaves_a_sentences_own_entities_whole():
    text = TREEBANK.replace("Gloss=Patras", "NER=B-LOC")
    first, second = read(tag(text, pipe_of(Settings(), entities=repeating("B-PER"))))
    assert first.labels("entities") == ("O", "O", "O", "B-LOC", "O")
    assert second.labels("entities") == ("B-PER", "B-PER")


def test_a_document_without_an_id_gets_none_from_its_files_name():
    text = "-DOCSTART- O\n\nAnna B-PER\n"
    output = tag(text, pipe_of(Settings(), morphology=repeating("PROPN")))
    assert output.startswith("# newdoc\n# sent_id = s1\n")


def test_sentence_ids_follow_from_a_documents_id():
    named = Document("news/a b", RAW.sentences, {"year": 2024})
    output = tag(named, pipe_of(Settings(), morphology=repeating("X")))
    assert output.startswith("# newdoc id = news/a b\n# meta::year = 2024\n# newpar\n")
    assert [sentence.sent_id for sentence in read(output)] == ["news-a-b-1", "news-a-b-2"]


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
@pytest.mark.slow
def test_an_export_reads_back_the_same(settings, tags, data):
    sentences, task, drawn = [], Settings(**settings).task, st.sampled_from(tags)
    own = [s.with_labels(s.main, ()) for s in read(TREEBANK, **settings)]
    for sentence in [*own, *Tokenizer.default("el").split("Πάω στο σπίτι, _ # ναι.")]:
        kept = sentence if data.draw(st.booleans()) else sentence.unlabelled()
        sentences.append(kept.view(task).with_tags(data.draw(drawn) for _ in kept.forms))
    again = read(write(sentences, **settings), **settings)
    shown = again if "column" in settings else [sentence.view(task) for sentence in again]
    assert contents(shown) == contents(sentences)
    assert [(s.text, s.spans) for s in again] == [(s.text, s.spans) for s in sentences]


def test_completing_a_partial_label_clears_its_marks():
    [partial] = read(write([Sentence.of(["γάτα"], ["NOUN|Case=_|*"])]))
    assert write([partial.with_tags(["NOUN"])]).endswith("\tNOUN" + "\t_" * 6 + "\n\n")


def test_sentence_names_are_unique_and_keep_those_given():
    first = read(TREEBANK)[0]
    named = replace(Sentence.of(["Ναι"]), sent_id="s1")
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
    ("task", "label"), [("morphology", "NOUN|Case=Acc"), ("entities", "B-LOC"), ("xpos", "No")]
)
def test_tagged_raw_text_passes_the_official_validator(task, label, tmp_path):
    text = "Πού πας\u037eΣτην Πα\u0301τρα,\r\nαπ’ το\tσπίτι."
    text += "\u2028Αρχή _ # =\u0338.\n\n😀 Τέλος\u00a0εδώ"
    document = Document(None, tuple(Tokenizer.default("el").split(text)), is_declared=False)
    pipe = pipe_of(Settings(task=task), **{task: repeating(label)})
    output = tag(document, pipe, confidence=True, placeholder_tree=True)
    assert validation_errors(output, tmp_path, "--level", "2") == ""
    assert output.count("# newpar") == 2
    assert "Confidence=0.900" in output


def test_no_tree_and_no_part_of_speech_is_invented():
    pipe = pipe_of(Settings(task="entities"), entities=repeating("O"))
    for text in (tag(RAW, pipe), write(RAW.sentences)):
        assert {cell for n in ("UPOS", "HEAD", "DEPREL") for cell in column(text, n)} == {"_"}


def test_a_placeholder_tree_hangs_from_the_first_word_that_is_not_punctuation():
    pipe = pipe_of(Settings(), morphology=repeating("PUNCT", "VERB", "ADP"))
    text = tag(RAW, pipe, placeholder_tree=True)
    assert column(text, "HEAD")[:3] == ["2", "0", "2"]
    assert column(text, "DEPREL")[:3] == ["punct", "root", "dep"]


@pytest.mark.parametrize(
    ("layer", "label"), [("morphology", "NOUN"), ("entities", "O"), ("xpos", "N"), ("lemmas", "λ")]
)
def test_placeholders_are_dropped_on_input(layer, label):
    pipe = pipe_of(Settings(), **{layer: repeating(label)})
    plain, padded = tag(RAW, pipe), tag(RAW, pipe, placeholder_tree=True)
    assert [list(sentence.layers) for sentence in read(padded)] == [[layer], [layer]]
    assert write(read(padded)) == plain == tag(padded, pipe)


def test_placeholders_are_told_from_the_real_trees_beside_them():
    pipe = pipe_of(Settings(), entities=repeating("O"))
    real, _, made_up, _ = read(TREEBANK + tag(RAW, pipe, placeholder_tree=True))
    assert (real.layers, list(made_up.layers)) == (read(TREEBANK)[0].layers, ["entities"])


def test_a_placeholder_beside_a_real_tree_is_no_label():
    text = write(sentence.with_tags(()) for sentence in read(TREEBANK))
    output = tag(text, pipe_of(Settings(), entities=repeating("O")), placeholder_tree=True)
    assert set(column(output, "UPOS")) == {"X"}
    assert column(output, "HEAD") == column(TREEBANK, "HEAD")
    assert not any("morphology" in sentence.layers for sentence in read(output))


@pytest.mark.parametrize("before", [50, 1_000])
def test_a_real_sentence_that_looks_like_a_placeholder_is_kept(before):
    real = Sentence.of(["Ναι", "βέβαια"], ["INTJ", "ADV"], syntax=["0:root", "1:advmod"])
    odd = Sentence.of(["a", "priori"], ["X", "X"], xpos=["FW", "FW"], syntax=["0:root", "1:dep"])
    text = write([real] * before + [odd])
    assert write(read(text)) == text


@pytest.mark.parametrize("relation", ["_", "dep", "ROOT"])
@pytest.mark.parametrize("heads", ["000000", "012345", "234560", "330333"])
def test_another_tools_filler_is_kept_but_is_no_tree(heads, relation):
    def sentence(heads):
        rows = (f"{n}\tα\t_\tNOUN\t_\t_\t{h}\t{relation}\t_\t_\n" for n, h in enumerate(heads, 1))
        return "".join(rows) + "\n"

    text = sentence(heads) + sentence("0")
    assert [list(each.layers) for each in read(text)] == [["morphology"]] * 2
    assert column(write(read(text)), "HEAD") == [*heads, "0"]
    mixed = read(text + sentence("230533"))
    assert ["syntax" in each.layers for each in mixed] == [False, True, True]


@pytest.mark.parametrize("column", ["DEPREL", "Gloss"])
def test_a_named_column_is_written_where_it_was_read(column):
    output = write(read(TREEBANK, column=column), column=column)
    assert read(output, column=column)[0].tags == read(TREEBANK, column=column)[0].tags
    assert [s.layers for s in read(output)] == [s.layers for s in read(TREEBANK)]


WORD_CELLS = [
    ["γάτα", "#", "_", "10 000", "α\u2028β"],
    ["_", "γάτα", "Νέα Υόρκη"],
    ["_", "NOUN", "X"],
    ["_", "NN", "NN|UTR", "A|b=1|a=2"],
    ["_", "Case=Acc", "Case=Acc,Nom|Number[psor]=Sing"],
]
MISC = ["SpaceAfter=No", "Gloss=a\\pb", "Flag", "Lang=en", "Chunk=B-NP", "Sense=a\\b"]
ENTITIES = [[], ["NER=O"], ["NER=B-LOC"], ["NE=S-LOC"], ["NER=_"], ["name=?"]]


@st.composite
def treebanks(draw):
    def one(*choices):
        return draw(st.sampled_from(choices))

    def misc():
        entries = draw(st.lists(st.sampled_from(MISC), unique=True, max_size=2)) + one(*ENTITIES)
        return "|".join(draw(st.permutations(entries))) or "_"

    lines = []
    for number in range(draw(st.integers(1, 3))):
        lines += one([], [f"# newdoc id = d{number}", "# meta::by = Άννα"], ["# newpar"])
        lines += [one(f"# sent_id = {number}", f"#sent_id={number}"), "# text = γάτα", "# a note"]
        count, covered, has_tree = draw(st.integers(1, 5)), 0, one(True, False)
        for word in range(1, count + 1):
            for rank in range(1, one(1, 1, 2, 3)):
                lines.append(f"{word - 1}.{rank}\tπας\t_\tVERB\t_\t_\t_\t_\t0:root\t{misc()}")
            if covered < word < count and one(True, False):
                covered = draw(st.integers(word + 1, count))
                lines.append(f"{word}-{covered}\tστην" + "\t_" * 7 + f"\t{misc()}")
            tree = [str(word - 1), one("obl", "obl:arg", "_")] if has_tree else ["_", "_"]
            cells = [one(*choices) for choices in WORD_CELLS]
            graph = one("_", "0:root|1.1:nsubj")
            lines.append("\t".join([str(word), *cells, *tree, graph, misc()]))
        lines += one([""], [f"{count}.1\tπας" + "\t_" * 8, ""])
    return "\n".join(lines) + "\n"


@hypothesis.settings(max_examples=40)
@given(treebanks(), st.sampled_from([(), (Layer("chunk", "span"), Layer("sense"))]))
def test_any_treebank_comes_back_byte_for_byte(text, layers):
    text += TREEBANK.partition("\n")[2]  # A few made-up sentences alone may look like placeholders.
    assert write(read(text, layers=layers), layers=layers) == text
    assert write(read(text, options={"labels": False})) == text


@pytest.mark.parametrize(
    "name",
    [
        "UD_English-EWT/en_ewt-ud-test.conllu",
        "UD_Greek-GDT/el_gdt-ud-test.conllu",
        "UD_Turkish-IMST/tr_imst-ud-test.conllu",
    ],
)
@pytest.mark.slow
def test_a_real_treebank_comes_back_byte_for_byte_even_through_json(name):
    text, settings = corpus_file(name).read_bytes().decode(), Settings()
    assert write(read(text)) == text
    for format in ("jsonl", "conllu"):
        documents = formats.read_documents(text.encode(), "corpus", settings)
        exported = "".join(formats.write_documents(documents, settings, format))
        assert write(read(exported, "corpus")) == text
