"""Buffers between poisoned margins."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from numba.core.registry import cpu_target

from fastnet._engine import layout
from fastnet._engine.inference import server
from fastnet._engine.pool import Pool

MARGIN = 1024  # bytes
POISON = 0xFF  # NaN as a real, and a wild index as an integer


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


@contextmanager
def poisoned_margins():
    """Send the engine's buffers, and all other arrays that it makes for the kernels to fill, through an arena."""
    cpu_target.target_context.refresh()  # or Numba might learn the stand-ins, and never NumPy's own functions
    arena = Arena()

    def zeros(shape, dtype=float, order="C"):
        return arena.zeros(np.prod(shape), dtype).reshape(shape, order=order)

    with (
        patch.object(layout, "zeros", arena.zeros),
        patch.multiple(np, empty=zeros, zeros=zeros),
        patch.multiple(Pool, take=lambda *_: None, keep=lambda *_: None),
        patch.object(server, "_idle", lambda *_: []),
    ):
        yield arena
    assert arena.is_intact()
