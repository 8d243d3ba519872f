"""Costs that take settings, and your own activations and costs, for `Network`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ._input.values import finite_number, whole_number
from ._user_functions import UsersFunction, UsersRowFunction

__all__ = ["Activation", "Cost", "Huber", "Quantile", "RowCost"]


@dataclass(frozen=True)
class Huber:
    """The quadratic cost for errors up to `delta`, and linear beyond, so that outliers pull no harder."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        if (delta := finite_number("delta", self.delta)) <= 0:
            raise ValueError(f"delta must be above 0, got {delta}")
        vars(self).update(delta=delta)


@dataclass(frozen=True)
class Quantile:
    """The pinball cost. The network has an output for each level, which learns that quantile of a vector y."""

    levels: Sequence[float]

    def __post_init__(self) -> None:
        given = np.atleast_1d(np.asarray(self.levels, object))
        levels = tuple(finite_number(f"levels[{i}]", level) for i, level in enumerate(given))
        if not levels or not all(0 < level < 1 for level in levels):
            raise ValueError(f"levels must be one or more numbers between 0 and 1, got {list(levels)}")
        vars(self).update(levels=levels)


class Activation(UsersFunction):
    """Your own activation, for hidden layers or the output. Making one compiles and checks it.

    Args:
        name: stands for it in saved files.
        value: a plain function of one number z, in the Python that Numba compiles.
        slope: its derivative, as another such function of z.

    Raises:
        TypeError: Numba cannot compile one of them.
        ValueError: the slope disagrees with finite differences, or either is not finite at 0.
    """

    _ARGUMENTS = ("z",)

    def __init__(self, name: str, value: Callable[[float], float], slope: Callable[[float], float]) -> None:
        super().__init__(name, value, slope)


class Cost(UsersFunction):
    """Your own cost, which is summed over a row's outputs. Making one compiles and checks it.

    Args:
        name: stands for it in saved files.
        value: a plain function of one output a and its target y, in the Python that Numba compiles.
        slope: its derivative in a, as another such function of a and y.

    Raises:
        TypeError: Numba cannot compile one of them.
        ValueError: the slope disagrees with finite differences.
    """

    _ARGUMENTS = ("a", "y")

    def __init__(
        self, name: str, value: Callable[[float, float], float], slope: Callable[[float, float], float]
    ) -> None:
        super().__init__(name, value, slope)


class RowCost(UsersRowFunction):
    """Your own cost of a whole row, which may couple its outputs. Making one compiles it.

    Before a network trains with it, the slope is checked against finite differences on some of the training rows.

    Args:
        name: stands for it in saved files.
        value: `value(a, y)` gives the cost of one row's outputs and targets, which are float64 vectors.
            It is a plain function, in the Python that Numba compiles.
        slope: `slope(a, y, out)` writes the derivative in each output into `out`, which starts as zeros.
        targets: the width of y, if it is not that of a.

    Raises:
        TypeError: Numba cannot compile one of them.
    """

    def __init__(
        self,
        name: str,
        value: Callable[[np.ndarray, np.ndarray], float],
        slope: Callable[[np.ndarray, np.ndarray, np.ndarray], object],
        targets: int | None = None,
    ) -> None:
        vars(self).update(targets=None if targets is None else whole_number("targets", targets, least=1))
        super().__init__(name, value, slope)
