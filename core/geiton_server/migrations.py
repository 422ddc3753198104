"""Brings what any release stored in Redis, or in a backup, into today's format.

No other code of the server knows an older format. A model that needs migrating moves from
`MODEL_IDS` to `MIGRATING`, where nothing else finds it. Each step then commits together with a
bookmark of how far the model has come, so the work survives `kill -9`, and several processes may
run it at once. The model files of versions stay as they are: `geiton.migrations` opens those.

Format 1 kept a corpus as a list of changes, which is replayed. Format 2 had tables like today's,
whose sentences held one column of tags, lemmas, and the rows of their CoNLL-U file.
"""

import re
import time
import zlib
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from pathlib import PurePosixPath
from typing import Any

import msgspec
from more_itertools import chunked
from msgspec import Struct, structs

from geiton import catalog
from geiton.document import ENTITIES, LEMMAS, SYNTAX, Sentence
from geiton.errors import ConflictError, FormatError
from geiton.formats import conllu, drafts
from geiton.formats.source import TextSource
from geiton.migrations import open_model, with_stated_task
from geiton.settings import Settings, read_settings
from geiton.text.tokenizer import Tokenizer
from geiton_server import refits
from geiton_server.corpus import changes, details
from geiton_server.corpus.changes import (
    ADDED,
    UPLOAD,
    Amendment,
    Change,
    ChangeRecord,
    DocumentRecord,
    Entry,
    Labelling,
    LayerLabels,
    Step,
)
from geiton_server.corpus.documents import unused_id, usable_id
from geiton_server.corpus.history import given_labels, with_current_sentence
from geiton_server.corpus.indexes import Indexer, member, partly, whole
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.writing import ChangeWrite, uploads_that_taught
from geiton_server.storage import keys, versions
from geiton_server.storage.blobs import Blob
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Request
from geiton_server.storage.store import Store
from geiton_server.storage.tables import STORED_BYTES, RedisBackend, flush
from geiton_server.storage.tools import Stamp, index_members
from geiton_server.storage.versions import Measurement, Refit, TagRenaming

FORMAT = 3
BATCH = 500
"""The most sentences, steps or records that one transaction rewrites."""
REPORT_SECONDS = 5.0
Json = dict[str, Any]


def check_format(store: Store) -> int:
    """Give the format of a Redis, and refuse a newer one. An empty Redis gets today's."""
    client = store.connection.client
    with store.connection.explained():
        if not client.exists(keys.FORMAT):
            client.set(keys.FORMAT, FORMAT, nx=True)
        found = int(client.get(keys.FORMAT))
    if found > FORMAT:
        raise ConflictError(
            f"Redis at {store.connection.address} holds data of format {found}, and this Geiton "
            f"reads format {FORMAT}. Upgrade Geiton."
        )
    return found


def format_to_back_up(store: Store) -> int:
    """Give the format of a backup. An earlier release's data is saved as it is."""
    if (found := check_format(store)) == FORMAT:
        migrate(store)  # One that has begun cannot be undone.
    return found


def earlier_keys(own: keys.ModelKeys) -> dict[str, str]:
    """Give the type of each of a model's keys that only earlier formats have."""
    tables = dict.fromkeys(map(own.corpus, ("twins", "sweeps", "arrivals")), "hashes")
    return tables | {f"{own.record}:changes": "lists", f"{own.record}:migration": "strings"}


def check_backup(manifest: bytes, name: str) -> None:
    if (found := msgspec.json.decode(manifest, type=_Versioned).format) > FORMAT:
        cause = f"It has format {found}, and this Geiton reads {FORMAT}. Upgrade Geiton."
        raise FormatError(name, None, cause)


class _Versioned(Struct):
    format: int


def enlist(transaction: Transaction, name: str, model_id: str, format: int) -> None:
    """List a model whose keys have this format, as ready or as waiting for `migrate`."""
    if format == FORMAT:
        transaction.write.hset(keys.MODEL_IDS, name, model_id)
    else:
        transaction.write.hset(keys.MIGRATING, model_id, msgspec.json.encode(_Bookmark(name)))


