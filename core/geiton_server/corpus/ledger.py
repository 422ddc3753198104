"""A corpus, read by sentence and by document as it is needed."""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import accumulate, chain, islice
from typing import NamedTuple

import msgspec
from more_itertools import chunked

from geiton.document import Role, Sentence, normalised_key
from geiton.errors import NotFoundError
from geiton.settings import BUILT_IN_LAYERS, Settings
from geiton_server.corpus import writing
from geiton_server.corpus.changes import (
    ROLES,
    Change,
    ChangeRecord,
    DocumentRecord,
    Duplicate,
    Duplicates,
    Entry,
    ImportInProgress,
    JournalItem,
    TagHistory,
)
from geiton_server.corpus.history import as_taught, resolved
from geiton_server.corpus.indexes import partly, text_key, whole
from geiton_server.corpus.tables import (
    FIRST_PAGE,
    LAST,
    ONLY,
    PAGE,
    CorpusBackend,
    CorpusTable,
    CorpusTables,
    Counters,
)

_ALL = ("order", "removed")
_ALL_LABELLED = ("labelled", "dev", "test", "removed")


class LabelCount(NamedTuple):
    whole: int
    partial: int

    @property
    def total(self) -> int:
        return self.whole + self.partial


class Ledger:
    """A corpus. Steps are checked when they are planned, so applying is sure.

    Without a backend it is an empty corpus in memory. A method that takes a `layer` means the
    main one by default.
    """

    def __init__(
        self, backend: CorpusBackend | None = None, settings: Settings | None = None
    ) -> None:
        self.settings = settings or Settings()
        self.tables = CorpusTables(backend or CorpusBackend(), self.settings)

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
    def import_in_progress(self) -> ImportInProgress | None:
        return self.tables.imports.get(ONLY)

    @property
    def unfinished_changes(self) -> set[int]:
        """The large changes that have yet to rewrite some of their sentences."""
        return {work.cause for _, work in self.tables.backfills.values()}

    @property
    def is_unsettled(self) -> bool:
        """Whether some sentences are stored and indexed otherwise than `read` shows them."""
        return bool(self.import_in_progress or self.unfinished_changes)

    @property
    def sizes(self) -> Counter[tuple[str, str]]:
        """Counts by role, and by `sentences`, `words` or a name from `indexes.whole`."""
        counts = self.tables.sizes.all()
        counts.subtract(self.import_in_progress.sizes if self.import_in_progress else {})
        return Counter({name.partition(" ")[::2]: count for name, count in counts.items()})

    def labelled_words(self, layer: str | None = None, role: Role = "train") -> LabelCount:
        name, sizes = self.settings.layer(layer).name, self.sizes
        return LabelCount(sizes[role, whole(name)], sizes[role, partly(name)])

    def layers(self, *roles: Role) -> list[str]:
        """Name the layers that have labels, in sentences of these roles or of any."""
        names = dict.fromkeys(
            [*(each.name for each in self.settings.stored_layers), *BUILT_IN_LAYERS]
        )
        return [n for n in names if any(self.labelled_words(n, r).total for r in roles or ROLES)]

    def tags_ever_used(self, layer: str | None = None) -> Counter[str]:
        """Count the words that have each tag. One that is now only in the history counts 0."""
        return self._in_layer(self.tables.tags, layer)

    def tags_ever_suggested(self, layer: str | None = None) -> Counter[str]:
        """Count likewise the words for which each tag is suggested."""
        return self._in_layer(self.tables.suggested_tags, layer)

    def _in_layer(self, counters: Counters, layer: str | None) -> Counter[str]:
        start, counts = f"{self.settings.layer(layer).name} ", counters.all().items()
        return Counter(
            {name.removeprefix(start): n for name, n in counts if name.startswith(start)}
        )

    def suggested_words(self, layer: str | None = None) -> int:
        """Count the training words that have a suggestion, once for each source."""
        start = f"train words {self.settings.layer(layer).name} "
        return sum(n for name, n in self.tables.suggestions.all().items() if name.startswith(start))

    def tag_counts(self, layer: str | None = None) -> Counter[str]:
        return +self.tags_ever_used(layer)

    @property
    def has_tags(self) -> bool:
        """Whether any word has a label in a layer that has a tag set."""
        return bool(+self.tables.tags.all())

    @property
    def training_labels(self) -> int:
        """The labelled training words of the learned layer that has most."""
        return max(self.labelled_words(layer.name).total for layer in self.settings.learned_layers)

    @property
    def tag_history(self) -> TagHistory:
        return self.tables.tags_so_far

    def apply(self, change: Change, *, continues: int | None = None) -> int:
        """Make a change, or add to the one that it `continues`, and give its number.

        A large one leaves work for `backfill`.
        """
        return writing.ChangeWrite.apply(self.tables, change, number=continues)

    def backfill(self) -> bool:
        """Do a batch of the work that large changes have left. False if there is none."""
        return writing.backfill(self.tables)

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

    def latest_changes(self, listing: str, skip: int, limit: int) -> list[ChangeRecord]:
        """Give a page of one listing of the log, newest first."""
        members = self.tables.log.latest(f"{listing}\t", f"{listing}\t{LAST}", skip, limit)
        numbers = [str(int(member.rpartition("\t")[2])) for member in members]
        return list(filter(None, self.tables.records.peek(numbers)))

    def document(self, document_id: str) -> DocumentRecord:
        document = self.tables.documents.get(document_id)
        if document is None or document.removed:
            raise NotFoundError(
                f"The corpus has no document {document_id[:80]!r}; it may have been removed or "
                "taken back. See the list of documents."
            )
        return document

    def duplicate_ids(self, key: str, role: Role, limit: int | None = None) -> list[Duplicate]:
        """Name the sentences of one role that have the same words, or the first so many."""
        return list(
            islice(chain(self.listed_duplicates(key, role), self.repeats(key, role)), limit)
        )

    def listed_duplicates(self, key: str, role: Role) -> list[Duplicate]:
        return [
            duplicate
            for duplicate in (self.tables.duplicates.get(key) or Duplicates()).listed
            if duplicate.role == role
        ]

    def repeats(
        self, key: str, role: Role, document: str | None = None, after: str = ""
    ) -> Iterator[Duplicate]:
        """Go through the duplicates past the listed ones: all, or a document's after a sort key."""
        if (self.tables.duplicates.get(key) or Duplicates()).more.get(role):
            group = f"{key} {role} "
            start = group if document is None else f"{group}{document}\t"
            for name in self.tables.repeats.between(start + after, start + LAST):
                home, _, member = name.removeprefix(group).partition("\t")
                yield Duplicate(member.partition(" ")[2], role, home)

    def duplicates(self, key: str, role: Role) -> list[Entry]:
        """Find the sentences of one role that have the same words."""
        return list(
            self.fetch(duplicate.id for duplicate in self.duplicate_ids(key, role)).values()
        )

    def with_text(self, texts: Iterable[str]) -> dict[str, Entry]:
        """Find, for each text, the first sentence that is spelled exactly so."""
        wanted = {text_key(text): text for text in texts}
        keys = [key for key in self.tables.texts.peek(list(wanted)) if key]
        copies = (
            duplicates.listed for duplicates in self.tables.duplicates.peek(keys) if duplicates
        )
        found = reversed(self.fetch(duplicate.id for duplicate in chain(*copies)).values())
        return {e.sentence.text: e for e in found if text_key(e.sentence.text) in wanted}

    def scan(
        self, role: Role | None = None, documents: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Go through the sentences in order, holding few at a time."""
        names = [role if role and role != "train" else "order"]
        entries = self.read(self.members(_ALL if self.is_unsettled else names, documents))
        return (entry for entry in entries if role in (None, entry.role))

    def in_role(self, role: Role) -> list[Entry]:
        return list(self.scan(role))

    def sentences(self, role: Role) -> list[Sentence]:
        return as_taught(self.in_role(role))

    def labelled(self, role: Role = "train") -> list[Entry]:
        """List the sentences that have a label in any layer, without reading the pool.

        Training sentences that are held out are not among them.
        """
        names = ["labelled" if role == "train" else role]
        entries = self.read(self.members(_ALL_LABELLED if self.is_unsettled else names))
        found = [entry for entry in entries if entry.sentence.layers and entry.role == role]
        return self.learnable(found) if role == "train" else found

    def is_held_out(self, sentence: Sentence) -> bool:
        """Tell whether a dev or test sentence has the same normalised words."""
        return self.are_held_out([sentence.forms])[0]

    def are_held_out(self, sentences: Iterable[Sequence[str]]) -> list[bool]:
        """Tell the same of many sentences' words, in one round trip."""
        counts = self.tables.held_out.some(list(map(normalised_key, sentences)))
        return [count > 0 for count in counts]

    def learnable(self, entries: Sequence[Entry]) -> list[Entry]:
        """Leave out the sentences that are held out."""
        held_out = self.are_held_out(entry.sentence.forms for entry in entries)
        return [entry for entry, is_out in zip(entries, held_out, strict=True) if not is_out]

    def taught(self, role: Role = "train") -> list[Sentence]:
        return as_taught(self.labelled(role))

    def pool(
        self,
        limit: int,
        seed: int = 0,
        documents: Sequence[str] | None = None,
        *,
        among: str = "pool",
        besides: str | None = None,
    ) -> list[Entry]:
        """Give training sentences that have no label at all, without duplicates and in order.

        Where there are more than `limit`, they are a random sample of so many. None is held out.
        `among` names another index to draw from. `besides` takes all documents but that one.
        """
        index, rng = self.tables.indexes[among], random.Random(seed)
        bounds = self.bounds([besides] if besides else documents)
        if besides:
            bounds = [("", bounds[0][0]), (bounds[0][1], LAST)]
        stretches = [index.ranks(*each) for each in bounds]
        starts = [0, *accumulate(map(len, stretches))]
        if starts[-1] <= limit:
            members = [member for each in bounds for member in index.between(*each)]
            members = rng.sample(members, min(limit, len(members)))
        else:
            drawn = sorted(rng.sample(range(starts[-1]), limit))
            placed = ((bisect_right(starts, n) - 1, n) for n in drawn)
            members = index.at([stretches[at][n - starts[at]] for at, n in placed])
        first: dict[str, Entry] = {}
        for entry in self.read(sorted(members)):
            if entry.role == "train":
                first.setdefault(entry.key, entry)
        return self.learnable(list(first.values()))

    def pool_part(
        self, part: int, parts: int, documents: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Go through one of `parts` equal shares of the pool."""
        index = self.tables.indexes["pool"]
        for low, high in self.bounds(documents):
            ranks = index.ranks(low, high)
            share = ranks[len(ranks) * part // parts : len(ranks) * (part + 1) // parts]
            for first in index.at(share[:1]):
                entries = self.read(islice(index.between(first, high), len(share)))
                yield from chain.from_iterable(map(self.learnable, chunked(entries, PAGE)))

    def bounds(self, documents: Sequence[str] | None) -> list[tuple[str, str]]:
        """Give the ranges of sort keys that these documents, or else all, take up."""
        if not documents:
            return [("", LAST)]
        self.tables.documents.load(documents)
        prefixes = sorted({self.document(document).prefix for document in documents})
        return [(prefix, prefix + LAST) for prefix in prefixes]

    def members(
        self, names: Sequence[str], documents: Sequence[str] | None = None, start: str = ""
    ) -> Iterator[str]:
        """Go through the members of some indexes of sentences, in the corpus's order."""
        indexes = [self.tables.indexes[name] for name in names]
        return chain.from_iterable(
            merge(*(index.between(max(low, start), high) for index in indexes))
            for low, high in self.bounds(documents)
        )

    def read(self, members: Iterable[str]) -> Iterator[Entry]:
        """Read the sentences of index members, a page at a time, and remember none.

        A large change shows in all of them at once, and an upload only when all of it is in.
        """
        hidden = self.import_in_progress.change if self.import_in_progress else None
        is_behind = bool(self.unfinished_changes)
        ids, size = (member.partition(" ")[2] for member in members), FIRST_PAGE
        while page := list(islice(ids, size)):
            for entry in self.tables.entries.peek(page):
                if entry and (is_behind or (hidden and hidden in entry.changes)):
                    entry = resolved(entry, self.tables, hidden)
                if entry and not entry.removed:
                    yield entry
            size = min(2 * size, PAGE)

    def declared_tags(self, layer: str | None = None) -> tuple[str, ...]:
        """Give the tags of a layer's last declaration, under their present names."""
        name, history = self.settings.layer(layer).name, self.tag_history
        for declared in reversed(history.declarations):
            if declared.layer == name:
                tags = declared.tags
                for rename in history.standing_renames(name):
                    if rename.change > declared.change:
                        tags = tuple(rename.names.get(tag, tag) for tag in tags)
                return tuple(dict.fromkeys(tags))
        return ()

    def corrections_since(self, revision: int, *, renames: bool = True) -> list[list[Sentence]]:
        """Give each training sentence that people changed since then, grouped with its duplicates.

        One that has left or is held out comes unlabelled, which takes it out of a memory.
        Without `renames`, those that only a rename changed are left out.
        """
        changed: dict[str, tuple[str, ...]] = {}
        for item in self.journal(revision):
            changed.update(item.retaught if renames or not item.only_renames else {})
        self.tables.duplicates.load(changed)
        self.fetch(
            duplicate.id for key in changed for duplicate in self.duplicate_ids(key, "train")
        )
        held_out = self.are_held_out(changed.values())
        return [
            as_taught([] if is_out else self.duplicates(key, "train")) or [Sentence.of(forms)]
            for (key, forms), is_out in zip(changed.items(), held_out, strict=True)
        ]

    def touched_since(self, revision: int) -> set[str]:
        """Name the sentences with people's labels that changed since then, renames aside."""
        return {entry_id for item in self.journal(revision) for entry_id in item.touched}

    def renames_since(self, revision: int) -> list[tuple[dict[str, str], bool]]:
        """List in order the renames made since then and, with True, those undone."""
        return [rename for item in self.journal(revision) for rename in item.renamed]

    def labels_since(self, revision: int) -> int:
        """Count the training labels that people have changed since then, and not changed back."""
        items = list(self.journal(revision))
        made = {item.change for item in items if item.labels_changed}
        undone = {number for item in items for number in item.undoes}
        return sum(
            item.labels_changed
            for item in items
            if item.change not in undone and not (item.only_undoes and made >= set(item.undoes))
        )

    def journal(self, revision: int = 0) -> Iterator[JournalItem]:
        """Read the journal from a revision on, a page at a time."""
        backend = self.tables.backend
        for item in backend.journal(revision):
            yield msgspec.msgpack.decode(item, type=JournalItem)
        yield from self.tables.journal[max(revision - backend.revision, 0) :]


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
