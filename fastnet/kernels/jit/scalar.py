"""Users' functions, made ready for LLVM to turn into vector code.

A call of the C library stays one call for each lane. So the commonest functions are swapped for those of vmath.py,
compiled for one lane, and the user's own helpers are compiled too.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import extending

from . import vmath
from .declare import inline

OPTIONS = {"forceinline": True, "error_model": "numpy"}

_MOST_EXPONENT, _MOST_LOGARITHM = 709.0, 1e308  # that vmath.py takes
_vmath: Any = vmath  # for one lane, its vectors are floats
_exp_plus, _logarithm, _log_one_plus, _tanh = _vmath.exp_plus, _vmath.logarithm, _vmath.log_one_plus, _vmath.tanh


@inline
def exp(x: float) -> float:
    return math.inf if x > _MOST_EXPONENT else _exp_plus(x, 0.0)


@inline
def expm1(x: float) -> float:
    return math.inf if x > _MOST_EXPONENT else _exp_plus(x, -1.0)


@inline
def _log_at_the_ends(x: float) -> float:
    return math.inf if x > 0 else -math.inf if x == 0 else math.nan


@inline
def log(x: float) -> float:
    return _logarithm(x) if 0 < x < _MOST_LOGARITHM else _log_at_the_ends(x)


@inline
def log1p(x: float) -> float:
    return _log_one_plus(x) if -1 < x < _MOST_LOGARITHM else _log_at_the_ends(1 + x)


@inline
def tanh(x: float) -> float:
    return _tanh(x)


@inline
def where(condition: bool, then: float, otherwise: float) -> float:
    """Numba's gives an array."""
    return then if condition else otherwise


@inline
def clip(x: float, least: float, most: float) -> float:
    """Numba's takes only arrays."""
    return least if x < least else most if x > most else x


@cache
def _or_for_arrays(stand_in: Any, original: Any) -> Callable[..., Any]:
    """A function that is `stand_in` for numbers, and NumPy's `original` for anything else."""

    def either(*arguments: Any) -> Any:
        return original(*arguments)

    def choose(*arguments):  # type: ignore[no-untyped-def]  # Numba wants the signature of what it returns
        are_numbers = all(isinstance(each, numba.types.Number | numba.types.Boolean) for each in arguments)
        chosen = stand_in if are_numbers else original
        return lambda *arguments: chosen(*arguments)

    extending.overload(either, jit_options=OPTIONS)(choose)
    return either


def _stand_ins(module: ModuleType, for_arrays_too: bool = False) -> Iterator[tuple[int, Any]]:
    """The id of each original, the module's among them, with what takes its place."""
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module))
    for function in (exp, expm1, log, log1p, tanh, where, clip):
        if original := getattr(module, function.__name__, None):
            stand_in = _or_for_arrays(function, original) if for_arrays_too else function
            setattr(copy, function.__name__, stand_in)
            yield id(original), stand_in
    yield id(module), copy


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_users(value: Any) -> bool:
    return isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in ("numpy", "numba")


def _copy(function: Any, swaps: dict[int, Any], wrap: Callable[[Any], Any], anew: bool = False) -> FunctionType:
    """A copy that sees `swaps`, by id, and `wrap` of such a copy of each helper: with `anew`, even a compiled one."""

    def swap(value: Any) -> Any:
        helper = value.py_func if anew and extending.is_jitted(value) else value
        if id(value) not in swaps and _is_users(helper):
            swaps[id(value)] = value  # Numba refuses it, should it call itself
            swaps[id(value)] = wrap(_copy(helper, swaps, wrap, anew))
        return swaps.get(id(value), value)

    def swap_cell(cell: CellType) -> CellType:
        with suppress(ValueError):  # it is empty
            return CellType(swap(cell.cell_contents))
        return cell

    code, names = function.__code__, function.__globals__
    swapped = names | {name: swap(names[name]) for name in _names(code) & names.keys()}
    closure = tuple(map(swap_cell, function.__closure__ or ()))
    return FunctionType(code, swapped, argdefs=function.__defaults__, closure=closure)


def with_stand_ins(function: Callable[..., Any], arguments: int) -> FunctionType:
    """A copy of a function of one or two floats, to compile for one lane."""
    swaps, wrap = dict([*_stand_ins(math), *_stand_ins(np)]), numba.njit(**OPTIONS)
    function = getattr(function, "py_func", function)  # of one that is compiled already
    if _is_users(function) and function.__code__.co_argcount == arguments:
        return _copy(function, swaps, wrap)
    return _copy((lambda z: function(z)) if arguments == 1 else (lambda a, y: function(a, y)), swaps, wrap)


def for_rows(function: Callable[..., Any], arguments: int) -> FunctionType:
    """A copy of a function of (a, y), or of (a, y, out) whose result is dropped. Every index in it is checked."""

    def value(a: np.ndarray, y: np.ndarray) -> float:
        return function(a, y)

    def slope(a: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        function(a, y, out)

    swaps = dict([*_stand_ins(math), *_stand_ins(np, for_arrays_too=True)])
    return _copy(value if arguments == 2 else slope, swaps, numba.njit(boundscheck=True, **OPTIONS), anew=True)


def interpreted(function: Callable[..., Any]) -> FunctionType:
    """A copy in plain Python, as are its helpers, even if the user has compiled them."""
    return _copy(lambda *arguments: function(*arguments), {}, lambda helper: helper, anew=True)
