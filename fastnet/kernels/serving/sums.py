"""The innermost loops, in LLVM IR. Widths are in whole vectors and strides in reals.

Each goes on from the sum so far and adds one term at a time, in the order of the inputs. So neither cutting a sum
into blocks nor skipping its zeros changes a bit of it.
"""

from typing import Any

from ..jit import emit
from ..jit.declare import primitive
from ..jit.emit import INT64, hot_loop, side_by_side, strided, vector_type
from ..jit.target import CACHE_LINE, STRIP_VECTORS, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from ..jit.types import REAL, Int32s, Real, Reals

_SKIPPING, _WIDTHS = 0, TILE_VECTORS + 1  # in place of a width: the full one, over listed inputs
_PER_LINE = CACHE_LINE // VECTOR_BYTES  # vectors
_AHEAD = 6  # rows of W. With more, those of a wide layer would crowd each other out of L1.
LOWEST_SKIPPING = TILE_ROWS[TILE_VECTORS] - 1  # rows of a tile that may skip inputs
UNROLLED = 4  # terms in one turn of a tile's loop
PACKING = 0  # in place of a height: the tallest tile of the full width, which also copies its strip of W to the panel


def _resume(builder: Any, start: Any, width: int) -> list[Any]:
    sums = [emit.variable(builder, vector_type()) for _ in range(width)]
    for total, address in zip(sums, side_by_side(builder, start, width), strict=True):
        builder.store(emit.load(builder, address), total)
    return sums


def _add(builder: Any, sums: list[Any], address: Any, weights: list[Any]) -> None:
    factor = emit.splat(builder, builder.load(address))
    for total, weight in zip(sums, weights, strict=True):
        builder.store(emit.fma(builder, factor, weight, builder.load(total)), total)


def _store(builder: Any, start: Any, vectors: list[Any]) -> None:
    for address, vector in zip(side_by_side(builder, start, len(vectors)), vectors, strict=True):
        emit.store(builder, address, vector)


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
        offsets = [INT64(0), *(emit.opaque(builder, builder.mul(a_stride, INT64(row))) for row in range(1, rows))]
        # Only the usual shapes are unrolled, since each copy takes time to compile.
        is_usual = vectors == TILE_VECTORS and rows >= TILE_ROWS[vectors] - 1 and not (packs or is_listed)
        unrolled = UNROLLED if is_usual else 1
        with hot_loop(builder, count) as tile:
            top = emit.opaque(builder, builder.mul(tile, INT64(rows)))
            a_top, base_top = strided(builder, a, top, a_stride), strided(builder, base, top, base_stride)
            step = emit.opaque(builder, base_stride)
            sums = [_resume(builder, strided(builder, base_top, INT64(row), step), vectors) for row in range(rows)]

            def add_input(term: Any) -> None:
                k = builder.zext(builder.load(builder.gep(listed, [term])), INT64) if is_listed else term
                held = strided(builder, panel, k, INT64(vectors * vector_type().count))
                source = strided(builder, w, k, w_stride) if packs else held
                weights = [emit.load(builder, address) for address in side_by_side(builder, source, vectors)]
                if packs:
                    _store(builder, held, weights)
                if is_listed:  # or LLVM would load all the rows' factors first, and spill sums to make room
                    k = emit.opaque(builder, k)
                for row in range(rows):
                    _add(builder, sums[row], builder.gep(a_rows[row], [k]), weights)

            turns, a_rows = builder.udiv(depth, INT64(unrolled)), [builder.gep(a_top, [at]) for at in offsets]
            with hot_loop(builder, turns) as turn:
                ahead = strided(builder, w, builder.add(turn, INT64(_AHEAD * packs)), w_stride)
                for address in side_by_side(builder, ahead, vectors)[::-_PER_LINE]:
                    emit.prefetch(builder, address)
                for i in range(unrolled):
                    add_input(builder.add(builder.mul(turn, INT64(unrolled)), INT64(i)))
            if is_usual:
                with hot_loop(builder, builder.urem(depth, INT64(unrolled))) as i:
                    add_input(builder.add(builder.mul(turns, INT64(unrolled)), i))
            z_top, step = strided(builder, z, top, z_stride), emit.opaque(builder, z_stride)
            for row in range(rows):
                _store(builder, strided(builder, z_top, INT64(row), step), list(map(builder.load, sums[row])))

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
        sums = _resume(builder, z, vectors)
        with hot_loop(builder, count) as item:
            row = strided(builder, w, builder.zext(builder.load(builder.gep(columns, [item])), INT64), stride)
            weights = [emit.load(builder, address) for address in side_by_side(builder, row, vectors)]
            _add(builder, sums, builder.gep(values, [item]), weights)
        _store(builder, z, list(map(builder.load, sums)))

    emit.switch(builder, width, range(1, STRIP_VECTORS + 1), emit_case)


@primitive
def add_term(builder: Any, value: Real, weight: Real, total: Real) -> Real:
    """total + value · weight, rounded as in a vector's lane."""
    real = REAL.get()
    return emit.call(builder, f"llvm.fmuladd.f{8 * real.itemsize}", emit.scalar_type(real), value, weight, total)
