"""What a network is, apart from the values of its parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._cached import cached_property
from .._input.targets import Outputs
from .._input.values import whole_number
from ..kernels import activations, costs, nodes
from ..kernels.nodes import PARAMETER_LISTS, Node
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

_LISTS_WITH_GAPS = PARAMETER_LISTS[2:]


class Parameter(NamedTuple):
    """One of a network's arrays."""

    attribute: str  # one of `PARAMETER_LISTS`
    position: int  # in that list, which is its layer's number
    shape: tuple[int, ...]
    span: slice  # in the flat vector, which has the nodes' parameters in the nodes' order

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
    layer_norm: tuple[int, ...]  # the layers that have one
    skips: tuple[tuple[int, int], ...]  # the first and the last layer of each

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return make_settings, tuple(self.as_dict().values())

    @cached_property
    def depth(self) -> int:
        """The number of layers, not counting the inputs."""
        return len(self.sizes) - 1

    @cached_property
    def functions(self) -> tuple[activations.Activation, ...]:
        """The activation of each layer after the input."""
        return tuple(map(activation_kernel, (*self.activation, self.output)))

    @cached_property
    def outputs(self) -> Outputs:
        width, last = self.sizes[-1], self.nodes[-1]
        function = last.function if isinstance(last, nodes.Activate) else activations.IDENTITY
        return Outputs(width, self.dtype, function, cost_kernel(self.cost, self.output, width))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return nodes.build(self.sizes, self.functions, self.layer_norm, self.skips, dropout=False)

    def changed(self, **changes: Any) -> Settings:
        return make_settings(**self.as_dict() | changes)

    @cached_property
    def without_output_function(self) -> Settings:
        skips = [skip for skip in self.skips if skip[1] < self.depth - 1]
        return self.changed(output="identity", cost=None, skips=skips)

    @property
    def chosen_functions(self) -> tuple[Activation | Cost, ...]:
        return (*self.activation, self.output, self.cost)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """In the order of `[*weights, *biases]` and of the other `PARAMETER_LISTS`, without their gaps."""
        found, start = [], 0
        for node in self.nodes:
            for attribute, shape in zip(node.parameter_names, node.shapes, strict=True):
                found.append(Parameter(attribute, node.layer, shape, slice(start, start + math.prod(shape))))
                start += math.prod(shape)
        return sorted(found, key=lambda each: PARAMETER_LISTS.index(each.attribute))

    @cached_property
    def parameter_count(self) -> int:
        return max(each.span.stop for each in self.parameters)

    @cached_property
    def has_only_weights_and_biases(self) -> bool:
        return len(self.parameters) == 2 * self.depth

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        """An array for each of `parameters`, as views of a flat vector."""
        return [flat[span].reshape(shape) if shape else flat[span] for span, shape in self._cuts]

    @cached_property
    def _cuts(self) -> list[tuple[slice, tuple[int, ...]]]:
        """Each parameter's span, and its shape if it is a matrix."""
        return [(each.span, each.shape if len(each.shape) > 1 else ()) for each in self.parameters]

    def lists_of(self, arrays: list[Any]) -> dict[str, list[Any]]:
        """From an item for each of `parameters` to `PARAMETER_LISTS`, with None where a layer has no such parameter."""
        depth = self.depth
        lists = {"weights": arrays[:depth], "biases": arrays[depth : 2 * depth]}
        for name in _LISTS_WITH_GAPS:
            lists[name] = [None] * depth
        if not self.has_only_weights_and_biases:
            for parameter, array in zip(self.parameters, arrays, strict=True):
                lists[parameter.attribute][parameter.position] = array
        return lists


_COSTS_OF_ONE_OUTPUT = tuple(cost.name for cost in costs.COSTS if cost.output)
_shared_settings = lru_cache(maxsize=1024)(Settings)


def make_settings(
    sizes: Any, activation: Any, output: Any, cost: Any, dtype: Any, layer_norm: Any = (), skips: Any = ()
) -> Settings:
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
    skips = _skips(skips, widths)
    if any(last == hidden for _, last in skips) and (output == "softmax" or cost in _COSTS_OF_ONE_OUTPUT):
        raise ValueError(f"a skip cannot end at the last layer with output={output!r} and cost={cost!r}")
    return _shared_settings(widths, names, output, cost, _real_dtype(dtype), _normed(layer_norm, widths), skips)


def layer_numbers(name: str, given: Any, depth: int) -> tuple[int, ...]:
    """Checked numbers of layers, as in `Network.weights`. Negative ones count from the end."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list of layer numbers, got {given!r}")
    numbers = [whole_number(f"each layer of {name}", each, least=-depth) for each in given]
    if any(number >= depth for number in numbers):
        raise ValueError(f"{name} must name layers from 0 to {depth - 1}, got {max(numbers)}")
    return tuple(number % depth for number in numbers)


def _normed(given: Any, widths: tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(given, bool | np.bool_):
        given = range(len(widths) - 2) if given else ()
    layers = sorted(set(layer_numbers("layer_norm", given, len(widths) - 1)))
    for layer in layers:
        if widths[layer + 1] == 1:
            raise ValueError(f"layer_norm needs at least 2 units, or its output is a constant, got 1 in layer {layer}")
    return tuple(layers)


def _skips(given: Any, widths: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    pairs = list(given) if isinstance(given, Iterable) else [given]
    skips: list[tuple[int, int]] = []
    for pair in pairs:
        if np.shape(pair) != (2,):
            raise TypeError(f"skips must be a list of pairs (first layer, last layer), got {given!r}")
        first, last = layer_numbers("skips", pair, len(widths) - 1)
        if first > last or (first, last) in skips:
            raise ValueError(f"each skip must be given once, with its first layer first, got {(first, last)}")
        if widths[first] != widths[last + 1]:
            raise ValueError(
                f"the skip {(first, last)} adds layer {first}'s {widths[first]} inputs to layer {last}'s "
                f"{widths[last + 1]} outputs, but the widths must be equal"
            )
        skips.append((first, last))
    return tuple(sorted(skips))


def _real_dtype(dtype: Any) -> np.dtype:
    try:
        real = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype must be float64 or float32, got {dtype!r}") from None
    if real not in (np.float64, np.float32):
        raise ValueError(f"dtype must be float64 or float32, got {real}")
    return np.dtype(real.type)
