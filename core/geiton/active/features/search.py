"""Greedy search for features to add and to drop, each step checked by cross-validation."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.active.features.candidates import CandidateRanker
from geiton.active.features.error_analysis import WordInContext, examples_of
from geiton.engines.classic.folds import Folds
from geiton.runtime.progress import Progress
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


class FeatureTrial(NamedTuple):
    """A set of features, and how it tags the scored words."""

    features: tuple[Feature, ...]
    predicted: NDArray[np.int32]
    right: NDArray[np.bool_]

    @property
    def accuracy(self) -> float:
        return round(float(self.right.mean()), 6)


class CrossValidation:
    """Runs and compares feature sets on the same folds."""

    def __init__(self, folds: Folds) -> None:
        self.folds = folds
        self.words = len(folds.gold)

    def run(self, features: Sequence[Feature]) -> FeatureTrial:
        predicted = self.folds.predict(features, self.folds.settings.classic)
        return FeatureTrial(tuple(features), predicted, self.folds.right(predicted))

    def change(self, feature: Feature, before: FeatureTrial, after: FeatureTrial) -> FeatureChange:
        fixes = after.right & ~before.right
        fixed, broken = int(fixes.sum()), int((before.right & ~after.right).sum())
        gain = round((fixed - broken) / self.words, 6)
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
        if _passes_sign_test(change):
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


def _passes_sign_test(change: FeatureChange) -> bool:
    """Ask for one standard deviation of a sign test, and for at least two words."""
    return change.fixed - change.broken >= max(2, sqrt(change.fixed + change.broken))
