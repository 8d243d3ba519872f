"""`fastnet export`."""

from argparse import Namespace

from .. import Ensemble, Network, onnx
from . import _paths, _saved


def export(options: Namespace) -> None:
    path = _paths.writable(options.file, {"the network to export": options.network})
    model = _saved.load(options.network)
    onnx.export(model, path)
    if isinstance(model, Network | Ensemble):
        inputs, *_, outputs = _saved.first_network(model).sizes
        print(f"Wrote {path}: input (batch, {inputs}), output (batch, {outputs}), in the training data's own units")
    else:
        print(f"Wrote {path}: it has an input for each column that the model uses, and does its own encoding")
