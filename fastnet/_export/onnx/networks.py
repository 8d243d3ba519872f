"""A network or an ensemble as ONNX nodes."""

import numpy as np

from ..graph import Chain, Networks
from .nodes import Nodes
from .steps import add_steps


def add_networks(nodes: Nodes, graph: Networks) -> None:
    sizes, count = graph.chains[0].sizes, len(graph.chains)
    X = nodes.input("input", graph.input_dtype, sizes[:1])
    each = [
        _in_own_units(nodes, graph, chain, X, f"network_{i}_" if count > 1 else "")
        for i, chain in enumerate(graph.chains)
    ]
    if count > 1:
        each = [nodes("Div", nodes("Sum", *each), nodes.constant("networks", count, graph.output_dtype))]
    nodes.output("output", each[0], graph.output_dtype, sizes[-1:])


def _in_own_units(nodes: Nodes, graph: Networks, chain: Chain, value: str, prefix: str) -> str:
    scaling, dtype, double = chain.scaling, graph.input_dtype, np.dtype(np.float64)

    def cast(value: str, source: np.dtype, target: np.dtype) -> str:
        return value if source == target else nodes.cast(value, target)

    def apply(operator: str, value: str, name: str) -> str:
        return nodes(operator, value, nodes.constant(prefix + name, getattr(scaling, name), double))

    if scaling and scaling.changes_inputs:
        centred = apply("Sub", cast(value, dtype, double), "input_shift")
        value, dtype = apply("Mul", centred, "input_factor"), double
    value, dtype = add_steps(nodes, chain.steps, cast(value, dtype, nodes.dtype), prefix), nodes.dtype
    if scaling and scaling.changes_outputs:
        stretched = apply("Div", cast(value, dtype, double), "output_factor")
        value, dtype = apply("Add", stretched, "output_shift"), double
    return cast(value, dtype, graph.output_dtype)
