"""The learned engine's search and vote."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets, VoterArrays, compiler
from geiton.kernels.compiler import LANES, Vector, borrowed, inlined, kernel

# The examples that can vote, filed in cells as in an inverted file (Jégou et al., 2011).
#
# There is a cell for each label, and one for each form that has amendments.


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
"""A fitted example's `form`. A word whose form has no amendment has -1, and so matches no row."""


class Cells(NamedTuple):
    """`Rows`, less what the search does not read, and the cells that they are in."""

    embeddings: Floats
    example: Numbers
    label: Numbers
    form: Numbers
    rarity: Floats
    size: Numbers
    members: Numbers
    starts: Offsets
    """(labels + forms + 1,): cell i has the rows `members[starts[i]:starts[i + 1]]`."""
    brief: Offsets
    """(labels,): how many of a cell's first members are enough to score an unlikely label."""
    usual: Offsets
    """(labels,): how many are enough for a word whose tag is in little doubt."""


class Clusters(NamedTuple):
    """The fitted examples as compiled code reads them."""

    halves: NDArray[np.uint16]
    """(examples, dimensions): the bits of their embeddings."""
    group: Numbers
    """(examples,): twice the label, plus 1 for a base's example."""
    cluster: Numbers
    members: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Cluster i has the examples `members[starts[i]:starts[i + 1]]`."""


# The search's inner loops: shortlist, compare and score.
#
# Word i's candidates are `rows[ends[i]:ends[i + 1]]`, which are rows of the table of `Cells`.


COSINE_SCALE = np.float32(12)
"""What a cosine counts for in a score, beside a logit."""
NEG_INF = np.float32(-1e9)

_LOGIT_MARGIN = np.float32(6)
"""Of a cell whose logit is this far below the best, only the first few members are compared."""
_CLEAR_LEAD = np.float32(3)
"""With such a lead in the logits, most of the amendments that only confirm a tag are skipped."""
_SAME_FORM_BONUS = np.float32(12)
_REACH = np.float32(0.08)
_STEEPNESS = np.float32(100)
_TEMPERATURE, _WARMING = np.float32(1.6), np.float32(1.2)
"""About what calibration finds on treebanks. They serve the fits that hold nothing out."""
_ZERO, _ONE = np.float32(0), np.float32(1)


class Candidates(NamedTuple):
    """The rows that each word is compared with, and what comes of it."""

    ends: Offsets
    rows: Numbers
    cosines: Floats
    scores: Floats


@kernel
def shortlist(
    logits: Floats, word_form: Numbers, cells: Cells, exact: bool, found: Candidates
) -> int:
    """List the members of the cells with the best logits, and the amendments of the word's form.

    Gives the number of words that there was room for.
    """
    members, starts, brief, usual, ends, rows = borrowed((*cells[-4:], found.ends, found.rows))
    count, listed = len(brief), 0
    padded = -(-count // (2 * LANES)) * 2 * LANES
    living, ceiling = np.full(padded, NEG_INF, np.float32), np.empty(count, np.float32)
    best, chosen = np.empty(2 * LANES, np.float32), np.empty(count + 1, np.int64)
    visited = np.full(len(cells.label), -1, np.int32)
    for cell in range(count):
        ceiling[cell] = -NEG_INF if starts[cell] < starts[cell + 1] else NEG_INF
    for word in range(len(logits)):
        if listed + len(visited) >= len(rows):
            return word
        for cell in range(count):
            own, most = logits[word, cell], ceiling[cell]
            living[cell] = own if own < most else most
        cut, second, top = (NEG_INF / 2, NEG_INF, NEG_INF) if exact else _cut_off(living, best)
        size, floor = 0, compiler.splat(cut)
        for block in range(0, padded, 2 * LANES):
            bits = compiler.at_least(compiler.load(living, block), floor)
            bits |= compiler.at_least(compiler.load(living, block + LANES), floor) << LANES
            while bits:
                chosen[np.uint64(size)] = block + compiler.lowest_bit(bits)
                size, bits = size + 1, bits & bits - 1
        chosen[size] = count + word_form[word]
        for rank in range(size + (word_form[word] >= 0)):
            cell = chosen[rank]
            first, end = starts[np.uint64(cell)], starts[np.uint64(cell + 1)]
            if rank < size and living[cell] <= top - _LOGIT_MARGIN:
                end = first + brief[cell]
            elif rank < size and second <= top - _CLEAR_LEAD:
                end = first + usual[cell]
            for at in range(first, end):
                row = members[np.uint64(at)]
                rows[np.uint64(listed)] = row
                listed += visited[np.uint64(row)] != word
                visited[np.uint64(row)] = word
        ends[word + 1] = listed
    return len(logits)


@inlined
def _cut_off(logits: Floats, best: Floats) -> tuple[np.float32, np.float32, np.float32]:
    """Give a logit that eight cells or a few more reach, and the two largest of the lanes.

    Cells are dealt into 32 lanes, and the eighth best of the lanes' bests is the cut.
    """
    one = other = leaders = compiler.splat(NEG_INF / 2)
    for block in range(0, len(logits), 2 * LANES):
        even, odd = compiler.load(logits, block), compiler.load(logits, block + LANES)
        one = compiler.where_greater(even, one, even, one)
        other = compiler.where_greater(odd, other, odd, other)
    compiler.store(best, 0, one)
    compiler.store(best, LANES, other)
    for lane in range(2 * LANES):
        new, moved = compiler.splat(best[lane]), compiler.shifted(compiler.splat(-NEG_INF), leaders)
        entering = compiler.where_greater(new, moved, moved, new)
        leaders = compiler.where_greater(entering, leaders, entering, leaders)
    compiler.store(best, 0, leaders)
    return best[SHORTLIST - 1], best[1], best[0]


@inlined
def _load_query(queries: Floats, word: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Hold one embedding, of 64 numbers, in registers."""
    at = word * EMBEDDING_SIZE
    one, two = compiler.load(queries, at), compiler.load(queries, at + LANES)
    return one, two, compiler.load(queries, at + 2 * LANES), compiler.load(queries, at + 3 * LANES)


