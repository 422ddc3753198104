"""Greedy search for features to add and to drop, each step checked by cross-validation."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from geiton.active.feature_candidates import Screen, candidates
from geiton.active.feature_faults import Example, examples_of
from geiton.engines.classic.folds import Folds
from geiton.engines.classic.training import features_for
from geiton.features.declaration import Feature
from geiton.progress import Progress

MOST_ROUNDS = 10
TRIALS_A_ROUND = 4
_SCREENED_WORDS = 4_000
_MOST_REMOVAL_TRIALS = 24


class Change(Struct, frozen=True):
    """What adding or removing a feature does to the cross-validated tags."""

    feature: Feature
    name: str
    gain: float
    accuracy: float
    """With this change and those listed before it."""
    fixed: int
    broken: int
    examples: tuple[Example, ...]
    """Some of the words that it fixes, with the tag that they had."""


class Trial(NamedTuple):
    """A set of features, and how it tags the scored words."""

    features: tuple[Feature, ...]
    predicted: NDArray[np.int32]
    right: NDArray[np.bool_]

    @property
    def accuracy(self) -> float:
        return round(float(self.right.mean()), 6)


class Trials:
    """Runs and compares feature sets on the same folds."""

    def __init__(self, folds: Folds) -> None:
        self.folds = folds
        self.words = len(folds.gold)

    def run(self, features: Sequence[Feature]) -> Trial:
        predicted = self.folds.predict(features, self.folds.settings.classic)
        return Trial(tuple(features), predicted, self.folds.right(predicted))

    def change(self, feature: Feature, before: Trial, after: Trial) -> Change:
        fixes = after.right & ~before.right
        fixed, broken = int(fixes.sum()), int((before.right & ~after.right).sum())
        gain = round((fixed - broken) / self.words, 6)
        examples = examples_of(self.folds, fixes, before.predicted)
        return Change(feature, feature.name, gain, after.accuracy, fixed, broken, examples)


def additions(trials: Trials, best: Trial, progress: Progress) -> tuple[Change, ...]:
    """Add the most promising features, keeping those that prove to help, until none does."""
    found: list[Change] = []
    failed: set[Feature] = set()
    for done in range(MOST_ROUNDS):
        before = len(found)
        for tried, feature in enumerate(_most_promising(trials.folds, best.features, failed)):
            progress((done + tried / TRIALS_A_ROUND) / MOST_ROUNDS, "trying new features")
            trial = trials.run([*best.features, feature])
            change = trials.change(feature, best, trial)
            if _is_more_than_luck(change):
                found.append(change)
                best = trial
            else:
                failed.add(feature)
        if len(found) == before:
            break
    return tuple(found)


def removals(
    trials: Trials, best: Trial, doubted: Sequence[Feature], progress: Progress
) -> tuple[Change, ...]:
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


def _is_more_than_luck(change: Change) -> bool:
    """Ask for one standard deviation of a sign test, and for at least two words."""
    return change.fixed - change.broken >= max(2, sqrt(change.fixed + change.broken))


def _most_promising(
    folds: Folds, features: Sequence[Feature], failed: set[Feature]
) -> list[Feature]:
    """Screen all the candidates, and take the best few that are not about the same thing."""
    screens = list(_screens(folds, features))
    guesses: dict[Feature, int] = {}
    for feature in candidates(folds.settings, folds.names):
        known, unknown = (sum(s.gain(feature, side) for s in screens) for side in (True, False))
        if min(known, unknown) > 0 or (known > 0 and not _serves_unknown(feature)):
            guesses[feature] = known + unknown
        else:
            only = structs.replace(feature, only="known" if known > unknown else "unknown")
            guesses[only] = max(known, unknown)
    chosen: dict[object, Feature] = {}
    for feature in sorted(guesses, key=lambda feature: -guesses[feature]):
        if guesses[feature] > 0 and feature not in failed:
            chosen.setdefault((feature.offset, feature.only, feature.reads_tags), feature)
    return list(chosen.values())[:TRIALS_A_ROUND]


def _serves_unknown(feature: Feature) -> bool:
    return bool(features_for([feature], False))


def _screens(folds: Folds, features: Sequence[Feature]) -> Iterator[Screen]:
    words = 0
    for fold in folds.folds:
        if words < _SCREENED_WORDS:
            yield Screen(folds, fold, features)
            words += len(fold.held_out)
