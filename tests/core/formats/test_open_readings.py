"""Where no signature, ending or header decides, a file is refused with options that work."""

import json
import random

import pytest

from geiton import formats
from geiton.errors import FormatError
from geiton.settings import Settings
from tests.core.formats.samples import contents, offered, read
from tests.core.formats.test_misreading import WORDS, shown, spelled

OPEN = [
    ("010101→N-→----NSM-→λόγος", "--word-column 4 --tag-column 3", "λόγος/----NSM-"),
    (
        "010101 RA ----NSM- ὁ / " * 4 + "010102 N- ----NSM- λόγος / " * 4,
        "--word-column 4 --tag-column 2",
        "ὁ/RA " * 4 + "| " + "λόγος/N- " * 3 + "λόγος/N-",
    ),
    (
        "anna→Ναι→INTJ / anna→ήρθε→VERB / anna→χθες→ADV",
        "--word-column 2 --tag-column 3",
        "Ναι/INTJ ήρθε/VERB χθες/ADV",
    ),
    ("Anna→Hello there / Bob→Hi", "--format csv --text-field 2", "Hello/_ there/_ | Hi/_"),
    ("Anna→Hello / Bob→Hi / Eve→Bye", "--format csv --text-field 2", "Hello/_ | Hi/_ | Bye/_"),
    (
        "A dog runs.→Ένας σκύλος τρέχει.→2.4",
        "--format csv --text-field 2",
        "Ένας/_ σκύλος/_ τρέχει/_ ./_",
    ),
    ("id,topic / 1,sports / 2,news / 3,news", "--word-column 2", "sports/_ news/_ news/_"),
    (
        "id,author,label / 1,Anna,POS / 2,Nikos,NEG / 3,Mia,POS",
        "--word-column 2 --tag-column 3",
        "Anna/POS Nikos/NEG Mia/POS",
    ),
    (
        "user,mood / anna,GOOD / nikos,BAD / mia,BAD / eve,BAD",
        "--word-column 1 --tag-column 2",
        "anna/GOOD nikos/BAD mia/BAD eve/BAD",
    ),
    (
        "NNS→Dogs / VBP→bark / NNS→cats",
        "--word-column 2 --tag-column 1",
        "Dogs/NNS bark/VBP cats/NNS",
    ),
    ("Q→Why / A→Because / Q→Really", "--format csv --text-field 2", "Why/_ | Because/_ | Really/_"),
    (
        "Li→Yes. / Bo→No. /  / Li→Why?",
        "--format csv --text-field 2",
        "Yes/_ ./_ | No/_ ./_ | Why/_ ?/_",
    ),
    (
        "user,label / anna,POS / nikos,NEG / mia,POS",
        "--word-column 1 --tag-column 2",
        "anna/POS nikos/NEG mia/POS",
    ),
    ("1→NOUN / 2→VERB / 3→DET / 4→NOUN", "--word-column 2", "NOUN/_ VERB/_ DET/_ NOUN/_"),
    ("γάτες→γάτα / ψάρια→ψάρι", "--word-column 1 --tag-column 2", "γάτες/γάτα ψάρια/ψάρι"),
    ("Anna→B-PER→O / Bonn→O→B-LOC", "--tag-column 3", "Anna/O Bonn/B-LOC"),
]


@pytest.mark.parametrize("name", ["a.txt", "a.tsv", "standard input"])
@pytest.mark.parametrize(("text", "option", "expected"), OPEN, ids=range(len(OPEN)))
def test_each_reading_that_a_refusal_offers_works(text, option, expected, name):
    with pytest.raises(FormatError) as refusal:
        read(spelled(text), name)
    readings = offered(str(refusal.value))
    found = {line: read(spelled(text), name, options=own) for line, own in readings.items()}
    assert shown(found[option]) == expected
    assert all(found.values())
    assert any("word_column" in own for own in readings.values()) or option == "--tag-column 3"


@pytest.mark.parametrize(
    "rows",
    [
        [f"{word}→{n * 7}" for n, word in enumerate(WORDS)],
        [f"{word}ς→{word}" for word in WORDS],
        [f"{a}{b}→{b}{a}" for a in WORDS[:5] for b in WORDS[5:]] + [".→."],
        [f"{word},{n},Patra" for n, word in enumerate(WORDS)],
        ["α→Καλημέρα κόσμε", "β→Καλό βράδυ", "γ→Καλή νύχτα"],
        ["Η γάτα τρώει ψάρι.→POS", "Ο σκύλος τρέχει έξω.→NEG"],
        ["2.4→A dog runs.→Ένας σκύλος τρέχει."],
        ["author,topic", *(f"{word},news" for word in WORDS)],
        ["news→MSRP→A dog runs.→A dog is running.", "forum→SMT→It is late.→It got late."],
        ["sent,pos,ner", "1,NNP,B-PER", "1,VBD,O", "2,NNP,B-LOC"],
        ["Οι ο", "γάτες γάτα", "τρώνε τρώω", "ψάρια ψάρι", ". ."],
    ],
    ids=range(11),
)
def test_a_column_that_is_no_tag_set_leaves_the_reading_open(rows):
    with pytest.raises(FormatError, match=r"(?s)--word-column .*--format text"):
        read(spelled(" / ".join(rows)), "a.txt")


