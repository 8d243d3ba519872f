"""The kernels' own formulas for activations and slopes, as loops in C. With no branches, they can be vectorised."""

import numpy as np

from ..formulas import Term, Z
from .source import DOUBLE, Source, literal

# The primitives of kernels/jit/simd.py: in the standard library, or as helpers with these parameters and bodies.
_STANDARD = {"sqrt": "sqrt", "with_sign_of": "copysign"}
_HELPERS = {
    # A compiler may turn `?:` into a branch, and then not vectorise the loop.
    "if_less": (
        "net_real a, net_real b, net_real then, net_real otherwise",
        "const net_bits mask = (net_bits)0 - (net_bits)(a < b);\n"
        "    return net_real_of((net_bits_of(then) & mask) | (net_bits_of(otherwise) & ~mask));",
    ),
    "power_of_two": ("net_real offset_n", "return net_real_of(net_bits_of(offset_n) << {mantissa});"),
    "exponent": ("net_real x", "return (net_real)((int32_t)(net_bits_of(x) >> {mantissa}) - {bias});"),
    # From the bits, since -ffast-math would cancel the subtraction against the addition that rounds.
    "without_offset": ("net_real offset_n", "return (net_real)((int32_t)(net_bits_of(offset_n) & 0xFFFu) - {bias});"),
}


def _is_offset(term: Term | float) -> bool:
    return isinstance(term, Term) and term.operation == "exponent_offset"


class Formulas:
    """Writes terms as statements, and remembers which helpers those need."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype, limits = dtype, np.finfo(dtype)
        self._format = {"mantissa": int(limits.nmant), "bias": int(limits.maxexp) - 1}
        self._used: set[str] = set()

    def loop(self, results: dict[str, Term]) -> str:
        """A loop that reads z from `values`, and stores each result in the array of that name."""
        names: dict[Term, str] = {Z: "z"}
        lines = ["const net_real z = values[j];"]

        def name_of(term: Term | float) -> str:
            if not isinstance(term, Term):
                return literal(term, self.dtype)
            if _is_offset(term):
                return literal(1.5 * 2.0 ** self._format["mantissa"] + self._format["bias"], self.dtype)
            if term not in names:
                is_rounded = term.operation == "-" and _is_offset(term.operands[1])
                own = Term("without_offset", term.operands[:1]) if is_rounded else term
                expression = self._expression(own.operation, list(map(name_of, own.operands)))
                names[term] = f"t{len(names)}"
                lines.append(f"const net_real {names[term]} = {expression};")
            return names[term]

        stores = [f"{array}[j] = {name_of(term)};" for array, term in results.items()]
        body = "".join(f"    {line}\n" for line in lines + stores)
        return f"for (size_t j = 0; j < count; j++) {{\n{body}}}\n"

    def _expression(self, operation: str, operands: list[str]) -> str:
        if operation in ("+", "-", "*", "/"):
            return f" {operation} ".join(operands)
        if operation in _STANDARD:
            return f"{_STANDARD[operation]}{'' if self.dtype == DOUBLE else 'f'}({', '.join(operands)})"
        if operation in _HELPERS:
            self._used.add(operation)
        elif operation != "fma":
            raise TypeError(f"an activation uses {operation}, which cannot be written in C")
        return f"net_{operation}({', '.join(operands)})"

    def helpers(self, source: Source) -> str:
        """The functions that the loops so far call."""
        functions = "".join(
            f"static inline net_real net_{name}({parameters})\n{{\n    {body.format(**self._format)}\n}}\n\n"
            for name, (parameters, body) in _HELPERS.items()
            if name in self._used
        )
        return functions and source.fill("bits.c", bits=8 * self.dtype.itemsize) + source.renamed(functions)
