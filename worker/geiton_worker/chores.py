"""What runs beside each worker: the sweeper, tidying, and webhook deliveries."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial

from celery.worker import state

from geiton.server.storage.connection import OUTAGES
from geiton.server.storage.store import Store
from geiton_worker.config import Config
from geiton_worker.logs import log
from geiton_worker.webhooks import deliver_all

SWEEP_SECONDS = 1.0
TIDY_SECONDS = 600.0
MAX_MISSED_CALLS = 12


def start_chores(store: Store, config: Config, queue: str) -> None:
    chores: list[tuple[Callable[[], None], float]] = [
        (partial(sweep, store, queue), SWEEP_SECONDS),
        (_DeafnessCheck(store, queue), SWEEP_SECONDS),
    ]
    if queue == "short":
        chores.append((partial(deliver_all, store, config), SWEEP_SECONDS))
        chores.append((store.jobs.forget_expired, TIDY_SECONDS))
    for chore in chores:
        threading.Thread(target=_repeat, args=chore, daemon=True).start()


def sweep(store: Store, queue: str) -> None:
    """Wake a worker for any job whose call, or whose worker, was lost."""
    store.leases.call_workers([queue])
    store.leases.probe(queue)


class _DeafnessCheck:
    """Ends an idle worker that leaves calls waiting, so that its supervisor starts another.

    After a long outage Celery can take half a minute to reconnect, or fail to.
    """

    def __init__(self, store: Store, queue: str) -> None:
        self._store, self._queue, self._misses = store, queue, 0

    def __call__(self) -> None:
        misses, self._misses = self._misses, 0  # An outage, which raises, starts the count again.
        if self._store.leases.has_call_waiting(self._queue) and not state.active_requests:
            self._misses = misses + 1
        if self._misses > MAX_MISSED_CALLS:
            log.error("worker no longer takes calls, and exits", queue=self._queue)
            os._exit(1)


def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            chore()
        except OUTAGES:
            pass  # Celery logs the outage.
        except Exception:
            log.exception("chore failed")
        time.sleep(seconds)
