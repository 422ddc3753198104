"""What follows from a history: a sentence's current labels, and a summary of each change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from heapq import merge

from msgspec import structs

from geiton.document import SYNTAX, Labels, Sentence
from geiton.errors import cited, counted
from geiton.layers import Rearrangement, WordLabels, kind_of, renamed_label
from geiton.results import field_of
from geiton.settings import BUILT_IN_LAYERS, Layer, Settings
from geiton.trees import ROOT, parse_arc
from geiton_server.corpus import details
from geiton_server.corpus.changes import (
    COLLECT,
    REVIEW,
    UPLOAD,
    ChangeRecord,
    EditDocument,
    Entry,
    Labelling,
    LayerLabels,
    Rename,
    Renaming,
    Reshape,
    SuggestedLabels,
    TagHistory,
    WordEdit,
)
from geiton_server.corpus.indexes import text_key
from geiton_server.corpus.tables import CorpusTables


def standing(entry: Entry) -> list[Labelling]:
    """List a sentence's labellings that count, oldest first: neither undone nor suggestions."""
    return [item for item in entry.history if not (item.undone or item.is_suggestion)]


def standing_suggestions(entry: Entry, tags: TagHistory) -> list[Labelling]:
    """List a sentence's suggestions, but for those that were undone or whose source was removed."""

    def is_withdrawn(item: Labelling) -> bool:
        later = [source for change, source in tags.withdrawals.items() if change > item.change]
        return bool(later) and text_key(item.suggested_by or item.source) in later

    return [i for i in entry.history if i.is_suggestion and not (i.undone or is_withdrawn(i))]


def resolved(entry: Entry, tables: CorpusTables, hidden: int | None = None) -> Entry | None:
    """Work a sentence out from the changes that stand. None if nothing holds it any longer.

    The change `hidden` counts as undone.
    """
    entry = _without_undone(entry, tables, hidden)
    if not entry.holders and all(item.copied for item in standing(entry)):
        return None
    document = tables.documents.get(entry.document)
    edits = [
        (number, edit)
        for number, edit in (document.edits if document else ())
        if not (number == hidden or tables.is_undone(number))
    ]
    moves = [(a.change, a.role) for a in entry.amendments if a.role]
    moves += [(n, edit.role) for n, edit in edits if edit.role and n > entry.added_by]
    return structs.replace(
        entry,
        role=max(moves)[1] if moves else entry.first_role,
        removed=any(a.removed for a in entry.amendments) or any(e.removed for _, e in edits),
    )


def _without_undone(entry: Entry, tables: CorpusTables, hidden: int | None) -> Entry:
    """Take out of a sentence the labels and details of the changes that have been undone."""
    undone = {number for number in entry.changes if number == hidden or tables.is_undone(number)}
    if undone:
        withdrawn = undone.intersection(entry.holders)
        entry = structs.replace(
            entry,
            holders=tuple(number for number in entry.holders if number not in undone),
            history=tuple(structs.replace(i, undone=i.change in undone) for i in entry.history),
            amendments=tuple(a for a in entry.amendments if a.change not in undone),
        )
        if withdrawn:
            entry = structs.replace(entry, original=_first_state(entry, tables, hidden))
    return with_current_sentence(entry, tables.settings, tables.tags_so_far)


def _first_state(entry: Entry, tables: CorpusTables, hidden: int | None) -> Sentence:
    """Give a sentence as it first came, less the columns of an upload that is taken back."""
    first = entry.original or entry.sentence
    if not entry.reshaped_by:
        # A later upload that has no details of its own had all the same ones.
        detailed = {amendment.change for amendment in entry.amendments if amendment.details}
        return replace(first, extras=None) if detailed.issuperset(entry.holders) else first
    record = tables.records.get(str(entry.reshaped_by))
    if record is None or not record.origins:
        return first
    before = [each.sentence for each in record.replaced]
    after = [_without_undone(each, tables, hidden).sentence for each in record.replaced]
    origins = record.origins[record.made.index(entry.id)]
    return details.carried_again(first, before, Rearrangement(after, origins), tables.settings)


def with_current_sentence(entry: Entry, settings: Settings, tags: TagHistory) -> Entry:
    """Work an entry's sentence out anew, from its first state, later details and its history."""
    later = [amendment.details for amendment in entry.amendments if amendment.details]
    original, history = entry.original or entry.sentence, standing(entry)
    sentence = reduce(lambda old, new: details.enriched(old, new, settings), later, original)
    layers = {
        name: current_labels(len(sentence.forms), history, settings.layer(name), tags)
        for name in dict.fromkeys(name for item in history for name in item.labels)
    }
    sentence = replace(sentence, layers=layers, main=settings.task, role=None)
    fitted = details.fitted_to_tree(sentence, [original, *later])
    is_changed = later or fitted is not sentence
    return structs.replace(
        entry,
        sentence=fitted,
        original=details.only_details(original) if is_changed else None,
        suggestions=_current_suggestions(entry, settings, tags),
    )


