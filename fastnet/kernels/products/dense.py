"""Matrix products: the loops that feed the register tile from the caches."""

from ..jit.cpu import prefetch
from ..jit.declare import inline, kernel
from ..jit.simd import lanes, load, real_bytes, store, transpose
from ..jit.target import CACHE_LINE, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from ..jit.types import Matrix, Real, Reals
from ..job import Batch
from .emitter import REALS, Factors
from .tile import multiply_tiles

# Terms summed in one pass of a tile. Each pass costs a round trip of C.
_DEPTH_BLOCK = 256 if TILE_VECTORS == 2 else 128
# The widest strip, in vectors.
_WIDEST = TILE_VECTORS + 1
# The usual one. Sixteen registers hold as many sums at three vectors as at two, with fewer loads.
_USUAL = _WIDEST if _WIDEST * TILE_ROWS[_WIDEST] == TILE_VECTORS * TILE_ROWS[TILE_VECTORS] else TILE_VECTORS
STRIP_BYTES = _USUAL * VECTOR_BYTES
# A large B is packed a panel at a time: its strips one after another, in this many bytes, which must stay in L2.
PANEL_BYTES = 9 * 2**14
# Rows of A that cross a panel together. They share L2 with it.
_BAND_ROWS = 6 * TILE_ROWS[_USUAL]
# Rows of a transposed A that are packed at a time.
_PACKED_ROWS = 256
# An operand is packed if a tile would reach over this many bytes of it, and so miss the TLB,
_SCATTERED_BYTES = 2**16
# and if this many tiles will use the copy.
_REUSES = 6
AHEAD = 6  # rows, when packing

SCRATCH_BYTES = PANEL_BYTES + _PACKED_ROWS * (8 * _DEPTH_BLOCK + CACHE_LINE)


@inline
def _is_scattered(terms: int, step: int) -> bool:
    return terms * step * real_bytes() > _SCATTERED_BYTES


@inline
def _repays_panels(rows: int, terms: int, stride: int) -> bool:
    return _is_scattered(terms, stride) and rows >= _REUSES * TILE_ROWS[TILE_VECTORS]


@inline
def _strip_width(vectors_left: int) -> int:
    """No strip is left with a single vector, which would be bound by loads."""
    if vectors_left <= _WIDEST:
        return vectors_left
    return TILE_VECTORS if vectors_left == _USUAL + 1 else _USUAL


@inline
def _ahead(width: int, columns_left: int) -> int:
    """How far on a strip's tiles should prefetch. Past the last column, the lines may be another core's."""
    return width * lanes() if width * lanes() < columns_left else 0


@kernel
def _multiply_strip(
    kind: Factors, rows: int, width: int, depth: int, alpha: Real, a: Reals, a_stride: int, a_step: int,
    b: Reals, b_stride: int, base: Reals, base_stride: int, c: Reals, c_stride: int, ahead: int,
) -> None:  # fmt: skip
    """One strip of `multiply`, in tiles of nearly equal height: 10 rows are 5 + 5, not 6 + 4."""
    tiles = (rows + TILE_ROWS[width] - 1) // TILE_ROWS[width]
    height = (rows + tiles - 1) // tiles
    count = rows - tiles * (height - 1)
    while tiles:
        multiply_tiles(
            kind, count, height, width, depth, alpha, a, a_stride, a_step, b, b_stride,
            base, base_stride, c, c_stride, ahead,
        )  # fmt: skip
        a += count * height * a_stride
        base += count * height * base_stride
        c += count * height * c_stride
        tiles -= count
        count, height = tiles, height - 1


@kernel
def transpose_block(source: Reals, stride: int, rows: int, columns: int, target: Reals, target_stride: int) -> None:
    """The source is read, and the target written, up to whole vectors both ways."""
    for i in range(0, rows, lanes()):
        for j in range(0, columns, lanes()):
            transpose(source + (i * stride + j), stride, target + (j * target_stride + i), target_stride)


