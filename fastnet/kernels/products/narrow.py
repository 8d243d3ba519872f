"""`step.py`'s products for weights that are held transposed, so that a vector's lanes are inputs.

That suits a narrow layer, whose few units would leave most lanes idle. W is still given as (inputs, units), and its
`step` is the stride of the layer below. `step.mbp2` serves as it is.
"""

from ..jit.declare import kernel
from ..jit.simd import at, fma, lane_sum, lanes, load, store, without_padding
from ..jit.types import Matrix
from ..job import Batch
from .dense import multiply


@kernel
def forward(batch: Batch, A: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    last = (A.columns - 1) // lanes() * lanes()  # only this vector may reach into the padding
    for row in range(batch.rows):
        Z[row, 0] = 0.0
    for unit in range(Z.columns):
        w = W.data + unit * W.step
        for upper in range(0, batch.rows, 2):  # two sums at a time, or each FMA would wait for the one before
            lower = min(upper + 1, batch.rows - 1)
            upper_sum = without_padding(A[upper, last] * load(w + last), A.columns - last, 0.0)
            lower_sum = without_padding(A[lower, last] * load(w + last), A.columns - last, 0.0)
            for k in range(0, last, lanes()):
                upper_sum = fma(A[upper, k], load(w + k), upper_sum)
                lower_sum = fma(A[lower, k], load(w + k), lower_sum)
            at(Z, upper, unit)[0] = b.data[unit] + lane_sum(upper_sum)
            at(Z, lower, unit)[0] = b.data[unit] + lane_sum(lower_sum)


@kernel
def mbp4(batch: Batch, A_below: Matrix, delta: Matrix, nabla: Matrix) -> None:
    multiply(
        nabla.columns, nabla.rows, batch.rows, batch.job.gradient_scale, delta.data, 1, delta.stride,
        A_below.data, A_below.stride, 1, nabla.data, nabla.step, nabla.data, nabla.step, batch.scratch,
    )  # fmt: skip
    last = (nabla.rows - 1) // lanes() * lanes()
    for unit in range(nabla.columns):  # undo what A's padding has added
        end = nabla.data + (unit * nabla.step + last)
        store(end, without_padding(load(end), nabla.rows - last, 0.0))
