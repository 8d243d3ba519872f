"""How threads share a batch: by its rows. Each *shard* of them sums its gradient in a plane of its own.

The shards depend on the batch's shape alone, and are added in order, so any number of threads gives the same bits.
"""

from ..jit.declare import kernel
from ..jit.simd import fma, lanes
from ..jit.types import Matrix
from ..job import Batch
from ..runtime.ops import OP_SIZE, OpList, new_batch, run_op


@kernel
def sum_shards(batch: Batch, ops: OpList, shard_rows: int, block_rows: int, shards: Matrix) -> None:
    """Take the rows through the ops a block at a time. They start on a shard, and `shards` has a row for each."""
    block = new_batch()
    block.job, block.number, block.size, block.scratch = batch.job, batch.number, batch.size, batch.scratch
    for start in range(0, batch.rows, shard_rows):
        shard, stop = (batch.first_row + start) // shard_rows, min(start + shard_rows, batch.rows)
        for j in range(0, shards.columns, lanes()):
            shards[shard, j] = 0.0
        for row in range(start, stop, block_rows):
            block.position, block.rows = batch.position + row, min(block_rows, stop - row)
            block.shard = shard * shards.stride
            for i in range(ops.count):
                run_op(ops.table + i * OP_SIZE, block)


@kernel
def add_shards(batch: Batch, shard_rows: int, plane: int, first_shard: Matrix, nabla: Matrix) -> None:
    """Add a block of every shard's gradient, times the job's `gradient_scale`. The shards lie a `plane` apart."""
    end = (batch.size + shard_rows - 1) // shard_rows * plane
    for row in range(nabla.rows):
        for j in range(0, nabla.columns, lanes()):
            total = first_shard[row, j]
            for shard in range(plane, end, plane):
                total += first_shard[row, j + shard]
            nabla[row, j] = fma(batch.job.gradient_scale, total, nabla[row, j])
