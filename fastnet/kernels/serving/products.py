"""Z = A W + b, row by row from the nonzeros or in tiles, to the same bits.

The caller's arrays have no padding, so nothing may be read past their ends. It is a fault if Z is not finite.
"""

from ..activations import Activation
from ..jit.cpu import as_int32s, as_reals, lowest_bit
from ..jit.declare import inline, kernel, wide_kernel
from ..jit.simd import at, fma, lanes, load, nonzero_lanes, real_bytes, splat, store, without_padding
from ..jit.target import STRIP_VECTORS, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from ..jit.types import Int32s, Matrix, Reals
from ..job import Batch
from ..lanes.step import ABREAST
from ..rows.read import Table
from .tile import LOWEST_SKIPPING, PACKING, UNROLLED, add_nonzeros, add_term, add_tiles

_BLOCK = 16  # nonzeros at a time. Each strip comes back to their rows of W, and the prefetcher can follow only so many.
_PANEL_ROWS = 25 * 1024 // (TILE_VECTORS * VECTOR_BYTES)  # leaves room in L1 for a tile's inputs
_WORD_BITS = 64
_CACHED_BYTES = 2**15  # of weights, which need no prefetching
_SAMPLE_STEP = 7  # between the inputs that are counted to tell whether rows are sparse
_SPARSE_SHARE, _SPARSE_STRIPS, _SPARSE_INPUTS = 0.3, 4, 128  # the most nonzeros, and the least layer, that repay a list

FEW_ROWS = 4  # up to here, rows go one by one, and a weight that meets only zeros is not looked at
WIDE_COLUMNS = 4096  # nor is it for sparse rows that are wider than this
MOST_ROWS = 144  # in a batch. Their sums and a block of their inputs must stay in L2.


@kernel
def _copy_padded(source: Reals, count: int, target: Reals) -> None:
    """Copy some reals, and fill their last vector up with zeros."""
    whole = count - count % lanes()
    for j in range(0, whole, lanes()):
        store(target + j, load(source + j))
    if whole < count:
        store(target + whole, 0.0)
        for j in range(whole, count):
            target[j] = source[j]


@kernel
def _check_finite(batch: Batch, row: Reals, count: int) -> None:
    """Set the job's fault unless the first `count` reals of a padded row are finite."""
    poison = splat(0.0)
    for j in range(0, count, lanes()):
        vector = without_padding(load(row + j), count - j, 0.0)
        poison += vector - vector
    if nonzero_lanes(poison):
        batch.job.fault[0] = 1


