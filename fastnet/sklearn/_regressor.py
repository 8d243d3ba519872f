"""`MLPRegressor`: its losses, targets and score."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from ..functions import Activation, Cost, Huber, Quantile, RowCost
from ._base import BaseMLP
from ._rows import Rows

# From scikit-learn's names, and `Network`'s own, to `Network`'s.
_COSTS = {"squared_error": "quadratic", "absolute_error": "absolute"} | {
    name: name for name in ("absolute", "huber", "poisson")
}


@dataclass(repr=False, eq=False)
class _LossFirst:
    """A dataclass orders its parameters by its last base first, and scikit-learn's regressor starts with this."""

    loss: str | Huber | Quantile | Cost | RowCost = "squared_error"


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, BaseMLP, _LossFirst):
    """A regressor with one output or several.

    It has the parameters and fitted attributes of `sklearn.neural_network.MLPRegressor`, and these besides.

    Args:
        loss: may also be "absolute_error", "huber", or a `Huber`, `Quantile` or `Cost` from `fastnet.functions`.
            So may a `RowCost` without `targets`.
            `Quantile` predicts a column for each level, and `score` takes the one nearest the median.
        activation: may also be "leaky_relu", "gelu", "silu", "softplus", a `fastnet.functions.Activation`, or a
            list with one for each hidden layer.
        solver: may also be "lm", for Levenberg–Marquardt on a small network with squared error. `tol` is then a share
            of the loss, and `alpha` the least penalty: noisy targets get more. For exact ones, set it to 0.
        dropout: the fraction of each hidden layer's outputs to drop in training.
        n_jobs: the most threads to use; -1 is every core, and -2 all but one. By default what the machine
            allows, but one inside a joblib or Dask worker. Results never depend on it.
        scoring: what is scored on the validation rows, and so what `early_stopping` watches: a scorer, its
            name, or "loss" for minus the loss. By default `score`, but early stopping goes by the loss unless
            that is squared error or Poisson's.

    Attributes:
        network_: the fitted `fastnet.Network`.
        validation_loss_curve_: the validation loss after each epoch, without the penalty, or None.
    """

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str | Activation | Sequence[str | Activation] = "relu"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMLP._parameter_constraints,
        "loss": [StrOptions(set(_COSTS)), Huber, Quantile, Cost, RowCost],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not isinstance(self.loss, Quantile)
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    @available_if(BaseMLP._is_stochastic)
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> MLPRegressor:
        """Train for one more epoch, and return self."""
        self._partial_fit(X, y, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted targets: (rows,) for one output, else (rows, outputs)."""
        return self._as_given(self._outputs(X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of the predictions or, of several quantiles, the one nearest the median."""
        return r2_score(y, self._central(self.predict(X)), sample_weight=sample_weight)

    def _central(self, outputs: np.ndarray) -> np.ndarray:
        cost = self.network_.cost
        if isinstance(cost, Quantile) and self.n_outputs_ > 1:
            return outputs[:, [np.abs(np.subtract(cost.levels, 0.5)).argmin()]]
        return outputs

    def _as_given(self, targets: np.ndarray) -> np.ndarray:
        return targets.ravel() if targets.shape[1] == 1 else targets

    def _cost(self) -> Any:
        return _COSTS[self.loss] if isinstance(self.loss, str) else self.loss

    def _output_name(self) -> str:
        return "exp" if self.loss == "poisson" else "identity"

    def _describe_given_outputs(self, y: Any, classes: Any) -> None:
        if self.__dict__.setdefault("out_activation_", self._output_name()) != self._output_name():
            raise ValueError(
                f"out_activation_ must be {self._output_name()!r} for loss={self.loss!r}, got {self.out_activation_!r}"
            )

    def _learn_targets(self, y: np.ndarray, weights: np.ndarray | None, classes: Any, fresh: bool) -> None:
        if isinstance(self.loss, RowCost) and self.loss.targets is not None:
            raise ValueError(
                f"MLPRegressor has an output for each column of y, but loss={self.loss!r} has "
                f"targets={self.loss.targets}. Leave `targets` out, or use fastnet.Network, which takes any widths."
            )
        if fresh:
            self.n_outputs_ = len(self.loss.levels) if isinstance(self.loss, Quantile) else y.size // len(y)
            self.out_activation_ = self._output_name()
        elif self.network_.cost != self._cost():
            raise ValueError(
                f"loss cannot change while training goes on: the model is {self.network_!r}, got {self.loss!r}"
            )

    def _rows(self, name: str, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Rows:
        if y.dtype.kind not in "fiub":
            raise ValueError(f"{name} must hold real numbers, got dtype {y.dtype}")
        targets = y.reshape(len(y), -1).astype(np.float64, copy=False)
        if isinstance(self.loss, Quantile):
            if y.ndim != 1:
                raise ValueError(f"{name} must be a vector for a Quantile loss, got shape {y.shape}")
        elif targets.shape[1] != self.n_outputs_:
            raise ValueError(f"{name} must have this model's {self.n_outputs_} outputs, got shape {y.shape}")
        if self.loss == "poisson" and targets.min() < 0:
            raise ValueError(f"{name} must be at least 0 for loss='poisson', got {targets.min()}")
        return Rows(X, targets, weights)

    def _loss_report(self, rows: Rows) -> Callable[[float], float]:
        if self.loss == "poisson":  # half the deviance, which is zero for a perfect fit
            offset = float(rows.mean(xlogy(rows.targets, rows.targets) - rows.targets).sum())
            return lambda cost: cost + offset
        # scikit-learn reports squared error as a mean over the outputs, though it descends their sum.
        divisor = self.n_outputs_ if self.loss == "squared_error" else 1
        return lambda cost: cost / divisor

    def _score_suits_loss(self) -> bool:
        return self.loss in ("squared_error", "poisson")  # R² is best at the mean, which the others do not aim for

    def _default_score(self, outputs: np.ndarray, rows: Rows) -> float:
        errors = rows.mean((self._central(outputs) - rows.targets) ** 2)
        variances = rows.mean((rows.targets - rows.mean(rows.targets)) ** 2)
        # As in `r2_score`, a constant target scores 1 if it is hit exactly, and otherwise 0.
        return 1 - float(np.divide(errors, variances, out=np.sign(errors), where=variances > 0).mean())
