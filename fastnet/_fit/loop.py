"""The loop of `fit`, for any optimizer and for one process or several."""

from __future__ import annotations

from typing import Any

from .. import optim
from .._engine import ALONE, Ranks
from .._history import History
from .._model.model import Model
from .descent import descending
from .full_batch import Solver, solving
from .lbfgs import Lbfgs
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
        self.stopper = Stopper(options.early_stopping, model, self.validation) if options.early_stopping else None

    def run(self, solver: Solver | None = None) -> History:
        """`train`, under a progress bar of its own."""
        with progress_bar(self.options.epochs, self.options.progress if self.ranks.rank == 0 else False) as show:
            return self.train(show, solver)

    def train(self, show: Show, solver: Solver | None = None) -> History:
        """Train until the epochs run out or something says to stop. `solver` replaces a full-batch optimizer's own."""
        with self.model.claim():
            monitor = Monitor(self, self.owner, self.history, self.stopper, show)
            if isinstance(self.optimizer, optim.LBFGS):
                method = solving(self, monitor, solver or Lbfgs(self.optimizer.history))
            else:
                method = descending(self, monitor, self.optimizer)
            with method as advance:
                while monitor.epochs_left and not monitor.has_stopped:
                    advance()
            if self.stopper:
                self.stopper.restore()
        return self.history
