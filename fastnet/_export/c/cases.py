"""Each kind of node in C, as a case of two switches. `Dense` has none, since templates/layers.c is built around it."""

from collections.abc import Callable, Iterable
from textwrap import indent
from typing import Any, NamedTuple

from ...kernels.activations import SOFTMAX
from ...kernels.nodes import Activate, Add, Branch, LayerNorm, Node
from ...kernels.nodes.layer_norm import EPSILON
from ..formulas import Z, traced
from ..graph import entry_for
from .activations import Formulas
from .source import literal


class Case(NamedTuple):
    """Statements that change the `count` items of `values` in place. They also see the node's own part of three arrays:
    `parameters`, `aside` for its skip, and `kept` for what the way back needs, which is NULL outside a Jacobian.
    """

    name: str  # nodes with the same name share one case
    forward: str  # from the node's input to its output
    backward: str  # from the slopes in its output to those in its input
    kept: int = 0  # the length of its part of `kept`
    template: str = ""  # with the functions that the statements call


_SET_ASIDE = "for (size_t j = 0; j < count; j++) aside[j] = values[j];\n"
_ADD_BACK = "for (size_t j = 0; j < count; j++) values[j] += aside[j];\n"


def _activate(node: Activate, formulas: Formulas) -> Case:
    name, a = node.function.name, traced(node.function.value, formulas.dtype)(Z)
    plain = formulas.loop({"values": a})
    if node.function is SOFTMAX:
        forward = f"net_lower_logits(values, count);\n{plain}net_normalise(values, count, kept);\n"
        return Case(name, forward, "net_softmax_back(values, count, kept);\n", node.width, "softmax.c")
    sloped = formulas.loop({"values": a, "kept": traced(node.function.slope, formulas.dtype)(Z, a)})
    forward = f"if (kept) {{\n{indent(sloped, '    ')}    break;\n}}\n{plain}"
    return Case(name, forward, "for (size_t j = 0; j < count; j++) values[j] *= kept[j];\n", node.width)


def _layer_norm(node: LayerNorm, formulas: Formulas) -> Case:
    forward = f"net_layer_norm(values, count, parameters, {literal(EPSILON, formulas.dtype)}, kept);\n"
    backward = "net_layer_norm_back(values, count, parameters, kept);\n"
    return Case("layer norm", forward, backward, node.width + 1, "layer_norm.c")


_ENTRIES: dict[type[Node], Callable[[Any, Formulas], Case]] = {
    LayerNorm: _layer_norm,
    Activate: _activate,
    Branch: lambda node, formulas: Case("start of a skip", _SET_ASIDE, _ADD_BACK),
    Add: lambda node, formulas: Case("end of a skip", _ADD_BACK, _SET_ASIDE),
}


def case_of(node: Node, formulas: Formulas) -> Case:
    return entry_for(node, _ENTRIES, "C")(node, formulas)


def switch_body(cases: Iterable[tuple[int, Case]], direction: str) -> str:
    """The "forward" or "backward" statements of numbered cases."""
    return "".join(
        f"    case {kind}: /* {case.name} */\n{indent(getattr(case, direction), ' ' * 8)}        break;\n"
        for kind, case in cases
    )
