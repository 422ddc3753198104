"""The encoder: sentences in, an embedding of unit length for each word out.

A word's input vector is the sum of its features' vectors. Two residual layers then bring in the
context: a bidirectional LSTM carries agreement over long distances, and a convolution compares each
word with its two neighbours.

Tags and source corpora have embeddings too, which are learned with the network.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.features import FeatureIndex, Featuriser
from geiton.engines.learned.network import (
    CONVOLUTION_SHAPES,
    LSTM_SHAPES,
    Backward,
    Dropout,
    Shapes,
    Weights,
    convolution,
    drop,
    lstm,
    normalise,
    residual,
)
from geiton.entities import OUTSIDE, is_iob
from geiton.kernels import Floats, Offsets, compiler, offsets_of
from geiton.kernels import encoder as kernels
from geiton.kernels.encoder import WIDTH, add_quantised_rows
from geiton.kernels.hashing import number_keys, slots_for
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.labels import is_whole
from geiton.modelfile import Contents, Parts
from geiton.vocabulary import MAX_FORMS, Batch, Words, batches, count_words, table_of
from geiton.voting import agreement, attributes

LSTM_INPUT_SIZE = 4 * WIDTH
"""A word's input vector, followed by its input to the three gates of each direction."""
WEIGHT_RANGE = (-1e4, 1e4)
"""Far wider than what training gives. A model file with a weight outside it is damaged."""
LOGIT_SCALE = 6.0
"""A logit is this times the dot product of a word's embedding and a tag's."""
OWN_SHARE = 0.2
"""The weight of a tag's own component, beside those of its attributes."""
_BITS = 6
_TOP_LEVEL = 2**_BITS - 1
_CHUNK_WORDS = 400
"""So few that a layer's inputs and outputs stay in the processor's cache."""


class Quantised(NamedTuple):
    """The features' vectors in 8 bits: row i is `levels[i] * steps[i]`.

    A new form's features are scattered over the table, so its size sets the time to read them.
    """

    levels: NDArray[np.int8]
    steps: Floats


def quantise(values: Floats) -> Quantised:
    """Round (rows, width) values to small integers, with a step for each row.

    Steps are powers of two, so quantising `levels * steps` gives the same again.
    """
    largest = np.abs(values).max(axis=1, keepdims=True, initial=1e-6)
    steps = np.ldexp(np.float32(1), np.frexp(largest)[1] - _BITS)
    return Quantised(np.rint(values / steps).clip(-_TOP_LEVEL, _TOP_LEVEL).astype(np.int8), steps)


