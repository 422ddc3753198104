import doctest
from itertools import product
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest

from geiton import demo
from geiton.document import Sentence
from geiton.errors import InvalidInputError, MissingExtraError
from geiton.lab import comparison, methods, plots
from geiton.lab.comparison import Comparison, compare
from geiton.lab.methods import Trial
from geiton.lab.synthetic import Window, generate, load_rules
from geiton.settings import Settings
from tests import needs

GREEK = Settings(language="el")
ALL = [*methods.FOR_TEXT, "crf-pairs"]


@pytest.fixture
def extra():
    for package in ("nltk", "pycrfsuite", "sklearn"):
        needs.package(package)


def tagged(text):
    return Sentence.of(*zip(*(word.split("/") for word in text.split()), strict=True))


def by_method(found):
    return {result.method: result for result in found.results}


@pytest.mark.usefixtures("extra")
def test_every_method_learns_greek():
    shares = []
    found = compare(
        demo.sentences()[:120],
        None,
        GREEK,
        methods=ALL,
        sizes=[],
        progress=lambda done, step: shares.append(done),
    )
    assert set(by_method(found)) == set(ALL)
    for result in found.results:
        assert result.score.low < result.score.value < result.score.high
        assert result.score.value == pytest.approx(result.evaluation.accuracy)
        assert result.evaluation.upos > 0.5, result.method
        assert 0.6 < result.evaluation.lemmas.accuracy < 1, result.method
        counts = np.array(result.confusion.counts)
        assert counts.sum() == found.test_words
        assert counts.trace() / counts.sum() == pytest.approx(result.evaluation.upos)
        assert result.gap.value == pytest.approx(found.results[0].score.value - result.score.value)
    assert 0 <= min(shares) < max(shares) <= 1
    assert msgspec.json.decode(msgspec.json.encode(found), type=Comparison) == found


@pytest.mark.usefixtures("extra")
def test_context_tells_article_from_pronoun_for_all_but_the_most_frequent_tag():
    nouns, verbs = ["σπίτι", "παιδί", "βιβλίο"], ["είδα", "πήρα"]
    train = [tagged(f"το/DET {noun}/NOUN ./PUNCT") for noun in nouns]
    train += [tagged(f"το/PRON {verb}/VERB ./PUNCT") for verb in verbs]
    peers = [name for name in ALL if name not in ("learned", "classic")]
    train, test = (
        [Sentence.of([*s.forms, *"1" * ones], [*s.tags, *["NUM"] * ones]) for s in train]
        for ones in (5, 6)
    )
    found = compare(train * 11, test, GREEK, methods=peers, sizes=[])
    assert [r.method for r in found.results if r.score.value < 1] == ["most-frequent"]


@pytest.mark.usefixtures("extra")
def test_exclusive_or_defeats_the_linear_methods_until_inputs_are_paired():
    window = Window(load_rules("3"))
    train, test = generate(window.rules, 100), generate(window.rules, 50, seed=1)
    found = by_method(compare(train, test, Settings(), sizes=[], window=window))
    # A straight line can get three of the four cases at best.
    assert all(found[name].score.value < 0.78 for name in ("crf", "naive-bayes"))
    assert all(found[name].score.value > 0.99 for name in ("ibk", "tree", "bagging", "crf-pairs"))


def test_entities_are_scored_by_span():
    train = [tagged("στη/O Νέα/B-LOC Υόρκη/I-LOC"), tagged("η/O Άννα/B-PER")]
    test = [tagged("στη/O Νέα/B-LOC η/I-LOC"), tagged("η/O Άννα/B-PER η/O Άννα/B-PER")]
    found = compare(train, test, GREEK, methods=["most-frequent"])
    assert found.measure == "span_f1"
    assert found.results[0].score.value == pytest.approx(2 / 3)
    assert found.results[0].evaluation.spans.f1 == pytest.approx(2 / 3)


def test_the_curve_keeps_within_its_sizes_and_rises():
    found = compare(demo.sentences(), None, GREEK, methods=["most-frequent"], sizes=[600, 60, 600])
    small, middle, whole = found.results[0].curve
    assert small.words <= 60 < middle.words <= 600 < whole.words == found.training_words
    assert small.score.value < middle.score.value < whole.score.value
    assert found.held_out


