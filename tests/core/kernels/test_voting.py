"""The compiled steps of the vote agree with plain numpy versions, on random input."""

import itertools

import numpy as np
import pytest

from geiton.kernels import voting

WORDS, TAGS, VOTERS, CANDIDATES = 200, 9, 12, 5


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def falling(rng, *shape):
    """Give rows that add up to 1, largest first."""
    return -np.sort(-rng.dirichlet(np.ones(shape[-1]), shape[:-1])).astype(np.float32)


def distinct_tags(rng):
    return np.array([rng.permutation(TAGS)[:CANDIDATES] for _ in range(WORDS)], np.int32)


def totals_of(voted, votes):
    return (np.eye(TAGS)[voted] * votes[..., None]).sum(axis=1)


def test_the_tag_with_the_most_votes_is_elected(rng):
    voted, votes = rng.integers(TAGS, size=(WORDS, VOTERS), dtype=np.int32), falling(rng, WORDS, 12)
    candidates, shares = distinct_tags(rng), falling(rng, WORDS, CANDIDATES)
    favourites, before = candidates[:, 0].copy(), shares.copy()
    voting.elect(voted, votes, candidates, shares, np.zeros(TAGS + 1))
    assert (candidates[:, 0] == totals_of(voted, votes).argmax(axis=1)).all()
    assert all(len(set(row)) == CANDIDATES for row in candidates.tolist())
    assert (np.diff(shares) <= 0).all()
    assert (shares.sum(axis=1) <= 1 + 1e-6).all()
    kept = candidates[:, 0] == favourites
    assert 0 < kept.sum() < WORDS
    assert (shares[kept] == before[kept]).all()


def test_a_partial_label_votes_for_the_leading_tag_that_fits_it(rng):
    voted, votes = rng.integers(TAGS, size=(WORDS, VOTERS), dtype=np.int32), falling(rng, WORDS, 12)
    fitting = rng.random((4, TAGS)) < 0.4
    rows = np.where(rng.random(voted.shape) < 0.3, rng.integers(4, size=voted.shape), -1)
    whole = totals_of(voted, np.where(rows < 0, votes, 0))
    words, voters = np.nonzero(rows >= 0)
    support = whole[words] * fitting[rows[words, voters]]
    expected = voted.copy()
    expected[words, voters] = support.argmax(axis=1)
    # A partial label stands for a tag that fits it.
    voted[words, voters] = fitting[rows[words, voters]].argmax(axis=1)
    totals = np.zeros(TAGS + 1, np.float32)
    voting.complete(voted, votes, rows.astype(np.int32), fitting, distinct_tags(rng), totals)
    decided = rows < 0
    decided[words, voters] = support.any(axis=1)
    assert (voted == expected)[decided].all()


def test_a_partial_labels_share_goes_to_the_tags_that_fit_it(rng):
    tags, shares = distinct_tags(rng), falling(rng, WORDS, CANDIDATES)
    fitting = rng.random((4, TAGS)) < 0.5
    rows = np.full(tags.shape, -1, np.int32)
    rows[:, 0] = rng.integers(4, size=WORDS)
    takers = shares * np.take_along_axis(fitting[rows[:, 0]], tags, 1) * (rows < 0)
    given = takers.any(axis=1)
    expected = shares.copy()
    expected[given] += shares[given, :1] * takers[given] / takers[given].sum(axis=1, keepdims=True)
    expected[given, 0] = 0
    voting.share_out(tags, shares, rows, fitting)
    assert shares == pytest.approx(expected, abs=1e-5)
    assert ((tags[:, 0] < 0) == given).all()


