"""The two ways into a worker kernel. Both take the addresses of the worker and of its job."""

from numba import prange

from .compiler import inline
from .cpu import KERNEL_FLOAT_MODE, call_worker, swap_float_mode


@inline
def _work(worker: int, job: int, thread: int) -> None:
    # Denormals, from saturated sigmoids and decaying moments, would slow late epochs down.
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    call_worker(worker, job, thread)
    swap_float_mode(mode)


def run_parallel(worker: int, job: int, threads: int) -> None:
    """Compiled with `parallel=True`: one region for all the batches of a call."""
    for thread in prange(threads):
        _work(worker, job, thread)


def run_serial(worker: int, job: int) -> None:
    """For small work, forked children, and while another Python thread has the parallel region."""
    _work(worker, job, 0)
