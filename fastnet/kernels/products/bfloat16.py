"""A float32 layer's three products with their factors rounded to bfloat16. Sums stay float32.

Both operands are packed into the scratch as *pairs*: two bfloat16s in the place of one float32. The usual tile then
runs at half the depth. In a block of terms, those of the first half pair with those of the second, lane by lane.
"""

from typing import Any

from ..jit.cpu import prefetch
from ..jit.declare import inline, kernel, primitive
from ..jit.emit import INT32, constant, vector_type
from ..jit.simd import lanes, load, splat, store, without_padding
from ..jit.target import CACHE_LINE, HAS_BFLOAT16
from ..jit.types import Matrix, Real, Reals, Vector
from ..job import Batch
from .dense import (
    AHEAD,
    PANEL_BYTES,
    STRIP_BYTES,
    add_transpose_times,
    multiply_panel,
    panel_columns,
    times_plus,
    times_transpose,
    transpose_block,
)
from .emitter import Pairs

PAIRS = Pairs(is_native=HAS_BFLOAT16)
_FEWEST_ROWS = 48  # in a batch, that repay packing the weights

_TERMS = 256  # summed in one pass of a tile
_PACKED_ROWS = 512  # of A
_STRIP, _LINE = STRIP_BYTES // 4, CACHE_LINE // 4
_PITCH = _TERMS // 2 + _LINE  # of the packed A
# The scratch has a panel of B, then the packed A, and then a strip of pairs that is about to be transposed.
_A_START = PANEL_BYTES // 4
_STRIP_START = _A_START + (_PACKED_ROWS + _STRIP) * _PITCH
SCRATCH_BYTES = 4 * (_STRIP_START + _STRIP * _PITCH)


@primitive
def _pair(builder: Any, low: Vector, high: Vector) -> Vector:
    """Each is rounded to the nearest bfloat16, with ties to even."""
    bits = vector_type(INT32)

    def rounded(vector: Any) -> Any:
        value = builder.bitcast(vector, bits)
        is_odd = builder.and_(builder.lshr(value, constant(bits, 16)), constant(bits, 1))
        return builder.add(builder.add(value, constant(bits, 2**15 - 1)), is_odd)

    halves = builder.lshr(rounded(low), constant(bits, 16)), builder.and_(rounded(high), constant(bits, -(2**16)))
    return builder.bitcast(builder.or_(*halves), vector_type())


@inline
def _pair_count(terms: int) -> int:
    """In whole vectors. Terms past the last count as zeros."""
    return (terms + 2 * lanes() - 1) // (2 * lanes()) * lanes()


@inline
def _load_some(address: Reals, count: int) -> Vector:
    if count >= lanes():
        return load(address)
    return without_padding(load(address), count, 0.0) if count > 0 else splat(0.0)


@kernel
def _pair_along_rows(source: Reals, stride: int, rows: int, terms: int, target: Reals) -> None:
    """For a source with a term in each column. The target's rows are `_PITCH` apart."""
    pairs = _pair_count(terms)
    for row in range(rows):
        low, high = source + row * stride, source + (row * stride + pairs)
        for k in range(0, pairs, lanes()):
            prefetch(low + (AHEAD * stride + k))
            prefetch(high + (AHEAD * stride + k))
            pair = _pair(_load_some(low + k, terms - k), _load_some(high + k, terms - pairs - k))
            store(target + (row * _PITCH + k), pair)


@kernel
def _pair_down_columns(source: Reals, stride: int, terms: int, columns: int, target: Reals) -> None:
    """For a source with a term in each row. The target is laid out in strips, as by `dense.pack`."""
    pairs = _pair_count(terms)
    for k in range(pairs):
        low, high = source + k * stride, source + (k + pairs) * stride
        for left in range(0, columns, _STRIP):
            width = min(_STRIP, columns - left)
            for j in range(left, left + width, lanes()):
                prefetch(low + (AHEAD * stride + j))
                prefetch(high + (AHEAD * stride + j))
                first = load(low + j) if k < terms else splat(0.0)
                second = load(high + j) if k + pairs < terms else splat(0.0)
                store(target + (left * pairs + k * width + j - left), _pair(first, second))


