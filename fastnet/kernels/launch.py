"""The two ways into a worker kernel. Both take the addresses of the worker and of its job."""

from typing import Any

from numba import prange

from .compiler import inline, primitive
from .cpu import KERNEL_FLOAT_MODE, atomic_add, atomic_load, call_worker, swap_float_mode
from .simd import INT64
from .values import Ints


@primitive
def _ints_at(builder: Any, address: int) -> Ints:
    return builder.inttoptr(address, INT64.as_pointer())


@inline
def _work(worker: int, job: int, thread: int) -> None:
    # Denormals, from saturated sigmoids and decaying moments, would slow late epochs down.
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    call_worker(worker, job, thread)
    swap_float_mode(mode)


@inline
def _attend(worker: int, job: int, thread: int, threads: int, attendance: int) -> None:
    counts = _ints_at(attendance)
    atomic_add(counts, 1)
    _work(worker, job, thread)
    if atomic_load(counts) < threads:
        atomic_add(counts + 1, 1)


def run_parallel(worker: int, job: int, threads: int, attendance: int) -> None:
    """Compiled with `parallel=True`: one region for all the batches of a call.

    `attendance` is the address of two zeroed counts: threads that came, and those that ran out of work before all had.
    """
    for thread in prange(threads):
        _attend(worker, job, thread, threads, attendance)


def run_serial(worker: int, job: int) -> None:
    """For small work, forked children, a crowded machine, and while another Python thread has the parallel region."""
    _work(worker, job, 0)
