"""The two micro-kernels of a block, in LLVM IR. Strides are in reals."""

from typing import Any

from llvmlite import ir

from ..jit import emit
from ..jit.declare import primitive
from ..jit.emit import INT64, hot_loop, shuffle, side_by_side, strided, vector_type
from ..jit.target import TILE_VECTORS, VECTOR_BYTES
from ..jit.types import REAL, Reals
from ..products.emitter import (
    add_outer_product,
    broadcast,
    emit_tile,
    load_strip,
    row_offsets,
    store_strip,
    variables,
    zeros,
)

STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES  # of one unit
TILE_UNITS = 6
DOT_INPUTS, DOT_UNITS = 3 if TILE_VECTORS == 2 else 4, 4


def _strip_rows() -> int:
    return STRIP_BYTES // REAL.get().itemsize


@primitive
def strip_rows(builder: Any) -> int:
    return INT64(_strip_rows())


def _unit(builder: Any, strip: Any, unit: Any) -> Any:
    """The address of one unit's values in a strip."""
    return strided(builder, strip, unit, _strip_rows())


@primitive
def sum_units(
    builder: Any, units: int, strips: int, terms: int, w: Reals, term_step: int, unit_step: int, bias: Reals,
    source: Reals, source_stride: int, target: Reals, target_stride: int,
) -> None:  # fmt: skip
    """target[j] = bias[j] + Σᵢ w[i · term_step + j · unit_step] · source[i], for up to `TILE_UNITS` units j."""

    def emit_case(count: int) -> None:
        offsets = row_offsets(builder, unit_step, count)

        def term(i: Any) -> Any:
            values = load_strip(builder, _unit(builder, below, i), TILE_VECTORS)
            return broadcast(builder, strided(builder, w, i, term_step), offsets), values

        with hot_loop(builder, strips) as strip:
            below = strided(builder, source, strip, source_stride)
            above = strided(builder, target, strip, target_stride)
            start = [[each] * TILE_VECTORS for each in broadcast(builder, bias, map(INT64, range(count)))]
            for j, totals in enumerate(emit_tile(builder, start, terms, term)):
                store_strip(builder, _unit(builder, above, j), totals)

    emit.switch(builder, units, range(1, TILE_UNITS + 1), emit_case)


def _fold(builder: Any, first: Any, second: Any, run: int) -> Any:
    """Add neighbouring runs of lanes. The sums come alternately from each vector."""
    size = first.type.count
    if run == size:
        return shuffle(builder, first, second, range(2 * size))
    picks = [i // (2 * run) * 2 * run + i % run + size * (i // run % 2) for i in range(size)]
    return builder.fadd(*(shuffle(builder, first, second, [pick + by for pick in picks]) for by in (0, run)))


def _lane_sums(builder: Any, vectors: list[Any]) -> Any:
    """The sums of up to four vectors' lanes, side by side."""
    a, b, c, d = vectors + vectors[-1:] * (4 - len(vectors))
    sums = _fold(builder, _fold(builder, a, b, 1), _fold(builder, c, d, 1), 2)
    while (half := sums.type.count // 2) >= 4:
        sums = builder.fadd(*(shuffle(builder, sums, sums, range(first, first + half)) for first in (0, half)))
    return shuffle(builder, sums, sums, range(len(vectors)))


@primitive
def add_dots(
    builder: Any, inputs: int, units: int, tiles: int, strips: int,
    a: Reals, a_stride: int, delta: Reals, delta_stride: int, nabla: Reals, stride: int,
) -> None:  # fmt: skip
    """nabla[i, j] += Σ a[i] · delta[j] over the rows, for some `tiles` side by side, each of `inputs` by `units`."""

    def emit_case(shape: int) -> None:
        height, width = divmod(shape, DOT_UNITS + 1)
        with hot_loop(builder, tiles) as tile:
            sums = variables(builder, zeros(width, height))
            deltas = strided(builder, delta, tile, width * _strip_rows())
            with hot_loop(builder, strips) as strip:
                below, above = strided(builder, a, strip, a_stride), strided(builder, deltas, strip, delta_stride)
                for part in zip(*(side_by_side(builder, each, TILE_VECTORS) for each in (below, above)), strict=True):
                    values = [emit.load(builder, _unit(builder, part[0], i)) for i in range(height)]
                    factors = (emit.load(builder, _unit(builder, part[1], j)) for j in range(width))
                    add_outer_product(builder, sums, factors, values)
            for i, totals in enumerate(zip(*sums, strict=True)):
                address = strided(builder, strided(builder, nabla, tile, width), i, stride)
                before = emit.load(builder, address, ir.VectorType(vector_type().element, width))
                emit.store(builder, address, builder.fadd(before, _lane_sums(builder, list(map(builder.load, totals)))))

    shapes = [i * (DOT_UNITS + 1) + j for i in range(1, DOT_INPUTS + 1) for j in range(1, DOT_UNITS + 1)]
    emit.switch(builder, builder.add(builder.mul(inputs, INT64(DOT_UNITS + 1)), units), shapes, emit_case)
