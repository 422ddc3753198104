"""Gives a corpus to a format's writer, in pieces of bounded size."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from msgspec import structs

from geiton.corpus import Document, Sentence
from geiton.formats.places import ID, LEMMA
from geiton.labels import NOTHING
from geiton.server.ledger import reading, rows
from geiton.server.ledger.changes import Role
from geiton.server.ledger.entries import DocumentRecord, Entry
from geiton.server.ledger.indexing import PREFIX_DIGITS, is_finished
from geiton.server.ledger.matching import ROLE_COMMENTS
from geiton.server.ledger.state import Ledger
from geiton.server.ledger.tables import PAGE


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
        if any(map(rows.NEW_DOCUMENT.match, opening.comments)):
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
            "history": reading.history(self._ledger, entry),
        }
        lemmas = reading.history(self._ledger, entry, "lemma")
        return extras | ({"lemma_history": lemmas} if lemmas else {})


def _unlisted(document_id: str) -> DocumentRecord:
    """Stand in for a document that was taken back while it was being exported."""
    return DocumentRecord(id=document_id, name=document_id, prefix="", added_by=0)


def _headed(opening: Sentence, record: DocumentRecord) -> Sentence:
    """Give a document's header to the first sentence exported, which may not be its first."""
    # A writer takes the header of a lone document with rows as implied.
    is_implied = not record.preamble and (record.verbatim or not opening.rows)
    if is_implied or any(map(rows.NEW_DOCUMENT.match, opening.comments)):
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
        for cells in rows.cells_of(entry.sentence)
    )
