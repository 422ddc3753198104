"""The learned engine's search and vote, by cosine distance between embeddings.

The examples that can vote are rows of a table, filed in cells as in an inverted file (Jégou et al.,
2011). There is a cell for each label, and one for each form that has amendments. A batch of words
goes through these steps, which fill in its `Candidates` and then read them:

1. `shortlist` picks the rows that each word is compared with.
2. `compare` computes their cosines.
3. `score` adds the logits, and `top_labels` ranks the labels, for the word's confidence.
4. `vote` weights the k nearest rows, which give the word's tag.

Throughout, `queries` is (words, EMBEDDING_SIZE), `logits` is (words, labels), and `word_form` is
(words,): the number of each word's form among those that have amendments, or -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets, VoterArrays
from geiton.kernels.compiler import (
    LANES,
    Vector,
    at_least,
    borrowed,
    inlined,
    kernel,
    last,
    load,
    load_halves,
    lowest_bit,
    multiply_add,
    prefetch,
    shifted,
    splat,
    store,
    total,
    where_greater,
)

Numbers = NDArray[np.int32]

EMBEDDING_SIZE = 64
"""The length of a word's embedding. Stored models depend on it."""
TOP_K = 2 * LANES
"""The most neighbours that can be selected for one word: they are ranked in two vectors."""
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
    raise ValueError(f"SHORTLIST is {SHORTLIST}, and must be from 1 to {LANES}, to fit a vector.")
if PROBES > TOP_K:
    raise ValueError(f"PROBES is {PROBES}, and must be at most TOP_K, which is {TOP_K}.")
if 2 * LANES > 64:
    raise ValueError(f"LANES is {LANES}, and must be at most 32: two masks share 64 bits.")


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
_PREFETCH_AHEAD = 16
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
    members: NDArray[np.int64]
    starts: Offsets
    """Cluster i has the examples `members[starts[i]:starts[i + 1]]`."""


