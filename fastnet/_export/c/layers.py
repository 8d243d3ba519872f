"""The nodes of every chain in C: their parameters, their table and the code that runs them."""

from collections.abc import Iterator
from itertools import accumulate, count

import numpy as np

from ...kernels.nodes import Add, Branch, Dense, Node
from ..graph import Chain, Graph, Networks, dtype_of, parameter_count
from .activations import Formulas
from .cases import Case, case_of, switch_body
from .source import DOUBLE, TYPES, Source, braces, lines_of

_LANE_BYTES = 32  # of the vectors that the loops are shaped for
_NODE_BYTES = 24  # of a `net_node`
_MOST_AT_ONCE = 64  # inputs that are scaled at a time, so that the stack does not grow with their number
_DENSE, _TRANSPOSED, _FIRST_CASE = range(3)  # a `net_node`'s kind


class Layers:
    """`room`, `aside` and `kept` are the lengths of the arrays that templates/types.c describes."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.dtype = graph, dtype_of(graph)
        self._lanes, self._formulas = _LANE_BYTES // self.dtype.itemsize, Formulas(self.dtype)
        self.inputs, *_, self.outputs = graph.chains[0].sizes
        nodes = [node for chain in graph.chains for node, _ in chain.steps]
        self.room = max(min(self.inputs, _MOST_AT_ONCE), *(node.width for node in nodes))
        self.constant_bytes = parameter_count(graph) * self.dtype.itemsize + len(nodes) * _NODE_BYTES
        self.aside = self.kept = self._start = 0
        self._arrays: list[np.ndarray] = []
        self._rows: list[str] = []
        self._cases: dict[str, tuple[int, Case]] = {}  # with their kinds, by name
        for chain in graph.chains:
            self._add(chain)

    def _add(self, chain: Chain) -> None:
        places, kept, has_begun = _places_aside(chain), 0, False
        for node, arrays in chain.steps:
            if type(node) is Dense:
                (W, b), inputs, length, has_begun = arrays, node.inputs, 0, True
                takes_whole_rows = node.layer > 0 or isinstance(self._graph, Networks)  # a table's come one by one
                is_narrow = takes_whole_rows and node.width < 2 * self._lanes <= inputs
                kind, arrays = (_TRANSPOSED, [b, W.T]) if is_narrow else (_DENSE, [b, W])
            else:
                case = case_of(node, self._formulas)
                if not (has_begun or isinstance(node, Branch)):  # the first product takes its inputs in parts
                    raise TypeError(f"a {type(node).__name__} node before the first product cannot be written in C")
                kind, _ = self._cases.setdefault(case.name, (_FIRST_CASE + len(self._cases), case))
                inputs, length = node.width, case.kept
            self._rows.append(braces(kind, inputs, node.width, self._start, places.get(node, 0), kept))
            self._arrays += arrays
            self._start += sum(array.size for array in arrays)
            kept += length
        self.kept = max(self.kept, kept)
        self.aside = max([self.aside, *(place + node.width for node, place in places.items())])

    def switch(self, source: Source, direction: str) -> str:
        """`net_apply_forward` or `net_apply_backward`."""
        cases = source.renamed(switch_body(self._cases.values(), direction))
        return source.fill("switch.c", direction=direction, cases=cases)

    def code(self, source: Source) -> Iterator[str]:
        chains = self._graph.chains
        yield source.fill(
            "types.c", real=TYPES[self.dtype], lanes=self._lanes, room=self.room, aside=self.aside, members=len(chains),
            fast_fma="FP_FAST_FMA" if self.dtype == DOUBLE else "FP_FAST_FMAF", f="" if self.dtype == DOUBLE else "f",
        )  # fmt: skip
        numbers = (line for each in self._arrays for line in lines_of(each))
        yield from source.array("net_real NET_CACHE_ALIGNED net_parameters", numbers)
        yield from source.array("net_node net_nodes", self._rows)
        firsts = accumulate((len(chain.steps) for chain in chains), initial=0)
        yield from source.array("uint32_t net_first_nodes", map(str, firsts))
        yield self._formulas.helpers(source)
        yield from (source.fill(case.template) for _, case in self._cases.values() if case.template)
        yield self.switch(source, "forward")
        yield source.fill("layers.c")


def _places_aside(chain: Chain) -> dict[Node, int]:
    """Where the two ends of each skip have its numbers. A skip that has ended leaves its place to a later one."""
    ends = [node for node, _ in chain.steps if isinstance(node, Branch | Add)]
    width = max((node.width for node in ends), default=0)
    places: dict[Node, int] = {}
    open_skips: dict[tuple[int, int], int] = {}
    for node in ends:
        if isinstance(node, Branch):
            taken = set(open_skips.values())
            places[node] = open_skips[node.skip] = next(place for place in count(0, width) if place not in taken)
        else:
            places[node] = open_skips.pop(node.skip)
    return places
