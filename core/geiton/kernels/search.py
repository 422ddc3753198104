"""The learned engine's search and vote, by cosine distance between embeddings.

The examples that can vote are rows of a table, filed in cells as in an inverted file (Jégou et al.,
2011). There is a cell for each label, and one for each form that has amendments. `search` takes a
few words at a time through these steps, which fill in their `Candidates` and then read them:

1. `shortlist` picks the rows that each word is compared with.
2. `compare` computes their cosines.
3. `score` adds the logits, and `top_labels` ranks the labels, for the word's confidence.
4. `vote` weights the k nearest rows, which give the word's tag.

Throughout, `queries` is (words, EMBEDDING_SIZE), and `word_form` is (words,): the number of each
word's form among those that have amendments, or -1. `logits` is (words, labels), padded to a
multiple of LABEL_BLOCK. The pads and the labels of empty cells have NEG_INF.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets, VoterArrays
from geiton.kernels.compiler import borrowed, inlined, kernel
from geiton.kernels.encoder import affine
from geiton.kernels.simd import (
    LANES,
    Vector,
    add,
    at_least,
    divide,
    exp,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply,
    multiply_add,
    pair_sums,
    prefetch,
    shifted,
    splat,
    store,
    subtract,
    where_greater,
)

Numbers = NDArray[np.int32]

EMBEDDING_SIZE = 64
"""The length of a word's embedding. Stored models depend on it."""
TOP_K = 2 * LANES
"""The most neighbours that can be selected for one word: they are ranked in two vectors."""
LABEL_BLOCK = 2 * LANES
"""Logits are read two vectors at a time."""
SHORTLIST = 8
"""About so many labels' cells are searched for each word."""
PROBES = 24
"""The clusters that are opened on a close call, or k of them if that is more."""
MOST_OPENED = 1_000
"""The most examples that are taken from those clusters."""

if EMBEDDING_SIZE != 4 * LANES:
    raise ValueError(
        f"EMBEDDING_SIZE is {EMBEDDING_SIZE}, and must be {4 * LANES}: `_load_query` holds an "
        "embedding in four vectors. Change the two together."
    )
if not 1 <= SHORTLIST <= LANES:
    raise ValueError(f"SHORTLIST is {SHORTLIST}, and must be from 1 to {LANES}.")
if PROBES > TOP_K:
    raise ValueError(f"PROBES is {PROBES}, and must be at most TOP_K, which is {TOP_K}.")
if LANES != 16:
    raise ValueError(f"LANES is {LANES}, and must be 16: `_cosines` adds lanes in four steps.")


FITTED = -2
"""A fitted example's `form`. It differs from -1, so that it matches no word's."""
EXPONENTIAL, INVERSE, MAJORITY = range(3)
"""Ways to weight a vote by distance."""
COSINE_SCALE = np.float32(12)
"""What a cosine counts for in a score, beside a logit."""
NEG_INF = np.float32(-1e9)
"""Stands in for minus infinity, and can be halved or negated."""

_LOGIT_MARGIN = np.float32(6)
"""A label is unlikely when its logit is this far below the best."""
_CLEAR_LEAD = np.float32(3)
"""A word is clear when its best logit leads by this much."""
_SAME_FORM_BONUS = np.float32(12)
"""In logits, for an amendment of the word's own form. It is multiplied by the form's rarity."""
_SAME_FORM_RADIUS = np.float32(0.08)
"""Within this distance, times the rarity, such an amendment outscores every fitted example."""
_SAME_FORM_SLOPE = np.float32(100)
"""How fast its lead grows as it comes nearer still."""
_RARE, _DOUBT = np.float32(0.25), np.float32(2)
"""Below this rarity, its score falls by so many logits each time the form is e times commoner."""
_TEMPERATURE, _TEMPERATURE_GROWTH = np.float32(1.6), np.float32(1.2)
"""About what calibration finds on treebanks. They serve the fits that hold nothing out."""
_CLOSE_CALL = np.float32(0.8)
"""A vote is a close call when the nearest voter's label has a smaller share than this."""
_WORDS_AT_ONCE = 48
"""So few that their logits and candidates stay in the processor's cache."""
_PREFETCH_AHEAD = 24
"""A cluster's members are scattered in memory, and are fetched so many turns before their use."""
_EXCLUDED = np.float32(4)
"""Taken from a cosine, it ranks an example behind all others."""
_SMOOTHING = np.float32(0.01)
_ZERO, _ONE = np.float32(0), np.float32(1)


