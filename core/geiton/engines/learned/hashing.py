"""A form's features (its endings, beginnings, stems, pieces and shape), each as one number.

Stored models depend on these numbers: changing how they are made needs a new model format.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from geiton.compiled import kernel
from geiton.features.spelled import shape
from geiton.spelling import Speller

Hashes = NDArray[np.int64]
NO_FEATURE = 0

_BARE, _ACCENTED, _SHAPE = range(3)
_WHOLE = 1 << 20


def _slots() -> NDArray[np.int64]:
    """List each feature as (spelling, kind, start, end, shortest word that has it).

    Negative places count from just past the word's end, so that -1 is the end itself.
    """
    return np.array(
        [
            (_BARE, 1, 0, -1, 0),
            (_ACCENTED, 2, 0, -1, 1),
            (_SHAPE, 3, 0, -1, 0),
            *((_BARE, 4, -1 - size, -1, size) for size in range(1, 7)),
            *((_ACCENTED, 5, -1 - size, -1, size) for size in range(2, 5)),
            *((_BARE, 6, 0, size, size + 1) for size in range(1, 7)),
            *((_BARE, 6, 0, -1 - cut, cut + 7) for cut in range(0, 5)),
            *((_BARE, 7, -4 - cut, -1 - cut, cut + 4) for cut in range(1, 7)),
        ],
        np.int64,
    )


_SLOTS = _slots()


def hash_forms(forms: Sequence[str], speller: Speller) -> Hashes:
    """Give (forms, slots), with NO_FEATURE where a form is too short for a slot."""
    spellings = []
    for form in forms:
        # Capitals may have lost their accents, so their having none says nothing.
        accented = "" if len(form) > 1 and form.isupper() else speller.lower(form)
        spellings += (speller.bare(form), accented, shape(form))
    letters, offsets = _code_points(spellings)
    hashes = np.zeros((len(forms), len(_SLOTS)), np.int64)
    _hash_slots(letters, offsets, _SLOTS, 3, hashes)
    return hashes


def hash_values(values: Sequence[str], feature: int) -> Hashes:
    """Give (values,) for the values of the declared feature with this number."""
    letters, offsets = _code_points(values)
    hashes = np.zeros((len(values), 1), np.int64)
    _hash_slots(letters, offsets, np.array([(0, 100 + feature, 0, -1, 0)], np.int64), 1, hashes)
    return hashes[:, 0]


def _code_points(texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return letters, np.array([0, *accumulate(map(len, texts))], np.int64)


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
def _hash_slots(
    letters: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    slots: NDArray[np.int64],
    spellings: int,
    hashes: Hashes,
) -> None:
    for form in range(hashes.shape[0]):
        for slot in range(len(slots)):
            text = form * spellings + slots[slot, 0]
            first, after = offsets[text], offsets[text + 1]
            if after - first < slots[slot, 4]:
                continue
            start, end = slots[slot, 2], slots[slot, 3]
            start += first if start >= 0 else after + 1
            end += first if end >= 0 else after + 1
            value = slots[slot, 1] * 0x2545F4914F6CDD1D
            for place in range(start, end):
                value = (value ^ (value >> 29) ^ letters[place]) * 0x1E3779B97F4A7C15
            hashes[form, slot] = (value & 0x7FFFFFFFFFFFFFFF) | 1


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
