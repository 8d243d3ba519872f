"""The estimators' converter for skl2onnx. Only skl2onnx's own call imports this, through `onnx_parser`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn_simple_model
from skl2onnx._supported_operators import sklearn_operator_name_map
from skl2onnx.common import data_types as types
from sklearn.base import is_classifier

from .._export.graph import chain_of
from .._export.onnx.activations import add_activation


def parser_for(model: Any) -> Callable[..., list[Any]] | None:
    """Register the converter. None leaves the model to one that the user has registered."""
    alias = f"Fastnet{'Classifier' if is_classifier(model) else 'Regressor'}"
    if sklearn_operator_name_map.get(type(model), alias) != alias:
        return None
    chain_of(model.network_)  # refuses what cannot be exported, before anything is registered
    options = {"zipmap": [True, False]} if is_classifier(model) else None
    update_registered_converter(type(model), alias, _set_shapes, _convert, parser=_as_unregistered, options=options)
    return partial(_declare_outputs, model, alias)


def _as_unregistered(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """Later conversions go the way of the first. skl2onnx would otherwise add a ZipMap of its own."""
    return _parse_sklearn_simple_model(scope, model, inputs, custom_parsers)


def _declare_outputs(model: Any, alias: str, scope: Any, inputs: list[Any]) -> list[Any]:
    """Those that scikit-learn's own estimator would have."""
    *_, operator = scope.operators.values()  # just declared for the model. What this returns becomes its outputs.
    operator.type = alias
    declare, real = scope.declare_local_variable, _real_type(inputs[0])
    if not is_classifier(model):
        return [declare("variable", real())]
    label = _label_type(model)
    tensors = [declare("label", label()), declare("probabilities", real())]
    if not scope.get_options(model, {"zipmap": True})["zipmap"]:
        return tensors

    # That operator must come last, so it becomes the ZipMap, and a new one before it is the model.
    network = scope.declare_local_operator(alias, model)
    network.inputs = inputs
    network.outputs.extend(tensors)
    operator.type, operator.raw_operator, operator.inputs = "SklearnZipMap", None, tensors
    setattr(
        operator, "classlabels_strings" if label is types.StringTensorType else "classlabels_int64s", _labels(model)
    )
    by_label = types.SequenceType(types.DictionaryType(label([None]), real()))
    return [declare("output_label", label([None])), declare("output_probability", by_label)]


def _labels(model: Any) -> list[bytes | int]:
    return [each.encode() if isinstance(each, str) else int(each) for each in model.classes_]


def _real_type(variable: Any) -> Any:
    return types.DoubleTensorType if isinstance(variable.type, types.DoubleTensorType) else types.FloatTensorType


def _label_type(model: Any) -> Any:
    return types.StringTensorType if isinstance(model.classes_[0], str) else types.Int64TensorType


def _set_shapes(operator: Any) -> None:
    model, [X], outputs = operator.raw_operator, operator.inputs, operator.outputs
    rows, real = X.get_first_dimension(), _real_type(X)
    if not is_classifier(model):
        outputs[0].set_type(real([rows, model.n_outputs_]))
        return
    outputs[0].set_type(_label_type(model)([rows, model.n_outputs_] if model._is_multi_label else [rows]))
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
    graph, layers = _Graph(scope, container, element), chain_of(model.network_).layers
    value = graph("Cast", X.full_name, to=element)
    for i, (weights, biases, function) in enumerate(layers):
        graph.is_last = i == len(layers) - 1
        Z = graph("Add", graph("MatMul", value, weights), biases)
        value = add_activation(graph, function, Z)
    if is_classifier(model):
        _classify(graph, model, Z, value, *operator.outputs)
    else:
        graph("Identity", value, into=operator.outputs[0].full_name)


def _classify(graph: _Graph, model: Any, Z: str, A: str, label: Any, probabilities: Any) -> None:
    is_text, classes = _label_type(model) is types.StringTensorType, _labels(model)
    if model.n_outputs_ == 1:
        Z = graph("Concat", graph("Neg", Z), Z, axis=1)
        A = add_activation(graph, model.network_._settings.functions[-1], Z)
    if model._is_multi_label:
        graph("Cast", graph("Greater", Z, 0), to=TensorProto.INT64, into=label.full_name)
    else:
        # A model that saw one class still has two columns.
        by_column = np.array(classes * 2 if len(classes) == 1 else classes, object if is_text else np.int64)
        labels = graph.constant(by_column, TensorProto.STRING if is_text else TensorProto.INT64)
        graph("Gather", labels, graph("ArgMax", Z, axis=1, keepdims=0), into=label.full_name)
    graph("Identity", A, into=probabilities.full_name)
