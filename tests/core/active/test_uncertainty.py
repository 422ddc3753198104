import numpy as np
import pytest

from geiton.active import strategies

SURE, TORN, SPREAD = [1.0, 0, 0], [0.5, 0.5, 0], [0.4, 0.3, 0.3]
PROBABILITIES = np.array([SURE, TORN, SPREAD], np.float32)


def test_least_confidence_is_the_chance_of_being_wrong():
    assert strategies.least_confidence(PROBABILITIES) == pytest.approx([0, 0.5, 0.6])


def test_margin_prefers_a_dead_heat():
    assert strategies.margin_uncertainty(PROBABILITIES) == pytest.approx([0, 1, 0.9])


def test_entropy_counts_what_the_candidates_leave():
    assert strategies.entropy(np.array([[0.25] * 3, TORN, SURE], np.float32)) == pytest.approx(
        [1, 0.5, 0]
    )


def test_a_lone_candidate_has_no_rival():
    assert strategies.margin_uncertainty(np.ones((1, 1), np.float32)) == [0]


def test_vote_entropy_runs_from_one_mind_to_none():
    votes = np.array([[3, 3, 3, 3], [3, 3, 1, 1], [0, 1, 2, 3]], np.int32)
    assert strategies.vote_entropy(votes) == pytest.approx([0, 0.5, 1])
