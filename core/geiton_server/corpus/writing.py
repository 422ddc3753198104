"""Applying a change's steps to a corpus."""

from collections.abc import Iterable, Sequence
from functools import reduce
from heapq import merge
from itertools import islice

from msgspec import structs

from geiton.document import Sentence
from geiton_server.corpus import changes
from geiton_server.corpus import history as resolving
from geiton_server.corpus.changes import (
    LAYERS,
    UPLOAD,
    Amendment,
    Change,
    ChangeRecord,
    DocumentRecord,
    Entry,
    JournalItem,
    Labelling,
    Piece,
    Renaming,
    SetLabels,
    Step,
    Sweep,
    TagHistory,
    WordLabels,
)
from geiton_server.corpus.details import enriched
from geiton_server.corpus.history import (
    ChangeNotes,
    as_valid_entities,
    counted,
    current_labels,
    given_labels,
    standing,
)
from geiton_server.corpus.indexes import PREFIX_DIGITS, PROGRESS, SERIAL_DIGITS, Indexer
from geiton_server.corpus.tables import LAST, CorpusTables

# One write to a corpus: it brings sentences up to date and notes what a tagger must relearn.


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
        sentence = reduce(enriched, details, original)
        if entry.history:
            length = len(sentence.forms)
            renames = [rename for rename in self.tag_history.renames if rename.undone_by is None]
            tags = current_labels(length, standing, "tags", renames)
            sentence = sentence.with_tags(
                as_valid_entities(tags) if self._entities else tags
            ).with_lemmas(current_labels(length, standing, "lemmas"))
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


# Applies the steps that make and change documents, and places new sentences in them.


INSERTED = "~"
"""An inserted sentence's place is that of the one before, this, and its own serial number."""


class DocumentWrite(CorpusWrite):
    def add_document(self, step: changes.AddDocument) -> DocumentRecord:
        serial = (self.tables.serials.get("documents") or 0) + 1
        self.tables.serials.put("documents", serial)
        document = DocumentRecord(
            id=step.id,
            name=step.name,
            prefix=f"{serial:0{PREFIX_DIGITS}x}",
            added_by=self.record.number,
            file=step.file,
            migrated=step.migrated,
            preamble=step.preamble,
            textless=step.textless,
            verbatim=step.verbatim,
            first_metadata=step.metadata,
        )
        self.tables.documents.put(step.id, document)
        self.tables.document_order.set(f"{document.prefix} {step.id}")
        self.link(self.record.number, DOCUMENT if self.record.source == UPLOAD else HEADER, step.id)
        self.notes.in_document(step.id)
        return document

    def edit_document(self, step: changes.EditDocument) -> None:
        number, document = self.record.number, self.tables.documents.get(step.id)
        assert document is not None
        edits = (*document.edits, (number, step))
        self.tables.documents.put(step.id, structs.replace(document, edits=edits))
        reaches_sentences = bool(step.role or step.removed)
        self.link(number, DOCUMENT if reaches_sentences else HEADER, step.id)
        sizes = [f"sentences {step.id}", f"words {step.id}"]
        self.notes.edited(
            step, *(self.tables.progress.some(sizes) if reaches_sentences else (0, 0))
        )
        if step.removed:
            self.tables.serials.put("removal", number)
        if reaches_sentences:
            self.sweep(Sweep(number, number))

    def place(self, document_id: str, after: str | None) -> tuple[str, str | None]:
        """Give a new sentence its place, at the document's end or after another, and its id."""
        document = self.tables.documents.get(document_id) or self.add_document(
            changes.AddDocument(document_id, document_id)
        )
        serial = f"{document.serial + 1:0{SERIAL_DIGITS}x}"
        anchor = self.entry(after) if after else None
        stem = anchor.place if anchor else document.prefix + "0" * SERIAL_DIGITS
        tail = f"{document.prefix}{document.tail:0{SERIAL_DIGITS}x}"
        if after is None or stem == tail:
            place, document = (
                document.prefix + serial,
                structs.replace(document, tail=int(serial, 16)),
            )
        elif anchor and anchor.added_by == self.record.number and INSERTED in stem:
            place = f"{stem.rpartition(INSERTED)[0]}{INSERTED}{serial}"
        else:
            place = f"{stem}{INSERTED}{serial}"
        self.tables.documents.put(document_id, structs.replace(document, serial=int(serial, 16)))
        numbered = f"{document.stem}-{document.serial + 1}"
        return place, None if document.migrated else numbered


# Applies a change's steps to a corpus.


TEACHING_UPLOADS = "all teaching-uploads"
"""Among the sizes: how many standing uploads gave training tags."""


