"""The present state of a corpus, worked out from its changes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import merge

from msgspec import structs

from geiton import labels
from geiton.corpus import Sentence
from geiton.errors import NotFoundError
from geiton.server.ledger import changes
from geiton.server.ledger.changes import UPLOAD, Change, Role, Step
from geiton.server.ledger.entries import ChangeRecord, Entry, Labelling, inherit


class Ledger:
    """A corpus at one revision. Steps are checked when they are planned, so applying is sure."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.records: list[ChangeRecord] = []
        self.references: dict[str, int] = {}
        self.tag_counts: Counter[str] = Counter()
        self.sizes: Counter[tuple[Role, str]] = Counter()
        self._by_key: dict[str, list[str]] = {}
        self._renames: list[tuple[int, dict[str, str]]] = []
        self._declarations: list[tuple[int, tuple[str, ...]]] = []

    @property
    def revision(self) -> int:
        return len(self.records)

    @property
    def training_labels(self) -> int:
        return self.sizes["train", "labelled"] + self.sizes["train", "partial"]

    def entry(self, entry_id: str) -> Entry:
        if entry_id not in self.entries:
            raise NotFoundError(
                f"The corpus has no sentence {entry_id!r}; it may have been split, merged or "
                "taken back. Search the corpus for its words."
            )
        return self.entries[entry_id]

    def record(self, number: int) -> ChangeRecord:
        if not 1 <= number <= self.revision:
            raise NotFoundError(f"The corpus has no change {number}; it has {self.revision}.")
        return self.records[number - 1]

    def twins(self, key: str, role: Role) -> list[Entry]:
        """Find the sentences of one role that have the same words."""
        found = (self.entries[entry_id] for entry_id in self._by_key.get(key, ()))
        return [entry for entry in found if entry.role == role]

    def in_role(self, role: Role) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.role == role]

    def sentences(self, role: Role) -> list[Sentence]:
        return self._as_taught(self.in_role(role))

    def labelled_by_people(self, entry: Entry) -> set[int]:
        given = (tags for n, tags in self.standing(entry) if self.record(n).source != UPLOAD)
        return {word for tags in given for word in tags}

    def standing(self, entry: Entry) -> list[Labelling]:
        """List a sentence's labellings that have not been undone, oldest first."""
        return [item for item in entry.history if not self.record(item[0]).undone]

    def tags_after_upload(self, entry: Entry, tags: dict[int, str | None]) -> list[str | None]:
        """Foresee a sentence's labels if the next change were an upload of these."""
        history = [*self.standing(entry), (self.revision + 1, tags)]
        return self._current_tags(len(entry.sentence.forms), history)

    def declared_tags(self) -> tuple[str, ...]:
        standing = [item for item in self._declarations if not self.record(item[0]).undone]
        if not standing:
            return ()
        declared_at, tags = standing[-1]
        for _, names in self._standing_renames(after=declared_at):
            tags = tuple(dict.fromkeys(names.get(tag, tag) for tag in tags))
        return tags

    def corrections_since(self, revision: int) -> list[list[Sentence]]:
        """Give each training sentence that people changed since then, grouped with its twins.

        A sentence that has left the corpus comes unlabelled, which takes it out of a memory.
        """
        changed: dict[str, tuple[str, ...]] = {}
        for record in self.records[revision:]:
            changed.update(record.retaught)
        return [
            self._as_taught(self.twins(key, "train")) or [Sentence.of(forms)]
            for key, forms in changed.items()
        ]

    def labels_since(self, revision: int) -> int:
        """Count the training labels that people have changed since then."""
        return sum(r.labels_changed for r in self.records[revision:] if r.source != UPLOAD)

    def apply(self, change: Change) -> None:
        actions = dict.fromkeys(str(step.__struct_config__.tag) for step in change.steps)
        record = ChangeRecord(
            self.revision + 1,
            *(change.source, change.by, change.at, change.name, change.reference, change.digest),
            actions=tuple(actions),
        )
        self.records.append(record)
        # Undoing comes last, so that it removes no sentence that the other steps go on to label.
        for step in sorted(change.steps, key=lambda step: isinstance(step, changes.Undo)):
            self._take(step, record)
        if change.reference is not None:
            self.references[change.reference] = record.number

    def _as_taught(self, entries: list[Entry]) -> list[Sentence]:
        """Let a person's label on one copy of a sentence decide for copies uploaded since."""
        decided: dict[str, dict[int, str | None]] = {}
        for entry in entries:
            if len(self._by_key[entry.key]) > 1:
                tags = {word: entry.sentence.tags[word] for word in self.labelled_by_people(entry)}
                decided.setdefault(entry.key, {}).update(tags)
        return [
            e.sentence.with_tags(decided[e.key].get(w, t) for w, t in enumerate(e.sentence.tags))
            if e.key in decided
            else e.sentence
            for e in entries
        ]

    def _take(self, step: Step, record: ChangeRecord) -> None:
        match step:
            case changes.Add(entry_id, sentence, role):
                given: dict[int, str | None] = {i: t for i, t in enumerate(sentence.tags) if t}
                history = ((record.number, given),) if given else ()
                self._put(Entry(entry_id, sentence.key, sentence, role, (record.number,), history))
                record.entries.add(entry_id)
                record.teaches |= bool(given) and role == "train"
            case changes.Join(entry_id, details):
                self._join(self.entries[entry_id], details, record)
            case changes.SetLabels(entry_id, tags):
                entry = self.entries[entry_id]
                self._refresh(
                    structs.replace(entry, history=(*entry.history, (record.number, tags)))
                )
                record.entries.add(entry_id)
                record.teaches |= entry.role == "train"
            case changes.Reshape(old_ids, pieces):
                record.replaced = tuple(self.entries[entry_id] for entry_id in old_ids)
                holders = {number for entry in record.replaced for number in entry.holders}
                standing = {number for number in holders if not self.record(number).undone}
                # With its uploads taken back, only its labels kept it, and it may now lose them.
                holders = holders if standing else {record.number}
                self._swap(old_ids, [inherit(piece, record.replaced, holders) for piece in pieces])
                record.made = tuple(piece.id for piece in pieces)
            case changes.Move(entry_id, role):
                self._put(structs.replace(self.entries[entry_id], role=role))
                record.entries.add(entry_id)
            case changes.Rename(names):
                self._renames.append((record.number, names))
                self._refresh_all(self.entries)
            case changes.Declare(declared):
                self._declarations.append((record.number, declared))
            case changes.Undo(number):
                self._undo(self.record(number))

    def _join(self, entry: Entry, details: Sentence | None, record: ChangeRecord) -> None:
        entry = structs.replace(entry, holders=(*entry.holders, record.number))
        if details is not None:
            entry = structs.replace(entry, sentence=details.with_tags(entry.sentence.tags))
            self.entries[entry.id] = self.entries.pop(entry.id)  # It takes its place in the file.
        self._put(entry)
        record.entries.add(entry.id)

    def _undo(self, record: ChangeRecord) -> None:
        record.undone = True
        if record.reference and self.references.get(record.reference) == record.number:
            del self.references[record.reference]
        if record.replaced:
            self._swap(record.made, record.replaced)
        elif "move" in record.actions:  # Sentences only ever move out of the pool.
            for entry_id in sorted(record.entries & self.entries.keys()):
                self._put(structs.replace(self.entries[entry_id], role="train"))
        else:
            self._refresh_all(self.entries if "rename" in record.actions else record.entries)

    def _swap(self, old_ids: Iterable[str], new: Iterable[Entry]) -> None:
        """Put `new` where the first of the old sentences stood."""
        order, leaving, arriving = list(self.entries), list(old_ids), list(new)
        for entry_id in leaving:
            self._drop(entry_id)
        for entry in arriving:
            self._refresh(entry)
            for number in (*entry.holders, *(number for number, _ in entry.history)):
                self.record(number).entries.add(entry.id)
        place = order.index(leaving[0])
        order[place:place] = [entry.id for entry in arriving]
        self.entries = {i: self.entries[i] for i in order if i in self.entries}

    def _refresh_all(self, entry_ids: Iterable[str]) -> None:
        for entry_id in sorted(entry_ids):
            if entry_id in self.entries:
                self._refresh(self.entries[entry_id])

    def _refresh(self, entry: Entry) -> None:
        """Work out a sentence's labels from its history, and whether it still belongs here."""
        standing = self.standing(entry)
        if standing or not all(self.record(number).undone for number in entry.holders):
            tags = self._current_tags(len(entry.sentence.forms), standing)
            self._put(structs.replace(entry, sentence=entry.sentence.with_tags(tags)))
        elif entry.id in self.entries:
            self._drop(entry.id)

    def _current_tags(self, length: int, standing: list[Labelling]) -> list[str | None]:
        tags: list[str | None] = [None] * length
        by_people: set[int] = set()
        in_files: dict[int, str | None] = {}
        renames = dict(self._standing_renames(after=0))
        for number, given in merge(standing, ((n, {}) for n in renames), key=lambda item: item[0]):
            if number in renames:
                tags = [tag and renames[number].get(tag, tag) for tag in tags]
            uploaded = number > self.revision or self.record(number).source == UPLOAD
            for word, tag in given.items():
                held = tags[word]
                if uploaded and in_files.get(word) == tag:
                    continue  # It only seconds an earlier file, and undoes no renaming since.
                if uploaded and held and word in by_people:
                    tags[word] = labels.overlay(tag, held)  # A file never overrules a person.
                else:
                    tags[word] = tag and labels.overlay(held, tag)
            (in_files if uploaded else by_people).update(given)
        return tags

    def _standing_renames(self, after: int) -> Iterator[tuple[int, dict[str, str]]]:
        return (r for r in self._renames if r[0] > after and not self.record(r[0]).undone)

    def _put(self, entry: Entry) -> None:
        before = self.entries.get(entry.id)
        if before is None:
            self._by_key.setdefault(entry.key, []).append(entry.id)
        self.entries[entry.id] = entry
        self._account(before, entry)

    def _drop(self, entry_id: str) -> None:
        entry = self.entries.pop(entry_id)
        self._by_key[entry.key].remove(entry_id)
        self._account(entry, None)

    def _account(self, before: Entry | None, after: Entry | None) -> None:
        """Keep the counts true, and note what a tagger's memory would have to change."""
        for entry, sign in ((before, -1), (after, 1)):
            if entry is not None:
                self._count(entry, sign)
        either = before or after
        assert either is not None
        nothing = (None,) * len(either.sentence.forms)
        old, new = (
            e.sentence.tags if e and e.role == "train" else nothing for e in (before, after)
        )
        if old != new:
            record = self.records[-1]
            record.labels_changed += sum(a != b for a, b in zip(old, new, strict=True))
            if record.source != UPLOAD:
                record.retaught[either.key] = either.sentence.forms

    def _count(self, entry: Entry, sign: int) -> None:
        self.sizes[entry.role, "sentences"] += sign
        self.sizes[entry.role, "words"] += sign * len(entry.sentence.forms)
        for tag in filter(None, entry.sentence.tags):
            self.sizes[entry.role, "labelled" if labels.is_whole(tag) else "partial"] += sign
            self.tag_counts[tag] += sign
            if not self.tag_counts[tag]:
                del self.tag_counts[tag]
