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


def defer_compiler() -> None:
    """Have numba set up its compiler only if a kernel has to be compiled.

    It otherwise does so before it loads the first kernel from its cache, which imports much of
    itself and of SciPy. A cached kernel needs only numba's runtime.
    """
    from numba.core import event, registry
    from numba.core.runtime.nrt import rtsys

    context = registry.cpu_target.target_context
    if "refresh" in vars(context):
        return

    class Restorer(event.Listener):
        def on_start(self, _: object) -> None:
            if vars(context).pop("refresh", None):
                context.refresh()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Restorer())  # type: ignore[no-untyped-call]
    context.refresh = lambda: rtsys.initialize(context)
