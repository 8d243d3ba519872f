"""The smooth activations and the robust costs in NumPy, and users' functions that other processes can import."""

import math
from functools import cache

import numpy as np

from fastnet import functions

SMOOTH = {
    "gelu": lambda Z: Z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (Z + 0.044715 * Z**3))),
    "silu": lambda Z: Z / 2 * (1 + np.tanh(Z / 2)),
    "softplus": lambda Z: np.logaddexp(0, Z),
}
LEVELS = (0.1, 0.5, 0.8)
# For three outputs: the output, the cost, and its formula.
ROBUST = {
    "absolute": ("identity", "absolute", lambda A, Y: abs(A - Y)),
    "huber": (
        "identity",
        functions.Huber(0.4),
        lambda A, Y: np.where(abs(A - Y) < 0.4, (A - Y) ** 2 / 2, 0.4 * abs(A - Y) - 0.08),
    ),
    "quantile": ("identity", functions.Quantile(LEVELS), lambda A, Y: (Y - A) * (np.array(LEVELS) - (Y < A))),
    "poisson": ("exp", "poisson", lambda A, Y: A - Y * np.log(A)),
    "tweedie": ("exp", "tweedie", lambda A, Y: 2 * (A + Y) / np.sqrt(A)),
}


def logistic(z):
    return 1 / (1 + math.exp(-z))


def silu(z):
    return z * logistic(z)


def silu_slope(z):
    return logistic(z) * (1 + z * (1 - logistic(z)))


def huber(a, y):
    if abs(a - y) < 1:
        return (a - y) ** 2 / 2
    return abs(a - y) - 0.5


def huber_slope(a, y):
    return max(-1, min(1, a - y))


def gaussian(a, y):
    """Of a mean and the logarithm of a variance."""
    return 0.5 * (a[1] + (y[0] - a[0]) ** 2 * math.exp(-a[1]))


def gaussian_slope(a, y, out):
    out[0] = (a[0] - y[0]) * math.exp(-a[1])
    out[1] = 0.5 * (1 - (a[0] - y[0]) * out[0])


@cache
def own_gaussian():
    return functions.RowCost("own gaussian", gaussian, gaussian_slope, targets=1)


@cache
def own_silu():
    return functions.Activation("own silu", silu, silu_slope)


@cache
def own_huber():
    return functions.Cost("own huber", huber, huber_slope)
