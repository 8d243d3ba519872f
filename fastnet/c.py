"""Export a model as plain C, to run it with nothing but the standard library."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ._ensemble import Ensemble
from .network import Network

if TYPE_CHECKING:
    from ._export.graph import TableEstimator

__all__ = ["export"]


def export(model: Network | Ensemble | TableEstimator, path: str | os.PathLike[str], name: str | None = None) -> None:
    """Write C99 that computes `model.predict` for one row, in the training data's own units.

    A network or an ensemble gets `NAME_predict(inputs, outputs)` and `NAME_jacobian(inputs, slopes)`. A
    `TableRegressor` or `TableClassifier` gets a `NAME_predict` that takes a struct with a field for each column.
    The header describes them, and the inputs that the model expects. The two files appear whole, or neither does.

    Args:
        path: the .c file. A .h file of the same stem is written beside it. It is an error if that would replace a
            header that fastnet did not write, or has the name of a system header, as with `math.c`.
        name: what every name in the code starts with. By default the file's stem, made into an identifier.
    """
    from ._export import c, graph  # here, since `import fastnet` imports this module

    c.write(graph.describe("model", model), Path(path), name)