def apply(
    tables: CorpusTables,
    change: Change,
    *,
    entities: bool,
    number: int | None = None,
    is_last: bool = True,
) -> int:
    """Apply a change or, with the `number` of one begun, a further batch of its steps."""
    record = tables.records.get(str(number)) if number else None
    if record is None:
        values = {name: getattr(change, name) for name in change.__struct_fields__[1:]}
        record = ChangeRecord(number=number or tables.backend.next_number(), **values)
    actions = (str(step.__struct_config__.tag) for step in change.steps)
    record.actions = tuple(dict.fromkeys((*record.actions, *actions)))
    tables.records.put(str(record.number), record)
    write = _Steps(tables, record, entities=entities)
    write.take_all(change.steps)
    write.finish()
    if is_last:
        tables.journal.append(write.item)
        source, by = f"source {record.source}", f"by {record.by}"
        for listing in ("all", source, *((by, f"{source} {by}") if record.by else ())):
            tables.log.set(f"{listing}\t{record.number:010d}")
        if record.reference is not None:
            tables.references.put(record.reference, record.number)
    return record.number


def settle(tables: CorpusTables, *, entities: bool) -> bool:
    """Do a batch of the oldest sweep. False if there is none."""
    name = min((name for name, _ in tables.sweeps.values()), default=None)
    if name is None:
        return False
    if (sweep := tables.sweeps.get(name)) and (record := tables.records.get(str(sweep.cause))):
        write = CorpusWrite(tables, record, entities=entities)
        if sweep.copies:
            write.copy_labels(sweep.copies)
        else:
            write.sweep(sweep)
        write.finish()
        if write.item.retaught or write.item.touched:
            write.item.undoes = record.undoes
            tables.journal.append(write.item)
    return True


