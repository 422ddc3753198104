"""Job records, and how workers take them. A Celery message only wakes a worker."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field, structs

from geiton.errors import ConflictError, GeitonError, NotFoundError
from geiton_server.corpus.changes import now
from geiton_server.job_kinds import KINDS, QUEUES, part_of
from geiton_server.storage import keys
from geiton_server.storage.blobs import FILE_SECONDS, Blob, Blobs, File
from geiton_server.storage.connection import OUTAGES, Connection, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.quota import RECORD_BYTES, Account, Quota
from geiton_server.storage.webhooks import announce

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
BACKGROUND_SECONDS = 3600
_SUBMIT_UNLESS_WAITING = """
if redis.call('SET', KEYS[1], ARGV[1], 'NX') then
    redis.call('SET', KEYS[2], ARGV[2])
    redis.call('ZADD', KEYS[3], ARGV[3], ARGV[4])
    for index = 4, #KEYS do redis.call('ZADD', KEYS[index], ARGV[3], ARGV[1]) end
end
"""


class QueueFullError(GeitonError):
    """Too many jobs are waiting."""


class Output(Struct, frozen=True):
    """A job's file to download: these blobs, end to end."""

    name: str
    media_type: str
    blobs: tuple[Blob, ...]


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    number: int
    """Its place in the order of arrival."""
    kind: str
    model: str
    model_id: str
    parameters: dict[str, Any] = {}
    file: File | None = None
    background: bool = False
    """Whether the service started it. Such a job is not kept for long."""
    made_model: bool = False
    """Whether its model was created for it alone, and goes again if the job comes to nothing."""
    state: State = "queued"
    attempt: int = 0
    parts: tuple[str, ...] = ()
    """Jobs among which the work was shared out. This one goes on when they have ended."""
    parent: str | None = None
    result: dict[str, Any] | None = None
    error: str | None = None
    output: Output | None = None
    created: datetime = field(default_factory=now)
    started: datetime | None = None
    finished: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def account(self) -> Account:
        return Account(self.model_id, is_tagging=self.kind in ("tag", part_of("tag")))

    @property
    def ticket(self) -> "Ticket":
        return Ticket(self.id, self.kind, self.model_id, self.parent or "")


class Ticket(NamedTuple):
    """An open job's entry: enough to tell whether it may run without reading its record."""

    id: str
    kind: str
    model_id: str
    parent: str

    def __str__(self) -> str:
        return ",".join(self)


