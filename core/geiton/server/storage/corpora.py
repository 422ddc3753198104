"""Each model's corpus, which stays in Redis: processes read the parts of it that they need."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from weakref import WeakKeyDictionary

from msgspec import structs

from geiton.errors import GeitonError
from geiton.server.ledger import applying
from geiton.server.ledger.changes import ROLES, UPLOAD, Change, Undo
from geiton.server.ledger.entries import Arrival
from geiton.server.ledger.state import Ledger
from geiton.server.storage import replay
from geiton.server.storage.blobs import Blobs
from geiton.server.storage.connection import OUTAGES, Connection, Transaction
from geiton.server.storage.corpus_backend import STORED_BYTES, RedisBackend, flush
from geiton.server.storage.jobs import Jobs
from geiton.server.storage.models import Model, Models
from geiton.server.storage.quotas import CorpusLimits

PROMPT_SECONDS = 10.0
"""How long the writer of a large change works at it before it leaves the rest to a job."""


class Corpora:
    def __init__(
        self, connection: Connection, blobs: Blobs, models: Models, jobs: Jobs, limits: CorpusLimits
    ) -> None:
        self._connection, self._blobs, self._models, self._jobs = connection, blobs, models, jobs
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
            if any(sweep for _, sweep in ledger.tables.sweeps.changes()):
                self._jobs.ensure(transaction, "settle", model)
                transaction.afterwards.append(partial(self._settle_promptly, model))
            else:
                self._restore_task(transaction, model, ledger, ledger.record(number).undoes)
        return number

    def append_batch(
        self, transaction: Transaction, model: Model, change: Change, job: str, state: bytes | None
    ) -> int:
        """Store a batch of an upload. Readers see none until one comes without a `state`."""
        with self.open(model, transaction) as ledger:
            begun = ledger.arrival
            number = applying.apply(
                ledger.tables,
                change,
                entities=ledger.entities,
                number=begun.change if begun else None,
                is_last=state is None,
            )
            if state is not None and begun is None:
                # It runs when the import has ended, and clears up if that came to nothing.
                self._jobs.submit(transaction, "settle", model, background=True)
            arrival = None if state is None else Arrival(number, job, state, {})
            _note_arrival(ledger, arrival)
            self._write_within_limits(transaction, model, ledger, change)
        return number

    def abandon_upload(self, transaction: Transaction, model: Model) -> None:
        """Begin to take out an upload that will not be finished; `settle` does the rest."""
        with self.open(model, transaction) as ledger:
            if (arrival := ledger.arrival) and not ledger.record(arrival.change).undone:
                undo = Change(steps=(Undo(arrival.change),), source=UPLOAD)
                applying.apply(ledger.tables, undo, entities=ledger.entities, is_last=False)
                _note_arrival(ledger, arrival)
                flush(ledger.tables, model.keys, transaction.write)

    def settle(self, transaction: Transaction, model: Model) -> bool:
        """Do a batch of the work that large changes have left. False if there was none."""
        model = self._models.hold(transaction, model)
        with self.open(model, transaction) as ledger:
            arrival, had_work = ledger.arrival, ledger.settle()
            ended = [name for name, sweep in ledger.tables.sweeps.changes() if sweep is None]
            targets = [number for name in ended if (number := int(name.split()[1]))]
            if arrival and ledger.record(arrival.change).undone:
                _note_arrival(ledger, arrival if had_work else None)
                targets += [] if had_work else [arrival.change]
            if ledger.tables.journal:
                self._jobs.ensure(transaction, "learn", model)
            flush(ledger.tables, model.keys, transaction.write)
            self._restore_task(transaction, model, ledger, targets)
        return had_work

    def migrate(self, model: Model) -> Iterator[float]:
        """Bring a corpus of format 1 into today's, and give the share done after each step."""
        return replay.steps(self._connection, self._blobs, model)

    def _ledger(self, model: Model, transaction: Transaction | None) -> Ledger:
        client = self._connection.client
        with client.pipeline(transaction=False) as reads:
            is_old, revision = reads.exists(model.keys.changes).llen(model.keys.journal).execute()
        if is_old:
            for _ in self.migrate(model):
                pass
            revision = client.llen(model.keys.journal)
        backend = RedisBackend(client, model.keys, revision, transaction)
        return Ledger(backend, entities=model.settings.task == "entities")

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
            return sum(sizes[name] for name in names) * (sum(growth[name] for name in names) > 0)

        adds_text = change.source == UPLOAD or if_grown("words") > 0
        self.limits.check(
            if_grown("words"), if_grown("labelled", "partial"), sizes[STORED_BYTES] * adds_text
        )

    def _settle_promptly(self, model: Model) -> None:
        def step(transaction: Transaction) -> bool:
            with self.open(model, transaction) as ledger:
                # Only jobs, which take turns, may finish taking out an abandoned upload.
                is_left = ledger.arrival and ledger.record(ledger.arrival.change).undone
            return not is_left and self.settle(transaction, model)

        deadline = time.monotonic() + PROMPT_SECONDS
        with suppress(GeitonError, *OUTAGES):  # The job will see to it.
            while time.monotonic() < deadline and self._connection.transact(step):
                pass

    def _restore_task(
        self, transaction: Transaction, model: Model, ledger: Ledger, undone: list[int]
    ) -> None:
        """Give back the task that an upload replaced, once no label of the new one is left."""
        for record in map(ledger.record, undone):
            if record.undone and record.task_before and not ledger.tag_counts:
                self._models.configure(transaction, model.name, {"task": record.task_before})


def _note_arrival(ledger: Ledger, arrival: Arrival | None) -> None:
    """Store how far an upload has come, with all that it has added to the corpus's sizes."""
    if arrival is not None:
        sizes = Counter(ledger.arrival.sizes if ledger.arrival else {})
        sizes.update(ledger.tables.sizes.pending())
        arrival = structs.replace(arrival, sizes=dict(sizes))
    ledger.tables.arrivals.put(applying.ONLY, arrival)
