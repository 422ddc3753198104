import random
from functools import reduce

import msgspec
import numpy as np
import pytest

from geiton import demo
from geiton.active.features import accept_feature, remove_feature, suggest_features
from geiton.document import Sentence
from geiton.engines.classic import DEFAULT_FEATURES, features_of
from geiton.engines.classic.distances import Scale
from geiton.errors import InvalidInputError, NotFoundError
from geiton.evaluation import evaluate
from geiton.kernels.classic import NeighborLists, expected_right, neighbor_value_distances
from geiton.settings import Method, Settings
from geiton.settings.features import Feature
from geiton.tagger import Tagger

pytestmark = pytest.mark.slow

SAMPLE = demo.sentences()
TEST = SAMPLE[::5]
TRAIN = [sentence for number, sentence in enumerate(SAMPLE) if number % 5]
FORM = Feature("form")
BY_FORM = Settings(engine="classic", language="el", features=(FORM,))
CITY = Feature("word_list", word_list="cities")


@pytest.fixture(scope="module")
def report():
    return suggest_features(TRAIN, BY_FORM)


def accuracy(settings):
    return evaluate(Tagger.fit(TRAIN, settings, quick=True), TEST).accuracy


def test_accepted_suggestions_take_the_form_alone_close_to_the_default_set(report):
    better = reduce(accept_feature, (change.feature for change in report.suggestions), BY_FORM)
    assert accuracy(better) > accuracy(BY_FORM) + 0.08
    assert accuracy(better) > accuracy(Settings(engine="classic", language="el")) - 0.03


def test_gains_add_up_and_come_with_words_that_they_fix(report):
    so_far = report.accuracy
    for change in report.suggestions:
        so_far += change.gain
        assert change.accuracy == pytest.approx(so_far, abs=1e-4)
        assert change.fixed > change.broken
        assert change.examples
        assert all(e.predicted != e.tag and e.words[e.index] == e.form for e in change.examples)


def test_the_commonest_confusions_come_first(report):
    counts = [confusion.count for confusion in report.confusions]
    assert counts == sorted(counts, reverse=True) != []
    for confusion in report.confusions:
        assert {(e.tag, e.predicted) for e in confusion.examples} == {
            (confusion.tag, confusion.predicted)
        }


def test_words_that_no_feature_tells_apart_are_shown_until_one_does():
    corpus = [
        Sentence.of(["το", "σπίτι"], ["DET", "NOUN"]),
        Sentence.of(["το", "είδα"], ["PRON", "VERB"]),
        Sentence.of(["το", "παιδί"], ["DET", "NOUN"]),
        Sentence.of(["παιδί"], ["NOUN|*"]),
    ]
    [group] = suggest_features(corpus, BY_FORM).indistinguishable
    assert group.tags == {"DET": 2, "PRON": 1}
    assert group.examples[1].words == ("το", "είδα")
    assert not suggest_features(corpus, accept_feature(BY_FORM, FORM.at(1))).indistinguishable


def test_a_word_list_is_valued_and_tried_on_the_words_around():
    names = [first + last for first in "ΚΛΜΠ" for last in ("άτρα", "ίνα", "όλη", "ύρα", "έστη")]
    cities = [name for number, name in enumerate(names) if number % 3]
    corpus = [
        Sentence.of([name, "μας"], ["LOC", "OF-CITY"] if name in cities else ["PER", "OF-PERSON"])
        for name in names
    ]
    features = (FORM, Feature("digit"))
    settings = Settings(engine="classic", features=features, word_lists={"cities": tuple(cities)})
    report = suggest_features(corpus, settings)
    assert [(change.feature, change.gain > 0.1) for change in report.word_lists] == [(CITY, True)]
    assert report.suggestions[0].feature.unrestricted in (CITY.at(-1), Feature("tag", -1))
    removable = [change.feature for change in report.removable]
    assert Feature("digit") in removable
    assert CITY not in removable


def test_a_partly_labelled_corpus_is_scored_on_its_labels_alone_and_reproducibly():
    corpus = [
        s.with_tags([None, f"{t.split('|')[0]}|*", t][i % 3] for i, t in enumerate(s.tags))
        for s in TRAIN[:40]
    ]
    steps, classic = [], Settings(engine="classic")
    report = suggest_features(corpus, classic, progress=lambda done, _: steps.append(done))
    assert report.words == sum(sentence.labelled for sentence in corpus)
    assert not report.removable
    assert steps == sorted(steps)
    assert msgspec.json.encode(suggest_features(corpus, classic)) == msgspec.json.encode(report)


