"""The same words in the same context that carry different tags (Dickinson and Meurers 2003)."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from geiton import labels
from geiton.active.words import FlatCorpus, joint

FRINGE = 2
"""The words on each side that must be the same."""
MAX_RIVALS = 3


class Variation(NamedTuple):
    """What the other occurrences of a phrase say against the label of one."""

    rivals: list[int]
    """The positions of a few occurrences with the commonest other tag."""
    times: int
    """How many have that tag."""
    share: float
    """Their share of all the other occurrences."""


def find_variations(words: FlatCorpus) -> dict[int, Variation]:
    """Give, by position, the labels that a contrary tag matches or outnumbers in their phrase."""
    codes, tags = words.tags
    labelled = np.flatnonzero(words.tagged(bool))
    phrase = words.window(FRINGE)[labelled]
    readings = phrase[np.unique(joint(phrase, codes[labelled]), return_index=True)[1]]
    varied = np.bincount(readings)[phrase] > 1
    phrases: defaultdict[int, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, number in zip(labelled[varied].tolist(), phrase[varied].tolist(), strict=True):
        phrases[number][str(tags[codes[position]])].append(position)
    variations = {}
    for by_tag in phrases.values():
        commonest = sorted(by_tag, key=lambda tag: -len(by_tag[tag]))
        others = sum(map(len, by_tag.values())) - 1
        for tag, positions in by_tag.items():
            rivals = next(
                (by_tag[other] for other in commonest if not labels.agree(tag, other)), []
            )
            if len(rivals) >= len(positions):
                variation = Variation(rivals[:MAX_RIVALS], len(rivals), len(rivals) / others)
                variations.update(dict.fromkeys(positions, variation))
    return variations
