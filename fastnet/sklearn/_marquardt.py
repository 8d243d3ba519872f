"""One run of Levenberg–Marquardt under scikit-learn's rules for the penalty and stopping."""

from __future__ import annotations

from sklearn.exceptions import ConvergenceWarning

from .. import optim
from .._fit.loop import Fit
from .._fit.marquardt import Marquardt
from .._fit.options import Options
from ._problems import warn_as_sklearn
from ._run import Run


class MarquardtRun(Run):
    """An epoch is an iteration on all the rows."""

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

    def _warn_unconverged(self) -> None:
        warn_as_sklearn(
            f"Levenberg-Marquardt: Maximum iterations ({self.model.max_iter}) reached and the loss is still falling.",
            ConvergenceWarning,
        )
