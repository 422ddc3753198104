"""Each step of the learned engine's search and vote against a plain numpy version."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.engines.base import Voters
from geiton.kernels import search
from geiton.kernels.search import (
    EMBEDDING_SIZE,
    EXPONENTIAL,
    FITTED,
    INVERSE,
    LABEL_BLOCK,
    MAJORITY,
    NEG_INF,
    Candidates,
    Cells,
    Clusters,
    VoteWeights,
)
from geiton.kernels.simd import LANES

WORDS, FORMS, AMENDMENTS = 12, 3, 10


class World(NamedTuple):
    queries: np.ndarray
    logits: np.ndarray
    word_form: np.ndarray
    cells: Cells
    clusters: Clusters


def points(count, spread, rng):
    """Give vectors of about unit length, so coarse that their cosines are exact and often tie."""
    vectors = 1 + spread * rng.standard_normal((count, EMBEDDING_SIZE))
    return np.float32(np.rint(vectors / np.linalg.norm(vectors, axis=1, keepdims=True) * 64) / 64)


def world(seed, labels, prototypes, largest_cluster):
    rng = np.random.default_rng(seed)
    spread = rng.choice([0.2, 2])
    sizes = rng.integers(1, largest_cluster + 1, prototypes)
    cluster = np.int32(rng.permutation(np.repeat(np.arange(prototypes), sizes)))
    label = rng.integers(labels, size=prototypes + AMENDMENTS, dtype=np.int32)
    group = 2 * label[:prototypes] + rng.integers(2, size=prototypes, dtype=np.int32)
    embeddings = points(len(cluster) + AMENDMENTS, spread, rng)
    halves = np.float16(embeddings[: len(cluster)]).view(np.uint16)
    members, starts = np.int32(np.argsort(cluster, kind="stable")), np.append(0, np.cumsum(sizes))
    clusters = Clusters(halves, group[cluster], cluster, members, starts)

    example = np.int32([*members[starts[1:] - 1], *range(len(cluster), len(embeddings))])
    form = np.int32([FITTED] * prototypes + [*rng.integers(FORMS, size=AMENDMENTS)])
    guess = np.where(form == FITTED, label, rng.integers(labels, size=len(label)))
    filed = [np.flatnonzero((label == each) | (guess == each)) for each in range(labels)]
    lengths = np.array(list(map(len, filed)))
    filed += [np.flatnonzero(form == each) for each in range(FORMS)]
    cells = Cells(
        embeddings[example],
        example,
        label,
        form,
        rarity=np.float32(1 / rng.integers(1, 9, len(label))),
        size=np.int32([*sizes, *[1] * AMENDMENTS]),
        members=np.int32(np.concatenate(filed)),
        starts=np.cumsum([0, *map(len, filed)]),
        if_unlikely=np.minimum(lengths, 1),
        if_clear=np.minimum(lengths, 3),
    )
    logits = np.full((WORDS, labels + -labels % LABEL_BLOCK), NEG_INF)
    logits[:, lengths.nonzero()[0]] = rng.normal(0, rng.choice([1, 5]), (WORDS, sum(lengths > 0)))
    word_form = rng.integers(-1, FORMS, WORDS, dtype=np.int32)
    return World(points(WORDS, spread, rng), logits, word_form, cells, clusters)


worlds = st.builds(
    world,
    seed=st.integers(0, 10**6),
    labels=st.sampled_from([1, 2, 5, 12, 32, 33, 100]),
    prototypes=st.sampled_from([1, 6, 40, 120]),
    largest_cluster=st.sampled_from([1, 6, 120]),
)


def room_for(count):
    cosines, scores = np.zeros((2, count), np.float32)
    return Candidates(np.zeros(WORDS + 1, np.int64), np.zeros(count, np.int32), cosines, scores)


def searched(world, exact=False):
    queries, logits, word_form, cells, _ = world
    found = room_for((WORDS + 1) * len(cells.label) + LANES)
    assert search.shortlist(logits, word_form, cells, exact, found) == WORDS
    search.compare(queries, cells.embeddings, found)
    search.score(logits, word_form, cells, found)
    return found


def of_word(found, word):
    """Give one word's rows, cosines and scores."""
    return [column[found.ends[word] : found.ends[word + 1]] for column in found[1:]]


