"""Replay the labelling loop, with a gold corpus in the annotator's place."""

from collections.abc import Sequence

from msgspec import Struct, structs

from geiton.active import features, stopping
from geiton.active.selection import SAMPLE_WORDS, TAG_UNITS, Unit, check_choices, usual_unit
from geiton.active.simulation.oracle import Oracle
from geiton.active.simulation.rounds import LabellingLoop
from geiton.active.stages import stage
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.evaluation import evaluate
from geiton.runtime.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.tagging.bases import BaseLike

MAX_BUDGETS = 200


class SimulationPoint(Struct, frozen=True):
    """The state of the loop at one budget."""

    labelled: int
    read: int
    """The words of all the sentences that were shown, each sentence counted once."""
    accuracy: float
    agreement: float | None = None
    """The stopping signal: agreement with the tagger of the point before."""
    span_f1: float | None = None
    features: tuple[str, ...] = ()
    """The names of the features that stage 2 has added so far."""


class Simulation(Struct, frozen=True):
    """A learning curve, with one point for each budget."""

    strategy: str
    unit: Unit
    seed: int
    points: list[SimulationPoint]


def simulate(
    pool: Sequence[Sentence],
    test: Sequence[Sentence],
    settings: Settings,
    *,
    strategy: str = "default",
    unit: Unit | None = None,
    budgets: Sequence[int],
    seed: int = 0,
    suggest_features: bool = False,
    quick: bool = False,
    base: Sequence[BaseLike] = (),
    sample_words: int = SAMPLE_WORDS,
    progress: Progress = silent,
) -> Simulation:
    """Start with no labels, label what `select` asks for, and score on `test` at each budget.

    `suggest_features` adds stage 2: at each budget, its suggestions are accepted. The rounds
    between budgets use quick fits; with `quick`, so do the taggers that are scored. Every fit
    starts from `base`, which is as in `Tagger.fit`; its labels do not count against the budgets.
    """
    unit = unit or usual_unit(settings)
    check_choices(strategy, unit)
    _check(pool, test, unit, budgets)
    oracle = Oracle([sentence for sentence in pool if sentence.labelled])
    ready = None
    if base:
        learning = stage(progress, 0, 0.2, "Learning the base")
        ready = Tagger.fit([], settings, base=base, progress=learning, quick=quick)
        progress = portion(progress, 0.2, 1)
    loop = LabellingLoop(oracle, settings, strategy, unit, seed, sample_words, ready)
    points: list[SimulationPoint] = []
    added: tuple[str, ...] = ()
    earlier: Tagger | None = None
    ordered = sorted(set(budgets))
    for index, budget in enumerate(ordered):
        start, end = (sum(ordered[:last]) / sum(ordered) for last in (index, index + 1))
        part = portion(progress, start, end)
        loop.label_up_to(budget, stage(part, 0, 0.5, f"Labelling up to {budget:,} words"))
        labelled = oracle.labelled
        if not labelled:
            points.append(_measure(ready, test, oracle) if ready else SimulationPoint(0, 0, 0.0))
        elif points and points[-1].labelled == labelled:
            points.append(points[-1])
        else:
            if suggest_features:
                searching = stage(part, 0.5, 0.7, f"Finding features in {labelled:,} words")
                added += _add_features(loop, searching)
            tagger = loop.refit(stage(part, 0.7, 1, f"Training on {labelled:,} words"), quick=quick)
            agreement = stopping.agreement(earlier, tagger, oracle.sentences) if earlier else None
            point = _measure(tagger, test, oracle)
            points.append(structs.replace(point, agreement=agreement, features=added))
            earlier = tagger
    return Simulation(strategy, unit, seed, points)


def _measure(tagger: Tagger, test: Sequence[Sentence], oracle: Oracle) -> SimulationPoint:
    scores = evaluate(tagger.for_corpus(), test)
    span_f1 = scores.spans.f1 if scores.spans else None
    return SimulationPoint(oracle.labelled, oracle.read, scores.accuracy, span_f1=span_f1)


def _add_features(loop: LabellingLoop, progress: Progress) -> tuple[str, ...]:
    report = features.suggest_features(loop.oracle.sentences, loop.settings, progress=progress)
    for suggestion in report.suggestions:
        loop.settings = features.accept_feature(loop.settings, suggestion.feature)
    return tuple(suggestion.name for suggestion in report.suggestions)


def _check(
    pool: Sequence[Sentence], test: Sequence[Sentence], unit: Unit, budgets: Sequence[int]
) -> None:
    if unit not in TAG_UNITS:
        raise InvalidInputError(
            f"A simulation asks for tags, so its unit cannot be {unit!r}. Use one of: "
            f"{', '.join(TAG_UNITS)}."
        )
    if not budgets or min(budgets) < 1:
        raise InvalidInputError(
            f"The budgets {list(budgets)} must be numbers of words above 0, such as 1000,2000."
        )
    if len(budgets) > MAX_BUDGETS:
        raise LimitError("The number of budgets", len(budgets), MAX_BUDGETS, "Give fewer.")
    for name, sentences in (("pool", pool), ("test set", test)):
        if not any(sentence.labelled for sentence in sentences):
            raise InvalidInputError(
                f"The {name} has no labels. A simulation needs gold labels in the pool, to answer "
                "its questions, and in the test set, to score it."
            )
