"""Sentences of live traffic that wait for a `collect` job, and what such jobs have done so far."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from geiton.document import Sentence, Span
from geiton_server.storage import keys
from geiton_server.storage.connection import Connection, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.versions import Versions

MAX_WAITING = 5000
WAITING_SECONDS = 3600
"""If no worker takes them by then, they are not kept."""
Round = tuple[int, float]
"""The live refit's number, and when the setting was made."""
_Waiting = tuple[tuple[str, ...], str, tuple[Span, ...]]
"""All that is kept of a caller's sentence: its words, its text, and where they stand in it."""


class Collection(Struct, frozen=True, kw_only=True):
    document: str = ""
    round: Round | None = None
    change: int | None = None
    """The change that holds this round's sentences, once it has any."""
    room: int | None = None
    """If the document is full, the most words that a further sentence may have."""
    revision: int = 0
    """The corpus's revision at which `room` holds."""
    added: int = 0
    replaced: int = 0
    """The sentences that have given way to newer ones."""
    declined: int = 0
    """The sentences that reached a job, and were known by then or found no room."""


class Collections:
    def __init__(self, connection: Connection, versions: Versions) -> None:
        self._client, self._versions = connection.client, versions

    def get(self, model: Model, transaction: Transaction | None = None) -> Collection:
        if transaction is not None:
            transaction.watch(model.keys.collection)
        return msgspec.json.decode(
            self._client.get(model.keys.collection) or b"{}", type=Collection
        )

    def all(self) -> dict[str, Collection]:
        """Give those of the models that have ever collected, by name."""
        ids = self._client.hgetall(keys.MODEL_IDS)
        own = [keys.ModelKeys(model_id.decode()).collection for model_id in ids.values()]
        return {
            name.decode(): msgspec.json.decode(stored, type=Collection)
            for name, stored in zip(ids, self._client.mget(own) if own else (), strict=True)
            if stored
        }

    def save(self, transaction: Transaction, model: Model, collection: Collection) -> None:
        transaction.write.set(model.keys.collection, msgspec.json.encode(collection))

    def round(self, model: Model) -> Round:
        live = self._versions.live(model)
        return live.refit if live else 0, model.collect_since

    def room(self, model: Model, revision: int) -> int | None:
        """Give the room that the last job left in a full document, if nothing has changed since."""
        last = self.get(model)
        return last.room if (last.revision, last.round) == (revision, self.round(model)) else None

    def count_waiting(self, model: Model) -> int:
        return int(self._client.zcard(model.keys.collecting))

    def offer(self, transaction: Transaction, model: Model, sentences: Sequence[Sentence]) -> None:
        """Have sentences wait, each once. Where several processes offer them, they take turns."""
        key = model.keys.collecting
        places = {_encoded(sentence): place for place, sentence in enumerate(sentences)}
        transaction.write.zadd(key, places, nx=True)
        transaction.write.zremrangebyrank(key, MAX_WAITING, -1)
        transaction.write.expire(key, WAITING_SECONDS, nx=True)

    def take(self, transaction: Transaction, model: Model, count: int) -> list[Sentence]:
        """Give the first sentences that wait. They leave when the transaction commits."""
        if stored := self._client.zrange(model.keys.collecting, 0, count - 1):
            transaction.write.zrem(model.keys.collecting, *stored)
        waiting = (msgspec.msgpack.decode(each, type=_Waiting) for each in stored)
        return [Sentence(forms, (), text, at, opens_paragraph=True) for forms, text, at in waiting]


def _encoded(sentence: Sentence) -> bytes:
    return msgspec.msgpack.encode((sentence.forms, sentence.text, sentence.spans))
