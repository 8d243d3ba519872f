"""Building an ONNX model, node by node."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._extras import require
from ..._files import write_atomically
from ..summary import version

# ONNX 1.9's pair. Opset 14 is old enough for ONNX Runtime 1.18, and has every operator here in float64.
_OPSETS, _IR_VERSION = {"": 14, "ai.onnx.ml": 2}, 7


class Nodes:
    """Values are known by name. Numbers become constants of `dtype`."""

    def __init__(self, dtype: np.dtype) -> None:
        self.onnx, self.dtype = require("onnx", "onnx"), dtype
        self.is_last = False  # whether an output layer is being added, for an activation's ONNX form
        self.aside: dict[tuple[int, int], str] = {}  # the value that each open skip carries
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

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def write(self, path: Path, metadata: dict[str, str]) -> None:
        helper, domains = self.onnx.helper, sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            helper.make_graph(self._nodes, "network", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            ir_version=_IR_VERSION,
            producer_name="fastnet",
            producer_version=version(),
        )
        helper.set_model_props(model, metadata)
        with write_atomically(path) as file:
            file.write(model.SerializeToString())
