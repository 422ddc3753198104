"""A sentence and its history, as the API shows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from geiton.server.ledger import resolving
from geiton.server.ledger.changes import REVIEW, UPLOAD, Role, WordLabels
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.state import Ledger


class WordSuggestion(Struct):
    """What the live version would give a word."""

    tag: str
    lemma: str | None
    confidence: float


class CorpusWord(Struct, kw_only=True, omit_defaults=True):
    """A word and its current labels. Offsets are code points in its sentence's text."""

    form: str
    start: int
    end: int
    tag: str | None
    lemma: str | None = None
    token: str | None = None
    suggestion: WordSuggestion | None = None


class LabelEvent(Struct):
    """A tag or a lemma that a word was given. `change` is the number by which to undo it."""

    change: int
    word: int
    tag: str | None
    source: str
    by: str | None
    at: datetime
    undone: bool
    field: Literal["tag", "lemma"] = "tag"
    lemma: str | None = None
    token: str | None = None
    """The name of the access token that the change was sent with."""


class CorpusSentence(Struct, kw_only=True, omit_defaults=True):
    """A sentence of the corpus. A search adds `matches`, the indices of the words it found."""

    id: str
    sent_id: str | None
    document: str
    role: Role
    text: str
    words: list[CorpusWord]
    matches: list[int] | None = None
    history: list[LabelEvent] | None = None
    """The tags that its words were given."""
    lemma_history: list[LabelEvent] | None = None


def describe(entry: Entry, suggestions: Sequence[WordSuggestion] = ()) -> CorpusSentence:
    sentence, lemmas = entry.sentence, entry.sentence.word_lemmas
    words = [
        CorpusWord(
            form=sentence.forms[word],
            start=start,
            end=end,
            tag=sentence.tags[word],
            lemma=lemmas[word],
            token=sentence.text[start:end] if len(members) > 1 else None,
            suggestion=suggestions[word] if suggestions else None,
        )
        for start, end, members in sentence.tokens()
        for word in members
    ]
    return CorpusSentence(
        id=entry.id,
        sent_id=sentence.sent_id,
        document=entry.document,
        role=entry.role,
        text=sentence.text,
        words=words,
    )


def history(
    ledger: Ledger, entry: Entry, field: Literal["tag", "lemma"] = "tag"
) -> list[LabelEvent]:
    ledger.tables.records.load(str(item.change) for item in entry.history)
    return [
        LabelEvent(
            change=item.change,
            word=word,
            tag=value if field == "tag" else None,
            source=item.source,
            by=item.by,
            at=record.at,
            undone=item.undone,
            field=field,
            lemma=value if field == "lemma" else None,
            token=record.token,
        )
        for item in entry.history
        for record in [ledger.record(item.change)]
        for word, value in (item.tags if field == "tag" else item.lemmas).items()
    ]


def confirmed_words(_: Ledger, entry: Entry) -> set[int]:
    """Find the words whose tag a person has reviewed, or has given a second time."""
    said: WordLabels = {}
    confirmed: set[int] = set()
    for item in resolving.standing(entry):
        if item.source != UPLOAD:
            confirmed -= item.tags.keys()
            confirmed |= {
                word
                for word, tag in item.tags.items()
                if item.source == REVIEW or said.get(word) == tag
            }
        said.update(item.tags)
    return confirmed
