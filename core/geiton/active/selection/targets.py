"""Which words of a chosen sentence a question covers."""

import math
from collections.abc import Callable

import numpy as np

from geiton.active.selection.acquisition import AcquisitionScore
from geiton.active.selection.pool import Pool
from geiton.active.selection.units import whole_spans
from geiton.active.words import Positions
from geiton.labels import entities

CONFIDENT = 0.95
"""The unit `partial` asks about no word whose tag is this likely."""
MAX_ASKED_SHARE = 0.55
"""Nor about more than this share of a sentence: a young tagger doubts nearly every word."""
MAX_ASKED_SHARE_WITH_BASE = 0.35
"""A tagger with a base gets most words right from the start."""


def doubtful_words(pool: Pool, positions: Positions, acquisition: AcquisitionScore) -> Positions:
    """Keep the words of a sentence that are worth a label, and at least one.

    This is partial annotation (Tomanek and Hahn, 2009; Zhang et al., 2023).
    """
    share = (
        MAX_ASKED_SHARE_WITH_BASE if pool.tagger and pool.tagger.base_examples else MAX_ASKED_SHARE
    )
    confidence = pool.confidence[positions]
    sure = confidence >= CONFIDENT
    order = np.lexsort((confidence, -acquisition.of(positions), sure))
    count = min(math.ceil(share * len(positions)), max(int((~sure).sum()), 1))
    return np.sort(positions[order[:count]])


def entity_widener(pool: Pool) -> Callable[[Positions], Positions]:
    """Make a function that widens one sentence's targets to whole entities, labelled or predicted.

    It drops an entity of which a part is being asked about already.
    """
    words = pool.words
    if not entities.is_iob([*words.tags[1], *(pool.tagger.tags if pool.tagger else ())]):
        return lambda positions: positions

    def widen(positions: Positions) -> Positions:
        number = int(words.sentence[positions[0]])
        start = int(words.offsets[number])
        tags = [
            label or pool.predictions.tag(start + index)
            for index, label in enumerate(words.sentences[number].tags)
        ]
        waiting = pool.asked[start : start + len(tags)] & ~pool.labelled[start : start + len(tags)]
        taken = whole_spans(tags, np.flatnonzero(waiting).tolist())
        targets = whole_spans(tags, set((positions - start).tolist()).difference(taken))
        return start + np.array(targets, np.int64)

    return widen
