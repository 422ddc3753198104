"""The search's inner loops: shortlist, compare, score and vote.

Word i's candidates are `rows[ends[i]:ends[i + 1]]`, which are rows of the table of `Cells`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Voters
from geiton.engines.learned.cells import FITTED, Cells, Numbers
from geiton.engines.learned.kernels import Floats, Offsets
from geiton.runtime.compiled import kernel

COSINE_SCALE = np.float32(12)
"""What a cosine counts for in a score, beside a logit."""
NEG_INF = np.float32(-1e9)
LANES = 32
EXPONENTIAL, INVERSE, MAJORITY = range(3)

_SHORTLIST = 8
_LOGIT_MARGIN = np.float32(6)
"""Of a cell whose logit is this far below the best, only the first few members are compared."""
_SAME_FORM_BONUS = np.float32(12)
_REACH = np.float32(0.08)
_STEEPNESS = np.float32(100)
_TEMPERATURE, _WARMING = np.float32(1.6), np.float32(1.2)
"""About what calibration finds on treebanks. They serve the fits that hold nothing out."""
_SET_ASIDE = np.float32(4)
"""Ranks an example behind all others, whatever their cosines."""
_SMOOTHING = np.float32(0.01)
_ZERO, _ONE = np.float32(0), np.float32(1)


class Candidates(NamedTuple):
    """The rows that each word is compared with, and what comes of it."""

    ends: Offsets
    rows: Numbers
    cosines: Floats
    scores: Floats


@kernel
def shortlist(
    logits: Floats, word_form: Numbers, cells: Cells, exact: bool, lanes: int, found: Candidates
) -> int:
    """List the members of the cells with the best logits, and the amendments of the word's form.

    Gives the number of words that there was room for. `lanes` is an argument because numba
    unrolls a loop of known length, and does not vectorise it.
    """
    members, starts, brief, ends, rows = (*cells[-3:], found.ends, found.rows)
    count, listed = len(brief), 0
    living, ceiling = np.empty(count + lanes, np.float32), np.empty(count + lanes, np.float32)
    best, as_good = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    hot_lanes, chosen = np.empty(lanes, np.int64), np.empty(count + 1, np.int64)
    visited = np.full(len(cells.label), -1, np.int32)
    for cell in range(count + lanes):
        has_members = cell < count and starts[cell] < starts[cell + 1]
        living[cell], ceiling[cell] = NEG_INF, -NEG_INF if has_members else NEG_INF
    for word in range(len(logits)):
        if listed + len(visited) > len(rows):
            return word
        # Cells are dealt into lanes. The eighth best of the lanes' bests cuts off a shortlist of
        # eight or a few more, with none of the unpredictable branches of keeping one in order.
        for cell in range(count):
            own, most = logits[word, cell], ceiling[cell]
            living[cell] = own if own < most else most
        for lane in range(lanes):
            best[lane], as_good[lane] = NEG_INF, _ZERO
        for block in range(len(living) // lanes):
            for lane in range(lanes):
                value = living[np.uint64(block * lanes + lane)]
                best[lane] = value if value > best[lane] else best[lane]
        for other in range(lanes):
            rival = best[other]
            for lane in range(lanes):
                as_good[lane] += _ONE if rival >= best[lane] else _ZERO
        cut = top = NEG_INF / 2
        for lane in range(0 if exact else lanes):
            own = best[lane]
            cut, top = max(cut, own if as_good[lane] >= _SHORTLIST else cut), max(top, own)
        hot = size = 0
        for lane in range(lanes):
            hot_lanes[np.uint64(hot)] = lane
            hot += best[lane] >= cut
        for block in range(len(living) // lanes):
            for rank in range(hot):
                cell = block * lanes + hot_lanes[rank]
                chosen[np.uint64(size)] = cell
                size += living[np.uint64(cell)] >= cut
        chosen[size] = count + word_form[word]
        for rank in range(size + (word_form[word] >= 0)):
            cell = chosen[rank]
            whole = cell >= count or living[cell] > top - _LOGIT_MARGIN
            for at in range(
                starts[cell], starts[cell + 1] if whole else starts[cell] + brief[cell]
            ):
                row = members[np.uint64(at)]
                rows[np.uint64(listed)] = row
                listed += visited[np.uint64(row)] != word
                visited[np.uint64(row)] = word
        ends[word + 1] = listed
    return len(logits)


@kernel
def compare(queries: Floats, embeddings: Floats, found: Candidates) -> None:
    ends, rows, cosines, _ = found
    for word in range(len(queries)):
        for at in range(ends[word], ends[word + 1]):
            row, total = np.uint64(rows[np.uint64(at)]), _ZERO
            for k in range(queries.shape[1]):
                total += queries[word, k] * embeddings[row, k]
            cosines[np.uint64(at)] = total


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


@kernel
def vote(
    word_form: Numbers,
    cells: Cells,
    found: Candidates,
    rule: tuple[int, float, float],
    voters: Voters,
) -> None:
    """Let the k nearest candidates vote. `rule` is (scheme, decay, logit weight).

    Where they would outvote an amendment of the word's own form that has the best score, the
    search narrows to the amendments of that form, and the k nearest of those vote. Others follow
    them in the list, with no vote.
    """
    (ends, rows, cosines, scores), label, form = found, cells.label, cells.form
    scheme, decay, logit_weight = rule[0], np.float32(rule[1]), np.float32(rule[2])
    examples, labels, votes, distances, stands_for, corrected = voters
    example, weight, size = cells.example, cells.weight, cells.size
    k, totals = examples.shape[1], np.zeros(len(cells.brief), np.float32)
    keys, places = np.empty(k, np.float32), np.empty(k, np.uint64)
    for word in range(len(word_form)):
        first, end = np.uint64(ends[word]), np.uint64(ends[word + 1])
        top = first
        for at in range(first, end if word_form[word] >= 0 or logit_weight else first):
            top = at if scores[at] > scores[top] else top
        for narrowed in (False, True):
            taken, worst = 0, NEG_INF
            for at in range(first, end):
                key = cosines[at]
                if logit_weight:
                    key += logit_weight * (
                        (scores[at] - scores[top]) / COSINE_SCALE + cosines[top] - key
                    )
                key -= _SET_ASIDE if narrowed and form[rows[at]] != word_form[word] else _ZERO
                if key > worst:
                    place, taken = min(taken, k - 1), min(taken + 1, k)
                    while place and keys[place - 1] < key:
                        keys[place], places[place] = keys[place - 1], places[place - 1]
                        place -= 1
                    keys[place], places[place] = key, at
                    worst = keys[k - 1] if taken == k else NEG_INF
            total = _ZERO
            for rank in range(taken):
                row = np.uint64(rows[places[rank]])
                aside = narrowed and form[row] != word_form[word]
                share, distance = _ONE, max(_ONE - keys[rank] - _SET_ASIDE * aside, _ZERO)
                if scheme == EXPONENTIAL:
                    share = np.exp(max(decay * (keys[rank] - keys[0]), np.float32(-60)))
                if scheme == INVERSE:
                    share = _ONE / (distance + _SMOOTHING)
                examples[word, rank], labels[word, rank] = example[row], label[row]
                distances[word, rank], stands_for[word, rank] = distance, size[row]
                votes[word, rank] = _ZERO if aside else share * weight[row]
                total += votes[word, rank]
            for rank in range(taken):
                votes[word, rank] /= total
            for rank in range(taken, k):
                examples[word, rank], labels[word, rank], votes[word, rank] = -1, -1, _ZERO
                distances[word, rank], stands_for[word, rank] = _ZERO, 0
            corrected[word] = narrowed
            if narrowed or not taken or form[rows[top]] != word_form[word]:
                break
            most = _ZERO
            for rank in range(taken):
                totals[labels[word, rank]] += votes[word, rank]
                most = max(most, totals[labels[word, rank]])
            wins = totals[label[rows[top]]] >= most
            for rank in range(taken):
                totals[labels[word, rank]] = _ZERO
            if wins:
                break


@kernel
def keep_best(cosines: Floats, numbers: Numbers, found: Numbers, best: NDArray[np.float32]) -> None:
    """Fill `found` and `best` with each word's nearest examples, in order."""
    last = found.shape[1] - 1
    for word in range(len(cosines)):
        worst = best[word, last]
        for example in range(len(numbers)):
            if cosines[word, example] > worst:
                place = last
                while place and best[word, place - 1] < cosines[word, example]:
                    found[word, place] = found[word, place - 1]
                    best[word, place] = best[word, place - 1]
                    place -= 1
                found[word, place], best[word, place] = numbers[example], cosines[word, example]
                worst = best[word, last]
