"""Each output's slope in each input."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.settings import Settings
from ...kernels.rows import read
from .. import heuristics, layout
from ..data import tables
from ..data.examples import checked_inputs
from ..plan import inference
from ..plan.lowering import Work
from ..plan.workspace import Workspace
from .server import Member, Server, binding, scaling_bindings, take, threads_for

_CHUNK_ROWS, _CHUNK_BYTES = 96, 2**19  # that go through each pass together, and their activations, at most
_FEWEST_ROWS = 6  # that fill a tile


def _server(settings: Settings, dtype: np.dtype, is_scaled: bool, is_few: bool) -> Server:
    workspace, (inputs, *_, outputs) = Workspace(settings), settings.sizes
    is_forward, passes = outputs > inputs, 1 + min(inputs, outputs)
    cached_rows = max(_FEWEST_ROWS, _CHUNK_BYTES // (sum(settings.sizes) * settings.dtype.itemsize))
    short_rows = max(1, heuristics.piece_rows(settings, 1.0) * _FEWEST_ROWS // passes)
    by_row = is_few or (is_forward and inputs >= layout.lanes(settings.dtype))  # and then stored by whole vectors
    rows = 1 if by_row else min(_CHUNK_ROWS, cached_rows, short_rows)
    plan = partial(
        inference.slopes, workspace, Work(rows, read_inputs=(read.read_dense, read.Items(dtype, is_scaled))), is_forward
    )
    factors = [*scaling_bindings(workspace.inputs), binding(workspace.results[inference.SLOPES], "factor")]
    row_cycles = passes * heuristics.batch_cycles(settings, _CHUNK_ROWS, training=False) // _CHUNK_ROWS
    return Server(
        [Member(workspace, plan, factors if is_scaled else [], {inference.SLOPES: inputs * outputs})], rows, row_cycles
    )


def jacobian(model: Model, name: str, X: Matrix) -> np.ndarray:
    """In the data's own units: (rows, outputs, inputs)."""
    settings, scaling, count = model.settings, model.scaling, X.shape[0]
    inputs, *_, outputs = settings.sizes
    rows = tables.readable(X if is_dense(X) else X.toarray(), settings.dtype, scaling)  # the result is larger still
    vectors = [scaling.input_shift, scaling.input_factor, scaling.output_factor] if scaling else []
    server, idle = take(_server, settings, rows.dtype, bool(vectors), count <= min(inputs, outputs, _FEWEST_ROWS))
    server.workspace.planes.load(model)
    result = np.empty((count, outputs, inputs), settings.dtype)
    threads = threads_for(model, count, min(inputs, outputs))
    if server.run([vectors], rows, rows.strides[0], count, [result], threads):
        checked_inputs(model, name, X)  # which says what is not finite
    idle.append(server)
    return result
