"""The encoder's inner loops. Words lie end to end, and `offsets` say where sentences start.

Matrix products are left to BLAS; these are the steps between them, fused to one pass each.
An index that is a sum is made unsigned: numba would otherwise allow for its being negative, and
could not vectorise the loop.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.runtime import simd
from geiton.runtime.compiled import kernel

Floats = NDArray[np.float32]
Offsets = NDArray[np.int64]

_ZERO = np.float32(0)
_TINY = np.float32(1e-6)


@kernel
def add_rows(table: Floats, rows: NDArray[np.int32], sums: Floats) -> None:
    """Add each word's features' vectors to its sum. The row -1 is no feature."""
    for word in range(rows.shape[0]):
        for slot in range(rows.shape[1]):
            row = rows[word, slot]
            if row >= 0:
                for k in range(sums.shape[1]):
                    sums[word, k] += table[row, k]


@kernel
def add_quantised_rows(
    levels: NDArray[np.int8], steps: Floats, rows: NDArray[np.int32], sums: Floats
) -> None:
    """Do as `add_rows` with the table `levels * steps`, whose width is a multiple of 16."""
    width = sums.shape[1]
    for word in range(rows.shape[0] if len(levels) else 0):
        for k in range(0, width, simd.LANES):
            total = simd.load(sums, word * width + k)
            for slot in range(rows.shape[1]):
                row = max(rows[word, slot], 0)
                step = steps[np.uint64(row), 0] * np.float32(rows[word, slot] >= 0)
                level = simd.load_bytes(levels, row * width + k)
                total = simd.multiply_add(level, simd.splat(step), total)
            simd.store(sums, word * width + k, total)


@kernel
def update_rows(
    table: Floats, adagrad_state: Floats, rows: NDArray[np.int32], gradient: Floats, rate: float
) -> None:
    """Take an AdaGrad step, with one step size for each row, on just the rows that were used."""
    width = gradient.shape[1]
    for word in range(rows.shape[0]):
        square = _ZERO
        for k in range(width):
            square += gradient[word, k] * gradient[word, k]
        for slot in range(rows.shape[1]):
            row = rows[word, slot]
            if row >= 0:
                adagrad_state[row] += square / np.float32(width)
                step = np.float32(rate) / np.sqrt(adagrad_state[row])
                for k in range(width):
                    table[row, k] -= step * gradient[word, k]


@kernel
def adam(
    weights: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    steps: int,
    rate: float,
    decay: float,
) -> None:
    """Take the AdamW step with this number, counted from 1."""
    step = np.float32(rate * np.sqrt(1 - 0.99**steps) / (1 - 0.9**steps))
    keep = np.float32(1 - rate * decay)
    for k in range(len(weights)):
        g = gradient[k] + np.float32(1e-12)  # Keeps idle moments clear of slow denormals.
        mean[k] += np.float32(0.1) * (g - mean[k])
        square[k] += np.float32(0.01) * (g * g - square[k])
        weights[k] = keep * weights[k] - step * mean[k] / (np.sqrt(square[k]) + _TINY)


@kernel
def normalise(values: Floats, out: Floats, scales: Floats, length: float) -> None:
    """Scale each row to the given length."""
    for word in range(values.shape[0]):
        square = _TINY
        for k in range(values.shape[1]):
            square += values[word, k] * values[word, k]
        scale = np.float32(length) / np.sqrt(square)
        scales[word] = scale
        for k in range(values.shape[1]):
            out[word, k] = values[word, k] * scale


@kernel
def normalise_backward(
    out: Floats, scales: Floats, length: float, gradient: Floats, into: Floats
) -> None:
    for word in range(out.shape[0]):
        along = _ZERO
        for k in range(out.shape[1]):
            along += out[word, k] * gradient[word, k]
        along /= np.float32(length * length)
        scale = scales[word]
        for k in range(out.shape[1]):
            into[word, k] += scale * (gradient[word, k] - along * out[word, k])


@kernel
def mix(projected: Floats, bias: Floats, offsets: Offsets, out: Floats) -> None:
    """Sum what a word's left neighbour, itself and its right neighbour offer; then rectify.

    `bias` is in thirds too: the outer ones stand in for a neighbour past the sentence's end.
    """
    width = out.shape[1]
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for word in range(first, end):
            left = projected[word - 1] if word > first else bias
            right = projected[word + 1] if word + 1 < end else bias
            for k in range(width):
                middle = np.uint64(width + k)
                total = (
                    left[k]
                    + projected[word, middle]
                    + bias[middle]
                    + right[np.uint64(2 * width + k)]
                )
                out[word, k] = total if total > _ZERO else _ZERO


@kernel
def mix_backward(
    out: Floats, gradient: Floats, offsets: Offsets, projected: Floats, bias: Floats
) -> None:
    """Add the gradients to `projected` and `bias`, which start at zero."""
    width = out.shape[1]
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for word in range(first, end):
            left = projected[word - 1] if word > first else bias
            right = projected[word + 1] if word + 1 < end else bias
            own = projected[word, width : 2 * width]
            for k in range(width):
                own[k] = gradient[word, k] if out[word, k] > _ZERO else _ZERO
            for k in range(width):
                left[k] += own[k]
            for k in range(width):
                bias[np.uint64(width + k)] += own[k]
            for k in range(width):
                right[np.uint64(2 * width + k)] += own[k]
