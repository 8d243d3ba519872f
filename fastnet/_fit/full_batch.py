"""Training on all the rows at once: what a solver minimises, and how `Fit` runs one. An epoch is an iteration."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from .._model.model import Model, OptimizerState
from .monitor import Monitor
from .problem import Problem

# Of flat parameters, their mean cost, and the numbers that the solver needs to resume from them.
Accept = Callable[[np.ndarray, float, tuple[float, ...]], bool]

OVERFLOWED = "the cost or its gradient overflowed. Scale the data or the weights down."


class Solver(Protocol):
    def search(self, objective: Objective, start: np.ndarray, iterations: int, accept: Accept) -> None:
        """Go down from `start` for at most so many iterations, calling `accept` after each.

        Return once that gives True, or no step helps. Raise FloatingPointError if the objective overflows at `start`.
        """


class Objective:
    """The training rows' weighted mean cost plus weight_decay / 2 · Σ w², for flat float64 parameters."""

    def __init__(self, problem: Problem) -> None:
        settings, count = problem.model.settings, problem.count
        order = np.arange(count) if problem.rows is None else problem.rows
        weights = problem.weights
        self.problem = problem
        self.row_scales = weights.by_position(order[None], count)[1][0] if weights else np.full(count, 1 / count)
        self.is_weight = np.zeros(settings.parameter_count)  # 0 for what is not decayed
        for each in settings.parameters:
            self.is_weight[each.span] = len(each.shape) == 2 and each.position not in problem.frozen


def solving(problem: Problem, monitor: Monitor, solver: Solver) -> Callable[[], None]:
    """A function that runs one search. A callback's edit of the weights ends it, and the next starts there."""
    model, settings, objective = problem.model, problem.model.settings, Objective(problem)

    def search() -> None:
        began, is_edited = time.perf_counter(), False

        def accept(flat: np.ndarray, cost: float, scalars: tuple[float, ...]) -> bool:
            nonlocal began, is_edited
            state = OptimizerState(problem.optimizer, 0, np.empty((0, len(flat)), settings.dtype), scalars)
            model.set_arrays(settings.split(flat.astype(settings.dtype)), optimizer_state=state)
            before = _flat_parameters(model) if problem.options.callbacks else None
            stop = monitor.end_epochs([cost], math.nan, began, model.finite_arrays)
            if before is not None and not stop:
                is_edited = problem.ranks.total(not np.array_equal(before, _flat_parameters(model))) > 0
            began = time.perf_counter()
            return stop or is_edited

        solver.search(objective, _flat_parameters(model), len(monitor.epochs_left), accept)
        monitor.has_stopped |= not is_edited

    return search


def _flat_parameters(model: Model) -> np.ndarray:
    flat = np.empty(model.settings.parameter_count)
    for parameter, array in zip(model.settings.parameters, model.finite_arrays(), strict=True):
        flat[parameter.span] = array.ravel()
    return flat
