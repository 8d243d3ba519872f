"""Vector primitives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from . import emit
from .declare import inline, primitive
from .emit import INT32, INT64, constant, shuffle, vector_type
from .types import REAL, Float64s, Lanes, Matrix, Real, Reals, Vector


@primitive
def lanes(builder: Any) -> int:
    """How many reals a vector holds."""
    return INT64(vector_type().count)


@primitive
def real_bytes(builder: Any) -> int:
    return INT64(REAL.get().itemsize)


@primitive
def by_dtype(builder: Any, for_float64: float, for_float32: float) -> float:
    return for_float64 if REAL.get() == np.float64 else for_float32


@primitive
def splat(builder: Any, value: Real) -> Vector:
    return emit.splat(builder, value)


def _lane_numbers() -> Any:
    kind = vector_type()
    return kind([kind.element(lane) for lane in range(kind.count)])


@primitive
def lane_numbers(builder: Any) -> Vector:
    """0, 1, 2, ..."""
    return _lane_numbers()


@primitive
def without_padding(builder: Any, vector: Vector, columns_left: int, filler: Lanes) -> Vector:
    """`filler` in the lanes from `columns_left` on."""
    limit = emit.splat(builder, builder.sitofp(columns_left, vector_type().element))
    return builder.select(builder.fcmp_ordered("<", _lane_numbers(), limit), vector, filler)


@primitive
def at(builder: Any, matrix: Matrix, row: int, column: int) -> Reals:
    """The address of an item."""
    return emit.matrix_address(builder, matrix, row, column)


@primitive
def load(builder: Any, address: Reals) -> Vector:
    return emit.load(builder, address)


@primitive
def store(builder: Any, address: Reals, vector: Lanes) -> None:
    emit.store(builder, address, vector)


@inline
def copy_reals(source: Reals, target: Reals, count: int) -> None:
    """Copy `count` reals without touching anything past the end of either side."""
    if count < lanes():
        for j in range(count):
            target[j] = source[j]
    else:
        for j in range(0, count, lanes()):
            start = min(j, count - lanes())  # the last vector overlaps the one before
            store(target + start, load(source + start))


@primitive
def store_float64s(builder: Any, address: Float64s, vector: Vector) -> None:
    emit.store(builder, address, emit.as_floats(builder, vector, np.dtype(np.float64)))


@primitive
def fma(builder: Any, a: Lanes, b: Lanes, c: Lanes) -> Vector:
    """a · b + c, fused where the CPU can."""
    return emit.fma(builder, a, b, c)


@primitive
def sqrt(builder: Any, x: Vector) -> Vector:
    return emit.lanewise(builder, "sqrt", x)


@primitive
def if_less(builder: Any, a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Vector:
    """`then` in the lanes where a < b. A NaN in a or b picks `otherwise`."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _emit_reduction(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        halves = (shuffle(builder, vector, vector, range(first, first + half)) for first in (0, half))
        vector = combine(*halves)
    return builder.extract_element(vector, INT32(0))


@primitive
def lane_sum(builder: Any, vector: Vector) -> Real:
    return _emit_reduction(builder, vector, builder.fadd)


