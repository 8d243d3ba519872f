"""One call of `Network.fit` under scikit-learn's rules for the penalty, the learning rate and stopping."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import optim
from .._fit.monitor import Watcher
from .._fit.stopping import Best
from .._fit.weights import WithinBatch
from ._early_stopping import BestEpoch, Measures
from ._problems import DIVERGED, DivergenceError, warn_as_sklearn
from ._rows import Rows
from ._validation import Validation

_AUTO_BATCH_SIZE = 200
_ADAPTIVE_DIVISOR, _ADAPTIVE_FLOOR = 5, 1e-6


class Run(Watcher):
    """Trains the estimator's network, and brings its fitted attributes up to date after each epoch."""

    _UNCONVERGED = "Stochastic Optimizer: Maximum iterations ({}) reached and the optimization hasn't converged yet."

    def __init__(self, model: Any, training: Rows, validation: Rows | None) -> None:
        self.model, self.training = model, training
        self.validation = None if validation is None else Validation(model, validation)
        self.epochs, self.converged = 0, False
        self.batch_size = self._batch_size()
        self.batches = math.ceil(training.size / self.batch_size)

        self.squares = self.measure(model.network_.weights)
        self.early = BestEpoch(model, training, validation) if model.early_stopping and validation else None
        # Of the training loss. `partial_fit` goes on from the call before.
        self.best = Best(model.tol, math.inf if model.best_loss_ is None else model.best_loss_, model._stalled_epochs)
        self.reported_loss = model._loss_report(training)
        self.penalty_scale = 0.5 * model.alpha * self.batches / training.total_weight

    def _batch_size(self) -> int:
        model, training = self.model, self.training
        size = min(_AUTO_BATCH_SIZE if model.batch_size == "auto" else int(model.batch_size), training.size)
        if model.batch_size not in ("auto", size):
            warn_as_sklearn(
                "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped "
                f"from {model.batch_size} to {training.size}",
                UserWarning,
            )
        return size

    def fit(self, is_fresh: bool) -> None:
        """Train until it stops or reaches `max_iter`, and warn if it has not converged."""
        model = self.model
        if self.early and is_fresh:
            self.early.give_head_start()
        try:
            self.train(model.max_iter)
        except DivergenceError:
            if not (model.early_stopping and self.epochs):
                raise
            self._record_epoch(math.nan, math.nan, math.nan)
            warn_as_sklearn(f"{self._divergence(self.epochs)} The best epoch is kept.", ConvergenceWarning)
            return
        if not self.converged:
            warn_as_sklearn(self._UNCONVERGED.format(model.max_iter), ConvergenceWarning)

    def _divergence(self, iteration: int) -> str:
        return (
            f"training diverged in iteration {iteration}: the weights or the loss overflowed. "
            f"Lower learning_rate_init from {self.model.learning_rate_init}, or scale the data."
        )

    def train(self, epochs: int) -> None:
        try:
            self._fit_network(epochs)
        except FloatingPointError as error:
            raise DivergenceError(f"{self._divergence(self.epochs + 1)} {DIVERGED}") from error
        finally:
            if self.early:
                self.model.network_.weights, self.model.network_.biases = self.early.best_parameters

    def _fit_network(self, epochs: int) -> None:
        model, net = self.model, self.model.network_
        weights = self.training.sample_weights if self.training.class_weights else self.training.weights
        net.fit(
            self.training.X,
            self.training.targets,
            sample_weight=None if weights is None else WithinBatch(weights),
            class_weight=self.training.class_factors(),
            epochs=epochs,
            batch_size=self.batch_size,
            optimizer=self._optimizer(),
            schedule=self._rate_factor if model.solver == "sgd" and model.learning_rate != "constant" else None,
            dropout=model.dropout,
            shuffle=bool(model.shuffle),
            callbacks=[self],
            progress=False,
            scale=False,
        )

    def _optimizer(self) -> optim.SGD | optim.Adam:
        model, rows = self.model, self.training
        # scikit-learn divides alpha by each batch's own weight. One decay must serve all, so take their mean.
        last_size = rows.size - (self.batches - 1) * self.batch_size
        mean_reciprocal = ((self.batches - 1) / self.batch_size + 1 / last_size) / self.batches
        decay = model.alpha * mean_reciprocal * rows.size / rows.total_weight
        if model.solver == "adam":
            return optim.Adam(model.learning_rate_init, (model.beta_1, model.beta_2), model.epsilon, decay)
        nesterov = bool(model.nesterovs_momentum and model.momentum)
        return optim.SGD(model.learning_rate_init, model.momentum, nesterov, decay)

    def _rate_factor(self, *_: object) -> float:
        model = self.model
        if model.learning_rate == "invscaling":
            return (model.t_ + 1.0) ** -model.power_t
        return _ADAPTIVE_DIVISOR**-model._rate_cuts

    def sure_epochs(self) -> int:
        model = self.model
        may_overflow = self.penalty_scale > 1 or not math.isfinite(self.squares)  # though later squares are finite
        if self.validation is not None or model.verbose or may_overflow:
            return 1
        return int(max(1, min(model.max_iter, model.n_iter_no_change + 1 - self.best.waited)))

    def measure(self, weights: list[np.ndarray]) -> float:
        """The sum of the squared weights, for the penalty."""
        # Not `np.dot`: BLAS would wake its own threads, and its sum depends on how many there are.
        return sum([float(np.einsum("ij,ij->", matrix, matrix)) for matrix in weights])

    def end_epoch(self, loss: float, rate: float, measured: float) -> bool:
        model = self.model
        loss = self.reported_loss(loss) + self._penalty(measured)
        held_out = Measures(0.0, 0.0) if self.validation is None else self.validation.measure()
        if not math.isfinite(loss + held_out.loss):
            raise FloatingPointError("the penalty or the validation loss is not finite")

        self._record_epoch(loss, held_out.score, held_out.loss)
        if self.early:
            self.early.observe(held_out)
        else:
            self._observe(loss)
        model._stalled_epochs = (self.early or self.best).waited
        self.converged = model._stalled_epochs > model.n_iter_no_change and not self._cut_rate(rate)
        if self.converged and model.verbose:
            print(f"Stopping: {model._stalled_epochs} iterations in a row gained less than tol={model.tol}")
        return self.converged

    def _observe(self, loss: float) -> None:
        self.best.observe(loss)
        self.model.best_loss_ = self.best.score

    def _penalty(self, squares: float) -> float:
        """The epoch's mean L2 term. The weights are seen only between epochs, so their squares are interpolated."""
        before, self.squares = self.squares, squares
        return self.penalty_scale * (before + (self.squares - before) * (self.batches - 1) / (2 * self.batches))

    def _record_epoch(self, loss: float, score: float, validation_loss: float) -> None:
        model = self.model
        self.epochs += 1
        model.n_iter_, model.loss_ = self.epochs, loss
        model.t_ += self.training.size
        model.loss_curve_.append(loss)
        if model.verbose:
            print(f"Iteration {self.epochs}, loss = {loss:.8f}")
        if self.validation is not None:
            self._record_validation(score, validation_loss)

    def _record_validation(self, score: float, loss: float) -> None:
        model = self.model
        if model.validation_scores_ is None or model.validation_loss_curve_ is None:
            model.validation_scores_, model.validation_loss_curve_ = [], []
        model.validation_scores_.append(score)
        model.validation_loss_curve_.append(loss)
        if model.verbose:
            print(f"Validation score: {score:f}")
        if model.best_validation_score_ is None or score > model.best_validation_score_:
            model.best_validation_score_ = score

    def _cut_rate(self, rate: float) -> bool:
        """Lower an adaptive rate in place of stopping, and say whether that was possible."""
        model = self.model
        if (model.solver, model.learning_rate) != ("sgd", "adaptive") or rate <= _ADAPTIVE_FLOOR:
            return False
        model._rate_cuts += 1
        model._stalled_epochs = self.best.waited = 0
        if self.early:
            self.early.wait_afresh()
        if model.verbose:
            print(f"Lowering the learning rate to {rate / _ADAPTIVE_DIVISOR:g}")
        return True
