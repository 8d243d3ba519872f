"""Each output's slope in each input: a forward pass, and then a backward pass for each output."""

from __future__ import annotations

import numpy as np

from ..._input.arrays import Matrix
from ..._model.model import Model
from .. import heuristics
from ..data.examples import Examples, checked_inputs
from ..plan import phases
from ..plan.workspace import Workspace
from .many_rows import chunked_shape


def jacobian(model: Model, name: str, X: Matrix) -> np.ndarray:
    """Of the last layer's activations, in X's own units: (rows, outputs, inputs)."""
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
    if scaling:
        result *= scaling.input_factor
    return result
