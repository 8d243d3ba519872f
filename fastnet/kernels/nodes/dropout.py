"""Dropout. Its mask is a hash of the position, so the backward pass draws it again, on any thread."""

from dataclasses import dataclass

from ..jit.declare import kernel
from ..jit.simd import if_less, lanes, uniform
from ..jit.types import Matrix
from ..job import Batch
from ..runtime.ops import Op
from .node import Block, Node


@dataclass(frozen=True, eq=False)
class Dropout(Node):
    """y = x ⊙ mask / (1 − rate), at the job's rate. `depth` is the network's number of layers."""

    depth: int

    def forward(self, on: Block) -> list[Op]:
        return [on.op(drop, self.layer + 1, self.depth, on.units.start, on.x, on.y)]

    def backward(self, on: Block) -> list[Op]:
        return [on.op(drop, self.layer + 1, self.depth, on.units.start, on.dy, on.dy)]


@kernel
def drop(batch: Batch, number: int, depth: int, first_column: int, source: Matrix, target: Matrix) -> None:
    """Each position has a random stream for each of the `depth` layers."""
    rate = batch.job.dropout
    for row in range(batch.rows):
        stream = batch.job.dropout_seed + (batch.position + row) * depth + number
        for j in range(0, source.columns, lanes()):
            target[row, j] = source[row, j] * if_less(uniform(stream, first_column + j), rate, 0.0, 1 / (1 - rate))
