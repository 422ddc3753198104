"""Simulated annotation: the labelling loop, with a gold corpus in the annotator's place."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import Struct, structs

from geiton.active import features, stopping
from geiton.active.selection import Question, check_choices, select
from geiton.active.self_training import self_teacher
from geiton.active.strategies import SAMPLE_WORDS, STRATEGIES, TAG_UNITS, Unit, usual_unit
from geiton.bases import BaseLike
from geiton.document import Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.evaluation import evaluate, score
from geiton.labels import NOTHING
from geiton.layers import in_main_layer, with_suggestions_of
from geiton.memory import is_among, keys_of
from geiton.patterns import Patterns
from geiton.progress import Progress, portion, silent, stage
from geiton.settings import Settings
from geiton.tagger import Tagger

MAX_BUDGETS = 200
BudgetUnit = Literal["words", "sentences"]
FIRST_ROUND: dict[BudgetUnit, int] = {"words": 200, "sentences": 10}
ROUND_GROWTH = 1.3
"""Early labels change the tagger most, so rounds start small and grow."""
WORDS_PER_QUESTION = 100
"""A sample of the pool gives at most one question for this many words. Then a new one is drawn."""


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
    sentences: int = 0
    """How many sentences were shown."""


class SuggestionScore(Struct, frozen=True):
    words: int
    accuracy: float
    span_f1: float | None = None


class Simulation(Struct, frozen=True):
    """A learning curve, with one point for each budget."""

    strategy: str
    unit: Unit
    seed: int
    points: list[SimulationPoint]
    suggested: SuggestionScore | None = None
    """How good the pool's suggestions are, where it has gold labels too."""


def simulate(
    pool: Sequence[Sentence],
    test: Sequence[Sentence],
    settings: Settings,
    *,
    strategy: str = "default",
    unit: Unit | None = None,
    budgets: Sequence[int],
    budget_unit: BudgetUnit = "words",
    seed: int = 0,
    suggest_features: bool = False,
    quick: bool = False,
    base: Sequence[BaseLike] = (),
    patterns: Patterns | None = None,
    sample_words: int = SAMPLE_WORDS,
    progress: Progress = silent,
) -> Simulation:
    """Start with no labels, label what `select` asks for, and score on `test` at each budget.

    `pool` has the gold labels, and `settings.task` names their layer. `budgets` are numbers of
    labelled words or, as `budget_unit` says, of sentences shown. `strategy`, `unit`, `seed` and
    `sample_words` go to `select`. Copies of test sentences are left out of the pool and the bases.

    Selection and every fit see the pool's `suggestions`, also those of sentences without gold
    labels, which are never asked about. `patterns` tag in that layer from the start.

    `suggest_features` adds stage 2: at each budget, its suggestions are accepted. The rounds
    between budgets use quick fits; with `quick`, so do the taggers that are scored. Every fit
    starts from `base`, which is as in `Tagger.fit`; its labels do not count against the budgets.

        curve = simulate(train, test, Settings(task="xpos"), budgets=[1000, 2000]).points
    """
    pool, settings = in_main_layer(pool, settings)
    test = [each for each in in_main_layer(test, settings)[0] if each.labelled]
    held_out = keys_of(test)
    pool = [sentence for sentence in pool if not is_among(sentence, held_out)]
    unit = unit or usual_unit(settings.layer())
    check_choices(strategy, unit)
    _check(pool, test, unit, budgets)
    pool = [each for each in pool if each.labelled or settings.task in each.suggestions]
    oracle = Oracle(pool, budget_unit)
    base_tagger = None
    if base:
        learning = stage(progress, 0, 0.2, "Learning the base")
        base_tagger = Tagger.fit([], settings, base=base, test=test, progress=learning, quick=quick)
        progress = portion(progress, 0.2, 1)
    loop = LabellingLoop(
        oracle, settings, strategy, unit, seed, sample_words, base_tagger, patterns
    )
    points: list[SimulationPoint] = []
    added: tuple[str, ...] = ()
    earlier: Tagger | None = None
    ordered = sorted(set(budgets))
    for index, budget in enumerate(ordered):
        start, end = (sum(ordered[:last]) / sum(ordered) for last in (index, index + 1))
        part = portion(progress, start, end)
        loop.label_up_to(budget, stage(part, 0, 0.5, f"Labelling up to {budget:,} {budget_unit}"))
        labelled = oracle.labelled
        if not labelled:
            points.append(_measure(loop.tagger, test, oracle))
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
    return Simulation(strategy, unit, seed, points, _score_suggestions(pool, settings))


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
            f"The budgets {list(budgets)} must be numbers above 0, such as 1000,2000."
        )
    if len(budgets) > MAX_BUDGETS:
        raise LimitError("The number of budgets", len(budgets), MAX_BUDGETS, "Give fewer.")
    for name, sentences in (("pool", pool), ("test set", test)):
        if not any(sentence.labelled for sentence in sentences):
            raise InvalidInputError(
                f"The {name} has no labels. A simulation needs gold labels in the test set, to "
                "score it, and on other sentences in the pool, to answer its questions."
            )


