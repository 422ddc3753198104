"""Takes the next job of a queue and runs it to an end."""

import time
from contextlib import suppress

import structlog

from geiton.errors import GeitonError
from geiton.server.storage.connection import OUTAGES
from geiton.server.storage.leases import LeaseLostError
from geiton.server.storage.store import Store
from geiton_worker.logs import log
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
    except (LeaseLostError, *OUTAGES):
        raise
    except GeitonError as error:
        log.info("job failed", error=str(error))
        run.fail(str(error))
    except MemoryError:
        run.fail("The worker ran out of memory. Give it more, or send less at once.")
    except Exception as error:
        log.exception("job crashed")
        run.fail(f"Geiton failed with {type(error).__name__}. The worker's log has the details.")
