"""Each kind of a network's nodes as ONNX nodes."""

from collections.abc import Callable

from ...kernels.nodes import Activate, Add, Branch, Dense, LayerNorm, Node
from ...kernels.nodes.layer_norm import EPSILON
from ..graph import Step, entry_for
from .activations import add_activation
from .nodes import Nodes


def add_steps(nodes: Nodes, steps: list[Step], value: str, prefix: str = "") -> str:
    for node, arrays in steps:
        names = (f"{prefix}{name}_{node.layer}" for name in node.parameter_names)
        value = entry_for(node, _ENTRIES, "ONNX")(nodes, node, value, *map(nodes.constant, names, arrays))
    return value


def _activate(nodes: Nodes, node: Activate, x: str) -> str:
    nodes.is_last = not node.is_hidden
    return add_activation(nodes, node.function, x)


def _layer_norm(nodes: Nodes, node: LayerNorm, x: str, gains: str, biases: str) -> str:
    """ONNX's own operator needs opset 17, and has its epsilon in float32."""
    centred = nodes("Sub", x, nodes("ReduceMean", x, axes=[1]))
    variance = nodes("Add", nodes("ReduceMean", nodes("Mul", centred, centred), axes=[1]), EPSILON)
    spread = nodes("Div", variance, nodes("Sqrt", variance))  # so that an overflow gives NaN, and not the biases
    return nodes("Add", nodes("Mul", nodes("Div", centred, spread), gains), biases)


# Each takes the names of the node's input and of its parameters, and returns that of its output.
_ENTRIES: dict[type[Node], Callable[..., str]] = {
    Dense: lambda nodes, node, x, W, b: nodes("Gemm", x, W, b),
    LayerNorm: _layer_norm,
    Activate: _activate,
    Branch: lambda nodes, node, x: nodes.aside.setdefault(node.skip, x),
    Add: lambda nodes, node, x: nodes("Add", x, nodes.aside.pop(node.skip)),
}
