"""A skip connection: a `Branch` sets one layer's input aside, and an `Add` adds it to a later layer's output.

Slopes take the same way backwards, so there the two change places.
"""

from dataclasses import dataclass

import numpy as np

from ..jit.declare import kernel
from ..jit.simd import lanes
from ..jit.types import Matrix
from ..job import Batch
from ..runtime.ops import Op
from .node import Block, Node


@dataclass(frozen=True, eq=False)
class _End(Node):
    skip: tuple[int, int]  # its first and last layers

    def _set_aside(self, on: Block, source: np.ndarray, is_slope: bool) -> list[Op]:
        return [on.op(copy, source, on.kept(self.skip, self.width, is_slope)[:, on.units])]

    def _add_back(self, on: Block, source: np.ndarray, total: np.ndarray, is_slope: bool) -> list[Op]:
        return [on.op(add, source, on.kept(self.skip, self.width, is_slope)[:, on.units], total)]


class Branch(_End):
    """y = x, which is also kept for the skip's `Add`."""

    def overwrites_x(self, goes_backward: bool) -> bool:
        return True

    def forward(self, on: Block) -> list[Op]:
        return self._set_aside(on, on.x, is_slope=False)

    def backward(self, on: Block) -> list[Op]:
        return self._add_back(on, on.dy, on.dy, is_slope=True)

    def tangent(self, on: Block) -> list[Op]:
        return self._set_aside(on, on.dy, is_slope=True)


class Add(_End):
    """y = x + what the skip's `Branch` has kept."""

    def forward(self, on: Block) -> list[Op]:
        return self._add_back(on, on.x, on.y, is_slope=False)

    def backward(self, on: Block) -> list[Op]:
        return self._set_aside(on, on.dy, is_slope=True)

    def tangent(self, on: Block) -> list[Op]:
        return self._add_back(on, on.dy, on.dy, is_slope=True)


@kernel
def copy(batch: Batch, source: Matrix, target: Matrix) -> None:
    for row in range(batch.rows):
        for j in range(0, source.columns, lanes()):
            target[row, j] = source[row, j]


@kernel
def add(batch: Batch, first: Matrix, second: Matrix, total: Matrix) -> None:
    for row in range(batch.rows):
        for j in range(0, first.columns, lanes()):
            total[row, j] = first[row, j] + second[row, j]
