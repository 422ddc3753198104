"""Word forms as integers, so that what follows from a form alone is worked out once.

A tagger looks each word up once, and passes a `Batch` to its layers. Each keeps what it knows of
a form, such as its input vector or its number of examples, in a table indexed by that number.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, overload
from weakref import WeakKeyDictionary

import numpy as np
from more_itertools import constrained_batches
from numpy.typing import NDArray

from geiton.kernels import offsets_of
from geiton.kernels.hashing import number_keys, slots_for
from geiton.text.spelling import Speller

Words = Sequence[Sequence[str]]
"""Sentences, each as its words."""
Compute = Callable[[list[str]], NDArray[Any]]
"""Gives a row for each of some distinct forms, which are in their look-up spelling."""

BATCH_WORDS = 20_000
MAX_FORMS = 100_000
MAX_CHARACTERS = 20 * MAX_FORMS
_SMALL_TABLE = 1_000


def batches(sentences: Words, size: int = BATCH_WORDS) -> Iterator[Words]:
    """Cut sentences into runs of at most `size` words, so that working memory stays small."""
    return constrained_batches(sentences, size, strict=False)


class _Table:
    """One owner's rows, for the forms that it has been asked about."""

    __slots__ = ("lock", "row_of", "rows", "size")

    def __init__(self) -> None:
        self.row_of = np.empty(0, np.int32)
        self.rows: NDArray[Any] = np.empty(0)
        self.size = 0
        self.lock = threading.Lock()

    def __sizeof__(self) -> int:
        return self.row_of.nbytes + self.rows[: self.size].nbytes

    def add(self, numbers: list[int], rows: NDArray[Any]) -> None:
        end = self.size + len(rows)
        if end > len(self.rows):
            # Pages that are never written take no memory, so a large table is not copied again.
            room = 2 * end if end < _SMALL_TABLE else max(end, MAX_FORMS) + 2 * BATCH_WORDS
            grown = np.empty((room, *rows.shape[1:]), rows.dtype)
            if self.size:
                grown[: self.size] = self.rows[: self.size]
            self.rows = grown
        self.rows[self.size : end] = rows
        self.row_of.put(numbers, np.arange(self.size, end, dtype=np.int32))
        self.size = end


class _Numbering:
    """The forms met so far, and the tables that depend on their numbers. Entries are only added."""

    def __init__(self) -> None:
        self._slots = slots_for(0)
        self.forms: list[str] = []
        self.spelled: list[str] = []
        self.characters = 0
        self.tables: WeakKeyDictionary[object, Any] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def number(self, forms: list[str], speller: Speller) -> NDArray[np.int32]:
        """Know forms by their salted 64-bit hashes: a `dict` this large waits for memory."""
        keys = np.fromiter(map(hash, forms), np.int64, len(forms))
        # Python hashes a string's bytes, which "ab" and "\u6261" have in common.
        keys += np.fromiter(map(len, forms), np.int64, len(forms))
        with self._lock:
            count = len(self.forms)
            if 2 * (count + len(keys)) > len(self._slots):
                self._rebuild(count + len(keys))
            try:
                numbers, firsts = number_keys(keys, self._slots, count)
                new = list(map(forms.__getitem__, firsts.tolist()))
                self.spelled += map(speller.normal, new)
                self.forms += new
            except BaseException:  # Such as Ctrl-C, which must leave no number without a form.
                del self.spelled[len(self.forms) :]
                self._rebuild(count)
                raise
            self.characters += sum(map(len, new))
        return numbers

    def _rebuild(self, room: int) -> None:
        keys, numbers = self._slots[self._slots[:, 1] > 0].T
        slots = slots_for(room)
        number_keys(keys[numbers.argsort()[: len(self.forms)]], slots, 0)
        self._slots = slots


