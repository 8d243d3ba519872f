"""Vector primitives, in LLVM IR. Lower-case `emit_` functions build IR for other primitives."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, type_callable

from .compiler import inline, primitive
from .values import REAL, Lanes, Real, Reals, Vector, VectorType

INT32, INT64 = ir.IntType(32), ir.IntType(64)


def vector_type(item: Any = None) -> Any:
    """The IR type of a vector of reals, or of as many `item`s."""
    real = ir.DoubleType() if REAL.get().bitwidth == 64 else ir.FloatType()
    return ir.VectorType(item or real, VectorType(REAL.get()).lanes)


def _constant(kind: Any, value: float) -> Any:
    return kind([kind.element(value)] * kind.count)


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(picks))(list(picks)))


def emit_call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    callee_type = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, callee_type, name), values)


def _emit_lanewise(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vector_type()
    return emit_call(builder, f"llvm.{name}.v{kind.count}f{REAL.get().bitwidth}", kind, *vectors)


def emit_splat(builder: Any, value: Any) -> Any:
    kind = vector_type(value.type)
    first = builder.insert_element(kind(ir.Undefined), value, INT32(0))
    return _shuffle(builder, first, first, [0] * kind.count)


def emit_load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type().as_pointer()), align=1)


def emit_store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _emit_lanewise(builder, "fmuladd", a, b, c)


@lower_cast(types.Number, VectorType)
def _number_as_vector(context: Any, builder: Any, number: Any, vector: VectorType, value: Any) -> Any:
    return emit_splat(builder, context.cast(builder, value, number, vector.real))


def _define_operator(operations: Sequence[Any], instruction: str) -> None:
    def type_operands(left: Any, right: Any) -> Any:
        vector = left if isinstance(left, VectorType) else right
        return vector(vector, vector) if isinstance(vector, VectorType) else None

    for operation in operations:
        type_callable(operation)(lambda context: type_operands)
        lower_builtin(operation, VectorType, VectorType)(
            lambda context, builder, call, values: getattr(builder, instruction)(*values)
        )


_define_operator([operator.add, operator.iadd], "fadd")
_define_operator([operator.sub, operator.isub], "fsub")
_define_operator([operator.mul, operator.imul], "fmul")
_define_operator([operator.truediv], "fdiv")


@primitive
def lanes(builder: Any) -> int:
    """How many reals a vector holds."""
    return INT64(vector_type().count)


@inline
def fills_rows(width: int, stride: int) -> bool:
    """Whether a block's rows lie end to end, so that one loop can take them all."""
    return width + lanes() > stride


