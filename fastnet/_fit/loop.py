"""The loop of `fit`, for one process or several."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import _engine, optim
from .._engine import ALONE, Examples, Ranks, Trainer
from .._history import History, extend
from .._input import arrays
from .._input.values import finite_number
from .._model.model import Model, Stepwise
from .aside import aside
from .groups import train_in_groups
from .lbfgs import Solver
from .options import Options
from .problem import Problem
from .progress import Show, progress_bar
from .stopping import Stopper

_AUGMENT_ITEMS = 2**20  # inputs handed to `augment` at a time, unless one batch is larger


class Watcher(ABC):
    """A callback that edits nothing, and needs only one number from each epoch's weights. So epochs can be grouped."""

    @abstractmethod
    def sure_epochs(self) -> int:
        """How many epochs may run before it is told of them. It can stop only at the last."""

    @abstractmethod
    def measure(self, weights: list[np.ndarray]) -> float:
        """That number. If it is not finite, the group is run again epoch by epoch."""

    @abstractmethod
    def end_epoch(self, loss: float, rate: float, measured: float) -> bool:
        """Says whether to stop."""

    def __call__(self, net: Any, history: History) -> bool:
        return self.end_epoch(history.loss[-1], history.lr[-1], self.measure(net.weights))


class Fit(Problem):
    """Trains on a problem. Callbacks are given `owner`."""

    def __init__(self, model: Model, owner: object, X: Any, y: Any, options: Options, ranks: Ranks = ALONE) -> None:
        super().__init__(model, X, y, options, ranks)
        self.owner = owner
        self.stopper = Stopper(options.early_stopping, model, self.validation) if options.early_stopping else None
        self.history = History()
        callbacks = list(options.callbacks)
        self.watcher = callbacks[0] if len(callbacks) == 1 and isinstance(callbacks[0], Watcher) else None
        self.has_stopped = False

    def run(self) -> History:
        with progress_bar(self.options.epochs, self.options.progress if self.ranks.rank == 0 else False) as show:
            return self.train(show)

    def train(self, show: Show) -> History:
        with self.model.claim():
            if isinstance(self.optimizer, optim.LBFGS):
                self._solve(self.optimizer, show)
            else:
                self._descend(self.optimizer, show)
            if self.stopper:
                self.stopper.restore()
        return self.history

    def _solve(self, optimizer: optim.LBFGS, show: Show) -> None:
        began = time.perf_counter()

        def end_iteration(cost: float) -> bool:
            nonlocal began
            self.adopt()
            self._record([cost], math.nan, began, *self._validate())
            show(self.history, len(self.history))
            stop, began = self._should_stop(self.model.finite_arrays), time.perf_counter()
            return stop

        assert self.examples is not None
        solver = Solver(self.examples, optimizer, self.rows, self.weights, self.ranks)
        solver.iterate(self.options.epochs, end_iteration, may_edit=bool(self.options.callbacks))

    def _descend(self, optimizer: Stepwise, show: Show) -> None:
        model, options = self.model, self.options
        with Trainer(model, self.batch_size, self.examples, optimizer, options.dropout, self.ranks) as trainer:
            self.adopt()
            epochs = range(len(model.history), len(model.history) + options.epochs)
            most = 1 if self._acts_between_epochs() else trainer.epochs_at_a_time(self.count)
            train = partial(self._epochs, trainer, optimizer.lr, epochs.stop, show)
            while epochs and not self.has_stopped:
                count = min(most, self.watcher.sure_epochs()) if self.watcher else len(epochs)
                train_in_groups(trainer, model.rng, epochs[:count], most, train)
                epochs = epochs[count:]

    def _acts_between_epochs(self) -> bool:
        options = self.options
        hooks = self.validation, self.stopper, options.schedule, options.augment
        calls_back = bool(options.callbacks) and self.watcher is None
        return any(hook is not None for hook in hooks) or calls_back or options.dropout > 0 or self.ranks.size > 1

    def _epochs(self, trainer: Trainer, rate: float, last: int, show: Show, group: range) -> bool:
        """Train and record them. Says whether to stop."""
        began, schedule = time.perf_counter(), self.options.schedule
        if schedule is not None:
            rate *= finite_number("schedule's result", schedule(group[0], last, self.model.history), least=0)
        orders, weights, scales = aside(self.count, partial(self._draw, len(group)))
        costs = np.zeros(orders.shape)  # by position; those of other processes stay zero
        measured: list[float] = []  # by the watcher, for each epoch of a group
        try:
            self._train(trainer, orders, rate, scales, costs, measured)
        except KeyboardInterrupt:
            if len(group) > 1 and (whole := trainer.batches_held() // math.ceil(self.count / self.batch_size)):
                losses = self._losses(costs, weights)[:whole]
                self._record(losses, rate, began)
                self._tell_watcher(losses, rate, measured)
            raise
        losses = self._losses(costs, weights)
        trainer.finish(f"epoch {group[0]}", sum(losses) + sum(measured))
        self._record(losses, rate, began, *self._validate())
        show(self.history, len(self.history))
        self.has_stopped = self._tell_watcher(losses, rate, measured) if measured else self._should_stop(trainer.reload)
        return self.has_stopped

    def _validate(self) -> tuple[float, ...]:
        return self.validation.score(self.X, self.ranks) if self.validation else ()

    def _tell_watcher(self, losses: list[float], rate: float, measured: list[float]) -> bool:
        """Says whether to stop."""
        watcher, epochs = self.watcher, zip(losses, measured, strict=False)  # Ctrl-C may leave the last unmeasured
        return watcher is not None and any(watcher.end_epoch(loss, rate, number) for loss, number in epochs)

    def _record(
        self, losses: list[float], rate: float, began: float, val_loss: float = math.nan, val_accuracy: float = math.nan
    ) -> None:
        count = len(losses)
        seconds = (time.perf_counter() - began) / count
        others = ([value] * count for value in (val_loss, val_accuracy, rate, seconds))
        extend([self.history, self.model.history], History(losses, *others))

    def _should_stop(self, take_edits: Callable[[], object]) -> bool:
        call_back = partial(self._call_back, take_edits) if self.options.callbacks else None
        stop = self.stopper.end_epoch(self.history, call_back) if self.stopper else bool(call_back and call_back())
        return self.ranks.total(stop) > 0

    def _call_back(self, take_edits: Callable[[], object]) -> bool:
        verdicts = [callback(self.owner, self.history) for callback in self.options.callbacks]
        take_edits()
        return any(verdict is True or verdict is np.True_ for verdict in verdicts)

    def _draw(self, epochs: int) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """The training rows, in a row for each epoch, and what `RowWeights.by_position` gives for them."""
        orders = np.empty((epochs, self.count), np.int64)
        orders[:] = np.arange(self.count) if self.rows is None else self.rows
        if self.options.shuffle:
            for epoch in range(epochs):
                self.model.rng.shuffle(orders[epoch])
        return (orders, *self.weights.by_position(orders, self.batch_size)) if self.weights else (orders, None, None)

    def _train(
        self,
        trainer: Trainer,
        orders: np.ndarray,
        rate: float,
        scales: np.ndarray | None,
        costs: np.ndarray,
        measured: list[float],
    ) -> None:
        watcher = self.watcher if len(orders) > 1 else None
        dropout_seed = int(self.model.rng.integers(2**62)) if self.options.dropout else 0
        for part, examples, order in self._windows(orders.ravel()):
            trainer.train(
                examples,
                order,
                rate,
                epochs=len(orders),
                mean=scales is None,
                row_scales=None if scales is None else scales.ravel()[part],
                losses=costs.ravel()[part],
                dropout_seed=dropout_seed + part.start * self.model.settings.depth,
                after_epoch=(lambda: measured.append(watcher.measure(trainer.weights()))) if watcher else None,
            )

    def _losses(self, costs: np.ndarray, weights: np.ndarray | None) -> list[float]:
        """Each epoch's mean cost."""
        with np.errstate(all="ignore"):  # `finish` reports overflow
            totals = (costs if weights is None else costs * weights).sum(axis=1)
            self.ranks.add_up(totals)
            return (totals / (self.count if weights is None else weights.sum(axis=1))).tolist()

    def _windows(self, order: np.ndarray) -> Iterator[tuple[slice, Examples, np.ndarray | None]]:
        """Runs of whole batches: their positions, their examples, and the order in which to read those."""
        augment, model, width = self.options.augment, self.model, self.X.shape[1]
        if augment is None:
            assert self.examples is not None
            yield slice(0, len(order)), self.examples, order
            return
        size = self.batch_size * max(1, _AUGMENT_ITEMS // (self.batch_size * width))
        for start in range(0, self.count, size):
            rows = order[start : start + size]
            with _engine.limit_threads(model.threads):
                X = augment(self.X[rows].astype(model.settings.dtype, copy=False), model.rng)
            X, _ = arrays.inputs(width, "augment's result", X)
            if X.shape[0] != len(rows):
                raise ValueError(f"augment's result must have the {len(rows)} rows that it was given, got {X.shape[0]}")
            examples = Examples.for_training(model, "augment's result", X, self.y[rows], self.batch_size, 1, self.lazy)
            yield slice(start, start + size), examples, None