@wide_kernel(ABREAST)
def _has_finite_weights(W: Matrix) -> bool:
    size, poison = W.rows * W.columns, splat(0.0)
    for i in range(size // lanes()):
        poison = fma(load(W.data + i * lanes()), 0.0, poison)
    for i in range(size - size % lanes(), size):
        poison = fma(W.data[i], 0.0, poison)
    return not nonzero_lanes(poison)


@inline
def _vectors_of(units: int) -> int:
    return (units + lanes() - 1) // lanes()


@kernel
def _add_block(W: Matrix, values: Reals, columns: Int32s, count: int, z: Reals) -> None:
    """z += Σ value · W[column], for rising columns. z is padded, and its padding gets some of W's next row."""
    units, vectors = W.columns, _vectors_of(W.columns)
    inside = count  # those whose last vector ends within W
    while inside and columns[inside - 1] * units + vectors * lanes() > W.rows * units:
        inside -= 1
    for first in range(0, vectors, STRIP_VECTORS):
        left = first * lanes()
        add_nonzeros(min(STRIP_VECTORS, vectors - first), values, columns, inside, W.data + left, units, z + left)
    for item in range(inside, count):
        for j in range(units):
            z[j] = add_term(values[item], W.data[columns[item] * units + j], z[j])


@kernel
def forward_sparse(batch: Batch, X: Table, W: Matrix, b: Matrix, Z: Matrix) -> None:
    """For CSR rows in their own order."""
    if batch.position == 0 and batch.rows > FEW_ROWS and W.rows <= WIDE_COLUMNS and not _has_finite_weights(W):
        batch.job.fault[0] = 1
    for row in range(batch.rows):
        starts, z = X.starts + (batch.position + row), at(Z, row, 0)
        _copy_padded(b.data, W.columns, z)
        for first in range(starts[0], starts[1], _BLOCK):
            _add_block(W, as_reals(X.data) + first, X.columns + first, min(_BLOCK, starts[1] - first), z)
        _check_finite(batch, z, W.columns)


@kernel
def _used_bits(a: Reals, stride: int, rows: int, inputs: int) -> int:
    """A bit for each of up to 64 inputs, which is set unless that input is zero in all of some rows."""
    bits, whole = 0, inputs - inputs % lanes()
    for row in range(rows):
        for j in range(0, whole, lanes()):
            bits |= nonzero_lanes(load(a + (row * stride + j))) << j
        for j in range(whole, inputs):
            bits |= int(a[row * stride + j] != 0) << j
    return bits


@kernel
def forward_rows(batch: Batch, A: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    """For a few dense rows, each from its nonzeros."""
    values, columns = batch.scratch, as_int32s(batch.scratch + _BLOCK)
    for row in range(batch.rows):
        x, z, count = at(A, row, 0), at(Z, row, 0), 0
        _copy_padded(b.data, W.columns, z)
        for first in range(0, W.rows, _WORD_BITS):
            bits = _used_bits(x + first, 0, 1, min(_WORD_BITS, W.rows - first))
            while bits:
                column = first + lowest_bit(bits)
                values[count], columns[count] = x[column], column
                count, bits = count + 1, bits & (bits - 1)
                if count == _BLOCK:
                    _add_block(W, values, columns, count, z)
                    count = 0
        _add_block(W, values, columns, count, z)
        _check_finite(batch, z, W.columns)


@kernel
def _pack_ragged(W: Matrix, start: int, depth: int, columns: int, panel: Reals) -> None:
    """Copy a strip of W, from its item `start` on, into rows of whole vectors."""
    span = _vectors_of(columns) * lanes()
    for k in range(depth):
        first = start + k * W.columns
        is_inside = first + span <= W.rows * W.columns
        _copy_padded(W.data + first, span if is_inside else columns, panel + k * span)


@kernel
def _list_used(a: Reals, stride: int, rows: int, depth: int, listed: Int32s) -> int:
    """List the inputs that are not zero in all of some rows, and count them."""
    count = 0
    for first in range(0, depth, _WORD_BITS):
        bits = _used_bits(a + first, stride, rows, min(_WORD_BITS, depth - first))
        while bits:
            listed[count] = first + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    return count


@inline
def _is_sparse(A: Matrix, rows: int) -> bool:
    """Judged by some inputs of two rows. A wrong guess costs only time."""
    count = 0
    for j in range(0, A.columns, _SAMPLE_STEP):
        count += int(at(A, 0, j)[0] != 0) + int(at(A, rows - 1, j)[0] != 0)
    return count * _SAMPLE_STEP < 2 * _SPARSE_SHARE * A.columns


@kernel
def forward_tiles(batch: Batch, A: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    """For dense rows. Each strip of W is copied to a panel in L1 by the first tile, which thus meets every weight.

    Where A is mostly zeros, each later tile skips the inputs that are zero in all its rows. The last tiles prefetch
    the next strip.
    """
    rows, units, span = batch.rows, W.columns, TILE_VECTORS * lanes()
    biases, panel = batch.scratch, batch.scratch + span
    lists = as_int32s(panel + _PANEL_ROWS * span)  # for each tile, a count and then its inputs
    blocks = (W.rows + _PANEL_ROWS - 1) // _PANEL_ROWS
    deepest = (W.rows + blocks - 1) // blocks
    is_large = W.rows * units * real_bytes() > _CACHED_BYTES
    is_sparse = units >= _SPARSE_STRIPS * span and W.rows >= _SPARSE_INPUTS and _is_sparse(A, rows)
    for k in range(0, W.rows, deepest):
        depth = min(deepest, W.rows - k)
        for left in range(0, units, span):
            columns, start = min(span, units - left), k * units + left
            width, base, base_stride = _vectors_of(columns), at(Z, 0, left), Z.stride
            if k == 0:
                _copy_padded(b.data + left, columns, biases)
                base, base_stride = biases, 0
            following = (start + span if left + span < units else (k + depth) * units) + lanes() - 1
            top, tallest, fetched = 0, TILE_ROWS[width], 0 if is_large else depth
            tiles, is_packed = (rows + tallest - 1) // tallest, columns < span or rows < tallest
            if is_packed:
                _pack_ragged(W, start, depth, columns, panel)
            while top < rows:
                height = (rows - top + tiles - 1) // tiles
                skips = is_sparse and top > 0 and columns == span and height >= LOWEST_SKIPPING
                count, terms = 1 if is_large else rows - top - tiles * (height - 1), depth
                shape, w, w_stride, listed = height, panel, 0, lists + (tiles - 1) * (_PANEL_ROWS + 1)
                if skips:
                    if left == 0:
                        listed[0] = _list_used(at(A, top, k), A.stride, height, depth, listed + 1)
                    count, terms = 1, listed[0]
                if not is_packed:
                    count, height, shape, w, w_stride = 1, tallest, PACKING, W.data + start, units
                elif fetched < depth and tiles <= UNROLLED:
                    w, w_stride = W.data + (following + fetched * units), units
                    fetched += terms if skips else (terms + UNROLLED - 1) // UNROLLED
                add_tiles(
                    count, shape, width, terms, listed + 1, skips, at(A, top, k), A.stride, panel,
                    base + top * base_stride, base_stride, at(Z, top, left), Z.stride, w, w_stride,
                )  # fmt: skip
                top, tiles, is_packed = top + count * height, tiles - count, True
    # Every parameter has a part in the first row of Z, and every input in the first column.
    _check_finite(batch, Z.data, units)
    for row in range(rows):
        if at(Z, row, 0)[0] - at(Z, row, 0)[0] != 0:
            batch.job.fault[0] = 1


@wide_kernel(ABREAST)
def activate(batch: Batch, f: Activation, Z: Matrix, A: Matrix) -> None:
    """A = f(Z) over the rows end to end, padding and all. The last vector may reach into spare rows."""
    for i in range(0, batch.rows * Z.stride, lanes()):
        A[0, i] = f.value(Z[0, i])


@kernel
def pad(batch: Batch, vector: Matrix, padded: Matrix) -> None:
    """Copy one of the caller's vectors of parameters into a padded row. It is a fault if it is not finite."""
    _copy_padded(vector.data, vector.columns, padded.data)
    _check_finite(batch, padded.data, vector.columns)
