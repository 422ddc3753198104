import pickle
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import Patterns, Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.patterns import MAX_EXPRESSIONS, Match
from geiton.patterns.words import MAX_MATCH_WORDS, folded, units
from geiton.text.tokenizer import Tokenizer
from tests.needs import package


def found(items, text, lemmas=None, **options):
    """Give each match's words and label. A list is taken as words, and a text is tokenised."""
    patterns = Patterns.of(items, **options)
    assert Patterns.from_bytes(patterns.to_bytes()) == patterns
    assert Patterns.of(pattern.as_dict() for pattern in patterns) == patterns
    is_raw = isinstance(text, str)
    sentences = list(Tokenizer.default("el").split(text)) if is_raw else [Sentence.of(text)]
    return [
        (" ".join(sentences[m.sentence].forms[m.start : m.end]), patterns[m.pattern].label)
        for m in patterns.find(sentences, lemmas and [lemmas])
    ]


def matched(pattern, text, key="pattern", **options):
    return [words for words, _ in found([{"label": "X", key: pattern}], text, **options)]


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("Μαρία Κάλλας", ["ΜΑΡΙΑ", "ΚΑΛΛΑΣ"]),
        ("ΟΔΟΣ", ["οδός"]),
        ("οδός", ["οδοσ"]),
        ("Αθήνα", [unicodedata.normalize("NFD", "Αθήνα")]),
        ("Αθήναι", ["Ἀθῆναι"]),
        ("Μαρία", ["Mαρία"]),
        ("İstanbul", ["ISTANBUL"]),
        ("DİYARBAKIR", ["Diyarbakır"]),
        ("Straße", ["STRASSE"]),
        ("O'Neill", ["O’Neill"]),
        ("Jean-Paul", ["Jean", "Paul"]),
        ("Jean Paul", ["Jean\u2011Paul"]),
        ("COVID-19", ["COVID", "-", "19"]),
        ("COVID - 19", ["COVID-19"]),
        ("COVID-19", ["covid19"]),
        ("Α.Ε.", ["Α", ".", "Ε", "."]),
        ("Α. Ε.", ["Α.Ε."]),
        ("Apple Inc", ["Apple", "Inc."]),
        ("στην Πάτρα", ["σ", "την", "Πάτρα"]),
        ("στην Πάτρα", ["στην", "Πάτρα"]),
        ("Don't Look Up", ["Do", "n't", "Look", "Up"]),
        ("北京大学", ["北京", "大学"]),
        ("北京 大学", ["北京大学"]),
        ("C++", ["C", "+", "+"]),
    ],
)
def test_a_phrase_matches_however_it_is_typed_or_cut(phrase, words):
    assert matched(phrase, ["«", *words, "»"]) == [" ".join(words)]


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("Αθήνα", ["Αθηναίος"]),
        ("ΗΠΑ", ["η", "ΠΑ"]),
        ("COVID", ["COVID-19"]),
        ("19", ["COVID-19"]),
        ("Νέα Υόρκη", ["Νέα", ",", "Υόρκη"]),
        ("北京", ["北京大学"]),
        ("C++", ["C"]),
        ("कल", ["काल"]),
    ],
)
def test_a_phrase_matches_only_whole_words(phrase, words):
    assert matched(phrase, words) == []


def test_a_multiword_token_matches_as_it_is_written():
    text = "Ο Γιάννης στην Πάτρα."
    assert matched("στην Πάτρα", text) == matched(r"στην \w+", text, "regex") == ["σ την Πάτρα"]


def test_the_longest_match_wins_and_a_loser_makes_way_for_a_shorter_one():
    names = {"a b": "FIRST", "a": "SHORT", "b c d": "LONG"}
    assert found(names, list("abcdab")) == [("a", "SHORT"), ("b c d", "LONG"), ("a b", "FIRST")]


def test_among_phrases_that_fold_alike_the_one_spelled_most_like_the_text_wins():
    labels = [label for _, label in found({"ΟΤΕ": "ORG", "ότε": "X"}, ["ότε", "Ότε", "ΟΤΕ", "οτέ"])]
    assert labels == ["X", "X", "ORG", "ORG"]


