"""Applies a change's steps to a corpus."""

from msgspec import structs

from geiton.corpus import Sentence
from geiton.server.ledger import changes, notes, resolving
from geiton.server.ledger.changes import UPLOAD, Change, Piece, Step, WordLabels
from geiton.server.ledger.entries import (
    LAYERS,
    Amendment,
    ChangeRecord,
    Entry,
    Labelling,
    Renaming,
    Sweep,
    TagHistory,
)
from geiton.server.ledger.placing import DocumentWrite
from geiton.server.ledger.tables import CorpusTables
from geiton.server.ledger.writing import DOCUMENT, LABELS, ONLY, SENTENCE, CorpusWrite

__all__ = ["ONLY", "TEACHING_UPLOADS", "apply", "settle"]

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
                self.record.note = f"Declared {notes.counted(len(declared), 'tag')}"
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
        shared = resolving.standing(self.entry(step.repeats)) if step.repeats else []
        history = [structs.replace(item, copied=True) for item in shared]
        self._relink(entry, {item.change for item in history})
        tags, lemmas = {}, {}
        if sentence.labelled or sentence.lemmas:
            tags, lemmas = (resolving.given_labels(sentence, layer) for layer in LAYERS)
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
