"""How a batch is cut into tasks, and the tasks are gathered into phases.

A sum is cut in half only where `heuristics` says so, from shapes and data alone. Every other cut hands whole sums
to tasks, so it may follow the number of threads and still give the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from itertools import product

from ...kernels.nodes import Dense
from ...kernels.nodes.node import ALL, Block
from .. import heuristics, layout
from ..threads.program import Phase, Task
from .lowering import Rows

_BLOCK_CYCLES = 500  # a product smaller than this is not shared
_FEWEST_ROWS = 8  # that pay for moving their activations to another core
_CHUNK_ROWS = 48  # the fewest that pay for reading a large layer's weights

Grid = list[tuple[slice, slice]]  # the rows and the columns of each task


class Cuts:
    def __init__(self, lowering: Rows, threads: int) -> None:
        self._lowering, self._settings, self._rows = lowering, lowering.settings, lowering.work.rows
        self.threads = threads
        self.by_rows: Grid = [
            (rows, ALL) for rows in layout.split(self._rows, min(threads, self._rows // _FEWEST_ROWS))
        ]
        self.phases: list[Phase] = []
        self._last: Grid | Hashable = None

    def add(self, tasks: list[Task], grid: Grid | None = None) -> None:
        """Add a phase of tasks. If they are on the last phase's grid, each extends its task there, with no barrier."""
        if self.threads == 1:
            tasks = [[op for task in tasks for op in task]]
        is_alone = len(tasks) == 1 and bool(self.phases) and len(self.phases[-1]) == 1
        if not (is_alone or (grid is not None and grid is self._last)):
            self.phases.append([[] for _ in tasks])
        for task, ops in zip(self.phases[-1], tasks, strict=True):
            task.extend(ops)
        self._last = grid

    def add_on(self, grid: Grid, ops_for: Callable[[slice, slice], Task]) -> None:
        self.add([ops_for(rows, columns) for rows, columns in grid], grid)

    def for_elementwise(self) -> Grid:
        """The grid for an elementwise node: the last phase's if it has one, which saves a barrier."""
        return self._last if isinstance(self._last, list) else self.by_rows

    def for_product(self, node: Dense, width: int, tasks: int) -> Grid:
        """Blocks of a product with the node's weights, whose result is so wide."""
        is_large = heuristics.is_large(self._settings, node.layer)
        chunks = min(tasks, max(1, self._rows // _CHUNK_ROWS)) if is_large else tasks
        while tasks % chunks:
            chunks -= 1
        columns = self._columns(width, tasks // chunks)
        rows = layout.split(self._rows, min(len(self.by_rows), tasks // len(columns)))
        return self.by_rows if len(columns) == 1 and len(rows) == len(self.by_rows) else list(product(rows, columns))

    def _columns(self, width: int, count: int) -> list[slice]:
        return layout.split(width, count, layout.line(self._settings.dtype))

    def input_ranges(self, node: Dense, count: int) -> list[slice]:
        bounds = self._lowering.work.reading.bounds
        if node.layer == 0 and bounds:
            return [slice(bounds[part.start], bounds[part.stop]) for part in layout.split(len(bounds) - 1, count)]
        return self._columns(node.inputs, count)

    def add_by_parameters(self, ops_for: Callable[[Block], Task]) -> None:
        """A phase for every block of the parameters that are trained. A block always goes to the same thread."""
        tasks: list[Task] = [[] for _ in range(self.threads)]
        for number, block in enumerate(self._parameter_blocks()):
            tasks[number % self.threads] += ops_for(block)
        if any(tasks):
            self.add([task for task in tasks if task])

    def _parameter_blocks(self) -> Iterator[Block]:
        lowering, work, rows = self._lowering, self._lowering.work, slice(0, self._rows)
        for position, node in enumerate(lowering.nodes):
            if node.layer in work.frozen or not node.parameter_names:
                continue
            if not isinstance(node, Dense):
                yield Block(lowering, position, rows)
                continue
            cycles = heuristics.product_cycles(self._settings, node.layer, self._rows, work.reading.share)
            count = max(1, min(self.threads, int(cycles // _BLOCK_CYCLES)))
            input_ranges = self.input_ranges(node, count)
            strips = 1 if work.lazy and node.layer == 0 else count // len(input_ranges)  # a mark stands for a whole row
            for inputs, units in product(input_ranges, self._columns(node.width, strips)):
                yield Block(lowering, position, rows, inputs, units)
