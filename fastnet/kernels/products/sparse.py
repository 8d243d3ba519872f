"""`step.py`'s products for a first layer that skips the zeros of its inputs.

Each takes the slices of the nonzeros from `first` to `stop`, and the rows of W that belong to them. It goes through
the weights one block at a time: a slice by a strip of columns, sized to stay mostly in L1 while the batch passes.
"""

from ..jit.cpu import as_int32s, as_ints, prefetch, prefetch_to_write
from ..jit.declare import inline, kernel
from ..jit.simd import at, lanes, real_bytes
from ..jit.target import CACHE_LINE, STRIP_VECTORS, VECTOR_BYTES, WIDEST_STRIP
from ..jit.types import Ints, Matrix, Reals
from ..job import Batch
from ..rows.nonzeros import CODE_BITS, Encoding, Nonzeros
from ..rows.read import LOOKAHEAD, example_at
from .dense import pack
from .tile import NARROW, gather_strip, scatter_strip

# Sorting by input takes this many inputs and rows at a time. A strip of those rows' deltas must stay in L1.
_BINS, _BIN_ROWS = 512, 128
_BIN_PITCH = _BIN_ROWS + 8  # so that the bins' tops fall in different cache sets
_BIN_ITEMS = _BINS * _BIN_PITCH

_BINS_BYTES = 12 * _BIN_ITEMS + 8 * (_BINS + 2 * _BIN_ROWS)
# A strip is first copied together if its rows are this far apart, since few of them then share a page,
_SCATTERED_BYTES = 1536
# and if each of its rows will be read this many times.
_REUSES = 8

SCRATCH_BYTES = _BINS_BYTES + _BIN_ROWS * WIDEST_STRIP * VECTOR_BYTES


