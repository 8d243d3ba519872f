"""PyTorch's update rules, over a block of weights and its biases. Each uses up the gradient and leaves it zero.

A parameter's gradient lies one *plane* after it, and its moments in the planes after that. `layer` is the block's.
"""

import math

from .jit.cpu import prefetch_to_write
from .jit.declare import inline, kernel, wide_kernel
from .jit.simd import at, by_dtype, fma, lane_sum, lanes, load, splat, sqrt, store
from .jit.types import Float64s, Ints, Matrix, Real, Reals, Struct, struct
from .job import Batch

_AHEAD = 128  # parameters. Other cores have just read them.
CLIP_VECTORS = 4  # that `clip` sums abreast. A plane holds a multiple of them.


@struct
class Rule(Struct):
    """An optimizer's numbers."""

    plane: int  # reals
    steps: Ints  # how many were taken before this call
    missed: Ints  # by each layer, while it was frozen
    clip_norm: float
    clipping: Float64s  # the factor on this step's gradient
    rate: float
    momentum: float  # Adam's β₁
    nesterov: int
    beta2: float
    epsilon: float
    decay: float  # added to a weight's gradient, times the weight
    decoupled: float  # AdamW's decay: each step multiplies a weight by 1 − rate · decoupled


@kernel
def sgd(batch: Batch, rule: Rule, layer: int, W: Matrix, b: Matrix) -> None:
    gradient, velocity, clipping = rule.plane, 2 * rule.plane, splat(rule.clipping[0])
    for is_weight in range(2):
        P, decay = (W, rule.decay) if is_weight else (b, 0.0)
        for row in range(P.rows):
            for j in range(0, P.columns, lanes()):
                prefetch_to_write(at(P, row, j + _AHEAD))
                direction = fma(decay, P[row, j], clipping * P[row, j + gradient])
                if rule.momentum:
                    P[row, j + velocity] = v = fma(rule.momentum, P[row, j + velocity], direction)
                    direction = fma(rule.momentum, v, direction) if rule.nesterov else v
                P[row, j] = fma(-rule.rate, direction, P[row, j])
                P[row, j + gradient] = 0.0


@inline
def bias_correction(batch: Batch, rule: Rule, layer: int, beta: float) -> float:
    """1 − βᵗ, if this batch is the layer's step t, counted from 1."""
    power, step = 1.0, rule.steps[0] - rule.missed[layer] + batch.number + 1
    while step and beta:  # squaring is several times quicker than `pow`, and soon reaches 0
        power *= beta if step & 1 else 1.0
        beta, step = beta * beta, step >> 1
    return 1.0 if step else 1 - power


@inline
def adam_step(
    rule: Rule, rate: Real, epsilon: Real, decay: Real, shrink: Real, clipping: Real, parameters: Reals
) -> None:
    """For one vector."""
    gradient, mean, square = parameters + rule.plane, parameters + 2 * rule.plane, parameters + 3 * rule.plane
    beta1, beta2, p = rule.momentum, rule.beta2, load(parameters)
    g = fma(decay, p, clipping * load(gradient))
    m = fma(beta1, load(mean), (1 - beta1) * g)
    v = fma(beta2, load(square), (1 - beta2) * g * g)
    store(parameters, fma(-rate, m / (sqrt(v) + epsilon), shrink * p))
    store(gradient, 0.0)
    store(mean, m)
    store(square, v)


@kernel
def adam(batch: Batch, rule: Rule, layer: int, W: Matrix, b: Matrix) -> None:
    # Both bias corrections are folded into the rate and epsilon.
    root, clipping = math.sqrt(bias_correction(batch, rule, layer, rule.beta2)), rule.clipping[0]
    rate, epsilon = rule.rate * root / bias_correction(batch, rule, layer, rule.momentum), rule.epsilon * root
    for is_weight in range(2):
        P, decay, shrink = (W, rule.decay, 1 - rule.rate * rule.decoupled) if is_weight else (b, 0.0, 1.0)
        for row in range(P.rows):
            for j in range(0, P.columns, lanes()):
                prefetch_to_write(at(P, row, j + _AHEAD))
                adam_step(rule, rate, epsilon, decay, shrink, clipping, at(P, row, j))


@kernel
def miss_step(batch: Batch, rule: Rule, layer: int) -> None:
    """A frozen layer's own count of steps stands still."""
    rule.missed[layer] += 1


@wide_kernel(CLIP_VECTORS)
def clip(batch: Batch, rule: Rule, gradient: Matrix) -> None:
    """Set the factor that brings the whole gradient, which is one row, within `clip_norm`.

    It is NaN if the gradient is not finite, or if its squares or the step would still overflow.
    """
    for unit in (1.0, by_dtype(2.0**-600, 2.0**-80)):  # the second, if the squares overflow
        squares = splat(0.0)
        for j in range(0, gradient.columns, lanes()):
            slope = gradient[0, j] * unit
            squares = fma(slope, slope, squares)
        norm = math.sqrt(lane_sum(squares)) / unit
        factor = min(1.0, rule.clip_norm / (norm + 1e-6))
        step = max(factor * norm, 1.0) * max(rule.rate, 1.0)
        rule.clipping[0] = factor if norm < math.inf and step < by_dtype(1e150, 1e18) else math.nan
        if norm < math.inf:
            return
