"""An LSTM whose input gate is one less its forget gate (Greff et al., 2017), and its gradient.

A gate's value is (1 + tanh) / 2, so that one function serves the gates and the candidate.
"""

import numpy as np

from geiton.engines.learned.kernels import Floats, Offsets
from geiton.runtime import simd
from geiton.runtime.compiled import borrowed, inlined, kernel

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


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


@kernel
def _multiply(matrix: Floats, vector: Floats, into: Floats) -> None:
    """Add vector @ matrix to `into`. The vector's length is a multiple of eight."""
    for i in range(len(vector) // 8):
        v, rows = vector[8 * i : 8 * i + 8], matrix[8 * i : 8 * i + 8]
        a, b, c, d, e, f, g, h = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
        for k in range(len(into)):
            into[k] += (a * rows[0, k] + b * rows[1, k] + c * rows[2, k] + d * rows[3, k]) + (
                e * rows[4, k] + f * rows[5, k] + g * rows[6, k] + h * rows[7, k]
            )


@inlined
def _multiply_wide(matrix: Floats, vector: Floats, into: Floats) -> None:
    """Do as `_multiply` where `into` has 144 items, all of which stay in registers."""
    n = simd.LANES
    a, b, c = simd.load(into, 0), simd.load(into, n), simd.load(into, 2 * n)
    d, e, f = simd.load(into, 3 * n), simd.load(into, 4 * n), simd.load(into, 5 * n)
    g, h, i = simd.load(into, 6 * n), simd.load(into, 7 * n), simd.load(into, 8 * n)
    for row in range(len(vector)):
        x, at = simd.splat(vector[row]), 9 * n * row
        a = simd.multiply_add(x, simd.load(matrix, at), a)
        b = simd.multiply_add(x, simd.load(matrix, at + n), b)
        c = simd.multiply_add(x, simd.load(matrix, at + 2 * n), c)
        d = simd.multiply_add(x, simd.load(matrix, at + 3 * n), d)
        e = simd.multiply_add(x, simd.load(matrix, at + 4 * n), e)
        f = simd.multiply_add(x, simd.load(matrix, at + 5 * n), f)
        g = simd.multiply_add(x, simd.load(matrix, at + 6 * n), g)
        h = simd.multiply_add(x, simd.load(matrix, at + 7 * n), h)
        i = simd.multiply_add(x, simd.load(matrix, at + 8 * n), i)
    for part, total in enumerate((a, b, c, d, e, f, g, h, i)):
        simd.store(into, part * n, total)


@kernel
def run(
    gates: Floats,
    recurrent: Floats,
    offsets: Offsets,
    step: int,
    before: Floats,
    cells: Floats,
    out: Floats,
) -> None:
    """Read each sentence forwards (`step` is 1) or backwards (-1).

    `gates` come as each word's input to the (forget, output, candidate) gates, and leave as their
    values. `before` gets the state that each word met, and must start at zero.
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
def feed(vectors: Floats, matrices: Floats, inputs: Floats) -> None:
    """Add each word's input to the gates into its row of `inputs`.

    Not by BLAS, whose last bits depend on the other rows, and so would on what was cached when.
    """
    vectors, matrices, inputs = borrowed((vectors, matrices, inputs))
    width, size = matrices.shape[1:]
    for side in range(2):
        start = width + side * size
        for word in range(len(vectors)):
            _multiply_wide(matrices[side], vectors[word], inputs[word, start : start + size])


@kernel
def read(inputs: Floats, recurrent: Floats, offsets: Offsets, state: Floats, out: Floats) -> None:
    """Do what `run` does in both directions, keeping nothing for the backward pass.

    A row of `inputs` is a word's vector, then its input to the forward gates and the backward ones.
    `out` gets the vector plus the two directions' states. `state` is (2, size) to work in.
    """
    inputs, recurrent, state, out = borrowed((inputs, recurrent, state, out))
    size, width = state.shape[1], out.shape[1]
    cell, hidden = state[0], state[1]
    for side in range(2):
        start, own, weights = width + 3 * size * side, size * side, recurrent[side]
        for sentence in range(len(offsets) - 1):
            first, end = offsets[sentence], offsets[sentence + 1]
            for k in range(size):
                cell[k] = _ZERO
            for count in range(end - first):
                word = end - 1 - count if side else first + count
                row = inputs[word, start : start + 3 * size]
                if count:
                    _multiply_wide(weights, hidden, row)
                for k in range(3 * size):
                    row[k] = _tanh(row[k])
                output_gate, new = row[size : 2 * size], row[2 * size :]
                for k in range(size):
                    cell[k] = new[k] + (_HALF + _HALF * row[k]) * (cell[k] - new[k])
                    hidden[k] = (_HALF + _HALF * output_gate[k]) * cell[k]
                for k in range(size):
                    place = np.uint64(own + k)
                    out[word, place] = inputs[word, place] + hidden[k]


@kernel
def run_backward(
    gates: Floats,
    recurrent_t: Floats,
    offsets: Offsets,
    step: int,
    cells: Floats,
    gradient: Floats,
    carried: Floats,
) -> None:
    """Turn `gates` into the gradients of their inputs.

    `gradient` is used up, and `carried` is (2, size) zeros to work in.
    """
    size = cells.shape[1]
    cell, nothing = carried[0], carried[1]
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        for k in range(size):
            cell[k] = _ZERO
        for count in range(end - first - 1, -1, -1):
            word = first + count if step > 0 else end - 1 - count
            last = word - step
            row = gates[word]
            output_gate, new = row[size : 2 * size], row[2 * size :]
            old = cells[last] if count else nothing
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
