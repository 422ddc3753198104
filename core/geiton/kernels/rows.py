"""Putting rows of text together from numbered pieces."""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Offsets
from geiton.kernels.compiler import exact


def join_pieces(pool: bytes, bounds: Offsets, rows: NDArray[np.int64]) -> tuple[bytes, Offsets]:
    """Join the pieces that `rows` (rows, width) name: piece i is `pool[bounds[i]:bounds[i + 1]]`.

    `bounds` must rise within the pool. Returns the text, and the offsets of the rows in it.
    """
    pieces, width = rows.ravel(), rows.shape[1]
    offsets = np.append(0, np.diff(bounds)[pieces].cumsum()[width - 1 :: width])
    out = np.empty(offsets[-1], np.uint8)
    _copy(np.frombuffer(pool, np.uint8), bounds, pieces, out)
    return out.tobytes(), offsets


@exact
def _copy(
    pool: NDArray[np.uint8], bounds: Offsets, pieces: NDArray[np.int64], out: NDArray[np.uint8]
) -> None:
    place = np.uint64(0)
    for piece in pieces:
        start, size = np.uint64(bounds[piece]), np.uint64(bounds[piece + 1] - bounds[piece])
        for index in range(size):
            out[place + index] = pool[start + index]
        place += size
