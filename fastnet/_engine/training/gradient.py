"""The gradient over all the examples, with no step."""

from __future__ import annotations

import numpy as np

from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.scaling import Scaling
from .. import heuristics
from ..data import tables
from ..data.examples import Examples
from ..plan.planes import GRADIENT, PARAMETERS
from ..threads.ranks import ALONE, Ranks
from . import batches, stages
from .state import TrainingState


class FullBatch:
    """A context in which to sum the gradient over some `rows`, or all, each times its entry in `row_scales`."""

    def __init__(
        self,
        examples: Examples,
        rows: np.ndarray | None = None,
        row_scales: np.ndarray | None = None,
        ranks: Ranks = ALONE,
        frozen: frozenset[int] = frozenset(),
    ) -> None:
        self._examples, self._rows, self._row_scales, self._ranks = examples, rows, row_scales, ranks
        settings, (start, stop) = examples.model.settings, ranks.share(0, examples.count if rows is None else len(rows))
        self._work = batches.work_for(settings, max(1, stop - start), examples, frozen)
        self._state = TrainingState.take(settings, GRADIENT + 1)

    def __enter__(self) -> FullBatch:
        self._state.planes.load(self._examples.model)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._state.__exit__(failure)

    def move_to(self, flat: np.ndarray) -> None:
        """Take other parameters than the model's."""
        self._state.planes.put(PARAMETERS, self._state.settings.split(flat))

    def gradient(self, costs: np.ndarray | None = None) -> np.ndarray | None:
        """The gradient as a flat vector, or None if it has overflowed. This rank's positions' costs go to `costs`."""
        state, examples = self._state, self._examples
        state.feed(examples, self._rows)
        state.job.set(row_scales=self._row_scales, losses=costs)
        work, span = self._work.on(examples, costs is not None), slice(0, state.job.positions)
        batches.sum_gradient(state, work, examples, self._rows, span, 1.0, self._ranks)
        flat = state.planes.get(GRADIENT)
        state.planes.buffer[GRADIENT] = 0
        return None if flat is None else flat[0]


def gradient(examples: Examples) -> list[np.ndarray]:
    """The gradient of the summed cost, for each parameter."""
    with FullBatch(examples) as batch:
        flat = batch.gradient()
    if flat is None:
        raise FloatingPointError("the gradient overflowed. Scale the data or the weights down.")
    return examples.model.settings.split(flat)


class _SmallBatch:
    """Room for a few rows, and the program that `FullBatch` would run on them."""

    def __init__(
        self, state: TrainingState, rows: int, inputs: np.dtype, targets: np.dtype, scaling: Scaling | None
    ) -> None:
        settings = state.settings
        self.X, self.Y = np.empty((rows, settings.sizes[0]), inputs), np.empty((rows, settings.sizes[-1]), targets)
        self.examples = Examples(Model.of(settings), self.X, self.Y, scaling)
        self.work = batches.work_for(settings, rows, self.examples, frozenset()).on(self.examples)
        self.program = stages.training(state, self.work, 1)


def small_gradient(model: Model, X: Matrix, Y: np.ndarray) -> list[np.ndarray] | None:
    """`gradient` for a few dense rows, which take less time than making `Examples` of them.

    It is None for other rows, and if it is not finite, as it cannot be unless X is. Y is checked and scaled.
    """
    settings, rows = model.settings, len(Y)
    if not (is_dense(X) and Y.ndim == 2 and settings.outputs.are_compared and heuristics.is_small_step(settings, rows)):
        return None
    X, state = tables.readable(X, settings.dtype, model.scaling), TrainingState.take(settings, GRADIENT + 1)
    batch, job = state.program(_SmallBatch, rows, X.dtype, Y.dtype, model.scaling), state.job
    batch.X[...], batch.Y[...] = X, Y
    if state.examples is not batch.examples:
        state.feed(batch.examples)
        job.scale, job.averages, job.gradient_scale = 1.0, False, 1.0
    state.planes.load(model)
    batch.program.run(0, rows, batch.work.rows)
    if (flat := state.planes.get(GRADIENT)) is None:
        return None  # and let go of the state, which may have NaN anywhere
    state.planes.buffer[GRADIENT].fill(0)
    state.keep()
    return settings.split(flat[0])
