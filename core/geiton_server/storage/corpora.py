"""Each model's corpus, which stays in Redis: processes read the parts of it that they need."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from msgspec import structs

from geiton.errors import GeitonError, LimitError
from geiton_server.corpus.changes import ROLES, UPLOAD, Change, EditDocument, ImportInProgress, Undo
from geiton_server.corpus.indexes import partly, whole
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import ONLY
from geiton_server.corpus.writing import ChangeWrite
from geiton_server.storage.connection import OUTAGES, Connection, Transaction
from geiton_server.storage.jobs import Jobs
from geiton_server.storage.models import Model, Models
from geiton_server.storage.quota import Quota
from geiton_server.storage.tables import STORED_BYTES, RedisBackend, SnapshotBackend, flush


class CorpusLimits(NamedTuple):
    """The most that one model may hold. `Quota` counts the bytes."""

    words: int = 50_000_000
    labelled_words: int = 3_000_000
    bytes: int = 4 * 1024**3

    def check(self, words: int = 0, labelled: int = 0) -> None:
        less = "Remove documents, or use another model"
        for subject, found, limit, setting in (
            ("number of words in the corpus", words, self.words, "CORPUS_WORDS"),
            ("number of labelled words", labelled, self.labelled_words, "LABELLED_WORDS"),
        ):
            if found > limit:
                raise LimitError(f"The {subject}", None, limit, f"{less} (GEITON_MAX_{setting}).")


DEFAULT_LIMITS = CorpusLimits()


T = TypeVar("T")
PROMPT_SECONDS = 10.0
"""How long the writer of a large change works at it before it leaves the rest to a job."""


class Corpora:
    def __init__(
        self, connection: Connection, models: Models, jobs: Jobs, quota: Quota, limits: CorpusLimits
    ) -> None:
        self._connection, self._models, self._jobs = connection, models, jobs
        self._quota, self.limits = quota, limits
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

    @contextmanager
    def snapshot(self, model: Model) -> Iterator[Ledger]:
        """Lend the corpus for a long read, which sees its sentences as they are at this instant."""
        with closing(SnapshotBackend(self._connection.client, model.keys)) as backend:
            yield Ledger(backend, model.settings)

    def read(self, model: Model, work: Callable[[Ledger], T]) -> T:
        """Do a short read of one state. It takes a snapshot only if a write got in between."""
        with self.open(model) as ledger:
            result = work(ledger)
            if self._connection.client.llen(model.keys.journal) == ledger.revision:
                return result
        with self.snapshot(model) as ledger:
            return work(ledger)

    def append(
        self, transaction: Transaction, model: Model, change: Change, continues: int | None = None
    ) -> int:
        """Make a change that was planned on this transaction's ledger, and give its number."""
        with self.open(model, transaction) as ledger:
            number = ledger.apply(change, continues=continues)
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

    def job_finishing(self, model: Model, change: int | None) -> str | None:
        """Name the job that will rewrite the rest of a change's sentences, if any are left."""
        with self.open(model) as ledger:
            tickets = self._jobs.open_tickets() if change in ledger.unfinished_changes else []
        own = [t.id for t in tickets if (t.model_id, t.kind) == (model.id, "backfill")]
        return own[-1] if own else None

    def resume(self, transaction: Transaction, model: Model) -> None:
        """Have a job finish the work that large changes have left, if there is any."""
        with self.open(model) as ledger:
            if ledger.is_unsettled:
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

        # Labels and removals go in whatever the size, so that no answer is ever refused for it.
        adds_text = (
            change.source == UPLOAD
            or if_grown("words") > 0
            or any(isinstance(step, EditDocument) and _adds_metadata(step) for step in change.steps)
        )
        layers = (layer.name for layer in model.settings.stored_layers)
        labelled = max(if_grown(whole(name), partly(name)) for name in layers)
        self.limits.check(if_grown("words"), labelled)
        if adds_text:
            self._quota.check(model.id, ledger.tables.sizes.added[STORED_BYTES])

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
            is_used = ledger.tag_counts() or +ledger.tags_ever_suggested()
            if record.undone and record.task_before and not is_used:
                self._models.configure(transaction, model.name, {"task": record.task_before})


def _adds_metadata(step: EditDocument) -> bool:
    return any(value is not None for value in step.metadata.values())


def _note_import(ledger: Ledger, unfinished: ImportInProgress | None) -> None:
    """Store how far an upload has come, with all that it has added to the corpus's sizes."""
    if unfinished is not None:
        sizes = Counter(ledger.import_in_progress.sizes if ledger.import_in_progress else {})
        sizes.update(ledger.tables.sizes.pending())
        unfinished = structs.replace(unfinished, sizes=dict(sizes))
    ledger.tables.imports.put(ONLY, unfinished)
