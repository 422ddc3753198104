"""How the numerical code is run: compiled once, and on one thread."""

import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numba
from numba import types
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan"},
}


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and keep the result on disk. It checks no index."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile part of a kernel's inner loop. It is quick when its arrays are `borrowed`."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True)(function))


def _without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        field = context.data_model_manager[kind].get_field_position("meminfo")
        return builder.insert_value(value, value.type.elements[field](None), field)
    parts: Any = kind if isinstance(kind, types.BaseTuple) else ()
    for place, part in enumerate(parts):
        inside = _without_owner(context, builder, part, builder.extract_value(value, place))
        value = builder.insert_value(value, inside, place)
    return value


@intrinsic
def _borrowed(_: Any, kind: Any) -> Any:
    return kind(kind), lambda context, builder, _, args: _without_owner(
        context, builder, kind, *args
    )


borrowed = cast("Callable[[Value], Value]", _borrowed)
"""In compiled code, view arrays, or tuples of them, as `numba.carray` would: with no owner, and so
with no reference counts to update at every call, which would take most of a search's time.
Borrow only a function's arguments, which outlive it, and never return the view."""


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
