"""The estimators' converter for skl2onnx. This is imported along with skl2onnx, and registers them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn
from skl2onnx._supported_operators import sklearn_operator_name_map
from skl2onnx.common import data_types as types
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.base import is_classifier

from .._export.graph import chain_of
from .._export.onnx.activations import add_activation
from ..kernels.nodes import Activate, Dense
from . import MLPClassifier, MLPRegressor

_CLASSIFIER_OPTIONS = {"zipmap": [True, False, "columns"], "output_class_labels": [False, True], "nocl": [True, False]}


def _register(kind: type) -> None:
    if issubclass(kind, MLPClassifier):
        update_registered_converter(kind, "FastnetClassifier", _set_shapes, _convert, options=_CLASSIFIER_OPTIONS)
    else:
        update_registered_converter(kind, "FastnetRegressor", _set_shapes, _convert)


def parser_for(model: Any) -> Callable[..., list[Any]] | None:
    """Register a subclass when skl2onnx first meets it. None lets skl2onnx go on with a class that it knows."""
    if type(model) in sklearn_operator_name_map:
        return None
    _register(type(model))
    return partial(_parse_again, model)


def _parse_again(model: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    """Withdraw the operator that skl2onnx has just declared for an unknown class, and start over."""
    _, withdrawn = scope.operators.popitem()
    # What this returns is passed on through the operator's outputs, whose own kind of list would claim the variables.
    vars(withdrawn)["outputs"] = []
    return _parse_sklearn(scope, model, inputs)


def _labels(scope: Any, model: Any) -> np.ndarray:
    """Text as bytes, and any other label as an integer."""
    classes = get_label_classes(scope, model)
    if isinstance(classes[0], str):
        return np.array([each.encode() for each in classes], object)
    return classes.astype(np.int64)


def _real_type(variable: Any) -> Any:
    return types.DoubleTensorType if isinstance(variable.type, types.DoubleTensorType) else types.FloatTensorType


def _set_shapes(operator: Any) -> None:
    model, [X], outputs = operator.raw_operator, operator.inputs, operator.outputs
    rows, real = X.get_first_dimension(), _real_type(X)
    if not is_classifier(model):
        outputs[0].set_type(real([rows, model.n_outputs_]))
        return
    label = types.StringTensorType if _labels(operator.scope_inst, model).dtype == object else types.Int64TensorType
    outputs[0].set_type(label([rows, model.n_outputs_] if model._is_multi_label else [rows]))
    outputs[1].set_type(real([rows, max(2, model.n_outputs_)]))


class _Graph:
    """What an activation's ONNX form adds its nodes to."""

    def __init__(self, scope: Any, container: Any, element: int) -> None:
        self._scope, self._container, self._element = scope, container, element
        self.dtype = helper.tensor_dtype_to_np_dtype(element)
        self.is_last = False  # whether the output layer is being added

    def constant(self, values: Any, element: int | None = None) -> str:
        name = self._scope.get_unique_variable_name("constant")
        self._container.add_initializer(name, element or self._element, np.shape(values), np.ravel(values))
        return name

    def __call__(self, operator: str, *inputs: Any, into: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its result. Each input is a name, or real numbers."""
        result = into or self._scope.get_unique_variable_name(operator.lower())
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self._container.add_node(
            operator, names, result, name=self._scope.get_unique_operator_name(operator), **attributes
        )
        return result


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, [X] = operator.raw_operator, operator.inputs
    element = types.guess_proto_type(_real_type(X)())
    graph = _Graph(scope, container, element)
    Z = value = graph("Cast", X.full_name, to=element)
    for node, arrays in chain_of(model.network_).steps:
        if isinstance(node, Dense):
            Z = graph("Add", graph("MatMul", value, arrays[0]), arrays[1])
        elif isinstance(node, Activate):
            graph.is_last = not node.is_hidden
            value = add_activation(graph, node.function, Z)
        else:
            raise TypeError(f"a network with a {type(node).__name__} node must be exported by fastnet.onnx.export")
    if is_classifier(model):
        _classify(graph, model, _labels(scope, model), Z, value, *operator.outputs)
    else:
        graph("Identity", value, into=operator.outputs[0].full_name)


def _classify(graph: _Graph, model: Any, classes: np.ndarray, Z: str, A: str, label: Any, probabilities: Any) -> None:
    if model.n_outputs_ == 1:
        Z = graph("Concat", graph("Neg", Z), Z, axis=1)
        A = add_activation(graph, model.network_._settings.functions[-1], Z)
    if model._is_multi_label:
        graph("Cast", graph("Greater", Z, 0), to=TensorProto.INT64, into=label.full_name)
    else:
        # A model that saw one class still has two columns.
        by_column = classes.repeat(2) if len(classes) == 1 else classes
        labels = graph.constant(by_column, TensorProto.STRING if classes.dtype == object else TensorProto.INT64)
        graph("Gather", labels, graph("ArgMax", Z, axis=1, keepdims=0), into=label.full_name)
    graph("Identity", A, into=probabilities.full_name)


_register(MLPClassifier)
_register(MLPRegressor)
