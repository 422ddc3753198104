"""Train the encoder on a corpus."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.engines.learned import kernels, network
from geiton.engines.learned.encoder import Encoder, Reader, quantise
from geiton.engines.learned.hashing import NO_FEATURE, Vocabulary
from geiton.engines.learned.kernels import Floats, Offsets
from geiton.engines.learned.objective import Objective
from geiton.features.extraction import encode
from geiton.progress import Progress

RATE = 0.004
TABLE_RATE = 0.15
ENERGY = 1e-4
DECAY = 0.02
DROPOUT = 0.25
FEATURE_DROPOUT = 0.15
HIDING = 1.0
CAPITALS = 0.02
BATCH = 400
INIT = 0.03
_NOISE = 1 << 20


class Lessons:
    """A corpus as arrays of features, served in shuffled batches with some features hidden."""

    def __init__(self, examples: Examples, reader: Reader, weight: Floats) -> None:
        lengths = np.array([len(words) for words in examples.words])
        starts = np.cumsum(lengths) - lengths
        useful = np.add.reduceat(weight, starts) > 0
        sentences = [words for words, keep in zip(examples.words, useful, strict=True) if keep]
        self.words = np.flatnonzero(np.repeat(useful, lengths))
        """Each word's place in the whole corpus, which may have sentences that teach nothing."""
        self.lengths = lengths[useful]
        self.starts = np.cumsum(self.lengths) - self.lengths
        forms, self._form = encode(form for words in sentences for form in words)
        own, declared = reader.of_forms(forms), reader.of_words(sentences)
        capitals = reader.of_forms([reader.in_capitals(form) for form in forms])
        hashes = np.unique(np.concatenate([own.ravel(), capitals[:, 2], declared.ravel()]))
        self.vocabulary = Vocabulary(hashes[hashes != NO_FEATURE])
        self._rows = self.vocabulary.rows(np.concatenate([own, capitals]))
        self._declared = self.vocabulary.rows(declared)
        self.dense = reader.dense(sentences) if reader.dense else None

        # A form that is hidden loses the features that no other form has, as an unknown word would.
        rows = self._rows[: len(forms)]
        _, kind = np.unique(own[:, 0], return_inverse=True)
        first = np.unique(kind, return_index=True)[1]
        lone = np.bincount(rows[first].ravel() + 1, minlength=len(hashes) + 1) <= 1
        lone[self._rows[:, 2] + 1] = False
        self._hidden_rows = np.where(lone[self._rows + 1], np.int32(-1), self._rows)
        self._hiding = HIDING / (HIDING + np.bincount(kind[self._form])[kind])

    def batches(
        self, size: int, rng: np.random.Generator
    ) -> Iterator[tuple[NDArray[np.int64], Offsets, NDArray[np.int32]]]:
        """Make one pass: each batch's words, its sentences' offsets, and its feature rows."""
        order = rng.permutation(len(self.lengths))
        ends = np.cumsum(self.lengths[order])
        count = math.ceil(ends[-1] / size)
        cuts = np.unique(np.searchsorted(ends, np.arange(1, count) * ends[-1] / count))
        for chosen in np.split(order, cuts[cuts > 0]):
            lengths = self.lengths[chosen]
            offsets = np.append(0, np.cumsum(lengths))
            words = np.repeat(self.starts[chosen] - offsets[:-1], lengths) + np.arange(offsets[-1])
            forms = self._form[words]
            hidden = rng.random(len(words)) < self._hiding[forms]
            forms = forms + len(self._hiding) * np.repeat(
                rng.random(len(chosen)) < CAPITALS, lengths
            )
            rows = np.where(hidden[:, None], self._hidden_rows[forms], self._rows[forms])
            rows = np.hstack([rows, self._declared[words]])
            rows[rng.random(rows.shape, np.float32) < FEATURE_DROPOUT] = -1
            yield words, offsets, rows


class Trained(NamedTuple):
    """An encoder, and what else more training would start from."""

    encoder: Encoder
    directions: Mapping[str, Floats]
    energy: Floats


