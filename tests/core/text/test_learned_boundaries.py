import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import read_file
from geiton.document import Sentence
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer, learning
from geiton.text.tokenizer.learning import LinearModel
from tests.core.text.cutting import cut, learned, places, written
from tests.needs import corpus_file


def combinations(pattern, *choices):
    """Fill a pattern in every way, in an order that is the same each time."""
    filled = [pattern.format(*words) for words in itertools.product(*map(str.split, choices))]
    random.Random(0).shuffle(filled)
    return filled


JAPANESE = combinations(
    "{}|は|{}|で|{}|を|{}|た|。",
    "学生 先生 友達 医者",
    "東京 大阪 学校 ホテル",
    "コーヒー 写真 パン 新聞",
    "買っ 見 作っ",
)


def test_japanese_words_that_the_corpus_lacks_are_found():
    expected = "社長 は レストラン で 雑誌 を 買っ た 。 // 先生 は 奈良 で テレビ を 見 た 。"
    tokenizer = learned("ja", *JAPANESE)
    for copy in (tokenizer, Tokenizer.from_bytes(tokenizer.to_bytes())):
        assert cut(copy, expected.replace(" ", "").replace("//", "")) == expected


def test_bare_words_teach_word_boundaries_too():
    corpus = [Sentence.of(line.split("|"), "X" * 9) for line in JAPANESE]
    assert cut(Tokenizer.learn(corpus, "ja"), "社長は雑誌を見た。") == "社長 は 雑誌 を 見 た 。"


def test_a_word_may_hold_a_space_but_no_line_break():
    lines = combinations(
        "{} {} {}|.", "học_sinh bác_sĩ tôi", "thích mua đọc", "sách cà_phê bánh_mì"
    )
    tokenizer = learned("vi", *[line.replace("_", "\u00a0") for line in lines])
    assert places(tokenizer, "Bác sĩ mua cà phê")[::2] == [("Bác sĩ", 0, 6), ("cà phê", 11, 17)]
    assert tokenizer.split("tôi mua cà\nphê")[0].forms == ("tôi", "mua", "cà", "phê")


def test_french_numbers_keep_their_spaces_and_context_splits_des():
    nouns = "amis livres voisins enfants fleurs"
    tokenizer = learned(
        "fr",
        *combinations("Il {} des {}|.", "voit cherche aime attend", nouns),
        *combinations("Voici la {} {{des=de+les}} {}|.", "maison photo liste table voix", nouns),
        *combinations(
            "En {} il gagne {}\u00a0{} euros|.", "1990 2005", "1 25 40 310", "000 500 250"
        ),
    )
    (sentence,) = tokenizer.split(
        "En 2012 il cherche des clés et la maison des rois pour 70 000 euros."
    )
    assert "|".join(sentence.forms) == (
        "En|2012|il|cherche|des|clés|et|la|maison|de|les|rois|pour|70 000|euros|."
    )


def test_a_heading_ends_without_a_mark_if_the_corpus_has_such_headings():
    headings = combinations("Νέα {} για το {}", "μέτρα σχέδια έργα", "λιμάνι νερό μετρό σχολείο")
    reports = combinations("Το {} {} και το νερό|.", "κράτος νησί χωριό", "άλλαξε έχασε είδε βρήκε")
    corpus = itertools.chain.from_iterable(zip(headings, reports, strict=True))
    text = "Νέα δάνεια για το ρεύμα Το ταμείο μίλησε με τον Νίκο."
    assert len(learned("el", *corpus).split(text)) == 2
    assert len(learned("el", *reports).split(text)) == 1


