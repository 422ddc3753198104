"""Planning people's edits: labels, undos, splits and joins. Each function checks; none applies."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, count

from msgspec import structs

from geiton.document import SYNTAX, Role, Sentence, Span
from geiton.entities import OUTSIDE
from geiton.errors import (
    ConflictError,
    InvalidInputError,
    NeedsConfirmationError,
    cited,
)
from geiton.formats.drafts import NEWPAR, comments_of, is_heading
from geiton.labels import NOTHING
from geiton.layers import Rearrangement, kind_of
from geiton.limits import check_sentence, check_size
from geiton.settings import Settings
from geiton.text.tokenizer import cleaning
from geiton_server.corpus import details, history
from geiton_server.corpus.changes import (
    ADDED,
    ROLES,
    UPLOAD,
    Add,
    ChangeRecord,
    Entry,
    Labelling,
    LayerLabels,
    Piece,
    Reshape,
    SetLabels,
    Step,
    Undo,
    check_word,
    new_id,
)
from geiton_server.corpus.details import is_own_comment, other_comments
from geiton_server.corpus.history import named
from geiton_server.corpus.indexes import BLOCK_DIGITS, member
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import LAST

MAX_BLOCKERS_NAMED = 3


def label_words(
    ledger: Ledger,
    entry_id: str,
    labels: LayerLabels,
    seen: Sentence | None = None,
    *,
    replaces: bool = False,
) -> list[Step]:
    """Label words of a sentence and of its duplicates, so that the corpus gives one answer.

    The labels must fit the sentence as it was `seen`, which by default is as it stands.
    """
    entry = ledger.entry(entry_id)
    for word in chain(*labels.values()):
        check_word(entry, word)
    completed = _completed(seen or entry.sentence, labels, ledger.settings)
    others = (d.id for d in ledger.duplicate_ids(entry.key, entry.role) if d.id != entry.id)
    return [
        SetLabels(i, completed, copied=i != entry.id, replaces=replaces)
        for i in (entry.id, *others)
    ]


def with_whole_arcs(entry: Entry, labels: LayerLabels) -> LayerLabels:
    """Take the half that an arc such as `3:` or `:obj` leaves out from the word's stored one."""
    arcs, held = dict(labels.get(SYNTAX, {})), entry.sentence.labels(SYNTAX)
    # A file may give a relation without a head. That is no arc yet, so it is among the extras.
    headless = entry.sentence.extras.columns.get("DEPREL") if entry.sentence.extras else None
    for word, arc in arcs.items():
        check_word(entry, word)
        head, colon, relation = (arc or "").partition(":")
        if colon and not (head and relation):
            own_head, _, own_relation = (held[word] or "").partition(":")
            if not (head or own_head):
                raise InvalidInputError(
                    f"{cited(entry.sentence.forms[word])} has no head in the corpus, and the "
                    "model's guess is not a label. Give `head` too."
                )
            unknown = "root" if head == "0" else headless[word] if headless else NOTHING
            arcs[word] = f"{head or own_head}:{relation or own_relation or unknown}"
    return labels | {SYNTAX: arcs} if arcs else labels


def tags_of_spans(sentence: Sentence, spans: Iterable[tuple[int, int, str]]) -> list[str]:
    """Give each word its IOB2 tag, from entities that are a start and an end in the text."""
    starts, ends = zip(*sentence.entity_edges(), strict=True)
    tags = [OUTSIDE] * len(starts)
    for start, end, label in spans:
        first, stop = bisect_left(starts, start), bisect_right(ends, end)
        named = f"The span {start}:{end}, {cited(sentence.text[start:end])},"
        if first >= stop or (starts[first], ends[stop - 1]) != (start, end):
            raise InvalidInputError(
                f"{named} does not begin and end with a word. Count code points in the `text`."
            )
        if set(tags[first:stop]) != {OUTSIDE}:
            raise InvalidInputError(f"{named} overlaps another. Keep one of them.")
        tags[first:stop] = [f"B-{label}", *[f"I-{label}"] * (stop - first - 1)]
    return tags


