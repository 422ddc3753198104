"""Brings what an earlier release stored in Redis into today's format."""

import time
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.errors import NotFoundError
from geiton.formats import drafts
from geiton.formats.conllu import LEMMA
from geiton.labels import NOTHING
from geiton_server.corpus import details, history, writing
from geiton_server.corpus.changes import (
    ADDED,
    UPLOAD,
    Add,
    AddDocument,
    Change,
    Join,
    SetLabels,
    Step,
)
from geiton_server.corpus.documents import unused_id, usable_id
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage import keys
from geiton_server.storage.blobs import Blob, Blobs
from geiton_server.storage.connection import Connection, Transaction
from geiton_server.storage.corpora import RedisBackend, flush
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store
from geiton_server.storage.tools import Stamps

# Reads a corpus of format 1, a list of changes, into the tables of format 2.
#
# Each step commits together with a note of how far the replay has come, so it can be killed at any
# moment, and several processes can run it at once. The old list is deleted by the last step.


BLOB_MARK = b"@"
STEPS_AT_ONCE = 500


class _Bookmark(Struct):
    done: int = 0
    """The changes that are wholly replayed."""
    steps: int = 0
    """The steps of the next one that are."""
    document: str | None = None
    """The document that new sentences join."""
    is_upload: bool = False


def steps(connection: Connection, blobs: Blobs, model: Model) -> Iterator[float]:
    replay = _Replay(connection, blobs, model)
    while (done := connection.transact(replay.step)) is not None:
        yield done


class _Replay:
    def __init__(self, connection: Connection, blobs: Blobs, model: Model) -> None:
        self._client, self._blobs, self._model = connection.client, blobs, model
        self._decode = lru_cache(1)(partial(_decode, blobs))

    def step(self, transaction: Transaction) -> float | None:
        """Replay some steps, and give the share done. None if there is nothing left."""
        keys, client = self._model.keys, self._client
        stored = transaction.watch(keys.changes, keys.migration).get(keys.migration)
        at = msgspec.json.decode(stored, type=_Bookmark) if stored else _Bookmark()
        if not (total := int(client.llen(keys.changes))):
            return None
        if at.done == total:
            self._finish(transaction, total)
            return 1.0
        # The bookmark guards all, so nothing else need be watched.
        backend = RedisBackend(client, keys, at.done, None)
        ledger, room = (
            Ledger(backend, entities=self._model.settings.task == "entities"),
            STEPS_AT_ONCE,
        )
        share = 0.0
        try:
            for item in client.lrange(keys.changes, at.done, at.done + STEPS_AT_ONCE):
                change = self._decode(item)
                room -= self._take(ledger, change, at, room)
                share = at.steps / len(change.steps) if at.steps else 0.0
                if room <= 0:
                    break
        except (AssertionError, NotFoundError):
            if client.get(keys.migration) == stored:
                raise
            return at.done / total  # Another process moved on while we read.
        flush(ledger.tables, keys, transaction.write)
        transaction.write.set(keys.migration, msgspec.json.encode(at))
        return (at.done + share) / total

    def _take(self, ledger: Ledger, change: Change, at: _Bookmark, room: int) -> int:
        """Apply as much of a change as there is room for. Only an upload is ever cut."""
        is_upload = change.source == UPLOAD
        if at.steps == 0 and (is_upload or at.is_upload):
            at.document, at.is_upload = None, is_upload
        old = change.steps[at.steps : at.steps + room] if is_upload else change.steps
        made: set[str] = set()
        new = tuple(step for each in old for step in _updated(ledger, each, change, at, made))
        is_last = at.steps + len(old) == len(change.steps)
        writing.apply(
            ledger.tables,
            structs.replace(change, steps=new),
            entities=ledger.entities,
            number=at.done + 1,
            is_last=is_last,
        )
        # Versions name revisions of format 1, so each change must stay one item of the journal.
        journal, length = ledger.tables.journal, len(ledger.tables.journal)
        while any(sweep for _, sweep in ledger.tables.sweeps.changes()):
            ledger.settle()
        for item in journal[length:]:
            journal[length - 1].retaught |= item.retaught
            journal[length - 1].labels_changed += item.labels_changed
        del journal[length:]
        at.done, at.steps = (at.done + 1, 0) if is_last else (at.done, at.steps + len(old))
        return max(len(old), 1)

    def _finish(self, transaction: Transaction, total: int) -> None:
        keys = self._model.keys
        for first in range(0, total, STEPS_AT_ONCE):
            items = self._client.lrange(keys.changes, first, first + STEPS_AT_ONCE - 1)
            for blob in filter(None, map(_blob_of, items)):
                self._blobs.delete(transaction, blob)
                transaction.write.srem(keys.blobs, blob.id)
        transaction.write.set(keys.change_counter, total)
        transaction.write.unlink(keys.changes, keys.migration)


