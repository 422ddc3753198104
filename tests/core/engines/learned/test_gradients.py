"""The hand-written gradients against finite differences."""

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from geiton import Sentence
from geiton.engines.base import Examples
from geiton.engines.learned.encoder import (
    Encoder,
    TagEmbeddings,
    forward,
    lstm_inputs,
    project,
    states_in_context,
)
from geiton.engines.learned.objective import PARTIAL_WEIGHT, Objective
from geiton.kernels.encoder import WIDTH
from geiton.kernels.search import EMBEDDING_SIZE

SHAPES = {name: shape for name, shape in Encoder.shapes(0).items() if name != "dense"}
OFFSETS = np.array([0, 1, 5, 7])


def check(loss, values, gradient, rng):
    """Move `values` each way along a direction that is part the gradient and part chance."""
    direction = np.sign(gradient) * rng.random(values.shape, np.float32)
    direction *= 0.01 / np.linalg.norm(direction)
    start = values.copy()
    values[:] = start + direction
    higher = loss()
    values[:] = start - direction
    assert (higher - loss()) / 2 == pytest.approx((gradient * direction).sum(), rel=0.02)


@pytest.mark.parametrize("name", [*SHAPES, "input"])
@pytest.mark.parametrize("with_dropout", [False, True])
def test_the_network_carries_gradients_back(name, with_dropout):
    rng = np.random.default_rng(0)
    weights = {key: rng.standard_normal(shape, np.float32) / 10 for key, shape in SHAPES.items()}
    weights["input"] = rng.standard_normal((7, WIDTH), np.float32)
    wanted = rng.standard_normal((7, EMBEDDING_SIZE), np.float32)
    mask = (rng.random((7, WIDTH)) > 0.2) / np.float32(0.8)
    dropout = (lambda shape: mask) if with_dropout else None

    def run():
        return forward(weights, weights["input"], OFFSETS, dropout)

    gradients = {key: np.full_like(value, np.nan) for key, value in weights.items()}
    gradients["input"] = run()[1](wanted.copy(), gradients)
    check(lambda: (run()[0] * wanted).sum(dtype=float), weights[name], gradients[name], rng)


def test_tagging_takes_a_shorter_way_to_the_embeddings_of_training():
    rng = np.random.default_rng(0)
    weights = {key: rng.standard_normal(shape, np.float32) / 10 for key, shape in SHAPES.items()}
    vectors = rng.standard_normal((7, WIDTH), np.float32)
    rows = np.arange(len(vectors), dtype=np.int32)
    states = states_in_context(weights, lstm_inputs(weights, vectors), rows, OFFSETS)
    embeddings = project(weights, states)[0]
    assert embeddings == pytest.approx(forward(weights, vectors, OFFSETS)[0], abs=1e-5)


@pytest.mark.parametrize("which", [0, 1])
def test_the_objective_is_the_likelihood_of_whole_and_partial_labels(which):
    rng = np.random.default_rng(0)
    tags = ["DET|Case=Acc", "NOUN|Case=Acc", None, "NOUN|Case=Nom", "NOUN|*"]
    objective = Objective(Examples.of([Sentence.of(["τη", "γάτα", "η", "κυρία", "Άννα"], tags)]))
    embeddings = rng.standard_normal((5, EMBEDDING_SIZE), np.float32) / 8
    parts = rng.standard_normal((len(objective.names), EMBEDDING_SIZE), np.float32) / 8

    def loss():
        tag_embeddings = TagEmbeddings(objective.names, parts, objective.tags).of(objective.tags)
        odds = log_softmax(embeddings.astype(float) @ tag_embeddings.T, axis=1)
        return -(odds[0, 0] + odds[1, 1] + odds[3, 2] + PARTIAL_WEIGHT * logsumexp(odds[4, 1:]))

    check(
        loss,
        (embeddings, parts)[which],
        objective.gradients(embeddings, np.arange(5), parts)[which],
        rng,
    )


@pytest.mark.parametrize("which", [0, 1])
def test_entities_are_learned_with_their_ends_where_those_are_known(which, monkeypatch):
    monkeypatch.setattr("geiton.engines.learned.objective.MANY_ENTITY_WORDS", 3)
    rng = np.random.default_rng(0)
    tags = ["B-LOC", "I-LOC", "O", "B-LOC", None]
    objective = Objective(
        Examples.of([Sentence.of(["Νέα", "Υόρκη", "και", "Άνω", "Σύρος"], tags)]), spans=True
    )
    assert list(objective.tags) == ["B-LOC", "I-LOC", "O"]
    embeddings = rng.standard_normal((5, EMBEDDING_SIZE), np.float32) / 8
    parts = rng.standard_normal((len(objective.names), EMBEDDING_SIZE), np.float32) / 8

    def loss():
        named = dict(zip(objective.names, parts, strict=True))
        middle = TagEmbeddings(objective.names, parts, objective.tags).of(objective.tags)
        apart = np.array([named[f"|continues|{tag}"] for tag in objective.tags])
        apart[:2] += 1.5 * named["|continues|"]
        logits = embeddings.astype(float) @ np.vstack([middle - apart, middle + apart]).T
        ends, goes_on = np.split(log_softmax(logits, axis=1), 2, axis=1)
        return -(goes_on[0, 0] + ends[1, 1] + ends[2, 2] + np.logaddexp(ends[3, 0], goes_on[3, 0]))

    gradient = objective.gradients(embeddings, np.arange(5), parts)[which]
    check(loss, (embeddings, parts)[which], gradient, rng)
