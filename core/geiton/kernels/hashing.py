"""A form's features (its endings, beginnings, stems, pieces and shape), each as one number.

Stored models depend on these numbers: changing how they are made needs a new model format.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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


class Texts(NamedTuple):
    """Strings as compiled code reads them: text i is `letters[offsets[i]:offsets[i + 1]]`."""

    letters: NDArray[np.uint32]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        return cls(letters, np.array([0, *accumulate(map(len, texts))], np.int64))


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


class Vocabulary:
    """The features that have a learned vector."""

    def __init__(self, hashes: Hashes) -> None:
        """`hashes` are in ascending order."""
        self.hashes = hashes
        # Hashes are spread evenly, so their leading bits say nearly where to look.
        self._shift = 63 - max(len(hashes), 1).bit_length()
        edges = np.arange(1 << (63 - self._shift), dtype=np.int64) << self._shift
        self._buckets = np.append(np.searchsorted(hashes, edges), len(hashes))

    def __len__(self) -> int:
        return len(self.hashes)

    def rows(self, hashes: Hashes) -> NDArray[np.int32]:
        """Give each feature's row, or -1."""
        rows = np.empty(hashes.shape, np.int32)
        _look_up(hashes.ravel(), self.hashes, self._buckets, self._shift, rows.ravel())
        return rows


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
def _look_up(
    wanted: Hashes, known: Hashes, buckets: NDArray[np.int64], shift: int, rows: NDArray[np.int32]
) -> None:
    for item in range(len(wanted)):
        rows[item] = -1
        bucket = wanted[item] >> shift
        for row in range(buckets[bucket], buckets[bucket + 1]):
            if known[row] == wanted[item]:
                rows[item] = row
