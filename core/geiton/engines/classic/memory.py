"""A memory of examples under one fixed distance: what both tables and taggers classify with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Voters
from geiton.engines.classic import trie, votes
from geiton.engines.classic.distances import Metric, Scale, join
from geiton.engines.classic.votes import Listing, Outcome, Queries, VoteRule
from geiton.settings.classic import Method

Rows = NDArray[np.float64]
"""(rows, features): values as the scales encode them."""
Neighbors = tuple[NDArray[np.int64], NDArray[np.float64]]
"""Two of (rows, count): the nearest examples' numbers, padded with -1, and their distances."""

_NO_EXAMPLE = np.array([-1], np.int32)
_NO_LISTING = Listing(Voters.none(0, 0), *np.zeros((3, 0), np.int64))


@dataclass(frozen=True)
class ExampleTrie:
    """Examples in a trie. `numbers` are the caller's names for them, in rising order."""

    trie: trie.Trie
    leaf: NDArray[np.int32]
    classes: NDArray[np.int32]
    numbers: NDArray[np.int64]
    present: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: Rows, classes: NDArray[np.int32], numbers: NDArray[np.int64]) -> Self:
        return cls(*trie.build(rows, classes), classes, numbers, np.ones(len(classes), np.bool_))

    def without(self, numbers: NDArray[np.int64]) -> Self:
        if not len(numbers):
            return self
        present = self.present & ~np.isin(self.numbers, numbers)
        count = np.bincount(self.leaf[present], minlength=len(self.trie.examples)).astype(np.int32)
        return replace(self, trie=self.trie._replace(examples=count), present=present)


@dataclass(frozen=True)
class InstanceBase:
    """The fitted examples and, in a small trie of their own, those that came later."""

    scales: tuple[Scale, ...]
    order: NDArray[np.int64]
    """The features as the tries go through them."""
    metric: Metric
    weights: NDArray[np.float64]
    """(1, features), in that order."""
    reach: NDArray[np.float64]
    fitted: ExampleTrie
    added: ExampleTrie
    added_rows: Rows

    @classmethod
    def of(
        cls,
        scales: Sequence[Scale],
        rows: Rows,
        classes: NDArray[np.int32],
        numbers: NDArray[np.int64],
        method: Method,
    ) -> Self:
        # The search drops a branch soonest if heavy features come first; among equals, the
        # feature with fewer values makes fewer branches.
        ranked = sorted(range(len(scales)), key=lambda i: (-scales[i].weight, len(scales[i].codes)))
        order = np.array(ranked, np.int64)
        return cls(
            tuple(scales),
            order,
            join([scales[i] for i in order], method),
            np.array([[scales[i].weight / scales[i].spread for i in order]], np.float64),
            _reach([scales[i].weight for i in order], method.pruning),
            ExampleTrie.of(rows[:, order], classes, numbers),
            ExampleTrie.of(rows[:0], classes[:0], numbers[:0]),
            rows[:0],
        )

    def amend(
        self,
        rows: Rows,
        classes: NDArray[np.int32],
        numbers: NDArray[np.int64],
        removed: NDArray[np.int64],
    ) -> Self:
        """Add and remove examples. The distance stays as it was learned."""
        kept = ~np.isin(self.added.numbers, removed)
        rows = np.concatenate([self.added_rows[kept], rows])
        classes = np.concatenate([self.added.classes[kept], classes])
        numbers = np.concatenate([self.added.numbers[kept], numbers])
        added = ExampleTrie.of(rows[:, self.order], classes, numbers)
        return replace(self, fitted=self.fitted.without(removed), added=added, added_rows=rows)

    @cached_property
    def frequency(self) -> NDArray[np.int64]:
        """The number of examples of each class."""
        present = self.fitted.classes[self.fitted.present]
        return np.bincount(np.concatenate([present, self.added.classes]))

    def vote(self, rows: Rows, rule: VoteRule, width: int = 1) -> Outcome:
        return self._vote(self._queries(rows), rule, width)

    def vote_and_list(
        self, rows: Rows, rule: VoteRule, width: int, voters: Voters, places: NDArray[np.int64]
    ) -> Outcome:
        """Vote, and write the voters of the rows at these places in `voters`."""
        listing = Listing(voters, places, *self._examples_by_leaf)
        return self._vote(self._queries(rows), rule, width, listing)

    def vote_without_each(
        self, which: slice, rows: Rows, weights: Rows, rule: VoteRule, width: int
    ) -> Outcome:
        """Classify some of the fitted rows, each with weights of its own and without itself."""
        values, weights = (np.ascontiguousarray(part[:, self.order]) for part in (rows, weights))
        own = self.fitted.leaf[which], self.fitted.classes[which]
        return self._vote(Queries(values, weights, self.reach, *own), rule, width)

    def nearest(self, rows: Rows, count: int) -> Neighbors:
        rule = VoteRule.of(Method(k=count, k_counts="neighbors"), 0)
        leaves, distances = votes.nearest_leaves(
            self._tries, self.metric, self._queries(rows), rule
        )
        numbers, starts = self._examples_by_leaf
        # A leaf stands for all its examples: repeat it once for each, until the row is full.
        ends = np.minimum(
            np.cumsum(np.where(leaves < 0, 0, np.diff(starts)[leaves]), axis=1), count
        )
        taken = np.diff(ends, axis=1, prepend=0)
        filled = np.arange(count) < ends[:, -1:]
        shift = np.repeat((starts[leaves] - (ends - taken)).ravel(), taken.ravel())
        found, apart = np.full(leaves.shape, -1), np.full(leaves.shape, np.inf)
        found[filled] = numbers[shift + np.nonzero(filled)[1]]
        apart[filled] = np.repeat(distances.ravel(), taken.ravel())
        return found, apart

    def _vote(
        self, queries: Queries, rule: VoteRule, width: int, listing: Listing = _NO_LISTING
    ) -> Outcome:
        outcome: Outcome = votes.vote(
            self._tries, self.metric, self.frequency, queries, rule, width, listing
        )
        return outcome

    def _queries(self, rows: Rows) -> Queries:
        return Queries(
            np.ascontiguousarray(rows[:, self.order]),
            self.weights,
            self.reach,
            _NO_EXAMPLE,
            _NO_EXAMPLE,
        )

    @property
    def _tries(self) -> tuple[trie.Trie, trie.Trie]:
        return self.fitted.trie, self.added.trie

    @cached_property
    def _examples_by_leaf(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        tries = (self.fitted, self.added)
        numbers = [
            part.numbers[part.present][np.argsort(part.leaf[part.present], kind="stable")]
            for part in tries
        ]
        counts = np.concatenate([[0], *(part.trie.examples for part in tries)])
        return np.concatenate(numbers), np.cumsum(counts)


def _reach(weights: Sequence[float], pruning: float) -> NDArray[np.float64]:
    """A branch that is far for the weight of its features so far seldom ends up near."""
    so_far = np.cumsum(weights, dtype=np.float64)
    return (so_far / so_far[-1]) ** pruning if so_far.any() else np.ones(len(weights))
