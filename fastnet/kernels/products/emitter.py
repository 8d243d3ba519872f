"""The one register tile, in LLVM IR: a block of vector sums that gains an outer product for each term.

Every product is this loop. Its callers say what the sums start from, where a term's numbers come from, and what
becomes of the result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ..jit import emit
from ..jit.emit import INT32, INT64, constant, hot_loop, side_by_side, vector_type
from ..jit.target import CACHE_LINE, VECTOR_BYTES
from ..jit.types import Constant

Tile = list[list[Any]]  # rows of vectors
# From a term's number to a factor for each row of the tile, and a vector for each of its columns. The factors may be
# emitted one by one, as they are asked for, so that they need only one register.
Term = Callable[[Any], tuple[Iterable[Any], Sequence[Any]]]


@dataclass(frozen=True)
class Factors(Constant):
    """What a term's numbers are. These are plain reals."""

    @property
    def key(self) -> str:
        return "reals"

    def multiply_add(self, builder: Any, a: Any, b: Any, total: Any) -> Any:
        return emit.fma(builder, a, b, total)


@dataclass(frozen=True)
class Pairs(Factors):
    """Each float32 lane holds two bfloat16s, so a term is two terms. Unless `is_native`, any CPU can multiply them."""

    is_native: bool

    @property
    def key(self) -> str:
        return "pairs" if self.is_native else "portable_pairs"

    def multiply_add(self, builder: Any, a: Any, b: Any, total: Any) -> Any:
        bits = vector_type(INT32)
        a, b = builder.bitcast(a, bits), builder.bitcast(b, bits)
        if self.is_native:
            return emit.call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", total.type, total, a, b)
        for half, operand in ((builder.and_, -(2**16)), (builder.shl, 16)):
            a_half, b_half = (builder.bitcast(half(each, constant(bits, operand)), total.type) for each in (a, b))
            total = emit.fma(builder, a_half, b_half, total)
        return total


REALS = Factors()


def emit_tile(
    builder: Any, start: Tile, depth: Any, term: Term, unrolled: int = 1, interleaved: bool = False,
    each_turn: Callable[[Any], None] | None = None, kind: Factors = REALS,
) -> Tile:  # fmt: skip
    """`start` plus `depth` terms, which are added in order, `unrolled` in each turn of the loop.

    If `interleaved`, the terms of a turn go to sums of their own, so that a small tile keeps the FMA units busy.
    """
    chains = [variables(builder, start)]
    chains += [variables(builder, zeros(len(start), len(start[0]))) for _ in range((unrolled - 1) * interleaved)]
    turns = builder.udiv(depth, INT64(unrolled))
    with hot_loop(builder, turns) as turn:
        if each_turn:
            each_turn(turn)
        for i in range(unrolled):
            number = builder.add(builder.mul(turn, INT64(unrolled)), INT64(i))
            add_outer_product(builder, chains[i % len(chains)], *term(number), kind)
    if unrolled > 1:
        with hot_loop(builder, builder.urem(depth, INT64(unrolled))) as i:
            add_outer_product(builder, chains[0], *term(builder.add(builder.mul(turns, INT64(unrolled)), i)), kind)
    rows = (zip(*parts, strict=True) for parts in zip(*chains, strict=True))
    return [[reduce(builder.fadd, map(builder.load, parts)) for parts in row] for row in rows]


def zeros(height: int, width: int) -> Tile:
    return [[vector_type()(None)] * width] * height


def variables(builder: Any, start: Tile) -> Tile:
    """The addresses of sums that have these first values."""
    sums = [[emit.variable(builder, vector_type()) for _ in row] for row in start]
    for addresses, values in zip(sums, start, strict=True):
        for address, value in zip(addresses, values, strict=True):
            builder.store(value, address)
    return sums


def add_outer_product(
    builder: Any, sums: Tile, factors: Iterable[Any], vectors: Sequence[Any], kind: Factors = REALS
) -> None:
    for row, factor in zip(sums, factors, strict=True):
        for total, vector in zip(row, vectors, strict=True):
            builder.store(kind.multiply_add(builder, factor, vector, builder.load(total)), total)


def row_offsets(builder: Any, stride: Any, height: int) -> list[Any]:
    """Each in a register of its own. LLVM would chain the rows' addresses, one add after another."""
    return [INT64(0), *(emit.opaque(builder, builder.mul(stride, INT64(row))) for row in range(1, height))]


def broadcast(builder: Any, start: Any, offsets: Iterable[Any]) -> Iterable[Any]:
    """The reals at these offsets from an address, each in all the lanes of a vector."""
    return (emit.splat(builder, builder.load(builder.gep(start, [offset]))) for offset in offsets)


def load_strip(builder: Any, start: Any, width: int) -> list[Any]:
    return [emit.load(builder, address) for address in side_by_side(builder, start, width)]


def store_strip(builder: Any, start: Any, vectors: Sequence[Any]) -> None:
    for address, vector in zip(side_by_side(builder, start, len(vectors)), vectors, strict=True):
        emit.store(builder, address, vector)


def store_scaled(builder: Any, target: Any, base: Any, alpha: Any, vectors: Sequence[Any]) -> None:
    """target = base + alpha · vectors."""
    scale, width = emit.splat(builder, alpha), len(vectors)
    ends = zip(side_by_side(builder, base, width), side_by_side(builder, target, width), vectors, strict=True)
    for source, address, vector in ends:
        emit.store(builder, address, emit.fma(builder, scale, vector, emit.load(builder, source)))


def prefetch_strip(builder: Any, start: Any, width: int, to_write: bool = False) -> None:
    for address in side_by_side(builder, start, width)[:: -(CACHE_LINE // VECTOR_BYTES)]:
        emit.prefetch(builder, address, to_write)
