"""The forward pass alone, over any number of rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .._spec import Spec
from ..kernels import entry
from ..kernels.job import Activation
from . import layout, machine, plan, rules, tables
from .tables import Inputs, Matrix, NotFiniteError
from .workspace import PARAMETERS, Shape, Workspace

Arrays = Sequence[np.ndarray]

_MOST_DIRECT_ROWS = 32
_WIDEST_EXPANDED = 4096  # a few sparse rows up to this width take that path too, and so give the same bits
_SET_UP_CYCLES = 150_000  # of a workspace, besides copying the weights in
_CHUNK_ROWS = 96  # that a thread takes at a time
_THREAD_CYCLES = 300_000  # the least work that pays for starting a thread
_SAMPLE_ROWS = 16  # to estimate the density
_WINDOW_BYTES = 4 * 2**20  # of inputs converted at a time


class ParametersNotFiniteError(Exception):
    """A weight or bias is NaN or infinite. The caller knows the names."""


@lru_cache(maxsize=64)
def _row_steps(spec: Spec) -> list[tuple[int, ...]]:
    kinds = [Activation[name.upper()].value for name in (*spec.activation, spec.output)]
    return [
        (*spec.sizes[i : i + 2], kind, layout.stride(spec.sizes[i + 1], spec.dtype)) for i, kind in enumerate(kinds)
    ]


@lru_cache(maxsize=64)
def _most_direct_rows(spec: Spec) -> int:
    """Up to here, reading the weights where they lie, once a row, beats laying them out for the tiles."""
    return min(_MOST_DIRECT_ROWS, 4 + _SET_UP_CYCLES // rules.batch_cycles(spec, 1, training=False))


def _few_rows(spec: Spec, weights: Arrays, biases: Arrays, X: np.ndarray) -> list[np.ndarray] | None:
    """Every layer's padded activations, or None if something is not finite."""
    forward_rows, rows = entry.load(spec.dtype).forward_rows, len(X)
    layers, below, below_stride = [], X, spec.sizes[0]
    for w, b, (inputs, outputs, kind, stride) in zip(weights, biases, _row_steps(spec), strict=True):
        above = np.zeros((rows, stride), spec.dtype)
        if not forward_rows(rows, below, below_stride, w, b, inputs, outputs, kind, above, stride):
            return None
        layers.append(above)
        below, below_stride = above, stride
    return layers


def _contiguous(X: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if X.dtype == dtype and X.flags.c_contiguous:
        return X
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(X, dtype)


def propagate(
    spec: Spec,
    weights: Arrays,
    biases: Arrays,
    X: Matrix,
    y: np.ndarray | None,
    threads: int | None,
    layers: tuple[int, ...],
) -> list[np.ndarray]:
    """The activations of some layers, then each row's cost if there are targets.

    Raises NotFiniteError or ParametersNotFiniteError.
    """
    if y is None and X.shape[0] <= _most_direct_rows(spec) and (tables.is_dense(X) or X.shape[1] <= _WIDEST_EXPANDED):
        few = _few_rows(spec, weights, biases, _contiguous(X if tables.is_dense(X) else X.toarray(), spec.dtype))
        if few is not None:
            return [few[layer - 1][:, : spec.sizes[layer]].copy() for layer in layers]
    results = {layer: np.empty((X.shape[0], spec.sizes[layer]), spec.dtype) for layer in layers}
    losses = None if y is None else np.empty(X.shape[0])
    _run(spec, weights, biases, X, threads, results, y, losses)
    return [*results.values()] if losses is None else [*results.values(), losses]


def _density(X: Matrix) -> float:
    """Estimated from a few rows, in the same way for dense and sparse matrices."""
    sample = X[:: layout.ceil_div(X.shape[0], _SAMPLE_ROWS)]
    return (np.count_nonzero(sample != 0) if tables.is_dense(X) else sample.nnz) / (sample.shape[0] * X.shape[1])


def _run(
    spec: Spec,
    weights: Arrays,
    biases: Arrays,
    X: Matrix,
    threads: int | None,
    results: dict[int, np.ndarray],
    y: np.ndarray | None,
    losses: np.ndarray | None,
) -> None:
    count, allowed = X.shape[0], machine.allowed_threads(threads)
    density = _density(X)
    team = max(1, min(allowed, count // 8, rules.batch_cycles(spec, count, training=False) // _THREAD_CYCLES))
    rows = min(_CHUNK_ROWS, rules.piece_rows(spec, 1.0), layout.round_up(layout.ceil_div(count, team), 6))
    in_place = not tables.is_dense(X) or tables.is_readable(X)
    window = count if in_place else max(rows * team, _WINDOW_BYTES // (8 * spec.sizes[0]))

    with Workspace.take(Shape(spec, rows * team, team)) as workspace:
        if not workspace.put(PARAMETERS, weights, biases):
            raise ParametersNotFiniteError
        for start in range(0, count, window):
            part = slice(start, start + window)
            matrix = tables.readable(X if window == count else X[part], spec.dtype)
            if not tables.is_dense(matrix):
                tables.count_nonzeros(matrix, spec.dtype, team)
            inputs = Inputs(spec, matrix, density, _CHUNK_ROWS, 0, team)
            workspace.feed(inputs, None if y is None else tables.table_of(y[part]))
            workspace.job.point(losses=None if losses is None else losses[part])
            for layer, result in results.items():
                workspace.layers[layer].point(results=result[part])

            schedule = plan.inference(spec, rows, inputs.reading, team, tuple(results), y is not None)
            span = rows * max(team, rules.batches_per_call(rules.batch_cycles(spec, rows, inputs.reading.share, False)))
            for first in range(0, matrix.shape[0], span):
                workspace.run(workspace.kernels.infer, schedule, first, min(first + span, matrix.shape[0]), rows)
            if workspace.fault[0]:
                try:
                    tables.count_nonzeros(matrix, spec.dtype, team)
                except NotFiniteError as error:
                    raise NotFiniteError(start + error.row) from None
        for layer in results:
            workspace.layers[layer].point(results=None)
