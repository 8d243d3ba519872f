"""How a batch's ops are cut into phases and tasks.

A sum is cut in half only where `heuristics` says so, from shapes and data alone. Every other cut hands whole sums
to tasks, so it may follow the number of threads and still give the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from itertools import product
from typing import NamedTuple

from ...kernels.lanes import shards
from ...kernels.runtime.tasks import share_each_batch, take_whole_batches
from .. import heuristics, layout
from ..data.examples import Examples
from ..data.tables import Reader
from ..heuristics import Reading
from ..threads.program import Op, Phase, Program, Task
from .lanes import BlockSteps
from .steps import Block, Steps
from .workspace import GRADIENT, PARAMETERS, Workspace

_BLOCK_CYCLES = 500  # a product smaller than this is not shared
_FEWEST_ROWS = 8  # that pay for moving their activations to another core
_CHUNK_ROWS = 48  # the fewest that pay for reading a large layer's weights


class Work(NamedTuple):
    """What is to be done with each batch."""

    reading: Reading = Reading()
    read_inputs: Reader = ()
    read_targets: Reader = ()
    with_costs: bool = False
    gradient: int = GRADIENT  # the plane that MBP3 and MBP4 add into. For plain SGD, that of the parameters.
    optimizer: Callable[..., None] | None = None  # the kernel that then uses the gradient up

    @classmethod
    def on(cls, examples: Examples, with_costs: bool = False) -> Work:
        """Reading these examples, and summing the gradient if the plan has one."""
        return cls(examples.reading, examples.read_inputs, examples.read_targets, with_costs)


class _Planner:
    """Plans for some `rows` of the workspace, by default all."""

    def __init__(self, workspace: Workspace, work: Work, threads: int, rows: slice | None = None) -> None:
        self.settings, self.work, self.threads = workspace.settings, work, threads
        self.span = rows or slice(0, workspace.shape.rows)
        self.rows = self.span.stop - self.span.start
        self.steps = Steps(workspace, work.reading, work.read_inputs, work.read_targets)
        self.chunks = self.row_ranges(min(threads, max(1, self.rows // _FEWEST_ROWS)))
        self.phases: list[Phase] = []
        self._cut: Hashable = None

    def row_ranges(self, count: int) -> list[slice]:
        first = self.span.start
        return [slice(first + part.start, first + part.stop) for part in layout.split(self.rows, count)]

    def add(self, cut: Hashable, tasks: list[Task]) -> None:
        """Tasks that are cut like those before need only what those made, so they join them, with no meeting."""
        if self.threads == 1:
            tasks = [[op for task in tasks for op in task]]
        cut = cut if len(tasks) > 1 else "whole"
        if cut is None or cut != self._cut:
            self.phases.append([[] for _ in tasks])
        for task, ops in zip(self.phases[-1], tasks, strict=True):
            task.extend(ops)
        self._cut = cut

    def add_by_rows(self, ops_for: Callable[[slice], list[Op]]) -> None:
        self.add("rows", [ops_for(rows) for rows in self.chunks])

    def input_ranges(self, layer: int, count: int) -> list[slice]:
        bounds = self.work.reading.bounds
        if layer == 1 and bounds:
            return [slice(bounds[part.start], bounds[part.stop]) for part in layout.split(len(bounds) - 1, count)]
        return self.unit_ranges(layer - 1, count)

    def unit_ranges(self, layer: int, count: int) -> list[slice]:
        return layout.split(self.settings.sizes[layer], count, layout.line(self.settings.dtype))

    def grid(self, layer: int, across: int, tasks: int) -> list[tuple[slice, slice]]:
        """Blocks of rows by units of layer `across`, for a product with the weights of `layer`."""
        chunks = min(tasks, max(1, self.rows // _CHUNK_ROWS)) if heuristics.is_large(self.settings, layer) else tasks
        while tasks % chunks:
            chunks -= 1
        units = self.unit_ranges(across, tasks // chunks)
        return list(product(self.row_ranges(min(len(self.chunks), tasks // len(units))), units))

    def cut_of(self, grid: list[tuple[slice, slice]]) -> Hashable:
        return "rows" if [rows for rows, _ in grid] == self.chunks else None

    def forward_pass(self, may_halve: bool = False) -> None:
        """Read the inputs, and take them through every layer. With `may_halve`, large layers are summed in halves."""
        for layer in range(1, self.settings.depth + 1):
            self.forward(layer, may_halve and heuristics.sums_half_inputs(self.settings, layer, self.rows))

    def forward(self, layer: int, in_halves: bool) -> None:
        steps, reading = self.steps, self.work.reading
        halves = self.input_ranges(layer, 2 if in_halves else 1)
        grid = self.grid(layer, layer, max(1, self.threads // len(halves)))
        blocks = [Block(layer, rows, inputs, units) for inputs in halves for rows, units in grid]
        tasks = [steps.forward(block) for block in blocks]
        if layer == 1 and not reading.is_stored:
            if reading.bounds or blocks[0].units.stop < self.settings.sizes[1]:
                self.add_by_rows(lambda rows: steps.read_inputs(rows, slice(0, self.settings.sizes[0])))
            else:  # each task reads just what it uses
                tasks = [steps.read_inputs(block.rows, block.inputs) + steps.forward(block) for block in blocks]
        self.add(self.cut_of(grid) if len(halves) == 1 else None, tasks)
        if len(halves) == 2:
            self.add_by_rows(lambda rows: steps.add_halves(layer, rows))
        self.add_by_rows(lambda rows: steps.activate(layer, rows))

    def backward(self, layer: int) -> None:
        grid, units = self.grid(layer, layer - 1, self.threads), slice(0, self.settings.sizes[layer])
        self.add(self.cut_of(grid), [self.steps.mbp2(Block(layer, rows, inputs, units)) for rows, inputs in grid])

    def weight_blocks(self) -> Iterator[tuple[int, Block]]:
        """Every block of every layer's weights, with the thread that should own it."""
        rows, threads, spare = slice(0, self.rows), self.threads, 0
        for layer in range(1, self.settings.depth + 1):
            cycles = heuristics.product_cycles(self.settings, layer, self.rows, self.work.reading.share)
            count = max(1, min(threads, int(cycles // _BLOCK_CYCLES)))
            input_ranges = self.input_ranges(layer, count)
            strips = 1 if self.steps.is_lazy(layer) else count // len(input_ranges)  # a mark stands for a whole row
            for inputs, units in product(input_ranges, self.unit_ranges(layer, strips)):
                yield spare % threads, Block(layer, rows, inputs, units)
                spare += 1

    def update(self, gather_gradient: Callable[[Block], list[Op]]) -> None:
        """Each block's step follows its gradient at once, while both are in the cache."""
        optimizer = self.work.optimizer
        tasks: list[Task] = [[] for _ in range(self.threads)]
        for thread, block in self.weight_blocks():
            tasks[thread] += gather_gradient(block) + (self.steps.descend(block, optimizer) if optimizer else [])
        self.add(None, [task for task in tasks if task])


def _by_layers(planner: _Planner) -> None:
    """All threads work on one layer at a time."""
    steps, work = planner.steps, planner.work
    planner.forward_pass(may_halve=True)
    planner.add_by_rows(lambda rows: steps.read_targets(rows) + steps.mbp1(rows))
    if work.with_costs:
        planner.add_by_rows(steps.costs)
    for layer in range(planner.settings.depth, 1, -1):
        planner.backward(layer)
    planner.update(lambda block: steps.mbp3_and_4(block, work.gradient))


def _group_size(count: int, threads: int) -> int:
    """The most shards, as a power of 2, that can be dealt out together while the threads' shares stay nearly even."""
    size, fair = 2 ** (count - 1).bit_length(), layout.ceil_div(count, threads)
    while min(count, size * layout.ceil_div(layout.ceil_div(count, size), threads)) > 1.1 * fair:
        size //= 2
    return size


def _by_shards(planner: _Planner, workspace: Workspace) -> None:
    """Each thread takes its own shards forwards and backwards, and they meet to add up the gradients."""
    work, shard_rows = planner.work, heuristics.shard_rows(planner.settings, planner.rows)
    block_rows, size = (
        heuristics.block_rows(planner.settings, shard_rows),
        _group_size(workspace.shape.shards, planner.threads),
    )
    group_rows = size * shard_rows

    def task(rows: slice) -> Task:
        steps = BlockSteps(workspace, slice(0, block_rows))
        shared = steps.forward(work.read_inputs) + steps.read_targets(work.read_targets)
        shared += steps.costs() if work.with_costs else []
        return [
            group(steps, shared, start, min(start + group_rows, rows.stop))
            for start in range(rows.start, rows.stop, group_rows)
        ]

    def group(steps: BlockSteps, forward: list[Op], start: int, stop: int) -> Op:
        first = start // shard_rows
        ops = forward + steps.backward(workspace.shape.planes + first)
        return Op(
            shards.sum_shards, slice(start, stop), (ops, shard_rows, block_rows, workspace.shards[first : first + size])
        )

    planner.add(None, [task(rows) for rows in layout.split(planner.rows, planner.threads, group_rows)])
    planner.update(lambda block: planner.steps.add_groups(block, group_rows, size, work.gradient))


def training(workspace: Workspace, work: Work, threads: int) -> Program:
    planner = _Planner(workspace, work, threads)
    if workspace.shape.in_lanes:
        _by_shards(planner, workspace)
    else:
        _by_layers(planner)
    takes_steps = work.optimizer is not None or work.gradient == PARAMETERS
    counter = workspace.steps if takes_steps else None
    return Program(share_each_batch, planner.phases, workspace.job, workspace.scratch, counter)


def descent(workspace: Workspace, optimizer: Callable[..., None]) -> Program:
    """The optimizer alone, for a gradient that was summed over pieces or processes."""
    threads = heuristics.threads_that_pay(heuristics.step_cycles(workspace.settings), workspace.shape.threads)
    planner = _Planner(workspace, Work(optimizer=optimizer), threads)
    planner.update(lambda block: [])
    return Program(share_each_batch, planner.phases, workspace.job, workspace.scratch, workspace.steps)


def _each_thread(workspace: Workspace, task: Callable[[slice], Task]) -> Program:
    """A task for each thread, on its own rows."""
    tasks = [task(rows) for rows in layout.split(workspace.shape.rows, workspace.shape.threads)]
    return Program(take_whole_batches, [tasks], workspace.job, workspace.scratch)


def forward_ops(workspace: Workspace, work: Work, rows: slice) -> tuple[Steps, list[Op]]:
    planner = _Planner(workspace, work, 1, rows)
    planner.add_by_rows(planner.steps.check_inputs)
    planner.forward_pass()
    return planner.steps, planner.phases[0][0]


def inference(workspace: Workspace, work: Work, stored: tuple[int, ...]) -> Program:
    """Store the activations of some layers, and each row's cost if the work asks for it."""

    def in_rows(rows: slice) -> Task:
        steps, ops = forward_ops(workspace, work, rows)
        ops += [op for layer in stored for op in steps.store(layer, rows)]
        return ops + (steps.read_targets(rows) + steps.costs(rows) if work.with_costs else [])

    def in_lanes(rows: slice) -> Task:
        steps = BlockSteps(workspace, rows)
        ops = steps.forward(work.read_inputs) + [op for layer in stored for op in steps.store(layer)]
        return ops + (steps.read_targets(work.read_targets) + steps.costs() if work.with_costs else [])

    return _each_thread(workspace, in_lanes if workspace.shape.in_lanes else in_rows)


def jacobian(workspace: Workspace, work: Work) -> Program:
    """Store each output's slope in each input."""
    workspace.allow_input_slopes()

    def task(rows: slice) -> Task:
        steps, ops = forward_ops(workspace, work, rows)
        return ops + [op for output in range(workspace.settings.sizes[-1]) for op in steps.slopes(output, rows)]

    return _each_thread(workspace, task)
