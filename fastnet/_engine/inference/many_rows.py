"""The forward pass alone, over any number of rows and in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._input import arrays, targets
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels.serving.products import FEW_ROWS, WIDE_COLUMNS
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples
from ..data.uneven import Uneven, short_spans
from ..plan import inference
from ..plan.lowering import Work
from ..plan.workspace import Workspace
from . import direct
from .server import threads_for

_COPY_USES = 4  # how often a chunk of rows must use each first-layer weight to repay laying them out
_CHUNK_ROWS = 96  # that a thread takes at a time
_SAMPLE_ROWS = 16  # to estimate the density
_WINDOW_BYTES = 4 * 2**20  # of inputs converted at a time
_WINDOW_ITEMS = 2**20  # outputs, or gathered inputs, held at a time


def predict(
    model: Model,
    name: str,
    X: Matrix,
    layers: tuple[int, ...],
    y: np.ndarray | None = None,
    part: slice | None = None,
    as_in_training: bool = False,
    in_own_units: bool = False,
) -> list[np.ndarray]:
    """The last few layers' activations, then each row's cost if there are targets. Only for a `part` of X, if given.

    With targets or `as_in_training` the kernels are those of training, so that scoring an epoch compiles few more.
    The costs may be `in_own_units`, and not the scaled ones. Layers are numbered from 1, as in `sizes`.
    """
    settings, rows = model.settings, X if part is None or part == slice(0, X.shape[0]) else X[part]
    count, as_in_training = rows.shape[0], as_in_training or y is not None
    activations = [np.empty((count, settings.sizes[layer]), settings.dtype) for layer in layers]
    if not as_in_training and _is_direct(model, rows) and direct.predict(model, rows, activations):
        return activations
    results = {layer - 1: array for layer, array in zip(layers, activations, strict=True)}
    losses = None if y is None else np.empty(count)
    try:
        _run(model, rows, results, y, losses, in_own_units)
    except _NotFiniteError as error:
        raise arrays.not_finite(settings.dtype, name, X, error.args[0] + (part.start if part else 0)) from None
    return activations if losses is None else [*activations, losses]


def windows(start: int, stop: int, width: int) -> Iterator[slice]:
    size = max(1, _WINDOW_ITEMS // width)
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def classify(model: Model, name: str, X: Matrix, as_in_training: bool = False) -> np.ndarray:
    settings, labels = model.settings, np.empty(X.shape[0], np.int64)
    for part in windows(0, len(labels), settings.sizes[-1]):
        [outputs] = predict(model, name, X, (settings.depth,), part=part, as_in_training=as_in_training)
        labels[part] = targets.classes_of_outputs(outputs)
    return labels


class _NotFiniteError(Exception):
    """An input is NaN or infinite. The argument is its row."""


def _density(X: Matrix, scaling: Scaling | None) -> float:
    """The share of X that is not zero, estimated from a few rows in the same way for dense and sparse matrices."""
    sample = X[:: layout.ceil_div(X.shape[0], _SAMPLE_ROWS)]
    if is_dense(X):
        return np.count_nonzero(tables.are_nonzero(sample, scaling)) / sample.size
    return tables.with_shifted_columns(sample, scaling).nnz / (sample.shape[0] * X.shape[1])


def _is_direct(model: Model, X: Matrix) -> bool:
    """Whether to use the model's own arrays, rather than lay them out in a workspace."""
    settings, count = model.settings, X.shape[0]
    if count <= FEW_ROWS:
        return True
    if not is_dense(X) and X.shape[1] > WIDE_COLUMNS:
        return False
    return not (
        direct.may_gain_from_layout(settings, count)
        and heuristics.skips_zeros(settings, _density(X, model.scaling), _CHUNK_ROWS, training=False)
    )


