"""The forward pass alone, over any number of rows and in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._input import arrays, targets
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.scaling import Scaling
from ..._model.settings import Settings, make_settings
from ...kernels import copies
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples
from ..data.uneven import Uneven, short_spans
from ..plan import phases
from ..plan.workspace import PARAMETERS, Shape, Workspace
from ..threads import machine
from . import direct
from .direct import THREAD_CYCLES

_WIDE_COLUMNS = 4096  # up to here, sparse rows take the path of dense ones, and so give the same bits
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
) -> list[np.ndarray]:
    """The last few layers' activations, then each row's cost if there are targets. Only for a `part` of X, if given.

    With targets or `as_in_training` the kernels are those of training, so that scoring an epoch compiles few more.
    """
    settings, rows = model.settings, X if part is None or part == slice(0, X.shape[0]) else X[part]
    count, as_in_training = rows.shape[0], as_in_training or y is not None
    activations = [np.empty((count, settings.sizes[layer]), settings.dtype) for layer in layers]
    if not as_in_training and _is_direct(model, rows) and direct.predict(model, rows, activations):
        return activations
    results = dict(zip(layers, activations, strict=True))
    losses = None if y is None else np.empty(count)
    try:
        (_run_wide if _is_wide(rows, model.scaling) else _run)(model, rows, results, y, losses)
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
    if count <= direct.FEW_ROWS:
        return True
    if not is_dense(X) and X.shape[1] > _WIDE_COLUMNS:
        return False
    return not (
        direct.may_gain_from_layout(settings, count)
        and heuristics.skips_zeros(settings, _density(X, model.scaling), _CHUNK_ROWS, training=False)
    )


def _is_wide(X: Matrix, scaling: Scaling | None) -> bool:
    """Whether the first layer's weights are used so thinly that they are best read where they lie."""
    count, width = X.shape
    if is_dense(X) or width <= _WIDE_COLUMNS:
        return False
    nonzeros = X.nnz + count * len(tables.shifted_columns(scaling))
    return nonzeros * min(count, _CHUNK_ROWS) < _COPY_USES * count * width


def chunked_shape(model: Model, settings: Settings, count: int, passes: int = 1) -> Shape:
    """A workspace with a chunk of rows for each thread, which goes through the layers so many times."""
    paying = min(count // 8, passes * heuristics.batch_cycles(settings, count, training=False) // THREAD_CYCLES)
    threads = max(1, min(machine.allowed_threads(model.threads), paying))
    rows = max(1, heuristics.piece_rows(settings, 1.0) // passes)
    rows = min(_CHUNK_ROWS, rows, layout.round_up(layout.ceil_div(count, threads), 6))
    return Shape(settings, rows * threads, threads)


def in_lanes_if_quicker(shape: Shape, count: int) -> Shape:
    """A `chunked_shape` for so many rows, with a block in place of each chunk if the lanes should lie across them."""
    if not heuristics.takes_lanes(shape.settings, count):
        return shape
    return shape._replace(rows=heuristics.block_rows(shape.settings, count) * shape.threads, in_lanes=True)


def _run(
    model: Model, X: Matrix, results: dict[int, np.ndarray], y: np.ndarray | None, losses: np.ndarray | None
) -> None:
    settings, count, scaling = model.settings, X.shape[0], model.scaling
    shape = in_lanes_if_quicker(chunked_shape(model, settings, count), count)
    density = 1.0 if shape.in_lanes else _density(X, scaling)
    is_readable = arrays.is_readable(X) if is_dense(X) else not len(tables.shifted_columns(scaling))
    window = count if is_readable else max(shape.rows, _WINDOW_BYTES // (8 * settings.sizes[0]))

    with Workspace.take(shape) as workspace:
        workspace.load(model)
        for start in range(0, count, window):
            part = slice(start, start + window)
            matrix = tables.readable(X if window == count else X[part], settings.dtype, scaling)
            examples = Examples(model, matrix, None if y is None else y[part], scaling)
            if not shape.in_lanes:
                examples.skip_zeros_to_predict(density, _CHUNK_ROWS)
            _sweep(workspace, examples, results, losses, part)
            if workspace.fault[0] or not is_dense(matrix):  # dense rows are checked as they are read
                _require_finite(examples, start)


def _run_wide(
    model: Model, X: Matrix, results: dict[int, np.ndarray], y: np.ndarray | None, losses: np.ndarray | None
) -> None:
    """Run sparse rows in place, in the workspace of a network with as many inputs as a row has nonzeros."""
    settings, (W, *others) = model.settings, model.checked_arrays()
    inputs = min(_WIDE_COLUMNS, 2 ** (X.nnz // X.shape[0]).bit_length())  # rounded, so that calls share a workspace
    narrowed = make_settings(**settings.as_dict() | {"sizes": (inputs, *settings.sizes[1:])})
    examples = Examples(model, tables.readable(X, settings.dtype, model.scaling), y, model.scaling)
    examples.reading = heuristics.Reading(in_place=True)
    examples.uneven = Uneven.of(settings, np.diff(X.indptr))

    with Workspace.take(chunked_shape(model, narrowed, examples.count)) as workspace:
        if workspace.put(PARAMETERS, [np.zeros_like(W, shape=(inputs, W.shape[1])), *others]) != copies.DONE:
            model.finite_arrays()
        workspace.first_layer.set(W=W, b=others[settings.depth - 1], inputs=len(W), units=W.shape[1])
        _sweep(workspace, examples, results, losses, slice(None))
        workspace.first_layer.set(W=None, b=None)
        if workspace.fault[0]:  # if neither check raises, finite numbers have overflowed
            workspace.fault[0] = 0
            model.finite_arrays()
            _require_finite(examples, 0)


def _sweep(
    workspace: Workspace,
    examples: Examples,
    results: dict[int, np.ndarray],
    losses: np.ndarray | None,
    part: slice,
) -> None:
    """Run all the examples, into a part of the results and the losses."""
    shape, rows = workspace.shape, workspace.shape.rows // workspace.shape.threads
    program = workspace.program(phases.inference, phases.Work.on(examples, losses is not None), tuple(results))
    workspace.feed(examples)
    workspace.job.set(losses=None if losses is None else losses[part])
    for layer, result in results.items():
        workspace.layers[layer].results.set(data=result[part])
    share = examples.reading.share if examples.nonzeros else 1.0  # dense rows have not been counted
    cycles = heuristics.batch_cycles(shape.settings, rows, share, False)
    span = rows * max(shape.threads, heuristics.batches_per_call(cycles))
    for first in range(0, examples.count, span):
        for start, stop in short_spans(examples.uneven, None, first, min(first + span, examples.count)):
            program.run(start, stop, rows)
            if losses is not None and not workspace.fault[0]:  # bad inputs are the caller's to report
                workspace.raise_any_failure()
    for layer in results:
        workspace.layers[layer].results.set(data=None)


def _require_finite(examples: Examples, first_row: int) -> None:
    counts = tables.count_by_row(examples.X, examples.inputs, examples.model.threads)
    if counts.min() < 0:
        raise _NotFiniteError(first_row + int(counts.argmin()))
