"""Predicting from the model's own arrays, with buffers and ops that are kept between calls.

Nothing that is kept holds a parameter's value, so an edit to the weights is always seen.
"""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..._input.arrays import Matrix, is_dense
from ..._model.functions import cost_parameters
from ..._model.model import Model
from ..._model.settings import Settings
from ...kernels import copies
from ...kernels.rows import read
from ...kernels.serving.products import FEW_ROWS, MOST_ROWS
from .. import heuristics
from ..data import tables
from ..data.tables import Reader
from ..plan import inference
from ..plan.lowering import Work
from ..plan.workspace import Workspace
from .server import SHORT_CYCLES, Member, Server, binding, scaling_bindings, take, threads_for

_SPARSE_WIDTH, _SPARSE_ROWS = 128, 400  # from both on, rows that are mostly zeros repay laying the weights out

_FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))
_cost_parameters = lru_cache(maxsize=32)(cost_parameters)

Kind = tuple[Settings, bool, bool]  # and whether the kernels scale its inputs, and restore its outputs' units


def _member(kind: Kind, items: np.dtype | None, rows: int, stored: int, read_targets: Reader) -> Member:
    """For so many rows of dense `items`, or of CSR if that is None, and the outputs of the last `stored` layers.

    A call brings the parameters, and then those of these that apply: the inputs' and the outputs' scalings, the CSR's
    starts and columns, and the targets with room for each row's cost.
    """
    settings, scales, restores = kind
    workspace, layers = Workspace(settings), tuple(range(settings.depth - stored, settings.depth))
    reader = (read.read_csr,) if items is None else (read.read_dense, read.Items(items, scales))
    bindings = [binding(workspace.callers_arrays[each[:2]], "data", each.shape) for each in settings.parameters]
    bindings += scaling_bindings(workspace.inputs) if scales else []
    bindings += scaling_bindings(workspace.results[layers[-1]]) if restores else []
    bindings += [binding(workspace.inputs, "starts"), binding(workspace.inputs, "columns")] if items is None else []
    bindings += [binding(workspace.targets, "data"), binding(workspace.job, "losses")] if read_targets else []
    work = Work(rows, read_inputs=reader, read_targets=read_targets, with_costs=bool(read_targets), in_place=True)
    plan = partial(inference.outputs, workspace, work, layers)
    return Member(workspace, plan, bindings, {layer: settings.sizes[layer + 1] for layer in layers})


def _server(
    kinds: tuple[Kind, ...], items: np.dtype | None, is_few: bool, stored: int, read_targets: Reader = ()
) -> Server:
    every = [settings for settings, *_ in kinds]
    chunk = FEW_ROWS if is_few else min(MOST_ROWS, *(heuristics.piece_rows(each, 1.0) for each in every))
    row_cycles = sum(heuristics.batch_cycles(each, MOST_ROWS, training=False) for each in every) // MOST_ROWS
    return Server([_member(kind, items, chunk, stored, read_targets) for kind in kinds], chunk, row_cycles)


def _in_own_units(model: Model, settings: Settings) -> tuple[Kind, list[Any]]:
    """The kind and the arrays for a call that takes and gives the data's own units, unless those need float64."""
    parameters, scaling = model.arrays(), model.scaling
    if scaling is None:
        return (settings, False, False), parameters
    if scales := scaling.changes_inputs:
        parameters += scaling.input_shift, scaling.input_factor
    if restores := scaling.changes_outputs and scaling.keeps_output_dtype:
        parameters += scaling.output_shift, scaling.output_factor
    return (settings, scales, restores), parameters


def may_gain_from_layout(settings: Settings, rows: int) -> bool:
    """Whether a workspace's copy of the weights would pay, should the rows turn out to be mostly zeros."""
    return rows > _SPARSE_ROWS and settings.sizes[0] >= _SPARSE_WIDTH


