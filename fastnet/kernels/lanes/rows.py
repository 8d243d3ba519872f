"""Moving the caller's rows into a block, and its outputs out."""

from typing import Any

import numpy as np
from llvmlite import ir

from ..copies import Results
from ..jit import emit
from ..jit.cpu import as_ints, as_reals, prefetch
from ..jit.declare import inline, kernel, primitive
from ..jit.emit import INT32, INT64, hot_loop
from ..jit.simd import at, lanes, nonzero_lanes, splat
from ..jit.types import REAL, Bytes, Float64s, Ints, Matrix, Reals, Vector
from ..job import Batch
from ..rows.read import Items, Table, example_at
from .step import strips_of
from .tile import strip_rows

_CACHED_BYTES = 2**18  # a larger table's shuffled rows are asked for a block early


@inline
def _item(M: Matrix, row: int) -> Reals:
    """The address of a row's first unit. The next is `strip_rows()` further on."""
    return at(M, row // strip_rows(), row & (strip_rows() - 1))


@primitive
def _gather(
    builder: Any, items: Items, data: Bytes, row_bytes: int, examples: Ints, width: int,
    shift: Float64s, factor: Float64s, target: Reals, step: int, poison: Vector,
) -> Vector:  # fmt: skip
    """Store a vector for each column of some examples, `step` reals apart. `poison` gains NaN for one not finite."""
    kind, flags = emit.vector_type(emit.scalar_type(items.dtype)), emit.variable(builder, emit.vector_type())
    numbers = (builder.load(builder.gep(examples, [INT64(lane)])) for lane in range(kind.count))
    rows = [builder.bitcast(builder.gep(data, [builder.mul(n, row_bytes)]), kind.element.as_pointer()) for n in numbers]
    builder.store(poison, flags)
    with hot_loop(builder, width) as column:
        vector = kind(ir.Undefined)
        for lane, row in enumerate(rows):
            vector = builder.insert_element(vector, builder.load(builder.gep(row, [column])), INT32(lane))
        if items.are_scaled:
            by, times = (emit.splat(builder, builder.load(builder.gep(each, [column]))) for each in (shift, factor))
            vector = builder.fmul(builder.fsub(emit.as_floats(builder, vector, np.dtype(np.float64)), by), times)
        vector = emit.as_floats(builder, vector, REAL.get())
        emit.store(builder, builder.gep(target, [builder.mul(column, step)]), vector)
        builder.store(emit.either(builder, builder.load(flags), builder.fsub(vector, vector)), flags)
    return builder.load(flags)


@kernel
def read_dense(batch: Batch, items: Items, table: Table, first_column: int, A: Matrix) -> None:
    """Whole rows, so `first_column` is 0. It is a fault if an item is not finite."""
    job, padded, poison = batch.job, strips_of(batch) * strip_rows(), splat(0.0)
    examples = job.order + batch.position
    if not job.order or batch.rows < padded:
        examples = as_ints(batch.scratch)
        for row in range(padded):
            examples[row] = example_at(batch, min(row, batch.rows - 1))
    if job.order and job.positions * table.row_bytes > _CACHED_BYTES and examples[1] != examples[0] + 1:
        for position in range(batch.position + batch.rows, min(batch.position + 2 * batch.rows, job.positions)):
            prefetch(table.data + job.order[position] * table.row_bytes)
            prefetch(table.data + ((job.order[position] + 1) * table.row_bytes - 1))
    for row in range(0, padded, lanes()):
        poison = _gather(
            items, table.data, table.row_bytes, examples + row, table.width,
            table.shift, table.factor, _item(A, row), strip_rows(), poison,
        )  # fmt: skip
    if nonzero_lanes(poison):
        job.fault[0] = 1


@inline
def _clear(batch: Batch, M: Matrix) -> None:
    for i in range(0, strips_of(batch) * M.columns, lanes()):
        M[0, i] = 0.0


@kernel
def read_csr(batch: Batch, table: Table, first_column: int, A: Matrix) -> None:
    _clear(batch, A)
    for row in range(strips_of(batch) * strip_rows()):
        example = example_at(batch, min(row, batch.rows - 1))
        for item in range(table.starts[example], table.starts[example + 1]):
            _item(A, row)[table.columns[item] * strip_rows()] = as_reals(table.data)[item]


@kernel
def read_labels(batch: Batch, table: Table, first_column: int, Y: Matrix) -> None:
    """As one-hot rows."""
    _clear(batch, Y)
    for row in range(batch.rows):
        _item(Y, row)[as_ints(table.data)[example_at(batch, row)] * strip_rows()] = 1.0


@kernel
def store_rows(batch: Batch, A: Matrix, results: Results) -> None:
    units = A.columns // strip_rows()
    for first in range(0, batch.rows, strip_rows()):
        source, target = _item(A, first), results.data + (batch.position + first) * units
        for j in range(units):
            for row in range(min(strip_rows(), batch.rows - first)):
                target[row * units + j] = source[j * strip_rows() + row]