@primitive
def real_bytes(builder: Any) -> int:
    return INT64(REAL.get().bitwidth // 8)


@primitive
def by_dtype(builder: Any, for_float64: float, for_float32: float) -> float:
    return for_float64 if REAL.get().bitwidth == 64 else for_float32


@primitive
def splat(builder: Any, value: Real) -> Vector:
    return emit_splat(builder, value)


@primitive
def lane_numbers(builder: Any) -> Vector:
    """0, 1, 2, ..."""
    kind = vector_type()
    return kind([kind.element(lane) for lane in range(kind.count)])


@primitive
def load(builder: Any, address: Reals) -> Vector:
    return emit_load(builder, address)


@primitive
def store(builder: Any, address: Reals, vector: Lanes) -> None:
    emit_store(builder, address, vector)


@primitive
def fma(builder: Any, a: Lanes, b: Lanes, c: Lanes) -> Vector:
    """a · b + c, fused where the CPU can."""
    return emit_fma(builder, a, b, c)


@primitive
def sqrt(builder: Any, x: Vector) -> Vector:
    return _emit_lanewise(builder, "sqrt", x)


@primitive
def if_less(builder: Any, a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Vector:
    """`then` in the lanes where a < b. A NaN in a or b picks `otherwise`."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _emit_reduction(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        halves = (_shuffle(builder, vector, vector, range(first, first + half)) for first in (0, half))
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
    flags = builder.fcmp_unordered("!=", vector, _constant(vector_type(), 0))
    return builder.zext(builder.bitcast(flags, ir.IntType(vector_type().count)), INT64)


def _float_format() -> tuple[Any, int, int]:
    """The integer vector type that holds a vector's bits, the mantissa's width and the exponent's bias."""
    info = np.finfo(str(REAL.get()))
    return vector_type(ir.IntType(info.bits)), int(info.nmant), int(info.maxexp) - 1


@primitive
def power_of_two(builder: Any, n: Vector) -> Vector:
    """2ⁿ for whole n. One step below the normal range gives 0, and one step above it infinity."""
    bits, mantissa, bias = _float_format()
    biased = builder.fadd(n, _constant(vector_type(), 2.0**mantissa + bias))  # lands in the lowest bits
    return builder.bitcast(builder.shl(builder.bitcast(biased, bits), _constant(bits, mantissa)), vector_type())


@primitive
def exponent(builder: Any, x: Vector) -> Vector:
    """⌊log₂ x⌋ for positive, normal x."""
    bits, mantissa, bias = _float_format()
    biased = builder.lshr(builder.bitcast(x, bits), _constant(bits, mantissa))
    large = _constant(vector_type(), 2.0**mantissa)
    shifted = builder.bitcast(builder.or_(biased, builder.bitcast(large, bits)), vector_type())
    return builder.fsub(shifted, _constant(vector_type(), 2.0**mantissa + bias))


def polynomial(for_float64: Sequence[float], for_float32: Sequence[float]) -> Callable[[Vector], Vector]:
    """A primitive for these coefficients, lowest power first. Estrin's scheme keeps its latency short."""

    @primitive
    def evaluate(builder: Any, x: Vector) -> Vector:
        coefficients = for_float64 if REAL.get().bitwidth == 64 else for_float32
        terms = [_constant(vector_type(), coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = [emit_fma(builder, high, x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
            terms = pairs + terms[2 * len(pairs) :]
            x = builder.fmul(x, x)
        return terms[0]

    return evaluate


@primitive
def uniform(builder: Any, stream: int, first: int) -> Vector:
    """Items first, first + 1, ... of a random stream in [0, 1): a hash, so any thread can draw any item."""

    def scramble(value: Any, constant: Callable[[int], Any], rounds: Sequence[tuple[int, int]]) -> Any:
        for shift, factor in rounds:
            value = builder.mul(builder.xor(value, builder.lshr(value, constant(shift))), constant(factor))
        return value

    words = vector_type(INT32)
    # The constants are those of SplitMix64 and of MurmurHash3's finaliser.
    key = scramble(stream, INT64, [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)])
    items = builder.add(emit_splat(builder, builder.trunc(first, INT32)), words(list(range(words.count))))
    items = builder.mul(items, _constant(words, 0x9E3779B9))
    items = builder.add(items, emit_splat(builder, builder.trunc(key, INT32)))
    items = scramble(items, lambda value: _constant(words, value), [(16, 0x85EBCA6B), (13, 0xC2B2AE35)])
    top_bits = builder.sitofp(builder.lshr(items, _constant(words, 8)), vector_type())
    return builder.fmul(top_bits, _constant(vector_type(), 2.0**-24))


@primitive
def transpose(builder: Any, source: Reals, source_stride: int, target: Reals, target_stride: int) -> None:
    """Copy a square of lanes × lanes reals, transposed."""
    size = vector_type().count
    rows = [emit_load(builder, builder.gep(source, [builder.mul(source_stride, INT64(i))])) for i in range(size)]
    # Each round swaps one bit of the row number with the same bit of the lane number.
    for bit in (1 << n for n in reversed(range(size.bit_length() - 1))):
        upper = [size + lane - bit if lane & bit else lane for lane in range(size)]
        lower = [size + lane if lane & bit else lane + bit for lane in range(size)]
        rows = [_shuffle(builder, rows[i & ~bit], rows[i | bit], lower if i & bit else upper) for i in range(size)]
    for i, row in enumerate(rows):
        emit_store(builder, builder.gep(target, [builder.mul(target_stride, INT64(i))]), row)
