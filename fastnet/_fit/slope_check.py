"""Checking a `RowCost`'s slope against finite differences, before a network trains with it.

Made-up rows would raise false alarms, since a slope need only be right for true targets and for outputs that the
network can give. So the targets are the user's, and the outputs the network's own, with its last biases moved about.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator
from itertools import cycle, islice, product

import numpy as np

from .. import _engine
from .._input.arrays import Matrix
from .._model.model import Model
from .._model.scaling import Scaling
from .._model.settings import Settings
from .._user_functions import STEPS, TOLERANCE, describe_row
from ..functions import RowCost

_EVEN_ROWS = 16
_EXTREME_COLUMNS = 4  # of y, whose least and greatest rows are taken too: a rare flag may have a branch of its own
_SPREADS = 0.3, 1.0, 2.0  # by which the biases move
_OUTPUTS_AT_A_POINT = 32  # wider rows have theirs checked in turns
_ROUNDING = 64 * np.finfo(np.float64).eps

_checked: weakref.WeakKeyDictionary[Settings, int] = weakref.WeakKeyDictionary()  # a hash of the targets that passed


def awaits_check(settings: Settings) -> bool:
    return isinstance(settings.cost, RowCost) and settings not in _checked


def check_slope(model: Model, X: Matrix, y: np.ndarray, scaling: Scaling | None, again: bool = False) -> None:
    """For checked rows, if the cost is a `RowCost`. Settings that have passed are checked `again` only on new targets.

    That keeps single steps quick, and an ensemble's members share one check.
    """
    settings, cost = model.settings, model.settings.cost
    if not isinstance(cost, RowCost) or not (again or awaits_check(settings)):
        return
    rows, rng = _sample(y), np.random.default_rng(0)
    X, Y = X[rows], (y[rows] if y.ndim == 2 else y[rows, None] == np.arange(settings.sizes[-1]))
    Y = Y.astype(settings.dtype).astype(np.float64)  # as the kernels see them
    if _checked.get(settings) == hash(Y.tobytes()):
        return
    outputs = _outputs(model, X, scaling, np.zeros(settings.sizes[-1]))
    with np.errstate(all="ignore"):
        for a, target in zip(outputs, Y, strict=True):
            if np.isfinite(a).all():  # else training says that it has diverged
                cost._require_finite(a, target)
        others = list(_other_outputs(model, X, Y, scaling, rng))
        points = [point for A in (outputs, *others) for point in zip(A, Y, strict=True)]
        _compare(cost, points, settings.output == "softmax", rng)
    _checked[settings] = hash(Y.tobytes())


def _sample(y: np.ndarray) -> np.ndarray:
    columns = y.reshape(len(y), -1).T[:_EXTREME_COLUMNS]
    extremes = [row for column in columns for row in (column.argmin(), column.argmax())]
    return np.union1d(np.linspace(0, len(y) - 1, _EVEN_ROWS).astype(np.int64), extremes)


def _outputs(model: Model, X: Matrix, scaling: Scaling | None, shift: np.ndarray) -> np.ndarray:
    """The network's, if its last biases were so much larger."""
    moved = model.twin(model.settings, model.checked_arrays())
    moved.biases[-1], moved.scaling = moved.biases[-1] + shift, scaling
    return _engine.predict(moved, "X", X)[0].astype(np.float64)


def _other_outputs(
    model: Model, X: Matrix, Y: np.ndarray, scaling: Scaling | None, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Outputs that training may come to. Some may lie outside the cost's domain."""
    width = model.settings.sizes[-1]
    for spread in _SPREADS:
        shift = spread * rng.uniform(0.5, 1, width) * rng.choice([-1, 1], width)
        yield from (_outputs(model, X, scaling, each) for each in (shift, -shift))
    if model.settings.output == "identity":  # it may end near the targets, however far away they are
        near, shared = rng.normal(0, 0.5, (len(Y), width)), min(width, Y.shape[1])
        near[:, :shared] += Y[:, :shared]
        yield near


def _compare(
    cost: RowCost, points: list[tuple[np.ndarray, np.ndarray]], sums_to_one: bool, rng: np.random.Generator
) -> None:
    found = [(a, y, cost._value_or_nan(a, y), cost._slopes_or_nan(a, y)) for a, y in points if np.isfinite(a).all()]
    found = [(a, y, value, slopes) for a, y, value, slopes in found if math.isfinite(value + slopes.sum())]
    if not found:
        return
    width = len(points[0][0])
    negligible = 1e-8 * float(np.median([np.abs(slopes).max() for *_, slopes in found]))
    turns = cycle(rng.permutation(width).tolist())
    for a, y, value, slopes in found:
        misses = {}
        for j in islice(turns, min(width, _OUTPUTS_AT_A_POINT)):
            direction = -a if sums_to_one else np.zeros(width)  # softmax can raise one only at the others' expense
            direction[j] += 1
            quotients = _quotients(cost, a, y, value, direction, abs(a[j]))
            if miss := _miss(float(slopes @ direction), quotients, value, negligible):
                misses[j] = miss
        if misses:
            j = max(misses, key=lambda j: abs(misses[j]))
            hint = "" if slopes.any() else ". It must write into out, as in out[0] = ... or out[:] = ..."
            raise ValueError(
                f"the slope of {cost!r} is not the derivative of its value in a[{j}]: at {describe_row(a, y)}, "
                f"out[{j}] is {slopes[j]:.6g}, but finite differences give {slopes[j] + misses[j]:.6g}{hint}"
            )


def _quotients(
    cost: RowCost, a: np.ndarray, y: np.ndarray, value: float, direction: np.ndarray, size: float
) -> Iterator[tuple[float, float, float]]:
    """Each step that stays in the cost's domain, with the difference quotients behind and ahead."""
    for unit, fraction in product((1.0, size) if size else (1.0,), STEPS):
        step = (size + unit * fraction) - size  # what is left of it after rounding
        below, above = (cost._value_or_nan(a + each * direction, y) for each in (-step, step))
        if step and math.isfinite(below + above):
            yield step, (value - below) / step, (above - value) / step


def _miss(given: float, quotients: Iterator[tuple[float, float, float]], value: float, negligible: float) -> float:
    """By how much the differences exceed the slope, or 0 if they allow it. At a kink they allow either side's."""
    slack, tried = TOLERANCE * abs(given) + negligible, []
    for step, behind, ahead in quotients:
        outside = max(min(behind, ahead) - given, given - max(behind, ahead))
        if outside <= slack:
            return 0.0
        rounding = _ROUNDING * abs(value) / step
        tried.append((abs(ahead - behind) + rounding, rounding, outside, (behind + ahead) / 2))
    if not tried:
        return 0.0
    _, rounding, outside, estimate = min(tried)  # the surest
    return 0.0 if outside <= slack + rounding else estimate - given