class Cells(NamedTuple):
    """The table of examples that can vote, and the cells that its rows are filed in."""

    embeddings: Floats
    """(rows, EMBEDDING_SIZE)"""
    example: Numbers
    label: Numbers
    form: Numbers
    """An amendment's form, numbered as in `word_form`, or FITTED."""
    rarity: Floats
    """Of an amendment's form: 1 / (1 + its fitted examples), or more where answers agree."""
    size: Numbers
    """The number of examples that the row stands for."""
    members: Numbers
    starts: Offsets
    """(labels + forms + 1,): cell i has the rows `members[starts[i]:starts[i + 1]]`."""
    if_unlikely: Offsets
    """(labels,): how many of a cell's first members are compared when its label is unlikely."""
    if_clear: Offsets
    """(labels,): how many are compared when the word is clear. That skips most of the amendments
    that only confirm the encoder's guess."""


class Clusters(NamedTuple):
    """Every fitted example, and the clusters that the prototypes stand for."""

    halves: NDArray[np.uint16]
    """(examples, EMBEDDING_SIZE): the bits of their float16 embeddings."""
    group: Numbers
    """(examples,): twice the label, plus 1 for a base's example."""
    cluster: Numbers
    """(examples,)"""
    members: Numbers
    starts: Offsets
    """Cluster i has the examples `members[starts[i]:starts[i + 1]]`."""


class Candidates(NamedTuple):
    """Word i is compared with `rows[ends[i]:ends[i + 1]]`. Each has a cosine and a score.

    The arrays are read and written in whole vectors, and need room for one after the last end.
    """

    ends: Offsets
    rows: Numbers
    cosines: Floats
    scores: Floats


class VoteWeights(NamedTuple):
    """How a vote is weighted."""

    scheme: int
    """EXPONENTIAL, INVERSE or MAJORITY."""
    decay: float
    base_weight: float
    """What a base's example counts for, beside one of the user's."""


@kernel
def search(
    queries: Floats,
    word_form: Numbers,
    label_embeddings: Floats,
    cells: Cells,
    clusters: Clusters,
    exact: bool,
    weights: VoteWeights,
    best: tuple[Numbers, Floats, Floats],
    voters: VoterArrays,
) -> None:
    """Fill in `best`, which is the last three arguments of `top_labels`, and the `voters`.

    `label_embeddings` is (EMBEDDING_SIZE, labels), padded as the logits are.
    """
    count, step = len(cells.if_clear), min(len(queries), _WORDS_AT_ONCE)
    bias = np.full(label_embeddings.shape[1], NEG_INF, np.float32)
    for cell in range(count):
        bias[cell] = _ZERO if cells.starts[cell] < cells.starts[cell + 1] else NEG_INF
    room = len(cells.label) + step * SHORTLIST * LANES + LANES + 1
    cosines, scores = np.zeros(room, np.float32), np.empty(room, np.float32)
    found = Candidates(np.zeros(step + 1, np.int64), np.empty(room, np.int32), cosines, scores)
    block = np.empty((step, len(bias)), np.float32)
    for first in range(0, len(queries), _WORDS_AT_ONCE):
        done, end = first, min(first + step, len(queries))
        affine(queries[first:end], label_embeddings, bias, block, 0)
        while done < end:  # As many words at a time as `found` has room for.
            logits = block[done - first : end - first]
            a, b = done, done + shortlist(logits, word_form[done:], cells, exact, found)
            compare(queries[a:b], cells.embeddings, found)
            score(logits[: b - a], word_form[a:b], cells, found)
            top_labels(cells.label, count, found, best[0][a:b], best[1][a:b], best[2][a:b])
            v = voters
            own = v[0][a:b], v[1][a:b], v[2][a:b], v[3][a:b], v[4][a:b], v[5][a:b]
            vote(queries[a:b], word_form[a:b], cells, clusters, found, weights, own)
            done = b


