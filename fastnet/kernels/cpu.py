"""Scalar primitives, in LLVM IR: addresses, atomics, waiting and the floating-point mode."""

import ctypes
import operator
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .compiler import primitive
from .simd import INT32, INT64, emit_call
from .target import IS_ARM, IS_X86
from .values import Float32s, Float64s, Int32s, Ints, PointerType, Reals, StructType, numba_type

_VOID, _ADDRESS = ir.VoidType(), cgutils.voidptr_t


@type_callable(operator.add)
@type_callable(operator.iadd)
def _type_offset(context: Any) -> Any:
    return lambda base, items: base(base, types.int64) if isinstance(base, PointerType) else None


@lower_builtin(operator.add, PointerType, types.int64)
@lower_builtin(operator.iadd, PointerType, types.int64)
def _offset(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@type_callable(operator.getitem)
def _type_nth_struct(context: Any) -> Any:
    return lambda first, index: first(first, types.int64) if isinstance(first, StructType) else None


@lower_builtin(operator.getitem, StructType, types.int64)
def _nth_struct(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.gep(values[0], [builder.mul(values[1], INT64(ctypes.sizeof(call.args[0].cls)))])


@type_callable(bool)
def _type_is_set(context: Any) -> Any:
    return lambda address: types.boolean if isinstance(address, PointerType) else None


@lower_builtin(bool, PointerType)
def _is_set(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return cgutils.is_not_null(builder, values[0])


def _reinterpret_as(pointer: Any) -> Callable[[Any], Any]:
    def reinterpret(builder: Any, address: Any) -> Any:
        return builder.bitcast(address, builder.context.get_value_type(numba_type(pointer)))

    reinterpret.__annotations__["return"] = pointer
    return primitive(reinterpret)


as_reals, as_float64s, as_float32s, as_ints, as_int32s = map(_reinterpret_as, (Reals, Float64s, Float32s, Ints, Int32s))


def emit_prefetch(builder: Any, address: Any, to_write: bool = False) -> None:
    keep, data = INT32(3), INT32(1)
    emit_call(builder, "llvm.prefetch.p0", _VOID, builder.bitcast(address, _ADDRESS), INT32(int(to_write)), keep, data)


@primitive
def prefetch(builder: Any, address: Any) -> None:
    """Start to bring a cache line in. Any address, of any type, is safe."""
    emit_prefetch(builder, address)


@primitive
def prefetch_to_write(builder: Any, address: Reals) -> None:
    """Also take the line away from other cores, which stores would do one slow trip at a time."""
    emit_prefetch(builder, address, to_write=True)


@primitive
def keep_loops_rolled(builder: Any) -> None:
    """For the whole kernel. Over rows of a few vectors, LLVM's unrolling costs more in set-up than it saves."""
    builder.function.attributes.add("optsize")


@primitive
def lowest_bit(builder: Any, bits: int) -> int:
    """The position of the lowest set bit. There must be one."""
    return builder.cttz(bits, cgutils.true_bit)


@primitive
def atomic_load(builder: Any, address: Ints) -> int:
    return builder.load_atomic(address, "acquire", 8)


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
        emit_call(builder, "llvm.x86.sse2.pause", _VOID)
    elif IS_ARM:
        emit_call(builder, "llvm.aarch64.isb", _VOID, INT32(15))  # a short delay; `yield` has none


@primitive
def yield_core(builder: Any) -> None:
    emit_call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)


# Round to nearest, trap nothing and flush denormals to zero, as MXCSR or FPCR spells it.
KERNEL_FLOAT_MODE = 0x9FC0 if IS_X86 else 1 << 24


@primitive
def swap_float_mode(builder: Any, mode: int) -> int:
    """Set this thread's floating-point control register, and return what it held."""
    if IS_X86:
        slot = cgutils.alloca_once(builder, INT32)
        emit_call(builder, "llvm.x86.sse.stmxcsr", _VOID, builder.bitcast(slot, _ADDRESS))
        before = builder.zext(builder.load(slot), INT64)
        builder.store(builder.trunc(mode, INT32), slot)
        emit_call(builder, "llvm.x86.sse.ldmxcsr", _VOID, builder.bitcast(slot, _ADDRESS))
        return before
    if IS_ARM:
        before = emit_call(builder, "llvm.aarch64.get.fpcr", INT64)
        emit_call(builder, "llvm.aarch64.set.fpcr", _VOID, mode)
        return before
    return mode


@primitive
def call_worker(builder: Any, worker: int, job: int, thread: int) -> None:
    """Call the kernel `(struct, int) -> None` at address `worker` with the struct at address `job`."""
    convention, arguments = builder.context.call_conv, (types.voidptr, types.int64)
    callee = builder.inttoptr(worker, convention.get_function_type(types.none, arguments).as_pointer())
    convention.call_function(builder, callee, types.none, arguments, (builder.inttoptr(job, _ADDRESS), thread))