class _Noise:
    """Dropout masks, cut at random from one long draw: drawing each anew would cost far more."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self._rng, self._rate = rng, rate
        self._pool = np.empty(0, np.float32)

    def __call__(self, shape: tuple[int, ...]) -> Floats:
        size = math.prod(shape)
        if len(self._pool) < 2 * size:
            kept = self._rng.random(4 * size, np.float32) >= self._rate
            self._pool = kept / np.float32(1 - self._rate)
        start = self._rng.integers(len(self._pool) - size)
        return self._pool[start : start + size].reshape(shape)


def _views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}


def train(
    examples: Examples,
    reader: Reader,
    *,
    passes: int | None,
    effort: float,
    seed: int,
    progress: Progress,
    start: Trained | None = None,
) -> Trained:
    """Train from scratch, or on from `start`, for `effort` times the usual passes."""
    rng = np.random.default_rng(seed)
    objective = Objective(examples)
    lessons = Lessons(examples, reader, objective.weight)
    shapes = network.shapes(0 if lessons.dense is None else lessons.dense.shape[1])
    shapes["directions"] = (len(objective.names), network.POINT)
    flat, gradient, mean, square = np.zeros((4, sum(map(math.prod, shapes.values()))), np.float32)
    weights, slopes = _views(flat, shapes), _views(gradient, shapes)
    for name, shape in shapes.items():
        weights[name][:] = network.initial(shape, name, rng)
    weights["directions"][:] = rng.standard_normal(shapes["directions"], np.float32) * INIT
    table = np.zeros((len(lessons.vocabulary), network.WIDTH), np.float32)
    energy = np.full(len(table), ENERGY, np.float32)
    if start:
        for name, value in start.encoder.weights.items():
            weights[name][:] = value
        for name, direction in zip(objective.names, weights["directions"], strict=True):
            direction[:] = start.directions.get(name, direction)
        rows = lessons.vocabulary.rows(start.encoder.vocabulary.hashes)
        table[rows[rows >= 0]] = start.encoder.table[rows >= 0]
        energy[rows[rows >= 0]] = start.energy[rows >= 0]
    else:
        table[:] = rng.standard_normal(table.shape, np.float32) * 0.01

    words = len(lessons.words)
    passes = math.ceil(effort * (passes or min(max(24 * (40_000 / words) ** 0.25, 10), 80)))
    size = int(min(max(BATCH * (words / 40_000) ** 0.5, 50), BATCH))
    dropout, step, done = _Noise(DROPOUT, rng), 0, 0
    for _ in range(passes):
        for batch, offsets, rows in lessons.batches(size, rng):
            if step % 16 == 0:
                progress(done / (passes * words), "training")
            vectors = np.zeros((len(batch), network.WIDTH), np.float32)
            kernels.add_rows(table, rows, vectors)
            if lessons.dense is not None:
                outside = lessons.dense[batch] * dropout((len(batch), lessons.dense.shape[1]))
                vectors += outside @ weights["dense"]
            points, back = network.encode(weights, vectors, offsets, dropout)
            slope, slopes["directions"][:] = objective.slopes(
                points, lessons.words[batch], weights["directions"]
            )
            slope = back(slope, slopes)
            if lessons.dense is not None:
                np.matmul(outside.T, slope, out=slopes["dense"])
            step += 1
            pace = min(step / 20, 1) * (1 - done / (passes * words)) * (0.5 if start else 1)
            done += len(batch)
            kernels.update_rows(table, energy, rows, slope, TABLE_RATE * pace)
            unbiased = math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            kernels.adam(flat, gradient, mean, square, RATE * pace * unbiased, RATE * pace * DECAY)
    directions = dict(zip(objective.names, weights.pop("directions").copy(), strict=True))
    levels, steps = quantise(table)
    kept = {name: value.copy() for name, value in weights.items()}
    return Trained(Encoder(reader, lessons.vocabulary, levels * steps, kept), directions, energy)
