"""Lists of ops, made ready for the kernels and run on one thread or several."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np

from ..._cached import cached_property
from ...kernels.jit import linker
from ...kernels.jit.types import Constant, Matrix, address_of, hints_of, matrix_of
from ...kernels.job import Job
from ...kernels.runtime import launch, tasks
from ...kernels.runtime.ops import OP_SIZE, Op, OpList
from .. import heuristics, layout
from . import machine, pace

_RUNTIME = np.dtype(np.float64)

# Numba's workqueue layer aborts the process if two Python threads are in parallel regions at once. On any
# layer, a second region would only fight the first for the cores.
_parallel_region = threading.Lock()

# At a fork, Numba shuts TBB's pool down, even under another thread's region. So a fork waits for that to end,
# but not for ever: a signal handler may fork in the very thread that has the region.
_FORK_WAIT_SECONDS = 2.0
_fork = threading.local()


def _before_fork() -> None:
    _fork.has_region = _parallel_region.acquire(timeout=_FORK_WAIT_SECONDS)


def _after_fork() -> None:
    if vars(_fork).pop("has_region", False):
        _parallel_region.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


Task = list[Op]  # for one thread, in order
Phase = list[Task]  # none of which depends on another


def op_list(ops: Sequence[Op], dtype: np.dtype) -> OpList:
    """Ops as `kernels.runtime.ops` reads them. This compiles their kernels, and keeps all that they point to alive."""
    table, kept = np.zeros((len(ops), OP_SIZE), np.int64), list[Any](ops)
    for row, op in zip(table, ops, strict=True):
        machine.raise_if_halted()
        kernel = linker.address(op.kernel, dtype, *(each for each in op.arguments if isinstance(each, Constant)))
        _, *hints, _ = hints_of(op.kernel).values()
        words = [kernel, op.rows.start, op.rows.stop]
        for argument, hint in zip(op.arguments, hints, strict=True):
            if hint is Matrix and isinstance(argument, np.ndarray):
                argument = matrix_of(argument, dtype)
            elif hint is OpList:
                argument = op_list(argument, dtype)
            elif isinstance(argument, Constant):
                argument = None  # it is compiled in
            kept.append(argument)
            words.append(argument if hint is int else address_of(argument, hint, dtype))
        row[: len(words)] = words
    struct = OpList(dtype, count=len(ops), table=table)
    vars(struct)["arguments"] = kept
    return struct


class Program:
    """The same phases for every batch. `scratch` has a row for each thread, and `steps` counts the batches."""

    def __init__(
        self,
        worker: Callable[..., None],
        phases: list[Phase],
        job: Job,
        scratch: np.ndarray,
        steps: np.ndarray | None = None,
    ) -> None:
        self.phases, self.threads = phases, max(map(len, phases))
        all_tasks = [task for phase in phases for task in phase]
        self._counters = layout.zeros((len(all_tasks) + 1) * tasks.COUNTER_SPACING, np.int64)
        self._worker = linker.address(worker, _RUNTIME)
        self._schedule = tasks.Schedule(
            job.real,
            job=job,
            ops=op_list([op for task in all_tasks for op in task], job.real),
            tasks=np.cumsum([0, *map(len, all_tasks)], dtype=np.int64),
            phases=np.cumsum([0, *map(len, phases)], dtype=np.int64),
            phase_count=len(phases),
            counters=self._counters,
            steps=steps,
            scratch=scratch,
            scratch_size=scratch.strides[0] // _RUNTIME.itemsize,
        )

    @cached_property
    def _run_serial(self) -> Callable[[], None]:
        return partial(linker.call(launch.run_serial, _RUNTIME), self._worker, ctypes.addressof(self._schedule))

    def run(self, start: int, stop: int, batch_size: int) -> None:
        machine.raise_if_halted()
        schedule = self._schedule
        schedule.start, schedule.stop, schedule.batch_size = start, stop, batch_size
        self._counters.fill(0)
        threads = 1 if self.threads == 1 else pace.usable_threads(self.threads)
        if threads == 1 or _parallel_region.locked():
            self._run_serial()
        else:
            _run_parallel(self._worker, ctypes.addressof(schedule), threads)

    def sweep(self, start: int, stop: int, batch_size: int, cycles: int) -> None:
        """`run` on whole batches that each cost so much, in calls that are short enough for Ctrl-C."""
        span = batch_size * max(self.threads, heuristics.batches_per_call(cycles))
        for first in range(start, stop, span):
            self.run(first, min(first + span, stop), batch_size)


class _Attendance(ctypes.Structure):
    _fields_ = (("came", ctypes.c_int64), ("left_early", ctypes.c_int64))


def _run_parallel(worker: int, schedule: int, threads: int) -> None:
    run_parallel, attendance = linker.call(launch.run_parallel, _RUNTIME), _Attendance()
    with _parallel_region:
        limit = numba.get_num_threads()  # a caller's `set_num_threads` is a limit too
        try:
            if threads < limit:
                numba.set_num_threads(threads)  # or the rest of the pool would wake up and spin
            began = time.perf_counter()
            run_parallel(worker, schedule, min(threads, limit), ctypes.addressof(attendance))
            seconds = time.perf_counter() - began
        finally:
            if threads < limit:
                numba.set_num_threads(limit)
    if attendance.left_early:
        pace.note_late_thread(seconds)


def for_every_row(
    kernel: Callable[..., None], arguments: tuple[Any, ...], job: Job, threads: int, chunk: int, scratch_size: int = 0
) -> Program:
    """One op, for threads that take `chunk` rows at a time."""
    scratch = layout.zeros(threads * scratch_size, job.real).reshape(threads, scratch_size)
    return Program(tasks.take_whole_batches, [[[Op(kernel, slice(0, chunk), arguments)]] * threads], job, scratch)
