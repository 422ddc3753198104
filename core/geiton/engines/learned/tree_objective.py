"""The parser's loss: the likelihood of the heads, of the relations and of the parts of speech."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import NO_HEAD, Examples
from geiton.engines.learned.batches import TrainingBatch
from geiton.engines.learned.encoder import contextualise, project
from geiton.engines.learned.network import Dropout, Weights
from geiton.engines.learned.objective import GUESS_WEIGHT, Objective
from geiton.engines.learned.parser import (
    BIAS_SCALE,
    crossing_factor,
    deepen,
    embed_arcs,
    rows_of,
    score_heads,
)
from geiton.kernels import Floats, Offsets, offsets_of
from geiton.kernels.trees import LONGEST_PROJECTIVE, favour_projective
from geiton.labels import NOTHING
from geiton.trees import parse_arc


class TreeObjective:
    """Learns from whole trees, from single arcs and from a teacher's guesses.

    Like `Objective`, it has `tags`, which are the relations, and `names` and `weight`.
    """

    def __init__(self, examples: Examples) -> None:
        offsets = offsets_of(examples.words)
        self._heads = np.full((offsets[-1], 2), NO_HEAD, np.int32)
        """(words, 2): a word's head, and a teacher's second guess."""
        self._shares = np.zeros((offsets[-1], 2), np.float32)
        examples = self._take_guesses(examples)
        self._heads[examples.position, 0], self._shares[examples.position] = examples.heads, (1, 0)
        self.weight: Floats = self._shares.sum(axis=1)
        self._is_whole, self._crosses = _kinds_of_tree(self._heads[:, 0], self.weight, offsets)

        tagged = examples.by_tag()
        self._relations, self._parts_of_speech = Objective(examples), Objective(tagged)
        is_untagged = (np.array(tagged.labels) == NOTHING)[tagged.label]
        self._parts_of_speech.weight[tagged.position[is_untagged]] = 0
        self.tags = self._relations.tags
        # No label has a tab, so these cannot be taken for the relations' names.
        self.names = [*self._relations.names, *(f"\t{n}" for n in self._parts_of_speech.names)]

    def _take_guesses(self, examples: Examples) -> Examples:
        """Note the teacher's heads, and leave it only the relations of each word's best head."""
        if (guesses := examples.guesses) is None:
            return examples
        arcs = list(map(parse_arc, guesses.tags))
        heads = np.array([*(head for head, _ in arcs), NO_HEAD], np.int32)[guesses.candidates]
        is_best = heads == heads[:, :1]
        best = guesses.probabilities * is_best
        others = guesses.probabilities - best
        shares = np.column_stack([best.sum(axis=1), others.sum(axis=1)])
        shares[shares.sum(axis=1) == 0, 0] = 1
        first = np.float32(GUESS_WEIGHT) * shares[:, 0] / shares.sum(axis=1)
        first = np.rint(first * 1024) / 1024  # So that the two add up exactly.
        here = slice(len(heads))  # The bases' words follow.
        self._heads[here, 0] = heads[:, 0]
        self._heads[here, 1] = heads[np.arange(len(heads)), others.argmax(axis=1)]
        self._shares[here] = np.column_stack([first, GUESS_WEIGHT - first])
        self._shares[self._heads == NO_HEAD] = 0
        relations = tuple(relation for _, relation in arcs)
        return replace(examples, guesses=replace(guesses, tags=relations, probabilities=best))

    def backpropagate(
        self,
        weights: Weights,
        gradients: Weights,
        vectors: Floats,
        batch: TrainingBatch,
        dropout: Dropout | None,
    ) -> Floats:
        """Fill in the weights' `gradients` for one batch, and give that of its input `vectors`."""
        words, offsets, cut = batch.words, batch.offsets, len(self._relations.names)
        lower, context_backward = contextualise(weights, vectors, offsets, dropout)
        tags, tags_backward = project(weights, lower, dropout)
        states, states_backward = deepen(weights, lower, tags, offsets, dropout)
        chances, heads_backward = score_heads(weights, states, offsets, dropout)
        everyone, heads = np.arange(len(words), dtype=np.int32), self._heads[words, 0]
        arcs, arcs_backward = embed_arcs(weights, states, offsets, everyone, heads, dropout)

        attributes, d_attributes = weights["attributes"], gradients["attributes"]
        d_arcs, d_attributes[:cut] = self._relations.gradients(arcs, words, attributes[:cut])
        d_tags, d_attributes[cut:] = self._parts_of_speech.gradients(tags, words, attributes[cut:])
        gradient = heads_backward(self._of_scores(chances, batch, weights, gradients), gradients)
        gradient += arcs_backward(d_arcs, gradients)
        gradient, d_fed = states_backward(gradient, gradients)
        gradient += tags_backward(d_tags + d_fed, gradients)
        return context_backward(gradient, gradients)

    def _of_scores(
        self, chances: Floats, batch: TrainingBatch, weights: Weights, gradients: Weights
    ) -> Floats:
        """Turn the heads' probabilities into the gradient of their scores.

        A whole tree is learned as one choice, like a conditional random field's. Other arcs are
        learned singly.
        """
        firsts, factor = batch.words[batch.offsets[:-1]], crossing_factor(weights)
        is_whole = self._is_whole[firsts]
        crossing = np.where(is_whole, factor, np.float32(1))
        favour_projective(chances, batch.offsets, crossing)
        excess = (crossing - self._crosses[firsts]) @ (self.weight[firsts] * is_whole)
        gradients["crossing"][:] = excess * (1 - factor) * BIAS_SCALE
        starts, sizes = rows_of(batch.offsets)
        chances *= np.repeat(self.weight[batch.words], sizes)
        for heads, shares in zip(
            self._heads[batch.words].T, self._shares[batch.words].T, strict=True
        ):
            chances[starts + heads.clip(0)] -= shares
        return chances


def _kinds_of_tree(
    heads: NDArray[np.int32], weight: Floats, offsets: Offsets
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark, at each sentence's first word, whether it is learned whole and whether arcs cross."""
    is_whole, crosses = np.zeros((2, len(heads)), np.bool_)
    for first, end in pairwise(offsets.tolist()):
        if (
            end - first <= LONGEST_PROJECTIVE
            and 0 < weight[first:end].min() == weight[first:end].max()
        ):
            own, words = heads[first:end], np.arange(1, end - first + 1)
            left, right = np.minimum(own, words)[:, None], np.maximum(own, words)[:, None]
            is_whole[first] = True
            crosses[first] = ((left < left.T) & (right > left.T) & (right < right.T)).any()
    return is_whole, crosses
