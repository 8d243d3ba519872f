"""Each step of a batch as ops, on any block of a workspace. Here the kernel for a step is chosen."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ...kernels import copies, dropout, jacobian, lazy, row_costs, softmax, step
from ...kernels.activations import IDENTITY, SOFTMAX, Activation
from ...kernels.lanes import shards
from ...kernels.products import narrow, sparse
from ...kernels.row_costs import GIVEN_SLOPES, RowCost, Strips
from ...kernels.rows import nonzeros
from ...kernels.serving.products import forward_sparse
from ..data.tables import Reader
from ..heuristics import Reading
from ..threads.program import Op
from .workspace import PARAMETERS, Workspace


class Block(NamedTuple):
    """Of one layer. Ranges of inputs and of units start on a vector, or on a slice of the nonzeros."""

    layer: int
    rows: slice
    inputs: slice
    units: slice


def activation_kernel(function: Activation) -> Callable[..., None]:
    return softmax.activate if function is SOFTMAX else step.activate


def activation_op(function: Activation, rows: slice, Z: np.ndarray, A: np.ndarray) -> Op:
    return Op(activation_kernel(function), rows, (function, Z[rows], A[rows]))


class CostSteps(NamedTuple):
    """The ops that apply the cost to some rows, in either layout."""

    workspace: Workspace
    kernels: ModuleType  # kernels/step.py or kernels/lanes/step.py
    strips: Strips
    rows: slice
    Z: np.ndarray
    A: np.ndarray
    Y: np.ndarray

    def costs(self) -> list[Op]:
        workspace, cost = self.workspace, self.workspace.settings.outputs.cost
        if isinstance(cost, RowCost):
            return [Op(row_costs.costs, self.rows, (cost, self.strips, self.A, self.Y, workspace.failure))]
        return [Op(self.kernels.costs, self.rows, (cost, self.Z, self.A, self.Y, workspace.cost_parameters))]

    def mbp1(self, delta: np.ndarray) -> list[Op]:
        workspace, outputs = self.workspace, self.workspace.settings.outputs
        cost, Y, ops = outputs.cost, self.Y, []
        if isinstance(cost, RowCost):
            ops = [Op(row_costs.slopes, self.rows, (cost, self.strips, self.A, Y, workspace.failure, delta))]
            cost, Y = GIVEN_SLOPES, delta
        function = IDENTITY if cost.output else outputs.activation  # such a cost's slope has the activation's in it
        arguments = cost, function, self.Z, self.A, Y, workspace.cost_parameters, delta
        return [*ops, Op(self.kernels.mbp1, self.rows, arguments)]


class Steps:
    def __init__(self, workspace: Workspace, reading: Reading, read_inputs: Reader, read_targets: Reader) -> None:
        self.workspace, self.layers, self.settings = workspace, workspace.layers, workspace.settings
        self.reading, self._read_inputs, self._read_targets = reading, read_inputs, read_targets

    def whole(self, layer: int, rows: slice) -> Block:
        return Block(layer, rows, *(slice(0, width) for width in self.settings.sizes[layer - 1 : layer + 1]))

    def _skips_zeros(self, block: Block) -> bool:
        return block.layer == 1 and bool(self.reading.bounds)

    def _below(self, block: Block) -> tuple[object, ...]:
        """The arguments that give a product the block's inputs."""
        if self._skips_zeros(block):
            slices = map(self.reading.bounds.index, (block.inputs.start, block.inputs.stop))
            return self.reading.encoding, self.workspace.nonzeros, *slices
        below = self.workspace.X if block.layer == 1 else self.layers[block.layer - 1].passed_on
        return (below[block.rows, block.inputs],)

    def _weights(self, block: Block, plane: int) -> np.ndarray:
        """The block's weights, transposed if the layer holds them so."""
        layer = self.layers[block.layer]
        view = layer.W[plane, block.inputs, block.units]
        return view.T if layer.is_narrow else view

    def _biases(self, block: Block, plane: int) -> np.ndarray:
        """The block's biases, if it has the first input. Any other block gets a matrix of no rows."""
        return self.layers[block.layer].b[plane, : int(block.inputs.start == 0), block.units]

    def check_inputs(self, rows: slice) -> list[Op]:
        _, *items = self._read_inputs
        return [Op(nonzeros.check_rows, rows, (*items, self.workspace.inputs, self.workspace.counts))] if items else []

    def read_inputs(self, rows: slice, columns: slice) -> list[Op]:
        """Copy some columns of the inputs into the batch, or else the nonzeros of whole rows."""
        workspace, (kernel, *items) = self.workspace, self._read_inputs
        if self.reading.is_stored or self.reading.in_place:
            return []
        if self.reading.bounds:
            return [Op(nonzeros.compress_rows, rows, (*items, workspace.inputs, workspace.nonzeros))]
        return [Op(kernel, rows, (*items, workspace.inputs, columns.start, workspace.X[rows, columns]))]

    def read_targets(self, rows: slice) -> list[Op]:
        kernel, *items = self._read_targets
        return [Op(kernel, rows, (*items, self.workspace.targets, 0, self.workspace.Y[rows]))]

    def forward(self, block: Block) -> list[Op]:
        """The block's part of Z. The sum over a second half of the inputs waits in Δ, for `add_halves`."""
        layer, workspace = self.layers[block.layer], self.workspace
        if block.layer == 1 and self.reading.in_place:
            arguments = workspace.inputs, workspace.first_layer, layer.Z[block.rows]
            return [Op(forward_sparse, block.rows, arguments)]
        b, Z = (self.workspace.zeros, layer.delta) if block.inputs.start else (layer.b[PARAMETERS], layer.Z)
        products = sparse if self._skips_zeros(block) else narrow if layer.is_narrow else step
        W = self._weights(block, PARAMETERS)
        return [
            Op(products.forward, block.rows, (*self._below(block), W, b[:, block.units], Z[block.rows, block.units]))
        ]

    def add_halves(self, number: int, rows: slice) -> list[Op]:
        return [Op(copies.add_half, rows, (self.layers[number].Z[rows], self.layers[number].delta[rows]))]

    def activate(self, number: int, rows: slice) -> list[Op]:
        layer = self.layers[number]
        activation = activation_op(layer.function, rows, layer.Z, layer.A)
        return [activation, *self._drop(number, rows, 0, layer.A[rows], layer.passed_on[rows])]

    def _drop(self, number: int, rows: slice, first_column: int, source: np.ndarray, target: np.ndarray) -> list[Op]:
        if self.layers[number].passed_on is self.layers[number].A:
            return []
        return [Op(dropout.drop, rows, (number, self.settings.depth, first_column, source, target))]

    def store(self, number: int, rows: slice) -> list[Op]:
        return [Op(copies.store_rows, rows, (self.layers[number].A[rows], self.layers[number].results))]

    def _cost_steps(self, rows: slice) -> CostSteps:
        last = self.layers[self.settings.depth]
        return CostSteps(self.workspace, step, Strips(1), rows, last.Z[rows], last.A[rows], self.workspace.Y[rows])

    def costs(self, rows: slice) -> list[Op]:
        return self._cost_steps(rows).costs()

    def mbp1(self, rows: slice) -> list[Op]:
        return self._cost_steps(rows).mbp1(self.layers[self.settings.depth].delta[rows]) + self._couple_outputs(rows)

    def _couple_outputs(self, rows: slice) -> list[Op]:
        last = self.layers[self.settings.depth]
        return [Op(softmax.finish_mbp1, rows, (last.A[rows], last.delta[rows]))] if last.function is SOFTMAX else []

    def deltas(self, output: int, rows: slice) -> list[Op]:
        """Make each layer's Δ the slope of one output, and not of the cost."""
        depth = self.settings.depth
        last = self.layers[depth]
        ops = [Op(jacobian.start, rows, (last.function, output, last.Z[rows], last.A[rows], last.delta[rows]))]
        ops += self._couple_outputs(rows)
        for layer in range(depth, 1, -1):
            ops += self.mbp2(self.whole(layer, rows))
        return ops

    def slopes(self, output: int, rows: slice) -> list[Op]:
        """Store one output's slope in each input. The batch's inputs are overwritten."""
        X, first, last = self.workspace.X[rows], self.layers[1], self.layers[self.settings.depth]
        ops = self.deltas(output, rows)
        ops.append(Op(step.mbp2, rows, (IDENTITY, first.delta[rows], first.W[PARAMETERS], X, X, X)))
        return [*ops, Op(jacobian.store, rows, (output, self.settings.sizes[-1], X, last.results))]

    def mbp2(self, block: Block) -> list[Op]:
        """From all the units of the block's layer to its inputs."""
        above, below, rows = self.layers[block.layer], self.layers[block.layer - 1], block.rows
        Z, A, delta = (matrix[rows, block.inputs] for matrix in (below.Z, below.A, below.delta))
        arguments = below.function, above.delta[rows], self._weights(block, PARAMETERS), Z, A, delta
        product = Op((narrow if above.is_narrow else step).mbp2, rows, arguments)
        return [product, *self._drop(block.layer - 1, rows, block.inputs.start, delta, delta)]

    def mbp3_and_4(self, block: Block, plane: int) -> list[Op]:
        """Add the block's gradient into a plane."""
        layer = self.layers[block.layer]
        if self._skips_zeros(block):
            mbp4: Callable[..., None] = sparse.mbp4_by_input if self.reading.sorts else sparse.mbp4
        else:
            mbp4 = narrow.mbp4 if layer.is_narrow else step.mbp4
        delta = layer.delta[block.rows, block.units]
        mbp3 = [] if block.inputs.start else [Op(step.mbp3, block.rows, (delta, self._biases(block, plane)))]
        ops = [*mbp3, Op(mbp4, block.rows, (*self._below(block), delta, self._weights(block, plane)))]
        if self.is_lazy(block.layer):
            ops.append(Op(lazy.mark_inputs, block.rows, (*self._below(block), self.workspace.marks[:, block.inputs])))
        return ops

    def add_groups(self, block: Block, group_rows: int, group_size: int, plane: int) -> list[Op]:
        """Add the block's gradient from each group of shards into a plane."""
        first, pitch = self.workspace.shape.planes, group_size * self.workspace.planes.shape[1]
        views = [(view(block, first), view(block, plane)) for view in (self._weights, self._biases)]
        return [Op(shards.add_groups, block.rows, (group_rows, pitch, *pair)) for pair in views if len(pair[0])]

    def is_lazy(self, layer: int) -> bool:
        return layer == 1 and self.workspace.shape.lazy

    def descend(self, block: Block, optimizer: Callable[..., None]) -> list[Op]:
        W, b = self._weights(block, PARAMETERS), self._biases(block, PARAMETERS)
        rule = self.workspace.rule
        if not self.is_lazy(block.layer):
            return [Op(optimizer, block.rows, (rule, W, b))]
        kernel, below = (lazy.adam, self._below(block)) if self._skips_zeros(block) else (lazy.adam_by_marks, ())
        weights = Op(kernel, block.rows, (*below, rule, self.workspace.marks[:, block.inputs], W))
        return [weights, Op(optimizer, block.rows, (rule, W[:0], b))]
