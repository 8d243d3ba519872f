"""Running a training plan over many batches, in calls that are short enough for Ctrl-C."""

from __future__ import annotations

import time

import numpy as np

from ..._model.settings import Settings
from .. import heuristics, layout
from ..data.examples import Examples
from ..data.uneven import short_spans
from ..plan.lowering import Work
from ..plan.planes import GRADIENT
from ..threads import machine
from ..threads.pace import pace_of
from ..threads.ranks import Ranks
from . import stages
from .state import TrainingState


def work_for(
    settings: Settings,
    rows: int,
    like: Examples | None,
    frozen: frozenset[int] = frozenset(),
    dropout: bool = False,
    lazy: bool = False,
    bfloat16: bool = False,
) -> Work:
    """The work of summing a batch's gradient. A batch that is too large is cut into equal pieces."""
    reading = like.reading if like else heuristics.Reading()
    in_lanes = not (like is None or reading.bounds or dropout or lazy) and heuristics.takes_lanes(settings, rows)
    rows = layout.ceil_div(rows, layout.ceil_div(rows, heuristics.piece_rows(settings, reading.share, in_lanes)))
    return Work(rows, reading, in_lanes=in_lanes, dropout=dropout, frozen=frozen, lazy=lazy, bfloat16=bfloat16)


def cycles(settings: Settings, work: Work, with_optimizer: bool) -> int:
    """The estimated cost of one batch."""
    share = work.reading.share
    step = heuristics.step_cycles(settings, min(1.0, share * work.rows) if work.lazy else 1.0) * with_optimizer
    if work.in_lanes:
        return heuristics.lanes_cycles(settings, work.rows) + step
    return heuristics.batch_cycles(settings, work.rows, share) + step


def run(state: TrainingState, work: Work, at_most: int | None, start: int, stop: int) -> None:
    """Do the work on each batch of the positions from `start` to `stop`, on at most so many threads."""
    rows = work.rows
    pace = pace_of(cycles(state.settings, work, work.optimizer is not None), machine.allowed_threads(at_most))
    while start < stop:
        threads, batches = pace.next_call()
        program, end = state.program(stages.training, work, threads), min(start + rows * batches, stop)
        began = time.perf_counter()
        program.run(start, end, rows)
        state.raise_any_failure()
        if end - start >= rows:
            pace.record(threads, (time.perf_counter() - began) * rows / (end - start))
        start = end


def sum_gradient(
    state: TrainingState, work: Work, examples: Examples, order: np.ndarray | None, span: slice, scale: float,
    ranks: Ranks,
) -> None:  # fmt: skip
    """Add the gradient over a span of positions, times `scale`, to its plane. Each process takes a share of them."""
    job = state.job
    job.scale, job.averages, job.gradient_scale = scale, False, 1.0
    for piece in short_spans(examples.uneven, order, *ranks.share(span.start, span.stop)):
        run(state, work, examples.model.threads, *piece)
    ranks.add_up(state.planes.buffer[GRADIENT])
