"""Running single kernels from Python."""

import numpy as np

from fastnet._engine import layout
from fastnet._engine.threads.program import Op, Program
from fastnet.kernels.jit.types import Constant
from fastnet.kernels.job import Job
from fastnet.kernels.runtime.tasks import take_whole_batches

DTYPES = [np.dtype(np.float64), np.dtype(np.float32)]

lanes = layout.lanes


class Uncached(Constant):
    """An argument that keeps a kernel of the tests out of the cache, whose key does not cover their source."""

    is_built_in, key = False, "uncached"


UNCACHED = Uncached()


def run_kernel(kernel, dtype, rows, *arguments, scratch=None, **job):
    """On one batch of so many rows. `job` has the fields of its `Job`."""
    scratch = np.zeros(1, dtype) if scratch is None else scratch.view(dtype)
    phases = [[[Op(kernel, slice(0, rows), arguments)]]]
    Program(take_whole_batches, phases, Job(dtype, **job), scratch[None]).run(0, rows, rows)
