"""The encoder's network: from each word's own vector to an embedding that takes in its sentence.

Two residual layers: a bidirectional LSTM carries agreement over long distances, and a mixing layer
then compares each word with its neighbours. Each step returns its result, and a function that
carries a gradient back through it.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from geiton.kernels import encoder
from geiton.kernels.encoder import Floats, Offsets

Weights = Mapping[str, Floats]
Backward = Callable[[Floats, Weights], Floats]
"""Takes the gradient of a step's result, fills in its weights' gradients, and gives its input's."""
Dropout = Callable[[tuple[int, ...]], Floats]
"""Gives a mask of the given shape."""
_Layer = Callable[[Weights, Floats, Offsets], tuple[Floats, Backward]]

WIDTH = 96
LSTM_INPUT_SIZE = 4 * WIDTH
EMBEDDING_SIZE = 64
LARGEST_WEIGHT = 1e4
"""Far above any that training gives; a model file with more is damaged."""


def shapes(dense: int) -> dict[str, tuple[int, ...]]:
    """Name the weights. `dense` is the length of the vectors that come from elsewhere, or 0."""
    gates = 3 * WIDTH // 2
    return {
        "dense": (dense, WIDTH),
        "gates": (2, WIDTH, gates),
        "gates.bias": (2, gates),
        "loop": (2, WIDTH // 2, gates),
        "mixing": (WIDTH, 3 * WIDTH),
        "mixing.bias": (3 * WIDTH,),
        "out": (WIDTH, EMBEDDING_SIZE),
    }


def initial_spread(name: str, shape: tuple[int, ...]) -> float:
    """Give the standard deviation that a weight starts with."""
    return 0 if name.endswith("bias") or name == "dense" else 0.5 / math.sqrt(shape[-2])


def encode(
    weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Backward]:
    """Turn (words, WIDTH) into (words, EMBEDDING_SIZE), of unit length."""
    vectors, undrop_first = _drop(vectors, dropout)
    vectors, unrecur = _residual(_recurrent, weights, vectors, offsets, dropout)
    vectors, unmix = _residual(_mixing, weights, vectors, offsets, dropout)
    last, undrop_last = _drop(vectors, dropout)
    embeddings, unscale = _normalise(last @ weights["out"], 1.0)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        gradient = unscale(gradient, np.zeros_like(gradient))
        np.matmul(last.T, gradient, out=gradients["out"])
        gradient = undrop_last(gradient @ weights["out"].T)
        return undrop_first(unrecur(unmix(gradient, gradients), gradients))

    return embeddings, backward


def lstm_inputs(weights: Weights, vectors: Floats) -> Floats:
    """Do the part of `encode` that needs no context, and so can be cached for each form."""
    inputs = np.empty((len(vectors), LSTM_INPUT_SIZE), np.float32)
    inputs[:, :WIDTH], inputs[:, WIDTH:] = vectors, weights["gates.bias"].ravel()
    encoder.feed(_normalise(vectors, math.sqrt(WIDTH))[0], weights["gates"], inputs)
    return inputs


def encode_in_context(weights: Weights, inputs: Floats, offsets: Offsets) -> Floats:
    """Do the rest of `encode`, for tagging. It uses up `inputs`."""
    vectors, state = (
        np.empty((len(inputs), WIDTH), np.float32),
        np.empty((2, WIDTH // 2), np.float32),
    )
    encoder.read(inputs, weights["loop"], offsets, state, vectors)
    vectors += _mixing(weights, _normalise(vectors, math.sqrt(WIDTH))[0], offsets)[0]
    return _normalise(vectors @ weights["out"], 1.0)[0]


def _drop(values: Floats, dropout: Dropout | None) -> tuple[Floats, Callable[[Floats], Floats]]:
    if dropout is None:
        return values, lambda gradient: gradient
    mask = dropout(values.shape)
    return values * mask, lambda gradient: gradient * mask


def _normalise(values: Floats, length: float) -> tuple[Floats, Callable[[Floats, Floats], Floats]]:
    out, scales = np.empty_like(values), np.empty(len(values), np.float32)
    encoder.normalise(values, out, scales, length)

    def add_backward(gradient: Floats, into: Floats) -> Floats:
        encoder.normalise_backward(out, scales, length, gradient, into)
        return into

    return out, add_backward


def _residual(
    layer: _Layer, weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None
) -> tuple[Floats, Backward]:
    normal, unscale = _normalise(vectors, math.sqrt(WIDTH))
    dropped, undrop = _drop(normal, dropout)
    change, layer_backward = layer(weights, dropped, offsets)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        return unscale(undrop(layer_backward(gradient, gradients)), gradient)

    return vectors + change, backward


def _mixing(weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Backward]:
    """Look at a word together with its two neighbours."""
    projected, out = vectors @ weights["mixing"], np.empty_like(vectors)
    encoder.mix(projected, weights["mixing.bias"], offsets, out)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        projected[:] = gradients["mixing.bias"][:] = 0
        encoder.mix_backward(out, gradient, offsets, projected, gradients["mixing.bias"])
        np.matmul(vectors.T, projected, out=gradients["mixing"])
        return projected @ weights["mixing"].T

    return out, backward


def _recurrent(weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Backward]:
    """Read the sentence from each end, with half the width for each direction."""
    matrix, recurrent, half = weights["gates"], weights["loop"], WIDTH // 2
    gates = vectors @ matrix
    gates += weights["gates.bias"][:, None]
    before, cells, out = np.zeros((3, 2, len(vectors), half), np.float32)
    for side, step in enumerate((1, -1)):
        encoder.run(
            gates[side], recurrent[side], offsets, step, before[side], cells[side], out[side]
        )

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        for side, step in enumerate((1, -1)):
            own, recurrent_t = (
                gradient[:, side * half : (side + 1) * half].copy(),
                recurrent[side].T.copy(),
            )
            carried = np.zeros((2, half), np.float32)
            encoder.run_backward(gates[side], recurrent_t, offsets, step, cells[side], own, carried)
        np.matmul(vectors.T, gates, out=gradients["gates"])
        np.matmul(before.transpose(0, 2, 1), gates, out=gradients["loop"])
        gates.sum(axis=1, out=gradients["gates.bias"])
        total: Floats = gates[0] @ matrix[0].T + gates[1] @ matrix[1].T
        return total

    return np.concatenate(out, axis=1), backward
