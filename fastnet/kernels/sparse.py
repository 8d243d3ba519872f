"""The first layer's products over each row's nonzeros.

Both go through the weights one block at a time: a slice of inputs by a strip of columns, sized to stay in
L1 while all the batch's rows pass over it.
"""

from .compiler import inline, kernel
from .cpu import prefetch
from .job import Job, Op
from .simd import lanes, real_bytes
from .tables import LOOKAHEAD, row_at
from .target import CACHE_LINE, STRIP_VECTORS
from .tile import gather_strip, scatter_strip
from .values import Ints, Reals


@inline
def _strip_width(vectors_left: int) -> int:
    """What is left over is shared between the last two strips, since a narrow one wastes its pass."""
    if vectors_left <= STRIP_VECTORS:
        return vectors_left
    return STRIP_VECTORS if vectors_left >= 2 * STRIP_VECTORS - 2 else (vectors_left + 2) // 4 * 2 + 2


@inline
def _cuts(job: Job, first: int, row: int) -> Ints:
    nonzeros = job.nonzeros
    line = row if nonzeros.staged else row_at(job.inputs, first + row)
    return nonzeros.cuts + line * (nonzeros.slices + 1)


@inline
def _prefetch_slice(job: Job, position: int, part: int) -> None:
    nonzeros = job.nonzeros
    prefetch(_cuts(job, position, 2 * LOOKAHEAD) + part)
    cuts = _cuts(job, position, LOOKAHEAD)
    start, stop = cuts[part], cuts[part + 1]
    for item in range(start, stop + CACHE_LINE // real_bytes() - 1, CACHE_LINE // real_bytes()):
        prefetch(nonzeros.values + item)
    for item in range(start, stop + CACHE_LINE // 4 - 1, CACHE_LINE // 4):
        prefetch(nonzeros.columns + item)


@kernel
def gather(job: Job, op: Op, first: int, stop: int, bias: Reals, z: Reals) -> None:
    """Z = bias + X W over the op's block, up to row `stop`."""
    values, columns, layer = job.nonzeros.values, job.nonzeros.columns, job.layers[1]
    stride = layer.stride
    left = op.column
    while left < op.column_stop:
        width = _strip_width((op.column_stop - left + lanes() - 1) // lanes())
        weights, base, base_stride = layer.weights + left, bias + left, 0
        from_memory = left == op.column and not job.nonzeros.staged
        for part in range(op.slice, op.slice_stop):
            for row in range(op.row, stop):
                if from_memory:
                    _prefetch_slice(job, first + row, part)
                cuts = _cuts(job, first, row)
                item = cuts[part]
                gather_strip(
                    width, values + item, columns + item, cuts[part + 1] - item,
                    weights, stride, base + row * base_stride, z + (row * stride + left),
                )  # fmt: skip
            base, base_stride = z + left, stride
        left += width * lanes()


@kernel
def scatter(job: Job, op: Op, first: int, stop: int, sink: Reals) -> None:
    """sink += alpha · Xᵀ Δ over the op's block, up to row `stop`."""
    values, columns, layer = job.nonzeros.values, job.nonzeros.columns, job.layers[1]
    stride, deltas, alpha = layer.stride, layer.deltas, job.alpha
    left = op.column
    while left < op.column_stop:
        width = _strip_width((op.column_stop - left + lanes() - 1) // lanes())
        for part in range(op.slice, op.slice_stop):
            for row in range(stop):
                cuts = _cuts(job, first, row)
                item = cuts[part]
                scatter_strip(
                    width, values + item, columns + item, cuts[part + 1] - item,
                    sink + left, stride, alpha, deltas + (row * stride + left),
                )  # fmt: skip
        left += width * lanes()
