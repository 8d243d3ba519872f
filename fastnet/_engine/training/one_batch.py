"""An optimizer's step on one small batch. A `TrainingRun` gives the same bits, but takes many steps' time to set up."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..._input import arrays
from ..._model.model import Model, Stepwise, is_lazy, moment_names
from ..data import tables
from ..data.examples import Examples
from ..plan.planes import MOMENTS, PARAMETERS
from ..threads.program import Program
from . import batches, stages
from .state import TrainingState, steps_in_place


class _Batch:
    """Room for the rows of one call after another. Copying them in is quicker than making `Examples` of them."""

    def __init__(self, model: Model, kind: object, X: np.ndarray, y: np.ndarray) -> None:
        self.kind, scaling = kind, model.scaling
        self.X, self.y, self.costs = np.empty(X.shape, X.dtype), np.empty(y.shape, y.dtype), np.empty(len(X))
        self.examples = Examples(Model.of(model.settings), self.X, self.y, scaling)
        shift, factor = map(arrays.peak, scaling.vectors[:2]) if scaling else (0.0, 1.0)
        self.largest_input = arrays.LARGEST[model.settings.dtype] / 2 / max(factor, 1) - shift  # stays finite
        self._program: tuple[object, Program] | None = None  # the last, and what it was planned for

    def program(
        self, state: TrainingState, kernel: Callable[..., None], lazy: bool, clips: bool, in_place: bool
    ) -> Program:
        examples = self.examples
        examples.skip_zeros_to_train(examples.count, lazy)
        key = examples.reading, kernel, lazy, clips, in_place
        if self._program is None or self._program[0] != key:
            work = batches.work_for(state.settings, examples.count, examples, frozenset(), lazy=lazy).on(examples, True)
            work = work._replace(gradient=PARAMETERS) if in_place else work._replace(clips=clips, optimizer=kernel)
            self._program = key, state.program(stages.training, work, 1)
        return self._program[1]


def train_one_batch(
    model: Model, X: np.ndarray, y: np.ndarray, optimizer: Stepwise, clip_norm: float | None
) -> float | None:
    """Step on the mean cost of a few dense rows, and return that cost. If any number overflows, change nothing.

    The model has been claimed, the rows make a small step, and y is checked and scaled.
    """
    settings, rows, in_place = model.settings, len(X), steps_in_place(optimizer, clip_norm)
    state = TrainingState.take(settings, 1 if in_place else MOMENTS + len(moment_names(optimizer)))
    X = tables.readable(X, settings.dtype, model.scaling)
    batch, job, kind = state.last_batch, state.job, (X.dtype, y.dtype, y.shape, model.scaling)
    if batch is None or batch.kind != kind:
        batch = state.last_batch = _Batch(model, kind, X, y)
    batch.X[...], batch.y[...] = X, y
    if not arrays.peak(batch.X) <= batch.largest_input:
        state.keep()
        return None
    if state.examples is not batch.examples:
        state.feed(batch.examples)
        job.set(losses=batch.costs, scale=1.0, averages=True)
    job.gradient_scale = -optimizer.lr if in_place else 1.0
    kernel = state.set_rule(optimizer, optimizer.lr, clip_norm)
    program = batch.program(state, kernel, is_lazy(optimizer), clip_norm is not None, in_place)

    state.planes.load(model)
    state.load_moments(model, optimizer)
    program.run(0, rows, rows)
    with np.errstate(all="ignore"):
        loss = float(np.add.reduce(batch.costs)) / rows
    if not (math.isfinite(loss) and state.give_back(model, optimizer)):
        return None  # and let go of the state, which may have NaN anywhere
    state.keep()
    return loss
