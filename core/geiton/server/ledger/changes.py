"""The changes that people and uploads make to a corpus, each a list of steps.

Format 1 stored these as they are, and the migration reads them: add fields, never alter one.
"""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct, field

from geiton.corpus import Sentence
from geiton.settings import Task

Role = Literal["train", "dev", "test"]
ROLES: tuple[Role, ...] = ("train", "dev", "test")
UPLOAD = "upload"
REVIEW = "review"
ADDED = "added"
"""The document of sentences that came on their own, typed or from an annotation tool."""

WordLabels = dict[int, str | None]
"""Tags or lemmas by word index. None clears one."""


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return secrets.token_hex(8)


class AddDocument(Struct, frozen=True, tag="add-document"):
    """A new document, after all the others."""

    id: str
    name: str
    """The id that it came with, which another document may have had already."""
    file: str | None = None
    metadata: dict[str, Any] = {}
    migrated: bool = False
    """Whether it is from format 1, whose exports had no `# newdoc` but the uploaded ones."""
    preamble: tuple[str, ...] = ()
    """The comments under its `# newdoc` line, which outlast its first sentence."""
    textless: bool = False
    verbatim: bool = False
    """Whether it came as CoNLL-U, and so is exported without a header if it had none."""


class EditDocument(Struct, frozen=True, tag="document"):
    """Sets what is given. A metadata value of None removes that key."""

    id: str
    metadata: dict[str, Any] = {}
    role: Role | None = None
    finished: bool | None = None
    removed: bool = False


class Add(Struct, frozen=True, tag="add"):
    """A new sentence, with any labels that it has."""

    id: str
    sentence: Sentence
    role: Role = "train"
    document: str = ADDED
    after: str | None = None
    """The id of the sentence that it follows; "" for the document's start, None for its end."""
    repeats: str | None = None
    """The id of a sentence with the same words, whose labels it shares."""


class Join(Struct, frozen=True, tag="join", omit_defaults=True):
    """A known sentence came again, perhaps with `details`: a file's id, comments and columns."""

    id: str
    details: Sentence | None = None
    document: str | None = None
    """Only in migrated data, where details replaced the sentence and moved it to their file."""


class SetLabels(Struct, frozen=True, tag="label"):
    id: str
    tags: WordLabels
    lemmas: WordLabels = {}
    copied: bool = False
    """Whether they were given to another sentence with the same words."""


class Piece(Struct, frozen=True):
    """A sentence made from others. Each word's origin is (old sentence, word), or None if new."""

    id: str
    sentence: Sentence
    origins: tuple[tuple[int, int] | None, ...]


class Reshape(Struct, frozen=True, tag="reshape"):
    """Sentences replaced by others with other boundaries. Words take their history along."""

    old: tuple[str, ...]
    new: tuple[Piece, ...]
    losses: tuple[str, ...] = ()
    """What the new sentences could not keep, in words."""


class Move(Struct, frozen=True, tag="move"):
    id: str
    role: Role


class Remove(Struct, frozen=True, tag="remove"):
    """A sentence leaves the corpus. It stays stored, so that this can be undone."""

    id: str


class Rename(Struct, frozen=True, tag="rename"):
    """New names for tags, applied to every label given so far."""

    tags: dict[str, str]


class Declare(Struct, frozen=True, tag="declare"):
    """The tags that annotators may use, beside those in use."""

    tags: tuple[str, ...]


class Undo(Struct, frozen=True, tag="undo"):
    """An earlier change no longer counts. It stays in the history."""

    change: int


Step = (
    AddDocument
    | EditDocument
    | Add
    | Join
    | SetLabels
    | Reshape
    | Move
    | Remove
    | Rename
    | Declare
    | Undo
)


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Steps that take effect, and are undone, together."""

    steps: tuple[Step, ...]
    source: str
    """Where it came from: `upload`, `answer`, `review`, `edit` or an annotation tool's name."""
    by: str | None = None
    token: str | None = None
    """The name of the access token that it was sent with."""
    at: datetime = field(default_factory=now)
    name: str | None = None
    """An upload's file name."""
    reference: str | None = None
    """What the sender calls it, such as a tool's annotation id. One change at a time holds it."""
    digest: str | None = None
    """A hash of what was sent, which tells a repeat from an update."""
    task_before: Task | None = None
    """The model's task until this upload set another."""
