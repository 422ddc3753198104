"""Plans people's changes to a corpus. Each function checks, then returns steps; none applies."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import count

from msgspec import structs

from geiton.corpus import Sentence, Span
from geiton.errors import ConflictError, InvalidInputError
from geiton.runtime.limits import check_sentence
from geiton.server.ledger.changes import ROLES, Add, Piece, Reshape, Role, SetLabels, Step, Undo
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.importing import new_id
from geiton.server.ledger.state import Ledger

OWN_COMMENT = re.compile(r"#\s*(sent_id|text)\s*=")


def label_words(ledger: Ledger, entry_id: str, tags: Mapping[int, str | None]) -> list[Step]:
    """Label words of a sentence, and of its twins, so that the corpus gives them one answer."""
    entry = ledger.entry(entry_id)
    for word in tags:
        _check_word(entry, word)
    return [SetLabels(twin.id, dict(tags)) for twin in ledger.twins(entry.key, entry.role)]


def label_sentences(
    ledger: Ledger, sentences: Sequence[Sentence], role: Role | None = None
) -> tuple[list[Step], list[str]]:
    """Record the labels of sentences that may be new. Also returns each sentence's id.

    Without a role, a sentence is labelled wherever the corpus has it; a new one is for training.
    """
    steps: list[Step] = []
    added: dict[str, str] = {}
    ids = []
    for sentence in sentences:
        check_sentence(sentence.forms)
        key = sentence.key
        tags: dict[int, str | None] = {word: tag for word, tag in enumerate(sentence.tags) if tag}
        known = [twin.id for own in ([role] if role else ROLES) for twin in ledger.twins(key, own)]
        known += [added[key]] if key in added else []
        if not known:
            added[key] = new_id()
            steps.append(Add(added[key], sentence, role or "train"))
        elif tags:
            steps += [SetLabels(entry_id, tags) for entry_id in known]
        ids.append(known[0] if known else added[key])
    return steps, ids


def undo(ledger: Ledger, number: int) -> list[Step]:
    """Undo a change. If it has been undone already, there is nothing to do."""
    record = ledger.record(number)
    if record.undone:
        return []
    if set(record.actions) == {"undo"}:
        raise ConflictError(f"Change {number} cannot be undone. Make the change you want anew.")
    if record.replaced:
        pieces = [ledger.entries.get(entry_id) for entry_id in record.made]
        if any(not p or any(n > number for n, _ in ledger.standing(p)) for p in pieces):
            raise ConflictError(
                f"The sentences of change {number} have changed since. Undo those changes first."
            )
    return [Undo(number)]


def respell_words(
    ledger: Ledger, entry_id: str, words: range, forms: Sequence[str] | None, *, multiword: bool
) -> Reshape:
    """Replace words by others over the same text: `forms`, or else one word. They start unlabelled.

    Forms that do not spell out the text, as `de` and `le` for `du`, make a multiword token.
    """
    entry = ledger.entry(entry_id)
    old = entry.sentence
    for word in (words.start, words.stop - 1):
        _check_word(entry, word)
    span = (old.spans[words.start][0], old.spans[words.stop - 1][1])
    surface = old.text[span[0] : span[1]]
    shares_token = _inside_token(old, words.start) or _inside_token(old, words.stop)
    if shares_token and old.spans[words.start] != old.spans[words.stop - 1]:
        raise InvalidInputError("That would join half a multiword token to another word.")
    if forms is None:
        surface = re.sub(r"\s", " ", surface)  # A word may hold a space, but no tab or line break.
        old = structs.replace(old, text=old.text[: span[0]] + surface + old.text[span[1] :])
        forms = ["".join(old.forms[words.start : words.stop]) if shares_token else surface]
    spans = None if multiword or shares_token else _locate(forms, surface, span[0])
    if spans is None and any(character.isspace() for character in surface):
        raise InvalidInputError(f"The words {list(forms)} do not spell out {surface!r}.")
    before, after = range(words.start), range(words.stop, len(old.forms))
    new_forms = (*old.forms[: words.start], *forms, *old.forms[words.stop :])
    new_spans = (
        *old.spans[: words.start],
        *(spans or [span] * len(forms)),
        *old.spans[words.stop :],
    )
    check_sentence(new_forms)
    sentence = structs.replace(old, forms=new_forms, spans=new_spans).unlabelled()
    origins = (*((0, w) for w in before), *[None] * len(forms), *((0, w) for w in after))
    return Reshape((entry.id,), (Piece(new_id(), sentence, origins),))


def split_sentence(ledger: Ledger, entry_id: str, word: int) -> Reshape:
    """Start a new sentence at `word`."""
    entry = ledger.entry(entry_id)
    old = entry.sentence
    _check_word(entry, word)
    if word == 0 or _inside_token(old, word):
        raise InvalidInputError(
            f"A sentence cannot be split at word {word}: it is the first, or inside a token."
        )
    first, second = range(word), range(word, len(old.forms))
    head = structs.replace(
        _cut(old, first),
        sent_id=old.sent_id,
        comments=_other_comments(old),
        space_after=old.spans[word - 1][1] < old.spans[word][0],
    )
    tail = structs.replace(
        _cut(old, second), sent_id=_unused_id(ledger, old.sent_id), space_after=old.space_after
    )
    pieces = (
        Piece(new_id(), sentence, tuple((0, w) for w in words))
        for sentence, words in ((head, first), (tail, second))
    )
    return Reshape((entry.id,), tuple(pieces))


def merge_with_next(ledger: Ledger, entry_id: str) -> Reshape:
    entry = ledger.entry(entry_id)
    order = ledger.in_role(entry.role)
    place = next(place for place, other in enumerate(order) if other.id == entry_id)
    if place + 1 == len(order):
        raise ConflictError("This is the last sentence, so there is none to merge it with.")
    follower = order[place + 1]
    one, other = entry.sentence, follower.sentence
    sentence = _join_two(one, other)
    origins = tuple((n, w) for n, part in enumerate((one, other)) for w in range(len(part.forms)))
    return Reshape((entry.id, follower.id), (Piece(new_id(), sentence, origins),))


def joined(sentences: Sequence[Sentence]) -> Sentence | None:
    """Make one sentence of what a tokenizer took for several."""
    check_sentence([form for sentence in sentences for form in sentence.forms])
    return reduce(_join_two, sentences) if sentences else None


def _join_two(one: Sentence, other: Sentence) -> Sentence:
    lead = one.text + " " * one.space_after
    check_sentence(one.forms + other.forms)
    return structs.replace(
        one,
        forms=one.forms + other.forms,
        text=lead + other.text,
        spans=(*one.spans, *((a + len(lead), b + len(lead)) for a, b in other.spans)),
        comments=_other_comments(one),
        space_after=other.space_after,
    ).unlabelled()


def _check_word(entry: Entry, word: int) -> None:
    length = len(entry.sentence.forms)
    if not 0 <= word < length:
        raise InvalidInputError(
            f"The sentence has no word {word}; they run from 0 to {length - 1}."
        )


def _inside_token(sentence: Sentence, word: int) -> bool:
    """Tell whether the boundary before this word lies within a multiword token."""
    return 0 < word < len(sentence.forms) and sentence.spans[word - 1] == sentence.spans[word]


def _locate(forms: Sequence[str], surface: str, start: int) -> list[Span] | None:
    spans, position = [], 0
    for form in forms:
        while surface[position : position + 1].isspace():
            position += 1
        if not surface.startswith(form, position):
            return None
        spans.append((start + position, start + position + len(form)))
        position += len(form)
    return spans if position == len(surface) else None


def _unused_id(ledger: Ledger, sent_id: str | None) -> str | None:
    used = {entry.sentence.sent_id for entry in ledger.entries.values()}
    return sent_id and next(new for n in count(2) if (new := f"{sent_id}.{n}") not in used)


def _cut(sentence: Sentence, words: range) -> Sentence:
    spans = sentence.spans[words.start : words.stop]
    start, end = spans[0][0], spans[-1][1]
    return Sentence(
        forms=sentence.forms[words.start : words.stop],
        tags=(None,) * len(words),
        text=sentence.text[start:end],
        spans=tuple((a - start, b - start) for a, b in spans),
        start=sentence.start + start,
    )


def _other_comments(sentence: Sentence) -> tuple[str, ...]:
    return tuple(line for line in sentence.comments if not OWN_COMMENT.match(line))
