"""The X of `fit`. Networks that share one have it converted, checked, scaled and stored once."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .. import _engine
from .._engine import Examples
from .._input.arrays import Matrix
from .._input.expected import Expected
from .._model.model import Model
from .._model.scaling import Scaling


class TrainingInputs:
    def __init__(self, expected: Expected, X: Any) -> None:
        self.given = X
        self.matrix, _ = expected.matrix("X", X)
        self.expected = expected.after_training_on(X, self.matrix)
        self._shared = _engine.SharedInputs()
        self._checked: dict[Scaling | None, Matrix] = {}
        self._learned: dict[Hashable, Scaling | None] = {}
        self._last: Scaling | None = None

    def learned(self, key: Hashable, learn: Callable[[], Scaling | None]) -> Scaling | None:
        """`learn()`, once for each key."""
        if key not in self._learned:
            self._learned[key] = learn()
        return self._learned[key]

    def _one_object(self, scaling: Scaling | None) -> Scaling | None:
        """The engine tells scalings apart by identity, and stores X anew for each."""
        if scaling is None or not (scaling is self._last or scaling.equals(self._last)):
            self._last = scaling
        return self._last

    def examples(
        self, model: Model, y: np.ndarray, batch_size: int, epochs: int, lazy: bool, scaling: Scaling | None
    ) -> Examples:
        scaling = self._one_object(scaling)
        return Examples.for_training(model, "X", self.matrix, y, batch_size, epochs, lazy, self._shared, scaling)

    def checked(self, model: Model, scaling: Scaling | None) -> Matrix:
        if (scaling := self._one_object(scaling)) not in self._checked:
            self._checked[scaling] = _engine.checked_inputs(model, "X", self.matrix, scaling)
        return self._checked[scaling]
