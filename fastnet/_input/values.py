"""Checks of single values. Each error names the argument, what was expected and what came."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

FLAGS = bool, np.bool_


def _require_number(name: str, value: Any, expected: str) -> None:
    if type(value) in (int, float):
        return
    scalar = value[()] if isinstance(value, np.ndarray) else value  # `np.load` gives scalars as 0-d arrays
    if isinstance(scalar, bool) or not isinstance(scalar, Real):
        raise TypeError(f"{name} must be {expected}, got {value!r}")


def whole_number(name: str, value: Any, *, least: int) -> int:
    if type(value) is int and value >= least:
        return value
    expected = f"a whole number, at least {least}"
    _require_number(name, value, expected)
    if not (isinstance(value, Integral) or float(value).is_integer()) or value < least:
        raise ValueError(f"{name} must be {expected}, got {value}")
    return int(value)


def finite_number(name: str, value: Any, *, least: float = -math.inf, below: float = math.inf) -> float:
    if type(value) is float and -math.inf < least <= value < below:
        return value
    _require_number(name, value, "a number")
    if not (math.isfinite(value) and least <= value < below):
        limits = [f"at least {least:g}"] * (least > -math.inf) + [f"below {below:g}"] * (below < math.inf)
        raise ValueError(f"{name} must be {' and '.join(['a finite number', *limits])}, got {value}")
    return float(value)


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return str(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, FLAGS):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def function(name: str, value: Any, call: str) -> None:
    if not callable(value) or isinstance(value, type):
        raise TypeError(f"{name} must be an object that can be called as {call}, got {value!r}")
