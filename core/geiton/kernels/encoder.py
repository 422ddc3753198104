"""The encoder's inner loops, for tagging and for training.

Training leaves its large matrix products to BLAS. Tagging uses `affine`, since the last bits that
BLAS gives a row depend on the other rows. An array has a row for each word, and `offsets` say where
sentences start.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets
from geiton.kernels.compiler import borrowed, inlined, kernel
from geiton.kernels.simd import (
    LANES,
    Vector,
    add,
    affine_row,
    affine_rows,
    divide,
    load,
    maximum,
    minimum,
    multiply,
    multiply_add,
    prefetch,
    splat,
    store,
    subtract,
)

WIDTH = 96
"""The length of a word's vector inside the network. Stored models depend on it."""
if WIDTH % (2 * LANES):
    raise ValueError(
        f"WIDTH is {WIDTH}, and must be a multiple of {2 * LANES}: each half is read in vectors."
    )

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_TINY = np.float32(1e-6)
_AHEAD = 3
"""A word's inputs are scattered in memory, and are fetched so many words before their use."""


@kernel
def affine(values: Floats, matrix: Floats, bias: Floats, out: Floats, first: int) -> None:
    """Write `values @ matrix + bias` into the columns of `out` from `first` on."""
    if matrix.shape[1] >= LANES:
        affine_rows(values, matrix, bias, out, first)
        return
    for column in range(matrix.shape[1]):
        weights = matrix[:, column].copy()
        for row in range(len(values)):
            total = bias[column]
            for k in range(len(weights)):
                total += values[row, k] * weights[k]
            out[row, first + column] = total


@kernel
def add_rows(table: Floats, rows: NDArray[np.int32], sums: Floats) -> None:
    """Add the vectors of each word's features to its row of `sums`.

    `table` is (features, width), and `rows` is (words, slots), with -1 for no feature.
    """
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
    """Do as `add_rows` with the table `levels * steps`, whose width is a multiple of 2 * LANES."""
    if len(levels) == 0:
        return
    width = sums.shape[1]
    used, scales = np.empty(rows.shape[1], np.int64), np.empty(rows.shape[1], np.float32)
    for word in range(rows.shape[0]):
        count = 0
        for slot in range(rows.shape[1]):
            row = max(rows[word, slot], 0)
            used[count], scales[count] = row * width, steps[np.uint64(row), 0]
            count += rows[word, slot] >= 0
            ahead = max(rows[min(word + 1, len(rows) - 1), slot], 0)
            prefetch(steps, ahead)
            prefetch(levels, ahead * width)
            prefetch(levels, ahead * width + width - 1)
        for k in range(0, width, 2 * LANES):
            at = word * width + k
            one, other = load(sums, at), load(sums, at + LANES)
            for slot in range(count):
                start, step = used[slot] + k, splat(scales[slot])
                one = multiply_add(load(levels, start), step, one)
                other = multiply_add(load(levels, start + LANES), step, other)
            store(sums, at, one)
            store(sums, at + LANES, other)


@kernel
def add_product(values: Floats, weights: Floats, sums: Floats) -> None:
    """Add `values @ weights` to `sums`, where most of the values are zero.

    Unlike BLAS, it gives a row the same bits whatever the other rows are.
    """
    for word in range(len(values)):
        for row in range(len(weights)):
            value = values[word, row]
            if value != 0:
                for k in range(weights.shape[1]):
                    sums[word, k] += value * weights[row, k]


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
    """Take AdamW step number `steps`, counted from 1. `mean` and `square` are the moments."""
    step = np.float32(rate * np.sqrt(1 - 0.99**steps) / (1 - 0.9**steps))
    keep = np.float32(1 - rate * decay)
    for k in range(len(weights)):
        g = gradient[k] + np.float32(1e-12)  # Keeps idle moments clear of slow denormals.
        mean[k] += np.float32(0.1) * (g - mean[k])
        square[k] += np.float32(0.01) * (g * g - square[k])
        weights[k] = keep * weights[k] - step * mean[k] / (np.sqrt(square[k]) + _TINY)


@kernel
def normalise(values: Floats, out: Floats, scales: Floats, length: float) -> None:
    """Scale each row to the given length. `scales` gets each row's factor."""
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
    """Given the gradient of `normalise`'s `out`, add that of its `values` to `into`."""
    for word in range(out.shape[0]):
        along = _ZERO
        for k in range(out.shape[1]):
            along += out[word, k] * gradient[word, k]
        along /= np.float32(length * length)
        scale = scales[word]
        for k in range(out.shape[1]):
            into[word, k] += scale * (gradient[word, k] - along * out[word, k])


