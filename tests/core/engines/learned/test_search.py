"""The compiled search against a slow, obvious one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geiton.engines.learned.condensing import VOTERS_PER_LABEL, condense
from geiton.engines.learned.network import POINT
from geiton.engines.learned.scanning import POINT_WEIGHT
from geiton.engines.learned.search import Index


def around(centres, rng):
    points = centres + rng.standard_normal(centres.shape, np.float32) * 1.5
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def world(seed, examples, labels):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((labels, POINT), np.float32)
    label = rng.permutation(np.arange(examples, dtype=np.int32) % labels)
    queries = around(centres[rng.integers(labels, size=200)], rng)
    directions = 0.5 * centres
    return around(centres[label], rng), label, directions, queries


def slow_nearness(points, label, directions, queries):
    return POINT_WEIGHT * queries @ points.T + queries @ directions[label].T


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 20))
def test_exact_search_finds_the_nearest_living_examples(seed, labels, removed):
    points, label, directions, queries = world(seed, 60, labels)
    queries, words = queries[:10], [["λέξη"] * 10]
    index = Index(points[:40], label[:40], ["α"] * 40, directions, label[:1], exact=True)
    index = index.amend(points[40:], label[40:], ["β"] * 20, directions[:0], np.arange(0))
    gone = np.arange(removed) * 3
    index = index.amend(points[:0], label[:0], [], directions[:0], gone)
    nearness = slow_nearness(points, label, directions, queries)
    nearness[:, gone] = -np.inf
    order = np.argsort(-nearness, axis=1)[:, : 60 - removed]
    found = index.nearest(queries, words, 5).examples
    assert np.allclose(
        *(np.take_along_axis(nearness, x, 1) for x in (found, order[:, :5])), atol=1e-3
    )
    for found, row in zip(index.match(queries, words, 3).labels.tolist(), order, strict=True):
        assert found == [*dict.fromkeys(label[row].tolist()), -1, -1][:3]


def test_a_condensed_memory_is_small_and_votes_nearly_as_the_whole_would():
    points, label, directions, queries = world(0, 6000, 20)
    voters = condense(points, label)
    assert np.bincount(label[voters]).max() <= VOTERS_PER_LABEL
    index = Index(points, label, [], directions, voters, exact=False)
    exact = label[slow_nearness(points, label, directions, queries).argmax(axis=1)]
    assert (index.match(queries, [], 8).labels[:, 0] == exact).mean() > 0.98


def test_a_label_keeps_its_voice_when_all_its_voters_are_removed():
    points, label, directions, queries = world(0, 600, 3)
    voters = condense(points, label)
    index = Index(points, label, [], directions, voters, exact=False)
    without = index.amend(points[:0], label[:0], [], directions[:0], voters.astype(np.int64))
    before, after = (each.match(queries, [], 3).labels for each in (index, without))
    assert (after >= 0).all()
    assert (before[:, 0] == after[:, 0]).mean() > 0.98
