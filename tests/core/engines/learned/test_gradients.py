"""The hand-written gradients against finite differences."""

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from geiton import Sentence
from geiton.engines.base import Examples
from geiton.engines.learned import network
from geiton.engines.learned.objective import PARTIAL_WEIGHT, Objective
from geiton.engines.learned.tag_embeddings import TagEmbeddings

SHAPES = {name: shape for name, shape in network.shapes(0).items() if name != "dense"}
OFFSETS = np.array([0, 1, 5, 7])


def check(loss, values, slope, rng):
    """Move `values` each way along a direction that is part the slope and part chance."""
    direction = np.sign(slope) * rng.random(values.shape, np.float32)
    direction *= 0.01 / np.linalg.norm(direction)
    start = values.copy()
    values[:] = start + direction
    higher = loss()
    values[:] = start - direction
    assert (higher - loss()) / 2 == pytest.approx((slope * direction).sum(), rel=0.02)


@pytest.mark.parametrize("name", [*SHAPES, "input"])
@pytest.mark.parametrize("with_dropout", [False, True])
def test_the_network_carries_slopes_back(name, with_dropout):
    rng = np.random.default_rng(0)
    weights = {key: rng.standard_normal(shape, np.float32) / 10 for key, shape in SHAPES.items()}
    weights["input"] = rng.standard_normal((7, network.WIDTH), np.float32)
    wanted = rng.standard_normal((7, network.POINT), np.float32)
    mask = (rng.random((7, network.WIDTH)) > 0.2) / np.float32(0.8)
    dropout = (lambda shape: mask) if with_dropout else None

    def run():
        return network.encode(weights, weights["input"], OFFSETS, dropout)

    slopes = {key: np.full_like(value, np.nan) for key, value in weights.items()}
    slopes["input"] = run()[1](wanted.copy(), slopes)
    check(lambda: (run()[0] * wanted).sum(dtype=float), weights[name], slopes[name], rng)


def test_tagging_takes_a_shorter_way_to_the_points_of_training():
    rng = np.random.default_rng(0)
    weights = {key: rng.standard_normal(shape, np.float32) / 10 for key, shape in SHAPES.items()}
    vectors = rng.standard_normal((7, network.WIDTH), np.float32)
    points = network.encode_cues(weights, network.cue(weights, vectors), OFFSETS)
    assert points == pytest.approx(network.encode(weights, vectors, OFFSETS)[0], abs=1e-5)


@pytest.mark.parametrize("which", [0, 1])
def test_the_objective_is_the_likelihood_of_whole_and_partial_labels(which):
    rng = np.random.default_rng(0)
    tags = ["DET|Case=Acc", "NOUN|Case=Acc", None, "NOUN|Case=Nom", "NOUN|*"]
    objective = Objective(Examples.of([Sentence.of(["τη", "γάτα", "η", "κυρία", "Άννα"], tags)]))
    points = rng.standard_normal((5, network.POINT), np.float32) / 8
    parts = rng.standard_normal((len(objective.names), network.POINT), np.float32) / 8

    def loss():
        tag_embeddings = TagEmbeddings(objective.names, parts, objective.tags).of(objective.tags)
        odds = log_softmax(points.astype(float) @ tag_embeddings.T, axis=1)
        return -(odds[0, 0] + odds[1, 1] + odds[3, 2] + PARTIAL_WEIGHT * logsumexp(odds[4, 1:]))

    check(
        loss, (points, parts)[which], objective.gradients(points, np.arange(5), parts)[which], rng
    )
