"""The classic engine's distance, search and vote, as in TiMBL's IB1.

The distance between two rows is a weighted sum of the distances between their values. Examples are
stored in a trie with a level for each feature, so a branch-and-bound search can drop all those that
begin alike at once. A *ring* is the set of examples at one distance from the query, and k counts
either rings or examples.

Everything here keeps the order of its sums, since ties between distances and votes matter.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import VoterArrays
from geiton.kernels.compiler import borrowed, exact, exact_inlined

TOLERANCE = 1e-11
"""Distances that are closer than this differ by rounding alone."""

OVERLAP, MVDM, NUMERIC = range(3)
"""Kinds of distance between values."""
MAJORITY, INVERSE, LINEAR, EXPONENTIAL = range(4)
"""Ways to weight a vote by distance."""
FREQUENCY, PROPORTIONAL, ORDER = range(3)
"""Ways to break a tie."""
UNTABLED = -1.0
"""In a `Metric`'s table: this pair's distance is computed, not looked up."""
_PRIME = 2_147_483_647


class Metric(NamedTuple):
    """Several features' distances, as flat arrays for compiled code."""

    kind: NDArray[np.int64]
    """(features,): OVERLAP, MVDM or NUMERIC."""
    first_value: NDArray[np.int64]
    """(features + 1,): where each feature's values begin in `total` and `first_class`."""
    total: NDArray[np.int64]
    """(values,): the number of examples with each value."""
    signature: NDArray[np.int64]
    """(values,): a bit for each class, modulo 63. Most pairs of rare values share none."""
    first_class: NDArray[np.int64]
    """(values + 1,): where each value's classes begin, in ascending order, in the next two."""
    classes: NDArray[np.int32]
    counts: NDArray[np.int32]
    side: NDArray[np.int64]
    """(features,): the first so many values have their distances in a square of `table`."""
    first_cell: NDArray[np.int64]
    """Where each feature's square begins."""
    table: NDArray[np.float64]
    min_count: int
    """Under MVDM, a rarer value is at distance 1 from every other."""


@exact_inlined
def value_distance(metric: Metric, feature: int, asked: float, stored: float, own: int) -> float:
    """Give the distance between a query's value of a feature and a stored one.

    When leaving one out, `own` is the query's class, whose count for `asked` drops by one. Else -1.
    """
    if asked == stored:
        return 0.0
    if metric.kind[feature] == NUMERIC:
        return abs(asked - stored)
    one, other, side = int(asked), int(stored), metric.side[feature]
    if one < side and other < side:
        distance: float = metric.table[metric.first_cell[feature] + one * side + other]
        if distance != UNTABLED:
            return distance
    first, end = metric.first_value[feature], metric.first_value[feature + 1]
    if metric.kind[feature] == OVERLAP or first + max(one, other) >= end:
        return 1.0
    if not metric.signature[first + one] & metric.signature[first + other]:
        return 1.0
    return _mvdm(metric, first + one, first + other, own)


@exact_inlined
def _mvdm(metric: Metric, one: int, other: int, own: int) -> float:
    """Give half the sum of |P(c|one) - P(c|other)|, as 1 minus the sum of the smaller ones."""
    one_total, other_total = metric.total[one] - (own >= 0), metric.total[other]
    if min(one_total, other_total) < metric.min_count:
        return 1.0
    starts = metric.first_class
    swapped = starts[one + 1] - starts[one] > starts[other + 1] - starts[other]
    few, many = (other, one) if swapped else (one, other)
    shared, j, end = 0, starts[many], starts[many + 1]
    for i in range(starts[few], starts[few + 1]):
        label = metric.classes[i]
        j = _bisect(metric.classes, j, end, label)
        if metric.classes[j] == label:
            mine, theirs = (j, i) if swapped else (i, j)
            count = metric.counts[mine] - (label == own)
            shared += min(count * other_total, metric.counts[theirs] * one_total)
    return float(1 - shared / (one_total * other_total))


@exact_inlined
def _bisect(ascending: NDArray[Any], first: int, end: int, wanted: float) -> int:
    """Find the first place from `first` that holds `wanted` or more, else the last before `end`."""
    size = end - first
    while size > 1:
        half = size >> 1
        first += half if ascending[first + half - 1] < wanted else 0
        size -= half
    return first


