"""The two ends of a pass that starts from one unit, and not from a cost. The nodes do the rest.

The rows of such a pass are either many examples with the same unit, or one example with many units. `unit_step` is 0
for the first and 1 for the second, where the example's activations are matrices with a stride of 0.
"""

from .activations import Activation
from .copies import Results
from .jit.declare import kernel
from .jit.simd import at, lanes, without_padding
from .jit.types import Matrix
from .job import Batch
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
def times_slope(batch: Batch, f: Activation, Z: Matrix, A: Matrix, delta: Matrix) -> None:
    """`step.times_slope` for one example, whose f′ serves all the rows."""
    for j in range(0, delta.columns, lanes()):
        slope = without_padding(f.slope(Z[0, j], A[0, j]), delta.columns - j, 0.0)
        for row in range(batch.rows):
            delta[row, j] *= slope


@kernel
def store(batch: Batch, unit_step: int, units: int, is_forward: int, slopes: Matrix, results: Results) -> None:
    """Into results of shape (positions, units, columns), or (positions, columns, units) for a forward pass."""
    unit_pitch, column_pitch = (1, units) if is_forward else (slopes.columns, 1)
    for row in range(batch.rows):
        position, unit = batch.position + row * (1 - unit_step), batch.number + row * unit_step
        source, target = at(slopes, row, 0), results.data + (position * units * slopes.columns + unit * unit_pitch)
        for j in range(slopes.columns):
            target[j * column_pitch] = source[j]
