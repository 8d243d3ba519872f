"""What every node declares, and what it is given to make its ops from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..runtime.ops import Op

Kernel = Callable[..., None]
ALL = slice(0, None)


class Kernels(NamedTuple):
    """The kernels of ../step.py and ../softmax.py, or those that do their work on another layout of the numbers."""

    forward: Kernel
    activate: Kernel
    softmax: Kernel
    costs: Kernel
    mbp1: Kernel
    finish_softmax: Kernel
    mbp2: Kernel
    times_slope: Kernel
    mbp3: Kernel
    mbp4: Kernel
    store_rows: Kernel  # of ../copies.py


class Block(NamedTuple):
    """The node at a `position`, with its matrices cut to the rows and the columns that one task works on.

    x is the node's input and y its output. dx and dy are the slopes of the cost in them. A range of columns starts on a
    vector, or on a slice of the nonzeros.
    """

    lowering: Any  # of fastnet/_engine/plan/lowering.py, which has the buffers
    position: int
    rows: slice
    inputs: slice = ALL  # the columns of x
    units: slice = ALL  # the columns of y

    @property
    def node(self) -> "Node":
        return self.lowering.nodes[self.position]

    @property
    def kernels(self) -> Kernels:
        return self.lowering.kernels_for(self.node)

    @property
    def x(self) -> np.ndarray:
        return self.lowering.cut(self.lowering.value(self.position - 1), self.rows, self.inputs)

    @property
    def y(self) -> np.ndarray:
        return self.lowering.cut(self.lowering.value(self.position), self.rows, self.units)

    @property
    def dx(self) -> np.ndarray:
        return self.lowering.cut(self.lowering.slope(self.position - 1), self.rows, self.inputs)

    @property
    def dy(self) -> np.ndarray:
        return self.lowering.cut(self.lowering.slope(self.position), self.rows, self.units)

    @property
    def operand(self) -> tuple[Any, ...]:
        """The arguments that give a product its inputs: x, or the nonzeros of a first layer that skips zeros."""
        return (self.node.layer == 0 and self.lowering.first_operand(self.inputs)) or (self.x,)

    @property
    def parameters(self) -> list[Any]:
        """A matrix for each of the node's parameters. A vector is one row."""
        return self.lowering.parameters(self)

    @property
    def gradients(self) -> list[Any]:
        """The matrices that the parameters' gradients are added to."""
        return self.lowering.gradients(self)

    @property
    def zeros(self) -> np.ndarray:
        """One row, as wide as any layer."""
        return self.lowering.workspace.zeros[None]

    def kept(self, key: Hashable, width: int, is_slope: bool = False) -> np.ndarray:
        """A matrix that lasts through both passes. Nodes that ask with the same key share it."""
        return self.lowering.cut(self.lowering.buffer(key, width, is_slope), self.rows, ALL)

    def op(self, kernel: Kernel, *arguments: Any) -> Op:
        """A call of the kernel on the block's rows."""
        return Op(kernel, self.rows, arguments)


@dataclass(frozen=True, eq=False)
class Node:
    """One operation of a network, whose output has `width` columns. `layer` counts as in `Network.weights`."""

    layer: int
    width: int

    parameter_names: ClassVar[tuple[str, ...]] = ()  # the lists of a network that hold its parameters
    starts: ClassVar[tuple[float, ...]] = ()  # their values in a new network, unless they are drawn
    has_lanes: ClassVar[bool] = False  # whether its ops also work on the layout of ../lanes

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """The shape of each parameter. Weight decay applies to matrices, and never to vectors."""
        return ((self.width,),) * len(self.parameter_names)

    @property
    def is_elementwise(self) -> bool:
        """Whether each column depends only on itself, so that the node can follow any cut of the one before."""
        return True

    @property
    def overwrites_dy(self) -> bool:
        """Whether dx and dy are one matrix."""
        return True

    def overwrites_x(self, goes_backward: bool) -> bool:
        """Whether y and x are one matrix, in a plan that has a backward pass or in one that has none."""
        return False

    def forward(self, on: Block) -> list[Op]:
        """The ops that make y from x."""
        raise NotImplementedError

    def backward(self, on: Block) -> list[Op]:
        """The ops that make dx from dy."""
        raise NotImplementedError

    def tangent(self, on: Block) -> list[Op]:
        """The ops that make a change dy from a change dx. A node whose Jacobian is symmetric needs none of its own."""
        return self.backward(on)

    def gradient(self, on: Block) -> list[Op]:
        """The ops that add to the parameters' gradients, from dy."""
        return []

    def slope_factors(self, x: Any, dy: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        """Each row's slopes in the parameters, for least squares, as pairs `(inputs, deltas)`.

        A pair stands for weights with the slopes `inputs[i] * deltas[j]`, followed by biases with the slopes `deltas`.
        x is (rows, inputs) as the forward pass left it, and dy is (outputs, rows, width) or its diagonal.
        """
        return []