def migrate(store: Store, say: Callable[[str], None] = lambda line: None) -> None:
    """Migrate every model that needs it. After an interruption, it goes on from where it was."""
    if is_old := check_format(store) < FORMAT:
        store.transact(partial(_begin, store))
    if is_old or store.connection.client.exists(keys.MIGRATING):
        for name in store.transact(partial(_drop_orphans, store)):
            say(f"Removed the tokens and webhooks for {name!r}, which is not a model here.")
    for model_id, stored in store.connection.client.hgetall(keys.MIGRATING).items():
        at = msgspec.json.decode(stored, type=_Bookmark)
        verb = "Resuming the upgrade of" if at.stage else "Upgrading"
        say(f"{verb} {at.name!r} to format {FORMAT}...")
        migration, said = _Migration(store, model_id.decode()), time.monotonic()
        while now := store.transact(migration.step):
            if time.monotonic() - said > REPORT_SECONDS:
                say(f"  {at.name}: {now}")
                said = time.monotonic()
        say(f"Upgraded {at.name!r}.")


def _begin(store: Store, transaction: Transaction) -> None:
    """Set all the models aside, and mark the data so that an earlier release refuses it."""
    client = transaction.watch(keys.FORMAT, keys.MODEL_IDS, keys.OPEN_JOBS)
    if (found := int(client.get(keys.FORMAT))) == FORMAT:
        return
    for name, model_id in client.hgetall(keys.MODEL_IDS).items():
        enlist(transaction, name.decode(), model_id.decode(), found)
    transaction.write.delete(keys.MODEL_IDS)
    transaction.write.set(keys.FORMAT, FORMAT)
    for ticket in store.jobs.open_tickets():
        job = store.jobs.find(ticket.id)
        if job is None or job.kind == "settle":  # Its work is found again, for a `backfill` job.
            transaction.write.zrem(keys.OPEN_JOBS, str(ticket))
            waiting = keys.ModelKeys(ticket.model_id).waiting_job(ticket.kind)
            transaction.write.delete(keys.job(ticket.id), waiting)
        elif job.parent:  # Its file is in the old format, so its parent shares the work out anew.
            store.jobs.close(transaction, job, "cancelled")
        elif job.parts:
            store.jobs.save(transaction, structs.replace(job, parts=(), attempt=0))


def _drop_orphans(store: Store, transaction: Transaction) -> list[str]:
    """Releases kept a deleted model's tokens and webhooks, for whichever model took its name."""
    waiting = transaction.watch(keys.MIGRATING, keys.MODEL_IDS).hvals(keys.MIGRATING)
    present = {msgspec.json.decode(item, type=_Bookmark).name for item in waiting}
    named = {t.model for t in store.tokens.all()} | {w.model for w in store.webhooks.all()}
    orphans = sorted(filter(None, named - present - set(store.models.names())))
    for name in orphans:
        store.tokens.revoke_all(transaction, name)
        store.webhooks.remove_all(transaction, name)
    return orphans


class _Bookmark(Struct):
    name: str
    stage: int = 0
    done: int = 0
    """What the stage has finished: sentences of an index, or changes of format 1."""
    steps: int = 0
    """The steps of the next change that are replayed."""
    document: str | None = None
    """The document that the replay's new sentences join."""
    is_upload: bool = False