@kernel
def shortlist(
    logits: Floats, word_form: Numbers, cells: Cells, exact: bool, found: Candidates
) -> int:
    """List each word's candidates, once each, in `found.rows` and `found.ends`.

    They are the members of the cells with the best logits, or of all if the search is `exact`, and
    the amendments of the word's form. Returns the number of words that there was room for.
    """
    members, starts, if_unlikely, if_clear = borrowed(cells[-4:])
    ends, rows, _, _ = borrowed(found)
    logits, labels, listed = borrowed(logits), len(if_clear), 0
    best, chosen = np.empty(LABEL_BLOCK, np.float32), np.empty(logits.shape[1] + 1, np.int64)
    last_word = np.full(len(cells.label), -1, np.int8)
    for word in range(len(logits)):
        if listed + len(last_word) + LANES >= len(rows) or word == np.iinfo(np.int8).max:
            return word
        own = logits[word]
        cut, second, top = (NEG_INF / 2, NEG_INF, NEG_INF) if exact else _cut_off(own, best)
        size, floor = 0, splat(max(cut, NEG_INF / 2))
        for block in range(0, len(own), LABEL_BLOCK):
            bits = at_least(load(own, block), floor)
            bits |= at_least(load(own, block + LANES), floor) << LANES
            while True:  # Three at a time, since the processor could not predict their number.
                for _ in range(3):
                    chosen[np.uint64(size)] = block + lowest_bit(bits)
                    size, bits = size + (bits != 0), bits & bits - 1
                if not bits:
                    break
        chosen[size] = labels + word_form[word]
        for rank in range(size + 1 if word_form[word] >= 0 else size):
            cell = chosen[rank]
            first, end = starts[np.uint64(cell)], starts[np.uint64(cell + 1)]
            if rank < size and not exact:
                if own[np.uint64(cell)] <= top - _LOGIT_MARGIN:
                    end = first + if_unlikely[cell]
                elif second <= top - _CLEAR_LEAD:
                    end = first + if_clear[cell]
            for at in range(np.uint64(first), np.uint64(end)):
                row = members[at]
                rows[np.uint64(listed)] = row
                listed += last_word[np.uint64(row)] != word  # A repeated row is overwritten.
                last_word[np.uint64(row)] = word
        ends[word + 1] = listed
    return len(logits)


@inlined
def _cut_off(logits: Floats, best: Floats) -> tuple[np.float32, np.float32, np.float32]:
    """Give a logit that SHORTLIST cells or a few more reach, then the second best and the best.

    Cell i belongs to lane i mod LABEL_BLOCK, and only each lane's largest logit is ranked. So with
    more cells than lanes, the cut and the second best may be too low.
    """
    one = other = splat(NEG_INF / 2)
    for block in range(0, len(logits), LABEL_BLOCK):
        one, other = maximum(load(logits, block), one), maximum(load(logits, block + LANES), other)
    store(best, 0, one)
    store(best, LANES, other)
    ranks = other_ranks = splat(_ZERO)  # How many lanes beat each.
    for lane in range(LABEL_BLOCK):
        rival, step = splat(best[lane]), splat(_ONE)
        ranks = where_greater(rival, one, add(ranks, step), ranks)
        other_ranks = where_greater(rival, other, add(other_ranks, step), other_ranks)
    lanes = one, ranks, other, other_ranks
    return _nth(SHORTLIST, lanes), _nth(2, lanes), _nth(1, lanes)