def _completed(sentence: Sentence, labels: LayerLabels, settings: Settings) -> LayerLabels:
    """Add to an edit what keeps each layer valid, or refuse it."""
    return {
        name: kind_of(settings.layer(name)).complete(sentence.forms, sentence.labels(name), given)
        for name, given in labels.items()
        if given
    }


def label_sentences(
    ledger: Ledger,
    sentences: Sequence[Sentence],
    role: Role | None = None,
    document: str = ADDED,
    unasked: str | None = None,
    *,
    replaces: bool = False,
) -> tuple[list[Step], list[str]]:
    """Record the labels of sentences that may be new. Also returns each sentence's id.

    Without a role, a sentence is labelled wherever the corpus has it; a new one is for training.
    `unasked` names a source that cannot be asked to confirm. Where it would change a gold label,
    its labels go to a training copy instead, which is kept and never learned.
    """
    steps: list[Step] = []
    added: dict[str, str] = {}
    ids = []
    ledger.tables.duplicates.load(sentence.key for sentence in sentences)
    for sentence in sentences:
        check_sentence(sentence.forms)
        key, labels = sentence.key, history.given_labels(sentence, ledger.settings)
        roles = [role] if role else ROLES
        known = [duplicate.id for own in roles for duplicate in ledger.duplicate_ids(key, own, 1)]
        if unasked:
            known = [i for i in known if not _changes_gold(ledger.entry(i), labels, unasked)]
        if known:
            for entry_id in known if labels else ():
                steps += label_words(ledger, entry_id, labels, replaces=replaces)
        elif key in added:
            steps += [SetLabels(added[key], labels)] if labels else []
        else:
            _completed(sentence.unlabelled(), labels, ledger.settings)
            added[key] = new_id()
            steps.append(
                Add(added[key], sentence, role or "train", _open_document(ledger, document))
            )
        ids.append(known[0] if known else added[key])
    return steps, ids


def first_with_words(ledger: Ledger, key: str, role: Role | None = None) -> str | None:
    """Name a sentence that has these words: one for training, if there is one and no role."""
    roles = [role] if role else ROLES
    return next((d.id for own in roles for d in ledger.duplicate_ids(key, own, 1)), None)


def last_labelling(entry: Entry, word: int, layer: str) -> Labelling | None:
    """Find the standing labelling that last spoke of a word in a layer."""
    return next((i for i in reversed(history.standing(entry)) if word in i.of(layer)), None)


def check_unchanged(ledger: Ledger, entry_id: str, seen: LayerLabels, wanted: LayerLabels) -> None:
    """Refuse a write that rests on labels, as they were `seen`, that are no longer the words' own.

    A label that has meanwhile become the one `wanted` is no obstacle.
    """
    entry = ledger.entry(entry_id)
    for layer, given in seen.items():
        for word, was in given.items():
            check_word(entry, word)
            now = entry.sentence.labels(layer)[word]
            if now not in (was, wanted.get(layer, {}).get(word, was)):
                field, form = history.word_field(layer, ledger.settings), entry.sentence.forms[word]
                raise ConflictError(
                    f"The {field} of {cited(form)} has changed from "
                    f"{was or 'none'} to {now or 'none'} since you saw it"
                    f"{_blame(entry, word, layer, now)}. Nothing was saved; look at it again."
                )


def warn_of_held_out(ledger: Ledger, sentence: Sentence, role: Role | None) -> None:
    """Ask before labels given to a text change a gold label, or are never learned for its sake."""
    given, is_known = history.given_labels(sentence, ledger.settings), False
    for aside in (each for each in ROLES[1:] if role in (None, each)):
        for entry in ledger.fetch(
            d.id for d in ledger.duplicate_ids(sentence.key, aside, 1)
        ).values():
            is_known = True
            for layer, word, held in _differing(entry, given):
                if held or role is None:
                    raise NeedsConfirmationError(
                        f"This is a {aside} sentence, in the document {entry.document}. Saving "
                        f"changes its gold {history.word_field(layer, ledger.settings)} for "
                        f"{cited(sentence.forms[word])} from {held or 'none'} to "
                        f"{given[layer][word]}, and the model learns nothing from it."
                    )
    if role in (None, "train") and not is_known and ledger.is_held_out(sentence):
        raise NeedsConfirmationError(
            "A dev or test sentence has the same words, so the model will learn nothing from this."
        )