@kernel
def compare(queries: Floats, embeddings: Floats, found: Candidates) -> None:
    queries, embeddings, (ends, rows, cosines, _) = borrowed((queries, embeddings, found))
    for word in range(len(queries)):
        query = _load_query(queries, word)
        for at in range(ends[word], ends[word + 1]):
            start, sums = rows[np.uint64(at)] * EMBEDDING_SIZE, compiler.splat(_ZERO)
            for part in range(len(query)):
                stored = compiler.load(embeddings, start + part * LANES)
                sums = compiler.multiply_add(query[part], stored, sums)
            cosines[np.uint64(at)] = compiler.total(sums)


@kernel
def score(logits: Floats, word_form: Numbers, cells: Cells, found: Candidates) -> None:
    """Say how plausible each candidate's label is for the word, by its logit and the cosine.

    The encoder has yet to learn from amendments, so one with the word's own form gets a bonus,
    and within a small reach it outdoes every fitted example. Both effects shrink for common
    forms: one slip on an article must not retag them all.
    """
    (ends, rows, cosines, scores), label, form, rarity = (
        found,
        cells.label,
        cells.form,
        cells.rarity,
    )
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
                within = cosines[at] - _ONE + _REACH * rarity[row]
                bonus = _SAME_FORM_BONUS * rarity[row]
                scores[at] = max(scores[at] + bonus, to_beat + _STEEPNESS * within)


