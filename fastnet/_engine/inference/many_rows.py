"""The forward pass alone, over any number of rows and in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._input import arrays, targets
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels.serving.products import FEW_ROWS, WIDE_COLUMNS
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples, checked_inputs
from ..data.uneven import Uneven, short_spans
from ..plan import inference
from ..plan.lowering import Work
from ..plan.workspace import Workspace
from . import direct
from .server import threads_for

_COPY_USES = 4  # how often a chunk of rows must use each first-layer weight to repay laying them out
_CHUNK_ROWS = 96  # that a thread takes at a time
_LANES_ROWS = 3000  # from here on, the lanes' quicker costs repay a workspace
_SAMPLE_ROWS = 16  # to estimate the density
_WINDOW_ITEMS = 2**20  # outputs, or converted inputs, held at a time


def predict(
    model: Model, name: str, X: Matrix, layers: int = 1, y: np.ndarray | None = None, as_in_training: bool = False
) -> list[np.ndarray]:
    """The activations of the last so many `layers`, and then each row's cost if there are scaled targets.

    The costs are in the targets' own units, unless `as_in_training`. That also keeps to training's kernels, so that
    scoring an epoch compiles few more.
    """
    return _predict(model, X, layers, y, as_in_training, partial(_require_finite, model, name, X))


def classify(model: Model, name: str, X: Matrix, as_in_training: bool = False) -> np.ndarray:
    labels, require_finite = np.empty(X.shape[0], np.int64), partial(_require_finite, model, name, X)
    for part in windows(0, len(labels), model.settings.sizes[-1]):
        [outputs] = _predict(model, _rows(X, part), 1, None, as_in_training, require_finite)
        labels[part] = targets.classes_of_outputs(outputs)
    return labels


def windows(start: int, stop: int, width: int) -> Iterator[slice]:
    size = max(1, _WINDOW_ITEMS // width)
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def _rows(X: Matrix, part: slice) -> Matrix:
    return X if part == slice(0, X.shape[0]) else X[part]  # a sparse matrix's slice is a copy


def _require_finite(model: Model, name: str, X: Matrix) -> None:
    """After a kernel's fault. It passes if finite numbers have overflowed."""
    model.finite_arrays()
    checked_inputs(model, name, X)


def _predict(
    model: Model, X: Matrix, layers: int, y: np.ndarray | None, as_in_training: bool, require_finite: Callable[[], None]
) -> list[np.ndarray]:
    settings, count = model.settings, X.shape[0]
    results = [np.empty((count, width), settings.dtype) for width in settings.sizes[len(settings.sizes) - layers :]]
    results += [] if y is None else [np.empty(count)]
    if as_in_training or not _is_direct(model, X, with_costs=y is not None):
        _run_in_workspace(model, X, y, results, not as_in_training, require_finite)
        return results
    is_finite = True
    for window in _readable_windows(model, X, y, results):
        is_finite &= direct.run(model, *window)
    if not is_finite:
        require_finite()
    return results


def _readable_windows(
    model: Model, X: Matrix, y: np.ndarray | None, results: list[np.ndarray]
) -> Iterator[tuple[Matrix, np.ndarray | None, list[np.ndarray]]]:
    """Runs of X's rows as the kernels can read them, with the same rows of the other two."""
    (count, width), scaling, dtype = X.shape, model.scaling, model.settings.dtype
    copied = (0 if arrays.is_readable(X) else width) if is_dense(X) else len(tables.shifted_columns(scaling))
    if not copied:
        yield X if is_dense(X) else tables.readable(X, dtype, scaling), y, results
        return
    for part in windows(0, count, copied if is_dense(X) else copied + X.nnz // count):
        yield (
            tables.readable(_rows(X, part), dtype, scaling),
            None if y is None else y[part],
            [A[part] for A in results],
        )


def _density(X: Matrix, scaling: Scaling | None) -> float:
    sample = X[:: layout.ceil_div(X.shape[0], _SAMPLE_ROWS)]
    return tables.density(sample if is_dense(X) else tables.with_shifted_columns(sample, scaling), scaling)


def _is_direct(model: Model, X: Matrix, with_costs: bool) -> bool:
    """Whether a server takes the rows, rather than a workspace."""
    settings, count = model.settings, X.shape[0]
    if with_costs and not settings.outputs.are_compared:
        return False
    if count <= FEW_ROWS:
        return True
    if with_costs and count > _LANES_ROWS and heuristics.takes_lanes(settings, count):
        return False
    return not _is_wide(X, model.scaling) and not (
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


def _run_in_workspace(
    model: Model, X: Matrix, y: np.ndarray | None, results: list[np.ndarray], in_own_units: bool,
    require_finite: Callable[[], None],
) -> None:  # fmt: skip
    settings, count, scaling = model.settings, X.shape[0], model.scaling
    activations = results if y is None else results[:-1]
    layers = tuple(range(settings.depth - len(activations), settings.depth))
    is_wide = _is_wide(X, scaling)
    share = 2.0 ** (X.nnz // count).bit_length() / X.shape[1] if is_wide else 1.0  # rounded, to share programs
    work, threads = chunks(model, count, share=share)
    density = 1.0 if work.in_lanes or is_wide else _density(X, scaling)

    with Workspace.take(settings) as workspace:
        if is_wide:
            for weights, array in zip(workspace.callers_arrays.values(), model.checked_arrays(), strict=True):
                weights.set(data=array)
        else:
            workspace.planes.load(model)
        for matrix, own_y, own_results in _readable_windows(model, X, y, results):
            examples = Examples(model, matrix, own_y, scaling, in_own_units)
            if is_wide:
                examples.uneven = Uneven.of(settings, np.diff(matrix.indptr))
            elif not work.in_lanes:
                examples.skip_zeros_to_predict(density, _CHUNK_ROWS)
            own = work.on(examples, y is not None)._replace(in_place=is_wide)
            program = workspace.program(inference.on_each_thread, inference.outputs, threads, own, layers)
            workspace.feed(examples)
            workspace.job.set(losses=None if y is None else own_results[-1])
            for layer, result in zip(layers, own_results, strict=False):
                workspace.results[layer].set(data=result)
            # Dense rows have not been counted, so they may all be full.
            cycles = heuristics.batch_cycles(
                settings, work.rows, own.reading.share if examples.nonzeros else share, False
            )
            for span in short_spans(examples.uneven, None, 0, examples.count):
                program.sweep(*span, work.rows, cycles)
            if not is_dense(X):  # dense rows are checked as they are read
                workspace.fault[0] |= tables.count_by_row(matrix, examples.inputs, 1).min() < 0
        if workspace.fault[0]:
            require_finite()
            workspace.fault[0] = 0
        workspace.raise_any_failure()
        for struct in (*workspace.results.values(), *(workspace.callers_arrays.values() if is_wide else ())):
            struct.set(data=None)  # a spare workspace must not keep the caller's arrays alive
    if y is not None:
        results[-1] *= examples.cost_parameters.unit