@primitive
def lane_max(builder: Any, vector: Vector) -> Real:
    return _emit_reduction(builder, vector, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


@primitive
def nonzero_lanes(builder: Any, vector: Vector) -> int:
    """Bit i is set if lane i is not zero."""
    flags = builder.fcmp_unordered("!=", vector, constant(vector_type(), 0))
    return builder.zext(builder.bitcast(flags, ir.IntType(vector_type().count)), INT64)


@primitive
def bits_differ(builder: Any, a: Vector, b: Vector) -> bool:
    words, flags = _float_format()[0], ir.IntType(vector_type().count)
    by_lane = builder.icmp_signed("!=", builder.bitcast(a, words), builder.bitcast(b, words))
    return builder.icmp_signed("!=", builder.bitcast(by_lane, flags), flags(0))


def _float_format() -> tuple[Any, int, int]:
    """The integer vector type that holds a vector's bits, the mantissa's width and the exponent's bias."""
    info = np.finfo(REAL.get())
    return vector_type(ir.IntType(info.bits)), int(info.nmant), int(info.maxexp) - 1


@primitive
def exponent_offset(builder: Any) -> Vector:
    """A number so large that adding it rounds any n to a whole one, and leaves 2ⁿ's exponent in the lowest bits."""
    _, mantissa, bias = _float_format()
    return constant(vector_type(), 1.5 * 2.0**mantissa + bias)


@primitive
def power_of_two(builder: Any, offset_n: Vector) -> Vector:
    """2ⁿ, from n + `exponent_offset()`. One step below the normal range gives 0, and one step above it infinity."""
    bits, mantissa, _ = _float_format()
    return builder.bitcast(builder.shl(builder.bitcast(offset_n, bits), constant(bits, mantissa)), vector_type())


@primitive
def with_sign_of(builder: Any, size: Lanes, sign: Lanes) -> Vector:
    return emit.lanewise(builder, "copysign", size, sign)


@primitive
def exponent(builder: Any, x: Vector) -> Vector:
    """⌊log₂ x⌋ for positive, normal x."""
    bits, mantissa, bias = _float_format()
    biased = builder.lshr(builder.bitcast(x, bits), constant(bits, mantissa))
    large = constant(vector_type(), 2.0**mantissa)
    shifted = builder.bitcast(builder.or_(biased, builder.bitcast(large, bits)), vector_type())
    return builder.fsub(shifted, constant(vector_type(), 2.0**mantissa + bias))


def polynomial(for_float64: Sequence[float], for_float32: Sequence[float]) -> Callable[[Vector], Vector]:
    """A primitive for these coefficients, lowest power first. Estrin's scheme keeps its latency short."""

    @primitive
    def evaluate(builder: Any, x: Vector) -> Vector:
        coefficients = for_float64 if REAL.get() == np.float64 else for_float32
        terms = [constant(vector_type(), coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = [emit.fma(builder, high, x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
            terms = pairs + terms[2 * len(pairs) :]
            x = builder.fmul(x, x)
        return terms[0]

    return evaluate


@primitive
def uniform(builder: Any, stream: int, first: int) -> Vector:
    """Items first, first + 1, ... of a random stream in [0, 1): a hash, so any thread can draw any item."""

    def scramble(value: Any, number: Callable[[int], Any], rounds: Sequence[tuple[int, int]]) -> Any:
        for shift, factor in rounds:
            value = builder.mul(builder.xor(value, builder.lshr(value, number(shift))), number(factor))
        return value

    words = vector_type(INT32)
    # The constants are those of SplitMix64 and of MurmurHash3's finaliser.
    key = scramble(stream, INT64, [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)])
    items = builder.add(emit.splat(builder, builder.trunc(first, INT32)), words(list(range(words.count))))
    items = builder.mul(items, constant(words, 0x9E3779B9))
    items = builder.add(items, emit.splat(builder, builder.trunc(key, INT32)))
    items = scramble(items, lambda value: constant(words, value), [(16, 0x85EBCA6B), (13, 0xC2B2AE35)])
    top_bits = builder.sitofp(builder.lshr(items, constant(words, 8)), vector_type())
    return builder.fmul(top_bits, constant(vector_type(), 2.0**-24))


@primitive
def transpose(builder: Any, source: Reals, source_stride: int, target: Reals, target_stride: int) -> None:
    """Copy a square of lanes × lanes reals, transposed."""
    size = vector_type().count
    rows = [emit.load(builder, emit.strided(builder, source, i, source_stride)) for i in range(size)]
    # Each round swaps one bit of the row number with the same bit of the lane number.
    for bit in (1 << n for n in reversed(range(size.bit_length() - 1))):
        upper = [size + lane - bit if lane & bit else lane for lane in range(size)]
        lower = [size + lane if lane & bit else lane + bit for lane in range(size)]
        rows = [shuffle(builder, rows[i & ~bit], rows[i | bit], lower if i & bit else upper) for i in range(size)]
    for i, row in enumerate(rows):
        emit.store(builder, emit.strided(builder, target, i, target_stride), row)
