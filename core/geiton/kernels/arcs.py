"""The parser's inner loops: a score for each head that a word could have, and its gradient.

A sentence of n words has n rows of n + 1 scores, one row for each dependent, with the root first.
The sentences' rows are laid end to end. An arc's score is the sum of three terms:

- the dot product of the dependent's vector and the head's (Dozat and Manning, 2017);
- a bias for the signed distance between them;
- a cost for the words that it spans, such as a verb or a comma between an article and its noun.

For the last, each word adds from 0 to 1 to each of COUNTS counts. A count c weighs c / (1 + c), and
the dependent has a cost for each count, on either side.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets
from geiton.kernels.compiler import kernel

FARTHEST = 20
"""Longer arcs share the bias of this distance."""
COUNTS = 16
_ZERO, _ONE = np.float32(0), np.float32(1)
_LOGIT_FLOOR = np.float32(-30)
_NEGLIGIBLE = np.float32(1e-5)


@kernel
def head_probabilities(
    dependents: Floats,
    heads: Floats,
    counts: Floats,
    costs: Floats,
    distances: Floats,
    offsets: Offsets,
    out: Floats,
) -> None:
    """Score the arcs, and take each row's softmax.

    `counts` is (words, COUNTS). `costs` has COUNTS columns for the left, as many for the right, and
    then the word's score as the root. `distances` is (2 * FARTHEST + 1,).
    """
    spanned, at = np.empty(COUNTS, np.float32), 0
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for word in range(first, end):
            row = out[at : at + end - first + 1]
            at += len(row)
            row[0] = best = costs[word, 2 * COUNTS]
            row[word - first + 1] = best + _LOGIT_FLOOR
            for side in range(2):
                step = 2 * side - 1
                spanned[:] = 0
                for head in range(word + step, end if side else first - 1, step):
                    score = distances[FARTHEST + step * min(abs(head - word), FARTHEST)]
                    for k in range(dependents.shape[1]):
                        score += dependents[np.uint64(word), k] * heads[np.uint64(head), k]
                    for k in range(COUNTS):
                        cost = costs[np.uint64(word), np.uint64(side * COUNTS + k)]
                        score -= cost * spanned[k] / (_ONE + spanned[k])
                        spanned[k] += counts[np.uint64(head), k]
                    row[head - first + 1], best = score, max(best, score)
            total = _ZERO
            for k in range(len(row)):
                row[k] = np.exp(max(row[k] - best, _LOGIT_FLOOR))
                total += row[k]
            row[word - first + 1] = 0
            for k in range(len(row)):
                row[k] /= total


@kernel
def head_gradients(
    inputs: tuple[Floats, Floats, Floats, Floats, Floats],
    offsets: Offsets,
    gradient: Floats,
    into: tuple[Floats, Floats, Floats, Floats, Floats],
) -> None:
    """Given the scores' gradient, add those of the `inputs` of `head_probabilities` to `into`."""
    dependents, heads, counts, costs, _ = inputs
    d_dependents, d_heads, d_counts, d_costs, d_distances = into
    spanned, carried, at = np.empty(COUNTS, np.float32), np.empty(COUNTS, np.float32), 0
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for word in range(first, end):
            row, own = gradient[at : at + end - first + 1], np.uint64(word)
            at += len(row)
            d_costs[word, 2 * COUNTS] += row[0]
            for side in range(2):
                step, last = 2 * side - 1, end - 1 if side else first
                while last != word and abs(row[last - first + 1]) < _NEGLIGIBLE:
                    last -= step
                spanned[:] = carried[:] = 0
                for head in range(word + step, last + step, step):
                    for k in range(COUNTS):
                        spanned[k] += counts[np.uint64(head), k]
                for head in range(last, word, -step):
                    g, other = row[head - first + 1], np.uint64(head)
                    d_distances[FARTHEST + step * min(abs(head - word), FARTHEST)] += g
                    for k in range(dependents.shape[1]):
                        d_dependents[own, k] += g * heads[other, k]
                    for k in range(dependents.shape[1]):
                        d_heads[other, k] += g * dependents[own, k]
                    for k in range(COUNTS):
                        spanned[k] -= counts[other, k]
                        d_counts[other, k] += carried[k]
                        column, inverse = np.uint64(side * COUNTS + k), _ONE / (_ONE + spanned[k])
                        d_costs[own, column] -= g * spanned[k] * inverse
                        carried[k] -= g * costs[own, column] * inverse * inverse


@kernel
def scatter_rows(values: Floats, rows: NDArray[np.int32], sums: Floats) -> None:
    """Add each of `values` to its row of `sums`, or to none for -1."""
    for number in range(len(values)):
        row = rows[number]
        if row >= 0:
            for k in range(sums.shape[1]):
                sums[row, k] += values[number, k]
