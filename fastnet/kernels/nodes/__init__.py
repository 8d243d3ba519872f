"""A model is a list of nodes. Each kind of node has a module, which says what it computes, forwards and backwards."""

from collections.abc import Collection, Sequence

from ..activations import Activation
from .activate import Activate
from .dense import Dense
from .dropout import Dropout
from .layer_norm import LayerNorm
from .node import Node
from .skip import Add, Branch

__all__ = ["PARAMETER_LISTS", "Activate", "Add", "Branch", "Dense", "Dropout", "LayerNorm", "Node", "build"]

# A network has a list under each of these names, with an item for each layer.
PARAMETER_LISTS = (*Dense.parameter_names, *LayerNorm.parameter_names)


def build(
    sizes: Sequence[int],
    functions: Sequence[Activation],
    normed: Collection[int],
    skips: Collection[tuple[int, int]],
    dropout: bool,
) -> tuple[Node, ...]:
    """The nodes of a network with these layer widths, in the order of the forward pass."""
    nodes: list[Node] = []
    for layer, function in enumerate(functions):
        inputs, units, is_hidden = sizes[layer], sizes[layer + 1], layer < len(functions) - 1
        nodes += [Branch(layer, inputs, skip) for skip in skips if skip[0] == layer]
        nodes.append(Dense(layer, units, inputs))
        if layer in normed:
            nodes.append(LayerNorm(layer, units))
        nodes.append(Activate(layer, units, function, is_hidden))
        if dropout and is_hidden:
            nodes.append(Dropout(layer, units, len(functions)))
        nodes += [Add(layer, units, skip) for skip in skips if skip[1] == layer]
    return tuple(nodes)