@exact_inlined
def _is_flat(metric: Metric, feature: int, asked: float) -> bool:
    """Tell whether every other value is at distance 1 from this one."""
    if metric.kind[feature] == NUMERIC or asked < metric.side[feature]:
        return False
    unseen = metric.first_value[feature] + asked >= metric.first_value[feature + 1]
    return bool(unseen or metric.kind[feature] == OVERLAP)


@exact
def all_distances(metric: Metric, side: int) -> NDArray[np.float64]:
    """Give (side, side): the distances between the first values of the metric's first feature."""
    table, metric = np.zeros((side, side)), borrowed(metric)
    for one in range(side):
        for other in range(one):
            distance = value_distance(metric, 0, float(one), float(other), -1)
            table[one, other] = table[other, one] = distance
    return table


class Trie(NamedTuple):
    """Nodes, level by level: the root, one level per feature, and the classes as leaves."""

    value: NDArray[np.float64]
    first_child: NDArray[np.int32]
    """(inner nodes + 1,): a node's children follow one another, in ascending order of value."""
    examples: NDArray[np.int32]
    """(leaves,): how many examples have the leaf's values and class."""


def build_trie(
    rows: NDArray[np.float64], classes: NDArray[np.int32]
) -> tuple[Trie, NDArray[np.int32]]:
    """Store (examples, features) values and their classes. Returns the trie and each one's leaf."""
    levels = np.vstack([rows.T, classes])
    order = np.lexsort(levels[::-1])
    begins = np.zeros(len(classes), np.bool_)
    begins[:1] = True
    values, children, parents, nodes = [np.zeros(1)], [], np.zeros(1, np.int64), 1
    for level in levels[:, order]:
        begins[1:] |= level[1:] != level[:-1]
        firsts = np.flatnonzero(begins)
        children.append(nodes + np.searchsorted(firsts, parents))
        values.append(level[firsts])
        parents, nodes = firsts, nodes + len(firsts)
    leaf = np.empty(len(classes), np.int32)
    leaf[order] = np.cumsum(begins) - 1
    first_child = np.concatenate([*children, [nodes]]).astype(np.int32)
    return Trie(np.concatenate(values), first_child, np.bincount(leaf).astype(np.int32)), leaf


class Query(NamedTuple):
    """One row to classify."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]
    reach: NDArray[np.float64]
    """(features,): a branch is pruned at a feature when its distance so far exceeds this share of
    the k-th nearest distance. With all at 1, the search is exact."""
    own_leaf: int
    """When leaving one out: the leaf that holds this very row. Else -1."""
    own_class: int


class SearchState(NamedTuple):
    """A search's results and working space, reused from one query to the next."""

    size: NDArray[np.int64]
    """(2,): how many hits, and how many rings, are in use."""
    distance: NDArray[np.float64]
    """Per hit. A hit is a leaf that was near enough when the search came to it."""
    leaf: NDArray[np.int32]
    label: NDArray[np.int32]
    examples: NDArray[np.int32]
    ring: NDArray[np.float64]
    """The smallest distinct distances, in ascending order."""
    ring_count: NDArray[np.int64]
    path: NDArray[np.int64]
    """(levels, 4): the first, last + 1 and next sibling, and how many are left to try."""
    so_far: NDArray[np.float64]
    """(levels,): the distance of the current branch down to each level."""


@exact
def _new_state(leaves: int, features: int, k: int) -> SearchState:
    return SearchState(
        np.zeros(2, np.int64),
        np.empty(leaves),
        np.empty(leaves, np.int32),
        np.empty(leaves, np.int32),
        np.empty(leaves, np.int32),
        np.empty(k + 1),
        np.empty(k + 1, np.int64),
        np.empty((features + 1, 4), np.int64),
        np.zeros(features + 1),
    )


@exact
def _search(
    tries: tuple[Trie, Trie], metric: Metric, query: Query, k: int, rings: bool, found: SearchState
) -> None:
    """Find the leaves within the k nearest examples or, with `rings`, distinct distances.

    The second trie holds later additions, whose leaves are numbered after the first one's.
    """
    tries, metric, query, found = borrowed((tries, metric, query, found))
    found.size[0] = found.size[1] = 0
    bound, first_leaf = np.inf, 0
    for trie in tries:
        if len(trie.examples):
            bound = _walk(trie, metric, query, k, rings, found, bound, first_leaf)
        first_leaf += len(trie.examples)
    _keep(found, bound, 0, first_leaf)


