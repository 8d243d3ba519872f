"""The activations and costs that a network may be given, and how a saved file names them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import functions
from .._input.values import choice
from .._user_functions import UsersFunction
from ..kernels import activations, costs, row_costs
from .scaling import Scaling

ACTIVATIONS = tuple(name for name, each in activations.ACTIVATIONS.items() if each.can_be_hidden)
OUTPUTS = tuple(activations.ACTIVATIONS)
COSTS = tuple(dict.fromkeys(each.name for each in costs.COSTS if each.name != "quantile"))  # that has no default levels

Activation = str | functions.Activation
Cost = str | functions.Cost | functions.RowCost | functions.Huber | functions.Quantile


class MissingFunctionError(ValueError):
    """A file names a user's function that was not given."""


def checked_activation(argument: str, given: Any, names: tuple[str, ...]) -> Activation:
    if isinstance(given, functions.Activation):
        return given
    _refuse_bare_function(argument, given, "Activation")
    return choice(argument, given, names)


def checked_cost(given: Any, output: Activation, outputs: int) -> Cost:
    if isinstance(given, functions.Quantile) and len(given.levels) != outputs:
        raise ValueError(f"{given!r} needs an output for each of its {len(given.levels)} levels, got {outputs} outputs")
    if isinstance(given, functions.Cost | functions.RowCost | functions.Huber | functions.Quantile):
        return given
    if isinstance(given, str) and given == "quantile":
        raise ValueError("cost must say which quantiles to learn, as in functions.Quantile([0.1, 0.5, 0.9])")
    _refuse_bare_function("cost", given, "Cost")
    name = choice("cost", ("cross_entropy" if output == "softmax" else "quadratic") if given is None else given, COSTS)
    if not _costs_for(name, output):
        suited = " or ".join(repr(each.output) for each in costs.COSTS if each.name == name)
        raise ValueError(f"cost={name!r} needs output={suited}, got output={output!r}")
    return name


def checked_users(given: Any) -> list[Any]:
    users = list(given) if isinstance(given, Iterable) else None
    if users is None or not all(isinstance(each, UsersFunction) for each in users):
        raise TypeError(f"functions must be a list of functions.Activation, Cost and RowCost, got {given!r}")
    return users


def _refuse_bare_function(argument: str, given: Any, kind: str) -> None:
    if callable(given):
        raise TypeError(f"{argument} must be a name or functions.{kind}(name, value, slope), got {given!r}")


def _costs_for(name: str, output: Activation) -> list[costs.Cost]:
    return [each for each in costs.COSTS if each.name == name and each.output in (None, output)]


def activation_kernel(given: Activation) -> activations.Activation:
    return activations.ACTIVATIONS[given] if isinstance(given, str) else given._definition


def cost_kernel(given: Cost, output: Activation, width: int) -> costs.Cost | row_costs.RowCost:
    if isinstance(given, functions.RowCost):
        return given._definition_for(width)
    if isinstance(given, functions.Cost):
        return given._definition
    name = given if isinstance(given, str) else "huber" if isinstance(given, functions.Huber) else "quantile"
    [cost] = _costs_for(name, output)
    return cost


class CostParameters(NamedTuple):
    """Each of the first two is one number for all the outputs, or one for each."""

    own: Any  # the p of kernels/costs.py
    factors: Any = 1.0  # on each output's cost
    unit: float = 1.0  # a further factor on their sum, which the network's dtype might not hold


def cost_parameters(given: Cost, output: Activation, scaling: Scaling | None, in_own_units: bool) -> CostParameters:
    """For the cost that is trained on, or for the cost in the targets' own units."""
    huber = functions.Huber() if given == "huber" else given
    own = given.levels if isinstance(given, functions.Quantile) else getattr(huber, "delta", 0.0)
    if scaling is None or not scaling.changes_outputs:
        return CostParameters(own)
    if isinstance(huber, functions.Huber):  # users give δ in the targets' own units
        own = own * scaling.output_factor
    if not in_own_units:  # δ caps the slope, which would vanish for large targets
        return CostParameters(own, 1 / np.minimum(own, 1) if isinstance(huber, functions.Huber) else 1.0)
    cost = cost_kernel(given, output, len(scaling.output_factor))
    assert isinstance(cost, costs.Cost)
    factors, own = scaling.output_factor**-cost.degree, np.log(scaling.output_factor) if given == "poisson" else own
    return CostParameters(own, factors / factors.max(), float(factors.max()))


def describe(given: Activation | Cost) -> Any:
    """As JSON."""
    if isinstance(given, functions.RowCost):
        return {"row_cost": given.name}
    if isinstance(given, UsersFunction):
        return {"function": given.name}
    if isinstance(given, functions.Huber):
        return {"huber": given.delta}
    return {"quantile": given.levels} if isinstance(given, functions.Quantile) else given


def from_description(description: Any, kind: type[UsersFunction], users: Iterable[Any]) -> Any:
    if not isinstance(description, dict):
        return description
    [(key, setting)] = description.items()
    if key == "row_cost" and kind is functions.Cost:
        kind = functions.RowCost
    elif key != "function":
        return {"huber": functions.Huber, "quantile": functions.Quantile}[key](setting)
    named = {each for each in users if isinstance(each, kind) and each.name == setting}
    if len(named) > 1:
        raise MissingFunctionError(f"a file tells functions apart by name, but {len(named)} are named {setting!r}")
    if not named:
        noun = "activation" if kind is functions.Activation else "cost"
        raise MissingFunctionError(
            f"the network needs its own {noun} {setting!r}, and a file holds no code: "
            f"use Network.load(path, functions=[functions.{kind.__name__}({setting!r}, value, slope)])"
        )
    return named.pop()
