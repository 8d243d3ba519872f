"""Epochs of mini-batches, for SGD and Adam."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from .. import _engine
from .._engine import Examples, TrainingRun
from .._input import arrays
from .._input.values import finite_number
from .._model.model import Stepwise
from .groups import train_in_groups
from .interruptible import interruptible
from .monitor import Monitor
from .problem import Problem

_AUGMENT_ITEMS = 2**20  # inputs handed to `augment` at a time, unless one batch is larger


@contextmanager
def descending(problem: Problem, monitor: Monitor, optimizer: Stepwise) -> Iterator[Callable[[], None]]:
    """Gives a function that trains some of the epochs left, and tells the monitor of them."""
    options = problem.options
    with TrainingRun(
        problem.model, problem.batch_size, problem.examples, optimizer, options.dropout, problem.ranks,
        options.clip_norm, problem.frozen, problem.bfloat16,
    ) as run:  # fmt: skip
        yield _Descent(problem, monitor, run, optimizer.lr).advance


class _Descent:
    def __init__(self, problem: Problem, monitor: Monitor, run: TrainingRun, rate: float) -> None:
        self.problem, self.monitor, self.run, self.rate = problem, monitor, run, rate
        options = problem.options
        epochs_differ = options.schedule is not None or options.augment is not None or options.dropout > 0
        one_by_one = epochs_differ or monitor.needs_each_epoch or problem.ranks.size > 1
        self.group_size = 1 if one_by_one else run.epochs_at_a_time(problem.count)
        # Kept from group to group, since fresh pages would cost a small network a quarter of its time.
        shape = min(self.group_size, problem.epochs), problem.count
        self._costs = np.zeros(shape)  # by position; those of other processes stay zero
        self._orders = np.empty(shape, np.int64)
        self._orders[:] = self._rows = np.arange(problem.count) if problem.rows is None else problem.rows

    def advance(self) -> None:
        epochs, watcher = self.monitor.epochs_to_next_look(), self.monitor.watcher
        if watcher:
            epochs = epochs[: min(self.group_size, watcher.sure_epochs())]
        train_in_groups(self.run, self.problem.model.rng, epochs, self.group_size, self._run_group)

    def _run_group(self, group: range) -> bool:
        """Train and record these epochs, and say whether to stop."""
        problem, monitor, run = self.problem, self.monitor, self.run
        began, rate = time.perf_counter(), self._rate_of(group[0])
        orders, weights, scales = interruptible(problem.count, partial(self._draw, len(group)))
        costs = self._costs[: len(group)]
        measured: list[float] = []  # by the watcher, for each epoch of a group
        try:
            self._train(orders, rate, scales, costs, measured)
        except KeyboardInterrupt:
            if len(group) > 1 and (whole := run.batches_held() // math.ceil(problem.count / problem.batch_size)):
                monitor.keep_interrupted(self._losses(costs, weights)[:whole], rate, began, measured)
            raise
        losses = self._losses(costs, weights)
        run.finish(f"epoch {group[0]}", sum(losses) + sum(measured))
        return monitor.end_epochs(losses, rate, began, run.reload, measured)

    def _rate_of(self, epoch: int) -> float:
        schedule = self.problem.options.schedule
        if schedule is None:
            return self.rate
        factor = schedule(epoch, self.monitor.epochs_left.stop, self.problem.model.history)
        return self.rate * finite_number("schedule's result", factor, least=0)

    def _draw(self, epochs: int) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """The training rows, in a row for each epoch, and what `RowWeights.by_position` gives for them."""
        problem, orders = self.problem, self._orders[:epochs]
        if problem.options.shuffle and problem.batch_size < problem.count:  # a full batch is the same in any order
            orders[:] = self._rows
            for order in orders:
                problem.model.rng.shuffle(order)
        if problem.weights is None:
            return orders, None, None
        return orders, *problem.weights.by_position(orders, problem.batch_size)

    def _train(
        self, orders: np.ndarray, rate: float, scales: np.ndarray | None, costs: np.ndarray, measured: list[float]
    ) -> None:
        model, run = self.problem.model, self.run
        watcher = self.monitor.watcher if len(orders) > 1 else None
        dropout_seed = int(model.rng.integers(2**62)) if self.problem.options.dropout else 0
        for part, examples, order in self._windows(orders.ravel()):
            run.train(
                examples,
                order,
                rate,
                epochs=len(orders),
                mean=scales is None,
                row_scales=None if scales is None else scales.ravel()[part],
                losses=costs.ravel()[part],
                dropout_seed=dropout_seed + part.start * model.settings.depth,
                after_epoch=(lambda: measured.append(watcher.measure(run.weights()))) if watcher else None,
            )

    def _losses(self, costs: np.ndarray, weights: np.ndarray | None) -> list[float]:
        """Each epoch's mean cost."""
        with np.errstate(all="ignore"):  # `finish` reports overflow
            totals = (costs if weights is None else costs * weights).sum(axis=1)
            self.problem.ranks.add_up(totals)
            return (totals / (self.problem.count if weights is None else weights.sum(axis=1))).tolist()

    def _windows(self, order: np.ndarray) -> Iterator[tuple[slice, Examples, np.ndarray | None]]:
        """Runs of whole batches: their positions, their examples, and the order in which to read those."""
        problem = self.problem
        augment, model, width, batch = problem.options.augment, problem.model, problem.X.shape[1], problem.batch_size
        if augment is None:
            assert problem.examples is not None
            yield slice(0, len(order)), problem.examples, order
            return
        size, name, examples = batch * max(1, _AUGMENT_ITEMS // (batch * width)), "augment's result", None
        for start in range(0, problem.count, size):
            rows = order[start : start + size]
            with _engine.limit_threads(model.threads):
                X = augment(problem.rows_to_augment(rows), model.rng)
            X, _ = arrays.inputs(width, name, X)
            if X.shape[0] != len(rows):
                raise ValueError(f"{name} must have the {len(rows)} rows that it was given, got {X.shape[0]}")
            if examples is None:  # in each epoch, so that a resumed run makes the same choices
                examples = Examples.for_training(model, name, X, problem.y[rows], batch, 1, problem.lazy)
            else:
                examples = examples.next_window(name, X, problem.y[rows])
            yield slice(start, start + size), examples, None
