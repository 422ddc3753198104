"""The parser: an encoder with further layers, which choose each word's head and embed the arcs.

The encoder's own embedding, which learns the parts of speech on the side, is added to its states.
More LSTM layers follow. From their states, `geiton.kernels.arcs` scores the heads, and an arc's
embedding is a projection of its two words' vectors and their product (Ouchi et al., 2021).
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import NO_HEAD
from geiton.engines.learned.encoder import Encoder, lstm_inputs, run_lstm
from geiton.engines.learned.network import (
    LSTM_SHAPES,
    Backward,
    Dropout,
    Shapes,
    Weights,
    drop,
    linear,
    lstm,
    normalise,
    residual,
)
from geiton.kernels import Floats, Offsets
from geiton.kernels.arcs import COUNTS, FARTHEST, head_gradients, head_probabilities, scatter_rows
from geiton.kernels.encoder import WIDTH, embed
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.kernels.trees import choose_heads, favour_projective
from geiton.vocabulary import Words, count_words

Heads = NDArray[np.int32]
"""Counted from 1 in a word's sentence, with 0 for the root, or NO_HEAD."""

LAYERS = ("second/", "third/")
HEAD_SIZE = 48
ARC_SIZE = 64
"""The lengths of a word's vectors for choosing heads, and for embedding arcs."""
LEAST_RUNNER_UP = 0.05
"""The probability from which a word's second-best head is worth a vote on its relation."""
_FEED_SCALE = np.float32(math.sqrt(EMBEDDING_SIZE))
BIAS_SCALE = np.float32(4)
"""Some biases are this times their weights, so they learn so much faster."""


class Parsed(NamedTuple):
    """The first three fields of `geiton.engines.base.Arcs`, and the arcs' embeddings."""

    word: NDArray[np.int64]
    head: Heads
    chance: Floats
    embeddings: Floats


class Parser(Encoder):
    """A trained parser. A word's embedding is that of the arc which leads to it."""

    @classmethod
    def shapes(cls, dense: int) -> Shapes:
        shapes = super().shapes(dense)
        shapes |= {layer + name: shape for layer in LAYERS for name, shape in LSTM_SHAPES.items()}
        matrices = {
            "feed": (EMBEDDING_SIZE, WIDTH),
            "roles": (WIDTH, 2 * HEAD_SIZE),
            "bilinear": (HEAD_SIZE, HEAD_SIZE),
            "counts": (WIDTH, COUNTS),
            "costs": (WIDTH, 2 * COUNTS + 1),
            "ends": (WIDTH, 2 * ARC_SIZE),
            "arc": (3 * ARC_SIZE, EMBEDDING_SIZE),
        }
        return {
            **shapes,
            **matrices,
            **{f"{name}.bias": shape[1:] for name, shape in matrices.items()},
            "distance.bias": (2 * FARTHEST + 1,),
            "length.bias": (2 * FARTHEST + 1, EMBEDDING_SIZE),
            "crossing": (1,),
        }

    def encode(self, sentences: Words, heads: Heads | None = None) -> Floats:
        """Embed each word's arc from the given head, or else from the one that it chooses."""
        words = count_words(sentences)
        if heads is None:
            return self.parse(sentences, np.full(words, NO_HEAD, np.int32)).embeddings[:words]
        embeddings = np.empty((words, EMBEDDING_SIZE), np.float32)
        for here, offsets, states in self._upper_states(sentences):
            everyone = np.arange(len(states), dtype=np.int32)
            embeddings[here] = embed_arcs(self.weights, states, offsets, everyone, heads[here])[0]
        return embeddings

    def parse(self, sentences: Words, given: Heads) -> Parsed:
        """Give each word's arc in the best tree that keeps the `given` heads, then runners-up."""
        nothing = np.empty((0, EMBEDDING_SIZE), np.float32)
        chosen = [Parsed(np.empty(0, np.int64), given[:0], np.empty(0, np.float32), nothing)]
        others = []
        for here, offsets, states in self._upper_states(sentences):
            heads, chances = self._choose(states, offsets, given[here])
            rank, word = np.nonzero((chances >= [0, LEAST_RUNNER_UP]).T)
            head = heads[word, rank]
            embeddings = embed_arcs(self.weights, states, offsets, word.astype(np.int32), head)[0]
            found = word + here.start, head, chances[word, rank], embeddings
            chosen.append(Parsed._make(column[: len(states)] for column in found))
            others.append(Parsed._make(column[len(states) :] for column in found))
        return Parsed._make(map(np.concatenate, zip(*chosen, *others, strict=True)))

    def _choose(self, states: Floats, offsets: Offsets, given: Heads) -> tuple[Heads, Floats]:
        probabilities = score_heads(self.weights, states, offsets)[0]
        if len(known := np.flatnonzero(given != NO_HEAD)):
            starts, sizes = rows_of(offsets)
            probabilities[np.repeat(given != NO_HEAD, sizes)] = 0
            probabilities[starts[known] + given[known]] = 1
        crossing = crossing_factor(self.weights).repeat(len(offsets) - 1)
        favour_projective(probabilities, offsets, crossing)
        heads, chances = np.empty((len(states), 2), np.int32), np.empty((len(states), 2), "f4")
        choose_heads(probabilities, offsets, given, heads, chances)
        return heads, chances

    def _upper_states(self, sentences: Words) -> Iterator[tuple[slice, Offsets, Floats]]:
        """Do as `deepen`, by the shorter way of tagging."""
        for here, offsets, states in self._states(sentences):
            tags = np.empty((len(states), EMBEDDING_SIZE), np.float32)
            embed(states, self.weights["out"], tags)
            states += linear(self.weights, "feed", tags * _FEED_SCALE)[0]
            everyone = np.arange(len(states), dtype=np.int32)
            for layer in LAYERS:
                own = _under(self.weights, layer)
                states = run_lstm(own, lstm_inputs(own, states), everyone, offsets)
            yield here, offsets, normalise(states, math.sqrt(WIDTH))[0]


