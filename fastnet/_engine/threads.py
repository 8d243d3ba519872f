"""Running a worker kernel on one thread or several."""

import ctypes
import threading
import time

import numba

from ..kernels.entry import Kernels
from ..kernels.values import Struct
from . import machine

# Numba's workqueue layer aborts the process if two Python threads are in parallel regions at once. On any
# layer, a second team would only fight the first for the cores.
_parallel_region = threading.Lock()

# A region ends only when all its threads have turned up. On a crowded machine one of them may wait a whole time
# slice for its core, which is far longer than a short call. After such a stall, calls keep to one thread for a while.
_STALL_SECONDS = 0.001  # longer than waking a thread, shorter than a time slice
_REST_PER_STALL = 8  # so stalls take about a ninth of the time
_LONGEST_REST_SECONDS = 1.0
_rest_until = 0.0


class _Attendance(ctypes.Structure):
    _fields_ = (("came", ctypes.c_int64), ("left_early", ctypes.c_int64))


def can_run_team() -> bool:
    return not _parallel_region.locked() and time.perf_counter() >= _rest_until


def run(kernels: Kernels, worker: int, job: Struct, threads: int) -> None:
    if threads > 1:
        threads = machine.allowed_threads(threads)  # the process may have forked, or lost cores, since the plan
    if threads == 1 or not can_run_team():
        kernels.run_serial(worker, ctypes.addressof(job))
    else:
        _run_team(kernels, worker, ctypes.addressof(job), threads)


def _run_team(kernels: Kernels, worker: int, job: int, threads: int) -> None:
    global _rest_until
    run_parallel, attendance = kernels.run_parallel, _Attendance()
    with _parallel_region:
        limit = numba.get_num_threads()  # a caller's `set_num_threads` is a limit too
        try:
            if threads < limit:
                numba.set_num_threads(threads)  # or the rest of the pool would wake up and spin
            began = time.perf_counter()
            run_parallel(worker, job, min(threads, limit), ctypes.addressof(attendance))
            ended = time.perf_counter()
        finally:
            if threads < limit:
                numba.set_num_threads(limit)
    if attendance.left_early and ended - began > _STALL_SECONDS:
        _rest_until = ended + min(_REST_PER_STALL * (ended - began), _LONGEST_REST_SECONDS)
