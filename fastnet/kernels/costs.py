"""Each cost, and its derivative with respect to the output layer's Z.

z, a and y are weighted inputs, activations and targets. The padding of y is zero.
"""

from .activations import derivative, row_max, without_padding
from .compiler import inline, kernel
from .cpu import keep_loops_rolled
from .job import Activation, Cost
from .simd import fma, if_less, lane_sum, lanes, load, splat, store
from .values import Float64s, Real, Reals, Vector
from .vmath import logarithm


@inline
def output_delta(cost: int, output: int, a: Reals, y: Reals, width: int, scale: Real, delta: Reals) -> None:
    """delta = scale · ∂C/∂z."""
    # Softmax ties the outputs together through one sum: Σ y, or Σ a (a − y) for the quadratic cost.
    coupling = splat(1.0)
    if output == Activation.SOFTMAX:
        terms = splat(0.0)
        for j in range(0, width, lanes()):
            a_j, y_j = load(a + j), load(y + j)
            terms += y_j if cost == Cost.CROSS_ENTROPY else a_j * (a_j - y_j)
        coupling = splat(lane_sum(terms))

    for j in range(0, width, lanes()):
        a_j, y_j = load(a + j), load(y + j)
        if cost == Cost.CROSS_ENTROPY:
            slope = a_j * coupling - y_j
        elif output == Activation.SOFTMAX:
            slope = a_j * (a_j - y_j - coupling)
        else:
            slope = (a_j - y_j) * derivative(output, a_j)
        store(delta + j, without_padding(slope * scale, width - j, 0.0))


@inline
def _binary_cross_entropy(z: Vector, a: Vector, y: Vector) -> Vector:
    """From z, so that it stays exact where a has rounded to 0 or 1."""
    return if_less(z, 0.0, 0.0 - y, 1.0 - y) * z - logarithm(if_less(z, 0.0, 1.0 - a, a))


@inline
def _row_cost(cost: int, output: int, z: Reals, a: Reals, y: Reals, width: int, log_largest: Real) -> float:
    total = splat(0.0)
    if cost == Cost.QUADRATIC:
        for j in range(0, width, lanes()):
            error = without_padding(load(a + j) - load(y + j), width - j, 0.0)
            total = fma(0.5 * error, error, total)
    elif output == Activation.SOFTMAX:
        for j in range(0, width, lanes()):
            total = fma(load(y + j), 0.0 - load(z + j) - log_largest, total)
    else:
        for j in range(0, width, lanes()):
            total += without_padding(_binary_cross_entropy(load(z + j), load(a + j), load(y + j)), width - j, 0.0)
    return lane_sum(total)


@kernel
def row_costs(
    cost: int, output: int, z: Reals, a: Reals, y: Reals, rows: int, width: int, stride: int,
    costs: Float64s, scratch: Reals,
) -> None:  # fmt: skip
    """Each row's cost. `scratch` holds a real for each row, up to whole vectors."""
    keep_loops_rolled()
    if cost == Cost.CROSS_ENTROPY and output == Activation.SOFTMAX:
        # ln aⱼ = zⱼ + ln a_max, since softmax has shifted z_max to 0. And a_max is at least 1 / width.
        for row in range(rows):
            scratch[row] = row_max(a + row * stride, width)
        for row in range(0, rows, lanes()):
            store(scratch + row, logarithm(load(scratch + row)))
    for row in range(rows):
        at = row * stride
        costs[row] = _row_cost(cost, output, z + at, a + at, y + at, width, scratch[row])
