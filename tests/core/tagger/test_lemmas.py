from dataclasses import replace
from itertools import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import GeitonError, Sentence, Settings, Tagger, evaluate, formats
from geiton.document import UNNAMED
from geiton.kernels.guessing import Workspace
from geiton.lemmas import Lemmatizer
from geiton.lemmas.entries import edit_rule
from geiton.lemmas.guessing import LemmaQueries
from geiton.results import Prediction
from geiton.text.lexicon import Lexicon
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


def lemmatizer(text, language=None, listed=""):
    lexicon = Lexicon.of(listed.split()) if listed else None
    return Lemmatizer.fit(labelled(text), (), UNNAMED, lambda _: [], Speller(language), lexicon)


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
        (
            "Häuser/N/Haus Rathäuser/N/Rathaus Kinder/N/Kind",
            "Studentenwohnhäuser",
            "Studentenwohnhaus",
        ),
        ("gemacht/N/machen gelacht/N/lachen", "gekocht", "kochen"),
        ("Πάτρας/N/Πάτρα Λάρισας/N/Λάρισα", "Έδεσσας", "Έδεσσα"),
        ("Γάτες/N/γάτα ΠΟΡΤΕΣ/N/πορτα", "Κότες", "κότα"),
        ("δρόμου/N/δρόμος", "ΔΡΟΜΟΥ", "δρόμος"),
        ("δρόμου/N/δρόμος", "δρο\u0301μου", "δρόμος"),
        (
            "kitaplar/N/kitap kızlarımız/N/kız atlarımızda/N/at taşlarımızda/N/taş "
            "dallarımızdan/N/dal yazlarımızda/N/yaz",
            "kitaplarımızda",
            "kitap",
        ),
        ("πότε/N/πότε ποτέ/N/ποτέ", "ποτέ", "ποτέ"),
    ],
)
def test_a_form_takes_after_those_most_like_it(examples, form, expected):
    assert lemma(lemmatizer(examples), form, "N") == expected


NOUNS = "μέλι/N/μέλι μελιού/N/μέλι χώμα/N/χώμα χώματα/N/χώμα πόρτες/N/πόρτα γάτες/N/γάτα"


@pytest.mark.parametrize("form", ["μελιτζάνες", "χωματερές", "μελισσοκόμος", "χωματόδρομοι"])
def test_a_neighbour_that_merely_begins_alike_keeps_its_lemma_to_itself(form):
    assert lemma(lemmatizer(NOUNS), form, "N") not in ("μέλι", "χώμα")


def test_a_neighbour_whose_ending_alternates_with_the_words_gives_its_lemma():
    known = lemmatizer("πήραμε/V/παίρνω είδαμε/V/βλέπω είδατε/V/βλέπω")
    [(found, _, voters)] = answers(known, [["πήρατε"]], ["V"], 3)
    assert (found, [voter.form for voter in voters]) == ("παίρνω", ["πήραμε"])


def test_with_no_credible_candidate_the_form_is_its_own_lemma():
    torn = lemmatizer("δρόμων/N/δρόμος δώρων/N/δώρο χρωμάτων/N/χρώμα πόλεων/N/πόλη γυρίων/N/γυρί")
    [(found, confidence, voters)] = answers(torn, [["ξυζάβων"]], ["N"], 3)
    assert (found, voters) == ("ξυζάβων", ())
    assert confidence < 0.5


VERBS = (
    "κατέγραψε/V/καταγράφω κατέβαψε/V/καταβάφω κατέκοψε/V/κατακόβω "
    "αντέξει/V/αντέχω τρώγαν/V/τρώγω έβαψε/V/βάφω έγραψε/V/γράφω"
)


def listed_with(text, more):
    words = (word.split("/") for word in text.split())
    return " ".join([*(f"{form} {known}" for form, _, known in words), more])


@pytest.mark.parametrize(
    ("form", "expected", "like"),
    [
        ("κατέστρεψε", "καταστρέφω", "κατέγραψε"),
        ("έστεψε", "στέφω", "έγραψε"),
    ],
)
def test_a_change_before_the_stem_carries_over_to_other_words(form, expected, like):
    known = lemmatizer(VERBS, listed=listed_with(VERBS, f"{form} {expected}"))
    [(found, _, voters)] = answers(known, [[form]], ["V"], 9)
    assert found == expected
    assert like in [voter.form for voter in voters]


def test_a_change_to_the_stems_end_is_offered_before_any_ending_if_it_gives_a_word():
    def offered(words):
        guesser = lemmatizer(VERBS, listed=words)._guesser
        work = Workspace.of(guesser.table.arrays)
        queries = LemmaQueries.of([("έβρεξαν", "V", False, False)], Speller())
        [chosen], *_ = guesser.choose(queries, queries.forms, work, doubtful=1.0)
        offers = [n for n in range(chosen["candidates"]) if work.candidates[n]["offered_by"] >= 0]
        return list(map(work.text, offers))

    assert offered("βρέχω βροχή") == ["βρέχω"]
    assert offered("βροχή") == []


@pytest.mark.parametrize("form", ["μελιτζανες", "ΜΕΛΙΤΖΑΝΕΣ", "μελιτζάνές"])
def test_a_word_list_puts_an_accent_right(form):
    known = lemmatizer(f"{NOUNS} Κότες/N/κότα", listed=listed_with(NOUNS, "μελιτζάνες μελιτζάνα"))
    assert lemma(known, form, "N") == "μελιτζάνα"


