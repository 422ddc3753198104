"""What is stored of a corpus: the steps of a change, and each sentence, document and change."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct, field

from geiton.document import Labels, Role, Sentence
from geiton.errors import InvalidInputError
from geiton.layers import Origin, WordLabels, renamed_label

ROLES: tuple[Role, ...] = get_args(Role)
UPLOAD = "upload"
ANSWER = "answer"
REVIEW = "review"
COLLECT = "collect"
ADDED = "added"
"""The document of sentences that came on their own, typed or from an annotation tool."""
LayerLabels = dict[str, WordLabels]
"""Some of a sentence's labels, by layer and then by word."""
Heading = Literal["always", "unless-alone", "never"]
"""When an export of CoNLL-U opens a document with a `# newdoc` line that it did not come with."""


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return secrets.token_hex(8)


# The steps of a change. They are planned and applied in one transaction, and never stored whole.


class AddDocument(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="add-document"):
    """A new document, after all the others."""

    id: str
    name: str
    """The id that it came with, which another document may have had already."""
    stem: str | None
    """What the ids begin with that are given to its sentences. None gives them no ids."""
    file: str | None = None
    first_metadata: dict[str, Any] = {}
    preamble: tuple[str, ...] = ()
    """The comments under its `# newdoc` line, which outlast its first sentence."""
    textless: bool = False
    heading: Heading = "always"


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
    inherits: dict[str, dict[int, int]] = {}
    """The ids of sentences whose labels it shares, each with where their words are in it."""


class Join(Struct, frozen=True, tag="join"):
    """A known sentence came again, perhaps with `details`: a file's id, comments and extras.

    Of its layers, `details` has only the tree that its DEPS go with.
    """

    id: str
    details: Sentence | None = None


class SetLabels(Struct, frozen=True, tag="label"):
    id: str
    labels: LayerLabels
    copied: bool = False
    """Whether they were given to another sentence with the same words."""
    is_suggestion: bool = False
    replaces: bool = False
    """Whether a partial label takes the place of the word's own, instead of adding to it."""


class Piece(Struct, frozen=True):
    """A sentence that is made from others, without its labels."""

    id: str
    sentence: Sentence
    origins: tuple[Origin | None, ...]
    """Where each of its words comes from; None for a new word."""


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


class Drop(Struct, frozen=True, tag="drop"):
    """A collected sentence that nobody has touched is forgotten. No undo brings it back."""

    id: str


class Rename(Struct, frozen=True, tag="rename"):
    """New names for a layer's tags, applied to every label given so far."""

    layer: str
    tags: dict[str, str]


class Declare(Struct, frozen=True, tag="declare"):
    """The tags that annotators may use in a layer, beside those in use."""

    layer: str
    tags: tuple[str, ...]


class Withdraw(Struct, frozen=True, tag="withdraw"):
    """What a source has suggested so far no longer counts. The text that it brought stays."""

    source: str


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
    | Drop
    | Rename
    | Declare
    | Withdraw
    | Undo
)


class Contest(NamedTuple):
    """An answer that bore out the model more than a source of suggestions, or the reverse."""

    layer: str
    source: str
    """A hash of the source's name, which may be that of a file that is later erased."""
    model_won: bool


class Provenance(Struct, kw_only=True, omit_defaults=True):
    """Where a change came from."""

    source: str
    """`upload`, `answer`, `review`, `edit`, `collect` or an annotation tool's name."""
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
    source_name: str | None = None
    """Who or what made an upload's annotations, as its sender named them."""
    task_before: str | None = None
    """The model's task until this change set another."""
    contests: tuple[Contest, ...] = ()


class Change(Provenance, kw_only=True):
    """Steps that take effect, and are undone, together."""

    steps: tuple[Step, ...]


# What is stored. To alter a field of these, add a step to `geiton_server.migrations`.


class Labelling(Struct, frozen=True, array_like=True, gc=False):
    """The annotations that one change gave to one sentence's words."""

    change: int
    source: str
    by: str | None
    labels: LayerLabels
    copied: bool = False
    undone: bool = False
    is_suggestion: bool = False
    """Whether they are a machine's. Those are kept, but never count as labels."""
    suggested_by: str | None = None
    """The name of that machine."""
    replaces: bool = False

    def of(self, layer: str) -> WordLabels:
        return self.labels.get(layer, {})


class SuggestedLabels(Struct, frozen=True, array_like=True, gc=False):
    """What one machine says of a sentence's words in one layer: a label or null for each."""

    source: str
    layer: str
    labels: Labels