class _Migration:
    """One model's migration. Each stage does a batch, and tells whether it has more to do."""

    def __init__(self, store: Store, model_id: str) -> None:
        self._store, self._client = store, store.connection.client
        self._id, self._keys = model_id, keys.ModelKeys(model_id)
        self._old_changes = f"{self._keys.record}:changes"
        self._read_change = lru_cache(1)(self._decode_change)
        self._cursor = 0
        self._stages: dict[str, Callable[[Transaction, _Bookmark], bool]] = {
            "settings": self._restate,
            "changes": self._replay,
            "sentences": partial(self._convert_entries, "order"),
            "removed sentences": partial(self._convert_entries, "removed"),
            "documents": partial(
                self._convert_hash, self._keys.corpus("documents"), self._document
            ),
            "history": partial(self._convert_hash, self._keys.corpus("records"), self._record),
            "requests": partial(self._convert_hash, self._keys.requests, self._request),
            "versions": partial(self._convert_hash, self._keys.refits, self._refit),
            "tools' texts": partial(self._convert_hash, self._keys.tool_cuts, self._cut),
            "finishing": self._finish,
        }

    def step(self, transaction: Transaction) -> str | None:
        """Do one batch, and say what it was. None if the model is finished."""
        # The bookmark changes with every batch, so nothing else need be watched.
        stored = transaction.watch(keys.MIGRATING).hget(keys.MIGRATING, self._id)
        if stored is None:
            return None
        at = msgspec.json.decode(stored, type=_Bookmark)
        name, stage = list(self._stages.items())[at.stage]
        try:
            if not stage(transaction, at):
                at = _Bookmark(at.name, at.stage + 1)
        except Exception:
            if self._client.hget(keys.MIGRATING, self._id) == stored:
                raise
            transaction.write.reset()  # Another process moved on while we read.
            return name
        if at.stage < len(self._stages):
            transaction.write.hset(keys.MIGRATING, self._id, msgspec.json.encode(at))
        return f"{name}, {at.done:,} done" if at.done else name

    @property
    def _model(self) -> Model:
        return self._store.models.by_id(self._id)

    def _ledger(self) -> Ledger:
        revision = self._client.llen(self._keys.journal)
        return Ledger(RedisBackend(self._client, self._keys, revision, None), self._model.settings)

    def _restate(self, transaction: Transaction, _: _Bookmark) -> bool:
        """Rewrite the model and its small tables. Set the large ones aside, for later stages."""
        client, write, own = self._client, transaction.write, self._keys
        is_list = client.exists(self._old_changes)
        model = self._restated_model(transaction, self._listed_tags() if is_list else self._tags())
        task, metric = model.settings.task, "f1" if model.settings.task == ENTITIES else "accuracy"
        state = client.hget(own.state, "settled_revision")
        write.hdel(own.state, "settled_revision")
        write.hset(own.state, "reviewed_revision", 0 if state in (None, b"null") else state)
        if teacher := msgspec.json.decode(client.hget(own.state, "teacher") or b"null"):
            write.hset(own.state, "teacher", msgspec.json.encode(self._id_of(teacher)))
        for number, item in enumerate(client.lrange(own.curve, 0, -1)):
            point = msgspec.json.decode(item, type=Measurement)
            if point.metric != metric:  # Entities used to be scored by accuracy.
                blank = structs.replace(point, accuracy=None, held_out=None, metric=metric)
                write.lset(own.curve, number, msgspec.json.encode(blank))
        for name, item in client.hscan_iter(own.tool_stamps, count=10 * BATCH):
            stamp = msgspec.json.decode(item, type=Stamp)
            write.zadd(own.tool_stamp_index, index_members(name.decode(), stamp))
        large = [own.requests, own.refits, own.tool_cuts]
        if is_list:  # Format 2 may have begun to replay it.
            replayed = earlier_keys(own).keys() - {self._old_changes}
            write.unlink(own.journal, *replayed, *map(own.corpus, keys.CORPUS_PARTS))
        else:
            self._restate_corpus(transaction, task)
            large += [own.corpus("documents"), own.corpus("records")]
        for key in filter(client.exists, large):
            write.rename(key, _aside(key))
        return False

    def _id_of(self, name: str) -> str | None:
        """Find a model's id, whether or not it has been migrated yet."""
        waiting = self._client.hgetall(keys.MIGRATING).items()
        ids = (i for i, at in waiting if msgspec.json.decode(at, type=_Bookmark).name == name)
        found = next(ids, None) or self._client.hget(keys.MODEL_IDS, name)
        return found.decode() if found else None

    def _tags(self) -> list[str]:
        counts = self._client.hgetall(self._keys.corpus("tags")).items()
        return [tag.decode(errors="surrogatepass") for tag, count in counts if int(count)]

    def _restated_model(self, transaction: Transaction, tags: list[str]) -> Model:
        stored = msgspec.json.decode(self._client.get(self._keys.record))
        for item in () if tags else self._client.hvals(self._keys.refits):
            tags += msgspec.json.decode(item)["tags"]
        stored["settings"] = with_stated_task(stored.get("settings", {}), tags)
        model = msgspec.convert(stored, Model)
        task, loop, bases = model.settings.task, model.loop, []
        if stored.get("predates_partial", True) and task != ENTITIES:
            loop = structs.replace(loop, unit=loop.unit or "word")  # It was the default then.
        for base in model.base:
            if base.content == "sentences":
                old = msgspec.json.decode(zlib.decompress(self._store.blobs.read(base.blob)))
                blob = self._store.blobs.stage(
                    refits.pack_sentences(_sentences(old, model.settings))
                )
                self._store.blobs.keep(transaction, blob)
                self._store.models.adopt(transaction, model, blob)
                self._store.models.drop_blob(transaction, model, base.blob)
                base = structs.replace(base, blob=blob)
            bases.append(structs.replace(base, task=task))
        model = structs.replace(model, loop=loop, base=tuple(bases))
        model = self._with_private_sources(model)
        self._store.models.save(transaction, model)
        return model

    def _with_private_sources(self, model: Model) -> Model:
        """Releases did not record whose a base is. One that may be another model's counts so."""

        def bases_in(data: bytes) -> set[str]:
            sources = open_model(data, "a version").json("summary", Json).get("sources", ())
            return {source["name"] for source in sources if source.get("role") == "base"}

        bases, own, read = [], set[str](), self._store.blobs.read
        for base in model.base:
            data = read(base.blob) if base.content == "tagger" else b""
            names, ready = {base.name, *(bases_in(data) if data else ())}, catalog.cached(base.name)
            # Only a download gives a model a base of its own name.
            if (
                base.kind == "file"
                or base.name == model.name
                or (ready and ready.read_bytes() == data)
            ):
                own |= names
            else:
                base = structs.replace(base, private=tuple(sorted(names)))
            bases.append(base)
        private = {name for base in bases for name in base.private}
        for refit in map(msgspec.json.decode, self._client.hvals(self._keys.refits)):
            if refit["origin"] != "upload" and refit.get("base_examples"):  # Of a removed base too.
                private |= bases_in(read(msgspec.convert(refit["blob"], Blob))) - own
        return structs.replace(model, base=tuple(bases), private_sources=tuple(sorted(private)))

    def _restate_corpus(self, transaction: Transaction, task: str) -> None:
        """Give the small tables of format 2 their layer. Labels are counted anew, from 0."""
        client, write, corpus = self._client, transaction.write, self._keys.corpus
        if client.exists(corpus("twins")):
            write.rename(corpus("twins"), corpus("duplicates"))
        write.unlink(corpus("tags"), corpus("sweeps"), corpus("arrivals"))
        for tag in client.hkeys(corpus("tags")):
            write.hset(corpus("tags"), f"{task} ".encode() + tag, 0)
        names = {"labelled": whole(task), "partial": partly(task), "lemmas": whole(LEMMAS)}
        counts = {f"{r} {old}": f"{r} {new}" for r in changes.ROLES for old, new in names.items()}
        write.hdel(corpus("sizes"), *counts, "all teaching-uploads")

        def rewrite(old: str, new: str, convert: Callable[[Json], Json]) -> None:
            for field, item in client.hgetall(corpus(old)).items():
                value = convert(msgspec.msgpack.decode(item))
                write.hset(corpus(new), field, msgspec.msgpack.encode(value))

        def tag_history(old: Json) -> Json:
            return {part: [[number, task, *rest] for number, *rest in old[part]] for part in old}

        def backfill(old: Json) -> Json:
            copies = [_set_labels(step, task) for step in old.get("copies", ())]
            return old | {"sort_key": old.get("place", ""), "copies": copies}

        def unfinished_import(old: Json) -> Json:
            return old | {"sizes": {counts.get(name, name): n for name, n in old["sizes"].items()}}

        rewrite("tag-history", "tag-history", tag_history)
        rewrite("sweeps", "backfills", backfill)
        rewrite("arrivals", "imports", unfinished_import)

    def _convert_entries(self, index: str, transaction: Transaction, at: _Bookmark) -> bool:
        """Convert sentences in the corpus's order, in which a file's sentences stand together."""
        if self._client.exists(self._old_changes):
            return False
        ledger, key = self._ledger(), self._keys.corpus("entries")
        members = self._client.zrange(self._keys.corpus(index), at.done, at.done + BATCH - 1)
        ids = [name.partition(b" ")[2] for name in members]
        stored = self._client.hmget(key, ids) if ids else []
        old = [msgspec.msgpack.decode(zlib.decompress(item)) for item in stored]
        tables, indexer = ledger.tables, Indexer(ledger.tables)
        for entry in _entries(old, ledger):
            tables.entries.put(entry.id, entry)
            if not entry.removed:
                indexer.count_labels(entry, 1)
            if not entry.removed and entry.role == "train":
                is_labelled = bool(entry.sentence.layers)
                tables.indexes["labelled"].set(member(entry), present=is_labelled)
                tables.indexes["pool"].set(member(entry), present=not is_labelled)
        size = tables.sizes.all()[STORED_BYTES]
        flush(tables, self._keys, transaction.write)
        transaction.write.hset(
            self._keys.corpus("sizes"), STORED_BYTES, size
        )  # It is much the same.
        at.done += len(ids)
        return len(ids) == BATCH

    def _convert_hash(
        self,
        key: str,
        convert: Callable[[Transaction, Ledger, bytes, bytes], bytes],
        transaction: Transaction,
        at: _Bookmark,
    ) -> bool:
        """Move a batch of a hash that was set aside back into it, converted."""
        self._cursor, items = self._client.hscan(_aside(key), self._cursor, count=BATCH)
        ledger = self._ledger()
        for field, item in items.items():
            transaction.write.hset(key, field, convert(transaction, ledger, field, item))
            transaction.write.hdel(_aside(key), field)
        at.done += len(items)
        has_more = bool(self._client.hlen(_aside(key)) > len(items))
        self._cursor = self._cursor if has_more else 0
        return has_more

    def _document(self, transaction: Transaction, _: Ledger, name: bytes, item: bytes) -> bytes:
        old = msgspec.msgpack.decode(item)
        transaction.write.hdel(
            self._keys.corpus("progress"), b"labelled " + name, b"lemmas " + name
        )
        if old.get("migrated"):
            new = {"heading": "never", "stem": None}
        else:
            stem = "_".join(re.split(r"[\s/]+", old["id"]))
            new = {"heading": "unless-alone" if old.get("verbatim") else "always", "stem": stem}
        return msgspec.msgpack.encode(msgspec.convert(old | new, DocumentRecord))

    def _record(self, transaction: Transaction, ledger: Ledger, _: bytes, item: bytes) -> bytes:
        old, task = msgspec.msgpack.decode(item), ledger.settings.task
        for edit in old.get("edits", ()):
            edit["layer"] = task if edit["field"] == "tag" else LEMMAS
        replaced = _entries(old.pop("replaced", ()), ledger)
        record = structs.replace(msgspec.convert(old, ChangeRecord), replaced=tuple(replaced))
        if old.get("teaches"):
            record.taught_layers = [task]
            if not record.undone:
                transaction.write.hincrby(self._keys.corpus("sizes"), uploads_that_taught(task), 1)
        return msgspec.msgpack.encode(record)

    def _request(self, _: Transaction, ledger: Ledger, __: bytes, item: bytes) -> bytes:
        old, task = msgspec.json.decode(item), ledger.settings.task
        layer, words = LEMMAS if old.get("asks") == "lemmas" else task, old.get("suggestion", ())
        suggestion = {task: [word | {"label": word["tag"]} for word in words]} if words else {}
        if words and all(word.get("lemma") for word in words):
            suggestion[LEMMAS] = [
                {"label": word["lemma"], "confidence": word["lemma_confidence"]} for word in words
            ]
        for answer in old.get("answers", {}).values():
            tags = dict(zip(map(str, old["targets"]), answer["tags"], strict=False))
            answer["labels"] = _labels(answer.get("others", {}) | tags, answer.get("lemmas"), task)
        new = {"layer": layer, "task": task, "position": old["place"], "suggestion": suggestion}
        return msgspec.json.encode(msgspec.convert(old | new, Request, str_keys=True))

    def _refit(self, transaction: Transaction, _: Ledger, number: bytes, item: bytes) -> bytes:
        """Convert a refit's record, and the amendments that its versions add to it."""
        old = msgspec.json.decode(item)
        old["settings"] = with_stated_task(old["settings"], old["tags"])
        settings, scores = read_settings(old["settings"]), old["scores"]
        shared = {
            "digest": None if old["origin"] == "upload" else "",
            "examples": old["examples"] + old.get("base_examples", 0),
        }
        if old["origin"] == "upload" and old["examples"]:  # A ready model has none of its own.
            old["upload"] = old["blob"]
        elif old.get("base_examples"):
            old["bases"] = [base.name for base in self._store.models.by_id(self._id).base]
        lemmas = {"dev": scores.get("lemmas_dev"), "test": scores.get("lemmas_test")}
        main = {"tags": old["tags"], "scores": scores, "has_encoder": True}
        old["layers"] = {settings.task: shared | main}
        data = self._store.blobs.read(msgspec.convert(old["blob"], Blob))
        if open_model(data, "a version").json(f"layers/{LEMMAS}/entries", list[msgspec.Raw]):
            old["layers"][LEMMAS] = shared | {"scores": lemmas}
        key = self._keys.amendments(int(number))
        amendments = self._client.lrange(key, 0, -1)
        transaction.write.delete(key)
        for batch in chunked(amendments, BATCH):
            transaction.write.rpush(key, *(_amendment(each, settings) for each in batch))
        return msgspec.json.encode(msgspec.convert(old, Refit))

    def _cut(self, _: Transaction, ledger: Ledger, __: bytes, item: bytes) -> bytes:
        old = msgspec.json.decode(zlib.decompress(item))
        return refits.pack_sentences(_sentences(old, ledger.settings))

    def _finish(self, transaction: Transaction, at: _Bookmark) -> bool:
        write, model = transaction.write, self._model
        items = self._client.lrange(self._old_changes, 0, -1)
        for blob in filter(None, map(_blob_of, items)):
            self._store.models.drop_blob(transaction, model, blob)
        if items:
            write.set(self._keys.change_counter, len(items))
            write.unlink(self._old_changes)
        # Someone may have taken its name while it could not be seen.
        name = unused_id(at.name, lambda name: not self._store.models.exists(name, transaction))
        model = structs.replace(model, name=name)
        self._store.models.save(transaction, model)
        enlist(transaction, name, model.id, FORMAT)
        write.hdel(keys.MIGRATING, model.id)
        self._store.corpora.resume(transaction, model)
        return False

    # Format 1

    def _decode_change(self, item: bytes) -> Json:
        blob = _blob_of(item)
        change: Json = msgspec.json.decode(
            zlib.decompress(self._store.blobs.read(blob)) if blob else item
        )
        return change

    def _listed_tags(self) -> list[str]:
        tags: set[str] = set()
        for change in map(self._decode_change, self._client.lrange(self._old_changes, 0, -1)):
            for step in change["steps"]:
                if step["type"] in ("add", "label"):
                    tags.update(
                        step["sentence"]["tags"] if "sentence" in step else step["tags"].values()
                    )
        return list(filter(None, tags))

    def _replay(self, transaction: Transaction, at: _Bookmark) -> bool:
        ledger, room = self._ledger(), BATCH
        for item in self._client.lrange(self._old_changes, at.done, at.done + BATCH):
            if (room := room - _replay_change(ledger, self._read_change(item), at, room)) <= 0:
                break
        flush(ledger.tables, self._keys, transaction.write)
        return bool(at.done < self._client.llen(self._old_changes))


