"""The micro-kernels on the caller's weights, in LLVM IR. Widths are in whole vectors and strides in reals.

Each goes on from the sum so far and adds one term at a time, in the order of the inputs. So neither cutting a sum
into blocks nor skipping its zeros changes a bit of it.
"""

from typing import Any

from ..jit import emit
from ..jit.declare import primitive
from ..jit.emit import INT64, hot_loop, strided, vector_type
from ..jit.target import STRIP_VECTORS, TILE_ROWS, TILE_VECTORS
from ..jit.types import REAL, Int32s, Real, Reals
from ..products.emitter import broadcast, emit_tile, load_strip, prefetch_strip, row_offsets, store_strip

_SKIPPING, _WIDTHS = 0, TILE_VECTORS + 1  # in place of a width: the full one, over listed inputs
_AHEAD = 6  # rows of W. With more, those of a wide layer would crowd each other out of L1.
LOWEST_SKIPPING = TILE_ROWS[TILE_VECTORS] - 1  # rows of a tile that may skip inputs
UNROLLED = 4  # terms in one turn of a tile's loop
PACKING = 0  # in place of a height: the tallest tile of the full width, which also copies its strip of W to the panel


def _listed(builder: Any, inputs: Any, number: Any) -> Any:
    return builder.zext(builder.load(builder.gep(inputs, [number])), INT64)


@primitive
def add_tiles(
    builder: Any, count: int, height: int, width: int, depth: int, listed: Int32s, skips: bool,
    a: Reals, a_stride: int, panel: Reals,
    base: Reals, base_stride: int, z: Reals, z_stride: int, w: Reals, w_stride: int,
) -> None:  # fmt: skip
    """Z = base + A · panel for `count` tiles, one below the other. The panel is `depth` rows of `width` vectors.

    If it `skips`, a tile of the full width sums over only the `depth` inputs that are `listed`.
    A `PACKING` tile fills the panel from `w` as it goes. Any other prefetches a row of `w` in each turn of its loop.
    """

    def emit_case(shape: int) -> None:
        rows, vectors = divmod(shape, _WIDTHS)
        is_listed, vectors = vectors == _SKIPPING, vectors or TILE_VECTORS
        packs, rows = rows == PACKING, rows or TILE_ROWS[vectors]
        offsets = row_offsets(builder, a_stride, rows)
        # Only the usual shapes are unrolled, since each copy takes time to compile.
        is_usual = vectors == TILE_VECTORS and rows >= TILE_ROWS[vectors] - 1 and not (packs or is_listed)

        def prefetch(turn: Any) -> None:
            prefetch_strip(builder, strided(builder, w, builder.add(turn, INT64(_AHEAD * packs)), w_stride), vectors)

        def term(number: Any) -> Any:
            k = _listed(builder, listed, number) if is_listed else number
            held = strided(builder, panel, k, vectors * vector_type().count)
            weights = load_strip(builder, strided(builder, w, k, w_stride) if packs else held, vectors)
            if packs:
                store_strip(builder, held, weights)
            if is_listed:  # or LLVM would load all the rows' factors first, and spill sums to make room
                k = emit.opaque(builder, k)
            return (factor for a_row in a_rows for factor in broadcast(builder, a_row, [k])), weights

        with hot_loop(builder, count) as tile:
            top = emit.opaque(builder, builder.mul(tile, INT64(rows)))
            a_top, base_top = strided(builder, a, top, a_stride), strided(builder, base, top, base_stride)
            a_rows, step = [builder.gep(a_top, [at]) for at in offsets], emit.opaque(builder, base_stride)
            start = [load_strip(builder, strided(builder, base_top, row, step), vectors) for row in range(rows)]
            sums = emit_tile(builder, start, depth, term, UNROLLED if is_usual else 1, each_turn=prefetch)
            z_top, step = strided(builder, z, top, z_stride), emit.opaque(builder, z_stride)
            for row, totals in enumerate(sums):
                store_strip(builder, strided(builder, z_top, row, step), totals)

    shapes = [
        rows * _WIDTHS + vectors
        for vectors in range(_WIDTHS)
        for rows in range(1 if vectors else LOWEST_SKIPPING, TILE_ROWS[vectors or TILE_VECTORS] + 1)
    ]
    shape = builder.add(builder.mul(height, INT64(_WIDTHS)), builder.select(skips, INT64(_SKIPPING), width))
    emit.switch(builder, shape, [PACKING * _WIDTHS + TILE_VECTORS, *shapes], emit_case)


@primitive
def add_nonzeros(
    builder: Any, width: int, values: Reals, columns: Int32s, count: int, w: Reals, stride: int, z: Reals
) -> None:
    """z += Σ value · W[column], over `width` vectors."""

    def emit_case(vectors: int) -> None:
        def term(item: Any) -> Any:
            row = strided(builder, w, _listed(builder, columns, item), stride)
            return broadcast(builder, values, [item]), load_strip(builder, row, vectors)

        store_strip(builder, z, *emit_tile(builder, [load_strip(builder, z, vectors)], count, term))

    emit.switch(builder, width, range(1, STRIP_VECTORS + 1), emit_case)


@primitive
def add_term(builder: Any, value: Real, weight: Real, total: Real) -> Real:
    """total + value · weight, rounded as in a vector's lane."""
    real = REAL.get()
    return emit.call(builder, f"llvm.fmuladd.f{8 * real.itemsize}", emit.scalar_type(real), value, weight, total)
