"""How the search is compiled. Unlike `runtime.compiled`, it keeps sums exact, as ties need."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def exact(function: Function) -> Function:
    """Compile on first use, and keep the result on disk. No index is checked."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile part of an inner loop, without reference counts.

    So it may neither allocate nor return an array: its caller would release one too often.
    """
    options: dict[str, Any] = _OPTIONS | {
        "_nrt": False,
        "forceinline": True,
        "no_cfunc_wrapper": True,
    }
    return cast(Function, numba.njit(**options)(function))