def _aside(key: str) -> str:
    return f"{key}:old"


def _blob_of(item: bytes) -> Blob | None:
    return msgspec.json.decode(item[1:], type=Blob) if item.startswith(b"@") else None


class _Moved(Struct, frozen=True, tag="join"):
    """A known sentence came again, and format 1 replaced it and moved it to the new file."""

    id: str
    sentence: Sentence
    document: str


class _ReplayWrite(ChangeWrite):
    def take(self, step: Step | _Moved) -> None:
        if not isinstance(step, _Moved):
            super().take(step)
            return
        entry, (sort_key, _) = self.entry(step.id), self.place(step.document, None)
        holders = (*entry.holders, self.record.number)
        moved = structs.replace(
            entry,
            sentence=step.sentence,
            document=step.document,
            sort_key=sort_key,
            holders=holders,
        )
        self.relink(moved, moved.changes)
        self.touch(entry, moved)


def _replay_change(ledger: Ledger, old: Json, at: _Bookmark, room: int) -> int:
    """Apply as many steps of a change as fit, and count them. Only uploads are cut."""
    is_upload = old["source"] == UPLOAD
    if at.steps == 0 and (is_upload or at.is_upload):
        at.document, at.is_upload = None, is_upload
    batch = old["steps"][at.steps : at.steps + room] if is_upload else old["steps"]
    change = msgspec.convert(old | {"steps": []}, Change)
    change.steps = tuple(_steps(ledger, batch, change, at))
    is_last = at.steps + len(batch) == len(old["steps"])
    _ReplayWrite.apply(ledger.tables, change, number=at.done + 1, is_last=is_last)
    # Versions name revisions of format 1, so each change must stay one item of the journal.
    journal, length = ledger.tables.journal, len(ledger.tables.journal)
    while any(work for _, work in ledger.tables.backfills.changes()):
        ledger.backfill()
    for item in journal[length:]:
        journal[length - 1].retaught |= item.retaught
        journal[length - 1].labels_changed += item.labels_changed
    del journal[length:]
    at.done, at.steps = (at.done + 1, 0) if is_last else (at.done, at.steps + len(batch))
    return max(len(batch), 1)


