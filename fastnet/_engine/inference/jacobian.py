"""Each output's slope in each input: a forward pass, and then a backward pass for each output."""

from __future__ import annotations

import numpy as np

from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.settings import Settings
from .. import heuristics, layout
from ..data.examples import Examples, checked_inputs
from ..plan import phases
from ..plan.workspace import Shape, Workspace
from ..pool import Pool
from .many_rows import chunked_shape


class _OneRow:
    """A program that is kept ready, since setting one up takes far longer than one row does."""

    def __init__(self, model: Model) -> None:
        settings = model.settings
        self.workspace = workspace = Workspace(Shape(settings, 1, 1))
        self.X = layout.matrix(1, settings.sizes[0], settings.dtype)
        self.slopes = np.empty((1, settings.sizes[-1], settings.sizes[0]), settings.dtype)
        workspace.feed(examples := Examples(model, self.X, None, None))
        workspace.layers[settings.depth].results.set(data=self.slopes)
        self.program = phases.jacobian(workspace, phases.Work.on(examples))


_spares: Pool[Settings, _OneRow] = Pool()


def _of_one_row(model: Model, X: np.ndarray) -> np.ndarray | None:
    """None if an input is not finite."""
    ready, scaling = _spares.take(model.settings) or _OneRow(model), model.scaling
    with np.errstate(all="ignore"):
        ready.X[:] = X if scaling is None else scaling.scaled_inputs(X)
    ready.workspace.load(model)
    ready.program.run(0, 1, 1)
    if ready.workspace.fault[0]:
        return None
    slopes = ready.slopes.copy()
    if np.isfinite(slopes).all():  # else the padding may hold NaN
        _spares.keep(model.settings, ready)
    return slopes


def jacobian(model: Model, name: str, X: Matrix) -> np.ndarray:
    """Of the last layer's activations, in X's own units: (rows, outputs, inputs)."""
    is_short = X.shape[0] == 1 and is_dense(X) and heuristics.is_small_step(model.settings, model.settings.sizes[-1])
    result = _of_one_row(model, X) if is_short else None
    if result is None:
        result = _of_any_rows(model, name, X)
    if model.scaling:
        result *= model.scaling.input_factor
    return result


def _of_any_rows(model: Model, name: str, X: Matrix) -> np.ndarray:
    settings, scaling = model.settings, model.scaling
    examples = Examples(model, checked_inputs(model, name, X), None, scaling)
    passes, result = 1 + settings.sizes[-1], np.empty((X.shape[0], settings.sizes[-1], X.shape[1]), settings.dtype)
    shape = chunked_shape(model, settings, examples.count, passes)
    rows = shape.rows // shape.threads
    cycles = passes * heuristics.batch_cycles(settings, rows, training=False)
    span = rows * max(shape.threads, heuristics.batches_per_call(cycles))
    with Workspace.take(shape) as workspace:
        workspace.load(model)
        workspace.feed(examples)
        program = workspace.program(phases.jacobian, phases.Work.on(examples))
        workspace.layers[settings.depth].results.set(data=result)
        for start in range(0, examples.count, span):
            program.run(start, min(start + span, examples.count), rows)
        workspace.layers[settings.depth].results.set(data=None)
    return result
