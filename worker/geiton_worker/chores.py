"""What runs beside each worker: the sweeper, tidying, and webhook deliveries."""

import threading
import time
from collections.abc import Callable
from functools import partial

from geiton.storage.connection import OUTAGES
from geiton.storage.store import Store
from geiton_worker.config import Config
from geiton_worker.logs import log
from geiton_worker.webhooks import deliver_all

SWEEP_SECONDS = 1.0
TIDY_SECONDS = 600.0


def start_chores(store: Store, config: Config, queue: str) -> None:
    chores: list[tuple[Callable[[], None], float]] = [(partial(sweep, store, queue), SWEEP_SECONDS)]
    if queue == "short":
        chores.append((partial(deliver_all, store, config), SWEEP_SECONDS))
        chores.append((store.jobs.forget_expired, TIDY_SECONDS))
    for chore in chores:
        threading.Thread(target=_repeat, args=chore, daemon=True).start()


def sweep(store: Store, queue: str) -> None:
    """Wake a worker for any job whose call, or whose worker, was lost."""
    store.leases.report_worker(queue)
    store.leases.call_workers([queue])


def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            chore()
        except OUTAGES:
            pass  # Celery logs the outage.
        except Exception:
            log.exception("chore failed")
        time.sleep(seconds)
