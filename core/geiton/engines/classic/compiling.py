"""How the search is compiled. Unlike `runtime.compiled`, it keeps sums exact, as ties need."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from geiton.runtime.compiled import borrowed

__all__ = ["borrowed", "exact", "inner"]

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def exact(function: Function) -> Function:
    """Compile on first use, and keep the result on disk. No index is checked."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile part of an inner loop, to be inlined. It is quick when its arrays are `borrowed`."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True)(function))
