"""The activations and their slopes in C, from the kernels' own formulas. With no branches, they can be vectorised."""

import numpy as np

from ...kernels.activations import SOFTMAX, Activation
from ..formulas import Term, Z, traced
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


class _Formulas:
    """Writes terms as statements, and remembers which helpers those need."""

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype, limits = dtype, np.finfo(dtype)
        self._format = {"mantissa": int(limits.nmant), "bias": int(limits.maxexp) - 1}
        self._used: set[str] = set()

    def loop(self, results: dict[str, Term]) -> str:
        """A loop that reads z from `values`, and stores each result in the array of that name."""
        names: dict[Term, str] = {Z: "z"}
        lines = ["const net_real z = values[j];"]

        def name_of(term: Term | float) -> str:
            if not isinstance(term, Term):
                return literal(term, self._dtype)
            if _is_offset(term):
                return literal(1.5 * 2.0 ** self._format["mantissa"] + self._format["bias"], self._dtype)
            if term not in names:
                is_rounded = term.operation == "-" and _is_offset(term.operands[1])
                own = Term("without_offset", term.operands[:1]) if is_rounded else term
                expression = self._expression(own.operation, list(map(name_of, own.operands)))
                names[term] = f"t{len(names)}"
                lines.append(f"const net_real {names[term]} = {expression};")
            return names[term]

        stores = [f"{array}[j] = {name_of(term)};" for array, term in results.items()]
        body = "".join(f"            {line}\n" for line in lines + stores)
        return f"        for (size_t j = 0; j < count; j++) {{\n{body}        }}\n"

    def _expression(self, operation: str, operands: list[str]) -> str:
        if operation in ("+", "-", "*", "/"):
            return f" {operation} ".join(operands)
        if operation in _STANDARD:
            return f"{_STANDARD[operation]}{'' if self._dtype == DOUBLE else 'f'}({', '.join(operands)})"
        if operation in _HELPERS:
            self._used.add(operation)
        elif operation != "fma":
            raise TypeError(f"an activation uses {operation}, which cannot be written in C")
        return f"net_{operation}({', '.join(operands)})"

    def helpers(self) -> str:
        return "".join(
            f"static inline net_real net_{name}({parameters})\n{{\n    {body.format(**self._format)}\n}}\n\n"
            for name, (parameters, body) in _HELPERS.items()
            if name in self._used
        )


def activations_code(source: Source, functions: list[Activation], dtype: np.dtype, with_slopes: bool) -> str:
    """`net_activate`, and if asked `net_activate_with_slopes`. They take a position in `functions`."""
    formulas, plain, sloped = _Formulas(dtype), "", ""
    for i, function in enumerate(functions):
        a = traced(function.value, dtype)(Z)
        start, end = f"    case {i}: /* {function.name} */\n", "        break;\n"
        if function is SOFTMAX:  # its slopes need the whole row, so `net_jacobian` works them out
            case = f"{start}        net_lower_logits(values, count);\n{formulas.loop({'values': a})}"
            case += f"        net_normalise(values, count);\n{end}"
            plain, sloped = plain + case, sloped + f"{start}        net_activate({i}, values, count);\n{end}"
            continue
        plain += start + formulas.loop({"values": a}) + end
        if with_slopes:
            sloped += start + formulas.loop({"values": a, "slopes": traced(function.slope, dtype)(Z, a)}) + end
    helpers = formulas.helpers()
    parts = [
        source.fill("bits.c", bits=8 * dtype.itemsize) if helpers else "",
        source.renamed(helpers),
        source.fill("softmax.c") if SOFTMAX in functions else "",
        source.fill("activate.c", cases=source.renamed(plain)),
        source.fill("slopes.c", cases=source.renamed(sloped)) if with_slopes else "",
    ]
    return "".join(parts)
