"""The compiled search against a slow, obvious one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.document import Sentence
from geiton.engines.base import Examples
from geiton.engines.learned.search import PROTOTYPES_PER_LABEL, Index
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.settings import LearnedOptions

NOTHING = np.arange(0)


def around(centres, rng):
    spread = centres + rng.standard_normal(centres.shape, np.float32) * 1.5
    unit = spread / np.linalg.norm(spread, axis=1, keepdims=True)
    return unit.astype(np.float16).astype(np.float32)


def world(seed, examples, labels):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((labels, EMBEDDING_SIZE), np.float32)
    label = rng.permutation(np.arange(examples, dtype=np.int32) % labels)
    queries = around(centres[rng.integers(labels, size=200)], rng)
    return around(centres[label], rng), label, 0.5 * centres, queries


def examples_of(label, tag_embeddings):
    names = [f"T{number:02}" for number in range(len(tag_embeddings))]
    return Examples.of([Sentence.of(["α"], [names[number]]) for number in label], names)


def index_of(embeddings, label, tag_embeddings, **options):
    examples = examples_of(label, tag_embeddings)
    return Index.build(embeddings, examples, tag_embeddings, LearnedOptions(**options))


def without(index, tag_embeddings, removed):
    nothing = np.zeros((0, EMBEDDING_SIZE), np.float32)
    return index.amended(nothing, examples_of([], tag_embeddings), nothing, removed)


def voters_of(index, queries):
    return index.match(queries, [["λέξη"] * len(queries)], 8).voters


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 20), st.integers(1, 32))
def test_exact_search_finds_the_nearest_living_examples_by_cosine(seed, labels, removed, k):
    embeddings, label, tags, queries = world(seed, 60, labels)
    queries, gone = queries[:10], np.arange(removed) * 3
    index = index_of(embeddings[:40], label[:40], tags, search="exact", k=k)
    index = index.amended(embeddings[40:], examples_of(label[40:], tags), tags[:0], NOTHING)
    index = without(index, tags, gone)
    distances = 1 - queries @ embeddings.T
    distances[:, gone] = np.inf
    expected = pytest.approx(np.sort(distances)[:, :k], abs=1e-5)
    for found in (voters_of(index, queries), index.nearest(queries, k)):
        assert found.distances == expected
        assert np.take_along_axis(distances, found.examples, 1) == expected


@pytest.mark.parametrize(
    ("votes", "weigh"),
    [
        ("exponential", lambda distances: np.exp(-7 * distances)),
        ("inverse", lambda distances: 1 / (distances + 0.01)),
        ("majority", np.ones_like),
    ],
)
def test_a_vote_follows_from_the_distance_and_the_cluster_alone(votes, weigh):
    embeddings, label, tags, queries = world(0, 600, 5)
    voters = voters_of(index_of(embeddings, label, tags, votes=votes, decay=7), queries)
    distances = 1 - np.take_along_axis(queries @ embeddings.T, voters.examples, 1)
    weights = weigh(distances) * voters.stands_for
    assert voters.votes == pytest.approx(weights / weights.sum(axis=1, keepdims=True), abs=1e-4)
    assert (voters.labels == label[voters.examples]).all()


def test_logits_have_no_part_in_the_vote_of_an_exact_search():
    embeddings, label, tags, queries = world(0, 300, 12)
    true, misleading = (
        voters_of(index_of(embeddings, label, each, search="exact"), queries)
        for each in (tags, -20 * tags)
    )
    assert (true.examples == misleading.examples).all()
    assert (true.votes == misleading.votes).all()


@pytest.mark.slow
def test_a_condensed_memory_is_small_stands_for_every_example_and_votes_as_the_whole_would():
    embeddings, label, tags, queries = world(0, 6000, 20)
    condensed, exact = (index_of(embeddings, label, tags, search=s) for s in ("condensed", "exact"))
    stored = condensed.save()
    assert np.bincount(label[stored["voters"]]).max() <= PROTOTYPES_PER_LABEL
    assert (label[stored["voters"][stored["clusters"]]] == label).all()
    assert (winners(condensed, queries) == winners(exact, queries)).mean() > 0.95


def test_a_close_call_is_settled_by_the_nearest_single_examples():
    embeddings, label, tags, _ = world(0, 900, 2)
    between = around(np.tile(tags.sum(axis=0), (200, 1)), np.random.default_rng(1))
    condensed, exact = (
        voters_of(index_of(embeddings, label, tags, search=search, k=32), between)
        for search in ("condensed", "exact")
    )
    opened = condensed.stands_for.max(axis=1) == 1
    assert 20 < opened.sum() < 200
    assert condensed.distances[opened] == pytest.approx(exact.distances[opened], abs=1e-5)


@pytest.mark.slow
def test_close_calls_beside_a_very_common_label_go_as_in_an_exact_search():
    rng = np.random.default_rng(0)
    core, *others = centres = rng.standard_normal((41, EMBEDDING_SIZE), np.float32)

    def between(shares):
        towards = np.resize(np.arange(40, dtype=np.int32), len(shares))
        points = core + shares[:, None] * (np.array(others)[towards] - core)
        return around(8 * points, rng), (1 + towards) * (shares > 0.5)

    # As with the tag O: a dense core, and thin trails of examples towards the other labels.
    shares = np.concatenate([np.zeros(40_000), rng.random(2_000)])
    (embeddings, label), (queries, _) = between(shares), between(0.3 + 0.4 * rng.random(200))
    condensed, exact = (
        winners(index_of(embeddings, label, centres / 2, search=search), queries)
        for search in ("condensed", "exact")
    )
    assert (condensed == exact).mean() > 0.95


def winners(index, queries):
    voters = voters_of(index, queries)
    rows = zip(voters.labels, voters.votes, strict=True)
    return np.array([np.bincount(labels, votes).argmax() for labels, votes in rows])


def test_living_examples_replace_removed_prototypes_in_whatever_order_they_go():
    embeddings, label, tags, queries = world(0, 600, 2)
    index = index_of(embeddings, label, tags, k=32)
    gone = index.save()["voters"].astype(np.int64)
    at_once = without(index, tags, gone)
    voters = voters_of(at_once, queries)
    assert not np.isin(voters.examples, gone).any()
    assert voters.stands_for.sum(axis=1).max() == 600 - len(gone)
    in_turn = voters_of(without(without(index, tags, gone[::2]), tags, gone[1::2]), queries)
    assert (in_turn.votes == voters.votes).all()


def test_an_amendment_is_found_by_the_words_like_it_whatever_its_label():
    embeddings, label, tags, queries = world(0, 2000, 40)
    unlikely = (queries @ tags.T).argmin(axis=1)
    index = index_of(embeddings, label, tags)
    index = index.amended(queries, examples_of(unlikely, tags), tags[:0], NOTHING)
    assert voters_of(index, queries).examples[:, 0].tolist() == list(range(2000, 2200))
