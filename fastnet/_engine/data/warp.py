"""Driving the image-resampling kernel."""

import numpy as np

from ...kernels import distort
from ...kernels.job import Job
from .. import layout
from ..threads import machine
from ..threads.program import for_every_row

_CHUNK = 16  # images that a thread takes at a time
_THREAD_PIXELS = 50_000  # the least work that pays for starting a thread
_CALL_PIXELS = 8_000_000  # in one compiled call, since Ctrl-C waits for its end


def warp(
    images: np.ndarray,
    maps: np.ndarray,
    row_bumps: np.ndarray,
    bends: np.ndarray,
    column_bumps: np.ndarray,
    dtype: np.dtype,
) -> np.ndarray:
    """New images, resampled as `distort.Warp` describes."""
    (count, height, width), bumps = images.shape, len(column_bumps)
    if max(height, width) > distort.LONGEST_SIDE or height * width > distort.MOST_PIXELS:
        raise ValueError(
            f"images must have at most {distort.MOST_PIXELS:,} pixels, and {distort.LONGEST_SIDE:,} along a side, "
            f"got {height:,} by {width:,}"
        )
    stride, results = layout.stride(width, dtype), np.empty(images.shape, dtype)
    padded_bumps = np.zeros((bumps, stride), dtype)
    padded_bumps[:, :width] = column_bumps
    arguments = distort.Warp(
        dtype,
        height=height,
        width=width,
        stride=stride,
        images=np.ascontiguousarray(images, dtype),
        results=results,
        maps=np.ascontiguousarray(maps, dtype),
        bumps=bumps,
        row_bumps=np.ascontiguousarray(row_bumps, dtype),
        column_bumps=padded_bumps,
        bends=np.ascontiguousarray(bends, dtype),
    )
    threads = max(1, min(machine.allowed_threads(None), images.size // _THREAD_PIXELS))
    framed = (height + distort.FRAME) * (width + distort.FRAME)
    scratch_size = layout.stride(3 * height * stride + 2 * bumps * layout.lanes(dtype) + framed, dtype)
    program = for_every_row(distort.warp, (arguments,), Job(dtype), threads, _CHUNK, scratch_size)
    for part in layout.split(count, layout.ceil_div(images.size, _CALL_PIXELS)):
        program.run(part.start, part.stop, _CHUNK)
    return results
