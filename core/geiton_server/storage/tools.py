"""What is remembered about annotation tools: what each has sent, and what it was told."""

import hashlib
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from geiton.document import Sentence
from geiton_server.storage.connection import Connection, Transaction
from geiton_server.storage.models import Model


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
        self._index = model.keys.tool_stamp_index
        """Sorts each reference, and each owner with a tab and a reference that it owns."""

    def get(self, reference: str, transaction: Transaction | None = None) -> Stamp | None:
        return self._read([reference], transaction).get(reference)

    def under(self, prefix: str, transaction: Transaction | None = None) -> dict[str, Stamp]:
        if transaction is not None:
            transaction.watch(self._key)
        return self._read([name for name in self._listed(f"{prefix} ") if "\t" not in name])

    def with_owned(self, references: Collection[str], transaction: Transaction) -> dict[str, Stamp]:
        """Give the stamps of these items, and of those that they own."""
        transaction.watch(self._key)
        owned = (name.partition("\t")[2] for r in references for name in self._listed(f"{r}\t"))
        found = self._read([*references, *owned])
        return {r: s for r, s in found.items() if r in references or s.owner in references}

    def put(self, transaction: Transaction, reference: str, stamp: Stamp) -> None:
        transaction.write.hset(self._key, reference, msgspec.json.encode(stamp))
        transaction.write.zadd(self._index, index_members(reference, stamp))

    def _listed(self, start: str) -> list[str]:
        low = f"[{start}".encode()
        return [name.decode() for name in self._client.zrangebylex(self._index, low, low + b"\xff")]

    def _read(self, names: list[str], transaction: Transaction | None = None) -> dict[str, Stamp]:
        if transaction is not None:
            transaction.watch(self._key)
        stored = zip(names, self._client.hmget(self._key, names) if names else (), strict=True)
        return {name: msgspec.json.decode(item, type=Stamp) for name, item in stored if item}


def index_members(reference: str, stamp: Stamp) -> dict[str, int]:
    owned = [f"{stamp.owner}\t{reference}"] if stamp.owner else []
    return dict.fromkeys([reference, *owned], 0)


class Cuts:
    """The sentences and words that a text had when a tool was first told of it."""

    def __init__(self, connection: Connection, model: Model) -> None:
        self._client, self._key = connection.client, model.keys.tool_cuts

    def get(self, text: str) -> list[Sentence] | None:
        stored = self._client.hget(self._key, _name(text))
        return stored and _unpack(stored)

    def all(self) -> Iterator[tuple[bytes, list[Sentence]]]:
        """Go through them, each under its text's hash."""
        return ((name, _unpack(stored)) for name, stored in self._client.hscan_iter(self._key))

    def keep(self, transaction: Transaction, cuts: Mapping[str, Sequence[Sentence]]) -> None:
        for text, sentences in cuts.items():
            packed = zlib.compress(msgspec.json.encode(sentences))
            transaction.write.hsetnx(self._key, _name(text), packed)


class AutoLabelMemory:
    """The spans that the tagger has given a tool that will not say which of its spans those are.

    This is a Bloom filter, so it has a fixed size and holds no text. After 500,000 spans, about
    one in 200 others passes for a guess too.
    """

    BITS, HASHES = 1 << 23, 3

    def __init__(self, connection: Connection, model: Model) -> None:
        self._client, self._key = connection.client, model.keys.tool_guesses

    def add(self, transaction: Transaction, text: str, spans: Iterable[object]) -> None:
        fields = [part for bit in self._bits(text, spans) for part in ("SET", "u1", bit, 1)]
        transaction.write.execute_command("BITFIELD", self._key, *fields)

    def has_all(self, text: str, spans: Iterable[object]) -> bool:
        fields = [part for bit in self._bits(text, spans) for part in ("GET", "u1", bit)]
        return not fields or all(self._client.execute_command("BITFIELD_RO", self._key, *fields))

    def _bits(self, text: str, spans: Iterable[object]) -> list[int]:
        name = _name(text)
        digests = (hashlib.blake2b(msgspec.json.encode([name, span])).digest() for span in spans)
        return [
            int.from_bytes(digest[4 * n : 4 * n + 4]) % self.BITS
            for digest in digests
            for n in range(self.HASHES)
        ]


def _unpack(stored: bytes) -> list[Sentence]:
    return msgspec.json.decode(zlib.decompress(stored), type=list[Sentence])


def _name(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
