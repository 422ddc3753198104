"""Each model's corpus, which stays in Redis: processes read the parts of it that they need."""

import time
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec
from more_itertools import chunked, consecutive_groups
from msgspec import structs

from geiton.errors import GeitonError, LimitError
from geiton_server.corpus.changes import ROLES, UPLOAD, Change, ImportInProgress, Undo
from geiton_server.corpus.indexes import partly, whole
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import ONLY, CorpusBackend, CorpusTables, Guard
from geiton_server.corpus.writing import ChangeWrite
from geiton_server.storage.connection import OUTAGES, Client, Connection, Transaction
from geiton_server.storage.jobs import Jobs
from geiton_server.storage.keys import ModelKeys
from geiton_server.storage.models import Model, Models


class CorpusLimits(NamedTuple):
    """The most that one model's corpus may hold."""

    words: int = 50_000_000
    labelled_words: int = 3_000_000
    bytes: int = 4 * 1024**3

    def check(self, words: int = 0, labelled: int = 0, size: int = 0) -> None:
        less = "Remove documents, or use another model"
        for subject, found, limit, setting in (
            ("number of words in the corpus", words, self.words, "CORPUS_WORDS"),
            ("number of labelled words", labelled, self.labelled_words, "LABELLED_WORDS"),
            ("size of the stored corpus in bytes", size, self.bytes, "CORPUS_BYTES"),
        ):
            if found > limit:
                raise LimitError(f"The {subject}", None, limit, f"{less} (GEITON_MAX_{setting}).")


DEFAULT_LIMITS = CorpusLimits()


# A corpus's tables as Redis hashes and sorted sets, and how transactions depend on them.


T = TypeVar("T")
CHUNK = 2000
"""The most fields or members that one command carries."""
MEMBER_BYTES = 160
STORED_BYTES = "all bytes"
"""Among the sizes: about how much of Redis's memory the corpus takes."""


class RedisBackend(CorpusBackend):
    """With a transaction, what is read must stay unchanged until that commits.

    Redis watches whole keys, and all sentences are in one. So a reader watches a key named after
    the field instead, which a writer of that field sets and at once deletes.
    """

    def __init__(
        self, client: Client, keys: ModelKeys, revision: int, transaction: Transaction | None
    ) -> None:
        self._client, self._keys = client, keys
        # Its ledger is kept for as long as the transaction lives, so must not keep that alive.
        self._transaction = weakref.ref(transaction) if transaction else lambda: None
        self.revision = revision

    def get(self, table: str, fields: Sequence[str], guard: Guard) -> list[bytes | None]:
        found: list[bytes | None] = []
        for part in chunked(fields, CHUNK):
            if guard and (transaction := self._transaction()):
                transaction.watch(*_guards(self._keys.corpus(table), part, guard))
            found += self._client.hmget(self._keys.corpus(table), [_raw(field) for field in part])
        return found

    def items(self, table: str, pattern: str | None = None) -> Iterator[tuple[str, bytes]]:
        key = self._keys.corpus(table)
        if pattern is None:
            pairs = self._client.hgetall(key).items()
        else:
            pairs = self._client.hscan_iter(key, match=_raw(pattern), count=10 * CHUNK)
        return ((_text(field), value) for field, value in pairs)

    def between(
        self, index: str, low: str, high: str, limit: int, *, backward: bool = False, skip: int = 0
    ) -> list[str]:
        key, low_end, high_end = self._keys.corpus(index), _raw(f"[{low}"), _raw(f"({high}")
        if backward:
            return list(
                map(_text, self._client.zrevrangebylex(key, high_end, low_end, skip, limit))
            )
        return list(map(_text, self._client.zrangebylex(key, low_end, high_end, skip, limit)))

    def count(self, index: str, low: str, high: str) -> int:
        return int(self._client.zlexcount(self._keys.corpus(index), f"[{low}", f"({high}"))

    def at(self, index: str, ranks: Sequence[int]) -> list[str]:
        with self._client.pipeline(transaction=False) as reads:
            for run in map(list, consecutive_groups(ranks)):
                reads.zrange(self._keys.corpus(index), run[0], run[-1])
            return list(map(_text, chain(*reads.execute())))

    def journal(self, start: int) -> Iterator[bytes]:
        for first in range(start, self.revision, CHUNK):
            last = min(first + CHUNK, self.revision) - 1
            yield from self._client.lrange(self._keys.journal, first, last)

    def next_number(self) -> int:
        """A number is taken before the commit, so one whose transaction fails is skipped."""
        return int(self._client.incr(self._keys.change_counter))


