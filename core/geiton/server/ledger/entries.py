"""What a ledger knows of each sentence, and of each change."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from geiton.corpus import Sentence
from geiton.server.ledger.changes import Piece, Role

Labelling = tuple[int, dict[int, str | None]]
"""A change's number, and the labels that it gave to one sentence's words."""


class Entry(Struct, frozen=True, gc=False):
    """A sentence of the corpus. `sentence.tags` are its current labels."""

    id: str
    key: str
    sentence: Sentence
    role: Role
    holders: tuple[int, ...]
    """The changes that brought it. It leaves when all are undone, unless it still has labels."""
    history: tuple[Labelling, ...] = ()


@dataclass
class ChangeRecord:
    """What is remembered of a change once it has been applied."""

    number: int
    source: str
    by: str | None
    at: datetime
    name: str | None
    reference: str | None
    digest: str | None
    actions: tuple[str, ...]
    undone: bool = False
    entries: set[str] = field(default_factory=set)
    """The sentences that it brought or labelled, and those since made from them."""
    teaches: bool = False
    """Whether it gave any training label."""
    labels_changed: int = 0
    """How many training labels it changed."""
    retaught: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The key and words of each training sentence whose labels it changed, unless an upload."""
    replaced: tuple[Entry, ...] = ()
    """The sentences that it reshaped, as they were."""
    made: tuple[str, ...] = ()
    """The ids of the sentences that took their place."""


def inherit(piece: Piece, old: tuple[Entry, ...], holders: set[int]) -> Entry:
    """Make a reshaped sentence's entry, with the history of each word that it took over."""
    places = {origin: word for word, origin in enumerate(piece.origins) if origin}
    history: dict[int, dict[int, str | None]] = {}
    for position, entry in enumerate(old):
        for number, given in entry.history:
            for word, tag in given.items():
                if (position, word) in places:
                    history.setdefault(number, {})[places[position, word]] = tag
    sentence = piece.sentence
    return Entry(
        piece.id,
        sentence.key,
        sentence,
        old[0].role,
        tuple(sorted(holders)),
        tuple(sorted(history.items())),
    )
