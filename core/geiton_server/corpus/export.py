"""A corpus as the API shows and exports it: sentences, their history and the list of changes."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

from more_itertools import chunked
from msgspec import Struct, structs

from geiton.document import LEMMAS, Document, Labels, Role, Sentence
from geiton.formats.drafts import NEWDOC, comments_of
from geiton_server.corpus.changes import (
    ChangeRecord,
    DocumentRecord,
    Entry,
    SuggestedLabels,
    WordEdit,
)
from geiton_server.corpus.history import summary, word_field
from geiton_server.corpus.indexes import PREFIX_DIGITS, is_finished
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import PAGE

# A sentence and its history, as the API shows them.


class WordSuggestion(Struct, omit_defaults=True):
    """What the live version would give a word. `tag` is of the layer that was asked for."""

    tag: str
    lemma: str | None
    confidence: float
    decided_by: str | None = None


class CorpusWord(Struct, kw_only=True, omit_defaults=True):
    """A word and its current labels. Offsets are code points in its sentence's text."""

    form: str
    start: int
    end: int
    tag: str | None
    lemma: str | None = None
    labels: dict[str, str] = {}
    """Its labels in the other layers. An arc is a head and a relation, as in `3:nsubj`."""
    token: str | None = None
    suggestion: WordSuggestion | None = None


class LabelEvent(Struct, kw_only=True):
    """A label that a word was given. `change` is the number by which to undo it."""

    change: int
    word: int
    tag: str | None
    """The label, unless it is a lemma."""
    source: str
    by: str | None
    at: datetime
    undone: bool
    field: str
    """The word's field for the label: `tag` for the main layer, `lemma`, `xpos` and so on."""
    lemma: str | None
    token: str | None
    """The name of the access token that the change was sent with."""
    layer: str
    is_suggestion: bool
    """Whether it is a machine's, and so does not count as a label."""


class SourceSuggestion(Struct):
    """What one source suggests for a sentence in one layer: a label or null for each word."""

    source: str
    layer: str
    labels: Labels


class CorpusSentence(Struct, kw_only=True, omit_defaults=True):
    """A sentence of the corpus. A search adds `matches`, the indices of the words it found."""

    id: str
    sent_id: str | None
    document: str
    place: str
    """Sorts in the corpus's order. A search can `start` there, even once the sentence is gone."""
    role: Role
    text: str
    words: list[CorpusWord]
    suggestions: list[SourceSuggestion] = []
    """What has been uploaded as suggestions for it, from the most accurate source first."""
    matches: list[int] | None = None
    history: list[LabelEvent] | None = None
    """The tags that its words were given."""
    lemma_history: list[LabelEvent] | None = None
    layer_history: dict[str, list[LabelEvent]] | None = None
    """The same for each other layer."""


