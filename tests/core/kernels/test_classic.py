"""The trie's search against brute force, after examples have been added and removed.

The distances and the vote have their plain versions in `tests/core/engines/classic`.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.engines.base import Voters
from geiton.engines.classic.distances import Scale
from geiton.engines.classic.model import InstanceBase, vote_rule
from geiton.settings import Method

WEIGHTS = np.array([0.5, 2.0, 1.0])
FITTED, ADDED, CLASSES, QUERIES = 30, 10, 4, 6
seeds = st.integers(0, 10**6)


def world(seed):
    """Give a memory of numeric rows, their classes, some queries, and every distance."""
    rng, numbers = np.random.default_rng(seed), np.arange(FITTED + ADDED)
    rows, queries = (np.float64(rng.integers(3, size=(n, 3))) for n in (len(numbers), QUERIES))
    classes = rng.integers(CLASSES, size=len(numbers), dtype=np.int32)
    removed = rng.choice(numbers, 8, replace=False)
    scales = [Scale.of_numbers(weight, 1.0, Method()) for weight in WEIGHTS]
    memory = InstanceBase.of(scales, rows[:FITTED], classes[:FITTED], numbers[:FITTED], Method())
    memory = memory.amend(rows[FITTED:], classes[FITTED:], numbers[FITTED:], numbers[:0])
    memory = memory.amend(rows[:0], classes[:0], numbers[:0], removed)
    distances = np.abs(queries[:, None] - rows) @ WEIGHTS
    distances[:, removed] = np.inf
    return memory, classes, queries, distances


@given(seeds, st.integers(1, FITTED + ADDED))
def test_the_nearest_examples_are_those_of_brute_force(seed, count):
    memory, _, queries, distances = world(seed)
    examples, found = memory.nearest(queries, count)
    assert (found == np.sort(distances)[:, :count]).all()
    for listed, own, everyone in zip(examples, found, distances, strict=True):
        real = listed[listed >= 0]
        assert len(set(real)) == np.isfinite(own).sum()
        assert (everyone[real] == own[: len(real)]).all()


@given(seeds, st.integers(1, 5), st.integers(CLASSES, 32))
def test_the_listed_voters_stand_for_all_within_a_distance_and_carry_their_votes(seed, k, width):
    memory, classes, queries, distances = world(seed)
    rule = vote_rule(Method(k=k, k_counts="neighbors", votes="inverse", smoothing=0.3), 0)
    voters = Voters.none(QUERIES, width)
    memory.vote_and_list(queries, rule, 1, voters, np.arange(QUERIES))
    for row, everyone in enumerate(distances):
        examples, labels, votes, found, stands_for = (
            column[row, voters.examples[row] >= 0] for column in voters[:5]
        )
        assert (labels == classes[examples]).all()
        assert (found == everyone[examples]).all()
        bound = np.sort(everyone)[stands_for.sum() - 1]
        assert bound in np.sort(everyone)[k - 1 : k + 1]  # A tied vote is held again with k + 1.
        weights = np.where(everyone <= bound, 1 / (everyone + 0.3), 0)
        expected = np.bincount(classes, weights / weights.sum(), CLASSES)
        assert np.bincount(labels, votes, CLASSES) == pytest.approx(expected, abs=1e-5)
