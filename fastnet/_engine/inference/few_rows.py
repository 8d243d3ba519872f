"""Predicting a few rows from the model's own arrays, in one compiled call."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from ..._input import arrays
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.settings import Settings
from ...kernels import copies, few_rows
from ...kernels.jit import linker
from ...kernels.jit.objects import ARRAY_TYPE
from ...kernels.jit.types import array_of, matrix_of
from .. import heuristics, layout
from ..data import tables
from ..plan.steps import activation_op
from ..pool import Pool
from ..threads.program import Ops

_MOST_ROWS = 32
_SET_UP_CYCLES = 150_000  # of a workspace, besides copying the weights in

_spares: Pool[tuple[Settings, ...], _Buffers] = Pool()


@lru_cache(maxsize=64)
def most_rows(settings: Settings) -> int:
    """Up to here, reading the weights where they lie, once a row, beats laying them out for the tiles."""
    return min(_MOST_ROWS, 4 + _SET_UP_CYCLES // heuristics.batch_cycles(settings, 1, training=False))


def _layers(settings: Settings, As: list[np.ndarray]) -> tuple[few_rows.Layers, Ops]:
    dtype, rows = settings.dtype, len(As[0])
    Zs = [layout.matrix(rows, units, dtype) for units in settings.sizes[1:]]
    ops = [activation_op(f, slice(0, rows), Z, A) for f, Z, A in zip(settings.functions, Zs, As, strict=True)]
    ready = Ops(ops, dtype)
    layers = [
        few_rows.Layer(dtype, Z=matrix_of(Z, dtype), A=matrix_of(A, dtype), activate=op)
        for Z, A, op in zip(Zs, As, ready.table, strict=True)
    ]
    network = few_rows.Layers(
        dtype,
        array_type=ARRAY_TYPE,
        inputs=settings.sizes[0],
        depth=settings.depth,
        layers=array_of(layers),
        scratch=layout.zeros(2 * (rows + layout.lanes(dtype)), dtype),
        values=layout.zeros(few_rows.BLOCK, dtype),
        columns=layout.zeros(few_rows.BLOCK, np.int32),
    )
    return network, ready


class _Buffers:
    """For one network, or for the members of an ensemble."""

    def __init__(self, members: tuple[Settings, ...]) -> None:
        rows, dtype = min(map(most_rows, members)), members[0].dtype
        self.As = [[layout.matrix(rows, units, dtype) for units in each.sizes[1:]] for each in members]
        networks, self._ops = zip(*map(_layers, members, self.As), strict=True)
        self.networks = array_of(networks) if len(networks) > 1 else networks[0]
        self._predict = linker.call(few_rows.predict, dtype)

    def run(self, models: list[Model], rows: int, values: np.ndarray, outputs: np.ndarray, pitch: int = 0) -> bool:
        """Fill in `outputs`, and say whether all was finite. Each model's inputs start `pitch` values further on."""
        status = self._predict(self.networks, list(map(Model.arrays, models)), rows, values, pitch, outputs)
        if status == copies.NOT_PLAIN:
            status = self._predict(self.networks, list(map(Model.checked_arrays, models)), rows, values, pitch, outputs)
        return status == copies.DONE


def _scaled(model: Model, X: np.ndarray) -> np.ndarray:
    """Dense rows as the first layer takes them."""
    if (scaling := model.scaling) is None or not scaling.changes_inputs:
        return arrays.contiguous(X, model.settings.dtype)
    with np.errstate(all="ignore"):  # the kernel reports what is not finite
        return np.ascontiguousarray((X - scaling.input_shift) * scaling.input_factor, model.settings.dtype)


def predict(model: Model, X: Matrix, layers: tuple[int, ...]) -> list[np.ndarray] | None:
    """Some layers' activations, or None if something is not finite."""
    settings, rows = model.settings, X.shape[0]
    buffers = _spares.take((settings,)) or _Buffers((settings,))
    outputs = np.empty((rows, settings.sizes[-1]), settings.dtype)
    if is_dense(X):
        is_finite = buffers.run([model], rows, _scaled(model, X), outputs)
    else:
        X = tables.with_shifted_columns(X, model.scaling)
        starts, columns = np.ascontiguousarray(X.indptr, np.int64), np.ascontiguousarray(X.indices, np.int32)
        buffers.networks.set(sparse_starts=starts, sparse_columns=columns)
        is_finite = buffers.run([model], rows, tables.scaled_nonzeros(X, settings.dtype, model.scaling), outputs)
        buffers.networks.set(sparse_starts=None, sparse_columns=None)
    results = [outputs if layer == settings.depth else buffers.As[0][layer - 1][:rows].copy() for layer in layers]
    _spares.keep((settings,), buffers)
    return results if is_finite else None


def predict_row(model: Model, x: Any) -> np.ndarray | None:
    """The outputs for an unchecked x, if it is a plain vector or one-row matrix of floats and all is well."""
    settings = model.settings
    if type(x) is not np.ndarray or x.dtype.kind != "f":
        return None
    sizes, shape, key = settings.sizes, x.shape, (settings,)
    if shape != (sizes[0],) and shape != (1, sizes[0]):
        return None
    buffers = _spares.take(key) or _Buffers(key)
    outputs = np.empty(sizes[-1] if len(shape) == 1 else (1, sizes[-1]), settings.dtype)
    is_finite = buffers.run([model], 1, _scaled(model, x), outputs)
    _spares.keep(key, buffers)
    return outputs if is_finite else None


def predict_few_by_each(models: list[Model], X: Any) -> np.ndarray | None:
    """Each model's outputs for an unchecked X, if it is a plain vector or a few rows of floats and all is well."""
    key = tuple([model.settings for model in models])
    sizes, dtype = key[0].sizes, key[0].dtype
    if type(X) is not np.ndarray or X.dtype.kind != "f" or X.ndim not in (1, 2) or X.shape[-1] != sizes[0]:
        return None
    rows = X.size // sizes[0]
    if rows != 1 and not 1 < rows <= min(map(most_rows, key)):
        return None
    buffers = _spares.take(key) or _Buffers(key)
    outputs = np.empty((len(models), *X.shape[:-1], sizes[-1]), dtype)
    if len({model.scaling for model in models}) == 1:
        is_finite = buffers.run(models, rows, _scaled(models[0], X), outputs)
    else:
        is_finite = buffers.run(models, rows, np.array([_scaled(model, X) for model in models]), outputs, X.size)
    _spares.keep(key, buffers)
    return outputs if is_finite else None
