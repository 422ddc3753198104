"""The changes that make up a corpus. They are stored as they are: add fields, never alter one."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, field

from geiton.corpus import Sentence

Role = Literal["train", "dev", "test"]
ROLES: tuple[Role, ...] = ("train", "dev", "test")
UPLOAD = "upload"
REVIEW = "review"


def now() -> datetime:
    return datetime.now(UTC)


class Add(Struct, frozen=True, tag="add"):
    """A new sentence, with any labels that it has."""

    id: str
    sentence: Sentence
    role: Role = "train"


class Join(Struct, frozen=True, tag="join", omit_defaults=True):
    """A known sentence came again. `details` gives one from raw text a file's id and columns."""

    id: str
    details: Sentence | None = None


class SetLabels(Struct, frozen=True, tag="label"):
    """Labels by word index. None clears a label."""

    id: str
    tags: dict[int, str | None]


class Piece(Struct, frozen=True):
    """A sentence made from others. Each word's origin is (old sentence, word), or None if new."""

    id: str
    sentence: Sentence
    origins: tuple[tuple[int, int] | None, ...]


class Reshape(Struct, frozen=True, tag="reshape"):
    """Sentences replaced by others with other boundaries. Words take their history along."""

    old: tuple[str, ...]
    new: tuple[Piece, ...]


class Move(Struct, frozen=True, tag="move"):
    id: str
    role: Role


class Rename(Struct, frozen=True, tag="rename"):
    """New names for tags, applied to every label given so far."""

    tags: dict[str, str]


class Declare(Struct, frozen=True, tag="declare"):
    """The tags that annotators may use, beside those in use."""

    tags: tuple[str, ...]


class Undo(Struct, frozen=True, tag="undo"):
    """An earlier change no longer counts. It stays in the history."""

    change: int


Step = Add | Join | SetLabels | Reshape | Move | Rename | Declare | Undo


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Steps that took effect together. Its number is the corpus revision that it made."""

    steps: tuple[Step, ...]
    source: str
    """Where it came from: `upload`, `answer`, `review`, `edit` or an annotation tool's name."""
    by: str | None = None
    at: datetime = field(default_factory=now)
    name: str | None = None
    """An upload's file name."""
    reference: str | None = None
    """What the sender calls it, such as a tool's annotation id. One change at a time holds it."""
    digest: str | None = None
    """A hash of what was sent, which tells a repeat from an update."""
