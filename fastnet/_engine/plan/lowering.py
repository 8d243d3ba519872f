"""Lowerings: the buffers and the kernels that a model's nodes make their ops from."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from ..._cached import cached_property
from ...kernels import copies, jacobian, nodes, softmax, step
from ...kernels.jit.types import Matrix
from ...kernels.lanes import rows as lanes_rows
from ...kernels.lanes import step as lanes_step
from ...kernels.nodes import Branch, Dense, Node
from ...kernels.nodes.node import ALL, Block, Kernels
from ...kernels.products import bfloat16, narrow, sparse
from ...kernels.rows import nonzeros, read
from ...kernels.runtime.ops import Op
from ...kernels.serving import products as serving
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples
from ..data.tables import Reader
from ..heuristics import Reading
from .planes import GRADIENT, PARAMETERS, Planes
from .workspace import Workspace

ROWS = Kernels(
    step.forward, step.activate, softmax.activate, step.costs, step.mbp1, softmax.finish_mbp1,
    step.mbp2, step.times_slope, step.mbp3, step.mbp4, copies.store_rows,
)  # fmt: skip
_LANES = Kernels(
    lanes_step.forward, lanes_step.activate, lanes_step.softmax, lanes_step.costs, lanes_step.mbp1,
    lanes_step.finish_mbp1, lanes_step.mbp2, lanes_step.times_slope, lanes_step.mbp3, lanes_step.mbp4,
    lanes_rows.store_rows,
)  # fmt: skip


class Work(NamedTuple):
    """What is to be done with each batch of up to so many `rows`."""

    rows: int
    reading: Reading = Reading()
    read_inputs: Reader = ()
    read_targets: Reader = ()
    with_costs: bool = False
    in_lanes: bool = False
    in_place: bool = False  # whether to read the caller's own parameters
    dropout: bool = False
    frozen: frozenset[int] = frozenset()  # the layers that get no gradient
    gradient: int = GRADIENT  # the plane that MBP3 and MBP4 add into. For plain SGD, that of the parameters.
    clips: bool = False
    optimizer: Callable[..., None] | None = None  # the kernel that then uses the gradient up
    lazy: bool = False
    bfloat16: bool = False  # whether products may round their factors

    def on(self, examples: Examples, with_costs: bool = False) -> Work:
        """The same work, reading these examples."""
        return Work(self.rows, examples.reading, examples.read_inputs, examples.read_targets, with_costs, *self[5:])


class Rows:
    """A padded row of each matrix for each example, and a padded copy of the parameters. Buffers come on demand."""

    kernels = ROWS
    strip_rows = 1  # how many examples share a row of a matrix

    def __init__(self, workspace: Workspace, work: Work, goes_backward: bool = False) -> None:
        self.workspace, self.work, self.settings = workspace, work, workspace.settings
        self._goes_backward, settings = goes_backward, workspace.settings
        self.nodes = nodes.build(settings.sizes, settings.functions, settings.layer_norm, settings.skips, work.dropout)
        self._buffers: dict[Hashable, Any] = {}

    def but(self, **changes: Any) -> Rows:
        """The same buffers, with other attributes."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    @cached_property
    def planes(self) -> Planes:
        return self.workspace.planes

    @cached_property
    def gradient(self) -> tuple[Planes, int]:
        return self.planes, self.work.gradient

    def parameters(self, block: Block) -> list[Any]:
        return self.planes.of(block.node, PARAMETERS, block.inputs, block.units)

    def gradients(self, block: Block) -> list[Any]:
        planes, plane = self.gradient
        return planes.of(block.node, plane, block.inputs, block.units)

    def kernels_for(self, node: Node) -> Kernels:
        reading = self.work.reading
        if node.layer == 0 and reading.bounds:
            return self.kernels._replace(
                forward=sparse.forward, mbp4=sparse.mbp4_by_input if reading.sorts else sparse.mbp4
            )
        if node.layer in self.planes.transposed:
            return self.kernels._replace(forward=narrow.forward, mbp4=narrow.mbp4)
        if self.work.bfloat16 and heuristics.gains_from_bfloat16(self.settings, node.layer):
            return self.kernels._replace(forward=bfloat16.forward, mbp2=bfloat16.mbp2, mbp4=bfloat16.mbp4)
        return self.kernels

    # Buffers

    def value(self, position: int) -> np.ndarray:
        """The output of a node, or at −1 the inputs."""
        if position >= 0 and self.nodes[position].overwrites_x(self._goes_backward):
            return self.value(position - 1)
        return self.buffer(position, self._width(position), is_slope=False)

    def slope(self, position: int) -> np.ndarray:
        """The slope of the cost in that `value`."""
        if position + 1 < len(self.nodes) and self.nodes[position + 1].overwrites_dy:
            return self.slope(position + 1)
        return self.buffer(position, self._width(position), is_slope=True)

    def _width(self, position: int) -> int:
        return self.nodes[position].width if position >= 0 else self.settings.sizes[0]

    def buffer(self, key: Hashable, width: int, is_slope: bool) -> np.ndarray:
        if (key, is_slope) not in self._buffers:
            self._buffers[key, is_slope] = self._allocate(width, is_slope)
            self.workspace.buffer_bytes += self.work.rows * width * self.settings.dtype.itemsize
        return self._buffers[key, is_slope]

    def _allocate(self, width: int, is_slope: bool) -> np.ndarray:
        return layout.matrix(self.work.rows, width, self.settings.dtype)

    def cut(self, matrix: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        return matrix[rows, columns]

    # The caller's rows

    def first_operand(self, inputs: slice) -> tuple[Any, ...]:
        """The arguments that give the first product some of its inputs, or none if it takes their padded copy."""
        reading = self.work.reading
        if not reading.bounds:
            return ()
        slices = map(reading.bounds.index, inputs.indices(self.settings.sizes[0])[:2])
        return reading.encoding, self.workspace.nonzeros if reading.is_stored else self._batch_nonzeros(), *slices

    def _batch_nonzeros(self) -> nonzeros.Nonzeros:
        if "nonzeros" not in self._buffers:
            values = self.buffer("nonzeros", self.settings.sizes[0], is_slope=False)
            stride = values.strides[0] // values.itemsize
            columns, starts = layout.zeros(len(values) * stride, np.int32), np.arange(len(values)) * np.int64(stride)
            self._buffers["nonzeros"] = tables.empty_nonzeros(self.work.reading.bounds, values, columns, starts)
        return self._buffers["nonzeros"]

    @property
    def copies_inputs(self) -> bool:
        """Whether any node takes a padded copy of the inputs."""
        return isinstance(self.nodes[0], Branch) or not self.first_operand(ALL)

    def prepare(self, rows: slice) -> list[Op]:
        """The ops that make the `first_operand` ready for some rows."""
        if not self.work.reading.bounds or self.work.reading.is_stored:
            return []
        _, items = self.work.read_inputs
        return [Op(nonzeros.compress_rows, rows, (items, self.workspace.inputs, self._batch_nonzeros()))]

    def read(self, reader: Reader, table: read.Table, rows: slice, first_column: int, target: np.ndarray) -> Op:
        kernel, *items = reader
        return Op(kernel, rows, (*items, table, first_column, target))


class Lanes(Rows):
    """For a small network: one block of rows, with a vector's lanes across them. See kernels/lanes."""

    kernels = _LANES

    def __init__(self, workspace: Workspace, work: Work, goes_backward: bool = False) -> None:
        super().__init__(workspace, work, goes_backward)
        self.strip_rows = heuristics.strip_rows(self.settings.dtype)

    def kernels_for(self, node: Node) -> Kernels:
        return self.kernels

    def _allocate(self, width: int, is_slope: bool) -> np.ndarray:
        dtype, size = self.settings.dtype, layout.round_up(self.work.rows, self.strip_rows) * width
        padded = layout.zeros(size + lanes_step.ABREAST * layout.lanes(dtype), dtype)
        return padded[:size].reshape(-1, width * self.strip_rows)

    def cut(self, matrix: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        return matrix

    def read(self, reader: Reader, table: read.Table, rows: slice, first_column: int, target: np.ndarray) -> Op:
        kernel, *items = reader
        return super().read((getattr(lanes_rows, kernel.__name__), *items), table, rows, first_column, target)


class InPlace(Rows):
    """For prediction from the caller's own weights and, where they need no conversion, the caller's own rows."""

    def __init__(self, workspace: Workspace, work: Work) -> None:
        super().__init__(workspace, work)
        forward = serving.forward_rows if work.rows <= serving.FEW_ROWS else serving.forward_tiles
        self.kernels = ROWS._replace(forward=forward, activate=serving.activate)
        self._is_sparse, dtype = work.read_inputs == (read.read_csr,), self.settings.dtype
        self._rows_in_place: Matrix | None = None
        if work.read_inputs == (read.read_dense, read.Items(dtype)):
            self._rows_in_place = Matrix(dtype, columns=self.settings.sizes[0])

    def kernels_for(self, node: Node) -> Kernels:
        is_sparse = node.layer == 0 and self._is_sparse
        return self.kernels._replace(forward=serving.forward_sparse) if is_sparse else self.kernels

    def _allocate(self, width: int, is_slope: bool) -> np.ndarray:
        return layout.matrix(self.work.rows + lanes_step.ABREAST, width, self.settings.dtype)

    def _callers(self, node: Node) -> list[Matrix]:
        return [self.workspace.callers_arrays[name, node.layer] for name in node.parameter_names]

    def _padded(self, node: Node) -> list[np.ndarray]:
        return [self.buffer((name, node.layer), node.width, False)[:1] for name in node.parameter_names]

    def parameters(self, block: Block) -> list[Any]:
        return self._callers(block.node) if isinstance(block.node, Dense) else self._padded(block.node)

    def first_operand(self, inputs: slice) -> tuple[Any, ...]:
        return (self.workspace.inputs,) if self._is_sparse else (self._rows_in_place,) if self._rows_in_place else ()

    def prepare(self, rows: slice) -> list[Op]:
        ops = [Op(read.aim, rows, (self.workspace.inputs, self._rows_in_place))] if self._rows_in_place else []
        for node in self.nodes:
            if not isinstance(node, Dense):
                ops += [
                    Op(serving.pad, rows, pair) for pair in zip(self._callers(node), self._padded(node), strict=True)
                ]
        return ops


class OneRow(Rows):
    """For one example. Its slopes have a row for each of many units, and its values then stand for all those rows."""

    kernels = ROWS._replace(times_slope=jacobian.times_slope)

    def cut(self, matrix: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        return (matrix if len(matrix) >= rows.stop else np.broadcast_to(matrix, (rows.stop, matrix.size)))[
            rows, columns
        ]
