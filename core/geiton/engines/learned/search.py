"""The memory of points, and the search for each label's nearest example."""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geiton.compiled import kernel
from geiton.engines.base import Matches, Nearest
from geiton.engines.learned.kernels import Floats

Numbers = NDArray[np.int32]

KEPT_PER_LABEL = 24
SHARPNESS = 20.0
_NOWHERE = np.float32(-4)
"""Below any similarity."""
_CELLS = 1 << 20
"""The similarities worked out at a time."""


def condense(points: Floats, label: Numbers) -> Numbers:
    """Choose for each label a few examples that stand for the rest: the medoids of its clusters."""
    order = np.argsort(label, kind="stable").astype(np.int32)
    groups = np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
    return np.sort(np.concatenate([group[_medoids(points[group])] for group in groups]))


def _medoids(points: Floats) -> NDArray[np.int64]:
    if len(points) <= KEPT_PER_LABEL:
        return np.arange(len(points))
    chosen = [int(np.argmax(points @ points.sum(axis=0)))]
    nearness = points @ points[chosen[0]]
    for _ in range(KEPT_PER_LABEL - 1):
        chosen.append(int(nearness.argmin()))
        np.maximum(nearness, points @ points[chosen[-1]], out=nearness)
    centres = points[chosen]
    for _ in range(2):
        members = np.eye(len(centres), dtype=np.float32)[(points @ centres.T).argmax(axis=1)]
        centres = members.T @ points
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    return np.unique((points @ centres.T).argmax(axis=0))


class Index:
    """Every example's point, of which a few for each label, and all amendments, take part in votes."""

    def __init__(self, points: Floats, label: Numbers, kept: Numbers, exact: bool) -> None:
        self.points, self.kept, self._label, self._exact = points, kept, label, exact
        self._labels = int(label.max()) + 1
        self._alive = np.ones(len(points), np.bool_)
        self._added = np.empty((0, points.shape[1]), np.float32)
        self._added_label = self._added_number = np.empty(0, np.int32)
        self._next_number = len(points)
        self._arrange(np.arange(len(points), dtype=np.int32) if exact else kept)
        centres = np.zeros((self._labels, points.shape[1]), np.float32)
        np.add.at(centres, label, points)
        self._centres = (centres / (np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9)).T.copy()

    def _arrange(self, voters: Numbers) -> None:
        self._voters = voters[np.argsort(self._label[voters], kind="stable")]
        self._voter_points = self.points[self._voters]
        self._starts = np.searchsorted(self._label[self._voters], np.arange(self._labels + 1))

    def amend(self, points: Floats, label: Numbers, removed: NDArray[np.int64]) -> Self:
        new = copy.copy(self)
        staying = ~np.isin(self._added_number, removed)
        numbers = np.arange(len(points), dtype=np.int32) + self._next_number
        new._added = np.concatenate([self._added[staying], points])
        new._added_label = np.concatenate([self._added_label[staying], label])
        new._added_number = np.concatenate([self._added_number[staying], numbers])
        new._next_number += len(points)
        if len(fitted := removed[removed < len(self.points)]):
            new._alive = self._alive.copy()
            new._alive[fitted] = False
            if not new._alive[self._voters].all():
                new._arrange(new._living_voters())
        return new

    def _living_voters(self) -> Numbers:
        """Let the living example nearest to a removed voter take its place."""
        voters = self._voters.copy()
        for place in np.flatnonzero(~self._alive[voters]):
            peers = np.flatnonzero((self._label == self._label[voters[place]]) & self._alive)
            nearness = self.points[peers] @ self.points[voters[place]]
            voters[place] = peers[nearness.argmax()] if len(peers) else -1
        return np.unique(voters[voters >= 0])

    def match(self, queries: Floats, width: int) -> Matches:
        labels = np.full((len(queries), width), -1, np.int32)
        nearness = np.full((len(queries), width), _NOWHERE, np.float32)
        step = max(_CELLS // 8 // (self._labels + len(self._added)), 16)
        shortlist = np.empty(self._labels if self._exact else width, np.int32)
        for first in range(0, len(queries), step):
            here = slice(first, first + step)
            rough, added = queries[here] @ self._centres, queries[here] @ self._added.T
            _match(
                queries[here], rough, shortlist, self._voter_points, self._starts,
                added, self._added_label, labels[here], nearness[here],
            )  # fmt: skip
        return Matches(labels, nearness * np.float32(SHARPNESS), 1 - nearness[:, 0])

    def nearest(self, queries: Floats, count: int) -> Nearest:
        """Search every example exactly."""
        numbers = np.concatenate([np.arange(len(self.points), dtype=np.int32), self._added_number])
        found = np.full((len(queries), count), -1, np.int32)
        nearness = np.full((len(queries), count), _NOWHERE, np.float32)
        step = max(4 * _CELLS // len(numbers), 1)
        for first in range(0, len(queries), step):
            here = slice(first, first + step)
            every = np.hstack([queries[here] @ self.points.T, queries[here] @ self._added.T])
            every[:, np.flatnonzero(~self._alive)] = _NOWHERE
            _keep_best(every, numbers, found[here], nearness[here])
        return Nearest(found, np.maximum(1 - nearness, 0))


@kernel
def _insert(item: int, value: np.float32, items: Numbers, values: Floats, place: int) -> None:
    """Put an item among the best so far, in order, in place of the one at `place`."""
    while place and values[place - 1] < value:
        items[place], values[place] = items[place - 1], values[place - 1]
        place -= 1
    items[place], values[place] = item, value


@kernel
def _keep_best(nearness: Floats, numbers: Numbers, found: Numbers, best: Floats) -> None:
    last = found.shape[1] - 1
    for word in range(len(nearness)):
        for column in range(len(numbers)):
            if nearness[word, column] > best[word, last]:
                _insert(
                    np.int64(numbers[column]), nearness[word, column], found[word], best[word], last
                )


@kernel
def _match(
    queries: Floats,
    rough: Floats,
    shortlist: Numbers,
    voters: Floats,
    starts: NDArray[np.int64],
    added: Floats,
    added_label: Numbers,
    labels: Numbers,
    nearness: Floats,
) -> None:
    """Shortlist labels by their centres, then find each one's nearest voter or amendment."""
    last, listed = labels.shape[1] - 1, len(shortlist) - 1
    values = np.empty(len(shortlist), np.float32)
    for word in range(len(queries)):
        for place in range(len(shortlist)):
            shortlist[place], values[place] = -1, _NOWHERE
        for label in range(rough.shape[1]):
            if rough[word, label] > values[listed] and starts[label] < starts[label + 1]:
                _insert(label, rough[word, label], shortlist, values, listed)
        for label in shortlist:
            if label < 0:
                break
            best = _NOWHERE
            for voter in range(starts[label], starts[label + 1]):
                total = np.float32(0)
                for k in range(queries.shape[1]):
                    total += queries[word, k] * voters[np.uint64(voter), k]
                best = total if total > best else best
            if best > nearness[word, last]:
                _insert(np.int64(label), best, labels[word], nearness[word], last)
        for example in range(len(added_label)):
            if added[word, example] > nearness[word, last]:
                place = 0
                while place < last and labels[word, place] != added_label[example]:
                    place += 1
                if added[word, example] > nearness[word, place]:
                    _insert(
                        np.int64(added_label[example]),
                        added[word, example],
                        labels[word],
                        nearness[word],
                        place,
                    )
