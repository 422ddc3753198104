"""The encoder's unrolled loops against plain numpy, at widths besides the one in use."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.kernels import encoder

OFFSETS = np.array([0, 1, 5, 7])
WORDS = OFFSETS[-1]
WIDTHS = [32, 64, 96, 128, 192]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / 4


def scaled(vectors):
    return vectors / np.sqrt(np.square(vectors).mean(axis=1, keepdims=True))


def plain_lstm(gates, recurrent, step):
    states = []
    for sentence in np.split(gates, OFFSETS[1:-1]):
        cell = hidden = np.zeros(len(recurrent))
        read = []
        for inputs in sentence[::step]:
            forget, output, candidate = np.split(np.tanh(inputs + hidden @ recurrent), 3)
            cell = (1 + forget) / 2 * cell + (1 - forget) / 2 * candidate
            hidden = (1 + output) / 2 * cell
            read.append(hidden)
        states += read[::step]
    return np.array(states)


@pytest.mark.parametrize("width", WIDTHS)
def test_the_lstm_for_tagging_is_the_plain_one(width):
    size = width // 2
    vectors, matrices = normal(WORDS, width), normal(2, width, 3 * size)
    recurrent, biases = normal(2, size, 3 * size), normal(2, 3 * size)
    inputs, out = np.zeros((WORDS, 4 * width), np.float32), np.zeros_like(vectors)
    encoder.lstm_project(vectors, matrices, biases, inputs)
    gates = scaled(vectors) @ matrices + biases[:, None]
    assert inputs == pytest.approx(np.hstack([vectors, *gates]), abs=1e-4)
    rows = np.int32([3, 0, 0, 6, 2, 3, 1])
    encoder.lstm_infer(inputs, rows, recurrent, OFFSETS, out)
    states = list(map(plain_lstm, gates[:, rows], recurrent, (1, -1)))
    assert out == pytest.approx(vectors[rows] + np.hstack(states), abs=1e-3)


@pytest.mark.parametrize("width", WIDTHS)
def test_the_convolution_for_tagging_is_the_one_for_training(width):
    vectors, matrix, bias = normal(WORDS, width), normal(width, 3 * width), normal(3 * width)
    change = np.zeros_like(vectors)
    encoder.convolve(scaled(vectors) @ matrix, bias, OFFSETS, change)
    expected = vectors + change
    encoder.add_convolution(vectors, matrix, bias, OFFSETS)
    assert vectors == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 20), st.integers(0, 100), st.integers(1, 70), st.integers(0, 3))
def test_a_product_is_the_plain_one_and_a_row_owes_nothing_to_the_others(rows, depth, width, first):
    values, matrix, bias = normal(rows, depth), normal(depth, width), normal(width)
    out, alone = np.zeros((2, rows, first + width + 2), np.float32)
    encoder.affine(values, matrix, bias, out, first)
    assert out == pytest.approx(np.pad(values @ matrix + bias, ((0, 0), (first, 2))), abs=1e-5)
    for row in range(rows):
        encoder.affine(values[row : row + 1], matrix, bias, alone[row : row + 1], first)
    np.testing.assert_array_equal(alone, out)


@pytest.mark.parametrize("size", [5, 16, 48, 52])
@pytest.mark.parametrize("step", [1, -1])
def test_the_lstm_for_training_is_the_plain_one(size, step):
    gates, recurrent = normal(WORDS, 3 * size), normal(size, 3 * size)
    before, cells, out = np.zeros((3, WORDS, size), np.float32)
    encoder.lstm_forward(gates.copy(), recurrent, OFFSETS, step, before, cells, out)
    assert out == pytest.approx(plain_lstm(gates, recurrent, step), abs=1e-3)


@pytest.mark.parametrize("width", WIDTHS)
def test_quantised_rows_add_up_as_the_plain_table_does(width):
    rng = np.random.default_rng(0)
    levels, steps = rng.integers(-63, 64, (9, width), np.int8), np.abs(normal(9, 1))
    rows, sums = rng.integers(-1, 9, (WORDS, 5), np.int32), normal(WORDS, width)
    table = np.vstack([levels * steps, np.zeros(width)])  # The row -1 is no feature.
    expected = sums + table[rows].sum(axis=1)
    encoder.add_quantised_rows(levels, steps, rows, sums)
    assert sums == pytest.approx(expected, abs=1e-4)
