"""The service's cycle of selecting, answering and refitting, with no service."""

from dataclasses import dataclass, field

from geiton.active.selection import STRATEGIES, Unit, select
from geiton.active.self_training import self_teacher
from geiton.active.simulation.oracle import Oracle
from geiton.runtime.progress import Progress, portion
from geiton.settings import Settings
from geiton.tagger import Tagger

FIRST_ROUND = 200
ROUND_GROWTH = 1.3
"""Early labels change the tagger most, so rounds start small and grow."""
WORDS_PER_QUESTION = 100
"""A sample of the pool gives at most one question for so many of its words; then comes another."""


@dataclass
class LabellingLoop:
    """An oracle's answers so far, and the latest tagger that was fitted on them."""

    oracle: Oracle
    settings: Settings
    strategy: str
    unit: Unit
    seed: int
    sample_words: int
    base: Tagger | None = None
    """A tagger that has learned the bases, and none of the answers."""
    tagger: Tagger | None = field(default=None, init=False)
    _fitted_on: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.tagger = self.base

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
        )
        self._fitted_on = self.oracle.labelled
        return self.tagger

    def label_up_to(self, budget: int, progress: Progress) -> None:
        """Run rounds until the budget is spent, or no question fits what is left of it."""
        start = self.oracle.labelled
        needs_tagger = STRATEGIES[self.strategy].uses_tagger or self.unit == "partial"
        while (labelled := self.oracle.labelled) < budget:
            done = (labelled - start) / (budget - start)
            goal = max(FIRST_ROUND, int(labelled * ROUND_GROWTH))
            # A last round of a few words would not repay its refit.
            goal = budget if goal * ROUND_GROWTH**0.5 > budget else goal
            if needs_tagger and labelled > self._fitted_on * ROUND_GROWTH**0.25:
                self.refit(portion(progress, done, done), quick=True)
            while self.oracle.labelled < goal:
                if not self._ask(goal, budget, portion(progress, done, done)):
                    return

    def _ask(self, goal: int, budget: int, progress: Progress) -> bool:
        """Answer one batch, up to the goal, and tell whether another could add to that."""
        oracle = self.oracle
        count = goal - oracle.labelled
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
            sample_words=self.sample_words,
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
