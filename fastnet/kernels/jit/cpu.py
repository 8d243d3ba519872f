"""Scalar primitives: addresses, atomics, waiting and the floating-point mode."""

import sys
from collections.abc import Callable
from typing import Any, get_args

from . import emit
from .declare import primitive
from .emit import ADDRESS, BOOL, INT32, INT64, VOID
from .target import IS_ARM, IS_X86
from .types import REAL, Bytes, Float32s, Float64s, Int32s, Ints, Reals, scalar_dtype


def _reinterpret_as(pointer: Any) -> Callable[[Any], Any]:
    def reinterpret(builder: Any, address: Any) -> Any:
        return builder.bitcast(address, emit.scalar_type(scalar_dtype(get_args(pointer)[0], REAL.get())).as_pointer())

    reinterpret.__annotations__["return"] = pointer
    return primitive(reinterpret)


as_reals, as_ints, as_int32s = map(_reinterpret_as, (Reals, Ints, Int32s))
as_bytes, as_float32s, as_float64s = map(_reinterpret_as, (Bytes, Float32s, Float64s))


@primitive
def prefetch(builder: Any, address: Any) -> None:
    """Start to bring a cache line in. Any address, of any type, is safe."""
    emit.prefetch(builder, address)


@primitive
def prefetch_to_write(builder: Any, address: Reals) -> None:
    """Also take the line away from other cores, which stores would do one slow trip at a time."""
    emit.prefetch(builder, address, to_write=True)


@primitive
def lowest_bit(builder: Any, bits: int) -> int:
    """The position of the lowest set bit. There must be one."""
    return builder.cttz(bits, BOOL(1))


@primitive
def as_integer(builder: Any, address: Any) -> int:
    return builder.ptrtoint(address, INT64)


@primitive
def allow_vectorising(builder: Any) -> None:
    """Let LLVM turn this kernel's scalar loops into vector code, which it otherwise leaves as they are."""
    builder.function.attributes.discard("optsize")


@primitive
def bits_of(builder: Any, number: float) -> int:
    return builder.bitcast(number, INT64)


@primitive
def atomic_load(builder: Any, address: Ints) -> int:
    return builder.load_atomic(address, "acquire", 8)


@primitive
def atomic_store(builder: Any, address: Ints, value: int) -> None:
    builder.store_atomic(value, address, "release", 8)


@primitive
def atomic_add(builder: Any, address: Ints, amount: int) -> int:
    """Add, and return the value before."""
    return builder.atomic_rmw("add", address, amount, "acq_rel")


@primitive
def atomic_advance(builder: Any, address: Ints, expected: int) -> bool:
    """Add one if the value is `expected`, and say whether it was."""
    outcome = builder.cmpxchg(address, expected, builder.add(expected, INT64(1)), "acq_rel", "acquire")
    return builder.extract_value(outcome, 1)


@primitive
def pause(builder: Any) -> None:
    """Tell the core that this is a spin loop."""
    if IS_X86:
        emit.call(builder, "llvm.x86.sse2.pause", VOID)
    elif IS_ARM:
        emit.call(builder, "llvm.aarch64.isb", VOID, INT32(15))  # a short delay; `yield` has none


@primitive
def yield_core(builder: Any) -> None:
    emit.call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)


# Round to nearest, trap nothing and flush denormals to zero, as MXCSR or FPCR spells it.
KERNEL_FLOAT_MODE = 0x9FC0 if IS_X86 else 1 << 24


@primitive
def swap_float_mode(builder: Any, mode: int) -> int:
    """Set this thread's floating-point control register, and return what it held."""
    if IS_X86:
        slot = emit.variable(builder, INT32)
        emit.call(builder, "llvm.x86.sse.stmxcsr", VOID, builder.bitcast(slot, ADDRESS))
        before = builder.zext(builder.load(slot), INT64)
        builder.store(builder.trunc(mode, INT32), slot)
        emit.call(builder, "llvm.x86.sse.ldmxcsr", VOID, builder.bitcast(slot, ADDRESS))
        return before
    if IS_ARM:
        before = emit.call(builder, "llvm.aarch64.get.fpcr", INT64)
        emit.call(builder, "llvm.aarch64.set.fpcr", VOID, mode)
        return before
    return mode
