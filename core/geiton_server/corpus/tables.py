"""A corpus's stored structures, as a ledger sees them: what is stored, under what it has changed.

Nothing here writes. Storage takes the pending changes and commits them in one transaction.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import merge
from typing import Any, Generic, Literal, TypeVar

import msgspec

from geiton.settings import Settings
from geiton_server.corpus.changes import (
    Backfill,
    ChangeRecord,
    DocumentRecord,
    Duplicates,
    Entry,
    ImportInProgress,
    JournalItem,
    TagHistory,
)

T = TypeVar("T")
Guard = Literal["field", "table"] | None
"""What a transaction that reads a field depends on: that field, its whole table, or nothing."""
LAST = "\U0010ffff"
"""Sorts after any member of an index."""
PAGE = 500
FIRST_PAGE = 32
"""Many readers want only the first few."""
FIELD_BYTES = 100
"""About what Redis spends on a field, beside its value."""


class CorpusBackend:
    """Where a corpus is stored. This one holds nothing; storage reads Redis in its place."""

    revision = 0
    _number = 0

    def get(self, table: str, fields: Sequence[str], guard: Guard) -> list[bytes | None]:
        return [None] * len(fields)

    def items(self, table: str, pattern: str | None = None) -> Iterable[tuple[str, bytes]]:
        return ()

    def between(
        self, index: str, low: str, high: str, limit: int, *, backward: bool = False, skip: int = 0
    ) -> list[str]:
        return []

    def count(self, index: str, low: str, high: str) -> int:
        return 0

    def at(self, index: str, ranks: Sequence[int]) -> list[str]:
        return []

    def journal(self, start: int) -> Iterable[bytes]:
        return ()

    def next_number(self) -> int:
        self._number += 1
        return self._number


class CorpusTable(Generic[T]):
    """Values by name, as MessagePack."""

    def __init__(
        self,
        backend: CorpusBackend,
        name: str,
        shape: Any,
        guard: Guard,
        *,
        packed: bool = False,
        opened: Callable[[T], T] = lambda value: value,
    ) -> None:
        self._backend, self._shape, self._packed, self._opened = backend, shape, packed, opened
        self.name, self.guard = name, guard
        self._known: dict[str, T | None] = {}
        self._stored_sizes: dict[str, int] = {}
        self.changed: set[str] = set()
        self.pending: set[str] = set()
        """The changed fields that storage has yet to take."""

    def get(self, field: str) -> T | None:
        if field not in self._known:
            self.load([field])
        return self._known[field]

    def load(self, fields: Iterable[str]) -> None:
        """Read many in one round trip, for `get` to find."""
        missing = [field for field in dict.fromkeys(fields) if field not in self._known]
        stored = self._backend.get(self.name, missing, self.guard) if missing else []
        for field, data in zip(missing, stored, strict=True):
            self._known[field] = None if data is None else self._decode(data)
            self._stored_sizes[field] = _footprint(data)

    def peek(self, fields: Sequence[str]) -> list[T | None]:
        """Read without remembering or guarding, for a pass over many."""
        stored = self._backend.get(self.name, fields, None) if fields else []
        return [
            self._known[field] if field in self.changed else (data and self._decode(data)) or None
            for field, data in zip(fields, stored, strict=True)
        ]

    def values(self, pattern: str | None = None) -> Iterator[tuple[str, T]]:
        """Go through the stored values, or those that match Redis's glob, and all changed ones."""
        for field, stored in self._backend.items(self.name, pattern):
            if field not in self.changed:
                yield field, self._decode(stored)
        yield from ((field, value) for field, value in self.changes() if value is not None)

    def changes(self) -> list[tuple[str, T | None]]:
        return [(field, self._known[field]) for field in sorted(self.changed)]

    def put(self, field: str, value: T | None) -> None:
        """Set a value, or with None delete it."""
        self._known[field] = value
        self.changed.add(field)
        self.pending.add(field)

    def forget(self) -> None:
        """Let go of what has only been read."""
        self._known = {field: self._known[field] for field in self.changed}
        self._stored_sizes = {
            f: size for f, size in self._stored_sizes.items() if f in self.changed
        }

    def take_pending(self) -> tuple[dict[str, bytes | None], int]:
        """Give the values to write, None for one to delete, and the bytes that this adds."""
        values = {field: self._encode(self._known[field]) for field in self.pending}
        sizes = {field: _footprint(data) for field, data in values.items()}
        growth = sum(size - self._stored_sizes.get(field, 0) for field, size in sizes.items())
        self._stored_sizes |= sizes
        self.pending.clear()
        return values, growth

    def _encode(self, value: T | None) -> bytes | None:
        if value is None:
            return None
        data = msgspec.msgpack.encode(value)
        return zlib.compress(data, 1) if self._packed else data

    def _decode(self, data: bytes) -> T:
        unpacked = zlib.decompress(data) if self._packed else data
        return self._opened(msgspec.msgpack.decode(unpacked, type=self._shape))


