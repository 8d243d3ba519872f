"""Z = A W + b, row by row from the nonzeros or in tiles, to the same bits.

The caller's arrays have no padding, so nothing may be read past their ends.
"""

from ..jit.cpu import as_reals
from ..jit.declare import inline, kernel
from ..jit.simd import at, fma, lanes, load, nonzero_lanes, real_bytes, splat, store, without_padding
from ..jit.target import CACHE_LINE, STRIP_VECTORS, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from ..jit.types import Int32s, Matrix, Reals, Struct, struct
from ..job import Batch
from ..rows.read import Table
from .sums import PACKING, add_nonzeros, add_term, add_tiles

BLOCK = 16  # nonzeros at a time. Each strip comes back to their rows of W, and the prefetcher can follow only so many.
_PANEL_ROWS = 18 * 1024 // (TILE_VECTORS * VECTOR_BYTES)  # about half of L1
SCRATCH_BYTES = (_PANEL_ROWS + 1) * TILE_VECTORS * VECTOR_BYTES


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
def forward_row(layer: Weights, x: Reals, values: Reals, columns: Int32s, z: Reals) -> bool:
    """For one dense row, with room for a block of its nonzeros. Says whether z is finite."""
    _copy_padded(layer.b, layer.units, z)
    count = 0
    for column in range(layer.inputs):
        values[count], columns[count] = x[column], column
        count += x[column] != 0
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
def forward_tiles(batch: Batch, layer: Weights, A: Matrix, Z: Matrix) -> None:
    """For dense rows. Each strip of W is copied to a panel in L1 by the first tile that uses it.

    The last tile prefetches the next strip, and the others the rows of A that come after the batch's.
    """
    rows, units, span = batch.rows, layer.units, TILE_VECTORS * lanes()
    panel, biases = batch.scratch + span, batch.scratch
    blocks = (layer.inputs + _PANEL_ROWS - 1) // _PANEL_ROWS
    deepest, coming = (layer.inputs + blocks - 1) // blocks, at(A, rows, 0)
    coming_step = min(CACHE_LINE // real_bytes(), rows * span // units) if blocks > 1 else 0
    for k in range(0, layer.inputs, deepest):
        depth = min(deepest, layer.inputs - k)
        for left in range(0, units, span):
            columns, start = min(span, units - left), k * units + left
            width, base, base_stride = _vectors_of(columns), at(Z, 0, left), Z.stride
            if k == 0:
                _copy_padded(layer.b + left, columns, biases)
                base, base_stride = biases, 0
            top, tallest = 0, TILE_ROWS[width]
            tiles, is_packed = (rows + tallest - 1) // tallest, columns < span or rows < tallest
            if is_packed:
                _pack_ragged(layer, start, depth, columns, panel)
            while top < rows:
                height = (rows - top + tiles - 1) // tiles
                count = min(rows - top - tiles * (height - 1), tiles - 1)
                shape, w, w_stride = height, coming, coming_step
                if not is_packed:
                    count, height, shape, w, w_stride = 1, tallest, PACKING, layer.W + start, units
                elif tiles == 1:
                    following = start + span if left + span < units else (k + depth) * units
                    count, w, w_stride = 1, layer.W + (following + CACHE_LINE // real_bytes() - 1), units
                add_tiles(
                    count, shape, width, depth, at(A, top, k), A.stride, panel,
                    base + top * base_stride, base_stride, at(Z, top, left), Z.stride, w, w_stride,
                )  # fmt: skip
                top, tiles, is_packed = top + count * height, tiles - count, True
            coming += depth * coming_step
