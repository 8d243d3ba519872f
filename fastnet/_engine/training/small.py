"""One pass over a few dense rows. A `TrainingRun` or a `FullBatch` gives the same bits, but takes far longer to set up.

A call that meets a number that is not finite changes nothing, and leaves the error to them. It also lets go of the
training state, which may have NaN anywhere.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._cached import cached_property
from ..._input import arrays
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model, Stepwise, is_lazy
from ..._model.scaling import Scaling
from ...kernels import copies
from ...kernels.jit import linker
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples
from ..plan.planes import GRADIENT, PARAMETERS, slots_of
from . import batches, stages
from .live import PLANES
from .state import TrainingState, steps_in_place

_LARGEST_COST = 1e300  # of a row, so that their sum cannot overflow


class _Room:
    """Arrays that the rows are copied into, which is quicker than making `Examples` of them."""

    def __init__(
        self, state: TrainingState, inputs: np.dtype, targets: np.dtype, shape: tuple[int, ...], scaling: Scaling | None
    ) -> None:
        self.X = layout.zeros(shape[0] * state.settings.sizes[0], inputs).reshape(shape[0], -1)
        self.y = np.empty(shape, targets)
        self.costs, self.scales = np.empty((2, shape[0]))
        self.examples = Examples(Model.of(state.settings), self.X, self.y, scaling)
        self.work = batches.work_for(state.settings, shape[0], self.examples).on(self.examples)
        self.planned_for: object = None  # what `program` and the state's rule were last chosen for
        self.program: Any = None

    @cached_property
    def copy_if_finite(self) -> Callable[[list[np.ndarray]], int]:
        """Takes contiguous X and Y of the network's dtype. In NumPy, the check would take a tenth of a step's time."""
        dtype = self.X.dtype
        return partial(linker.call(copies.copy_in, dtype), slots_of([(self.X, 2, 0), (self.y, 2, 0)], dtype), 0)


def _take(model: Model, X: np.ndarray, y: np.ndarray, plane_count: int) -> tuple[TrainingState, _Room]:
    """A training state with the model's parameters, and room for such rows. No two callers share a `plane_count`."""
    state = TrainingState.take(model.settings, plane_count)
    room = state.program(_Room, X.dtype, y.dtype, y.shape, model.scaling)
    if state.examples is not room.examples:
        state.feed(room.examples)
        state.job.set(losses=None, row_scales=None, scale=1.0, averages=False, gradient_scale=1.0)
        room.planned_for = None
    state.planes.load(model)
    return state, room


def step(model: Model, X: Any, Y: Any, rate: float) -> bool:
    """The textbook's step on unchecked rows, if they are few and plain. Says whether it was taken."""
    settings = model.settings
    if not (type(X) is type(Y) is np.ndarray and X.dtype == Y.dtype == settings.dtype and X.ndim == 2 and X.size):
        return False
    rows, (least, most) = len(X), settings.outputs.cost.targets
    if Y.shape != (rows, settings.outputs.target_width) or not heuristics.is_small_step(settings, rows):
        return False
    if model.scaling is not None or (least > -np.inf and not least <= Y.min() <= Y.max() <= most):
        return False
    with model.claim():
        state, room = _take(model, X, Y, 1)
        if room.copy_if_finite([np.ascontiguousarray(X), np.ascontiguousarray(Y)]) > copies.DONE:
            return False
        room.program = room.program or stages.training(state, room.work._replace(gradient=PARAMETERS), 1)
        state.job.gradient_scale = -rate
        room.program.run(0, rows, rows)
        state.raise_any_failure()
        if not state.give_back(model, None):
            return False
    state.keep()
    return True


def small_gradient(model: Model, X: Matrix, Y: np.ndarray) -> list[np.ndarray] | None:
    """The gradient of the summed cost, if the rows are few and dense. Y is checked and scaled."""
    settings, rows = model.settings, len(Y)
    if not (is_dense(X) and settings.outputs.are_compared and heuristics.is_small_step(settings, rows)):
        return None
    X = tables.readable(X, settings.dtype, model.scaling)
    state, room = _take(model, X, Y, GRADIENT + 1)
    room.X[...], room.y[...] = X, Y
    room.program = room.program or stages.training(state, room.work, 1)
    room.program.run(0, rows, rows)
    if (flat := state.take_gradient()) is None:
        return None
    state.keep()
    return settings.split(flat)


def train_one_batch(
    model: Model, X: np.ndarray, y: np.ndarray, optimizer: Stepwise, clip_norm: float | None, scales: np.ndarray | None
) -> np.ndarray | None:
    """An optimizer's step on the rows' mean cost, or on their sum weighted by `scales`. Returns each row's cost.

    The model has been claimed, and the rows make a small step. X is as from `checked_inputs`. y is checked and scaled.
    """
    (state, room), rows = _take(model, X, y, PLANES), len(X)
    room.X[...], room.y[...] = X, y
    wanted = optimizer, clip_norm, scales is None, room.examples.sampled_density()
    if is_new_plan := room.planned_for != wanted:
        _plan_step(state, room, optimizer, clip_norm)
        state.job.set(losses=room.costs, row_scales=None if scales is None else room.scales, averages=scales is None)
        room.planned_for = wanted
    if scales is not None:
        room.scales[:] = scales
    if is_new_plan or model.optimizer_state is not state.moments_of:
        state.load_moments(model, optimizer)
    room.program.run(0, rows, rows)
    costs = room.costs.copy()
    if not (arrays.peak(costs) < _LARGEST_COST and state.give_back(model, optimizer)):
        return None
    state.keep()
    return costs


def _plan_step(state: TrainingState, room: _Room, optimizer: Stepwise, clip_norm: float | None) -> None:
    """Choose the program as a `TrainingRun` would, for the rows that are in the room."""
    examples, lazy, in_place = room.examples, is_lazy(optimizer), steps_in_place(optimizer, clip_norm)
    kernel = state.set_rule(optimizer, optimizer.lr, clip_norm)
    examples.skip_zeros_to_train(examples.count, lazy)
    work = batches.work_for(state.settings, examples.count, examples, lazy=lazy).on(examples, with_costs=True)
    work = work._replace(gradient=PARAMETERS) if in_place else work._replace(clips=bool(clip_norm), optimizer=kernel)
    state.job.gradient_scale = -optimizer.lr if in_place else 1.0
    room.program = state.program(stages.training, work, 1)
