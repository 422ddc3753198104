"""Each model's corpus: a list of changes in Redis, and a process's reading of it."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec

from geiton.server.ledger.changes import Change
from geiton.server.ledger.state import Ledger
from geiton.server.storage.blobs import Blob, Blobs
from geiton.server.storage.cache import Slots
from geiton.server.storage.connection import Connection, Transaction
from geiton.server.storage.models import Model

INLINE_BYTES = 64 * 1024
BLOB_MARK = b"@"
PAGE = 1000


@dataclass(frozen=True)
class Staged:
    """A change ready to append: itself if small, else a pointer to a blob of it, compressed."""

    item: bytes
    blob: Blob | None


@dataclass
class _Reading:
    ledger: Ledger = field(default_factory=Ledger)
    last_item: bytes | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)


class Corpora:
    def __init__(self, connection: Connection, blobs: Blobs, cached: int) -> None:
        self._client, self._blobs = connection.client, blobs
        self._readings = Slots(cached, _Reading)
        self._decoder = msgspec.json.Decoder(Change)

    @contextmanager
    def open(self, model: Model, transaction: Transaction | None = None) -> Iterator[Ledger]:
        """Lend the up-to-date corpus. Other threads wait, so take what you need and leave.

        With a transaction, that commits only if the corpus is still at this revision.
        """
        reading = self._readings.get(model.id)
        with reading.lock:
            if transaction is not None:
                transaction.watch(model.keys.changes)
            self._catch_up(model, reading)
            yield reading.ledger

    def stage(self, change: Change) -> Staged:
        item = msgspec.json.encode(change)
        if len(item) <= INLINE_BYTES:
            return Staged(item, None)
        blob = self._blobs.stage(zlib.compress(item, 3))
        return Staged(BLOB_MARK + msgspec.json.encode(blob), blob)

    def append(self, transaction: Transaction, model: Model, change: Change | Staged) -> None:
        """Add a change that was planned on the corpus as this transaction opened it."""
        staged = self.stage(change) if isinstance(change, Change) else change
        if staged.blob is not None:
            self._blobs.keep(transaction, staged.blob)
            transaction.write.sadd(model.keys.blobs, staged.blob.id)
        transaction.write.rpush(model.keys.changes, staged.item)

    def _catch_up(self, model: Model, reading: _Reading) -> None:
        while True:
            revision = reading.ledger.revision
            first = max(revision - 1, 0)
            items = self._client.lrange(model.keys.changes, first, first + PAGE)
            if revision and items[:1] != [reading.last_item]:
                # Redis went back to a backup or an older snapshot, so what we read is void.
                reading.ledger, reading.last_item = Ledger(), None
                continue
            for item in items[revision - first :]:
                reading.ledger.apply(self._decode(item))
                reading.last_item = item
            if len(items) <= PAGE:
                return

    def _decode(self, item: bytes) -> Change:
        if item.startswith(BLOB_MARK):
            item = zlib.decompress(self._blobs.read(msgspec.json.decode(item[1:], type=Blob)))
        return self._decoder.decode(item)