@exact_inlined
def _keep_identical(trie: Trie, query: Query, found: SearchState) -> bool:
    """Keep only the examples that have exactly the query's values. Tell whether there are any."""
    node = 0
    for asked in query.values:
        node = _bisect(trie.value, trie.first_child[node], trie.first_child[node + 1], asked)
        if trie.value[node] != asked:
            return False
    inner_nodes = len(trie.first_child) - 1
    first, end = trie.first_child[node] - inner_nodes, trie.first_child[node + 1] - inner_nodes
    if end - first == 1 and trie.examples[first] == (first == query.own_leaf):
        return False
    _keep(found, TOLERANCE, first, end)
    found.size[1] = 1
    return True


@exact_inlined
def _keep(found: SearchState, bound: float, first_leaf: int, end_leaf: int) -> None:
    """Drop the hits that are beyond the bound, or outside a range of leaves."""
    kept = 0
    for hit in range(found.size[0]):
        if found.distance[hit] <= bound and first_leaf <= found.leaf[hit] < end_leaf:
            found.distance[kept], found.leaf[kept] = found.distance[hit], found.leaf[hit]
            found.label[kept], found.examples[kept] = found.label[hit], found.examples[hit]
            kept += 1
    found.size[0] = kept


@exact_inlined
def _walk(
    trie: Trie,
    metric: Metric,
    query: Query,
    k: int,
    rings: bool,
    found: SearchState,
    bound: float,
    first_leaf: int,
) -> float:
    """Go depth first, leaving any branch that is already farther than the k-th nearest."""
    depth, level, node = len(query.values), 0, 0
    while level >= 0:
        if node >= 0 and level == depth:
            for child in range(trie.first_child[node], trie.first_child[node + 1]):
                leaf = child - len(trie.first_child) + 1
                count = trie.examples[leaf] - (first_leaf + leaf == query.own_leaf)
                if count > 0:
                    _add_hit(
                        found, found.so_far[level], first_leaf + leaf, trie.value[child], count
                    )
                    bound = _add_ring(found, found.so_far[level], count, k, rings)
            node = -1
        else:
            if node >= 0:
                _enter(trie, node, query.values[level], found.path[level])
            node = _next_child(trie, metric, query, level, found, bound)
        level += 1 if node >= 0 else -1
    return bound


@exact_inlined
def _enter(trie: Trie, node: int, asked: float, step: NDArray[np.int64]) -> None:
    """Begin at the child closest to the query, since an early near hit prunes the most."""
    first, end = trie.first_child[node], trie.first_child[node + 1]
    closest = _bisect(trie.value, first, end, asked)
    step[0], step[1], step[2], step[3] = first, end, closest, end - first


@exact_inlined
def _next_child(
    trie: Trie, metric: Metric, query: Query, level: int, found: SearchState, bound: float
) -> int:
    """Cycle through one node's children to the next that is within the bound, or give -1."""
    step = found.path[level]
    first, end, following, left = step[0], step[1], step[2], step[3]
    asked, weight, so_far = query.values[level], query.weights[level], found.so_far[level]
    bound *= query.reach[level]
    while left > 0:
        child: int = following
        following, left = child + 1 if child + 1 < end else first, left - 1
        distance = value_distance(metric, level, asked, trie.value[child], query.own_class)
        if so_far + weight * distance <= bound:
            step[2], step[3] = following, left
            found.so_far[level + 1] = so_far + weight * distance
            return child
        if _is_flat(metric, level, asked):
            break
    return -1


@exact_inlined
def _add_hit(found: SearchState, distance: float, leaf: int, label: float, count: int) -> None:
    hit = found.size[0]
    found.distance[hit], found.leaf[hit] = distance, leaf
    found.label[hit], found.examples[hit] = int(label), count
    found.size[0] = hit + 1


