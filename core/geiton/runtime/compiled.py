"""How the numerical code is run: compiled once, and on one thread."""

import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and keep the result on disk. It checks no index."""
    compile_ = numba.njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "arcp", "nsz", "nnan"},
    )
    return cast(Function, compile_(function))


class _OneThread:
    """Keeps BLAS to one thread while any caller is inside.

    Our matrices are small, so more threads only spin; and their number could change a sum's last
    bit, and with it a model's bytes.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._libraries: list[Any] | None = None
        self._usual: list[tuple[Any, int]] = []

    def __call__(self) -> Self:
        return self

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if not self._inside:
                counts = ((library, library.get_num_threads()) for library in self._libraries)
                self._usual = [(library, threads) for library, threads in counts if threads != 1]
                for library, _ in self._usual:
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in self._usual:
                    library.set_num_threads(threads)


one_thread = _OneThread()
