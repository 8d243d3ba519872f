"""A small network's passes over one block of rows, as ops of kernels/lanes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.activations import SOFTMAX
from ...kernels.lanes import rows as moves
from ...kernels.lanes import step
from ...kernels.row_costs import Strips
from ...kernels.rows import read
from ...kernels.rows.read import Table
from .. import heuristics, layout
from ..data.tables import Reader
from ..threads.program import Op
from .steps import CostSteps
from .workspace import PARAMETERS, Workspace

_READERS: dict[Any, Any] = {
    read.read_dense: moves.read_dense,
    read.read_csr: moves.read_csr,
    read.read_labels: moves.read_labels,
}


class BlockSteps:
    """One thread's buffers, and the ops on them. `rows` is the range that the ops claim."""

    def __init__(self, workspace: Workspace, rows: slice) -> None:
        self.workspace, self.layers, self.rows = workspace, workspace.layers, rows
        self.settings = settings = workspace.settings
        self.A = list(map(self._buffer, settings.sizes))
        self.Z = {
            number: self._buffer(settings.sizes[number]) if keeps_z else self.A[number]
            for number, layer in self.layers.items()
            for keeps_z in [number == settings.depth or layer.function.slope_uses_z]
        }
        self.Y = self._buffer(settings.outputs.target_width)
        self.delta = {number: self._buffer(settings.sizes[number]) for number in self.layers}

    def _buffer(self, units: int) -> np.ndarray:
        dtype = self.settings.dtype
        strip = heuristics.strip_rows(dtype)
        size = layout.round_up(self.rows.stop - self.rows.start, strip) * units
        return layout.zeros(size + step.ABREAST * layout.lanes(dtype), dtype)[:size].reshape(-1, units * strip)

    def _read(self, reader: Reader, table: Table, target: np.ndarray) -> Op:
        kernel, *items = reader
        return Op(_READERS[kernel], self.rows, (*items, table, target))

    def forward(self, read_inputs: Reader) -> list[Op]:
        ops = [self._read(read_inputs, self.workspace.inputs, self.A[0])]
        for number, layer in self.layers.items():
            f, Z, A = layer.function, self.Z[number], self.A[number]
            ops.append(Op(step.forward, self.rows, (self.A[number - 1], layer.W[PARAMETERS], layer.b[PARAMETERS], Z)))
            ops.append(Op(step.softmax if f is SOFTMAX else step.activate, self.rows, (f, Z, A)))
        return ops

    def store(self, number: int) -> list[Op]:
        return [Op(moves.store_rows, self.rows, (self.A[number], self.layers[number].results))]

    def read_targets(self, reader: Reader) -> list[Op]:
        return [self._read(reader, self.workspace.targets, self.Y)]

    def _cost_steps(self) -> CostSteps:
        strips = Strips(heuristics.strip_rows(self.settings.dtype))
        return CostSteps(self.workspace, step, strips, self.rows, self.Z[self.settings.depth], self.A[-1], self.Y)

    def costs(self) -> list[Op]:
        return self._cost_steps().costs()

    def backward(self, plane: int) -> list[Op]:
        """MBP1 to MBP4, into a shard's plane."""
        depth, rows = self.settings.depth, self.rows
        last, delta, ones = self.layers[depth].function, self.delta[depth], self._buffer(1)
        ones[:] = 1
        ops = self._cost_steps().mbp1(delta)
        ops += [Op(step.finish_mbp1, rows, (self.A[-1], delta))] if last is SOFTMAX else []
        for number in range(depth, 0, -1):
            layer, A = self.layers[number], self.A[number - 1]
            ops += [Op(step.mbp4, rows, (ones, delta, layer.b[plane])), Op(step.mbp4, rows, (A, delta, layer.W[plane]))]
            if number > 1:
                above, delta = delta, self.delta[number - 1]
                arguments = self.layers[number - 1].function, above, layer.W[PARAMETERS], self.Z[number - 1], A, delta
                ops.append(Op(step.mbp2, rows, arguments))
        return ops
