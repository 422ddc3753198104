import pytest
from msgspec import structs

from geiton.active import selection, simulation
from geiton.active.simulation import SimulationPoint, simulate
from geiton.active.strategies import TAG_UNITS
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.lab import plots
from geiton.settings import Settings
from geiton.settings.features import Feature
from tests.core.active.conftest import CLASSIC

pytestmark = pytest.mark.slow


def points(gold, settings=CLASSIC, **options):
    return simulate(gold[:200], gold[200:], settings, quick=True, **options).points


@pytest.mark.parametrize("unit", TAG_UNITS)
@pytest.mark.parametrize("strategy", ["default", "random"])
def test_budgets_are_spent_but_never_exceeded_and_accuracy_rises(gold, strategy, unit):
    small, large = points(gold, strategy=strategy, unit=unit, budgets=[600, 50])
    assert 40 <= small.labelled <= 50
    assert 590 <= large.labelled <= 600
    assert (large.read == large.labelled) == (unit == "sentence")
    assert large.accuracy > small.accuracy + 0.1


def test_the_default_strategy_beats_chance(gold):
    [chosen] = points(gold, unit="word", budgets=[500])
    [drawn] = points(gold, strategy="random", unit="sentence", budgets=[500])
    assert chosen.accuracy > drawn.accuracy


def test_a_seed_repeats_a_run(gold):
    first, again, other = (
        points(gold, unit="word", budgets=[300], seed=seed) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_selection_sees_only_the_labels_that_it_asked_for(gold, monkeypatch):
    real_select, asked, seen = selection.select, set(), []

    def watched(tagger, sentences, **options):
        known = {(n, i) for n, s in enumerate(sentences) for i, tag in enumerate(s.tags) if tag}
        assert known <= asked
        assert not any(s.extras or s.comments or set(s.layers) - {s.main} for s in sentences)
        assert (tagger.examples if tagger else 0) <= len(known)
        seen.append(len(known))
        questions = real_select(tagger, sentences, **options)
        asked.update((question.sentence, i) for question in questions for i in question.targets)
        return questions

    monkeypatch.setattr(simulation, "select", watched)
    points(gold, budgets=[450])
    assert seen[0] == 0
    assert len(seen) > 2


@pytest.mark.parametrize("unit", TAG_UNITS)
def test_a_budget_past_the_pool_labels_all_of_it(gold, unit):
    pool = [
        *gold[:4],
        gold[0],
        gold[4].with_tags(["DET|*", None, *gold[4].tags[2:]]),
        gold[5].unlabelled(),
    ]
    test = [Sentence.of([*s.forms, "Ναι"], [*s.tags, None]) for s in gold[:2]]
    result = simulate(pool, test, CLASSIC, unit=unit, budgets=[500, 900], quick=True)
    but_for_the_repeat = sum(sentence.labelled for sentence in pool) - gold[0].labelled
    assert [point.labelled for point in result.points] == [but_for_the_repeat] * 2
    assert result.points[0].accuracy == 1


def test_a_budget_below_every_sentence_labels_nothing(gold):
    assert points(gold, unit="sentence", budgets=[1]) == [SimulationPoint(0, 0, 0.0)]


def test_stage_two_improves_on_the_form_alone(gold):
    bare = structs.replace(CLASSIC, features=(Feature("form"),))
    options = {"strategy": "random", "unit": "sentence", "budgets": [1200]}
    [plain] = points(gold, bare, **options)
    [helped] = points(gold, bare, suggest_features=True, **options)
    assert helped.features
    assert helped.accuracy > plain.accuracy + 0.03


def test_entities_go_by_sentence_and_are_scored_as_spans():
    texts = ["Ζει στην Πάτρα", "Πήγε στην Κρήτη", "Μένω στην Άρτα"]
    gold = [Sentence.of(text.split(), ["O", "O", "B-LOC"]) for text in texts]
    test = [Sentence.of(["Ζει", "στην", "Άρτα"], ["O", "O", "B-LOC"])]
    result = simulate(gold, test, Settings(task="entities", engine="classic"), budgets=[9])
    assert (result.unit, result.points[0].span_f1) == ("sentence", 1)


@pytest.mark.parametrize("budgets", [[], [0], [100, -5]])
def test_bad_budgets_are_refused(gold, budgets):
    with pytest.raises(InvalidInputError, match="above 0"):
        points(gold, budgets=budgets)


def test_lemmas_cannot_be_simulated(gold):
    with pytest.raises(InvalidInputError, match="word, sentence, partial"):
        points(gold, unit="lemma", budgets=[10])


def test_a_base_helps_from_the_start_and_costs_no_labels(gold):
    options = {"unit": "word", "budgets": [50], "quick": True}
    [alone] = simulate(gold[150:200], gold[200:], CLASSIC, **options).points
    [helped] = simulate(gold[150:200], gold[200:], CLASSIC, base=[gold[:150]], **options).points
    assert helped.labelled == alone.labelled == 50
    assert helped.accuracy > alone.accuracy + 0.1


def test_a_small_sample_of_the_pool_still_spends_the_budget(gold):
    [point] = points(gold, unit="word", budgets=[60], sample_words=500)
    assert point.labelled == 60


def test_a_pool_without_labels_is_refused(gold, corpus):
    with pytest.raises(InvalidInputError, match="pool has no labels"):
        simulate(corpus[60:], gold, CLASSIC, budgets=[10])


def test_names_in_a_plot_stay_text():
    image = plots.draw({r"_$\oops$": [SimulationPoint(10, 20, 0.5)]}, title="$^$", format="svg")
    assert rb"_$\oops$" in image