def test_a_name_keeps_its_gender():
    male, female = "P|Gender=Masc", "P|Gender=Fem"
    known = lemmatizer(
        f"Νικόπουλος/{male}/Νικόπουλος Δήμου/{male}/Δήμος Κύπρου/{female}/Κύπρος "
        f"Ρόδου/{female}/Ρόδος Νικόπουλε/{male}/Νικόπουλος"
    )
    assert lemma(known, "Νικόπουλου", male) == "Νικόπουλος"
    assert lemma(known, "Νικόπουλου", female) == "Νικόπουλου"


def test_a_capital_inside_a_sentence_stays_if_the_word_list_has_the_form_only_so():
    known = lemmatizer("Πόρτα/N/πόρτα Γάτα/N/γάτα", listed="Μόνικα κότα Κότα")
    found = answers(known, [["η", "Μόνικα", "η", "Κότα"]], ["N"] * 4)
    assert [answer[0] for answer in found[1::2]] == ["Μόνικα", "κότα"]


def test_an_acronym_neither_changes_nor_is_another_words_lemma():
    known = lemmatizer("ΕΔΑ/N/ΕΔΑ ΟΣΕ/N/ΟΣΕ πόρτες/N/πόρτα γάτες/N/γάτα όπλα/N/όπλο νέες/N/νέε")
    assert lemma(known, "ΕΔΕΣ", "N") == "ΕΔΕΣ"
    assert lemma(known, "ΟΠΛΑ", "N|Abbr=Yes") == "ΟΠΛΑ"
    assert lemma(known, "όσες", "N") != "ΟΣΕ"


def test_a_name_that_the_corpus_has_only_in_capitals_is_spelled_as_usual():
    known = lemmatizer("ΣΩΚΡΑΤΗΣ/P/ΣΩΚΡΑΤΗΣ Νίκος/P/Νίκος ERASMUS/P/ERASMUS")
    assert [lemma(known, form, "P") for form in ("Σωκράτης", "Erasmus")] == ["Σωκράτης", "Erasmus"]


def test_a_compound_inflects_the_parts_that_the_corpus_does():
    known = lemmatizer(
        "κράτη-μέλη/N/κράτος-μέλος πόρτες/N/πόρτα γάτες/N/γάτα "
        "νέες/A/νέος καλές/A/καλός ιταλο-γαλλικές/A/ιταλο-γαλλικός"
    )
    assert lemma(known, "γάτες-πόρτες", "N") == "γάτα-πόρτα"
    assert lemma(known, "νέες-καλές", "A") == "νέες-καλός"


@pytest.mark.parametrize(
    "form", ["www.example.gr/πόρτες", "#Πόρτες", "@γάτες", "α" * 70 + "τες", "ﬃ" * 40]
)
def test_an_address_or_an_endless_word_is_its_own_lemma(form):
    assert lemma(lemmatizer(NOUNS), form, "N") == form


def test_a_lemma_follows_the_runners_up_when_the_tag_is_a_close_call():
    known = lemmatizer("Φίλη/X/Φίλη Μάρη/X/Μάρη Νίκη/P/Νίκης Άρη/P/Άρης Τάκη/Q/Τάκης Μίμη/Q/Μίμης")
    batch, tags = Vocabulary(None).look_up([["Σάκη"]]), Prediction.of([["X", "P", "Q"]])
    leader = replace(Prediction.blank(batch.offsets), tags=tags.tags)
    leader.candidates[0, :3] = tags.candidates[:, 0]
    for shares, expected in [((0.9, 0.05, 0.05), "Σάκη"), ((0.36, 0.32, 0.32), "Σάκης")]:
        leader.probabilities[0, :3] = shares
        assert known.predict(batch, leader).flat == [expected]


SLIPS = """\
1	Ann	ann@example.org	PROPN	_	{features}	0	root	_	_
2	@example.org	_	X	_	_	1	{relation}	_	_

1	Bob	Bob	PROPN	_	Number=Sing	2	nsubj	_	_
2	wrote	write	VERB	_	_	0	root	_	_

"""


@pytest.mark.parametrize(
    ("features", "relation"),
    [
        ("Number=Sing|Typo=Yes", "goeswith"),
        ("Number=Sing|Typo=Yes", "dep"),
        ("Number=Sing", "goeswith"),
    ],
)
def test_a_slip_teaches_neither_its_lemma_nor_its_mark(features, relation):
    settings = Settings(layers=("morphology", "lemmas"))
    corpus = formats.read(
        SLIPS.format(features=features, relation=relation).encode(), "mail.conllu", settings
    )
    fitted = Tagger.fit(corpus, settings, quick=True)
    for tagger in (fitted, Tagger.from_bytes(fitted.to_bytes())):
        (ann, _), (own, _) = tagger.tag([["Ann", "wrote"], corpus[0].forms], neighbors=1)
        assert own.lemma_neighbors[0].tag == "PROPN|Number=Sing|Typo=Yes"
        assert (ann.lemma, ann.tag) == ("Ann", "PROPN|Number=Sing")
        assert (own.lemma, own.tag) == ("ann@example.org", f"PROPN|{features}")


def test_a_misspelling_that_is_a_habit_is_learned():
    lines = "\n".join(f"{verb}/V/{verb} nt/PART|Typo=Yes/not" for verb in ("do", "is", "was"))
    for corpus, expected in [(lines, "not"), (lines.partition("\n")[0], "nt")]:
        tagger = Tagger.fit(labelled(f"{corpus}\nnot/PART/not has/V/have"), quick=True)
        word = tagger.tag([["has", "nt"]])[0][1]
        assert (word.lemma, "Typo" in word.tag) == (expected, expected == "not")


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
