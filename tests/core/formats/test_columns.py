import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import FormatError
from geiton.settings import Settings
from tests.core.formats.samples import contents, read

TAGGED = [[("Η", "DET"), ("γάτα", "NOUN"), (",", "PUNCT")], [('"', "PUNCT"), ("#", "SYM")]]
TABS = 'Η\tDET\nγάτα\tNOUN\n,\tPUNCT\n\n"\tPUNCT\n#\tSYM\n'
COMMAS = 'Η,DET\nγάτα,NOUN\n",",PUNCT\n,\n"""",PUNCT\n#,SYM\n'
CONLL_2003 = "-DOCSTART- -X- -X- O\n\nNew NNP I-NP I-LOC\nYork NNP I-NP I-LOC\nwon VBD I-VP O\n"


@pytest.mark.parametrize("name", ["corpus.tsv", "corpus.txt"])
@pytest.mark.parametrize(
    "text",
    [
        TABS,
        "\ufeff" + TABS.replace("\n", "\r\n").rstrip(),
        TABS.replace("\t", "   "),
        TABS.replace("\t", " ").replace("\n\n", "\n<utt>\n") + "<utt>\n",
        TABS.replace("NOUN", "noun"),
        TABS.replace("\n", "\t\n"),
        TABS.replace('"', '""""'),
        "# a note on the corpus\n" + TABS,
        "Word\tTag\n" + TABS,
        "Το σώμα μου\t\n\t\n" + TABS,
        "Το σώμα μου\n\nΛΕΞΗ\tΕτικέτα\n\n" + TABS,
        COMMAS,
        "\n".join("\t".join(line.split("\t")[::-1]) for line in TABS.split("\n")),
        "id\tword\ttag\n" + "".join(f"7\t{line}\n" for line in TABS.split("\n")),
        "token,label\n" + COMMAS,
        'word;POS\nΗ;DET\nγάτα;NOUN\n,;PUNCT\n;\n"""";PUNCT\n#;SYM\n',
        'Sentence #,Word,Tag\n1,Η,DET\n,γάτα,NOUN\n,,\n,",",PUNCT\n2,"""",PUNCT\n2,#,SYM\n',
        'Η\tDET\tο\nγάτα\tNOUN\tγάτα\n,\tPUNCT\t,\n\n"\tPUNCT\t"\n#\tSYM\t#\n',
    ],
)
def test_words_and_tags_read_the_same_however_they_were_saved(text, name):
    assert contents(read(text, name)) == TAGGED


def test_a_sheet_may_start_with_an_empty_column():
    assert contents(read("".join(f"\t{line}\n" for line in TABS.split("\n")), "a.tsv")) == TAGGED


def test_a_hashtag_is_a_word_and_an_underscore_no_label():
    text = "#Αθήνα\tB-LOC\n_\t_\n10 000\tO\nευρώ\t\n"
    assert contents(read(text, "a.iob2")) == [
        [("#Αθήνα", "B-LOC"), ("_", None), ("10 000", "O"), ("ευρώ", None)]
    ]


def test_universal_ner_keeps_its_names_and_text():
    text = "# sent_id = n1\n# text = Στη Ρώμη.\n"
    text += "1\tΣτη\tO\t-\t-\n2\tΡώμη\tB-LOC\t-\tann\n3\t.\tO\t-\t-\n"
    [sentence] = read(text, "a.iob2", task="entities")
    assert (sentence.sent_id, sentence.text) == ("n1", "Στη Ρώμη.")
    assert sentence.tags == ("O", "B-LOC", "O")


@pytest.mark.parametrize(
    ("settings", "tags"),
    [
        ({}, ("B-LOC", "I-LOC", "O")),
        ({"task": "entities"}, ("B-LOC", "I-LOC", "O")),
        ({"task": "xpos"}, ("NNP", "NNP", "VBD")),
        ({"task": "entities", "column": "3"}, ("B-NP", "I-NP", "B-VP")),
    ],
)
def test_the_task_chooses_among_conll_2003_columns(settings, tags):
    [document] = formats.read_documents(CONLL_2003.encode(), "eng.train", Settings(**settings))
    assert (document.id, document.is_declared) == ("eng-1", True)
    assert [sentence.tags for sentence in document.sentences] == [tags]


def test_offsets_run_on_over_marked_documents_and_start_anew_in_a_table():
    assert [sentence.start for sentence in read(CONLL_2003 * 2, "eng.train")] == [0, 13]
    table = "doc,word,tag\na,Ναι,INTJ\nb,Όχι,INTJ\n"
    assert [sentence.start for sentence in read(table, "a.csv")] == [0, 0]


@pytest.mark.parametrize(
    ("settings", "tag"),
    [
        ({}, "NOUN|Case=Acc|Number=Sing"),
        ({"task": "upos"}, "NOUN"),
        ({"task": "xpos", "column": "sense"}, "animal"),
    ],
)
def test_a_header_names_the_columns(settings, tag):
    text = "Sense,Form,UPOS,Feats\nanimal,γάτα,NOUN,Number=Sing|Case=Acc\n"
    assert contents(read(text, "a.csv", **settings)) == [[("γάτα", tag)]]


def test_a_word_and_tag_that_look_like_a_header_are_kept():
    assert len(read("Der\tART\nToken\tNE\nin\tAPPR\nBonn\tNE\n", "a.tsv")[0].forms) == 4


def test_bare_entity_labels_become_iob2():
    [sentence] = read("Νέα\tLOC\nΥόρκη\tLOC\n.\tO\n", "a.tsv", task="entities")
    assert sentence.tags == ("B-LOC", "I-LOC", "O")


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (TABS.replace("γάτα\tNOUN", "γάτα"), {}, "line 2: .*'γάτα' has 1 column, and the others"),
        (TABS.replace("NOUN", "NOUN\tX"), {}, "line 2: .* has 3 columns"),
        (TABS.replace("γάτα", ""), {}, "line 2: The row has no word"),
        (COMMAS.replace('""""', '"'), {}, "line 5: A quotation mark is not closed"),
        (TABS.replace("DET", "DT"), {"task": "entities"}, "line 1: 'DT' is not an entity tag"),
        ("word\ttag\n" + TABS, {"column": "ner"}, "no column of tags called 'ner'.*'tag'"),
        ("cats\tNNS\tPL\n", {}, "could be in column 2 or 3"),
        ("και\tCCONJ\n" * 2_001, {}, "line 1: .* limit of 2,000.* empty line"),
        ("a," * 600, {}, "number of columns is 601, over the limit of 500"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(text, settings, message):
    with pytest.raises(FormatError, match=f"a.tsv.*{message}"):
        read(text, "a.tsv", **settings)


FORMS = ["γάτα", "#", "#a=b", "# a", '"', '""', '"a"', "<utt>", "<s>", "-DOCSTART-", "10 000"]
FORMS += ["_", ",", "1", "word"]
WORDS = st.tuples(st.sampled_from(FORMS), st.sampled_from([None, "NN", "NN|*", '"']))


@given(st.lists(st.lists(WORDS, min_size=1, max_size=4), max_size=3))
def test_an_export_reads_back_the_same(words):
    sentences = [Sentence.of(*zip(*pairs, strict=True)) for pairs in words]
    export = formats.write_documents([Document("a", tuple(sentences))], Settings(), "columns")
    assert contents(read("".join(export), "a.tsv")) == words