class _Steps(DocumentWrite):
    def take_all(self, steps: tuple[Step, ...]) -> None:
        tables = self.tables
        copies = [step for step in steps if isinstance(step, changes.SetLabels) and step.copied]
        own = [s for s in steps if not (isinstance(s, changes.SetLabels) and s.copied)]
        tables.entries.load(s.id for s in own if isinstance(s, changes.Join | changes.SetLabels))
        tables.twins.load(s.sentence.key for s in steps if isinstance(s, changes.Add))
        # Undoing comes last, so that it removes no sentence that the other steps go on to label.
        for step in (step for step in own if not isinstance(step, changes.Undo)):
            self._take(step)
        if copies:
            self.copy_labels(copies)
        for undo in (step for step in own if isinstance(step, changes.Undo)):
            self._take(undo)

    def _take(self, step: Step) -> None:
        number = self.record.number
        match step:
            case changes.AddDocument():
                self.add_document(step)
            case changes.EditDocument():
                self.edit_document(step)
            case changes.Add():
                self._add(step)
            case changes.Join():
                self._join(step)
            case changes.SetLabels(entry_id, tags, lemmas):
                entry = self.entry(entry_id)
                history = (*entry.history, self._labelling(entry, tags, lemmas))
                if after := self._touch(entry, structs.replace(entry, history=history)):
                    self.notes.labelled(entry.sentence, after, tags, lemmas)
            case changes.Reshape():
                self._reshape(step)
            case changes.Move(entry_id, role):
                self._amend(entry_id, Amendment(number, role=role))
                self.record.note = f"Set sentences aside as {role}"
            case changes.Remove(entry_id):
                self.notes.removed(self.entry(entry_id))
                self._amend(entry_id, Amendment(number, removed=True))
                self.tables.serials.put("removal", number)
            case changes.Rename(names):
                renames = (*self.tag_history.renames, Renaming(number, names))
                self.tables.tag_history.put(
                    ONLY, structs.replace(self.tag_history, renames=renames)
                )
                self.item.renamed.append((names, False))
                self.notes.renamed(names)
                self.link(number, LABELS)
                self._sweep_later(number)
            case changes.Declare(declared):
                declarations = (*self.tag_history.declarations, (number, declared))
                self.tables.tag_history.put(
                    ONLY, TagHistory(self.tag_history.renames, declarations)
                )
                self.record.note = f"Declared {counted(len(declared), 'tag')}"
            case changes.Undo(undone):
                self._undo(undone)

    def _touch(self, before: Entry | None, draft: Entry) -> Entry | None:
        """Save a sentence that this change has a part in."""
        if self.record.source == UPLOAD:
            self.link(self.record.number, DOCUMENT, draft.document)
        else:
            self.link(self.record.number, SENTENCE, draft.id)
        self.notes.touched(draft)
        return self.save(before, draft)

    def _amend(self, entry_id: str, amendment: Amendment) -> None:
        entry = self.entry(entry_id)
        self._touch(entry, structs.replace(entry, amendments=(*entry.amendments, amendment)))

    def _labelling(self, entry: Entry, tags: WordLabels, lemmas: WordLabels) -> Labelling:
        record = self.record
        # A tag stays listed at a count of 0, since an undo can bring it back for a rename to find.
        self.tables.tags.added.update(dict.fromkeys(filter(None, tags.values()), 0))
        if record.source == UPLOAD and tags and entry.role == "train" and not record.teaches:
            record.teaches = True
            self.tables.sizes.added[TEACHING_UPLOADS] += 1
        return Labelling(record.number, record.source, record.by, tags, lemmas)

    def _add(self, step: changes.Add) -> None:
        number, sentence = self.record.number, step.sentence
        place, sent_id = self.place(step.document, step.after)
        sentence = structs.replace(sentence, sent_id=sentence.sent_id or sent_id)
        entry = Entry(
            *(step.id, sentence.key, sentence, step.role, step.document, place),
            added_by=number,
            first_role=step.role,
            holders=(number,),
        )
        shared = standing(self.entry(step.repeats)) if step.repeats else []
        history = [structs.replace(item, copied=True) for item in shared]
        self._relink(entry, {item.change for item in history})
        tags, lemmas = {}, {}
        if sentence.labelled or sentence.lemmas:
            tags, lemmas = (given_labels(sentence, layer) for layer in LAYERS)
            history.append(self._labelling(entry, tags, lemmas))
        if after := self._touch(None, structs.replace(entry, history=tuple(history))):
            self.notes.labelled(sentence.unlabelled(), after, tags, lemmas)

    def _join(self, step: changes.Join) -> None:
        entry = self.entry(step.id)
        draft = structs.replace(entry, holders=(*entry.holders, self.record.number))
        if step.details and step.document:
            place, _ = self.place(step.document, None)
            sentence = step.details.with_tags(entry.sentence.tags).with_lemmas(
                entry.sentence.lemmas
            )
            draft = structs.replace(draft, sentence=sentence, document=step.document, place=place)
            self._relink(draft, draft.changes)
        elif step.details:
            amendment = Amendment(self.record.number, details=step.details)
            draft = structs.replace(draft, amendments=(*entry.amendments, amendment))
        self._touch(entry, draft)

    def _reshape(self, step: changes.Reshape) -> None:
        record, old = self.record, tuple(map(self.entry, step.old))
        record.replaced, record.made = old, tuple(piece.id for piece in step.new)
        for entry in old:
            self.replace(entry, None)
            if earlier := entry.reshaped_by and self.tables.records.get(str(entry.reshaped_by)):
                earlier.built_on_by.append(record.number)
                self.tables.records.put(str(earlier.number), earlier)
        holders = {n for entry in old for n in entry.holders if not self.is_undone(n)}
        for position, piece in enumerate(step.new):
            draft = structs.replace(
                old[0],
                id=piece.id,
                key=piece.sentence.key,
                sentence=_without_labels(piece.sentence),
                place=old[0].place + (str(position) if len(step.new) > 1 else ""),
                # With its uploads taken back, only its labels kept it, and it may now lose them.
                holders=tuple(sorted(holders or {record.number})),
                history=_inherited(piece, old),
                amendments=tuple(a for a in old[0].amendments if a.details is None),
                original=None,
                reshaped_by=record.number,
            )
            self._relink(draft, draft.changes)
            self._touch(None, draft)
        self.notes.reshaped(old, step)

    def _relink(self, entry: Entry, numbers: set[int]) -> None:
        """Have earlier changes reach a new sentence."""
        for number in numbers:
            self.link(number, SENTENCE, entry.id)
            # Writing these anew makes a sweep that began without this sentence start again.
            self.tables.records.put(str(number), self.tables.records.get(str(number)))
            self.tables.documents.put(entry.document, self.tables.documents.get(entry.document))

    def _undo(self, number: int) -> None:
        tables, target = self.tables, self.tables.records.get(str(number))
        assert target is not None
        target.undone_by = self.record.number
        tables.records.put(str(number), target)
        self.item.undoes.append(number)
        self.notes.undid(target)
        tables.sizes.added[TEACHING_UPLOADS] -= target.teaches
        if target.reference and tables.references.get(target.reference) == number:
            tables.references.put(target.reference, None)
        for entry in filter(None, map(tables.entries.get, target.made)):
            self.replace(entry, None)
        for entry in target.replaced:
            self.save(None, entry)
        if not {"rename", "declare"} & set(target.actions):
            self.sweep(Sweep(self.record.number, number))
            return
        history = self.tag_history
        renames = tuple(
            r._replace(undone_by=self.record.number) if r.change == number else r
            for r in history.renames
        )
        declarations = tuple(item for item in history.declarations if item[0] != number)
        tables.tag_history.put(ONLY, TagHistory(renames, declarations))
        self.item.renamed += [(r.names, True) for r in history.renames if r.change == number]
        if "rename" in target.actions:
            self._sweep_later(number)

    def _sweep_later(self, target: int) -> None:
        """Sweep once this commits, since only then can no answer arrive under the old names."""
        cause = self.record.number
        self.tables.sweeps.put(f"{cause:010d} {target}", Sweep(cause, target))


def _without_labels(sentence: Sentence) -> Sentence:
    return structs.replace(sentence, tags=(None,) * len(sentence.forms), lemmas=())


def _inherited(piece: Piece, old: tuple[Entry, ...]) -> tuple[Labelling, ...]:
    """Give a reshaped sentence the history of each word that it took over."""
    places = {origin: word for word, origin in enumerate(piece.origins) if origin}
    history = []
    for position, entry in enumerate(old):
        for item in entry.history:
            tags, lemmas = (
                {places[position, w]: v for w, v in given.items() if (position, w) in places}
                for given in (item.tags, item.lemmas)
            )
            if tags or lemmas:
                history.append(structs.replace(item, tags=tags, lemmas=lemmas, copied=False))
    return tuple(sorted(history, key=lambda item: item.change))
