"""Z = A W + b, row by row from the nonzeros or in tiles, to the same bits.

The caller's arrays have no padding, so nothing may be read past their ends.
"""

from ..jit.cpu import as_int32s, as_reals, lowest_bit
from ..jit.declare import inline, kernel
from ..jit.simd import at, fma, lanes, load, nonzero_lanes, real_bytes, splat, store, without_padding
from ..jit.target import STRIP_VECTORS, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from ..jit.types import Int32s, Matrix, Reals, Struct, struct
from ..job import Batch
from ..rows.read import Table
from .sums import LOWEST_SKIPPING, PACKING, UNROLLED, add_nonzeros, add_term, add_tiles

BLOCK = 16  # nonzeros at a time. Each strip comes back to their rows of W, and the prefetcher can follow only so many.
_PANEL_ROWS = 25 * 1024 // (TILE_VECTORS * VECTOR_BYTES)  # leaves room in L1 for a tile's inputs
_WORD_BITS = 64
_CACHED_BYTES = 2**15  # of weights, which need no prefetching
_SAMPLE_STEP = 7  # between the inputs that are counted to tell whether rows are sparse
_SPARSE_SHARE, _SPARSE_STRIPS, _SPARSE_INPUTS = 0.3, 4, 128  # the most nonzeros, and the least layer, that repay a list

MOST_ROWS = 144  # in a batch. Their sums and a block of their inputs must stay in L2.
SCRATCH_BYTES = (_PANEL_ROWS + 1) * (TILE_VECTORS * VECTOR_BYTES + 4 * (MOST_ROWS // TILE_ROWS[TILE_VECTORS] + 1))


@struct
class Weights(Struct):
    """The caller's arrays for one layer."""

    W: Reals
    b: Reals
    inputs: int
    units: int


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
def is_finite_row(z: Reals, units: int) -> bool:
    poison = splat(0.0)
    for j in range(0, units, lanes()):
        vector = without_padding(load(z + j), units - j, 0.0)
        poison += vector - vector
    return not nonzero_lanes(poison)


@kernel
def has_finite_weights(layer: Weights) -> bool:
    size, step = layer.inputs * layer.units, 4 * lanes()
    first = second = third = fourth = splat(0.0)  # or each FMA would wait for the one before
    for i in range(size // step):
        w = layer.W + i * step
        first, second = fma(load(w), 0.0, first), fma(load(w + lanes()), 0.0, second)
        third, fourth = fma(load(w + 2 * lanes()), 0.0, third), fma(load(w + 3 * lanes()), 0.0, fourth)
    for i in range(size - size % step, size):
        first = fma(layer.W[i], 0.0, first)
    return not nonzero_lanes(first + second + third + fourth)


@inline
def _vectors_of(units: int) -> int:
    return (units + lanes() - 1) // lanes()


@kernel
def _add_block(layer: Weights, values: Reals, columns: Int32s, count: int, z: Reals) -> None:
    """z += Σ value · W[column], for rising columns. z is padded, and its padding gets some of W's next row."""
    units, vectors = layer.units, _vectors_of(layer.units)
    inside = count  # those whose last vector ends within W
    while inside and columns[inside - 1] * units + vectors * lanes() > layer.inputs * units:
        inside -= 1
    for first in range(0, vectors, STRIP_VECTORS):
        left = first * lanes()
        add_nonzeros(min(STRIP_VECTORS, vectors - first), values, columns, inside, layer.W + left, units, z + left)
    for item in range(inside, count):
        for j in range(units):
            z[j] = add_term(values[item], layer.W[columns[item] * units + j], z[j])


@kernel
def forward_sparse(batch: Batch, X: Table, layer: Weights, Z: Matrix) -> None:
    """For CSR rows in their own order. It is a fault if Z is not finite."""
    for row in range(batch.rows):
        starts, z = X.starts + (batch.position + row), at(Z, row, 0)
        _copy_padded(layer.b, layer.units, z)
        for first in range(starts[0], starts[1], BLOCK):
            _add_block(layer, as_reals(X.data) + first, X.columns + first, min(BLOCK, starts[1] - first), z)
        if not is_finite_row(z, layer.units):
            batch.job.fault[0] = 1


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
def forward_row(layer: Weights, x: Reals, values: Reals, columns: Int32s, z: Reals) -> bool:
    """For one dense row, with room for a block of its nonzeros. Says whether z is finite."""
    _copy_padded(layer.b, layer.units, z)
    count = 0
    for first in range(0, layer.inputs, _WORD_BITS):
        bits = _used_bits(x + first, 0, 1, min(_WORD_BITS, layer.inputs - first))
        while bits:
            column = first + lowest_bit(bits)
            values[count], columns[count] = x[column], column
            count, bits = count + 1, bits & (bits - 1)
            if count == BLOCK:
                _add_block(layer, values, columns, count, z)
                count = 0
    _add_block(layer, values, columns, count, z)
    return is_finite_row(z, layer.units)


@kernel
def _pack_ragged(layer: Weights, start: int, depth: int, columns: int, panel: Reals) -> None:
    """Copy a strip of W, from its item `start` on, into rows of whole vectors."""
    span = _vectors_of(columns) * lanes()
    for k in range(depth):
        first = start + k * layer.units
        is_inside = first + span <= layer.inputs * layer.units
        _copy_padded(layer.W + first, span if is_inside else columns, panel + k * span)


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
def forward_tiles(batch: Batch, layer: Weights, A: Matrix, Z: Matrix) -> None:
    """For dense rows. Each strip of W is copied to a panel in L1 by the first tile, which thus meets every weight.

    Where A is mostly zeros, each later tile skips the inputs that are zero in all its rows. The last tiles prefetch
    the next strip.
    """
    rows, units, span = batch.rows, layer.units, TILE_VECTORS * lanes()
    biases, panel = batch.scratch, batch.scratch + span
    lists = as_int32s(panel + _PANEL_ROWS * span)  # for each tile, a count and then its inputs
    blocks = (layer.inputs + _PANEL_ROWS - 1) // _PANEL_ROWS
    deepest = (layer.inputs + blocks - 1) // blocks
    is_large = layer.inputs * units * real_bytes() > _CACHED_BYTES
    is_sparse = units >= _SPARSE_STRIPS * span and layer.inputs >= _SPARSE_INPUTS and _is_sparse(A, rows)
    for k in range(0, layer.inputs, deepest):
        depth = min(deepest, layer.inputs - k)
        for left in range(0, units, span):
            columns, start = min(span, units - left), k * units + left
            width, base, base_stride = _vectors_of(columns), at(Z, 0, left), Z.stride
            if k == 0:
                _copy_padded(layer.b + left, columns, biases)
                base, base_stride = biases, 0
            following = (start + span if left + span < units else (k + depth) * units) + lanes() - 1
            top, tallest, fetched = 0, TILE_ROWS[width], 0 if is_large else depth
            tiles, is_packed = (rows + tallest - 1) // tallest, columns < span or rows < tallest
            if is_packed:
                _pack_ragged(layer, start, depth, columns, panel)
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
                    count, height, shape, w, w_stride = 1, tallest, PACKING, layer.W + start, units
                elif fetched < depth and tiles <= UNROLLED:
                    w, w_stride = layer.W + (following + fetched * units), units
                    fetched += terms if skips else (terms + UNROLLED - 1) // UNROLLED
                add_tiles(
                    count, shape, width, terms, listed + 1, skips, at(A, top, k), A.stride, panel,
                    base + top * base_stride, base_stride, at(Z, top, left), Z.stride, w, w_stride,
                )  # fmt: skip
                top, tiles, is_packed = top + count * height, tiles - count, True
