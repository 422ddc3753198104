"""The features worth trying, and a cheap guess at what each would gain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.engines.classic.compiling import exact
from geiton.engines.classic.distances import Metric, Scale, value_distance
from geiton.engines.classic.folds import Fold, Folds
from geiton.engines.classic.memory import Memory
from geiton.engines.classic.model import Share, Side, Tags
from geiton.engines.classic.training import AMBITAG, features_for, given_tags, labels_by_word, read
from geiton.features.declaration import FLAGS, HEAD, Feature
from geiton.features.extraction import Column
from geiton.settings import Settings

SHORTLIST = 40
_MOST_ATTRIBUTES = 4
_SHARPNESS = 6.0
_FAINT = 1e-4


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
    common = [name for name, _ in counts.most_common(_MOST_ATTRIBUTES) if len(name) < 100]
    return [HEAD, *common] if counts else []


class Shortlist(NamedTuple):
    """Held-out words that fall to one memory, and the examples that are now nearest to each."""

    places: NDArray[np.int64]
    gold: NDArray[np.int32]
    examples: NDArray[np.int64]
    """(words, SHORTLIST): places among the training words; -1 pads."""
    distances: NDArray[np.float64]


class Screen:
    """Guesses at a feature's worth by letting it reorder each word's present neighbours.

    That is about a hundred times cheaper than tagging again, and good enough to choose what to try.
    """

    def __init__(self, folds: Folds, fold: Fold, features: Sequence[Feature]) -> None:
        self._folds, self._fold, self._options = folds, fold, folds.settings.classic
        model = folds.model(fold, features, self._options)
        tags: Tags = model.tag(fold.words).classes[:, 0]
        self._tags = given_tags(fold.words, folds.names, tags, fold.training.counted(AMBITAG))
        self._used = {known: features_for(features, known) for known in (True, False)}
        known, unknown = model.describe(fold.words, tags)
        self._lists = {True: self._shortlist(known, True), False: self._shortlist(unknown, False)}
        self._decay = _SHARPNESS / (fold.training.scale(AMBITAG, True, self._options).weight or 1)
        self._right = {known: self._count_right(AMBITAG, known, 0) for known in (True, False)}

    def gain(self, feature: Feature, known: bool) -> int:
        """Guess how many more known words, or unknown words, the feature would get right."""
        if feature in self._used[known] or not features_for([feature], known):
            return 0
        return self._count_right(feature, known, 1) - self._right[known]

    def _shortlist(self, share: Share, known: bool) -> Shortlist:
        gold = labels_by_word(self._fold.held_out, self._fold.words)[share.places]
        rows = share.rows[gold >= 0]
        lots = np.random.default_rng(self._folds.settings.seed)
        memory = self._memory_with_lots(share.side, known, lots)
        found = memory.nearest(np.column_stack([rows, lots.random(len(rows))]), SHORTLIST)
        return Shortlist(share.places[gold >= 0], gold[gold >= 0], *found)

    def _memory_with_lots(self, side: Side, known: bool, lots: np.random.Generator) -> Memory:
        """Add a faint random feature. With few features thousands of examples are equally near,
        and the shortlist must be a fair sample of them."""
        data, scales = self._fold.training, side.memory.scales
        places = data.labelled[data.examples(known, self._options)]
        rows = np.column_stack([data.rows(side.features, scales, places), lots.random(len(places))])
        faint = Scale.of_numbers(_FAINT, 1, self._options)
        return Memory.of([*scales, faint], rows, data.label[places], places, self._options)

    def _count_right(self, feature: Feature, known: bool, strength: float) -> int:
        data, shortlist = self._fold.training, self._lists[known]
        scale = data.scale(feature, known, self._options)
        held_out = read(self._fold.words, feature, data.lexicon(feature), self._tags)
        winners = _vote_again(
            shortlist,
            scale.metric,
            _encode(scale, held_out),
            _encode(scale, data.column(feature)),
            data.label,
            strength * scale.weight / scale.spread,
            self._decay,
        )
        return int(self._folds.right(winners, shortlist.gold).sum())


def _encode(scale: Scale, column: Column) -> NDArray[np.float64]:
    return scale.encode(column.values)[column.codes]


@exact
def _vote_again(
    shortlist: Shortlist,
    metric: Metric,
    asked: NDArray[np.float64],
    stored: NDArray[np.float64],
    label: NDArray[np.int32],
    weight: float,
    decay: float,
) -> NDArray[np.int32]:
    """Add one feature's distance to the shortlists, and let them vote by exponential decay."""
    winners = np.zeros(len(shortlist.places), np.int32)
    votes = np.zeros(label.max() + 1)
    for word, place in enumerate(shortlist.places):
        votes[:] = 0
        for rank, example in enumerate(shortlist.examples[word]):
            if example >= 0:
                apart = value_distance(metric, 0, asked[place], stored[example], -1)
                distance = shortlist.distances[word, rank] + weight * apart
                votes[label[example]] += np.exp(-decay * distance)
                if votes[label[example]] > votes[winners[word]]:
                    winners[word] = label[example]
    return winners
