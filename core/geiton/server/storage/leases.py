"""How workers take jobs, so that none is lost and none is applied twice.

A worker claims the oldest job that may run, under a lease that it renews and a rising attempt
number. Its writes commit together with the job's end, and only while the attempt is its own.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import msgspec
from msgspec import structs

from geiton.server.ledger.changes import now
from geiton.server.storage import keys
from geiton.server.storage.connection import Connection, Transaction
from geiton.server.storage.jobs import Job, Jobs, Ticket
from geiton.server.storage.kinds import KINDS, QUEUES

T = TypeVar("T")
MAX_ATTEMPTS = 5
REPORT_SECONDS = 3
WORKER_SILENCE_SECONDS = 10


class LeaseLostError(Exception):
    """The job was cancelled, or another worker has taken it over."""


class Leases:
    def __init__(self, connection: Connection, jobs: Jobs, seconds: float) -> None:
        self._connection, self._client, self._jobs = connection, connection.client, jobs
        self.seconds = seconds

    def runnable(self, queue: str) -> list[Ticket]:
        """List the queue's jobs that wait for no other job and that no worker holds."""
        tickets = self._jobs.open_tickets()
        in_parts = {ticket.parent for ticket in tickets}
        earlier: set[tuple[str, str]] = set()
        free = []
        for ticket in tickets:
            kind = KINDS.get(ticket.kind)
            if (
                kind is not None
                and kind.queue == queue
                and ticket.id not in in_parts
                and not any((ticket.model_id, other) in earlier for other in kind.waits_for)
            ):
                free.append(ticket)
            earlier.add((ticket.model_id, ticket.kind))
        # Parts come last, so that one large file does not hold up everyone else's small jobs.
        free.sort(key=lambda ticket: bool(ticket.parent))
        leases = self._client.mget([keys.job_lease(ticket.id) for ticket in free]) if free else []
        return [ticket for ticket, lease in zip(free, leases, strict=True) if lease is None]

    def claim_next(self, queue: str) -> Job | None:
        for ticket in self.runnable(queue):
            job = self._connection.transact(partial(self._claim, job_id=ticket.id))
            if job is not None:
                return job
        return None

    def under(self, job: Job, work: Callable[[Transaction, Job], T]) -> T:
        """Run a transaction that commits only if this attempt still holds the job."""

        def fenced(transaction: Transaction) -> T:
            transaction.watch(keys.job(job.id))
            current = self._jobs.find(job.id)
            if current is None or not current.is_open or _hold(current) != _hold(job):
                raise LeaseLostError(job.id)
            return work(transaction, current)

        return self._connection.transact(fenced)

    def renew(self, job: Job, done: float, step: str) -> None:
        def extend(transaction: Transaction, _: Job) -> None:
            self._grant(transaction, job)
            transaction.write.set(keys.job_progress(job.id), msgspec.json.encode((done, step)))

        self.under(job, extend)

    def share_out(self, transaction: Transaction, job: Job, parts: list[Job]) -> None:
        """Let go of a job until its parts have ended; then it is claimed again."""
        self._jobs.save(transaction, structs.replace(job, parts=tuple(p.id for p in parts)))
        transaction.write.delete(keys.job_lease(job.id))

    def has_call_waiting(self, queue: str) -> bool:
        return bool(self._client.llen(keys.BROKER_PREFIX + queue))

    def call_workers(self, queues: Sequence[str] = QUEUES) -> None:
        """Wake a worker for each queue that has a job to run and no call waiting."""
        for queue in queues:
            if not self.has_call_waiting(queue) and self.runnable(queue):
                self._jobs.wake(queue)

    def report_worker(self, queue: str) -> None:
        seconds, _ = self._client.time()
        self._client.hset(keys.WORKERS, queue, seconds)

    def probe(self, queue: str) -> None:
        """Wake a queue that has run no task lately, so that it shows that it still can."""
        if queue not in self.staffed_queues(REPORT_SECONDS) and not self.has_call_waiting(queue):
            self._jobs.wake(queue)

    def staffed_queues(self, within: int = WORKER_SILENCE_SECONDS) -> set[str]:
        """Name the queues on which a task has run in the last so many seconds."""
        seconds, _ = self._client.time()
        reports = self._client.hgetall(keys.WORKERS).items()
        return {q.decode() for q, at in reports if seconds - int(at) <= within}

    def _claim(self, transaction: Transaction, job_id: str) -> Job | None:
        lease = keys.job_lease(job_id)
        taken = transaction.watch(keys.job(job_id), lease).exists(lease)
        job = self._jobs.find(job_id)
        if taken or job is None or not job.is_open:
            return None
        if job.parts and any(t.parent == job.id for t in self._jobs.open_tickets()):
            return None
        if job.attempt >= MAX_ATTEMPTS + bool(job.parts):
            error = (
                f"The job was interrupted {MAX_ATTEMPTS} times, so it may be what stops its "
                "worker. Check that the workers and Redis have enough memory, then send it again."
            )
            self._jobs.close(transaction, job, "failed", error=error)
            return None
        job = structs.replace(
            job, state="running", attempt=job.attempt + 1, started=job.started or now()
        )
        self._jobs.save(transaction, job)
        self._jobs.stop_waiting(transaction, job)
        self._grant(transaction, job)
        return job

    def _grant(self, transaction: Transaction, job: Job) -> None:
        transaction.write.set(keys.job_lease(job.id), job.attempt, px=int(self.seconds * 1000))


def _hold(job: Job) -> tuple[int, tuple[str, ...]]:
    """Name an attempt. Sharing the work out ends one, as a new claim does."""
    return job.attempt, job.parts
