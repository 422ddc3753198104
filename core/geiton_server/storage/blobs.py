"""Large values: model files, uploads and the files that jobs read."""

import io
import secrets
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import msgspec
from msgspec import Struct

from geiton.errors import NotFoundError
from geiton_server.storage import keys
from geiton_server.storage.connection import Connection, Transaction

# Large values, in pieces so that no write stalls other clients.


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


# Files that users send for a job to read.


FILE_SECONDS = 24 * 3600


class File(Struct, frozen=True):
    name: str
    blob: Blob
    shared: bool = False
    """Whether it was sent on its own, so that several jobs may read it."""


class Files:
    def __init__(self, connection: Connection, blobs: Blobs) -> None:
        self._client, self._blobs = connection.client, blobs

    def offer(self, transaction: Transaction, file: File) -> None:
        """Let jobs name this file, by its blob's id, for a day."""
        self._blobs.keep(transaction, file.blob, FILE_SECONDS)
        transaction.write.set(keys.file(file.blob.id), msgspec.json.encode(file), ex=FILE_SECONDS)

    def get(self, file_id: str) -> File:
        stored = self._client.get(keys.file(file_id))
        if stored is None:
            raise NotFoundError(
                f"There is no file {file_id!r}; files last a day. Send it to /v1/files again."
            )
        return msgspec.json.decode(stored, type=File)
