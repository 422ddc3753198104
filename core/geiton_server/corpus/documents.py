"""Listing a corpus's documents with their progress, and planning changes to them."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

import msgspec
from more_itertools import chunked
from msgspec import Struct

from geiton.document import LEMMAS, Role
from geiton.errors import ConflictError, InvalidInputError, LimitError
from geiton_server.corpus.changes import UPLOAD, DocumentRecord, EditDocument, Step
from geiton_server.corpus.history import named
from geiton_server.corpus.indexes import DOCUMENT_COUNTS, search_term, whole
from geiton_server.corpus.ledger import Ledger

MAX_METADATA_BYTES = 64 * 1024
MAX_DOCUMENT_ID_CHARACTERS = 200
PAGE = 128


class DocumentSummary(Struct):
    """A document and its progress."""

    id: str
    sentences: int
    words: int
    labelled: int
    """Its words that have a whole tag."""
    lemmas: int
    layers: dict[str, int]
    """Its words that have a whole label, in each layer that has any."""
    file: str | None
    metadata: dict[str, Any]
    role: Role | Literal["mixed"]
    finished: bool
    """Whether someone has marked it finished."""
    revision: int
    """The last change to its metadata, role or mark. An edit may name the one that it rests on."""


def usable_id(name: str) -> str:
    plain = "".join(filter(str.isprintable, re.sub(r"\s+", " ", name)))
    plain = plain[:MAX_DOCUMENT_ID_CHARACTERS].strip()
    # Browsers take a dot or two for a step in a URL's path, however they are escaped.
    return f"_{plain}" if plain in (".", "..") else plain or UPLOAD


def unused_id(name: str, is_free: Callable[[str], bool]) -> str:
    """Find `name`, `name-2` or the like, in few look-ups however many are taken."""

    def numbered(number: int) -> str:
        return f"{name}-{number}" if number > 1 else name

    limit = 1
    while not is_free(numbered(limit)):
        limit *= 2
    first = bisect_left(range(limit), True, limit // 2 + 1, key=lambda n: is_free(numbered(n)))
    return numbered(first)


def storable(value: Any) -> Any:
    """Write as text the whole numbers of some metadata that are too long for MessagePack."""
    if isinstance(value, dict):
        return {key: storable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(storable, value))
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def summaries(ledger: Ledger, documents: Sequence[DocumentRecord]) -> Iterator[DocumentSummary]:
    layers = [layer.name for layer in ledger.settings.stored_layers]
    kinds = [*DOCUMENT_COUNTS, *map(whole, layers)]
    counts = ledger.tables.progress.some([f"{k} {each.id}" for each in documents for k in kinds])
    for document, own in zip(documents, chunked(counts, len(kinds)), strict=True):
        sentences, words, dev, test, *labelled = own
        found = {name: count for name, count in zip(layers, labelled, strict=True) if count}
        shares: dict[Role, int] = {"train": sentences - dev - test, "dev": dev, "test": test}
        role = next((role for role, share in shares.items() if share == sentences), None)
        yield DocumentSummary(
            *(document.id, sentences, words, labelled[0], found.get(LEMMAS, 0), found),
            file=document.file,
            metadata=document.metadata,
            role=role or "mixed",
            finished=document.finished,
            revision=document.revision,
        )


def listed(ledger: Ledger, start: int = 0, term: str = "") -> Iterator[tuple[int, DocumentSummary]]:
    """Go through the documents in order, from the serial number `start`. Gives theirs too.

    A `term` is looked for in the id, the file's name and the metadata.
    """
    hidden = ledger.import_in_progress and ledger.import_in_progress.change
    members = ledger.tables.document_order.between(f"{start:06x}")
    while page := [member.partition(" ")[2] for member in islice(members, PAGE)]:
        shown = [
            document
            for document in ledger.tables.documents.peek(page)
            if document and not document.removed and document.added_by != hidden
            if _mentions(document, term)
        ]
        for document, summary in zip(shown, summaries(ledger, shown), strict=True):
            if summary.sentences or document.textless:
                yield int(document.prefix, 16), summary


def plan_edit(
    ledger: Ledger,
    document_id: str,
    *,
    metadata: Mapping[str, Any] | None = None,
    role: Role | None = None,
    finished: bool | None = None,
    revision: int | None = None,
) -> list[Step]:
    """Set what is given and differs. With `revision`, only if the document is still at it."""
    document = ledger.document(document_id)
    if revision not in (None, document.revision):
        is_newer = document.revision > (revision or 0)
        cause = named(ledger.record(document.revision)) if is_newer else "an undo"
        raise ConflictError(
            f"The document {document_id} has changed since you saw it, by {cause}. Nothing was "
            "saved; look at it again."
        )
    (summary,) = summaries(ledger, [document])
    news = {
        key: value
        for key, value in storable(metadata or {}).items()
        if summary.metadata.get(key) != value
    }
    _check_metadata(news, summary.metadata)
    step = EditDocument(
        document_id,
        news,
        role=None if role == summary.role else role,
        finished=None if finished == summary.finished else finished,
    )
    return [] if step == EditDocument(document_id) else [step]


def _check_metadata(news: Mapping[str, Any], present: Mapping[str, Any]) -> None:
    for key in (key for key, value in news.items() if value is not None):
        if key != key.strip() or not key or "=" in key or not key.isprintable():
            raise InvalidInputError(
                f"{key[:80]!r} cannot name a piece of metadata. Give a name without `=`, line "
                "breaks or spaces around it."
            )
    if news and (size := len(msgspec.json.encode({**present, **news}))) > MAX_METADATA_BYTES:
        raise LimitError("The metadata's size in bytes", size, MAX_METADATA_BYTES, "Shorten it.")


def _mentions(document: DocumentRecord, term: str) -> bool:
    if not term.strip():
        return True
    values = map(str, document.metadata.values())
    text = " ".join([document.id, document.file or "", *values, *document.preamble])
    plain = " ".join(map(search_term, text.split()))
    return all(search_term(word) in plain for word in term.split())
