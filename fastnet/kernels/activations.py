"""Activation functions, and their derivatives in terms of their own output."""

from math import inf

from .compiler import inline, kernel
from .job import Activation
from .simd import fma, if_less, lane_max, lane_numbers, lane_sum, lanes, load, splat, store
from .values import Lanes, Reals, Vector
from .vmath import exp_plus, sigmoid, tanh

LEAKY_SLOPE = 0.01


@inline
def _slope_below_zero(kind: int) -> float:
    return 0.0 if kind == Activation.RELU else LEAKY_SLOPE if kind == Activation.LEAKY_RELU else 1.0


@inline
def derivative(kind: int, a: Vector) -> Vector:
    if kind == Activation.SIGMOID:
        return a * (1.0 - a)
    if kind == Activation.TANH:
        return 1.0 - a * a
    return if_less(0.0, a, 1.0, _slope_below_zero(kind))


@inline
def without_padding(vector: Vector, columns_left: int, filler: Lanes) -> Vector:
    return if_less(lane_numbers(), columns_left, vector, filler)


@inline
def row_max(row: Reals, width: int) -> Vector:
    """The largest of row[:width], in every lane."""
    largest = splat(-inf)
    for j in range(0, width, lanes()):
        vector = without_padding(load(row + j), width - j, -inf)
        largest = if_less(largest, vector, vector, largest)
    return splat(lane_max(largest))


@inline
def _softmax(z: Reals, a: Reals, width: int) -> None:
    largest, total = row_max(z, width), splat(0.0)
    for j in range(0, width, lanes()):
        power = without_padding(exp_plus(load(z + j) - largest, 0.0), width - j, 0.0)
        store(a + j, power)
        total += power
    total = splat(lane_sum(total))
    for j in range(0, width, lanes()):
        store(a + j, load(a + j) / total)


@kernel
def apply_activation(kind: int, z: Reals, a: Reals, rows: int, width: int, stride: int) -> None:
    """A = f(Z), in place or not. Softmax needs whole rows."""
    slope = splat(_slope_below_zero(kind))
    for _ in range(rows):
        if kind == Activation.SOFTMAX:
            _softmax(z, a, width)
        elif kind == Activation.SIGMOID:
            for j in range(0, width, lanes()):
                store(a + j, sigmoid(load(z + j)))
        elif kind == Activation.TANH:
            for j in range(0, width, lanes()):
                store(a + j, tanh(load(z + j)))
        else:
            for j in range(0, width, lanes()):
                x = load(z + j)
                store(a + j, if_less(0.0, x, x, fma(x, slope, 0.0)))  # the + 0 turns −0 into 0
        z += stride
        a += stride
