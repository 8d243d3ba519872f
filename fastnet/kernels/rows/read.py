"""Reading the caller's rows where they lie, into a batch's padded matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..jit import emit
from ..jit.cpu import as_ints, as_reals, prefetch
from ..jit.declare import inline, kernel, primitive
from ..jit.simd import at, if_less, lane_numbers, lanes, real_bytes
from ..jit.target import CACHE_LINE
from ..jit.types import REAL, Bytes, Constant, Float64s, Int32s, Ints, Matrix, Real, Struct, Vector, struct
from ..job import Batch

# Shuffled rows come from memory, so each is asked for this many positions early.
LOOKAHEAD = 10
# How much of a dense row to ask for. The hardware follows on from there.
_PREFETCH_BYTES = 8 * CACHE_LINE


@struct
class Table(Struct):
    """The caller's inputs or targets: dense rows, CSR of reals, or an int64 label for each row."""

    data: Bytes
    width: int
    row_bytes: int
    starts: Ints  # CSR only: where each row begins in `data` and `columns`
    columns: Int32s
    shift: Float64s  # for scaled items only: a column's items are read as (item − shift) · factor
    factor: Float64s


@dataclass(frozen=True)
class Items(Constant):
    """The type of a dense table's items, and whether they are scaled as they are read."""

    dtype: np.dtype
    are_scaled: bool = False

    @property
    def key(self) -> str:
        return self.dtype.name + "_scaled" * self.are_scaled

    @property
    def size(self) -> int:
        return self.dtype.itemsize


ITEMS = {dtype: Items(dtype) for dtype in map(np.dtype, (np.float64, np.float32, np.uint8))}


def _load_as_reals(builder: Any, items: Items, row: Any, column: Any, shift: Any, factor: Any, shape: Any) -> Any:
    """Scaling is done in float64, so that a large offset is gone before float32 rounds what is left."""
    address = emit.strided(builder, row, column, items.size)
    stored, exact = emit.load(builder, address, shape(emit.scalar_type(items.dtype))), np.dtype(np.float64)
    if not items.are_scaled:
        return emit.as_floats(builder, stored, REAL.get())
    shift, factor = (
        emit.load(builder, builder.gep(each, [column]), shape(emit.scalar_type(exact))) for each in (shift, factor)
    )
    scaled = builder.fmul(builder.fsub(emit.as_floats(builder, stored, exact), shift), factor)
    return emit.as_floats(builder, scaled, REAL.get())


@primitive
def vector_at(builder: Any, items: Items, row: Bytes, column: int, shift: Float64s, factor: Float64s) -> Vector:
    return _load_as_reals(builder, items, row, column, shift, factor, emit.vector_type)


@primitive
def item_at(builder: Any, items: Items, row: Bytes, column: int, shift: Float64s, factor: Float64s) -> Real:
    return _load_as_reals(builder, items, row, column, shift, factor, lambda scalar: scalar)


@inline
def example_at(batch: Batch, row: int) -> int:
    """The table's row for a row of the op. Past the end, as when looking ahead, the last one."""
    job, position = batch.job, batch.position + row
    if position >= job.positions:
        position = job.positions - 1
    return job.order[position] if job.order else position


@kernel
def read_dense(batch: Batch, items: Items, table: Table, first_column: int, A: Matrix) -> None:
    width, start = A.columns, table.data + first_column * items.size
    shift, factor = table.shift + first_column, table.factor + first_column
    # Narrow rows are read too quickly to ask for them any later, and in the next batch they are this thread's again.
    ahead = max(batch.size, LOOKAHEAD) if table.row_bytes <= _PREFETCH_BYTES else LOOKAHEAD
    last_byte = min(width * items.size, _PREFETCH_BYTES) - 1
    for row in range(batch.rows):
        soon = start + example_at(batch, row + ahead) * table.row_bytes
        for byte in range(0, last_byte, CACHE_LINE):
            prefetch(soon + byte)
        prefetch(soon + last_byte)
        x = start + example_at(batch, row) * table.row_bytes
        if width < lanes():
            for j in range(width):
                at(A, row, j)[0] = item_at(items, x, j, shift, factor)
        else:
            for j in range(0, width, lanes()):
                column = min(j, width - lanes())  # the last vector overlaps the one before
                A[row, column] = vector_at(items, x, column, shift, factor)


@kernel
def aim(batch: Batch, table: Table, A: Matrix) -> None:
    """Make A the batch's rows where they lie. They are reals in their own order, and have no padding."""
    A.data, A.stride = as_reals(table.data + batch.position * table.row_bytes), table.row_bytes // real_bytes()


@kernel
def read_csr(batch: Batch, table: Table, first_column: int, A: Matrix) -> None:
    for row in range(batch.rows):
        for j in range(0, A.columns, lanes()):
            A[row, j] = 0.0
        example = example_at(batch, row)
        for item in range(table.starts[example], table.starts[example + 1]):
            if 0 <= table.columns[item] - first_column < A.columns:
                at(A, row, table.columns[item] - first_column)[0] = as_reals(table.data)[item]


@kernel
def read_labels(batch: Batch, table: Table, first_column: int, Y: Matrix) -> None:
    """As one-hot rows."""
    labels = as_ints(table.data)
    for row in range(batch.rows):
        prefetch(labels + example_at(batch, row + max(batch.size, LOOKAHEAD)))
        label = labels[example_at(batch, row)] - first_column
        for j in range(0, Y.columns, lanes()):
            distance = lane_numbers() - (label - j)
            Y[row, j] = if_less(distance * distance, 1.0, 1.0, 0.0)
