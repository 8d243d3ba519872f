"""Activation functions, and their derivatives in terms of their own output."""

from math import inf

from .compiler import inline, kernel
from .cpu import keep_loops_rolled
from .job import Activation
from .simd import fills_rows, fma, if_less, lane_max, lane_numbers, lane_sum, lanes, load, splat, store
from .values import Lanes, Real, Reals, Vector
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
def row_max(row: Reals, width: int) -> Real:
    """The largest of row[:width]."""
    largest = splat(-inf)
    for j in range(0, width, lanes()):
        vector = without_padding(load(row + j), width - j, -inf)
        largest = if_less(largest, vector, vector, largest)
    return lane_max(largest)


@kernel
def _softmax(z: Reals, a: Reals, rows: int, width: int, stride: int) -> None:
    """Each step has its own pass over the rows, since the CPU cannot overlap long chains of them."""
    keep_loops_rolled()
    for row in range(rows):
        z_row = z + row * stride
        largest = row_max(z_row, width)
        for j in range(0, width, lanes()):
            store(z_row + j, load(z_row + j) - largest)
    for row in range(rows):
        for j in range(0, width, lanes()):
            at = row * stride + j
            store(a + at, without_padding(exp_plus(load(z + at), 0.0), width - j, 0.0))
    for row in range(rows):
        a_row, totals = a + row * stride, splat(0.0)
        for j in range(0, width, lanes()):
            totals += load(a_row + j)
        total = lane_sum(totals)
        for j in range(0, width, lanes()):
            store(a_row + j, load(a_row + j) / total)


@kernel
def apply_activation(kind: int, z: Reals, a: Reals, rows: int, width: int, stride: int) -> None:
    """A = f(Z), in place or not. Softmax needs whole rows, and shifts each row of Z to a maximum of 0."""
    if kind == Activation.SOFTMAX:
        _softmax(z, a, rows, width, stride)
        return
    slope = splat(_slope_below_zero(kind))
    if fills_rows(width, stride):
        rows, width = 1, rows * stride
    for _ in range(rows):
        if kind == Activation.SIGMOID:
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
