"""How threads share a batch: by its rows, in *shards* that depend on the batch's shape alone.

The shards' gradients are added in pairs, then pairs of pairs, and so on, so any number of threads gives the same bits.
A thread adds up a whole branch of that tree, a *group*, so that only its total need travel to other cores.
Both kernels keep the unfinished sums on a stack, and a leaf closes a pair for each trailing 1 of its number.
"""

from ..jit.cpu import lowest_bit
from ..jit.declare import inline, kernel
from ..jit.simd import fma, lanes, load, store
from ..jit.types import Matrix
from ..job import Batch
from ..runtime.ops import OpList, new_batch, run_ops


@inline
def _pairs_closed(leaf: int, is_last: bool, waiting: int) -> int:
    return waiting if is_last else lowest_bit(leaf + 1)


@kernel
def sum_shards(batch: Batch, ops: OpList, shard_rows: int, block_rows: int, first: int, stack: Matrix) -> None:
    """Take a group's rows through the ops, a block at a time. Their gradient ends up in the stack's first row.

    The ops add into the plane of shard 0, and the stack starts at that of the group's `first` shard.
    """
    block, top = new_batch(), 0
    block.job, block.number, block.size, block.scratch = batch.job, batch.number, batch.size, batch.scratch
    for start in range(0, batch.rows, shard_rows):
        stop = min(start + shard_rows, batch.rows)
        for j in range(0, stack.columns, lanes()):
            stack[top, j] = 0.0
        for row in range(start, stop, block_rows):
            block.position, block.rows = batch.position + row, min(block_rows, stop - row)
            block.shard = (first + top) * stack.stride
            run_ops(ops, block)
        for _ in range(_pairs_closed(start // shard_rows, stop == batch.rows, top)):
            top -= 1
            for j in range(0, stack.columns, lanes()):
                stack[top, j] += stack[top + 1, j]
        top += 1


@kernel
def add_groups(batch: Batch, group_rows: int, pitch: int, first_group: Matrix, nabla: Matrix) -> None:
    """Add a block of every group's gradient, times the job's `gradient_scale`. They lie `pitch` reals apart."""
    groups, stack = (batch.size + group_rows - 1) // group_rows, batch.scratch
    for row in range(nabla.rows):
        for j in range(0, nabla.columns, lanes()):
            total, top = first_group[row, j], 0
            for group in range(1, groups):
                store(stack + top * lanes(), total)
                total, top = first_group[row, j + group * pitch], top + 1
                for _ in range(_pairs_closed(group, group == groups - 1, top)):
                    top -= 1
                    total += load(stack + top * lanes())
            nabla[row, j] = fma(batch.job.gradient_scale, total, nabla[row, j])