def test_orth_and_exact_keep_their_case():
    assert matched([{"ORTH": "US"}], ["us", "US"]) == ["US"]
    assert found([{"label": "X", "pattern": "US", "exact": True}], ["us", "US"]) == [("US", "X")]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("Ευρωπαϊκή Ένωση", "Ευρωπαϊκής Ένωσης"),
        ("Ηνωμένες Πολιτείες", "Ηνωμένων Πολιτειών"),
        ("Κυριάκος Μητσοτάκης", "Κυριάκου Μητσοτάκη"),
        ("Αθήνα", "Αθηνών"),
        ("Συμβούλιο της Ευρώπης", "Συμβουλίου της Ευρώπης"),
    ],
)
def test_a_greek_name_follows_its_lemma_without_a_lemmatiser(phrase, text):
    assert matched(phrase, text.split()) == []
    assert matched(phrase, text.split(), follow_lemmas=True) == [text]


def test_an_acronym_has_no_other_forms():
    assert matched("ΕΚΤ", ["εκτός", "ΕΚΤ"], follow_lemmas=True) == ["ΕΚΤ"]


def test_a_list_is_refused_as_soon_as_it_passes_a_limit():
    items = iter([{"label": "X", "regex": rf"\p{{L}}{{500}}{n}"} for n in range(100)])
    with pytest.raises(LimitError, match="compiled size"):
        Patterns.of(items)
    assert len(list(items)) == 98


def test_the_models_lemmas_add_irregular_forms():
    words, lemmas = ["field", "mice", "ran"], ["field", "mouse", None]
    assert matched("field mouse", words, lemmas=lemmas, follow_lemmas=True) == ["field mice"]
    assert matched([{"LEMMA": "mouse"}, {"IS_ALPHA": True}], words, lemmas=lemmas) == ["mice ran"]
    assert matched("field mouse", words, lemmas=lemmas) == []
    assert Patterns.of([([{"lemma": "be"}, {}], "X")]).follows_lemmas
    assert not Patterns.of({"be": "X"}).follows_lemmas


@pytest.mark.parametrize(
    ("expression", "text", "wanted"),
    [
        (r"\bοδός \w+ \d+\b", "Στην ΟΔΟ ή ΟΔΟΣ Ερμού  12, εδώ.", ["ΟΔΟΣ Ερμού 12"]),
        (r"\d{4}", "Το 2004 και 12345 και ٢٠٠٤", ["2004", "٢٠٠٤"]),
        (r"[Α-Ω]{3}-\d+", "ΙΚΑ-12 ικα-12", ["ΙΚΑ-12"]),
        (r"(?i)[Α-Ω]{3}-\d+", "ΙΚΑ-12 ικα-12", ["ΙΚΑ-12", "ικα-12"]),
        (r"(?-i)US", "US us", ["US"]),
        (r"[α-ω]+ίνη", "Η ασπιρίνη", ["ασπιρίνη"]),
        (r"\p{Lu}[\w.]+ούλου", "της Έφης Παπαδοπούλου", ["Παπαδοπούλου"]),
        (r"[ά-ώ]{2}", "ΑΕ αέ", ["αέ"]),
        (r"[^\W\d]+", "αβ 12 γ3", ["αβ"]),
        (r"«.+?»", "Τα «Νέα» και το «Βήμα»", ["« Νέα »", "« Βήμα »"]),
        (r"Νέα|Νέα Υόρκη", "Η Νέα Υόρκη", ["Νέα Υόρκη"]),
        (r"^\w+|\d$", "Ένα δύο 3 4", ["Ένα", "4"]),
        (r"x*", "α xx", ["xx"]),
        (r"\u03b1{,2}", "αα ααα", ["αα"]),
        (r"COVID-\d+", ["COVID", "-", "19"], ["COVID - 19"]),
        (r"北京\w学", ["北京", "大学"], ["北京 大学"]),
    ],
)
def test_an_expression_reads_any_script_and_takes_whole_words(expression, text, wanted):
    assert matched(expression, text, "regex") == wanted


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (r"(\w)\1", "back-reference"),
        (r"(?P<a>x)(?P=a)", "back-reference"),
        (r"(?<=κ\. )\w+", "look-around"),
        (r"a(?!b)", "look-around"),
        (r"a)|(b", "closes nothing"),
        (r"(a", "not closed"),
        (r"[a", "not closed"),
        (r"a++", "another repetition"),
        (r"(a{100}){100}", "1,000 at most"),
        (r"\p{Nope}", "Nope"),
        (r"[z-a]", "range"),
    ],
)
def test_a_faulty_expression_is_refused_in_silence(expression, cause, capfd):
    with pytest.raises(InvalidInputError, match=cause):
        Patterns.of([{"label": "X", "regex": expression}])
    assert capfd.readouterr().err == ""


