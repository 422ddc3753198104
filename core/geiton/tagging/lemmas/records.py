"""The arrays that the compiled lemma search reads and writes.

A text is the stretch from `start` to `end` of an array of code points. Beside each such array of
`letters` lies a `plain` one, which has the same letters without acute accents.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geiton.runtime.compiled import kernel
from geiton.tagging.lemmas.rules import ACUTE_VOWELS, DIGRAPH_ENDS, DIGRAPH_STARTS, VOWELS

Letters = NDArray[np.uint32]
Integers = NDArray[np.int64]
Records = NDArray[Any]


def _record(integers: str, floats: str = "") -> np.dtype[np.void]:
    return np.dtype([(n, "i8") for n in integers.split()] + [(n, "f8") for n in floats.split()])


ROW = _record("start end lemma rule tag head priority count shape")
"""A labelled form. Rows are sorted by their plain letters."""
LEMMA = _record("hash head start end")
"""Sorted by the hash of their plain letters, and then the commonest first."""
RULE = _record("start_cut start_added end_cut end_added end accent")
"""Where each of an edit rule's four texts starts, and where the last one ends."""
ENDING = _record("key row")
"""Sorted by key within each group of rows: those of a tag, of a head, and all of them."""
WORD = _record("start end shape tag head tag_first tag_end head_first head_end all_first all_end")
"""A word to lemmatize, with the bounds of its three groups of endings."""
CANDIDATE = _record("lemma start end identity", "probability")
"""A known lemma by its number, or else (-1) a new one by its text."""
VOTER = _record("row kind choice", "vote")
"""A row that voted, the feature that its vote adds to, and the candidate that it chose."""

ENDING_LETTERS, LETTER_BITS = 9, 7
ENDING_CELLS = 1 << 17
PLAIN, ACUTE, DIGRAPH = range(3)
LETTER_TABLE = np.zeros((3, 0x400), np.uint32)
"""By code point: the letter without an acute; a vowel with one; 1 or 2 in a digraph."""
LETTER_TABLE[PLAIN] = np.arange(LETTER_TABLE.shape[1])
for _plain, _acute in zip(map(ord, VOWELS), map(ord, ACUTE_VOWELS), strict=True):
    LETTER_TABLE[:DIGRAPH, [_plain, _acute]] = [[_plain], [_acute]]
LETTER_TABLE[DIGRAPH, list(map(ord, DIGRAPH_STARTS))] = 1
LETTER_TABLE[DIGRAPH, list(map(ord, DIGRAPH_ENDS))] = 2


def records(kind: np.dtype[np.void], *columns: Sequence[int] | Integers) -> Records:
    """Make records of integers from their columns."""
    return np.ascontiguousarray(np.array(columns, np.int64).T).view(kind)[:, 0]


def as_letters(texts: Sequence[str]) -> tuple[Letters, Letters, Integers]:
    """Lay texts end to end. Give their letters, their plain letters, and where each text starts."""
    letters = np.frombuffer(bytearray("".join(texts), "utf-32-le", "surrogatepass"), np.uint32)
    mapped = LETTER_TABLE[PLAIN].take(letters, mode="clip")
    plain = np.where(letters < LETTER_TABLE.shape[1], mapped, letters)
    return letters, plain, np.array([0, *accumulate(map(len, texts))], np.int64)


def hashes_and_endings(letters: Letters, offsets: Integers) -> Integers:
    """Give (2, texts): each text's hash, and the key of its ending."""
    found = np.empty((2, len(offsets) - 1), np.int64)
    _describe(letters, offsets, found[0], found[1])
    return found


@kernel
def text_hash(letters: Letters, start: int, end: int) -> int:
    value = 0
    for at in range(start, end):
        value = (value * 1_000_003 + int(letters[at])) & 0x7FFFFFFFFFF
        value ^= value >> 21
    return value


@kernel
def ending_key(letters: Letters, start: int, end: int) -> int:
    """Pack a word's last letters, last first, so that sorting brings like endings together."""
    key = 0
    for back in range(1, ENDING_LETTERS + 1):
        key <<= LETTER_BITS
        if end - back >= start:
            key |= int(letters[end - back]) % 127 + 1
    return key


@kernel
def ending_cell(key: int, head: int, letters: int) -> int:
    """Hash a head and the last letters of an ending's key to a cell of a small table."""
    ending = key >> (ENDING_LETTERS - letters) * LETTER_BITS
    return ((ending * 64 + head) * 40_503 >> 7) % ENDING_CELLS


@kernel
def count_endings(keys: Integers, heads: Integers, counts: NDArray[np.float32]) -> None:
    for lemma in range(len(keys)):
        for letters in (2, 4):
            counts[ending_cell(keys[lemma], heads[lemma], letters)] += 1


@kernel
def _describe(letters: Letters, offsets: Integers, hashes: Integers, endings: Integers) -> None:
    for text in range(len(hashes)):
        hashes[text] = text_hash(letters, offsets[text], offsets[text + 1])
        endings[text] = ending_key(letters, offsets[text], offsets[text + 1])