def flush(tables: CorpusTables, keys: ModelKeys, write: Client) -> None:
    """Queue the writes for what has changed since the last flush."""
    touched: list[str] = []
    grown = 0
    for table in (table for table in tables.all_tables() if table.pending):
        key, (values, growth) = keys.corpus(table.name), table.take_pending()
        kept = [(_raw(field), value) for field, value in values.items() if value is not None]
        for pairs in chunked(kept, CHUNK):
            write.hset(key, mapping=dict(pairs))
        for gone in chunked(
            [_raw(field) for field, value in values.items() if value is None], CHUNK
        ):
            write.hdel(key, *gone)
        touched += _guards(key, list(values), table.guard)
        grown += growth if table.guard else 0  # Others are written without being read.
    for guards in chunked(touched, CHUNK):
        write.mset(dict.fromkeys(guards, b""))
        write.delete(*guards)
    for index in tables.all_indexes():
        key, members = keys.corpus(index.name), index.take_pending()
        for added in chunked(
            [_raw(member) for member, present in members.items() if present], CHUNK
        ):
            write.zadd(key, dict.fromkeys(added, 0))
        for gone in chunked(
            [_raw(member) for member, present in members.items() if not present], CHUNK
        ):
            write.zrem(key, *gone)
        grown += (2 * sum(members.values()) - len(members)) * MEMBER_BYTES
    tables.sizes.added[STORED_BYTES] += grown
    for counters in tables.all_counters():
        key = keys.corpus(counters.name)
        for name, amount in counters.take_pending().items():
            write.hincrby(key, _raw(name), amount)
        for gone in chunked(list(map(_raw, counters.dropped)), CHUNK):
            write.hdel(key, *gone)
        counters.dropped.clear()
    if items := tables.journal[tables.journal_written :]:
        write.rpush(keys.journal, *map(msgspec.msgpack.encode, items))
        tables.journal_written = len(tables.journal)


def _guards(key: str, fields: Sequence[str], guard: Guard) -> list[str]:
    if guard == "table":
        return [f"{key}:"]
    return [f"{key}:{name}" for name in fields] if guard else []


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


PROMPT_SECONDS = 10.0
"""How long the writer of a large change works at it before it leaves the rest to a job."""


