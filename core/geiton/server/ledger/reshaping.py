"""Plans splitting and joining words and sentences. Each function checks; none applies."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import count

from msgspec import structs

from geiton.corpus import Sentence, Span
from geiton.errors import ConflictError, InvalidInputError, NeedsConfirmationError
from geiton.runtime.limits import check_sentence
from geiton.server.ledger.carrying import Origin, carry_rows
from geiton.server.ledger.changes import Piece, Reshape, new_id
from geiton.server.ledger.entries import Entry, check_word
from geiton.server.ledger.indexing import BLOCK_DIGITS, member
from geiton.server.ledger.notes import quoted
from geiton.server.ledger.rows import DOCUMENT_COMMENT, NEW_PARAGRAPH, OWN_COMMENT
from geiton.server.ledger.state import Ledger
from geiton.server.ledger.tables import LAST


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
    surface = old.text[span[0] : span[1]]
    shares_token = _inside_token(old, words.start) or _inside_token(old, words.stop)
    if shares_token and old.spans[words.start] != old.spans[words.stop - 1]:
        raise InvalidInputError("That would join half a multiword token to another word.")
    if forms is None:
        surface = re.sub(r"\s", " ", surface)  # A word may hold a space, but no tab or line break.
        old = structs.replace(old, text=old.text[: span[0]] + surface + old.text[span[1] :])
        forms = ["".join(old.forms[words.start : words.stop]) if shares_token else surface]
    if multiword and any(character.isspace() for character in surface):
        raise InvalidInputError(f"{quoted(surface)} holds a space, so it cannot be one token.")
    spans = [span] * len(forms) if multiword or shares_token else _locate(forms, surface, span[0])
    if spans is None:
        raise InvalidInputError(
            f"{' + '.join(map(quoted, forms))} do not spell {quoted(surface)}. Correct them or, if "
            "they are a contraction's words, mark them as one multiword token."
        )
    before, after = range(words.start), range(words.stop, len(old.forms))
    new_forms = (*old.forms[: words.start], *forms, *old.forms[words.stop :])
    check_sentence(new_forms)
    sentence = structs.replace(
        old,
        forms=new_forms,
        spans=(*old.spans[: words.start], *spans, *old.spans[words.stop :]),
    ).unlabelled()
    origins = (*((0, w) for w in before), *[None] * len(forms), *((0, w) for w in after))
    return _reshape([entry], [Piece(new_id(), sentence, origins)], [(0, word) for word in words])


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
    head = structs.replace(
        _cut(old, first),
        sent_id=old.sent_id,
        comments=_other_comments(old),
        space_after=old.spans[word - 1][1] < old.spans[word][0],
    )
    tail = structs.replace(
        _cut(old, second), sent_id=_unused_id(ledger, entry), space_after=old.space_after
    )
    pieces = [
        Piece(new_id(), sentence, tuple((0, w) for w in words))
        for sentence, words in ((head, first), (tail, second))
    ]
    return _reshape([entry], pieces)


def merge_with_next(ledger: Ledger, entry_id: str, *, across_documents: bool = False) -> Reshape:
    entry = ledger.entry(entry_id)
    later = ledger.read(ledger.members(["order"], start=f"{member(entry)}\0"))
    if (found := next(later, None)) is None:
        raise ConflictError("This is the last sentence, so there is none to merge it with.")
    follower = ledger.entry(found.id)
    if follower.role != entry.role:
        raise ConflictError(
            f"This is a {entry.role} sentence and the next, {quoted(follower.sentence.text)}, a "
            f"{follower.role} one. Give them one role first."
        )
    if follower.document != entry.document and not across_documents:
        raise NeedsConfirmationError(
            f"This sentence ends the document {entry.document}, and the next, "
            f"{quoted(follower.sentence.text)}, begins {follower.document}. Joining them moves its "
            f"words to {entry.document}."
        )
    one, other = entry.sentence, follower.sentence
    own = _other_comments(one)
    # What only marked the second sentence's start has no place in the middle of another.
    marks = [c for c in other.comments if DOCUMENT_COMMENT.match(c) or NEW_PARAGRAPH.match(c)]
    if follower.document != entry.document:
        marks += ledger.document(follower.document).preamble
    kept = [line for line in _other_comments(other) if line not in (*own, *marks)]
    sentence = structs.replace(_join_two(one, other), comments=(*own, *kept))
    origins = tuple((n, w) for n, part in enumerate((one, other)) for w in range(len(part.forms)))
    step = _reshape([entry, follower], [Piece(new_id(), sentence, origins)])
    lost = [f"the comment {quoted(line)}" for line in marks if NEW_PARAGRAPH.match(line)]
    lost += [f"the id {other.sent_id}"] * any(map(OWN_COMMENT.match, other.comments))
    return structs.replace(step, losses=(*step.losses, *lost))


def joined(sentences: Sequence[Sentence]) -> Sentence | None:
    """Make one sentence of what a tokenizer took for several."""
    check_sentence([form for sentence in sentences for form in sentence.forms])
    return reduce(_join_two, sentences) if sentences else None


def _reshape(
    entries: Sequence[Entry], pieces: Sequence[Piece], replaced: Sequence[Origin] = ()
) -> Reshape:
    old = [entry.sentence for entry in entries]
    made, losses = [], []
    for piece in pieces:
        rows, lost = carry_rows(piece, old, replaced)
        made.append(structs.replace(piece, sentence=structs.replace(piece.sentence, rows=rows)))
        losses += lost
    return Reshape(tuple(entry.id for entry in entries), tuple(made), tuple(losses))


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


def _unused_id(ledger: Ledger, entry: Entry) -> str | None:
    """Number a second half after its sentence. Earlier halves of that lie in the same block."""
    block, sent_id = entry.place[:BLOCK_DIGITS], entry.sentence.sent_id
    nearby = ledger.read(ledger.tables.shelves["order"].between(block, block + LAST))
    used = {other.sentence.sent_id for other in nearby}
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
