"""The encoder's network: from each word's own vector to a point that takes in its sentence.

Two residual layers: a bidirectional LSTM carries agreement over long distances, and a mixing layer
then compares each word with its neighbours. Each step returns its result, and a function that
carries a slope back through it.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from geiton.engines.learned import kernels, recurrence
from geiton.engines.learned.kernels import Floats, Offsets

Weights = Mapping[str, Floats]
Back = Callable[[Floats, Weights], Floats]
"""Takes the slope of a step's result, fills in its weights' slopes, and gives its input's."""
Dropout = Callable[[tuple[int, ...]], Floats]
"""Gives a mask of the given shape."""
_Layer = Callable[[Weights, Floats, Offsets], tuple[Floats, Back]]

WIDTH = 96
CUE = 4 * WIDTH
POINT = 64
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
        "out": (WIDTH, POINT),
    }


def initial_spread(name: str, shape: tuple[int, ...]) -> float:
    """Give the standard deviation that a weight starts with."""
    return 0 if name.endswith("bias") or name == "dense" else 0.5 / math.sqrt(shape[-2])


def encode(
    weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Back]:
    """Turn (words, WIDTH) into (words, POINT), of unit length."""
    vectors, undrop_first = _drop(vectors, dropout)
    vectors, unrecur = _residual(_recurrent, weights, vectors, offsets, dropout)
    vectors, unmix = _residual(_mixing, weights, vectors, offsets, dropout)
    last, undrop_last = _drop(vectors, dropout)
    points, unscale = _normalise(last @ weights["out"], 1.0)

    def back(slope: Floats, slopes: Weights) -> Floats:
        slope = unscale(slope, np.zeros_like(slope))
        np.matmul(last.T, slope, out=slopes["out"])
        slope = undrop_last(slope @ weights["out"].T)
        return undrop_first(unrecur(unmix(slope, slopes), slopes))

    return points, back


def cue(weights: Weights, vectors: Floats) -> Floats:
    """Do the part of `encode` that needs no context, and so can be cached: (words, CUE)."""
    cues = np.empty((len(vectors), CUE), np.float32)
    cues[:, :WIDTH], cues[:, WIDTH:] = vectors, weights["gates.bias"].ravel()
    recurrence.feed(_normalise(vectors, math.sqrt(WIDTH))[0], weights["gates"], cues)
    return cues


def encode_cues(weights: Weights, cues: Floats, offsets: Offsets) -> Floats:
    """Do the rest of `encode`, for tagging. It uses up `cues`."""
    vectors, state = np.empty((len(cues), WIDTH), np.float32), np.empty((2, WIDTH // 2), np.float32)
    recurrence.read(cues, weights["loop"], offsets, state, vectors)
    vectors += _mixing(weights, _normalise(vectors, math.sqrt(WIDTH))[0], offsets)[0]
    return _normalise(vectors @ weights["out"], 1.0)[0]


def _drop(values: Floats, dropout: Dropout | None) -> tuple[Floats, Callable[[Floats], Floats]]:
    if dropout is None:
        return values, lambda slope: slope
    mask = dropout(values.shape)
    return values * mask, lambda slope: slope * mask


def _normalise(values: Floats, length: float) -> tuple[Floats, Callable[[Floats, Floats], Floats]]:
    out, scales = np.empty_like(values), np.empty(len(values), np.float32)
    kernels.normalise(values, out, scales, length)

    def add_back(slope: Floats, into: Floats) -> Floats:
        kernels.normalise_back(out, scales, length, slope, into)
        return into

    return out, add_back


def _residual(
    layer: _Layer, weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None
) -> tuple[Floats, Back]:
    normal, unscale = _normalise(vectors, math.sqrt(WIDTH))
    dropped, undrop = _drop(normal, dropout)
    change, layer_back = layer(weights, dropped, offsets)
    return vectors + change, lambda slope, slopes: unscale(undrop(layer_back(slope, slopes)), slope)


def _mixing(weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Back]:
    """Look at a word together with its two neighbours."""
    thirds, out = vectors @ weights["mixing"], np.empty_like(vectors)
    kernels.mix(thirds, weights["mixing.bias"], offsets, out)

    def back(slope: Floats, slopes: Weights) -> Floats:
        thirds[:] = slopes["mixing.bias"][:] = 0
        kernels.mix_back(out, slope, offsets, thirds, slopes["mixing.bias"])
        np.matmul(vectors.T, thirds, out=slopes["mixing"])
        return thirds @ weights["mixing"].T

    return out, back


def _recurrent(weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Back]:
    """Read the sentence from each end, with half the width for each direction."""
    matrix, loop, half = weights["gates"], weights["loop"], WIDTH // 2
    gates = vectors @ matrix
    gates += weights["gates.bias"][:, None]
    before, cells, out = np.zeros((3, 2, len(vectors), half), np.float32)
    for way, step in enumerate((1, -1)):
        recurrence.run(gates[way], loop[way], offsets, step, before[way], cells[way], out[way])

    def back(slope: Floats, slopes: Weights) -> Floats:
        for way, step in enumerate((1, -1)):
            own, turned = slope[:, way * half : (way + 1) * half].copy(), loop[way].T.copy()
            carried = np.zeros((2, half), np.float32)
            recurrence.run_back(gates[way], turned, offsets, step, cells[way], own, carried)
        np.matmul(vectors.T, gates, out=slopes["gates"])
        np.matmul(before.transpose(0, 2, 1), gates, out=slopes["loop"])
        gates.sum(axis=1, out=slopes["gates.bias"])
        total: Floats = gates[0] @ matrix[0].T + gates[1] @ matrix[1].T
        return total

    return np.concatenate(out, axis=1), back