def test_expressions_that_would_backtrack_for_ever_finish():
    items = [{"label": "X", "regex": own} for own in (r"(a+)+b", r"(\w+\s?)+!", r"(a|aa)*c")]
    assert found(items, ["a" * 200] * 200) == []


def test_a_match_in_a_long_sentence_is_found_wherever_it_is_and_has_a_bounded_length():
    words = ["a"] * 260
    for at in (0, 49, 50, 99, 100, 258):
        assert matched("x y", [*words[:at], "x", "y", *words[at + 2 :]], "regex") == ["x y"]
    for pattern, key in (("a( a)*", "regex"), ([{"LOWER": "a", "OP": "+"}], "pattern")):
        lengths = [len(own.split()) for own in matched(pattern, words, key)]
        assert lengths == [MAX_MATCH_WORDS] * 5 + [10]


@pytest.mark.parametrize(
    "items",
    [
        [("a " * 101, "X")],
        [("a" * 501, "X")],
        [([{"IS_ALPHA": True, "OP": "{51}"}], "X")],
        [(f"n{n}", f"L{n}") for n in range(1001)],
        [{"label": "X", "regex": f"{n}"} for n in range(MAX_EXPRESSIONS + 1)],
    ],
)
def test_patterns_past_a_limit_are_refused(items):
    with pytest.raises(LimitError):
        Patterns.of(items)


@pytest.mark.parametrize(
    "data",
    [b"{", b'[["X","a","kind"]]', b'[["X","(","regex"]]', b'[["X","[","tokens"]]', b'[["","a"]]'],
)
def test_damaged_bytes_are_refused(data):
    with pytest.raises(InvalidInputError):
        Patterns.from_bytes(data)


@pytest.mark.parametrize("items", ["names.csv", {"label": "LOC", "pattern": "Πάτρα"}])
def test_a_path_or_a_lone_pattern_is_not_taken_for_a_list(items):
    with pytest.raises(InvalidInputError, match="list of patterns"):
        Patterns.of(items)


@given(
    st.text(st.characters(min_codepoint=0x386, max_codepoint=0x3CE, categories=["L"]), min_size=1)
)
def test_a_greek_word_is_folded_alike_by_the_short_cut(word):
    assert units(word) == (folded(word),)


def test_a_list_that_is_opened_again_shares_its_indexes():
    data = Patterns.of({"Πάτρα": "LOC"}).to_bytes()
    assert Patterns.from_bytes(data) is Patterns.from_bytes(data)


def test_patterns_survive_pickling_after_use():
    patterns = Patterns.of([{"label": "N", "regex": r"\d"}, ("α", "A")])
    sentences = [Sentence.of([]), Sentence.of(["α", "1"])]
    assert patterns.find(sentences) == [Match(1, 0, 1, 1), Match(1, 1, 2, 0)]
    assert pickle.loads(pickle.dumps(patterns)).find(sentences) == patterns.find(sentences)


def longest_first(spans):
    chosen = []
    for start, end in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        if all(end <= a or b <= start for a, b in chosen):
            chosen.append((start, end))
    return sorted(chosen)


def spans_found(items, words):
    return [(m.start, m.end) for m in Patterns.of(items).find([Sentence.of(words)])]


def all_spans(words):
    return [(a, b) for a in range(len(words)) for b in range(a + 1, len(words) + 1)]


LETTERS = st.sampled_from("ab")


@given(st.lists(st.lists(LETTERS, min_size=1, max_size=5)), st.lists(LETTERS, max_size=15))
def test_phrases_agree_with_trying_every_span(phrases, words):
    wanted = longest_first((a, b) for a, b in all_spans(words) if words[a:b] in phrases)
    assert spans_found([(" ".join(own), "X") for own in phrases], words) == wanted


ATOMS = st.sampled_from(["α", "w", " ", ".", r"\w", r"\d", r"\s", r"\S", r"\W", "[α1]", r"[^w\d]"])
EXPRESSIONS = st.recursive(
    ATOMS | st.sampled_from([r"\bα", r"w\B", r"\+", r"[\W1]"]),
    lambda inner: (
        st.tuples(inner, inner).map("".join)
        | st.tuples(inner, inner).map(lambda pair: "({}|{})".format(*pair))
        | st.tuples(inner, st.sampled_from(["+", "?", "{2}"])).map(lambda p: "({}){}".format(*p))
    ),
    max_leaves=5,
)


