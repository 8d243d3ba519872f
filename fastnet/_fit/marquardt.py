"""Levenberg–Marquardt as a full-batch solver.

A long step leaves the curved valley that a network's good fits lie along. So each step is corrected: the residuals that
it really leaves go back into the same equations, whose factor is at hand. The first correction is geodesic
acceleration, and later ones follow the valley to higher orders. Each costs two passes over the rows, far less than a
new JᵀJ, and together they allow much less damping.

A long step can also leave every row on one side of a rectifier's kink. No slope leads back from there, and the fit
would end as a constant or a plane. So an iteration first revives such units.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._engine import Linearised
from .._extras import require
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
_RECTIFIERS = ("relu", "leaky_relu")
_BLOCK_ROWS = 1024
_RESOLUTION = float(np.finfo(np.float64).eps)


class _Point(NamedTuple):
    flat: np.ndarray
    outputs: np.ndarray  # (rows, outputs), like the residuals
    residuals: np.ndarray  # the errors, times the square roots of the rows' scales
    cost: float
    weight_squares: float

    def value(self, decay: float) -> float:
        return self.cost + decay * self.weight_squares / 2


class _Units(NamedTuple):
    """What a hidden layer's units do on the rows that count. Each is (2, units): the sums Z, then the activations."""

    least: np.ndarray
    most: np.ndarray
    mean: np.ndarray


def _weights_and_biases(network: Linearised, flat: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    lists = network.settings.lists_of(network.settings.split(flat))
    return lists["weights"], lists["biases"]


def _survey(network: Linearised, flat: np.ndarray, row_scales: np.ndarray) -> list[_Units]:
    """Each hidden layer, for a network that has been moved to `flat`."""
    weights, biases = _weights_and_biases(network, flat)
    layers = [_Units(*(np.full((2, len(b)), start) for start in (np.inf, -np.inf, 0.0))) for b in biases[:-1]]
    for start in range(0, network.count, _BLOCK_ROWS):
        part = slice(start, min(start + _BLOCK_ROWS, network.count))
        scales, inputs = row_scales[part], [each.below for each in network.slopes(part)]
        for units, W, b, (below, above) in zip(layers, weights, biases, pairwise(inputs), strict=False):
            values = np.stack([below @ W + b, above])
            counted = values[:, scales > 0]
            np.minimum(units.least, counted.min(axis=1, initial=np.inf), out=units.least)
            np.maximum(units.most, counted.max(axis=1, initial=-np.inf), out=units.most)
            units.mean[:] += scales @ values
    return layers


def _revive(units: _Units, weights: list[np.ndarray], biases: list[np.ndarray]) -> None:
    """Move the kinks of a layer's idle rectifiers among the rows, in place. The lists are of that layer and the next.

    A rectifier with all the rows on one side is linear in its inputs. It is idle if other such units and the next
    layer's biases can give what it gives. They take that over, so the outputs stay the same.
    """
    (incoming, outgoing), (own_biases, next_biases) = weights, biases
    run, rise = units.most - units.least
    linear = np.flatnonzero((run > 0) & ((units.least[0] >= 0) | (units.most[0] <= 0)))
    if not len(linear):
        return
    slopes = incoming[:, linear] * (rise[linear] / run[linear])
    _, order = require("scipy.linalg", "scipy").qr(slopes, mode="r", pivoting=True)
    independent, dependent = np.split(order, [np.linalg.matrix_rank(slopes)])
    shares = np.linalg.lstsq(slopes[:, independent], slopes[:, dependent], rcond=None)[0]
    kept, idle, (mean_sums, mean_activations) = linear[independent], linear[dependent], units.mean
    next_biases += (mean_activations[idle] - mean_activations[kept] @ shares) @ outgoing[idle]
    outgoing[kept] += shares @ outgoing[idle]
    outgoing[idle] = 0
    own_biases[idle] -= mean_sums[idle]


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
        self._network = network = Linearised(
            model, problem.X, problem.scaling, problem.rows, problem.ranks, problem.frozen
        )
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
        given, before = self._problem.optimizer.weight_decay, (self.damping, self.effective_parameters)
        if revived := self._revived(point):
            better = self._step_from(revived)
            if better and better.value(given) < point.value(given):  # reviving may have raised the penalty
                return better
            self.damping, self.effective_parameters = before
        return self._step_from(point)

    def _revived(self, point: _Point) -> _Point | None:
        """A point with the same outputs and no idle rectifier, or None if this one has none."""
        network, settings = self._network, self._network.settings
        rectified = [layer for layer, function in enumerate(settings.functions[:-1]) if function.name in _RECTIFIERS]
        is_plain = not (settings.layer_norm or settings.skips or self._problem.frozen)
        if not (rectified and is_plain and math.isfinite(point.cost)):
            return None
        network.move_to(point.flat, point.outputs)
        layers = _survey(network, point.flat, self._roots[:, 0] ** 2)
        weights, biases = _weights_and_biases(network, flat := point.flat.copy())
        for layer in reversed(rectified):  # since reviving one changes the next one's weights
            _revive(layers[layer], weights[layer : layer + 2], biases[layer : layer + 2])
        return None if np.array_equal(flat, point.flat) else self.point_at(flat)

    def _step_from(self, point: _Point) -> _Point | None:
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
