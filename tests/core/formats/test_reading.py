import pytest

from geiton import formats
from geiton.errors import FormatError, InvalidInputError
from geiton.settings import Settings
from tests.core.formats.samples import TREEBANK, read

PAGE = """<!DOCTYPE html><html><head><title>Νέα</title><style>p {color: red}</style></head>
<body><nav><a href="/">Αρχική</a></nav><h1>Ο καιρός</h1><script>let x = "<p>";</script>
<p>Αύριο θα <b>βρέ</b>ξει
   στην&nbsp;Πάτρα.<!-- σχόλιο --><p hidden>Κρυφό<ul><li>ήλιος<li>βροχή &amp; αέρας</ul>"""


@pytest.mark.parametrize("name", ["corpus.txt", "corpus.conll", "corpus", "CORPUS.CONLLU"])
def test_conllu_is_known_under_any_name(name):
    assert read(TREEBANK, name) == read(TREEBANK)


def test_conllu_whose_tabs_became_spaces_is_refused_by_name():
    with pytest.raises(FormatError, match=r"line 5: .* with tabs between them"):
        read(TREEBANK.replace("\t", " "), "corpus.txt")


@pytest.mark.parametrize(
    "text",
    [
        "Καλημέρα κόσμε\nΚαλό βράδυ\n",
        "Ναι, ήρθε.\nΌχι, έφυγε.\n",
        "\tΗ πρώτη παράγραφος.\n\tΗ δεύτερη.\n",
        "1\tΗ γάτα κοιμάται στον καναπέ.\n2\tΟ σκύλος τρέχει στον κήπο.\n",
        "Η ΒΟΥΛΗ\nΤΟ ΚΡΑΤΟΣ\n",
    ],
)
def test_short_lines_of_prose_are_not_columns(text):
    sentences = read(text, "notes.txt")
    assert "".join("".join(s.text.split()) for s in sentences) == "".join(text.split())
    assert not any(sentence.labelled for sentence in sentences)


def test_a_named_format_wins():
    assert read("γάτα\tNOUN", "a.tsv", options={"format": "text"})[0].forms == ("γάτα", "NOUN")
    with pytest.raises(InvalidInputError, match=r"'pdf' is not a format.* conllu, columns"):
        read("γάτα", options={"format": "pdf"})


@pytest.mark.parametrize("format", formats.FORMATS)
def test_an_empty_file_has_no_sentences(format):
    assert read("\ufeff\n", options={"format": format}) == []


@pytest.mark.parametrize("encoding", ["windows-1253", "iso-8859-7", "utf-16"])
def test_another_encoding_is_read_only_when_named(encoding):
    data = "Hello.\nΗ γάτα.".encode(encoding)
    assert formats.read(data, "a.txt", Settings(), encoding=encoding)[1].text == "Η γάτα."
    line = 1 if encoding == "utf-16" else 2
    with pytest.raises(FormatError, match=f"a.txt, line {line}: .*encoding="):
        formats.read(data, "a.txt", Settings())


@pytest.mark.parametrize("encoding", ["greek-ish", "zip", "a\0", "punycode"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(InvalidInputError, match="is not a text encoding"):
        formats.read(b"abc", "a.txt", Settings(), encoding=encoding)


def test_a_binary_file_is_refused():
    with pytest.raises(FormatError, match=r"a.docx, line 1: .* not text"):
        formats.read(b"PK\x03\x04\x14\x00", "a.docx", Settings())


def test_an_endless_word_is_refused_with_the_file_name():
    with pytest.raises(FormatError, match=r"a.txt: .* limit of 2,000"):
        read("χα" * 50_000, "a.txt")


@pytest.mark.parametrize("name", ["page.html", "page"])
def test_a_web_page_gives_its_running_text(name):
    texts = [sentence.text for sentence in read(PAGE, name)]
    assert texts == ["Ο καιρός", "Αύριο θα βρέξει στην\u00a0Πάτρα.", "ήλιος", "βροχή & αέρας"]


def test_a_page_is_read_up_to_the_limit_of_nesting():
    assert read("<div>" * 4_000 + "βάθος", "a.html")[0].text == "βάθος"
    with pytest.raises(FormatError, match=r"nesting .* limit of 5,000"):
        read("<div>" * 100_000, "a.html")
