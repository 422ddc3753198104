"""Putting rows of text together from numbered pieces."""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Offsets
from geiton.kernels.compiler import exact


def join_pieces(
    pool: bytes, bounds: Offsets, rows: NDArray[np.int64]
) -> tuple[memoryview, Offsets]:
    """Join the pieces that `rows` (rows, width) name: piece i is `pool[bounds[i]:bounds[i + 1]]`.

    `bounds` must rise within the pool. Returns the text, and the offsets of the rows in it.
    """
    uses = np.bincount(rows.ravel(), minlength=len(bounds) - 1)
    out = np.empty(uses @ np.diff(bounds), np.uint8)  # This fails for a piece that is not there.
    offsets = np.zeros(len(rows) + 1, np.int64)
    _copy(np.frombuffer(pool, np.uint8), bounds, rows, out, offsets)
    return out.data, offsets


@exact
def _copy(
    pool: NDArray[np.uint8],
    bounds: Offsets,
    rows: NDArray[np.int64],
    out: NDArray[np.uint8],
    offsets: Offsets,
) -> None:
    place = np.uint64(0)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            piece = rows[row, column]
            start, size = np.uint64(bounds[piece]), np.uint64(bounds[piece + 1] - bounds[piece])
            for index in range(size):
                out[place + index] = pool[start + index]
            place += size
        offsets[row + 1] = place