class Oracle:
    """The simulated annotator. `sentences` have only the gold labels that it was asked for."""

    def __init__(self, gold: Sequence[Sentence], budget_unit: BudgetUnit = "words") -> None:
        self._gold, self.budget_unit = [sentence.tags for sentence in gold], budget_unit
        # Other layers and comments may repeat the labels, or hint at them.
        self.sentences = [
            Sentence(s.forms, (), s.text, s.spans, main=s.main, suggestions=s.suggestions)
            for s in gold
        ]
        self.answerable = [index for index, sentence in enumerate(gold) if sentence.labelled]
        self.asked: defaultdict[int, set[int]] = defaultdict(set)
        self.labelled = 0

    @property
    def read(self) -> int:
        """The number of words in the sentences that it was shown."""
        return sum(len(self._gold[sentence]) for sentence in self.asked)

    @property
    def spent(self) -> int:
        """How much of a budget its answers have taken."""
        return self.labelled if self.budget_unit == "words" else len(self.asked)

    def cost(self, question: Question) -> int:
        is_new = question.sentence not in self.asked
        return len(question.targets) if self.budget_unit == "words" else int(is_new)

    def answer(self, question: Question) -> None:
        """Label the targets. A word that the gold corpus leaves unlabelled is skipped."""
        sentence, gold = self.sentences[question.sentence], self._gold[question.sentence]
        asked = self.asked[question.sentence]
        asked.update(question.targets)
        answered = sentence.with_tags(tag if i in asked else None for i, tag in enumerate(gold))
        self.labelled += answered.labelled - sentence.labelled
        self.sentences[question.sentence] = answered


