"""The vote's inner loops: choose the k nearest candidates, weigh them, and look again."""

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Voters
from geiton.engines.learned.cells import Cells, Numbers
from geiton.engines.learned.condensing import Clusters
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import EMBEDDING_SIZE
from geiton.engines.learned.scanning import COSINE_SCALE, NEG_INF, Candidates, query_vectors
from geiton.runtime import simd
from geiton.runtime.compiled import borrowed, inlined, kernel
from geiton.runtime.simd import Vector
from geiton.settings.learned import MAX_VOTERS

Rule = tuple[int, float, float]
"""The weighting scheme's number, its decay, and what a base's example counts for."""
EXPONENTIAL, INVERSE, MAJORITY = range(3)

_CLOSE_CALL = np.float32(0.8)
"""A vote is held again among single examples when the nearest's label has less of it than this."""
_PROBES, _MOST_OPENED = 24, 1_000
"""The clusters that a second vote opens, and the most examples that it compares."""
_ROOM = _MOST_OPENED + MAX_VOTERS
_AHEAD = 16
"""Members are scattered in memory, and are fetched this many turns before they are needed."""
_SET_ASIDE = np.float32(4)
"""Ranks an example behind all others, whatever their cosines."""
_SMOOTHING = np.float32(0.01)
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def vote(
    queries: Floats,
    word_form: Numbers,
    cells: Cells,
    clusters: Clusters,
    found: Candidates,
    rule: Rule,
    logit_weight: float,
    voters: Voters,
) -> None:
    """Let the k nearest candidates vote, and vote again in two cases.

    On a close call, the prototypes give way to the examples that they stand for. And where an
    amendment of the word's own form has the best score but is outvoted, the search narrows to the
    amendments of that form.
    """
    words, k = voters.examples.shape
    doubtful, corrected = np.ones(words, np.bool_), voters.corrected
    voting, likeliest = np.full(words, k), np.full(words, -1, np.int32)
    _choose(doubtful, False, word_form, cells, found, logit_weight, voters, voting, likeliest)
    _weigh(doubtful, voting, clusters.group, rule, voters)
    _open_clusters(queries, cells, clusters, found, voters, doubtful)
    _weigh(doubtful, voting, clusters.group, rule, voters)
    _find_outvoted(likeliest, voters, corrected)
    _choose(corrected, True, word_form, cells, found, logit_weight, voters, voting, likeliest)
    _weigh(corrected, voting, clusters.group, rule, voters)


@inlined
def _keep_best(values: Floats, first: int, end: int, count: int, best: Floats) -> None:
    """Fill `best`, which is (2, 32), with the `count` largest of a run of values, and their places.

    The best so far are kept in order in vectors, which takes no branch to insert into.
    """
    high, low = simd.splat(NEG_INF), simd.splat(NEG_INF)
    high_places, low_places, top = high, low, simd.splat(-NEG_INF)
    for at in range(first, end):
        value = values[np.uint64(at)]
        if value > simd.last(low if count > simd.LANES else high):
            new, place = simd.splat(value), simd.splat(np.float32(at - first))
            if count > simd.LANES:
                low, low_places = _insert(new, place, low, low_places, high, high_places)
            high, high_places = _insert(new, place, high, high_places, top, top)
    for number, vector in enumerate((high, low, high_places, low_places)):
        simd.store(best, number * simd.LANES, vector)


@inlined
def _insert(
    new: Vector, place: Vector, best: Vector, places: Vector, above: Vector, above_places: Vector
) -> tuple[Vector, Vector]:
    moved, moved_places = simd.shifted(above, best), simd.shifted(above_places, places)
    return (
        simd.where_greater(new, best, simd.where_greater(new, moved, moved, new), best),
        simd.where_greater(new, best, simd.where_greater(new, moved, moved_places, place), places),
    )


@kernel
def _choose(
    wanted: NDArray[np.bool_],
    narrowed: bool,
    word_form: Numbers,
    cells: Cells,
    found: Candidates,
    logit_weight: float,
    voters: Voters,
    voting: NDArray[np.int64],
    likeliest: Numbers,
) -> None:
    """List the nearest candidates, of which the first `voting` have a vote.

    `likeliest` gets the label of the best score, where that is an amendment's of the word's form.
    """
    (ends, rows, cosines, scores), weight = borrowed(found), np.float32(logit_weight)
    examples, labels, _, distances, stands_for, _ = borrowed(voters)
    _, example, label, form, _, size = borrowed(cells)[:6]
    k, best = examples.shape[1], np.empty((2, MAX_VOTERS), np.float32)
    keys = np.empty_like(cosines) if weight or narrowed else cosines
    for word in range(len(wanted)):
        first, end, own = ends[word], ends[word + 1], word_form[word]
        if not wanted[word] or first == end:
            continue
        top, listed = first, min(k, end - first)
        for at in range(first, end if own >= 0 or weight else first):
            top = at if scores[at] > scores[top] else top
        likeliest[word] = label[rows[top]] if form[rows[top]] == own else -1
        for at in range(first, end if weight or narrowed else first):
            plausibility = cosines[top] + (scores[at] - scores[top]) / COSINE_SCALE
            keys[at] = cosines[at] + weight * (plausibility - cosines[at])
            keys[at] -= _SET_ASIDE * (narrowed and form[rows[at]] != own)
        _keep_best(keys, first, end, k, best)
        voting[word] = listed if narrowed else k
        for rank in range(listed):
            row = np.uint64(rows[np.uint64(first + np.int64(best[1, rank]))])
            aside = narrowed and form[row] != own
            examples[word, rank], labels[word, rank] = example[row], label[row]
            distances[word, rank] = max(_ONE - best[0, rank] - _SET_ASIDE * aside, _ZERO)
            stands_for[word, rank] = size[row]
            voting[word] -= aside
        for rank in range(listed, k):
            examples[word, rank], labels[word, rank], stands_for[word, rank] = -1, -1, 0


