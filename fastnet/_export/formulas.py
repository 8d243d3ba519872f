"""An activation's formula as a graph of operations, found by running the kernels' own definition on symbols."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from inspect import getclosurevars
from types import FunctionType
from typing import Any

import numpy as np

from ..kernels.jit import simd
from ..kernels.jit.declare import Role, roles


def _operator(operation: str, is_reflected: bool = False) -> Callable[[Term, Any], Term]:
    return lambda term, other: Term(operation, (other, term) if is_reflected else (term, other))


@dataclass(frozen=True, eq=False)
class Term:
    """An operation on terms and numbers: an arithmetic sign, or the name of a function in `kernels/jit`."""

    operation: str
    operands: tuple[Term | float, ...] = ()

    __add__, __radd__ = _operator("+"), _operator("+", is_reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", is_reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", is_reflected=True)


Z = Term("z")


def traced(function: Any, dtype: np.dtype, kept: Collection[Any] = ()) -> Callable[..., Term]:
    """A formula of the kernels, as a function of terms. Those that it calls are expanded, unless they are `kept`."""
    if function is simd.by_dtype:
        return lambda for_float64, for_float32: for_float64 if dtype == np.float64 else for_float32
    if function is simd.splat:
        return lambda number: number
    if function.__qualname__.startswith(f"{simd.polynomial.__name__}."):
        return partial(_polynomial, getclosurevars(function).nonlocals[f"for_{dtype.name}"])
    if function in kept or roles[function] is Role.PRIMITIVE:
        return lambda *operands: Term(function.__name__, operands)
    scope = function.__globals__
    callees = {
        name: traced(callee, dtype, kept)
        for name in function.__code__.co_names
        if isinstance(callee := scope.get(name), FunctionType) and callee in roles
    }
    return FunctionType(function.__code__, scope | callees, None, function.__defaults__, function.__closure__)


def _polynomial(coefficients: list[Any], x: Term) -> Term:
    """Estrin's scheme, as in `simd.polynomial`."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = [Term("fma", (high, x, low)) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]