def _differing(entry: Entry, labels: LayerLabels) -> Iterator[tuple[str, int, str | None]]:
    """Give the layer, the word and the present label wherever `labels` has another."""
    for layer, given in labels.items():
        held = entry.sentence.labels(layer)
        yield from ((layer, word, held[word]) for word in given if held[word] != given[word])


def _changes_gold(entry: Entry, labels: LayerLabels, source: str) -> bool:
    """Tell whether labels would replace a dev or test sentence's that came from elsewhere."""
    return entry.role != "train" and any(
        held and last and last.source != source
        for layer, word, held in _differing(entry, labels)
        for last in [last_labelling(entry, word, layer)]
    )


def is_repeat(ledger: Ledger, steps: Sequence[Step], source: str, by: str | None) -> bool:
    """Tell whether the steps only say again what the same person last said of those words."""
    for step in (s for s in steps if not (isinstance(s, SetLabels) and s.copied)):
        if not isinstance(step, SetLabels) or (entry := ledger.entries.get(step.id)) is None:
            return False
        for layer, given in step.labels.items():
            kind = kind_of(ledger.settings.layer(layer))
            for word, value in given.items():
                held = entry.sentence.labels(layer)[word]
                last = last_labelling(entry, word, layer)
                is_own = last is not None and (last.source, last.by) == (source, by)
                after = value and kind.combine(None if step.replaces else held, value)
                if after != held or not (is_own or value is None):
                    return False
    return True


def undo(ledger: Ledger, number: int) -> list[Step]:
    """Undo a change. If it has been undone already, there is nothing to do."""
    record = ledger.record(number)
    if record.undone:
        return []
    if record.erased:
        raise ConflictError(
            f"Change {number} cannot be undone, because the text that this would bring back has "
            "been erased. Upload that text again."
        )
    if set(record.actions) == {"undo"}:
        raise ConflictError(f"Change {number} cannot be undone. Make the change you want anew.")
    if ledger.import_in_progress and ledger.import_in_progress.change == number:
        raise ConflictError(f"Upload {number} is still being imported. Cancel its job instead.")
    if blockers := _blockers(ledger, record):
        listed = "; ".join(named(ledger.record(n)) for n in blockers[:MAX_BLOCKERS_NAMED])
        if len(blockers) > MAX_BLOCKERS_NAMED:
            listed += f"; and {len(blockers) - MAX_BLOCKERS_NAMED} more"
        raise ConflictError(
            f"The sentences of change {number} have changed since. First undo {listed}."
        )
    if len(ledger.fetch(record.made)) < len(record.made):
        raise ConflictError(f"The sentences of change {number} are no longer in the corpus.")
    for entry in record.replaced:
        home = ledger.tables.documents.get(entry.document)
        if home is None or not entry.sort_key.startswith(home.prefix):
            raise ConflictError(f"The document {entry.document} has been taken back since.")
    return [Undo(number)]


def _blockers(ledger: Ledger, record: ChangeRecord) -> list[int]:
    """List the standing changes that were built on a split or a join, newest first."""
    later = set(record.built_on_by)
    for piece in filter(None, map(ledger.tables.entries.get, record.made)):
        later.update(number for number in piece.changes if number > record.number)
        if document := ledger.tables.documents.get(piece.document):
            later.update(number for number, edit in document.edits if edit.removed)
    return sorted((n for n in later if not ledger.record(n).undone), reverse=True)


def _blame(entry: Entry, word: int, layer: str, now: str | None) -> str:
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


# Splitting and joining words and sentences


