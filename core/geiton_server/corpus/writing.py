"""Applying a change's steps to a corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from heapq import merge
from itertools import islice

from more_itertools import unique_justseen
from msgspec import structs

from geiton.document import sentence_id_stem
from geiton.errors import cited, counted
from geiton.layers import Rearrangement, WordLabels, kind_of
from geiton.settings import Layer
from geiton_server.corpus import changes
from geiton_server.corpus.changes import (
    UPLOAD,
    Amendment,
    Backfill,
    Change,
    ChangeRecord,
    Declaration,
    DocumentRecord,
    Entry,
    JournalItem,
    Labelling,
    LayerLabels,
    Piece,
    Provenance,
    Renaming,
    SetLabels,
    Step,
    TagHistory,
)
from geiton_server.corpus.details import only_details
from geiton_server.corpus.history import (
    ChangeNotes,
    current_labels,
    given_labels,
    moved,
    resolved,
    standing,
)
from geiton_server.corpus.indexes import (
    DOCUMENT_COUNTS,
    PREFIX_DIGITS,
    SERIAL_DIGITS,
    Indexer,
    text_key,
    whole,
)
from geiton_server.corpus.tables import LAST, ONLY, CorpusTables

BATCH = 500
"""The most sentences that one transaction of a backfill rewrites."""
# What a link points at: a sentence; a document and its sentences; a document alone; all labels and
# suggestions; all sentences.
SENTENCE, DOCUMENT, HEADER, LABELS, CORPUS = "s", "d", "h", "l", "c"


class CorpusWrite:
    """The work done for one change in one transaction. Call `finish` at its end."""

    def __init__(self, tables: CorpusTables, record: ChangeRecord) -> None:
        self.tables, self.record, self.settings = tables, record, tables.settings
        self.item = JournalItem(
            record.number,
            only_undoes=record.actions == ("undo",),
            only_renames=record.actions == ("rename",),
        )
        self.notes = ChangeNotes(record, self.settings)
        self._indexer = Indexer(tables)

    def entry(self, entry_id: str) -> Entry:
        entry = self.tables.entries.get(entry_id)
        assert entry is not None
        return entry

    def link(self, number: int, kind: str, name: str = "", *, present: bool = True) -> None:
        self.tables.links.set(f"{number:010d} {kind}{name}", present=present)

    def save(self, before: Entry | None, draft: Entry) -> Entry | None:
        """Store what follows from a sentence's history. None if nothing holds it any longer."""
        after = resolved(draft, self.tables)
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
        old, new = (self._taught(each, len(either.sentence.forms)) for each in (before, after))
        if old != new:
            self.item.retaught[either.key] = either.sentence.forms
            latest = (after or either).history[-1:]
            if not (self.item.only_renames or any(item.copied for item in latest)):
                self.item.labels_changed += sum(a != b for a, b in zip(old, new, strict=True))

    def _taught(self, entry: Entry | None, length: int) -> list[tuple[str | None, ...]]:
        """Give each word's labels in the layers that the model learns."""
        layers = self.settings.learned_layers
        if entry is None or entry.role != "train" or entry.removed:
            return [(None,) * len(layers)] * length
        return list(zip(*(entry.sentence.labels(layer.name) for layer in layers), strict=True))

    def backfill(self, backfill: Backfill) -> None:
        """Bring the next batch of a change's sentences up to date, and store how far that came."""
        tables, start = self.tables, f"{backfill.target:010d} "
        ids: list[str] = []
        passed: list[DocumentRecord] = []
        left = None
        for count, link in enumerate(tables.links.between(backfill.link or start, start + LAST)):
            kind, name = link[len(start)], link[len(start) + 1 :]
            first = backfill.sort_key if link == backfill.link else ""
            if max(len(ids), count) >= BATCH:
                left = structs.replace(backfill, link=link, sort_key="")
                break
            if kind == SENTENCE:
                ids.append(name)
                continue
            document = None if kind in (LABELS, CORPUS) else self._tidied(name)
            members = list(islice(self._members(kind, document, first), BATCH - len(ids) + 1))
            if len(ids) + len(members) > BATCH:
                left = structs.replace(backfill, link=link, sort_key=members.pop())
            ids += [member.partition(" ")[2] for member in members]
            if left:
                break
            passed += [document] if document else []
        self._refresh(ids)
        for document in passed:
            self._drop_if_empty(document)
        tables.backfills.put(f"{backfill.cause:010d} {backfill.target}", left)

    def labelling(
        self, labels: LayerLabels, *, copied: bool = False, replaces: bool = False
    ) -> Labelling:
        record = self.record
        return Labelling(record.number, record.source, record.by, labels, copied, replaces=replaces)

    def suggestion(self, labels: LayerLabels) -> Labelling:
        source = self.record.source_name or self.record.name
        return structs.replace(self.labelling(labels), is_suggestion=True, suggested_by=source)

    def copy_labels(self, steps: Sequence[SetLabels]) -> None:
        """Give a batch of repeats the labels of this change, and leave the rest to a backfill."""
        tables, record = self.tables, self.record
        tables.entries.load(step.id for step in steps[:BATCH])
        for step in steps[:BATCH]:
            if entry := tables.entries.get(step.id):
                item = self.labelling(step.labels, copied=True, replaces=step.replaces)
                history = sorted((*entry.history, item), key=lambda item: item.change)
                self.link(record.number, SENTENCE, entry.id)
                self.save(entry, structs.replace(entry, history=tuple(history)))
        rest = Backfill(record.number, 0, copies=tuple(steps[BATCH:]))
        tables.backfills.put(f"{record.number:010d} 0", rest if rest.copies else None)

    def finish(self) -> None:
        self._indexer.finish()

    def _members(self, kind: str, document: DocumentRecord | None, first: str) -> Iterable[str]:
        indexes = self.tables.indexes
        if kind == LABELS:
            names = ("labelled", "dev", "test", "suggested")
            return unique_justseen(merge(*(indexes[name].between(first) for name in names)))
        if kind == CORPUS:
            return indexes["order"].between(first)
        if kind == HEADER or document is None:
            return ()
        low, high = max(document.prefix, first), document.prefix + LAST
        return merge(indexes["order"].between(low, high), indexes["removed"].between(low, high))

    def _refresh(self, ids: list[str]) -> None:
        tables = self.tables
        tables.entries.load(ids)
        entries = [entry for entry in map(tables.entries.get, dict.fromkeys(ids)) if entry]
        tables.records.load(str(number) for entry in entries for number in entry.changes)
        tables.documents.load(entry.document for entry in entries)
        tables.duplicates.load(entry.key for entry in entries)
        for entry in entries:
            after = self.save(entry, entry)
            if self.item.only_renames and after and after.sentence != entry.sentence:
                old, new = (zip(*e.sentence.layers.values(), strict=True) for e in (entry, after))
                pairs = zip(old, new, strict=True)
                self.record.sentences += 1
                self.record.words += sum(old != new for old, new in pairs)
                tables.records.put(str(self.record.number), self.record)

    def _tidied(self, document_id: str) -> DocumentRecord | None:
        """Take a document's undone edits out of it."""
        document = self.tables.documents.get(document_id)
        if document and any(self.tables.is_undone(number) for number, _ in document.edits):
            edits = tuple(edit for edit in document.edits if not self.tables.is_undone(edit[0]))
            document = structs.replace(document, edits=edits)
            self.tables.documents.put(document_id, document)
        return document

    def _drop_if_empty(self, document: DocumentRecord) -> None:
        is_needed = not all(map(self.tables.is_undone, (document.added_by, *document.lent_to)))
        if not (is_needed or any(self._members(DOCUMENT, document, ""))):
            self.tables.documents.put(document.id, None)
            self.tables.document_order.set(f"{document.prefix} {document.id}", present=False)
            counts = [*DOCUMENT_COUNTS, *(whole(each.name) for each in self.settings.stored_layers)]
            self.tables.progress.dropped.update(f"{name} {document.id}" for name in counts)