def _updated(
    ledger: Ledger, step: Step, change: Change, at: _Bookmark, made: set[str]
) -> Iterator[Step]:
    """Give a step its document, and the lemmas that its rows hold."""
    sentence = step.sentence if isinstance(step, Add) else getattr(step, "details", None)
    if not isinstance(step, Add | Join) or sentence is None:
        yield step
        return

    def is_free(document_id: str) -> bool:
        return document_id not in made and ledger.tables.documents.get(document_id) is None

    is_opening = any(map(details.NEW_DOCUMENT.match, sentence.comments))
    if at.document is None or is_opening or is_free(at.document):
        stem = PurePosixPath(change.name or UPLOAD).stem if at.is_upload else ADDED
        name = usable_id(drafts.value_of(sentence.comments, drafts.NEWDOC) or stem)
        at.document = unused_id(name, is_free)
        made.add(at.document)
        metadata = drafts.metadata_of(sentence.comments) if is_opening else {}
        yield AddDocument(
            at.document,
            name,
            change.name,
            metadata,
            preamble=details.preamble(sentence),
            migrated=True,
        )
    sentence = _with_row_lemmas(sentence)
    if isinstance(step, Add):
        yield structs.replace(step, sentence=sentence, document=at.document)
        return
    yield structs.replace(step, document=at.document)
    if sentence.lemmas:
        yield SetLabels(step.id, {}, history.given_labels(sentence, "lemmas"))


def _with_row_lemmas(sentence: Sentence) -> Sentence:
    lemmas = (cells[LEMMA] for cells in details.word_cells(sentence))
    return sentence.with_lemmas(None if lemma == NOTHING else lemma for lemma in lemmas)


def _blob_of(item: bytes) -> Blob | None:
    return msgspec.json.decode(item[1:], type=Blob) if item.startswith(BLOB_MARK) else None


def _decode(blobs: Blobs, item: bytes) -> Change:
    blob = _blob_of(item)
    return msgspec.json.decode(zlib.decompress(blobs.read(blob)) if blob else item, type=Change)


# Brings what an earlier release stored into today's format.


REPORT_SECONDS = 5.0


def migrate(store: Store, say: Callable[[str], None]) -> None:
    """Migrate every model that needs it. Interrupted, it goes on from where it was."""
    store.connection.check_format()
    client = store.connection.client
    # First of all, so that an earlier release refuses the data and does not misread it.
    if int(client.get(keys.FORMAT)) < keys.FORMAT_VERSION:
        client.set(keys.FORMAT, keys.FORMAT_VERSION)
    for model in map(store.models.get, store.models.names()):
        if changes := client.llen(model.keys.changes):
            verb = "Resuming the upgrade of" if client.exists(model.keys.migration) else "Upgrading"
            say(f"{verb} the corpus of {model.name!r} to format 2 ({changes:,} changes)...")
            said = time.monotonic()
            for done in store.corpora.migrate(model):
                if time.monotonic() - said > REPORT_SECONDS:
                    say(f"  {model.name}: {done:.0%}")
                    said = time.monotonic()
            say(f"Upgraded {model.name!r}.")
        Stamps(store.connection, model).index()
        with store.corpora.open(model) as ledger:
            is_unsettled = ledger.arrival or any(ledger.tables.sweeps.values())
        if is_unsettled:  # A backup carries half-done work, but not the job that would finish it.
            store.transact(partial(store.jobs.ensure, kind="settle", model=model))