def describe(
    entry: Entry, uploaded: Sequence[SuggestedLabels], suggestions: Sequence[WordSuggestion] = ()
) -> CorpusSentence:
    sentence, lemmas = entry.sentence, entry.sentence.labels(LEMMAS)
    others = {n: own for n, own in sentence.layers.items() if n not in (sentence.main, LEMMAS)}
    words = [
        CorpusWord(
            form=sentence.forms[word],
            start=start,
            end=end,
            tag=sentence.tags[word],
            lemma=lemmas[word],
            labels={name: label for name, own in others.items() if (label := own[word])},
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
        place=entry.sort_key,
        text=sentence.text,
        words=words,
        suggestions=[SourceSuggestion(each.source, each.layer, each.labels) for each in uploaded],
    )


def histories(ledger: Ledger, entry: Entry) -> dict[str, Any]:
    """Give the fields of a `CorpusSentence` that show how its labels came to be."""
    ledger.tables.records.load(str(item.change) for item in entry.history)
    events: dict[str, list[LabelEvent]] = {}
    for item in entry.history:
        record = ledger.record(item.change)
        for layer, given in item.labels.items():
            events.setdefault(layer, []).extend(
                LabelEvent(
                    change=item.change,
                    word=word,
                    tag=None if layer == LEMMAS else label,
                    source=record.source_name or item.source,
                    by=item.by,
                    at=record.at,
                    undone=item.undone,
                    field=word_field(layer, ledger.settings),
                    lemma=label if layer == LEMMAS else None,
                    token=record.token,
                    layer=layer,
                    is_suggestion=item.is_suggestion,
                )
                for word, label in given.items()
            )
    tags, lemmas = events.pop(ledger.settings.task, []), events.pop(LEMMAS, [])
    return {"history": tags, "lemma_history": lemmas, "layer_history": events or None}


# The list of a corpus's changes.


class ChangeSummary(Struct):
    """One change to a corpus. `change` is the number by which to undo it."""

    change: int
    source: str
    by: str | None
    at: datetime
    name: str | None
    actions: tuple[str, ...]
    sentences: int
    undone: bool
    words: int
    summary: str
    token: str | None
    """The name of the access token that it was sent with."""
    documents: list[str]
    """The first twenty that it touched."""
    edits: list[WordEdit]
    """The first twenty labels that it gave. An upload lists none."""
    undoes: list[int]
    source_name: str | None
    """Who or what made an upload's annotations, if its sender said."""


def newest_first(
    ledger: Ledger, skip: int, limit: int, *, source: str | None = None, by: str | None = None
) -> list[ChangeSummary]:
    """Give a page of the changes, or of those from one source, or by one person, or both."""
    if source is None or by is None:
        listing = f"by {by}" if by is not None else "all" if source is None else f"source {source}"
    else:
        listing = f"source {source} by {by}"
    return list(map(_summary, ledger.latest_changes(listing, skip, limit)))


def _summary(record: ChangeRecord) -> ChangeSummary:
    return ChangeSummary(
        *(record.number, record.source, record.by, record.at, record.name, record.actions),
        *(record.sentences, record.undone, record.words, summary(record), record.token),
        *(record.documents, record.edits, record.undoes, record.source_name),
    )


# Gives a corpus to a format's writer, in pieces of bounded size.


class ExportCounts(Struct):
    """The size of an export."""

    sentences: int
    unfinished: int
    """Those with a word that lacks a whole tag, which `finished` and `spans` leave out."""


def counts(
    ledger: Ledger, layer: str, role: Role | None, documents: Sequence[str] | None
) -> ExportCounts:
    finished = Counter(is_finished(entry.sentence, layer) for entry in ledger.scan(role, documents))
    return ExportCounts(finished.total(), finished[False])


class ExportSelection:
    """The sentences to export. With `finished`, only those whose words all have a whole tag."""

    def __init__(
        self,
        ledger: Ledger,
        format: str = "conllu",
        role: Role | None = None,
        documents: Sequence[str] | None = None,
        *,
        finished: bool = False,
    ) -> None:
        self._ledger, self._format = ledger, format
        self._states_roles, self._is_chosen = role is None, bool(documents)
        entries = ledger.scan(role, documents)  # This refuses an unknown document at once.
        self._entries = (e for e in entries if not finished or is_finished(e.sentence))
        index = ledger.tables.indexes[role if role and role != "train" else "order"]
        ends = index.at([0]) + index.at([-1])
        self._is_one_document = len({member[:PREFIX_DIGITS] for member in ends}) == 1
        self._extras: deque[dict[str, Any]] = deque()

    def documents(self) -> Iterator[Document]:
        """Give the documents; a long one comes as several parts."""
        documents = self._ledger.tables.documents

        def entries() -> Iterator[Entry]:
            for page in chunked(self._entries, PAGE):
                documents.forget()
                documents.load(entry.document for entry in page)
                yield from page

        for name, group in groupby(entries(), key=lambda entry: entry.document):
            # An earlier release could leave a sentence in no document.
            unlisted = DocumentRecord(id=name, name=name, stem=None, prefix="", added_by=0)
            yield from self._parts(documents.get(name) or unlisted, group)

    def extras(self) -> Iterator[dict[str, Any]]:
        """Give each sentence's id and history for JSON Lines, in step with `documents`."""
        while self._extras:
            yield self._extras.popleft()

    def _parts(self, record: DocumentRecord, entries: Iterator[Entry]) -> Iterator[Document]:
        # Without its heading, a file is known again only as a whole, and columns only by labels.
        needs_heading = self._is_chosen and not self._is_one_document
        if self._format == "columns":
            is_declared = needs_heading or not self._ledger.layers()
        else:
            is_declared = needs_heading or record.heading != "unless-alone"
        name = None
        for page in chunked(entries, PAGE):
            if self._format == "jsonl":
                self._extras.extend(map(self._describe, page))
                self._ledger.tables.records.forget()
            sentences = list(map(self._sentence, page))
            if name is None and (name := self._name(record, sentences[0])):
                sentences[0] = _with_preamble(sentences[0], record)
            yield Document(name, tuple(sentences), record.metadata, is_declared=is_declared)

    def _sentence(self, entry: Entry) -> Sentence:
        """Give a sentence an id that lasts and, where roles are mixed, its role."""
        role = entry.role if self._states_roles or self._format == "jsonl" else None
        return replace(entry.sentence, sent_id=entry.sentence.sent_id or entry.id, role=role)

    def _name(self, record: DocumentRecord, opening: Sentence) -> str:
        """Give the id to write, or "" to leave the sentences' own comments as they came."""
        if self._format != "conllu" or self._is_chosen or record.metadata != record.first_metadata:
            return record.id
        if any(map(NEWDOC.match, opening.comments)):
            return "" if record.heading == "never" and record.name == record.id else record.id
        # A treebank comes out as it went in, and its sentence ids tell an upload what it is.
        if self._is_one_document and record.heading == "unless-alone":
            return record.id if record.metadata or record.preamble else ""
        return "" if record.heading == "never" else record.id

    def _describe(self, entry: Entry) -> dict[str, Any]:
        labellings = tuple(item for item in entry.history if not item.is_suggestion)
        shown = histories(self._ledger, structs.replace(entry, history=labellings)).items()
        return {"id": entry.id} | {name: own for name, own in shown if own or name == "history"}


def _with_preamble(opening: Sentence, record: DocumentRecord) -> Sentence:
    """Give a document's own comments to the first sentence exported, which may not be its first."""
    if not record.preamble or any(map(NEWDOC.match, opening.comments)):
        return opening
    own = (line for line in comments_of(opening) if line not in record.preamble)
    return replace(opening, comments=(f"# newdoc id = {record.id}", *record.preamble, *own))