@inline
def _claim_strip(start: Reals, width: int) -> None:
    for byte in range(0, width * VECTOR_BYTES, CACHE_LINE):
        prefetch_to_write(start + byte // real_bytes())


@inline
def _strip_width(columns_left: int) -> int:
    """A narrow remainder joins the strip before it, rather than take a pass of its own."""
    vectors = (columns_left + lanes() - 1) // lanes()
    return vectors if vectors <= WIDEST_STRIP else STRIP_VECTORS


@inline
def _repays_copy(M: Matrix, rows: int, width: int, reads: int) -> bool:
    """Never for a narrow strip: `gather_strip` would take its copy for a narrow layer, and sum in another order."""
    is_scattered = M.stride * real_bytes() >= _SCATTERED_BYTES and width > NARROW
    return is_scattered and _REUSES * rows <= reads and rows * WIDEST_STRIP * VECTOR_BYTES <= SCRATCH_BYTES


@inline
def cuts_of(batch: Batch, X: Nonzeros, row: int) -> Ints:
    return X.cuts + (example_at(batch, row) if X.is_whole else batch.first_row + row) * (X.slices + 1)


@inline
def _prefetch_slice(batch: Batch, encoding: Encoding, X: Nonzeros, row: int, part: int) -> None:
    prefetch(cuts_of(batch, X, row + 2 * LOOKAHEAD) + part)
    cuts = cuts_of(batch, X, row + LOOKAHEAD)
    start, stop = cuts[part], cuts[part + 1]
    for item in range(start, stop + CACHE_LINE // 4 - 1, CACHE_LINE // 4):
        prefetch(X.entries + item)
    if not encoding.is_coded:
        for item in range(start, stop + CACHE_LINE // real_bytes() - 1, CACHE_LINE // real_bytes()):
            prefetch(X.values + item)


@kernel
def forward(
    batch: Batch, encoding: Encoding, X: Nonzeros, first: int, stop: int, W: Matrix, b: Matrix, Z: Matrix
) -> None:
    left = 0
    while left < Z.columns:
        width = _strip_width(Z.columns - left)
        base, base_stride = b.data + left, 0
        for part in range(first, stop):
            top, inputs, cuts = X.bounds[part], X.bounds[part + 1] - X.bounds[part], cuts_of(batch, X, 0)
            weights, stride = at(W, top - X.bounds[first], left), W.stride
            reads = batch.rows * (cuts[X.slices] - cuts[0]) // X.slices  # going by the first row
            if _repays_copy(W, inputs, width, reads):
                pack(weights, stride, inputs, width * lanes(), width * lanes(), batch.scratch)
                weights, stride = batch.scratch, width * lanes()
            weights += -top * stride
            for row in range(batch.rows):
                if left == 0 and X.is_whole:
                    _prefetch_slice(batch, encoding, X, row, part)
                if part == first:
                    _claim_strip(at(Z, row, left), width)
                cuts = cuts_of(batch, X, row)
                gather_strip(
                    encoding, width, X.values, X.entries, cuts[part], cuts[part + 1],
                    weights, stride, 1.0, base + row * base_stride, at(Z, row, left),
                )  # fmt: skip
            base, base_stride = at(Z, 0, left), Z.stride
        left += width * lanes()


@kernel
def mbp4(batch: Batch, encoding: Encoding, X: Nonzeros, first: int, stop: int, delta: Matrix, nabla_W: Matrix) -> None:
    """Backwards, so that it starts on the weights that `forward` left in L1, and ends on those that it needs first."""
    left = 0
    while left < delta.columns:
        width, weights = _strip_width(delta.columns - left), at(nabla_W, -X.bounds[first], left)
        for part in range(stop - 1, first - 1, -1):
            for row in range(batch.rows - 1, -1, -1):
                cuts = cuts_of(batch, X, row)
                scatter_strip(
                    encoding, width, X.values, X.entries, cuts[part], cuts[part + 1],
                    weights, nabla_W.stride, batch.job.gradient_scale, at(delta, row, left),
                )  # fmt: skip
        left += width * lanes()


@inline
def _sort_by_input(encoding: Encoding, X: Nonzeros, rows: int, first_input: int, inputs: int, bins: Reals) -> int:
    """Move each row's next nonzeros, those in a block of inputs, to their inputs' bins, with the row for a column.

    Returns how many were moved.
    """
    values, entries, shift = X.values, X.entries, encoding.column_shift
    bin_entries = as_int32s(bins + _BIN_ITEMS)
    tops = as_ints(bin_entries + _BIN_ITEMS)
    cursors, ends = tops + _BINS, tops + (_BINS + _BIN_ROWS)
    for i in range(inputs):
        tops[i] = i * _BIN_PITCH
    moved = 0
    for row in range(rows):
        item, end = cursors[row], ends[row]
        while item < end and (entries[item] >> shift) - first_input < inputs:
            entry = entries[item]
            i = (entry >> shift) - first_input
            top = tops[i]
            if encoding.is_coded:
                bin_entries[top] = row << shift | entry & (2**CODE_BITS - 1)
            else:
                bin_entries[top], bins[top] = row, values[item]
            tops[i] = top + 1
            item += 1
        moved += item - cursors[row]
        cursors[row] = item
    return moved


@kernel
def mbp4_by_input(
    batch: Batch, encoding: Encoding, X: Nonzeros, first: int, stop: int, delta: Matrix, nabla_W: Matrix
) -> None:
    """As `mbp4`, but sorts the nonzeros by input first, so that each weight is stored once, not once a row."""
    bins, packed = batch.scratch, batch.scratch + _BINS_BYTES // real_bytes()
    values, bin_entries = X.values if encoding.is_coded else bins, as_int32s(bins + _BIN_ITEMS)
    tops = as_ints(bin_entries + _BIN_ITEMS)
    cursors, ends = tops + _BINS, tops + (_BINS + _BIN_ROWS)
    # The stride, unlike the block's width, is the same on any number of threads.
    is_one_wide_strip = STRIP_VECTORS + 2 < delta.stride // lanes() <= WIDEST_STRIP + 1
    tallest = _BIN_ROWS * STRIP_VECTORS // WIDEST_STRIP if is_one_wide_strip else _BIN_ROWS
    passes = (batch.rows + tallest - 1) // tallest
    height = (batch.rows + passes - 1) // passes
    for top in range(0, batch.rows, height):
        rows = min(height, batch.rows - top)
        for row in range(rows):
            cuts = cuts_of(batch, X, top + row)
            cursors[row], ends[row] = cuts[first], cuts[stop]
        for block in range(0, nabla_W.rows, _BINS):
            inputs = min(_BINS, nabla_W.rows - block)
            nonzeros = _sort_by_input(encoding, X, rows, X.bounds[first] + block, inputs, bins)
            left = 0
            while left < delta.columns:
                width = _strip_width(delta.columns - left)
                deltas, stride = at(delta, top, left), delta.stride
                if _repays_copy(delta, rows, width, nonzeros):
                    pack(deltas, stride, rows, width * lanes(), width * lanes(), packed)
                    deltas, stride = packed, width * lanes()
                for i in range(inputs):
                    item, weights = i * _BIN_PITCH, at(nabla_W, block + i, left)
                    _claim_strip(weights + 2 * nabla_W.stride, width)
                    if tops[i] > item:
                        gather_strip(
                            encoding, width, values, bin_entries, item, tops[i],
                            deltas, stride, batch.job.gradient_scale, weights, weights,
                        )  # fmt: skip
                left += width * lanes()
