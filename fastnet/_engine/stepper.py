"""One small step of plain SGD, with as little Python around it as can be.

Setting up a `Trainer` takes several times as long as such a step, so a loop over single steps keeps one ready.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._spec import Spec
from . import layout, plan, rules, tables
from .pool import Pool
from .workspace import PARAMETERS, Shape, Workspace

_spares: Pool[tuple[Spec, int], _Stepper] = Pool()


class _Stepper:
    def __init__(self, spec: Spec, rows: int) -> None:
        self.workspace = workspace = Workspace(Shape(spec, rows, 1))
        self.plan = plan.training(spec, rows, rules.Reading(), 1, False)
        # Copying a batch in is quicker than pointing new tables at it.
        split = rows * spec.sizes[0]
        self.examples = layout.zeros(split + rows * spec.sizes[-1], spec.dtype)
        self.X, self.Y = self.examples[:split].reshape(rows, -1), self.examples[split:].reshape(rows, -1)
        workspace.feed(tables.Inputs(spec, self.X, 1.0, rows, 1, 1), tables.table_of(self.Y))
        workspace.job.scale = 1.0


def step(
    spec: Spec, weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], X: np.ndarray, Y: np.ndarray, rate: float
) -> np.ndarray | None:
    """The new parameters, flat, or None if anything is not finite. X and Y have the right shapes and dtype."""
    key = spec, len(X)
    stepper = _spares.take(key) or _Stepper(*key)
    workspace, kernels = stepper.workspace, stepper.workspace.kernels
    stepper.X[...], stepper.Y[...] = X, Y
    if kernels.count_finite_nonzeros(stepper.examples, stepper.examples.size) < 0:
        return None
    if not workspace.put(PARAMETERS, weights, biases):
        return None
    workspace.job.alpha = -rate
    workspace.run(kernels.train, stepper.plan, 0, len(X), len(X))
    flat, finite = workspace.get(PARAMETERS)
    if not finite:
        return None
    _spares.keep(key, stepper)
    return flat[0]
