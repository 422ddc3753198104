"""Feature hashing for the learned engine: each feature of a form becomes one positive number.

The features are the form's spelling (endings, beginnings, stems, trigrams and shape), how it
differs from related forms, and those that the user declares. Stored models depend on these
numbers: changing how they are made needs a new model format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Offsets, Texts
from geiton.kernels.compiler import borrowed, inlined, kernel
from geiton.kernels.simd import prefetch

Hashes = NDArray[np.int64]
NO_FEATURE = 0
BARE_FORM, ACCENTED_FORM, SHAPE = range(3)
"""The first three slots. They also number a form's three spellings."""

# Each slot is (spelling, kind, start, end, the shortest word that has it). Negative places count
# from just past the word's end, so -1 is the end itself. Slots of one kind share their features:
# a stem is a beginning, wherever the word goes on to end.
_SLOTS = np.array(
    [
        (BARE_FORM, 1, 0, -1, 0),
        (ACCENTED_FORM, 2, 0, -1, 1),
        (SHAPE, 3, 0, -1, 0),
        *((BARE_FORM, 4, -1 - size, -1, size) for size in range(1, 7)),  # Endings.
        *((ACCENTED_FORM, 5, -1 - size, -1, size) for size in range(1, 5)),
        *((BARE_FORM, 6, 0, size, size + 1) for size in range(1, 7)),  # Beginnings.
        *((BARE_FORM, 6, 0, -1 - cut, cut + 7) for cut in range(5)),  # Longer stems.
        *((BARE_FORM, 7, -4 - cut, -1 - cut, cut + 4) for cut in range(1, 7)),  # Inner trigrams.
    ],
    np.int64,
)
_FIRST_DECLARED_KIND = 100

_SHORTEST_STEM = 3
"""The letters that a form must share with a relative."""
_FAR = 1 << 30
_MULTIPLIER = np.uint64(0x1E3779B97F4A7C15)
_POSITIVE = np.uint64(0x7FFFFFFFFFFFFFFF)


def hash_forms(bare: Sequence[str], accented: Sequence[str], shapes: Sequence[str]) -> Hashes:
    """Hash the spelling of forms, given without accents, with them, and as shapes.

    Returns (forms, slots), with NO_FEATURE where a form is too short for a slot.
    """
    hashes = np.zeros((len(bare), len(_SLOTS)), np.int64)
    _hash_slots(*Texts.of([*bare, *accented, *shapes]), _SLOTS, hashes)
    return hashes


def hash_values(values: Sequence[str], feature: int) -> Hashes:
    """Hash the values of the declared feature that has this number. Returns (values,)."""
    hashes = np.zeros((len(values), 1), np.int64)
    whole = np.array([(0, _FIRST_DECLARED_KIND + feature, 0, -1, 0)], np.int64)
    _hash_slots(*Texts.of(values), whole, hashes)
    return hashes[:, 0]


def hash_relatives(forms: Texts, known: Texts, labels: Hashes) -> Hashes:
    """Hash how each form differs from the two known forms that begin most like it.

    `known` is sorted. `labels` is (known, 2): a number for each one's head, and for its label.
    Returns (forms, 8): four features for each relative, with NO_FEATURE where there is none.
    """
    hashes = np.zeros((len(forms.offsets) - 1, 2, 4), np.int64)
    _hash_relatives(*forms, *known, labels, hashes)
    return hashes.reshape(-1, 8)


@kernel
def find_rows(
    wanted: Hashes, known: Hashes, buckets: NDArray[np.int32], shift: int, rows: NDArray[np.int32]
) -> None:
    """Write each wanted hash's index in the sorted `known`, or -1, into `rows`.

    The hashes h with `h >> shift == i` are `known[buckets[i]:buckets[i + 1]]`.
    """
    if len(known) == 0:
        rows[:] = -1
        return
    for item in range(len(wanted)):  # In a pass of its own, the reads overlap.
        rows[item] = buckets[np.uint64(wanted[item] >> shift)]
    last = len(known) - 1
    for item in range(len(wanted)):
        row, value = min(rows[item], last), wanted[item]
        for _ in range(3):  # Few buckets have more, and a branch here could not be predicted.
            row = min(row + (known[np.uint64(row)] < value), last)
        while row < last and known[np.uint64(row)] < value:
            row += 1
        rows[item] = row if known[np.uint64(row)] == value else -1


def slots_for(keys: int) -> Hashes:
    """Give an empty table for `number_keys`, with room for at least so many distinct keys."""
    return np.zeros((2 << keys.bit_length(), 2), np.int64)


