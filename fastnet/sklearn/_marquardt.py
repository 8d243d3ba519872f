"""One run of Levenberg–Marquardt under scikit-learn's rules for the penalty and stopping."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import optim
from .._fit.hashes import row_hashes
from .._fit.loop import Fit
from .._fit.marquardt import Marquardt
from .._fit.options import Options
from .._fit.scaling import standard_units
from .._model.scaling import Scaling
from ._rows import Rows
from ._run import Run


def fit_marquardt(model: Any, training: Rows, validation: Rows | None, is_fresh: bool) -> None:
    """Train on standardised inputs, and fold their units into the first layer. One damping must suit every weight."""
    net = model.network_
    if net.num_layers == 2 or (units := standard_units(training.X, _distinct_rows(training))) is None:
        return MarquardtRun(model, training, validation).fit(is_fresh)
    (shift, factor), given, epochs = units, (net.weights, net.biases), len(net.history)
    net._model.finite_arrays()  # so that a user's faulty edit is named
    try:
        if not is_fresh:
            _fold(net, -shift * factor, 1 / factor)
        net.scaling = Scaling(shift, factor, np.zeros(model.n_outputs_), np.ones(model.n_outputs_))
        MarquardtRun(model, training, validation).fit(is_fresh)
    finally:
        net.scaling = None
        if len(net.history) > epochs:
            _fold(net, shift, factor)
        else:
            net.weights, net.biases = given


def _distinct_rows(training: Rows) -> np.ndarray:
    """One of each row that has any weight, so that a weight gives the same units as repeats do."""
    rows = np.arange(training.size) if training.weights is None else training.weights.nonzero()[0]
    return rows[np.unique(row_hashes(training.X, rows), return_index=True)[1]]


def _fold(net: Any, shift: np.ndarray, factor: np.ndarray) -> None:
    """Make the first layer give for X what it gave for `(X - shift) * factor`."""
    W = (factor[:, None] * net.weights[0]).astype(net.dtype)
    b = (net.biases[0] - np.einsum("i,ij->j", shift, W)).astype(net.dtype)
    net.weights, net.biases = [W, *net.weights[1:]], [b, *net.biases[1:]]


class MarquardtRun(Run):
    """An epoch is an iteration on all the rows."""

    _UNCONVERGED = "Levenberg-Marquardt: Maximum iterations ({}) reached and the loss is still falling."

    def _batch_size(self) -> int:
        return self.training.size

    def _fit_network(self, epochs: int) -> None:
        net, rows = self.model.network_, self.training
        optimizer = optim.LevenbergMarquardt(self.model.alpha / rows.total_weight)
        options = Options(
            epochs, optimizer=optimizer, sample_weight=rows.weights, callbacks=[self], progress=False, scale=False
        )
        # The default alpha is far too small to keep this solver from fitting noise.
        history = Fit(net._model, net, rows.X, rows.targets, options).run(Marquardt(always_heeds_noise=True))
        self.converged |= len(history) < epochs  # no step helps

    def _penalty(self, squares: float) -> float:
        return self.penalty_scale * squares

    def _observe(self, loss: float) -> None:
        """`tol` is a share of the loss, which goes far below any fixed amount."""
        self.best.least_gain = self.model.tol * loss
        super()._observe(loss)

    def _divergence(self, iteration: int) -> str:
        return f"the loss overflowed in iteration {iteration}. Scale the data."