@given(
    st.lists(EXPRESSIONS, min_size=1, max_size=3),
    st.lists(st.text("αwD1+", min_size=1, max_size=2), max_size=6),
)
def test_expressions_agree_with_pythons_on_every_span(expressions, words):
    either = re.compile("|".join(expressions))
    spans = [(a, b) for a, b in all_spans(words) if either.fullmatch(" ".join(words[a:b]))]
    items = [{"label": "X", "regex": f"(?:{own})"} for own in expressions]
    assert spans_found(items, words) == longest_first(spans)


WORDS = ["ab", "Ab", "AB", "c", "12", "3.5", ",", "(", "€", "a@b.gr", "www.a.gr", "Abcdefg7"]
FLAGS = ["IS_ALPHA", "IS_DIGIT", "IS_TITLE", "is_upper", "IS_LOWER", "IS_PUNCT", "IS_ASCII"]
FLAGS += ["LIKE_NUM", "LIKE_EMAIL", "LIKE_URL", "IS_CURRENCY", "IS_BRACKET", "IS_LEFT_PUNCT"]
TESTS = st.sampled_from(
    [
        *({flag: value} for flag in FLAGS for value in (True, False)),
        *({"OP": op} for op in ("?", "*", "+", "{2}", "{1,2}", "{,2}", "{2,}", "!")),
        *({"lower": "ab"}, {"NORM": "c"}, {"lower": {"IN": ["c", "12"]}}),
        *({"ORTH": "Ab"}, {"ORTH": {"NOT_IN": ["ab", ","]}}, {"ORTH": {"REGEX": r"^A|\d$"}}),
        *({"SHAPE": "Xxxxxd"}, {"SHAPE": "dd"}, {"LENGTH": 2}, {"LENGTH": {">=": 2, "<": 4}}),
    ]
)
TOKENS = st.lists(TESTS, max_size=3).map(lambda own: {k: v for t in own for k, v in t.items()})


@pytest.fixture(scope="module")
def nlp():
    return package("spacy").blank("el")


@given(
    st.lists(st.lists(TOKENS, min_size=1, max_size=3), min_size=1, max_size=3),
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=8),
)
def test_token_patterns_agree_with_spacys_entity_ruler(nlp, patterns, words):
    from spacy.pipeline import EntityRuler
    from spacy.tokens import Doc

    items = [{"label": "X", "pattern": pattern} for pattern in patterns]
    document = EntityRuler(nlp, patterns=items)(Doc(nlp.vocab, words=words))
    assert spans_found(items, words) == [(span.start, span.end) for span in document.ents]


def test_a_token_pattern_finds_the_parts_that_spacy_would_have_cut():
    tokens = [{"LOWER": "covid"}, {"ORTH": "-", "OP": "?"}, {"IS_DIGIT": True}]
    assert matched(tokens, ["COVID-19", "covid", "19", "COVID-19-x"]) == ["COVID-19", "covid 19"]
    assert matched([{"LOWER": "στην"}, {"IS_TITLE": True}], "Πάω στην Πάτρα.") == ["σ την Πάτρα"]
    assert matched([{"LOWER": {"REGEX": r"^\w+όπουλος$"}}], ["ΠΑΠΑΔΟΠΟΥΛΟΣ"]) == ["ΠΑΠΑΔΟΠΟΥΛΟΣ"]


def test_threads_that_share_a_new_list_find_every_phrase():
    names = [f"{first} {last}" for last in range(20) for first in range(100, 600)]
    patterns = Patterns.of(dict.fromkeys([*names, "Ρίο ¨"], "LOC"))
    sentences = [Sentence.of(["599", str(last), "Ρίο"]) for last in range(20)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(patterns.find, [sentences] * 4))
    assert [[(m.start, m.end) for m in own] for own in found] == [[(0, 2), (2, 3)] * 20] * 4


@pytest.mark.parametrize(("follows", "starts"), [(True, [0, 1, 3]), (False, [])])
def test_a_name_that_follows_lemmas_takes_an_ending_after_an_apostrophe(follows, starts):
    names = dict.fromkeys(["İstanbul", "Türk Telekom", "Ankara"], "NAME")
    words = ["İSTANBUL'DAN", "Türk", "Telekom’un", "Ankara'ya", "Ankaralı", "'ya"]
    found = Patterns.of(names, follow_lemmas=follows).find([Sentence.of(words)])
    assert [match.start for match in found] == starts