def _is_wide(X: Matrix, scaling: Scaling | None) -> bool:
    """Whether the first layer's weights are used so thinly that they are best read where they lie."""
    count, width = X.shape
    if is_dense(X) or width <= WIDE_COLUMNS:
        return False
    nonzeros = X.nnz + count * len(tables.shifted_columns(scaling))
    return nonzeros * min(count, _CHUNK_ROWS) < _COPY_USES * count * width


def chunks(model: Model, count: int, may_use_lanes: bool = True, share: float = 1.0) -> tuple[Work, int]:
    """The work that a thread takes at a time, and the number of threads, for a forward pass over so many rows."""
    settings, threads = model.settings, threads_for(model, count, share=share)
    if may_use_lanes and heuristics.takes_lanes(settings, count):
        return Work(heuristics.block_rows(settings, count), in_lanes=True), threads
    rows = min(_CHUNK_ROWS, heuristics.piece_rows(settings, share), layout.round_up(layout.ceil_div(count, threads), 6))
    return Work(rows), threads


def _run(
    model: Model, X: Matrix, results: dict[int, np.ndarray], y: np.ndarray | None, losses: np.ndarray | None,
    in_own_units: bool,
) -> None:  # fmt: skip
    settings, count, scaling = model.settings, X.shape[0], model.scaling
    is_wide = _is_wide(X, scaling)
    share = 2.0 ** (X.nnz // count).bit_length() / X.shape[1] if is_wide else 1.0  # rounded, to share programs
    work, threads = chunks(model, count, share=share)
    density = 1.0 if work.in_lanes or is_wide else _density(X, scaling)
    is_readable = arrays.is_readable(X) if is_dense(X) else not len(tables.shifted_columns(scaling))
    window = count if is_readable or is_wide else max(work.rows * threads, _WINDOW_BYTES // (8 * settings.sizes[0]))

    with Workspace.take(settings) as workspace:
        if is_wide:
            for weights, array in zip(workspace.callers_arrays.values(), model.checked_arrays(), strict=True):
                weights.set(data=array)
        else:
            workspace.planes.load(model)
        for start in range(0, count, window):
            part = slice(start, start + window)
            matrix = tables.readable(X if window == count else X[part], settings.dtype, scaling)
            examples = Examples(model, matrix, None if y is None else y[part], scaling, in_own_units)
            if is_wide:
                examples.uneven = Uneven.of(settings, np.diff(matrix.indptr))
            elif not work.in_lanes:
                examples.skip_zeros_to_predict(density, _CHUNK_ROWS)
            own = work.on(examples, losses is not None)._replace(in_place=is_wide)
            program = workspace.program(inference.on_each_thread, inference.outputs, threads, own, tuple(results))
            workspace.feed(examples)
            workspace.job.set(losses=None if losses is None else losses[part])
            for layer, result in results.items():
                workspace.results[layer].set(data=result[part])
            # Dense rows have not been counted, so they may all be full.
            cycles = heuristics.batch_cycles(
                settings, work.rows, own.reading.share if examples.nonzeros else share, False
            )
            for span in short_spans(examples.uneven, None, 0, examples.count):
                program.sweep(*span, work.rows, cycles)
            if workspace.fault[0] or not is_dense(matrix):  # dense rows are checked as they are read
                _require_finite(examples, start, parameters_too=bool(workspace.fault[0]))
                workspace.fault[0] = 0  # finite numbers have overflowed
            workspace.raise_any_failure()
            if losses is not None:
                losses[part] *= examples.cost_parameters.unit
        for struct in (*workspace.results.values(), *(workspace.callers_arrays.values() if is_wide else ())):
            struct.set(data=None)  # a spare workspace must not keep the caller's arrays alive


def _require_finite(examples: Examples, first_row: int, parameters_too: bool) -> None:
    if parameters_too:
        examples.model.finite_arrays()
    counts = tables.count_by_row(examples.X, examples.inputs, examples.model.threads)
    if counts.min() < 0:
        raise _NotFiniteError(first_row + int(counts.argmin()))
