"""A layer's activation function."""

from dataclasses import dataclass

from ..activations import IDENTITY, SOFTMAX, Activation
from ..runtime.ops import Op
from .node import Block, Node


@dataclass(frozen=True, eq=False)
class Activate(Node):
    """y = f(x). The output layer keeps its x, from which a cost may be computed."""

    function: Activation
    is_hidden: bool

    has_lanes = True

    @property
    def is_elementwise(self) -> bool:
        return self.function is not SOFTMAX

    def overwrites_x(self, goes_backward: bool) -> bool:
        return self.is_hidden and not (goes_backward and self.function.slope_uses_z)

    def forward(self, on: Block) -> list[Op]:
        return [on.op(on.kernels.activate if self.is_elementwise else on.kernels.softmax, self.function, on.x, on.y)]

    def backward(self, on: Block) -> list[Op]:
        if self.function is IDENTITY:
            return []
        return [on.op(on.kernels.times_slope, self.function, on.x, on.y, on.dy), *self.couple_columns(on)]

    def couple_columns(self, on: Block) -> list[Op]:
        """What is left of `backward` once dy has been multiplied by f′, as MBP1 does for the output layer."""
        return [] if self.is_elementwise else [on.op(on.kernels.finish_softmax, on.y, on.dy)]
