"""The blocked Bloom filter (Putze et al., 2007) that holds a word list.

Keys come as `Texts`. Stored models depend on how they are hashed.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Offsets
from geiton.kernels.compiler import inlined, kernel

ENDINGS = 96
"""The most common endings that a word list keeps."""
LONGEST_ENDING = 4
SHORTEST_STEM = 3
FOLDED, EXACT = np.uint64(1), np.uint64(2)
"""The two kinds of key: a form in lower case without accents, and a form as it is spelled."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

BloomFilter = NDArray[np.uint64]
"""(blocks, 2): a key sets five bits in each half of one block."""


@kernel
def _extend_hash(value: np.uint64, letters: Letters, start: int, end: int) -> np.uint64:
    """A polynomial hash: that of a stem and an ending follows from theirs in one step."""
    for place in range(start, end):
        value = (value + np.uint64(letters[place])) * _MULTIPLIER
    return value


@inlined
def _locate(value: np.uint64, blocks: int) -> tuple[np.uint64, np.uint64, np.uint64]:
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
def _contains(bits: BloomFilter, value: np.uint64) -> bool:
    block, low, high = _locate(value, len(bits))
    return bool(((bits[block, 0] & low) == low) & ((bits[block, 1] & high) == high))


@kernel
def insert(letters: Letters, offsets: Offsets, kind: np.uint64, bits: BloomFilter) -> None:
    """Add keys of one kind to the filter."""
    for key in range(len(offsets) - 1):
        value = _extend_hash(kind * _MULTIPLIER, letters, offsets[key], offsets[key + 1])
        block, low, high = _locate(value, len(bits))
        bits[block, 0] |= low
        bits[block, 1] |= high


@kernel
def look_up(
    letters: Letters,
    offsets: Offsets,
    kind: np.uint64,
    bits: BloomFilter,
    found: NDArray[np.bool_],
) -> None:
    """Set `found[i]` if key i is in the filter. What is set already stays set."""
    for key in range(len(found)):
        value = _extend_hash(kind * _MULTIPLIER, letters, offsets[key], offsets[key + 1])
        found[key] |= _contains(bits, value)


@kernel
def mark_endings(
    letters: Letters,
    offsets: Offsets,
    endings: Letters,
    ending_offsets: Offsets,
    bits: BloomFilter,
    found: NDArray[np.bool_],
) -> None:
    """Mark the endings that each folded form's stems take on the list.

    `found[form, cut * ENDINGS + ending]` is set if the form is listed with that ending in place of
    its last `cut` letters, which must be a common ending themselves, or none.
    """
    count = len(ending_offsets) - 1
    sums, powers = np.empty(count, np.uint64), np.ones(count, np.uint64)
    for ending in range(count):
        start, end = ending_offsets[ending], ending_offsets[ending + 1]
        sums[ending] = _extend_hash(np.uint64(0), endings, start, end)
        for _ in range(start, end):
            powers[ending] *= _MULTIPLIER
    blocks, lows, highs = np.empty_like(sums), np.empty_like(sums), np.empty_like(sums)
    for form in range(len(found)):
        first, end = offsets[form], offsets[form + 1]
        for cut in range(min(LONGEST_ENDING, end - first - SHORTEST_STEM) + 1):
            own, is_common = _extend_hash(np.uint64(0), letters, end - cut, end), cut == 0
            for ending in range(count):
                is_common |= sums[ending] == own
            if is_common:
                stem = _extend_hash(FOLDED * _MULTIPLIER, letters, first, end - cut)
                # Apart, the hashing is vectorised and the reads overlap.
                for n in range(count):
                    blocks[n], lows[n], highs[n] = _locate(stem * powers[n] + sums[n], len(bits))
                row = found[form, cut * ENDINGS :]
                for n in range(count):
                    lacking = (lows[n] & ~bits[blocks[n], 0]) | (highs[n] & ~bits[blocks[n], 1])
                    row[n] |= lacking == 0