def run(model: Model, X: Matrix, y: np.ndarray | None, results: list[np.ndarray]) -> bool:
    """Fill in the last few layers' activations for readable rows, and say whether all was finite.

    With scaled targets, the last result is each row's cost in the targets' own units.
    """
    settings, scaling, count, others = model.settings, model.scaling, X.shape[0], list[Any]()
    kind = settings, False, False
    if is_dense(X):
        data, row_bytes, items = X, X.strides[0], X.dtype
        if scaling and scaling.changes_inputs:
            kind = settings, True, False
            others += scaling.input_shift, scaling.input_factor
    else:
        data, row_bytes, items = tables.scaled_nonzeros(X, settings.dtype, scaling), 0, None
        others += np.ascontiguousarray(X.indptr, np.int64), np.ascontiguousarray(X.indices, np.int32)
    read_targets = () if y is None else tables.reader_of(y)
    activations = results if y is None else results[:-1]
    server, idle = take(_server, (kind,), items, count <= FEW_ROWS, len(activations), read_targets)
    if y is not None:
        workspace, parameters = server.workspace, _cost_parameters(settings.cost, settings.output, scaling, True)
        workspace.cost_parameters[0], workspace.cost_parameters[1], _ = parameters
        workspace.targets.row_bytes = y.strides[0]
        others += y, results[-1]
    threads = threads_for(model, count)
    status = server.run([model.arrays() + others], data, row_bytes, count, activations, threads)
    if status == copies.NOT_PLAIN:
        status = server.run([model.checked_arrays() + others], data, row_bytes, count, activations, threads)
    idle.append(server)
    if y is not None and scaling:
        results[-1] *= parameters.unit
    return status == copies.DONE


def _plain_rows(X: Any, width: int) -> int:
    """How many rows an unchecked X has, if it is a contiguous vector or matrix of floats. Else 0."""
    if type(X) is not np.ndarray or X.dtype not in _FLOATS or not X.flags.c_contiguous:
        return 0
    if X.ndim == 1:
        return 1 if len(X) == width else 0
    return len(X) if X.ndim == 2 and X.shape[1] == width else 0


def predict_plain(
    model: Model, X: Any, settings: Settings, hidden: list[np.ndarray] | None = None
) -> np.ndarray | None:
    """The outputs in the targets' units, if an unchecked X and the parameters are plain and finite.

    `settings` stand in for the model's. The hidden layers' activations are added to `hidden`, if that is given.
    """
    sizes, scaling = settings.sizes, model.scaling
    rows = _plain_rows(X, sizes[0])
    is_few = rows <= FEW_ROWS
    if not rows or (not is_few and may_gain_from_layout(settings, rows)):
        return None
    kind, parameters = _in_own_units(model, settings)
    results = [outputs := np.empty((rows, sizes[-1]) if X.ndim == 2 else sizes[-1], settings.dtype)]
    if hidden is not None:
        for width in sizes[1:-1]:
            hidden.append(np.empty((rows, width) if X.ndim == 2 else width, settings.dtype))
        results = hidden + results
    server, idle = take(_server, (kind,), X.dtype, is_few, len(results))
    status = server.run(
        [parameters], X, sizes[0] * X.itemsize, rows, results, 1 if is_few else threads_for(model, rows)
    )
    idle.append(server)
    if status != copies.DONE:
        return None
    return outputs if scaling is None or scaling.keeps_output_dtype else scaling.restored_outputs(outputs)


def predict_plain_by_each(models: list[Model], X: Any) -> np.ndarray | None:
    """`predict_plain` for each model in one short compiled call, or None if that will not do."""
    sizes = models[0].settings.sizes
    if not (rows := _plain_rows(X, sizes[0])) or may_gain_from_layout(models[0].settings, rows):
        return None
    kinds, parameters = [], []
    for model in models:
        if model.scaling is None:  # `_in_own_units`, without the call that would take as long as a small member
            kind, own = (model.settings, False, False), model.arrays()
        elif model.scaling.keeps_output_dtype:
            kind, own = _in_own_units(model, model.settings)
        else:
            return None
        kinds.append(kind)
        parameters.append(own)
    (server, idle), outputs = take(_server, tuple(kinds), X.dtype, rows <= FEW_ROWS, 1), None
    if rows * server.row_cycles < SHORT_CYCLES * min(len(models), 4):
        outputs = np.empty((len(models), *X.shape[:-1], sizes[-1]), models[0].settings.dtype)
        if server.run(parameters, X, sizes[0] * X.itemsize, rows, [outputs]):
            outputs = None
    idle.append(server)
    return outputs