def test_a_repeated_sentence_never_stands_on_both_sides():
    corpus = [tagged(f"λέξη{number}/T{number}") for number in range(10)] * 5
    found = compare(corpus, None, GREEK, methods=["ibk"], sizes=[])
    assert (found.test_words, found.results[0].score.value) == (10, 0)


def test_a_training_word_does_not_see_its_own_label():
    trial = Trial([tagged("η/DET γάτα/NOUN"), tagged("η/DET τρέχει/VERB")], [["γάτα"]], GREEK)
    assert trial.usual_tag(trial.words.forms).tolist() == [0, -1, 0, -1, trial.tags.index("NOUN")]


def test_partly_labelled_sentences_are_left_out_and_counted():
    whole = [tagged("η/DET γάτα/NOUN"), tagged("ο/DET σκύλος/NOUN")]
    partly = [Sentence.of(["η", "ώρα"], ["DET", None]), tagged("η/DET μέρα/NOUN|*")]
    assert (
        compare(
            whole + partly, [tagged("η/DET ζωή/NOUN")], GREEK, methods=["ibk"]
        ).skipped_sentences
        == 2
    )
    with pytest.raises(InvalidInputError, match="No training sentence has a whole label"):
        compare(partly, whole, GREEK, methods=["ibk"])


@pytest.mark.usefixtures("extra")
@pytest.mark.parametrize("text", ["γεια/INTJ", "γεια/INTJ σου/PRON"])
def test_one_sentence_is_enough_for_every_method(text):
    found = compare([tagged(text)], [tagged("αντίο/INTJ"), tagged("ώρα/NOUN")], GREEK)
    assert {result.score.value for result in found.results} <= {0, 0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["j48"]}, "'j48' is no method. Choose from learned"),
        ({"methods": []}, "at least one"),
        ({"methods": ["ibk"], "sizes": [10**6]}, "no training set of 1,000,000 words"),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(InvalidInputError, match=message):
        compare(demo.sentences(), None, GREEK, **options)


def test_a_missing_extra_is_named_before_any_work(monkeypatch):
    monkeypatch.setattr(methods, "find_spec", lambda package: None)
    with pytest.raises(MissingExtraError, match="'compare' extra"):
        compare(demo.sentences(), None, GREEK, progress=lambda *_: pytest.fail("Work began."))


@pytest.mark.usefixtures("extra")
@pytest.mark.parametrize("method", ["crf", "brill"])
def test_ctrl_c_stops_a_library_in_mid_training(method):
    def interrupt(done, step):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(demo.sentences(), None, GREEK, methods=[method], sizes=[], progress=interrupt)


def test_the_interval_is_the_binomial_one_for_one_word_sentences():
    counts = np.array([[1.0, 1]] * 800 + [[0, 1]] * 200)
    half = 1.96 * (0.8 * 0.2 / 1000) ** 0.5
    found = msgspec.structs.astuple(comparison.estimate(counts, 0))
    assert found == pytest.approx((0.8, 0.8 - half, 0.8 + half), abs=0.003)


def test_a_small_steady_lead_is_sure_though_the_intervals_overlap():
    behind = np.array([[right, 20.0] for right in range(20)])
    ahead = behind + np.array([1, 0])
    assert comparison.estimate(ahead, 0).low < comparison.estimate(behind, 0).high
    assert comparison.estimate(ahead, 0, minus=behind).low == pytest.approx(0.05)


def test_rare_labels_share_a_row_of_the_matrix():
    gold = [["".join(letters) for letters in product("ABCDEFGH", repeat=2)]]
    matrix = comparison.confusion(gold, gold)
    assert (matrix.labels[-1], matrix.counts[-1][-1]) == ("(others)", 64 - comparison.MAX_LABELS)


def test_plots_show_the_users_tags_as_text():
    corpus = [tagged("5/$x^$ 名/名詞 α/<b>&")]
    found = compare(corpus, [tagged("α/<b>& 名/名詞 5/$x^$")], GREEK, methods=["ibk"])
    matrix = set(ElementTree.fromstring(plots.confusion_svg(found.results[0])).itertext())
    assert {"$x^$", "名詞", "<b>&"} <= matrix
    assert "IBk" in set(ElementTree.fromstring(plots.curve_svg(found)).itertext())


def test_the_docstrings_example_runs():
    failed, attempted = doctest.testmod(comparison)
    assert failed == 0 < attempted