def _footprint(data: bytes | None) -> int:
    return 0 if data is None else len(data) + FIELD_BYTES


class Counters:
    """Counts by name. Writers add to them without reading, so they never conflict."""

    def __init__(self, backend: CorpusBackend, name: str) -> None:
        self._backend, self.name = backend, name
        self._stored: dict[str, int] | None = None
        self.added: Counter[str] = Counter()
        self._taken: dict[str, int] = {}
        self.dropped: set[str] = set()

    def all(self) -> Counter[str]:
        if self._stored is None:
            self._stored = {name: int(count) for name, count in self._backend.items(self.name)}
        counts = Counter(self._stored)
        counts.update(self.added)
        return counts

    def pending(self) -> dict[str, int]:
        """Give what storage has yet to add."""
        taken = self._taken
        return {n: c - taken.get(n, 0) for n, c in self.added.items() if c != taken.get(n)}

    def take_pending(self) -> dict[str, int]:
        amounts, self._taken = self.pending(), dict(self.added)
        return amounts

    def some(self, names: Sequence[str]) -> list[int]:
        stored = self._backend.get(self.name, names, None) if names else []
        return [int(n or 0) + self.added[name] for name, n in zip(names, stored, strict=True)]


class SortedIndex:
    """Strings in order. A range runs from `low` to before `high`."""

    def __init__(self, backend: CorpusBackend, name: str) -> None:
        self._backend, self.name = backend, name
        self.changed: dict[str, bool] = {}
        """Whether each member that we added or removed is now in it."""
        self.pending: set[str] = set()

    def set(self, member: str, *, present: bool = True) -> None:
        self.changed[member] = present
        self.pending.add(member)

    def take_pending(self) -> dict[str, bool]:
        members = {member: self.changed[member] for member in self.pending}
        self.pending.clear()
        return members

    def between(self, low: str = "", high: str = LAST) -> Iterator[str]:
        changed = {member: now for member, now in self.changed.items() if low <= member < high}
        stored = (member for member in self._stored(low, high) if member not in changed)
        return merge(stored, sorted(member for member, present in changed.items() if present))

    def latest(self, low: str, high: str, skip: int, limit: int) -> list[str]:
        """Give a page of the stored members, from the last backward."""
        return self._backend.between(self.name, low, high, limit, backward=True, skip=skip)

    def ranks(self, low: str = "", high: str = LAST) -> range:
        """Give the positions that a range of the stored members takes up."""
        first = self._backend.count(self.name, "", low) if low else 0
        return range(first, first + self._backend.count(self.name, low, high))

    def at(self, ranks: Sequence[int]) -> list[str]:
        return self._backend.at(self.name, ranks)

    def _stored(self, low: str, high: str) -> Iterator[str]:
        size = FIRST_PAGE
        while page := self._backend.between(self.name, low, high, size):
            yield from page
            if len(page) < size:
                return
            low, size = page[-1] + "\0", PAGE


SENTENCE_INDEXES = ("order", "pool", "labelled", "dev", "test", "removed", "suggested")
"""Indexes of sentences, whose members are a sort key, a space and an id. A training sentence is
in `labelled` if it has a label in any layer, and else in `pool`. It is in `suggested` too if it
has suggestions."""
ONLY = "only"
"""The field of a table that holds one value."""


