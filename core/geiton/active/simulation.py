"""Replay the labelling loop, with a gold corpus in the annotator's place."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from geiton.active import features, stopping
from geiton.active.selection import Question, Unit, check_choices, select, usual_unit
from geiton.active.stages import stage
from geiton.corpus import Sentence
from geiton.engines.corpus_work import corpus_work
from geiton.errors import InvalidInputError, LimitError
from geiton.evaluation import evaluate
from geiton.runtime.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

FIRST_ROUND = 200
ROUND_GROWTH = 1.3
"""Early labels change the tagger most, so rounds start small and grow."""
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


class Oracle:
    """Keeps the gold labels to itself, and gives out only those that it is asked for."""

    def __init__(self, gold: Sequence[Sentence]) -> None:
        self._gold = [sentence.tags for sentence in gold]
        # Rows and comments may repeat the labels, or hint at them.
        self.sentences = [Sentence(s.forms, (None,) * len(s.forms), s.text, s.spans) for s in gold]
        self.asked: defaultdict[int, set[int]] = defaultdict(set)
        self.labelled = 0

    @property
    def read(self) -> int:
        return sum(len(self._gold[sentence]) for sentence in self.asked)

    def answer(self, question: Question) -> None:
        """Label the targets. A word that the gold corpus leaves unlabelled is skipped."""
        sentence, gold = self.sentences[question.sentence], self._gold[question.sentence]
        asked = self.asked[question.sentence]
        asked.update(question.targets)
        answered = sentence.with_tags(tag if i in asked else None for i, tag in enumerate(gold))
        self.labelled += answered.labelled - sentence.labelled
        self.sentences[question.sentence] = answered


@corpus_work()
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
    progress: Progress = silent,
) -> Simulation:
    """Start with no labels, label what `select` asks for, and score on `test` at each budget.

    `suggest_features` adds stage 2: at each budget, its suggestions are accepted. The rounds
    between budgets use quick fits; with `quick`, so do the taggers that are scored.
    """
    unit = unit or usual_unit(settings)
    check_choices(strategy, unit)
    _check(pool, test, budgets)
    loop = _Loop(Oracle([s for s in pool if s.labelled]), settings, strategy, unit, seed)
    points: list[SimulationPoint] = []
    ordered = sorted(set(budgets))
    for index, budget in enumerate(ordered):
        start, end = (sum(ordered[:last]) / sum(ordered) for last in (index, index + 1))
        part = portion(progress, start, end)
        loop.label_up_to(budget, stage(part, 0, 0.5, f"Labelling up to {budget:,} words"))
        labelled = loop.oracle.labelled
        if not labelled:
            points.append(SimulationPoint(0, 0, 0.0))
        elif points and points[-1].labelled == labelled:
            points.append(points[-1])
        else:
            if suggest_features:
                loop.add_features(stage(part, 0.5, 0.7, f"Finding features in {labelled:,} words"))
            training = stage(part, 0.7, 1, f"Training on {labelled:,} words")
            points.append(loop.measure(test, training, quick=quick))
    return Simulation(strategy, unit, seed, points)


class _Loop:
    """The service's cycle of selecting, answering and refitting."""

    def __init__(
        self, oracle: Oracle, settings: Settings, strategy: str, unit: Unit, seed: int
    ) -> None:
        self.oracle = oracle
        self.settings = settings
        self._strategy, self._unit, self._seed = strategy, unit, seed
        self._tagger: Tagger | None = None
        self._measured: Tagger | None = None
        self._fitted_on = 0
        self._added: tuple[str, ...] = ()

    def add_features(self, progress: Progress) -> None:
        report = features.suggest_features(self.oracle.sentences, self.settings, progress=progress)
        for suggestion in report.suggestions:
            self.settings = features.accept_feature(self.settings, suggestion.feature)
            self._added += (suggestion.name,)

    def measure(
        self, test: Sequence[Sentence], progress: Progress, *, quick: bool
    ) -> SimulationPoint:
        earlier, tagger = self._measured, self._refit(progress, quick=quick)
        self._measured = tagger
        scores = evaluate(tagger, test)
        return SimulationPoint(
            self.oracle.labelled,
            self.oracle.read,
            scores.accuracy,
            stopping.agreement(earlier, tagger, self.oracle.sentences) if earlier else None,
            scores.spans.f1 if scores.spans else None,
            self._added,
        )

    def _refit(self, progress: Progress, *, quick: bool) -> Tagger:
        self._tagger = Tagger.fit(
            self.oracle.sentences, self.settings, progress=progress, quick=quick
        )
        self._fitted_on = self.oracle.labelled
        return self._tagger

    def label_up_to(self, budget: int, progress: Progress) -> None:
        """Run rounds until the budget is spent, or no question fits what is left of it."""
        start = self.oracle.labelled
        while (labelled := self.oracle.labelled) < budget:
            done = (labelled - start) / (budget - start)
            goal = max(FIRST_ROUND, int(labelled * ROUND_GROWTH))
            # A last round of a few words would not repay its refit.
            goal = budget if goal * ROUND_GROWTH**0.5 > budget else goal
            if self._strategy != "random" and labelled > self._fitted_on * ROUND_GROWTH**0.25:
                self._refit(portion(progress, done, done), quick=True)
            if not self._round(goal, budget, portion(progress, done, done)):
                return

    def _round(self, goal: int, budget: int, progress: Progress) -> bool:
        """Ask until the goal is reached, and tell whether another round could add to that."""
        oracle = self.oracle
        questions = select(
            self._tagger,
            oracle.sentences,
            count=goal - oracle.labelled,
            unit=self._unit,
            strategy=self._strategy,
            seed=self._seed,
            settings=self.settings,
            exclude=oracle.asked,
            progress=progress,
        )
        passed_over = False
        for question in questions:
            if oracle.labelled >= goal:
                return True
            if oracle.labelled + len(question.targets) <= budget:
                oracle.answer(question)
            else:
                passed_over = True
        return oracle.labelled >= goal or (bool(questions) and not passed_over)


def _check(pool: Sequence[Sentence], test: Sequence[Sentence], budgets: Sequence[int]) -> None:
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
