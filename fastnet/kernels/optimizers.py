"""PyTorch's update rules, over a block of parameters. Each uses up the gradient and leaves it zero."""

import math

from .compiler import inline, kernel
from .cpu import keep_loops_rolled, prefetch_to_write
from .job import Job, Rule
from .simd import fills_rows, fma, lanes, load, splat, sqrt, store
from .values import Real, Reals

_AHEAD = 128  # parameters. Other cores have just read them.


@inline
def _momentum(job: Job, block: Reals, rows: int, width: int, stride: int, decay: Real) -> None:
    optimizer, plane = job.optimizer, job.plane
    rate, momentum, nesterov = splat(-optimizer.rate), splat(optimizer.momentum), optimizer.nesterov
    has_velocity = optimizer.momentum != 0
    for row in range(rows):
        for j in range(0, width, lanes()):
            at = block + (row * stride + j)
            prefetch_to_write(at + _AHEAD)
            parameter = load(at)
            direction = fma(decay, parameter, load(at + plane))
            if has_velocity:
                velocity = fma(momentum, load(at + 2 * plane), direction)
                store(at + 2 * plane, velocity)
                direction = fma(momentum, velocity, direction) if nesterov else velocity
            store(at, fma(rate, direction, parameter))
            store(at + plane, 0.0)


@inline
def bias_correction(beta: float, step: int) -> float:
    """1 − βᵗ at the optimizer's step t, counted from 1."""
    power = 1.0
    while step and beta:  # squaring is several times quicker than `pow`, and soon reaches 0
        power *= beta if step & 1 else 1.0
        beta, step = beta * beta, step >> 1
    return 1.0 if step else 1 - power


@inline
def _adam(
    job: Job, debias1: float, debias2: float, block: Reals, rows: int, width: int, stride: int,
    decay: Real, shrink: Real,
) -> None:  # fmt: skip
    optimizer, plane = job.optimizer, job.plane
    beta1, beta2 = optimizer.momentum, optimizer.beta2
    # Both bias corrections are folded into the rate and epsilon.
    correction = math.sqrt(debias2)
    rate = splat(-optimizer.rate * correction / debias1)
    epsilon = splat(optimizer.epsilon * correction)
    for row in range(rows):
        for j in range(0, width, lanes()):
            at = block + (row * stride + j)
            prefetch_to_write(at + _AHEAD)
            parameter = load(at)
            gradient = fma(decay, parameter, load(at + plane))
            mean = fma(beta1, load(at + 2 * plane), (1 - beta1) * gradient)
            square = fma(beta2, load(at + 3 * plane), (1 - beta2) * gradient * gradient)
            store(at, fma(rate, mean / (sqrt(square) + epsilon), shrink * parameter))
            store(at + plane, 0.0)
            store(at + 2 * plane, mean)
            store(at + 3 * plane, square)


@inline
def _add_second_half(job: Job, block: Reals, rows: int, width: int, stride: int) -> None:
    gradient, second = block + job.plane, block + job.second_sink
    for row in range(rows):
        for at in range(row * stride, row * stride + width, lanes()):
            prefetch_to_write(gradient + (at + _AHEAD))
            prefetch_to_write(second + (at + _AHEAD))
            store(gradient + at, load(gradient + at) + load(second + at))
            store(second + at, 0.0)


@kernel
def update(
    job: Job, debias1: float, debias2: float, block: Reals, rows: int, width: int, stride: int, decays: bool
) -> None:
    """Take one step. `debias1` and `debias2` are the bias corrections of Adam's moments."""
    keep_loops_rolled()
    if fills_rows(width, stride):
        rows, width = 1, (rows - 1) * stride + width
    optimizer = job.optimizer
    decay = optimizer.decay if decays else 0.0
    if job.second_sink:
        _add_second_half(job, block, rows, width, stride)
    if optimizer.rule == Rule.ADAM:
        _adam(job, debias1, debias2, block, rows, width, stride, decay, optimizer.shrink if decays else 1.0)
    else:
        _momentum(job, block, rows, width, stride, decay)
