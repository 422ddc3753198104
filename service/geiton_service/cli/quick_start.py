"""Spares a short command the start-up work that only a long-lived process would profit from."""

import ctypes
import gc
import os
import sys
from typing import NoReturn

_ALLOCATIONS_PER_COLLECTION = 1_000_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def collect_rarely() -> None:
    """Tagging makes no cycles, so the collector would only walk the model again and again."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def keep_freed_memory() -> None:
    """glibc would give each batch's arrays back to the system, which must clear them again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def leave() -> NoReturn:
    """End the process without taking the model and the modules apart first."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
