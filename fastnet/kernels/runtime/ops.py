"""An op in memory: a row of integers with its kernel's address, its rows of the batch, and its arguments."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir

from ..jit import emit
from ..jit.declare import inline, primitive
from ..jit.emit import ADDRESS, INT64
from ..jit.types import Ints, Struct, struct
from ..job import Batch

KERNEL, FIRST_ROW, ROW_STOP, ARGUMENTS = range(4)
MOST_ARGUMENTS = 8  # after the batch. Each is an integer or an address.
OP_SIZE = ARGUMENTS + MOST_ARGUMENTS

AnyStruct = TypeVar("AnyStruct", bound=Struct)


class Op(NamedTuple):
    """In Python: a call of a kernel on some rows of a batch. A NumPy view stands for a `Matrix`."""

    kernel: Callable[..., None]
    rows: slice
    arguments: tuple[Any, ...]  # after the batch


@struct
class OpList(Struct):
    """Ops that another op runs. In Python, they are a list among its arguments."""

    count: int
    table: Ints


def new_struct(cls: type[AnyStruct]) -> Callable[[], AnyStruct]:
    """A primitive that makes room for one on the stack. Only the kernels that it is passed to may read it."""

    def new(builder: Any) -> Any:
        return builder.bitcast(emit.variable(builder, ir.ArrayType(INT64, ctypes.sizeof(cls) // 8)), ADDRESS)

    new.__annotations__["return"] = cls
    return primitive(new)


new_batch = new_struct(Batch)


@primitive
def run_op(builder: Any, op: Ints, batch: Batch) -> None:
    kernel, *arguments = (builder.load(builder.gep(op, [INT64(i)])) for i in (KERNEL, *range(ARGUMENTS, OP_SIZE)))
    emit.call_kernel(builder, kernel, batch, *arguments)


@inline
def run_ops(ops: OpList, batch: Batch) -> None:
    """Each on all the batch's rows."""
    for i in range(ops.count):
        run_op(ops.table + i * OP_SIZE, batch)
