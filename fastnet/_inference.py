"""A model's answers in the units of its training targets. The engine scales the inputs, and its outputs are scaled."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _engine
from ._input import arrays, pixels, targets
from ._input.arrays import Matrix
from ._model.model import Model
from ._model.scaling import Scaling, scaled_targets
from ._model.settings import Settings

_MOST_OUTPUTS = 2**20  # held at a time, to classify


def inputs(model: Model, name: str, X: Any) -> tuple[Matrix, bool]:
    """A user's X as the matrix that the model takes, and whether it came as a single vector."""
    if model.column_names is None and not model.pixel_range:  # nothing is expected but the width
        matrix, is_vector = arrays.inputs(model.settings.sizes[0], name, X)
    else:
        matrix, is_vector = model.expected.matrix(name, X)
    if model.pixel_range is None and model.scaling is None and matrix.dtype.kind in "iu":
        pixels.warn_if_raw(name, matrix)
    return matrix, is_vector


def true_outputs(model: Model, y: Any, X: Any, rows: int) -> np.ndarray:
    """A user's y for so many rows of X, as checked targets or labels."""
    return targets.targets(model.settings.outputs, "y", model.expected.targets("y", y, X), rows, "X", labels_too=True)


def score(model: Model, predicted: np.ndarray, y: Any, X: Any) -> float:
    predicted = np.atleast_2d(predicted)
    return targets.score(model.settings.outputs, predicted, true_outputs(model, y, X, len(predicted)))


def _output_scaling(model: Model) -> Scaling | None:
    return model.scaling if model.scaling and model.scaling.changes_outputs else None


def restored(model: Model, outputs: np.ndarray) -> np.ndarray:
    return outputs if model.scaling is None else model.scaling.restored_outputs(outputs)


def predict_plain(
    model: Model, X: Any, settings: Settings | None = None, hidden: list[np.ndarray] | None = None
) -> np.ndarray | None:
    """`predict` for a user's own X, if that is a plain array which needs no closer look."""
    outputs = _engine.predict_plain(model, X, settings or model.settings, hidden)
    if outputs is not None and model.pixel_range and pixels.may_differ(model.pixel_range, X):
        inputs(model, "X", X)  # which refuses pixels on the wrong scale
    return outputs


def classify_plain(model: Model, X: Any) -> np.ndarray | None:
    """`classify` for a user's own X, if that is a plain array whose outputs can all be held at once."""
    if type(X) is not np.ndarray or X.size * model.settings.sizes[-1] > _MOST_OUTPUTS * model.settings.sizes[0]:
        return None
    if (outputs := predict_plain(model, X)) is None:
        return None
    return targets.classes_of_outputs(outputs) if X.ndim == 2 else targets.classes_of_outputs(outputs[None])[0]


def feedforward_plain(model: Model, X: Any) -> list[np.ndarray] | None:
    """`feedforward` for a user's own X, if that is a plain array."""
    hidden: list[np.ndarray] = []
    outputs = predict_plain(model, X, None, hidden)
    return None if outputs is None else [_first_layer(model, X), *hidden, outputs]


def logits_plain(model: Model, X: Any) -> np.ndarray | None:
    """`logits` for a user's own X, if that is a plain array."""
    if model.settings.output == "exp" and _output_scaling(model):
        return None
    return predict_plain(model, X, model.settings.without_output_function)


def _first_layer(model: Model, X: Matrix) -> Matrix:
    dtype = model.settings.dtype
    return X.astype(model.scaling.input_dtype(dtype) if model.scaling else dtype, copy=False)


def predict(model: Model, name: str, X: Matrix) -> np.ndarray:
    return restored(model, _engine.predict(model, name, X)[0])


def feedforward(model: Model, name: str, X: Matrix) -> list[np.ndarray]:
    *hidden, outputs = _engine.predict(model, name, X, model.settings.depth)
    return [_first_layer(model, X), *hidden, restored(model, outputs)]


def logits(model: Model, name: str, X: Matrix) -> np.ndarray:
    """What the output function turns into `predict`'s outputs."""
    [Z] = _engine.predict(model.twin(model.settings.without_output_function, model.arrays()), name, X)
    if (scaling := _output_scaling(model)) and model.settings.output == "exp":
        Z -= np.log(scaling.output_factor)
        return Z
    return restored(model, Z)


def classify(model: Model, name: str, X: Matrix, as_in_training: bool = False) -> np.ndarray:
    """`as_in_training` keeps to the kernels that training has compiled already."""
    if _output_scaling(model):
        return targets.classes_of_outputs(predict(model, name, X))
    return _engine.classify(model, name, X, as_in_training)


def loss(model: Model, name: str, X: Matrix, y: np.ndarray) -> float:
    """The mean cost per row, for checked targets."""
    [costs] = _engine.predict(model, name, X, 0, scaled_targets(model.scaling, y, model.settings.dtype))
    return float(np.add.reduce(costs)) / len(costs)
