"""Keeps an API process's caches current between requests.

A new version is then loaded before anyone waits for it, and when Redis goes down every process can
go on tagging, not only those that happened to get requests.
"""

import threading
import time
from contextlib import suppress

from flask import Flask

from geiton.errors import GeitonError
from geiton.server.storage.connection import OUTAGES
from geiton.server.storage.store import Store
from geiton_service.http.access import Gate
from geiton_worker.logs import log

PAUSE_SECONDS = 0.25
TROUBLE_PAUSE_SECONDS = 30


def keep_warm(app: Flask) -> None:
    """Start warming. Call it in each process that serves, after any fork."""
    store, gate = app.extensions["geiton.store"], app.extensions["geiton.gate"]
    threading.Thread(target=_warm_forever, args=[store, gate], daemon=True).start()


def warm(store: Store, gate: Gate) -> bool:
    """Bring the caches up to date, and tell whether every model loaded."""
    gate.recheck_tokens()
    loaded = True
    for name in store.models.names():
        try:
            store.taggers.warm(name)
        except OUTAGES:
            raise
        except GeitonError:
            loaded = False  # A request for this model will be told why.
    return loaded


def _warm_forever(store: Store, gate: Gate) -> None:
    while True:
        loaded = True
        try:
            with suppress(*OUTAGES):
                loaded = warm(store, gate)
        except Exception:
            log.exception("warming failed")
            loaded = False
        time.sleep(PAUSE_SECONDS if loaded else TROUBLE_PAUSE_SECONDS)
