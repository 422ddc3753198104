"""From the scores of a sentence's arcs to their probabilities, and to its best tree.

Scores are (words, words + 1): a row for each dependent, and a column for each head, the root first.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets
from geiton.kernels.compiler import kernel

Doubles = NDArray[np.float64]
LONGEST_PROJECTIVE = 150
"""The inside-outside algorithm takes cubic time, so a longer sentence goes without."""
_LEAST_TOTAL = 1e-280
_GIVEN_BONUS = 4
"""More than the two other arcs that may have to give way to a given one can be worth."""


@kernel
def _dot(first: Doubles, second: Doubles, start: int, end: int, shift: int) -> float:
    total = 0.0
    for k in range(start, end):
        total += first[np.uint64(k)] * second[np.uint64(k + shift)]
    return total


@kernel
def _add(into: Doubles, values: Doubles, start: int, end: int, shift: int, factor: float) -> None:
    for k in range(start, end):
        into[np.uint64(k)] += factor * values[np.uint64(k + shift)]


@kernel
def projective_marginals(weights: Floats, work: Doubles, out: Floats) -> float:
    """Give each arc's probability, when a tree is drawn in proportion to its arcs' product.

    Only trees with one root and no crossing arcs count: this is the inside-outside algorithm on
    Eisner's (1996) spans. Rows of `weights` add up to 1 at most. It returns the sum over those
    trees; if that is 0, `out` is left as it is. `work` is room for 7 * words ** 2 numbers.
    """
    n = len(weights)
    work[: 7 * n * n] = 0
    tables = work[: 7 * n * n].reshape(7, n, n)
    # whole[h, e]: the head h with all its dependents up to the word e, on either side. by_end is
    # its transpose. arc[h, d]: the arc from h to d, with all that lies between them.
    whole, by_end, arc, between = tables[0], tables[1], tables[2], tables[3]
    d_whole, d_by_end, d_arc = tables[4], tables[5], tables[6]
    for i in range(n):
        whole[i, i] = by_end[i, i] = 1
    for width in range(1, n):
        for i in range(n - width):
            j = i + width
            between[i, j] = _dot(whole[i], whole[j], i, j, 1)
            arc[i, j] = between[i, j] * weights[j, i + 1]
            arc[j, i] = between[i, j] * weights[i, j + 1]
            whole[i, j] = by_end[j, i] = _dot(arc[i], by_end[j], i + 1, j + 1, 0)
            whole[j, i] = by_end[i, j] = _dot(arc[j], by_end[i], i, j, 0)
    total = 0.0
    for i in range(n):
        total += weights[i, 0] * whole[i, 0] * whole[i, n - 1]
    if total < _LEAST_TOTAL:
        return 0.0
    for i in range(n):
        share = weights[i, 0] / total
        out[i, 0], out[i, i + 1] = share * whole[i, 0] * whole[i, n - 1], 0
        d_whole[i, 0] += share * whole[i, n - 1]
        d_whole[i, n - 1] += share * whole[i, 0]
    for width in range(n - 1, 0, -1):
        for i in range(n - width):
            j = i + width
            right, left = d_whole[i, j] + d_by_end[j, i], d_whole[j, i] + d_by_end[i, j]
            _add(d_arc[i], by_end[j], i + 1, j + 1, 0, right)
            _add(d_by_end[j], arc[i], i + 1, j + 1, 0, right)
            _add(d_arc[j], by_end[i], i, j, 0, left)
            _add(d_by_end[i], arc[j], i, j, 0, left)
            out[j, i + 1], out[i, j + 1] = d_arc[i, j] * arc[i, j], d_arc[j, i] * arc[j, i]
            both = d_arc[i, j] * weights[j, i + 1] + d_arc[j, i] * weights[i, j + 1]
            _add(d_whole[i], whole[j], i, j, 1, both)
            _add(d_whole[j], whole[i], i + 1, j + 1, -1, both)
    return total


@kernel
def best_tree(scores: Floats, heads: NDArray[np.int32]) -> None:
    """Find the tree with one root whose scores have the highest sum. Its arcs may cross.

    This is the algorithm of Chu, Liu and Edmonds, in time that grows with the square of the words
    (Tarjan, 1977). Every word has a way in besides the root's, so all of them merge into one cycle
    of cycles, which the root then enters once.
    """
    n = len(scores)
    # A group is a word, or a cycle of groups. It keeps the row of one of its words, where `gain`
    # is what the best arc from each head into the group adds, and `enters` that arc's dependent.
    gain, enters = np.empty((n, n + 1), np.float32), np.empty((n, n + 1), np.int32)
    numbers = np.empty((6, 2 * n), np.int32)
    group, row, parent = numbers[0], numbers[1], numbers[2]
    head, dependent, path = numbers[3], numbers[4], numbers[5]
    on_path = np.zeros(2 * n, np.bool_)
    for word in range(n):
        group[word] = row[word] = word
        for h in range(n + 1):
            gain[word, h], enters[word, h] = scores[word, h], word
    top, depth, groups = 0, 0, n
    while True:
        own, best = row[top], 0
        for h in range(1, n + 1):
            if group[h - 1] != top and (best == 0 or gain[own, h] > gain[own, best]):
                best = h
        head[top], dependent[top] = best, enters[own, best]
        if best == 0:
            break
        taken = gain[own, best]
        for h in range(n + 1):
            gain[own, h] -= taken
        path[depth], on_path[top] = top, True
        depth, top = depth + 1, group[best - 1]
        if on_path[top]:
            into, member = row[top], -1
            while member != top:
                depth -= 1
                member = path[depth]
                parent[member], on_path[member] = groups, False
                for h in range(n + 1):
                    if gain[row[member], h] > gain[into, h]:
                        gain[into, h], enters[into, h] = (
                            gain[row[member], h],
                            enters[row[member], h],
                        )
                for word in range(n):
                    group[word] = groups if group[word] == member else group[word]
            top, row[groups] = groups, into
            groups += 1
    # From the outermost group inwards, an arc into a group replaces those of the groups around
    # the word that it enters.
    replaced = on_path
    for each in range(groups - 1, -1, -1):
        if not replaced[each]:
            inner = dependent[each]
            heads[inner] = head[each]
            while inner != each:
                replaced[inner], inner = True, parent[inner]


@kernel
def favour_projective(probabilities: Floats, offsets: Offsets, crossing: Floats) -> None:
    """Turn each word's own probabilities of its heads into those within a whole tree.

    The sentences' rows are laid end to end. `crossing` is (sentences,): a factor, from 0 to 1, on
    the weight of all the choices of heads that make no projective tree. It is overwritten with
    the probability of those choices.
    """
    longest = 0
    for sentence in range(len(offsets) - 1):
        longest = max(longest, min(offsets[sentence + 1] - offsets[sentence], LONGEST_PROJECTIVE))
    work, room = np.empty(7 * longest * longest), np.zeros(longest * (longest + 1), np.float32)
    at = 0
    for sentence in range(len(offsets) - 1):
        n = offsets[sentence + 1] - offsets[sentence]
        own, factor = probabilities[at : at + n * (n + 1)], crossing[sentence]
        at += len(own)
        total = 0.0
        if 0 < n <= LONGEST_PROJECTIVE and factor < 1:
            marginals = room[: len(own)].reshape(n, n + 1)
            total = projective_marginals(own.reshape(n, n + 1), work, marginals)
        projective = total / max((1 - factor) * total + factor, _LEAST_TOTAL)
        crossing[sentence], share = 1 - projective, np.float32((1 - factor) * projective)
        if share > 0:
            for k in range(len(own)):
                own[k] += share * (room[k] - own[k])


@kernel
def choose_heads(
    probabilities: Floats,
    offsets: Offsets,
    given: NDArray[np.int32],
    heads: NDArray[np.int32],
    chances: Floats,
) -> None:
    """Choose each sentence's tree that is expected to have the most right heads.

    It keeps all the `given` heads that one tree can; -1 gives none. `heads` and `chances` are
    (words, 2): the chosen head, and the likeliest other.
    """
    at = 0
    for sentence in range(len(offsets) - 1):
        first, n = offsets[sentence], offsets[sentence + 1] - offsets[sentence]
        if n == 0:
            continue
        scores, tree = probabilities[at : at + n * (n + 1)].reshape(n, n + 1), np.empty(n, np.int32)
        at += n * (n + 1)
        for word in range(n):
            if given[first + word] >= 0:
                scores[word, given[first + word]] = _GIVEN_BONUS
        best_tree(scores, tree)
        for word in range(n):
            row, other = scores[word], word + 1
            for head in range(n + 1):
                if head != tree[word] and row[head] > row[other]:
                    other = head
            heads[first + word, 0], heads[first + word, 1] = tree[word], other
            for rank in range(2):
                chances[first + word, rank] = min(row[heads[first + word, rank]], 1)
