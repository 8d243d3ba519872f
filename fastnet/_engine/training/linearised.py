"""What a least-squares solver needs of a network: its outputs, and their slopes in the parameters."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels.nodes import Node
from ...kernels.runtime.ops import Op
from .. import heuristics
from ..data import tables
from ..data.examples import Examples
from ..inference.many_rows import chunks
from ..plan import inference
from ..plan.lowering import Rows, Work
from ..plan.passes import Passes
from ..plan.planes import PARAMETERS
from ..plan.workspace import Workspace
from ..threads.ranks import Ranks
from .gradient import FullBatch

_CHUNK_ROWS = 256  # whose activations and deltas stay in the cache


class LayerSlopes(NamedTuple):
    """For some rows. An output's slope in weight (i, j) is `below[row, i] * deltas[output, row, j]`.

    Where each output depends only on its own unit, `deltas` is only that diagonal: (rows, units).
    """

    below: Any  # (rows, inputs): the layer's inputs, which are sparse if they are a sparse X's
    deltas: np.ndarray  # (outputs, rows, units): each output's slope in Z, and so in the biases

    @property
    def shape(self) -> tuple[int, int]:
        """(inputs + 1, units). The biases count as the weights of one more input."""
        return self.below.shape[1] + 1, self.deltas.shape[-1]

    @property
    def is_diagonal(self) -> bool:
        return self.deltas.ndim == 2

    def by_output(self) -> np.ndarray:
        """`deltas` as (outputs, rows, units), even if it is diagonal."""
        return np.eye(self.shape[1])[:, None] * self.deltas if self.is_diagonal else self.deltas


def _is_diagonal(nodes: Sequence[Node], position: int) -> bool:
    """Whether each of the network's outputs depends only on the same column of a node's output."""
    return all(node.is_elementwise for node in nodes[position + 1 :])


def _factors(workspace: Workspace, work: Work) -> list[Op]:
    """Store the input of each node that has parameters, and each output's slope in that node's output."""
    passes = Passes(Rows(workspace, work, goes_backward=True))
    passes.forward()
    owners = [position for position, node in enumerate(passes.nodes) if node.parameter_names]
    for position in owners[1:]:
        passes.store(position - 1, ("x", position))
    stored: dict[Hashable, int] = {("dy", each): each for each in owners}
    diagonals = [each for each in owners if _is_diagonal(passes.nodes, each)]
    return [*passes.ops, inference.from_each_unit(passes.lowering, stored, diagonals=diagonals)]


class Linearised:
    """A network on some `rows` of a readable X, or all, in float64 whatever its own dtype. Parameters are flat.

    J stands for the slopes of every row's outputs in the parameters that `move_to` was last given. It is zero for those
    of `frozen` layers.
    """

    def __init__(
        self, model: Model, X: Matrix, scaling: Scaling | None, rows: np.ndarray | None, ranks: Ranks,
        frozen: frozenset[int] = frozenset(),
    ) -> None:  # fmt: skip
        self.settings = settings = model.settings.changed(dtype=np.float64)
        self.count = X.shape[0] if rows is None else len(rows)
        self._rows, self._scaling, self._ranks, self._frozen = rows, scaling, ranks, frozen
        self._targets = np.zeros((X.shape[0], settings.sizes[-1]))
        twin = Model.of(settings, model.threads)
        self._examples = examples = Examples(twin, tables.readable(X, settings.dtype, scaling), self._targets, scaling)
        self._X = X = examples.X
        if not is_dense(X):
            examples.skip_zeros_to_predict(X.nnz / (X.shape[0] * X.shape[1]), _CHUNK_ROWS)
            self._X = type(X)((tables.scaled_nonzeros(X, settings.dtype, scaling), X.indices, X.indptr), X.shape)

        self._trials, self._slopes = Workspace(settings), Workspace(settings)
        self._trials.feed(examples, rows)
        self._work, threads = chunks(twin, self.count, may_use_lanes=not examples.reading.bounds)
        self._forward = inference.on_each_thread(
            self._trials, inference.outputs, threads, self._work.on(examples), (settings.depth - 1,)
        )
        self._chunk = min(self.count, _CHUNK_ROWS, heuristics.piece_rows(settings, examples.reading.share))
        self._backward = inference.on_each_thread(self._slopes, _factors, 1, Work(self._chunk).on(examples))
        self._batch = FullBatch(examples, rows, None, ranks, frozen)

    def outputs(self, flat: np.ndarray) -> np.ndarray:
        """(rows, outputs) for any parameters. Overflow shows as NaN or infinity."""
        settings, outputs = self.settings, np.zeros((self.count, self.settings.sizes[-1]))
        if not self._trials.planes.put(PARAMETERS, settings.split(flat)):
            return outputs + np.nan
        self._trials.results[settings.depth - 1].set(data=outputs)
        cycles = heuristics.batch_cycles(settings, self._work.rows, training=False)
        self._forward.sweep(*self._ranks.share(0, self.count), self._work.rows, cycles)
        self._ranks.add_up(outputs)
        return outputs

    def move_to(self, flat: np.ndarray, outputs: np.ndarray) -> None:
        """Take slopes at these parameters, whose outputs are given."""
        self._slopes.planes.put(PARAMETERS, self.settings.split(flat))
        self._batch.move_to(flat)
        self._outputs = outputs

    def inputs(self, part: slice | np.ndarray) -> Matrix:
        """Some rows as the first layer sees them."""
        X, scaling = self._X[part if self._rows is None else self._rows[part]], self._scaling
        if not is_dense(X):
            return X
        return np.asarray(X, np.float64) if scaling is None else scaling.scaled_inputs(X)

    def slopes(self, part: slice) -> list[LayerSlopes]:
        """Some rows of J, as its factors in the order of the flat parameters."""
        settings, workspace = self.settings, self._slopes
        order = np.arange(part.start, part.stop, dtype=np.int64) if self._rows is None else self._rows[part]
        owners, outputs = list[Any](), settings.sizes[-1]
        for position, node in enumerate(settings.nodes):
            if node.parameter_names:
                x = np.empty((len(order), settings.nodes[position - 1].width)) if owners else self.inputs(part)
                is_diagonal = _is_diagonal(settings.nodes, position)
                dy = np.empty((len(order), outputs) if is_diagonal else (len(order), outputs, node.width))
                workspace.results["x", position].set(data=x if owners else None)
                workspace.results["dy", position].set(data=dy)
                owners.append((node, x, dy if is_diagonal else dy.transpose(1, 0, 2)))
        workspace.feed(self._examples, order)
        cycles = (1 + outputs) * heuristics.batch_cycles(settings, self._chunk, training=False)
        self._backward.sweep(0, len(order), self._chunk, cycles)
        factors = (node.slope_factors(x, 0 * dy if node.layer in self._frozen else dy) for node, x, dy in owners)
        return [LayerSlopes(*pair) for pairs in factors for pair in pairs]

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        """Jᵀ times values of shape (rows, outputs). Overflow shows as NaN.

        It is the quadratic cost's gradient for targets that lie that far below the outputs. The values are first
        made as large as the outputs, so that the subtraction loses none of their digits.
        """
        unit = np.abs(values).max() / (np.abs(self._outputs).max() or 1) or 1
        self._targets[slice(None) if self._rows is None else self._rows] = self._outputs - values / unit
        gradient = self._batch.gradient()
        return np.full(self.settings.parameter_count, np.nan) if gradient is None else gradient * unit
