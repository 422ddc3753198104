"""Train the encoder on a corpus."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geiton.engines.base import Examples
from geiton.engines.learned import kernels, network
from geiton.engines.learned.directions import Directions
from geiton.engines.learned.encoder import Encoder, quantise
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.lessons import Batch, Lessons
from geiton.engines.learned.objective import Objective
from geiton.engines.learned.reader import Reader
from geiton.labels.entities import is_iob
from geiton.runtime.progress import Progress

RATE = 0.003
TABLE_RATE = 0.03
WEIGHT_DECAY = 0.02
DROPOUT = 0.2
NUDGE = 0.1
"""How far a word's vector is moved against its tag, as a share of its length."""
PASSES = 12
BATCH_WORDS = 400
USUAL_WORDS = 40_000
"""The size of corpus that gets PASSES and BATCH_WORDS. A smaller one gets more, smaller steps."""
_WARM_UP_STEPS = 20
_FIRST_ENERGY = 1e-4
_STEPS_PER_REPORT = 16
_FIRST_SPREAD = np.float32(0.05)
_FIRST_PART_SPREAD = 0.03
_RESUMED_PACE = 0.5


class Trained(NamedTuple):
    encoder: Encoder
    directions: Directions
    energy: Floats
    """(features,): how much each has been taught, which further training starts from."""


class _Dropout:
    """Masks, cut at random from one long draw: drawing each anew would cost far more."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._pool = np.empty(0, np.float32)

    def __call__(self, shape: tuple[int, ...]) -> Floats:
        size = math.prod(shape)
        if len(self._pool) <= 2 * size:
            kept = self._rng.random(4 * size + 1, np.float32) >= DROPOUT
            self._pool = np.divide(kept, 1 - DROPOUT, dtype=np.float32)
        start = self._rng.integers(len(self._pool) - size)
        return self._pool[start : start + size].reshape(shape)


class Learner:
    """The weights in training: Adam for the network, AdaGrad for the features' vectors."""

    def __init__(self, lessons: Lessons, objective: Objective, rng: np.random.Generator) -> None:
        self._vocabulary, self._objective, self._dropout = (
            lessons.vocabulary,
            objective,
            _Dropout(rng),
        )
        shapes = network.shapes(lessons.dense.shape[1])
        shapes["parts"] = (len(objective.names), network.POINT)
        size = sum(map(math.prod, shapes.values()))
        self._flat, self._gradient, self._mean, self._square = np.zeros((4, size), np.float32)
        self.weights, self._slopes = _views(self._flat, shapes), _views(self._gradient, shapes)
        for name, shape in shapes.items():
            spread = _FIRST_PART_SPREAD if name == "parts" else network.initial_spread(name, shape)
            self.weights[name][:] = rng.standard_normal(shape, np.float32) * spread
        self._table = rng.standard_normal((len(self._vocabulary), network.WIDTH), np.float32)
        self._table *= _FIRST_SPREAD
        self._energy = np.full(len(self._table), _FIRST_ENERGY, np.float32)
        self._worst_way = np.zeros((len(objective.weight), network.WIDTH), np.int8)
        self.steps = 0

    def resume(self, earlier: Trained) -> None:
        """Take over all that was learned before, on a corpus with fewer features and tags."""
        for name, value in earlier.encoder.weights.items():
            self.weights[name][:] = value
        for name, part in zip(self._objective.names, self.weights["parts"], strict=True):
            part[:] = earlier.directions.parts.get(name, part)
        rows = self._vocabulary.rows(earlier.encoder.vocabulary.hashes)
        self._table[rows[rows >= 0]] = earlier.encoder.table[rows >= 0]
        self._energy[rows[rows >= 0]] = earlier.energy[rows >= 0]

    def step(self, batch: Batch, pace: float) -> None:
        vectors = np.zeros((len(batch.words), network.WIDTH), np.float32)
        kernels.add_rows(self._table, batch.rows, vectors)
        if batch.dense.size:
            dense = batch.dense * self._dropout(batch.dense.shape)
            vectors += dense @ self.weights["dense"]
        # Adversarial training (Miyato et al., 2017) for free: the way that hurt each word most
        # when it was last seen is still nearly the worst.
        vectors += self._worst_way[batch.words] * (_lengths(vectors) * np.float32(NUDGE / 127))
        points, back = network.encode(self.weights, vectors, batch.offsets, self._dropout)
        slope, for_parts = self._objective.slopes(points, batch.words, self.weights["parts"])
        self._slopes["parts"][:] = for_parts
        slope = back(slope, self._slopes)
        self._worst_way[batch.words] = np.rint(slope * (127 / (_lengths(slope) + 1e-12)))
        if batch.dense.size:
            np.matmul(dense.T, slope, out=self._slopes["dense"])
        self.steps += 1
        pace *= min(self.steps / _WARM_UP_STEPS, 1)
        kernels.update_rows(self._table, self._energy, batch.rows, slope, TABLE_RATE * pace)
        moments = self._mean, self._square, self.steps
        kernels.adam(self._flat, self._gradient, *moments, RATE * pace, WEIGHT_DECAY)

    def finish(self, reader: Reader) -> Trained:
        weights = {name: value.copy() for name, value in self.weights.items()}
        directions = Directions(self._objective.names, weights.pop("parts"), self._objective.tags)
        # Rounded now as the model file will round it, so that a loaded tagger is this very one.
        np.multiply(*quantise(self._table), out=self._table)
        encoder = Encoder(reader, self._vocabulary, self._table, weights)
        return Trained(encoder, directions, self._energy)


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
    """Train from scratch, or on from `start`, for `effort` times the passes."""
    rng = np.random.default_rng([seed, start is not None])
    objective = Objective(examples)
    lessons = Lessons(examples.words, objective.weight > 0, reader, entities=is_iob(objective.tags))
    learner = Learner(lessons, objective, rng)
    if start:
        learner.resume(start)
    scale = len(lessons) / USUAL_WORDS
    passes = math.ceil(effort * (passes or min(max(PASSES * scale**-0.25, 8), 60)))
    size = int(min(max(BATCH_WORDS * scale**0.5, 50), BATCH_WORDS))
    done = 0.0
    for _ in range(passes):
        for batch in lessons.batches(size, rng):
            if learner.steps % _STEPS_PER_REPORT == 0:
                progress(done, "training")
            learner.step(batch, (1 - done) * (_RESUMED_PACE if start else 1))
            done += len(batch.words) / (passes * len(lessons))
    return learner.finish(reader)


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths[:, None]


def _views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}
