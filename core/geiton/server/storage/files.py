"""Files that users send for a job to read."""

import msgspec
from msgspec import Struct

from geiton.errors import NotFoundError
from geiton.server.storage import keys
from geiton.server.storage.blobs import Blob, Blobs
from geiton.server.storage.connection import Connection, Transaction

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