class Encoder:
    """A trained encoder: a vector for each feature, and the network's weights."""

    def __init__(
        self,
        featuriser: Featuriser,
        feature_index: FeatureIndex,
        quantised: Quantised,
        weights: Weights,
    ) -> None:
        self.featuriser, self.feature_index = featuriser, feature_index
        self.weights = {name: compiler.aligned(value) for name, value in weights.items()}
        self.quantised = quantised
        self._form_only = not (featuriser.declared or featuriser.dense)

    @classmethod
    def shapes(cls, dense: int) -> Shapes:
        """Give the shape of each of the network's weights, by its name in a model file.

        `dense` is the length of the vectors that come from elsewhere, or 0.
        """
        out = {"out": (WIDTH, EMBEDDING_SIZE)}
        return {"dense": (dense, WIDTH), **LSTM_SHAPES, **CONVOLUTION_SHAPES, **out}

    @property
    def table(self) -> Floats:
        """The features' vectors: (features, WIDTH)."""
        return self.quantised.levels * self.quantised.steps

    def restricted(self, featuriser: Featuriser) -> Self:
        """Go on with fewer examples, and drop the spelling features that only the others had."""
        old, hashes, forms = self.featuriser, self.feature_index.hashes, featuriser.forms
        lost = old.of_spelling(sorted(old.forms - forms))
        kept = ~np.isin(hashes, np.setdiff1d(lost, old.of_spelling(sorted(forms))))
        quantised = Quantised._make(column[kept] for column in self.quantised)
        return type(self)(featuriser, FeatureIndex(hashes[kept]), quantised, self.weights)

    def encode(self, sentences: Words) -> Floats:
        """Give (words, EMBEDDING_SIZE): the embeddings of all the sentences' words, in order."""
        embeddings = np.empty((count_words(sentences), EMBEDDING_SIZE), np.float32)
        for here, _, states in self._states(sentences):
            kernels.embed(states, self.weights["out"], embeddings[here])
        return embeddings

    def _states(self, sentences: Words) -> Iterator[tuple[slice, Offsets, Floats]]:
        """Give a few sentences at a time: their words' places, their starts and the states."""
        dense = self.featuriser.dense(sentences) if self.featuriser.dense and sentences else None
        weights, done = self.weights, 0
        for batch in [sentences] if isinstance(sentences, Batch) else batches(sentences, MAX_FORMS):
            table, rows = table_of(batch, self, self._embed)  # New forms go in bulk.
            if self._form_only:
                # The LSTM's inputs are four times the size: to cache them costs more than it saves.
                numbers, firsts = number_keys(rows.astype(np.int64), slots_for(len(rows)), 0)
                table, rows = lstm_inputs(weights, table.take(rows[firsts], axis=0)), numbers
            starts = batch.offsets if isinstance(batch, Batch) else offsets_of(batch)
            for first, end in _chunks(starts.tolist()):
                offsets = starts[first : end + 1] - starts[first]
                inputs, own = table, rows[starts[first] : starts[end]]
                here = slice(done, done := done + len(own))
                if not self._form_only:
                    vectors = table.take(own, axis=0)
                    if self.featuriser.declared:
                        hashes = self.featuriser.of_words(batch[first:end])
                        rows_of_features = self.feature_index.rows(hashes)
                        add_quantised_rows(*self.quantised, rows_of_features, vectors)
                    if dense is not None:
                        vectors += _product(dense[here], weights["dense"])
                    inputs, own = lstm_inputs(weights, vectors), np.arange(len(own), dtype=np.int32)
                yield here, offsets, states_in_context(weights, inputs, own, offsets)

    def _embed(self, forms: list[str]) -> Floats:
        """Give (forms, WIDTH): the part of each word's input vector that follows from its form."""
        sums = self.featuriser.input_vectors(forms)
        rows = self.feature_index.rows(self.featuriser.of_forms(forms))
        add_quantised_rows(*self.quantised, rows, sums)
        return sums

    def save(self) -> Contents:
        levels, steps = self.quantised
        own = {"features": self.feature_index.hashes, "levels": levels, "steps": steps}
        return own | {f"weights/{name}": value for name, value in self.weights.items()}

    @classmethod
    def load(cls, parts: Parts, featuriser: Featuriser) -> Self:
        hashes = parts.array("features", np.int64, (None,), within=(1, 2**63))
        parts.require((hashes[1:] > hashes[:-1]).all(), "its features are out of order")
        levels = parts.array("levels", np.int8, (len(hashes), WIDTH))
        steps = parts.array("steps", np.float32, (len(hashes), 1), within=(0, WEIGHT_RANGE[1]))
        dense = len(parts.array("weights/dense", np.float32, (None, WIDTH)))
        parts.require(bool(dense) == bool(featuriser.dense), "its inputs do not suit its engine")
        weights = {
            name: parts.array(f"weights/{name}", np.float32, shape, within=WEIGHT_RANGE)
            for name, shape in cls.shapes(dense).items()
        }
        return cls(featuriser, FeatureIndex(hashes), Quantised(levels, steps), weights)


def _product(values: Floats, matrix: Floats) -> Floats:
    assert values.shape[1] == len(matrix)
    out = np.empty((len(values), WIDTH), np.float32)
    kernels.affine(np.ascontiguousarray(values), matrix, np.zeros(WIDTH, np.float32), out, 0)
    return out


def _chunks(starts: list[int]) -> Iterator[tuple[int, int]]:
    """Cut sentences into runs of at most _CHUNK_WORDS words, or of one sentence."""
    end = 0
    while (first := end) < len(starts) - 1:
        end = max(bisect_right(starts, starts[first] + _CHUNK_WORDS) - 1, first + 1)
        yield first, end


def initial_std(name: str, shape: tuple[int, ...]) -> float:
    """Give the standard deviation that a weight starts with."""
    is_zero = len(shape) == 1 or name.endswith("bias") or name == "dense"
    return 0 if is_zero else 0.5 / math.sqrt(shape[-2])


def contextualise(
    weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Backward]:
    """Bring the context into (words, WIDTH) input vectors, for training."""
    vectors, dropout_backward = drop(vectors, dropout)
    vectors, lstm_backward = residual(lstm, weights, vectors, offsets, dropout)
    vectors, convolution_backward = residual(convolution, weights, vectors, offsets, dropout)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        return dropout_backward(lstm_backward(convolution_backward(gradient, gradients), gradients))

    return vectors, backward


def project(
    weights: Weights, states: Floats, dropout: Dropout | None = None
) -> tuple[Floats, Backward]:
    """Turn the words' states into their embeddings."""
    last, dropout_backward = drop(states, dropout)
    embeddings, normalise_backward = normalise(last @ weights["out"], 1.0)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        gradient = normalise_backward(gradient, np.zeros_like(gradient))
        np.matmul(last.T, gradient, out=gradients["out"])
        return dropout_backward(gradient @ weights["out"].T)

    return embeddings, backward


def forward(
    weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Backward]:
    """Encode (words, WIDTH) input vectors for training. Returns embeddings and a backward pass."""
    states, context_backward = contextualise(weights, vectors, offsets, dropout)
    embeddings, backward = project(weights, states, dropout)
    return embeddings, lambda gradient, into: context_backward(backward(gradient, into), into)


