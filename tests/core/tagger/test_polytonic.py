import pytest

from geiton import Sentence, Tagger
from tests.core.tagger.conftest import GREEK

TAGS = ["VERB", "ADP", "DET", "NOUN"]
MONOTONIC = Sentence.of(["Έφυγαν", "από", "την", "πόλη"], TAGS, ["φεύγω", "από", "ο", "πόλη"])
POLYTONIC = Sentence.of(["Ἔφυγαν", "ἀπὸ", "τὴν", "πόλη"], TAGS, ["φεύγω", "ἀπό", "ὁ", "πόλη"])


def analysed(tagger, text):
    return [(word.tag, word.lemma, word.known) for word in tagger.annotate(text).words]


@pytest.fixture(scope="module")
def monotonic():
    return Tagger.fit([MONOTONIC], GREEK, quick=True)


def test_a_monotonic_model_knows_its_words_in_polytonic_spelling(monotonic):
    for tagger in (monotonic, Tagger.from_bytes(monotonic.to_bytes())):
        words = tagger.annotate("Ἔφυγαν ἀπὸ τὴν πόλη").words
        assert [word.lemma for word in words] == ["φεύγω", "από", "ο", "πόλη"]
        assert tuple(word.form for word in words) == POLYTONIC.forms


def test_polytonic_text_is_analysed_as_its_monotonic_spelling_is(greek):
    polytonic = "Ὁ κ. Νίκος πῆγε στὴν ἀγορὰ μὲ τὰ παιδιὰ κ.ἄ. ἢ ἔμεινε στὸ σπίτι;"
    monotonic = "Ο κ. Νίκος πήγε στην αγορά με τα παιδιά κ.ά. ή έμεινε στο σπίτι;"
    assert analysed(greek, polytonic) == analysed(greek, monotonic)


@pytest.mark.parametrize("has_base", [False, True])
def test_a_model_of_a_polytonic_corpus_keeps_its_spelling(monotonic, has_base):
    fitted = Tagger.fit([POLYTONIC], GREEK, quick=True, base=[monotonic] * has_base)
    for tagger in (fitted, Tagger.from_bytes(fitted.to_bytes())):
        assert not tagger.tokenizer.speller.monotonic
        assert tuple(word.lemma for word in tagger.tag([POLYTONIC])[0]) == POLYTONIC.lemmas


def test_the_spelling_is_that_of_the_fit_whatever_is_added_later(monotonic):
    amended = monotonic.amend([MONOTONIC.unlabelled(), POLYTONIC])
    assert Tagger.from_bytes(amended.to_bytes()).tokenizer.speller.monotonic


def test_without_lemmas_a_base_decides_the_spelling_and_else_the_forms(monotonic):
    corpus = [Sentence.of(POLYTONIC.forms, TAGS)]
    assert Tagger.fit(corpus, GREEK, quick=True, base=[monotonic]).tokenizer.speller.monotonic
    assert not Tagger.fit(corpus, GREEK, quick=True).tokenizer.speller.monotonic
