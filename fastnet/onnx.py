"""Export a network to ONNX, to run it without fastnet. Needs the `onnx` package."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from ._extras import require
from ._files import write_atomically
from .network import Network

__all__ = ["export"]

# ONNX 1.9's pair. Opset 14 is old enough for ONNX Runtime 1.18, and has every operator here in float64.
_OPSET, _IR_VERSION = 14, 7
_OPERATORS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "softmax": "Softmax", "identity": "Identity"}
_LEAKY_SLOPE = 0.01
_MOST_BYTES = 2**31 - 2**20  # Protocol Buffers' limit on one message, less room for the nodes


def export(net: Network, path: str | os.PathLike[str]) -> None:
    """Write an ONNX model that computes `net.predict`. The file appears whole or not at all.

    The model's "input" is (batch, inputs) and its "output" is (batch, outputs), both of the network's dtype,
    for any batch size.
    """
    onnx = require("onnx", "onnx")
    if not isinstance(net, Network):
        raise TypeError(f"net must be a fastnet.Network, got a {type(net).__name__}")
    # This refuses parameters of the wrong shape, and overrides that the kernels would not honour.
    net.predict(np.zeros(net.sizes[0]))
    if getattr(net.predict, "__func__", None) is not Network.predict:
        raise TypeError(f"{type(net).__name__} overrides predict, and Python code cannot be exported to ONNX")
    for name in ("weights", "biases"):
        for i, array in enumerate(getattr(net, name)):
            if not (np.abs(array) <= np.finfo(net.dtype).max).all():
                raise ValueError(f"{name}[{i}] must hold finite numbers, got NaN or infinity as {net.dtype}")
    size = net.dtype.itemsize * sum(np.size(array) for array in (*net.weights, *net.biases))
    if size > _MOST_BYTES:
        raise ValueError(f"an ONNX file holds less than 2 GiB, but the network's parameters take {size:,} bytes")

    model = onnx.helper.make_model(
        _graph(onnx, net),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="fastnet",
    )
    with write_atomically(Path(path)) as file:
        file.write(model.SerializeToString())


def _graph(onnx: Any, net: Network) -> Any:
    nodes: list[Any] = []
    constants: list[Any] = []

    def constant(name: str, values: Any) -> str:
        constants.append(onnx.numpy_helper.from_array(np.asarray(values, net.dtype), name))
        return name

    def apply(operator: str, *inputs: str) -> str:
        name = f"{operator.lower()}_{len(nodes)}"
        nodes.append(onnx.helper.make_node(operator, inputs, [name], name))
        return name

    value = "input"
    for i, activation in enumerate((*net.activation, net.output)):
        value = apply("Gemm", value, constant(f"weights_{i}", net.weights[i]), constant(f"biases_{i}", net.biases[i]))
        if activation == "leaky_relu":
            # LeakyRelu's slope is a float32 attribute, which would leave float64 with eight digits.
            value = apply("Max", value, apply("Mul", value, constant(f"slope_{i}", _LEAKY_SLOPE)))
        elif activation == "sigmoid" and i == len(net.activation):
            # ONNX Runtime's Sigmoid rounds small outputs to zero, and loses which of them is the largest.
            value = apply("Reciprocal", apply("Add", apply("Exp", apply("Neg", value)), constant("one", 1)))
        else:
            value = apply(_OPERATORS[activation], value)
    nodes[-1].output[0] = "output"

    element = onnx.helper.np_dtype_to_tensor_dtype(net.dtype)
    inputs = onnx.helper.make_tensor_value_info("input", element, ["batch", net.sizes[0]])
    outputs = onnx.helper.make_tensor_value_info("output", element, ["batch", net.sizes[-1]])
    return onnx.helper.make_graph(nodes, "network", [inputs], [outputs], constants)