@kernel
def convolve(projected: Floats, bias: Floats, offsets: Offsets, out: Floats) -> None:
    """Finish a convolution over three words, and apply ReLU.

    `projected` is (words, 3 * width): what each word adds to its right neighbour, to itself and
    to its left neighbour. `bias` is in thirds too, and the outer ones stand in for a neighbour
    past the sentence's end.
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
def convolve_backward(
    out: Floats, gradient: Floats, offsets: Offsets, projected: Floats, bias: Floats
) -> None:
    """Given the gradient of `convolve`'s `out`, add those of its inputs to two zeroed arrays."""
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


# The LSTM couples its gates: the input gate is 1 minus the forget gate (Greff et al., 2017). A
# gate's value is (1 + tanh) / 2, so that one function serves the gates and the candidate.


@kernel
def _tanh(x: np.float32) -> np.float32:
    """A rational approximation, good to 1e-4, that the compiler can vectorise."""
    x = np.float32(4.97) if x > np.float32(4.97) else x
    x = np.float32(-4.97) if x < np.float32(-4.97) else x
    s = x * x
    above = np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s))
    below = np.float32(135135) + s * (
        np.float32(62370) + s * (np.float32(3150) + s * np.float32(28))
    )
    return x * above / below


@inlined
def _vector_tanh(x: Vector) -> Vector:
    """The same as `_tanh`."""
    x = maximum(minimum(x, splat(4.97)), splat(-4.97))
    s, one = multiply(x, x), splat(135135.0)
    above = multiply_add(s, multiply_add(s, add(s, splat(378.0)), splat(17325.0)), one)
    below = multiply_add(s, multiply_add(s, splat(28.0), splat(3150.0)), splat(62370.0))
    return divide(multiply(x, above), multiply_add(s, below, one))


