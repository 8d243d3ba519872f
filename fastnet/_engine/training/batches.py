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
from ..threads.pace import pace_of
from ..threads.ranks import Ranks


def rows_at_a_time(model: Model, rows: int, reading: heuristics.Reading) -> int:
    """The size of the equal pieces in which a batch of so many rows goes through the network."""
    return layout.ceil_div(rows, layout.ceil_div(rows, heuristics.piece_rows(model.settings, reading.share)))


def cycles(shape: Shape, share: float, with_optimizer: bool) -> int:
    """The estimated cost of one batch."""
    step = heuristics.step_cycles(shape.settings, min(1.0, share * shape.rows) if shape.lazy else 1.0)
    return heuristics.batch_cycles(shape.settings, shape.rows, share) + step * with_optimizer


def run(workspace: Workspace, work: Work, start: int, stop: int) -> None:
    shape, rows = workspace.shape, workspace.shape.rows
    pace = pace_of(cycles(shape, work.reading.share, work.optimizer is not None), shape.threads)
    while start < stop:
        threads, batches = pace.next_call()
        program, end = workspace.program(phases.training, work, threads), min(start + rows * batches, stop)
        began = time.perf_counter()
        program.run(start, end, rows)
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
