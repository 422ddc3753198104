"""The features worth trying, and which to try next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from msgspec import structs

from geiton import labels
from geiton.active.features.screening import FeatureScreen
from geiton.engines.classic.folds import Folds
from geiton.engines.classic.training import features_for
from geiton.settings import Settings
from geiton.settings.features import FLAGS, HEAD, MAX_NAME_CHARACTERS, Feature

_MOST_ATTRIBUTES = 4
_SCREENED_WORDS = 4_000
_SEARCH_AGAIN_AFTER = (1, 2, 4, 7, 11)
"""Numbers of added features. The first few change the neighbours the most."""


def candidates(settings: Settings, tags: Sequence[str]) -> Iterator[Feature]:
    yield from (Feature("form", offset) for offset in (0, -1, 1, -2, 2))
    yield from (Feature("ambitag", offset) for offset in (0, -1, 1, 2))
    yield from (Feature("tag", offset) for offset in (-1, -2, -3))
    yield from (Feature("ending", size=size) for size in (1, 2, 3, 4))
    yield from (Feature("ambitag", size=size) for size in (1, 2, 3, 4, 5, 6))
    yield from (Feature("letter", size=size) for size in (2, 3, 4))
    yield from (Feature("beginning", size=size) for size in (1, 2, 3))
    yield from (Feature("stem", size=size) for size in (1, 2))
    yield from (Feature(kind) for kind in ("bare", "shape", "length", *FLAGS))
    for offset in (-1, 1):
        yield from (Feature("ending", offset, size) for size in (1, 2, 3))
        yield from (Feature("ambitag", offset, 3), Feature("shape", offset))
    for offset in (-1, 1):
        yield from (Feature("word_list", offset, word_list=name) for name in settings.word_lists)
    for attribute in _attributes(tags):
        yield Feature("tag", -1, attribute=attribute)
        yield Feature("ambitag", 1, attribute=attribute)


def _attributes(tags: Sequence[str]) -> list[str]:
    """Name the parts of the tags that most of them have."""
    counts = Counter(name for tag in tags for name, _ in labels.parse(tag).features)
    common = [
        name for name, _ in counts.most_common(_MOST_ATTRIBUTES) if len(name) <= MAX_NAME_CHARACTERS
    ]
    return [HEAD, *common] if counts else []


class CandidateRanker:
    """Names each candidate at most once, the likeliest to help first."""

    def __init__(self, folds: Folds, features: Sequence[Feature]) -> None:
        self._folds, self._features, self._added = folds, list(features), 0
        self._candidates = list(candidates(folds.settings, folds.names))
        self._named: set[Feature] = set()
        self._screens = list(self._new_screens())
        self._estimates = self._estimate_gains()

    def most_promising(self) -> Feature | None:
        fresh = (f for f, gain in self._estimates.items() if gain > 0 and f not in self._named)
        best = max(fresh, key=self._estimates.__getitem__, default=None)
        self._named.update([best] if best else [])
        return best

    def add(self, feature: Feature) -> None:
        """Go on from a set that has this feature too."""
        sides = self._sides_open_to(feature)
        self._features.append(feature)
        self._added += 1
        if self._added in _SEARCH_AGAIN_AFTER:
            self._screens = list(self._new_screens())
        else:
            for screen, known in product(self._screens, sides):
                screen.add(feature.unrestricted, known)
        self._estimates = self._estimate_gains()

    def _estimate_gains(self) -> dict[Feature, float]:
        """Guess each candidate's gain, keeping it to known or unknown words if that is better."""
        now = {known: self._score(known, None) for known in (True, False)}
        estimates = {}
        for feature in self._candidates:
            gains = {
                side: self._score(side, feature) - now[side]
                for side in self._sides_open_to(feature)
            }
            if all(gain >= 0 for gain in gains.values()):
                estimates[feature] = sum(gains.values())
            else:
                known = max(gains, key=gains.__getitem__)
                estimates[structs.replace(feature, only="known" if known else "unknown")] = gains[
                    known
                ]
        return estimates

    def _score(self, known: bool, feature: Feature | None) -> float:
        return sum(screen.score(known, feature) for screen in self._screens)

    def _sides_open_to(self, feature: Feature) -> list[bool]:
        return [
            known
            for known in (True, False)
            if features_for([*self._features, feature], known)
            != features_for(self._features, known)
        ]

    def _new_screens(self) -> Iterator[FeatureScreen]:
        words = 0
        for fold in self._folds.folds:
            if words < _SCREENED_WORDS:
                yield FeatureScreen(self._folds, fold, self._features)
                words += len(fold.held_out)
