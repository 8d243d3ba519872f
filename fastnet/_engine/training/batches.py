"""Running a training plan over many batches, in calls that are short enough for Ctrl-C."""

from __future__ import annotations

import time

import numpy as np

from ..._model.model import Model
from .. import heuristics, layout
from ..data.examples import Examples
from ..data.uneven import short_spans
from ..plan import phases
from ..plan.phases import Work
from ..plan.workspace import GRADIENT, Shape, Workspace
from ..threads import machine
from ..threads.pace import pace_of
from ..threads.ranks import Ranks


def shape_for(model: Model, rows: int, like: Examples | None, dropout: bool = False, lazy: bool = False) -> Shape:
    """A workspace for the equal pieces in which a batch of so many rows goes through the network."""
    settings, reading = model.settings, like.reading if like else heuristics.Reading()
    in_lanes = not (like is None or reading.bounds or dropout or lazy) and heuristics.takes_lanes(settings, rows)
    rows = layout.ceil_div(rows, layout.ceil_div(rows, heuristics.piece_rows(settings, reading.share, in_lanes)))
    shards = layout.ceil_div(rows, heuristics.shard_rows(settings, rows)) if in_lanes else 0
    return Shape(settings, rows, machine.allowed_threads(model.threads), GRADIENT + 1, dropout, lazy, in_lanes, shards)


def cycles(shape: Shape, share: float, with_optimizer: bool) -> int:
    """The estimated cost of one batch."""
    step = heuristics.step_cycles(shape.settings, min(1.0, share * shape.rows) if shape.lazy else 1.0)
    if shape.in_lanes:
        return heuristics.lanes_cycles(shape.settings, shape.rows) + step * with_optimizer
    return heuristics.batch_cycles(shape.settings, shape.rows, share) + step * with_optimizer


def run(workspace: Workspace, work: Work, start: int, stop: int) -> None:
    shape, rows = workspace.shape, workspace.shape.rows
    pace = pace_of(cycles(shape, work.reading.share, work.optimizer is not None), shape.threads)
    while start < stop:
        threads, batches = pace.next_call()
        program, end = workspace.program(phases.training, work, threads), min(start + rows * batches, stop)
        began = time.perf_counter()
        program.run(start, end, rows)
        workspace.raise_any_failure()
        if end - start >= rows:
            pace.record(threads, (time.perf_counter() - began) * rows / (end - start))
        start = end


def sum_gradient(
    workspace: Workspace,
    work: Work,
    examples: Examples,
    order: np.ndarray | None,
    span: slice,
    scale: float,
    ranks: Ranks,
) -> None:
    """Add the gradient over a span of positions, times `scale`, to its plane. Each process takes a share of them."""
    job = workspace.job
    job.scale, job.averages, job.gradient_scale = scale, False, 1.0
    for piece in short_spans(examples.uneven, order, *ranks.share(span.start, span.stop)):
        run(workspace, work, *piece)
    ranks.add_up(workspace.planes[GRADIENT])