class Amendment(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a standing change did to a sentence, labels aside."""

    change: int
    role: Role | None = None
    removed: bool = False
    details: Sentence | None = None


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A sentence of the corpus. Its layers are the current labels, as its `history` gives them."""

    id: str
    key: str
    """The content hash of its words."""
    sentence: Sentence
    role: Role
    document: str
    sort_key: str
    """Sorts in the corpus's order. It begins with its document's `prefix`."""
    added_by: int
    first_role: Role
    holders: tuple[int, ...]
    """The changes that brought it. It leaves when all are undone, unless it still has labels."""
    history: tuple[Labelling, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    original: Sentence | None = None
    """The sentence as it first came, once later uploads or arcs have changed its details."""
    reshaped_by: int | None = None
    removed: bool = False
    suggestions: tuple[SuggestedLabels, ...] = ()
    """Those that stand. Like the labels, they follow from the history."""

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


class Duplicate(NamedTuple):
    """One of the sentences that have the same words."""

    id: str
    role: Role
    document: str


class Duplicates(Struct, array_like=True):
    """The sentences of one content hash. Past the first few, they are counted and indexed apart."""

    listed: list[Duplicate] = []
    more: dict[Role, int] = {}


class DocumentRecord(AddDocument, frozen=True, kw_only=True, tag=False):
    """A document. `metadata`, `finished` and `removed` follow from its standing edits."""

    prefix: str
    """What the sort keys of its sentences begin with."""
    added_by: int
    serial: int = 0
    """How many sentences have ever been added to it."""
    tail: int = 0
    """The serial number of the last sentence that was added at its end."""
    edits: tuple[tuple[int, EditDocument], ...] = ()
    lent_to: tuple[int, ...] = ()
    """The joins that took a sentence of it into another document. Undoing one brings that back."""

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
    """One word's label in one layer, before and after a change."""

    sentence: str
    sent_id: str | None
    text: str
    word: int
    form: str
    layer: str
    field: str
    """The word's field for the label: `tag` for the main layer, `lemma`, `xpos` and so on."""
    old: str | None
    new: str | None


class ChangeRecord(Provenance, kw_only=True):
    """What is remembered of a change once it has been applied."""

    number: int
    actions: tuple[str, ...] = ()
    undone_by: int | None = None
    undoes: list[int] = []
    taught_layers: list[str] = []
    """For an upload, the layers in which it gave training labels."""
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
    origins: tuple[tuple[Origin | None, ...], ...] = ()
    """Where each word of those came from. Format 2 did not record it."""
    built_on_by: list[int] = []
    """Later changes that reshaped those."""
    erased: bool = False
    """Whether the text that it took out of the corpus has been erased."""

    @property
    def undone(self) -> bool:
        return self.undone_by is not None


class Renaming(NamedTuple):
    change: int
    layer: str
    names: dict[str, str]
    undone_by: int | None = None


class Declaration(NamedTuple):
    change: int
    layer: str
    tags: tuple[str, ...]


class TagHistory(Struct, frozen=True):
    renames: tuple[Renaming, ...] = ()
    declarations: tuple[Declaration, ...] = ()
    """Those that stand."""
    withdrawals: dict[int, str] = {}
    """For each standing change that removed a source of suggestions, a hash of its name."""

    def standing_renames(self, layer: str | None = None) -> list[Renaming]:
        """List the renames that have not been undone, of one layer or of all."""
        return [r for r in self.renames if r.undone_by is None and layer in (None, r.layer)]

    def present_name(self, layer: str, tag: str, since: int = 0) -> str:
        """Give the name that a label has now, if it had this one as of the change `since`."""
        for rename in self.standing_renames(layer):
            if rename.change > since:
                tag = renamed_label(layer, tag, rename.names)
        return tag


class JournalItem(Struct, omit_defaults=True):
    """What one write means for a tagger. The corpus's revision is the number of these."""

    change: int
    labels_changed: int = 0
    """How many training words people gave other labels."""
    retaught: dict[str, tuple[str, ...]] = {}
    """The key and words of each training sentence whose labels changed, unless by an upload."""
    touched: list[str] = []
    """The ids of the sentences that it changed, of those that people have labelled."""
    undoes: list[int] = []
    only_undoes: bool = False
    only_renames: bool = False
    renamed: list[tuple[dict[str, str], bool]] = []
    """The renames that it made, or with True, undid."""


class Backfill(Struct, frozen=True, omit_defaults=True):
    """Work left over from a change that reaches too many sentences for one transaction."""

    cause: int
    target: int
    """The change whose sentences are being brought up to date."""
    link: str = ""
    """The first of that change's links that the next batch must follow."""
    sort_key: str = ""
    """Sort key of the first sentence, under that link, that the next batch must rewrite."""
    copies: tuple[SetLabels, ...] = ()
    """If there are any, its work is instead to give these labels to repeats of a sentence."""


class ImportInProgress(Struct, frozen=True):
    """An upload of which some batches are stored. Readers are shown none until all are."""

    change: int
    job: str
    state: bytes
    """What its import needs in order to go on after an interruption."""
    sizes: dict[str, int]
    """What it has added to the corpus's sizes so far."""
