"""How a batch's work is cut into phases, tasks and ops.

A sum is cut only where `rules` says so, from shapes and data alone. Every other cut hands whole sums to
tasks, so it may follow the number of threads and still give the same bits.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from .._spec import Spec
from ..kernels.job import Action
from . import layout, rules
from .rules import Reading

_BLOCK_CYCLES = 500  # a product smaller than this is not shared
_FEWEST_ROWS = 8  # that pay for moving their activations to another core
_CHUNK_ROWS = 48  # the fewest that pay for reading a large layer's weights

_GRADIENT = Action.MBP3, Action.MBP4

Range = tuple[int, int]


class Op(NamedTuple):
    """The fields of `kernels.job.Op`."""

    action: Action
    layer: int
    rows: Range
    inputs: Range = (0, 0)
    columns: Range = (0, 0)
    slices: Range = (0, 0)
    lag: int = 0


class Plan(NamedTuple):
    ops: np.ndarray
    tasks: np.ndarray
    phases: np.ndarray
    threads: int
    in_two_parts: frozenset[int] = frozenset()  # layers
    has_twins: bool = False  # then some ops lag a batch behind


def split(size: int, count: int, unit: int = 1) -> list[Range]:
    """At most `count` nearly equal ranges, each starting on a multiple of `unit`."""
    units = layout.ceil_div(size, unit)
    count = max(1, min(count, units))
    return list(pairwise(min(size, units * i // count * unit) for i in range(count + 1)))


def pack(phases: list[list[list[Op]]], in_two_parts: frozenset[int] = frozenset()) -> Plan:
    tasks = [task for phase in phases for task in phase]
    ops = [
        (op.action, op.layer, *op.rows, *op.inputs, *op.columns, *op.slices, op.lag) for task in tasks for op in task
    ]
    starts = (np.cumsum([0, *map(len, groups)], dtype=np.int64) for groups in (tasks, phases))
    return Plan(np.array(ops, np.int64), next(starts), next(starts), max(map(len, phases)), in_two_parts)


class _Planner:
    def __init__(self, spec: Spec, rows: int, reading: Reading, threads: int, like_twins: bool = False) -> None:
        self.spec, self.rows, self.reading, self.threads = spec, rows, reading, threads
        self.depth, self.like_twins = len(spec.sizes) - 1, like_twins
        self.chunks = split(rows, min(threads, max(1, rows // _FEWEST_ROWS)))
        self.phases: list[list[list[Op]]] = []
        self._cut: Hashable = None

    def add(self, cut: Hashable, tasks: list[list[Op]]) -> None:
        """Tasks that are cut like those before need only what those made, so they join them, with no meeting."""
        if self.threads == 1:
            tasks = [[op for task in tasks for op in task]]
        cut = cut if len(tasks) > 1 else "whole"
        if cut is None or cut != self._cut:
            self.phases.append([[] for _ in tasks])
        for task, ops in zip(self.phases[-1], tasks, strict=True):
            task.extend(ops)
        self._cut = cut

    def add_by_rows(self, action: Action, layer: int) -> None:
        self.add("rows", [[self.whole(action, layer, rows)] for rows in self.chunks])

    def whole(self, action: Action, layer: int, rows: Range) -> Op:
        inputs, slices = self.input_blocks(layer, 1)[0] if layer else ((0, 0), (0, 0))
        return Op(action, layer, rows, inputs, (0, self.spec.sizes[layer]), slices)

    def input_blocks(self, layer: int, count: int) -> list[tuple[Range, Range]]:
        """Ranges of a layer's inputs, each with its range of slices."""
        bounds = self.reading.bounds
        if layer == 1 and bounds:
            return [((bounds[start], bounds[stop]), (start, stop)) for start, stop in split(len(bounds) - 1, count)]
        return [(inputs, (0, 0)) for inputs in self.column_blocks(layer - 1, count)]

    def column_blocks(self, layer: int, count: int) -> list[Range]:
        return split(self.spec.sizes[layer], count, layout.line(self.spec.dtype))

    def parts(self, layer: int) -> list[tuple[Range, Range]]:
        is_cut = rules.is_tall(self.spec, layer, self.rows) or (layer == 2 and self.like_twins)
        return self.input_blocks(layer, 2 if is_cut else 1)

    def grid(self, layer: int, across: int, tasks: int) -> list[tuple[Range, Range]]:
        """Blocks of rows by columns of layer `across`, for a product with the weights of `layer`."""
        chunks = min(tasks, max(1, self.rows // _CHUNK_ROWS)) if rules.is_large(self.spec, layer) else tasks
        while tasks % chunks:
            chunks -= 1
        columns = self.column_blocks(across, tasks // chunks)
        return list(product(split(self.rows, min(len(self.chunks), tasks // len(columns))), columns))

    def cut_of(self, grid: list[tuple[Range, Range]]) -> Hashable:
        return "rows" if [rows for rows, _ in grid] == self.chunks else None

    def forward(self, layer: int) -> None:
        parts = self.parts(layer)
        grid = self.grid(layer, layer, max(1, self.threads // len(parts)))
        tasks = [
            [Op(Action.FORWARD, layer, rows, inputs, columns, slices)]
            for inputs, slices in parts
            for rows, columns in grid
        ]
        if layer == 1 and self.reading.staged:
            if self.reading.bounds or grid[0][1] != (0, self.spec.sizes[1]):
                self.add_by_rows(Action.COMPRESS if self.reading.bounds else Action.LOAD, 0)
            else:  # each task loads just what it reads
                tasks = [[Op(Action.LOAD, 0, op.rows, columns=op.inputs), op] for [op] in tasks]
        self.add(self.cut_of(grid) if len(parts) == 1 else None, tasks)
        self.add_by_rows(Action.ACTIVATE, layer)

    def backward(self, layer: int) -> None:
        grid = self.grid(layer, layer - 1, self.threads)
        self.add(self.cut_of(grid), [[Op(Action.MBP2, layer, rows, inputs)] for rows, inputs in grid])

    def weight_blocks(self, rows: Range, threads: int) -> Iterator[tuple[int, Op]]:
        """Every block of every layer's weights, with the thread that should own it."""
        spare = 0
        for layer in range(1, self.depth + 1):
            cycles = rules.product_cycles(self.spec, layer, self.rows, self.reading.share)
            count = max(1, min(threads, int(cycles // _BLOCK_CYCLES)))
            input_blocks = self.input_blocks(layer, count)
            blocks = list(product(input_blocks, self.column_blocks(layer, count // len(input_blocks))))
            for index, ((inputs, slices), columns) in enumerate(blocks):
                yield (spare + index) % threads, Op(Action.MBP4, layer, rows, inputs, columns, slices)
            spare += len(blocks)

    def weight_tasks(self, actions: tuple[Action, ...], rows: Range, threads: int) -> list[list[Op]]:
        tasks: list[list[Op]] = [[] for _ in range(threads)]
        for thread, block in self.weight_blocks(rows, threads):
            needed = (action for action in actions if action != Action.MBP3 or block.inputs[0] == 0)
            tasks[thread].extend(block._replace(action=action) for action in needed)
        return [task for task in tasks if task]

    def update(self, *actions: Action) -> None:
        self.add(None, self.weight_tasks(actions, (0, self.rows), self.threads))

    def sum_halves(self) -> None:
        halves, threads = split(self.rows, 2), max(1, self.threads // 2)
        tasks = [task for rows in halves for task in self.weight_tasks(_GRADIENT, rows, threads)]
        self.add("rows" if self.threads == 2 and halves == self.chunks else None, tasks)


@lru_cache(maxsize=64)
def training(spec: Spec, rows: int, reading: Reading, threads: int, optimizing: bool, halved: bool = False) -> Plan:
    """If `halved`, each half of the batch has a gradient of its own, and the optimizer adds the two."""
    planner = _Planner(spec, rows, reading, threads, rules.suits_twins(spec, rows, reading, halved))
    layers = range(1, planner.depth + 1)
    in_two_parts = frozenset(layer for layer in layers if len(planner.parts(layer)) == 2)
    for layer in layers:
        planner.forward(layer)
    planner.add_by_rows(Action.MBP1, planner.depth)
    planner.add_by_rows(Action.COSTS, planner.depth)
    for layer in reversed(layers[1:]):
        planner.backward(layer)
    if halved:
        planner.sum_halves()
        planner.update(Action.STEP)
    else:
        planner.update(*_GRADIENT, *[Action.STEP] * optimizing)
    return pack(planner.phases, in_two_parts)


@lru_cache(maxsize=64)
def stepping(spec: Spec, rows: int, allowed: int) -> Plan:
    """The optimizer alone, for a gradient that was summed over pieces or processes."""
    planner = _Planner(spec, rows, Reading(), rules.threads_that_pay(rules.step_cycles(spec), allowed))
    planner.update(Action.STEP)
    return pack(planner.phases)


@lru_cache(maxsize=64)
def inference(spec: Spec, rows: int, reading: Reading, threads: int, stored: tuple[int, ...], costs: bool) -> Plan:
    """A task for each thread, on its own `rows` rows. It keeps the layers in `stored`, and maybe the costs."""
    planner = _Planner(spec, rows, reading, 1)
    steps = [(Action.CHECK, 0), (Action.COMPRESS if reading.bounds else Action.LOAD, 0)] if reading.staged else []
    for layer in range(1, planner.depth + 1):
        steps += [(Action.FORWARD, layer), (Action.ACTIVATE, layer)]
    steps += [(Action.STORE, layer) for layer in stored]
    steps += [(Action.MBP1, planner.depth), (Action.COSTS, planner.depth)] * costs
    return pack([[[planner.whole(*step, chunk) for step in steps] for chunk in split(rows * threads, threads)]])
