"""Models: a name, settings, and the state of its annotation loop."""

import re
import secrets
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field, structs

from geiton.active.strategies import Unit
from geiton.errors import InvalidInputError, NotFoundError, hinted
from geiton.settings import Layer, Settings, read_settings
from geiton_server.corpus.changes import now
from geiton_server.storage import keys
from geiton_server.storage.blobs import Blob
from geiton_server.storage.connection import Connection, Transaction

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
DEMO_PREPARING = f"{keys.PREFIX}demo-preparing"
DEMO_SECONDS = 300
MAX_BASES = 10
MAX_DOCUMENTS = 1000
BaseKind = Literal["model", "file"]
Promotion = Literal["auto", "manual"]
Ranges = tuple[tuple[int, int], ...]
"""Each has a start, and an exclusive end."""


class LoopSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a model asks for labels and learns from the answers."""

    unit: Unit | None = None
    """What a request asks about. By default `partial`, or `sentence` for entities."""
    strategy: str = "default"
    documents: Annotated[tuple[str, ...], Meta(max_length=MAX_DOCUMENTS)] = ()
    """The ids of the documents to ask about; all by default."""
    queue_size: Annotated[int, Meta(ge=1, le=5000)] = 50
    lease_seconds: Annotated[int, Meta(ge=1, le=7 * 24 * 3600)] = 600
    answers_per_request: Annotated[int, Meta(ge=1, le=20)] = 1
    refit_after: Annotated[int, Meta(ge=0)] | None = None
    """New labels that start a refit; 0 for never. By default a tenth more, from 20 to 1,000."""
    keep_refits: Annotated[int, Meta(ge=1)] = 2
    """How many automatic refits to keep. Those asked for, or with an alias, always stay."""


class CollectSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which sentences of live traffic join the pool."""

    below: Annotated[float, Meta(gt=0, le=1)]
    """A sentence is doubtful if one of its words has a lower confidence than this."""
    limit: Annotated[int, Meta(ge=1, le=10_000_000)]
    """The most words that collected sentences may have, until people label them."""


class StoredBase(Struct, frozen=True, kw_only=True):
    """A copy of a base, which lasts whatever becomes of the file or model that it came from."""

    name: str
    kind: BaseKind
    task: str
    content: Literal["tagger", "sentences"]
    words: int
    blob: Blob
    private: tuple[str, ...] = ()
    """The names under which it brings sentences that are another model's, and not public."""


class StoredLexicon(Struct, frozen=True, kw_only=True):
    name: str
    forms: int
    blob: Blob