class Vocabulary:
    """Numbers word forms, in bounded memory. Threads may share it."""

    def __init__(self, language: str | None, *, monotonic: bool = False) -> None:
        self.speller = Speller(language, monotonic=monotonic)
        self._numbering = _Numbering()

    def look_up(self, sentences: Words) -> "Batch":
        numbering = self._numbering
        if len(numbering.forms) > MAX_FORMS or numbering.characters > MAX_CHARACTERS:
            # Other threads may be reading, so a full one is replaced rather than emptied.
            numbering = self._numbering = _Numbering()
        forms = list(chain.from_iterable(map(self.speller.sentence, sentences)))
        return Batch(sentences, numbering.number(forms, self.speller), numbering)

    def respelled(self, sentences: Words) -> list[tuple[str, ...]]:
        """Give a corpus in look-up spelling, without numbering its words. Few of them change."""
        normal, given = self.speller.normal, list(map(self.speller.sentence, sentences))
        new = {old: own for old in set(chain.from_iterable(given)) if (own := normal(old)) != old}
        changes = new.keys()
        return [tuple(s if changes.isdisjoint(s) else map(new.get, s, s)) for s in given]

    def held(self) -> list[object]:
        """List the tables, for an estimate of their memory."""
        return list(self._numbering.tables.data.copy().values())  # type: ignore[attr-defined]


class Batch(Sequence[Sequence[str]]):
    """Sentences whose words have been looked up. As a sequence, it gives their look-up spelling."""

    def __init__(self, given: Words, numbers: NDArray[np.int32], numbering: _Numbering) -> None:
        self.given = given
        """The words as they came."""
        self.numbers = numbers
        """(words,): each word's number, with the sentences laid end to end."""
        self.offsets = offsets_of(given)
        """(sentences + 1,): sentence i has the words offsets[i]:offsets[i + 1]."""
        self._numbering = numbering

    def form(self, number: int) -> str:
        """Give the form that has this number, before it was respelled."""
        return self._numbering.forms[number]

    def cache(self, owner: object) -> dict[Any, Any]:
        """Give a place for what `owner` keeps by word number. It lasts as long as the numbers."""
        found: dict[Any, Any] = self._numbering.tables.setdefault(owner, {})
        return found

    def table(self, owner: object, compute: Compute) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Give `owner`'s table and each word's row in it. New forms are computed all at once."""
        numbering = self._numbering
        table = numbering.tables.get(owner) or numbering.tables.setdefault(owner, _Table())
        with table.lock:
            if len(table.row_of) < len(numbering.forms):
                unset = np.full(2 * len(numbering.forms) - len(table.row_of), -1, np.int32)
                table.row_of = np.concatenate([table.row_of, unset])
            rows = table.row_of.take(self.numbers)
            if new := sorted(set(self.numbers[rows < 0].tolist())):
                table.add(new, compute(list(map(numbering.spelled.__getitem__, new))))
                rows = table.row_of.take(self.numbers)
            return table.rows, rows

    def column(self, owner: object, compute: Compute) -> NDArray[Any]:
        """Give (words, ...): each word's row of `owner`'s table."""
        table, rows = self.table(owner, compute)
        return table.take(rows, axis=0)

    def spelled(self, words: slice | NDArray[np.intp]) -> list[str]:
        """Give the look-up spelling of some words."""
        return list(map(self._numbering.spelled.__getitem__, self.numbers[words].tolist()))

    @cached_property
    def _spelled(self) -> list[list[str]]:
        forms = self.spelled(slice(None))
        return [forms[start:end] for start, end in pairwise(self.offsets.tolist())]

    def __len__(self) -> int:
        return len(self.given)

    def __iter__(self) -> Iterator[Sequence[str]]:
        return iter(self._spelled)

    @overload
    def __getitem__(self, index: int) -> Sequence[str]: ...
    @overload
    def __getitem__(self, index: slice) -> Words: ...
    def __getitem__(self, index: int | slice) -> Sequence[str] | Words:
        return self._spelled[index]


def count_words(sentences: Words) -> int:
    return len(sentences.numbers) if isinstance(sentences, Batch) else sum(map(len, sentences))


def table_of(
    sentences: Words, owner: object, compute: Compute
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Do as `Batch.table` does, also for sentences in look-up spelling that no batch holds."""
    if isinstance(sentences, Batch):
        return sentences.table(owner, compute)
    numbers: dict[str, int] = {}
    rows = [numbers.setdefault(form, len(numbers)) for form in chain.from_iterable(sentences)]
    return compute(list(numbers)), np.array(rows, np.int32)