@exact_inlined
def _add_ring(found: SearchState, distance: float, count: int, k: int, rings: bool) -> float:
    """Count examples at a distance, and give the distance beyond which none can matter."""
    used, at = found.size[1], 0
    while at < used and found.ring[at] < distance - TOLERANCE:
        at += 1
    if at == used or found.ring[at] > distance + TOLERANCE:
        for later in range(used, at, -1):
            found.ring[later] = found.ring[later - 1]
            found.ring_count[later] = found.ring_count[later - 1]
        found.ring[at], found.ring_count[at], used = distance, 0, used + 1
    found.ring_count[at] += count
    found.size[1], reached = used, 0
    for ring in range(used):
        reached += 1 if rings else found.ring_count[ring]
        if reached >= k:
            found.size[1] = ring + 1
            return float(found.ring[ring] + TOLERANCE)
    return np.inf


class VoteRule(NamedTuple):
    """A `Method`'s way of voting, as numbers for compiled code."""

    k: int
    rings: bool
    """Whether k counts rings, and not examples."""
    votes: int
    smoothing: float
    decay: float
    power: float
    ties: int
    seed: int
    identical_first: bool = False
    """Lets the examples with exactly the query's values, if there are any, vote alone."""


class Queries(NamedTuple):
    """Rows to classify, with the fields of `Query`.

    `weights`, `own_leaf` and `own_class` have one entry for each row, or a single one for all.
    """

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


class VoterListing(NamedTuple):
    """Where to list each row's voters."""

    voters: VoterArrays
    """With no `places`, nothing is listed."""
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
    listing: VoterListing,
) -> Outcome:
    """Classify rows by a vote of their nearest examples, and rank the `width` best classes.

    A tied vote is held again with k + 1. If that ties too, the rule's tie-break decides the first.
    `frequency` is (classes,): the number of examples of each.
    """
    rows, features = queries.values.shape
    outcome = Outcome(np.full((rows, width), -1, np.int32), np.zeros((rows, width)), np.zeros(rows))
    found = _new_state(len(tries[0].examples) + len(tries[1].examples), features, rule.k + 1)
    place = np.full(len(frequency), -1, np.int64)
    for row in range(rows):
        query = _query_at(queries, row)
        _search(tries, metric, query, rule.k, rule.rings, found)
        if found.size[0] == 0:
            continue
        outcome.distance[row] = found.ring[0]
        alone = rule.identical_first and _keep_identical(tries[0], query, found)
        tally = _count_votes(found, rule, MAJORITY if alone else rule.votes, place)
        if _is_tied(tally):
            _search(tries, metric, query, rule.k + 1, rule.rings, found)
            again = _count_votes(found, rule, rule.votes, place)
            if not _is_tied(again):
                tally = again
            elif len(listing.places):
                _search(tries, metric, query, rule.k, rule.rings, found)
        winner = _winner(tally, frequency, query, rule)
        if len(listing.places):
            _list_voters(found, rule, tally, winner, place, listing, listing.places[row])
        _write_ranking(tally, winner, outcome.classes[row], outcome.votes[row])
    return outcome


@exact
def _query_at(queries: Queries, row: int) -> Query:
    own = row if len(queries.own_leaf) > 1 else 0
    return Query(
        queries.values[row],
        queries.weights[own],
        queries.reach,
        queries.own_leaf[own],
        queries.own_class[own],
    )


@exact
def _count_votes(found: SearchState, rule: VoteRule, kind: int, place: NDArray[np.int64]) -> Tally:
    """Add up the votes ring by ring, so that equal counts give exactly equal sums.

    `place` is (classes,) of working space, which holds -1 before and after.
    """
    hits, rings, size = found.size[0], found.size[1], 0
    classes = np.empty(min(hits, len(place)), np.int32)
    counts = np.zeros((rings, len(classes)), np.int64)
    for hit in range(hits):
        label, ring = found.label[hit], 0
        if place[label] < 0:
            place[label], classes[size], size = size, label, size + 1
        while ring + 1 < rings and found.ring[ring] + TOLERANCE < found.distance[hit]:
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
    listing: VoterListing,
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
        low = found.ring[ring - 1] + TOLERANCE if ring else -np.inf
        high = distance + TOLERANCE if ring + 1 < rings else np.inf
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


@exact_inlined
def _vote_weight(
    distance: float, nearest: float, farthest: float, rule: VoteRule, kind: int
) -> float:
    if kind == INVERSE:
        return 1 / (distance + rule.smoothing)
    if kind == LINEAR and farthest > nearest:
        return (farthest - distance) / (farthest - nearest)
    if kind == EXPONENTIAL:
        return float(np.exp(-rule.decay * distance**rule.power))
    return 1.0