def lstm_inputs(weights: Weights, vectors: Floats) -> Floats:
    """Give (words, LSTM_INPUT_SIZE): the part of `forward` that needs no context."""
    inputs = np.empty((len(vectors), LSTM_INPUT_SIZE), np.float32)
    kernels.lstm_project(vectors, weights["gates"], weights["gates.bias"], inputs)
    return inputs


def run_lstm(weights: Weights, inputs: Floats, rows: NDArray[np.int32], offsets: Offsets) -> Floats:
    """Do the rest of a residual LSTM layer, for tagging. Word i has `inputs[rows[i]]`."""
    vectors = np.empty((len(rows), WIDTH), np.float32)
    kernels.lstm_infer(inputs, rows, weights["loop"], offsets, vectors)
    return vectors


def states_in_context(
    weights: Weights, inputs: Floats, rows: NDArray[np.int32], offsets: Offsets
) -> Floats:
    """Do the rest of `contextualise`, for tagging."""
    vectors = run_lstm(weights, inputs, rows, offsets)
    kernels.add_convolution(vectors, weights["mixing"], weights["mixing.bias"], offsets)
    return vectors


def components(tag: str) -> dict[str, float]:
    """Name the attribute embeddings that a tag's is the sum of, with their weights."""
    shared = dict.fromkeys(map("=".join, attributes(tag)), LOGIT_SCALE)
    if is_iob([tag]) and tag != OUTSIDE:
        shared |= {f"|begins|{tag[0]}": LOGIT_SCALE, f"|entity|{tag[2:]}": LOGIT_SCALE}
    return shared | {f"|{tag}": LOGIT_SCALE * OWN_SHARE}


class TagEmbeddings:
    """Each tag's embedding in the encoder's space.

    It is the sum of its attributes' embeddings (the head, Case=Acc, ...) and one of its own, so
    rare tags learn from common ones, and a tag that first comes as an amendment has one too.
    """

    def __init__(self, names: Sequence[str], vectors: Floats, tags: Sequence[str]) -> None:
        self.of_attributes = dict(zip(names, vectors, strict=True))
        self._vectors, self._tags = vectors, tags

    @cached_property
    def _of_tags(self) -> Floats:
        return np.stack([self._compose(tag) for tag in self._tags])

    def with_tags(self, tags: Sequence[str]) -> Self:
        return type(self)(list(self.of_attributes), self._vectors, tags)

    def of(self, labels: Sequence[str]) -> Floats:
        """Give (labels, EMBEDDING_SIZE). A partial label gets the mean of the tags that fit it."""
        found = np.array(list(map(self._compose, labels)), np.float32).reshape(-1, EMBEDDING_SIZE)
        partial = [number for number, label in enumerate(labels) if not is_whole(label)]
        fitting = agreement([labels[number] for number in partial], self._tags)
        for number, fits in zip(partial, fitting, strict=True):
            if fits.any():
                found[number] = self._of_tags[fits].mean(axis=0)
        return found

    def _compose(self, tag: str) -> Floats:
        total = np.zeros(EMBEDDING_SIZE, np.float32)
        for name, weight in components(tag).items():
            if name in self.of_attributes:
                total += weight * self.of_attributes[name]
        return total

    def save(self) -> Contents:
        return {"attributes": list(self.of_attributes), "directions": self._vectors}

    @classmethod
    def load(cls, parts: Parts, tags: Sequence[str]) -> Self:
        names = parts.json("attributes", list[str])
        shape = (len(names), EMBEDDING_SIZE)
        vectors = parts.array("directions", np.float32, shape, within=WEIGHT_RANGE)
        return cls(names, vectors, tags)


class SourceEmbeddings:
    """An embedding for each corpus that the encoder learns from (Stymne et al., 2018).

    It is added to every word of that corpus, so one encoder can follow several sets of conventions.
    The key is a base's name, or None for the user's corpus, whose embedding new text gets too.
    A model with no base has none.
    """

    def __init__(self, names: Sequence[str | None], vectors: Floats) -> None:
        self._vectors = vectors
        self._by_name = dict(zip(names, vectors, strict=True))

    def __len__(self) -> int:
        return len(self._by_name)

    def __contains__(self, name: str | None) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str | None) -> Floats:
        """A new name gets the user's embedding, so a model that becomes a base keeps its own."""
        own = self._by_name.get(None, np.zeros(WIDTH, np.float32))
        embedding: Floats = self._by_name.get(name, own)
        return embedding

    def save(self) -> Contents:
        return {"sources": list(self._by_name), "source-embeddings": self._vectors} if self else {}

    @classmethod
    def load(cls, parts: Parts) -> Self:
        if "sources" not in parts:
            return cls([], np.empty((0, WIDTH), np.float32))
        names = parts.json("sources", list[str | None])
        shape = (len(set(names)), WIDTH)
        parts.require(shape[0] == len(names), "it names a base twice")
        return cls(names, parts.array("source-embeddings", np.float32, shape, within=WEIGHT_RANGE))
