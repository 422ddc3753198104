"""What follows from a history: a sentence's current labels, and a summary of each change."""

import textwrap
from collections.abc import Sequence
from heapq import merge
from typing import Literal

from msgspec import structs

from geiton import labels
from geiton.document import Sentence
from geiton_server.corpus.changes import (
    UPLOAD,
    ChangeRecord,
    EditDocument,
    Entry,
    Labelling,
    Layer,
    Renaming,
    Reshape,
    WordEdit,
    WordLabels,
)

# Works out a sentence's current labels from its history.


def standing(entry: Entry) -> list[Labelling]:
    """List a sentence's labellings that have not been undone, oldest first."""
    return [item for item in entry.history if not item.undone]


def current_labels(
    length: int, history: Sequence[Labelling], layer: Layer, renames: Sequence[Renaming] = ()
) -> list[str | None]:
    """Replay the standing labellings of one layer. A file never overrules a person."""
    values: list[str | None] = [None] * length
    by_people: set[int] = set()
    in_files: WordLabels = {}
    combine = labels.overlay if layer == "tags" else lambda _, later: later
    events: Sequence[Labelling | Renaming] = history
    for event in merge(events, renames, key=lambda event: event.change) if renames else events:
        if isinstance(event, Renaming):
            values = [value and event.names.get(value, value) for value in values]
            continue
        given, uploaded = event.of(layer), event.source == UPLOAD
        for word, value in given.items():
            held = values[word]
            if uploaded and in_files.get(word) == value:
                continue  # It only seconds an earlier file, and undoes no renaming since.
            if uploaded and held and word in by_people:
                values[word] = combine(value, held)
            else:
                values[word] = value and combine(held, value)
        (in_files if uploaded else by_people).update(given)
    return values


def stray_continuations(tags: Sequence[str | None]) -> list[int]:
    """Find each `I-` that continues nothing. An unlabelled word may have begun anything."""
    return [
        word
        for word, (before, tag) in enumerate(zip(("O", *tags), tags, strict=False))
        if tag and tag[:2] == "I-" and before and before[1:] != tag[1:]
    ]


def as_valid_entities(tags: Sequence[str | None]) -> list[str | None]:
    """Let each stray `I-`, as an undo or a split can leave one, begin an entity."""
    stray = set(stray_continuations(tags))
    return [f"B{tag[1:]}" if tag and word in stray else tag for word, tag in enumerate(tags)]


def words_labelled_by_people(entry: Entry, layer: Layer = "tags") -> set[int]:
    return {word for item in standing(entry) if item.source != UPLOAD for word in item.of(layer)}


def as_taught(entries: Sequence[Entry]) -> list[Sentence]:
    """Give the sentences that a tagger should learn from.

    A person's label on one copy of a sentence decides for copies uploaded since, and a repeat that
    only shares another's labels is left out, so that one answer is not learned many times.
    """
    copies: dict[str, list[Entry]] = {}
    for entry in entries:
        copies.setdefault(entry.key, []).append(entry)
    taught: dict[str, Sentence] = {}
    for group in copies.values():
        if len(group) == 1:
            taught[group[0].id] = group[0].sentence
            continue
        tags, lemmas = _decided(group, "tags"), _decided(group, "lemmas")
        own = [e for e in group if any(not item.copied for item in standing(e))]
        for entry in own or [max(group, key=lambda e: len(standing(e)))]:
            old = entry.sentence
            new = structs.replace(old, tags=tuple(tags.get(w, t) for w, t in enumerate(old.tags)))
            taught[entry.id] = new.with_lemmas(
                lemmas.get(word, lemma) for word, lemma in enumerate(old.word_lemmas)
            )
    return [taught[entry.id] for entry in entries if entry.id in taught]


def _decided(group: Sequence[Entry], layer: Layer) -> WordLabels:
    return {
        word: labels_of(entry.sentence, layer)[word]
        for entry in group
        for word in words_labelled_by_people(entry, layer)
    }


def labels_of(sentence: Sentence, layer: Layer) -> tuple[str | None, ...]:
    return sentence.tags if layer == "tags" else sentence.word_lemmas


def given_labels(sentence: Sentence, layer: Layer) -> WordLabels:
    return {word: value for word, value in enumerate(labels_of(sentence, layer)) if value}


# Puts in a change's record what it did, in the terms that a history shows.