def _current_suggestions(
    entry: Entry, settings: Settings, tags: TagHistory
) -> tuple[SuggestedLabels, ...]:
    """Replay each source's uploads apart, so that a later one replaces only that source's."""
    given: dict[tuple[str, str], list[Labelling]] = {}
    for item in standing_suggestions(entry, tags):
        for layer in filter(item.of, item.labels):
            given.setdefault((item.suggested_by or item.source, layer), []).append(item)
    length = len(entry.sentence.forms)
    return tuple(
        SuggestedLabels(source, layer, current_labels(length, items, settings.layer(layer), tags))
        for (source, layer), items in given.items()
    )


def current_labels(
    length: int, history: Sequence[Labelling], layer: Layer, tags: TagHistory
) -> Labels:
    """Replay labellings and renames in one layer. A file never overrules a person."""
    kind = kind_of(layer)
    values: list[str | None] = [None] * length
    ranks = [0] * length
    by_people: set[int] = set()
    in_files: WordLabels = {}
    events: Iterable[Labelling | Renaming] = history
    if renames := tags.standing_renames(layer.name):
        events = merge(events, renames, key=lambda event: event.change)
    for rank, event in enumerate(events, -len(history) - len(renames)):
        if isinstance(event, Renaming):
            values = [value and renamed_label(layer.name, value, event.names) for value in values]
            continue
        given, uploaded = event.of(layer.name), event.source == UPLOAD
        for word, value in given.items():
            held = values[word]
            is_overruled = uploaded and held and word in by_people
            if not is_overruled:  # People's labels rank above the files', and later above earlier.
                ranks[word] = rank if uploaded else rank + len(history) + len(renames)
            if uploaded and in_files.get(word) == value:
                continue  # It only repeats an earlier file, and must not undo a renaming since.
            if is_overruled and value and held:
                values[word] = kind.combine(value, held)
            else:
                kept = None if event.replaces else held
                values[word] = kind.combine(kept, value) if value and kept else value
        (in_files if uploaded else by_people).update(given)
    return kind.repair(tuple(values), ranks)


def given_labels(sentence: Sentence, settings: Settings) -> LayerLabels:
    """Give what a sentence that has come from outside says of its words, in each layer."""
    return {
        settings.layer(name).name: {word: label for word, label in enumerate(column) if label}
        for name, column in sentence.layers.items()
    }


def moved(labels: LayerLabels, words: Mapping[int, int], *, with_root: bool = True) -> LayerLabels:
    """Give labels to the words that `words` maps theirs to. An arc needs its head mapped too."""
    heads = {old + 1: new + 1 for old, new in words.items()} | ({ROOT: ROOT} if with_root else {})
    kept: LayerLabels = {}
    for name, given in labels.items():
        for word, label in given.items():
            if label and name == SYNTAX:
                head, relation = parse_arc(label)
                if head not in heads:
                    continue
                label = f"{heads[head]}:{relation}"
            if word in words:
                kept.setdefault(name, {})[words[word]] = label
    return kept


def words_labelled_by_people(entry: Entry, layer: str) -> set[int]:
    return {word for item in standing(entry) if item.source != UPLOAD for word in item.of(layer)}


def confirmed_words(entry: Entry, layer: str) -> set[int]:
    """Find the words whose label a person has reviewed, or has given a second time."""
    said: WordLabels = {}
    confirmed: set[int] = set()
    for item in standing(entry):
        given = item.of(layer)
        if item.source != UPLOAD:
            confirmed -= given.keys()
            confirmed |= {w for w in given if item.source == REVIEW or said.get(w) == given[w]}
        said.update(given)
    return confirmed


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
        decided = _decided_by_people(group)
        own = [e for e in group if any(not item.copied for item in standing(e))]
        for entry in own or [max(group, key=lambda e: len(standing(e)))]:
            sentence = entry.sentence
            for layer, given in decided.items():
                column = tuple(given.get(w, held) for w, held in enumerate(sentence.labels(layer)))
                if layer == SYNTAX:
                    ranks = [word + 1 if word in given else 0 for word in range(len(column))]
                    column = kind_of(BUILT_IN_LAYERS[SYNTAX]).repair(column, ranks)
                sentence = sentence.with_labels(layer, column)
            taught[entry.id] = sentence
    return [taught[entry.id] for entry in entries if entry.id in taught]


def _decided_by_people(group: Sequence[Entry]) -> LayerLabels:
    decided: LayerLabels = {}
    for entry in group:
        for item in (item for item in standing(entry) if item.source != UPLOAD):
            for layer, given in item.labels.items():
                present = entry.sentence.labels(layer)
                decided.setdefault(layer, {}).update({word: present[word] for word in given})
    return decided