def _steps(ledger: Ledger, batch: list[Json], change: Change, at: _Bookmark) -> Iterator[Any]:
    """Give the steps of format 1 their layers, and their sentences documents."""
    settings, task, made = ledger.settings, ledger.settings.task, set[str]()
    brought = [old for step in batch if (old := step.get("sentence") or step.get("details"))]
    sentences = iter(_sentences(brought, settings))

    def is_free(document_id: str) -> bool:
        return document_id not in made and ledger.tables.documents.get(document_id) is None

    for step in batch:
        if step["type"] == "label":
            yield _set_labels(step, task)
        elif step["type"] == "reshape":
            pieces = [
                changes.Piece(piece["id"], sentence.unlabelled(), _origins(piece))
                for piece in step["new"]
                for sentence in _sentences([piece["sentence"]], settings)
            ]
            yield changes.Reshape(tuple(step["old"]), tuple(pieces))
        elif not (step.get("sentence") or step.get("details")):
            yield msgspec.convert(step | {"layer": task}, Step)
        else:
            sentence = next(sentences)
            is_opening = any(map(drafts.NEWDOC.match, sentence.comments))
            if at.document is None or is_opening or is_free(at.document):
                stem = PurePosixPath(change.name or UPLOAD).stem if at.is_upload else ADDED
                name = usable_id(drafts.value_of(sentence.comments, drafts.NEWDOC) or stem)
                at.document = unused_id(name, is_free)
                made.add(at.document)
                yield changes.AddDocument(
                    id=at.document,
                    name=name,
                    stem=None,
                    file=change.name,
                    first_metadata=drafts.metadata_of(sentence.comments) if is_opening else {},
                    preamble=details.preamble(sentence),
                    heading="never",
                )
            if step["type"] == "add":
                yield changes.Add(step["id"], sentence, step.get("role", "train"), at.document)
                continue
            yield _Moved(step["id"], sentence, at.document)
            if labels := given_labels(sentence.with_labels(task, ()), settings):
                yield changes.SetLabels(step["id"], labels)


