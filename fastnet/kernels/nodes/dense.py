"""The product with a layer's weights, and the sum with its biases."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.ops import Op
from .node import Block, Node


@dataclass(frozen=True, eq=False)
class Dense(Node):
    """y = x W + b. A block may have only some of the inputs. The one that has the first also has the biases."""

    inputs: int

    parameter_names = "weights", "biases"
    has_lanes = True
    is_elementwise = overwrites_dy = False

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        return (self.inputs, self.width), (self.width,)

    def forward(self, on: Block) -> list[Op]:
        """The sum over later inputs goes to dy, which is not yet in use, and the plan adds it to y."""
        W, b = on.parameters
        start, total = (on.zeros, on.dy) if on.inputs.start else (b, on.y)
        return [on.op(on.kernels.forward, *on.operand, W, start, total)]

    def backward(self, on: Block) -> list[Op]:
        return [on.op(on.kernels.mbp2, on.dy, on.parameters[0], on.dx)]

    def tangent(self, on: Block) -> list[Op]:
        return [on.op(on.kernels.forward, on.dx, on.parameters[0], on.zeros, on.dy)]

    def gradient(self, on: Block) -> list[Op]:
        nabla_W, nabla_b = on.gradients
        mbp4 = on.op(on.kernels.mbp4, *on.operand, on.dy, nabla_W)
        return [mbp4] if on.inputs.start else [on.op(on.kernels.mbp3, on.dy, nabla_b), mbp4]

    def slope_factors(self, x: Any, dy: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        return [(x, dy)]