INSERTED = "}"
"""An inserted sentence's sort key is that of the one before, this, and a number that falls with
each upload, so that it comes before those inserted there earlier. Its own serial number follows."""


class DocumentWrite(CorpusWrite):
    """Makes and changes documents, and places new sentences in them."""

    def add_document(self, step: changes.AddDocument) -> DocumentRecord:
        serial = (self.tables.serials.get("documents") or 0) + 1
        self.tables.serials.put("documents", serial)
        prefix, number = f"{serial:0{PREFIX_DIGITS}x}", self.record.number
        document = DocumentRecord(**structs.asdict(step), prefix=prefix, added_by=number)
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
            self.backfill(Backfill(number, number))

    def place(self, document_id: str, after: str | None) -> tuple[str, str | None]:
        """Give a new sentence its sort key, at the document's end or after another, and an id."""
        document = self.tables.documents.get(document_id) or self.add_document(
            changes.AddDocument(
                id=document_id, name=document_id, stem=sentence_id_stem(document_id)
            )
        )
        number = document.serial + 1
        serial = f"{number:0{SERIAL_DIGITS}x}"
        anchor = self.entry(after) if after else None
        previous = anchor.sort_key if anchor else document.prefix + "0" * SERIAL_DIGITS
        if after is None or previous == f"{document.prefix}{document.tail:0{SERIAL_DIGITS}x}":
            sort_key, document = document.prefix + serial, structs.replace(document, tail=number)
        elif anchor and anchor.added_by == self.record.number and INSERTED in previous:
            sort_key = previous[:-SERIAL_DIGITS] + serial
        else:
            sort_key = f"{previous}{INSERTED}{16**SERIAL_DIGITS - number:x}{serial}"
        self.tables.documents.put(document_id, structs.replace(document, serial=number))
        return sort_key, document.stem and f"{document.stem}-{number}"


