"""The rows that `fit` scores after each epoch and does not train on."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import _engine
from .._input import arrays, targets
from .._input.arrays import Matrix
from .._input.expected import Expected
from .._model.model import Model
from .._model.scaling import Scaling, scaled_targets
from .hashes import row_hashes
from .interruptible import interruptible
from .weights import RowWeights

_ROWS_PER_CALL, _MOST_ROWS = 256, 1024  # whose hashes a model keeps, to notice that they are being held out
_CURE = "Use the same rows and fraction from the first fit on, or keep rows apart yourself and pass validation=(X, y)."


def _shuffled_by_class(labels: np.ndarray, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def _strata(answers: np.ndarray | None, count: int) -> np.ndarray:
    """Each row's class, if rows have one each."""
    return answers if answers is not None and answers.ndim == 1 else np.zeros(count, np.int64)


def deal_folds(answers: np.ndarray | None, count: int, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. The rows of each class are dealt round like cards."""
    order = interruptible(count, lambda: _shuffled_by_class(_strata(answers, count), seed))
    numbers = np.empty(count, np.int64)
    numbers[order] = np.arange(count) % folds
    return numbers


class Fold(NamedTuple):
    """As `fit`'s `validation`, it holds out the rows that have its number."""

    numbers: np.ndarray
    number: int
    is_final: bool = False  # whether no later `fit` will hold rows out, so that none need be remembered


def _stratified_split(labels: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on, and rows to hold out. Each class keeps at least one row to train on."""
    if not 0 < fraction < 1:
        raise ValueError(f"validation must be a fraction between 0 and 1, or a pair (X, y), got {fraction}")
    by_class, sizes = _shuffled_by_class(labels, seed), np.bincount(labels)
    ends = np.cumsum(sizes)
    # Rounding the running total keeps the whole as near the fraction as each class is.
    shares = np.minimum(np.diff(np.round(ends * fraction).astype(np.int64), prepend=0), sizes - 1)
    if not shares.any():
        raise ValueError(f"validation must hold out at least one row, got a fraction {fraction} of {len(labels)} rows")
    held_out = np.zeros(len(labels), bool)
    held_out[by_class] = np.arange(len(labels)) >= np.repeat(ends - shares, sizes)
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def trained_rows(
    model: Model, X: Matrix, trained: np.ndarray | None, held: np.ndarray | None, cure: str = _CURE
) -> tuple[int, ...]:
    """The hashes that the model should keep after training on these rows of X. It must not know any that are `held`."""
    order = interruptible(X.shape[0], lambda: np.random.default_rng(model.split_seed).permutation(X.shape[0]))
    order = order if trained is None else order[np.isin(order, trained)]
    sample, known = row_hashes(X, order[-_ROWS_PER_CALL:]), model.trained_rows  # a fraction holds these out first
    if held is not None:
        hashes = row_hashes(X, held)
        is_repeated = np.isin(sample, hashes)  # where rows repeat within X, new ones also match old ones by chance
        if known and np.isin(np.array(known, np.uint64), hashes).mean() > 2 * is_repeated.mean():
            raise ValueError(f"the rows that would be held out include some that an earlier fit trained on. {cure}")
        sample = sample[~is_repeated]
    return tuple(dict.fromkeys([*sample.tolist(), *known]))[:_MOST_ROWS]


class Validation:
    def __init__(self, model: Model, validation: Any, y: np.ndarray, expected: Expected) -> None:
        """From `fit`'s argument. y is its checked training targets. `prepare` must follow."""
        self.model, outputs = model, model.settings.outputs
        self.X: Matrix | None = None
        self.rows: np.ndarray | None = None  # of the training X, if they are held out of it
        self.training_rows: np.ndarray | None = None
        self.weights: np.ndarray | None = None  # like `y`, they are indexed by `rows` if there are any
        self.answers = targets.answers(outputs, y)
        if isinstance(validation, Fold):
            is_held = validation.numbers == validation.number
            self.training_rows, self.rows = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        elif isinstance(validation, Real):
            split = partial(_stratified_split, _strata(self.answers, len(y)), float(validation), model.split_seed)
            self.training_rows, self.rows = interruptible(len(y), split)
        else:
            X, y = arrays.pair("validation", validation, "(X, y), or a fraction,")
            y = expected.targets("validation's y", y, X)
            self.X, _ = expected.matrix("validation's X", X)
            y = targets.reachable(outputs, "validation's y", y, self.X.shape[0], "its X")
            is_multi_label = self.answers is not None and self.answers.ndim == y.ndim == 2
            if self.answers is not None:  # the training targets say what kind of problem this is
                self.answers = y > 0.5 if is_multi_label else targets.answers(outputs, y)
        self.y = y

    def prepare(self, training_y: np.ndarray, scaling: Scaling | None, weights: RowWeights | None) -> None:
        """Take up the scaling and the row weights, which follow from the split. `training_y` is scaled already."""
        outputs = self.model.settings.outputs
        if weights and self.rows is not None:
            self.weights = weights.of_rows()
        elif weights and weights.by_class is not None and (labels := targets.classes(outputs, self.y)) is not None:
            self.weights = weights.by_class[labels]
        if self.weights is not None and not self.weights[slice(None) if self.rows is None else self.rows].any():
            self.weights = None
        if self.X is None:
            self.y = training_y
        else:
            self.X = _engine.checked_inputs(self.model, "validation's X", self.X, scaling)
            self.y = scaled_targets(scaling, self.y, self.model.settings.dtype)

    def score(self, training_X: Matrix, ranks: _engine.Ranks) -> tuple[float, float]:
        """The mean cost, weighted as in training, and the plain accuracy. Each rank takes a share of the rows."""
        settings, X = self.model.settings, training_X if self.X is None else self.X
        count = len(self.y if self.rows is None else self.rows)
        totals = np.zeros(3)
        gathered = 0 if self.rows is None else X.size // X.shape[0]  # a sparse matrix's size is its nonzeros
        for part in _engine.windows(
            *ranks.share(0, count), max(gathered, settings.sizes[-1], settings.outputs.target_width)
        ):
            rows = part if self.rows is None else self.rows[part]
            outputs, costs = _engine.predict(self.model, "validation", X[rows], y=self.y[rows], as_in_training=True)
            if self.answers is not None and self.model.scaling:
                outputs = self.model.scaling.restored_outputs(outputs)
            right = 0 if self.answers is None else targets.count_right(outputs, self.answers[rows])
            if self.weights is None:
                totals += costs.sum(), right, len(costs)
            else:
                totals += (costs * self.weights[rows]).sum(), right, self.weights[rows].sum()
        ranks.add_up(totals)
        return float(totals[0] / totals[2]), math.nan if self.answers is None else float(totals[1] / count)
