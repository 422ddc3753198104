"""Filling a batch greedily with the words or sentences that score highest, and not alike."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from geiton.active.selection.acquisition import AcquisitionScore
from geiton.active.words import Codes, FlatCorpus, Positions, ranges

SHORTLIST = 4_000
NEAR_DUPLICATE_OVERLAP = 0.7

Pick = tuple[Positions, float]
"""The words of one question, and its score."""
TargetChooser = Callable[[Positions], Positions]
"""Turns the words that were scored into those that are asked about, which may be none."""


def best_words(
    pool: Positions, contexts: Codes, acquisition: AcquisitionScore, targets_of: TargetChooser
) -> Iterator[Pick]:
    """Yield words, best first, but never two that have the same code in `contexts`."""
    ranked = pool[np.argsort(-acquisition.of(pool), kind="stable")]
    distinct = ranked[np.sort(np.unique(contexts[ranked], return_index=True)[1])]
    taken = np.zeros(len(contexts), bool)
    for word, score in _lazy_greedy(distinct, np.arange(len(distinct) + 1), acquisition):
        if not taken[word[0]] and len(targets := targets_of(word)):
            taken[targets] = True
            acquisition.mark_asked(targets)
            yield targets, score


def best_sentences(
    words: FlatCorpus, pool: Positions, acquisition: AcquisitionScore, targets_of: TargetChooser
) -> Iterator[Pick]:
    """Yield sentences by their words in the pool, best first, but no near-duplicate of another."""
    starts = np.unique(words.sentence[pool], return_index=True)[1]
    chosen = _ChosenSentences(words)
    for open_words, score in _lazy_greedy(pool, np.append(starts, len(pool)), acquisition):
        targets = targets_of(open_words)
        if len(targets) and chosen.add_if_new(words.sentence[targets[0]]):
            acquisition.mark_asked(targets)
            yield targets, score


def _lazy_greedy(
    positions: Positions, bounds: NDArray[np.int64], acquisition: AcquisitionScore
) -> Iterator[Pick]:
    """Yield the items `positions[bounds[i]:bounds[i + 1]]` by their mean score at the time.

    Scores only fall, so an item is scored again only when it comes to the top (lazy greedy;
    Minoux, 1978). Only a shortlist goes through the heap; the rest is rescored all at once.
    """
    waiting = np.ones(len(bounds) - 1, bool)
    size = SHORTLIST
    while len(items := np.flatnonzero(waiting)):
        starts, ends = bounds[items], bounds[items + 1]
        sizes = ends - starts
        values = acquisition.of(positions[ranges(starts, ends)]).astype(float)
        scores = np.add.reduceat(values, np.cumsum(sizes) - sizes) / sizes
        order = np.argsort(-scores, kind="stable")
        best_left_out = scores[order[size]] if size < len(order) else -np.inf
        heap = list(
            zip((-scores[order[:size]]).tolist(), items[order[:size]].tolist(), strict=True)
        )
        while heap and -heap[0][0] >= best_left_out:
            earlier, item = heapq.heappop(heap)
            targets = positions[bounds[item] : bounds[item + 1]]
            score = float(acquisition.of(targets).sum(dtype=float)) / len(targets)
            if score < -earlier * (1 - 1e-4):
                heapq.heappush(heap, (-score, item))
            else:
                waiting[item] = False
                yield targets, -earlier
        size += size // 4


class _ChosenSentences:
    """Tells whether a sentence shares most of its forms (Jaccard's index) with a chosen one."""

    def __init__(self, words: FlatCorpus) -> None:
        self._words = words
        self._by_rare_form: defaultdict[int, list[frozenset[int]]] = defaultdict(list)

    def add_if_new(self, sentence: int) -> bool:
        start, end = self._words.offsets[sentence : sentence + 2]
        distinct = np.unique(self._words.form[start:end])
        by_rarity = distinct[np.argsort(self._words.frequency[distinct], kind="stable")].tolist()
        forms = frozenset(by_rarity)
        # Two sets cannot overlap that much unless their rarest members do.
        rarest = by_rarity[: len(forms) - int(NEAR_DUPLICATE_OVERLAP * len(forms)) + 1]
        if any(
            len(forms & other) >= NEAR_DUPLICATE_OVERLAP * len(forms | other)
            for form in rarest
            for other in self._by_rare_form.get(form, ())
        ):
            return False
        for form in rarest:
            self._by_rare_form[form].append(forms)
        return True
