"""The blocked Bloom filter (Putze et al., 2007) that holds a word list.

Keys come as `Texts`. Stored models depend on how they are hashed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Offsets
from geiton.kernels.compiler import borrowed, inlined, kernel

ENDINGS = 96
"""The most common endings that a word list keeps."""
LONGEST_ENDING = 4
SHORTEST_STEM = 3
FOLDED, EXACT = np.uint64(1), np.uint64(2)
"""The two kinds of key: a form in lower case without accents, and a form as it is spelled."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

BloomFilter = NDArray[np.uint64]
"""(blocks, 2): a key sets five bits in each half of one block."""
Paradigms = NDArray[np.uint32]
"""(..., PARADIGM_WORDS): bit `cut * ENDINGS + ending` is set if a form is listed with that ending
in place of its last `cut` letters, which must be a common ending themselves, or none."""
PARADIGM_WORDS = 16
if ENDINGS % 32 or (LONGEST_ENDING + 1) * ENDINGS > 32 * PARADIGM_WORDS:
    raise ValueError(f"ENDINGS is {ENDINGS}, and must be a multiple of 32 that fits a paradigm.")
AS_FOLDED, AS_CAPITAL = range(2)


class WordList(NamedTuple):
    """A word list for kernels that make up the words that they ask about."""

    filters: tuple[BloomFilter, ...]
    """Always equally many, so that one compiled kernel serves."""
    used: int
    """How many of the filters count. A model without a word list has none."""
    endings: NDArray[np.uint64]
    """From `hash_endings`."""
    cases: Letters
    """(2, any), by code point: the letter folded, or 0 for an accent, and as a capital."""


def hash_endings(endings: tuple[str, ...]) -> NDArray[np.uint64]:
    """Give (2, endings): what each adds to a stem's hash, and what it multiplies it by."""
    factor, sums = int(_MULTIPLIER), [0] * len(endings)
    for number, ending in enumerate(endings):
        for letter in ending:
            sums[number] = (sums[number] + ord(letter)) * factor % 2**64
    return np.array([sums, [pow(factor, len(ending), 2**64) for ending in endings]], np.uint64)


@inlined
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


@inlined
def _contains(bits: BloomFilter, value: np.uint64) -> bool:
    block, low, high = _locate(value, len(bits))
    return bool(((bits[block, 0] & low) == low) & ((bits[block, 1] & high) == high))


@kernel
def insert(letters: Letters, offsets: Offsets, kind: np.uint64, bits: BloomFilter) -> None:
    """Add keys of one kind to the filter."""
    letters = borrowed(letters)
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
    letters, bits = borrowed((letters, bits))
    for key in range(len(found)):
        value = _extend_hash(kind * _MULTIPLIER, letters, offsets[key], offsets[key + 1])
        found[key] |= _contains(bits, value)


@kernel
def mark_paradigms(
    letters: Letters,
    offsets: Offsets,
    endings: NDArray[np.uint64],
    bits: BloomFilter,
    probes: NDArray[np.uint64],
    found: Paradigms,
) -> None:
    """Add to the paradigms of some folded forms. `probes` is (3, ENDINGS), to work in."""
    letters, endings, bits, probes, found = borrowed((letters, endings, bits, probes, found))
    for form in range(len(found)):
        _mark_paradigm(
            letters[offsets[form] : offsets[form + 1]], endings, bits, probes, found[form]
        )


@kernel
def _mark_paradigm(
    form: Letters,
    endings: NDArray[np.uint64],
    bits: BloomFilter,
    probes: NDArray[np.uint64],
    found: Paradigms,
) -> None:
    count, size = endings.shape[1], len(form)
    for cut in range(min(LONGEST_ENDING, size - SHORTEST_STEM) + 1):
        own, is_common = _extend_hash(np.uint64(0), form, size - cut, size), cut == 0
        for n in range(count):
            is_common |= endings[0, n] == own
        if not is_common:
            continue
        stem = _extend_hash(FOLDED * _MULTIPLIER, form, 0, size - cut)
        # Apart, the hashing is vectorised and the reads overlap.
        for n in range(count):
            value = stem * endings[1, n] + endings[0, n]
            probes[0, n], probes[1, n], probes[2, n] = _locate(value, len(bits))
        for first in range(0, count, 32):
            marks = 0
            for k in range(min(32, count - first)):
                at = np.uint64(first + k)
                block = probes[0, at]
                lacking = (probes[1, at] & ~bits[block, 0]) | (probes[2, at] & ~bits[block, 1])
                marks |= int(lacking == 0) << k
            found[(cut * ENDINGS + first) // 32] |= marks


@inlined
def _is_in_any(listed: WordList, value: np.uint64) -> bool:
    found = False
    for number in range(listed.used):
        found |= _contains(listed.filters[number], value)
    return found


@inlined
def has(listed: WordList, word: Letters, with_capital: bool) -> bool:
    """Tell whether a word in lower case is listed as it is, or else `with_capital`."""
    first = word[0]
    if with_capital and first < listed.cases.shape[1]:
        first = listed.cases[AS_CAPITAL, first]
    value = (EXACT * _MULTIPLIER + np.uint64(first)) * _MULTIPLIER
    return _is_in_any(listed, _extend_hash(value, word, 1, len(word)))


@inlined
def fold(listed: WordList, word: Letters, room: Letters) -> int:
    """Write a word in lower case into `room`, without its accents, and give its length."""
    size = 0
    for k in range(len(word)):
        letter = word[k]
        room[size] = listed.cases[AS_FOLDED, letter] if letter < listed.cases.shape[1] else letter
        size += room[size] > 0
    return size


@inlined
def has_folded(listed: WordList, word: Letters) -> bool:
    return _is_in_any(listed, _extend_hash(FOLDED * _MULTIPLIER, word, 0, len(word)))


@inlined
def find_paradigm(
    listed: WordList, word: Letters, probes: NDArray[np.uint64], found: Paradigms
) -> None:
    """Add to the paradigm of a folded word."""
    for number in range(listed.used):
        _mark_paradigm(word, listed.endings, listed.filters[number], probes, found)
