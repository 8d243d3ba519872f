"""A user's function and its slope: compiling them, checking them, and pickling them."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable
from itertools import product
from typing import Any, ClassVar

from .kernels import activations, costs
from .kernels.jit import declare, linker

# Where slopes are checked: far from the round numbers at which functions have their corners.
_POINTS = [sign * 0.0137 * 1.37**power for power in range(22) for sign in (1, -1)]
_TARGETS = (0.0, 1.0, 0.4142, 2.718, -1.732)
_STEPS = 1e-5, 1e-7, 1e-3  # a long one may straddle a corner, and a short one drown in rounding
_TOLERANCE = 1e-4

_made: dict[str, UsersFunction] = {}  # by key, so that a process compiles each once, however often it is unpickled


class UsersFunction:
    """The base of `functions.Activation` and `functions.Cost`. Making one compiles and checks it."""

    _ARGUMENTS: ClassVar[tuple[str, ...]]

    def __init__(self, name: str, value: Any, slope: Any, key: str | None = None) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"name must be a string that is not empty, got {name!r}")
        vars(self).update(name=name, value=value, slope=slope, _key=key or f"user_{uuid.uuid4().hex}")
        value, slope = self._compile("value"), self._compile("slope")
        self._check(value, slope)
        # The kernels' formulas take (z) and (z, a), or (z, a, y, p) and (a, y, p).
        if len(self._ARGUMENTS) == 1:
            formulas = {"value": declare.lanewise(value, 0), "slope": declare.lanewise(slope, 0)}
            definition: Any = activations.Activation(self._key, **formulas, slope_uses_z=True, is_built_in=False)
        else:
            formulas = {"value": declare.lanewise(value, 1, 2), "slope": declare.lanewise(slope, 0, 1)}
            definition = costs.Cost(self._key, **formulas, is_built_in=False)
        vars(self).update(_definition=definition)
        _made[self._key] = self

    name: str
    value: Callable[..., float]
    slope: Callable[..., float]
    _key: str
    _definition: Any

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{self!r} is compiled, so its {name} cannot change: make a new one")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._key, self.name, self.value, self.slope)

    def _compile(self, part: str) -> Callable[..., float]:
        function, expected = getattr(self, part), f"a function of ({', '.join(self._ARGUMENTS)}) that returns a number"
        if not callable(function):
            raise TypeError(f"the {part} of {self!r} must be {expected}, got {function!r}")
        try:
            return linker.scalar_function(function, len(self._ARGUMENTS))
        except linker.NotCompilableError as error:
            raise TypeError(
                f"Numba cannot compile the {part} of {self!r}. It must be {expected}, "
                f"made of arithmetic, `if`, `math` and the like.\n{error}"
            ) from None

    def _check(self, value: Callable[..., float], slope: Callable[..., float]) -> None:
        is_activation = len(self._ARGUMENTS) == 1
        # The padding of Z is 0, and what comes of it is multiplied by zeros.
        if is_activation and not math.isfinite(_try(value, 0.0) + _try(slope, 0.0)):
            raise ValueError(f"{self!r} must be finite at z=0, got {_try(value, 0.0)} with slope {_try(slope, 0.0)}")
        points = product(_POINTS) if is_activation else product(_POINTS, _TARGETS)
        checked = 0
        for x, *rest in points:
            differences = [(_try(value, x + h, *rest) - _try(value, x - h, *rest)) / (2 * h) for h in _STEPS]
            if not math.isfinite(sum(differences)):  # outside its domain
                continue
            checked, given = checked + 1, _try(slope, x, *rest)
            rounding = 1e-9 * (1 + abs(value(x, *rest)))
            if not any(math.isclose(given, each, rel_tol=_TOLERANCE, abs_tol=10 * rounding) for each in differences):
                where = ", ".join(f"{name}={at:.4g}" for name, at in zip(self._ARGUMENTS, (x, *rest), strict=True))
                raise ValueError(
                    f"the slope of {self!r} is not the derivative of its value in {self._ARGUMENTS[0]}: "
                    f"at {where} it is {given:.6g}, but finite differences give {differences[0]:.6g}"
                )
        if not checked:
            raise ValueError(f"the value of {self!r} is not finite anywhere from -10 to 10")


def _try(function: Callable[..., float], *arguments: float) -> float:
    """The function's result, or NaN if it raises, as in the kernels."""
    try:
        return function(*arguments)
    except Exception:
        return math.nan


def _restore(cls: type[UsersFunction], key: str, name: str, value: Any, slope: Any) -> UsersFunction:
    """Unpickle a function, compiling it unless this process already has. Pickles refer to this by name."""
    if key not in _made:
        UsersFunction.__init__(cls.__new__(cls), name, value, slope, key)
    return _made[key]
