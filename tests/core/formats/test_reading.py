import re
import shlex
import socket
import subprocess
import sys

import pytest

from geiton import formats
from geiton.errors import FormatError, InvalidInputError, MissingExtraError
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import TREEBANK, contents, read
from tests.needs import package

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


@pytest.mark.parametrize("encoding", ["windows-1253", "iso-8859-7", "utf-16-le"])
def test_another_encoding_is_read_only_when_named(encoding):
    data = "Hello.\nΗ γάτα.".encode(encoding)
    assert formats.read(data, "a.txt", Settings(), encoding=encoding)[1].text == "Η γάτα."
    with pytest.raises(FormatError, match=r"(?s)a.txt, line 2: .*encoding="):
        formats.read(data, "a.txt", Settings())


@pytest.mark.parametrize("encoding", ["greek-ish", "zip", "a\0", "punycode"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(InvalidInputError, match="is not a text encoding"):
        formats.read(b"abc", "a.txt", Settings(), encoding=encoding)


def test_a_binary_file_is_refused():
    with pytest.raises(FormatError, match=r"a.docx, line 1: .* not text"):
        formats.read(b"PK\x03\x04\x14\x00", "a.docx", Settings())


def test_a_pdf_is_refused_by_name():
    with pytest.raises(FormatError, match=r"(?s)a PDF file.*pdftotext"):
        formats.read(b"%PDF-1.7\n", "a.pdf", Settings())


@pytest.mark.slow
def test_a_spacy_file_is_refused_with_a_command_that_converts_it(tmp_path):
    spacy, path = package("spacy"), tmp_path / "train.spacy"
    doc = spacy.tokens.Doc(spacy.vocab.Vocab(), ["Η", "Άννα"], ents=["O", "B-PER"])
    spacy.tokens.DocBin(docs=[doc]).to_disk(path)
    with pytest.raises(FormatError, match=r"spaCy \.spacy file") as refusal:
        formats.read_file(path, Settings())
    command = shlex.split(re.search("`python (.*) FILE", str(refusal.value))[1])
    lines = subprocess.run([sys.executable, *command, path], capture_output=True, check=True).stdout
    assert contents(formats.read(lines, "out.jsonl", Settings())) == [
        [("Η", "O"), ("Άννα", "B-PER")]
    ]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    ["Η γάτα.", TREEBANK, PAGE, 'id\ttext\r\n1\t"Ναι,\nείπε."\r\n', "Η\tDET\r\n"],
    ids=range(5),
)
def test_utf_16_is_known_by_its_byte_order_mark(text, encoding):
    for name in ("a.txt", "a.html") if text == PAGE else ("a.txt",):
        assert formats.read(f"\ufeff{text}".encode(encoding), name, Settings()) == read(text, name)


@pytest.mark.parametrize("name", ["page.html", "page"])
@pytest.mark.parametrize(
    ("declared", "encoding"),
    [
        ('<meta charset="windows-1253">', "cp1253"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-7">', "iso-8859-7"),
        ('<meta charset="windows-1253">', "utf-8"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(declared, encoding, name):
    data = f"<html><head>{declared}</head><p>Άλλη γάτα.".encode(encoding)
    assert formats.read(data, name, Settings())[0].text == "Άλλη γάτα."


def test_a_page_that_declares_no_encoding_is_utf_8_unless_one_is_named():
    data = "<html><p>Η γάτα.".encode("cp1253")
    with pytest.raises(FormatError, match="encoding="):
        formats.read(data, "a.html", Settings())
    assert formats.read(data, "a.html", Settings(), encoding="cp1253")[0].text == "Η γάτα."


ARTICLE = [
    f"Ο δήμος φύτεψε {n} δέντρα στην πλατεία, και οι κάτοικοι τα ποτίζουν." for n in range(2, 9)
]
NEWS = f"""<html><body><nav>Αρχική Κόσμος</nav><div class="cookie-banner">Δέχομαι τα cookies</div>
<article><h1>Νέα δέντρα</h1><p>{"</p><p>".join(ARTICLE)}</p></article>
<div class="sidebar"><a href="/a">Διαβάστε επίσης</a></div><footer>Όροι χρήσης</footer>"""


def test_the_main_text_of_a_page_comes_alone_and_offline(monkeypatch):
    package("trafilatura")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It went online."))
    reading = formats.Reading(NEWS.encode(), "a.html", Settings(), main_text=True)
    assert [sentence.text for sentence in reading.sentences()] == ["Νέα δέντρα", *ARTICLE]
    assert reading.inspection().warnings == [
        "Words in menus, forms and hidden elements were left out. (count: 2)",
        "Words outside the main text were left out. (count: 7)",
    ]
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    with pytest.raises(MissingExtraError, match="--extra main-text"):
        read(NEWS, "a.html", options={"main_text": True})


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


def test_markup_that_a_page_escapes_is_its_text():
    [sentence] = read("<p>Γράψε &lt;br&gt; ή &amp;lt;", "a.html")
    assert sentence.text == "Γράψε <br> ή &lt;"
    assert "".join(sentence.forms) == "Γράψε<br>ή&lt;"
    assert Tokenizer.default().recut(sentence).forms == sentence.forms
    [again] = read("".join(formats.conllu.write([sentence], Settings())))
    assert (again.text, again.forms) == (sentence.text, sentence.forms)


def test_the_main_text_keeps_its_headline_and_whole_sentences():
    package("trafilatura")
    teaser = '<div class="card"><h3><a href="/a">Άνοδος στις τιμές</a></h3></div>'
    page = f"""<html><head><title>Νέα δέντρα | Η Φωνή</title></head><body><h1>Η Φωνή</h1>
    <div role="dialog" id="cookies"><p>Χρησιμοποιούμε cookies.</p></div>
    <div><h1>Νέα δέντρα</h1></div><div class="articleBody"><p>{"</p><p>".join(ARTICLE)}</p>
    <p>Ο κωδικός <code>Α7</code> ισχύει.</p></div><section>{teaser * 4}</section>
    <div class="comments"><p>Σιγά μην τα ποτίσει κανείς, τα ίδια έλεγαν και πέρσι.</p></div>"""
    found = [sentence.text for sentence in read(page, "a.html", options={"main_text": True})]
    assert found == ["Νέα δέντρα", *ARTICLE, "Ο κωδικός Α7 ισχύει."]
