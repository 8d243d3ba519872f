"""Driving the training kernel through an epoch."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._spec import Spec
from ..kernels.job import Rule, Table
from . import layout, machine, plan, rules, twins
from .pace import pace_of
from .tables import Inputs
from .threads import can_run_team
from .workspace import GRADIENT, MOMENTS, Shape, Workspace


class Update(NamedTuple):
    """An optimizer in the kernels' terms. The default leaves the gradient to add up."""

    rule: Rule = Rule.KEEP
    momentum: float = 0.0
    nesterov: bool = False
    beta2: float = 0.0
    epsilon: float = 0.0
    decay: float = 0.0
    decoupled: bool = False

    @property
    def moments(self) -> int:
        return 2 if self.rule == Rule.ADAM else int(self.momentum != 0)


PLAIN_SGD = Update(Rule.MOMENTUM)


class Team(NamedTuple):
    """The processes that share each batch."""

    rank: int = 0
    size: int = 1
    add_up: Callable[[np.ndarray], None] = lambda array: None  # sums it over all of them, in place

    def share(self, start: int, stop: int) -> tuple[int, int]:
        """This process's part of a range. It may be empty."""
        return start + (stop - start) * self.rank // self.size, start + (stop - start) * (self.rank + 1) // self.size

    def total(self, value: float) -> float:
        if self.size == 1:
            return float(value)
        array = np.array([value], np.float64)
        self.add_up(array)
        return float(array[0])


ALONE = Team()


class Trainer:
    """Use as a context manager. The parameters go in and come out through `workspace`."""

    def __init__(
        self,
        spec: Spec,
        batch_size: int,
        reading: rules.Reading,
        threads: int | None,
        update: Update,
        dropout: float = 0.0,
        team: Team = ALONE,
    ) -> None:
        allowed = machine.allowed_threads(threads)
        self.spec, self.batch_size, self.allowed, self.update, self.team = spec, batch_size, allowed, update, team
        own_rows = layout.ceil_div(batch_size, team.size)
        self.rows = layout.ceil_div(own_rows, layout.ceil_div(own_rows, rules.piece_rows(spec, reading.share)))
        self._step_cycles = rules.step_cycles(spec)
        self.in_pieces = self.rows < batch_size or team.size > 1
        # Plain SGD needs no gradient: MBP3 and MBP4 add straight into the parameters.
        self.direct = update == PLAIN_SGD and not self.in_pieces
        steps_each_batch = update.rule != Rule.KEEP and not (self.direct or self.in_pieces)
        halved = steps_each_batch and rules.sums_half_batches(spec, self.rows, reading)
        planes = 1 if self.direct else MOMENTS + update.moments + halved
        self.workspace = Workspace.take(Shape(spec, self.rows, allowed, planes, dropout > 0))

        job, optimizer = self.workspace.job, self.workspace.optimizer
        job.dropout, job.sink = dropout, 0 if self.direct else job.plane
        job.second_sink = (planes - 1) * job.plane if halved else 0
        self.workspace.steps[0] = 0
        if not self.direct:
            self.workspace.planes[GRADIENT:] = 0
            optimizer.momentum, optimizer.nesterov = update.momentum, update.nesterov
            optimizer.beta2, optimizer.epsilon = update.beta2, update.epsilon
            optimizer.decay = 0.0 if update.decoupled else update.decay

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.workspace.__exit__(failure)

    def train(
        self,
        inputs: Inputs,
        targets: Table,
        order: np.ndarray | None,
        rate: float,
        *,
        mean: bool = False,
        row_scales: np.ndarray | None = None,
        losses: np.ndarray | None = None,
        noise: int = 0,
    ) -> None:
        """Visit the rows in `order`, or in their own, and step after each batch.

        The gradient is the batch's sum, or its `mean`, with each position weighted by `row_scales`.
        Each position's cost goes to `losses`. `noise` seeds dropout.
        """
        workspace, size = self.workspace, self.batch_size
        job, optimizer = workspace.job, workspace.optimizer
        if order is not None:
            for table in (inputs.table, targets):
                table.positions = len(order)
                table.point(order=order)
        workspace.feed(inputs, targets)
        job.point(row_scales=row_scales, losses=losses)
        job.noise, job.alpha = noise, -rate if self.direct else 1.0
        optimizer.rate = rate
        optimizer.shrink = 1 - rate * self.update.decay if self.update.decoupled else 1.0

        count = inputs.table.positions
        job.scale, job.averages = 1.0, mean and not self.in_pieces
        if not self.in_pieces:
            self._run(inputs, 0, count, Rule.KEEP if self.direct else self.update.rule)
            return
        for start in range(0, count, size):
            stop = min(start + size, count)
            job.scale = 1 / (stop - start) if mean else 1.0
            self._train_in_pieces(inputs, start, stop)

    def _run(self, inputs: Inputs, start: int, stop: int, rule: Rule) -> None:
        spec, rows, workspace, optimizing = self.spec, self.rows, self.workspace, rule != Rule.KEEP
        cycles = rules.batch_cycles(spec, rows, inputs.reading.share) + optimizing * self._step_cycles
        halved = bool(workspace.job.second_sink) and not inputs.reading.bounds  # augmented rows may be sparse
        suits_twins = rules.suits_twins(spec, rows, inputs.reading, halved)
        pace = pace_of(cycles, self.allowed)
        workspace.optimizer.rule = rule
        while start < stop:
            threads, batches = pace.next_call()
            end = min(start + rows * batches, stop)
            is_long = layout.ceil_div(end - start, rows) >= twins.FEWEST_BATCHES
            if suits_twins and threads == 2 and is_long and can_run_team():  # alone, a thread would do both twins' work
                schedule = twins.training(spec, rows, optimizing)
            else:
                schedule = plan.training(spec, rows, inputs.reading, threads, optimizing, halved)
            began = time.perf_counter()
            workspace.run(workspace.kernels.train, schedule, start, end, rows)
            if end - start >= rows:
                pace.record(threads, (time.perf_counter() - began) * rows / (end - start))
            start = end

    def _train_in_pieces(self, inputs: Inputs, start: int, stop: int) -> None:
        workspace, team = self.workspace, self.team
        self._run(inputs, *team.share(start, stop), Rule.KEEP)
        team.add_up(workspace.planes[GRADIENT])
        if self.update.rule != Rule.KEEP:
            workspace.optimizer.rule = self.update.rule
            workspace.run(workspace.kernels.train, plan.stepping(self.spec, self.rows, self.allowed), 0, 1, 1)
