"""One mini-batch: the forward pass and MBP1 to MBP4, with one example per row.

Each kernel does its equation for one block of one layer, and `M[row, j]` is a vector of that row's items.
nodes/ turns them into ops, and fastnet/_engine/plan/ chooses the blocks and their order. For another layout of the
numbers, it takes the kernels of the same names from products/sparse.py, products/narrow.py, lanes/ or serving/.
"""

from .activations import Activation
from .costs import Cost
from .jit.declare import inline, kernel
from .jit.simd import fma, lane_sum, lanes, splat, without_padding
from .jit.types import Matrix, Real
from .job import Batch
from .products.dense import add_transpose_times, times_plus, times_transpose


@kernel
def forward(batch: Batch, A_below: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    """Zˡ = Aˡ⁻¹ Wˡ + bˡ."""
    times_plus(batch, A_below, W, b.data, Z)


@kernel
def activate(batch: Batch, f: Activation, Z: Matrix, A: Matrix) -> None:
    """Aˡ = f(Zˡ)."""
    for row in range(batch.rows):
        for j in range(0, Z.columns, lanes()):
            A[row, j] = f.value(Z[row, j])


@kernel
def costs(batch: Batch, cost: Cost, Z: Matrix, A: Matrix, Y: Matrix, p: Matrix) -> None:
    """Each row's cost C, summed over its outputs. p has a row of the cost's own numbers, and one of factors on it."""
    for row in range(batch.rows):
        total = splat(0.0)
        for j in range(0, A.columns, lanes()):
            value = cost.value(Z[row, j], A[row, j], Y[row, j], p[0, j]) * p[1, j]
            total += without_padding(value, A.columns - j, 0.0)
        batch.job.losses[batch.position + row] = lane_sum(total)


@kernel
def mbp1(batch: Batch, cost: Cost, f: Activation, Z: Matrix, A: Matrix, Y: Matrix, p: Matrix, delta: Matrix) -> None:
    """Δᴸ = ∂C/∂Aᴸ ⊙ f′(Zᴸ), which for the textbook's network is (Aᴸ − Y) ⊙ σ′(Zᴸ)."""
    for row in range(batch.rows):
        weight = _row_weight(batch, row)
        for j in range(0, A.columns, lanes()):
            slope = cost.slope(A[row, j], Y[row, j], p[0, j]) * p[1, j] * f.slope(Z[row, j], A[row, j])
            delta[row, j] = without_padding(slope * weight, A.columns - j, 0.0)


@kernel
def mbp2(batch: Batch, delta_above: Matrix, W_above: Matrix, delta: Matrix) -> None:
    """Δˡ = (Δˡ⁺¹ (Wˡ⁺¹)ᵀ) ⊙ f′(Zˡ). This is the product, and `times_slope` follows."""
    times_transpose(batch, delta_above, W_above, delta)


@kernel
def times_slope(batch: Batch, f: Activation, Z: Matrix, A: Matrix, delta: Matrix) -> None:
    """The second half of MBP2: Δˡ is multiplied by f′(Zˡ)."""
    for row in range(batch.rows):
        for j in range(0, delta.columns, lanes()):
            delta[row, j] *= f.slope(Z[row, j], A[row, j])


@kernel
def mbp3(batch: Batch, delta: Matrix, nabla_b: Matrix) -> None:
    """∂C/∂bˡ = the column sums of Δˡ."""
    for j in range(0, delta.columns, lanes()):
        total = splat(0.0)
        for row in range(batch.rows):
            total += delta[row, j]
        nabla_b[0, j] = fma(batch.job.gradient_scale, total, nabla_b[0, j])


@kernel
def mbp4(batch: Batch, A_below: Matrix, delta: Matrix, nabla_W: Matrix) -> None:
    """∂C/∂Wˡ = (Aˡ⁻¹)ᵀ Δˡ."""
    add_transpose_times(batch, A_below, delta, nabla_W)


@inline
def _row_weight(batch: Batch, row: int) -> Real:
    job = batch.job
    weight = job.scale / batch.size if job.averages else job.scale
    return weight * job.row_scales[batch.position + row] if job.row_scales else weight
