"""A model's forward pass as a function that users' own compiled code can call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels import frozen
from ...kernels.activations import Activation
from ...kernels.jit import linker
from ...kernels.jit.types import array_of, matrix_of
from .. import layout
from ..plan.steps import activation_kernel

# A kernel's first two arguments are places for its result and its exception.
_Kernel = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_size_t] * 4)

# Code that calls a frozen network holds only its address, and Numba never unloads that code.
_kept: list[frozen.Layers] = []


def _layer(function: Activation, W: np.ndarray, b: np.ndarray) -> frozen.Layer:
    dtype = W.dtype
    weights, biases = layout.matrix(len(W), len(b), dtype), layout.matrix(1, len(b), dtype)
    weights[:], biases[0] = W, b
    activate = linker.address(activation_kernel(function), dtype, function)
    return frozen.Layer(dtype, W=matrix_of(weights, dtype), b=biases, activate=activate)


def freeze(model: Model) -> Callable[[Any], np.ndarray]:
    settings, parameters = model.settings, model.finite_arrays()
    dtype, depth, inputs, outputs = settings.dtype, settings.depth, settings.sizes[0], settings.sizes[-1]
    layers = list(map(_layer, settings.functions, parameters[:depth], parameters[depth:]))
    width = layout.round_up(max(settings.sizes) + 1, layout.line(dtype))
    _kept.append(network := frozen.Layers(dtype, depth=depth, layers=array_of(layers), width=width))

    # Numba refuses to cache code that holds a ctypes function, as it must, since the addresses change.
    kernel, address, real = _Kernel(linker.address(frozen.predict, dtype)), ctypes.addressof(network), dtype.type
    size = 2 * width + 4 * layout.lanes(dtype)
    spare = (size - layout.lanes(dtype)) * dtype.itemsize
    complaint = f"a compiled network takes one row of {inputs} numbers"
    # Numba compiles copies of these arrays in.
    scaling = model.scaling or Scaling(np.zeros(inputs), np.ones(inputs), np.zeros(outputs), np.ones(outputs))
    answer = scaling.output_dtype(dtype).type
    input_shift, input_factor, output_shift, output_factor = map(np.array, scaling.vectors)

    @numba.njit(nogil=True)
    def predict(x: Any) -> np.ndarray:
        values = np.asarray(x)
        if values.ndim != 1 or values.size != inputs:
            raise ValueError(complaint)
        row, result = np.empty(size, real), np.empty(outputs, answer)
        for i, value in enumerate(values.flat):
            row[i] = (value - input_shift[i]) * input_factor[i]
        kernel(row.ctypes.data + spare, row.ctypes.data + spare, address, row.ctypes.data)
        for i in range(outputs):
            result[i] = row[i] / output_factor[i] + output_shift[i]
        return result

    return predict
