"""`step.py`'s products for a narrow layer, whose few units would leave most lanes idle.

Its weights and their gradient are held transposed, as (units, inputs) with the stride of the layer below, so that
the lanes are inputs.
"""

from ..activations import Activation
from ..jit.declare import kernel
from ..jit.simd import at, fma, lane_sum, lanes, without_padding
from ..jit.types import Matrix
from ..job import Batch
from .dense import add_transpose_times, times_plus


@kernel
def forward(batch: Batch, A_below: Matrix, W_transposed: Matrix, b: Matrix, Z: Matrix) -> None:
    A, W = A_below, W_transposed
    last = (A.columns - 1) // lanes() * lanes()  # only this vector may reach into the padding
    for row in range(batch.rows):
        Z[row, 0] = 0.0
    for unit in range(Z.columns):
        for upper in range(0, batch.rows, 2):  # two sums at a time, or each FMA would wait for the one before
            lower = min(upper + 1, batch.rows - 1)
            upper_sum = without_padding(A[upper, last] * W[unit, last], A.columns - last, 0.0)
            lower_sum = without_padding(A[lower, last] * W[unit, last], A.columns - last, 0.0)
            for k in range(0, last, lanes()):
                upper_sum = fma(A[upper, k], W[unit, k], upper_sum)
                lower_sum = fma(A[lower, k], W[unit, k], lower_sum)
            at(Z, upper, unit)[0] = b.data[unit] + lane_sum(upper_sum)
            at(Z, lower, unit)[0] = b.data[unit] + lane_sum(lower_sum)


@kernel
def mbp2(
    batch: Batch, f: Activation, delta_above: Matrix, W_transposed: Matrix, Z: Matrix, A: Matrix, delta: Matrix
) -> None:
    times_plus(batch, delta_above, W_transposed, batch.job.zeros, delta)
    for row in range(batch.rows):
        for j in range(0, delta.columns, lanes()):
            delta[row, j] *= f.slope(Z[row, j], A[row, j])


@kernel
def mbp4(batch: Batch, A_below: Matrix, delta: Matrix, nabla_W_transposed: Matrix) -> None:
    nabla = nabla_W_transposed
    add_transpose_times(batch, delta, A_below, nabla)
    last = (nabla.columns - 1) // lanes() * lanes()
    for unit in range(nabla.rows):  # undo what A's padding has added
        nabla[unit, last] = without_padding(nabla[unit, last], nabla.columns - last, 0.0)