def uploads_that_taught(layer: str) -> str:
    """Name the count, among the sizes, of standing uploads that gave a layer training labels."""
    return f"all uploads:{layer}"


def backfill(tables: CorpusTables) -> bool:
    """Do a batch of the oldest backfill. False if there is none."""
    name = min((name for name, _ in tables.backfills.values()), default=None)
    if name is None:
        return False
    if (work := tables.backfills.get(name)) and (record := tables.records.get(str(work.cause))):
        write = CorpusWrite(tables, record)
        if work.copies:
            write.copy_labels(work.copies)
        else:
            write.backfill(work)
        write.finish()
        if write.item.retaught or write.item.touched:
            write.item.undoes = record.undoes
            tables.journal.append(write.item)
    return True


class ChangeWrite(DocumentWrite):
    """Takes the steps of a change."""

    @classmethod
    def apply(
        cls,
        tables: CorpusTables,
        change: Change,
        *,
        number: int | None = None,
        is_last: bool = True,
    ) -> int:
        """Apply a change or, with the `number` of one begun, a further batch of its steps."""
        record = tables.records.get(str(number)) if number else None
        if record is None:
            values = {name: getattr(change, name) for name in Provenance.__struct_fields__}
            record = ChangeRecord(number=number or tables.backend.next_number(), **values)
        actions = (str(step.__struct_config__.tag) for step in change.steps)
        record.actions = tuple(dict.fromkeys((*record.actions, *actions)))
        tables.records.put(str(record.number), record)
        write = cls(tables, record)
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

    def take_all(self, steps: tuple[Step, ...]) -> None:
        tables = self.tables
        copies = [step for step in steps if isinstance(step, changes.SetLabels) and step.copied]
        own = [s for s in steps if not (isinstance(s, changes.SetLabels) and s.copied)]
        tables.entries.load(s.id for s in own if isinstance(s, changes.Join | changes.SetLabels))
        tables.duplicates.load(s.sentence.key for s in steps if isinstance(s, changes.Add))
        # Undoing comes last, so that it removes no sentence that the other steps go on to label.
        for step in (step for step in own if not isinstance(step, changes.Undo)):
            self.take(step)
        if copies:
            self.copy_labels(copies)
        for undo in (step for step in own if isinstance(step, changes.Undo)):
            self.take(undo)

    def take(self, step: Step) -> None:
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
            case changes.SetLabels(entry_id, labels, is_suggestion=True):
                entry, item = self.entry(entry_id), self.suggestion(labels)
                self.touch(entry, structs.replace(entry, history=(*entry.history, item)))
            case changes.SetLabels(entry_id, labels):
                entry = self.entry(entry_id)
                item = self._counted_labelling(entry, labels)
                history = (*entry.history, structs.replace(item, replaces=step.replaces))
                if after := self.touch(entry, structs.replace(entry, history=history)):
                    self.notes.labelled(entry.sentence, after, labels)
            case changes.Reshape():
                self._reshape(step)
            case changes.Move(entry_id, role):
                self._amend(entry_id, Amendment(number, role=role))
                self.record.note = f"Set sentences aside as {role}"
            case changes.Remove(entry_id):
                self.notes.removed(self.entry(entry_id))
                self._amend(entry_id, Amendment(number, removed=True))
                self.tables.serials.put("removal", number)
            case changes.Drop(entry_id):
                entry = self.entry(entry_id)
                self._indexer.forget(entry)
                self.link(entry.added_by, SENTENCE, entry_id, present=False)
            case changes.Rename(layer, names):
                tags = self.tables.tags_so_far
                renames = (*tags.renames, Renaming(number, layer, names))
                self.tables.tag_history.put(ONLY, structs.replace(tags, renames=renames))
                self.item.renamed.append((names, False))
                self.notes.renamed(step)
                self.link(number, LABELS)
                self._backfill_later(number)
            case changes.Declare(layer, declared):
                tags = self.tables.tags_so_far
                declarations = (*tags.declarations, Declaration(number, layer, declared))
                self.tables.tag_history.put(ONLY, structs.replace(tags, declarations=declarations))
                where = "" if layer == self.settings.task else f" in {layer}"
                self.record.note = f"Declared {counted(len(declared), 'tag')}{where}"
            case changes.Withdraw(source):
                tags = self.tables.tags_so_far
                withdrawals = tags.withdrawals | {number: text_key(source)}
                self.tables.tag_history.put(ONLY, structs.replace(tags, withdrawals=withdrawals))
                self.record.note = f"Removed the suggestions of {cited(source)}"
                self.link(number, LABELS)
                self._backfill_later(number)
            case changes.Undo(undone):
                self._undo(undone)

    def touch(self, before: Entry | None, draft: Entry) -> Entry | None:
        """Save a sentence that this change has a part in."""
        if self.record.source == UPLOAD:
            self.link(self.record.number, DOCUMENT, draft.document)
        else:
            self.link(self.record.number, SENTENCE, draft.id)
        self.notes.touched(draft)
        return self.save(before, draft)

    def _amend(self, entry_id: str, amendment: Amendment) -> None:
        entry = self.entry(entry_id)
        self.touch(entry, structs.replace(entry, amendments=(*entry.amendments, amendment)))

    def _counted_labelling(self, entry: Entry, labels: LayerLabels) -> Labelling:
        record, tables = self.record, self.tables
        for name, given in labels.items():
            kind = kind_of(self.settings.layer(name))
            tags = set(map(kind.tag_in, filter(None, set(given.values())))) - {None}
            # A tag stays listed at 0, since an undo can bring it back for a rename to find.
            tables.tags.added.update({f"{name} {tag}": 0 for tag in tags})
            is_taught = tags and record.source == UPLOAD and entry.role == "train"
            if is_taught and name not in record.taught_layers:
                record.taught_layers.append(name)
                tables.sizes.added[uploads_that_taught(name)] += 1
        return self.labelling(labels)

    def _add(self, step: changes.Add) -> None:
        number, labels = self.record.number, given_labels(step.sentence, self.settings)
        sort_key, sent_id = self.place(step.document, step.after)
        sent_id = step.sentence.sent_id or sent_id
        sentence = only_details(replace(step.sentence, sent_id=sent_id))
        entry = Entry(
            *(step.id, sentence.key, sentence, step.role, step.document, sort_key),
            added_by=number,
            first_role=step.role,
            holders=(number,),
        )
        history = [
            structs.replace(item, labels=shared, copied=True)
            for other, words in step.inherits.items()
            for item in _heritage(self.entry(other))
            if (shared := moved(item.labels, words))
        ]
        history.sort(key=lambda item: item.change)
        self.relink(entry, {item.change for item in history})
        if guesses := step.sentence.suggestions:
            suggested = given_labels(replace(sentence, layers=guesses), self.settings)
            history.append(self.suggestion(suggested))
        if labels:
            history.append(self._counted_labelling(entry, labels))
        if after := self.touch(None, structs.replace(entry, history=tuple(history))):
            self.notes.labelled(sentence.unlabelled(), after, labels)

    def _join(self, step: changes.Join) -> None:
        entry = self.entry(step.id)
        draft = structs.replace(entry, holders=(*entry.holders, self.record.number))
        if step.details:
            amendment = Amendment(self.record.number, details=step.details)
            draft = structs.replace(draft, amendments=(*entry.amendments, amendment))
        self.touch(entry, draft)

    def _reshape(self, step: changes.Reshape) -> None:
        record, old = self.record, tuple(map(self.entry, step.old))
        record.replaced, record.made = old, tuple(piece.id for piece in step.new)
        record.origins = tuple(piece.origins for piece in step.new)
        for entry in old:
            self.replace(entry, None)
            if entry.document != old[0].document and (
                lender := self.tables.documents.get(entry.document)
            ):
                lender = structs.replace(lender, lent_to=(*lender.lent_to, record.number))
                self.tables.documents.put(lender.id, lender)
                self.link(record.number, DOCUMENT, lender.id)
            if earlier := entry.reshaped_by and self.tables.records.get(str(entry.reshaped_by)):
                earlier.built_on_by.append(record.number)
                self.tables.records.put(str(earlier.number), earlier)
        holders = {n for entry in old for n in entry.holders if not self.tables.is_undone(n)}
        for position, piece in enumerate(step.new):
            draft = structs.replace(
                old[0],
                id=piece.id,
                key=piece.sentence.key,
                sentence=piece.sentence,
                sort_key=old[0].sort_key + (str(position) if len(step.new) > 1 else ""),
                # With its uploads taken back, only its labels kept it, and it may now lose them.
                holders=tuple(sorted(holders or {record.number})),
                history=self._inherited(piece, old),
                amendments=tuple(a for a in old[0].amendments if a.details is None),
                original=None,
                reshaped_by=record.number,
            )
            self.relink(draft, draft.changes)
            self.touch(None, draft)
        self.notes.reshaped(old, step)

    def _inherited(self, piece: Piece, old: tuple[Entry, ...]) -> tuple[Labelling, ...]:
        """Give a reshaped sentence the history of each word that it took over."""
        places = {origin: word for word, origin in enumerate(piece.origins) if origin}
        history = []
        for part, entry in enumerate(old):
            for item in entry.history:
                labels: LayerLabels = {}
                for name, given in item.labels.items():
                    layer = self.settings.layer(name)
                    if kind_of(layer).refers_to_words:
                        kept = _renumbered(layer, given, part, piece, old)
                    else:
                        kept = {places[part, w]: given[w] for w in given if (part, w) in places}
                    if kept:
                        labels[name] = kept
                if labels:
                    history.append(structs.replace(item, labels=labels, copied=False))
        return tuple(sorted(history, key=lambda item: item.change))

    def relink(self, entry: Entry, numbers: set[int]) -> None:
        """Have earlier changes reach a new sentence."""
        for number in numbers:
            self.link(number, SENTENCE, entry.id)
            # Writing these anew makes a backfill that began without this sentence start again.
            self.tables.records.put(str(number), self.tables.records.get(str(number)))
            self.tables.documents.put(entry.document, self.tables.documents.get(entry.document))

    def _undo(self, number: int) -> None:
        tables, target = self.tables, self.tables.records.get(str(number))
        assert target is not None
        target.undone_by = self.record.number
        tables.records.put(str(number), target)
        self.item.undoes.append(number)
        self.notes.undid(target)
        tables.sizes.added.subtract(map(uploads_that_taught, target.taught_layers))
        if target.reference and tables.references.get(target.reference) == number:
            tables.references.put(target.reference, None)
        for entry in filter(None, map(tables.entries.get, target.made)):
            self.replace(entry, None)
        for entry in target.replaced:
            self.save(None, entry)
        if not {"rename", "declare", "withdraw"} & set(target.actions):
            self.backfill(Backfill(self.record.number, number))
            return
        history = self.tables.tags_so_far
        renames = tuple(
            r._replace(undone_by=self.record.number) if r.change == number else r
            for r in history.renames
        )
        declarations = tuple(item for item in history.declarations if item.change != number)
        withdrawals = {n: source for n, source in history.withdrawals.items() if n != number}
        tables.tag_history.put(ONLY, TagHistory(renames, declarations, withdrawals))
        self.item.renamed += [(r.names, True) for r in history.renames if r.change == number]
        if "withdraw" in target.actions:
            self.link(number, CORPUS)  # No index lists the sentences that had its suggestions.
        if {"rename", "withdraw"} & set(target.actions):
            self._backfill_later(number)

    def _backfill_later(self, target: int) -> None:
        """Begin once this commits, since only then can no answer arrive under the old names."""
        cause = self.record.number
        self.tables.backfills.put(f"{cause:010d} {target}", Backfill(cause, target))


