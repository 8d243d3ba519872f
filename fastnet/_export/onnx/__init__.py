"""Writing a graph as an ONNX model."""

import json
from pathlib import Path

from ..graph import Graph, Table, dtype_of, parameter_count
from ..summary import input_names, summaries, version
from .networks import add_networks
from .nodes import Nodes
from .table import add_table

_MOST_BYTES = 2**31 - 2**20  # Protocol Buffers' limit on one message, less room for the nodes


def write(graph: Graph, path: Path) -> None:
    nodes, metadata = Nodes(dtype_of(graph)), _metadata(graph)
    if (size := parameter_count(graph) * nodes.dtype.itemsize) > _MOST_BYTES - sum(map(len, metadata.values())):
        raise ValueError(f"an ONNX file holds less than 2 GiB, but the network's parameters take {size:,} bytes")
    if isinstance(graph, Table):
        add_table(nodes, graph)
    else:
        add_networks(nodes, graph)
    nodes.write(path, metadata)


def _metadata(graph: Graph) -> dict[str, str]:
    """The version as it is, and the rest as JSON. All but the names are lists with an item for each network."""
    networks = summaries(graph)
    facts = {
        "input_names": input_names(graph),
        "layer_sizes": [each.sizes for each in networks],
        "layer_norm": [each.layer_norm for each in networks],
        "skips": [each.skips for each in networks],
        "pixel_range": [each.pixel_range for each in networks],
        "input_centre": [each.spreads and [own and own.centre for own in each.spreads] for each in networks],
        "input_spread": [each.spreads and [own and own.spread for own in each.spreads] for each in networks],
    }
    return {"fastnet_version": version()} | {key: json.dumps(value) for key, value in facts.items()}
