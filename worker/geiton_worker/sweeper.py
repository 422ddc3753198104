"""Runs beside each worker, and wakes workers for jobs whose call or whose worker was lost."""

import itertools
import time

from geiton.storage.connection import OUTAGES
from geiton.storage.store import Store
from geiton_worker.logs import log

SWEEP_SECONDS = 1.0
SWEEPS_PER_TIDYING = 600


def sweep_forever(store: Store, queue: str) -> None:
    for count in itertools.count():
        try:
            store.leases.report_worker(queue)
            store.leases.call_workers([queue])
            if count % SWEEPS_PER_TIDYING == 0:
                store.jobs.forget_expired()
        except OUTAGES:
            pass  # Celery logs the outage, once.
        except Exception:
            log.exception("sweep failed")
        time.sleep(SWEEP_SECONDS)
