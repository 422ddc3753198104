"""Training the encoder as a softmax classifier over the tags. `train` is the way in.

A `Schedule` says how often each sentence is shown, `TrainingBatches` serves them with some features
hidden, an objective gives the loss's gradients, and the `Trainer` updates the weights.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geiton.engines.base import Examples
from geiton.engines.learned.batches import TrainingBatch, TrainingBatches, plan_schedule
from geiton.engines.learned.encoder import (
    Encoder,
    SourceEmbeddings,
    TagEmbeddings,
    forward,
    initial_std,
    quantise,
)
from geiton.engines.learned.features import Featuriser
from geiton.engines.learned.objective import Objective
from geiton.engines.learned.parser import Parser
from geiton.engines.learned.tree_objective import TreeObjective
from geiton.kernels import Floats
from geiton.kernels.encoder import WIDTH, adam, add_rows, update_rows
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.progress import Progress


class Hyperparameters(NamedTuple):
    """How one kind of network is trained."""

    effort: float
    """A factor on the epochs that a corpus's size calls for, unless there is a teacher."""
    learning_rate: float
    table_learning_rate: float
    weight_decay: float
    dropout: float
    epsilon: float
    """The length of the adversarial perturbation of a word's input, as a share of the input's."""


TAGGER = Hyperparameters(1, 0.003, 0.03, weight_decay=0.02, dropout=0.2, epsilon=0.1)
PARSER = Hyperparameters(1.7, 0.005, 0.025, weight_decay=0.1, dropout=0.08, epsilon=0.2)
ADAPTING_EPSILON = 0.25
"""The epsilon when a base is fine-tuned on few labels, which are easily memorised."""
FEW_LABELS = 5_000
FINE_TUNING_ADAGRAD_STATE = 1.0
"""The AdaGrad state of features taken from another model, since a model file does not keep it."""
SOURCE_SCALE = np.float32(4)
"""A source's embedding is this times its weights, so it learns so much faster than they do."""
_WARM_UP_STEPS = 20
_INITIAL_ADAGRAD_STATE = 1e-4
_STEPS_PER_REPORT = 16
_INITIAL_TABLE_STD = np.float32(0.05)
_INITIAL_STD = {"attributes": 0.03, "profiles": 0.0, "sources": 0.0}
_REFIT_LEARNING_RATE_SCALE = 0.5


class Trained(NamedTuple):
    """All that training gives, and that a later training can start from."""

    encoder: Encoder
    tag_embeddings: TagEmbeddings
    sources: SourceEmbeddings
    adagrad_state: Floats | None = None
    """(features,): each one's sum of squared gradients, for a refit on much the same corpus."""

    def knows(self, examples: Examples) -> bool:
        """Tell whether it has learned all the examples' bases, so that less training will do."""
        return all(name in self.sources for name in set(examples.source) - {None})


def train(
    examples: Examples,
    featuriser: Featuriser,
    *,
    passes: int | None,
    effort: float,
    seed: int,
    progress: Progress,
    spans: bool = False,
    start: Trained | None = None,
) -> Trained:
    """Train an encoder from scratch, or on from `start`. The same seed gives the same weights.

    It makes `effort` times as many epochs as `passes`, or as the corpus's size calls for. With
    `spans`, the labels are the IOB2 tags of a span layer.
    """
    rng = np.random.default_rng([seed, start is not None])
    objective = TreeObjective(examples) if examples.trees else Objective(examples, spans=spans)
    chosen = PARSER if examples.trees else TAGGER
    if not passes and examples.guesses is None:
        effort *= chosen.effort
    lengths = np.array(list(map(len, examples.words)))
    supervised = objective.weight > 0
    by_sentence = np.logical_or.reduceat(supervised, np.cumsum(lengths) - lengths)
    schedule = plan_schedule(examples, by_sentence, passes, effort)
    data = TrainingBatches(
        examples,
        schedule,
        supervised,
        featuriser,
        entities=spans,
        known=start.encoder.feature_index if start else None,
        with_sources=bool(examples.source or (start and start.sources)),
    )
    few = objective.weight.sum() - (~examples.own).sum() <= FEW_LABELS  # Guesses count too.
    adapting = start and examples.source and few
    epsilon = ADAPTING_EPSILON if adapting else chosen.epsilon
    chosen = chosen._replace(dropout=chosen.dropout * schedule.dropout_scale, epsilon=epsilon)
    trainer = Trainer(data, objective, chosen, rng)
    if start:
        trainer.resume(start)
    peak = _REFIT_LEARNING_RATE_SCALE if start and start.knows(examples) else 1
    for epoch in range(schedule.epochs):
        for share, batch in data.batches(rng):
            done = (epoch + share) / schedule.epochs
            if trainer.steps % _STEPS_PER_REPORT == 0:
                progress(done, "training")
            trainer.step(batch, (1 - done) * peak)
    return trainer.finish(featuriser)


