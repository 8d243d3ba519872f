"""One small step of plain SGD, with as little Python around it as can be.

Setting up a `Trainer` takes as long as such a step, so a loop over single steps keeps a program ready.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._model.model import Model
from ..._model.settings import Settings
from ...kernels import copies
from ...kernels.jit import linker
from .. import heuristics, layout
from ..data.examples import Examples
from ..plan import phases
from ..plan.workspace import PARAMETERS, Shape, Workspace, slots_of
from ..pool import Pool

_spares: Pool[tuple[Settings, int], _Stepper] = Pool()


class _Stepper:
    def __init__(self, model: Model, rows: int) -> None:
        dtype, sizes = model.settings.dtype, model.settings.sizes
        self.workspace = workspace = Workspace(Shape(model.settings, rows, 1))
        # Copying a batch in checks it, and is quicker than pointing new tables at it.
        X, Y = (layout.matrix(rows, width, dtype) for width in (sizes[0], model.settings.outputs.target_width))
        self.slots, examples = slots_of([(X, 2, 0), (Y, 2, 0)], dtype), Examples(model, X, Y, None)
        workspace.feed(examples)
        workspace.job.scale = 1.0
        work = phases.Work.on(examples)._replace(gradient=PARAMETERS)
        self.program, self.copy_in = phases.training(workspace, work, 1), linker.call(copies.copy_in, dtype)


def step(model: Model, X: Any, Y: Any, rate: float) -> bool:
    """Take the step if it is small and all its arrays are plain. If not, change nothing and leave it to `Trainer`."""
    settings = model.settings
    if not (type(X) is type(Y) is np.ndarray and X.dtype == Y.dtype == settings.dtype and X.ndim == 2 and Y.size):
        return False
    rows, (least, most) = len(X), settings.outputs.cost.targets
    if (
        not rows
        or model.scaling is not None
        or not heuristics.is_small_step(settings, rows)
        or (least > -np.inf and not least <= Y.min() <= Y.max() <= most)
    ):
        return False
    with model.claim():
        stepper = _spares.take((settings, rows)) or _Stepper(model, rows)
        workspace = stepper.workspace
        is_plain = stepper.copy_in(stepper.slots, 0, [np.ascontiguousarray(X), np.ascontiguousarray(Y)]) == copies.DONE
        if not is_plain:
            return False
        workspace.load(model)
        workspace.job.gradient_scale = -rate
        stepper.program.run(0, rows, rows)
        workspace.raise_any_failure()
        flat = workspace.get(PARAMETERS)
        if flat is None:
            return False
        model.weights, model.biases = settings.weights_and_biases(flat[0])
    _spares.keep((settings, rows), stepper)
    return True
