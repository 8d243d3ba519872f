"""The micro-kernels, in LLVM IR: one unrolled copy for each shape that fits the registers.

All widths are in whole vectors and all strides in reals. The order of a sum never depends on
the shape, so the way a matrix is cut into tiles never changes a bit of the result.
"""

from functools import reduce
from typing import Any

from ..jit import emit
from ..jit.declare import primitive
from ..jit.emit import BOOL, INT64, hot_loop, side_by_side, strided, vector_type
from ..jit.target import CACHE_LINE, TILE_ROWS, VECTOR_BYTES, WIDEST_STRIP
from ..jit.types import Int32s, Real, Reals
from ..rows.nonzeros import CODE_BITS, Encoding

_PER_LINE = CACHE_LINE // VECTOR_BYTES  # vectors
_WIDTHS = len(TILE_ROWS)
NARROW = 4  # vectors: half of the sums that two FMA units with a latency of four cycles need


def _accumulators(builder: Any, width: int) -> list[Any]:
    sums = [emit.variable(builder, vector_type()) for _ in range(width)]
    for total in sums:
        builder.store(vector_type()(None), total)
    return sums


def _accumulate(builder: Any, sums: list[Any], factor: Any, vectors: list[Any]) -> None:
    factor = emit.splat(builder, builder.load(factor))
    for total, vector in zip(sums, vectors, strict=True):
        builder.store(emit.fma(builder, factor, vector, builder.load(total)), total)


def _prefetch_strip(builder: Any, start: Any, width: int, to_write: bool = False) -> None:
    for address in side_by_side(builder, start, width)[::-_PER_LINE]:
        emit.prefetch(builder, address, to_write)


@primitive
def multiply_tiles(
    builder: Any, count: int, height: int, width: int, depth: int, alpha: Real,
    a: Reals, a_stride: int, a_step: int, b: Reals, b_stride: int,
    base: Reals, base_stride: int, c: Reals, c_stride: int, ahead: int,
) -> None:  # fmt: skip
    """C = base + alpha · A B for `count` tiles, one below the other, of `height` rows by `width` vectors.

    A[i, k] is a[i · a_stride + k · a_step], for k < depth. `base` may be C, or one row with a stride of 0.
    The lines `ahead` reals further on in B and C are prefetched.
    """

    def emit_case(shape: int) -> None:
        rows, vectors = divmod(shape, _WIDTHS)
        # LLVM would chain the rows' addresses, one add after another.
        offsets = [INT64(0), *(emit.opaque(builder, builder.mul(a_stride, INT64(row))) for row in range(1, rows))]
        with hot_loop(builder, count) as tile:
            top = emit.opaque(builder, builder.mul(tile, INT64(rows)))
            a_top, base_top = strided(builder, a, top, a_stride), strided(builder, base, top, base_stride)
            c_top = strided(builder, c, top, c_stride)
            sums = [_accumulators(builder, vectors) for _ in range(rows)]
            # Another core may share these lines, and stores would win them back one slow trip at a time.
            # The strip before has asked for the last one, and a lone strip is too little work to repay it.
            with (
                builder.if_then(builder.icmp_signed("!=", ahead, INT64(0))),
                hot_loop(builder, INT64(rows)) as row_number,
            ):
                c_row = strided(builder, c_top, emit.opaque(builder, row_number), c_stride)
                _prefetch_strip(builder, c_row, vectors, to_write=True)
                _prefetch_strip(builder, builder.gep(c_row, [ahead]), vectors, to_write=True)
            with hot_loop(builder, depth) as k:
                b_start = strided(builder, b, k, b_stride)
                _prefetch_strip(builder, builder.gep(b_start, [ahead]), vectors)
                b_row = [emit.load(builder, address) for address in side_by_side(builder, b_start, vectors)]
                a_column = strided(builder, a_top, k, a_step)
                for row in range(rows):
                    _accumulate(builder, sums[row], builder.gep(a_column, [offsets[row]]), b_row)
            scale = emit.splat(builder, alpha)
            # Or LLVM would work out the offsets for every shape, and spill them, before it knows which is wanted.
            base_step, c_step = emit.opaque(builder, base_stride), emit.opaque(builder, c_stride)
            for row in range(rows):
                sources = side_by_side(builder, strided(builder, base_top, row, base_step), vectors)
                targets = side_by_side(builder, strided(builder, c_top, row, c_step), vectors)
                for total, source, target in zip(sums[row], sources, targets, strict=True):
                    result = emit.fma(builder, scale, builder.load(total), emit.load(builder, source))
                    emit.store(builder, target, result)

    shapes = [rows * _WIDTHS + vectors for vectors, most in enumerate(TILE_ROWS) for rows in range(1, most + 1)]
    emit.switch(builder, builder.add(builder.mul(height, INT64(_WIDTHS)), width), shapes, emit_case)