def test_one_sentence_gives_an_empty_report_and_no_label_an_error():
    report = suggest_features(TRAIN[:1], Settings())
    assert (report.words, report.accuracy, report.suggestions) == (0, None, ())
    with pytest.raises(InvalidInputError, match="no labelled word"):
        suggest_features([TRAIN[0].unlabelled()], Settings())


def test_accepting_twice_changes_nothing_and_removing_undoes_it():
    accepted = accept_feature(Settings(), Feature("shape", 1))
    assert accepted.extra_features == (Feature("shape", 1),)
    assert accept_feature(accepted, Feature("shape", 1)) == accepted
    assert remove_feature(accepted, Feature("shape", 1)) == Settings()


def test_only_the_classic_engine_can_lose_a_default_feature():
    fewer = remove_feature(Settings(engine="classic"), DEFAULT_FEATURES[0])
    assert features_of(fewer) == DEFAULT_FEATURES[1:]
    with pytest.raises(NotFoundError, match="no feature “every tag seen with the word”"):
        remove_feature(Settings(), DEFAULT_FEATURES[0])


def test_a_word_list_goes_with_its_feature_unless_another_needs_it():
    listed = Settings(word_lists={"cities": ("Πάτρα",)})
    assert remove_feature(listed, CITY) == Settings()
    with pytest.raises(InvalidInputError, match="Remove that first"):
        remove_feature(accept_feature(listed, CITY.at(1)), CITY)
    with pytest.raises(InvalidInputError, match="no word list 'cities'"):
        accept_feature(Settings(), CITY)


def test_a_gain_of_the_classic_engine_alone_is_not_suggested_for_another():
    # The learned engine reads endings already, so the classic engine's best find is nothing new.
    report = suggest_features(TRAIN[:50], Settings(language="el", features=(FORM,)))
    ending = report.unconfirmed[0]
    assert (report.engine, ending.engine) == ("learned", "learned")
    assert ending.gain < 0.03 < ending.classic_gain
    assert ending.feature not in [change.feature for change in report.suggestions]


def test_a_gain_that_holds_is_given_as_the_model_s_own_engine_measures_it():
    rng = random.Random(0)
    forms = ["".join(rng.choices("αβγδεζηθικλμνξοπ", k=14 + n % 2)) for n in range(100)]
    corpus = [Sentence.of([form], [f"SIZE{len(form)}"]) for form in forms]
    [change] = suggest_features(corpus, Settings(features=(FORM,))).suggestions
    assert (change.feature.kind, change.engine) == ("length", "learned")
    assert change.gain > 0.2
    assert change.examples[0].text == " ".join(change.examples[0].words)


def test_a_corpus_without_symbols_is_studied_though_the_tagger_has_a_tag_for_them():
    corpus = [sentence for sentence in TRAIN[:30] if "SYM" not in sentence.tags]
    corpus.append(Sentence.of(["Ωραία", "🙂"], ["ADV", "INTJ"]))
    report = suggest_features(corpus, Settings(language="el", features=(FORM,)))
    assert (*report.suggestions, *report.unconfirmed)[0].engine == "learned"


def test_the_kernels_of_the_screen_agree_with_plain_numpy():
    rng = np.random.default_rng(0)
    label, gold = (rng.integers(4, size=size, dtype=np.int32) for size in (30, 20))
    examples, distances = rng.integers(-1, 30, (20, 6)), rng.random((20, 6))
    lists, is_real = NeighborLists(rng.permutation(20), gold, examples, distances), examples >= 0

    asked, stored = rng.random(20), rng.random(30)
    apart = neighbor_value_distances(lists, Scale.of_numbers(1, 1, Method()).metric, asked, stored)
    assert np.array_equal(apart, np.abs(asked[lists.places, None] - stored[examples]) * is_real)

    votes = np.einsum("wn,wnc->wc", np.exp(-3 * distances) * is_real, np.eye(4)[label[examples]])
    is_gold = np.eye(4)[gold]
    own, other = (votes * is_gold).max(axis=1), (votes * (1 - is_gold)).max(axis=1)
    assert expected_right(lists, label, 3.0) == pytest.approx((own**4 / (own**4 + other**4)).sum())
