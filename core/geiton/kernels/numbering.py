"""Numbers for integer keys, from a hash table with linear probing."""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels.compiler import kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def number_keys(
    keys: NDArray[np.int64],
    slots: NDArray[np.int32],
    known: NDArray[np.int64],
    size: int,
    numbers: NDArray[np.int64],
    firsts: NDArray[np.int64],
) -> int:
    """Find each key's place among the first `size` of `known`, add the new ones, and count them.

    `slots` holds places plus 1, or 0, and is longer than `known`, which has room for all the keys.
    `firsts` gets where each new key first comes.
    """
    added = 0
    for place in range(len(keys)):
        key = keys[place]
        hashed = (np.uint64(key) * _MULTIPLIER) >> np.uint64(32)
        slot = np.int64((hashed * np.uint64(len(slots))) >> np.uint64(32))
        while slots[slot] and known[slots[slot] - 1] != key:
            slot = slot + 1 if slot + 1 < len(slots) else 0
        if not slots[slot]:
            known[size + added], firsts[added], slots[slot] = key, place, size + added + 1
            added += 1
        numbers[place] = slots[slot] - 1
    return added
