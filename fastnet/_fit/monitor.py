"""What follows each epoch, whichever optimizer trained it: validation, the history, callbacks and stopping."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._history import History, extend
from .._model.model import Stepwise
from .convergence import Convergence
from .options import Options
from .problem import Problem
from .progress import Show
from .stopping import Stopper


class Watcher(ABC):
    """A callback that edits nothing, and needs only one number from each epoch's weights. So epochs can be grouped."""

    @abstractmethod
    def sure_epochs(self) -> int:
        """How many epochs may run before it is told of them. It can stop only at the last."""

    @abstractmethod
    def measure(self, weights: list[np.ndarray]) -> float:
        """The number that it needs from an epoch's weights. If that is not finite, the group is run again singly."""

    @abstractmethod
    def end_epoch(self, loss: float, rate: float, measured: float) -> bool:
        """Take an epoch's results, and say whether to stop."""

    def __call__(self, net: Any, history: History) -> bool:
        return self.end_epoch(history.loss[-1], history.lr[-1], self.measure(net.weights))


def lone_watcher(options: Options) -> Watcher | None:
    """The only callback, if it is a `Watcher`."""
    callbacks = list(options.callbacks)
    return callbacks[0] if len(callbacks) == 1 and isinstance(callbacks[0], Watcher) else None


class Monitor:
    """Is told of each finished epoch, and keeps `epochs_left` and `has_stopped` up to date."""

    def __init__(self, problem: Problem, owner: object, history: History, stopper: Stopper | None, show: Show) -> None:
        self._problem, self._owner, self.history, self._stopper, self._show = problem, owner, history, stopper, show
        model, callbacks, first = problem.model, problem.options.callbacks, len(problem.model.history)
        self.watcher = lone_watcher(problem.options)
        self.needs_each_epoch = bool(problem.validation or stopper or (callbacks and self.watcher is None))
        self.epochs_left = range(first, first + problem.epochs)  # numbered over the model's whole life
        self.has_stopped = False
        is_open_ended = problem.options.epochs is None and stopper is None and isinstance(problem.optimizer, Stepwise)
        self._convergence = Convergence(model.settings, problem.count, problem.batches) if is_open_ended else None

    def epochs_to_next_look(self) -> range:
        """Those that may run before the loss must be looked at."""
        if self._convergence is None:
            return self.epochs_left
        return self.epochs_left[: self._convergence.window - len(self.history) % self._convergence.window]

    def end_epochs(
        self,
        losses: list[float],
        rate: float,
        began: float,
        take_edits: Callable[[], object],
        measured: Sequence[float] = (),
    ) -> bool:
        """Record one epoch or a group, whose last weights the model holds, and say whether to stop.

        `take_edits` is called after the callbacks. `measured` has the watcher's number for each epoch of a group.
        """
        problem = self._problem
        scores = problem.validation.score(problem.X, problem.ranks) if problem.validation else ()
        self._record(losses, rate, began, *scores)
        self._show(self.history, len(self.history))
        self.has_stopped = self._tell_watcher(losses, rate, measured) if measured else self._should_stop(take_edits)
        self.has_stopped |= self._convergence is not None and self._convergence.is_reached(self.history.loss)
        return self.has_stopped

    def keep_interrupted(self, losses: list[float], rate: float, began: float, measured: Sequence[float]) -> None:
        """Record the whole epochs of a group that Ctrl-C has cut short."""
        self._record(losses, rate, began)
        self._tell_watcher(losses, rate, measured)

    def _record(
        self, losses: list[float], rate: float, began: float, val_loss: float = math.nan, val_accuracy: float = math.nan
    ) -> None:
        count = len(losses)
        seconds = (time.perf_counter() - began) / count
        others = ([value] * count for value in (val_loss, val_accuracy, rate, seconds))
        extend([self.history, self._problem.model.history], History(losses, *others))
        self.epochs_left = self.epochs_left[count:]

    def _tell_watcher(self, losses: list[float], rate: float, measured: Sequence[float]) -> bool:
        watcher, epochs = self.watcher, zip(losses, measured, strict=False)  # Ctrl-C may leave the last unmeasured
        return watcher is not None and any(watcher.end_epoch(loss, rate, number) for loss, number in epochs)

    def _should_stop(self, take_edits: Callable[[], object]) -> bool:
        call_back = partial(self._call_back, take_edits) if self._problem.options.callbacks else None
        stop = self._stopper.end_epoch(self.history, call_back) if self._stopper else bool(call_back and call_back())
        return self._problem.ranks.total(stop) > 0

    def _call_back(self, take_edits: Callable[[], object]) -> bool:
        verdicts = [callback(self._owner, self.history) for callback in self._problem.options.callbacks]
        take_edits()
        return any(verdict is True or verdict is np.True_ for verdict in verdicts)
