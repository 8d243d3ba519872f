"""Building an ONNX model, node by node."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._extras import require
from ._files import write_atomically
from .network import Network

# ONNX 1.9's pair. Opset 14 is old enough for ONNX Runtime 1.18, and has every operator here in float64.
_OPSETS, _IR_VERSION = {"": 14, "ai.onnx.ml": 2}, 7
_MOST_BYTES = 2**31 - 2**20  # Protocol Buffers' limit on one message, less room for the nodes


def _require_exportable(net: Network) -> None:
    for function in (*net.activation, net.output):
        if not isinstance(function, str):
            raise TypeError(f"{function!r} is Python code, which cannot be exported to ONNX")
    # This refuses parameters of the wrong shape, and overrides that the kernels would not honour.
    net.predict(np.zeros(net.sizes[0]))
    if getattr(net.predict, "__func__", None) is not Network.predict:
        raise TypeError(f"{type(net).__name__} overrides predict, and Python code cannot be exported to ONNX")
    for name in ("weights", "biases"):
        for i, array in enumerate(getattr(net, name)):
            if not (np.abs(array) <= np.finfo(net.dtype).max).all():
                raise ValueError(f"{name}[{i}] must hold finite numbers, got NaN or infinity as {net.dtype}")


class Graph:
    """Values are known by name. Numbers become constants of `dtype`."""

    def __init__(self, dtype: np.dtype) -> None:
        self.onnx, self.dtype = require("onnx", "onnx"), dtype
        self.is_last = False  # whether an output layer is being added, for an activation's ONNX form
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._names: dict[str, int] = {}  # those in use, and how often each has been asked for again

    def _unused(self, wanted: str) -> str:
        """A table's columns name the inputs, and may be called anything."""
        name = wanted
        while name in self._names:
            self._names[wanted] += 1
            name = f"{wanted}_{self._names[wanted]}"
        self._names[name] = 0
        return name

    def _described(self, name: str, dtype: np.dtype, shape: Sequence[int]) -> Any:
        helper = self.onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), ["batch", *shape])

    def input(self, name: str, dtype: np.dtype, shape: Sequence[int]) -> str:
        """`shape` is that of one row."""
        name = self._unused(name)
        self._inputs.append(self._described(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: np.dtype, shape: Sequence[int]) -> None:
        name = self._unused(name)
        self._nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._described(name, dtype, shape))

    def constant(self, name: str, values: Any, dtype: Any = None) -> str:
        name = self._unused(name)
        self._constants.append(self.onnx.numpy_helper.from_array(np.asarray(values, dtype or self.dtype), name))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return the name of its result. Each input is a name, a number or an array."""
        name = self._unused(f"{operator.lower()}_{len(self._nodes)}")
        names = [each if isinstance(each, str) else self.constant(f"{name}_{i}", each) for i, each in enumerate(inputs)]
        self._nodes.append(self.onnx.helper.make_node(operator, names, [name], name, **attributes))
        return name

    def mean_of(self, networks: Sequence[Network], X: str, input_dtype: Any = None, output_dtype: Any = None) -> str:
        """Add the networks, and return the mean of their outputs. X and the result are of `dtype` unless told."""
        for net in networks:
            _require_exportable(net)
        size = sum(net._settings.parameter_count * net.dtype.itemsize for net in networks)
        if size > _MOST_BYTES:
            raise ValueError(f"an ONNX file holds less than 2 GiB, but the network's parameters take {size:,} bytes")
        dtypes = np.dtype(input_dtype or self.dtype), np.dtype(output_dtype or self.dtype)
        if len(networks) == 1:
            return self._in_own_units(networks[0], X, "", *dtypes)
        outputs = [self._in_own_units(net, X, f"network_{i}_", *dtypes) for i, net in enumerate(networks)]
        return self("Div", self("Sum", *outputs), self.constant("networks", len(outputs), dtypes[1]))

    def _cast(self, value: str, source: np.dtype, target: np.dtype) -> str:
        return value if source == target else self("Cast", value, to=self.onnx.helper.np_dtype_to_tensor_dtype(target))

    def _in_own_units(self, net: Network, value: str, prefix: str, dtype: np.dtype, output_dtype: np.dtype) -> str:
        """The network with its scaling, which is applied in float64. `dtype` is that of `value`."""
        scaling, double = net.scaling, np.dtype(np.float64)

        def apply(operator: str, value: str, name: str) -> str:
            return self(operator, value, self.constant(prefix + name, getattr(scaling, name), double))

        if scaling and scaling.changes_inputs:
            centred = apply("Sub", self._cast(value, dtype, double), "input_shift")
            value, dtype = apply("Mul", centred, "input_factor"), double
        value, dtype = self._network(net, self._cast(value, dtype, self.dtype), prefix), self.dtype
        if scaling and scaling.changes_outputs:
            stretched = apply("Div", self._cast(value, dtype, double), "output_factor")
            value, dtype = apply("Add", stretched, "output_shift"), double
        return self._cast(value, dtype, output_dtype)

    def _network(self, net: Network, value: str, prefix: str) -> str:
        functions = net._settings.functions
        for i, function in enumerate(functions):
            self.is_last = i == len(functions) - 1
            W = self.constant(f"{prefix}weights_{i}", net.weights[i], net.dtype)
            b = self.constant(f"{prefix}biases_{i}", net.biases[i], net.dtype)
            assert function.onnx is not None
            value = function.onnx(self, self("Gemm", value, W, b))
        return value

    def write(self, path: str | os.PathLike[str]) -> None:
        helper, domains = self.onnx.helper, sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            helper.make_graph(self._nodes, "network", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            ir_version=_IR_VERSION,
            producer_name="fastnet",
        )
        with write_atomically(Path(path)) as file:
            file.write(model.SerializeToString())
