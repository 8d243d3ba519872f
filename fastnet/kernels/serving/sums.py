"""The innermost loops, in LLVM IR. Widths are in whole vectors and strides in reals.

Each goes on from the sum so far and adds one term at a time, in the order of the inputs. So neither cutting a sum
into blocks nor skipping its zeros changes a bit of it.
"""

from typing import Any

from llvmlite import ir

from ..jit import emit
from ..jit.declare import primitive
from ..jit.emit import INT64, hot_loop, vector_type
from ..jit.target import CACHE_LINE, STRIP_VECTORS, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from ..jit.types import REAL, Int32s, Real, Reals

_WIDTHS = TILE_VECTORS + 1
PACKING = 0  # in place of a height: the tallest tile of the full width, which also copies its strip of W to the panel


def _at(builder: Any, base: Any, index: Any, stride: Any) -> Any:
    return builder.gep(base, [builder.mul(index, stride)])


def _pinned(builder: Any, value: Any) -> Any:
    """The same integer, which LLVM can neither rewrite in terms of others nor work out ahead for every shape."""
    return builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [value], True)


def _vectors(builder: Any, start: Any, width: int) -> list[Any]:
    return [builder.gep(start, [INT64(i * vector_type().count)]) for i in range(width)]


def _resume(builder: Any, start: Any, width: int) -> list[Any]:
    sums = [emit.variable(builder, vector_type()) for _ in range(width)]
    for total, address in zip(sums, _vectors(builder, start, width), strict=True):
        builder.store(emit.load(builder, address), total)
    return sums


def _add(builder: Any, sums: list[Any], address: Any, weights: list[Any]) -> None:
    factor = emit.splat(builder, builder.load(address))
    for total, weight in zip(sums, weights, strict=True):
        builder.store(emit.fma(builder, factor, weight, builder.load(total)), total)


def _store(builder: Any, start: Any, vectors: list[Any]) -> None:
    for address, vector in zip(_vectors(builder, start, len(vectors)), vectors, strict=True):
        emit.store(builder, address, vector)


@primitive
def add_tiles(
    builder: Any, count: int, height: int, width: int, depth: int, a: Reals, a_stride: int, panel: Reals,
    base: Reals, base_stride: int, z: Reals, z_stride: int, w: Reals, w_stride: int,
) -> None:  # fmt: skip
    """Z = base + A · panel for `count` tiles, one below the other. The panel is `depth` rows of `width` vectors.

    A `PACKING` tile fills the panel from `w` as it goes. Any other prefetches `depth` places from `w` on.
    """

    def emit_case(shape: int) -> None:
        rows, vectors = divmod(shape, _WIDTHS)
        packs, rows = rows == PACKING, rows or TILE_ROWS[vectors]
        offsets = [INT64(0), *(_pinned(builder, builder.mul(a_stride, INT64(row))) for row in range(1, rows))]
        with hot_loop(builder, count) as tile:
            top = _pinned(builder, builder.mul(tile, INT64(rows)))
            a_top, base_top = _at(builder, a, top, a_stride), _at(builder, base, top, base_stride)
            step = _pinned(builder, base_stride)
            sums = [_resume(builder, _at(builder, base_top, INT64(row), step), vectors) for row in range(rows)]
            with hot_loop(builder, depth) as k:
                held, source = (
                    _at(builder, panel, k, INT64(vectors * vector_type().count)),
                    _at(builder, w, k, w_stride),
                )
                weights = [emit.load(builder, at) for at in _vectors(builder, source if packs else held, vectors)]
                if packs:
                    _store(builder, held, weights)
                else:
                    for address in _vectors(builder, source, vectors)[:: CACHE_LINE // VECTOR_BYTES]:
                        emit.prefetch(builder, address)
                for row in range(rows):
                    _add(builder, sums[row], builder.gep(builder.gep(a_top, [k]), [offsets[row]]), weights)
            z_top, step = _at(builder, z, top, z_stride), _pinned(builder, z_stride)
            for row in range(rows):
                _store(builder, _at(builder, z_top, INT64(row), step), list(map(builder.load, sums[row])))

    shapes = [rows * _WIDTHS + vectors for vectors in range(1, _WIDTHS) for rows in range(1, TILE_ROWS[vectors] + 1)]
    shape = builder.add(builder.mul(height, INT64(_WIDTHS)), width)
    emit.switch(builder, shape, [PACKING * _WIDTHS + TILE_VECTORS, *shapes], emit_case)


@primitive
def add_nonzeros(
    builder: Any, width: int, values: Reals, columns: Int32s, count: int, w: Reals, stride: int, z: Reals
) -> None:
    """z += Σ value · W[column], over `width` vectors."""

    def emit_case(vectors: int) -> None:
        sums = _resume(builder, z, vectors)
        with hot_loop(builder, count) as item:
            row = _at(builder, w, builder.zext(builder.load(builder.gep(columns, [item])), INT64), stride)
            weights = [emit.load(builder, address) for address in _vectors(builder, row, vectors)]
            _add(builder, sums, builder.gep(values, [item]), weights)
        _store(builder, z, list(map(builder.load, sums)))

    emit.switch(builder, width, range(1, STRIP_VECTORS + 1), emit_case)


@primitive
def add_term(builder: Any, value: Real, weight: Real, total: Real) -> Real:
    """total + value · weight, rounded as in a vector's lane."""
    return emit.call(builder, f"llvm.fmuladd.f{8 * REAL.get().itemsize}", total.type, value, weight, total)
