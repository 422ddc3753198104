"""The encoder's unrolled loops against plain numpy, at widths besides the one in use."""

import numpy as np
import pytest

from geiton.kernels import encoder

OFFSETS = np.array([0, 1, 5, 7])
WORDS = OFFSETS[-1]
WIDTHS = [16, 64, 96, 112, 192]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / 4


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
    recurrent = normal(2, size, 3 * size)
    inputs, out = np.pad(vectors, ((0, 0), (0, 3 * width))), np.zeros_like(vectors)
    encoder.lstm_project(vectors, matrices, inputs)
    assert inputs == pytest.approx(np.hstack([vectors, *(vectors @ matrices)]), abs=1e-5)
    encoder.lstm_infer(inputs, recurrent, OFFSETS, np.zeros((2, size), np.float32), out)
    states = list(map(plain_lstm, vectors @ matrices, recurrent, (1, -1)))
    assert out == pytest.approx(vectors + np.hstack(states), abs=1e-3)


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
