"""How kernels are compiled: numba's options, SIMD vectors, and the limit on BLAS threads.

A kernel is cached on disk, and compiled again when its file changes, or one that the file imports.

An index is often cast to `np.uint64` in a kernel. numba would otherwise allow for its being
negative, which costs a branch and keeps the loop from being vectorised.
"""

import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from geiton.kernels import LINE_BYTES, aligned_bytes
from geiton.kernels.dispatch import Kernel, cpu_features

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


# SIMD vectors of LANES floats, for the loops that the compiler cannot vectorise by itself. They are
# LLVM's own vector types, so each processor gets the widest instructions that it has. Of what
# follows, only `aligned` can be called from Python.

LANES = 16
if LANES.bit_count() != 1:
    raise ValueError(f"LANES is {LANES}, and must be a power of two: `total` sums by halves.")
Vector = Any

_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)


def aligned(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Give an array that starts at a cache line: this one, or else a copy."""
    if array.flags.carray and not array.ctypes.data % LINE_BYTES:
        return array
    copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("geiton.Vector")


_VECTOR = _VectorType()
_primitive_model: Any = models.PrimitiveModel
register_model(_VectorType)(lambda manager, kind: _primitive_model(manager, kind, _FLOATS))
# Callers leave out the typing context that is the first argument of an intrinsic's definition.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _operation(signature: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a compiled function of `emit`, which takes an LLVM builder and the arguments."""

    def typed(*_: Any) -> Any:
        return signature, lambda _context, builder, _signature, args: emit(builder, *args)

    # numba reads the number of arguments off the function.
    by_count = (
        lambda _, a: typed(),
        lambda _, a, b: typed(),
        lambda _, a, b, c: typed(),
        lambda _, a, b, c, d: typed(),
    )
    return _intrinsic(by_count[len(signature.args) - 1])


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any = _FLOATS) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read LANES numbers of a contiguous float32 array, as if it were flat."""
    return _VECTOR(array, types.intp), lambda *call: call[1].load(_pointer(*call), align=4)


@_intrinsic
def load_halves(_: Any, array: Any, start: Any) -> Any:
    """Read LANES finite float16 numbers from an array of their bits: numba has no float16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if "f16c" in cpu_features():
            halves = _pointer(
                context, builder, signature, args, ir.VectorType(ir.HalfType(), LANES)
            )
            return builder.fpext(builder.load(halves, align=2), _FLOATS)
        # The processor may have no instruction for the conversion, so shift the bits into place.
        shorts = _pointer(context, builder, signature, args, ir.VectorType(ir.IntType(16), LANES))
        bits = builder.shl(builder.sext(builder.load(shorts, align=2), _INDICES), _INDICES(13))
        small = builder.bitcast(builder.and_(bits, _INDICES(0x8FFFE000 - 2**32)), _FLOATS)
        return builder.fmul(small, _FLOATS(2.0**112))

    return _VECTOR(array, types.intp), emit


@_intrinsic
def load_bytes(_: Any, array: Any, start: Any) -> Any:
    """Read LANES numbers of an int8 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bytes_ = _pointer(context, builder, signature, args, ir.VectorType(ir.IntType(8), LANES))
        return builder.sitofp(builder.load(bytes_, align=1), _FLOATS)

    return _VECTOR(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector into a contiguous float32 array, as if it were flat."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _VECTOR), emit


@_intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start bringing an item of a contiguous array into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _pointer(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, types.intp), emit


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * LANES))


def _mask(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _total(builder: Any, vector: Any) -> Any:
    half = LANES
    while half > 1:
        half //= 2
        lanes = (ir.VectorType(_INDEX, half)([*range(at, at + half)]) for at in (0, half))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, part) for part in lanes))
    return builder.extract_element(vector, _INDEX(0))


total = _operation(types.float32(_VECTOR), _total)
"""total(v): the sum of the lanes."""
splat = _operation(_VECTOR(types.float32), _splat)
"""splat(x): x in every lane."""
last = _operation(types.float32(_VECTOR), lambda b, v: b.extract_element(v, _INDEX(LANES - 1)))
"""last(v): the last lane."""
shifted = _operation(
    _VECTOR(_VECTOR, _VECTOR),
    lambda b, before, v: b.shuffle_vector(before, v, _INDICES([*range(LANES - 1, 2 * LANES - 1)])),
)
"""shifted(before, v): the last lane of `before`, and then all but the last of `v`."""
where_greater = _operation(
    _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR),
    lambda b, one, other, x, y: b.select(b.fcmp_ordered(">", one, other), x, y),
)
"""where_greater(a, b, x, y): x in the lanes where a > b, and y in the others."""
at_least = _operation(types.int64(_VECTOR, _VECTOR), _mask)
"""at_least(a, b): a bit for each lane where a >= b."""
lowest_bit = _operation(types.int64(types.int64), lambda b, bits: b.cttz(bits, ir.IntType(1)(1)))
"""lowest_bit(bits): the index of the lowest bit that is set. One must be."""
multiply_add = _operation(
    _VECTOR(_VECTOR, _VECTOR, _VECTOR),
    lambda b, x, y, z: b.fadd(b.fmul(x, y, flags=["contract"]), z, flags=["contract"]),
)
"""multiply_add(x, y, z): x * y + z, fused where the processor can."""
