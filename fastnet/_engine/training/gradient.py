"""The gradient over all the examples, with no step."""

from __future__ import annotations

import numpy as np

from ..data.examples import Examples
from ..plan.phases import Work
from ..plan.workspace import GRADIENT, PARAMETERS, Workspace
from ..threads.ranks import ALONE, Ranks
from . import batches


class FullBatch:
    """A context in which to sum the gradient over some `rows`, or all, each times its entry in `row_scales`."""

    def __init__(
        self,
        examples: Examples,
        rows: np.ndarray | None = None,
        row_scales: np.ndarray | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self._examples, self._rows, self._row_scales, self._ranks = examples, rows, row_scales, ranks
        start, stop = ranks.share(0, examples.count if rows is None else len(rows))
        self._workspace = Workspace.take(batches.shape_for(examples.model, max(1, stop - start), examples))

    def __enter__(self) -> FullBatch:
        self._workspace.load(self._examples.model)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._workspace.__exit__(failure)

    def move_to(self, flat: np.ndarray) -> None:
        """Take other parameters than the model's."""
        weights, biases = self._workspace.settings.weights_and_biases(flat)
        self._workspace.put(PARAMETERS, weights + biases)

    def gradient(self, costs: np.ndarray | None = None) -> np.ndarray | None:
        """The gradient as a flat vector, or None if it has overflowed. This rank's positions' costs go to `costs`."""
        workspace, examples = self._workspace, self._examples
        workspace.planes[GRADIENT] = 0
        workspace.feed(examples, self._rows)
        workspace.job.set(row_scales=self._row_scales, losses=costs)
        work, span = Work.on(examples, costs is not None), slice(0, workspace.job.positions)
        batches.sum_gradient(workspace, work, examples, self._rows, span, 1.0, self._ranks)
        if (flat := workspace.get(GRADIENT)) is None:
            self._workspace = Workspace(workspace.shape)  # the old one's padding may hold NaN
            self._workspace.planes[PARAMETERS] = workspace.planes[PARAMETERS]
            return None
        return flat[0]


def gradient(examples: Examples) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The gradient of the summed cost, for the weights and for the biases."""
    with FullBatch(examples) as batch:
        flat = batch.gradient()
    if flat is None:
        raise FloatingPointError("the gradient overflowed. Scale the data or the weights down.")
    return examples.model.settings.weights_and_biases(flat)
