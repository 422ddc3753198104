"""A trained encoder: sentences in, an embedding for each word out."""

from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Words, batches
from geiton.engines.learned import kernels, network
from geiton.engines.learned.hashing import Vocabulary
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.reader import Featuriser
from geiton.runtime import simd
from geiton.runtime.caches import FormCache
from geiton.runtime.modelfile import Contents, Parts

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


class Encoder:
    """A vector for each feature, and the network that reads their sums in context."""

    def __init__(
        self,
        reader: Featuriser,
        vocabulary: Vocabulary,
        table: Floats | Quantised,
        weights: network.Weights,
    ) -> None:
        self.reader, self.vocabulary = reader, vocabulary
        self.weights = {name: simd.aligned(value) for name, value in weights.items()}
        self.quantised = table if isinstance(table, Quantised) else quantise(table)
        self._plain = not (reader.declared or reader.dense)
        self._by_form = FormCache(self._embed)

    @property
    def table(self) -> Floats:
        return self.quantised.levels * self.quantised.steps

    def encode(self, sentences: Words) -> Floats:
        """Give (words, EMBEDDING_SIZE), of unit length."""
        outside = self.reader.dense(sentences) if self.reader.dense and sentences else None
        embeddings = np.empty((sum(map(len, sentences)), network.EMBEDDING_SIZE), np.float32)
        width, end = network.LSTM_INPUT_SIZE if self._plain else network.WIDTH, 0
        for chunk, packed in self._chunks(sentences):
            own = np.frombuffer(packed, np.float32).reshape(-1, width)
            here = slice(end, end := end + len(own))
            if self.reader.declared:
                rows = self.vocabulary.rows(self.reader.of_words(chunk))
                kernels.add_quantised_rows(*self.quantised, rows, own)
            if outside is not None:
                own += outside[here] @ self.weights["dense"]
            inputs = own if self._plain else network.lstm_inputs(self.weights, own)
            offsets = np.array([0, *accumulate(map(len, chunk))], np.int64)
            embeddings[here] = network.encode_in_context(self.weights, inputs, offsets)
        return embeddings

    def _chunks(self, sentences: Words) -> Iterator[tuple[Words, bytearray]]:
        """Give a few sentences at a time, with their forms' vectors. New forms go in bulk."""
        for batch in batches(sentences):
            vectors, end = self._by_form(list(chain.from_iterable(batch))), 0
            for chunk in batches(batch, _CHUNK_WORDS):
                yield chunk, bytearray().join(vectors[end : (end := end + sum(map(len, chunk)))])

    def _embed(self, forms: list[str]) -> list[bytes]:
        """Sum each form's features, and go on to its LSTM inputs if nothing else is added.

        Bytes, because joining them is the quickest way to a matrix.
        """
        sums = self.reader.input_vectors(forms)
        rows = self.vocabulary.rows(self.reader.of_forms(forms))
        kernels.add_quantised_rows(*self.quantised, rows, sums)
        vectors = network.lstm_inputs(self.weights, sums) if self._plain else sums
        packed: list[bytes] = vectors.view(f"V{vectors.strides[0]}").ravel().tolist()
        return packed

    def save(self) -> Contents:
        levels, steps = self.quantised
        own = {"features": self.vocabulary.hashes, "levels": levels, "steps": steps}
        return own | {f"weights/{name}": value for name, value in self.weights.items()}

    @classmethod
    def load(cls, parts: Parts, reader: Featuriser) -> Self:
        hashes = parts.array("features", np.int64, (None,), within=(1, 2**63))
        parts.require((np.diff(hashes) > 0).all(), "its features are out of order")
        levels = parts.array("levels", np.int8, (len(hashes), network.WIDTH))
        steps = parts.array(
            "steps", np.float32, (len(hashes), 1), within=(0, network.LARGEST_WEIGHT)
        )
        dense = len(parts.array("weights/dense", np.float32, (None, network.WIDTH)))
        parts.require(bool(dense) == bool(reader.dense), "its inputs do not suit its engine")
        bounds = (-network.LARGEST_WEIGHT, network.LARGEST_WEIGHT)
        weights = {
            name: parts.array(f"weights/{name}", np.float32, shape, within=bounds)
            for name, shape in network.shapes(dense).items()
        }
        return cls(reader, Vocabulary(hashes), Quantised(levels, steps), weights)


def quantise(values: Floats) -> Quantised:
    """Give small integers and each row's step, whose product is nearly `values`.

    Steps are powers of two, so that doing this to the product gives the same again.
    """
    largest = np.abs(values).max(axis=1, keepdims=True, initial=1e-6)
    steps = np.ldexp(np.float32(1), np.frexp(largest)[1] - _BITS)
    return Quantised(np.rint(values / steps).clip(-_TOP_LEVEL, _TOP_LEVEL).astype(np.int8), steps)