def crossing_factor(weights: Weights) -> Floats:
    """Give (1,): how much a tree with crossing arcs counts, beside one with none. It is learned."""
    factor: Floats = 1 / (
        1 + np.exp(np.maximum(np.minimum(-weights["crossing"] * BIAS_SCALE, 15), -15))
    )
    return factor


def rows_of(offsets: Offsets) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Give where each word's row of head scores starts, and its length."""
    lengths = np.diff(offsets)
    sizes = np.repeat(lengths + 1, lengths)
    return np.cumsum(sizes) - sizes, sizes


def _under(weights: Weights, layer: str) -> Weights:
    return {name: weights[layer + name] for name in LSTM_SHAPES}


def deepen(
    weights: Weights, states: Floats, tags: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Callable[[Floats, Weights], tuple[Floats, Floats]]]:
    """Go from the encoder's states and its embeddings, `tags`, to the parser's states."""
    fed, feed_backward = linear(weights, "feed", tags * _FEED_SCALE)
    states, steps = states + fed, []
    for layer in LAYERS:
        states, step = residual(lstm, _under(weights, layer), states, offsets, dropout)
        steps.append((layer, step))
    states, normalise_backward = normalise(states, math.sqrt(WIDTH))
    states, dropout_backward = drop(states, dropout)

    def backward(gradient: Floats, gradients: Weights) -> tuple[Floats, Floats]:
        gradient = normalise_backward(dropout_backward(gradient), np.zeros_like(gradient))
        for layer, step in reversed(steps):
            gradient = step(gradient, _under(gradients, layer))
        return gradient, feed_backward(gradient, gradients) * _FEED_SCALE

    return states, backward


def _two_roles(
    weights: Weights, name: str, states: Floats, dropout: Dropout | None
) -> tuple[Floats, Floats, Callable[[Floats, Floats, Weights], Floats]]:
    """Give each word's vector as a dependent and as a head."""
    both, linear_backward = linear(weights, name, states)
    both, dropout_backward = drop(np.maximum(both, 0, out=both), dropout)

    def backward(as_dependent: Floats, as_head: Floats, gradients: Weights) -> Floats:
        gradient = dropout_backward(np.concatenate([as_dependent, as_head], axis=1))
        gradient *= both > 0
        return linear_backward(gradient, gradients)

    half = both.shape[1] // 2
    return both[:, :half], both[:, half:].copy(), backward


def score_heads(
    weights: Weights, states: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Backward]:
    """Give each word's probabilities of its heads. The backward pass takes the scores' gradient."""
    dependents, heads, roles_backward = _two_roles(weights, "roles", states, dropout)
    dependents, bilinear_backward = linear(weights, "bilinear", dependents)
    logits, counts_backward = linear(weights, "counts", states)
    counts: Floats = (np.tanh((logits - 1) / 2) + 1) / np.float32(2)  # A sigmoid that starts low.
    costs, costs_backward = linear(weights, "costs", states)
    inputs = dependents, heads, counts, costs, weights["distance.bias"] * BIAS_SCALE
    lengths = offsets[1:] - offsets[:-1]
    probabilities = np.empty(lengths @ (lengths + 1), np.float32)
    head_probabilities(*inputs, offsets, probabilities)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        d_dependents, d_heads, d_counts, d_costs, d_distances = map(np.zeros_like, inputs)
        into = d_dependents, d_heads, d_counts, d_costs, d_distances
        head_gradients(inputs, offsets, gradient, into)
        gradients["distance.bias"][:] = d_distances * BIAS_SCALE
        total = roles_backward(bilinear_backward(d_dependents, gradients), d_heads, gradients)
        total += counts_backward(d_counts * counts * (1 - counts), gradients)
        total += costs_backward(d_costs, gradients)
        return total

    return probabilities, backward


def embed_arcs(
    weights: Weights,
    states: Floats,
    offsets: Offsets,
    words: NDArray[np.int32],
    heads: Heads,
    dropout: Dropout | None = None,
) -> tuple[Floats, Backward]:
    """Embed the arc to each of `words` from its head. The root's vector is all zeros."""
    as_dependent, as_head, roles_backward = _two_roles(weights, "ends", states, dropout)
    first = offsets[:-1].astype(np.int32).repeat(offsets[1:] - offsets[:-1])[words]
    places = np.where(heads > 0, first + heads - 1, -1)
    lengths = np.minimum(np.maximum(places - words, -FARTHEST), FARTHEST) * (heads > 0) + FARTHEST
    dependent, head = as_dependent[words], as_head.take(places, axis=0)
    head[places < 0] = 0
    joined = np.concatenate([dependent, head, dependent * head], axis=1)
    raw, linear_backward = linear(weights, "arc", joined)
    embeddings, normalise_backward = normalise(raw + weights["length.bias"][lengths], 1.0)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        gradient = normalise_backward(gradient, np.zeros_like(gradient))
        gradients["length.bias"][:] = 0
        scatter_rows(gradient, lengths, gradients["length.bias"])
        d_dependent, d_head, d_product = np.split(linear_backward(gradient, gradients), 3, axis=1)
        into = np.zeros((2, *as_head.shape), np.float32)
        scatter_rows(d_dependent + d_product * head, words, into[0])
        scatter_rows(d_head + d_product * dependent, places, into[1])
        return roles_backward(into[0], into[1], gradients)

    return embeddings, backward
