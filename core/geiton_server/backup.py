"""Backups that any Redis or Valkey can take in, which their own data files are not.

A backup is a zip file: `manifest.json`, a MessagePack file of each model's keys, and the blobs.
Each model is read at one instant, so the service can keep running. Jobs are not carried.
"""

import re
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

import msgspec
from more_itertools import chunked
from msgspec import Struct

from geiton.errors import ConflictError, FormatError, NotFoundError, UnavailableError
from geiton.progress import Progress, silent
from geiton_server import migrations
from geiton_server.storage import keys
from geiton_server.storage.blobs import PIECE_BYTES, Blob
from geiton_server.storage.connection import Client, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store

MANIFEST = "manifest.json"
ATTEMPTS = 5
ID = re.compile(r"[0-9a-f]{1,64}")
BATCH = 1000


class Keys(Struct):
    """Redis values by the end of their key, sorted by type."""

    strings: dict[str, bytes] = {}
    lists: dict[str, list[bytes]] = {}
    sets: dict[str, list[bytes]] = {}
    hashes: dict[str, dict[bytes, bytes]] = {}
    sorted_sets: dict[str, list[tuple[bytes, float]]] = {}


class Manifest(Struct):
    format: int
    models: dict[str, str]
    """Each model's id, by name."""
    learning: list[str]
    """The models whose newest answers had yet to reach a version."""


_READERS: dict[str, Callable[[Client, str], Any]] = {
    "strings": lambda client, key: client.get(key),
    "lists": lambda client, key: client.lrange(key, 0, -1),
    "sets": lambda client, key: client.smembers(key),
    "hashes": lambda client, key: client.hgetall(key),
    "sorted_sets": lambda client, key: client.zrange(key, 0, -1, withscores=True),
}
_SHARED = {keys.DEMO_MADE: "strings", keys.TOKENS: "hashes", keys.WEBHOOKS: "hashes"}


def back_up(store: Store, file: IO[bytes], progress: Progress = silent) -> list[str]:
    """Write a backup, and name the models in it."""
    manifest, names = Manifest(migrations.format_to_back_up(store), {}, []), store.models.names()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for done, name in enumerate(names):
            progress(done / len(names), f"saving {name}")
            try:
                model = store.models.get(name)
                snapshot, is_learning = _save_model(store, model, archive)
            except NotFoundError:
                continue  # It was deleted meanwhile.
            archive.writestr(f"models/{model.id}", msgspec.msgpack.encode(snapshot))
            manifest.models[name] = model.id
            if is_learning:
                manifest.learning.append(name)
        shared = _read(store.connection.client, _SHARED, keys.PREFIX)
        archive.writestr("shared", msgspec.msgpack.encode(shared))
        archive.writestr(MANIFEST, msgspec.json.encode(manifest))
    return list(manifest.models)


def restore(store: Store, file: IO[bytes], name: str, progress: Progress = silent) -> list[str]:
    """Put a backup into an empty Redis, whole or not at all, and name the models in it."""
    if set(store.models.names()) <= {"demo"}:  # Any other data is refused, and left as it is.
        migrations.migrate(store)
    _replaceable(store)
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = _manifest(archive, name)
            snapshots = {
                model_id: msgspec.msgpack.decode(archive.read(f"models/{model_id}"), type=Keys)
                for model_id in manifest.models.values()
            }
            shared = msgspec.msgpack.decode(archive.read("shared"), type=Keys)
            blobs = _stage_blobs(store, archive, list(snapshots.values()), progress)
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        EOFError,
        ValueError,
        msgspec.DecodeError,
    ) as error:
        raise FormatError(name, None, f"This is not a whole Geiton backup ({error}).") from error

    def put_in_place(transaction: Transaction) -> None:
        transaction.watch(keys.MODEL_IDS, keys.MIGRATING, keys.TOKENS)
        for demo in _replaceable(store):
            store.models.delete(transaction, demo, sparing={blob.id for blob in blobs})
        for blob in blobs:
            store.blobs.keep(transaction, blob)
        _write(transaction.write, shared, keys.PREFIX)
        for model_name, model_id in manifest.models.items():
            _write(transaction.write, snapshots[model_id], keys.ModelKeys(model_id).record)
            migrations.enlist(transaction, model_name, model_id, manifest.format)

    def resume(transaction: Transaction) -> None:
        """A backup carries half-done work, but not the jobs that would finish it."""
        for model in map(store.models.get, manifest.models):
            store.corpora.resume(transaction, model)
            if model.name in manifest.learning:
                store.jobs.ensure(transaction, "learn", model)

    store.transact(put_in_place)
    migrations.migrate(store, lambda step: progress(1.0, step))
    store.transact(resume)
    return list(manifest.models)


