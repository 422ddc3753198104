import pytest
from msgspec import structs

from geiton.active.stopping import CurvePoint, advise, agreement
from geiton.document import Sentence
from geiton.settings import Settings
from geiton.tagger import Tagger
from tests.core.active.conftest import GREEK

SIZES = [2_000, 3_000, 4_500, 7_000]


def by_accuracy(*accuracies):
    return [CurvePoint(size, accuracy) for size, accuracy in zip(SIZES, accuracies, strict=True)]


def by_agreement(*agreements, sizes=SIZES):
    return [CurvePoint(size, None, kappa) for size, kappa in zip(sizes, agreements, strict=True)]


def test_a_tagger_agrees_with_itself(tagger, corpus):
    assert agreement(tagger, tagger, corpus) == 1


def test_a_step_in_learning_agrees_less_than_a_new_seed(tagger, gold, corpus):
    young = Tagger.fit(gold[:6], GREEK, quick=True)
    reseeded = Tagger.fit(gold[:60], structs.replace(GREEK, seed=1), quick=True)
    assert agreement(young, tagger, corpus) + 0.1 < agreement(reseeded, tagger, corpus)


def test_agreement_needs_unlabelled_words(tagger, gold):
    assert agreement(tagger, tagger, gold) is None


def test_taggers_with_one_tag_agree(corpus):
    tagger = Tagger.fit([Sentence.of(["ναι"], ["X"])], GREEK, quick=True)
    assert agreement(tagger, tagger, corpus) == 1


def test_a_rising_curve_says_what_more_labels_would_add():
    advice = advise(by_accuracy(*(1 - 10 / size**0.5 for size in SIZES)))
    assert not advice.stop
    assert advice.expected_gain == pytest.approx(10 / 7_000**0.5 - 10 / 8_000**0.5)


def test_a_level_curve_says_stop():
    advice = advise(by_accuracy(0.901, 0.900, 0.902, 0.901))
    assert advice.stop
    assert "levelled off" in advice.reason


def test_one_bad_refit_does_not_say_stop():
    assert not advise(by_accuracy(0.78, 0.82, 0.85, 0.848)).stop


def test_stable_predictions_say_stop():
    assert advise(by_agreement(0.8, 0.998, 0.999, 0.998)).stop
    assert not advise(by_agreement(0.8, 0.998, 0.95, 0.998)).stop


@pytest.mark.parametrize("sizes", [[5_000] * 4, [5_000, 5_010, 5_020, 5_030], [10, 20, 40, 80]])
def test_refits_on_few_new_labels_prove_nothing(sizes):
    advice = advise(by_agreement(1, 1, 1, 1, sizes=sizes))
    assert not advice.stop
    assert "too early" in advice.reason


def test_an_empty_curve_says_go_on():
    assert not advise([]).stop


def test_entity_taggers_agree_by_their_spans_not_by_the_words_outside_them():
    def fitted(*tags):
        known = [Sentence.of([verb, "Άρτα", "Πάτρα"], ["O", *tags]) for verb in "αβγδε"]
        return Tagger.fit(known, Settings(task="entities", engine="classic"), quick=True)

    pool = [Sentence.of(["ζ", "Άρτα", "Πάτρα"])]
    both, one, none = fitted("B-LOC", "B-LOC"), fitted("B-LOC", "O"), fitted("O", "O")
    assert agreement(both, both, pool) == 1
    assert agreement(both, one, pool) == pytest.approx(2 / 3)
    assert agreement(none, none, pool) is None


def test_advice_names_its_metric():
    assert advise(by_accuracy(0.2, 0.3, 0.4, 0.5), "f1").reason.startswith(
        "Span F1 is still rising"
    )