def _origins(piece: Json) -> tuple[tuple[int, int] | None, ...]:
    return tuple(origin and (origin[0], origin[1]) for origin in piece["origins"])


# Sentences and labels, as both formats had them


def _labels(tags: Any, lemmas: Any, task: str) -> LayerLabels:
    pairs = (task, tags), (LEMMAS, lemmas)
    return {name: {int(word): own[word] for word in own} for name, own in pairs if own}


def _set_labels(step: Json, task: str) -> changes.SetLabels:
    labels = _labels(step["tags"], step.get("lemmas"), task)
    return changes.SetLabels(step["id"], labels, step.get("copied", False))


def _amendment(item: bytes, settings: Settings) -> bytes:
    old = msgspec.json.decode(zlib.decompress(item))
    if isinstance(old, list):
        return versions.pack(_sentences(old, settings))
    return versions.pack(msgspec.convert(old | {"layer": settings.task}, TagRenaming))


def _sentences(stored: Sequence[Json], settings: Settings) -> list[Sentence]:
    """Convert sentences of one file. Their rows are read as an upload's would be today."""
    read = {
        number: conllu.draft_of([], [(0, row.split("\t")) for row in old["rows"]], UPLOAD)
        for number, old in enumerate(stored)
        if old.get("rows")
    }
    context = drafts.ReadContext(
        TextSource(b"", UPLOAD), settings, Tokenizer.default, lambda _: None
    )
    conllu.take_layers_if_valid(list(read.values()), context)
    sentences = []
    for number, old in enumerate(stored):
        layers: Json = dict(read[number].layers) if number in read else {}
        layers[settings.task] = old["tags"]
        layers[LEMMAS] = old.get("lemmas") or layers.get(LEMMAS, ())
        sentence = msgspec.convert(old, Sentence)
        marks = (drafts.NEWPAR, drafts.NEWDOC)
        sentences.append(
            replace(
                sentence,
                layers=layers,
                main=settings.task,
                opens_paragraph=any(
                    mark.match(line) for mark in marks for line in sentence.comments
                ),
                extras=read[number].extras if number in read else None,
            )
        )
    return sentences


