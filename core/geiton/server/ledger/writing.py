"""One write to a corpus: it brings sentences up to date and notes what a tagger must relearn."""

from collections.abc import Iterable, Sequence
from functools import reduce
from heapq import merge
from itertools import islice

from msgspec import structs

from geiton.server.ledger import resolving, rows
from geiton.server.ledger.changes import UPLOAD, SetLabels
from geiton.server.ledger.entries import (
    ChangeRecord,
    DocumentRecord,
    Entry,
    JournalItem,
    Labelling,
    Sweep,
    TagHistory,
)
from geiton.server.ledger.indexing import PROGRESS, Indexer
from geiton.server.ledger.notes import ChangeNotes
from geiton.server.ledger.tables import LAST, CorpusTables

ONLY = "only"
"""The field of a table that holds one value."""
BATCH = 500
"""The most sentences that one transaction of a sweep rewrites."""
# What a link points at: a sentence; a document and its sentences; a document alone; all labels.
SENTENCE, DOCUMENT, HEADER, LABELS = "s", "d", "h", "l"


class CorpusWrite:
    """The work done for one change in one transaction. Call `finish` at its end."""

    def __init__(self, tables: CorpusTables, record: ChangeRecord, *, entities: bool) -> None:
        self.tables, self.record, self._entities = tables, record, entities
        self.item = JournalItem(
            record.number,
            only_undoes=record.actions == ("undo",),
            only_renames=record.actions == ("rename",),
        )
        self.notes = ChangeNotes(record)
        self._indexer = Indexer(tables)

    @property
    def tag_history(self) -> TagHistory:
        return self.tables.tag_history.get(ONLY) or TagHistory()

    def entry(self, entry_id: str) -> Entry:
        entry = self.tables.entries.get(entry_id)
        assert entry is not None
        return entry

    def link(self, number: int, kind: str, name: str = "") -> None:
        self.tables.links.set(f"{number:010d} {kind}{name}")

    def is_undone(self, number: int) -> bool:
        record = self.tables.records.get(str(number))
        return record is not None and record.undone

    def save(self, before: Entry | None, draft: Entry) -> Entry | None:
        """Store what follows from a sentence's history. None if nothing holds it any longer."""
        after = self._resolved(draft)
        if after != before:
            self.replace(before, after)
        return after

    def replace(self, before: Entry | None, after: Entry | None) -> None:
        self._indexer.replace(before, after)
        either = before or after
        if either is None or self.record.source == UPLOAD:
            return
        by_people = any(item.source != UPLOAD for item in (after or either).history)
        if by_people and not self.item.only_renames:
            self.item.touched.append(either.id)
        nothing = [(None, None)] * len(either.sentence.forms)
        old, new = (
            list(zip(e.sentence.tags, e.sentence.word_lemmas, strict=True))
            if e and e.role == "train" and not e.removed
            else nothing
            for e in (before, after)
        )
        if old != new:
            self.item.retaught[either.key] = either.sentence.forms
            latest = (after or either).history[-1:]
            if not (self.item.only_renames or any(item.copied for item in latest)):
                self.item.labels_changed += sum(a != b for a, b in zip(old, new, strict=True))

    def sweep(self, sweep: Sweep) -> None:
        """Bring the next batch of a change's sentences up to date, and store how far that came."""
        tables, start = self.tables, f"{sweep.target:010d} "
        ids: list[str] = []
        passed: list[DocumentRecord] = []
        left = None
        for count, link in enumerate(tables.links.between(sweep.link or start, start + LAST)):
            kind, name = link[len(start)], link[len(start) + 1 :]
            place = sweep.place if link == sweep.link else ""
            if max(len(ids), count) >= BATCH:
                left = structs.replace(sweep, link=link, place="")
                break
            if kind == SENTENCE:
                ids.append(name)
                continue
            document = None if kind == LABELS else self._tidied(name)
            members = list(islice(self._members(kind, document, place), BATCH - len(ids) + 1))
            if len(ids) + len(members) > BATCH:
                left = structs.replace(sweep, link=link, place=members.pop())
            ids += [member.partition(" ")[2] for member in members]
            if left:
                break
            passed += [document] if document else []
        self._refresh(ids)
        for document in passed:
            self._drop_if_empty(document)
        tables.sweeps.put(f"{sweep.cause:010d} {sweep.target}", left)

    def copy_labels(self, steps: Sequence[SetLabels]) -> None:
        """Give a batch of repeats the labels of this change, and leave the rest to a sweep."""
        tables, record = self.tables, self.record
        tables.entries.load(step.id for step in steps[:BATCH])
        for step in steps[:BATCH]:
            if entry := tables.entries.get(step.id):
                item = Labelling(
                    record.number, record.source, record.by, step.tags, step.lemmas, True
                )
                history = sorted((*entry.history, item), key=lambda item: item.change)
                self.link(record.number, SENTENCE, entry.id)
                self.save(entry, structs.replace(entry, history=tuple(history)))
        rest = Sweep(record.number, 0, copies=tuple(steps[BATCH:]))
        tables.sweeps.put(f"{record.number:010d} 0", rest if rest.copies else None)

    def finish(self) -> None:
        self._indexer.finish()

    def _members(self, kind: str, document: DocumentRecord | None, place: str) -> Iterable[str]:
        shelves = self.tables.shelves
        if kind == LABELS:
            return merge(*(shelves[name].between(place) for name in ("labelled", "dev", "test")))
        if kind == HEADER or document is None:
            return ()
        low, high = max(document.prefix, place), document.prefix + LAST
        return merge(shelves["order"].between(low, high), shelves["removed"].between(low, high))

    def _refresh(self, ids: list[str]) -> None:
        tables = self.tables
        tables.entries.load(ids)
        entries = [entry for entry in map(tables.entries.get, dict.fromkeys(ids)) if entry]
        tables.records.load(str(number) for entry in entries for number in entry.changes)
        tables.documents.load(entry.document for entry in entries)
        tables.twins.load(entry.key for entry in entries)
        for entry in entries:
            after = self.save(entry, entry)
            if self.item.only_renames and after and after.sentence.tags != entry.sentence.tags:
                pairs = zip(entry.sentence.tags, after.sentence.tags, strict=True)
                self.record.sentences += 1
                self.record.words += sum(old != new for old, new in pairs)
                tables.records.put(str(self.record.number), self.record)

    def _tidied(self, document_id: str) -> DocumentRecord | None:
        """Take a document's undone edits out of it."""
        document = self.tables.documents.get(document_id)
        if document and any(self.is_undone(number) for number, _ in document.edits):
            edits = tuple(edit for edit in document.edits if not self.is_undone(edit[0]))
            document = structs.replace(document, edits=edits)
            self.tables.documents.put(document_id, document)
        return document

    def _drop_if_empty(self, document: DocumentRecord) -> None:
        if self.is_undone(document.added_by) and not any(self._members(DOCUMENT, document, "")):
            self.tables.documents.put(document.id, None)
            self.tables.document_order.set(f"{document.prefix} {document.id}", present=False)
            self.tables.progress.dropped.update(f"{name} {document.id}" for name in PROGRESS)

    def _resolved(self, entry: Entry) -> Entry | None:
        if undone := set(filter(self.is_undone, entry.changes)):
            entry = structs.replace(
                entry,
                holders=tuple(number for number in entry.holders if number not in undone),
                history=tuple(structs.replace(i, undone=i.change in undone) for i in entry.history),
                amendments=tuple(a for a in entry.amendments if a.change not in undone),
            )
        standing = resolving.standing(entry)
        if not entry.holders and all(item.copied for item in standing):
            return None
        details = [amendment.details for amendment in entry.amendments if amendment.details]
        original = entry.original or entry.sentence
        sentence = reduce(rows.enriched, details, original)
        if entry.history:
            length = len(sentence.forms)
            renames = [rename for rename in self.tag_history.renames if rename.undone_by is None]
            tags = resolving.current_labels(length, standing, "tags", renames)
            sentence = sentence.with_tags(
                resolving.as_valid_entities(tags) if self._entities else tags
            ).with_lemmas(resolving.current_labels(length, standing, "lemmas"))
        document = self.tables.documents.get(entry.document)
        edits = [e for e in document.edits if not self.is_undone(e[0])] if document else []
        moves = [(a.change, a.role) for a in entry.amendments if a.role]
        moves += [(n, edit.role) for n, edit in edits if edit.role and n > entry.added_by]
        return structs.replace(
            entry,
            sentence=sentence,
            original=original if details else None,
            role=max(moves)[1] if moves else entry.first_role,
            removed=any(a.removed for a in entry.amendments) or any(e.removed for _, e in edits),
        )
