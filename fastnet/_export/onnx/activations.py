"""An activation as ONNX nodes: by its own ONNX form if it has one, and else from its formula."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ...kernels.activations import Activation
from ...kernels.jit import vmath
from ..formulas import Term, Z, traced

# These work on a number's bits in the kernels, so they are not expanded.
_KEPT = vmath.exp, vmath.exp_plus, vmath.logarithm, vmath.tanh
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "sqrt": "Sqrt"}
_OPERATORS |= {"exp": "Exp", "logarithm": "Log", "tanh": "Tanh"}
_COMPOUNDS: dict[str, Callable[..., str]] = {
    "fma": lambda nodes, a, b, c: nodes("Add", nodes("Mul", a, b), c),
    "exp_plus": lambda nodes, x, offset: nodes("Add", nodes("Exp", x), offset),
    "if_less": lambda nodes, a, b, then, otherwise: nodes("Where", nodes("Less", a, b), then, otherwise),
    "with_sign_of": lambda nodes, size, sign: nodes(
        "Mul", nodes("Abs", size), nodes("Where", nodes("Less", sign, 0), -1, 1)
    ),
}


def add_activation(nodes: Any, function: Activation, z: str) -> str:
    """`nodes(operator, *inputs)` adds a node that works in `nodes.dtype`, and returns the name of its result."""
    if function.onnx:
        return function.onnx(nodes, z)

    @cache
    def add(term: Term | float) -> Any:
        if not isinstance(term, Term):
            return term
        if term is Z:
            return z
        if term.operation in _OPERATORS:
            return nodes(_OPERATORS[term.operation], *map(add, term.operands))
        if term.operation in _COMPOUNDS:
            return _COMPOUNDS[term.operation](nodes, *map(add, term.operands))
        raise TypeError(f"the activation {function.name!r} needs an ONNX form, since ONNX lacks {term.operation}")

    return add(traced(function.value, nodes.dtype, _KEPT)(Z))
