"""One attempt at a job: it keeps the lease alive, reports progress and commits the end."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from geiton.errors import GeitonError, InvalidInputError
from geiton_server.job_kinds import KINDS, part_of
from geiton_server.storage.blobs import FILE_SECONDS, Blob, File
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.jobs import Job, LeaseLostError, Output
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store

T = TypeVar("T")
HEARTBEAT_SECONDS = 0.5
PATIENCE_SECONDS = 60
"""How long finished work waits for Redis to come back before it is left to be done again."""


TASKS: dict[str, Callable[..., None]] = {}
"""The task of each kind of job. It takes the run, and the job's parameters as keywords."""
Task = TypeVar("Task", bound=Callable[..., None])


def task(kind: str) -> Callable[[Task], Task]:
    """Make a function the task of a kind of job that `geiton_server.job_kinds` lists."""
    assert kind in KINDS

    def register(function: Task) -> Task:
        TASKS[kind] = function
        return function

    return register


class Part(NamedTuple):
    """A share of a job's work, for another job to do."""

    parameters: dict[str, Any]
    file: File | None = None


class Run:
    def __init__(self, store: Store, job: Job) -> None:
        self.store, self.job = store, job
        self._progress = (0.0, "starting")
        self._lost = threading.Event()

    @cached_property
    def model(self) -> Model:
        return self.store.models.by_id(self.job.model_id)

    def report(self, done: float, step: str) -> None:
        """Note the progress, and stop the work if the job is no longer ours."""
        if self._lost.is_set():
            raise LeaseLostError(self.job.id)
        self._progress = (min(max(float(done), self._progress[0]), 1.0), step)

    def file(self) -> tuple[str, bytes]:
        if self.job.file is None:
            raise InvalidInputError(f"A {self.job.kind} job needs a file.")
        return self.job.file.name, self.store.blobs.read(self.job.file.blob)

    def output(self, name: str, media_type: str, data: bytes) -> Output:
        return Output(name, media_type, (self.patiently(lambda: self.store.blobs.stage(data)),))

    def finish(self, work: Callable[[Transaction], object], output: Output | None = None) -> None:
        """Commit the job's writes together with its success. `work` returns the job's result."""

        def succeed(transaction: Transaction, job: Job) -> None:
            self.store.models.hold(transaction, self.model)
            result: dict[str, Any] = msgspec.to_builtins(work(transaction), str_keys=True)
            self.store.jobs.close(transaction, job, "succeeded", result=result, output=output)

        self.commit(succeed)

    def share_out(self, parts: Sequence[Part | Job], keeping: Sequence[Blob] = ()) -> None:
        """Hand the work to other jobs. This one's task is called again when they have all ended.

        A `Job` among the parts is one that has ended already. `keeping` are blobs that they read.
        """
        jobs = self.store.jobs

        def share_out(transaction: Transaction, job: Job) -> None:
            for blob in keeping:
                self.store.blobs.keep(transaction, blob, 7 * FILE_SECONDS)
            submit = partial(
                jobs.submit,
                transaction,
                part_of(job.kind),
                self.model,
                background=True,
                parent=job.id,
            )
            shared = [p if isinstance(p, Job) else submit(p.parameters, file=p.file) for p in parts]
            self.store.leases.share_out(transaction, job, shared)

        self.commit(share_out)

    def finished_parts(self) -> list[Job]:
        """Give the jobs that did this one's parts, in order, or fail as the first to fail did."""
        parts = list(map(self.store.jobs.get, self.job.parts))
        for part in parts:
            if part.state != "succeeded":
                raise GeitonError(part.error or "A part of the job was cancelled.")
        return parts

    def fail(self, error: str) -> None:
        self.commit(lambda t, job: self.store.jobs.close(t, job, "failed", error=error))

    def commit(self, work: Callable[[Transaction, Job], object]) -> None:
        self.patiently(lambda: self.store.leases.under(self.job, work))

    def patiently(self, action: Callable[[], T]) -> T:
        """Repeat an action that is safe to repeat while Redis is away."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return action()
            except OUTAGES:
                if time.monotonic() > deadline:
                    raise
                time.sleep(HEARTBEAT_SECONDS)

    @contextmanager
    def leased(self) -> Iterator[None]:
        over = threading.Event()
        heart = threading.Thread(target=self._beat, args=[over], daemon=True)
        heart.start()
        try:
            yield
        finally:
            over.set()
            heart.join()

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            try:
                with suppress(*OUTAGES):
                    self.store.leases.renew(self.job, *self._progress)
            except LeaseLostError:
                self._lost.set()
                return
