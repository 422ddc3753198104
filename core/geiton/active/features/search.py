"""Wrapper feature selection (Kohavi and John, 1997): greedy steps, each cross-validated."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.active.features.candidates import CandidateRanker
from geiton.active.features.error_analysis import WordInContext, examples_of
from geiton.corpus import Sentence
from geiton.engines.classic.folds import Folds
from geiton.evaluation import hits
from geiton.results import Prediction
from geiton.runtime.progress import Progress
from geiton.settings import EngineName
from geiton.settings.features import Feature

MOST_TRIALS = 24
MOST_MISSES = 5
_MOST_REMOVAL_TRIALS = 24


class FeatureChange(Struct, frozen=True):
    """What adding or removing a feature does to the cross-validated tags."""

    feature: Feature
    name: str
    gain: float
    accuracy: float
    """With this change and those listed before it."""
    fixed: int
    broken: int
    examples: tuple[WordInContext, ...]
    """Some of the words that it fixes, with the tag that they had."""
    engine: EngineName = "classic"
    """The engine that these figures were measured with."""
    classic_gain: float | None = None
    """The classic engine's gain, where `engine` is another."""


class FeatureTrial(NamedTuple):
    """A set of features, and how it tags the scored words."""

    features: tuple[Feature, ...]
    predicted: NDArray[np.int32]
    right: NDArray[np.bool_]
    accuracy: float


class CrossValidation:
    """Runs and compares feature sets on the same folds."""

    def __init__(self, folds: Folds) -> None:
        self.folds = folds
        self.words = len(folds.gold)
        forms = [form for fold in folds.folds for form in fold.held_out.forms]
        self._gold = Sentence.of(forms, [folds.names[label] for label in folds.gold.tolist()])

    def run(self, features: Sequence[Feature]) -> FeatureTrial:
        """Cross-validate the classic engine with these features."""
        return self.score(features, self.folds.predict(features, self.folds.settings.classic))

    def score(self, features: Sequence[Feature], predicted: NDArray[np.int32]) -> FeatureTrial:
        sure = np.ones((self.words, 1), np.float32)
        bounds, known = np.array([0, self.words]), np.ones(self.words, np.bool_)
        tags = Prediction(self.folds.names, bounds, predicted[:, None], sure, 1 - sure[:, 0], known)
        accuracy = round(float(hits([self._gold], tags).mean()), 6)
        return FeatureTrial(tuple(features), predicted, self.folds.right(predicted), accuracy)

    def change(self, feature: Feature, before: FeatureTrial, after: FeatureTrial) -> FeatureChange:
        fixes = after.right & ~before.right
        fixed, broken = int(fixes.sum()), int((before.right & ~after.right).sum())
        gain = round(after.accuracy - before.accuracy, 6)
        examples = examples_of(self.folds, fixes, before.predicted)
        return FeatureChange(feature, feature.name, gain, after.accuracy, fixed, broken, examples)


def forward_selection(
    trials: CrossValidation, best: FeatureTrial, progress: Progress
) -> tuple[FeatureChange, ...]:
    """Add the most promising features, keeping those that prove to help, until several do not."""
    found: list[FeatureChange] = []
    ranker, misses = CandidateRanker(trials.folds, best.features), 0
    for done in range(MOST_TRIALS):
        progress(done / MOST_TRIALS, "trying new features")
        if misses == MOST_MISSES or (feature := ranker.most_promising()) is None:
            break
        trial = trials.run([*best.features, feature])
        change = trials.change(feature, best, trial)
        misses += 1
        if is_gain(change):
            found.append(change)
            ranker.add(feature)
            best, misses = trial, 0
    return tuple(found)


def backward_elimination(
    trials: CrossValidation, best: FeatureTrial, doubted: Sequence[Feature], progress: Progress
) -> tuple[FeatureChange, ...]:
    """Drop features one after another, the latest first, as long as nothing is lost."""
    found = []
    queue = doubted[::-1][:_MOST_REMOVAL_TRIALS]
    for done, feature in enumerate(queue):
        progress(done / len(queue), "trying without each feature")
        rest = [other for other in best.features if other != feature]
        if not rest or (feature.word_list and _stands_for_needed_list(feature, rest)):
            continue
        trial = trials.run(rest)
        if trial.right.sum() >= best.right.sum():
            found.append(trials.change(feature, best, trial))
            best = trial
    return tuple(found)


def _stands_for_needed_list(feature: Feature, rest: Sequence[Feature]) -> bool:
    return feature == feature.at(0) and any(other.word_list == feature.word_list for other in rest)


def is_gain(change: FeatureChange, deviations: float = 1) -> bool:
    """Ask for so many standard deviations of McNemar's test, and for at least two words."""
    needed = max(2, deviations * sqrt(change.fixed + change.broken))
    return change.gain > 0 and change.fixed - change.broken >= needed
