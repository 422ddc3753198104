"""From neighbours to a class: the votes, and the rules for ties."""

from typing import NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Voters
from geiton.engines.classic.compiling import exact, inner
from geiton.engines.classic.distances import Metric
from geiton.engines.classic.trie import (
    SAME,
    Query,
    SearchState,
    Trie,
    keep_identical,
    search,
    workspace,
)
from geiton.settings.classic import Method, Ties, Votes

_MAJORITY, _INVERSE, _LINEAR, _EXPONENTIAL = range(len(get_args(Votes)))
_FREQUENCY, _PROPORTIONAL, _ORDER = range(len(get_args(Ties)))
_PRIME = 2_147_483_647


class VoteRule(NamedTuple):
    """A `Method`'s way of voting, as numbers for compiled code."""

    k: int
    rings: bool
    votes: int
    smoothing: float
    decay: float
    power: float
    ties: int
    seed: int
    identical_first: bool = False
    """Lets the examples with the very same values, if there are any, vote alone."""

    @classmethod
    def of(cls, method: Method, seed: int) -> Self:
        return cls(
            method.k,
            method.k_counts == "distances",
            get_args(Votes).index(method.votes),
            float(method.smoothing),
            float(method.decay),
            float(method.power),
            get_args(Ties).index(method.ties),
            seed,
        )


class Queries(NamedTuple):
    """Rows to classify. Weights and what is their own come once for all rows, or once for each."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]
    reach: NDArray[np.float64]
    own_leaf: NDArray[np.int32]
    own_class: NDArray[np.int32]


class Outcome(NamedTuple):
    """Each row's best classes."""

    classes: NDArray[np.int32]
    """(rows, width): the winner, then the other neighbours' classes by falling vote; -1 pads."""
    votes: NDArray[np.float64]
    """(rows, width)"""
    distance: NDArray[np.float64]
    """(rows,): to the nearest example."""


class Tally(NamedTuple):
    """One count of the votes."""

    classes: NDArray[np.int32]
    votes: NDArray[np.float64]


class Listing(NamedTuple):
    """Where to list each row's voters."""

    voters: Voters
    """With a width of 0, nobody is listed."""
    places: NDArray[np.int64]
    """(rows,): each row's place in `voters`."""
    numbers: NDArray[np.int64]
    starts: NDArray[np.int64]
    """(leaves + 1,): leaf i holds the examples `numbers[starts[i]:starts[i + 1]]`."""


@exact
def vote(
    tries: tuple[Trie, Trie],
    metric: Metric,
    frequency: NDArray[np.int64],
    queries: Queries,
    rule: VoteRule,
    width: int,
    listing: Listing,
) -> Outcome:
    """Classify rows. `frequency` counts each class's examples."""
    rows, features = queries.values.shape
    outcome = Outcome(np.full((rows, width), -1, np.int32), np.zeros((rows, width)), np.zeros(rows))
    found = workspace(len(tries[0].examples) + len(tries[1].examples), features, rule.k + 1)
    place = np.full(len(frequency), -1, np.int64)
    for row in range(rows):
        query = query_at(queries, row)
        search(tries, metric, query, rule.k, rule.rings, found)
        if found.size[0] == 0:
            continue
        outcome.distance[row] = found.ring[0]
        alone = rule.identical_first and keep_identical(tries[0], query, found)
        tally = _count(found, rule, _MAJORITY if alone else rule.votes, place)
        if _is_tied(tally):
            search(tries, metric, query, rule.k + 1, rule.rings, found)
            again = _count(found, rule, rule.votes, place)
            if not _is_tied(again):
                tally = again
            elif len(listing.places):
                search(tries, metric, query, rule.k, rule.rings, found)
        winner = _winner(tally, frequency, query, rule)
        if len(listing.places):
            _list_voters(found, rule, tally, winner, place, listing, listing.places[row])
        _write(tally, winner, outcome.classes[row], outcome.votes[row])
    return outcome


@exact
def query_at(queries: Queries, row: int) -> Query:
    own = row if len(queries.own_leaf) > 1 else 0
    return Query(
        queries.values[row],
        queries.weights[own],
        queries.reach,
        queries.own_leaf[own],
        queries.own_class[own],
    )


@exact
def _count(found: SearchState, rule: VoteRule, kind: int, place: NDArray[np.int64]) -> Tally:
    """Add up the votes ring by ring, so that equal counts give exactly equal sums."""
    hits, rings, size = found.size[0], found.size[1], 0
    classes = np.empty(min(hits, len(place)), np.int32)
    counts = np.zeros((rings, len(classes)), np.int64)
    for hit in range(hits):
        label, ring = found.label[hit], 0
        if place[label] < 0:
            place[label], classes[size], size = size, label, size + 1
        while ring + 1 < rings and found.ring[ring] + SAME < found.distance[hit]:
            ring += 1
        counts[ring, place[label]] += found.examples[hit]
    votes = np.zeros(size)
    for ring in range(rings):
        weight = _vote_weight(found.ring[ring], found.ring[0], found.ring[rings - 1], rule, kind)
        for at in range(size):
            votes[at] += weight * counts[ring, at]
    for at in range(size):
        place[classes[at]] = -1
    return Tally(classes[:size], votes)


