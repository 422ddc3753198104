"""The encoder: from each word's own vector to a point that takes in its sentence.

Each step returns its result and a function that carries a slope back through it.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
from geiton.engines.learned import kernels
from geiton.engines.learned.kernels import Floats, Offsets

Weights = Mapping[str, Floats]
Back = Callable[[Floats, Weights], Floats]
"""Takes the slope of a step's result, fills in its weights' slopes, and gives its input's."""
Dropout = Callable[[tuple[int, ...]], Floats]

WIDTH = 128
POINT = 64
LAYERS = "rm"
LARGEST_WEIGHT = 1e4
"""Far above any that training gives; a model file with more is damaged."""


def shapes(dense: int) -> dict[str, tuple[int, ...]]:
    """Name the weights. `dense` is the length of the vectors that come from outside, or 0."""
    found: dict[str, tuple[int, ...]] = {"dense": (dense, WIDTH)}
    for number, kind in enumerate(LAYERS):
        found[f"{number}.in"], found[f"{number}.bias"] = (WIDTH, 3 * WIDTH), (3 * WIDTH,)
        if kind == "r":
            found[f"{number}.in"] = (2, WIDTH, 3 * WIDTH // 2)
            found[f"{number}.bias"] = (2, 3 * WIDTH // 2)
            found[f"{number}.loop"] = (2, WIDTH // 2, 3 * WIDTH // 2)
    return found | {"out": (WIDTH, POINT)}


def initial_spread(name: str, shape: tuple[int, ...]) -> float:
    """Give the standard deviation that a weight starts with."""
    return 0 if name.endswith("bias") or name == "dense" else 0.5 / math.sqrt(shape[-2])


def encode(
    weights: Weights, vectors: Floats, offsets: Offsets, dropout: Dropout | None = None
) -> tuple[Floats, Back]:
    """Give (words, POINT) of unit length."""
    steps = []
    first_mask = dropout(vectors.shape) if dropout else None
    if first_mask is not None:
        vectors = vectors * first_mask
    for number, kind in enumerate(LAYERS):
        vectors, back = _residual(_KINDS[kind], str(number), weights, vectors, offsets, dropout)
        steps.append(back)
    mask = dropout(vectors.shape) if dropout else None
    last = vectors if mask is None else vectors * mask
    points, unscale = _normalise(last @ weights["out"], 1.0)

    def back(slope: Floats, slopes: Weights) -> Floats:
        slope = unscale(slope, np.zeros_like(slope))
        np.matmul(last.T, slope, out=slopes["out"])
        slope = slope @ weights["out"].T
        if mask is not None:
            slope *= mask
        for step in reversed(steps):
            slope = step(slope, slopes)
        return slope if first_mask is None else slope * first_mask

    return points, back


def _normalise(values: Floats, length: float) -> tuple[Floats, Callable[[Floats, Floats], Floats]]:
    out, scales = np.empty_like(values), np.empty(len(values), np.float32)
    kernels.normalise(values, out, scales, length)

    def back(slope: Floats, into: Floats) -> Floats:
        kernels.normalise_back(out, scales, length, slope, into)
        return into

    return out, back


def _residual(
    layer: Callable[[str, Weights, Floats, Offsets], tuple[Floats, Back]],
    name: str,
    weights: Weights,
    vectors: Floats,
    offsets: Offsets,
    dropout: Dropout | None,
) -> tuple[Floats, Back]:
    normal, unscale = _normalise(vectors, math.sqrt(WIDTH))
    mask = dropout(vectors.shape) if dropout else None
    change, layer_back = layer(name, weights, normal if mask is None else normal * mask, offsets)

    def back(slope: Floats, slopes: Weights) -> Floats:
        inner = layer_back(slope, slopes)
        return unscale(inner if mask is None else inner * mask, slope)

    return vectors + change, back


def _mixing(name: str, weights: Weights, vectors: Floats, offsets: Offsets) -> tuple[Floats, Back]:
    """Look at a word together with its two neighbours."""
    matrix, out = weights[f"{name}.in"], np.empty_like(vectors)
    thirds = vectors @ matrix
    kernels.mix(thirds, weights[f"{name}.bias"], offsets, out)

    def back(slope: Floats, slopes: Weights) -> Floats:
        thirds[:] = slopes[f"{name}.bias"][:] = 0
        kernels.mix_back(out, slope, offsets, thirds, slopes[f"{name}.bias"])
        np.matmul(vectors.T, thirds, out=slopes[f"{name}.in"])
        return thirds @ matrix.T

    return out, back


def _recurrent(
    name: str, weights: Weights, vectors: Floats, offsets: Offsets
) -> tuple[Floats, Back]:
    """Read the sentence from each end, with half the width for each direction."""
    matrix, loop, half = weights[f"{name}.in"], weights[f"{name}.loop"], WIDTH // 2
    gates = vectors @ matrix
    gates += weights[f"{name}.bias"][:, None]
    before, cells, out = np.zeros((3, 2, len(vectors), half), np.float32)
    for way in (0, 1):
        kernels.recur(gates[way], loop[way], offsets, bool(way), before[way], cells[way], out[way])

    def back(slope: Floats, slopes: Weights) -> Floats:
        for way in (0, 1):
            own, carried = (
                slope[:, way * half : (way + 1) * half].copy(),
                np.zeros((2, half), np.float32),
            )
            kernels.recur_back(
                gates[way], loop[way].T.copy(), offsets, bool(way), cells[way], own, carried
            )
        np.matmul(vectors.T, gates, out=slopes[f"{name}.in"])
        np.matmul(before.transpose(0, 2, 1), gates, out=slopes[f"{name}.loop"])
        gates.sum(axis=1, out=slopes[f"{name}.bias"])
        return gates[0] @ matrix[0].T + gates[1] @ matrix[1].T

    return np.concatenate(out, axis=1), back


_KINDS = {"m": _mixing, "r": _recurrent}
