"""Works out a sentence's current labels from its history."""

from collections.abc import Sequence
from heapq import merge

from msgspec import structs

from geiton import labels
from geiton.corpus import Sentence
from geiton.server.ledger.changes import UPLOAD, WordLabels
from geiton.server.ledger.entries import Entry, Labelling, Layer, Renaming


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
