"""Checked training or validation data."""

from __future__ import annotations

import copy
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import _check_sample_weight

from ._plain import are_plain_weights

_SURE_DIGITS = 0.75  # the share of a float's digits that the arithmetic behind a target is taken to have spared


class Rows(NamedTuple):
    X: Any  # dense or CSR
    targets: np.ndarray  # (rows,) class numbers for a softmax, else (rows, outputs)
    weights: np.ndarray | None
    # If `weights` has class weights in it: its two factors, as `Network.fit` takes them.
    sample_weights: np.ndarray | None = None
    class_weights: dict[int, float] | None = None

    def as_chunk(self) -> Rows:
        """For `partial_fit`: class weights are relative to their mean over the classes, whichever are in these rows."""
        if self.class_weights is None:
            return self
        mean = sum(self.class_weights.values()) / len(self.class_weights)
        factors = {number: weight / mean for number, weight in self.class_weights.items()}
        return self._replace(weights=self.sample_weights, class_weights=factors)

    def class_factors(self) -> dict[int, float] | None:
        """The class weights, over their mean in `weights`."""
        if self.class_weights is None:
            return None
        mean = self.total_weight / (self.size if self.sample_weights is None else self.sample_weights.sum())
        return {number: weight / mean for number, weight in self.class_weights.items()}

    def take(self, part: np.ndarray) -> Rows:
        weights, samples = (None if each is None else each[part] for each in (self.weights, self.sample_weights))
        return Rows(self.X[part], self.targets[part], weights, samples, self.class_weights)

    @property
    def size(self) -> int:
        return len(self.targets)

    @property
    def total_weight(self) -> float:
        return self.size if self.weights is None else float(self.weights.sum())

    def mean(self, values: np.ndarray) -> Any:
        """The weighted mean over the rows. It calls no BLAS, whose threads would compete with the network's."""
        total = values.sum(axis=0) if self.weights is None else np.einsum("r,r...->...", self.weights, values)
        return total / self.total_weight

    def constant_columns(self, dtype: np.dtype) -> np.ndarray:
        """Which of a regression's targets vary by no more than rounding in `dtype`, over the rows that count."""
        targets = self.targets if self.weights is None else self.targets[self.weights > 0]
        return np.ptp(targets, axis=0) <= np.finfo(dtype).eps ** _SURE_DIGITS * np.abs(targets).max(axis=0)

    def require_weight(self, name: str) -> None:
        if not self.total_weight:
            raise ValueError(f"the {name} rows must have some weight above zero, got all zero")


def checked_weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    if sample_weight is None or are_plain_weights(sample_weight, X.shape[0]):
        return sample_weight
    return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)


def hold_out(rows: Rows, fraction: float, random: np.random.RandomState, stratified: bool) -> list[np.ndarray]:
    """Which rows to train on, and to validate on. `random` is not advanced, so a warm start gets the same split."""
    held = math.ceil(fraction * rows.size)
    labels = np.where(rows.targets.ravel(), "True", "False") if stratified else None  # as scikit-learn's error has them
    has_lone_row = labels is not None and rows.targets.sum() in (1, rows.size - 1)  # the split will name its class
    if not (1 if has_lone_row else 2) <= held < rows.size:
        raise ValueError(
            f"The validation set is too {'small' if held < 2 else 'large'}: validation_fraction={fraction} of "
            f"{rows.size} samples holds out {held}, but early stopping needs 2 to score and 1 to train on"
        )
    split = partial(train_test_split, np.arange(rows.size), test_size=held)
    parts = split(random_state=copy.deepcopy(random), stratify=labels)
    if rows.targets.ndim == 1 and _needs_stratifying(rows.targets, parts[1]):
        return split(random_state=copy.deepcopy(random), stratify=rows.targets)
    return parts


def _needs_stratifying(classes: np.ndarray, validation: np.ndarray) -> bool:
    """Whether chance has left a class wholly on one side of the split, and a stratified split is possible."""
    counts = np.bincount(classes)
    held = np.bincount(classes[validation], minlength=len(counts))[counts > 0]
    counts = counts[counts > 0]
    is_possible = counts.min() >= 2 and len(counts) <= min(len(validation), len(classes) - len(validation))
    return bool(is_possible and ((held == 0) | (held == counts)).any())
