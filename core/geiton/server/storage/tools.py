"""What is remembered about annotation tools: what each has sent, and how its texts were cut."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from geiton.corpus import Sentence
from geiton.server.storage.connection import Connection, Transaction
from geiton.server.storage.models import Model


class Stamp(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The last that was heard of one of a tool's items, such as an annotation."""

    digest: str = ""
    at: datetime | None = None
    """When it was last saved, by the tool's clock."""
    unplaced: int = 0
    """How many of its spans gave no label, or only part of one."""
    owner: str | None = None
    """The item whose deletion takes this one along."""
    deleted: bool = False


class Stamps:
    """Stamps by reference. A reference holds only words and numbers that Geiton has checked."""

    def __init__(self, connection: Connection, model: Model) -> None:
        self._client, self._key = connection.client, model.keys.tool_stamps

    def get(self, reference: str, transaction: Transaction | None = None) -> Stamp | None:
        if transaction is not None:
            transaction.watch(self._key)
        stored = self._client.hget(self._key, reference)
        return None if stored is None else msgspec.json.decode(stored, type=Stamp)

    def under(self, prefix: str, transaction: Transaction | None = None) -> dict[str, Stamp]:
        if transaction is not None:
            transaction.watch(self._key)
        found = self._client.hscan_iter(self._key, match=f"{prefix} *", count=5000)
        return {name.decode(): msgspec.json.decode(item, type=Stamp) for name, item in found}

    def put(self, transaction: Transaction, reference: str, stamp: Stamp) -> None:
        transaction.write.hset(self._key, reference, msgspec.json.encode(stamp))


class Cuts:
    """The sentences and words that a text had when a tool was first told of it."""

    def __init__(self, connection: Connection, model: Model) -> None:
        self._client, self._key = connection.client, model.keys.tool_cuts

    def get(self, text: str) -> list[Sentence] | None:
        stored = self._client.hget(self._key, _name(text))
        return stored and msgspec.json.decode(zlib.decompress(stored), type=list[Sentence])

    def keep(self, transaction: Transaction, cuts: Mapping[str, Sequence[Sentence]]) -> None:
        for text, sentences in cuts.items():
            packed = zlib.compress(msgspec.json.encode(sentences))
            transaction.write.hsetnx(self._key, _name(text), packed)


def _name(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
