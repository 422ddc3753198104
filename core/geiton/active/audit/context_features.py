"""What the rest of a corpus says for or against each tag that a labelled word might have.

A tagger sees only words. An audit also has the labels around a word, and those of the same form
elsewhere. Every count here leaves out the word that it is about.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.active.words import Codes, FlatCorpus, Positions, encode, joint

FeatureMatrix = NDArray[np.float32]
"""(words, options)"""

SMOOTHING = 2.0
MAX_ATTRIBUTES = 16


@dataclass(frozen=True)
class CandidateTags:
    """The tags that each labelled word might have."""

    words: FlatCorpus
    positions: Positions
    names: Sequence[str]
    tags: NDArray[np.int32]
    """(words, options): indices into `names`; -1 pads."""
    given: Codes
    """(words,): the column of the word's label."""

    @property
    def label(self) -> Codes:
        return self._at_label(self.tags)

    def _at_label(self, table: NDArray[np.integer]) -> Codes:
        return table[np.arange(len(self.given)), self.given].astype(np.int64)

    def label_beside(self, offset: int) -> Codes:
        """Give the label at an offset, or -1 where there is none."""
        everywhere = np.zeros(len(self.words), np.int64)
        everywhere[self.positions] = self.label + 1
        return np.maximum(self.words.beside(everywhere, offset)[self.positions] - 2, -1)

    def others(
        self, cue: Codes, values: NDArray[np.integer]
    ) -> tuple[FeatureMatrix, FeatureMatrix]:
        """Count the other words with a word's cue: those whose label has each value, and all."""
        pairs = cue[:, None] * (int(values.max()) + 2) + values + 1
        own = self._at_label(pairs)
        seen, counts = np.unique(own, return_counts=True)
        found = np.minimum(np.searchsorted(seen, pairs), len(seen) - 1)
        alike = np.where(seen[found] == pairs, counts[found], 0) - (pairs == own[:, None])
        return alike.astype(np.float32), (np.bincount(cue)[cue, None] - 1).astype(np.float32)


def context_features(options: CandidateTags) -> list[FeatureMatrix]:
    """Give features that speak for a tag when high. The first is of the word's own form."""
    words, here = options.words, options.positions
    heads = encode(labels.parse(name).head for name in options.names)[0]
    attributes = _attributes(options.names)
    spelling = (words.form, words.ending(2), words.ending(4), words.beginning(5), words.window(1))
    found = [pmi(options, cue[here], options.tags) for cue in spelling]
    found.append(np.log1p(options.others(np.zeros(len(here), np.int64), options.tags)[0]))
    found.append(pmi(options, words.beginning(5)[here], heads[options.tags]))
    for offset in (-2, -1, 1, 2):
        beside = options.label_beside(offset)
        head_beside = np.where(beside < 0, 0, heads[beside] + 1)
        found.append(_agreement(options, beside, head_beside, heads, attributes))
        if abs(offset) == 1:
            found.append(pmi(options, beside + 1, options.tags))
            found.append(pmi(options, head_beside, heads[options.tags]))
            found.append(pmi(options, words.beside(words.form, offset)[here], options.tags))
    return found


def noise_likelihoods(options: CandidateTags) -> NDArray[np.float32]:
    """Give (3, words): the probability that each kind of noise would give a word its label.

    Noise takes another tag of the same form, of the same ending, or of the whole corpus. The
    first two kinds cannot explain a label that no like word has.
    """
    likelihoods = []
    for spelling in (options.words.form, options.words.ending(3)):
        cue = spelling[options.positions]
        pairs = joint(cue, options.label)
        variety = np.bincount(cue[np.unique(pairs, return_index=True)[1]])[cue]
        likelihoods.append((np.bincount(pairs)[pairs] > 1) / np.maximum(variety - 1, 1))
    shares = np.bincount(options.label)[options.label] / len(options.positions)
    likelihoods.append((shares + 1 / len(options.names)) / 2)
    return np.array(likelihoods, np.float32)


def pmi(options: CandidateTags, cue: Codes, values: NDArray[np.integer]) -> FeatureMatrix:
    """Give the smoothed pointwise mutual information of each value with the word's cue."""
    overall, total = options.others(np.zeros_like(cue), values)
    prior = (overall + 1) / (total + 2)
    alike, among = options.others(cue, values)
    logarithm: FeatureMatrix = np.log((alike / prior + SMOOTHING) / (among + SMOOTHING))
    return logarithm


def _agreement(
    options: CandidateTags,
    beside: Codes,
    head_beside: Codes,
    heads: Codes,
    attributes: NDArray[np.int64],
) -> FeatureMatrix:
    """How usual it is for two such parts of speech to differ in just these attributes."""
    clashes = np.zeros(options.tags.shape, np.int64)
    for values in attributes:
        own, other = values[options.tags], np.where(beside < 0, 0, values[beside])[:, None]
        clashes = 2 * clashes + ((own != other) & (own > 0) & (other > 0))
    head = heads[options.tags]
    alike = options.others(head_beside, clashes * (heads.max() + 1) + head)[0]
    among = options.others(head_beside, head)[0]
    agreement: FeatureMatrix = np.log((alike + 1) / (among + 1))
    return agreement


def _attributes(names: Sequence[str]) -> NDArray[np.int64]:
    """Give (attributes, tags) codes for the commonest attributes; 0 where a tag has no value."""
    features = [dict(labels.parse(name).features) for name in names]
    commonest = Counter(name for tag in features for name in tag).most_common(MAX_ATTRIBUTES)
    return np.array(
        [encode([None, *(tag.get(name) for tag in features)])[0][1:] for name, _ in commonest]
    )
