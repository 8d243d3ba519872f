"""`step.py`'s forward product for a single row. A tile of one row would wait on each of its FMAs."""

from typing import Any

from ..jit import emit
from ..jit.declare import kernel, primitive
from ..jit.emit import strided
from ..jit.simd import lanes
from ..jit.types import Matrix, Reals
from ..job import Batch
from .emitter import broadcast, emit_tile, load_strip, store_strip
from .tile import NARROW


@primitive
def _sum_strip(builder: Any, width: int, depth: int, x: Reals, w: Reals, stride: int, b: Reals, z: Reals) -> None:
    """z = x W + b over `width` vectors. Even and odd inputs have sums of their own."""

    def emit_case(vectors: int) -> None:
        def term(k: Any) -> Any:
            return broadcast(builder, x, [k]), load_strip(builder, strided(builder, w, k, stride), vectors)

        store_strip(builder, z, *emit_tile(builder, [load_strip(builder, b, vectors)], depth, term, 2, True))

    emit.switch(builder, width, range(1, NARROW + 1), emit_case)


@kernel
def forward(batch: Batch, A_below: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    for j in range(0, Z.columns, NARROW * lanes()):
        width = min(NARROW, (Z.columns - j + lanes() - 1) // lanes())
        _sum_strip(width, W.rows, A_below.data, W.data + j, W.stride, b.data + j, Z.data + j)
