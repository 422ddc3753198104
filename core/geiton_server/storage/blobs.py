"""Large values: model files, uploads and the files that jobs read."""

import io
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import msgspec
from msgspec import Struct

from geiton.errors import NotFoundError, hinted
from geiton_server.storage import keys
from geiton_server.storage.connection import OUTAGES, Connection, Transaction
from geiton_server.storage.quota import RECORD_BYTES, Account, Quota

# Large values, in pieces so that no write stalls other clients.


PIECE_BYTES = 1 << 20
STAGING_SECONDS = 3600
STAGING_SHARE = 0.95
"""Of Redis's `maxmemory`: a blob that will be refused must not fill Redis even for a moment."""


class Blob(Struct, frozen=True):
    id: str
    size: int


class _Staged(threading.local):
    def __init__(self) -> None:
        self.ids: list[str] = []


class Blobs:
    """A blob is written aside and expires, unless a transaction then keeps it."""

    def __init__(self, connection: Connection, quota: Quota) -> None:
        self._client, self._quota = connection.client, quota
        self._staged = _Staged()

    def stage(self, data: bytes, blob_id: str | None = None) -> Blob:
        self._quota.check_memory(len(data), STAGING_SHARE)
        blob = Blob(blob_id or secrets.token_hex(12), len(data))
        self._staged.ids.append(blob.id)
        for start in range(0, len(data), PIECE_BYTES):
            with self._client.pipeline() as write:
                write.hset(keys.blob(blob.id), start, data[start : start + PIECE_BYTES])
                write.expire(keys.blob(blob.id), STAGING_SECONDS)
                write.execute()
        return blob

    def keep(self, transaction: Transaction, blob: Blob, seconds: int | None = None) -> None:
        """Keep a version, a base or a word list; or, for so many `seconds`, a job's own work."""
        self._set_expiry(transaction, blob, seconds)
        transaction.kept_bytes += blob.size if seconds is None else 0

    def hold(
        self, transaction: Transaction, blobs: Sequence[Blob], account: Account, seconds: int | None
    ) -> int:
        """Keep the files of a job, and give the bytes that this adds to the account."""
        for blob in blobs:
            self._set_expiry(transaction, blob, seconds)
            self._quota.charge(transaction, blob.id, blob.size, account, seconds)
        return sum(b.size + RECORD_BYTES for b in blobs if not self._quota.is_charged(b.id))

    def delete(self, transaction: Transaction, blob: Blob) -> None:
        transaction.write.unlink(keys.blob(blob.id), keys.file(blob.id))
        self._quota.release(transaction, blob.id)

    def exists(self, transaction: Transaction, blob: Blob) -> bool:
        key = keys.blob(blob.id)
        return not blob.size or bool(transaction.watch(key).exists(key))

    def discard_staged(self) -> None:
        """Free what this thread has staged and no transaction has kept, at the end of its work."""
        ids, self._staged.ids = self._staged.ids, []
        with suppress(*OUTAGES):
            for blob_id in ids:
                expires_soon = 0 < self._client.ttl(keys.blob(blob_id)) <= STAGING_SECONDS
                if expires_soon and not self._quota.is_charged(blob_id):
                    self._client.unlink(keys.blob(blob_id))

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

    def _set_expiry(self, transaction: Transaction, blob: Blob, seconds: int | None) -> None:
        if not self.exists(transaction, blob):
            raise _gone()
        if seconds is None:
            transaction.write.persist(keys.blob(blob.id))
        else:
            transaction.write.expire(keys.blob(blob.id), seconds)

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
    def __init__(self, connection: Connection, blobs: Blobs, quota: Quota) -> None:
        self._client, self._blobs, self._quota = connection.client, blobs, quota

    def offer(self, transaction: Transaction, file: File, model_id: str) -> None:
        """Let jobs name this file, by its blob's id, for a day."""
        account = Account(model_id, is_tagging=True)
        growth = self._blobs.hold(transaction, [file.blob], account, FILE_SECONDS)
        self._quota.admit(transaction, account, growth)
        transaction.write.set(keys.file(file.blob.id), msgspec.json.encode(file), ex=FILE_SECONDS)

    def get(self, file_id: str) -> File:
        stored = self._client.get(keys.file(file_id))
        if stored is None:
            raise NotFoundError(
                hinted(
                    f"There is no file {file_id!r}; files last a day. Send it again.",
                    "POST /v1/files takes it.",
                )
            )
        return msgspec.json.decode(stored, type=File)
