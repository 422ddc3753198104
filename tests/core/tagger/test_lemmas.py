from itertools import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import GeitonError, Sentence, Settings, Tagger, evaluate
from geiton.document import UNNAMED
from geiton.lemmas import Lemmatizer, edit_rule
from geiton.results import Prediction
from geiton.text.spelling import Speller
from geiton.vocabulary import Vocabulary

GREEK = Settings(language="el")


def labelled(text):
    """Read sentences written as `form/TAG/lemma ...`, where `_` is no label."""
    return [
        Sentence.of(
            *zip(
                *(
                    [part if part != "_" else None for part in word.split("/")]
                    for word in line.split()
                ),
                strict=True,
            )
        )
        for line in text.strip().splitlines()
    ]


def lemmatizer(text, language=None):
    return Lemmatizer.fit(labelled(text), (), UNNAMED, lambda _: [], Speller(language), None)


def answers(of, sentences, tags, neighbors=0):
    """Give each word's lemma, confidence and neighbours."""
    found = of.predict(
        Vocabulary(None).look_up(sentences), Prediction.of([tags]), neighbors=neighbors
    )
    return list(zip(found.flat, found.confidences, found.neighbors or repeat(()), strict=False))


def lemma(of, form, tag):
    return answers(of, [[form, "…"]], [tag, "PUNCT"])[0][0]


def lemmas(tagger, text):
    return [word.lemma for word in tagger.tag([text.split()])[0]]


@pytest.fixture(scope="module", params=["learned", "classic"])
def tagger(request, sample):
    return Tagger.fit(sample[:200], Settings(language="el", engine=request.param), quick=True)


def test_new_sentences_get_their_lemmas(tagger, sample):
    scores = evaluate(tagger, sample[200:])
    pairs = [pair for s in sample[200:] for pair in zip(s.forms, s.lemmas, strict=True)]
    unchanged = sum(form.lower() == wanted.lower() for form, wanted in pairs) / len(pairs)
    assert scores.lemmas.accuracy > unchanged + 0.25
    assert scores.unknown_lemmas.words > 50
    assert scores.unknown_lemmas.accuracy > 0.55


def test_the_lemma_agrees_with_the_tag(tagger):
    found = tagger.lemmatize([["το"], ["το"]], [["DET"], ["PRON"]])
    assert found[0] == ["ο", "εγώ"]


@pytest.mark.parametrize(
    ("examples", "form", "expected"),
    [
        ("δρόμου/N/δρόμος νόμου/N/νόμος", "τοίχου", "τοίχος"),
        ("ανθρώπου/N/άνθρωπος εμπόρου/N/έμπορος", "πολέμου", "πόλεμος"),
        ("χρώματος/N/χρώμα σώματος/N/σώμα", "αίματος", "αίμα"),
        ("έγραψα/N/γράφω έβαψα/N/βάφω", "έθαψα", "θάφω"),
        ("gemacht/N/machen gelacht/N/lachen", "gekocht", "kochen"),
        ("Πάτρας/N/Πάτρα Λάρισας/N/Λάρισα", "Έδεσσας", "Έδεσσα"),
        ("Γάτες/N/γάτα ΠΟΡΤΕΣ/N/πορτα", "Κότες", "κότα"),
        ("δρόμου/N/δρόμος", "ΔΡΟΜΟΥ", "δρόμος"),
        ("δρόμου/N/δρόμος", "δρο\u0301μου", "δρόμος"),
        ("kitaplar/N/kitap evde/N/ev", "kitaplarımızda", "kitap"),
        ("πότε/N/πότε ποτέ/N/ποτέ", "ποτέ", "ποτέ"),
    ],
)
def test_a_form_takes_after_those_most_like_it(examples, form, expected):
    assert lemma(lemmatizer(examples), form, "N") == expected


def test_turkish_capitals_come_back():
    turkish = lemmatizer("Ankara'da/PROPN/Ankara Bursa'da/PROPN/Bursa", "tr")
    assert lemma(turkish, "İstanbul'da", "PROPN") == "İstanbul"
    assert lemma(turkish, "Iğdır'da", "PROPN") == "Iğdır"


def test_a_new_form_shows_the_forms_that_voted_and_is_less_sure():
    known = lemmatizer("δρόμου/N/δρόμος νόμου/N/νόμος γάτας/N/γάτα")
    seen, new = answers(known, [["νόμου", "τόμου"]], ["N", "N"], neighbors=5)
    assert [voter.form for voter in seen[2]] == ["νόμου"]
    assert {voter.lemma for voter in new[2]} == {"δρόμος", "νόμος"}
    assert sum(voter.vote for voter in new[2]) == pytest.approx(1, abs=0.001)
    assert 0.5 < new[1] < seen[1]