class Corpora:
    def __init__(
        self, connection: Connection, models: Models, jobs: Jobs, limits: CorpusLimits
    ) -> None:
        self._connection, self._models, self._jobs = connection, models, jobs
        self.limits = limits
        self._opened: WeakKeyDictionary[Transaction, dict[str, Ledger]] = WeakKeyDictionary()

    @contextmanager
    def open(self, model: Model, transaction: Transaction | None = None) -> Iterator[Ledger]:
        """Lend the corpus. With a transaction, that commits only if what was read still holds."""
        if transaction is None:
            yield self._ledger(model, None)
            return
        ledgers = self._opened.setdefault(transaction, {})
        if model.id not in ledgers:
            ledgers[model.id] = self._ledger(model, transaction)
        yield ledgers[model.id]

    def append(self, transaction: Transaction, model: Model, change: Change) -> int:
        """Make a change that was planned on this transaction's ledger, and give its number."""
        with self.open(model, transaction) as ledger:
            number = ledger.apply(change)
            self._write_within_limits(transaction, model, ledger, change)
            if any(backfill for _, backfill in ledger.tables.backfills.changes()):
                self._jobs.ensure(transaction, "backfill", model)
                transaction.afterwards.append(partial(self._backfill_promptly, model))
            else:
                self._restore_task(transaction, model, ledger, ledger.record(number).undoes)
        return number

    def append_batch(
        self, transaction: Transaction, model: Model, change: Change, job: str, state: bytes | None
    ) -> int:
        """Store a batch of an upload. Readers see none until one comes without a `state`."""
        with self.open(model, transaction) as ledger:
            begun = ledger.import_in_progress
            number = ChangeWrite.apply(
                ledger.tables,
                change,
                number=begun.change if begun else None,
                is_last=state is None,
            )
            if state is not None and begun is None:
                # It runs when the import has ended, and clears up if that came to nothing.
                self._jobs.submit(transaction, "backfill", model, background=True)
            unfinished = None if state is None else ImportInProgress(number, job, state, {})
            _note_import(ledger, unfinished)
            self._write_within_limits(transaction, model, ledger, change)
        return number

    def abandon_upload(self, transaction: Transaction, model: Model) -> None:
        """Begin to take out an upload that will not be finished; `backfill` does the rest."""
        with self.open(model, transaction) as ledger:
            if (unfinished := ledger.import_in_progress) and not ledger.record(
                unfinished.change
            ).undone:
                undo = Change(steps=(Undo(unfinished.change),), source=UPLOAD)
                ChangeWrite.apply(ledger.tables, undo, is_last=False)
                _note_import(ledger, unfinished)
                flush(ledger.tables, model.keys, transaction.write)

    def backfill(self, transaction: Transaction, model: Model) -> bool:
        """Do a batch of the work that large changes have left. False if there was none."""
        model = self._models.hold(transaction, model)
        with self.open(model, transaction) as ledger:
            unfinished, had_work = ledger.import_in_progress, ledger.backfill()
            ended = [
                name for name, backfill in ledger.tables.backfills.changes() if backfill is None
            ]
            targets = [number for name in ended if (number := int(name.split()[1]))]
            if unfinished and ledger.record(unfinished.change).undone:
                _note_import(ledger, unfinished if had_work else None)
                targets += [] if had_work else [unfinished.change]
            if ledger.tables.journal:
                self._jobs.ensure(transaction, "learn", model)
            flush(ledger.tables, model.keys, transaction.write)
            self._restore_task(transaction, model, ledger, targets)
        return had_work

    def resume(self, transaction: Transaction, model: Model) -> None:
        """Have a job finish the work that large changes have left, if there is any."""
        with self.open(model) as ledger:
            if ledger.import_in_progress or any(ledger.tables.backfills.values()):
                self._jobs.ensure(transaction, "backfill", model)

    def _ledger(self, model: Model, transaction: Transaction | None) -> Ledger:
        client = self._connection.client
        revision = client.llen(model.keys.journal)
        return Ledger(RedisBackend(client, model.keys, revision, transaction), model.settings)

    def _write_within_limits(
        self, transaction: Transaction, model: Model, ledger: Ledger, change: Change
    ) -> None:
        """Refuse a change that adds to what is over its limit. An undo is never refused."""
        growth = Counter(ledger.tables.sizes.pending())
        flush(ledger.tables, model.keys, transaction.write)
        if all(isinstance(step, Undo) for step in change.steps):
            return
        sizes = ledger.tables.sizes.all()

        def if_grown(*counts: str) -> int:
            names = [f"{role} {count}" for role in ROLES for count in counts]
            return (
                sum(sizes[name] for name in names) if sum(map(growth.__getitem__, names)) > 0 else 0
            )

        adds_text = change.source == UPLOAD or if_grown("words") > 0
        layers = (layer.name for layer in model.settings.stored_layers)
        labelled = max(if_grown(whole(name), partly(name)) for name in layers)
        self.limits.check(if_grown("words"), labelled, sizes[STORED_BYTES] if adds_text else 0)

    def _backfill_promptly(self, model: Model) -> None:
        def step(transaction: Transaction) -> bool:
            with self.open(model, transaction) as ledger:
                # Only jobs, which take turns, may finish taking out an abandoned upload.
                is_left = (
                    ledger.import_in_progress
                    and ledger.record(ledger.import_in_progress.change).undone
                )
            return not is_left and self.backfill(transaction, model)

        deadline = time.monotonic() + PROMPT_SECONDS
        with suppress(GeitonError, *OUTAGES):  # The job will see to it.
            while time.monotonic() < deadline and self._connection.transact(step):
                pass

    def _restore_task(
        self, transaction: Transaction, model: Model, ledger: Ledger, undone: list[int]
    ) -> None:
        """Give back the task that an upload replaced, once no label of the new one is left."""
        for record in map(ledger.record, undone):
            if record.undone and record.task_before and not ledger.tag_counts():
                self._models.configure(transaction, model.name, {"task": record.task_before})


def _note_import(ledger: Ledger, unfinished: ImportInProgress | None) -> None:
    """Store how far an upload has come, with all that it has added to the corpus's sizes."""
    if unfinished is not None:
        sizes = Counter(ledger.import_in_progress.sizes if ledger.import_in_progress else {})
        sizes.update(ledger.tables.sizes.pending())
        unfinished = structs.replace(unfinished, sizes=dict(sizes))
    ledger.tables.imports.put(ONLY, unfinished)