class _Dropout:
    """Masks, cut at random from one long draw: drawing each anew would cost far more."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self._rate, self._rng = rate, rng
        self._pool = np.empty(0, np.float32)

    def __call__(self, shape: tuple[int, ...]) -> Floats:
        size = math.prod(shape)
        if len(self._pool) <= 2 * size:
            kept = self._rng.random(4 * size + 1, np.float32) >= self._rate
            self._pool = np.divide(kept, 1 - self._rate, dtype=np.float32)
        start = self._rng.integers(len(self._pool) - size)
        return self._pool[start : start + size].reshape(shape)


class Trainer:
    """The weights in training: AdamW for the network, AdaGrad for the feature embeddings."""

    def __init__(
        self,
        data: TrainingBatches,
        objective: Objective | TreeObjective,
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
    ) -> None:
        self._feature_index, self._sources = data.feature_index, data.sources
        self._objective, self._dropout = objective, _Dropout(hyperparameters.dropout, rng)
        self._hyperparameters = hyperparameters
        self._network = Parser if isinstance(objective, TreeObjective) else Encoder
        shapes = self._network.shapes(data.dense.shape[1])
        shapes["attributes"] = (len(objective.names), EMBEDDING_SIZE)
        shapes["profiles"] = (data.profiles.shape[1], WIDTH)
        shapes["sources"] = (len(data.sources), WIDTH)
        size = sum(map(math.prod, shapes.values()))
        self._flat, self._gradient, self._mean, self._square = np.zeros((4, size), np.float32)
        self.weights, self._gradients = _views(self._flat, shapes), _views(self._gradient, shapes)
        for name, shape in shapes.items():
            std = _INITIAL_STD[name] if name in _INITIAL_STD else initial_std(name, shape)
            self.weights[name][:] = rng.standard_normal(shape, np.float32) * std
        self._table = rng.standard_normal((len(self._feature_index), WIDTH), np.float32)
        self._table *= _INITIAL_TABLE_STD
        self._adagrad_state = np.full(len(self._table), _INITIAL_ADAGRAD_STATE, np.float32)
        self._perturbation = np.zeros((len(objective.weight), WIDTH), np.int8)
        self.steps = 0

    def resume(self, earlier: Trained) -> None:
        """Take over all that was learned before, perhaps with fewer features, inputs and tags."""
        encoder = earlier.encoder
        for name, value in {**encoder.weights, "profiles": encoder.featuriser.projection}.items():
            self.weights[name][: len(value)] = value
        for name, row in zip(self._objective.names, self.weights["attributes"], strict=True):
            row[:] = earlier.tag_embeddings.of_attributes.get(name, row)
        for source, row in zip(self._sources, self.weights["sources"], strict=True):
            row[:] = earlier.sources[source] / SOURCE_SCALE
        rows = self._feature_index.rows(encoder.feature_index.hashes)
        self._table[rows] = encoder.table
        state = earlier.adagrad_state
        self._adagrad_state[rows] = FINE_TUNING_ADAGRAD_STATE if state is None else state

    def step(self, batch: TrainingBatch, learning_rate_scale: float) -> None:
        """Update all the weights on one batch."""
        vectors = np.zeros((len(batch.words), WIDTH), np.float32)
        add_rows(self._table, batch.rows, vectors)
        inputs = {
            name: values * self._dropout(values.shape)
            for name, values in (("dense", batch.dense), ("profiles", batch.profiles))
            if values.size
        }
        if self._sources:
            inputs["sources"] = np.eye(len(self._sources), dtype=np.float32)[batch.source]
            inputs["sources"] *= SOURCE_SCALE
        for name, values in inputs.items():
            vectors += values @ self.weights[name]
        # Adversarial training (Miyato et al., 2017) for free: a word's gradient from the
        # epoch before is still nearly the worst perturbation.
        size = _norms(vectors) * np.float32(self._hyperparameters.epsilon / 127)
        vectors += self._perturbation[batch.words] * size
        gradient = self._backpropagate(vectors, batch)
        self._perturbation[batch.words] = np.rint(gradient * (127 / (_norms(gradient) + 1e-12)))
        for name, values in inputs.items():
            np.matmul(values.T, gradient, out=self._gradients[name])
        self.steps += 1
        scale = learning_rate_scale * min(self.steps / _WARM_UP_STEPS, 1)
        table = self._table, self._adagrad_state
        update_rows(*table, batch.rows, gradient, self._hyperparameters.table_learning_rate * scale)
        moments = self._mean, self._square, self.steps
        rates = self._hyperparameters.learning_rate * scale, self._hyperparameters.weight_decay
        adam(self._flat, self._gradient, *moments, *rates)

    def _backpropagate(self, vectors: Floats, batch: TrainingBatch) -> Floats:
        objective, weights, gradients = self._objective, self.weights, self._gradients
        if isinstance(objective, TreeObjective):
            return objective.backpropagate(weights, gradients, vectors, batch, self._dropout)
        embeddings, backward = forward(weights, vectors, batch.offsets, self._dropout)
        gradient, gradients["attributes"][:] = objective.gradients(
            embeddings, batch.words, weights["attributes"]
        )
        return backward(gradient, gradients)

    def finish(self, featuriser: Featuriser) -> Trained:
        """Copy the weights out, into an encoder that reads words with this featuriser."""
        weights = {name: value.copy() for name, value in self.weights.items()}
        objective = self._objective
        tag_embeddings = TagEmbeddings(objective.names, weights.pop("attributes"), objective.tags)
        sources = SourceEmbeddings(self._sources, weights.pop("sources") * SOURCE_SCALE)
        featuriser = featuriser.with_weights(weights.pop("profiles"), sources[None])
        # Rounded now as the model file will round it, so that a loaded tagger is identical.
        encoder = self._network(featuriser, self._feature_index, quantise(self._table), weights)
        return Trained(encoder, tag_embeddings, sources, self._adagrad_state)


def _norms(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths[:, None]


def _views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}
