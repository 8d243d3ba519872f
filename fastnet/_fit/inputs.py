"""The X of `fit`. Networks that share one have it converted, checked and stored once."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _engine
from .._engine import Examples
from .._input import arrays, columns
from .._input.arrays import Matrix
from .._model.model import Model
from .._model.settings import Settings


class TrainingInputs:
    def __init__(self, settings: Settings, X: Any) -> None:
        self.names = columns.names_of(X, settings.sizes[0])
        self.matrix, _ = arrays.inputs(settings.sizes[0], "X", X)
        self._shelf = _engine.SharedInputs()
        self._checked: Matrix | None = None

    def examples(self, model: Model, y: np.ndarray, batch_size: int, epochs: int, lazy: bool) -> Examples:
        return Examples.for_training(model, "X", self.matrix, y, batch_size, epochs, lazy, self._shelf)

    def checked(self, model: Model) -> Matrix:
        if self._checked is None:
            self._checked = _engine.checked_inputs(model, "X", self.matrix)
        return self._checked
