"""SIMD vectors of LANES floats, for the loops that the compiler cannot vectorise by itself.

They are LLVM's own vector types, so each processor gets the widest instructions that it has.
Nothing here can be called from Python.
"""

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from geiton.kernels.dispatch import cpu_features

LANES = 16
if LANES.bit_count() != 1:
    raise ValueError(f"LANES is {LANES}, and must be a power of two: lanes are joined by halves.")
Vector = Any

_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("geiton.Vector")


_VECTOR = _VectorType()
_primitive_model: Any = models.PrimitiveModel
register_model(_VectorType)(lambda manager, kind: _primitive_model(manager, kind, _FLOATS))
# Callers leave out the typing context that is the first argument of an intrinsic's definition.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_loops: Any = cgutils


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


def _at(builder: Any, data: Any, start: Any, kind: Any = _FLOATS) -> Any:
    return builder.bitcast(builder.gep(data, [start]), kind.as_pointer())


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any = _FLOATS) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return _at(builder, data, args[1], kind)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read LANES numbers of a contiguous array, as if it were flat.

    They may be float32, int8, or the bits of finite float16 as uint16: numba has no float16.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(context.get_data_type(array.dtype), LANES)
        pointer = _pointer(context, builder, signature, args, lanes)
        values = builder.load(pointer, align=array.dtype.bitwidth // 8)
        if array.dtype == types.float32:
            return values
        if array.dtype == types.int8:
            return builder.sitofp(values, _FLOATS)
        if not cpu_features().isdisjoint(["f16c", "neon"]):
            halves = builder.bitcast(values, ir.VectorType(ir.HalfType(), LANES))
            return builder.fpext(halves, _FLOATS)
        # The processor has no instruction for the conversion, so shift the bits into place.
        bits = builder.shl(builder.sext(values, _INDICES), _INDICES(13))
        small = builder.bitcast(builder.and_(bits, _INDICES(0x8FFFE000 - 2**32)), _FLOATS)
        return builder.fmul(small, _FLOATS(2.0**112))

    is_known = array.dtype in (types.float32, types.int8, types.uint16)
    return (_VECTOR(array, types.intp), emit) if is_known else None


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


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _least(builder: Any, vector: Any) -> Any:
    half = LANES
    while half > 1:
        half //= 2
        lanes = (ir.VectorType(_INDEX, half)([*range(at, at + half)]) for at in (0, half))
        vector = _minimum(builder, *(builder.shuffle_vector(vector, vector, own) for own in lanes))
    return builder.extract_element(vector, _INDEX(0))


def _pair_sums(builder: Any, a: Any, b: Any) -> Any:
    lanes = (_INDICES([*range(first, 2 * LANES, 2)]) for first in (0, 1))
    return builder.fadd(*(builder.shuffle_vector(a, b, own) for own in lanes))


def _multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=["contract"]), z, flags=["contract"])


def _exp(builder: Any, x: Any) -> Any:
    """2 ** (whole + rest), where the power of the rest is its Taylor series."""
    power = builder.fmul(x, _FLOATS(1 / math.log(2)))
    whole = builder.fptosi(builder.fsub(power, _FLOATS(0.5)), _INDICES)
    rest = builder.fsub(power, builder.sitofp(whole, _FLOATS))
    terms = (_FLOATS(math.log(2) ** n / math.factorial(n)) for n in range(7, -1, -1))
    series = reduce(lambda sums, term: _multiply_add(builder, sums, rest, term), terms)
    bits = builder.shl(builder.add(whole, _INDICES(127)), _INDICES(23))
    return builder.fmul(series, builder.bitcast(bits, _FLOATS))