def _in_layer(task: str, entry: Entry) -> Entry:
    """Have a sentence's `tags` show the main layer, which may have changed since it was stored."""
    if entry.sentence.main == task:
        return entry
    return msgspec.structs.replace(entry, sentence=entry.sentence.view(task))


class CorpusTables:
    """Everything that is stored of one corpus."""

    def __init__(self, backend: CorpusBackend, settings: Settings) -> None:
        self.backend, self.settings = backend, settings
        self.entries: CorpusTable[Entry] = CorpusTable(
            backend,
            "entries",
            Entry,
            "field",
            packed=True,
            opened=partial(_in_layer, settings.task),
        )
        self.duplicates: CorpusTable[Duplicates] = CorpusTable(
            backend, "duplicates", Duplicates, "field"
        )
        self.texts: CorpusTable[str] = CorpusTable(backend, "texts", str, None)
        self.postings: CorpusTable[bytes] = CorpusTable(backend, "postings", bytes, "table")
        self.documents: CorpusTable[DocumentRecord] = CorpusTable(
            backend, "documents", DocumentRecord, "field"
        )
        self.serials: CorpusTable[int] = CorpusTable(backend, "serials", int, "field")
        self.records: CorpusTable[ChangeRecord] = CorpusTable(
            backend, "records", ChangeRecord, "field"
        )
        self.references: CorpusTable[int] = CorpusTable(backend, "references", int, "field")
        self.tag_history: CorpusTable[TagHistory] = CorpusTable(
            backend, "tag-history", TagHistory, "field"
        )
        self.backfills: CorpusTable[Backfill] = CorpusTable(backend, "backfills", Backfill, "field")
        self.imports: CorpusTable[ImportInProgress] = CorpusTable(
            backend, "imports", ImportInProgress, None
        )
        self.sizes = Counters(backend, "sizes")
        self.tags = Counters(backend, "tags")
        """How many words have each tag, under the layer's name, a space and the tag."""
        self.progress = Counters(backend, "progress")
        self.held_out = Counters(backend, "held-out")
        """How many dev and test sentences have each normalised key."""
        self.suggestions = Counters(backend, "suggestions")
        """How each source fares, under a role, a measure, the layer and the source's name."""
        self.suggested_tags = Counters(backend, "suggested-tags")
        """As `tags`, for the suggestions."""
        self.indexes = {name: SortedIndex(backend, name) for name in SENTENCE_INDEXES}
        self.repeats = SortedIndex(backend, "repeats")
        """The duplicates that are not listed, by content hash, role, document and sort key."""
        self.document_order = SortedIndex(backend, "document-order")
        self.links = SortedIndex(backend, "links")
        """For each change, the sentences and documents that undoing it would affect."""
        self.log = SortedIndex(backend, "log")
        """The changes' numbers: all of them, by source, and by person."""
        self.journal: list[JournalItem] = []
        """The items that we have added."""
        self.journal_written = 0

    @property
    def tags_so_far(self) -> TagHistory:
        return self.tag_history.get(ONLY) or TagHistory()

    def is_undone(self, number: int) -> bool:
        record = self.records.get(str(number))
        return record is not None and record.undone

    def names(self) -> dict[str, str]:
        """Give the type of each structure that Redis keeps, by name."""
        hashes = [t.name for t in self.all_tables()] + [c.name for c in self.all_counters()]
        indexes = [index.name for index in self.all_indexes()]
        return dict.fromkeys(hashes, "hashes") | dict.fromkeys(indexes, "sorted_sets")

    def all_tables(self) -> list[CorpusTable[Any]]:
        return [part for part in vars(self).values() if isinstance(part, CorpusTable)]

    def all_counters(self) -> list[Counters]:
        return [part for part in vars(self).values() if isinstance(part, Counters)]

    def all_indexes(self) -> list[SortedIndex]:
        return [*self.indexes.values(), self.repeats, self.document_order, self.links, self.log]
