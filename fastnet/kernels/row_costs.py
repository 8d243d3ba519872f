"""A user's cost of a whole row, whose outputs it may couple. These kernels serve both layouts of a batch.

The user's functions get float64 copies of a row, so they can harm nothing. The widths are constants, so LLVM can keep
a narrow row in registers, drop its bounds checks, and join the rows of a strip into vector code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from llvmlite import ir

from .costs import Cost
from .jit import emit
from .jit.cpu import as_float64s, atomic_add
from .jit.declare import inline, kernel, primitive
from .jit.simd import at
from .jit.types import Constant, Float64s, Ints, Matrix, Struct, struct
from .job import Batch

_MOST_ON_STACK = 256  # float64s. A wider row lies in the thread's scratch.

# With ∂C/∂A in the place of Y, it has `mbp1` do the rest.
GIVEN_SLOPES = Cost("given_slopes", value=lambda z, a, y, p: 0.0 * y, slope=lambda a, y, p: y)


@dataclass(frozen=True, eq=False)
class RowCost(Constant):
    """For rows of these widths. `value` and `slope` are from `declare.rowwise`."""

    name: str
    width: int
    target_width: int
    value: Callable[[Float64s, Float64s, Float64s], bool]
    slope: Callable[[Float64s, Float64s, Float64s], bool]

    # What a `Cost` says of itself.
    targets = -inf, inf
    shares_target = is_built_in = False

    @property
    def key(self) -> str:
        return f"{self.name}_{self.width}_{self.target_width}"

    @property
    def room(self) -> int:
        """The float64s of a, y and the slopes."""
        return 2 * self.width + self.target_width


@dataclass(frozen=True)
class Strips(Constant):
    """How many examples share a row of a `Matrix`: one, or those of a strip of kernels/lanes."""

    rows: int

    @property
    def key(self) -> str:
        return f"strips_of_{self.rows}"


@struct
class Failure(Struct):
    """Where a kernel leaves the first row on which the user's function raised."""

    count: Ints
    row: Float64s  # a, then y


@primitive
def _room(builder: Any, cost: RowCost, scratch: Float64s) -> Float64s:
    builder.function.attributes.discard("optsize")  # or the loop over rows would stay scalar
    if cost.room > _MOST_ON_STACK:
        return scratch
    double = ir.DoubleType()
    return builder.bitcast(emit.variable(builder, ir.ArrayType(double, cost.room)), double.as_pointer())


@inline
def _gather(cost: RowCost, strips: Strips, A: Matrix, Y: Matrix, strip: int, lane: int, row: Float64s) -> None:
    for j in range(cost.width):
        row[j] = at(A, strip, j * strips.rows + lane)[0]
    for j in range(cost.target_width):
        row[cost.width + j] = at(Y, strip, j * strips.rows + lane)[0]


@kernel
def costs(batch: Batch, cost: RowCost, strips: Strips, A: Matrix, Y: Matrix, failure: Failure) -> None:
    """Each row's cost C."""
    a, losses = _room(cost, as_float64s(batch.scratch)), batch.job.losses + batch.position
    y, out = a + cost.width, a + (cost.width + cost.target_width)
    for strip in range((batch.rows + strips.rows - 1) // strips.rows):
        for lane in range(min(strips.rows, batch.rows - strip * strips.rows)):
            _gather(cost, strips, A, Y, strip, lane, a)
            if not cost.value(a, y, out):
                if atomic_add(failure.count, 1) == 0:
                    _gather(cost, strips, A, Y, strip, lane, failure.row)
                return
            losses[strip * strips.rows + lane] = out[0]


@kernel
def slopes(batch: Batch, cost: RowCost, strips: Strips, A: Matrix, Y: Matrix, failure: Failure, delta: Matrix) -> None:
    """∂C/∂Aᴸ, into Δᴸ."""
    a = _room(cost, as_float64s(batch.scratch))
    y, out = a + cost.width, a + (cost.width + cost.target_width)
    for strip in range((batch.rows + strips.rows - 1) // strips.rows):
        for lane in range(min(strips.rows, batch.rows - strip * strips.rows)):
            _gather(cost, strips, A, Y, strip, lane, a)
            for j in range(cost.width):
                out[j] = 0.0
            if not cost.slope(a, y, out):
                if atomic_add(failure.count, 1) == 0:
                    _gather(cost, strips, A, Y, strip, lane, failure.row)
                return
            for j in range(cost.width):
                at(delta, strip, j * strips.rows + lane)[0] = out[j]