def plain_shortlist(logits, form, cells, exact):
    filed = np.split(cells.members, cells.starts[1:-1])
    labels = [label for label in range(len(cells.if_clear)) if len(filed[label])]
    lanes = {}
    for label in labels:
        lanes[label % 32] = max(lanes.get(label % 32, -np.inf), logits[label])
    ranked = sorted(lanes.values(), reverse=True) + [-np.inf] * 8
    rows = []
    for label in labels:
        if exact:
            rows += list(filed[label])
        elif logits[label] < ranked[7]:
            continue
        elif logits[label] <= ranked[0] - 6:
            rows += list(filed[label][: cells.if_unlikely[label]])
        elif ranked[1] <= ranked[0] - 3:
            rows += list(filed[label][: cells.if_clear[label]])
        else:
            rows += list(filed[label])
    if form >= 0:
        rows += list(filed[len(cells.if_clear) + form])
    return list(dict.fromkeys(rows))


@given(worlds, st.booleans())
def test_the_shortlist_is_the_best_labels_cells_and_the_forms_amendments(world, exact):
    found = searched(world, exact)
    for word, (logits, form) in enumerate(zip(world.logits, world.word_form, strict=True)):
        assert list(of_word(found, word)[0]) == plain_shortlist(logits, form, world.cells, exact)


@pytest.mark.parametrize("words", [0, 1, 5])
def test_the_shortlist_stops_before_it_runs_out_of_room(words):
    _, logits, word_form, cells, _ = world(0, 5, 40, 1)
    room = words * len(cells.label) + LANES + 1
    found = room_for(room + 100)
    tight = found._replace(rows=found.rows[:room])
    assert search.shortlist(logits, word_form, cells, True, tight) == words
    assert not found.rows[room:].any()


@given(worlds)
def test_a_score_is_the_logit_plus_the_cosine_with_a_bonus_for_the_same_form(world):
    found, cells = searched(world), world.cells
    for word in range(WORDS):
        rows, cosines, scores = of_word(found, word)
        assert (cosines == cells.embeddings[rows] @ world.queries[word]).all()
        plain = world.logits[word, cells.label[rows]] + 12 * cosines
        rarity, best_fitted = cells.rarity[rows], plain[cells.form[rows] == FITTED]
        nearness = 100 * (0.08 * rarity - (1 - cosines))
        boosted = np.maximum(plain + 12 * rarity, best_fitted.max(initial=-np.inf) + nearness)
        boosted += 2 * np.log(np.minimum(4 * rarity, 1))
        expected = np.where(cells.form[rows] == world.word_form[word], boosted, plain)
        np.testing.assert_allclose(scores, expected, atol=1e-4)


@given(worlds, st.integers(1, 12))
def test_labels_are_ranked_by_their_best_candidates(world, width):
    found, label = searched(world), world.cells.label
    labels, tops = np.zeros((WORDS, width), np.int32), np.zeros((WORDS, width), np.float32)
    distance = np.zeros(WORDS, np.float32)
    search.top_labels(label, world.logits.shape[1], found, labels, tops, distance)
    for word in range(WORDS):
        rows, cosines, scores = of_word(found, word)
        best = Counter({each: scores[label[rows] == each].max() for each in label[rows]})
        ranked, values = zip(*best.most_common(width), strict=True)
        far = np.sqrt(np.clip(1 - cosines[scores.argmax()], 0, 1))
        assert list(labels[word]) == [*ranked, *[-1] * (width - len(ranked))]
        assert distance[word] == pytest.approx(far, abs=1e-5)
        expected = np.array(values) / (1.6 * np.exp(1.2 * far))
        np.testing.assert_allclose(tops[word, : len(ranked)], expected, atol=1e-4)


class Voter(NamedTuple):
    example: int
    label: int
    cosine: float
    stands_for: int
    votes: bool = True

    @property
    def distance(self):
        return max(1 - self.cosine, 0)


def nearest(voters, k):
    return sorted(voters, key=lambda voter: -voter.cosine)[:k]


def shares(voters, group, weights):
    distances = np.array([voter.distance for voter in voters])
    votes = {
        EXPONENTIAL: np.exp(-weights.decay * distances),
        INVERSE: 1 / (distances + 0.01),
        MAJORITY: np.ones(len(voters)),
    }[weights.scheme]
    for rank, voter in enumerate(voters):
        votes[rank] *= voter.stands_for if voter.votes else 0
        if voter.example < len(group) and group[voter.example] % 2:
            votes[rank] *= weights.base_weight
    return votes / votes.sum()


def tally(voters, group, weights):
    return np.bincount([voter.label for voter in voters], shares(voters, group, weights), 100)


def single_examples(prototypes, query, clusters):
    """Replace prototypes by their clusters' members, until a thousand have been taken."""
    unopened, members = [], []
    for voter in prototypes:
        if voter.stands_for == 1 or len(members) == 1_000:
            unopened.append(voter._replace(stands_for=1))
            continue
        examples = np.flatnonzero(clusters.cluster == clusters.cluster[voter.example])
        cosines = np.float32(clusters.halves[examples].view(np.float16)) @ query
        pairs = zip(examples.tolist(), cosines.tolist(), strict=True)
        members = [*members, *(Voter(e, voter.label, cosine, 1) for e, cosine in pairs)][:1_000]
    return unopened + members


