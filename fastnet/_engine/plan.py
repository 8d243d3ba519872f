"""Which path a batch takes, and how its work is cut into phases, tasks and ops.

Only two choices change how sums are rounded: whether zeros are skipped, in which slices, and whether a layer
is summed in two parts. Both follow from shapes and data alone. Every other cut hands whole sums to tasks,
so it may follow the number of threads and still give the same bits.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from .._spec import Spec
from ..kernels.job import Action
from ..kernels.target import STRIP_VECTORS, VECTOR_BYTES
from . import layout

# Costs are in rough CPU cycles.
_THREAD_CYCLES = 5_000  # the least work in a batch that pays for a thread's meetings with the others
_BLOCK_CYCLES = 1_000  # a product smaller than this is not shared
_CALL_CYCLES = 60_000_000  # for each thread in one compiled call, since Ctrl-C waits for its end
_PIECE_CYCLES = 300_000_000  # for the same reason, a larger batch is summed in pieces
_PIECE_ROWS = 1024  # likewise, to bound the buffers
_SLICE_BYTES = 26_000  # of weights under one strip: what stays in a 32 KiB L1
_SLICE_NONZEROS = 16  # the fewest in a row's slice that pay for the pass
_LARGE_LAYER_BYTES = 48_000  # beyond this, moving weights between cores costs more than a meeting
_CHUNK_ROWS = 48  # the fewest that pay for reading a large layer's weights

Range = tuple[int, int]


class Op(NamedTuple):
    """The fields of `kernels.job.Op`."""

    action: Action
    layer: int
    rows: Range
    inputs: Range = (0, 0)
    columns: Range = (0, 0)
    slices: Range = (0, 0)


class Reading(NamedTuple):
    """How the first layer gets its inputs."""

    bounds: tuple[int, ...] = ()  # of the slices of nonzeros; empty if zeros are not skipped
    staged: bool = True  # whether each batch is first copied out of the caller's table
    share: float = 1.0  # the first layer's cost, relative to the dense path's


class Plan(NamedTuple):
    ops: np.ndarray
    tasks: np.ndarray
    phases: np.ndarray
    threads: int
    in_two_parts: frozenset[int] = frozenset()  # layers


def skips_zeros(density: float, batch_size: int) -> bool:
    """A tile does about three multiplications in the time of one sparse one, if it has rows to reuse loads."""
    return density < 0.3 + 0.6 / batch_size


def slice_count(spec: Spec, density: float) -> int:
    inputs, outputs = spec.sizes[:2]
    strip_bytes = min(layout.stride(outputs, spec.dtype) * spec.dtype.itemsize, STRIP_VECTORS * VECTOR_BYTES)
    count = min(layout.ceil_div(inputs * strip_bytes, _SLICE_BYTES), int(inputs * density / _SLICE_NONZEROS))
    return layout.round_up(count, 2) if count > 1 else 1


def _product_cycles(spec: Spec, layer: int, rows: int, share: float) -> float:
    """Two vector FMAs a cycle, and as long as three rows take to load the weights."""
    vectors = spec.sizes[layer - 1] * layout.ceil_div(spec.sizes[layer], layout.lanes(spec.dtype))
    return vectors * (rows * share if layer == 1 and share < 1 else rows + 3) / 2


@lru_cache(maxsize=256)
def batch_cycles(spec: Spec, rows: int, share: float = 1.0, training: bool = True) -> int:
    products = sum(
        _product_cycles(spec, layer, rows, share) * (min(layer + 1, 3) if training else 1)
        for layer in range(1, len(spec.sizes))
    )
    vectors = sum(layout.ceil_div(width, layout.lanes(spec.dtype)) for width in spec.sizes[1:])
    return int(products + rows * (20 * vectors + spec.sizes[0] * min(1.0, share) / 2 + 50) + 200 * len(spec.sizes))


def step_cycles(spec: Spec) -> int:
    """One step of an optimizer."""
    return 10 * spec.parameter_count // layout.lanes(spec.dtype)


def batches_per_call(cycles: int, threads: int) -> int:
    # Two threads at most, since a crowded machine may give no more.
    return max(1, _CALL_CYCLES * min(threads, 2) // cycles)


def piece_rows(spec: Spec) -> int:
    """The most rows that go through the network together."""
    return max(16, min(_PIECE_ROWS, _PIECE_CYCLES * _PIECE_ROWS // batch_cycles(spec, _PIECE_ROWS)))


def split(size: int, count: int, unit: int = 1) -> list[Range]:
    """At most `count` nearly equal ranges, each starting on a multiple of `unit`."""
    units = layout.ceil_div(size, unit)
    count = max(1, min(count, units))
    return list(pairwise(min(size, units * i // count * unit) for i in range(count + 1)))


def _pack(phases: list[list[list[Op]]], in_two_parts: frozenset[int] = frozenset()) -> Plan:
    tasks = [task for phase in phases for task in phase]
    ops = [(op.action, op.layer, *op.rows, *op.inputs, *op.columns, *op.slices) for task in tasks for op in task]
    starts = (np.cumsum([0, *map(len, groups)], dtype=np.int64) for groups in (tasks, phases))
    return Plan(np.array(ops, np.int64), next(starts), next(starts), max(map(len, phases)), in_two_parts)


class _Planner:
    def __init__(self, spec: Spec, rows: int, reading: Reading, threads: int) -> None:
        self.spec, self.rows, self.reading, self.threads = spec, rows, reading, threads
        self.depth = len(spec.sizes) - 1
        self.chunks = split(rows, min(threads, max(1, rows // 4)))
        self.phases: list[list[list[Op]]] = []
        self._cut: Hashable = None

    def add(self, cut: Hashable, tasks: list[list[Op]]) -> None:
        """Tasks that are cut like those before need only what those made, so they join them, with no meeting."""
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

    def is_large(self, layer: int) -> bool:
        inputs, outputs = self.spec.sizes[layer - 1 : layer + 1]
        return inputs * layout.stride(outputs, self.spec.dtype) * self.spec.dtype.itemsize > _LARGE_LAYER_BYTES

    def parts(self, layer: int) -> list[tuple[Range, Range]]:
        """A tall layer is summed over each half of its inputs, so that each half of W stays with one core."""
        return self.input_blocks(layer, 2 if self.is_large(layer) and self.spec.sizes[layer - 1] > 2 * self.rows else 1)

    def grid(self, layer: int, across: int, tasks: int) -> list[tuple[Range, Range]]:
        """Blocks of rows by columns of layer `across`, for a product with the weights of `layer`."""
        chunks = min(tasks, max(1, self.rows // _CHUNK_ROWS)) if self.is_large(layer) else tasks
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
        if self.threads == 1:
            tasks = [[op for task in tasks for op in task]]
        self.add(self.cut_of(grid) if len(parts) == 1 else None, tasks)
        self.add_by_rows(Action.ACTIVATE, layer)

    def backward(self, layer: int) -> None:
        grid = self.grid(layer, layer - 1, self.threads)
        self.add(self.cut_of(grid), [[Op(Action.MBP2, layer, rows, inputs)] for rows, inputs in grid])

    def weight_blocks(self) -> Iterator[tuple[int, Op]]:
        """Every block of every layer's weights, with the thread that should own it."""
        spare = 0
        for layer in range(1, self.depth + 1):
            cycles = _product_cycles(self.spec, layer, self.rows, self.reading.share)
            count = max(1, min(self.threads, int(cycles // _BLOCK_CYCLES)))
            input_blocks = self.input_blocks(layer, count)
            blocks = list(product(input_blocks, self.column_blocks(layer, count // len(input_blocks))))
            for index, ((inputs, slices), columns) in enumerate(blocks):
                yield (spare + index) % self.threads, Op(Action.MBP4, layer, (0, self.rows), inputs, columns, slices)
            spare += len(blocks)

    def update(self, actions: tuple[Action, ...]) -> None:
        tasks: list[list[Op]] = [[] for _ in range(self.threads)]
        for thread, block in self.weight_blocks():
            needed = (action for action in actions if action != Action.MBP3 or block.inputs[0] == 0)
            tasks[thread].extend(block._replace(action=action) for action in needed)
        self.add(None, [task for task in tasks if task])


def _threads_that_pay(cycles: int, allowed: int) -> int:
    """A meeting takes longer with more threads, so the work must grow with the square of their number."""
    return max(1, min(allowed, int((2 * cycles / _THREAD_CYCLES) ** 0.5)))


@lru_cache(maxsize=64)
def training(spec: Spec, rows: int, reading: Reading, allowed: int, optimizing: bool) -> Plan:
    cycles = batch_cycles(spec, rows, reading.share) + optimizing * step_cycles(spec)
    planner = _Planner(spec, rows, reading, _threads_that_pay(cycles, allowed))
    layers = range(1, planner.depth + 1)
    for layer in layers:
        planner.forward(layer)
    planner.add_by_rows(Action.MBP1, planner.depth)
    for layer in reversed(layers[1:]):
        planner.backward(layer)
    planner.update((Action.MBP3, Action.MBP4, Action.STEP)[: 2 + optimizing])
    return _pack(planner.phases, frozenset(layer for layer in layers if len(planner.parts(layer)) == 2))


@lru_cache(maxsize=64)
def stepping(spec: Spec, rows: int, allowed: int) -> Plan:
    """The optimizer alone, for a gradient that was summed over pieces or processes."""
    planner = _Planner(spec, rows, Reading(), _threads_that_pay(step_cycles(spec), allowed))
    planner.update((Action.STEP,))
    return _pack(planner.phases)


@lru_cache(maxsize=64)
def inference(spec: Spec, rows: int, reading: Reading, threads: int, stored: tuple[int, ...], costs: bool) -> Plan:
    """A task for each thread, on its own `rows` rows. It keeps the layers in `stored`, and maybe the costs."""
    planner = _Planner(spec, rows, reading, 1)
    steps = [(Action.CHECK, 0), (Action.COMPRESS if reading.bounds else Action.LOAD, 0)] if reading.staged else []
    for layer in range(1, planner.depth + 1):
        steps += [(Action.FORWARD, layer), (Action.ACTIVATE, layer)]
    steps += [(Action.STORE, layer) for layer in stored] + [(Action.MBP1, planner.depth)] * costs
    return _pack([[[planner.whole(*step, chunk) for step in steps] for chunk in split(rows * threads, threads)]])
