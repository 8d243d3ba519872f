"""SciPy's L-BFGS-B as a full-batch solver."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._engine import FullBatch
from .._extras import require
from .blas import one_blas_thread
from .full_batch import OVERFLOWED, Accept, Objective

_UNLIMITED = 2**31 - 1


class Lbfgs:
    """Remembers `history` steps. `limits` are SciPy's options; by default it goes on while any step helps."""

    result: Any  # SciPy's, of the last search

    def __init__(self, history: int, limits: dict[str, float] | None = None) -> None:
        self._options = {"maxcor": history, **(limits or {"maxfun": _UNLIMITED, "ftol": 0.0, "gtol": 0.0})}

    def search(self, objective: Objective, start: np.ndarray, iterations: int, accept: Accept) -> None:
        problem = objective.problem
        cost = math.nan  # at the last point where all was finite
        ceiling: float | None = None  # above the value at the start, and so at every iteration
        raised: list[StopIteration] = []  # SciPy would take a user's for our request to stop

        def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal cost, ceiling
            costs = np.zeros(problem.count)  # by position; those of other processes stay zero
            with np.errstate(all="ignore"):
                batch.move_to(flat.astype(problem.model.settings.dtype, copy=False))
                gradient, decay = batch.gradient(costs), problem.optimizer.weight_decay * objective.is_weight * flat
                mean = problem.ranks.total(float(costs @ objective.row_scales))
                value = mean + decay @ flat / 2
            if gradient is not None and math.isfinite(value):
                cost, ceiling = mean, ceiling or value + abs(value) + 1
                return value, gradient + decay
            if ceiling is None:
                raise FloatingPointError(OVERFLOWED)
            # The line search comes back from a point that is merely worse. At an infinite one it would give up.
            return ceiling, np.zeros_like(flat)

        def callback(flat: np.ndarray) -> None:
            try:
                stop = accept(flat, cost, ())
            except StopIteration as error:
                raised.append(error)
                raise
            if stop:
                raise StopIteration

        minimize, options = require("scipy.optimize", "scipy").minimize, {**self._options, "maxiter": iterations}
        assert problem.examples is not None
        batch = FullBatch(problem.examples, problem.rows, objective.row_scales, problem.ranks, problem.frozen)
        with one_blas_thread(), batch:
            self.result = minimize(value_and_gradient, start, (), "L-BFGS-B", True, callback=callback, options=options)
        if raised:
            raise raised[0]
