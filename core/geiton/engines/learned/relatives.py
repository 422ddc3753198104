"""What a form's relatives say about it: the labelled forms that begin most like it.

If `δρόμου` is new but `δρόμος` is a masculine noun, that is worth knowing. A form is never its own
relative, so the words of the corpus get the same kind of evidence as a new word will.
Stored models depend on these features, as they do on those of `hashing`.
"""

import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.hashing import Hashes, Texts, stir, stir_letters
from geiton.labels import parse
from geiton.runtime.compiled import kernel

_RELATIVES = 2
_FEATURES_EACH = 4
_SHORTEST_STEM = 3
_FAR = 1 << 30


class Relatives:
    def __init__(self, labelled: Iterable[tuple[str, str]]) -> None:
        """Take the bare form and the label of every example."""
        usual: dict[str, str] = {}
        for (form, label), _ in Counter(labelled).most_common():
            usual.setdefault(form, label)
        self._forms = sorted(usual)
        self._texts = Texts.of(self._forms)
        codes = {
            label: (_code(parse(label).head or ""), _code(label)) for label in {*usual.values()}
        }
        self._labels = np.array([codes[usual[form]] for form in self._forms], np.int64)

    def hashes(self, bare: Sequence[str]) -> Hashes:
        """Give (forms, slots)."""
        places = np.array(list(map(bisect_left, repeat(self._forms), bare)), np.int64)
        hashes = np.zeros((len(bare), _RELATIVES * _FEATURES_EACH), np.int64)
        _describe(*Texts.of(bare), places, *self._texts, self._labels, hashes)
        return hashes


def _code(name: str) -> int:
    return zlib.crc32(name.encode())


@kernel
def _describe(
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
        for slot in range(0, hashes.shape[1], _FEATURES_EACH):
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
