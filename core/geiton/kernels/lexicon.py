"""The Bloom filter of a word list."""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels.compiler import kernel

ENDINGS = 96
LONGEST_ENDING = 4
SHORTEST_STEM = 3
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
FOLDED, EXACT = np.uint64(1), np.uint64(2)
BloomFilter = NDArray[np.uint64]
"""(blocks, 2): a key sets five bits in each half of one block."""


@kernel
def _extend(value: np.uint64, letters: NDArray[np.uint32], start: int, end: int) -> np.uint64:
    """A polynomial hash: that of a stem and an ending follows from theirs in one step."""
    for place in range(start, end):
        value = (value + np.uint64(letters[place])) * _MULTIPLIER
    return value


@kernel
def _place(value: np.uint64, blocks: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Give a key's block, and its bits in each half."""
    value = (value ^ (value >> np.uint64(31))) * _MULTIPLIER
    block = ((value >> np.uint64(32)) * np.uint64(blocks)) >> np.uint64(32)
    value = (value ^ (value >> np.uint64(29))) * _MULTIPLIER
    low, high = np.uint64(0), np.uint64(0)
    for k in range(5):
        low |= np.uint64(1) << ((value >> np.uint64(4 + 6 * k)) & np.uint64(63))
        high |= np.uint64(1) << ((value >> np.uint64(34 + 6 * k)) & np.uint64(63))
    return block, low, high


@kernel
def _holds(bits: BloomFilter, value: np.uint64) -> bool:
    block, low, high = _place(value, len(bits))
    return bool(((bits[block, 0] & low) == low) & ((bits[block, 1] & high) == high))


@kernel
def insert(
    letters: NDArray[np.uint32], offsets: NDArray[np.int64], kind: np.uint64, bits: BloomFilter
) -> None:
    for key in range(len(offsets) - 1):
        value = _extend(kind * _MULTIPLIER, letters, offsets[key], offsets[key + 1])
        block, low, high = _place(value, len(bits))
        bits[block, 0] |= low
        bits[block, 1] |= high


@kernel
def look_up(
    letters: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    kind: np.uint64,
    bits: BloomFilter,
    found: NDArray[np.bool_],
) -> None:
    for key in range(len(found)):
        value = _extend(kind * _MULTIPLIER, letters, offsets[key], offsets[key + 1])
        found[key] |= _holds(bits, value)


@kernel
def mark_endings(
    letters: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    endings: NDArray[np.uint32],
    ending_offsets: NDArray[np.int64],
    bits: BloomFilter,
    found: NDArray[np.bool_],
) -> None:
    count = len(ending_offsets) - 1
    sums, powers = np.empty(count, np.uint64), np.ones(count, np.uint64)
    for ending in range(count):
        start, end = ending_offsets[ending], ending_offsets[ending + 1]
        sums[ending] = _extend(np.uint64(0), endings, start, end)
        for _ in range(start, end):
            powers[ending] *= _MULTIPLIER
    for form in range(len(found)):
        first, end = offsets[form], offsets[form + 1]
        for cut in range(min(LONGEST_ENDING, end - first - SHORTEST_STEM) + 1):
            own, is_common = _extend(np.uint64(0), letters, end - cut, end), cut == 0
            for ending in range(count):
                is_common |= sums[ending] == own
            if is_common:
                stem = _extend(FOLDED * _MULTIPLIER, letters, first, end - cut)
                for ending in range(count):
                    whole = stem * powers[ending] + sums[ending]
                    found[form, cut * ENDINGS + ending] |= _holds(bits, whole)
