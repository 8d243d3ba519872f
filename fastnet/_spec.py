"""What a network is, apart from the values of its parameters."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ._checks import choice, whole_number

ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "identity")
OUTPUTS = ("sigmoid", "softmax", "identity")
COSTS = ("quadratic", "cross_entropy")
INITS = ("standard_normal", "scaled", "glorot", "he")


class Spec(NamedTuple):
    sizes: tuple[int, ...]
    activation: tuple[str, ...]  # one for each hidden layer
    output: str
    cost: str
    dtype: np.dtype

    @property
    def parameter_count(self) -> int:
        return _cuts(self.sizes)[-1][2]

    def split(self, flat: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Views of a flat vector that holds each layer's weights, then its biases."""
        cuts = _cuts(self.sizes)
        weights = [flat[start:middle].reshape(-1, stop - middle) for start, middle, stop in cuts]
        return weights, [flat[middle:stop] for _, middle, stop in cuts]


@cache
def _cuts(sizes: tuple[int, ...]) -> list[tuple[int, int, int]]:
    cuts, start = [], 0
    for inputs, outputs in pairwise(sizes):
        cuts.append((start, start + inputs * outputs, start + (inputs + 1) * outputs))
        start = cuts[-1][2]
    return cuts


def make_spec(sizes: Any, activation: Any, output: Any, cost: Any, dtype: Any) -> Spec:
    """Check `Network`'s arguments, and fill in the defaults."""
    if isinstance(sizes, str | bytes) or not (isinstance(sizes, Sequence) or np.ndim(sizes) == 1):
        raise TypeError(f"sizes must be a list of layer widths, such as [784, 30, 10], got {sizes!r}")
    if len(sizes) < 2:
        raise ValueError(f"sizes must have at least an input and an output width, got {sizes!r}")
    widths = tuple(whole_number(f"sizes[{i}]", size, least=1) for i, size in enumerate(sizes))

    hidden = len(widths) - 2
    if isinstance(activation, list | tuple):
        if len(activation) != hidden:
            raise ValueError(f"activation must have one name for each of {hidden} hidden layers, got {activation!r}")
        names = tuple(choice("activation", name, ACTIVATIONS) for name in activation)
    else:
        names = (choice("activation", activation, ACTIVATIONS),) * hidden

    output = choice("output", output, OUTPUTS)
    cost = choice("cost", ("cross_entropy" if output == "softmax" else "quadratic") if cost is None else cost, COSTS)
    if (output, cost) == ("identity", "cross_entropy"):
        raise ValueError("cost='cross_entropy' needs output='sigmoid' or 'softmax', got output='identity'")
    if output == "softmax" and widths[-1] == 1:
        raise ValueError("output='softmax' needs at least 2 outputs, got 1: use output='sigmoid' for yes or no")
    return Spec(widths, names, output, cost, _real_dtype(dtype))


def _real_dtype(dtype: Any) -> np.dtype:
    try:
        real = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype must be float64 or float32, got {dtype!r}") from None
    if real not in (np.float64, np.float32):
        raise ValueError(f"dtype must be float64 or float32, got {real}")
    return real


def draw_parameters(spec: Spec, init: Any, rng: np.random.Generator) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Starting weights and biases. Draws are float64, so both dtypes start from the same network."""
    if init is None:
        is_textbook = {*spec.activation, spec.output, spec.cost} == {"sigmoid", "quadratic"}
        init = "standard_normal" if is_textbook else "he" if {"relu", "leaky_relu"} & {*spec.activation} else "glorot"
    choice("init", init, INITS)

    draw_biases = rng.standard_normal if init in ("standard_normal", "scaled") else np.zeros
    biases = [draw_biases(width).astype(spec.dtype) for width in spec.sizes[1:]]
    weights = []
    for inputs, outputs in pairwise(spec.sizes):
        if init == "glorot":
            limit = np.sqrt(6 / (inputs + outputs))
            matrix = rng.uniform(-limit, limit, (inputs, outputs))
        else:
            matrix = rng.standard_normal((inputs, outputs))
            matrix /= np.sqrt({"standard_normal": 1, "scaled": inputs, "he": inputs / 2}[init])
        weights.append(matrix.astype(spec.dtype, copy=False))
    return weights, biases
