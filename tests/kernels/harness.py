"""Calling single kernels from Python, on buffers between poisoned margins."""

from functools import cache

import numpy as np

from fastnet.kernels import compiler, entry
from fastnet.kernels.target import VECTOR_BYTES

DTYPES = [np.dtype(np.float64), np.dtype(np.float32)]
MARGIN = 1024  # bytes
POISON = 0xFF  # NaN as a real, and a wild index as an integer


def lanes(dtype):
    return VECTOR_BYTES // dtype.itemsize


@cache
def _compiled(function, dtype):
    entry.load(dtype)
    with entry.compiling_for(dtype):
        return compiler.njit(function)


def call(function, dtype, *arguments):
    """Run a function of the tests that is written like a kernel."""
    return _compiled(function, dtype).entry_point(*arguments)


class Arena:
    """Hands out buffers with poison right before and right after each."""

    def __init__(self):
        self.blocks = []

    def zeros(self, size, dtype):
        length = int(size) * np.dtype(dtype).itemsize
        block = np.full(length + 2 * MARGIN, POISON, np.uint8)
        block[MARGIN : MARGIN + length] = 0
        self.blocks.append(block)
        return block[MARGIN : MARGIN + length].view(dtype)

    def copy(self, array):
        inside = self.zeros(array.size, array.dtype).reshape(array.shape)
        inside[...] = array
        return inside

    def is_intact(self):
        return all((block[:MARGIN] == POISON).all() and (block[-MARGIN:] == POISON).all() for block in self.blocks)
