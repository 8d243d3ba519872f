"""Writing a graph as an ONNX model."""

from pathlib import Path

from ..graph import Graph, Table, dtype_of, parameter_count
from .networks import add_networks
from .nodes import Nodes
from .table import add_table

_MOST_BYTES = 2**31 - 2**20  # Protocol Buffers' limit on one message, less room for the nodes


def write(graph: Graph, path: Path) -> None:
    nodes = Nodes(dtype_of(graph))
    if (size := parameter_count(graph) * nodes.dtype.itemsize) > _MOST_BYTES:
        raise ValueError(f"an ONNX file holds less than 2 GiB, but the network's parameters take {size:,} bytes")
    if isinstance(graph, Table):
        add_table(nodes, graph)
    else:
        add_networks(nodes, graph)
    nodes.write(path)
