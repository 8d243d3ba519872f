"""`MLPRegressor`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ._base import BaseMLP
from ._rows import Rows


@dataclass(repr=False, eq=False)
class _LossFirst:
    """A dataclass orders its parameters by its last base first, and scikit-learn's regressor starts with this."""

    loss: str = "squared_error"


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, BaseMLP, _LossFirst):
    """A regressor with one output or several, trained on squared error.

    It has the parameters and fitted attributes of `sklearn.neural_network.MLPRegressor`, for the "adam"
    and "sgd" solvers, and these besides.

    Args:
        activation: may also be "leaky_relu", or a list with a name for each hidden layer.
        dropout: the fraction of each hidden layer's outputs to drop in training.
        n_jobs: the most threads to use; -1 is every core, and -2 all but one. By default what the machine
            allows, but one inside a joblib or Dask worker. Results never depend on it.

    Attributes:
        network_: the fitted `fastnet.Network`.
        validation_loss_curve_: the validation loss after each epoch, without the penalty, or None.
    """

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str | Sequence[str] = "relu"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> MLPRegressor:
        """Train for one more epoch, and return self."""
        self._partial_fit(X, y, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted targets: (rows,) for one output, else (rows, outputs)."""
        outputs = self._outputs(X)
        return outputs.ravel() if self.n_outputs_ == 1 else outputs

    def _validate_params(self) -> None:
        super()._validate_params()
        if self.loss != "squared_error":
            raise ValueError(f"loss={self.loss!r} is not in fastnet: use 'squared_error', or sklearn.neural_network")

    def _learn_targets(self, y: np.ndarray, weights: np.ndarray | None, classes: Any, fresh: bool) -> None:
        if fresh:
            self.n_outputs_, self.out_activation_ = y.size // len(y), "identity"

    def _rows(self, name: str, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Rows:
        if y.dtype.kind not in "fiub":
            raise ValueError(f"{name} must hold real numbers, got dtype {y.dtype}")
        targets = y.reshape(len(y), -1).astype(np.float64, copy=False)
        if targets.shape[1] != self.n_outputs_:
            raise ValueError(f"{name} must have this model's {self.n_outputs_} outputs, got shape {y.shape}")
        return Rows(X, targets, weights)

    def _score_and_loss(self, outputs: np.ndarray, rows: Rows) -> tuple[float, float]:
        errors = rows.mean((outputs - rows.targets) ** 2)
        variances = rows.mean((rows.targets - rows.mean(rows.targets)) ** 2)
        # As in `r2_score`, a constant target scores 1 if it is hit exactly, and otherwise 0.
        unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
        return 1 - float(unexplained.mean()), float(errors.mean()) / 2
