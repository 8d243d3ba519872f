"""Moving numbers between the padded buffers and plain arrays, and between halves of a sum."""

from collections.abc import Sequence

from .jit.cpu import bits_of, prefetch, prefetch_to_write
from .jit.declare import entry, kernel
from .jit.objects import data_of, is_plain, list_item, list_length
from .jit.simd import at, bits_differ, copy_reals, fma, lanes, load, nonzero_lanes, splat, store
from .jit.types import Float64s, Matrix, PythonObject, Reals, Struct, struct
from .job import Batch

UNCHANGED, DONE, NOT_FINITE, NOT_PLAIN = range(-1, 3)  # each outranks those before it

_AHEAD, _SOURCE_AHEAD = 16, 32  # vectors


@struct
class Slot(Struct):
    """Where a plain array is held."""

    matrix: Matrix
    dimensions: int  # of the array. A vector is held as one row.
    offset: int  # of the array, in a flat vector of all of them


@struct
class Slots(Struct):
    array_type: int
    count: int
    slots: Sequence[Slot]
    size: int  # of the flat vector
    plane: int  # reals from a slot to the same one in the next plane


@struct
class Results(Struct):
    data: Reals  # (positions, columns), not padded
    shift: Float64s  # unless they are null, a column is stored as A / factor + shift
    factor: Float64s


@kernel
def _copy(held: Matrix, shift: int, plain: Reals, inwards: bool) -> int:
    """Copy between a matrix, `shift` reals on, and a contiguous one. Only inwards can it be UNCHANGED."""
    width, last, poison, differs = held.columns, held.columns - lanes(), splat(0.0), not inwards
    source, stride, step = (plain, width, 1) if inwards else (held.data + shift, held.stride, held.step)
    target, target_stride, target_step = (held.data + shift, held.stride, held.step) if inwards else (plain, width, 1)
    for _ in range(held.rows):
        if last < 0 or held.step != 1:
            for j in range(width):
                differs = differs or bits_of(target[j * target_step]) != bits_of(source[j * step])
                target[j * target_step] = source[j * step]
                poison = fma(source[j * step], 0.0, poison)
        else:
            for j in range(0, width, lanes()):
                column = min(j, last)  # the last vector overlaps the one before
                vector = load(source + column)
                differs = differs or bits_differ(load(target + column), vector)
                if differs:
                    store(target + column, vector)
                prefetch(source + (column + _SOURCE_AHEAD * lanes()))
                poison += vector - vector
        source, target = source + stride, target + target_stride
    return NOT_FINITE if nonzero_lanes(poison) else DONE if differs else UNCHANGED


@entry()
def copy_in(slots: Slots, plane: int, arrays: PythonObject) -> int:
    """Copy a list with an array for each slot into a plane. If one is not plain, none is copied."""
    if list_length(arrays) != slots.count:
        return NOT_PLAIN
    for i in range(slots.count):
        slot, array = slots.slots[i], list_item(arrays, i)
        if not is_plain(array, slots.array_type, slot.dimensions, slot.matrix.rows, slot.matrix.columns):
            return NOT_PLAIN
    status = UNCHANGED
    for i in range(slots.count):
        status = max(status, _copy(slots.slots[i].matrix, plane * slots.plane, data_of(list_item(arrays, i)), True))
    return status


@entry()
def copy_out(slots: Slots, first_plane: int, planes: int, flat: PythonObject) -> int:
    """Copy planes into the rows of an array."""
    if not is_plain(flat, slots.array_type, 2, planes, slots.size):
        return NOT_PLAIN
    status = DONE
    for plane in range(planes):
        for i in range(slots.count):
            plain = data_of(flat) + (plane * slots.size + slots.slots[i].offset)
            status = max(status, _copy(slots.slots[i].matrix, (first_plane + plane) * slots.plane, plain, False))
    return status


@kernel
def store_rows(batch: Batch, A: Matrix, results: Results) -> None:
    for row in range(batch.rows):
        source, target = at(A, row, 0), results.data + (batch.position + row) * A.columns
        if results.factor:
            for j in range(A.columns):
                target[j] = source[j] / results.factor[j] + results.shift[j]
        else:
            copy_reals(source, target, A.columns)


@kernel
def add_half(batch: Batch, total: Matrix, second_half: Matrix) -> None:
    """Finish a sum that was cut in two."""
    for row in range(batch.rows):
        for j in range(0, total.columns, lanes()):
            prefetch_to_write(at(total, row, j + _AHEAD * lanes()))
            prefetch_to_write(at(second_half, row, j + _AHEAD * lanes()))
            total[row, j] += second_half[row, j]
