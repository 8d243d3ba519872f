"""A training step, stage by stage: forward, seed Δ, backward, gradient, clip, update.

Two fusions shorten it. Plain SGD adds the gradient straight into the parameters, and so has no update. And unless the
gradient is clipped, each block is updated as soon as its gradient is summed, while both are in the cache.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...kernels import lazy, optimizers
from ...kernels.lanes import shards
from ...kernels.nodes import Dense
from ...kernels.nodes.node import Block
from ...kernels.runtime.ops import Op
from ...kernels.runtime.tasks import share_each_batch
from ...kernels.trainer import calls
from .. import heuristics, layout
from ..plan.cuts import Cuts
from ..plan.lowering import Lanes, Rows, Work
from ..plan.passes import Passes
from ..plan.planes import GRADIENT, PARAMETERS, Planes
from ..threads.program import Program, Task
from .state import TrainingState


def training(state: TrainingState, work: Work, threads: int) -> Program:
    passes = Passes(Rows(state, work, goes_backward=True), threads)
    if work.in_lanes:
        gradient = _sum_shards(state, work, passes.cuts)
    else:
        _forward_and_backward(passes)
        gradient = partial(sum_gradient, state)
    update(state, work, passes.cuts, gradient)
    counter = state.steps if work.optimizer or work.gradient == PARAMETERS else None
    return Program(share_each_batch, passes.cuts.phases, state.job, state.scratch(threads), counter)


def descent(state: TrainingState, work: Work, threads: int) -> Program:
    """The update alone, for a gradient that was summed over pieces or processes."""
    cuts = Cuts(Rows(state, work), threads)
    update(state, work, cuts, lambda block: [])
    return Program(share_each_batch, cuts.phases, state.job, state.scratch(threads), state.steps)


def _forward_and_backward(passes: Passes) -> None:
    in_lanes = passes.work.in_lanes
    passes.forward(may_halve=not in_lanes)
    passes.read_targets()
    if passes.work.with_costs:
        passes.costs()
    passes.backward(passes.seed_from_cost(), with_gradients=in_lanes)


def _is_lazy(block: Block) -> bool:
    return block.lowering.work.lazy and isinstance(block.node, Dense) and block.node.layer == 0


def sum_gradient(state: TrainingState, block: Block) -> Task:
    ops = block.node.gradient(block)
    mark: Any = lazy.mark_inputs if block.lowering.work.reading.bounds else lazy.mark_dense_inputs
    return [*ops, block.op(mark, *block.operand, state.marks[:, block.inputs])] if _is_lazy(block) else ops


def update(state: TrainingState, work: Work, cuts: Cuts, gradient: Callable[[Block], Task]) -> None:
    """The last three stages. `gradient` gives the ops that sum a block's."""
    if work.optimizer is None:
        cuts.add_by_parameters(gradient)
        return
    if work.clips:
        cuts.add_by_parameters(gradient)
        cuts.add([[clip(state)]])
    cuts.add_by_parameters(lambda block: ([] if work.clips else gradient(block)) + _descend(state, work, block))
    cuts.phases[-1][0] += [Op(optimizers.miss_step, slice(0, 1), (state.rule, layer)) for layer in sorted(work.frozen)]


def clip(state: TrainingState) -> Op:
    return Op(optimizers.clip, slice(0, 1), (state.rule, state.planes.buffer[None, GRADIENT, : state.planes.used]))


def drop_frozen_gradient(state: TrainingState, lowering: Rows) -> Task:
    """Another trainer of the network may have added to it."""
    blocks = [Block(lowering, position, slice(0, 1)) for position in range(len(lowering.nodes))]
    frozen = [block for block in blocks if block.node.parameter_names and block.node.layer in lowering.work.frozen]
    return [block.op(calls.clear, view) for block in frozen for view in _as_held(state.planes, GRADIENT, block)]


def _as_held(planes: Planes, plane: int, block: Block) -> list[np.ndarray]:
    """The block's matrices and vectors as they lie in memory. Only the block with the first input has the vectors."""
    node, views = block.node, planes.of(block.node, plane, block.inputs, block.units)
    return [
        (view.T if node.layer in planes.transposed else view)
        if len(shape) == 2
        else view[: int(not block.inputs.start)]
        for view, shape in zip(views, node.shapes, strict=True)
    ]


def _descend(state: TrainingState, work: Work, block: Block) -> Task:
    assert work.optimizer is not None
    views, step = (
        _as_held(state.planes, PARAMETERS, block),
        partial(block.op, work.optimizer, state.rule, block.node.layer),
    )
    if not isinstance(block.node, Dense):
        return [step(vector[:0], vector) for vector in views]
    W, b = views
    if not _is_lazy(block):
        return [step(W, b)]
    kernel, nonzeros = (lazy.adam, block.operand) if work.reading.bounds else (lazy.adam_by_marks, ())
    return [block.op(kernel, *nonzeros, state.rule, state.marks[:, block.inputs], W), step(W[:0], b)]


def _group_size(count: int, threads: int) -> int:
    """The most shards, as a power of 2, that can be dealt out together while the threads' shares stay nearly even."""
    size, fair = 2 ** (count - 1).bit_length(), layout.ceil_div(count, threads)
    while min(count, size * layout.ceil_div(layout.ceil_div(count, size), threads)) > 1.1 * fair:
        size //= 2
    return size


def _sum_shards(state: TrainingState, work: Work, cuts: Cuts) -> Callable[[Block], Task]:
    """Each thread takes its own shards forwards and backwards. Returns what adds up a block of their gradients."""
    shard_rows = heuristics.shard_rows(state.settings, work.rows)
    block_rows, count = heuristics.block_rows(state.settings, shard_rows), layout.ceil_div(work.rows, shard_rows)
    sums, size = Planes(state.settings, count), _group_size(count, cuts.threads)
    state.buffer_bytes += sums.buffer.nbytes

    def task(rows: slice) -> Task:
        passes = Passes(Lanes(state, work._replace(rows=block_rows), goes_backward=True).but(gradient=(sums, 0)))
        _forward_and_backward(passes)
        return [
            Op(
                shards.sum_shards,
                slice(first * shard_rows, min((first + size) * shard_rows, rows.stop)),
                (passes.ops, shard_rows, block_rows, first, sums.buffer[first : first + size]),
            )
            for first in range(rows.start // shard_rows, layout.ceil_div(rows.stop, shard_rows), size)
        ]

    def add_groups(block: Block) -> Task:
        pairs = zip(_as_held(sums, 0, block), _as_held(state.planes, work.gradient, block), strict=True)
        return [block.op(shards.add_groups, size * shard_rows, size * sums.pitch, *pair) for pair in pairs]

    cuts.add([task(rows) for rows in layout.split(work.rows, cuts.threads, size * shard_rows)])
    return add_groups