@kernel
def number_keys(
    keys: Hashes, slots: Hashes, count: int
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Number keys in order of first appearance, going on from the `count` that `slots` holds.

    Gives each key's number, and where the new ones first appear. `slots` is a hash table with
    linear probing, whose rows are a key and its number plus 1. It must not get full.
    """
    numbers, firsts, new = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64), 0
    mask = np.uint64(len(slots) - 1)
    for item in range(len(keys)):  # In a pass of its own, the reads overlap.
        numbers[item] = np.uint64(keys[item]) * _MULTIPLIER >> np.uint64(33) & mask
        prefetch(slots, 2 * numbers[item])
    for item in range(len(keys)):
        at = np.uint64(numbers[item])
        while slots[at, 0] != keys[item] and slots[at, 1]:
            at = at + np.uint64(1) & mask
        if not slots[at, 1]:
            firsts[new], new = item, new + 1
            slots[at, 0], slots[at, 1] = keys[item], count + new
        numbers[item] = slots[at, 1] - 1
    return numbers, firsts[:new]


@inlined
def _combine(value: int, more: int) -> int:
    """Mix one more number into a hash. The result is positive."""
    # Unsigned, since compiled signed overflow is undefined and differs between processors.
    mixed = np.uint64(value ^ (value >> 29)) ^ (np.uint64(more) << np.uint64(1))
    return int(np.int64((mixed * _MULTIPLIER) & _POSITIVE)) | 1


@inlined
def _combine_letters(value: int, letters: Letters, start: int, end: int) -> int:
    value = _combine(value, end - start)
    for place in range(np.uint64(start), np.uint64(end)):
        value = _combine(value, int(np.int64(letters[place])))
    return value


@inlined
def common_prefix(one: Letters, start: int, other: Letters, other_start: int, limit: int) -> int:
    """Count the letters, up to `limit`, that two texts share from these places on."""
    shared = 0
    while shared < limit and one[start + shared] == other[other_start + shared]:
        shared += 1
    return shared


@kernel
def _hash_slots(letters: Letters, offsets: Offsets, slots: Hashes, hashes: Hashes) -> None:
    letters = borrowed(letters)
    for form in range(len(hashes)):
        for slot in range(len(slots)):
            text = slots[slot, 0] * len(hashes) + form
            first, after = offsets[text], offsets[text + 1]
            if after - first >= slots[slot, 4]:
                start, end = slots[slot, 2], slots[slot, 3]
                start += first if start >= 0 else after + 1
                end += first if end >= 0 else after + 1
                hashes[form, slot] = _combine_letters(slots[slot, 1] << 40, letters, start, end)


@inlined
def _bisect(letters: Letters, first: int, end: int, known: Letters, offsets: Offsets) -> int:
    """Count the sorted `known` texts that come before `letters[first:end]`."""
    low, high = 0, len(offsets) - 1
    while low < high:
        middle = (low + high) // 2
        start, after = offsets[middle], offsets[middle + 1]
        shared = common_prefix(letters, first, known, start, min(after - start, end - first))
        is_before = first + shared < end and (
            start + shared == after or known[start + shared] < letters[first + shared]
        )
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low


@kernel
def _hash_relatives(
    letters: Letters,
    offsets: Offsets,
    known: Letters,
    known_offsets: Offsets,
    labels: Hashes,
    hashes: Hashes,
) -> None:
    letters, known, known_offsets = borrowed((letters, known, known_offsets))
    for form in range(len(hashes)):
        first, end = offsets[form], offsets[form + 1]
        place = _bisect(letters, first, end, known, known_offsets)
        hashes[form, 0, 0] = 1  # Having no relative is a feature too.
        previous = -1
        for rank in range(2):
            # The distance is the number of letters, in both forms, after their common prefix.
            relative, distance, stem = -1, _FAR, 0
            for other in range(max(place - 2, 0), min(place + 3, len(labels))):
                start = known_offsets[other]
                length = known_offsets[other + 1] - start
                shared = common_prefix(letters, first, known, start, min(length, end - first))
                unshared = end - first + length - 2 * shared
                related = shared >= _SHORTEST_STEM and 2 * shared >= end - first
                if related and other != previous and 0 < unshared < distance:
                    relative, distance, stem = other, unshared, shared
            if relative < 0:
                break
            previous, head, label = relative, labels[relative, 0], labels[relative, 1]
            ending = end - first - stem
            sizes = 10 * min(ending, 4) + min(distance - ending, 4) + (100 if stem > 4 else 0)
            hashes[form, rank, 0] = _combine(_combine(8 << 40, sizes), head)
            hashes[form, rank, 1] = _combine(_combine(9 << 40, int(distance < 4)), label)
            near_head = _combine(_combine(10 << 40, int(distance < 5)), head)
            hashes[form, rank, 2] = _combine_letters(near_head, letters, end - 2, end)
            if distance < 7:
                change = _combine_letters(_combine(11 << 40, head), letters, first + stem, end)
                start, after = known_offsets[relative], known_offsets[relative + 1]
                hashes[form, rank, 3] = _combine_letters(change, known, start + stem, after)