@kernel
def top_labels(
    label: Numbers, count: int, found: Candidates, labels: Numbers, tops: Floats, distance: Floats
) -> None:
    """Rank the labels by their best scores, which are flattened when the best example is far."""
    ends, rows, cosines, scores = found
    best, met = np.full(count, NEG_INF, np.float32), np.empty(count + 1, np.int32)
    values = np.empty(count, np.float32)
    for word in range(len(labels)):
        size, top, cosine = 0, NEG_INF, _ZERO
        for at in range(np.uint64(ends[word]), np.uint64(ends[word + 1])):
            own, value = np.uint64(label[np.uint64(rows[at])]), scores[at]
            met[np.uint64(size)] = own
            size += best[own] == NEG_INF
            best[own] = value if value > best[own] else best[own]
            cosine, top = cosines[at] if value > top else cosine, value if value > top else top
        distance[word] = np.sqrt(min(max(_ONE - cosine, _ZERO), _ONE))
        temperature = _TEMPERATURE * np.exp(_WARMING * distance[word])
        for rank in range(size):
            values[rank], best[met[rank]] = best[met[rank]], NEG_INF
        for rank in range(size):
            place, value = 0, values[rank]
            for other in range(size):
                place += (values[other] > value) | ((values[other] == value) & (other < rank))
            if place < labels.shape[1]:
                labels[word, place], tops[word, place] = met[rank], value / temperature


# The vote's inner loops: choose the k nearest candidates, weigh them, and look again.


Rule = tuple[int, float, float]
"""The weighting scheme's number, its decay, and what a base's example counts for."""
EXPONENTIAL, INVERSE, MAJORITY = range(3)

_CLOSE_CALL = np.float32(0.8)
"""A vote is held again among single examples when the nearest's label has less of it than this."""
_ROOM = MOST_OPENED + TOP_K
_AHEAD = 16
"""Members are scattered in memory, and are fetched this many turns before they are needed."""
_SET_ASIDE = np.float32(4)
"""Ranks an example behind all others, whatever their cosines."""
_SMOOTHING = np.float32(0.01)


@kernel
def vote(
    queries: Floats,
    word_form: Numbers,
    cells: Cells,
    clusters: Clusters,
    found: Candidates,
    rule: Rule,
    logit_weight: float,
    voters: VoterArrays,
) -> None:
    """Let the k nearest candidates vote, and vote again in two cases.

    On a close call, the prototypes give way to the examples that they stand for. And where an
    amendment of the word's own form has the best score but is outvoted, the search narrows to the
    amendments of that form.
    """
    examples, _, _, _, _, corrected = voters
    words, k = examples.shape
    doubtful = np.ones(words, np.bool_)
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
    high, low = compiler.splat(NEG_INF), compiler.splat(NEG_INF)
    high_places, low_places, top = high, low, compiler.splat(-NEG_INF)
    for at in range(first, end):
        value = values[np.uint64(at)]
        if value > compiler.last(low if count > compiler.LANES else high):
            new, place = compiler.splat(value), compiler.splat(np.float32(at - first))
            if count > compiler.LANES:
                low, low_places = _insert(new, place, low, low_places, high, high_places)
            high, high_places = _insert(new, place, high, high_places, top, top)
    for number, vector in enumerate((high, low, high_places, low_places)):
        compiler.store(best, number * compiler.LANES, vector)


@inlined
def _insert(
    new: Vector, place: Vector, best: Vector, places: Vector, above: Vector, above_places: Vector
) -> tuple[Vector, Vector]:
    moved, moved_places = compiler.shifted(above, best), compiler.shifted(above_places, places)
    return (
        compiler.where_greater(new, best, compiler.where_greater(new, moved, moved, new), best),
        compiler.where_greater(
            new, best, compiler.where_greater(new, moved, moved_places, place), places
        ),
    )


