"""The search's inner loops: shortlist, compare and score.

Word i's candidates are `rows[ends[i]:ends[i + 1]]`, which are rows of the table of `Cells`.
"""

from typing import NamedTuple

import numpy as np

from geiton.engines.learned.cells import FITTED, Cells, Numbers
from geiton.engines.learned.kernels import Floats, Offsets
from geiton.engines.learned.network import EMBEDDING_SIZE
from geiton.runtime import simd
from geiton.runtime.compiled import borrowed, inlined, kernel
from geiton.runtime.simd import LANES, Vector

COSINE_SCALE = np.float32(12)
"""What a cosine counts for in a score, beside a logit."""
NEG_INF = np.float32(-1e9)

_SHORTLIST = 8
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
        size, floor = 0, simd.splat(cut)
        for block in range(0, padded, 2 * LANES):
            bits = simd.at_least(simd.load(living, block), floor)
            bits |= simd.at_least(simd.load(living, block + LANES), floor) << LANES
            while bits:
                chosen[np.uint64(size)] = block + simd.lowest_bit(bits)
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
    one = other = leaders = simd.splat(NEG_INF / 2)
    for block in range(0, len(logits), 2 * LANES):
        even, odd = simd.load(logits, block), simd.load(logits, block + LANES)
        one = simd.where_greater(even, one, even, one)
        other = simd.where_greater(odd, other, odd, other)
    simd.store(best, 0, one)
    simd.store(best, LANES, other)
    for lane in range(2 * LANES):
        new, moved = simd.splat(best[lane]), simd.shifted(simd.splat(-NEG_INF), leaders)
        entering = simd.where_greater(new, moved, moved, new)
        leaders = simd.where_greater(entering, leaders, entering, leaders)
    simd.store(best, 0, leaders)
    return best[_SHORTLIST - 1], best[1], best[0]


@inlined
def query_vectors(queries: Floats, word: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Hold one embedding, of 64 numbers, in registers."""
    at = word * EMBEDDING_SIZE
    one, two = simd.load(queries, at), simd.load(queries, at + LANES)
    return one, two, simd.load(queries, at + 2 * LANES), simd.load(queries, at + 3 * LANES)


@kernel
def compare(queries: Floats, embeddings: Floats, found: Candidates) -> None:
    queries, embeddings, (ends, rows, cosines, _) = borrowed((queries, embeddings, found))
    for word in range(len(queries)):
        query = query_vectors(queries, word)
        for at in range(ends[word], ends[word + 1]):
            start, sums = rows[np.uint64(at)] * EMBEDDING_SIZE, simd.splat(_ZERO)
            for part in range(len(query)):
                stored = simd.load(embeddings, start + part * LANES)
                sums = simd.multiply_add(query[part], stored, sums)
            cosines[np.uint64(at)] = simd.total(sums)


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
