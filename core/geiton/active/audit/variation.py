"""Variation n-grams: one phrase with different tags (Dickinson and Meurers, 2003)."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from geiton import labels
from geiton.active.audit.suspects import MAX_NEIGHBORS
from geiton.active.words import Codes, FlatCorpus, Positions, joint

FRINGE = 2
"""The words on each side that must be the same."""


class Variation(NamedTuple):
    """What the other occurrences of a phrase or form say against the label of one."""

    rivals: list[int]
    """The positions of a few occurrences with the commonest other label."""
    times: int
    """How many have that label."""
    own_times: int
    """How many have the doubted label."""

    @property
    def score(self) -> float:
        """Doubt a lone dissenter most: a choice that is repeated is more likely meant."""
        return self.times / (self.times + 3 * self.own_times**2)


def find_variations(words: FlatCorpus) -> dict[int, Variation]:
    """Give, by position, the labels that a contrary tag matches or outnumbers in their phrase."""
    codes, tags = words.tags
    labelled = np.flatnonzero(words.tagged(bool))

    def conflict(one: int, other: int) -> bool:
        return not labels.agree(str(tags[one]), str(tags[other]))

    return dict(minorities(labelled, words.window(FRINGE), codes, conflict))


def minorities(
    positions: Positions,
    groups: Codes,
    values: Codes,
    conflict: Callable[[int, int], bool] = int.__ne__,
) -> Iterator[tuple[int, Variation]]:
    """Find the words whose value is matched or outnumbered in their group by a conflicting one."""
    group, value = groups[positions], values[positions]
    readings = group[np.unique(joint(group, value), return_index=True)[1]]
    varied = positions[np.bincount(readings)[group] > 1]
    by_group: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position in varied.tolist():
        by_group[int(groups[position])][int(values[position])].append(position)
    for by_value in by_group.values():
        commonest = sorted(by_value, key=lambda code: -len(by_value[code]))
        for code, own in by_value.items():
            rivals = next((by_value[other] for other in commonest if conflict(code, other)), [])
            if len(rivals) >= len(own):
                variation = Variation(rivals[:MAX_NEIGHBORS], len(rivals), len(own))
                yield from ((position, variation) for position in own)
