"""The rows that `fit` scores after each epoch and does not train on."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays, _predict, _targets
from ._engine.tables import Matrix
from ._engine.training import Team

if TYPE_CHECKING:
    from .network import Network


def stratified_split(labels: np.ndarray, fraction: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on, and rows to hold out. Each class keeps at least one row to train on."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels)
    ends = np.cumsum(sizes)
    # Rounding the running total keeps the whole as near the fraction as each class is.
    shares = np.minimum(np.diff(np.round(ends * fraction).astype(np.int64), prepend=0), sizes - 1)
    held_out = np.zeros(len(labels), bool)
    held_out[by_class] = np.arange(len(labels)) >= np.repeat(ends - shares, sizes)
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


class Validation:
    def __init__(self, net: Network, validation: Any, X: Matrix, y: np.ndarray) -> None:
        """From `fit`'s argument. X and y are its checked training data."""
        self.net, spec = net, net._spec
        self.rows: np.ndarray | None = None  # of X, if they are held out of it
        self.training_rows: np.ndarray | None = None
        self.answers = _targets.answers(spec, y)
        if isinstance(validation, Real):
            self._hold_out(float(validation), len(y))
        else:
            X, y = _arrays.pair("validation", validation, "(X, y), or a fraction,")
            X, _ = _arrays.inputs(spec, "validation's X", X)
            _arrays.warn_of_raw_pixels("validation's X", X, stacklevel=4, floats_too=True)
            X, _ = _arrays.finite(spec, "validation's X", X, net.threads)
            y = _targets.targets(spec, "validation's y", y, X.shape[0], "its X", labels_too=True)
            is_multi_label = self.answers is not None and self.answers.ndim == y.ndim == 2
            if self.answers is not None:  # the training targets say what kind of problem this is
                self.answers = y > 0.5 if is_multi_label else _targets.answers(spec, y)
        self.X, self.y = X, y

    def _hold_out(self, fraction: float, count: int) -> None:
        if not 0 < fraction < 1:
            raise ValueError(f"validation must be a fraction between 0 and 1, or a pair (X, y), got {fraction}")
        has_classes = self.answers is not None and self.answers.ndim == 1
        labels = self.answers if has_classes and self.answers is not None else np.zeros(count, np.int64)
        self.training_rows, self.rows = stratified_split(labels, fraction, np.random.default_rng(self.net._split_seed))
        if not len(self.rows):
            raise ValueError(f"validation must hold out at least one row, got a fraction {fraction} of {count} rows")

    def score(self, team: Team) -> tuple[float, float]:
        """The mean cost and the accuracy. Each of the team takes a share of the rows."""
        sizes = self.net._spec.sizes
        count = len(self.y if self.rows is None else self.rows)
        totals = np.zeros(2)
        gathered = 0 if self.rows is None else self.X.size // self.X.shape[0]  # a sparse matrix's size is its nonzeros
        for part in _predict.windows(*team.share(0, count), max(gathered, sizes[-1])):
            rows = part if self.rows is None else self.rows[part]
            outputs, costs = _predict.activations(self.net, "validation", self.X[rows], (len(sizes) - 1,), self.y[rows])
            totals += costs.sum(), 0 if self.answers is None else _targets.count_right(outputs, self.answers[rows])
        team.add_up(totals)
        return float(totals[0] / count), math.nan if self.answers is None else float(totals[1] / count)
