"""Spares a short command the start-up work that only a long-lived process would profit from."""

import gc
import os
import sys
from typing import NoReturn

_ALLOCATIONS_PER_COLLECTION = 1_000_000


def collect_rarely() -> None:
    """Tagging makes no cycles, so the collector would only walk the model again and again."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def leave() -> NoReturn:
    """End the process without taking the model and the modules apart first."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