@inlined
def _nth(n: int, lanes: tuple[Vector, Vector, Vector, Vector]) -> np.float32:
    """Give the nth largest in two vectors, each of which is followed by its ranks."""
    (one, ranks, other, other_ranks), limit, none = lanes, splat(np.float32(n)), splat(-NEG_INF)
    one = where_greater(limit, ranks, one, none)
    value: np.float32 = least(minimum(one, where_greater(limit, other_ranks, other, none)))
    return value


_Query = tuple[Vector, Vector, Vector, Vector]


@inlined
def _load_query(queries: Floats, word: int) -> _Query:
    """Hold one embedding in registers, which is faster than reading it for each candidate."""
    at = word * EMBEDDING_SIZE
    one, two = load(queries, at), load(queries, at + LANES)
    return one, two, load(queries, at + 2 * LANES), load(queries, at + 3 * LANES)


@inlined
def _products(query: _Query, table: NDArray[Any], row: int) -> Vector:
    """Give a vector whose lanes add up to the dot product."""
    at = np.int64(row) * EMBEDDING_SIZE
    sums = multiply_add(query[1], load(table, at + LANES), multiply(query[0], load(table, at)))
    sums = multiply_add(query[2], load(table, at + 2 * LANES), sums)
    return multiply_add(query[3], load(table, at + 3 * LANES), sums)


@inlined
def _two_products(query: _Query, table: NDArray[Any], rows: Numbers, at: int, last: int) -> Vector:
    one, other = rows[np.uint64(min(at, last))], rows[np.uint64(min(at + 1, last))]
    return pair_sums(_products(query, table, one), _products(query, table, other))


@inlined
def _cosines(query: _Query, table: NDArray[Any], rows: Numbers, at: int, last: int) -> Vector:
    """Give, in half of the lanes, the cosines of the rows from `rows[at]` up to `rows[last]`.

    Adding up the lanes of eight products together takes a third of the work.
    """
    one = _two_products(query, table, rows, at, last)
    one = pair_sums(one, _two_products(query, table, rows, at + 2, last))
    other = _two_products(query, table, rows, at + 4, last)
    both = pair_sums(one, pair_sums(other, _two_products(query, table, rows, at + 6, last)))
    return pair_sums(both, both)


