"""What is stored of each sentence, document and change. Add fields, never alter one."""

import re
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.server.ledger.changes import EditDocument, Role, SetLabels, WordLabels
from geiton.settings import Task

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
