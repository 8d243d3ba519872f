"""The two ends of a pass that starts from one unit, and not from a cost. The nodes do the rest.

The rows of such a pass are either many examples with the same unit, or one example with many units. `unit_step` is 0
for the first and 1 for the second, where the example's activations are matrices with a stride of 0.
"""

from .activations import Activation
from .copies import Results
from .jit.cpu import allow_vectorising
from .jit.declare import kernel
from .jit.simd import at, copy_reals, lanes, splat, transpose, without_padding
from .jit.types import Matrix
from .job import Batch
from .rows.read import Table
from .runtime.ops import OpList, new_batch, run_ops


@kernel
def for_each_unit(batch: Batch, ops: OpList, units: int, at_once: int) -> None:
    inner = new_batch()
    inner.job, inner.position, inner.scratch = batch.job, batch.position, batch.scratch
    for first in range(0, units, at_once):
        inner.number, inner.rows = first, batch.rows * min(at_once, units - first)
        run_ops(ops, inner)


@kernel
def start(batch: Batch, unit_step: int, slopes: Matrix) -> None:
    """Each row gets a 1 for its unit, and zeros for the others."""
    for row in range(batch.rows):
        for j in range(0, slopes.columns, lanes()):
            slopes[row, j] = 0.0
        at(slopes, row, batch.number + row * unit_step)[0] = 1.0


@kernel
def pick_weights(batch: Batch, unit_step: int, source: Matrix, W: Matrix, target: Matrix) -> None:
    """target = source W, where each row of the source is zero but for its unit. W may be a transpose."""
    for row in range(batch.rows if unit_step else 1):
        weights, picked = W.data + (batch.number + row) * W.stride, at(target, row, 0)
        target[row, (W.columns - 1) // lanes() * lanes()] = 0.0
        if W.step == 1:
            copy_reals(weights, picked, W.columns)
        else:
            for j in range(W.columns):
                picked[j] = weights[j * W.step]
    for row in range(batch.rows - 1, -1, -1):  # the first comes last, since the others may need it
        factor = splat(at(source, row, batch.number + row * unit_step)[0])
        for j in range(0, W.columns, lanes()):
            target[row, j] = target[row * unit_step, j] * factor


@kernel
def times_slope(batch: Batch, f: Activation, Z: Matrix, A: Matrix, delta: Matrix) -> None:
    """`step.times_slope` for one example, whose f′ serves all the rows."""
    for j in range(0, delta.columns, lanes()):
        slope = without_padding(f.slope(Z[0, j], A[0, j]), delta.columns - j, 0.0)
        for row in range(batch.rows):
            delta[row, j] *= slope


@kernel
def store(batch: Batch, unit_step: int, units: int, slopes: Matrix, results: Results) -> None:
    """Into results of shape (positions, units, columns)."""
    for row in range(batch.rows):
        position, unit = batch.position + row * (1 - unit_step), batch.number + row * unit_step
        copy_reals(at(slopes, row, 0), results.data + (position * units + unit) * slopes.columns, slopes.columns)


@kernel
def store_diagonal(batch: Batch, unit_step: int, units: int, slopes: Matrix, results: Results) -> None:
    """Only each unit's own column, into results of shape (positions, units)."""
    for row in range(batch.rows):
        position, unit = batch.position + row * (1 - unit_step), batch.number + row * unit_step
        results.data[position * units + unit] = at(slopes, row, unit)[0]


@kernel
def store_transposed(batch: Batch, unit_step: int, units: int, slopes: Matrix, results: Results) -> None:
    """Into results of shape (positions, columns, units), as a forward pass needs."""
    rows, columns = batch.rows, slopes.columns
    first = results.data + (batch.position * columns * units + batch.number)
    if unit_step and rows >= lanes() and columns >= lanes():
        for j in range(0, columns, lanes()):
            for row in range(0, rows, lanes()):
                top, left = min(row, rows - lanes()), min(j, columns - lanes())  # the last squares overlap
                transpose(at(slopes, top, left), slopes.stride, first + (left * units + top), units)
    else:
        for row in range(rows):
            source, target = at(slopes, row, 0), first + row * (1 if unit_step else columns * units)
            for j in range(columns):
                target[j * units] = source[j]


@kernel
def to_own_units(batch: Batch, outputs: int, inputs: int, X: Table, results: Results) -> None:
    """Multiply stored Jacobians by the inputs' factors, and divide them by the outputs'."""
    allow_vectorising()
    for row in range(batch.rows):
        for i in range(outputs):
            slopes, unit = results.data + ((batch.position + row) * outputs + i) * inputs, 1 / results.factor[i]
            factors = X.factor
            for j in range(inputs):
                slopes[j] = slopes[j] * (factors[j] * unit)
