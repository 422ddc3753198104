"""The memory: examples that begin alike share a branch, so a search can drop them together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.classic.compiling import borrowed, exact, inner
from geiton.engines.classic.distances import Metric, bisect, is_flat, value_distance

SAME = 1e-11
"""Distances that are closer than this differ by rounding alone."""


class Trie(NamedTuple):
    """Nodes, level by level: the root, one level per feature, and the classes as leaves."""

    value: NDArray[np.float64]
    first_child: NDArray[np.int32]
    """(inner nodes + 1,): a node's children follow one another, in rising order of value."""
    examples: NDArray[np.int32]
    """(leaves,): how many examples have the leaf's values and class."""


def build(rows: NDArray[np.float64], classes: NDArray[np.int32]) -> tuple[Trie, NDArray[np.int32]]:
    """Store (examples, features) values. Also give each example's leaf."""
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
    """Per feature: the share of the k-th distance that a branch may have used up by then.
    With all at 1, the search is exact."""
    own_leaf: int
    """When leaving one out: the leaf that holds this very row. Else -1."""
    own_class: int


class SearchState(NamedTuple):
    """A search's findings and working space, reused from one query to the next."""

    size: NDArray[np.int64]
    """(2,): how many hits, and how many rings, are in use."""
    distance: NDArray[np.float64]
    """Per hit. A hit is a leaf that was near enough when the search came to it."""
    leaf: NDArray[np.int32]
    label: NDArray[np.int32]
    examples: NDArray[np.int32]
    ring: NDArray[np.float64]
    """The smallest distinct distances, in rising order."""
    ring_count: NDArray[np.int64]
    path: NDArray[np.int64]
    """(levels, 4): the first, last + 1 and next sibling, and how many are left to try."""
    so_far: NDArray[np.float64]


@exact
def workspace(leaves: int, features: int, k: int) -> SearchState:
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
def search(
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


@inner
def keep_identical(trie: Trie, query: Query, found: SearchState) -> bool:
    """Narrow the findings to the examples that have the query's very values, if there are any."""
    node = 0
    for asked in query.values:
        node = bisect(trie.value, trie.first_child[node], trie.first_child[node + 1], asked)
        if trie.value[node] != asked:
            return False
    inner_nodes = len(trie.first_child) - 1
    first, end = trie.first_child[node] - inner_nodes, trie.first_child[node + 1] - inner_nodes
    if end - first == 1 and trie.examples[first] == (first == query.own_leaf):
        return False
    _keep(found, SAME, first, end)
    found.size[1] = 1
    return True


@inner
def _keep(found: SearchState, bound: float, first_leaf: int, end_leaf: int) -> None:
    kept = 0
    for hit in range(found.size[0]):
        if found.distance[hit] <= bound and first_leaf <= found.leaf[hit] < end_leaf:
            found.distance[kept], found.leaf[kept] = found.distance[hit], found.leaf[hit]
            found.label[kept], found.examples[kept] = found.label[hit], found.examples[hit]
            kept += 1
    found.size[0] = kept


@inner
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


@inner
def _enter(trie: Trie, node: int, asked: float, step: NDArray[np.int64]) -> None:
    """Begin at the child most like the query, as an early near hit spares the most work."""
    first, end = trie.first_child[node], trie.first_child[node + 1]
    likest = bisect(trie.value, first, end, asked)
    step[0], step[1], step[2], step[3] = first, end, likest, end - first


@inner
def _next_child(
    trie: Trie, metric: Metric, query: Query, level: int, found: SearchState, bound: float
) -> int:
    """Go on round one node's children to the next that is within the bound, or give -1."""
    step = found.path[level]
    first, end, following, left = step[0], step[1], step[2], step[3]
    asked, weight, so_far = query.values[level], query.weights[level], found.so_far[level]
    bound *= query.reach[level]
    while left > 0:
        child: int = following
        following, left = child + 1 if child + 1 < end else first, left - 1
        apart = value_distance(metric, level, asked, trie.value[child], query.own_class)
        if so_far + weight * apart <= bound:
            step[2], step[3] = following, left
            found.so_far[level + 1] = so_far + weight * apart
            return child
        if is_flat(metric, level, asked):
            break
    return -1


@inner
def _add_hit(found: SearchState, distance: float, leaf: int, label: float, count: int) -> None:
    hit = found.size[0]
    found.distance[hit], found.leaf[hit] = distance, leaf
    found.label[hit], found.examples[hit] = int(label), count
    found.size[0] = hit + 1


@inner
def _add_ring(found: SearchState, distance: float, count: int, k: int, rings: bool) -> float:
    """Count examples at a distance, and give the distance beyond which none can matter."""
    used, at = found.size[1], 0
    while at < used and found.ring[at] < distance - SAME:
        at += 1
    if at == used or found.ring[at] > distance + SAME:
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
            return float(found.ring[ring] + SAME)
    return np.inf
