"""How the search is compiled. Unlike `runtime.compiled`, it keeps sums exact, as ties need."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def exact(function: Function) -> Function:
    """Compile on first use, and keep the result on disk. No index is checked."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile part of an inner loop, to be inlined. It is quick when its arrays are `borrowed`."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True)(function))


def _without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        field = context.data_model_manager[kind].get_field_position("meminfo")
        return builder.insert_value(value, value.type.elements[field](None), field)
    for place, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        inside = _without_owner(context, builder, part, builder.extract_value(value, place))
        value = builder.insert_value(value, inside, place)
    return value


@intrinsic
def _borrowed(_: Any, kind: Any) -> Any:
    return kind(kind), lambda context, builder, _, args: _without_owner(
        context, builder, kind, *args
    )


borrowed: Callable[[Value], Value] = _borrowed
"""In compiled code, view arrays, or tuples of them, as `numba.carray` would: with no owner, and so
with no reference counts to update at every call, which would take most of a search's time.
Borrow only a function's arguments, which outlive it, and never return the view."""
