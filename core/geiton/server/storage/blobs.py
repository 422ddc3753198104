"""Large values, in pieces so that no write stalls other clients."""

import io
import secrets
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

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
        return (self._piece(blob, start) for start in range(0, blob.size, PIECE_BYTES))

    def streams(self, blob: Blob, sizes: list[int]) -> Iterator[io.BufferedReader]:
        """Give the files that lie end to end in a blob, each read a piece at a time."""
        piece_at, start = lru_cache(1)(partial(self._piece, blob)), 0
        for size in sizes:
            yield io.BufferedReader(_Stretch(piece_at, start, start + size))
            start += size

    def read(self, blob: Blob) -> bytes:
        return b"".join(self.pieces(blob))

    def _piece(self, blob: Blob, start: int) -> bytes:
        piece: bytes | None = self._client.hget(keys.blob(blob.id), start)
        if piece is None:
            raise _gone()
        return piece


class _Stretch(io.RawIOBase):
    def __init__(self, piece_at: Callable[[int], bytes], start: int, end: int) -> None:
        self._piece_at, self._position, self._end = piece_at, start, end

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted, offset = min(len(buffer), self._end - self._position), self._position % PIECE_BYTES
        data = self._piece_at(self._position - offset)[offset : offset + wanted] if wanted else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _gone() -> NotFoundError:
    return NotFoundError("The stored file has expired or been removed. Send it again.")