def _save_model(store: Store, model: Model, archive: zipfile.ZipFile) -> tuple[Keys, bool]:
    own, client = model.keys, store.connection.client
    for _ in range(ATTEMPTS):
        refits = store.versions.refit_numbers(store.models.by_id(model.id))
        types = own.lasting() | dict.fromkeys(map(own.amendments, refits), "lists")
        types |= migrations.earlier_keys(own)
        was_learning = store.jobs.has_open(model, "learn")
        snapshot = _read(client, types, own.record)
        is_learning = was_learning or store.jobs.has_open(model, "learn")
        stored_refits = snapshot.hashes.get(own.refits.removeprefix(own.record), {})
        # A refit that came or went as we read leaves the snapshot short of something.
        if sorted(map(int, stored_refits)) == refits and all(
            _save_blob(client, blob_id, archive) for blob_id in _blob_ids(snapshot)
        ):
            return snapshot, is_learning
    raise UnavailableError(f"The versions of {model.name!r} keep changing. Try again.")


def _save_blob(client: Client, blob_id: str, archive: zipfile.ZipFile) -> bool:
    if f"blobs/{blob_id}" in archive.NameToInfo:
        return True
    key = keys.blob(blob_id)
    pieces = [client.hget(key, piece * PIECE_BYTES) for piece in range(client.hlen(key))]
    if not pieces or None in pieces:
        return False
    archive.writestr(f"blobs/{blob_id}", b"".join(pieces))
    return True


def _read(client: Client, types: dict[str, str], prefix: str) -> Keys:
    with client.pipeline() as at_once:
        for key, kind in types.items():
            _READERS[kind](at_once, key)
        values = at_once.execute()
    found = Keys()
    for (key, kind), value in zip(types.items(), values, strict=True):
        if value:
            getattr(found, kind)[key.removeprefix(prefix)] = (
                list(value) if kind == "sets" else value
            )
    return found


def _write(write: Client, values: Keys, prefix: str) -> None:
    for key, string in values.strings.items():
        write.set(prefix + key, string)
    for key, items in values.lists.items():
        for batch in chunked(items, BATCH):
            write.rpush(prefix + key, *batch)
    for key, members in values.sets.items():
        write.sadd(prefix + key, *members)
    for key, fields in values.hashes.items():
        for pairs in chunked(fields.items(), BATCH):
            write.hset(prefix + key, mapping=dict(pairs))
    for key, scored in values.sorted_sets.items():
        for ranked in chunked(scored, BATCH):
            write.zadd(prefix + key, dict(ranked))


def _manifest(archive: zipfile.ZipFile, name: str) -> Manifest:
    stored = archive.read(MANIFEST)
    migrations.check_backup(stored, name)
    manifest = msgspec.json.decode(stored, type=Manifest)
    if not all(map(ID.fullmatch, manifest.models.values())):
        raise ValueError("a model's id is malformed")
    return manifest


def _stage_blobs(
    store: Store, archive: zipfile.ZipFile, snapshots: list[Keys], progress: Progress
) -> list[Blob]:
    ids = [blob_id for snapshot in snapshots for blob_id in _blob_ids(snapshot)]
    blobs = []
    for done, blob_id in enumerate(ids):
        progress(done / len(ids), "restoring")
        data = archive.read(f"blobs/{blob_id}")
        # The demo that is being replaced may be this very one, and must not start to expire.
        is_kept = store.connection.client.ttl(keys.blob(blob_id)) == -1
        blobs.append(Blob(blob_id, len(data)) if is_kept else store.blobs.stage(data, blob_id))
    return blobs


def _blob_ids(snapshot: Keys) -> list[str]:
    own = keys.ModelKeys("")
    return [item.decode() for item in snapshot.sets.get(own.blobs.removeprefix(own.record), [])]


def _replaceable(store: Store) -> list[Model]:
    """Refuse a Redis that holds anything but the untouched demo of a first start."""
    models = [store.models.get(name) for name in store.models.names()]
    client = store.connection.client
    is_demo = client.exists(keys.DEMO_MADE) and all(
        model.name == "demo"
        and client.llen(model.keys.journal) == 1
        and client.zcard(model.keys.versions) == 1
        for model in models
    )
    if store.tokens.exist() or client.exists(keys.MIGRATING) or (models and not is_demo):
        raise ConflictError(
            f"Redis at {store.connection.address} already holds Geiton's data. Restore into an "
            "empty one, or into a new --data folder."
        )
    return models
