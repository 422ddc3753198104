"""Train the encoder on a corpus."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geiton.engines.base import Examples
from geiton.engines.learned import kernels, network
from geiton.engines.learned.batching import Batch, TrainingBatches
from geiton.engines.learned.encoder import Encoder, quantise
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.objective import Objective
from geiton.engines.learned.reader import Featuriser
from geiton.engines.learned.tag_embeddings import TagEmbeddings
from geiton.labels.entities import is_iob
from geiton.runtime.progress import Progress

LEARNING_RATE = 0.003
TABLE_LEARNING_RATE = 0.03
WEIGHT_DECAY = 0.02
DROPOUT = 0.2
ADVERSARIAL_EPSILON = 0.1
"""The length of the perturbation of a word's input vector, as a share of the vector's."""
PASSES = 12
BATCH_WORDS = 400
USUAL_WORDS = 40_000
"""The size of corpus that gets PASSES and BATCH_WORDS. A smaller one gets more, smaller steps."""
_WARM_UP_STEPS = 20
_INITIAL_ADAGRAD_STATE = 1e-4
_STEPS_PER_REPORT = 16
_INITIAL_TABLE_STD = np.float32(0.05)
_INITIAL_ATTRIBUTE_STD = 0.03
_RESUMED_LEARNING_RATE_SCALE = 0.5


class Trained(NamedTuple):
    encoder: Encoder
    tag_embeddings: TagEmbeddings
    adagrad_state: Floats
    """(features,): each one's sum of squared gradients, which further training starts from."""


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


class Trainer:
    """The weights in training: AdamW for the network, AdaGrad for the feature embeddings."""

    def __init__(
        self, data: TrainingBatches, objective: Objective, rng: np.random.Generator
    ) -> None:
        self._vocabulary, self._objective, self._dropout = (
            data.vocabulary,
            objective,
            _Dropout(rng),
        )
        shapes = network.shapes(data.dense.shape[1])
        shapes["attributes"] = (len(objective.names), network.EMBEDDING_SIZE)
        size = sum(map(math.prod, shapes.values()))
        self._flat, self._gradient, self._mean, self._square = np.zeros((4, size), np.float32)
        self.weights, self._gradients = _views(self._flat, shapes), _views(self._gradient, shapes)
        for name, shape in shapes.items():
            std = (
                _INITIAL_ATTRIBUTE_STD
                if name == "attributes"
                else network.initial_spread(name, shape)
            )
            self.weights[name][:] = rng.standard_normal(shape, np.float32) * std
        self._table = rng.standard_normal((len(self._vocabulary), network.WIDTH), np.float32)
        self._table *= _INITIAL_TABLE_STD
        self._adagrad_state = np.full(len(self._table), _INITIAL_ADAGRAD_STATE, np.float32)
        self._perturbation = np.zeros((len(objective.weight), network.WIDTH), np.int8)
        self.steps = 0

    def resume(self, earlier: Trained) -> None:
        """Take over all that was learned before, on a corpus with fewer features and tags."""
        for name, value in earlier.encoder.weights.items():
            self.weights[name][:] = value
        for name, row in zip(self._objective.names, self.weights["attributes"], strict=True):
            row[:] = earlier.tag_embeddings.of_attributes.get(name, row)
        rows = self._vocabulary.rows(earlier.encoder.vocabulary.hashes)
        self._table[rows[rows >= 0]] = earlier.encoder.table[rows >= 0]
        self._adagrad_state[rows[rows >= 0]] = earlier.adagrad_state[rows >= 0]

    def step(self, batch: Batch, learning_rate_scale: float) -> None:
        vectors = np.zeros((len(batch.words), network.WIDTH), np.float32)
        kernels.add_rows(self._table, batch.rows, vectors)
        if batch.dense.size:
            dense = batch.dense * self._dropout(batch.dense.shape)
            vectors += dense @ self.weights["dense"]
        # Adversarial training (Miyato et al., 2017) for free: a word's gradient from the
        # epoch before is still nearly the worst perturbation.
        vectors += self._perturbation[batch.words] * (
            _norms(vectors) * np.float32(ADVERSARIAL_EPSILON / 127)
        )
        embeddings, backward = network.encode(self.weights, vectors, batch.offsets, self._dropout)
        gradient, d_attributes = self._objective.gradients(
            embeddings, batch.words, self.weights["attributes"]
        )
        self._gradients["attributes"][:] = d_attributes
        gradient = backward(gradient, self._gradients)
        self._perturbation[batch.words] = np.rint(gradient * (127 / (_norms(gradient) + 1e-12)))
        if batch.dense.size:
            np.matmul(dense.T, gradient, out=self._gradients["dense"])
        self.steps += 1
        learning_rate_scale *= min(self.steps / _WARM_UP_STEPS, 1)
        kernels.update_rows(
            self._table,
            self._adagrad_state,
            batch.rows,
            gradient,
            TABLE_LEARNING_RATE * learning_rate_scale,
        )
        moments = self._mean, self._square, self.steps
        kernels.adam(
            self._flat, self._gradient, *moments, LEARNING_RATE * learning_rate_scale, WEIGHT_DECAY
        )

    def finish(self, featuriser: Featuriser) -> Trained:
        weights = {name: value.copy() for name, value in self.weights.items()}
        tag_embeddings = TagEmbeddings(
            self._objective.names, weights.pop("attributes"), self._objective.tags
        )
        # Rounded now as the model file will round it, so that a loaded tagger is this very one.
        np.multiply(*quantise(self._table), out=self._table)
        encoder = Encoder(featuriser, self._vocabulary, self._table, weights)
        return Trained(encoder, tag_embeddings, self._adagrad_state)


def train(
    examples: Examples,
    featuriser: Featuriser,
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
    data = TrainingBatches(
        examples.words, objective.weight > 0, featuriser, entities=is_iob(objective.tags)
    )
    trainer = Trainer(data, objective, rng)
    if start:
        trainer.resume(start)
    scale = len(data) / USUAL_WORDS
    passes = math.ceil(effort * (passes or min(max(PASSES * scale**-0.25, 8), 60)))
    size = int(min(max(BATCH_WORDS * scale**0.5, 50), BATCH_WORDS))
    done = 0.0
    for _ in range(passes):
        for batch in data.batches(size, rng):
            if trainer.steps % _STEPS_PER_REPORT == 0:
                progress(done, "training")
            trainer.step(batch, (1 - done) * (_RESUMED_LEARNING_RATE_SCALE if start else 1))
            done += len(batch.words) / (passes * len(data))
    return trainer.finish(featuriser)


def _norms(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths[:, None]


def _views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}
