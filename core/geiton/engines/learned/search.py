"""The memory of points, and the search for each label's nearest example.

A word's nearness to an example has two terms: how alike their points are, and how well the word's
point suits the direction of the example's label. With the first alone, a stray example in the
midst of another label's cluster would win every word around it.

    nearness = POINT_WEIGHT * (word . example) + word . direction(example's label)
"""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples, Matches, Nearest, Words
from geiton.engines.learned import scanning
from geiton.engines.learned.condensing import condense
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import EMBEDDING_SIZE
from geiton.engines.learned.scanning import LANES, NOWHERE, POINT_WEIGHT, Numbers
from geiton.runtime.modelfile import Contents, Parts
from geiton.settings.learned import LearnedOptions

_CACHED_CELLS = 1 << 17
_EXACT_CELLS = 1 << 22


class _Amendments(NamedTuple):
    """Examples that came after the fit. All of them vote."""

    points: Floats
    label: Numbers
    number: Numbers
    form: Numbers
    rarity: Floats
    """1 / (1 + the fitted examples of the form): how little the encoder can know about it."""


class Index:
    """Every fitted example's point, the voters among them, and the amendments."""

    def __init__(
        self,
        points: Floats,
        label: Numbers,
        forms: Iterable[str],
        directions: Floats,
        voters: Numbers,
        *,
        exact: bool,
    ) -> None:
        self.points, self.voters, self._label, self._exact = points, voters, label, exact
        self._directions = np.ascontiguousarray(directions.T)
        self._form_counts = Counter(map(str.lower, forms))
        self._alive = np.ones(len(points), np.bool_)
        self._added = _Amendments(points[:0], label[:0], label[:0], label[:0], points[:0, 0])
        self._added_forms: dict[str, int] = {}
        self._next_number = len(points)
        self._fitted_labels = len(directions)
        self._seat(np.arange(len(points), dtype=np.int32) if exact else voters)

    @classmethod
    def build(
        cls, embeddings: Floats, examples: Examples, tag_embeddings: Floats, options: LearnedOptions
    ) -> Self:
        """Index the examples' embeddings, rounded as the model file will round them."""
        points = embeddings.astype(np.float16).astype(np.float32)
        voters, exact = condense(points, examples.label), options.search == "exact"
        return cls(points, examples.label, examples.forms, tag_embeddings, voters, exact=exact)

    def save(self) -> Contents:
        return {"points": self.points.astype(np.float16), "voters": self.voters}

    @classmethod
    def load(
        cls, parts: Parts, examples: Examples, tag_embeddings: Floats, options: LearnedOptions
    ) -> Self:
        shape = (len(examples), EMBEDDING_SIZE)
        points = parts.array("points", np.float16, shape, within=(-1.01, 1.01)).astype(np.float32)
        voters = parts.array("voters", np.int32, (None,), within=(0, len(examples)))
        parts.require(0 < len(voters) == len(np.unique(voters)), "its voters are wrong")
        exact = options.search == "exact"
        return cls(points, examples.label, examples.forms, tag_embeddings, voters, exact=exact)

    def amended(
        self,
        embeddings: Floats,
        added: Examples,
        tag_embeddings: Floats,
        removed: NDArray[np.int64],
    ) -> Self:
        """Add and remove examples. `tag_embeddings` are those of the labels that are new."""
        return self.amend(embeddings, added.label, added.forms, tag_embeddings, removed)

    @property
    def labels(self) -> int:
        return int(self._directions.shape[1])

    def _seat(self, voters: Numbers) -> None:
        self._seated = voters[np.argsort(self._label[voters], kind="stable")]
        self._seated_points = self.points[self._seated]
        self._starts = np.searchsorted(self._label[self._seated], range(self._fitted_labels + 1))

    def amend(
        self,
        points: Floats,
        label: Numbers,
        forms: Sequence[str],
        new_directions: Floats,
        removed: NDArray[np.int64],
    ) -> Self:
        new, keys = copy.copy(self), [form.lower() for form in forms]
        new._added_forms = numbers = self._added_forms.copy()
        fresh = _Amendments(
            points,
            label,
            np.arange(len(points), dtype=np.int32) + self._next_number,
            np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32),
            np.array([1 / (1 + self._form_counts[key]) for key in keys], np.float32),
        )
        staying = ~np.isin(self._added.number, removed)
        columns = zip(self._added, fresh, strict=True)
        new._added = _Amendments._make(
            np.concatenate([old[staying], more]) for old, more in columns
        )
        new._next_number += len(points)
        if len(new_directions):
            new._directions = np.ascontiguousarray(np.hstack([self._directions, new_directions.T]))
        if len(fitted := removed[removed < len(self.points)]):
            new._alive = self._alive.copy()
            new._alive[fitted] = False
            if not new._alive[self._seated].all():
                new._seat(new._living_voters())
        return new

    def _living_voters(self) -> Numbers:
        """Let the living example nearest to each removed voter take its place."""
        if self._exact:
            return np.flatnonzero(self._alive).astype(np.int32)
        voters = self.voters.copy()
        gone = np.flatnonzero(~self._alive[voters])
        for label in np.unique(self._label[voters[gone]]):
            peers = np.flatnonzero((self._label == label) & self._alive)
            seats = gone[self._label[self.voters[gone]] == label]
            likeness = self.points[voters[seats]] @ self.points[peers].T
            voters[seats] = peers[likeness.argmax(axis=1)] if len(peers) else -1
        return voters[voters >= 0]

    def match(self, queries: Floats, sentences: Words, width: int) -> Matches:
        labels = np.full((len(queries), width), -1, np.int32)
        nearness, likeness = np.full((2, len(queries), width), NOWHERE, np.float32)
        forms = self._forms_of(sentences)
        for here in _steps(len(queries), _CACHED_CELLS // (self.labels + len(self._added.label))):
            fit = queries[here] @ self._directions
            best = labels[here], nearness[here], likeness[here]
            scanning.poll(
                queries[here], fit, self._seated_points, self._starts, self._exact, LANES, *best
            )
            if len(self._added.label):
                alike, near = self._amendments(queries[here], forms[here], fit, nearness[here, 0])
                scanning.admit(near, alike, self._added.label, *best)
        distance = np.empty(len(queries), np.float32)
        scanning.temper(nearness, likeness, distance)
        return Matches(labels, nearness, distance)

    def nearest(self, queries: Floats, sentences: Words, count: int) -> Nearest:
        """Search every example, exactly."""
        numbers = np.concatenate([np.arange(len(self.points), dtype=np.int32), self._added.number])
        found = np.full((len(queries), count), -1, np.int32)
        nearness = np.full((len(queries), count), NOWHERE, np.float32)
        forms, dead = self._forms_of(sentences), np.flatnonzero(~self._alive)
        for here in _steps(len(queries), _EXACT_CELLS // len(numbers)):
            fit = queries[here] @ self._directions
            near = (queries[here] * POINT_WEIGHT) @ self.points.T
            near += fit.take(self._label, axis=1)
            near[:, dead] = NOWHERE
            if len(self._added.label):
                added = self._amendments(queries[here], forms[here], fit, near.max(axis=1))[1]
                near = np.hstack([near, added])
            scanning.keep_best(near, numbers, found[here], nearness[here])
            # No fitted example can be nearer than one at the same point, with the best label.
            nearness[here] -= fit[:, : self._fitted_labels].max(axis=1, keepdims=True)
        return Nearest(found, np.maximum(1 - nearness / POINT_WEIGHT, 0))

    def _forms_of(self, sentences: Words) -> Numbers:
        if not len(self._added.label):
            return self._added.form
        keys = map(str.lower, chain.from_iterable(sentences))
        return np.fromiter(map(self._added_forms.get, keys, repeat(-1)), np.int32)

    def _amendments(
        self, queries: Floats, forms: Numbers, fit: Floats, to_beat: Floats
    ) -> tuple[Floats, Floats]:
        """Give (words, amendments) twice: the likeness of their points, and their nearness."""
        added = self._added
        likeness = queries @ added.points.T
        nearness = np.empty_like(likeness)
        scanning.weigh_amendments(
            likeness, fit, forms, to_beat.copy(), added.label, added.form, added.rarity, nearness
        )
        return likeness, nearness


def _steps(words: int, size: int) -> Iterator[slice]:
    size = max(size, 16)
    return (slice(first, first + size) for first in range(0, words, size))
