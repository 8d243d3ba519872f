"""The gradient over all the examples, with no step."""

from __future__ import annotations

import numpy as np

from ..data.examples import Examples
from ..plan.planes import GRADIENT, PARAMETERS
from ..threads.ranks import ALONE, Ranks
from . import batches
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
        return state.take_gradient()


def gradient(examples: Examples) -> list[np.ndarray]:
    """The gradient of the summed cost, for each parameter."""
    with FullBatch(examples) as batch:
        flat = batch.gradient()
    if flat is None:
        raise FloatingPointError("the gradient overflowed. Scale the data or the weights down.")
    return examples.model.settings.split(flat)