def test_the_setting_column_does_not_make_codes_the_words():
    text = spelled("010101→N-→----NSM-→λόγος / 010101→V-→3IAI-S--→ἦν")
    with pytest.raises(FormatError, match="--word-column 4"):
        read(text, "a.txt", column="3")
    found = read(text, "a.txt", column="3", options={"word_column": 4})
    assert shown(found) == "λόγος/----NSM- ἦν/3IAI-S--"


@pytest.mark.parametrize("tags", [["NOUN", "PUNCT", "NUM"], ["O", "B-PER"], ["NN", "CD", "."]])
def test_even_a_few_words_with_their_tags_need_no_option(tags):
    rng, forms = random.Random(0), ["Ναι", "γάτα", ".", "Η", "text", "word", "NATO", "Anna", "5"]
    for _ in range(300):
        rows = [("Ναι", tags[0])]
        rows += [(rng.choice(forms), rng.choice([*tags, None])) for _ in range(rng.randrange(5))]
        rng.shuffle(rows)
        text = "".join(f"{form}\t{tag or '_'}\n" for form, tag in rows)
        assert contents(read(text, "a.tsv")) == [rows], text


def test_options_name_columns_by_their_headings():
    text = spelled("Αρχείο / είδος;όρος;σχόλιο / ζώο;γάτα;ναι / φυτό;ελιά;όχι")
    options = {"word_column": "Όρος", "tag_column": "είδος"}
    assert shown(read(text, "a.csv", options=options)) == "γάτα/ζώο ελιά/φυτό"
    with pytest.raises(FormatError, match=r"no column called '9'.* 1 to 3"):
        read(text, "a.csv", options={"word_column": 9})


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_tags_of_ones_own_are_read_where_the_rows_make_sentences(separator):
    text = "Η→άρθρο / γάτα→όνομα / τρώει→ρήμα /  / Ο→άρθρο / σκύλος→όνομα"
    found = read(spelled(text).replace("\t", separator), "a.conll")
    assert shown(found) == "Η/άρθρο γάτα/όνομα τρώει/ρήμα | Ο/άρθρο σκύλος/όνομα"


@pytest.mark.parametrize("separator", ["\t", " ", ","])
@pytest.mark.parametrize("word", ["#topic=x", "#a.b=1", "#newdoc", "#text=ναι"])
def test_a_word_that_looks_like_a_comment_is_a_word_if_it_has_a_tag(word, separator):
    text = f"#sent_id=7 / {word}→O / Bonn→B-LOC / {word}→O"
    [sentence] = read(spelled(text).replace("\t", separator), "a.txt")
    assert (shown([sentence]), sentence.sent_id) == (f"{word}/O Bonn/B-LOC {word}/O", "7")


@pytest.mark.parametrize(
    "text",
    [
        "# global.columns = id form upos / 1→Ναι→INTJ",
        "#Global.Columns = ID Form UPOS / 1→Ναι→INTJ",
        "# global.columns = upos form / INTJ→Ναι",
        "# global.columns = form lemma upos / Ναι→ναι→INTJ",
    ],
)
def test_declared_columns_are_read_in_any_letter_case(text):
    assert shown(read(spelled(text), "a.txt")) == "Ναι/INTJ"


def test_what_is_left_out_of_a_table_is_counted():
    text = (
        "Το σώμα μου / Μάιος του 2024 / word→tag→note / Anna→B-PER→όνομα / in→O→ / Bonn→B-LOC→πόλη"
    )
    assert formats.inspect(spelled(text).encode(), "a.tsv", Settings()).warnings == [
        "Rows above the table were left out. (count: 2)",
        "The values of column 'note' were not read. (count: 2)",
    ]
    unknown = formats.inspect(b"Wort,Art\nAnna,B-PER\nin,O\n", "a.csv", Settings())
    assert unknown.warnings == ["The row 'Wort', 'Art' was taken for a header."]


def test_each_field_of_a_record_of_tokens_is_read_or_counted():
    record = {"id": "0", "tokens": ["EU", "acts"], "pos_tags": ["NNP", "VBZ"], "source": "news"}
    record |= {"chunk_tags": ["B-NP", "B-VP"], "ner_tags": ["B-ORG", "O"], "senses": [4, 0]}
    found = formats.inspect(json.dumps(record).encode(), "a.jsonl", Settings())
    assert (found.task, found.layers) == ("entities", {"entities": 2, "xpos": 2})
    assert found.warnings == [
        "The values of column 'source' were not read. (count: 1)",
        "The values of column 'chunk_tags' were not read. (count: 2)",
        "The values of column 'senses' were not read. (count: 2)",
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("<s> / <name> / Anna→NNP / </name> / runs→VBZ / </s>", "Elements of other markup"),
        ("[ The/DT dog/NN ] / runs/VBZ", "Brackets around phrases"),
        (
            "1→Ναι→_→INTJ→_→_→0→root→_→_ / 2→ναι→_→INTJ→_→_→1→dep→_→_",
            "Trees that are only placeholders",
        ),
    ],
)
def test_markup_and_placeholders_that_are_passed_over_are_counted(text, warning):
    [found] = formats.inspect(spelled(text).encode(), "a.txt", Settings()).warnings
    assert (found.startswith(warning), found.endswith("(count: 1)")) == (True, True)
