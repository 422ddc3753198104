"""A list of a language's word forms, held in a few bytes a form.

>>> lexicon = Lexicon.of(["δρόμος", "δρόμου", "Αθήνα"])
>>> "δρόμος" in lexicon
True
>>> lexicon.has(["Αθήνα", "αθήνα", "δρομος"]).tolist()
[True, False, False]

It is a blocked Bloom filter (Putze et al., 2007): about one form in 2,000 that is not on the list
seems to be. Stored models depend on how forms are folded here.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache, reduce
from operator import or_
from os.path import commonprefix
from typing import Annotated, Self

import numpy as np
from more_itertools import sliced
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton import modelfile
from geiton.errors import InvalidInputError, LimitError
from geiton.kernels import Letters, Texts
from geiton.kernels.lexicon import (
    ENDINGS,
    EXACT,
    FOLDED,
    LONGEST_ENDING,
    PARADIGM_WORDS,
    SHORTEST_STEM,
    BloomFilter,
    Paradigms,
    WordList,
    hash_endings,
    insert,
    look_up,
    mark_paradigms,
)

MAX_FORMS = 5_000_000
MAX_FILTERS = 4
"""The lists that a union keeps apart. Each makes a look-up slower."""
PARADIGM_SIZE = (LONGEST_ENDING + 1) * ENDINGS + 3

_BITS_PER_KEY = 20
_SAMPLED_FORMS = 60_000
_FORMS_AT_ONCE = 50_000
_REMEMBERED_FORMS = 4_000
_CASED_LETTERS = 0x2000
"""Past this code point, hardly a script has accents or capitals."""
_ACCENTS = re.compile("[\u0300-\u036f]")

NO_WORD_LIST = WordList(
    (np.zeros((1, 2), np.uint64),) * MAX_FILTERS, 0, hash_endings(()), np.zeros((2, 0), np.uint32)
)


class _Header(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    forms: Annotated[int, Meta(ge=0, lt=2**40)]
    endings: Annotated[tuple[Annotated[str, Meta(max_length=16)], ...], Meta(max_length=ENDINGS)]
    filters: Annotated[int, Meta(ge=1, le=MAX_FILTERS)]
    shared: dict[str, Annotated[int, Meta(ge=0)]] = {}
    """For each filter that is stored with an earlier list, its place among those lists' filters."""


class _Filter:
    """One list's bits. A model's layers share them, and ask in turn about the same new forms."""

    def __init__(self, bits: BloomFilter) -> None:
        self.bits = bits
        self._last: tuple[object, Paradigms] | None = None

    def is_like(self, other: "_Filter") -> bool:
        return self is other or np.array_equal(self.bits, other.bits)

    def paradigms(self, question: object, plain: Texts, endings: NDArray[np.uint64]) -> Paradigms:
        """`question` stands for the other arguments."""
        if (last := self._last) and last[0] == question:
            return last[1]
        found = np.zeros((len(plain.offsets) - 1, PARADIGM_WORDS), np.uint32)
        mark_paradigms(*plain, endings, self.bits, np.empty((3, ENDINGS), np.uint64), found)
        self._last = (question, found) if len(found) <= _REMEMBERED_FORMS else None
        return found