class Jobs:
    def __init__(
        self,
        connection: Connection,
        blobs: Blobs,
        quota: Quota,
        *,
        wake: Callable[[str], None],
        abandon: Callable[[Transaction, Job], None],
        max_open: int,
        keep_seconds: int,
    ) -> None:
        self._connection, self._client, self._blobs = connection, connection.client, blobs
        self._quota, self._abandon = quota, abandon
        self.wake, self._max_open, self._keep_seconds = wake, max_open, keep_seconds

    def get(self, job_id: str) -> Job:
        job = self.find(job_id)
        if job is None:
            raise NotFoundError(f"There is no job {job_id!r}; finished jobs expire after a time.")
        return job

    def find(self, job_id: str) -> Job | None:
        stored = self._client.get(keys.job(job_id))
        return None if stored is None else msgspec.json.decode(stored, type=Job)

    def progress(self, job: Job) -> tuple[float, str | None]:
        """Give the share done and the name of the step."""
        if job.state == "succeeded":
            return 1.0, None
        if job.parts and job.is_open:
            waiting = sum(ticket.parent == job.id for ticket in self.open_tickets())
            return 0.99 * (1 - waiting / len(job.parts)), "working in parts"
        stored = self._client.get(keys.job_progress(job.id))
        return msgspec.json.decode(stored, type=tuple[float, str]) if stored else (0.0, None)

    def newest_first(
        self, model: Model | None, *, below: int | None, kind: str | None
    ) -> Iterator[Job]:
        index = model.keys.jobs if model else keys.LISTED_JOBS
        top = "+inf" if below is None else f"({below}"
        while page := self._client.zrevrangebyscore(index, top, "-inf", 0, 100, withscores=True):
            jobs = (self.find(job_id.decode()) for job_id, _ in page)
            yield from (job for job in jobs if job and kind in (None, job.kind))
            top = f"({page[-1][1]}"

    def submit(
        self,
        transaction: Transaction,
        kind: str,
        model: Model,
        parameters: dict[str, Any] | None = None,
        *,
        file: File | None = None,
        background: bool = False,
        parent: str | None = None,
        made_model: bool = False,
    ) -> Job:
        if not background and self._client.zcard(keys.OPEN_JOBS) >= self._max_open:
            raise QueueFullError(
                f"The limit of {self._max_open:,} waiting jobs (GEITON_MAX_QUEUED_JOBS) is "
                "reached. Wait for some to finish, or cancel them."
            )
        job = structs.replace(
            self._new(kind, model, parameters),
            file=file,
            background=background,
            parent=parent,
            made_model=made_model,
        )
        if file is not None:
            growth = self._blobs.hold(transaction, [file.blob], job.account, None)
            if parent is None:  # Parts are checked together, as they are shared out.
                self._quota.admit(transaction, job.account, growth + RECORD_BYTES)
        self.save(transaction, job)
        transaction.write.zadd(keys.OPEN_JOBS, {str(job.ticket): job.number})
        for index in _listings(job):
            transaction.write.zadd(index, {job.id: job.number})
        transaction.afterwards.append(lambda: self.wake(KINDS[kind].queue))
        return job

    def ensure(
        self,
        transaction: Transaction,
        kind: str,
        model: Model,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        """Queue a background job, unless one of its kind has yet to start and will see our work."""
        job = structs.replace(self._new(kind, model, parameters), background=True)
        touched = [model.keys.waiting_job(kind), keys.job(job.id), keys.OPEN_JOBS, *_listings(job)]
        values = [job.id, msgspec.json.encode(job), job.number, str(job.ticket)]
        # Redis decides as we commit. Watching the key would restart every answer in flight each
        # time that a job is queued or begins.
        transaction.write.eval(_SUBMIT_UNLESS_WAITING, len(touched), *touched, *values)

        def wake() -> None:
            with suppress(*OUTAGES):  # The sweeper repeats a lost call.
                if self._client.exists(keys.job(job.id)):
                    self.wake(KINDS[kind].queue)

        transaction.afterwards.append(wake)

    def cancel(self, transaction: Transaction, job_id: str) -> Job:
        transaction.watch(keys.job(job_id))
        job = self.get(job_id)
        if job.state == "cancelled":
            return job
        if not job.is_open:
            raise ConflictError(f"Job {job_id} has already {job.state}, so it cannot be cancelled.")
        if job.kind == "backfill":
            raise ConflictError(
                f"Job {job_id} finishes a change that has been made, so it cannot be cancelled. "
                "Undo the change instead."
            )
        return self.close(transaction, job, "cancelled")

    def cancel_all(self, transaction: Transaction, model: Model) -> None:
        transaction.watch(keys.OPEN_JOBS)
        for ticket in self.open_tickets():
            if ticket.model_id == model.id and not ticket.parent:
                transaction.watch(keys.job(ticket.id))
                if (job := self.find(ticket.id)) and job.is_open:
                    self.close(transaction, job, "cancelled")

    def delete_output(self, transaction: Transaction, job_id: str) -> Job:
        transaction.watch(keys.job(job_id))
        job = self.get(job_id)
        if job.is_open:
            raise ConflictError(f"Job {job_id} has no output yet. Wait for it, or cancel it.")
        self._delete_output(transaction, job)
        job = structs.replace(job, output=None)
        transaction.write.set(keys.job(job.id), msgspec.json.encode(job), keepttl=True, xx=True)
        return job

    def delete_finished(self, transaction: Transaction, model: Model) -> None:
        """Delete a model's finished jobs, whose results and outputs can quote its text."""
        for job in self.newest_first(model, below=None, kind=None):
            if job.is_open:
                continue
            for each in filter(None, [job, *map(self.find, job.parts)]):
                self._delete_output(transaction, each)
                self._quota.release(transaction, each.id)
                transaction.write.delete(keys.job(each.id))
            for index in _listings(job):
                transaction.write.zrem(index, job.id)

    def open_tickets(self) -> list[Ticket]:
        stored = self._client.zrange(keys.OPEN_JOBS, 0, -1)
        return [Ticket(*item.decode().split(",")) for item in stored]

    def has_open(self, model: Model, kind: str) -> bool:
        return any((t.model_id, t.kind) == (model.id, kind) for t in self.open_tickets())

    def depths(self) -> Counter[str]:
        """Count the open jobs of each queue."""
        return Counter(KINDS[t.kind].queue for t in self.open_tickets() if t.kind in KINDS)

    def outcomes(self) -> dict[tuple[str, str], int]:
        """Count the jobs that have ended, by kind and state."""
        stored = self._client.hgetall(keys.JOB_OUTCOMES)
        return {tuple(name.decode().split()): int(count) for name, count in stored.items()}

    def close(
        self,
        transaction: Transaction,
        job: Job,
        state: State,
        *,
        result: dict[str, Any] | None = None,
        error: str | None = None,
        output: Output | None = None,
    ) -> Job:
        """End a job, whose record the transaction watches, and any parts that it still has."""
        job = structs.replace(
            job, state=state, result=result, error=error, output=output, finished=now()
        )
        kind = KINDS[job.kind]
        seconds = BACKGROUND_SECONDS if job.background and not job.parent else self._keep_seconds
        write = transaction.write
        if kind.listed or job.parent or state != "succeeded":
            write.set(keys.job(job.id), msgspec.json.encode(job), ex=seconds)
        else:
            write.delete(keys.job(job.id))
        write.delete(keys.job_lease(job.id), keys.job_progress(job.id))
        write.zrem(keys.OPEN_JOBS, str(job.ticket))
        write.hincrby(keys.JOB_OUTCOMES, f"{job.kind} {state}", 1)
        self.stop_waiting(transaction, job)
        self._release_file(transaction, job)
        growth = self._blobs.hold(transaction, output.blobs if output else (), job.account, seconds)
        if job.account.is_tagging and not job.parent:
            self._quota.charge(transaction, job.id, 0, job.account, seconds)
        # A refit that follows answers or an erasure is never refused; `keep_refits` bounds those.
        if job.parent or not (job.background or job.kind == "erase"):
            self._quota.check(
                job.model_id, growth + transaction.kept_bytes, is_tagging=job.account.is_tagging
            )
        for part_id in job.parts:
            transaction.watch(keys.job(part_id))
            if (part := self.find(part_id)) and part.is_open:
                self.close(transaction, part, "cancelled")
            elif part and state != "succeeded" and not kind.keeps_parts:
                write.delete(keys.job(part.id))
                self._delete_output(transaction, part)
        if not job.background or job.kind == "train":
            data = {"id": job.id, "kind": job.kind, "state": state, "error": error}
            announce(transaction, "job.finished", job.model, data)
        if job.made_model and state != "succeeded":
            self._abandon(transaction, job)
        return job

    def forget_expired(self) -> None:
        """Drop from the lists the oldest jobs, whose records have expired."""
        self._quota.release_expired()
        model_ids = self._client.hvals(keys.MODEL_IDS)
        for index in (keys.LISTED_JOBS, *(keys.ModelKeys(i.decode()).jobs for i in model_ids)):
            ids = self._client.zrange(index, 0, 999)
            records = (
                self._client.mget([keys.job(job_id.decode()) for job_id in ids]) if ids else []
            )
            if gone := [job_id for job_id, record in zip(ids, records, strict=True) if not record]:
                self._client.zrem(index, *gone)

    def save(self, transaction: Transaction, job: Job) -> None:
        transaction.write.set(keys.job(job.id), msgspec.json.encode(job))

    def stop_waiting(self, transaction: Transaction, job: Job) -> None:
        waiting = keys.ModelKeys(job.model_id).waiting_job(job.kind)
        if job.background and transaction.watch(waiting).get(waiting) == job.id.encode():
            transaction.write.delete(waiting)

    def _new(self, kind: str, model: Model, parameters: dict[str, Any] | None) -> Job:
        return Job(
            id=secrets.token_hex(10),
            number=self._client.incr(keys.JOB_COUNTER),
            kind=kind,
            model=model.name,
            model_id=model.id,
            parameters=parameters or {},
        )

    def _delete_output(self, transaction: Transaction, job: Job) -> None:
        for blob in job.output.blobs if job.output else ():
            self._blobs.delete(transaction, blob)

    def _release_file(self, transaction: Transaction, job: Job) -> None:
        if job.file is None:
            return
        blob, seconds = job.file.blob, self._keep_seconds + FILE_SECONDS
        if not job.file.shared:
            self._blobs.delete(transaction, blob)
        elif self._blobs.exists(transaction, blob):  # Other jobs may still be waiting to read it.
            self._blobs.hold(transaction, [blob], job.account, seconds)
            transaction.write.expire(keys.file(blob.id), seconds)


def _listings(job: Job) -> list[str]:
    return [keys.LISTED_JOBS, keys.ModelKeys(job.model_id).jobs] if KINDS[job.kind].listed else []


# How workers take jobs, so that none is lost and none is applied twice.
#
# A worker claims the oldest job that may run, under a lease that it renews and a rising attempt
# number. Its writes commit together with the job's end, and only while the attempt is its own.


T = TypeVar("T")
MAX_ATTEMPTS = 5
REPORT_SECONDS = 3
WORKER_SILENCE_SECONDS = 10


class LeaseLostError(Exception):
    """The job was cancelled, or another worker has taken it over."""


class Leases:
    def __init__(
        self, connection: Connection, jobs: Jobs, blobs: Blobs, quota: Quota, seconds: float
    ) -> None:
        self._connection, self._client, self._jobs = connection, connection.client, jobs
        self._blobs, self._quota = blobs, quota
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
        self._blobs.discard_staged()  # What the last job left, if it failed or was cancelled.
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
        growth = sum(part.file.blob.size for part in parts if part.file and part.is_open)
        self._quota.check(job.model_id, growth, is_tagging=job.account.is_tagging)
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
        if job.attempt >= (MAX_ATTEMPTS + 1 if job.parts else MAX_ATTEMPTS):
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
