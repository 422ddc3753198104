"""A corpus as the API shows and exports it: sentences, their history and the list of changes."""

from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import Any, Literal

from msgspec import Struct, structs

from geiton.document import Document, Sentence
from geiton.formats.conllu import ID, LEMMA
from geiton.labels import NOTHING
from geiton_server.corpus import details
from geiton_server.corpus.changes import (
    REVIEW,
    UPLOAD,
    ChangeRecord,
    DocumentRecord,
    Entry,
    Role,
    WordEdit,
    WordLabels,
)
from geiton_server.corpus.history import standing, summary
from geiton_server.corpus.imports import ROLE_COMMENTS
from geiton_server.corpus.indexes import PREFIX_DIGITS, is_finished
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import LAST, PAGE

# A sentence and its history, as the API shows them.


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
    for item in standing(entry):
        if item.source != UPLOAD:
            confirmed -= item.tags.keys()
            confirmed |= {
                word
                for word, tag in item.tags.items()
                if item.source == REVIEW or said.get(word) == tag
            }
        said.update(item.tags)
    return confirmed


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


def newest_first(
    ledger: Ledger, skip: int, limit: int, *, source: str | None = None, by: str | None = None
) -> list[ChangeSummary]:
    """Give a page of the changes, or of those from one source, or by one person, or both."""
    if source is None or by is None:
        listing = f"by {by}" if by is not None else "all" if source is None else f"source {source}"
    else:
        listing = f"source {source} by {by}"
    members = ledger.tables.log.latest(f"{listing}\t", f"{listing}\t{LAST}", skip, limit)
    numbers = [str(int(member.rpartition("\t")[2])) for member in members]
    return [_summary(record) for record in ledger.tables.records.peek(numbers) if record]


def _summary(record: ChangeRecord) -> ChangeSummary:
    return ChangeSummary(
        *(record.number, record.source, record.by, record.at, record.name, record.actions),
        *(record.sentences, record.undone, record.words, summary(record), record.token),
        *(record.documents, record.edits, record.undoes),
    )


# Gives a corpus to a format's writer, in pieces of bounded size.


class ExportSelection:
    """The sentences to export. With `finished`, only those whose words all have a whole tag."""

    def __init__(
        self,
        ledger: Ledger,
        role: Role | None = None,
        documents: Sequence[str] | None = None,
        *,
        finished: bool = False,
        with_history: bool = False,
    ) -> None:
        self._ledger, self._is_marked, self._is_chosen = ledger, role is None, bool(documents)
        entries = ledger.scan(role, documents)  # This refuses an unknown document at once.
        self._entries = (e for e in entries if not finished or is_finished(e.sentence))
        shelf = ledger.tables.shelves[role if role in ("dev", "test") else "order"]
        ends = shelf.at([0]) + shelf.at([-1])
        self._is_one_document = len({member[:PREFIX_DIGITS] for member in ends}) == 1
        self._extras: deque[dict[str, Any]] | None = deque() if with_history else None

    def documents(self) -> Iterator[Document]:
        """Give the documents; a long one comes as several, one after another, with one id."""
        for document_id, group in groupby(self._entries, key=lambda entry: entry.document):
            (record,) = self._ledger.tables.documents.peek([document_id])
            yield from self._pieces(record or _unlisted(document_id), group)

    def extras(self) -> Iterator[dict[str, Any]]:
        """Give each sentence's id and history, in step with `documents`."""
        while self._extras:
            yield self._extras.popleft()

    def _pieces(self, record: DocumentRecord, entries: Iterator[Entry]) -> Iterator[Document]:
        name = None
        while piece := list(islice(entries, PAGE)):
            if self._extras is not None:
                self._extras.extend(map(self._describe, piece))
                self._ledger.tables.records.forget()
            sentences = [for_export(entry, marked=self._is_marked) for entry in piece]
            if name is None and (name := self._name(record, sentences[0])):
                sentences[0] = _headed(sentences[0], record)
            yield Document(name or "", tuple(sentences), record.metadata, record.file)

    def _name(self, record: DocumentRecord, opening: Sentence) -> str:
        """Give the id to write, or "" to leave the sentences' own comments as they came."""
        if self._extras is not None or record.metadata != record.first_metadata:
            return record.id
        if any(map(details.NEW_DOCUMENT.match, opening.comments)):
            is_as_it_came = record.name != record.id  # Another file had used the same id.
        else:
            is_as_it_came = (
                self._is_one_document
                and record.verbatim
                and not (record.metadata or record.preamble)
            )
        return "" if (is_as_it_came or record.migrated) and not self._is_chosen else record.id

    def _describe(self, entry: Entry) -> dict[str, Any]:
        extras = {
            "id": entry.id,
            "role": entry.role,
            "history": history(self._ledger, entry),
        }
        lemmas = history(self._ledger, entry, "lemma")
        return extras | ({"lemma_history": lemmas} if lemmas else {})


def _unlisted(document_id: str) -> DocumentRecord:
    """Stand in for a document that was taken back while it was being exported."""
    return DocumentRecord(id=document_id, name=document_id, prefix="", added_by=0)


def _headed(opening: Sentence, record: DocumentRecord) -> Sentence:
    """Give a document's header to the first sentence exported, which may not be its first."""
    # A writer takes the header of a lone document with rows as implied.
    is_implied = not record.preamble and (record.verbatim or not opening.rows)
    if is_implied or any(map(details.NEW_DOCUMENT.match, opening.comments)):
        return opening
    own = (line for line in opening.comments if line not in record.preamble)
    return structs.replace(opening, comments=(f"# newdoc id = {record.id}", *record.preamble, *own))


def for_export(entry: Entry, *, marked: bool) -> Sentence:
    """Give a sentence an id that lasts, and if asked, a mark if it is not for training."""
    sentence = entry.sentence
    mark = [ROLE_COMMENTS[entry.role]] if marked and entry.role != "train" else []
    return structs.replace(
        sentence,
        sent_id=sentence.sent_id or entry.id,
        comments=(*sentence.comments, *mark),
        rows=_without_withdrawn_lemmas(entry),
    )


def _without_withdrawn_lemmas(entry: Entry) -> tuple[str, ...]:
    """A row still holds the lemma that it came with after that has been cleared or taken back."""
    lemmas = entry.sentence.word_lemmas
    gone = {str(w + 1) for item in entry.history for w in item.lemmas if lemmas[w] is None}
    if not gone:
        return entry.sentence.rows
    return tuple(
        "\t".join([*cells[:LEMMA], NOTHING, *cells[LEMMA + 1 :]] if cells[ID] in gone else cells)
        for cells in details.cells_of(entry.sentence)
    )