@kernel
def pack(source: Reals, stride: int, rows: int, columns: int, span: int, target: Reals) -> None:
    """Lay out strips of `span` columns one after another, each with no gap between its rows. All are whole vectors."""
    for row in range(rows):
        for j in range(0, columns, CACHE_LINE // real_bytes()):
            prefetch(source + ((row + AHEAD) * stride + j))
        for left in range(0, columns, span):
            width = min(span, columns - left)
            _copy_vectors(source + (row * stride + left), width, target + (left * rows + row * width))


@inline
def _copy_vectors(source: Reals, columns: int, target: Reals) -> None:
    for j in range(0, columns, lanes()):
        store(target + j, load(source + j))


@inline
def panel_columns(terms: int, columns_left: int) -> int:
    """As many strips as fit a panel, or the rest of the columns with their padding."""
    span = _USUAL * lanes()
    most = PANEL_BYTES // (terms * STRIP_BYTES) * span
    return min(most, (columns_left + lanes() - 1) // lanes() * lanes())


@kernel
def multiply_panel(
    kind: Factors, rows: int, columns: int, depth: int, alpha: Real, a: Reals, a_stride: int, a_step: int,
    panel: Reals, base: Reals, base_stride: int, c: Reals, c_stride: int,
) -> None:  # fmt: skip
    """`multiply` for a B that `pack` has laid out."""
    for top in range(0, rows, _BAND_ROWS):
        for left in range(0, columns, _USUAL * lanes()):
            span = min(_USUAL * lanes(), columns - left)
            _multiply_strip(
                kind, min(_BAND_ROWS, rows - top), span // lanes(), depth, alpha, a + top * a_stride, a_stride, a_step,
                panel + left * depth, span, base + (top * base_stride + left), base_stride,
                c + (top * c_stride + left), c_stride, _ahead(_USUAL, columns - left),
            )  # fmt: skip


@inline
def _pack_panel(b: Reals, b_stride: int, b_step: int, terms: int, columns: int, panel: Reals) -> None:
    span = _USUAL * lanes()
    if b_step == 1:
        pack(b, b_stride, terms, columns, span, panel)
        return
    for left in range(0, columns, span):
        width = min(span, columns - left)
        transpose_block(b + left * b_step, b_step, width, terms, panel + left * terms, width)


@kernel
def multiply(
    rows: int, columns: int, depth: int, alpha: Real, a: Reals, a_stride: int, a_step: int,
    b: Reals, b_stride: int, b_step: int, base: Reals, base_stride: int, c: Reals, c_stride: int, scratch: Reals,
) -> None:  # fmt: skip
    """C = base + alpha · A B, where A is (rows, depth) and B is (depth, columns).

    A[i, k] is a[i · a_stride + k · a_step], and likewise for B. Either may be a transpose, if it is padded both ways.
    `base` may be C, or one row with a stride of 0. The padding of the last vector is computed too.
    """
    pitch = _DEPTH_BLOCK + CACHE_LINE // real_bytes()
    for k in range(0, depth, _DEPTH_BLOCK):
        terms = min(_DEPTH_BLOCK, depth - k)
        packs_a = _is_scattered(terms, a_step) and columns >= _REUSES * TILE_VECTORS * lanes()
        tallest = _PACKED_ROWS if packs_a else rows
        for top in range(0, rows, tallest):
            height, left = min(tallest, rows - top), 0
            block, block_stride, block_step = a + (top * a_stride + k * a_step), a_stride, a_step
            if packs_a:
                packed = scratch + PANEL_BYTES // real_bytes()
                transpose_block(block, a_step, terms, height, packed, pitch)
                block, block_stride, block_step = packed, pitch, 1
            while left < columns:
                strip, strip_stride = b + (k * b_stride + left * b_step), b_stride
                start, end = base + (top * base_stride + left), c + (top * c_stride + left)
                if _repays_panels(height, terms, c_stride):
                    span = panel_columns(terms, columns - left)
                    _pack_panel(strip, b_stride, b_step, terms, span, scratch)
                    multiply_panel(
                        REALS, height, span, terms, alpha, block, block_stride, block_step, scratch,
                        start, base_stride, end, c_stride,
                    )  # fmt: skip
                else:
                    width = _strip_width((columns - left + lanes() - 1) // lanes())
                    span = width * lanes()
                    if b_step != 1:
                        transpose_block(strip, b_step, span, terms, scratch, span)
                        strip, strip_stride = scratch, span
                    _multiply_strip(
                        REALS, height, width, terms, alpha, block, block_stride, block_step, strip, strip_stride,
                        start, base_stride, end, c_stride, _ahead(width, columns - left),
                    )  # fmt: skip
                left += span
        base, base_stride = c, c_stride


@inline
def times_plus(batch: Batch, A: Matrix, B: Matrix, row: Reals, C: Matrix) -> None:
    """C = A B + row, for the batch's rows of A and C."""
    multiply(
        batch.rows, C.columns, A.columns, 1.0, A.data, A.stride, 1, B.data, B.stride, 1,
        row, 0, C.data, C.stride, batch.scratch,
    )  # fmt: skip


@inline
def times_transpose(batch: Batch, A: Matrix, B: Matrix, C: Matrix) -> None:
    """C = A Bᵀ, for the batch's rows of A and C."""
    multiply(
        batch.rows, C.columns, A.columns, 1.0, A.data, A.stride, 1, B.data, B.step, B.stride,
        batch.job.zeros, 0, C.data, C.stride, batch.scratch,
    )  # fmt: skip


@inline
def add_transpose_times(batch: Batch, A: Matrix, B: Matrix, C: Matrix) -> None:
    """C += Aᵀ B, times the job's `gradient_scale`, over the batch's rows of A and B."""
    multiply(
        C.rows, C.columns, batch.rows, batch.job.gradient_scale, A.data, 1, A.stride, B.data, B.stride, 1,
        C.data, C.stride, C.data, C.stride, batch.scratch,
    )  # fmt: skip
