"""What a network is, apart from the values of its parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._cached import cached_property
from .._input.targets import Outputs
from .._input.values import whole_number
from ..kernels import activations
from .functions import (
    ACTIVATIONS,
    OUTPUTS,
    Activation,
    Cost,
    activation_kernel,
    checked_activation,
    checked_cost,
    cost_kernel,
)


class Parameter(NamedTuple):
    """One of a network's arrays."""

    attribute: str  # "weights" or "biases"
    position: int  # in that list
    shape: tuple[int, ...]
    span: slice  # in the flat vector, which has each layer's weights and then its biases

    @property
    def name(self) -> str:
        return f"{self.attribute}[{self.position}]"


@dataclass(frozen=True, eq=False)
class Settings:
    """Made by `make_settings`, which gives equal ones as one object. So they are quick to look things up by."""

    sizes: tuple[int, ...]
    activation: tuple[Activation, ...]  # one for each hidden layer
    output: Activation
    cost: Cost
    dtype: np.dtype

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return make_settings, tuple(self.as_dict().values())

    @cached_property
    def depth(self) -> int:
        """The output layer's number. The input's is 0."""
        return len(self.sizes) - 1

    @cached_property
    def functions(self) -> tuple[activations.Activation, ...]:
        """The activation of each layer after the input."""
        return tuple(map(activation_kernel, (*self.activation, self.output)))

    @cached_property
    def outputs(self) -> Outputs:
        width = self.sizes[-1]
        return Outputs(width, self.dtype, self.functions[-1], cost_kernel(self.cost, self.output, width))

    @cached_property
    def without_output_function(self) -> Settings:
        return make_settings(self.sizes, self.activation, "identity", None, self.dtype)

    @property
    def chosen_functions(self) -> tuple[Activation | Cost, ...]:
        return (*self.activation, self.output, self.cost)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """In the order of `[*weights, *biases]`."""
        found, start = [], 0
        for position, (inputs, units) in enumerate(pairwise(self.sizes)):
            for attribute, shape in (("weights", (inputs, units)), ("biases", (units,))):
                found.append(Parameter(attribute, position, shape, slice(start, start + math.prod(shape))))
                start += math.prod(shape)
        return found[::2] + found[1::2]

    @cached_property
    def parameter_count(self) -> int:
        return self.parameters[-1].span.stop

    def split(self, flat: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The weights and the biases, as views of a flat vector."""
        parameters, depth = self.parameters, self.depth
        weights = [flat[each.span].reshape(each.shape) for each in parameters[:depth]]
        return weights, [flat[each.span] for each in parameters[depth:]]


_shared_settings = lru_cache(maxsize=1024)(Settings)


def make_settings(sizes: Any, activation: Any, output: Any, cost: Any, dtype: Any) -> Settings:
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
        names = tuple(checked_activation("activation", name, ACTIVATIONS) for name in activation)
    else:
        names = (checked_activation("activation", activation, ACTIVATIONS),) * hidden

    output = checked_activation("output", output, OUTPUTS)
    cost = checked_cost(cost, output, widths[-1])
    if output == "softmax" and widths[-1] == 1:
        raise ValueError("output='softmax' needs at least 2 outputs, got 1: use output='sigmoid' for yes or no")
    return _shared_settings(widths, names, output, cost, _real_dtype(dtype))


def _real_dtype(dtype: Any) -> np.dtype:
    try:
        real = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype must be float64 or float32, got {dtype!r}") from None
    if real not in (np.float64, np.float32):
        raise ValueError(f"dtype must be float64 or float32, got {real}")
    return np.dtype(real.type)