_OF_TWO = _VECTOR(_VECTOR, _VECTOR)
add = _operation(_OF_TWO, ir.IRBuilder.fadd)
subtract = _operation(_OF_TWO, ir.IRBuilder.fsub)
multiply = _operation(_OF_TWO, ir.IRBuilder.fmul)
divide = _operation(_OF_TWO, ir.IRBuilder.fdiv)
minimum = _operation(_OF_TWO, _minimum)
maximum = _operation(_OF_TWO, _maximum)
multiply_add = _operation(_VECTOR(_VECTOR, _VECTOR, _VECTOR), _multiply_add)
"""multiply_add(x, y, z): x * y + z, fused where the processor can."""
exp = _operation(_VECTOR(_VECTOR), _exp)
"""exp(v), for lanes from -80 to 0."""
pair_sums = _operation(_OF_TWO, _pair_sums)
"""pair_sums(a, b): the sums of neighbouring lanes, first those of `a` and then those of `b`."""
least = _operation(types.float32(_VECTOR), _least)
"""least(v): the smallest lane."""
splat = _operation(_VECTOR(types.float32), _splat)
"""splat(x): x in every lane."""
shifted = _operation(
    _OF_TWO,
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
lowest_bit = _operation(types.int64(types.int64), lambda b, bits: b.cttz(bits, ir.IntType(1)(0)))
"""lowest_bit(bits): the index of the lowest bit that is set, or 64."""


def _affine(wide: tuple[int, int], narrow: tuple[int, int]) -> Callable[..., Any]:
    """Make a matrix product that keeps a block of (rows, vectors) sums in registers.

    The block is `wide` if there are 32 registers of a whole vector each, and else `narrow`. One
    that would pass an edge repeats the last row or vector, so every sum is made in the same way.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        height, vectors = wide if "avx512f" in cpu_features() else narrow
        arrays = zip(signature.args[:4], args, strict=False)
        values, matrix, bias, out = (context.make_array(t)(context, builder, a) for t, a in arrays)
        (count, depth), (_, width), (_, stride) = (
            _loops.unpack_tuple(builder, each.shape) for each in (values, matrix, out)
        )
        number, block = count.type, list(product(range(height), range(vectors)))
        sums = {place: _loops.alloca_once(builder, _FLOATS) for place in block}

        def starts(first: Any, size: int, step: int, end: Any) -> list[Any]:
            last = builder.sub(end, number(step))
            found = (builder.add(first, number(n * step)) for n in range(size))
            return [builder.select(builder.icmp_signed("<", n, last), n, last) for n in found]

        def row_of(array: Any, row: Any, length: Any) -> Any:
            return builder.gep(array.data, [builder.mul(row, length)])

        with _loops.for_range_slice(builder, number(0), width, number(vectors * LANES)) as (c, _):
            columns = starts(c, vectors, LANES, width)
            with _loops.for_range_slice(builder, number(0), count, number(height)) as (r, _):
                rows = starts(r, height, 1, count)
                inputs = [row_of(values, row, depth) for row in rows]
                for i, j in block:
                    builder.store(
                        builder.load(_at(builder, bias.data, columns[j]), align=4), sums[i, j]
                    )
                with _loops.for_range(builder, depth) as loop:
                    own = row_of(matrix, loop.index, width)
                    weights = [builder.load(_at(builder, own, at), align=4) for at in columns]
                    for i, j in block:
                        x = _splat(builder, builder.load(builder.gep(inputs[i], [loop.index])))
                        total = _multiply_add(builder, x, weights[j], builder.load(sums[i, j]))
                        builder.store(total, sums[i, j])
                for i, j in block:
                    into = _at(
                        builder, row_of(out, rows[i], stride), builder.add(args[4], columns[j])
                    )
                    builder.store(builder.load(sums[i, j]), into, align=4)

    def typed(_: Any, values: Any, matrix: Any, bias: Any, out: Any, first: Any) -> Any:
        arrays = values, matrix, bias, out
        fits = all(each.layout == "C" and each.dtype == types.float32 for each in arrays)
        return (types.void(*arrays, types.intp), emit) if fits else None

    return _intrinsic(typed)


affine_rows = _affine(wide=(8, 2), narrow=(6, 1))
"""affine_rows(values, matrix, bias, out, first): write `values @ matrix + bias` into the columns of
`out` from `first` on. The arrays are contiguous, and the matrix has at least LANES columns."""
affine_row = _affine(wide=(1, 9), narrow=(1, 5))
"""The same, for values that are one row."""