def _decode(builder: Any, encoding: Encoding, values: Any, entries: Any, item: Any) -> tuple[Any, Any]:
    """A nonzero's column, and the address of its value."""
    entry = builder.zext(builder.load(builder.gep(entries, [item])), INT64)
    index = builder.and_(entry, INT64(2**CODE_BITS - 1)) if encoding.is_coded else item
    return builder.lshr(entry, INT64(encoding.column_shift)), builder.gep(values, [index])


@primitive
def gather_strip(
    builder: Any, encoding: Encoding, width: int, values: Reals, entries: Int32s, start: int, stop: int,
    w: Reals, stride: int, alpha: Real, base: Reals, z: Reals,
) -> None:  # fmt: skip
    """z = base + alpha · Σ value · W[column] for the nonzeros from `start` to `stop`, over `width` vectors.

    If W's whole rows are too narrow to keep the FMA units busy, even and odd terms are summed apart.
    """
    count = builder.sub(stop, start)

    def emit_case(case: int) -> None:
        vectors, chains = (case - WIDEST_STRIP, 2) if case > WIDEST_STRIP else (case, 1)
        sums = [_accumulators(builder, vectors) for _ in range(chains)]

        def add_item(chain: int, item: Any) -> None:
            column, value = _decode(builder, encoding, values, entries, builder.add(start, item))
            strip = [
                emit.load(builder, at) for at in side_by_side(builder, strided(builder, w, column, stride), vectors)
            ]
            _accumulate(builder, sums[chain], value, strip)

        with hot_loop(builder, builder.lshr(count, INT64(chains - 1))) as turn:
            for chain in range(chains):
                add_item(chain, builder.add(builder.mul(turn, INT64(chains)), INT64(chain)))
        if chains == 2:
            with builder.if_then(builder.trunc(count, BOOL)):
                add_item(0, builder.sub(count, INT64(1)))
        scale = emit.splat(builder, alpha)
        ends = zip(side_by_side(builder, base, vectors), side_by_side(builder, z, vectors), *sums, strict=True)
        for source, target, *parts in ends:
            total = reduce(builder.fadd, map(builder.load, parts))
            emit.store(builder, target, emit.fma(builder, scale, total, emit.load(builder, source)))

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
        steps = [builder.fmul(scale, emit.load(builder, at)) for at in side_by_side(builder, delta, vectors)]
        with hot_loop(builder, builder.sub(stop, start)) as item:
            column, value = _decode(builder, encoding, values, entries, builder.add(start, item))
            factor = emit.splat(builder, builder.load(value))
            strip = side_by_side(builder, strided(builder, w, column, stride), vectors)
            weights = [emit.load(builder, address) for address in strip]
            for address, step, weight in zip(strip, steps, weights, strict=True):
                emit.store(builder, address, emit.fma(builder, factor, step, weight))

    emit.switch(builder, width, range(1, WIDEST_STRIP + 1), emit_case)
