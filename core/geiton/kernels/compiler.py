"""How kernels are compiled: numba's options, aligned arrays, and the limit on BLAS threads.

A kernel is cached on disk, and compiled again when its file changes, or one that the file imports.

An index is often cast to `np.uint64` in a kernel. numba would otherwise allow for its being
negative, which costs a branch and keeps the loop from being vectorised.
"""

import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from geiton.kernels import LINE_BYTES, aligned_bytes
from geiton.kernels.dispatch import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")
Scalar = TypeVar("Scalar", bound=np.generic)

_EXACT: dict[str, Any] = {"nopython": True, "nogil": True, "error_model": "numpy"}
_FAST: dict[str, Any] = _EXACT | {"fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan"}}


def _compiled(function: Function, options: dict[str, Any]) -> Function:
    if cast(Any, numba.config).DISABLE_JIT:
        return function
    return cast(Function, Kernel(function, options=options))


def kernel(function: Function) -> Function:
    """Compile a function on first use. Its floating-point sums may be reordered for speed."""
    return _compiled(function, _FAST)


def inlined(function: Function) -> Function:
    """Compile as `kernel`, and inline the function. Give it `borrowed` arrays."""
    return _compiled(function, _FAST | {"forceinline": True})


def exact(function: Function) -> Function:
    """Compile as `kernel`, but keep the order of sums, for code that must detect ties."""
    return _compiled(function, _EXACT)


def exact_inlined(function: Function) -> Function:
    """Compile as `exact`, and inline the function. Give it `borrowed` arrays."""
    return _compiled(function, _EXACT | {"forceinline": True})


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
        from threadpoolctl import ThreadpoolController  # Tagging has no need of it.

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


def aligned(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Give an array that starts at a cache line: this one, or else a copy."""
    if array.flags.carray and not array.ctypes.data % LINE_BYTES:
        return array
    copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
