"""Levenberg–Marquardt as a full-batch solver.

A long step leaves the curved valley that a network's good fits lie along. So each step is corrected: the residuals that
it really leaves go back into the same equations, whose factor is at hand. The first correction is geodesic
acceleration, and later ones follow the valley to higher orders. Each costs two passes over the rows, far less than a
new JᵀJ, and together they allow much less damping.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._engine import Linearised
from .blas import one_blas_thread
from .evidence import Evidence
from .full_batch import OVERFLOWED, Accept, Objective
from .normal_equations import smaller_form

_FIRST_DAMPING = 0.1  # times the mean of JᵀJ's diagonal
_LEAST_DAMPING = 1e-18  # times its trace. Rounding swamps any less.
_FALL = 2.0  # of the damping after a good step. A quicker fall loses its gain in rejected steps.
_MOST_CORRECTIONS = 10
_LEAST_GAIN = 0.03  # of a correction, as a share of its step's gain, that earns another
_ENOUGH = 0.95  # the share of the predicted fall that needs no correction
_EASINGS = (0.7, 0.5, 0.3, 0.1)  # the shares of the noise's decay to try, if all of it would raise the cost
_LEAST_SHARE = 0.5  # of that decay, under which an eased step must still be a gain
_RECOUNT = 4  # iterations between counts of the effective parameters, which cost two factorisations
_RESOLUTION = float(np.finfo(np.float64).eps)


class _Point(NamedTuple):
    flat: np.ndarray
    outputs: np.ndarray  # (rows, outputs), like the residuals
    residuals: np.ndarray  # the errors, times the square roots of the rows' scales
    cost: float
    weight_squares: float

    def value(self, decay: float) -> float:
        return self.cost + decay * self.weight_squares / 2


class Marquardt:
    """With `always_heeds_noise`, the optimizer's weight decay is only the least that it uses."""

    def __init__(self, always_heeds_noise: bool = False) -> None:
        self._always_heeds_noise = always_heeds_noise
        self._descent: _Descent | None = None  # kept for the search that follows a callback's edit

    def search(self, objective: Objective, start: np.ndarray, iterations: int, accept: Accept) -> None:
        with one_blas_thread():
            with np.errstate(all="ignore"):
                descent = self._descent = self._descent or _Descent(objective, self._always_heeds_noise)
                point = descent.point_at(start)
            for _ in range(iterations):
                with np.errstate(all="ignore"):
                    better = descent.iterate(point)
                if better is None or accept(better.flat, better.cost, (descent.damping, descent.effective_parameters)):
                    return
                point = better


class _Descent:
    """The iterations on one problem. They depend only on the point, and on what the model saves."""

    def __init__(self, objective: Objective, always_heeds_noise: bool) -> None:
        self._problem = problem = objective.problem
        model, state = problem.model, problem.model.optimizer_state
        self._network = network = Linearised(model, problem.X, problem.scaling, problem.rows, problem.ranks)
        self._equations = smaller_form(objective, network)
        y = problem.y if problem.rows is None else problem.y[problem.rows]
        self._targets = np.asarray(y if y.ndim == 2 else y[:, None] == np.arange(model.settings.sizes[-1]), np.float64)
        self._is_weight, self._roots = objective.is_weight, np.sqrt(objective.row_scales)[:, None]
        heeds_noise = model.settings.depth > 1 and (always_heeds_noise or not problem.optimizer.weight_decay)
        self._evidence = Evidence(network, self._targets, objective.row_scales) if heeds_noise else None
        self.damping, self.effective_parameters = state.scalars if state and state.scalars else (0.0, 0.0)

    def point_at(self, flat: np.ndarray) -> _Point:
        """The nearest point that the network's dtype can hold. Overflow shows in its cost."""
        flat = flat.astype(self._problem.model.settings.dtype, copy=False).astype(np.float64, copy=False)
        outputs = self._network.outputs(flat)
        residuals = (outputs - self._targets) * self._roots
        cost = float(np.vdot(residuals, residuals)) / 2
        return _Point(flat, outputs, residuals, cost, float(flat * self._is_weight @ flat))

    def iterate(self, point: _Point) -> _Point | None:
        """A better point, or None if no step helps."""
        equations, given = self._equations, self._problem.optimizer.weight_decay
        equations.linearise(point.flat, point.outputs)
        if not math.isfinite(point.value(given) + equations.trace):
            raise FloatingPointError(OVERFLOWED)
        decay = max(given, self._decay_for_noise(point))
        least, *easier = (max(given, share * decay) for share in (_LEAST_SHARE, *_EASINGS))
        scale, rise = equations.trace + decay, 2.0
        damping = max(self.damping or _FIRST_DAMPING * scale / len(point.flat), _LEAST_DAMPING * scale)
        while 0 < damping * _RESOLUTION < scale:
            is_solvable = equations.factorise(damping, decay)
            better, share = self._corrected_step(point, decay) if is_solvable else (point, 0.0)
            keeps_fit = better.value(given) < point.value(given)  # a decay that was not asked for must not undo it
            if keeps_fit and better.value(least) < point.value(least):
                self.damping = damping * max(1 / _FALL, 1 - (2 * min(share, 1) - 1) ** 3)  # Nielsen's rule
                return better
            if better is not point and not keeps_fit and easier:
                decay = easier.pop(0)
            else:
                damping, rise = damping * rise, rise * 2
        return None

    def _decay_for_noise(self, point: _Point) -> float:
        if (evidence := self._evidence) is None:
            return 0.0
        decay_for = evidence.decay_rule(point.outputs - self._targets, point.cost, point.weight_squares)
        is_due = not self.effective_parameters or len(self._problem.model.history) % _RECOUNT == 0
        self.effective_parameters = self.effective_parameters or min(len(point.flat), evidence.residual_count) / 2
        if is_due and (decay := decay_for(self.effective_parameters)) and self._equations.factorise(decay, 0.0):
            self.effective_parameters = max(0.0, self._equations.effective_parameters())
        return decay_for(self.effective_parameters)

    def _corrected_step(self, start: _Point, decay: float) -> tuple[_Point, float]:
        """The best point that the factorised equations lead to, or `start`, and its share of the predicted fall."""
        equations, before = self._equations, start.value(decay)
        unknowns, predicted = equations.first_solution(start.residuals)
        if not predicted > _RESOLUTION * before:
            return start, 0.0
        best, last = start, math.inf
        for corrections_left in range(_MOST_CORRECTIONS, -1, -1):
            trial = self.point_at(start.flat + equations.step(unknowns))
            value = trial.value(decay)
            if value < best.value(decay):
                best = trial
            fall, gain, last = before - value, last - value, value
            if not (corrections_left and gain > _LEAST_GAIN * max(fall, 0) and fall < _ENOUGH * predicted):
                break
            unknowns = unknowns - equations.solve(equations.imbalance(unknowns, trial.residuals))
        return best, (before - best.value(decay)) / predicted
