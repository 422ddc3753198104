"""The list of a corpus's changes."""

from datetime import datetime

from msgspec import Struct

from geiton.server.ledger import notes
from geiton.server.ledger.entries import ChangeRecord, WordEdit
from geiton.server.ledger.state import Ledger
from geiton.server.ledger.tables import LAST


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
        *(record.sentences, record.undone, record.words, notes.summary(record), record.token),
        *(record.documents, record.edits, record.undoes),
    )
