"""The neighbours that a reply shows: the voters, with votes that add up to the word's tag."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.engines.base import Nearest, Voters
from geiton.labels import is_whole
from geiton.results import Neighbor
from geiton.runtime.compiled import kernel
from geiton.tagging.memory import Memory

Neighbors = tuple[Neighbor, ...]

_DIGITS = 6
_UNITS = 10**_DIGITS
_WIDEST_TIE = 64
"""In units: the most that rounding a word's votes can cost its winner."""


def list_voters(
    memory: Memory,
    voters: Voters,
    voted: NDArray[np.int32],
    tags: Sequence[str],
    winners: NDArray[np.int32],
    count: int,
) -> list[Neighbors]:
    """Give up to `count` voters of each word. `voted` says which of `tags` each voted for."""
    units = np.rint(voters.votes * np.float64(_UNITS)).astype(np.int64)
    _break_ties(units, voted, winners, np.zeros(len(tags) + 1, np.int64))
    listed = voters.examples >= 0
    listed[:, count:] = False
    chosen = np.array(tags, object)[voted[listed]]
    partial = np.array([None if is_whole(label) else label for label in memory.labels], object)
    forms, words, indices, texts, sent_ids, sources = memory.describe(voters.examples[listed])
    flat = tuple(
        map(
            Neighbor,
            forms,
            chosen.tolist(),
            _rounded(voters.distances[listed]),
            words,
            indices,
            texts,
            sent_ids,
            (units[listed] / _UNITS).tolist(),
            voters.stands_for[listed].tolist(),
            sources,
            partial[voters.labels[listed]].tolist(),
        )
    )
    ends = accumulate(listed.sum(axis=1).tolist(), initial=0)
    return [flat[first:end] for first, end in pairwise(ends)]


def led_by(own: Neighbor, tag: str, others: Neighbors, count: int) -> Neighbors:
    """Put a word's own label first, with the whole vote."""
    label = None if own.tag == tag else own.tag
    rest = (
        structs.replace(other, vote=0.0)
        for other in others
        if other.words is not own.words or other.index != own.index
    )
    return (structs.replace(own, tag=tag, label=label, vote=1.0), *rest)[:count]


def add_nearest(
    memory: Memory, listed: list[Neighbors], nearest: Nearest, count: int
) -> list[Neighbors]:
    """Fill each word's list with the nearest examples that did not vote."""
    longer = []
    for shown, examples, distances in zip(listed, *nearest, strict=True):
        found = map(memory.neighbor, examples[examples >= 0].tolist(), _rounded(distances))
        taken = {(id(neighbor.words), neighbor.index) for neighbor in shown}
        longer.append((*shown, *(n for n in found if (id(n.words), n.index) not in taken))[:count])
    return longer


def _rounded(values: NDArray[np.float32]) -> list[float]:
    rounded: list[float] = values.astype(np.float64).round(_DIGITS).tolist()
    return rounded


@kernel
def _break_ties(
    units: NDArray[np.int64],
    voted: NDArray[np.int32],
    winners: NDArray[np.int32],
    totals: NDArray[np.int64],
) -> None:
    """Give a winner that is level with another tag, once rounded, a lead of one unit."""
    for word in range(len(units)):
        first, rival = -1, 0
        for rank in range(units.shape[1]):
            tag = voted[word, rank]
            totals[tag] += units[word, rank]
            if tag != winners[word]:
                rival = max(rival, totals[tag])
            elif first < 0:
                first = rank
        behind = rival - totals[winners[word]]
        if first >= 0 and 0 <= behind <= _WIDEST_TIE:
            units[word, first] += behind + 1
        for rank in range(units.shape[1]):
            totals[voted[word, rank]] = 0