def respell_words(
    ledger: Ledger, entry_id: str, words: range, forms: Sequence[str] | None, *, multiword: bool
) -> Reshape:
    """Replace words by others over the same text: `forms`, or else one word. They start unlabelled.

    Forms that do not spell out the text, as `de` and `le` for `du`, must be a `multiword` token.
    """
    entry = ledger.entry(entry_id)
    old = entry.sentence
    for word in (words.start, words.stop - 1):
        check_word(entry, word)
    span = (old.spans[words.start][0], old.spans[words.stop - 1][1])
    original = old.text[span[0] : span[1]]
    cleaned = cleaning.as_spelled(original, cleaning.surfaces(_cut(old, words)))
    surface = re.sub(r"\s", " ", cleaned.text)  # A word may hold a space, but no tab or line break.
    shares_token = _inside_token(old, words.start) or _inside_token(old, words.stop)
    if shares_token and old.spans[words.start] != old.spans[words.stop - 1]:
        raise InvalidInputError("That would join half a multiword token to another word.")
    is_one_token = forms is None or multiword or shares_token
    if forms is None:
        old = replace(
            old, text=old.text[: span[0]] + _spaced(original, cleaned) + old.text[span[1] :]
        )
        forms = ["".join(old.forms[words.start : words.stop]) if shares_token else surface]
    if multiword and any(character.isspace() for character in surface):
        raise InvalidInputError(f"{cited(surface)} holds a space, so it cannot be one token.")
    spans = [span] * len(forms) if is_one_token else _locate(forms, original, span[0])
    if spans is None:
        raise InvalidInputError(
            f"{' + '.join(map(cited, forms))} do not spell {cited(surface)}. Correct them or, if "
            "they are a contraction's words, mark them as one multiword token."
        )
    before, after = range(words.start), range(words.stop, len(old.forms))
    new_forms = (*old.forms[: words.start], *forms, *old.forms[words.stop :])
    check_sentence(forms)
    check_size(new_forms)
    sentence = replace(
        old,
        forms=new_forms,
        spans=(*old.spans[: words.start], *spans, *old.spans[words.stop :]),
    ).unlabelled()
    origins = (*((0, w) for w in before), *[None] * len(forms), *((0, w) for w in after))
    return _reshape(ledger, [entry], [Piece(new_id(), sentence, origins)])


def split_sentence(ledger: Ledger, entry_id: str, word: int) -> Reshape:
    """Start a new sentence at `word`."""
    entry = ledger.entry(entry_id)
    old = entry.sentence
    check_word(entry, word)
    if word == 0 or _inside_token(old, word):
        raise InvalidInputError(
            f"A sentence cannot be split at word {word}: it is the first, or inside a token."
        )
    first, second = range(word), range(word, len(old.forms))
    head = replace(
        _cut(old, first),
        sent_id=old.sent_id,
        comments=other_comments(old),
        opens_paragraph=old.opens_paragraph,
        space_after=old.spans[word - 1][1] < old.spans[word][0],
    )
    tail = replace(
        _cut(old, second), sent_id=_unused_id(ledger, entry), space_after=old.space_after
    )
    pieces = [
        Piece(new_id(), sentence, tuple((0, w) for w in words))
        for sentence, words in ((head, first), (tail, second))
    ]
    return _reshape(ledger, [entry], pieces)


