"""A network or an ensemble in C: `predict` and `jacobian`."""

from collections.abc import Iterator

import numpy as np

from ..._model.scaling import Scaling
from ...kernels.nodes import Dense
from ..graph import Chain, Networks
from .layers import Layers
from .source import DOUBLE, TYPES, Code, Source, braces

# The stack beside the working arrays, as GCC's -fstack-usage shows: a fixed part, and numbers that leave the registers.
_FRAME_BYTES, _SPILLED = 384, 96


def networks_code(source: Source, graph: Networks) -> Code:
    layers = Layers(graph)
    scalings = [chain.scaling for chain in graph.chains if chain.scaling]
    scales_inputs = any(scaling.changes_inputs for scaling in scalings)
    scales_outputs = any(scaling.changes_outputs for scaling in scalings)
    types = {"input": TYPES[graph.input_dtype], "output": TYPES[graph.output_dtype], "real": TYPES[layers.dtype]}

    def definitions() -> Iterator[str]:
        yield from layers.code(source)
        if scales_inputs or scales_outputs:
            yield source.fill("scaling.c")
        for side, is_scaled in ("input", scales_inputs), ("output", scales_outputs):
            if is_scaled:
                yield from source.array(f"net_unit net_{side}_units", _units(graph.chains, side, layers))
        yield layers.switch(source, "backward")
        yield source.fill(
            "networks.c", **types, kept=layers.kept, mixes_outputs=int(any(map(_mixes_outputs, graph.chains))),
            scales_inputs=int(scales_inputs), scales_outputs=int(scales_outputs),
        )  # fmt: skip

    declarations = source.fill("networks.h", **types, inputs=layers.inputs, outputs=layers.outputs)
    reals = 2 * layers.room + 2 * layers.aside + layers.kept + _SPILLED
    stack_bytes = reals * layers.dtype.itemsize + layers.outputs * DOUBLE.itemsize
    scaled = len(graph.chains) * (scales_inputs * layers.inputs + scales_outputs * layers.outputs)
    constant_bytes = layers.constant_bytes + scaled * 2 * DOUBLE.itemsize
    return Code(declarations, definitions(), constant_bytes, stack_bytes + _FRAME_BYTES)


def _mixes_outputs(chain: Chain) -> bool:
    """Whether an output depends on more than one column of the last product."""
    return not isinstance(next(node for node, _ in reversed(chain.steps) if not node.is_elementwise), Dense)


def _units(chains: list[Chain], side: str, layers: Layers) -> Iterator[str]:
    """Each chain's shift and factor for each input, or for each output."""
    none = Scaling(np.zeros(layers.inputs), np.ones(layers.inputs), np.zeros(layers.outputs), np.ones(layers.outputs))
    for chain in chains:
        yield from map(braces, *(getattr(chain.scaling or none, f"{side}_{part}") for part in ("shift", "factor")))
