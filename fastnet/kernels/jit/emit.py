"""Building blocks for the bodies of primitives, in LLVM IR."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, get_args, get_origin

import numpy as np
from llvmlite import ir

from .target import VECTOR_BYTES
from .types import ONE_LANE, REAL, REGISTERS, Matrix, Pointer, Struct, hints_of, scalar_dtype

BOOL, INT8, INT32, INT64 = map(ir.IntType, (1, 8, 32, 64))
VOID, ADDRESS = ir.VoidType(), INT8.as_pointer()


def scalar_type(dtype: np.dtype) -> Any:
    if dtype.kind == "f":
        return ir.DoubleType() if dtype.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * dtype.itemsize)


def vector_type(item: Any = None) -> Any:
    """The type of a vector of reals, or of as many `item`s."""
    item = item or scalar_type(REAL.get())
    return item if ONE_LANE.get() else ir.VectorType(item, REGISTERS.get() * VECTOR_BYTES // REAL.get().itemsize)


def constant(kind: Any, value: float) -> Any:
    return kind(value) if ONE_LANE.get() else kind([kind.element(value)] * kind.count)


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(picks))(list(picks)))


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic or a C function."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, kind, name), values)


def lanewise(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vector_type()
    count = "" if ONE_LANE.get() else f"v{kind.count}"
    return call(builder, f"llvm.{name}.{count}f{8 * REAL.get().itemsize}", kind, *vectors)


def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return lanewise(builder, "fmuladd", a, b, c)


def either(builder: Any, first: Any, second: Any) -> Any:
    """The bits that are set in either of two vectors."""
    bits = vector_type(ir.IntType(8 * REAL.get().itemsize))
    return builder.bitcast(builder.or_(builder.bitcast(first, bits), builder.bitcast(second, bits)), first.type)


def as_floats(builder: Any, value: Any, dtype: np.dtype) -> Any:
    """Convert a byte or a float, or a vector of them."""
    is_vector = isinstance(value.type, ir.VectorType)
    item, target = value.type.element if is_vector else value.type, scalar_type(dtype)
    convert = builder.uitofp if item == INT8 else builder.fpext if item == ir.FloatType() else builder.fptrunc
    return convert(value, vector_type(target) if is_vector else target)


def opaque(builder: Any, value: Any) -> Any:
    """The same integer, in a register of its own and from here on: LLVM cannot see through it, or move it."""
    # The text must stay empty: Numba does not load LLVM's assembly parser.
    return builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [value], True)


def splat(builder: Any, value: Any) -> Any:
    kind = vector_type(value.type)
    first = builder.insert_element(kind(ir.Undefined), value, INT32(0))
    return shuffle(builder, first, first, [0] * kind.count)


def strided(builder: Any, base: Any, index: Any, stride: Any) -> Any:
    """The address `index` times `stride` items on. Each is an IR value or a Python integer."""
    index, stride = (INT64(each) if isinstance(each, int) else each for each in (index, stride))
    return builder.gep(base, [builder.mul(index, stride)])


def side_by_side(builder: Any, start: Any, width: int) -> list[Any]:
    """The addresses of `width` vectors of reals."""
    return [builder.gep(start, [INT64(i * vector_type().count)]) for i in range(width)]


def load(builder: Any, address: Any, kind: Any = None) -> Any:
    """A vector of reals, or a value of another `kind`, from any address."""
    return builder.load(builder.bitcast(address, (kind or vector_type()).as_pointer()), align=1)


def store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def prefetch(builder: Any, address: Any, to_write: bool = False) -> None:
    keep, data = INT32(3), INT32(1)
    call(builder, "llvm.prefetch.p0", VOID, builder.bitcast(address, ADDRESS), INT32(int(to_write)), keep, data)


def variable(builder: Any, kind: Any) -> Any:
    """The address of room on the stack."""
    top = ir.IRBuilder(builder.function.entry_basic_block)
    top.position_at_start(top.block)
    address = top.alloca(kind)
    builder.position_at_end(builder.block)  # if that is the entry block, its end has moved
    return address


def field_address(builder: Any, cls: type[Struct], struct: Any, name: str) -> Any:
    hint = hints_of(cls)[name]
    if get_origin(hint) is Pointer:
        kind = scalar_type(scalar_dtype(get_args(hint)[0], REAL.get())).as_pointer()
    else:
        kind = {int: INT64, float: ir.DoubleType()}.get(hint, ADDRESS)
    return builder.bitcast(builder.gep(struct, [INT64(getattr(cls, name).offset)]), kind.as_pointer())


def field(builder: Any, cls: type[Struct], struct: Any, name: str) -> Any:
    value = builder.load(field_address(builder, cls, struct, name))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it may leave a loop that stores
    return value


def matrix_address(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    data, stride = (field(builder, Matrix, matrix, name) for name in ("data", "stride"))
    return builder.gep(builder.gep(data, [builder.mul(row, stride)]), [column])


def switch(builder: Any, selector: Any, cases: Iterable[int], emit_case: Callable[[int], None]) -> None:
    done = builder.append_basic_block()
    table = builder.switch(selector, done)
    for case in cases:
        builder.position_at_end(builder.append_basic_block())
        table.add_case(case, builder.block)
        emit_case(case)
        builder.branch(done)
    builder.position_at_end(done)


@contextmanager
def hot_loop(builder: Any, count: Any) -> Iterator[Any]:
    """A loop that LLVM aligns but leaves rolled: unrolled, it spills registers and mispredicts its remainders."""
    builder.function.attributes.discard("optsize")
    before, (test, body, done) = builder.block, (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(INT64)
    index.add_incoming(INT64(0), before)
    builder.cbranch(builder.icmp_signed("<", index, count), body, done)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, INT64(1), flags=["nsw"]), builder.block)
    options = [builder.module.add_metadata(["llvm.loop.unroll.disable"])]
    identity = ir.MDValue(builder.module, [], name=str(len(builder.module.metadata)))
    identity.operands = (identity, *options)
    builder.branch(test).set_metadata("llvm.loop", identity)
    builder.position_at_end(done)


def call_kernel(builder: Any, address: Any, *arguments: Any) -> None:
    """Call a kernel that returns nothing, in Numba's convention. It ignores arguments beyond its own."""
    result, exception = variable(builder, ADDRESS), variable(builder, ADDRESS)
    values = [result, exception, *arguments]
    kind = ir.FunctionType(INT32, [value.type for value in values])
    builder.call(builder.inttoptr(address, kind.as_pointer()), values)