@exact_inlined
def _is_tied(tally: Tally) -> bool:
    best, leaders = -1.0, 0
    for votes in tally.votes:
        if votes > best:
            best, leaders = votes, 0
        leaders += votes == best
    return leaders > 1


@exact
def _winner(tally: Tally, frequency: NDArray[np.int64], query: Query, rule: VoteRule) -> int:
    """Give the winner's place in the tally, breaking a tie as the rule says."""
    winner, best = 0, (-1.0, 0.0, 0.0)
    for at, label in enumerate(tally.classes):
        if tally.votes[at] < best[0]:
            continue
        examples = float(frequency[label] - (label == query.own_class))
        if rule.ties == ORDER:
            rank = (tally.votes[at], examples, -float(label))
        elif rule.ties == FREQUENCY:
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


@exact_inlined
def _write_ranking(
    tally: Tally, winner: int, classes: NDArray[np.int32], votes: NDArray[np.float64]
) -> None:
    """Write the winner, then the other classes by falling vote. This overwrites the tally."""
    at = winner
    for rank in range(min(len(classes), len(tally.classes))):
        classes[rank], votes[rank] = tally.classes[at], tally.votes[at]
        tally.votes[at] = -1.0
        for other in range(len(tally.votes)):
            if (tally.votes[other], -tally.classes[other]) > (tally.votes[at], -tally.classes[at]):
                at = other


@exact
def nearest_leaves(
    tries: tuple[Trie, Trie], metric: Metric, queries: Queries, rule: VoteRule
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Find the leaves that hold each row's k nearest examples, nearest first.

    Returns two of (rows, k): the leaves, padded with -1, and their distances.
    """
    (rows, features), count = queries.values.shape, rule.k
    leaves, distances = np.full((rows, count), -1, np.int32), np.full((rows, count), np.inf)
    found = _new_state(len(tries[0].examples) + len(tries[1].examples), features, count)
    for row in range(rows):
        _search(tries, metric, _query_at(queries, row), count, rule.rings, found)
        for hit in range(found.size[0]):
            at = count
            while at > 0 and found.distance[hit] < distances[row, at - 1]:
                at -= 1
                if at + 1 < count:
                    leaves[row, at + 1] = leaves[row, at]
                    distances[row, at + 1] = distances[row, at]
            if at < count:
                leaves[row, at], distances[row, at] = found.leaf[hit], found.distance[hit]
    return leaves, distances


class NeighborLists(NamedTuple):
    """Some held-out words, and the examples that are nearest to each."""

    places: NDArray[np.int64]
    """(words,): places among the held-out words."""
    gold: NDArray[np.int32]
    examples: NDArray[np.int64]
    """(words, length): places among the training words; -1 pads."""
    distances: NDArray[np.float64]


@exact
def neighbor_value_distances(
    lists: NeighborLists, metric: Metric, asked: NDArray[np.float64], stored: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Give (words, length): each word's distance from its neighbours in the metric's first feature.

    `asked` and `stored` are that feature's values for the held-out words and the training words.
    """
    metric = borrowed(metric)
    apart = np.zeros(lists.distances.shape)
    for word, place in enumerate(lists.places):
        for rank, example in enumerate(lists.examples[word]):
            if example >= 0:
                apart[word, rank] = value_distance(metric, 0, asked[place], stored[example], -1)
    return apart


@exact
def expected_right(lists: NeighborLists, label: NDArray[np.int32], decay: float) -> float:
    """Count the words whose gold label wins a vote of their neighbours, who have these labels.

    A vote is exp(-decay × distance). A close result counts in part, which lowers the variance.
    """
    right, votes = 0.0, np.zeros(label.max() + 1)
    for word, gold in enumerate(lists.gold):
        own = best_other = 1e-60
        for rank, example in enumerate(lists.examples[word]):
            if example >= 0:
                votes[label[example]] += np.exp(-decay * lists.distances[word, rank])
                if label[example] == gold:
                    own = votes[gold]
                else:
                    best_other = max(best_other, votes[label[example]])
        for example in lists.examples[word]:
            votes[max(label[example], 0)] = 0
        right += 1 / (1 + (best_other / own) ** 4)
    return right
