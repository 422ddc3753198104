"""Applies the steps that make and change documents, and places new sentences in them."""

from msgspec import structs

from geiton.server.ledger import changes
from geiton.server.ledger.changes import UPLOAD
from geiton.server.ledger.entries import DocumentRecord, Sweep
from geiton.server.ledger.indexing import PREFIX_DIGITS, SERIAL_DIGITS
from geiton.server.ledger.writing import DOCUMENT, HEADER, CorpusWrite

INSERTED = "~"
"""An inserted sentence's place is that of the one before, this, and its own serial number."""


class DocumentWrite(CorpusWrite):
    def add_document(self, step: changes.AddDocument) -> DocumentRecord:
        serial = (self.tables.serials.get("documents") or 0) + 1
        self.tables.serials.put("documents", serial)
        document = DocumentRecord(
            id=step.id,
            name=step.name,
            prefix=f"{serial:0{PREFIX_DIGITS}x}",
            added_by=self.record.number,
            file=step.file,
            migrated=step.migrated,
            preamble=step.preamble,
            textless=step.textless,
            verbatim=step.verbatim,
            first_metadata=step.metadata,
        )
        self.tables.documents.put(step.id, document)
        self.tables.document_order.set(f"{document.prefix} {step.id}")
        self.link(self.record.number, DOCUMENT if self.record.source == UPLOAD else HEADER, step.id)
        self.notes.in_document(step.id)
        return document

    def edit_document(self, step: changes.EditDocument) -> None:
        number, document = self.record.number, self.tables.documents.get(step.id)
        assert document is not None
        edits = (*document.edits, (number, step))
        self.tables.documents.put(step.id, structs.replace(document, edits=edits))
        reaches_sentences = bool(step.role or step.removed)
        self.link(number, DOCUMENT if reaches_sentences else HEADER, step.id)
        sizes = [f"sentences {step.id}", f"words {step.id}"]
        self.notes.edited(
            step, *(self.tables.progress.some(sizes) if reaches_sentences else (0, 0))
        )
        if step.removed:
            self.tables.serials.put("removal", number)
        if reaches_sentences:
            self.sweep(Sweep(number, number))

    def place(self, document_id: str, after: str | None) -> tuple[str, str | None]:
        """Give a new sentence its place, at the document's end or after another, and its id."""
        document = self.tables.documents.get(document_id) or self.add_document(
            changes.AddDocument(document_id, document_id)
        )
        serial = f"{document.serial + 1:0{SERIAL_DIGITS}x}"
        anchor = self.entry(after) if after else None
        stem = anchor.place if anchor else document.prefix + "0" * SERIAL_DIGITS
        tail = f"{document.prefix}{document.tail:0{SERIAL_DIGITS}x}"
        if after is None or stem == tail:
            place, document = (
                document.prefix + serial,
                structs.replace(document, tail=int(serial, 16)),
            )
        elif anchor and anchor.added_by == self.record.number and INSERTED in stem:
            place = f"{stem.rpartition(INSERTED)[0]}{INSERTED}{serial}"
        else:
            place = f"{stem}{INSERTED}{serial}"
        self.tables.documents.put(document_id, structs.replace(document, serial=int(serial, 16)))
        numbered = f"{document.stem}-{document.serial + 1}"
        return place, None if document.migrated else numbered
