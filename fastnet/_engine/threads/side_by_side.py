"""Whole runs side by side, one on each thread. The kernels hold no GIL, and these threads share no barrier."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

import numba

from ...kernels.jit import linker
from . import machine

Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # on Windows, Ctrl-C does not end a wait


def _thread_count(runs: int, at_most: int | None) -> int:
    size = min(runs, machine.allowed_threads(at_most))
    if size > 1:
        with linker.keeping_start_method(), linker.avoiding_second_openmp():
            size = min(size, numba.get_num_threads())  # a caller's `set_num_threads` is a limit too
    return size


def run_each(runs: Sequence[Callable[[], Result]], at_most: int | None) -> list[Result]:
    """After Ctrl-C or an error in one, the others end as they would after Ctrl-C."""
    size, halt = _thread_count(len(runs), at_most), threading.Event()
    if size == 1:
        with machine.limit_threads(at_most):
            return [run() for run in runs]
    with ThreadPoolExecutor(size, "fastnet", initializer=machine.work_alone, initargs=(halt,)) as pool:
        try:
            futures = [pool.submit(run) for run in runs]
            running = set(futures)
            while running:
                ended, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()  # which raises its error
            return [future.result() for future in futures]
        finally:
            halt.set()
            pool.shutdown(cancel_futures=True)