@given(st.lists(st.integers(-400, 400), min_size=1, max_size=7), st.integers(-300, 300))
def test_the_chain_agrees_with_trying_every_answer(hundredths, transition):
    logits = np.array(hundredths) / 100

    def score(answers):
        return logits @ answers + transition / 100 * (answers[1:] @ answers[:-1])

    every = np.array(list(itertools.product([0, 1], repeat=len(logits))))
    odds = np.exp([score(answers) for answers in every])
    decoded = np.array(LinearModel({}, transition).decode(logits), dtype=int)
    assert score(decoded) == pytest.approx(np.log(odds.max()))
    steps = [np.array([index]) for index in range(1, len(logits))]
    log_partition, marginals, pairs = learning.forward_backward(logits, transition / 100, steps)
    assert log_partition == pytest.approx(np.log(odds.sum()))
    assert marginals == pytest.approx(odds @ every / odds.sum())
    assert pairs == pytest.approx(odds @ (every[:, 1:] * every[:, :-1]).sum(axis=1) / odds.sum())


@pytest.mark.parametrize(
    ("file", "language", "floor"),
    [
        ("UD_Chinese-GSDSimp/zh_gsdsimp-ud-dev", "zh", 0.85),
        ("UD_Vietnamese-VTB/vi_vtb-ud-train", "vi", 0.89),
    ],
)
@pytest.mark.slow
def test_a_treebank_s_words_are_found(file, language, floor):
    corpus = read_file(corpus_file(f"{file}.conllu"), Settings(language=language))
    held_out = len(corpus) // 5
    tokenizer = Tokenizer.learn(corpus[held_out:], language)
    pairs = [
        (set(gold.spans), set(tokenizer.split(gold.text, presegmented=True)[0].spans))
        for gold in corpus[:held_out]
    ]
    assert 2 * sum(len(a & b) for a, b in pairs) > floor * sum(len(a) + len(b) for a, b in pairs)


def test_a_base_fills_in_what_the_corpus_does_not_show():
    base = learned("pt", "O adv. Rui vai {à=a+a} casa {do=de+o} pai|.")
    tokenizer = Tokenizer.learn([written("Gosto do mar|.")], "pt", base)
    assert cut(tokenizer, "O adv. Lima vai à casa do pai") == "O adv. Lima vai a a casa do pai"
    assert Tokenizer.learn(base.split("Texto sem etiquetas."), "pt", base) is base


def test_a_base_settles_greek_contractions_until_the_corpus_has_one():
    base = learned("el", "Πάω στην Πάτρα|.")
    assert cut(Tokenizer.learn([written("Ναι|.")], "el", base), "στο") == "στο"
    assert cut(Tokenizer.learn([written("{στα=σε+τα}|.")], "el", base), "στο") == "σε το"


def test_a_small_corpus_keeps_its_base_s_segmenter():
    tokenizer = Tokenizer.learn([written("猫|だ|。")], "ja", learned("ja", *JAPANESE))
    assert cut(tokenizer, "社長は雑誌を見た。") == "社長 は 雑誌 を 見 た 。"


@pytest.fixture(scope="module")
def japanese():
    return learned("ja", *JAPANESE)


UNITS = [
    "学",
    "生",
    "は",
    "コ",
    "ー",
    "。",
    "“",
    "”",
    "12",
    "ab",
    "กิ",
    "😀",
    ".",
    " ",
    "\n",
    "\u3000",
]


@given(text=st.lists(st.sampled_from(UNITS), max_size=30).map("".join))
def test_a_segmenter_s_words_spell_out_the_text(japanese, text):
    found = places(japanese, text)
    assert all(text[start:end] == form for form, start, end in found)
    assert "".join(form for form, _, _ in found) == "".join(text.split())


def test_french_elisions_and_inverted_pronouns_follow_the_corpus():
    tokenizer = learned(
        "fr",
        "Y a|-t-il un grand-père jusqu'|{au=à+le} rendez-vous aujourd'hui ?",
        "Jean-Paul a un porte-clés|, un tire-bouchon et un week-end au-dessus|, peut-être|.",
        "Mange|-t-il|, dit|-elle|, et viens|-tu ? Part|-elle|, et sais|-tu ?",
    )
    text = "Chante-t-il aujourd’hui, demande-t-il, qu'au Saint-Denis dors-tu ?"
    assert cut(tokenizer, text) == (
        "Chante -t-il aujourd’hui , demande -t-il , qu' à le Saint-Denis dors -tu ?"
    )
