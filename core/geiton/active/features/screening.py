"""A cheap estimate of what a feature would gain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.classic.compiling import borrowed, exact
from geiton.engines.classic.distances import Metric, Scale, value_distance
from geiton.engines.classic.folds import Fold, Folds
from geiton.engines.classic.memory import InstanceBase
from geiton.engines.classic.model import Side, SideQueries
from geiton.engines.classic.training import AMBITAG, given_tags, labels_by_word, read
from geiton.features.extraction import Column
from geiton.settings.features import Feature

SHORTLIST = 40
_BLIND_SHORTLIST = 300
"""With no feature yet, the neighbours are any examples at all, so it takes more of them."""
_INVERSE_TEMPERATURE = 6.0
_FAINT = 1e-4


class NeighborLists(NamedTuple):
    """Held-out words that fall to one memory, and the examples that are now nearest to each."""

    places: NDArray[np.int64]
    gold: NDArray[np.int32]
    examples: NDArray[np.int64]
    """(words, length): places among the training words; -1 pads."""
    distances: NDArray[np.float64]


class FeatureScreen:
    """Lets a feature reorder each word's present neighbours, and scores their vote.

    That is far cheaper than tagging again, and good enough to choose what to try.
    """

    def __init__(self, folds: Folds, fold: Fold, features: Sequence[Feature]) -> None:
        self._folds, self._fold, self._options = folds, fold, folds.settings.classic
        model = folds.model(fold, features, self._options)
        tags = model.tag(fold.words).classes[:, 0]
        self._tags = given_tags(fold.words, folds.names, tags, fold.training.counted(AMBITAG))
        known, unknown = model.describe(fold.words, tags)
        self._lists = {True: self._shortlist(known, True), False: self._shortlist(unknown, False)}
        self._decay = _INVERSE_TEMPERATURE / (
            fold.training.scale(AMBITAG, True, self._options).weight or 1
        )

    def score(self, known: bool, feature: Feature | None = None) -> float:
        """Guess how many known words, or unknown words, would be right with one more feature."""
        shortlist = self._lists[known] if feature is None else self._with(feature, known)
        return _expected_right(shortlist, self._fold.training.label, self._decay)

    def add(self, feature: Feature, known: bool) -> None:
        self._lists[known] = self._with(feature, known)

    def _with(self, feature: Feature, known: bool) -> NeighborLists:
        data, shortlist = self._fold.training, self._lists[known]
        scale = data.scale(feature, known, self._options)
        held_out = read(self._fold.words, feature, data.lexicon(feature), self._tags)
        values = _encode(scale, held_out), _encode(scale, data.column(feature))
        apart = _value_distances(shortlist, scale.metric, *values)
        return shortlist._replace(
            distances=shortlist.distances + scale.weight / scale.spread * apart
        )

    def _shortlist(self, share: SideQueries, known: bool) -> NeighborLists:
        gold = labels_by_word(self._fold.held_out, self._fold.words)[share.places]
        rows = share.rows[gold >= 0]
        rng = np.random.default_rng(self._folds.settings.seed)
        memory = self._memory_with_noise(share.side, known, rng)
        length = SHORTLIST if share.side.features else _BLIND_SHORTLIST
        found = memory.nearest(np.column_stack([rows, rng.random(len(rows))]), length)
        return NeighborLists(share.places[gold >= 0], gold[gold >= 0], *found)

    def _memory_with_noise(self, side: Side, known: bool, rng: np.random.Generator) -> InstanceBase:
        """Add a faint random feature.

        With few features thousands of examples are equally near, and the shortlist must be a fair
        sample of them.
        """
        data, scales = self._fold.training, side.memory.scales
        places = data.labelled[data.examples(known, self._options)]
        rows = np.column_stack([data.rows(side.features, scales, places), rng.random(len(places))])
        faint = Scale.of_numbers(_FAINT, 1, self._options)
        return InstanceBase.of([*scales, faint], rows, data.label[places], places, self._options)


def _encode(scale: Scale, column: Column) -> NDArray[np.float64]:
    return scale.encode(column.values)[column.codes]


@exact
def _value_distances(
    shortlist: NeighborLists,
    metric: Metric,
    asked: NDArray[np.float64],
    stored: NDArray[np.float64],
) -> NDArray[np.float64]:
    metric = borrowed(metric)
    apart = np.zeros(shortlist.distances.shape)
    for word, place in enumerate(shortlist.places):
        for rank, example in enumerate(shortlist.examples[word]):
            if example >= 0:
                apart[word, rank] = value_distance(metric, 0, asked[place], stored[example], -1)
    return apart


@exact
def _expected_right(shortlist: NeighborLists, label: NDArray[np.int32], decay: float) -> float:
    """Count the words whose label wins the vote. A near thing counts in part, which is steadier."""
    right, votes = 0.0, np.zeros(label.max() + 1)
    for word, gold in enumerate(shortlist.gold):
        own = rival = 1e-60
        for rank, example in enumerate(shortlist.examples[word]):
            if example >= 0:
                votes[label[example]] += np.exp(-decay * shortlist.distances[word, rank])
                if label[example] == gold:
                    own = votes[gold]
                else:
                    rival = max(rival, votes[label[example]])
        for example in shortlist.examples[word]:
            votes[max(label[example], 0)] = 0
        right += 1 / (1 + (rival / own) ** 4)
    return right
