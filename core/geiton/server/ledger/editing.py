"""Plans people's labels and undos. Each function checks, then returns steps; none applies."""

from collections.abc import Mapping, Sequence

from geiton import labels
from geiton.corpus import Sentence
from geiton.errors import ConflictError, InvalidInputError, LimitError, NeedsConfirmationError
from geiton.runtime.limits import MAX_WORD_CHARACTERS, check_sentence
from geiton.server.ledger import resolving
from geiton.server.ledger.changes import (
    ADDED,
    ROLES,
    UPLOAD,
    Add,
    Role,
    SetLabels,
    Step,
    Undo,
    WordLabels,
    new_id,
)
from geiton.server.ledger.entries import LAYERS, ChangeRecord, Entry, Labelling, Layer, check_word
from geiton.server.ledger.notes import named, quoted
from geiton.server.ledger.state import Ledger

Given = Mapping[int, str | None]
MAX_BLOCKERS_NAMED = 3


def label_words(
    ledger: Ledger, entry_id: str, tags: Given, lemmas: Given | None = None
) -> list[Step]:
    """Label words of a sentence, and of its twins, so that the corpus gives them one answer."""
    entry, given = ledger.entry(entry_id), dict(lemmas or {})
    for word in (*tags, *given):
        check_word(entry, word)
    whole = _with_whole_spans(entry.sentence, tags) if ledger.entities else dict(tags)
    others = (twin.id for twin in ledger.twin_ids(entry.key, entry.role) if twin.id != entry.id)
    return [SetLabels(i, whole, given, copied=i != entry.id) for i in (entry.id, *others)]


def label_sentences(
    ledger: Ledger, sentences: Sequence[Sentence], role: Role | None = None, document: str = ADDED
) -> tuple[list[Step], list[str]]:
    """Record the labels of sentences that may be new. Also returns each sentence's id.

    Without a role, a sentence is labelled wherever the corpus has it; a new one is for training.
    """
    steps: list[Step] = []
    added: dict[str, str] = {}
    ids = []
    ledger.tables.twins.load(sentence.key for sentence in sentences)
    for sentence in sentences:
        check_sentence(sentence.forms)
        key = sentence.key
        tags, lemmas = (resolving.given_labels(sentence, layer) for layer in LAYERS)
        known = [t.id for own in ([role] if role else ROLES) for t in ledger.twin_ids(key, own, 1)]
        if known:
            steps += [
                s for i in known if tags or lemmas for s in label_words(ledger, i, tags, lemmas)
            ]
        elif key in added:
            steps += [SetLabels(added[key], tags, lemmas)] if tags or lemmas else []
        else:
            if ledger.entities:
                _with_whole_spans(sentence.unlabelled(), tags)
            added[key] = new_id()
            steps.append(
                Add(added[key], sentence, role or "train", _open_document(ledger, document))
            )
        ids.append(known[0] if known else added[key])
    return steps, ids


def check_lemma(lemma: str) -> str:
    """Give a lemma as it is stored, or refuse it."""
    if len(lemma) > MAX_WORD_CHARACTERS:
        raise LimitError("The length of a lemma", len(lemma), MAX_WORD_CHARACTERS, "Shorten it.")
    if not lemma.strip() or any(character < " " for character in lemma.strip()):
        raise InvalidInputError(f"The lemma {lemma!r} is empty, or holds a tab or line break.")
    return " ".join(lemma.split())


def last_labelling(entry: Entry, word: int, layer: Layer = "tags") -> Labelling | None:
    """Find the standing labelling that last spoke of a word's tag or lemma."""
    return next((i for i in reversed(resolving.standing(entry)) if word in i.of(layer)), None)


def check_unchanged(
    ledger: Ledger,
    entry_id: str,
    tags: Given | None = None,
    lemmas: Given | None = None,
    *,
    wanted: tuple[Given, Given] = ({}, {}),
) -> None:
    """Refuse a write that rests on labels which are no longer the words' own.

    A label that has meanwhile become the one `wanted` is no obstacle.
    """
    entry = ledger.entry(entry_id)
    for layer, seen, new in zip(LAYERS, (tags or {}, lemmas or {}), wanted, strict=True):
        for word, was in seen.items():
            check_word(entry, word)
            now = resolving.labels_of(entry.sentence, layer)[word]
            if now not in (was, new.get(word, was)):
                raise ConflictError(
                    f"The {layer[:-1]} of {quoted(entry.sentence.forms[word])} has changed from "
                    f"{was or 'none'} to {now or 'none'} since you saw it"
                    f"{_blame(entry, word, layer, now)}. Nothing was saved; look at it again."
                )


