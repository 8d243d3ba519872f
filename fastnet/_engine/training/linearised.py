"""What a least-squares solver needs of a network: its outputs, and their slopes in the parameters."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.scaling import Scaling
from ..._model.settings import make_settings
from ...kernels import copies
from ...kernels.runtime.tasks import take_whole_batches
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples
from ..inference.many_rows import chunked_shape, in_lanes_if_quicker
from ..plan import phases
from ..plan.workspace import PARAMETERS, Shape, Workspace
from ..threads.program import Program
from ..threads.ranks import Ranks
from .gradient import FullBatch

_CHUNK_ROWS = 256  # whose activations and deltas stay in the cache


class LayerSlopes(NamedTuple):
    """For some rows. An output's slope in weight (i, j) is `below[row, i] * deltas[output, row, j]`."""

    below: Any  # (rows, inputs): the layer's inputs, which are sparse if they are a sparse X's
    deltas: np.ndarray  # (outputs, rows, units): each output's slope in Z, and so in the biases


class Linearised:
    """A network on some `rows` of a readable X, or all, in float64 whatever its own dtype. Parameters are flat.

    J stands for the slopes of every row's outputs in the parameters that `move_to` was last given.
    """

    def __init__(self, model: Model, X: Matrix, scaling: Scaling | None, rows: np.ndarray | None, ranks: Ranks) -> None:
        self.settings = settings = make_settings(**model.settings.as_dict() | {"dtype": np.float64})
        self.count = X.shape[0] if rows is None else len(rows)
        self._rows, self._scaling, self._ranks = rows, scaling, ranks
        twin = Model()
        twin.settings, twin.threads = settings, model.threads
        self._targets = np.zeros((X.shape[0], settings.sizes[-1]))
        examples = Examples(twin, tables.readable(X, settings.dtype, scaling), self._targets, scaling)
        self._X = X = examples.X
        if not is_dense(X):
            examples.skip_zeros_to_predict(X.nnz / (X.shape[0] * X.shape[1]), _CHUNK_ROWS)
            self._X = type(X)((tables.scaled_nonzeros(X, settings.dtype, scaling), X.indices, X.indptr), X.shape)
        work = phases.Work.on(examples)

        shape = chunked_shape(twin, settings, self.count)
        if not work.reading.bounds:
            shape = in_lanes_if_quicker(shape, self.count)
        self._trials = Workspace(shape)
        self._trials.feed(examples, rows)
        self._forward = phases.inference(self._trials, work, (settings.depth,))

        chunk = min(self.count, _CHUNK_ROWS, heuristics.piece_rows(settings, work.reading.share))
        self._slopes = workspace = Workspace(Shape(settings, chunk, 1))
        workspace.feed(examples, rows)
        steps, forward = phases.forward_ops(workspace, work, slice(0, chunk))
        passes = [forward, *(steps.deltas(output, slice(0, chunk)) for output in range(settings.sizes[-1]))]
        self._passes = [Program(take_whole_batches, [[ops]], workspace.job, workspace.scratch) for ops in passes]
        self._batch = FullBatch(examples, rows, None, ranks)

    def outputs(self, flat: np.ndarray) -> np.ndarray:
        """(rows, outputs) for any parameters. Overflow shows as NaN or infinity."""
        workspace, outputs = self._trials, np.zeros((self.count, self.settings.sizes[-1]))
        if not self._put(workspace, flat):
            return outputs + np.nan
        workspace.layers[self.settings.depth].results.set(data=outputs)
        rows, (start, stop) = workspace.shape.rows // workspace.shape.threads, self._ranks.share(0, self.count)
        cycles = heuristics.batch_cycles(self.settings, rows, training=False)
        span = rows * max(workspace.shape.threads, heuristics.batches_per_call(cycles))
        for first in range(start, stop, span):
            self._forward.run(first, min(first + span, stop), rows)
        self._ranks.add_up(outputs)
        return outputs

    def _put(self, workspace: Workspace, flat: np.ndarray) -> bool:
        weights, biases = self.settings.weights_and_biases(flat)
        return workspace.put(PARAMETERS, weights + biases) == copies.DONE

    def move_to(self, flat: np.ndarray, outputs: np.ndarray) -> None:
        """Take slopes at these parameters, whose outputs are given."""
        self._put(self._slopes, flat)
        self._batch.move_to(flat)
        self._outputs = outputs

    def inputs(self, part: slice | np.ndarray) -> Matrix:
        """Some rows as the first layer sees them."""
        X, scaling = self._X[part if self._rows is None else self._rows[part]], self._scaling
        if not is_dense(X):
            return X
        return np.asarray(X, np.float64) if scaling is None else scaling.scaled_inputs(X)

    def slopes(self, part: slice) -> list[LayerSlopes]:
        """Some rows of J, as its factors for each layer."""
        count, (_, *widths), layers = part.stop - part.start, self.settings.sizes, self._slopes.layers.values()
        activations = [np.empty((count, width)) for width in widths[:-1]]
        deltas = [np.empty((widths[-1], count, width)) for width in widths]
        (forward, *backwards), size = self._passes, self._slopes.shape.rows
        for chunk in layout.split(count, layout.ceil_div(count, size)):
            start, stop = part.start + chunk.start, part.start + chunk.stop
            forward.run(start, stop, size)
            for layer, A in zip(layers, activations, strict=False):
                A[chunk] = layer.A[: stop - start]
            for output, backward in enumerate(backwards):
                backward.run(start, stop, size)
                for layer, delta in zip(layers, deltas, strict=True):
                    delta[output, chunk] = layer.delta[: stop - start]
        return list(map(LayerSlopes, [self.inputs(part), *activations], deltas))

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        """Jᵀ times values of shape (rows, outputs). Overflow shows as NaN.

        It is the quadratic cost's gradient for targets that lie that far below the outputs. The values are first
        made as large as the outputs, so that the subtraction loses none of their digits.
        """
        unit = np.abs(values).max() / (np.abs(self._outputs).max() or 1) or 1
        self._targets[slice(None) if self._rows is None else self._rows] = self._outputs - values / unit
        gradient = self._batch.gradient()
        return np.full(self.settings.parameter_count, np.nan) if gradient is None else gradient * unit