class StoredPatterns(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One layer's list of patterns. The model and its versions share the blob."""

    file: str
    layer: Layer
    labels: dict[str, int]
    """How many patterns each label has, as the blob spells it."""
    since: int
    """The number of the last rename that had been made when it came."""
    names: dict[str, str] = {}
    """In a version, what later renames have made of its labels."""
    blob: Blob
    created: datetime = field(default_factory=now)

    @property
    def count(self) -> int:
        return sum(self.labels.values())

    @property
    def present_labels(self) -> dict[str, int]:
        counts = Counter[str]()
        for label, count in self.labels.items():
            counts[self.names.get(label, label)] += count
        return dict(counts)


PatternLists = dict[str, StoredPatterns]
"""By layer."""


def blobs_of(*lists: PatternLists) -> set[Blob]:
    return {stored.blob for each in lists for stored in each.values()}


class FittedBase(Struct, frozen=True):
    """A tagger fitted on the bases alone, from which each refit starts."""

    digest: str
    """A hash of the bases, word list and settings that it was fitted with."""
    blob: Blob


class Model(Struct, frozen=True, kw_only=True, dict=True):
    id: str
    name: str
    settings: Settings = field(default_factory=Settings)
    loop: LoopSettings = field(default_factory=LoopSettings)
    created: datetime = field(default_factory=now)
    base: tuple[StoredBase, ...] = ()
    lexicon: StoredLexicon | None = None
    patterns: PatternLists = {}
    promotion: Promotion = "auto"
    collect: CollectSettings | None = None
    collect_since: float = 0
    """When that was set, in seconds since 1970 by Redis's clock. Earlier traffic does not count."""
    private_sources: tuple[str, ...] = ()
    """Those of every base that it has ever had, since its versions may still hold the sentences."""

    @cached_property
    def keys(self) -> keys.ModelKeys:
        return keys.ModelKeys(self.id)


class LoopState(Struct, kw_only=True):
    """What the loop remembers between jobs."""

    paused: bool = False
    """Whether a rollback has paused automatic refits, and keeps later patterns out."""
    left_out: Ranges = ()
    """The corpus revisions that rollbacks went back past. New versions lack their labels."""
    head: int | None = None
    """The version that would be live, if promotion were not manual."""
    refit_revision: int = 0
    """The corpus revision of the last refit, whether or not it went live."""
    exhausted_revision: int = -1
    """The revision at which selection last found nothing to ask."""
    selected_with: int = 0
    """The refit that chose the requests now waiting."""
    teacher: str | None = None
    """The id of the model that taught the last refit to go live. Automatic refits keep it."""
    selection: dict[str, Any] = {}
    """The layer, unit, strategy and documents that someone last asked for, which top-ups repeat."""
    left: list[int] = []
    """The versions that were live when someone rolled back."""
    reviewed_revision: int = 0
    """The revision up to which annotators' disagreements have their reviews."""
    fitted_base: FittedBase | None = None


def check_name(kind: str, name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInputError(
            f"{name[:80]!r} cannot name {kind}. Use up to 64 Latin letters, digits, dots, hyphens "
            "and underscores, starting with a letter or digit."
        )


class Models:
    def __init__(self, connection: Connection) -> None:
        self._client = connection.client

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._client.hkeys(keys.MODEL_IDS))

    def exists(self, name: str, transaction: Transaction | None = None) -> bool:
        if transaction is not None:
            transaction.watch(keys.MODEL_IDS)
        return bool(self._client.hexists(keys.MODEL_IDS, name))

    def get(self, name: str) -> Model:
        model_id = self._client.hget(keys.MODEL_IDS, name)
        if model_id is None:
            raise NotFoundError(
                hinted(
                    f"There is no model {name[:80]!r}. It may have been deleted.",
                    "List them with GET /v1/models, or create it with PUT /v1/models/{name}.",
                )
            )
        return self.by_id(model_id.decode())

    def by_id(self, model_id: str) -> Model:
        stored = self._client.get(keys.ModelKeys(model_id).record)
        if stored is None:
            raise NotFoundError("The model has been deleted, or never existed.")
        return msgspec.json.decode(stored, type=Model)

    def hold(self, transaction: Transaction, model: Model) -> Model:
        """Read a model afresh, and make the transaction depend on its still being there."""
        transaction.watch(model.keys.record)
        return self.by_id(model.id)

    def configure(
        self, transaction: Transaction, name: str, given: Mapping[str, Any]
    ) -> tuple[Model, bool]:
        """Create a model, or change the settings given. Also tells whether it is new."""
        check_name("a model", name)
        is_new = not self.exists(name, transaction)
        if is_new:
            model = Model(id=secrets.token_hex(6), name=name)
            transaction.write.hset(keys.MODEL_IDS, name, model.id)
        else:
            model = self.hold(transaction, self.get(name))
        values = dict(given)
        loop = _read_loop(msgspec.to_builtins(model.loop) | values.pop("loop", {}))
        model = structs.replace(model, promotion=values.pop("promotion", model.promotion))
        collect = msgspec.convert(values.pop("collect", model.collect), CollectSettings | None)
        if collect != model.collect:
            seconds, microseconds = self._client.time()
            since = seconds + microseconds / 1e6
            model = structs.replace(model, collect=collect, collect_since=since)
            transaction.write.unlink(model.keys.collecting)
        merged = msgspec.to_builtins(model.settings)
        for engine in ("learned", "classic", "pretrained"):
            values[engine] = merged[engine] | values.get(engine, {})
        model = structs.replace(model, settings=read_settings(merged | values), loop=loop)
        self.save(transaction, model)
        return model, is_new

    def save(self, transaction: Transaction, model: Model) -> None:
        transaction.write.set(model.keys.record, msgspec.json.encode(model))

    def delete(self, transaction: Transaction, model: Model, sparing: Collection[str] = ()) -> None:
        own = model.keys
        read = transaction.watch(own.record, own.blobs, own.refits)
        blobs = [
            keys.blob(i.decode()) for i in read.smembers(own.blobs) if i.decode() not in sparing
        ]
        amendments = [own.amendments(int(refit)) for refit in read.hkeys(own.refits)]
        transaction.write.unlink(*vars(own).values(), *blobs, *amendments)
        transaction.write.hdel(keys.MODEL_IDS, model.name)

    def adopt(self, transaction: Transaction, model: Model, blob: Blob) -> None:
        """Count a kept blob as the model's, so that it is backed up and deleted with it."""
        transaction.write.sadd(model.keys.blobs, blob.id)

    def drop_blob(self, transaction: Transaction, model: Model, blob: Blob) -> None:
        transaction.write.srem(model.keys.blobs, blob.id)
        transaction.write.unlink(keys.blob(blob.id))

    def demo_made(self) -> bool:
        return bool(self._client.exists(keys.DEMO_MADE))

    def mark_demo_made(self, transaction: Transaction) -> None:
        transaction.write.set(keys.DEMO_MADE, 1)
        transaction.write.delete(DEMO_PREPARING)

    def demo_preparing(self) -> bool:
        return bool(self._client.exists(DEMO_PREPARING))

    def announce_demo(self, transaction: Transaction) -> None:
        """Say that the demo is on its way. The word lapses, in case its maker is killed."""
        transaction.write.set(DEMO_PREPARING, 1, ex=DEMO_SECONDS)

    def state(self, model: Model, transaction: Transaction | None = None) -> LoopState:
        if transaction is not None:
            transaction.watch(model.keys.state)
        stored = self._client.hgetall(model.keys.state)
        values = {name.decode(): msgspec.json.decode(value) for name, value in stored.items()}
        return msgspec.convert(values, LoopState)

    def note(self, transaction: Transaction, model: Model, **state: Any) -> None:
        """Set fields of the model's `LoopState`."""
        fields = {name: msgspec.json.encode(value) for name, value in state.items()}
        transaction.write.hset(model.keys.state, mapping=fields)


def _read_loop(values: Mapping[str, Any]) -> LoopSettings:
    try:
        return msgspec.convert(values, LoopSettings)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"The loop settings are not valid: {error}.") from error
