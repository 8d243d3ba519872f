"""The first layer's products over each row's nonzeros.

`gather` and `scatter` go through the weights one block at a time: a slice of inputs by a strip of columns, sized
to stay mostly in L1 while all the batch's rows pass over it.
"""

from .compiler import inline, kernel
from .cpu import as_int32s, as_ints, prefetch, prefetch_to_write
from .job import Job, Op
from .simd import lanes, real_bytes
from .tables import LOOKAHEAD, row_at
from .target import CACHE_LINE, STRIP_VECTORS, VECTOR_BYTES, WIDEST_STRIP
from .tile import gather_strip, scatter_strip
from .values import Ints, Real, Reals

# Sorting by input takes this many inputs and rows at a time. A strip of those rows' deltas must stay in L1.
_BINS, _BIN_ROWS = 256, 128
_BIN_PITCH = _BIN_ROWS + 8  # so that the bins' tops fall in different cache sets
_BIN_ITEMS = _BINS * _BIN_PITCH

SCRATCH_BYTES = 12 * _BIN_ITEMS + 8 * (_BINS + 2 * _BIN_ROWS)


@inline
def _claim_strip(start: Reals, width: int) -> None:
    for byte in range(0, width * VECTOR_BYTES, CACHE_LINE):
        prefetch_to_write(start + byte // real_bytes())


@inline
def _strip_width(vectors_left: int) -> int:
    """A narrow remainder joins the strip before it, rather than take a pass of its own."""
    return vectors_left if vectors_left <= WIDEST_STRIP else STRIP_VECTORS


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
    values, columns, layer = job.nonzeros.values, job.nonzeros.columns, job.layers[op.layer]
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
                if part == op.slice:
                    _claim_strip(z + (row * stride + left), width)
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
    values, columns, layer = job.nonzeros.values, job.nonzeros.columns, job.layers[op.layer]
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


@inline
def _sort_by_input(job: Job, rows: int, first_input: int, inputs: int, alpha: Real, bins: Reals) -> None:
    """Move each row's next nonzeros, those in a block of inputs, to their inputs' bins, times alpha."""
    values, columns = job.nonzeros.values, job.nonzeros.columns
    bin_rows = as_int32s(bins + _BIN_ITEMS)
    tops = as_ints(bin_rows + _BIN_ITEMS)
    cursors, ends = tops + _BINS, tops + (_BINS + _BIN_ROWS)
    for i in range(inputs):
        tops[i] = i * _BIN_PITCH
    for row in range(rows):
        item, end = cursors[row], ends[row]
        while item < end and columns[item] - first_input < inputs:
            i = columns[item] - first_input
            top = tops[i]
            bins[top], bin_rows[top], tops[i] = alpha * values[item], row, top + 1
            item += 1
        cursors[row] = item


@kernel
def gather_by_input(job: Job, op: Op, first: int, stop: int, sink: Reals, bins: Reals) -> None:
    """As `scatter`, but sorts the nonzeros by input first, so that each weight is stored once, not once a row."""
    layer = job.layers[op.layer]
    stride, bin_rows = layer.stride, as_int32s(bins + _BIN_ITEMS)
    tops = as_ints(bin_rows + _BIN_ITEMS)
    cursors, ends = tops + _BINS, tops + (_BINS + _BIN_ROWS)
    passes = (stop + _BIN_ROWS - 1) // _BIN_ROWS
    height = (stop + passes - 1) // passes
    for top in range(0, stop, height):
        rows = min(height, stop - top)
        for row in range(rows):
            cuts = _cuts(job, first, top + row)
            cursors[row], ends[row] = cuts[op.slice], cuts[op.slice_stop]
        for first_input in range(op.input, op.input_stop, _BINS):
            inputs = min(_BINS, op.input_stop - first_input)
            _sort_by_input(job, rows, first_input, inputs, job.alpha, bins)
            left = op.column
            while left < op.column_stop:
                width = _strip_width((op.column_stop - left + lanes() - 1) // lanes())
                deltas = layer.deltas + (top * stride + left)
                for i in range(inputs):
                    item, weights = i * _BIN_PITCH, sink + ((first_input + i) * stride + left)
                    _claim_strip(weights + 2 * stride, STRIP_VECTORS)
                    if tops[i] > item:
                        gather_strip(
                            width, bins + item, bin_rows + item, tops[i] - item, deltas, stride, weights, weights
                        )
                left += width * lanes()
