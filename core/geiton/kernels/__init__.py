"""All compiled code, and the arrays that it works on. It imports nothing else from Geiton.

A kernel checks no index, so its caller must check what it is given. Most kernels write their
results into arrays that the caller has made.
"""

from collections.abc import Iterable, Sequence, Sized
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Letters = NDArray[np.uint32]
"""Unicode code points."""
Offsets = NDArray[np.int64]
"""(runs + 1,): for runs laid end to end, run i is `items[offsets[i]:offsets[i + 1]]`."""
VoterArrays = tuple[
    NDArray[np.int32], NDArray[np.int32], Floats, Floats, NDArray[np.int32], NDArray[np.bool_]
]
"""The fields of an engine's `Voters`, in order: examples, labels, votes, distances, stands_for and
corrected. The last is (words,), and the others are (words, k)."""
LINE_BYTES = 64
"""A cache line. A vector across two of them takes twice as long to read."""


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    """Give room that starts at a cache line."""
    room = np.empty(size + LINE_BYTES, np.uint8)
    start = -room.ctypes.data % LINE_BYTES
    return room[start : start + size]


def offsets_of(runs: Iterable[Sized]) -> Offsets:
    return np.array([0, *accumulate(map(len, runs))], np.int64)


class Texts(NamedTuple):
    """Strings as compiled code reads them: text i is `letters[offsets[i]:offsets[i + 1]]`."""

    letters: Letters
    offsets: Offsets

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        return cls(letters, offsets_of(texts))
