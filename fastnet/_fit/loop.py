"""The loop of `fit`, for any optimizer and for one process or several."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from .. import optim
from .._engine import ALONE, Ranks
from .._history import History, data_of
from .._model.model import Model
from .descent import descending
from .full_batch import Solver, solving
from .lbfgs import Lbfgs
from .marquardt import Marquardt
from .monitor import Monitor
from .options import Options
from .problem import Problem
from .progress import Show, progress_bar
from .stopping import Stopper


class Fit(Problem):
    """Trains on a problem. Callbacks are given `owner`."""

    def __init__(self, model: Model, owner: object, X: Any, y: Any, options: Options, ranks: Ranks = ALONE) -> None:
        super().__init__(model, X, y, options, ranks)
        self.owner, self.history = owner, History()
        self.stopper = Stopper(options.early_stopping, self) if options.early_stopping else None

    def run(self, solver: Solver | None = None) -> History:
        """`train`, under a progress bar of its own."""
        with progress_bar(self.options.epochs, self.options.progress if self.ranks.rank == 0 else False) as show:
            return self.train(show, solver)

    def train(self, show: Show, solver: Solver | None = None) -> History:
        """Train until the epochs run out or something says to stop. `solver` replaces a full-batch optimizer's own."""
        with self.model.claim(), self._adopted():
            monitor = Monitor(self, self.owner, self.history, self.stopper, show)
            with self._method(monitor, solver) as advance:
                while monitor.epochs_left and not monitor.has_stopped:
                    advance()
            if self.stopper:
                self.stopper.restore()
        return self.history

    @contextmanager
    def _adopted(self) -> Iterator[None]:
        """A run that fails before it has trained leaves the model as it was."""
        model = self.model
        before, data = dict(vars(model)), data_of(model.history)
        untrained = None
        try:
            self.adopt()
            untrained = model.weights
            yield
        except BaseException:
            if untrained is None or model.weights is untrained:
                vars(model).update({name: getattr(Model, name, None) for name in vars(model)} | before)
                model.history._data = data
            raise

    def _method(self, monitor: Monitor, solver: Solver | None) -> AbstractContextManager[Callable[[], None]]:
        """A context that gives a function, which trains for one epoch or more."""
        if isinstance(self.optimizer, optim.LBFGS):
            return nullcontext(solving(self, monitor, solver or Lbfgs(self.optimizer.history)))
        if isinstance(self.optimizer, optim.LevenbergMarquardt):
            return nullcontext(solving(self, monitor, solver or Marquardt()))
        return descending(self, monitor, self.optimizer)
