"""What is stored of a corpus: the steps of a change, and each sentence, document and change."""

import re
import secrets
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.settings import Task

# The changes that people and uploads make to a corpus, each a list of steps.
#
# Format 1 stored these as they are, and the migration reads them: add fields, never alter one.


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


# What is stored of each sentence, document and change. Add fields, never alter one.


Layer = Literal["tags", "lemmas"]
LAYERS: tuple[Layer, ...] = ("tags", "lemmas")


class Labelling(Struct, frozen=True, array_like=True, gc=False):
    """The labels that one change gave to one sentence's words."""

    change: int
    source: str
    by: str | None
    tags: WordLabels
    lemmas: WordLabels
    copied: bool = False
    undone: bool = False

    def of(self, layer: Layer) -> WordLabels:
        return self.tags if layer == "tags" else self.lemmas


class Amendment(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a standing change did to a sentence, labels aside."""

    change: int
    role: Role | None = None
    removed: bool = False
    details: Sentence | None = None


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A sentence of the corpus. `sentence.tags` and `.lemmas` are its current labels."""

    id: str
    key: str
    sentence: Sentence
    role: Role
    document: str
    place: str
    """Sorts in the corpus's order. It begins with its document's `prefix`."""
    added_by: int
    first_role: Role
    holders: tuple[int, ...]
    """The changes that brought it. It leaves when all are undone, unless it still has labels."""
    history: tuple[Labelling, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    original: Sentence | None = None
    """The sentence as it first came, once later uploads have added details to it."""
    reshaped_by: int | None = None
    removed: bool = False

    @property
    def changes(self) -> set[int]:
        """The numbers of the changes on which it depends."""
        labellings = (item.change for item in self.history)
        return {*self.holders, *labellings, *(item.change for item in self.amendments)}


def check_word(entry: Entry, word: int) -> None:
    length = len(entry.sentence.forms)
    if not 0 <= word < length:
        raise InvalidInputError(
            f"The sentence has no word {word}; they run from 0 to {length - 1}."
        )


class Twin(NamedTuple):
    """One of the sentences that have the same words."""

    id: str
    role: Role
    document: str


class Twins(Struct, array_like=True):
    """The sentences of one wording. Past the first few, they are counted here and indexed apart."""

    listed: list[Twin] = []
    more: dict[Role, int] = {}


class DocumentRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A document. `metadata`, `finished` and `removed` follow from its standing edits."""

    id: str
    name: str
    prefix: str
    added_by: int
    file: str | None = None
    migrated: bool = False
    preamble: tuple[str, ...] = ()
    textless: bool = False
    verbatim: bool = False
    serial: int = 0
    """How many sentences have ever been added to it."""
    tail: int = 0
    """The serial number of the last sentence that was added at its end."""
    first_metadata: dict[str, Any] = {}
    edits: tuple[tuple[int, EditDocument], ...] = ()

    @property
    def stem(self) -> str:
        """What its sentences' ids begin with. CoNLL-U allows them no space, and reserves `/`."""
        return re.sub(r"[\s/]+", "_", self.id)

    @property
    def metadata(self) -> dict[str, Any]:
        merged = dict(self.first_metadata)
        for _, edit in self.edits:
            merged |= edit.metadata
        return {key: value for key, value in merged.items() if value is not None}

    @property
    def finished(self) -> bool:
        return next((e.finished for _, e in reversed(self.edits) if e.finished is not None), False)

    @property
    def removed(self) -> bool:
        return any(edit.removed for _, edit in self.edits)

    @property
    def revision(self) -> int:
        """The number of the last standing change to the document itself."""
        return self.edits[-1][0] if self.edits else self.added_by


class WordEdit(Struct, frozen=True):
    """One word's tag or lemma, before and after a change."""

    sentence: str
    sent_id: str | None
    text: str
    word: int
    form: str
    field: Literal["tag", "lemma"]
    old: str | None
    new: str | None


class ChangeRecord(Struct, kw_only=True, omit_defaults=True):
    """What is remembered of a change once it has been applied."""

    number: int
    source: str
    by: str | None
    at: datetime
    token: str | None = None
    name: str | None = None
    reference: str | None = None
    digest: str | None = None
    task_before: Task | None = None
    actions: tuple[str, ...] = ()
    undone_by: int | None = None
    undoes: list[int] = []
    teaches: bool = False
    """Whether it is an upload that gave any training tag."""
    sentences: int = 0
    words: int = 0
    documents: list[str] = []
    """The first of the documents that it touched."""
    edits: list[WordEdit] = []
    """The first of the labels that it gave, unless it is an upload."""
    note: str | None = None
    """What it did, where `edits` do not say."""
    replaced: tuple[Entry, ...] = ()
    """The sentences that it reshaped, as they were."""
    made: tuple[str, ...] = ()
    """The ids of the sentences that took their place."""
    built_on_by: list[int] = []
    """Later changes that reshaped those."""

    @property
    def undone(self) -> bool:
        return self.undone_by is not None


class Renaming(NamedTuple):
    change: int
    names: dict[str, str]
    undone_by: int | None = None


class TagHistory(Struct, frozen=True):
    renames: tuple[Renaming, ...] = ()
    declarations: tuple[tuple[int, tuple[str, ...]], ...] = ()
    """Those that stand."""


class JournalItem(Struct, omit_defaults=True):
    """What one write means for a tagger. The corpus's revision is the number of these."""

    change: int
    labels_changed: int = 0
    """How many training labels people changed."""
    retaught: dict[str, tuple[str, ...]] = {}
    """The key and words of each training sentence whose labels changed, unless by an upload."""
    touched: list[str] = []
    """The ids of the sentences that it changed, of those that people have labelled."""
    undoes: list[int] = []
    only_undoes: bool = False
    only_renames: bool = False
    renamed: list[tuple[dict[str, str], bool]] = []
    """The renames that it made, or with True, undid."""


class Sweep(Struct, frozen=True, omit_defaults=True):
    """Work left over from a change that reaches too many sentences for one transaction."""

    cause: int
    target: int
    """The change whose sentences are being brought up to date."""
    link: str = ""
    place: str = ""
    """With `link`, how far it has come."""
    copies: tuple[SetLabels, ...] = ()
    """If any, its work is instead to give these labels to repeats of a sentence."""


class Arrival(Struct, frozen=True):
    """An upload of which some batches are stored. Readers are shown none until all are."""

    change: int
    job: str
    state: bytes
    """What its import needs in order to go on after an interruption."""
    sizes: dict[str, int]
    """What it has added to the corpus's sizes so far."""
