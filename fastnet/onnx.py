"""Export a model to ONNX, to run it without fastnet. Needs the `onnx` package."""

from __future__ import annotations

import os
from typing import Protocol, runtime_checkable

import numpy as np

from ._ensemble import Ensemble, _different_columns, _output_dtype
from ._onnx_graph import Graph
from .network import Network

__all__ = ["export"]


@runtime_checkable
class _TableEstimator(Protocol):
    """Known by its method, since importing its class would import scikit-learn."""

    def _write_onnx(self, path: str | os.PathLike[str]) -> None: ...


def export(net: Network | Ensemble | _TableEstimator, path: str | os.PathLike[str]) -> None:
    """Write an ONNX model that computes `net.predict`. The file appears whole or not at all.

    The model's "input" is (batch, inputs) and its "output" is (batch, outputs), both of the network's dtype,
    for any batch size. They are in the training data's own units, and either is float64 if float32 could not tell its
    values apart, as with Unix times. The columns are in the training order.

    A `TableClassifier` or `TableRegressor` instead gets an input of shape (batch,) for each column that it uses,
    under that column's name. Categories are strings, with "" for a missing one. Numbers, booleans (0 or 1) and dates
    (seconds since 1970 in UTC) are float64, with NaN for a missing one. The outputs are "label" and float32
    "probabilities", or a float64 "prediction". An output whose name a column has taken ends in "_1".
    """
    if isinstance(net, _TableEstimator):
        net._write_onnx(path)
    else:
        _export(net, path)


def _export(net: Network | Ensemble, path: str | os.PathLike[str]) -> None:
    if not isinstance(net, Network | Ensemble):
        raise TypeError(
            f"net must be a fastnet.Network or Ensemble, or an estimator of fastnet.table, got a {type(net).__name__}"
        )
    if isinstance(net, Ensemble) and (difference := _different_columns(net._models("predict"))):
        raise ValueError(f"{difference}, but an ONNX model has one order of columns. Export each network alone.")
    networks = net.networks if isinstance(net, Ensemble) else [net]
    dtype, sizes = networks[0].dtype, networks[0].sizes
    graph = Graph(dtype)
    input_dtype = np.result_type(dtype, *{each.scaling.input_dtype(dtype) for each in networks if each.scaling})
    output_dtype = _output_dtype([each._model for each in networks])
    outputs = graph.mean_of(networks, graph.input("input", input_dtype, sizes[:1]), input_dtype, output_dtype)
    graph.output("output", outputs, output_dtype, sizes[-1:])
    graph.write(path)
