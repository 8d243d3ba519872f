"""A model's forward pass, with its slopes or without, as a function that users' own compiled code can call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels import frozen
from ...kernels.activations import SOFTMAX, Activation
from ...kernels.jit import linker
from ...kernels.jit.types import Matrix, array_of, matrix_of
from .. import layout
from ..plan.steps import activation_kernel

# A kernel's first two arguments are places for its result and its exception. It ignores any beyond its own.
_Kernel = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_size_t] * 5)

# Code that calls a frozen network holds only its address, and Numba never unloads that code.
_kept: list[frozen.Layers] = []


def _padded(values: np.ndarray) -> Matrix:
    copy = layout.matrix(len(values), values.shape[1], values.dtype)
    copy[:] = values
    return matrix_of(copy, values.dtype)


def _layer(function: Activation, W: np.ndarray, b: np.ndarray, with_slopes: bool, backwards: bool) -> frozen.Layer:
    return frozen.Layer(
        W.dtype,
        W=_padded(W),
        b=_padded(b[None]).target("data"),
        activate=linker.address(activation_kernel(function), W.dtype, function),
        differentiate=linker.address(frozen.differentiate, W.dtype, function) if with_slopes else 0,
        transposed=_padded(W.T) if backwards else None,
    )


def _layers(model: Model, with_slopes: bool) -> frozen.Layers:
    settings, parameters = model.settings, model.finite_arrays()
    dtype, depth, sizes = settings.dtype, settings.depth, settings.sizes
    backwards = with_slopes and sizes[-1] < sizes[0]  # there is a pass for each unit of the end that it starts from
    each = zip(settings.functions, parameters[:depth], parameters[depth:], strict=True)
    width = layout.round_up(max(sizes) + 1, layout.line(dtype))
    return frozen.Layers(
        dtype,
        depth=depth,
        layers=array_of([_layer(*layer, with_slopes, backwards) for layer in each]),
        width=width,
        zeros=layout.zeros(width, dtype),
        ends_in_softmax=settings.functions[-1] is SOFTMAX,
        backwards=backwards,
    )


def freeze(model: Model, with_slopes: bool = False) -> Callable[[Any], Any]:
    dtype, inputs, outputs = model.settings.dtype, model.settings.sizes[0], model.settings.sizes[-1]
    _kept.append(network := _layers(model, with_slopes))

    # Numba refuses to cache code that holds a ctypes function, as it must, since the addresses change.
    kernel = _Kernel(linker.address(frozen.predict_with_slopes if with_slopes else frozen.predict, dtype))
    address, real = ctypes.addressof(network), dtype.type
    widths = 1 + network.depth + 2 * frozen.TANGENTS * with_slopes
    size = widths * network.width + frozen.SPARE_VECTORS * layout.lanes(dtype)
    spare = (network.width + (frozen.SPARE_VECTORS - 1) * layout.lanes(dtype)) * dtype.itemsize  # softmax leaves it
    complaint = f"a compiled network takes one row of {inputs} numbers"
    # Numba compiles copies of these arrays in.
    scaling = model.scaling or Scaling(np.zeros(inputs), np.ones(inputs), np.zeros(outputs), np.ones(outputs))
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
        kernel(row.ctypes.data + spare, row.ctypes.data + spare, address, row.ctypes.data, slopes_address)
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
