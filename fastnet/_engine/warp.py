"""Driving the image-resampling kernel."""

import numpy as np

from ..kernels import entry
from ..kernels.dense import SCRATCH_BYTES
from ..kernels.distort import Warp
from . import layout, machine, plan, threads

_THREAD_PIXELS = 20_000  # the least work that pays for starting a thread
_CALL_PIXELS = 8_000_000  # in one compiled call, since Ctrl-C waits for its end


def warp(
    images: np.ndarray, row_basis: np.ndarray, fields: np.ndarray, column_basis: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """New images, resampled as `kernels.distort.Warp` describes."""
    kernels, (count, height, width), terms = entry.load(dtype), images.shape, len(column_basis)
    stride = layout.stride(width, dtype)
    team = max(1, min(machine.allowed_threads(None), images.size // _THREAD_PIXELS))
    scratch_size = (
        layout.stride((4 * height + terms) * stride + (height + 3) * (width + 3), dtype)
        + SCRATCH_BYTES // dtype.itemsize
    )
    results, counter = np.empty(images.shape, dtype), np.zeros(1, np.int64)

    job = Warp(height=height, width=width, stride=stride, terms=terms, scratch_size=scratch_size)
    job.point(
        images=np.ascontiguousarray(images, dtype),
        results=results,
        row_basis=np.ascontiguousarray(row_basis, dtype),
        column_basis=np.ascontiguousarray(np.pad(column_basis, ((0, 0), (0, stride - width))), dtype),
        fields=np.ascontiguousarray(fields, dtype),
        zeros=layout.zeros(stride, dtype),
        counters=counter,
        scratch=layout.zeros(team * scratch_size, dtype),
    )
    for job.start, job.stop in plan.split(count, layout.ceil_div(images.size, _CALL_PIXELS)):
        counter[0] = 0
        threads.run(kernels, kernels.warp, job, team)
    return results