def warn_of_test_sentence(ledger: Ledger, sentence: Sentence) -> None:
    """Ask before labels given to a text change the test sentence that has its words."""
    for entry in ledger.fetch(t.id for t in ledger.twin_ids(sentence.key, "test", 1)).values():
        for layer in LAYERS:
            held = resolving.labels_of(entry.sentence, layer)
            for word, value in resolving.given_labels(sentence, layer).items():
                if value != held[word]:
                    raise NeedsConfirmationError(
                        f"This is a test sentence, in the document {entry.document}. Saving "
                        f"changes its gold {layer[:-1]} for {quoted(sentence.forms[word])} from "
                        f"{held[word] or 'none'} to {value}, and the model learns nothing from it."
                    )


def is_repeat(ledger: Ledger, steps: Sequence[Step], source: str, by: str | None) -> bool:
    """Tell whether the steps only say again what the same person last said of those words."""
    for step in (s for s in steps if not (isinstance(s, SetLabels) and s.copied)):
        if not isinstance(step, SetLabels) or (entry := ledger.entries.get(step.id)) is None:
            return False
        for layer in LAYERS:
            for word, value in getattr(step, layer).items():
                held = resolving.labels_of(entry.sentence, layer)[word]
                last = last_labelling(entry, word, layer)
                is_own = last is not None and (last.source, last.by) == (source, by)
                after = labels.overlay(held, value) if value and layer == "tags" else value
                if after != held or not (is_own or value is None):
                    return False
    return True


def undo(ledger: Ledger, number: int) -> list[Step]:
    """Undo a change. If it has been undone already, there is nothing to do."""
    record = ledger.record(number)
    if record.undone:
        return []
    if set(record.actions) == {"undo"}:
        raise ConflictError(f"Change {number} cannot be undone. Make the change you want anew.")
    if ledger.arrival and ledger.arrival.change == number:
        raise ConflictError(f"Upload {number} is still being imported. Cancel its job instead.")
    if blockers := _blockers(ledger, record):
        listed = "; ".join(named(ledger.record(n)) for n in blockers[:MAX_BLOCKERS_NAMED])
        rest = len(blockers) - MAX_BLOCKERS_NAMED
        raise ConflictError(
            f"The sentences of change {number} have changed since. First undo {listed}"
            f"{f'; and {rest} more' * (rest > 0)}."
        )
    if len(ledger.fetch(record.made)) < len(record.made):
        raise ConflictError(f"The sentences of change {number} are no longer in the corpus.")
    return [Undo(number)]


def _blockers(ledger: Ledger, record: ChangeRecord) -> list[int]:
    """List the standing changes that were built on a split or a join, newest first."""
    later = set(record.built_on_by)
    for piece in filter(None, map(ledger.tables.entries.get, record.made)):
        later.update(number for number in piece.changes if number > record.number)
        if document := ledger.tables.documents.get(piece.document):
            later.update(number for number, edit in document.edits if edit.removed)
    return sorted((n for n in later if not ledger.record(n).undone), reverse=True)


def _blame(entry: Entry, word: int, layer: Layer, now: str | None) -> str:
    last = last_labelling(entry, word, layer)
    if last is None or last.of(layer)[word] != now:
        return ", by an undo or a renaming"
    who = "an upload" if last.source == UPLOAD else last.by or "someone else"
    return f", by {who} in change {last.change}"


def _open_document(ledger: Ledger, name: str) -> str:
    """Choose the document for a sentence that came on its own, passing over removed ones."""
    document_id, number = name, 1
    while (document := ledger.tables.documents.get(document_id)) and document.removed:
        number += 1
        document_id = f"{name}-{number}"
    return document_id


def _with_whole_spans(sentence: Sentence, tags: Given) -> WordLabels:
    """Add the tags that keep the entities valid, or refuse those that cannot be."""
    given: WordLabels = dict(tags)
    after = [given.get(word, tag) for word, tag in enumerate(sentence.tags)]
    while stray := resolving.stray_continuations(after):
        word = stray[0]
        tag, before = str(after[word]), after[word - 1] if word else None
        if word in tags:
            follows = f"follows {before}" if word else "begins the sentence"
            raise InvalidInputError(
                f"{quoted(sentence.forms[word])} cannot be {tag}, since it {follows}. An entity "
                f"begins with B{tag[1:]}, and all its words have one type."
            )
        # An entity whose type changed takes its other words along; one cut short begins anew.
        is_retyped = before is not None and before[:2] in ("B-", "I-")
        given[word] = after[word] = f"I{str(before)[1:]}" if is_retyped else f"B{tag[1:]}"
    return given
