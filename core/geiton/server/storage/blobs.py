"""Large values, in pieces so that no write stalls other clients."""

import secrets
from collections.abc import Iterator

from msgspec import Struct

from geiton.errors import NotFoundError
from geiton.server.storage import keys
from geiton.server.storage.connection import Connection, Transaction

PIECE_BYTES = 1 << 20
STAGING_SECONDS = 3600


class Blob(Struct, frozen=True):
    id: str
    size: int


class Blobs:
    """A blob is written aside and expires, unless a transaction then keeps it."""

    def __init__(self, connection: Connection) -> None:
        self._client = connection.client

    def stage(self, data: bytes, blob_id: str | None = None) -> Blob:
        blob = Blob(blob_id or secrets.token_hex(12), len(data))
        for start in range(0, len(data), PIECE_BYTES):
            with self._client.pipeline() as write:
                write.hset(keys.blob(blob.id), start, data[start : start + PIECE_BYTES])
                write.expire(keys.blob(blob.id), STAGING_SECONDS)
                write.execute()
        return blob

    def keep(self, transaction: Transaction, blob: Blob, seconds: int | None = None) -> None:
        key = keys.blob(blob.id)
        if blob.size and not transaction.watch(key).exists(key):
            raise _gone()
        if seconds is None:
            transaction.write.persist(key)
        else:
            transaction.write.expire(key, seconds)

    def delete(self, transaction: Transaction, blob: Blob) -> None:
        transaction.write.unlink(keys.blob(blob.id))

    def discard(self, blob: Blob) -> None:
        """Free a staged blob early. One that a transaction has kept stays."""
        if 0 < self._client.ttl(keys.blob(blob.id)) <= STAGING_SECONDS:
            self._client.unlink(keys.blob(blob.id))

    def pieces(self, blob: Blob) -> Iterator[bytes]:
        for start in range(0, blob.size, PIECE_BYTES):
            piece = self._client.hget(keys.blob(blob.id), start)
            if piece is None:
                raise _gone()
            yield piece

    def read(self, blob: Blob) -> bytes:
        return b"".join(self.pieces(blob))


def _gone() -> NotFoundError:
    return NotFoundError("The stored file has expired or been removed. Send it again.")