def test_a_word_list_settles_a_close_call():
    corpus = labelled("πόρτες/N/πόρτα\nκλέφτες/N/κλέφτης")
    assert lemmas(Tagger.fit(corpus, GREEK, lexicon=["ράφτης", "νότα"]), "νότες") == ["νότα"]
    assert lemmas(Tagger.fit(corpus, GREEK, lexicon=["νότης"]), "νότες") == ["νότης"]


def test_a_model_without_lemmas_gives_none_until_it_is_told_one(sample):
    tagger = Tagger.fit([s.with_lemmas(()) for s in sample[:30]], GREEK, quick=True)
    assert lemmas(tagger, "Η γάτα") == [None, None]
    assert evaluate(tagger, sample[30:40]).lemmas is None
    with pytest.raises(GeitonError, match="no lemmas"):
        tagger.lemmatize([["Η"]])
    assert lemmas(tagger.amend(labelled("Η/_/ο πόρτα/_/_")), "Η γάτα")[0] == "ο"


def test_a_partly_lemmatised_corpus_is_enough(sample):
    corpus = [s if number % 2 else s.with_lemmas(()) for number, s in enumerate(sample[:200])]
    assert evaluate(Tagger.fit(corpus, GREEK, quick=True), sample[200:]).lemmas.accuracy > 0.8


def test_one_correction_reaches_the_other_uses_of_a_rare_form_and_can_be_taken_back(tagger):
    assert lemmas(tagger, "Το πλοίο φεύγει")[1] == "πλοίο"
    words = ["Το", "πλοίο", "άργησε", "πολύ"]
    corrected = tagger.amend([Sentence.of(words, None, [None, "πλοίον", None, None])])
    for version in (corrected, Tagger.from_bytes(corrected.to_bytes())):
        assert lemmas(version, "Το πλοίο φεύγει")[1] == "πλοίον"
        assert lemmas(version.amend([Sentence.of(words)]), "Το πλοίο φεύγει")[1] == "πλοίο"
    assert lemmas(tagger, "Το πλοίο φεύγει")[1] == "πλοίο"


def test_of_two_corrections_the_later_wins_even_when_the_first_sentence_changes_again():
    first, second, retagged = labelled("α/N/x β/N/_\nα/N/y γ/N/_\nα/N/x β/V/β")
    known = lemmatizer("α/N/α")
    for sentence in (first, second, retagged):
        known = known.amend([sentence], lambda _: [])
    assert lemma(known, "α", "N") == "y"
    assert answers(known, [first.forms], ["N", "N"])[0][:2] == ("x", 1.0)


def test_the_users_repeated_lemma_wins_over_a_bases(tagger):
    own = labelled("Ο/DET/ο καιρός/NOUN/καιρός είναι/AUX/ειμί\nΠοιος/_/_ είναι/AUX/ειμί")
    based = Tagger.fit(own, tagger.settings, base=[tagger], quick=True)
    assert based.lemmatize([["είναι", "την"]], [["AUX", "DET"]])[0] == ["ειμί", "ο"]


def test_lemmas_follow_a_renamed_tag():
    renamed = lemmatizer("το/DET/ο το/PRON/εγώ").renamed(UNNAMED, {"DET": "ART", "PRON": "DET"})
    assert (lemma(renamed, "το", "ART"), lemma(renamed, "το", "DET")) == ("ο", "εγώ")


@pytest.mark.parametrize(("given_lemmas", "cause"), [(["a"], "1 lemmas"), (["a\tb", "c"], "tab")])
def test_lemmas_out_of_shape_are_refused(given_lemmas, cause):
    with pytest.raises(GeitonError, match=cause):
        Tagger.fit([Sentence.of(["a", "b"], ["X", "X"], given_lemmas)])


WORDS = st.text("αάειίουςb", min_size=1, max_size=9)


@given(WORDS, WORDS)
def test_a_rule_keeps_nothing_but_a_stretch_that_the_two_share(form, wanted):
    rule = edit_rule(form, wanted)
    assert form.startswith(rule.cut_start)
    assert form.endswith(rule.cut_end)
    stem = form[len(rule.cut_start) : len(form) - len(rule.cut_end)]
    assert len(rule.new_start + stem + rule.new_end) == len(wanted)
    assert rule.accent or rule.new_start + stem + rule.new_end == wanted


@given(
    st.dictionaries(WORDS, WORDS, min_size=1, max_size=12),
    st.lists(st.text(min_size=1, max_size=60) | WORDS, min_size=1, max_size=8),
)
def test_any_word_gets_a_lemma_whatever_its_company_and_known_forms_keep_theirs(known, others):
    def fresh():
        return lemmatizer("\n".join(f"{form}/N/{wanted}" for form, wanted in known.items()))

    forms = [*known, *others]
    together = answers(fresh(), [[form, "…"] for form in forms], ["N"] * 2 * len(forms), 3)[::2]
    assert [answer[0] for answer in together[: len(known)]] == list(known.values())
    assert all(answer[0] and 0 <= answer[1] <= 1 for answer in together)
    assert together[-1] == answers(fresh(), [[forms[-1], "…"]], ["N", "N"], 3)[0]
