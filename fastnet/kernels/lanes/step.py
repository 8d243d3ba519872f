"""The equations of ../step.py and ../softmax.py, for one block. `M[strip, j]` is one unit's values in a strip."""

from math import inf

from ..activations import Activation
from ..costs import Cost
from ..jit.declare import inline, kernel, wide_kernel
from ..jit.simd import fma, if_less, lane_sum, lanes, load, splat, store, store_float64s, without_padding
from ..jit.target import TILE_VECTORS
from ..jit.types import Matrix, Reals
from ..jit.vmath import logarithm
from ..job import Batch
from .tile import DOT_INPUTS, DOT_UNITS, TILE_UNITS, add_dots, strip_rows, sum_units

# An activation is one long chain of dependent instructions, so this many vectors go through it abreast.
ABREAST = 4


@inline
def strips_of(batch: Batch) -> int:
    return (batch.rows + strip_rows() - 1) // strip_rows()


@kernel
def _multiply(batch: Batch, source: Matrix, w: Reals, term_step: int, unit_step: int, bias: Reals, Z: Matrix) -> None:
    """In tiles of nearly equal height: 8 units are 4 + 4, not 6 + 2."""
    terms, units, first = source.columns // strip_rows(), Z.columns // strip_rows(), 0
    tiles = (units + TILE_UNITS - 1) // TILE_UNITS
    height, taller = units // tiles, units % tiles
    for tile in range(tiles):
        count = height + (tile < taller)
        sum_units(
            count, strips_of(batch), terms, w + first * unit_step, term_step, unit_step, bias + first,
            source.data, source.stride, Z.data + first * strip_rows(), Z.stride,
        )  # fmt: skip
        first += count


@kernel
def forward(batch: Batch, A_below: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    """Zˡ = Aˡ⁻¹ Wˡ + bˡ. The parameters need no padding, and W may be held transposed."""
    _multiply(batch, A_below, W.data, W.stride, W.step, b.data, Z)


@wide_kernel(ABREAST)
def activate(batch: Batch, f: Activation, Z: Matrix, A: Matrix) -> None:
    """Aˡ = f(Zˡ). The strips lie end to end, with room for a last vector that reaches past them."""
    for i in range(0, strips_of(batch) * Z.columns, lanes()):
        A[0, i] = f.value(Z[0, i])


@wide_kernel(TILE_VECTORS)
def softmax(batch: Batch, f: Activation, Z: Matrix, A: Matrix) -> None:
    """A = softmax(Z), and then Z = ln A."""
    for strip in range(strips_of(batch)):
        largest, total = splat(-inf), splat(0.0)
        for j in range(0, Z.columns, lanes()):
            largest = if_less(largest, Z[strip, j], Z[strip, j], largest)
        for j in range(0, Z.columns, lanes()):
            Z[strip, j] = z = Z[strip, j] - largest
            A[strip, j] = a = f.value(z)
            total += a
        shift = logarithm(total)
        for j in range(0, Z.columns, lanes()):
            A[strip, j] /= total
            Z[strip, j] -= shift


@wide_kernel(TILE_VECTORS)
def costs(batch: Batch, cost: Cost, Z: Matrix, A: Matrix, Y: Matrix, p: Matrix) -> None:
    """Each row's cost C, summed over its outputs."""
    for strip in range(strips_of(batch)):
        total, left = splat(0.0), batch.rows - strip * lanes()
        for j in range(0, A.columns, lanes()):
            own = p.data + j // lanes()
            total += cost.value(Z[strip, j], A[strip, j], Y[strip, j], splat(own[0])) * splat(own[p.stride])
        losses = batch.job.losses + (batch.position + strip * lanes())
        if left >= lanes():
            store_float64s(losses, total)
        else:
            store(batch.scratch, total)
            for row in range(left):
                losses[row] = batch.scratch[row]


@wide_kernel(TILE_VECTORS)
def mbp1(batch: Batch, cost: Cost, f: Activation, Z: Matrix, A: Matrix, Y: Matrix, p: Matrix, delta: Matrix) -> None:
    """Δᴸ = ∂C/∂Aᴸ ⊙ f′(Zᴸ), times each row's weight."""
    job, own = batch.job, batch.scratch
    weight = job.scale / batch.size if job.averages else job.scale
    for row in range(batch.rows if job.row_scales else 0):
        own[row] = weight * job.row_scales[batch.position + row]
    for strip in range(strips_of(batch)):
        weights = load(own + strip * lanes()) if job.row_scales else splat(weight)
        for j in range(0, A.columns, lanes()):
            slope = cost.slope(A[strip, j], Y[strip, j], splat(p.data[j // lanes()]))
            slope *= splat(p.data[p.stride + j // lanes()]) * f.slope(Z[strip, j], A[strip, j])
            delta[strip, j] = without_padding(slope * weights, batch.rows - strip * lanes(), 0.0)


@wide_kernel(TILE_VECTORS)
def finish_mbp1(batch: Batch, A: Matrix, delta: Matrix) -> None:
    """From ∂C/∂ln A to ∂C/∂Z, for softmax."""
    for strip in range(strips_of(batch)):
        total = splat(0.0)
        for j in range(0, A.columns, lanes()):
            total -= delta[strip, j]
        for j in range(0, A.columns, lanes()):
            delta[strip, j] = fma(A[strip, j], total, delta[strip, j])


@kernel
def mbp2(batch: Batch, delta_above: Matrix, W_above: Matrix, delta: Matrix) -> None:
    """Δˡ = Δˡ⁺¹ (Wˡ⁺¹)ᵀ, before `times_slope`."""
    _multiply(batch, delta_above, W_above.data, W_above.step, W_above.stride, batch.job.zeros, delta)


@wide_kernel(ABREAST)
def times_slope(batch: Batch, f: Activation, Z: Matrix, A: Matrix, delta: Matrix) -> None:
    """Multiply Δˡ by f′(Zˡ)."""
    for i in range(0, strips_of(batch) * Z.columns, lanes()):
        delta[0, i] *= f.slope(Z[0, i], A[0, i])


@wide_kernel(TILE_VECTORS)
def mbp3(batch: Batch, delta: Matrix, nabla_b: Matrix) -> None:
    """Add the column sums of Δˡ to the shard's ∂C/∂bˡ."""
    for unit in range(nabla_b.columns):
        total = splat(0.0)
        for strip in range(strips_of(batch)):
            total += delta[strip, unit * lanes()]
        nabla_b.data[batch.shard + unit] += lane_sum(total)


@kernel
def mbp4(batch: Batch, A_below: Matrix, delta: Matrix, nabla: Matrix) -> None:
    """Add (Aˡ⁻¹)ᵀ Δˡ to the shard's ∂C/∂Wˡ. If that is held transposed, the two factors change places."""
    left, right, rows, columns, stride = A_below, delta, nabla.rows, nabla.columns, nabla.stride
    if nabla.step != 1:
        left, right, rows, columns, stride = right, left, columns, rows, nabla.step
    for first in range(0, rows, DOT_INPUTS):
        column, width, tiles = 0, DOT_UNITS, columns // DOT_UNITS
        while column < columns:
            add_dots(
                min(DOT_INPUTS, rows - first), width, tiles, strips_of(batch),
                left.data + first * strip_rows(), left.stride, right.data + column * strip_rows(), right.stride,
                nabla.data + (first * stride + batch.shard + column), stride,
            )  # fmt: skip
            column, width, tiles = column + width * tiles, columns % DOT_UNITS, 1