@kernel
def _weigh(
    wanted: NDArray[np.bool_], voting: NDArray[np.int64], group: Numbers, rule: Rule, voters: Voters
) -> None:
    scheme, decay, base_weight = rule[0], np.float32(rule[1]), np.float32(rule[2])
    examples, _, votes, distances, stands_for, _ = voters
    for word in range(len(wanted)):
        if not wanted[word] or examples[word, 0] < 0:
            continue
        total = _ZERO
        for rank in range(examples.shape[1]):
            example, distance, share = examples[word, rank], distances[word, rank], _ZERO
            if example >= 0 and rank < voting[word]:
                share = np.float32(stands_for[word, rank])
                if scheme == EXPONENTIAL:
                    share *= np.exp(max(decay * (distances[word, 0] - distance), np.float32(-60)))
                if scheme == INVERSE:
                    share /= distance + _SMOOTHING
                if example < len(group) and group[example] % 2:
                    share *= base_weight
            votes[word, rank], total = share, total + share
        for rank in range(examples.shape[1]):
            votes[word, rank] /= total


@kernel
def _open_clusters(
    queries: Floats,
    cells: Cells,
    clusters: Clusters,
    found: Candidates,
    voters: Voters,
    opened: NDArray[np.bool_],
) -> None:
    """On close calls, list the nearest single examples in the nearest clusters."""
    (halves, _, cluster, members, starts), (ends, rows, cosines, _) = borrowed((clusters, found))
    examples, labels, votes, distances, stands_for, _ = borrowed(voters)
    k, example, label, size = examples.shape[1], cells.example, cells.label, cells.size
    best, near = np.empty((2, MAX_VOTERS), np.float32), np.empty(_ROOM, np.float32)
    met, met_label = np.empty(_ROOM, np.int32), np.empty(_ROOM, np.int32)
    for word in range(len(queries)):
        agreed, first, end = _ZERO, ends[word], ends[word + 1]
        for rank in range(k):
            agreed += votes[word, rank] if labels[word, rank] == labels[word, 0] else _ZERO
        opened[word] = agreed < _CLOSE_CALL and first < end
        if not opened[word]:
            continue
        _keep_best(cosines, first, end, MAX_VOTERS, best)
        count = probes = min(max(k, _PROBES), end - first)
        for probe in range(probes):
            row = rows[first + np.int64(best[1, probe])]
            taken = min(size[row] if size[row] > 1 else 0, probes + _MOST_OPENED - count)
            own, start = label[row], starts[cluster[example[row]]] if taken else 0
            # The prototype of an opened cluster is among its members.
            met[probe], met_label[probe] = example[row], own
            near[probe] = NEG_INF if taken else best[0, probe]
            for rank in range(taken):
                place = np.uint64(count + rank)
                met[place], met_label[place] = members[np.uint64(start + rank)], own
            count += taken
        query = query_vectors(queries, word)
        for at in range(probes, count):
            ahead = np.int64(met[np.uint64(min(at + _AHEAD, count - 1))]) * EMBEDDING_SIZE
            simd.prefetch(halves, ahead)
            simd.prefetch(halves, ahead + EMBEDDING_SIZE // 2)
            member, sums = np.int64(met[np.uint64(at)]), simd.splat(_ZERO)
            for part in range(len(query)):
                stored = simd.load_halves(halves, member * EMBEDDING_SIZE + part * simd.LANES)
                sums = simd.multiply_add(query[part], stored, sums)
            near[np.uint64(at)] = simd.total(sums)
        _keep_best(near, 0, count, k, best)
        for rank in range(k):
            if best[0, rank] == NEG_INF:
                break
            at = int(best[1, rank])
            examples[word, rank], labels[word, rank] = met[at], met_label[at]
            distances[word, rank], stands_for[word, rank] = max(_ONE - near[at], _ZERO), 1


@kernel
def _find_outvoted(likeliest: Numbers, voters: Voters, outvoted: NDArray[np.bool_]) -> None:
    labels, votes = voters.labels, voters.votes
    for word in range(len(likeliest)):
        own = most = _ZERO
        for rank in range(labels.shape[1] if likeliest[word] >= 0 else 0):
            total = _ZERO
            for other in range(labels.shape[1]):
                total += votes[word, other] if labels[word, other] == labels[word, rank] else _ZERO
            most, own = max(most, total), total if labels[word, rank] == likeliest[word] else own
        outvoted[word] = own < most
