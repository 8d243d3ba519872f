"""What Python tells the kernels.

An *op* is a kernel with its arguments: a `Batch`, and then blocks of the workspace's matrices. Every matrix is
row-major, with rows padded to whole vectors. The padding of weights, biases and deltas is always zero. The padding of
activations is not (σ(0) = 0.5), and nothing may use it.

A *position* is a place in the order in which the examples are visited.
"""

from .jit.types import Float64s, Ints, Reals, Struct, struct


@struct
class Job(Struct):
    """What changes from one call to the next, while the ops stay."""

    positions: int
    order: Ints  # the example at each position; null for their own order
    losses: Float64s  # by position
    # For several epochs in one call. A schedule counts `epoch_pitch` places for each, which make whole batches.
    epoch_rows: int
    epoch_pitch: int  # 0 if places are positions
    fault: Ints  # set to 1 when an input is NaN or infinite

    # Each row's Δ is multiplied by `scale`, and by its entry in `row_scales` unless that is null.
    scale: float
    row_scales: Float64s  # by position
    averages: int  # 1 to divide it by the number of rows in the batch, too
    gradient_scale: float  # on what MBP3 and MBP4 add: 1, or minus the rate if they add into the parameters

    dropout: float
    dropout_seed: int

    zeros: Reals  # one row, as wide as any layer


@struct
class Batch(Struct):
    """The rows of one mini-batch that an op works on."""

    job: Job
    number: int  # of the mini-batch, in this call. In jacobian.py, of the first unit whose slopes are wanted.
    size: int  # of the whole mini-batch
    position: int  # of the op's first row
    first_row: int  # the same row, in the workspace's matrices
    rows: int  # fewer than the op's matrices have, in a short batch
    scratch: Reals  # this thread's
    shard: int  # in kernels/lanes: reals from the first shard's gradient to that of these rows
