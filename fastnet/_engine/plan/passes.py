"""The forward pass and the backward pass, each described once, for any lowering and any number of threads."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from ...kernels import copies, row_costs
from ...kernels.activations import IDENTITY
from ...kernels.nodes import Activate, Dense, Node
from ...kernels.nodes.node import ALL, Block
from ...kernels.row_costs import GIVEN_SLOPES, RowCost, Strips
from ...kernels.rows import nonzeros
from ...kernels.runtime.ops import Op
from .. import heuristics, layout
from .cuts import Cuts
from .lowering import Rows


class Passes:
    """Each method adds a stage's ops to `cuts.phases`."""

    def __init__(self, lowering: Rows, threads: int = 1) -> None:
        self.lowering, self.cuts = lowering, Cuts(lowering, threads)
        self.nodes, self.last = lowering.nodes, len(lowering.nodes) - 1
        self.workspace, self.work, self.settings = lowering.workspace, lowering.work, lowering.settings

    @property
    def ops(self) -> list[Op]:
        """All of them, for one thread."""
        return [op for phase in self.cuts.phases for task in phase for op in task]

    def at(self, position: int, ops_for: Callable[[Block], list[Op]], is_elementwise: bool = False) -> None:
        """Add ops on the node at a position, with whole rows for each task unless they are elementwise."""
        grid = self.cuts.for_elementwise() if is_elementwise else self.cuts.by_rows
        self.cuts.add_on(grid, lambda rows, columns: ops_for(Block(self.lowering, position, rows, columns, columns)))

    # Forwards

    def check_inputs(self) -> None:
        """It is a fault if a dense row is not finite."""
        _, *items = self.work.read_inputs
        arguments = *items, self.workspace.inputs, nonzeros.Counts(self.settings.dtype)
        self.at(0, lambda on: [on.op(nonzeros.check_rows, *arguments)] if items else [])

    def forward(self, may_halve: bool = False) -> None:
        """Take the inputs through every node. With `may_halve`, large products are summed in two halves."""
        for position, node in enumerate(self.nodes):
            if isinstance(node, Dense):
                in_halves = may_halve and heuristics.sums_half_inputs(self.settings, node.layer, self.work.rows)
                self._product(position, node, in_halves)
            else:
                if position == 0:
                    self.at(0, self._read_inputs)
                self.at(position, node.forward, node.is_elementwise)

    def _read_inputs(self, on: Block) -> list[Op]:
        lowering = self.lowering
        ops = lowering.prepare(on.rows)
        if lowering.copies_inputs and self.work.read_inputs:  # else they are there already
            ops.append(lowering.read(self.work.read_inputs, self.workspace.inputs, on.rows, on.inputs.start, on.x))
        return ops

    def _product(self, position: int, node: Dense, in_halves: bool) -> None:
        halves = self.cuts.input_ranges(node, 2) if in_halves else [ALL]
        grid = self.cuts.for_product(node, node.width, max(1, self.cuts.threads // len(halves)))
        blocks = [Block(self.lowering, position, rows, inputs, units) for inputs in halves for rows, units in grid]
        tasks = list(map(node.forward, blocks))
        if position == 0 and self.lowering.copies_inputs and not any(units.start for _, units in grid):
            tasks = [self._read_inputs(block) + task for block, task in zip(blocks, tasks, strict=True)]  # what it uses
        elif position == 0 and not self.work.reading.is_stored:
            self.at(0, self._read_inputs)
        self.cuts.add(tasks, grid if len(halves) == 1 else None)
        if len(halves) == 2:
            self.at(position, lambda on: [on.op(copies.add_half, on.y, on.dy)])

    def store(self, position: int, key: Hashable) -> None:
        """Copy a node's output to the workspace's `results[key]`."""
        self.at(position, lambda on: [on.op(on.kernels.store_rows, on.y, self.workspace.results[key])])

    def store_layer(self, layer: int) -> None:
        """Copy a layer's output to the workspace's `results[layer]`."""
        self.store(max(position for position, node in enumerate(self.nodes) if node.layer == layer), layer)

    # The cost

    def read_targets(self) -> None:
        reader, table = self.work.read_targets, self.workspace.targets
        self.at(self.last, lambda on: [self.lowering.read(reader, table, on.rows, 0, self._cost_matrices(on)[2])])

    def _cost_matrices(self, on: Block) -> tuple[Any, ...]:
        """Z, A and Y."""
        Z = on.x if isinstance(on.node, Activate) else on.y
        return Z, on.y, on.kept("targets", self.settings.outputs.target_width)

    def costs(self, parameters: Any = None) -> None:
        """Each row's cost goes to the job's `losses`. The cost's `parameters` are by default the workspace's."""
        parameters = self.workspace.cost_parameters if parameters is None else parameters
        cost, workspace = self.settings.outputs.cost, self.workspace

        def ops_for(on: Block) -> list[Op]:
            Z, A, Y = self._cost_matrices(on)
            if isinstance(cost, RowCost):
                return [on.op(row_costs.costs, cost, Strips(self.lowering.strip_rows), A, Y, workspace.failure)]
            return [on.op(on.kernels.costs, cost, Z, A, Y, parameters)]

        self.at(self.last, ops_for)

    def seed_from_cost(self) -> int:
        """MBP1, which also takes Δ back through a last activation. Returns the position for `backward` to start at."""
        outputs, workspace, last = self.settings.outputs, self.workspace, self.nodes[-1]

        def ops_for(on: Block) -> list[Op]:
            cost, (Z, A, Y), ops = outputs.cost, self._cost_matrices(on), []
            if isinstance(cost, RowCost):
                ops = [on.op(row_costs.slopes, cost, Strips(self.lowering.strip_rows), A, Y, workspace.failure, on.dy)]
                cost, Y = GIVEN_SLOPES, on.dy
            function = IDENTITY if cost.output else outputs.activation  # such a cost's slope has the activation's in it
            ops.append(on.op(on.kernels.mbp1, cost, function, Z, A, Y, workspace.cost_parameters, on.dy))
            return ops + (last.couple_columns(on) if isinstance(last, Activate) else [])

        self.at(self.last, ops_for)
        return self.last - isinstance(last, Activate)

    # Backwards

    def _is_trained(self, node: Node) -> bool:
        return bool(node.parameter_names) and node.layer not in self.work.frozen

    def backward(self, start: int, to_inputs: bool = False, with_gradients: bool = False) -> None:
        """Take Δ from the node at `start` down to the lowest that is trained, or else `to_inputs`.

        `with_gradients`, each node's gradient is summed on the way, while its matrices are in the cache.
        """
        if to_inputs:  # MBP2 starts from a row of zeros as wide as its result
            self.workspace.job.set(zeros=layout.matrix(1, max(self.settings.sizes), self.settings.dtype))
        trained = [position for position, node in enumerate(self.nodes) if self._is_trained(node)]
        lowest = -1 if to_inputs else min(trained, default=start)
        for position in range(start, max(lowest, 0) - 1, -1):
            node = self.nodes[position]
            if with_gradients and self._is_trained(node):
                self.at(position, node.gradient)
            if position > lowest and isinstance(node, Dense):
                grid = self.cuts.for_product(node, node.inputs, self.cuts.threads)
                self.cuts.add_on(grid, partial(self._back_through, position))
            elif position > lowest:
                self.at(position, node.backward, node.is_elementwise)

    def _back_through(self, position: int, rows: slice, inputs: slice) -> list[Op]:
        return self.nodes[position].backward(Block(self.lowering, position, rows, inputs))