@kernel
def _choose(
    wanted: NDArray[np.bool_],
    narrowed: bool,
    word_form: Numbers,
    cells: Cells,
    found: Candidates,
    logit_weight: float,
    voters: VoterArrays,
    voting: NDArray[np.int64],
    likeliest: Numbers,
) -> None:
    """List the nearest candidates, of which the first `voting` have a vote.

    `likeliest` gets the label of the best score, where that is an amendment's of the word's form.
    """
    (ends, rows, cosines, scores), weight = borrowed(found), np.float32(logit_weight)
    examples, labels, _, distances, stands_for, _ = borrowed(voters)
    _, example, label, form, _, size = borrowed(cells)[:6]
    k, best = examples.shape[1], np.empty((2, TOP_K), np.float32)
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
    wanted: NDArray[np.bool_],
    voting: NDArray[np.int64],
    group: Numbers,
    rule: Rule,
    voters: VoterArrays,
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
    voters: VoterArrays,
    opened: NDArray[np.bool_],
) -> None:
    """On close calls, list the nearest single examples in the nearest clusters."""
    (halves, _, cluster, members, starts), (ends, rows, cosines, _) = borrowed((clusters, found))
    examples, labels, votes, distances, stands_for, _ = borrowed(voters)
    k, example, label, size = examples.shape[1], cells.example, cells.label, cells.size
    best, near = np.empty((2, TOP_K), np.float32), np.empty(_ROOM, np.float32)
    met, met_label = np.empty(_ROOM, np.int32), np.empty(_ROOM, np.int32)
    for word in range(len(queries)):
        agreed, first, end = _ZERO, ends[word], ends[word + 1]
        for rank in range(k):
            agreed += votes[word, rank] if labels[word, rank] == labels[word, 0] else _ZERO
        opened[word] = agreed < _CLOSE_CALL and first < end
        if not opened[word]:
            continue
        _keep_best(cosines, first, end, TOP_K, best)
        count = probes = min(max(k, PROBES), end - first)
        for probe in range(probes):
            row = rows[first + np.int64(best[1, probe])]
            taken = min(size[row] if size[row] > 1 else 0, probes + MOST_OPENED - count)
            own, start = label[row], starts[cluster[example[row]]] if taken else 0
            # The prototype of an opened cluster is among its members.
            met[probe], met_label[probe] = example[row], own
            near[probe] = NEG_INF if taken else best[0, probe]
            for rank in range(taken):
                place = np.uint64(count + rank)
                met[place], met_label[place] = members[np.uint64(start + rank)], own
            count += taken
        query = _load_query(queries, word)
        for at in range(probes, count):
            ahead = np.int64(met[np.uint64(min(at + _AHEAD, count - 1))]) * EMBEDDING_SIZE
            compiler.prefetch(halves, ahead)
            compiler.prefetch(halves, ahead + EMBEDDING_SIZE // 2)
            member, sums = np.int64(met[np.uint64(at)]), compiler.splat(_ZERO)
            for part in range(len(query)):
                stored = compiler.load_halves(
                    halves, member * EMBEDDING_SIZE + part * compiler.LANES
                )
                sums = compiler.multiply_add(query[part], stored, sums)
            near[np.uint64(at)] = compiler.total(sums)
        _keep_best(near, 0, count, k, best)
        for rank in range(k):
            if best[0, rank] == NEG_INF:
                break
            at = int(best[1, rank])
            examples[word, rank], labels[word, rank] = met[at], met_label[at]
            distances[word, rank], stands_for[word, rank] = max(_ONE - near[at], _ZERO), 1


@kernel
def _find_outvoted(likeliest: Numbers, voters: VoterArrays, outvoted: NDArray[np.bool_]) -> None:
    _, labels, votes, _, _, _ = voters
    for word in range(len(likeliest)):
        own = most = _ZERO
        for rank in range(labels.shape[1] if likeliest[word] >= 0 else 0):
            total = _ZERO
            for other in range(labels.shape[1]):
                total += votes[word, other] if labels[word, other] == labels[word, rank] else _ZERO
            most, own = max(most, total), total if labels[word, rank] == likeliest[word] else own
        outvoted[word] = own < most
