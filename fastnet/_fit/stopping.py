"""Early stopping: its memory, which the scikit-learn estimators share, and `fit`'s use of it."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._history import EarlyStopping, History
from .._input.warn import warn
from .problem import Problem
from .validation import Fold, Validation


@dataclass
class Best:
    """The lowest score so far, and how many epochs in a row have failed to beat it by `least_gain`."""

    least_gain: float
    score: float = math.inf
    waited: int = 0

    def observe(self, score: float) -> bool:
        """Take an epoch's score, and say whether it is the new best, by however little."""
        gain = self.score - score
        self.waited = 0 if gain >= self.least_gain else self.waited + 1
        self.score = min(self.score, score)
        return gain > 0


def _training_loss(problem: Problem) -> Callable[[], float]:
    """A function that gives the training rows' weighted mean cost, at the weights that the model then holds."""
    is_trained = np.zeros(len(problem.y), bool)
    is_trained[slice(None) if problem.rows is None else problem.rows] = True
    rows = Validation(problem.model, Fold(is_trained, True), problem.y, problem.expected)
    rows.prepare(problem.y, problem.scaling, problem.weights)
    return lambda: rows.score(problem.X, problem.ranks)[0]


class Stopper:
    """Applies an `EarlyStopping` rule. An epoch's weights are those that its callbacks leave.

    The history's loss is from before each step, so it cannot judge the weights that an epoch ends on. For that, the
    rows of `problem` are scored afresh.
    """

    def __init__(self, rule: EarlyStopping, problem: Problem) -> None:
        validation = problem.validation
        if rule.monitor != "loss" and validation is None:
            raise ValueError(f"early_stopping on {rule.monitor!r} needs validation data, got validation=None")
        if rule.monitor == "val_accuracy" and validation is not None and validation.answers is None:
            raise ValueError("early_stopping on 'val_accuracy' needs classes, got regression targets")
        self.rule, self.model = rule, problem.model
        self.best = Best(math.nextafter(rule.min_delta, math.inf))  # a gain must exceed it
        self.snapshot: Any = None
        self.kept_edits: list[Any] = []  # for each parameter, which items the best epoch's callbacks changed
        self.would_undo = False
        self._loss_at_best = math.inf
        self._measure = _training_loss(problem) if rule.monitor == "loss" else None

    def end_epoch(self, history: History, call_back: Callable[[], bool] | None) -> bool:
        """Says whether patience has run out, or `call_back` has said to stop."""
        model, score = self.model, self._measure() if self._measure else getattr(history, self.rule.monitor)[-1]
        is_best = self._observe_accuracy(history) if self.rule.monitor == "val_accuracy" else self.best.observe(score)
        before = copy.deepcopy(model.checked_arrays()) if call_back else []
        stop = call_back() if call_back else False
        after = model.checked_arrays() if call_back else []
        edits = [old != new for old, new in zip(before, after, strict=True)]
        if is_best:
            self.snapshot = copy.deepcopy(model.checked_arrays()), model.optimizer_state
            self.kept_edits, self.would_undo = edits, False
        elif call_back and self.snapshot is not None:
            # An edit that each epoch repeats, such as a mask, is not undone.
            groups = zip(edits, self.kept_edits, after, self.snapshot[0], strict=True)
            self.would_undo |= any((edited & ~kept & (new != best)).any() for edited, kept, new, best in groups)
        return stop or self.best.waited >= self.rule.patience

    def _observe_accuracy(self, history: History) -> bool:
        """Among epochs of the best accuracy, a lower loss is a gain. With a rare class, accuracy is flat for long."""
        score, loss = -history.val_accuracy[-1], history.val_loss[-1]
        wins_tie = score == self.best.score and loss < self._loss_at_best
        is_best = self.best.observe(score) or wins_tie
        if is_best:
            self._loss_at_best = loss
        if wins_tie and not self.rule.min_delta:
            self.best.waited = 0
        return is_best

    def restore(self) -> None:
        if self.snapshot is not None:
            self.model.set_arrays(self.snapshot[0], optimizer_state=self.snapshot[1])
            if self.would_undo:
                warn("early_stopping went back to the best epoch, which is from before a callback edited the weights")
