"""Training on all the rows at once: what a solver minimises, and how `Fit` runs one. An epoch is an iteration."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from .._engine import FullBatch
from .._model.model import Model, OptimizerState
from .monitor import Monitor
from .problem import Problem

Accept = Callable[[np.ndarray, float], bool]  # of flat parameters and their mean cost


class Solver(Protocol):
    def search(self, objective: Objective, start: np.ndarray, iterations: int, accept: Accept) -> None:
        """Go down from `start` for at most so many iterations, calling `accept` after each.

        Return once that gives True, or no step helps. Raise FloatingPointError if the objective overflows at `start`.
        """


class Evaluation(NamedTuple):
    cost: float  # the weighted mean over the rows
    value: float  # the cost and the penalty
    gradient: np.ndarray  # of the value


class Objective:
    """The training rows' weighted mean cost plus weight_decay / 2 · Σ w², as a function of flat float64 parameters."""

    def __init__(self, problem: Problem) -> None:
        settings, count = problem.model.settings, problem.count
        order = np.arange(count) if problem.rows is None else problem.rows
        weights = problem.weights
        self.problem = problem
        self.row_scales = weights.by_position(order[None], count)[1][0] if weights else np.full(count, 1 / count)
        self.decay = np.zeros(settings.parameter_count)  # for each parameter
        for matrix in settings.split(self.decay)[0]:
            matrix[:] = problem.optimizer.weight_decay
        self._costs = np.zeros(count)  # by position; those of other processes stay zero
        assert problem.examples is not None
        self.batch = FullBatch(problem.examples, problem.rows, self.row_scales, problem.ranks)

    def evaluate(self, flat: np.ndarray) -> Evaluation | None:
        """None where the value or its gradient overflows."""
        with np.errstate(all="ignore"):
            self.batch.move_to(flat.astype(self.problem.model.settings.dtype, copy=False))
            gradient, decay = self.batch.gradient(self._costs), self.decay * flat
            cost = self.problem.ranks.total(float(self._costs @ self.row_scales))
            value = cost + decay @ flat / 2
        return Evaluation(cost, value, gradient + decay) if gradient is not None and math.isfinite(value) else None


@contextmanager
def solving(problem: Problem, monitor: Monitor, solver: Solver) -> Iterator[Callable[[], None]]:
    """Gives a function that runs one search. A callback's edit of the weights ends it, and the next starts there."""
    model, objective, may_edit = problem.model, Objective(problem), bool(problem.options.callbacks)

    def search() -> None:
        began, is_edited = time.perf_counter(), False

        def accept(flat: np.ndarray, cost: float) -> bool:
            nonlocal began, is_edited
            _set_parameters(problem, flat)
            before = _flat_parameters(model) if may_edit else None
            stop = monitor.end_epochs([cost], math.nan, began, model.finite_arrays)
            if before is not None and not stop:
                is_edited = problem.ranks.total(not np.array_equal(before, _flat_parameters(model))) > 0
            began = time.perf_counter()
            return stop or is_edited

        solver.search(objective, _flat_parameters(model), len(monitor.epochs_left), accept)
        monitor.has_stopped |= not is_edited

    with objective.batch:
        yield search


def _flat_parameters(model: Model) -> np.ndarray:
    flat = np.empty(model.settings.parameter_count)
    for parameter, array in zip(model.settings.parameters, model.finite_arrays(), strict=True):
        flat[parameter.span] = array.ravel()
    return flat


def _set_parameters(problem: Problem, flat: np.ndarray) -> None:
    model, settings = problem.model, problem.model.settings
    weights, biases = settings.split(flat.astype(settings.dtype))
    state = OptimizerState(problem.optimizer, 0, np.empty((0, len(flat)), settings.dtype))
    model.weights, model.biases, model.optimizer_state = weights, biases, state
    problem.adopt()
