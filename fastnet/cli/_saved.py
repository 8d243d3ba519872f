"""The commands that take a saved network: `fastnet evaluate` and `fastnet export`."""

from argparse import Namespace
from pathlib import Path

from .. import Network, onnx
from . import _data, _paths


def evaluate(options: Namespace) -> None:
    net = Network.load(Path(options.network).expanduser())
    net.threads = options.threads  # not the limit that it was trained under
    data = _data.load(options.data, ("test",), net.dtype)
    data.require_match(f"the layer sizes in {options.network}", net.sizes)
    print(data)
    print(f"Network: {net!r}")
    X, labels = data.splits["test"]
    right, loss = net.evaluate((X, labels)), net.loss(X, labels)
    print(f"Right: {right} / {len(X)} ({right / len(X):.2%}), loss {loss:.4f}")


def export(options: Namespace) -> None:
    path = _paths.writable(options.file, {"the network to export": options.network})
    net = Network.load(Path(options.network).expanduser())
    onnx.export(net, path)
    print(f"Wrote {path}: {net.dtype} input (batch, {net.sizes[0]}), output (batch, {net.sizes[-1]})")
