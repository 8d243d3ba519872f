"""A user's function and its slope: compiling them, checking them, and pickling them."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable
from itertools import product
from typing import Any, ClassVar

import numpy as np

from .kernels import activations, costs, row_costs
from .kernels.jit import declare, linker, scalar

# Where slopes are checked: far from the round numbers at which functions have their corners.
_POINTS = [sign * 0.0137 * 1.37**power for power in range(22) for sign in (1, -1)]
_TARGETS = (0.0, 1.0, 0.4142, 2.718, -1.732)
STEPS = 1e-5, 1e-7, 1e-3  # a long one may straddle a corner, and a short one drown in rounding
TOLERANCE = 1e-4

_made: dict[str, UsersFunction] = {}  # by key, so that a process compiles each once, however often it is unpickled


class UsersFunction:
    """The base of users' own activations and costs. Making one compiles and checks it."""

    _ARGUMENTS: ClassVar[tuple[str, ...]]
    name: str
    value: Callable[..., float]
    slope: Callable[..., Any]
    _key: str
    _definition: Any

    def __init__(self, name: str, value: Any, slope: Any, key: str | None = None) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"name must be a string that is not empty, got {name!r}")
        vars(self).update(name=name, value=value, slope=slope, _key=key or f"user_{uuid.uuid4().hex}")
        self._define()
        _made[self._key] = self

    def _define(self) -> None:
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

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{self!r} is compiled, so its {name} cannot change: make a new one")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._key, self.name, self.value, self.slope)

    def _compile(self, part: str) -> Callable[..., float]:
        expected = f"a function of ({', '.join(self._ARGUMENTS)}) that returns a number"
        return self._compile_with(linker.scalar_function, part, len(self._ARGUMENTS), expected)

    def _compile_with(self, compiler: Callable[..., Any], part: str, arguments: int, expected: str) -> Any:
        function = getattr(self, part)
        if not callable(function):
            raise TypeError(f"the {part} of {self!r} must be {expected}, got {function!r}")
        try:
            return compiler(function, arguments)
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
            differences = [(_try(value, x + h, *rest) - _try(value, x - h, *rest)) / (2 * h) for h in STEPS]
            if not math.isfinite(sum(differences)):  # outside its domain
                continue
            checked, given = checked + 1, _try(slope, x, *rest)
            rounding = 1e-9 * (1 + abs(value(x, *rest)))
            if not any(math.isclose(given, each, rel_tol=TOLERANCE, abs_tol=10 * rounding) for each in differences):
                where = ", ".join(f"{name}={at:.4g}" for name, at in zip(self._ARGUMENTS, (x, *rest), strict=True))
                raise ValueError(
                    f"the slope of {self!r} is not the derivative of its value in {self._ARGUMENTS[0]}: "
                    f"at {where} it is {given:.6g}, but finite differences give {differences[0]:.6g}"
                )
        if not checked:
            raise ValueError(f"the value of {self!r} is not finite anywhere from -10 to 10")


class UsersRowFunction(UsersFunction):
    """The base of `functions.RowCost`. Its slope is checked once there are rows: see _fit/slope_check.py."""

    targets: int | None
    _compiled_value: Callable[..., float]
    _compiled_slope: Callable[..., None]
    _definitions: dict[int, row_costs.RowCost]  # by the number of outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (*super().__reduce__()[1], {"targets": self.targets})

    def _define(self) -> None:
        value = self._compile_with(linker.row_function, "value", 2, "a function of (a, y) that returns a number")
        slope = self._compile_with(linker.row_function, "slope", 3, "a function of (a, y, out) that fills out")
        vars(self).update(_compiled_value=value, _compiled_slope=slope, _definitions={})

    def _definition_for(self, width: int) -> row_costs.RowCost:
        if width not in self._definitions:
            targets = self.targets or width
            value = declare.rowwise(self._compiled_value, width, targets)
            slope = declare.rowwise(self._compiled_slope, width, targets, width)
            self._definitions.setdefault(width, row_costs.RowCost(self._key, width, targets, value, slope))
        return self._definitions[width]

    def _value_or_nan(self, a: np.ndarray, y: np.ndarray) -> float:
        return _try(self._compiled_value, a.copy(), y.copy())

    def _slopes_or_nan(self, a: np.ndarray, y: np.ndarray) -> np.ndarray:
        out = np.zeros(len(a))
        return out if _try(self._compiled_slope, a.copy(), y.copy(), out) is None else out + math.nan

    def _require_finite(self, a: np.ndarray, y: np.ndarray) -> None:
        """Refuse a row that training could not use."""
        # NumPy checks more than Numba does, such as the shapes in `out -= y`.
        for part, function, out in (("value", self.value, ()), ("slope", self.slope, (np.zeros(len(a)),))):
            try:
                scalar.interpreted(function)(a.copy(), y.copy(), *out)
            except Exception as error:  # others, such as `math`'s, may be no error once compiled
                if isinstance(error, IndexError) or "broadcast" in str(error):
                    raise self._complaint(part, error, a, y) from error
        self._raise_any_error(a, y)
        for part, result in (("value", self._value_or_nan(a, y)), ("slope", self._slopes_or_nan(a, y))):
            if not np.isfinite(result).all():
                raise ValueError(
                    f"the {part} of {self!r} is {result} at {describe_row(a, y)}. It must be finite for any outputs "
                    "that the network gives: learn the logarithm of what must be positive, or choose another output."
                )

    def _raise_any_error(self, a: np.ndarray, y: np.ndarray) -> None:
        calls = ("value", self._compiled_value, ()), ("slope", self._compiled_slope, (np.zeros(len(a)),))
        for part, function, out in calls:
            try:
                function(a.copy(), y.copy(), *out)
            except Exception as error:
                raise self._complaint(part, error, a, y) from error

    def _complaint(self, part: str, error: Exception, a: np.ndarray, y: np.ndarray) -> ValueError:
        widths = f". a and out have length {len(a)}, and y {len(y)}" * isinstance(error, IndexError)
        return ValueError(f"the {part} of {self!r} raised {error!r} at {describe_row(a, y)}{widths}")


def describe_row(a: np.ndarray, y: np.ndarray) -> str:
    a_text, y_text = (", ".join([f"{item:.6g}" for item in row[:8]] + ["..."] * (len(row) > 8)) for row in (a, y))
    return f"a=[{a_text}], y=[{y_text}]"


def _try(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or NaN if it raises, as in the kernels."""
    try:
        return function(*arguments)
    except Exception:
        return math.nan


def _restore(cls: type[UsersFunction], key: str, name: str, value: Any, slope: Any, more: Any = ()) -> UsersFunction:
    """Unpickle a function, compiling it unless this process already has. Pickles refer to this by name."""
    if key not in _made:
        vars(function := cls.__new__(cls)).update(more)
        UsersFunction.__init__(function, name, value, slope, key)
    return _made[key]