def word_field(layer: str, settings: Settings) -> str:
    """Name a layer's label as a word's field does, and so as messages do."""
    return "tag" if layer == settings.task else field_of(layer)


# A change's record, which says what it did in the terms that a history shows.

MAX_LISTED = 20
"""The most edits, and documents, that a record lists. Its counts are of all."""


def summary(record: ChangeRecord) -> str:
    """Say in one sentence what a change did."""
    if record.source == UPLOAD:
        return f"Uploaded {record.name or 'a file'}: {counted(record.sentences, 'sentence')}."
    if record.source == COLLECT:
        return f"Collected {counted(record.sentences, 'sentence')} from live traffic."
    if record.note:
        return f"{record.note}."
    if not record.edits:
        return f"Added {counted(record.sentences, 'sentence')}."
    first = record.edits[0]
    where = f"in {cited(first.text)}"
    if record.words > 1:
        where = where if record.sentences == 1 else f"in {record.sentences:,} sentences"
        return f"Labelled {record.words:,} words {where}."
    said = "; ".join(
        f"{edit.field} {edit.new} confirmed"
        if edit.old == edit.new
        else f"{edit.field} {edit.old or 'none'} → {edit.new or 'none'}"
        for edit in record.edits
    )
    return f"{cited(first.form)} {where}: {said}."


def named(record: ChangeRecord) -> str:
    """Refer to a change, for a message."""
    by = f" by {record.by}" if record.by else ""
    return f"change {record.number}{by} ({summary(record).removesuffix('.')})"


class ChangeNotes:
    """Notes in a change's record what its steps do."""

    def __init__(self, record: ChangeRecord, settings: Settings) -> None:
        self._record, self._settings = record, settings
        self._seen: set[str] = set()

    def touched(self, entry: Entry) -> None:
        if entry.id not in self._seen:
            self._seen.add(entry.id)
            self._record.sentences += 1
            if self._record.source == UPLOAD:
                self._record.words += len(entry.sentence.forms)
            self.in_document(entry.document)

    def in_document(self, document: str) -> None:
        listed = self._record.documents
        if len(listed) < MAX_LISTED and document not in listed:
            listed.append(document)

    def labelled(self, old: Sentence, entry: Entry, labels: LayerLabels) -> None:
        record, new = self._record, entry.sentence
        if record.source == UPLOAD:
            return
        record.words += len({word for given in labels.values() for word in given})
        text = new.text if len(new.text) <= 200 else f"{new.text[:199]}…"
        edits = [
            WordEdit(
                *(entry.id, new.sent_id, text, word, new.forms[word]),
                layer=layer,
                field=word_field(layer, self._settings),
                old=old.labels(layer)[word],
                new=new.labels(layer)[word],
            )
            for layer, given in labels.items()
            for word in given
        ]
        # What changed is listed before what was only confirmed.
        edits.sort(key=lambda edit: (edit.old == edit.new, edit.word))
        record.edits += edits[: MAX_LISTED - len(record.edits)]

    def removed(self, entry: Entry) -> None:
        self._record.note = f"Removed the sentence {cited(entry.sentence.text)}"
        self._record.words += len(entry.sentence.forms)

    def renamed(self, step: Rename) -> None:
        old, new = min(step.tags.items(), key=lambda pair: len(pair[0]))
        note = f"Renamed {old} to {new}"
        if step.layer != self._settings.task:
            note += f" in {step.layer}"
        if others := len(step.tags) - 1:
            note += f", and {counted(others, 'other tag')} likewise"
        self._record.note = note

    def edited(self, step: EditDocument, sentences: int, words: int) -> None:
        record = self._record
        self.in_document(step.id)
        record.sentences += sentences
        record.words += words
        done = [f"set {', '.join(step.metadata)}"] if step.metadata else []
        done += [f"given the role {step.role}"] if step.role else []
        if step.finished is not None:
            done.append("marked finished" if step.finished else "marked unfinished")
        if step.removed:
            done.append("removed")
        record.note = f"Document {step.id}: {'; '.join(done)}"

    def reshaped(self, old: Sequence[Entry], step: Reshape) -> None:
        first = step.new[0]
        if len(old) > 1:
            texts = " and ".join(cited(entry.sentence.text) for entry in old)
            self._record.note = f"Joined {texts}"
        elif len(step.new) > 1:
            start = step.new[1].sentence.forms[0]
            self._record.note = f"Split {cited(old[0].sentence.text)} before {cited(start)}"
        else:
            kept = {origin[1] for origin in first.origins if origin}
            gone = [form for word, form in enumerate(old[0].sentence.forms) if word not in kept]
            new = [f for f, at in zip(first.sentence.forms, first.origins, strict=True) if not at]
            self._record.words = len(new)
            self._record.note = (
                f"Made {' + '.join(map(cited, new))} of {' + '.join(map(cited, gone))} "
                f"in {cited(first.sentence.text)}"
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