def merge_with_next(ledger: Ledger, entry_id: str, *, across_documents: bool = False) -> Reshape:
    entry = ledger.entry(entry_id)
    later = ledger.read(ledger.members(["order"], start=f"{member(entry)}\0"))
    if (found := next(later, None)) is None:
        raise ConflictError("This is the last sentence, so there is none to merge it with.")
    follower = ledger.entry(found.id)
    if follower.role != entry.role:
        raise ConflictError(
            f"This is a {entry.role} sentence and the next, {cited(follower.sentence.text)}, a "
            f"{follower.role} one. Give them one role first."
        )
    if follower.document != entry.document and not across_documents:
        raise NeedsConfirmationError(
            f"This sentence ends the document {entry.document}, and the next, "
            f"{cited(follower.sentence.text)}, begins {follower.document}. Joining them moves its "
            f"words to {entry.document}."
        )
    one, other = entry.sentence, follower.sentence
    own = other_comments(one)
    # What only marked the second sentence's start has no place in the middle of another.
    marks = [c for c in comments_of(other) if is_heading(c) or NEWPAR.match(c)]
    if follower.document != entry.document:
        marks += ledger.document(follower.document).preamble
    kept = [line for line in other_comments(other) if line not in (*own, *marks)]
    sentence = replace(_join_two(one, other), comments=(*own, *kept))
    origins = tuple((n, w) for n, part in enumerate((one, other)) for w in range(len(part.forms)))
    step = _reshape(ledger, [entry, follower], [Piece(new_id(), sentence, origins)])
    lost = [f"the comment {cited(line)}" for line in marks if NEWPAR.match(line)]
    if any(map(is_own_comment, other.comments)):
        lost.append(f"the id {other.sent_id}")
    return structs.replace(step, losses=(*step.losses, *lost))


def joined(sentences: Sequence[Sentence]) -> Sentence | None:
    """Make one sentence of what a tokenizer took for several."""
    check_sentence([form for sentence in sentences for form in sentence.forms])
    return reduce(_join_two, sentences) if sentences else None


def _reshape(ledger: Ledger, entries: Sequence[Entry], pieces: Sequence[Piece]) -> Reshape:
    """Give the pieces their extras, and name what is lost of those and of each layer."""
    old, made, losses = [entry.sentence for entry in entries], [], []
    for piece in pieces:
        change = Rearrangement(old, piece.origins)
        sentence, lost = details.carried(piece.sentence, change, ledger.settings)
        made.append(structs.replace(piece, sentence=sentence))
        losses += lost
    return Reshape(tuple(entry.id for entry in entries), tuple(made), tuple(losses))


def _join_two(one: Sentence, other: Sentence) -> Sentence:
    lead = one.text + " " * one.space_after
    check_size(one.forms + other.forms)
    return replace(
        one,
        forms=one.forms + other.forms,
        text=lead + other.text,
        spans=(*one.spans, *((a + len(lead), b + len(lead)) for a, b in other.spans)),
        comments=other_comments(one),
        space_after=other.space_after,
    ).unlabelled()


def _inside_token(sentence: Sentence, word: int) -> bool:
    """Tell whether the boundary before this word lies within a multiword token."""
    return 0 < word < len(sentence.forms) and sentence.spans[word - 1] == sentence.spans[word]


def _locate(forms: Sequence[str], text: str, start: int) -> list[Span] | None:
    spans = cleaning.locate(forms, text)
    return [(start + first, start + last) for first, last in spans] if spans else None


def _spaced(text: str, cleaned: cleaning.CleanedText) -> str:
    """Turn tabs and line breaks into spaces, except those that were cleaned away."""
    kept = dict(cleaned.original([found.span() for found in re.finditer(r"\s", cleaned.text)]))
    return re.sub(r"\s", lambda found: " " if found.start() in kept else found[0], text)


def _unused_id(ledger: Ledger, entry: Entry) -> str | None:
    """Number a second half after its sentence. Earlier halves of that lie in the same block."""
    block, sent_id = entry.sort_key[:BLOCK_DIGITS], entry.sentence.sent_id
    nearby = ledger.read(ledger.tables.indexes["order"].between(block, block + LAST))
    used = {other.sentence.sent_id for other in nearby}
    return sent_id and next(new for n in count(2) if (new := f"{sent_id}.{n}") not in used)


def _cut(sentence: Sentence, words: range) -> Sentence:
    spans = sentence.spans[words.start : words.stop]
    start, end = spans[0][0], spans[-1][1]
    return Sentence(
        forms=sentence.forms[words.start : words.stop],
        text=sentence.text[start:end],
        spans=tuple((a - start, b - start) for a, b in spans),
        start=sentence.start + start,
    )
