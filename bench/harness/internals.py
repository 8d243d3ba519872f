"""Every use that the benchmarks make of fastnet's private names."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastnet._engine import layout
from fastnet._engine.threads.program import for_every_row
from fastnet.kernels import step
from fastnet.kernels.job import Job
from fastnet.kernels.products import dense

FLOAT64 = np.dtype(np.float64)


def dense_product(A: np.ndarray, B: np.ndarray) -> tuple[Callable[[], object], np.ndarray]:
    """Return a call of the dense kernel on copies of float64 A and B, and the array in which it puts A @ B."""
    rows, outputs = len(A), B.shape[1]
    product = _padded(np.zeros((rows, outputs)))
    arguments = _padded(A), _padded(B), _padded(np.zeros((1, outputs))), product
    program = for_every_row(step.forward, arguments, Job(FLOAT64), 1, rows, dense.SCRATCH_BYTES // FLOAT64.itemsize)
    return partial(program.run, 0, rows, rows), product


def _padded(matrix: np.ndarray) -> np.ndarray:
    padded = layout.matrix(*matrix.shape, FLOAT64)
    padded[...] = matrix
    return padded