@exact
def _list_voters(
    found: SearchState,
    rule: VoteRule,
    tally: Tally,
    winner: int,
    place: NDArray[np.int64],
    listing: Listing,
    row: int,
) -> None:
    """List the voters, nearest first, keeping a place for each class.

    When places run short, the last one listed of a class stands for the rest of that class.
    """
    (examples, labels, votes, distances, stands_for, _), _, numbers, starts = listing
    rings, width, total = found.size[1], examples.shape[1], tally.votes.sum()
    used, unlisted, chosen = 0, len(tally.classes), tally.classes[winner]
    for ring in range(rings):
        distance = found.ring[ring]
        low = found.ring[ring - 1] + SAME if ring else -np.inf
        high = distance + SAME if ring + 1 < rings else np.inf
        weight = _vote_weight(distance, found.ring[0], found.ring[rings - 1], rule, rule.votes)
        share = weight / total if total else 0.0
        for hit in range(found.size[0]):
            if not low < found.distance[hit] <= high:
                continue
            label, first, left = found.label[hit], starts[found.leaf[hit]], found.examples[hit]
            for example in range(first, first + left):
                is_new = place[label] < 0
                kept = int(place[chosen] < 0 and label != chosen) if is_new else unlisted
                if used + kept >= width:
                    break
                examples[row, used], labels[row, used] = numbers[example], label
                votes[row, used], distances[row, used], stands_for[row, used] = share, distance, 1
                place[label], used, unlisted, left = used, used + 1, unlisted - is_new, left - 1
            if place[label] >= 0:
                votes[row, place[label]] += left * share
                stands_for[row, place[label]] += left
    for label in tally.classes:
        place[label] = -1


@inner
def _vote_weight(
    distance: float, nearest: float, farthest: float, rule: VoteRule, kind: int
) -> float:
    if kind == _INVERSE:
        return 1 / (distance + rule.smoothing)
    if kind == _LINEAR and farthest > nearest:
        return (farthest - distance) / (farthest - nearest)
    if kind == _EXPONENTIAL:
        return float(np.exp(-rule.decay * distance**rule.power))
    return 1.0


@inner
def _is_tied(tally: Tally) -> bool:
    best, leaders = -1.0, 0
    for votes in tally.votes:
        if votes > best:
            best, leaders = votes, 0
        leaders += votes == best
    return leaders > 1


@exact
def _winner(tally: Tally, frequency: NDArray[np.int64], query: Query, rule: VoteRule) -> int:
    winner, best = 0, (-1.0, 0.0, 0.0)
    for at, label in enumerate(tally.classes):
        if tally.votes[at] < best[0]:
            continue
        examples = float(frequency[label] - (label == query.own_class))
        if rule.ties == _ORDER:
            rank = (tally.votes[at], examples, -float(label))
        elif rule.ties == _FREQUENCY:
            rank = (tally.votes[at], examples, _random_draw(query, label, rule.seed))
        else:  # The highest of these draws falls to each class in proportion to its examples.
            rank = (tally.votes[at], np.log(_random_draw(query, label, rule.seed)) / examples, 0.0)
        if rank > best:
            winner, best = at, rank
    return winner


@exact
def _random_draw(query: Query, label: int, seed: int) -> float:
    """Draw from (0, 1) by hashing, so that a row's class never depends on the rows around it."""
    state = _mix_hash(_mix_hash(seed, seed), int(label))
    for bits in query.values.view(np.int64):
        state = _mix_hash(state, bits)
    return (state + 1) / (_PRIME + 1)


@exact
def _mix_hash(state: int, number: int) -> int:
    state = (state + number % _PRIME) % _PRIME
    for _ in range(2):
        state = ((state ^ (state >> 15)) * 1_597_334_677 + 1) % _PRIME
    return state


@inner
def _write(
    tally: Tally, winner: int, classes: NDArray[np.int32], votes: NDArray[np.float64]
) -> None:
    at = winner
    for rank in range(min(len(classes), len(tally.classes))):
        classes[rank], votes[rank] = tally.classes[at], tally.votes[at]
        tally.votes[at] = -1.0
        for other in range(len(tally.votes)):
            if (tally.votes[other], -tally.classes[other]) > (
                tally.votes[at],
                -tally.classes[at],
            ):
                at = other


@exact
def nearest_leaves(
    tries: tuple[Trie, Trie], metric: Metric, queries: Queries, rule: VoteRule
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """List the leaves that hold each row's k nearest examples, nearest first; -1 pads."""
    (rows, features), count = queries.values.shape, rule.k
    leaves, distances = np.full((rows, count), -1, np.int32), np.full((rows, count), np.inf)
    found = workspace(len(tries[0].examples) + len(tries[1].examples), features, count)
    for row in range(rows):
        search(tries, metric, query_at(queries, row), count, rule.rings, found)
        for hit in range(found.size[0]):
            at = count
            while at > 0 and found.distance[hit] < distances[row, at - 1]:
                at -= 1
                if at + 1 < count:
                    leaves[row, at + 1], distances[row, at + 1] = (
                        leaves[row, at],
                        distances[row, at],
                    )
            if at < count:
                leaves[row, at], distances[row, at] = found.leaf[hit], found.distance[hit]
    return leaves, distances
