"""The audit's model of trees: how likely each labelled arc is, beside those it might have been.

A word's candidates are its label, an out-of-fold parser's arcs, and the label with another head or
another relation. A log-linear model ranks them, by contrastive estimation (Smith and Eisner, 2005).
Unlike the parser, with which it is mixed, it sees the tags and the rest of the labelled tree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.active import noise
from geiton.active.corpus import Codes, CorpusPredictions, FlatCorpus, Positions, encode
from geiton.document import Labels
from geiton.labels import NOTHING
from geiton.layers import is_root_relation, tags_of_tree, tree_faults
from geiton.trees import ROOT, parse_arc, spelled

Matrix = NDArray[np.int64]
"""(words, candidates)"""
Mask = NDArray[np.bool_]

MAX_FITTED_WORDS = 15_000
COUNTS_WEIGHT, PARSER_WEIGHT = 0.7, 0.25
"""Of the two models' log probabilities. The parser's cannot be fitted, as it chose the rivals."""
SLIP_SHARE = 0.25
"""The chance that a slip gives just this label, among the few that suit a word."""
MIN_PROBABILITY = 1e-3
SMOOTHING = 0.3
_NEARBY = (-2, -1, 1, 2)
_OTHER_RELATIONS = 4
_DISTANCES = (2, 3, 4, 6, 10)
_MAX_DEPTH = 50
_BATCH_WORDS = 10_000
_NONE = -1


class ArcErrors(NamedTuple):
    """For each word with an arc: the probability that it is wrong, and the best other arc."""

    positions: Positions
    scores: NDArray[np.float32]
    suggestions: list[str | None]


def estimate_errors(predictions: CorpusPredictions, language: str | None) -> ArcErrors:
    """Judge a corpus's arcs, given a parser's. One whose head is no other word is passed over."""
    from scipy.special import softmax

    forest = _Forest(predictions, language)
    positions = np.flatnonzero(forest.head != _NONE)
    sample = forest.candidates(positions[:: 1 + len(positions) // MAX_FITTED_WORDS])
    rates = np.full(len(sample.words), noise.PRIOR_RATES.sum(), np.float32)
    weights = noise.fit_weights(forest.features(sample), sample.mask, sample.fits, rates)
    right, wrong, suggestions = [], [], []
    for start in range(0, len(positions), _BATCH_WORDS):
        arcs = forest.candidates(positions[start : start + _BATCH_WORDS])
        logits = COUNTS_WEIGHT * forest.features(arcs) @ weights + arcs.mask
        probabilities = softmax(logits + PARSER_WEIGHT * forest.parsed(arcs), axis=1)
        right.append((probabilities * arcs.fits).sum(axis=1))
        others = probabilities * ~arcs.fits
        same_head, same_relation = (own == own[:, :1] for own in (arcs.head, arcs.relation))
        kinds = same_relation, same_head, ~(same_head | same_relation)
        wrong.append([(others * kind).sum(axis=1) for kind in kinds])
        suggestions += forest.names(arcs, np.where(arcs.valid & ~arcs.fits, others, -1))
    likelihoods = np.concatenate(wrong, axis=1, dtype=np.float32) * np.float32(SLIP_SHARE)
    scores = noise.posterior_error(np.concatenate(right), likelihoods)
    return ArcErrors(positions, scores, suggestions)


@dataclass(frozen=True)
class _Candidates:
    """The arcs that some words might have. The first column is the label."""

    words: Positions
    head: Matrix
    relation: Matrix
    valid: Mask
    fits: Mask
    """Whether it agrees with the label, which may give only a head."""

    @property
    def mask(self) -> NDArray[np.float32]:
        return np.where(self.valid, 0, -np.inf).astype(np.float32)


class _Forest:
    """A corpus's arcs as arrays. A head is a position; a root is its own head."""

    def __init__(self, predictions: CorpusPredictions, language: str | None) -> None:
        self.words = words = predictions.words
        heads, names = zip(*map(parse_arc, predictions.tags), strict=True)
        relations, self._relations = encode(names)
        self._is_root = np.array([is_root_relation(name) for name in self._relations])
        arcs = np.column_stack([predictions.labels(), predictions.candidates])
        head, relation = self._positions(np.append(heads, _NONE)[arcs]), relations[arcs]
        self._parsed = head[:, 1:], relation[:, 1:], predictions.probabilities
        self._is_vague = np.array([name == NOTHING for name in names])[arcs[:, 0]]
        self.head, self.relation = head[:, 0], relation[np.arange(len(words)), 0 + self._is_vague]
        tagged = FlatCorpus([s.with_tags(tags_of_tree(s)) for s in words.sentences], language)
        # An ending stands in for a tag that is not given.
        untagged = np.where(tagged.tagged(bool), 0, words.ending(2) + 1)
        self._pos = encode(_hashed(tagged.parts_of_speech, untagged).tolist())[0]
        self._tag, self._ending = tagged.tags[0], words.ending(3)
        self._attributes = noise.attributes([tag or NOTHING for tag in tagged.tags[1]])
        self._describe_trees()
        labelled = np.flatnonzero(self.head != _NONE)
        own = labelled, self.head[labelled, None], self.relation[labelled, None]
        self._counts = [np.unique(cue, return_counts=True) for cue in self._cues(*own)]

    def _positions(self, heads: Matrix) -> Matrix:
        own, offsets = np.arange(len(self.words))[:, None], self.words.offsets
        found = offsets[self.words.sentence, None] + heads - 1
        is_sound = (heads > 0) & (found < offsets[self.words.sentence + 1, None]) & (found != own)
        return np.where(heads == ROOT, own, np.where(is_sound, found, _NONE))

    def _describe_trees(self) -> None:
        everywhere = np.arange(len(self.words))
        own = np.flatnonzero((self.head != _NONE) & (self.head != everywhere))
        head, relation = self.head[own], self.relation[own]
        self._siblings = np.sort(head * len(self._relations) + relation)
        self._by_pos = np.sort(self._pos * len(everywhere) + everywhere)
        self._dependents = np.zeros(len(everywhere), np.int64)
        np.bitwise_or.at(self._dependents, head, 1 << relation % 63)
        # A word's first dependent is often the preposition or the conjunction that marks it.
        self._first, self._last = everywhere.copy(), everywhere.copy()
        np.minimum.at(self._first, head, own)
        np.maximum.at(self._last, head, own)
        self._marker = np.where(self._first < everywhere, self.words.form[self._first], _NONE)
        self._first[own] = np.minimum(self._first[own], head)
        self._last[own] = np.maximum(self._last[own], head)
        self._first[self.head == everywhere] = _NONE
        pairs = np.zeros((self._pos.max() + 1, len(self._relations)), np.int64)
        np.add.at(pairs, (self._pos[own], relation), 1)
        self._usual = np.argsort(-pairs, axis=1, kind="stable")[:, :_OTHER_RELATIONS]

    def candidates(self, words: Positions) -> _Candidates:
        own, parsed_heads, parsed_relations = words[:, None], *(a[words] for a in self._parsed[:2])
        given_head, given_relation = self.head[own], self.relation[own]
        nearby = np.clip(own + _NEARBY, 0, len(self.words) - 1)
        nearby[(self.words.sentence[nearby] != self.words.sentence[own]) | (nearby == own)] = _NONE
        heads = np.hstack([parsed_heads[:, :1], self.head[given_head], nearby])
        runner_up = (parsed_heads != parsed_heads[:, :1]).argmax(axis=1)
        heads = np.column_stack([heads, parsed_heads[np.arange(len(words)), runner_up]])
        relations = np.hstack(
            [parsed_relations[:, :_OTHER_RELATIONS], self._usual[self._pos[words]]]
        )
        pairs = (
            (given_head, given_relation),
            (parsed_heads, parsed_relations),
            np.broadcast_arrays(heads, given_relation),
            np.broadcast_arrays(given_head, relations),
        )
        head, relation = map(np.hstack, zip(*pairs, strict=True))
        # Only the parser can say what else must change, if an arc alone would leave no tree.
        valid = ~self._breaks_tree(own, head) | (head == given_head) | (head == parsed_heads[:, :1])
        is_parsed = (head == parsed_heads[:, :1]) & (relation == parsed_relations[:, :1])
        valid &= (head != _NONE) & (is_parsed | (self._is_root[relation] == (head == own)))
        valid &= np.array([name != NOTHING for name in self._relations])[relation]
        codes = head * len(self._relations) + relation
        valid &= ~np.triu(codes[:, :, None] == codes[:, None, :], 1).any(axis=1)
        valid[:, 0] = True
        fits = (head == given_head) & ((relation == given_relation) | self._is_vague[own])
        return _Candidates(words, np.where(valid, head, given_head), relation, valid, fits & valid)

    def _breaks_tree(self, own: Matrix, head: Matrix) -> Mask:
        """Tell which heads are the word itself, as a root, or hang from it."""
        breaks: Mask = head == own
        for _ in range(_MAX_DEPTH):
            above = np.where(head == _NONE, _NONE, self.head[head])
            if (above == head).all():
                break
            head, breaks = above, breaks | (above == own)
        return breaks

    def names(self, arcs: _Candidates, scores: NDArray[np.float32]) -> list[str | None]:
        """Name each word's highest-scored arc, unless its score is negative."""
        best = np.arange(len(arcs.words)), scores.argmax(axis=1)
        first = self.words.offsets[self.words.sentence[arcs.words]]
        heads = np.where(arcs.head[best] == arcs.words, ROOT, arcs.head[best] - first + 1)
        rows = zip(heads.tolist(), arcs.relation[best], scores[best] >= 0, strict=True)
        return [spelled((head, self._relations[n])) if is_one else None for head, n, is_one in rows]

    def parsed(self, arcs: _Candidates) -> NDArray[np.float32]:
        """Give the parser's log probability of each candidate."""
        heads, relations, probabilities = (each[arcs.words, None] for each in self._parsed)
        same = (heads == arcs.head[:, :, None]) & (relations == arcs.relation[:, :, None])
        found: NDArray[np.float32] = np.log((probabilities * same).sum(axis=2) + MIN_PROBABILITY)
        return found

    def features(self, arcs: _Candidates) -> NDArray[np.float32]:
        """Give (words, candidates, features): each cue's log count among other words' arcs."""
        found = []
        cues = self._cues(arcs.words, arcs.head, arcs.relation)
        for cue, (seen, counts) in zip(cues, self._counts, strict=True):
            at = np.minimum(np.searchsorted(seen, cue), len(seen) - 1)
            others = np.where(seen[at] == cue, counts[at], 0) - (cue == cue[:, :1])
            found.append(np.log(others + SMOOTHING))
        found.append(np.log(self.words.frequency[self.words.form[arcs.head]]))
        return np.stack(found, axis=2, dtype=np.float32)

    def _cues(self, words: Positions, head: Matrix, relation: Matrix) -> Iterator[Matrix]:
        """Give categorical features of arcs."""
        own, form = words[:, None], self.words.form
        side, pos, head_pos = np.sign(head - own), self._pos[own], self._pos[head]
        kinds = _hashed(pos, head_pos, side)
        distance = np.searchsorted(_DISTANCES, np.abs(head - own), "right")
        ranks = (np.searchsorted(self._by_pos, head_pos * len(form) + at) for at in (own, head))
        passed = np.minimum(np.abs(np.subtract(*ranks)), 3)
        key = head * len(self._relations) + relation
        siblings = np.searchsorted(self._siblings, key, "right") - np.searchsorted(
            self._siblings, key
        )
        siblings -= (head == self.head[own]) & (relation == self.relation[own]) & (head != own)
        clashes = np.zeros_like(head)
        for values in self._attributes:
            ours, theirs = values[self._tag[own]], values[self._tag[head]]
            clashes = 2 * clashes + ((ours != theirs) & (ours > 0) & (theirs > 0))
        crosses = self._crosses(own, head)
        yield from (kinds, _hashed(kinds, distance), _hashed(crosses))
        for cue in (
            (),
            (pos,),
            (kinds,),
            (kinds, distance),
            (kinds, passed),
            (kinds, clashes),
            (side, crosses),
            (side, self._tag[own]),
            (side, pos, self._tag[head]),
            (form[own],),
            (side, head_pos, form[own]),
            (side, head_pos, self._ending[own]),
            (side, pos, form[head]),
            (form[own], form[head]),
            (pos, self._dependents[own]),
            (kinds, self._marker[own]),
            (kinds, self.relation[head]),
            (side, siblings > 0),
            (kinds, self._pos[own - 1], self._pos[head - 1]),
            (kinds, np.roll(self._pos, -1)[own], np.roll(self._pos, -1)[head]),
        ):
            yield _hashed(relation, *cue)

    def _crosses(self, own: Matrix, head: Matrix) -> Mask:
        """Tell whether a word that an arc passes over has an arc to beyond its ends."""
        low, high = np.minimum(own, head), np.maximum(own, head)
        # The gaps between the spans are reduced too, so they are kept short by the words' order.
        spans = np.stack([np.minimum(low + 1, high), high], axis=2).ravel()
        first = np.minimum.reduceat(self._first, spans)[::2].reshape(head.shape)
        last = np.maximum.reduceat(self._last, spans)[::2].reshape(head.shape)
        crosses: Mask = (high - low > 1) & ((first < low) | (last > high))
        return crosses