@kernel
def compare(queries: Floats, embeddings: Floats, found: Candidates) -> None:
    """Fill in `found.cosines`. `embeddings` are those of the table's rows."""
    queries, embeddings, (ends, rows, cosines, _) = borrowed((queries, embeddings, found))
    for word in range(len(queries)):
        query, end = _load_query(queries, word), ends[word + 1]
        for at in range(ends[word], end, LANES // 2):
            store(cosines, at, _cosines(query, embeddings, rows, at, end - 1))


@kernel
def score(logits: Floats, word_form: Numbers, cells: Cells, found: Candidates) -> None:
    """Fill in `found.scores`: how plausible each candidate's label is, by logit and cosine.

    The encoder has yet to learn from amendments, so one with the word's own form gets a bonus, and
    within a small radius it outscores every fitted example. Both effects shrink for common forms:
    one slip on an article must neither retag them all, nor cast doubt on them.
    """
    ends, rows, cosines, scores = found
    label, form, rarity = cells.label, cells.form, cells.rarity
    for word in range(len(logits)):
        first, end = np.uint64(ends[word]), np.uint64(ends[word + 1])
        for at in range(first, end):
            logit = logits[word, np.uint64(label[np.uint64(rows[at])])]
            scores[at] = logit + COSINE_SCALE * cosines[at]
        if word_form[word] < 0:
            continue
        to_beat = NEG_INF
        for at in range(first, end):
            to_beat = max(to_beat, scores[at] if form[rows[at]] == FITTED else NEG_INF)
        for at in range(first, end):
            row = rows[at]
            if form[row] == word_form[word]:
                within = cosines[at] - _ONE + _SAME_FORM_RADIUS * rarity[row]
                bonus = _SAME_FORM_BONUS * rarity[row]
                doubt = _DOUBT * np.log(max(_RARE / rarity[row], _ONE))
                scores[at] = max(scores[at] + bonus, to_beat + _SAME_FORM_SLOPE * within) - doubt


@kernel
def top_labels(
    label: Numbers, count: int, found: Candidates, labels: Numbers, tops: Floats, distance: Floats
) -> None:
    """Rank each word's labels by their best candidates' scores.

    `label` is the table's column, and `count` the number of labels. `labels` and `tops` are
    (words, width), and get the best labels and their scores over a temperature. That grows with
    `distance`, which gets (words,): the root of the cosine distance to the best candidate.
    """
    (ends, rows, cosines, scores), width = borrowed(found), min(labels.shape[1], TOP_K)
    place_of, ranked = np.full(count, -1, np.int32), np.empty((2, TOP_K), np.float32)
    room = ends[len(labels)] + LANES + 1
    seen, values = np.empty(room, np.int32), np.empty(room, np.float32)
    for word in range(len(labels)):
        runs, previous, nearest = np.int64(-1), np.int32(-1), np.uint64(ends[word])
        running = top = NEG_INF
        # Candidates come in runs of one label. No branches: the processor could not predict them.
        for at in range(np.uint64(ends[word]), np.uint64(ends[word + 1])):
            own, value = label[np.uint64(rows[at])], scores[at]
            running = max(value, running + NEG_INF * np.float32(own != previous))
            runs, previous = runs + (own != previous), own
            seen[np.uint64(runs)], values[np.uint64(runs)] = own, running
            nearest, top = np.uint64(at) if value > top else nearest, max(value, top)
        cosine = cosines[nearest] if runs >= 0 else _ZERO
        distance[word] = np.sqrt(min(max(_ONE - cosine, _ZERO), _ONE))
        scale = np.exp(-_TEMPERATURE_GROWTH * distance[word]) / _TEMPERATURE
        size = np.int64(0)
        for run in range(runs + 1):  # Only amendments make a label come twice.
            own, value = seen[run], values[run]
            place = place_of[np.uint64(own)]
            if place >= 0:
                values[place] = max(values[place], value)
            else:
                place_of[np.uint64(own)], seen[size], values[size] = size, own, value
                size += 1
        _top_k(values, 0, int(size), width, ranked)
        for rank in range(size):
            place_of[np.uint64(seen[rank])] = -1
        for rank in range(min(size, width)):
            labels[word, rank] = seen[np.uint64(ranked[1, rank])]
            tops[word, rank] = ranked[0, rank] * scale
        for rank in range(min(size, width), labels.shape[1]):
            labels[word, rank], tops[word, rank] = -1, _ZERO


@kernel
def vote(
    queries: Floats,
    word_form: Numbers,
    cells: Cells,
    clusters: Clusters,
    found: Candidates,
    weights: VoteWeights,
    voters: VoterArrays,
) -> None:
    """Fill in `voters` with the k nearest candidates and their votes. k is at most TOP_K.

    The vote is held again in two cases. On a close call, the prototypes give way to the examples
    that they stand for. And where an amendment of the word's own form has the best score but is
    outvoted, only the amendments of that form vote. That overwrites the word's scores.
    """
    queries, cells, clusters, found, voters = borrowed((queries, cells, clusters, found, voters))
    ends, rows, cosines, scores = found
    k, best = voters[0].shape[1], np.empty((3, TOP_K), np.float32)
    # A close call's pool holds the nearest candidates, and after them their clusters' members.
    room = TOP_K + MOST_OPENED + LANES
    pool = np.empty(room, np.int32), np.empty(TOP_K, np.int32), np.zeros(room, np.float32)
    for word in range(len(queries)):
        first, end, own = ends[word], ends[word + 1], word_form[word]
        listed = _list_nearest(word, cosines, cells, found, voters, best)
        agreed = _weigh(word, listed, clusters.group, weights, voters, best)
        if listed and agreed < _CLOSE_CALL:
            listed = _open_clusters(word, queries, cells, clusters, found, voters, best, pool)
            _weigh(word, listed, clusters.group, weights, voters, best)
        voters[5][word] = False
        if own < 0 or not listed:
            continue
        top = rows[first + np.argmax(scores[first:end])]
        if cells.form[top] != own or not _is_outvoted(word, cells.label[top], voters):
            continue
        voters[5][word], voting = True, 0
        for at in range(first, end):
            voting += cells.form[rows[at]] == own
            scores[at] = cosines[at] if cells.form[rows[at]] == own else cosines[at] - _EXCLUDED
        _list_nearest(word, scores, cells, found, voters, best)
        _weigh(word, min(voting, k), clusters.group, weights, voters, best)


@inlined
def _top_k(values: Floats, first: int, end: int, count: int, best: Floats) -> None:
    """Fill two rows of `best` with the `count` largest of `values[first:end]` in falling order, and
    their places counted from `first`. Of equal values, the earlier comes first.

    This is an insertion sort in two vectors, `high` and `low`, in which inserting takes no branch.
    """
    high = low = splat(NEG_INF)
    high_places = low_places = splat(_ZERO)
    top, to_beat = splat(-NEG_INF), NEG_INF
    for block in range(first, end, LANES):
        bits = at_least(load(values, block), splat(to_beat)) & (1 << min(end - block, LANES)) - 1
        while bits:
            at, bits = block + lowest_bit(bits), bits & bits - 1
            new, place = splat(values[np.uint64(at)]), splat(np.float32(at - first))
            if count > LANES:
                low, low_places = _insert(new, place, low, low_places, high, high_places)
            high, high_places = _insert(new, place, high, high_places, top, top)
        store(best, 0, high)
        store(best, LANES, low)
        to_beat = best[0, np.uint64(count - 1)]
    store(best, 2 * LANES, high_places)
    store(best, 3 * LANES, low_places)


@inlined
def _insert(
    new: Vector, place: Vector, best: Vector, places: Vector, above: Vector, above_places: Vector
) -> tuple[Vector, Vector]:
    """Insert a value and its place into a falling vector, which continues the one `above`."""
    moved, moved_places = shifted(above, best), shifted(above_places, places)
    return (
        minimum(moved, maximum(new, best)),
        where_greater(new, best, where_greater(new, moved, moved_places, place), places),
    )


@inlined
def _list_nearest(
    word: int, keys: Floats, cells: Cells, found: Candidates, voters: VoterArrays, best: Floats
) -> int:
    """List the k candidates with the largest keys as a word's voters. Gives their number."""
    examples, labels, _, distances, stands_for, _ = voters
    first, end, k = found.ends[word], found.ends[word + 1], examples.shape[1]
    _top_k(keys, first, end, k, best)
    listed: int = min(k, end - first)
    for rank in range(listed):
        at = np.uint64(first + np.int32(best[1, rank]))
        row = np.uint64(found.rows[at])
        examples[word, rank], labels[word, rank] = cells.example[row], cells.label[row]
        distances[word, rank] = max(_ONE - found.cosines[at], _ZERO)
        stands_for[word, rank] = cells.size[row]
    for rank in range(listed, k):
        examples[word, rank], labels[word, rank] = -1, -1
        distances[word, rank], stands_for[word, rank] = _ZERO, 0
    return listed


@inlined
def _weigh(
    word: int, voting: int, group: Numbers, weights: VoteWeights, voters: VoterArrays, best: Floats
) -> np.float32:
    """Share a word's vote among its first voters, whose cosines are in `best[0]`.

    Gives the share of the nearest one's label.
    """
    examples, labels, votes, distances, stands_for, _ = voters
    for part in range(0, voting, LANES):
        distance = maximum(subtract(splat(_ONE), load(best, part)), splat(_ZERO))
        weight = splat(_ONE)
        if weights.scheme == EXPONENTIAL:
            gap = subtract(splat(distances[word, 0]), distance)
            weight = exp(maximum(multiply(splat(weights.decay), gap), splat(-60.0)))
        elif weights.scheme == INVERSE:
            weight = divide(weight, add(distance, splat(_SMOOTHING)))
        store(best, 2 * TOP_K + part, weight)
    summed = agreed = _ZERO
    discount = np.float32(weights.base_weight) - _ONE
    for rank in range(voting):
        share = best[2, rank] * np.float32(stands_for[word, rank])
        if discount and examples[word, rank] < len(group):
            is_bases = group[np.uint64(examples[word, rank])] & 1
            share *= np.float32(weights.base_weight) if is_bases else _ONE
        best[2, rank], summed = share, summed + share
        agreed += share * np.float32(labels[word, rank] == labels[word, 0])
    scale = _ONE / summed if voting else _ZERO
    for rank in range(votes.shape[1]):
        votes[word, rank] = best[2, rank] * scale if rank < voting else _ZERO
    return agreed * scale


@kernel
def _open_clusters(
    word: int,
    queries: Floats,
    cells: Cells,
    clusters: Clusters,
    found: Candidates,
    voters: VoterArrays,
    best: Floats,
    pool: tuple[Numbers, Numbers, Floats],
) -> int:
    """List the nearest single examples as a word's voters. Gives their number."""
    (halves, group, cluster, members, starts), best = borrowed((clusters, best))
    (ends, rows, cosines, _), (pooled, probe_labels, pool_cosines) = borrowed((found, pool))
    examples, labels, _, distances, stands_for, _ = borrowed(voters)
    k, first, end = int(examples.shape[1]), ends[word], ends[word + 1]
    count = probes = min(max(k, PROBES), end - first)
    _top_k(cosines, first, end, probes, best)
    for probe in range(probes):
        row = np.uint64(rows[np.uint64(first + np.int32(best[1, probe]))])
        size, example, label = cells.size[row], cells.example[row], cells.label[row]
        taken = min(size if size > 1 else 0, probes + MOST_OPENED - count)
        start = starts[np.uint64(cluster[np.uint64(example)])] if taken else 0
        pooled[probe], probe_labels[probe] = example, label
        # The prototype of an opened cluster is among its members, and must not count twice.
        pool_cosines[probe] = NEG_INF if taken else best[0, probe]
        for rank in range(taken):
            pooled[np.uint64(count + rank)] = members[np.uint64(start + rank)]
        count += taken
    query = _load_query(queries, word)
    for at in range(probes - _PREFETCH_AHEAD, count, LANES // 2):
        for ahead in range(at + _PREFETCH_AHEAD, min(at + _PREFETCH_AHEAD + LANES // 2, count)):
            start = np.int64(pooled[np.uint64(ahead)]) * EMBEDDING_SIZE
            prefetch(halves, start)
            prefetch(halves, start + EMBEDDING_SIZE // 2)
        if at >= probes:
            store(pool_cosines, at, _cosines(query, halves, pooled, at, count - 1))
    _top_k(pool_cosines, 0, count, k, best)
    for rank in range(k):
        if best[0, rank] == NEG_INF:
            return rank
        at = int(best[1, rank])
        examples[word, rank] = pooled[at]
        labels[word, rank] = probe_labels[at] if at < probes else group[pooled[at]] // 2
        distances[word, rank], stands_for[word, rank] = max(_ONE - pool_cosines[at], _ZERO), 1
    return k


@inlined
def _is_outvoted(word: int, label: int, voters: VoterArrays) -> bool:
    """Tell whether a label has fewer of a word's votes than another."""
    _, labels, votes, _, _, _ = voters
    own = most = _ZERO
    for rank in range(labels.shape[1]):
        share = _ZERO
        for other in range(labels.shape[1]):
            share += votes[word, other] if labels[word, other] == labels[word, rank] else _ZERO
        most = max(most, share)
        if labels[word, rank] == label:
            own = share
    return bool(own < most)