def plain_vote(world, found, word, k, weights):
    """Give the word's voters, and the step that chose them: None if rounding would decide that."""
    (rows, cosines, scores), cells, group = of_word(found, word), world.cells, world.clusters.group
    same_form, top = cells.form[rows] == world.word_form[word], scores.argmax()

    def candidates(closeness):
        columns = cells.example[rows], cells.label[rows], closeness, cells.size[rows]
        return list(map(Voter, *(column.tolist() for column in columns)))

    voters, step = nearest(candidates(cosines), k), "first"
    agreed = tally(voters, group, weights)[voters[0].label]
    if abs(agreed - 0.8) < 1e-5:
        return voters, None
    if agreed < 0.8:
        probed = nearest(candidates(cosines), max(k, 24))
        voters = nearest(single_examples(probed, world.queries[word], world.clusters), k)
        step = "close call"
    if same_form[top]:
        totals, label = tally(voters, group, weights), cells.label[rows[top]]
        lead = totals[label] - np.delete(totals, label).max()
        if abs(lead) < 1e-5:
            return voters, None
        if lead < 0:
            pairs = list(zip(candidates(cosines), same_form, strict=True))
            amendments = [voter for voter, same in pairs if same]
            others = [voter._replace(votes=False) for voter, same in pairs if not same]
            return (nearest(amendments, k) + nearest(others, k))[:k], "correction"
    return voters, step


@pytest.mark.parametrize("scheme", [EXPONENTIAL, INVERSE, MAJORITY])
def test_the_vote_is_the_plain_one(scheme):
    weights, steps = VoteWeights(scheme, 20.0, 0.25), Counter()
    for seed, k in enumerate([1, 2, 5, 12, 16, 17, 25, 32] * 3):
        here = world(seed, [2, 5, 40][seed % 3], [6, 40, 120][seed // 8], [6, 120][seed % 5 % 2])
        found, voters = searched(here), Voters.none(WORDS, k)
        plain = [plain_vote(here, found, word, k, weights) for word in range(WORDS)]
        inputs = here.queries, here.word_form, here.cells, here.clusters
        search.vote(*inputs, found, weights, tuple(voters))
        for word, (expected, step) in enumerate(plain):
            steps[step] += 1
            if step is not None:
                assert voters.corrected[word] == (step == "correction")
                assert_listed(
                    voters, word, expected, shares(expected, here.clusters.group, weights)
                )
    assert all(steps[step] >= 5 for step in ("first", "close call", "correction")), steps
    assert steps[None] < steps.total() / 20


@pytest.mark.parametrize(("labels", "exact"), [(5, False), (100, False), (33, True)])
def test_the_search_is_its_steps_and_gives_a_word_the_same_in_any_batch(labels, exact):
    queries, _, word_form, cells, clusters = here = world(labels, labels, 400, 6)
    matrix = np.float32(np.random.default_rng(0).integers(-8, 9, (64, here.logits.shape[1])))
    weights = VoteWeights(EXPONENTIAL, 20.0, 0.25)

    def results(count):
        best = np.zeros((count, 8), np.int32), np.zeros((count, 8), "f4"), np.zeros(count, "f4")
        return best, tuple(Voters.none(count, 12))

    logits = np.where(here.logits == NEG_INF, NEG_INF, queries @ matrix)
    found, (best, voters) = searched(here._replace(logits=logits), exact), results(WORDS)
    search.top_labels(cells.label, labels, found, *best)
    search.vote(queries, word_form, cells, clusters, found, weights, voters)
    for words in (np.arange(0), np.arange(1), np.random.default_rng(0).integers(WORDS, size=150)):
        outputs = results(len(words))
        inputs = queries[words], word_form[words], matrix, cells, clusters
        search.search(*inputs, exact, weights, *outputs)
        for column, expected in zip(chain(*outputs), (*best, *voters), strict=True):
            np.testing.assert_array_equal(column, expected[words])


def assert_listed(voters, word, expected, votes):
    count = len(expected)
    pads = voters.examples.shape[1] - count
    listed = zip(voters.examples[word], voters.labels[word], voters.stands_for[word], strict=True)
    wanted = [(voter.example, voter.label, voter.stands_for) for voter in expected]
    assert list(listed) == wanted + [(-1, -1, 0)] * pads
    distances = [voter.distance for voter in expected]
    np.testing.assert_allclose(voters.distances[word, :count], distances, atol=1e-5)
    np.testing.assert_allclose(voters.votes[word], np.pad(votes, (0, pads)), atol=1e-4)