MAX_LISTED = 20
"""The most edits, and documents, that a record lists. Its counts are of all."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(text: str, width: int = 60) -> str:
    short = textwrap.shorten(text, width, placeholder="…")
    return f"“{short if len(short) > 1 or len(text) < 2 else text[:width]}”"


def summary(record: ChangeRecord) -> str:
    """Say in one sentence what a change did."""
    if record.source == UPLOAD:
        return f"Uploaded {record.name or 'a file'}: {counted(record.sentences, 'sentence')}."
    if record.note:
        return f"{record.note}."
    if not record.edits:
        return f"Added {counted(record.sentences, 'sentence')}."
    first = record.edits[0]
    where = f"in {quoted(first.text)}"
    if record.words > 1:
        where = where if record.sentences == 1 else f"in {record.sentences:,} sentences"
        return f"Labelled {record.words:,} words {where}."
    said = "; ".join(
        f"{edit.field} {edit.new} confirmed"
        if edit.old == edit.new
        else f"{edit.field} {edit.old or 'none'} → {edit.new or 'none'}"
        for edit in record.edits
    )
    return f"{quoted(first.form)} {where}: {said}."


def named(record: ChangeRecord) -> str:
    """Refer to a change, for a message."""
    by = f" by {record.by}" if record.by else ""
    return f"change {record.number}{by} ({summary(record).removesuffix('.')})"


class ChangeNotes:
    def __init__(self, record: ChangeRecord) -> None:
        self._record = record
        self._seen: set[str] = set()

    def touched(self, entry: Entry) -> None:
        if entry.id not in self._seen:
            self._seen.add(entry.id)
            self._record.sentences += 1
            self._record.words += len(entry.sentence.forms) * (self._record.source == UPLOAD)
            self.in_document(entry.document)

    def in_document(self, document: str) -> None:
        listed = self._record.documents
        if len(listed) < MAX_LISTED and document not in listed:
            listed.append(document)

    def labelled(self, old: Sentence, entry: Entry, tags: WordLabels, lemmas: WordLabels) -> None:
        record, new = self._record, entry.sentence
        if record.source == UPLOAD:
            return
        record.words += len(tags.keys() | lemmas.keys())
        given: list[tuple[int, Literal["tag", "lemma"], str | None, str | None]]
        given = [(word, "tag", old.tags[word], new.tags[word]) for word in tags]
        given += [(word, "lemma", old.word_lemmas[word], new.word_lemmas[word]) for word in lemmas]
        # What changed is listed before what was only confirmed.
        given.sort(key=lambda item: (item[2] == item[3], item[0]))
        text = new.text if len(new.text) <= 200 else f"{new.text[:199]}…"
        record.edits += [
            WordEdit(entry.id, new.sent_id, text, word, new.forms[word], field, before, after)
            for word, field, before, after in given[: MAX_LISTED - len(record.edits)]
        ]

    def removed(self, entry: Entry) -> None:
        self._record.note = f"Removed the sentence {quoted(entry.sentence.text)}"
        self._record.words += len(entry.sentence.forms)

    def renamed(self, names: dict[str, str]) -> None:
        old, new = min(names.items(), key=lambda pair: len(pair[0]))
        others = f", and {counted(len(names) - 1, 'other tag')} likewise" * (len(names) > 1)
        self._record.note = f"Renamed {old} to {new}{others}"

    def edited(self, step: EditDocument, sentences: int, words: int) -> None:
        record = self._record
        self.in_document(step.id)
        record.sentences += sentences
        record.words += words
        done = [f"set {', '.join(step.metadata)}"] if step.metadata else []
        done += [f"given the role {step.role}"] if step.role else []
        done += [] if step.finished is None else [f"marked {'un' * (not step.finished)}finished"]
        done += ["removed"] * step.removed
        record.note = f"Document {step.id}: {'; '.join(done)}"

    def reshaped(self, old: Sequence[Entry], step: Reshape) -> None:
        first = step.new[0]
        if len(old) > 1:
            texts = " and ".join(quoted(entry.sentence.text) for entry in old)
            self._record.note = f"Joined {texts}"
        elif len(step.new) > 1:
            start = step.new[1].sentence.forms[0]
            self._record.note = f"Split {quoted(old[0].sentence.text)} before {quoted(start)}"
        else:
            kept = {origin[1] for origin in first.origins if origin}
            gone = [form for word, form in enumerate(old[0].sentence.forms) if word not in kept]
            new = [f for f, at in zip(first.sentence.forms, first.origins, strict=True) if not at]
            self._record.words = len(new)
            self._record.note = (
                f"Made {' + '.join(map(quoted, new))} of {' + '.join(map(quoted, gone))} "
                f"in {quoted(first.sentence.text)}"
            )

    def undid(self, target: ChangeRecord) -> None:
        record = self._record
        record.undoes.append(target.number)
        if record.actions != ("undo",):
            return
        record.sentences += target.sentences
        record.words += target.words
        for document in target.documents:
            self.in_document(document)
        several = len(record.undoes) > 1
        record.note = f"Undid {f'{len(record.undoes):,} changes' if several else named(target)}"
