"""The micro-kernels of training, in LLVM IR: one unrolled copy for each shape that fits the registers.

All widths are in whole vectors and all strides in reals. The order of a sum never depends on
the shape, so the way a matrix is cut into tiles never changes a bit of the result.
"""

from typing import Any

from ..jit import emit
from ..jit.declare import primitive
from ..jit.emit import INT64, hot_loop, strided, vector_type
from ..jit.target import TILE_ROWS, WIDEST_STRIP
from ..jit.types import Int32s, Real, Reals
from ..rows.nonzeros import CODE_BITS, Encoding
from .emitter import (
    Factors,
    broadcast,
    emit_tile,
    load_strip,
    prefetch_strip,
    row_offsets,
    store_scaled,
    store_strip,
    zeros,
)

_WIDTHS = len(TILE_ROWS)
NARROW = 4  # vectors: half of the sums that two FMA units with a latency of four cycles need


@primitive
def multiply_tiles(
    builder: Any, kind: Factors, count: int, height: int, width: int, depth: int, alpha: Real,
    a: Reals, a_stride: int, a_step: int, b: Reals, b_stride: int,
    base: Reals, base_stride: int, c: Reals, c_stride: int, ahead: int,
) -> None:  # fmt: skip
    """C = base + alpha · A B for `count` tiles, one below the other, of `height` rows by `width` vectors.

    A[i, k] is a[i · a_stride + k · a_step], for k < depth. `base` may be C, or one row with a stride of 0.
    The lines `ahead` reals further on in B and C are prefetched.
    """

    def emit_case(shape: int) -> None:
        rows, vectors = divmod(shape, _WIDTHS)
        offsets = row_offsets(builder, a_stride, rows)
        with hot_loop(builder, count) as tile:
            top = emit.opaque(builder, builder.mul(tile, INT64(rows)))
            a_top, base_top = strided(builder, a, top, a_stride), strided(builder, base, top, base_stride)
            c_top = strided(builder, c, top, c_stride)
            # Another core may share C's lines, and stores would win them back one slow trip at a time. Skip the
            # prefetch for the last strip, which the one before has fetched, and when there is only one.
            with (
                builder.if_then(builder.icmp_signed("!=", ahead, INT64(0))),
                hot_loop(builder, INT64(rows)) as row_number,
            ):
                c_row = strided(builder, c_top, emit.opaque(builder, row_number), c_stride)
                prefetch_strip(builder, c_row, vectors, to_write=True)
                prefetch_strip(builder, builder.gep(c_row, [ahead]), vectors, to_write=True)

            def term(k: Any) -> Any:
                b_row = strided(builder, b, k, b_stride)
                prefetch_strip(builder, builder.gep(b_row, [ahead]), vectors)
                weights = load_strip(builder, b_row, vectors)
                return broadcast(builder, strided(builder, a_top, k, a_step), offsets), weights

            sums = emit_tile(builder, zeros(rows, vectors), depth, term, kind=kind)
            # Or LLVM would work out the offsets for every shape, and spill them, before it knows which is wanted.
            base_step, c_step = emit.opaque(builder, base_stride), emit.opaque(builder, c_stride)
            for row, totals in enumerate(sums):
                source = strided(builder, base_top, row, base_step)
                store_scaled(builder, strided(builder, c_top, row, c_step), source, alpha, totals)

    shapes = [rows * _WIDTHS + vectors for vectors, most in enumerate(TILE_ROWS) for rows in range(1, most + 1)]
    emit.switch(builder, builder.add(builder.mul(height, INT64(_WIDTHS)), width), shapes, emit_case)


def _decode(builder: Any, encoding: Encoding, values: Any, entries: Any, item: Any) -> tuple[Any, Any]:
    """A nonzero's column, and its value in all the lanes of a vector."""
    entry = builder.zext(builder.load(builder.gep(entries, [item])), INT64)
    [value] = broadcast(builder, values, [builder.and_(entry, INT64(2**CODE_BITS - 1)) if encoding.is_coded else item])
    return builder.lshr(entry, INT64(encoding.column_shift)), value


@primitive
def gather_strip(
    builder: Any, encoding: Encoding, width: int, values: Reals, entries: Int32s, start: int, stop: int,
    w: Reals, stride: int, alpha: Real, base: Reals, z: Reals,
) -> None:  # fmt: skip
    """z = base + alpha · Σ value · W[column] for the nonzeros from `start` to `stop`, over `width` vectors.

    If W's whole rows are too narrow to keep the FMA units busy, even and odd terms are summed apart.
    """

    def emit_case(case: int) -> None:
        vectors, chains = (case - WIDEST_STRIP, 2) if case > WIDEST_STRIP else (case, 1)

        def term(item: Any) -> Any:
            column, value = _decode(builder, encoding, values, entries, builder.add(start, item))
            return [value], load_strip(builder, strided(builder, w, column, stride), vectors)

        [sums] = emit_tile(builder, zeros(1, vectors), builder.sub(stop, start), term, chains, interleaved=True)
        store_scaled(builder, z, base, alpha, sums)

    is_narrow = builder.icmp_signed("<=", stride, INT64(NARROW * vector_type().count))
    case = builder.add(width, builder.select(is_narrow, INT64(WIDEST_STRIP), INT64(0)))
    emit.switch(builder, case, range(1, WIDEST_STRIP + NARROW + 1), emit_case)


@primitive
def scatter_strip(
    builder: Any, encoding: Encoding, width: int, values: Reals, entries: Int32s, start: int, stop: int,
    w: Reals, stride: int, alpha: Real, delta: Reals,
) -> None:  # fmt: skip
    """W[column] += value · alpha · delta for the nonzeros from `start` to `stop`, over `width` vectors."""

    def emit_case(vectors: int) -> None:
        scale = emit.splat(builder, alpha)
        steps = [builder.fmul(scale, vector) for vector in load_strip(builder, delta, vectors)]
        with hot_loop(builder, builder.sub(stop, start)) as item:
            column, value = _decode(builder, encoding, values, entries, builder.add(start, item))
            strip = strided(builder, w, column, stride)
            pairs = zip(steps, load_strip(builder, strip, vectors), strict=True)
            store_strip(builder, strip, [emit.fma(builder, value, step, weight) for step, weight in pairs])

    emit.switch(builder, width, range(1, WIDEST_STRIP + 1), emit_case)
