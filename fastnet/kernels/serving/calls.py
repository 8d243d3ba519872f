"""Running a list of ops on the caller's arrays: from Python, and from the caller's own compiled code."""

from collections.abc import Sequence

from ..copies import DONE, NOT_FINITE, NOT_PLAIN, Results
from ..jit.cpu import KERNEL_FLOAT_MODE, as_bytes, as_integer, atomic_advance, atomic_store, swap_float_mode, yield_core
from ..jit.declare import entry, inline, kernel
from ..jit.objects import address_in, data_of, is_plain, list_item, list_length
from ..jit.simd import real_bytes
from ..jit.types import Ints, PythonObject, Reals, Struct, struct
from ..job import Job
from ..rows.read import Table
from ..runtime.ops import OpList, new_batch, run_ops

_STACK_BITS = 23  # threads' stacks lie about 8 MB apart


@struct
class Binding(Struct):
    """A pointer that the ops use, and the shape of the array that it must be aimed at."""

    pointer: Ints
    dimensions: int  # 0 for an array that needs no check
    rows: int
    columns: int


@struct
class Member(Struct):
    """What one network's ops read and write."""

    X: Table
    count: int
    arrays: Sequence[Binding]
    results: Sequence[Binding]  # each with the reals of one row as its `columns`


@struct
class Routine(Struct):
    job: Job
    ops: OpList
    scratch: Reals
    array_type: int
    members: Sequence[Member]


@inline
def _bind(member: Member, arrays: PythonObject, array_type: int) -> bool:
    if list_length(arrays) != member.count:
        return False
    for i in range(member.count):
        binding, array = member.arrays[i], list_item(arrays, i)
        if binding.dimensions and not is_plain(array, array_type, binding.dimensions, binding.rows, binding.columns):
            return False
        binding.pointer[0] = address_in(array)
    return True


@entry()
def run(
    routine: Routine, arrays: PythonObject, X: PythonObject, row_bytes: int, rows: int, chunk: int,
    results: PythonObject,
) -> int:  # fmt: skip
    """Take X through the ops, `chunk` rows at a time. With a `chunk` of 0, only aim them, for threads to run.

    `arrays` has a list for each member. Each of the contiguous `results` gets a block from one member after another.
    """
    for i in range(list_length(arrays)):
        member = routine.members[i]
        if not _bind(member, list_item(arrays, i), routine.array_type):
            return NOT_PLAIN
        member.X.data, member.X.row_bytes = as_bytes(data_of(X)), row_bytes
        for j in range(list_length(results)):
            result = member.results[j]
            result.pointer[0] = address_in(list_item(results, j)) + i * rows * result.columns * real_bytes()
    mode, job, batch, position = swap_float_mode(KERNEL_FLOAT_MODE), routine.job, new_batch(), 0
    job.positions, job.fault[0] = rows, 0
    batch.job, batch.size, batch.scratch = job, chunk, routine.scratch
    while chunk and position < rows:
        batch.position, batch.rows = position, min(chunk, rows - position)
        run_ops(routine.ops, batch)
        position += chunk
    swap_float_mode(mode)
    return NOT_FINITE if job.fault[0] else DONE


@struct
class RowRoutine(Struct):
    """Ops for one row, with buffers that serve one thread at a time."""

    is_claimed: Ints
    job: Job
    ops: OpList
    scratch: Reals
    X: Table
    outputs: Results
    slopes: Results


@kernel
def run_row(routines: Sequence[RowRoutine], count: int, x: Reals, outputs: Reals, slopes: Reals) -> None:
    """On any thread. `count` is a power of 2, and each thread first tries a routine that others seldom want."""
    batch = new_batch()
    index = as_integer(batch) >> _STACK_BITS
    while not atomic_advance(routines[index & (count - 1)].is_claimed, 0):
        index += 1
        if index & (count - 1) == 0:
            yield_core()
    routine, mode = routines[index & (count - 1)], swap_float_mode(KERNEL_FLOAT_MODE)
    routine.X.data, routine.outputs.data, routine.slopes.data = as_bytes(x), outputs, slopes
    batch.job, batch.scratch, batch.position, batch.size, batch.rows = routine.job, routine.scratch, 0, 1, 1
    run_ops(routine.ops, batch)
    swap_float_mode(mode)
    atomic_store(routine.is_claimed, 0)