@dataclass
class LabellingLoop:
    """The service's cycle of selecting, answering and refitting, with an oracle to answer."""

    oracle: Oracle
    settings: Settings
    strategy: str
    unit: Unit
    seed: int
    sample_words: int
    base: Tagger | None = None
    """A tagger that has learned the bases, and none of the answers."""
    patterns: Patterns | None = None
    tagger: Tagger | None = field(default=None, init=False)
    _fitted_on: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.tagger = self.base
        if self.patterns and self.base:
            self.tagger = self.base.with_patterns(self.patterns, self.settings.task)
        elif self.patterns:
            self.tagger = Tagger.fit(
                [], self.settings, patterns={self.settings.task: self.patterns}
            )

    def refit(self, progress: Progress, *, quick: bool) -> Tagger:
        sentences = self.oracle.sentences
        teacher = self_teacher(self.tagger, sentences) if self.unit == "partial" else None
        self.tagger = Tagger.fit(
            sentences,
            self.settings,
            progress=progress,
            quick=quick,
            teacher=teacher,
            base=[self.base] if self.base else [],
            patterns={self.settings.task: self.patterns} if self.patterns else None,
        )
        self._fitted_on = self.oracle.labelled
        return self.tagger

    def label_up_to(self, budget: int, progress: Progress) -> None:
        """Run rounds until the budget is spent, or no question fits what is left of it."""
        oracle, start = self.oracle, self.oracle.spent
        needs_tagger = STRATEGIES[self.strategy].uses_tagger or self.unit == "partial"
        while (spent := oracle.spent) < budget:
            done = (spent - start) / (budget - start)
            goal = max(FIRST_ROUND[oracle.budget_unit], int(spent * ROUND_GROWTH))
            # A last round of a few words would not repay its refit.
            goal = budget if goal * ROUND_GROWTH**0.5 > budget else goal
            if needs_tagger and oracle.labelled > self._fitted_on * ROUND_GROWTH**0.25:
                self.refit(portion(progress, done, done), quick=True)
            while oracle.spent < goal:
                if not self._ask(goal, budget, portion(progress, done, done)):
                    return

    def _ask(self, goal: int, budget: int, progress: Progress) -> bool:
        """Answer one batch, up to the goal, and tell whether another could add to that."""
        oracle = self.oracle
        count = goal - oracle.spent
        if sum(len(sentence.forms) for sentence in oracle.sentences) > self.sample_words:
            count = min(count, max(self.sample_words // WORDS_PER_QUESTION, 1))
        questions = select(
            self.tagger,
            oracle.sentences,
            count=count,
            unit=self.unit,
            strategy=self.strategy,
            seed=self.seed,
            settings=self.settings,
            exclude=oracle.asked,
            within=oracle.answerable,
            sample_words=self.sample_words,
            progress=progress,
        )
        passed_over = False
        for question in questions:
            if oracle.spent >= goal:
                return True
            if oracle.spent + oracle.cost(question) <= budget:
                oracle.answer(question)
            else:
                passed_over = True
        return oracle.spent >= goal or (bool(questions) and not passed_over)


def _measure(tagger: Tagger | None, test: Sequence[Sentence], oracle: Oracle) -> SimulationPoint:
    if tagger is None:
        return SimulationPoint(0, 0, 0.0)
    scores = evaluate(tagger.for_corpus(), test)
    span_f1 = scores.spans.f1 if scores.spans else None
    shown = len(oracle.asked)
    return SimulationPoint(
        oracle.labelled, oracle.read, scores.accuracy, span_f1=span_f1, sentences=shown
    )


def _score_suggestions(pool: Sequence[Sentence], settings: Settings) -> SuggestionScore | None:
    gold = [each for each in pool if each.labelled and settings.task in each.suggestions]
    if not gold:
        return None
    suggested = [[tag or NOTHING for tag in each.suggestions[settings.task]] for each in gold]
    scores = score(gold, suggested, settings.layer())
    return SuggestionScore(scores.words, scores.accuracy, scores.spans.f1 if scores.spans else None)


def attach_suggestions(
    pool: Sequence[Sentence], suggested: Sequence[Sentence], settings: Settings
) -> list[Sentence]:
    """Give the pool's sentences the suggestions of those with the same words, or the same text.

    The other `suggested` sentences follow, without any labels.
    """
    by_key = {each.key: each for each in suggested}
    by_text = {each.text: each for each in suggested}
    joined, used = [], set()
    for sentence in pool:
        if source := by_key.get(sentence.key) or by_text.get(sentence.text):
            used.add(source.key)
            sentence = with_suggestions_of(source, sentence, settings)
        joined.append(sentence)
    return joined + [replace(each, layers={}) for key, each in by_key.items() if key not in used]


def _add_features(loop: LabellingLoop, progress: Progress) -> tuple[str, ...]:
    report = features.suggest_features(loop.oracle.sentences, loop.settings, progress=progress)
    for suggestion in report.suggestions:
        loop.settings = features.accept_feature(loop.settings, suggestion.feature)
    return tuple(suggestion.name for suggestion in report.suggestions)
