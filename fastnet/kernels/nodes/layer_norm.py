"""Layer normalisation, as in PyTorch: each row gets mean 0 and variance 1, and then each column a gain and a bias."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..jit.declare import inline, kernel
from ..jit.simd import fma, lane_sum, lanes, load, splat, sqrt, store, without_padding
from ..jit.types import Matrix
from ..job import Batch
from ..runtime.ops import Op
from .node import Block, Node

EPSILON = 1e-5  # added to the variance


@dataclass(frozen=True, eq=False)
class LayerNorm(Node):
    """y = x̂ ⊙ gains + biases, where x̂ = (x − mean) · scale. x̂ replaces x, and each row's scale is kept."""

    parameter_names = "norm_gains", "norm_biases"
    starts = 1.0, 0.0
    is_elementwise = overwrites_dy = False  # the gradient needs dy after the backward pass

    def forward(self, on: Block) -> list[Op]:
        return [on.op(normalise, on.x, on.kept(self, 1), *on.parameters, on.y)]

    def backward(self, on: Block) -> list[Op]:
        return [on.op(backward, on.x, on.kept(self, 1), on.parameters[0], on.dy, on.dx)]

    def tangent(self, on: Block) -> list[Op]:
        return [on.op(tangent, on.x, on.kept(self, 1), on.parameters[0], on.dx, on.dy)]

    def gradient(self, on: Block) -> list[Op]:
        return [on.op(gradient, on.x, on.dy, *on.gradients)]

    def slope_factors(self, x: Any, dy: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        no_inputs = x[:, :0]
        return [(no_inputs, dy * x), (no_inputs, dy)]


@kernel
def normalise(batch: Batch, X: Matrix, scales: Matrix, gains: Matrix, biases: Matrix, Y: Matrix) -> None:
    """Each sum over a row has a pass of its own, so that the CPU can overlap those of many rows."""
    last, share = (X.columns - 1) // lanes() * lanes(), splat(1 / X.columns)
    means, squares = batch.scratch + (batch.rows + lanes()), batch.scratch
    for row in range(batch.rows):
        total = without_padding(X[row, last], X.columns - last, 0.0)
        for j in range(0, last, lanes()):
            total += X[row, j]
        means[row] = lane_sum(total * share)
    for row in range(batch.rows):
        mean = splat(means[row])
        total = without_padding((X[row, last] - mean) * (X[row, last] - mean), X.columns - last, 0.0)
        for j in range(0, last, lanes()):
            total = fma(X[row, j] - mean, X[row, j] - mean, total)
        squares[row] = lane_sum(total)
    for row in range(0, batch.rows, lanes()):
        variance = fma(load(squares + row), share, EPSILON)
        store(squares + row, 1.0 / sqrt(variance) + (variance - variance))  # an overflow gives NaN, and not 0
    for row in range(batch.rows):
        mean, scale = splat(means[row]), splat(squares[row])
        scales[row, 0] = scale
        for j in range(0, X.columns, lanes()):
            X[row, j] = normal = (X[row, j] - mean) * scale
            Y[row, j] = fma(normal, gains[0, j], biases[0, j])


@inline
def _through_norm(
    batch: Batch, X: Matrix, scales: Matrix, gains: Matrix, source: Matrix, target: Matrix, gains_first: bool
) -> None:
    """Multiply by the gains and by the symmetric ∂x̂/∂x, which takes out a row's mean and its part along x̂."""
    last, share, sums = (X.columns - 1) // lanes() * lanes(), splat(-1 / X.columns), batch.scratch
    for row in range(batch.rows):
        total = along = splat(0.0)
        for j in range(0, X.columns, lanes()):
            slope = source[row, j] * gains[0, j] if gains_first else source[row, j]
            total, along = total + slope, fma(slope, X[row, j], along)
        sums[2 * row], sums[2 * row + 1] = lane_sum(total), lane_sum(along)
    for row in range(batch.rows):
        scale = scales[row, 0]
        shift, part = sums[2 * row] * share * scale, sums[2 * row + 1] * share * scale
        for j in range(0, X.columns, lanes()):
            slope = source[row, j] * gains[0, j] if gains_first else source[row, j]
            slope = fma(X[row, j], part, fma(slope, scale, shift))
            target[row, j] = slope if gains_first else slope * gains[0, j]
        if X.columns < last + lanes():
            target[row, last] = without_padding(target[row, last], X.columns - last, 0.0)


@kernel
def backward(batch: Batch, X: Matrix, scales: Matrix, gains: Matrix, dY: Matrix, dX: Matrix) -> None:
    _through_norm(batch, X, scales, gains, dY, dX, True)


@kernel
def tangent(batch: Batch, X: Matrix, scales: Matrix, gains: Matrix, dX: Matrix, dY: Matrix) -> None:
    _through_norm(batch, X, scales, gains, dX, dY, False)


@kernel
def gradient(batch: Batch, X: Matrix, dY: Matrix, nabla_gains: Matrix, nabla_biases: Matrix) -> None:
    for j in range(0, X.columns, lanes()):
        of_gains = of_biases = splat(0.0)
        for row in range(batch.rows):
            of_gains, of_biases = of_gains + dY[row, j] * X[row, j], of_biases + dY[row, j]
        nabla_gains[0, j] = fma(batch.job.gradient_scale, of_gains, nabla_gains[0, j])
        nabla_biases[0, j] = fma(batch.job.gradient_scale, of_biases, nabla_biases[0, j])
