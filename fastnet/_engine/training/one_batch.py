"""An optimizer's step on one small batch. A `TrainingRun` gives the same bits, but takes many steps' time to set up."""

from __future__ import annotations

import numpy as np

from ..._input import arrays
from ..._model.model import Model, Stepwise, is_lazy
from ..data.examples import Examples
from ..plan.planes import PARAMETERS
from . import batches, stages
from .live import PLANES
from .state import TrainingState, steps_in_place

_LARGEST_COST = 1e300  # of a row, so that their sum cannot overflow


class _Step:
    """A call's set-up, which stays in the training state for the next call of its `kind`. The rows are copied in."""

    def __init__(self, state: TrainingState, model: Model, kind: object, X: np.ndarray, y: np.ndarray) -> None:
        self.kind = kind
        self.X, self.y = np.empty(X.shape, X.dtype), np.empty(y.shape, y.dtype)
        self.costs, self.scales = np.empty((2, len(X)))
        self.examples = Examples(Model.of(model.settings), self.X, self.y, model.scaling)
        self.planned_for: object = None  # the optimizer, its `clip_norm` and the rows' density
        state.feed(self.examples)
        state.job.set(losses=self.costs, scale=1.0)

    def plan(self, state: TrainingState, optimizer: Stepwise, clip_norm: float | None) -> None:
        """Choose the program as a `TrainingRun` would, for the rows that are in `X`."""
        examples, lazy = self.examples, is_lazy(optimizer)
        kernel = state.set_rule(optimizer, optimizer.lr, clip_norm)
        examples.skip_zeros_to_train(examples.count, lazy)
        work = batches.work_for(state.settings, examples.count, examples, frozenset(), lazy=lazy).on(examples, True)
        if steps_in_place(optimizer, clip_norm):
            work, state.job.gradient_scale = work._replace(gradient=PARAMETERS), -optimizer.lr
        else:
            work, state.job.gradient_scale = work._replace(clips=clip_norm is not None, optimizer=kernel), 1.0
        self.program = state.program(stages.training, work, 1)


def train_one_batch(
    model: Model, X: np.ndarray, y: np.ndarray, optimizer: Stepwise, clip_norm: float | None, scales: np.ndarray | None
) -> np.ndarray | None:
    """Step on a few dense rows, and return each one's cost. If any number comes near overflowing, change nothing.

    The gradient is their mean, or else their sum with each row weighted by `scales`.
    The model has been claimed, and the rows make a small step. X is as from `checked_inputs`. y is checked and scaled.
    """
    state, rows = TrainingState.take(model.settings, PLANES), len(X)
    step, kind = state.last_step, (X.dtype, y.dtype, y.shape, model.scaling, scales is None)
    if step is None or step.kind != kind or state.examples is not step.examples:
        step = state.last_step = _Step(state, model, kind, X, y)
        state.job.set(row_scales=None if scales is None else step.scales, averages=scales is None)
    step.X[...], step.y[...] = X, y
    if scales is not None:
        step.scales[:] = scales
    wanted = optimizer, clip_norm, step.examples.sampled_density()
    if is_new_plan := step.planned_for != wanted:
        step.plan(state, optimizer, clip_norm)
        step.planned_for = wanted

    state.planes.load(model)
    if is_new_plan or model.optimizer_state is not state.moments_of:
        state.load_moments(model, optimizer)
    step.program.run(0, rows, rows)
    costs = step.costs.copy()
    if not (arrays.peak(costs) < _LARGEST_COST and state.give_back(model, optimizer)):
        return None  # and let go of the state, which may have NaN anywhere
    state.keep()
    return costs