def _hashed(*codes: NDArray[np.integer | np.bool_]) -> Codes:
    """Combine codes. Unlike `joint`, this gives the same code in every batch."""
    found = np.zeros(1, np.int64)
    for each in codes:
        found = (found + each + 1) * 0x5851F42D4C957F2D
        found ^= found >> 29
    return found


def mended_tree(given: Labels, parsed: Sequence[str], word: int, arc: str) -> dict[int, str]:
    """Give a word's new arc, and those of a `parsed` tree that must come with it to leave a tree.

    mended_tree(("0:root", "1:obj"), ["2:det", "0:root"], 0, "2:det")  # {0: '2:det', 1: '0:root'}
    """
    changes = {word: arc}
    while True:
        after = tuple(changes.get(index, own) for index, own in enumerate(given))
        faults = (words for _, words in tree_faults(after) if not changes.keys().isdisjoint(words))
        if not (faulty := next(faults, ())):
            return dict(sorted(changes.items()))
        chosen = min(differing(after, parsed, faulty), key=lambda index: index in changes)
        changes[chosen] = parsed[chosen]


def differing(given: Labels, parsed: Sequence[str], words: Sequence[int]) -> list[int]:
    """Find which of these words have another head in a tree. Of any fault's, at least one has."""
    return [w for w in words if parse_arc(str(given[w]))[0] != parse_arc(parsed[w])[0]]
