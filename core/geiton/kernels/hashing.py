"""A form's features (its endings, beginnings, stems, pieces and shape), each as one number.

Stored models depend on these numbers: changing how they are made needs a new model format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Texts
from geiton.kernels.compiler import kernel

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
_MULTIPLIER = np.uint64(0x1E3779B97F4A7C15)
_POSITIVE = np.uint64(0x7FFFFFFFFFFFFFFF)

RELATIVES = 2
FEATURES_EACH = 4
_SHORTEST_STEM = 3
_FAR = 1 << 30


def hash_forms(bare: Sequence[str], accented: Sequence[str], shapes: Sequence[str]) -> Hashes:
    """Give (forms, slots), with NO_FEATURE where a form is too short for a slot."""
    hashes = np.zeros((len(bare), len(_SLOTS)), np.int64)
    _hash_slots(*Texts.of([*bare, *accented, *shapes]), _SLOTS, hashes)
    return hashes


def hash_values(values: Sequence[str], feature: int) -> Hashes:
    """Give (values,) for the values of the declared feature with this number."""
    hashes = np.zeros((len(values), 1), np.int64)
    whole = np.array([(0, _FIRST_DECLARED_KIND + feature, 0, -1, 0)], np.int64)
    _hash_slots(*Texts.of(values), whole, hashes)
    return hashes[:, 0]


@kernel
def stir(value: int, more: int) -> int:
    """Hash two numbers into a positive one."""
    # Unsigned, since compiled signed overflow is undefined and differs between processors.
    mixed = np.uint64(value ^ (value >> 29)) ^ (np.uint64(more) << np.uint64(1))
    return int(np.int64((mixed * _MULTIPLIER) & _POSITIVE)) | 1


@kernel
def stir_letters(value: int, letters: NDArray[np.uint32], start: int, end: int) -> int:
    value = stir(value, end - start)
    for place in range(start, end):
        value = stir(value, int(np.int64(letters[place])))
    return value


@kernel
def _hash_slots(
    letters: NDArray[np.uint32], offsets: NDArray[np.int64], slots: Hashes, hashes: Hashes
) -> None:
    for form in range(len(hashes)):
        for slot in range(len(slots)):
            text = slots[slot, 0] * len(hashes) + form
            first, after = offsets[text], offsets[text + 1]
            if after - first >= slots[slot, 4]:
                start, end = slots[slot, 2], slots[slot, 3]
                start += first if start >= 0 else after + 1
                end += first if end >= 0 else after + 1
                hashes[form, slot] = stir_letters(slots[slot, 1] << 40, letters, start, end)


@kernel
def look_up(
    wanted: Hashes, known: Hashes, buckets: NDArray[np.int64], shift: int, rows: NDArray[np.int32]
) -> None:
    for item in range(len(wanted)):
        rows[item] = -1
        bucket = wanted[item] >> shift
        for row in range(buckets[bucket], buckets[bucket + 1]):
            if known[row] == wanted[item]:
                rows[item] = row


@kernel
def hash_relatives(
    letters: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    places: NDArray[np.int64],
    known: NDArray[np.uint32],
    known_offsets: NDArray[np.int64],
    labels: NDArray[np.int64],
    hashes: Hashes,
) -> None:
    """Choose among the forms beside each one in the alphabet, and hash how they differ from it."""
    for form in range(len(hashes)):
        first, end = offsets[form], offsets[form + 1]
        hashes[form, 0] = 1  # Having no relative is a feature too.
        taken = -1
        for slot in range(0, hashes.shape[1], FEATURES_EACH):
            relative, apart, stem = -1, _FAR, 0
            for other in range(max(places[form] - 2, 0), min(places[form] + 3, len(labels))):
                start, length = (
                    known_offsets[other],
                    known_offsets[other + 1] - known_offsets[other],
                )
                shared = 0
                while shared < min(length, end - first) and (
                    letters[first + shared] == known[start + shared]
                ):
                    shared += 1
                differ = end - first + length - 2 * shared
                related = shared >= _SHORTEST_STEM and 2 * shared >= end - first
                if related and other != taken and 0 < differ < apart:
                    relative, apart, stem = other, differ, shared
            if relative < 0:
                break
            taken, head, own = relative, labels[relative, 0], end - first - stem
            sizes = 10 * min(own, 4) + min(apart - own, 4) + 100 * (stem > 4)
            hashes[form, slot] = stir(stir(8 << 40, sizes), head)
            hashes[form, slot + 1] = stir(stir(9 << 40, int(apart < 4)), labels[relative, 1])
            hashes[form, slot + 2] = stir_letters(
                stir(stir(10 << 40, int(apart < 5)), head), letters, end - 2, end
            )
            if apart < 7:
                change = stir_letters(stir(11 << 40, head), letters, first + stem, end)
                start, after = known_offsets[relative], known_offsets[relative + 1]
                hashes[form, slot + 3] = stir_letters(change, known, start + stem, after)
