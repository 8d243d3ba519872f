"""Export a model to ONNX, to run it without fastnet. Needs the `onnx` package."""

from __future__ import annotations

import os
from pathlib import Path

from ._ensemble import Ensemble
from ._export import graph, onnx
from .network import Network

__all__ = ["export"]

# Any other name is taken, such as a temporary file's.
_OTHER_FORMATS = dict.fromkeys((".c", ".h", ".cc", ".cpp", ".cxx", ".hpp"), "fastnet.c.export") | {".npz": "save"}


def export(net: Network | Ensemble | graph.TableEstimator, path: str | os.PathLike[str]) -> None:
    """Write an ONNX model that computes `net.predict`. The file appears whole or not at all.

    The model's "input" is (batch, inputs) and its "output" is (batch, outputs), both of the network's dtype,
    for any batch size. They are in the training data's own units, and either is float64 if float32 could not tell its
    values apart, as with Unix times. The columns are in the training order.

    A `TableClassifier` or `TableRegressor` instead gets an input of shape (batch,) for each column that it uses,
    under that column's name. Categories are strings, with "" for a missing one. Numbers, booleans (0 or 1) and dates
    (seconds since 1970 in UTC) are float64, with NaN for a missing one. The outputs are "label" and float32
    "probabilities", or a float64 "prediction". An output whose name a column has taken ends in "_1".

    The metadata gives the inputs' names, their pixel range or centres and spreads, the layers' sizes, norms and skips,
    and the version.
    """
    described, path = graph.describe("net", net), Path(path)
    if writer := _OTHER_FORMATS.get(path.suffix.lower()):
        raise ValueError(f"cannot write {path}: {path.suffix!r} is no suffix for ONNX. Use .onnx, or call {writer}.")
    onnx.write(described, path)