class Candidates(NamedTuple):
    """Word i is compared with `rows[ends[i]:ends[i + 1]]`. Each has a cosine and a score."""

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
def shortlist(
    logits: Floats, word_form: Numbers, cells: Cells, exact: bool, found: Candidates
) -> int:
    """List each word's candidates, once each, in `found.rows` and `found.ends`.

    They are the members of the cells with the best logits, or of all if the search is `exact`, and
    the amendments of the word's form. Returns the number of words that there was room for.
    """
    members, starts, if_unlikely, if_clear = borrowed(cells[-4:])
    ends, rows, _, _ = borrowed(found)
    labels, listed = len(if_clear), 0
    padded = -(-labels // (2 * LANES)) * 2 * LANES
    masked, ceiling = np.full(padded, NEG_INF, np.float32), np.empty(labels, np.float32)
    best, chosen = np.empty(2 * LANES, np.float32), np.empty(labels + 1, np.int64)
    last_word = np.full(len(cells.label), -1, np.int32)
    for cell in range(labels):  # An empty cell must not take a place on the shortlist.
        ceiling[cell] = -NEG_INF if starts[cell] < starts[cell + 1] else NEG_INF
    for word in range(len(logits)):
        if listed + len(last_word) >= len(rows):
            return word
        for cell in range(labels):
            logit, most = logits[word, cell], ceiling[cell]
            masked[cell] = logit if logit < most else most
        cut, second, top = (NEG_INF / 2, NEG_INF, NEG_INF) if exact else _cut_off(masked, best)
        size, floor = 0, splat(cut)
        for block in range(0, padded, 2 * LANES):
            bits = at_least(load(masked, block), floor)
            bits |= at_least(load(masked, block + LANES), floor) << LANES
            while bits:
                chosen[np.uint64(size)] = block + lowest_bit(bits)
                size, bits = size + 1, bits & bits - 1
        chosen[size] = labels + word_form[word]
        for rank in range(size + 1 if word_form[word] >= 0 else size):
            cell = chosen[rank]
            first, end = starts[np.uint64(cell)], starts[np.uint64(cell + 1)]
            if rank < size and not exact:
                if masked[cell] <= top - _LOGIT_MARGIN:
                    end = first + if_unlikely[cell]
                elif second <= top - _CLEAR_LEAD:
                    end = first + if_clear[cell]
            for at in range(first, end):
                row = members[np.uint64(at)]
                rows[np.uint64(listed)] = row
                listed += last_word[np.uint64(row)] != word  # A repeated row is overwritten.
                last_word[np.uint64(row)] = word
        ends[word + 1] = listed
    return len(logits)


@inlined
def _cut_off(logits: Floats, best: Floats) -> tuple[np.float32, np.float32, np.float32]:
    """Give a logit that SHORTLIST cells or a few more reach, then the second best and the best.

    Cell i belongs to lane i mod (2 * LANES), and only each lane's largest logit is ranked. So with
    more cells than lanes, the cut and the second best may be too low.
    """
    one = other = leaders = splat(NEG_INF / 2)
    for block in range(0, len(logits), 2 * LANES):
        even, odd = load(logits, block), load(logits, block + LANES)
        one = where_greater(even, one, even, one)
        other = where_greater(odd, other, odd, other)
    store(best, 0, one)
    store(best, LANES, other)
    for lane in range(2 * LANES):
        new, moved = splat(best[lane]), shifted(splat(-NEG_INF), leaders)
        entering = where_greater(new, moved, moved, new)
        leaders = where_greater(entering, leaders, entering, leaders)
    store(best, 0, leaders)
    return best[SHORTLIST - 1], best[1], best[0]


@inlined
def _load_query(queries: Floats, word: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Hold one embedding in registers, which is faster than reading it for each candidate."""
    at = word * EMBEDDING_SIZE
    one, two = load(queries, at), load(queries, at + LANES)
    return one, two, load(queries, at + 2 * LANES), load(queries, at + 3 * LANES)


@kernel
def compare(queries: Floats, embeddings: Floats, found: Candidates) -> None:
    """Fill in `found.cosines`. `embeddings` are those of the table's rows."""
    queries, embeddings, (ends, rows, cosines, _) = borrowed((queries, embeddings, found))
    for word in range(len(queries)):
        query = _load_query(queries, word)
        for at in range(ends[word], ends[word + 1]):
            start, sums = rows[np.uint64(at)] * EMBEDDING_SIZE, splat(_ZERO)
            for part in range(len(query)):
                stored = load(embeddings, start + part * LANES)
                sums = multiply_add(query[part], stored, sums)
            cosines[np.uint64(at)] = total(sums)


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
    ends, rows, cosines, scores = found
    best, seen = np.full(count, NEG_INF, np.float32), np.empty(count + 1, np.int32)
    values = np.empty(count, np.float32)
    for word in range(len(labels)):
        size, top, cosine = 0, NEG_INF, _ZERO
        # No branches in these loops: the processor could not predict them.
        for at in range(np.uint64(ends[word]), np.uint64(ends[word + 1])):
            own, value = np.uint64(label[np.uint64(rows[at])]), scores[at]
            seen[np.uint64(size)] = own
            size += best[own] == NEG_INF
            best[own] = value if value > best[own] else best[own]
            cosine = cosines[at] if value > top else cosine
            top = value if value > top else top
        distance[word] = np.sqrt(min(max(_ONE - cosine, _ZERO), _ONE))
        temperature = _TEMPERATURE * np.exp(_TEMPERATURE_GROWTH * distance[word])
        for rank in range(size):
            values[rank], best[seen[rank]] = best[seen[rank]], NEG_INF
        for rank in range(size):
            place, value = 0, values[rank]
            for other in range(size):
                place += (values[other] > value) | ((values[other] == value) & (other < rank))
            if place < labels.shape[1]:
                labels[word, place], tops[word, place] = seen[rank], value / temperature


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
    outvoted, only the amendments of that form vote.
    """
    examples, _, _, _, _, corrected = voters
    words, k = examples.shape
    every, opened = np.ones(words, np.bool_), np.empty(words, np.bool_)
    voting, likeliest = np.full(words, k), np.full(words, -1, np.int32)
    _select(every, False, word_form, cells, found, voters, voting, likeliest)
    _weigh(every, voting, clusters.group, weights, voters)
    _open_clusters(queries, cells, clusters, found, voters, opened)
    _weigh(opened, voting, clusters.group, weights, voters)
    _find_outvoted(likeliest, voters, corrected)
    _select(corrected, True, word_form, cells, found, voters, voting, likeliest)
    _weigh(corrected, voting, clusters.group, weights, voters)


@inlined
def _top_k(values: Floats, first: int, end: int, count: int, best: Floats) -> None:
    """Fill `best`, which is (2, TOP_K), with the `count` largest of `values[first:end]` in falling
    order, and their places counted from `first`. Of equal values, the earlier comes first.

    This is an insertion sort in two vectors, `high` and `low`, in which inserting takes no branch.
    """
    high, low = splat(NEG_INF), splat(NEG_INF)
    high_places, low_places, top = high, low, splat(-NEG_INF)
    for at in range(first, end):
        value = values[np.uint64(at)]
        if value > last(low if count > LANES else high):
            new, place = splat(value), splat(np.float32(at - first))
            if count > LANES:
                low, low_places = _insert(new, place, low, low_places, high, high_places)
            high, high_places = _insert(new, place, high, high_places, top, top)
    for number, vector in enumerate((high, low, high_places, low_places)):
        store(best, number * LANES, vector)


@inlined
def _insert(
    new: Vector, place: Vector, best: Vector, places: Vector, above: Vector, above_places: Vector
) -> tuple[Vector, Vector]:
    """Insert a value and its place into a falling vector, which continues the one `above`."""
    moved, moved_places = shifted(above, best), shifted(above_places, places)
    return (
        where_greater(new, best, where_greater(new, moved, moved, new), best),
        where_greater(new, best, where_greater(new, moved, moved_places, place), places),
    )


@kernel
def _select(
    wanted: NDArray[np.bool_],
    same_form_only: bool,
    word_form: Numbers,
    cells: Cells,
    found: Candidates,
    voters: VoterArrays,
    voting: NDArray[np.int64],
    likeliest: Numbers,
) -> None:
    """List the k nearest candidates of the wanted words. The first `voting[word]` have a vote.

    `likeliest` gets the label of the best score if that is a same-form amendment's, and else -1.
    """
    ends, rows, cosines, scores = borrowed(found)
    examples, labels, _, distances, stands_for, _ = borrowed(voters)
    _, example, label, form, _, size = borrowed(cells)[:6]
    k = examples.shape[1]
    best = np.empty((2, TOP_K), np.float32)
    keys = np.empty_like(cosines) if same_form_only else cosines
    for word in range(len(wanted)):
        first, end, own = ends[word], ends[word + 1], word_form[word]
        if not wanted[word] or first == end:
            continue
        top, listed = first, min(k, end - first)
        if own >= 0:
            for at in range(first, end):
                top = at if scores[at] > scores[top] else top
        likeliest[word] = label[rows[top]] if form[rows[top]] == own else -1
        if same_form_only:
            for at in range(first, end):
                keys[at] = cosines[at] if form[rows[at]] == own else cosines[at] - _EXCLUDED
        _top_k(keys, first, end, k, best)
        voting[word] = listed if same_form_only else k
        for rank in range(listed):
            row = np.uint64(rows[np.uint64(first + np.int64(best[1, rank]))])
            distance = _ONE - best[0, rank]
            if same_form_only and form[row] != own:
                distance -= _EXCLUDED
                voting[word] -= 1
            examples[word, rank], labels[word, rank] = example[row], label[row]
            distances[word, rank], stands_for[word, rank] = max(distance, _ZERO), size[row]
        for rank in range(listed, k):
            examples[word, rank], labels[word, rank], stands_for[word, rank] = -1, -1, 0


@kernel
def _weigh(
    wanted: NDArray[np.bool_],
    voting: NDArray[np.int64],
    group: Numbers,
    weights: VoteWeights,
    voters: VoterArrays,
) -> None:
    """Give the wanted words' listed voters their shares of the vote."""
    decay, base_weight = np.float32(weights.decay), np.float32(weights.base_weight)
    examples, _, votes, distances, stands_for, _ = voters
    for word in range(len(wanted)):
        if not wanted[word] or examples[word, 0] < 0:
            continue
        summed = _ZERO
        for rank in range(examples.shape[1]):
            example, distance, share = examples[word, rank], distances[word, rank], _ZERO
            if example >= 0 and rank < voting[word]:
                share = np.float32(stands_for[word, rank])
                if weights.scheme == EXPONENTIAL:
                    share *= np.exp(max(decay * (distances[word, 0] - distance), np.float32(-60)))
                elif weights.scheme == INVERSE:
                    share /= distance + _SMOOTHING
                if example < len(group) and group[example] % 2:
                    share *= base_weight
            votes[word, rank], summed = share, summed + share
        for rank in range(examples.shape[1]):
            votes[word, rank] /= summed


@kernel
def _open_clusters(
    queries: Floats,
    cells: Cells,
    clusters: Clusters,
    found: Candidates,
    voters: VoterArrays,
    opened: NDArray[np.bool_],
) -> None:
    """Mark the close calls in `opened`, and list the nearest single examples as their voters."""
    halves, _, cluster, members, starts = borrowed(clusters)
    ends, rows, cosines, _ = borrowed(found)
    examples, labels, votes, distances, stands_for, _ = borrowed(voters)
    k, example, label, size = examples.shape[1], cells.example, cells.label, cells.size
    best = np.empty((2, TOP_K), np.float32)
    # The pool holds the nearest candidates, and after them the members of their clusters.
    room = TOP_K + MOST_OPENED
    pool, pool_labels = np.empty(room, np.int32), np.empty(room, np.int32)
    pool_cosines = np.empty(room, np.float32)
    for word in range(len(queries)):
        agreed, first, end = _ZERO, ends[word], ends[word + 1]
        for rank in range(k):
            agreed += votes[word, rank] if labels[word, rank] == labels[word, 0] else _ZERO
        opened[word] = agreed < _CLOSE_CALL and first < end
        if not opened[word]:
            continue
        _top_k(cosines, first, end, TOP_K, best)
        count = probes = min(max(k, PROBES), end - first)
        for probe in range(probes):
            row = rows[first + np.int64(best[1, probe])]
            taken = min(size[row] if size[row] > 1 else 0, probes + MOST_OPENED - count)
            own, start = label[row], starts[cluster[example[row]]] if taken else 0
            pool[probe], pool_labels[probe] = example[row], own
            # The prototype of an opened cluster is among its members, and must not count twice.
            pool_cosines[probe] = NEG_INF if taken else best[0, probe]
            for rank in range(taken):
                place = np.uint64(count + rank)
                pool[place], pool_labels[place] = members[np.uint64(start + rank)], own
            count += taken
        query = _load_query(queries, word)
        for at in range(probes, count):
            ahead = np.int64(pool[np.uint64(min(at + _PREFETCH_AHEAD, count - 1))]) * EMBEDDING_SIZE
            prefetch(halves, ahead)
            prefetch(halves, ahead + EMBEDDING_SIZE // 2)
            start, sums = np.int64(pool[np.uint64(at)]) * EMBEDDING_SIZE, splat(_ZERO)
            for part in range(len(query)):
                sums = multiply_add(query[part], load_halves(halves, start + part * LANES), sums)
            pool_cosines[np.uint64(at)] = total(sums)
        _top_k(pool_cosines, 0, count, k, best)
        for rank in range(k):
            if best[0, rank] == NEG_INF:
                break
            at = int(best[1, rank])
            examples[word, rank], labels[word, rank] = pool[at], pool_labels[at]
            distances[word, rank], stands_for[word, rank] = max(_ONE - pool_cosines[at], _ZERO), 1


@kernel
def _find_outvoted(likeliest: Numbers, voters: VoterArrays, outvoted: NDArray[np.bool_]) -> None:
    """Mark the words whose `likeliest` label, if they have one, has fewer votes than another."""
    _, labels, votes, _, _, _ = voters
    for word in range(len(likeliest)):
        outvoted[word] = False
        if likeliest[word] < 0:
            continue
        own = most = _ZERO
        for rank in range(labels.shape[1]):
            share = _ZERO
            for other in range(labels.shape[1]):
                share += votes[word, other] if labels[word, other] == labels[word, rank] else _ZERO
            most = max(most, share)
            if labels[word, rank] == likeliest[word]:
                own = share
        outvoted[word] = own < most
