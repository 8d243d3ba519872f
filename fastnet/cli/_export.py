"""`fastnet export`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import Ensemble, Network
from .._export import c, onnx
from .._export.graph import Graph, Table, describe
from .._model import storage
from .._model.functions import MissingFunctionError
from . import _paths, _saved
from ._console import UsageError


def export(options: Namespace) -> None:
    source = {"the network to export": options.network}
    path = _paths.writable(options.file, source)
    suffix = path.suffix.lower()
    if suffix not in (".c", ".onnx"):
        raise UsageError(f"cannot write {path}: the suffix must be .onnx or .c, got {path.suffix!r}")
    if suffix == ".c":
        header = _paths.writable(str(c.header_of(path)), source)
        name = c.write(_load(options.network), path, options.name)
        print(f"Wrote {path} and {header}: {name}_predict takes one row, in the training data's own units")
    elif options.name is not None:
        raise UsageError("--name is only for a .c file")
    else:
        onnx.write(graph := _load(options.network), path)
        print(f"Wrote {path}: {_onnx_summary(graph)}")


def _onnx_summary(graph: Graph) -> str:
    if isinstance(graph, Table):
        return "it has an input for each column that the model uses, and does its own encoding"
    inputs, *_, outputs = graph.chains[0].sizes
    return f"input (batch, {inputs}), output (batch, {outputs}), in the training data's own units"


def _load(source: str) -> Graph:
    path = Path(source).expanduser()
    is_table = storage.kind_of(path) not in ("network", "ensemble")
    return describe("the model", _saved.load(source) if is_table else storage.read(path, None, _without_costs))


def _without_costs(header: dict[str, Any], arrays: storage.Arrays) -> Network | Ensemble:
    """A file's networks with their default costs. A file holds no code for a user's own, and no answer needs it."""
    for entry in [name for name in arrays if name.endswith("fastnet")]:  # each network's header, and an ensemble's
        own = json.loads(str(arrays[entry]))
        for function in (*own.get("activation", ()), own.get("output")):
            if isinstance(function, dict):
                raise MissingFunctionError(
                    f"the network needs its own activation {function['function']!r}, and Python code cannot be exported"
                )
        arrays[entry] = np.array(json.dumps(own | {"cost": None, "optimizer": None}))
    if header.get("kind") == "ensemble":
        return Ensemble._of(storage.members_from_arrays(arrays), None)
    return Network._of(storage.from_arrays(arrays))
