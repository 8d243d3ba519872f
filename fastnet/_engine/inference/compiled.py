"""A model's forward pass, with its slopes or without, as a function that users' own compiled code can call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels.jit import linker
from ...kernels.jit.types import array_of
from ...kernels.rows import read
from ...kernels.serving import calls
from .. import layout
from ..plan import inference
from ..plan.lowering import Work
from ..plan.planes import Planes
from ..plan.workspace import Workspace
from ..threads.program import op_list

# A kernel's first two arguments are places for its result and its exception.
_Kernel = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_size_t] * 7)

# Code that calls a compiled network holds only its address, and Numba never unloads that code.
_kept: list[Any] = []


def _routine(planes: Planes, transposed: Planes | None, with_slopes: bool) -> calls.RowRoutine:
    workspace, dtype = Workspace(planes.settings), planes.settings.dtype
    workspace.planes, workspace.job.positions = planes, 1
    work = Work(1, read_inputs=(read.read_dense, read.Items(dtype)))
    return calls.RowRoutine(
        dtype,
        is_claimed=layout.zeros(1, np.int64),
        job=workspace.job,
        ops=op_list(inference.compiled(workspace, work, with_slopes, transposed), dtype),
        scratch=workspace.scratch(1),
        X=workspace.inputs,
        outputs=workspace.results[planes.settings.depth - 1],
        slopes=workspace.results[inference.SLOPES],
    )


def compile_row(model: Model, with_slopes: bool = False) -> Callable[[Any], Any]:
    settings = model.settings
    dtype, inputs, outputs = settings.dtype, settings.sizes[0], settings.sizes[-1]
    planes = Planes(settings, 1)
    transposed = Planes(settings, 1, all_transposed=True) if with_slopes and outputs < inputs else None
    for each in filter(None, (planes, transposed)):
        each.load(model)
    count = 2 ** numba.config.NUMBA_NUM_THREADS.bit_length()  # more than can run at once
    _kept.append(routines := array_of([_routine(planes, transposed, with_slopes) for _ in range(count)]))

    # Numba refuses to cache code that holds a ctypes function, as it must, since the addresses change.
    kernel, address, real = _Kernel(linker.address(calls.run_row, dtype)), ctypes.addressof(routines), dtype.type
    # The row has the outputs in place of the inputs, and then room for the kernel's result.
    size, spare = max(inputs, outputs) + 2, max(inputs, outputs) * dtype.itemsize
    complaint = f"a compiled network takes one row of {inputs} numbers"
    # Numba compiles copies of these arrays in.
    scaling = model.scaling or Scaling.neutral(settings.sizes)
    answer = scaling.output_dtype(dtype).type
    input_shift, input_factor, output_shift, output_factor = map(np.array, scaling.vectors)

    @numba.njit(nogil=True, inline="always")
    def run(x: Any, slopes_address: int) -> np.ndarray:
        values = np.asarray(x)
        if values.ndim != 1 or values.size != inputs:
            raise ValueError(complaint)
        row, result = np.empty(size, real), np.empty(outputs, answer)
        for i, value in enumerate(values.flat):
            row[i] = (value - input_shift[i]) * input_factor[i]
        start = row.ctypes.data
        kernel(start + spare, start + spare, address, count, start, start, slopes_address)
        for i in range(outputs):
            result[i] = row[i] / output_factor[i] + output_shift[i]
        return result

    def predict(x: Any) -> np.ndarray:
        return run(x, 0)

    def predict_with_slopes(x: Any) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.empty((outputs, inputs), real)
        result = run(x, slopes.ctypes.data)
        for i in range(outputs):
            unit = 1 / output_factor[i]
            for j in range(inputs):
                slopes[i, j] *= input_factor[j] * unit
        return result, slopes

    return numba.njit(nogil=True)(predict_with_slopes if with_slopes else predict)
