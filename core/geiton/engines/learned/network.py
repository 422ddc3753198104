"""The steps that the encoder and the parser are built of.

Each returns its result together with a function that carries a gradient back through it.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from geiton.kernels import Floats, Offsets
from geiton.kernels import encoder as kernels
from geiton.kernels.encoder import WIDTH

Weights = Mapping[str, Floats]
Shapes = dict[str, tuple[int, ...]]
Backward = Callable[[Floats, Weights], Floats]
"""Takes the gradient of a step's result, fills in its weights' gradients, and gives its input's."""
Dropout = Callable[[tuple[int, ...]], Floats]
"""Gives a mask of the given shape."""
_Layer = Callable[[Weights, Floats, Offsets], tuple[Floats, Backward]]

_GATES = 3 * WIDTH // 2
LSTM_SHAPES: Shapes = {
    "gates": (2, WIDTH, _GATES),
    "gates.bias": (2, _GATES),
    "loop": (2, WIDTH // 2, _GATES),
}
"""The input weights and the recurrent ones, for each direction."""
CONVOLUTION_SHAPES: Shapes = {"mixing": (WIDTH, 3 * WIDTH), "mixing.bias": (3 * WIDTH,)}


def linear(weights: Weights, name: str, values: Floats) -> tuple[Floats, Backward]:
    bias = weights[f"{name}.bias"]
    out = np.empty((len(values), len(bias)), np.float32)
    kernels.affine(np.ascontiguousarray(values), weights[name], bias, out, 0)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        np.matmul(values.T, gradient, out=gradients[name])
        gradient.sum(axis=0, out=gradients[f"{name}.bias"])
        return gradient @ weights[name].T

    return out, backward


def drop(values: Floats, dropout: Dropout | None) -> tuple[Floats, Callable[[Floats], Floats]]:
    if dropout is None:
        return values, lambda gradient: gradient
    mask = dropout(values.shape)
    return values * mask, lambda gradient: gradient * mask


def normalise(values: Floats, length: float) -> tuple[Floats, Callable[[Floats, Floats], Floats]]:
    out, scales = np.empty_like(values), np.empty(len(values), np.float32)
    kernels.normalise(values, out, scales, length)

    def add_backward(gradient: Floats, into: Floats) -> Floats:
        kernels.normalise_backward(out, scales, length, gradient, into)
        return into

    return out, add_backward


def residual(
    layer: _Layer, weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None
) -> tuple[Floats, Backward]:
    normal, normalise_backward = normalise(vectors, math.sqrt(WIDTH))
    dropped, dropout_backward = drop(normal, dropout)
    change, layer_backward = layer(weights, dropped, offsets)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        return normalise_backward(dropout_backward(layer_backward(gradient, gradients)), gradient)

    return vectors + change, backward


def lstm(weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Backward]:
    """Read the sentence from each end, with half the width for each direction."""
    matrix, recurrent, half = weights["gates"], weights["loop"], WIDTH // 2
    gates = vectors @ matrix
    gates += weights["gates.bias"][:, None]
    before, cells, out = np.zeros((3, 2, len(vectors), half), np.float32)
    for side, step in enumerate((1, -1)):
        kernels.lstm_forward(
            gates[side], recurrent[side], offsets, step, before[side], cells[side], out[side]
        )

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        for side, step in enumerate((1, -1)):
            own = gradient[:, side * half : (side + 1) * half].copy()
            recurrent_t = recurrent[side].T.copy()
            carried = np.zeros((2, half), np.float32)
            kernels.lstm_backward(
                gates[side], recurrent_t, offsets, step, cells[side], own, carried
            )
        np.matmul(vectors.T, gates, out=gradients["gates"])
        np.matmul(before.transpose(0, 2, 1), gates, out=gradients["loop"])
        gates.sum(axis=1, out=gradients["gates.bias"])
        total: Floats = gates[0] @ matrix[0].T + gates[1] @ matrix[1].T
        return total

    return np.concatenate(out, axis=1), backward


def convolution(weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Backward]:
    """Combine each word with its two neighbours."""
    projected, out = vectors @ weights["mixing"], np.empty_like(vectors)
    kernels.convolve(projected, weights["mixing.bias"], offsets, out)

    def backward(gradient: Floats, gradients: Weights) -> Floats:
        projected[:] = gradients["mixing.bias"][:] = 0
        kernels.convolve_backward(out, gradient, offsets, projected, gradients["mixing.bias"])
        np.matmul(vectors.T, projected, out=gradients["mixing"])
        return projected @ weights["mixing"].T

    return out, backward