@kernel
def _multiply(matrix: Floats, vector: Floats, into: Floats) -> None:
    """Add `vector @ matrix` to `into`, eight rows at a time."""
    for i in range(len(vector) // 8):
        v, rows = vector[8 * i : 8 * i + 8], matrix[8 * i : 8 * i + 8]
        a, b, c, d, e, f, g, h = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
        for k in range(len(into)):
            into[k] += (a * rows[0, k] + b * rows[1, k] + c * rows[2, k] + d * rows[3, k]) + (
                e * rows[4, k] + f * rows[5, k] + g * rows[6, k] + h * rows[7, k]
            )
    for row in range(len(vector) // 8 * 8, len(vector)):
        for k in range(len(into)):
            into[k] += vector[row] * matrix[row, k]


@kernel
def lstm_forward(
    gates: Floats,
    recurrent: Floats,
    offsets: Offsets,
    step: int,
    before: Floats,
    cells: Floats,
    out: Floats,
) -> None:
    """Run one direction of the LSTM for training: `step` is 1 or -1.

    `gates` is (words, 3 * size). It comes as each word's input to the forget gate, the output gate
    and the candidate, and leaves as the tanh of their totals. The three results are (words, size):
    the hidden state before each word, which must start at zero, and the cell and hidden state
    after it.
    """
    size = out.shape[1]
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for count in range(end - first):
            word = first + count if step > 0 else end - 1 - count
            last = word - step
            row = gates[word]
            old = cells[last] if count else before[word]
            if count:
                for k in range(size):
                    before[word, k] = out[last, k]
                _multiply(recurrent, before[word], row)
            for k in range(3 * size):
                row[k] = _tanh(row[k])
            output_gate, new = row[size : 2 * size], row[2 * size :]
            for k in range(size):
                cells[word, k] = new[k] + (_HALF + _HALF * row[k]) * (old[k] - new[k])
            for k in range(size):
                out[word, k] = (_HALF + _HALF * output_gate[k]) * cells[word, k]


@kernel
def lstm_backward(
    gates: Floats,
    recurrent_t: Floats,
    offsets: Offsets,
    step: int,
    cells: Floats,
    gradient: Floats,
    carried: Floats,
) -> None:
    """Turn the `gates` that `lstm_forward` left into the gradients of their inputs.

    `gradient`, that of the hidden states, is overwritten. `carried` is (2, size) of zeros to work
    in.
    """
    size = cells.shape[1]
    cell, zeros = carried[0], carried[1]
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for k in range(size):
            cell[k] = _ZERO
        for count in range(end - first - 1, -1, -1):
            word = first + count if step > 0 else end - 1 - count
            last = word - step
            row = gates[word]
            output_gate, new = row[size : 2 * size], row[2 * size :]
            old = cells[last] if count else zeros
            for k in range(size):
                cell[k] += gradient[word, k] * (_HALF + _HALF * output_gate[k])
            for k in range(size):
                output_gate[k] = (
                    gradient[word, k]
                    * cells[word, k]
                    * _HALF
                    * (_ONE - output_gate[k] * output_gate[k])
                )
            for k in range(size):
                forget, candidate, total = row[k], new[k], cell[k]
                kept = _HALF + _HALF * forget
                row[k] = total * (old[k] - candidate) * _HALF * (_ONE - forget * forget)
                new[k] = total * (_ONE - kept) * (_ONE - candidate * candidate)
                cell[k] = total * kept
            if count:
                _multiply(recurrent_t, row, gradient[last])


@kernel
def lstm_project(vectors: Floats, matrices: Floats, biases: Floats, inputs: Floats) -> None:
    """Fill in the `inputs` that `lstm_infer` takes, with the matrix and bias of each direction."""
    width, size = matrices.shape[1:]
    normal = np.empty_like(vectors)
    normalise(vectors, normal, np.empty(len(vectors), np.float32), np.sqrt(width))
    for word in range(len(vectors)):
        for k in range(0, width, LANES):
            store(inputs, word * inputs.shape[1] + k, load(vectors, word * width + k))
    for direction in range(2):
        affine(normal, matrices[direction], biases[direction], inputs, width + direction * size)


@kernel
def lstm_infer(
    inputs: Floats, rows: NDArray[np.int32], recurrent: Floats, offsets: Offsets, out: Floats
) -> None:
    """Run both directions of the LSTM for tagging, keeping nothing for a backward pass.

    Word i has `inputs[rows[i]]`: its vector, then its input to the forward gates and the backward
    ones. `out` gets the vector plus the two directions' hidden states.
    """
    inputs, rows, recurrent, out = borrowed((inputs, rows, recurrent, out))
    size, width, stride = recurrent.shape[1], out.shape[1], inputs.shape[1]
    cell, hidden = np.empty(size, np.float32), np.empty((1, size), np.float32)
    gates, half = np.empty((1, 3 * size), np.float32), splat(_HALF)
    for direction in range(2):
        start, own, weights = width + 3 * size * direction, size * direction, recurrent[direction]
        for sentence in range(len(offsets) - 1):
            first, end = offsets[sentence], offsets[sentence + 1]
            for k in range(0, size, LANES):
                store(cell, k, splat(_ZERO))
                store(hidden, k, splat(_ZERO))
            for count in range(end - first):
                word = end - 1 - count if direction else first + count
                row, ahead = rows[word], rows[min(first + count + _AHEAD, len(rows) - 1)]
                # The forward pass fetches for both, a few lines at a time.
                for k in range(0, 0 if direction else stride, LANES):
                    prefetch(inputs, ahead * stride + k)
                affine_row(hidden, weights, inputs[row, start:], gates, 0)
                for k in range(0, size, LANES):
                    kept = multiply_add(half, _vector_tanh(load(gates, k)), half)
                    shown = multiply_add(half, _vector_tanh(load(gates, size + k)), half)
                    new = _vector_tanh(load(gates, 2 * size + k))
                    state = multiply_add(kept, subtract(load(cell, k), new), new)
                    output = multiply(shown, state)
                    store(cell, k, state)
                    store(hidden, k, output)
                    vector = load(inputs, row * stride + own + k)
                    store(out, word * width + own + k, add(vector, output))


@kernel
def add_convolution(vectors: Floats, matrix: Floats, bias: Floats, offsets: Offsets) -> None:
    """Apply a residual convolution layer in place, for tagging. `convolve` has the details."""
    words, width = vectors.shape
    normal, projected = np.empty_like(vectors), np.empty((words, 3 * width), np.float32)
    normalise(vectors, normal, np.empty(words, np.float32), np.sqrt(width))
    affine(normal, matrix, np.zeros(3 * width, np.float32), projected, 0)
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for word in range(first, end):
            for k in range(0, width, LANES):
                at, last = (3 * word + 1) * width + k, 2 * width
                left = load(projected, at - 4 * width) if word > first else load(bias, k)
                right = load(projected, at + 4 * width) if word + 1 < end else load(bias, last + k)
                total = add(add(left, load(projected, at)), add(load(bias, width + k), right))
                at = word * width + k
                store(vectors, at, add(load(vectors, at), maximum(total, splat(_ZERO))))


@kernel
def embed(states: Floats, matrix: Floats, embeddings: Floats) -> None:
    """Project the words' states, and scale them to unit length."""
    raw = np.empty_like(embeddings)
    affine(states, matrix, np.zeros(matrix.shape[1], np.float32), raw, 0)
    normalise(raw, embeddings, np.empty(len(states), np.float32), 1.0)