@pytest.mark.parametrize("voters", [2, VOTERS, 200])
def test_rounding_never_costs_a_winner_its_lead(rng, voters):
    """Each of the winner's votes is rounded down, and each of its rival's up."""
    voted = np.tile(np.int32([0, 1]), (WORDS, voters // 2))
    units = np.repeat(rng.integers(1, 1000, (WORDS, 1)), voters, axis=1) + voted
    before = units.copy()
    voting.break_ties(units, voted, np.zeros(WORDS, np.int32), np.zeros(TAGS + 1, np.int64))
    totals = totals_of(voted, units)
    assert (totals[:, 0] == totals[:, 1] + 1).all()
    assert (units[:, 1:] == before[:, 1:]).all()


def test_the_softmax_leaves_room_for_other_labels(rng):
    labels, scores = distinct_tags(rng), np.log(falling(rng, WORDS, CANDIDATES))
    labels[::3, -2:] = -1
    distance, seen = 3 * rng.random(WORDS, np.float32), np.float32(rng.integers(4, size=WORDS))
    sharpness, elsewhere = rng.normal(size=(2, 4)) / 2
    shares = np.empty_like(scores)
    voting.softmax(labels, scores, distance, seen, tuple(sharpness), tuple(elsewhere), shares)
    predictors = np.c_[np.ones(WORDS), seen == 0, (1 + seen) ** -0.5, np.minimum(distance, 2)]
    odds = np.exp((scores - scores[:, :1]) * np.exp(predictors @ sharpness)[:, None])
    odds[labels < 0] = 0
    total = odds.sum(axis=1) + np.exp(predictors @ elsewhere)
    assert shares == pytest.approx(odds / total[:, None], abs=1e-5)


def test_a_group_that_is_not_trusted_backs_off_to_a_wider_one(rng):
    keys = np.append(np.sort(rng.choice(60, 30, replace=False)), np.iinfo(np.int64).max)
    trust = np.append(rng.uniform(0.1, 1, 30), 0).astype(np.float32)
    narrow, wide = rng.integers(-1, 62, (2, WORDS, 3))
    shares = falling(rng, WORDS, CANDIDATES)
    chosen, distances = np.empty(WORDS, np.int64), np.empty((WORDS, 4), np.float32)
    groups, weights = voting.back_off(narrow, wide, shares, keys, trust, chosen, distances)
    both = np.c_[narrow, wide]
    assert (groups == np.where(np.isin(both, keys), np.searchsorted(keys, both), 30)).all()
    trusted = shares[:, :3] * trust[groups[:, :3]]
    assert weights == pytest.approx(np.c_[trusted, shares[:, :3] - trusted], abs=1e-6)
    known = np.isin(narrow[:, 0], keys)
    assert 0 < known.sum() < WORDS
    assert (chosen == np.where(known, groups[:, 0], groups[:, 3])).all()
    assert (distances == np.where(known, 0, 0.5)[:, None]).all()


def test_groups_of_labels_are_mixed_by_weight(rng):
    groups, weights = rng.integers(30, size=(WORDS, 3)), falling(rng, WORDS, 3)
    group_labels, group_shares = distinct_tags(rng)[:30], falling(rng, 30, CANDIDATES)
    labels, scores = np.full((WORDS, 4), -1, np.int32), np.zeros((WORDS, 4), np.float32)
    totals = np.zeros(TAGS, np.float32)
    voting.mix(groups, weights, group_labels, group_shares, totals, labels, scores)
    mixed = (totals_of(group_labels, group_shares)[groups] * weights[..., None]).sum(axis=1)
    assert (labels == np.argsort(-mixed)[:, :4]).all()
    assert np.exp(scores) == pytest.approx(-np.sort(-mixed)[:, :4], abs=1e-5)


def test_entities_are_decoded_as_by_trying_every_valid_sequence(rng):
    opener = np.int32([-1, -1, 1, -1, 3])  # O, B-X, I-X, B-Y, I-Y
    offsets = np.cumsum([0, 1, 4, 2, 5])
    emissions = rng.dirichlet(np.ones(len(opener)), offsets[-1])
    path, marginals = np.empty(len(emissions), np.int64), np.empty_like(emissions)
    backpointers = np.empty(emissions.shape, np.int64)
    voting.viterbi(emissions, opener, offsets, backpointers, path, np.empty_like(emissions))
    voting.forward_backward(emissions, opener, offsets, np.empty_like(emissions), marginals)
    for first, end in itertools.pairwise(offsets):
        every = np.array(list(itertools.product(range(len(opener)), repeat=end - first)))
        previous = np.c_[np.zeros(len(every), int), every[:, :-1]]
        valid = ((opener[every] < 0) | (previous == every) | (previous == opener[every])).all(1)
        weights = emissions[np.arange(first, end), every].prod(axis=1) * valid
        assert (path[first:end] == every[weights.argmax()]).all()
        expected = np.tensordot(weights, np.eye(len(opener))[every], 1) / weights.sum()
        found = marginals[first:end] / marginals[first:end].sum(axis=1, keepdims=True)
        assert found == pytest.approx(expected)