@inline
def _pack_a(a: Reals, stride: int, is_transposed: bool, rows: int, terms: int, scratch: Reals) -> None:
    packed, strip = scratch + _A_START, scratch + _STRIP_START
    if not is_transposed:
        _pair_along_rows(a, stride, rows, terms, packed)
        return
    for top in range(0, rows, _STRIP):
        width = min(_STRIP, (rows - top + lanes() - 1) // lanes() * lanes())
        _pair_down_columns(a + top, stride, terms, width, strip)
        transpose_block(strip, width, _pair_count(terms), width, packed + top * _PITCH, _PITCH)


@inline
def _pack_b(b: Reals, stride: int, is_transposed: bool, columns: int, terms: int, scratch: Reals) -> None:
    if not is_transposed:
        _pair_down_columns(b, stride, terms, columns, scratch)
        return
    pairs, strip = _pair_count(terms), scratch + _STRIP_START
    for left in range(0, columns, _STRIP):
        width = min(_STRIP, columns - left)
        _pair_along_rows(b + left * stride, stride, width, terms, strip)
        transpose_block(strip, _PITCH, width, pairs, scratch + left * pairs, width)


@kernel
def multiply(
    kind: Pairs, rows: int, depth: int, alpha: Real, A: Matrix, transposes_a: bool, B: Matrix, transposes_b: bool,
    base: Reals, base_stride: int, C: Matrix, scratch: Reals,
) -> None:  # fmt: skip
    """C = base + alpha · A B for some rows of C, where either may be transposed. A transposed B is padded both ways."""
    a_row, a_term = (1, A.stride) if transposes_a else (A.stride, 1)
    b_term, b_column = (1, B.stride) if transposes_b else (B.stride, 1)
    for k in range(0, depth, _TERMS):
        terms = min(_TERMS, depth - k)
        for top in range(0, rows, _PACKED_ROWS):
            height, left = min(_PACKED_ROWS, rows - top), 0
            _pack_a(A.data + (top * a_row + k * a_term), A.stride, transposes_a, height, terms, scratch)
            while left < C.columns:
                span = panel_columns(_pair_count(terms), C.columns - left)
                _pack_b(B.data + (k * b_term + left * b_column), B.stride, transposes_b, span, terms, scratch)
                multiply_panel(
                    kind, height, span, _pair_count(terms), alpha, scratch + _A_START, _PITCH, 1, scratch,
                    base + (top * base_stride + left), base_stride, C.data + (top * C.stride + left), C.stride,
                )  # fmt: skip
                left += span
        base, base_stride = C.data, C.stride


@kernel
def forward(batch: Batch, A_below: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    if batch.size < _FEWEST_ROWS:
        times_plus(batch, A_below, W, b.data, Z)
    else:
        multiply(PAIRS, batch.rows, A_below.columns, 1.0, A_below, False, W, False, b.data, 0, Z, batch.scratch)


@kernel
def mbp2(batch: Batch, delta_above: Matrix, W_above: Matrix, delta: Matrix) -> None:
    if batch.size < _FEWEST_ROWS:
        times_transpose(batch, delta_above, W_above, delta)
    else:
        depth, zeros = delta_above.columns, batch.job.zeros
        multiply(PAIRS, batch.rows, depth, 1.0, delta_above, False, W_above, True, zeros, 0, delta, batch.scratch)


@kernel
def mbp4(batch: Batch, A_below: Matrix, delta: Matrix, nabla_W: Matrix) -> None:
    if batch.size < _FEWEST_ROWS:
        add_transpose_times(batch, A_below, delta, nabla_W)
    else:
        multiply(
            PAIRS, nabla_W.rows, batch.rows, batch.job.gradient_scale, A_below, True, delta, False,
            nabla_W.data, nabla_W.stride, nabla_W, batch.scratch,
        )  # fmt: skip
