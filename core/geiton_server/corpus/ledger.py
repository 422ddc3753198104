"""A corpus, read by sentence and by document as it is needed."""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import accumulate, chain, islice

import msgspec

from geiton.document import Sentence
from geiton.errors import NotFoundError
from geiton_server.corpus import writing
from geiton_server.corpus.changes import (
    Arrival,
    Change,
    ChangeRecord,
    DocumentRecord,
    Entry,
    JournalItem,
    Renaming,
    Role,
    TagHistory,
    Twin,
    Twins,
)
from geiton_server.corpus.history import as_taught, standing, words_labelled_by_people
from geiton_server.corpus.indexes import text_key
from geiton_server.corpus.tables import LAST, PAGE, CorpusBackend, CorpusTable, CorpusTables


class Ledger:
    """A corpus. Steps are checked when they are planned, so applying is sure.

    Without a backend it is an empty corpus in memory. `entities` says that its tags are IOB2.
    """

    def __init__(self, backend: CorpusBackend | None = None, *, entities: bool = False) -> None:
        self.tables = CorpusTables(backend or CorpusBackend())
        self.entities = entities

    @property
    def entries(self) -> Mapping[str, Entry]:
        return _EntryView(self)

    @property
    def references(self) -> Mapping[str, int]:
        return _ReferenceView(self.tables.references)

    @property
    def revision(self) -> int:
        return self.tables.backend.revision + len(self.tables.journal)

    @property
    def arrival(self) -> Arrival | None:
        return self.tables.arrivals.get(writing.ONLY)

    @property
    def sizes(self) -> Counter[tuple[str, str]]:
        """Counts by role and by one of `indexing.COUNTS`."""
        counts = self.tables.sizes.all()
        counts.subtract(self.arrival.sizes if self.arrival else {})
        return Counter({name.partition(" ")[::2]: count for name, count in counts.items()})

    @property
    def tag_counts(self) -> Counter[str]:
        return +self.tables.tags.all()

    @property
    def training_labels(self) -> int:
        sizes = self.sizes
        return sizes["train", "labelled"] + sizes["train", "partial"]

    @property
    def renames(self) -> tuple[Renaming, ...]:
        return (self.tables.tag_history.get(writing.ONLY) or TagHistory()).renames

    def apply(self, change: Change) -> int:
        """Make a change, and give its number. A large one leaves sweeps for `settle`."""
        return writing.apply(self.tables, change, entities=self.entities)

    def settle(self) -> bool:
        """Take a step of the work that large changes have left. False if there is none."""
        return writing.settle(self.tables, entities=self.entities)

    def entry(self, entry_id: str) -> Entry:
        if (entry := self.entries.get(entry_id)) is None:
            raise NotFoundError(
                f"The corpus has no sentence {entry_id[:80]!r}; it may have been split, merged, "
                "removed or taken back. Search the corpus for its words."
            )
        return entry

    def fetch(self, entry_ids: Iterable[str]) -> dict[str, Entry]:
        """Read those of these sentences that are in the corpus, in one round trip."""
        wanted = list(entry_ids)
        self.tables.entries.load(wanted)
        return {entry.id: entry for entry in map(self.entries.get, wanted) if entry}

    def record(self, number: int) -> ChangeRecord:
        if (record := self.tables.records.get(str(number))) is None:
            raise NotFoundError(f"The corpus has no change {number}. Its history lists them.")
        return record

    def document(self, document_id: str) -> DocumentRecord:
        document = self.tables.documents.get(document_id)
        if document is None or document.removed:
            raise NotFoundError(
                f"The corpus has no document {document_id[:80]!r}; it may have been removed or "
                "taken back. See the list of documents."
            )
        return document

    def twin_ids(self, key: str, role: Role, limit: int | None = None) -> list[Twin]:
        """Name the sentences of one role that have the same words, or the first so many."""
        return list(islice(chain(self.listed_twins(key, role), self.repeats(key, role)), limit))

    def listed_twins(self, key: str, role: Role) -> list[Twin]:
        return [
            twin for twin in (self.tables.twins.get(key) or Twins()).listed if twin.role == role
        ]

    def repeats(
        self, key: str, role: Role, document: str | None = None, after: str = ""
    ) -> Iterator[Twin]:
        """Go through the twins past the listed ones: all, or one document's after a place."""
        if (self.tables.twins.get(key) or Twins()).more.get(role):
            group = f"{key} {role} "
            start = group if document is None else f"{group}{document}\t"
            for name in self.tables.repeats.between(start + after, start + LAST):
                home, _, member = name.removeprefix(group).partition("\t")
                yield Twin(member.partition(" ")[2], role, home)

    def twins(self, key: str, role: Role) -> list[Entry]:
        """Find the sentences of one role that have the same words."""
        return list(self.fetch(twin.id for twin in self.twin_ids(key, role)).values())

    def with_text(self, texts: Iterable[str]) -> dict[str, Entry]:
        """Find, for each text, the first sentence that is spelled exactly so."""
        wanted = {text_key(text): text for text in texts}
        keys = [key for key in self.tables.texts.peek(list(wanted)) if key]
        copies = (twins.listed for twins in self.tables.twins.peek(keys) if twins)
        found = reversed(self.fetch(twin.id for twin in chain(*copies)).values())
        return {e.sentence.text: e for e in found if text_key(e.sentence.text) in wanted}

    def scan(
        self, role: Role | None = None, documents: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Go through the sentences in order, holding few at a time."""
        shelf = role if role in ("dev", "test") else "order"
        entries = self.read(self.members([str(shelf)], documents))
        return (entry for entry in entries if role in (None, entry.role))

    def in_role(self, role: Role) -> list[Entry]:
        return list(self.scan(role))

    def sentences(self, role: Role) -> list[Sentence]:
        return as_taught(self.in_role(role))

    def labelled(self, role: Role = "train") -> list[Entry]:
        """List the sentences that have any tag or lemma, at no cost from the pool's size."""
        entries = self.read(self.members(["labelled" if role == "train" else role]))
        return [entry for entry in entries if entry.sentence.labelled or entry.sentence.lemmas]

    def taught(self, role: Role = "train") -> list[Sentence]:
        return as_taught(self.labelled(role))

    def pool(
        self, limit: int, seed: int = 0, documents: Sequence[str] | None = None
    ) -> list[Entry]:
        """Give training sentences that lack a whole tag somewhere, one of each wording, in order.

        Where there are more than `limit`, they are a random sample of so many.
        """
        index, rng = self.tables.shelves["pool"], random.Random(seed)
        stretches = [index.ranks(*bounds) for bounds in self.bounds(documents)]
        starts = [0, *accumulate(map(len, stretches))]
        if starts[-1] <= limit:
            members = list(self.members(["pool"], documents))
            members = rng.sample(members, min(limit, len(members)))
        else:
            drawn = sorted(rng.sample(range(starts[-1]), limit))
            placed = ((bisect_right(starts, n) - 1, n) for n in drawn)
            members = index.at([stretches[at][n - starts[at]] for at, n in placed])
        first: dict[str, Entry] = {}
        for entry in self.read(sorted(members)):
            if entry.role == "train":
                first.setdefault(entry.key, entry)
        return list(first.values())

    def pool_part(
        self, part: int, parts: int, documents: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Go through one of `parts` equal shares of the pool."""
        index = self.tables.shelves["pool"]
        for low, high in self.bounds(documents):
            ranks = index.ranks(low, high)
            share = ranks[len(ranks) * part // parts : len(ranks) * (part + 1) // parts]
            for first in index.at(share[:1]):
                yield from self.read(islice(index.between(first, high), len(share)))

    def bounds(self, documents: Sequence[str] | None) -> list[tuple[str, str]]:
        """Give the ranges of places that these documents, or else all, take up."""
        if not documents:
            return [("", LAST)]
        self.tables.documents.load(documents)
        prefixes = sorted({self.document(document).prefix for document in documents})
        return [(prefix, prefix + LAST) for prefix in prefixes]

    def members(
        self, shelves: Sequence[str], documents: Sequence[str] | None = None, start: str = ""
    ) -> Iterator[str]:
        indexes = [self.tables.shelves[shelf] for shelf in shelves]
        return chain.from_iterable(
            merge(*(index.between(max(low, start), high) for index in indexes))
            for low, high in self.bounds(documents)
        )

    def read(self, members: Iterable[str]) -> Iterator[Entry]:
        """Read the sentences of index members, a page at a time, and remember none."""
        hidden = self.arrival and self.arrival.change
        ids, size = (member.partition(" ")[2] for member in members), 32
        while page := list(islice(ids, size)):
            entries = self.tables.entries.peek(page)
            yield from (e for e in entries if e and not e.removed and e.added_by != hidden)
            size = min(2 * size, PAGE)

    standing = staticmethod(standing)
    labelled_by_people = staticmethod(words_labelled_by_people)

    def declared_tags(self) -> tuple[str, ...]:
        history = self.tables.tag_history.get(writing.ONLY) or TagHistory()
        declared_at, tags = history.declarations[-1] if history.declarations else (0, ())
        for number, names, undone_by in history.renames:
            if number > declared_at and undone_by is None:
                tags = tuple(dict.fromkeys(names.get(tag, tag) for tag in tags))
        return tags

    def corrections_since(self, revision: int, *, renames: bool = True) -> list[list[Sentence]]:
        """Give each training sentence that people changed since then, grouped with its twins.

        A sentence that has left the corpus comes unlabelled, which takes it out of a memory.
        Without `renames`, those that only a rename changed are left out.
        """
        changed: dict[str, tuple[str, ...]] = {}
        for item in self._journal(revision):
            changed.update(item.retaught if renames or not item.only_renames else {})
        self.tables.twins.load(changed)
        self.fetch(twin.id for key in changed for twin in self.twin_ids(key, "train"))
        return [
            as_taught(self.twins(key, "train")) or [Sentence.of(forms)]
            for key, forms in changed.items()
        ]

    def touched_since(self, revision: int) -> set[str]:
        """Name the sentences with people's labels that changed since then, renames aside."""
        return {entry_id for item in self._journal(revision) for entry_id in item.touched}

    def renames_since(self, revision: int) -> list[tuple[dict[str, str], bool]]:
        """List in order the renames made since then and, with True, those undone."""
        return [rename for item in self._journal(revision) for rename in item.renamed]

    def labels_since(self, revision: int) -> int:
        """Count the training labels that people have changed since then, and not changed back."""
        items = self._journal(revision)
        made = {item.change for item in items if item.labels_changed}
        undone = {number for item in items for number in item.undoes}
        return sum(
            item.labels_changed
            for item in items
            if item.change not in undone and not (item.only_undoes and made >= set(item.undoes))
        )

    def _journal(self, revision: int) -> list[JournalItem]:
        backend = self.tables.backend
        stored = [msgspec.msgpack.decode(i, type=JournalItem) for i in backend.journal(revision)]
        return stored + self.tables.journal[max(revision - backend.revision, 0) :]


class _EntryView(Mapping[str, Entry]):
    """The corpus's sentences by id. Going through it reads the whole corpus."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def __getitem__(self, entry_id: str) -> Entry:
        entry = self._ledger.tables.entries.get(entry_id)
        if entry is None or entry.removed:
            raise KeyError(entry_id)
        return entry

    def __iter__(self) -> Iterator[str]:
        return (entry.id for entry in self._ledger.scan())

    def values(self) -> list[Entry]:  # type: ignore[override]
        return list(self._ledger.scan())

    def __len__(self) -> int:
        return sum(count for (_, name), count in self._ledger.sizes.items() if name == "sentences")


class _ReferenceView(Mapping[str, int]):
    """The standing change under each reference."""

    def __init__(self, table: CorpusTable[int]) -> None:
        self._table = table

    def __getitem__(self, reference: str) -> int:
        if (number := self._table.get(reference)) is None:
            raise KeyError(reference)
        return number

    def __iter__(self) -> Iterator[str]:
        return (reference for reference, _ in self._table.values())

    def __len__(self) -> int:
        return sum(1 for _ in self)