def _entries(stored: Sequence[list[Any]], ledger: Ledger) -> Iterator[Entry]:
    """Convert entries of format 2. The layers in their rows join their history."""
    settings = ledger.settings
    fields = [name for name in Entry.__struct_fields__ if name != "suggestions"]
    olds = [dict(zip(fields, entry, strict=True)) for entry in stored]
    by_upload: defaultdict[int, list[Json]] = defaultdict(list)
    for number, state in chain.from_iterable(map(_states, olds)):
        by_upload[number].append(state)
    converted = {number: iter(_sentences(own, settings)) for number, own in by_upload.items()}
    for old in olds:
        states = {number: next(converted[number]) for number, _ in _states(old)}
        first = sentence = states.pop(old["added_by"])
        history = [
            Labelling(number, source, by, _labels(tags, lemmas, settings.task), *flags)
            for number, source, by, tags, lemmas, *flags in old["history"]
        ]
        known = {settings.task, *(name for item in history for name in item.labels)}
        _add_labelling(history, _owner(old, history), first, known, settings)
        amendments = []
        for amendment in (Amendment(**each) for each in old["amendments"]):
            if amendment.details:
                _add_labelling(history, amendment.change, states[amendment.change], known, settings)
                new = details.with_fitting_graph(sentence, states[amendment.change])
                sentence = new if SYNTAX in new.layers else sentence
                amendment = structs.replace(amendment, details=details.only_details(new))
            amendments.append(amendment)
        own = {"history": tuple(history), "amendments": tuple(amendments), "original": None}
        old |= own | {"sentence": first, "holders": tuple(old["holders"])}
        entry = Entry(**old)
        yield with_current_sentence(entry, settings, ledger.tag_history)


def _owner(old: Json, history: Sequence[Labelling]) -> int:
    """Choose the change whose undoing takes away the layers in an entry's first rows."""
    if old["reshaped_by"]:
        return int(old["reshaped_by"])  # They may be of any of its uploads.
    standing = [*old["holders"], *(item.change for item in history if not item.undone)]
    return int(min(standing, default=old["added_by"]))


def _add_labelling(
    history: list[Labelling], number: int, sentence: Sentence, known: set[str], settings: Settings
) -> None:
    labels = {n: own for n, own in given_labels(sentence, settings).items() if n not in known}
    for item in history:
        if (item.change, item.source) == (number, UPLOAD):
            item.labels.update(labels)
            return
    if labels:  # As a copy, it does not keep the sentence once its uploads are taken back.
        insort(
            history, Labelling(number, UPLOAD, None, labels, copied=True), key=attrgetter("change")
        )


def _states(old: Json) -> list[tuple[int, Json]]:
    """Give an entry's first state and each later upload's details, with their changes' numbers."""
    later = [(a["change"], a["details"]) for a in old["amendments"] if a.get("details")]
    return [(old["added_by"], old["original"] or old["sentence"]), *later]
