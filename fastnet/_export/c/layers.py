"""The layers of every chain in C: their parameters, their shapes and the code that runs them."""

from collections.abc import Iterator
from itertools import accumulate

from ..graph import Graph, Networks, dtype_of, parameter_count
from .activations import activations_code
from .source import DOUBLE, TYPES, Source, braces, lines_of

_LANE_BYTES = 32  # of the vectors that the loops are shaped for
_LAYER_BYTES = 20  # of a `net_layer`
_MOST_AT_ONCE = 64  # inputs that are scaled at a time, so that the stack does not grow with their number


class Layers:
    def __init__(self, graph: Graph) -> None:
        self._graph, self.dtype = graph, dtype_of(graph)
        self._layers = [layer for chain in graph.chains for layer in chain.layers]
        self.inputs, self.outputs = len(self._layers[0].weights), len(self._layers[-1].biases)
        # The length of every working array
        self.room = max(min(self.inputs, _MOST_AT_ONCE), *(len(layer.biases) for layer in self._layers))
        self.constant_bytes = parameter_count(graph) * self.dtype.itemsize + len(self._layers) * _LAYER_BYTES

    def code(self, source: Source) -> Iterator[str]:
        graph, lanes = self._graph, _LANE_BYTES // self.dtype.itemsize
        functions = list(dict.fromkeys(layer.function for layer in self._layers))
        yield source.fill(
            "types.c", real=TYPES[self.dtype], lanes=lanes, room=self.room, members=len(graph.chains),
            fast_fma="FP_FAST_FMA" if self.dtype == DOUBLE else "FP_FAST_FMAF",
            fma="fma" if self.dtype == DOUBLE else "fmaf",
        )  # fmt: skip
        arrays, shapes, start = [], [], 0
        for chain in graph.chains:
            for i, (W, b, function) in enumerate(chain.layers):
                takes_whole_rows = i > 0 or isinstance(graph, Networks)  # a table's features come one by one
                is_transposed = takes_whole_rows and len(b) < 2 * lanes <= len(W)
                arrays += [b, W.T if is_transposed else W]
                shapes.append(braces(start, *W.shape, functions.index(function), int(is_transposed)))
                start += b.size + W.size
        yield from source.array("net_real net_parameters", (line for each in arrays for line in lines_of(each)))
        yield from source.array("net_layer net_layers", shapes)
        firsts = accumulate((len(chain.layers) for chain in graph.chains), initial=0)
        yield from source.array("uint32_t net_first_layers", map(str, firsts))
        yield activations_code(source, functions, self.dtype, with_slopes=isinstance(graph, Networks))
        yield source.fill("layers.c")
