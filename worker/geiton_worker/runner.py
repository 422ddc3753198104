"""Takes the next job of a queue and runs it to an end."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import structlog
from celery import shared_task, signals

from geiton.errors import DownloadError, GeitonError
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.jobs import REPORT_SECONDS, LeaseLostError
from geiton_server.storage.store import Store
from geiton_worker.broker import WAKE_TASK, open_store
from geiton_worker.config import Config, configure_logs, log
from geiton_worker.runs import Run
from geiton_worker.tasks import TASKS


def run_next(store: Store, queue: str) -> bool:
    """Run one job, and tell whether there was one."""
    try:
        job = store.leases.claim_next(queue)
    except OUTAGES:
        return False
    if job is None:
        return False
    run, started = Run(store, job), time.monotonic()
    context = {"job_id": job.id, "kind": job.kind, "model": job.model, "attempt": job.attempt}
    with structlog.contextvars.bound_contextvars(**context), run.leased():
        log.info("job started")
        try:
            _attempt(run)
            log.info("job done", seconds=round(time.monotonic() - started, 3))
        except LeaseLostError:
            log.info("job was cancelled or taken over")
        except OUTAGES as error:
            log.warning("job will run again", cause=str(store.connection.unavailable(error)))
    with suppress(*OUTAGES):
        store.leases.call_workers()
    return True


def _attempt(run: Run) -> None:
    try:
        TASKS[run.job.kind](run, **run.job.parameters)
    except GeitonError as error:
        if isinstance(error, OUTAGES) and not isinstance(error, DownloadError):
            raise
        log.info("job failed", error=str(error))
        run.fail(str(error))
    except (LeaseLostError, *OUTAGES):
        raise
    except MemoryError:
        run.fail("The worker ran out of memory. Give it more, or send less at once.")
    except Exception as error:
        log.exception("job crashed")
        run.fail(f"Geiton failed with {type(error).__name__}. The worker's log has the details.")


# The one Celery task. Pool processes import it, so it also works where they are not forked.


@signals.setup_logging.connect
def _use_our_logs(**_: Any) -> None:
    configure_logs(Config.from_environment())


@shared_task(name=WAKE_TASK)
def wake(queue: str) -> None:
    with _reporting(_store(), queue):
        run_next(_store(), queue)


@cache
def _store() -> Store:
    return open_store(Config.from_environment())


@contextmanager
def _reporting(store: Store, queue: str) -> Iterator[None]:
    """Tell `/ready` that this queue's tasks run, for as long as this one does."""
    ended = threading.Event()

    def report() -> None:
        while True:
            with suppress(*OUTAGES):
                store.leases.report_worker(queue)
            if ended.wait(REPORT_SECONDS):
                return

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