class Lexicon:
    """Tells whether a form is on the list, and which other endings its stems take there.

    Get one from `Lexicon.of` or `geiton.read_lexicon`. It never changes.
    """

    def __init__(
        self, name: str, forms: int, endings: Sequence[str], filters: Sequence[_Filter]
    ) -> None:
        self.name, self._forms, self._filters = name, forms, tuple(filters)
        self.endings = tuple(endings)
        """Those that most often tell two similar forms apart."""
        self._hashed_endings = hash_endings(self.endings)

    @classmethod
    def of(cls, forms: Iterable[str], name: str = "word list") -> Self:
        if isinstance(forms, str):
            raise InvalidInputError(
                f"Give a word list as a list of forms, not as the string {forms[:40]!r}. "
                "`geiton.read_lexicon(path)` reads one from a file."
            )
        distinct = sorted(dict.fromkeys(form for form in forms if form))
        if not distinct:
            raise InvalidInputError(f"There is no word in {name}. Give a form on each line.")
        if len(distinct) > MAX_FORMS:
            way_out = "Keep the commonest ones."
            raise LimitError(f"The number of forms in {name}", len(distinct), MAX_FORMS, way_out)
        bits = np.zeros((2 * len(distinct) * _BITS_PER_KEY // 128 + 8, 2), np.uint64)
        folded: set[str] = set()
        for chunk in sliced(distinct, _FORMS_AT_ONCE):
            plain = fold(chunk)
            folded.update(plain)
            insert(*Texts.of(_composed(chunk)), EXACT, bits)
            insert(*Texts.of(plain), FOLDED, bits)
        return cls(name, len(distinct), _common_endings(sorted(folded)), [_Filter(bits)])

    def __len__(self) -> int:
        return self._forms

    def __repr__(self) -> str:
        return f"<Lexicon: {self.name}, {len(self):,} forms>"

    def __contains__(self, form: str) -> bool:
        return bool(self.has([form])[0])

    def __or__(self, other: "Lexicon") -> "Lexicon":
        """Join two lists. The first one's endings stay, so what was learned of them still holds."""
        new = [b for b in other._filters if not any(map(b.is_like, self._filters))]
        if not new:
            return self
        older = sorted(self._filters, key=lambda each: -len(each.bits))[: MAX_FILTERS - len(new)]
        return Lexicon(self.name, len(self) + len(other), self.endings, [*older, *new])

    @property
    def nbytes(self) -> int:
        return sum(each.bits.nbytes for each in self._filters)

    def has(self, forms: Sequence[str]) -> NDArray[np.bool_]:
        """Give (forms,): whether each is on the list, with its accents and letter case."""
        return self._find(Texts.of(_composed(forms)), EXACT)

    def paradigms(self, forms: Sequence[str]) -> NDArray[np.bool_]:
        """Give (forms, PARADIGM_SIZE): what the list says of each form's inflection.

        For each way of cutting a common ending off a form, these mark the endings that its stem
        takes on the list. The last three say whether the form is there in any spelling, in lower
        case, and with a capital.
        """
        _, folded, lower, capital = _keys(tuple(forms))
        packed = self.packed_paradigms(forms).astype("<u4", copy=False).view(np.uint8)
        found = np.unpackbits(packed, 1, PARADIGM_SIZE, "little").view(np.bool_)
        found[:, -3] = self._find(folded, FOLDED)
        found[:, -2] = self._find(lower, EXACT)
        found[:, -1] = self._find(capital, EXACT)
        return found

    def packed_paradigms(self, forms: Sequence[str]) -> Paradigms:
        """Give the endings that `paradigms` marks, as bits."""
        plain, folded, *_ = _keys(tuple(forms))
        asked = (plain, self.endings), folded, self._hashed_endings
        return reduce(or_, (each.paradigms(*asked) for each in self._filters))

    @cached_property
    def for_kernels(self) -> WordList:
        filters = (*(each.bits for each in self._filters), *NO_WORD_LIST.filters)[:MAX_FILTERS]
        return WordList(filters, len(self._filters), self._hashed_endings, _cases())

    def _find(self, keys: Texts, kind: np.uint64) -> NDArray[np.bool_]:
        found = np.zeros(len(keys.offsets) - 1, np.bool_)
        for each in self._filters:
            look_up(*keys, kind, each.bits, found)
        return found

    def save(self, others: Iterable["Lexicon"] = ()) -> modelfile.Contents:
        """Give the parts of a model file, less what it has in common with `others`."""
        known = [each for other in others for each in other._filters]
        shared, contents = {}, {}
        for number, own in enumerate(self._filters):
            if (like := next(filter(own.is_like, known), None)) is not None:
                shared[f"filter-{number}"] = known.index(like)
            else:
                contents[f"filter-{number}"] = own.bits
        header = _Header(self.name, len(self), self.endings, len(self._filters), shared)
        return {"header": header, **contents}

    @classmethod
    def load(cls, parts: modelfile.Parts, others: Iterable["Lexicon"] = ()) -> Self:
        """Give it the `others` that `save` had, in the same order."""
        header = parts.json("header", _Header)
        known = [each for other in others for each in other._filters]
        parts.require(all(n < len(known) for n in header.shared.values()), "a word list is missing")
        filters = [
            known[header.shared[part]]
            if part in header.shared
            else _Filter(parts.array(part, np.uint64, (None, 2)))
            for part in (f"filter-{n}" for n in range(header.filters))
        ]
        parts.require(all(len(each.bits) for each in filters), "its word list is empty")
        return cls(header.name, header.forms, header.endings, filters)

    def to_bytes(self) -> bytes:
        """Pack the list by itself, for `from_bytes`."""
        return modelfile.pack(self.save())

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the word list") -> Self:
        """Unpack a list. An error about damaged data calls it `name`."""
        return cls.load(modelfile.unpack(data, name))


@lru_cache(maxsize=1)  # A model's layers ask in turn about the same new forms.
def _keys(forms: tuple[str, ...]) -> tuple[list[str], Texts, Texts, Texts]:
    """Give the forms folded, also as letters, and then in lower case and with a capital."""
    plain = fold(forms)
    lower, capital = (_composed(list(map(recase, forms))) for recase in (str.lower, str.capitalize))
    return plain, Texts.of(plain), Texts.of(lower), Texts.of(capital)


def fold(forms: Sequence[str]) -> list[str]:
    """Give forms in lower case and without accents, by rules that need no language."""
    text = "\n".join([form.replace("\n", " ") for form in forms]).lower().replace("ı", "i")
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", plain).split("\n") if forms else []


@cache
def _cases() -> Letters:
    """Give `WordList.cases`. A letter that would become two stays as it is."""
    letters = list(map(chr, range(_CASED_LETTERS)))
    changed = (
        (
            new if len(new) == 1 else old if new else "\0"
            for old, new in zip(letters, own, strict=True)
        )
        for own in (fold(letters), map(str.title, letters))
    )
    return Texts.of(list(map("".join, changed))).letters.reshape(2, -1).copy()


def _composed(forms: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", form) for form in forms]


def _common_endings(folded: Sequence[str]) -> list[str]:
    """Count how neighbours in the alphabet differ after their shared stem (Gaussier, 1999)."""
    counts: Counter[str] = Counter()
    step = 1 + len(folded) // _SAMPLED_FORMS
    for first in range(0, len(folded), step):
        for other in folded[first + 1 : first + 4]:
            pair = folded[first], other
            stem = len(commonprefix(pair))  # noqa: RUF071 (letters, not paths)
            if stem >= SHORTEST_STEM and max(map(len, pair)) - stem <= LONGEST_ENDING:
                counts.update([form[stem:] for form in pair])
    return [ending for ending, _ in counts.most_common(ENDINGS)]