def _heritage(entry: Entry) -> list[Labelling]:
    """List what a new sentence takes from one that it repeats or, if that is removed, replaces."""
    return [i for i in entry.history if not i.undone and (entry.removed or not i.is_suggestion)]


def _renumbered(
    layer: Layer, given: WordLabels, part: int, piece: Piece, old: Sequence[Entry]
) -> WordLabels:
    """Carry over the arcs that one labelling gave to one of the `old` sentences, and no others.

    Those that stand become what they are in the new tree. The rest become what they would have.
    """
    kind, states = kind_of(layer), []
    for entry in old:
        # Labellings keep the names that they were given with.
        column = current_labels(len(entry.sentence.forms), standing(entry), layer, TagHistory())
        states.append(entry.sentence.with_labels(layer.name, column))
    change, held = Rearrangement(list(states), piece.origins), states[part].labels(layer.name)
    own = (given.get(word, arc) for word, arc in enumerate(held))
    states[part] = states[part].with_labels(layer.name, own)
    present = kind.carry(layer, change)[0]
    otherwise = kind.carry(layer, Rearrangement(states, piece.origins))[0]
    stands: dict[int, bool] = {}
    for word, origin in enumerate(piece.origins):
        sources = [origin] if origin else change.replaced
        if said := [w for source, w in sources if source == part and w in given]:
            stands[word] = all(given[w] == held[w] for w in said)
    words = range(len(piece.origins))
    arcs = tuple((present if stands[w] else otherwise)[w] if w in stands else None for w in words)
    arcs = kind.repair(arcs, [stands.get(word, False) for word in words])
    return {word: arcs[word] for word in stands}
