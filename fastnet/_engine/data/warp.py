"""Driving the image-resampling kernel."""

import numpy as np

from ...kernels import distort
from ...kernels.job import Job
from ...kernels.products.dense import SCRATCH_BYTES
from .. import layout
from ..threads import machine
from ..threads.program import for_every_row

_CHUNK = 16  # images that a thread takes at a time
_THREAD_PIXELS = 20_000  # the least work that pays for starting a thread
_CALL_PIXELS = 8_000_000  # in one compiled call, since Ctrl-C waits for its end


def warp(
    images: np.ndarray, row_basis: np.ndarray, fields: np.ndarray, column_basis: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """New images, resampled as `distort.Warp` describes."""
    (count, height, width), terms = images.shape, len(column_basis)
    if max(height, width) > distort.LONGEST_SIDE or height * width > distort.MOST_PIXELS:
        raise ValueError(
            f"images must have at most {distort.MOST_PIXELS:,} pixels, and {distort.LONGEST_SIDE:,} along a side, "
            f"got {height:,} by {width:,}"
        )
    stride, results = layout.stride(width, dtype), np.empty(images.shape, dtype)
    arguments = distort.Warp(
        dtype,
        height=height,
        width=width,
        stride=stride,
        terms=terms,
        images=np.ascontiguousarray(images, dtype),
        results=results,
        row_basis=np.ascontiguousarray(row_basis, dtype),
        column_basis=np.ascontiguousarray(np.pad(column_basis, ((0, 0), (0, stride - width))), dtype),
        fields=np.ascontiguousarray(fields, dtype),
        zeros=layout.zeros(stride, dtype),
    )
    threads = max(1, min(machine.allowed_threads(None), images.size // _THREAD_PIXELS))
    image_room = layout.stride(
        (5 * height + terms) * stride + (height + distort.FRAME) * (width + distort.FRAME), dtype
    )
    scratch_size = SCRATCH_BYTES // dtype.itemsize + image_room
    program = for_every_row(distort.warp, (arguments,), Job(dtype), threads, _CHUNK, scratch_size)
    for part in layout.split(count, layout.ceil_div(images.size, _CALL_PIXELS)):
        program.run(part.start, part.stop, _CHUNK)
    return results
