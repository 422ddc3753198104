"""The one Celery task. Pool processes import it, so it also works where they are not forked."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from celery import shared_task, signals

from geiton.server.storage.connection import OUTAGES
from geiton.server.storage.leases import REPORT_SECONDS
from geiton.server.storage.store import Store
from geiton_worker.broker import WAKE_TASK, open_store
from geiton_worker.config import Config
from geiton_worker.logs import configure_logs
from geiton_worker.runner import run_next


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
