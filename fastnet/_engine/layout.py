"""How matrices lie in the engine's buffers."""

from typing import Any

import numpy as np

from ..kernels.target import CACHE_LINE, VECTOR_BYTES


def ceil_div(size: int, unit: int) -> int:
    return -(-size // unit)


def round_up(size: int, unit: int) -> int:
    return ceil_div(size, unit) * unit


def lanes(dtype: np.dtype) -> int:
    return VECTOR_BYTES // dtype.itemsize


def line(dtype: np.dtype) -> int:
    """Items in a cache line."""
    return CACHE_LINE // dtype.itemsize


def stride(width: int, dtype: np.dtype) -> int:
    """The padded length of a row: whole vectors, and whole cache lines unless it is less than one."""
    if round_up(width, lanes(dtype)) < line(dtype):
        return round_up(width, lanes(dtype))
    lines = ceil_div(width, line(dtype))
    # At a multiple of four lines, a column would crowd into a quarter of the cache's sets, or fewer.
    return (lines + (lines > 4 and lines % 4 == 0)) * line(dtype)


def zeros(size: int, dtype: Any) -> np.ndarray:
    """A buffer that starts on a cache line, and shares none."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + 2 * CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + length].view(dtype)
