"""Running a worker kernel on one thread or several."""

import ctypes
import threading

import numba

from ..kernels.entry import Kernels
from ..kernels.values import Struct
from . import machine

# Numba's workqueue layer aborts the process if two Python threads are in parallel regions at once. On any
# layer, a second team would only fight the first for the cores.
_parallel_region = threading.Lock()


def run(kernels: Kernels, worker: int, job: Struct, threads: int) -> None:
    address = ctypes.addressof(job)
    if threads > 1:
        threads = machine.allowed_threads(threads)  # the process may have forked, or lost cores, since the plan
    if threads == 1 or _parallel_region.locked():
        kernels.run_serial(worker, address)
        return
    run_parallel = kernels.run_parallel
    with _parallel_region:
        before = numba.get_num_threads()
        if before <= threads:  # a caller's `set_num_threads` is a limit too
            run_parallel(worker, address, before)
            return
        try:
            numba.set_num_threads(threads)  # or the rest of the pool would wake up and spin
            run_parallel(worker, address, threads)
        finally:
            numba.set_num_threads(before)
