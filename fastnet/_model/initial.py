"""A new network's weights and biases."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._input.values import choice
from .settings import Settings

INITS = ("standard_normal", "scaled", "glorot", "he", "orthogonal")


def default_init(settings: Settings) -> str:
    is_plain = not (settings.layer_norm or settings.skips)
    if is_plain and set(settings.chosen_functions) == {"sigmoid", "quadratic"}:  # the textbook's network
        return "standard_normal"
    return "he" if any(function.init == "he" for function in settings.functions) else "glorot"


def draw_parameters(settings: Settings, init: Any, rng: np.random.Generator) -> list[np.ndarray]:
    """An array for each of `settings.parameters`. Draws are float64, so both dtypes start from the same network."""
    init = default_init(settings) if init is None else choice("init", init, INITS)
    draw_biases = rng.standard_normal if init in ("standard_normal", "scaled") else np.zeros
    biases = [draw_biases(width).astype(settings.dtype) for width in settings.sizes[1:]]
    weights = []
    for inputs, outputs in pairwise(settings.sizes):
        if init == "glorot":
            limit = np.sqrt(6 / (inputs + outputs))
            matrix = rng.uniform(-limit, limit, (inputs, outputs))
        elif init == "orthogonal":
            matrix = _orthogonal(inputs, outputs, rng)
        else:
            matrix = rng.standard_normal((inputs, outputs))
            matrix /= np.sqrt({"standard_normal": 1, "scaled": inputs, "he": inputs / 2}[init])
        weights.append(matrix.astype(settings.dtype, copy=False))
    starts = {
        name: start for node in settings.nodes for name, start in zip(node.parameter_names, node.starts, strict=False)
    }
    others = [
        np.full(each.shape, starts[each.attribute], settings.dtype)
        for each in settings.parameters[2 * settings.depth :]
    ]
    return [*weights, *biases, *others]


def _orthogonal(inputs: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
    """A uniformly random matrix whose rows or columns, whichever are fewer, are orthonormal.

    Gram–Schmidt on normal vectors gives the Q that PyTorch takes from LAPACK, whose bits depend on its thread count.
    """
    vectors = rng.standard_normal(sorted((inputs, outputs)))
    for count, vector in enumerate(vectors):
        done = vectors[:count]
        for _ in range(2):  # the second pass removes the first one's rounding errors
            vector -= np.einsum("i,ij->j", np.einsum("ij,j->i", done, vector), done)
        vector /= np.sqrt(np.square(vector).sum())
    return vectors if inputs < outputs else np.ascontiguousarray(vectors.T)


def scaled_down(weights: list[np.ndarray]) -> list[np.ndarray]:
    """Standard normal weights as `init="scaled"` would have drawn them."""
    return [(matrix / np.sqrt(len(matrix))).astype(matrix.dtype, copy=False) for matrix in weights]
