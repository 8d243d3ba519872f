"""How much each training row counts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._input import arrays
from .._input.targets import Outputs, answers, classes
from .._input.values import finite_number, whole_number


class WithinBatch(NamedTuple):
    """As `sample_weight`, weights that count only against the others in their batch, as scikit-learn's do."""

    weights: np.ndarray


class RowWeights:
    """Sample weights are relative to their mean over all training rows, and class weights count as they are.

    Relative to a batch, they would cancel whenever its rows weighed alike, as a single row does.
    """

    def __init__(
        self, outputs: Outputs, y: np.ndarray, sample_weight: Any, class_weight: Any, rows: np.ndarray | None
    ) -> None:
        """Only `rows`, if given, will be trained on."""
        self._is_within_batch = isinstance(sample_weight, WithinBatch)
        if self._is_within_batch:
            sample_weight = sample_weight.weights
        trained = slice(None) if rows is None else rows
        samples = np.ones(len(y)) if sample_weight is None else _sample_weights(sample_weight, len(y))
        if len(y) == 1 and samples[0] not in (0, 1) and not self._is_within_batch:
            raise ValueError("sample_weight is relative to its mean, so for a single row it would do nothing")
        self._samples, self._factors = samples / (samples.max() or 1), np.ones(len(y))  # so that no sum overflows
        self.by_class: np.ndarray | None = None
        if class_weight is not None:
            labels = classes(outputs, y)
            if labels is None:
                came = "regression" if answers(outputs, y) is None else "multi-label"
                raise ValueError(f"class_weight needs one class for each row, got {came} targets: use sample_weight")
            totals = np.bincount(labels[trained], self._samples[trained], outputs.classes)
            self.by_class = _class_weights(class_weight, totals)
            self._factors = self.by_class[labels]
        if not self.of_rows()[trained].any():
            raise ValueError("sample_weight and class_weight must leave some weight above zero, got all zero")

    def of_rows(self) -> np.ndarray:
        """Each row's weight in a mean cost, whether it is trained on or held out."""
        return self._samples * self._factors

    def counted(self, rows: np.ndarray | None) -> np.ndarray | None:
        """Those of `rows` whose sample weight is above zero. None stands for all rows."""
        if self._samples.all():
            return rows
        return np.flatnonzero(self._samples) if rows is None else rows[self._samples[rows] > 0]

    def by_position(self, orders: np.ndarray, batch_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Each position's weight in its epoch's loss, and its factor in its batch's gradient. An epoch is a row."""
        samples, count = self._samples[orders], orders.shape[1]
        weights = samples * self._factors[orders]
        if not self._is_within_batch:
            samples = np.broadcast_to(samples.mean(axis=1, keepdims=True), samples.shape)
        totals = np.add.reduceat(samples, np.arange(0, count, batch_size), axis=1).repeat(batch_size, axis=1)[:, :count]
        return weights, np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)


def _sample_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = arrays.numbers("sample_weight", sample_weight).astype(np.float64)
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"sample_weight must have shape ({rows},), got {weights.shape}")
    weights = weights.ravel()
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(f"sample_weight must be finite and at least 0, got {weights[row]} in row {row}")
    return weights


def _class_weights(class_weight: Any, totals: np.ndarray) -> np.ndarray:
    if isinstance(class_weight, str) and class_weight == "balanced":
        if (present := np.count_nonzero(totals)) == 1:
            raise ValueError("class_weight='balanced' needs rows of several classes, got one: pass a dict of weights")
        return np.divide(totals.sum(), present * totals, out=np.zeros_like(totals), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a dict from label to weight, got {class_weight!r}")
    weights = np.ones(len(totals))
    for key, weight in class_weight.items():
        label = whole_number("a class_weight label", int(key) if isinstance(key, bool | np.bool_) else key, least=0)
        if label >= len(totals):
            raise ValueError(f"a class_weight label must be from 0 to {len(totals) - 1}, got {label}")
        weights[label] = finite_number(f"class_weight[{label}]", weight, least=0)
    return weights
