"""Matrix products: the loops that feed the register tile from the caches."""

from .compiler import inline, kernel
from .simd import lanes, transpose
from .target import TILE_ROWS, TILE_VECTORS
from .tile import multiply_tiles
from .values import Real, Reals

# Terms summed in one pass of a tile. Its strip of B must stay in L1; each pass costs a round trip of C.
DEPTH_BLOCK = 256 if TILE_VECTORS == 2 else 128
# Rows that pass over one strip of B. Their block of A must stay in L2.
_ROW_BLOCK = 144
# The widest strip, in vectors.
WIDEST = TILE_VECTORS + 1


@inline
def _strip_width(vectors_left: int) -> int:
    """A last single vector joins the strip before it: alone it would be bound by loads."""
    return vectors_left if vectors_left <= WIDEST else TILE_VECTORS


@kernel
def _multiply_strip(
    rows: int, width: int, depth: int, alpha: Real, a: Reals, a_stride: int, a_step: int,
    b: Reals, b_stride: int, base: Reals, base_stride: int, c: Reals, c_stride: int,
) -> None:  # fmt: skip
    """One strip of `multiply`, in tiles of nearly equal height: 10 rows are 5 + 5, not 6 + 4."""
    tiles = (rows + TILE_ROWS[width] - 1) // TILE_ROWS[width]
    height = (rows + tiles - 1) // tiles
    count = rows - tiles * (height - 1)
    while tiles:
        multiply_tiles(
            count, height, width, depth, alpha, a, a_stride, a_step, b, b_stride, base, base_stride, c, c_stride
        )
        a += count * height * a_stride
        base += count * height * base_stride
        c += count * height * c_stride
        tiles -= count
        count, height = tiles, height - 1


@kernel
def multiply(
    rows: int, columns: int, depth: int, alpha: Real, a: Reals, a_stride: int, a_step: int,
    b: Reals, base: Reals, base_stride: int, c: Reals, stride: int,
) -> None:  # fmt: skip
    """C = base + alpha · A B, where B (depth, columns) and C (rows, columns) share `stride`.

    A[i, k] is a[i · a_stride + k · a_step], so it may be a transpose. `base` may be C, or one row with a
    stride of 0. The padding of the last vector is computed too.
    """
    for k in range(0, depth, DEPTH_BLOCK):
        for top in range(0, rows, _ROW_BLOCK):
            left = 0
            while left < columns:
                width = _strip_width((columns - left + lanes() - 1) // lanes())
                _multiply_strip(
                    min(_ROW_BLOCK, rows - top), width, min(DEPTH_BLOCK, depth - k), alpha,
                    a + (top * a_stride + k * a_step), a_stride, a_step, b + (k * stride + left), stride,
                    base + (top * base_stride + left), base_stride, c + (top * stride + left), stride,
                )  # fmt: skip
                left += width * lanes()
        base, base_stride = c, stride


@kernel
def multiply_by_transpose(
    rows: int, columns: int, depth: int, a: Reals, b: Reals, stride: int,
    c: Reals, c_stride: int, zeros: Reals, scratch: Reals,
) -> None:  # fmt: skip
    """C = A Bᵀ, where A (rows, depth) and B (columns, depth) share `stride`.

    B is padded both ways. Each strip of Bᵀ is laid out in `scratch`, DEPTH_BLOCK × WIDEST vectors.
    """
    base, base_stride = zeros, 0
    for k in range(0, depth, DEPTH_BLOCK):
        terms = min(DEPTH_BLOCK, depth - k)
        left = 0
        while left < columns:
            width = _strip_width((columns - left + lanes() - 1) // lanes())
            span = width * lanes()
            for i in range(0, span, lanes()):
                for j in range(0, terms, lanes()):
                    transpose(b + ((left + i) * stride + k + j), stride, scratch + (j * span + i), span)
            _multiply_strip(
                rows, width, terms, 1.0, a + k, stride, 1, scratch, span,
                base + left, base_stride, c + left, c_stride,
            )  # fmt: skip
            left += span
        base, base_stride = c, c_stride
