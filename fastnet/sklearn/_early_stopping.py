"""Choosing the epoch to keep: by the validation score, as scikit-learn does, unless that is blind to progress."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._fit.stopping import Best
from ._rows import Rows

Parameters = tuple[list[np.ndarray], list[np.ndarray]]  # weights and biases

_RARE = 0.5  # a class is rare below this fraction of the commonest one's weight
_VERY_RARE = 0.1  # and below this one, learning how rare it is would use up many of the epochs
_LEARNED = 0.9  # the recall from which a rare class has no need of more training
# Multi-label accuracy counts only rows with every label right. With many labels and few such rows, it misses gains.
_MANY_LABELS, _FEW_EXACT_ROWS = 5, 0.5


class Measures(NamedTuple):
    """Of one epoch, on the validation rows."""

    score: float
    loss: float  # without the penalty
    outputs: np.ndarray | None = None


class BestEpoch:
    """Follows the best epoch by the score and the best by the loss, and goes by the loss while the score is blind."""

    def __init__(self, model: Any, training: Rows, validation: Rows) -> None:
        self._model = model
        is_accuracy = hasattr(model, "classes_") and model.scoring in (None, "accuracy")
        self._accuracy = _Accuracy(model, training, validation) if is_accuracy else None
        # What a rare class can take off the loss is as small as the class.
        self._by_score = Best(model.tol)
        self._by_loss = Best(model.tol * (self._accuracy.rarest if self._accuracy else 1))
        self._at_best_score = self._at_best_loss = model.network_.weights, model.network_.biases
        self._worst_score, self._is_blind = math.inf, False
        self._training, self._is_regression = training, not hasattr(model, "classes_")
        is_r2 = self._is_regression and model.scoring in (None, "r2")
        self._is_undefined = is_r2 and bool(validation.constant_columns(model.network_.dtype).any())

    def give_head_start(self) -> None:
        """Set what a new network would spend its epochs creeping towards: a very rare class's share, or a constant."""
        net, rows = self._model.network_, self._training
        if self._accuracy and self._accuracy.rarest < _VERY_RARE:
            net.biases[-1] += self._accuracy.logits_of_shares()
        elif self._is_regression:
            means = rows.mean(rows.targets)
            sums = np.log(np.maximum(means, np.finfo(net.dtype).eps)) if net.output == "exp" else means
            is_constant = rows.constant_columns(net.dtype)  # several quantiles share one column
            np.copyto(net.weights[-1], 0, where=is_constant)
            np.copyto(net.biases[-1], sums, where=is_constant)

    def observe(self, epoch: Measures) -> None:
        """Take note of the epoch whose weights the network holds."""
        model = self._model
        parameters = model.network_.weights, model.network_.biases  # the next epoch makes new arrays
        if self._by_loss.observe(epoch.loss):
            self._at_best_loss = parameters
        if self._by_score.observe(-epoch.score):
            self._at_best_score = parameters
            if self._accuracy:
                self._is_blind = self._accuracy.is_blind(epoch.score, model._decide(epoch.outputs))
        if not self._accuracy:
            self._worst_score = min(self._worst_score, epoch.score)
            has_moved = self._worst_score < -self._by_score.score
            is_unsuited = model.scoring is None and not model._score_suits_loss()
            self._is_blind = self._is_undefined or is_unsuited or not has_moved

    @property
    def best_parameters(self) -> Parameters:
        return self._at_best_loss if self._is_blind else self._at_best_score

    @property
    def waited(self) -> int:
        """How many epochs in a row have gained too little."""
        return (self._by_loss if self._is_blind else self._by_score).waited

    def wait_afresh(self) -> None:
        self._by_score.waited = self._by_loss.waited = 0


class _Accuracy:
    """Tells whether accuracy on the validation rows shows how well a classifier has learned."""

    def __init__(self, model: Any, training: Rows, validation: Rows) -> None:
        self._rows, self._classes = validation, max(2, 1 if model._is_multi_label else model.n_outputs_)
        totals = self._class_totals(training)
        self._shares = totals / totals.max(axis=1, keepdims=True)
        self._is_rare = (self._shares > 0) & (self._shares < _RARE)
        self.rarest = float(self._shares[self._is_rare].min(initial=1))
        self._held = self._class_totals(validation)

    def is_blind(self, accuracy: float, predicted: np.ndarray) -> bool:
        """Whether always giving the commonest class would do as well, or a rare class is still missed or unseen."""
        held, found = self._held, self._class_totals(self._rows, predicted == self._rows.targets)
        is_learned = (found > 0) & (found >= _LEARNED * held)
        return bool(
            (accuracy < 1 and found.sum() <= held.max(axis=1).sum() * (1 + 1e-12))
            or not is_learned[self._is_rare].all()
            or (len(held) >= _MANY_LABELS and accuracy < _FEW_EXACT_ROWS)
        )

    def logits_of_shares(self) -> np.ndarray:
        """For each output, the logit that predicts the classes' shares. A class with no row counts as the rarest."""
        logarithms = np.log(np.maximum(self._shares, self.rarest))
        return logarithms[0] if self._classes > 2 else logarithms[:, 1] - logarithms[:, 0]

    def _class_totals(self, rows: Rows, counted: np.ndarray | bool = True) -> np.ndarray:
        """The weight of each class in each column of the targets, (columns, classes), over the `counted` targets."""
        labels = rows.targets.reshape(rows.size, -1).astype(np.int64)
        weights = np.broadcast_to(counted, rows.targets.shape).reshape(labels.shape)
        if rows.weights is not None:
            weights = weights * rows.weights[:, None]
        columns = zip(labels.T, weights.T, strict=True)
        return np.array([np.bincount(column, weight, self._classes) for column, weight in columns])
