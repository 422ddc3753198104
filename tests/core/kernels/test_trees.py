from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from geiton.kernels.trees import best_tree, projective_marginals


def is_tree(heads):
    def reaches_the_root(word):
        for _ in heads:
            word = word and heads[word - 1]
        return word == 0

    return list(heads).count(0) == 1 and all(map(reaches_the_root, range(1, len(heads) + 1)))


def crosses(heads):
    arcs = sorted(sorted(arc) for arc in enumerate(heads, 1))
    return any(a < c < b < d for (a, b), (c, d) in combinations(arcs, 2))


@cache
def every_tree(words):
    return np.array(list(filter(is_tree, product(range(words + 1), repeat=words))))


@pytest.mark.parametrize("words", [1, 2, 3, 4, 5])
def test_the_best_tree_is_the_best_of_all_trees_with_one_root(words):
    rng, trees = np.random.default_rng(words), every_tree(words)
    for trial in range(200):
        scores = rng.standard_normal((words, words + 1), np.float32)
        scores = scores.round() if trial % 2 else scores  # Ties too.
        heads = np.empty(words, np.int32)
        best_tree(scores, heads)
        assert is_tree(heads.tolist())
        best = scores[np.arange(words), trees].sum(axis=1).max()
        assert scores[np.arange(words), heads].sum() == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("words", [1, 2, 3, 5])
def test_marginals_are_those_of_all_the_trees_without_crossing_arcs(words):
    weights = np.random.default_rng(words).dirichlet([0.5] * (words + 1), words).astype(np.float32)
    expected = np.zeros(weights.shape)
    for heads in every_tree(words):
        if not crosses(heads.tolist()):
            expected[np.arange(words), heads] += weights[np.arange(words), heads].prod()
    found = np.full_like(weights, -1)
    projective_marginals(weights, np.empty(7 * words**2), found)
    assert found == pytest.approx(expected / expected[0].sum(), abs=1e-5)
