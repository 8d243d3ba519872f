"""Predicting from the model's own arrays, with buffers and ops that are kept between calls.

Nothing that is kept holds a parameter's value, so an edit to the weights is always seen.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..._cached import cached_property
from ..._input import arrays
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.settings import Settings
from ...kernels import copies, softmax
from ...kernels.activations import SOFTMAX
from ...kernels.jit import linker
from ...kernels.jit.objects import ARRAY_TYPE
from ...kernels.jit.types import array_of, matrix_of
from ...kernels.job import Job
from ...kernels.rows import read
from ...kernels.runtime.tasks import take_whole_batches
from ...kernels.serving import network, products
from ...kernels.serving.network import FEW_ROWS
from ...kernels.serving.products import MOST_ROWS
from .. import heuristics, layout
from ..data import tables
from ..threads import machine
from ..threads.program import Op, Ops, Program

THREAD_CYCLES = 300_000  # the least work that pays for starting a thread
_SHORT_CYCLES = 2 * THREAD_CYCLES  # a call of less work keeps the GIL
_SPARSE_WIDTH, _SPARSE_ROWS = 128, 400  # from both on, rows that are mostly zeros repay laying the weights out
_WINDOW_BYTES = 4 * 2**20  # of inputs converted at a time
_SPARE_BYTES = 8 * 2**20  # larger buffers are not kept for the next call

_FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))

Member = tuple[Settings, bool, bool]  # and whether the kernels scale its inputs, and restore its outputs' units


def _network(job: Job, member: Member, items: np.dtype | None, rows: int) -> tuple[network.Network, Ops]:
    """Buffers for so many rows of dense `items`, or of CSR if that is None, and the ops that they point to."""
    settings, is_scaled, restores = member
    dtype, sizes, span = settings.dtype, settings.sizes, slice(0, rows)
    table, is_read = read.Table(dtype, width=sizes[0]), items is not None and (is_scaled or items != dtype)
    X = layout.matrix(rows, sizes[0], dtype) if is_read else np.empty((0, sizes[0]), dtype)
    Zs = [layout.matrix(rows + network.ABREAST, units, dtype) for units in sizes[1:]]
    As = [*Zs[:-1], layout.matrix(rows + network.ABREAST, sizes[-1], dtype)]
    belows = [matrix_of(view, dtype) for view in (X, *As[:-1])]
    weights = [products.Weights(dtype, inputs=n, units=units) for n, units in pairwise(sizes)]

    ops: dict[Hashable, Op] = {}
    if items is None:
        ops["sparse"] = Op(products.forward_sparse, span, (table, weights[0], Zs[0]))
    elif is_read:
        ops["read"] = Op(read.read_dense, span, (read.Items(items, is_scaled), table, 0, X))
    for i, function in enumerate(settings.functions):
        ops["activate", i] = Op(
            softmax.activate if function is SOFTMAX else network.activate, span, (function, Zs[i], As[i])
        )
        if rows > FEW_ROWS:
            ops["tiles", i] = Op(products.forward_tiles, span, (weights[i], belows[i], Zs[i]))
    ready = Ops(list(ops.values()), dtype)
    op = dict(zip(ops, ready.table, strict=True)).get
    layers = [
        network.Layer(
            dtype,
            weights=weights[i],
            below=belows[i],
            Z=matrix_of(Zs[i], dtype),
            A=matrix_of(As[i], dtype),
            tiles=op(("tiles", i)),
            activate=op(("activate", i)),
            results=copies.Results(dtype),
        )
        for i in range(settings.depth)
    ]
    buffers = network.Network(
        dtype,
        job=job,
        array_type=ARRAY_TYPE,
        depth=settings.depth,
        layers=array_of(layers),
        X=table,
        scales=is_scaled,
        restores=restores,
        read=op("read"),
        forward_sparse=op("sparse"),
        scratch=layout.zeros(products.SCRATCH_BYTES // dtype.itemsize, dtype),
        values=layout.zeros(products.BLOCK, dtype),
        columns=layout.zeros(products.BLOCK, np.int32),
    )
    return buffers, ready


class _Server:
    """Buffers for each member of an ensemble, or for each thread of one network."""

    def __init__(self, members: tuple[Member, ...], items: np.dtype | None, is_few: bool) -> None:
        every = [settings for settings, *_ in members]
        self.dtype = dtype = every[0].dtype
        self.chunk = FEW_ROWS if is_few else min(MOST_ROWS, *(heuristics.piece_rows(each, 1.0) for each in every))
        self.row_cycles = sum(heuristics.batch_cycles(each, MOST_ROWS, training=False) for each in every) // MOST_ROWS
        widths = sum(sum(each.sizes[items is None :]) for each in every)
        self.is_small = self.chunk * widths * dtype.itemsize <= _SPARE_BYTES
        self.fault = layout.zeros(1, np.int64)
        self.job = Job(dtype, fault=self.fault)
        self.networks, self._ops = zip(*(_network(self.job, each, items, self.chunk) for each in members), strict=True)
        self.side_by_side = array_of(self.networks)
        self.call = linker.call(network.predict, dtype)

    @cached_property
    def _program(self) -> Program:
        tasks = [[Op(network.run_chunk, slice(0, self.chunk), (each,))] for each in self.side_by_side]
        return Program(take_whole_batches, [tasks], self.job, np.empty((len(tasks), 0), self.dtype))

    def run(self, parameters: list[Any], X: np.ndarray, row_bytes: int, rows: int, results: list[np.ndarray]) -> int:
        """For one network. Long work goes to the threads, without the GIL and in calls that Ctrl-C can wait for."""
        threads = len(self.networks)
        if threads == 1 and rows * self.row_cycles < _SHORT_CYCLES:
            return self.call(self.side_by_side, [parameters], X, row_bytes, rows, self.chunk, results)
        if self.call(self.side_by_side, [parameters] * threads, X, row_bytes, rows, 0, results):
            return copies.NOT_PLAIN
        chunk = min(self.chunk, max(2 * FEW_ROWS, layout.ceil_div(rows, threads)))
        span = chunk * threads * heuristics.batches_per_call(chunk * self.row_cycles + 1)
        for start in range(0, rows, span):
            self._program.run(start, min(start + span, rows), chunk)
        return copies.NOT_FINITE if self.fault[0] else copies.DONE


@lru_cache(maxsize=32)
def _idle(*key: Any) -> list[_Server]:
    """The servers for these arguments that no thread is using. There are as many as were ever used at once."""
    return []


def _take(members: tuple[Member, ...], items: np.dtype | None, is_few: bool) -> tuple[_Server, list[_Server]]:
    """A server that is this thread's alone, and where to put it back unless the call is cut short."""
    idle = _idle(members, items, is_few)
    try:
        return idle.pop(), idle
    except IndexError:
        server = _Server(members, items, is_few)
        return server, idle if server.is_small else []


def _in_own_units(model: Model) -> tuple[Member, list[Any]]:
    """The member and the arrays for a call that takes and gives the data's own units, unless those need float64."""
    parameters, scaling = model.arrays(), model.scaling
    if scaling is None:
        return (model.settings, False, False), parameters
    if scales := scaling.changes_inputs:
        parameters += scaling.input_shift, scaling.input_factor
    if restores := scaling.changes_outputs and scaling.keeps_output_dtype:
        parameters += scaling.output_shift, scaling.output_factor
    return (model.settings, scales, restores), parameters


def _threads(model: Model, rows: int) -> int:
    if rows < 16 or model.threads == 1:
        return 1
    paying = min(rows // 8, heuristics.batch_cycles(model.settings, rows, training=False) // THREAD_CYCLES)
    return 1 if paying < 2 else min(machine.allowed_threads(model.threads), paying)


def may_gain_from_layout(settings: Settings, rows: int) -> bool:
    """Whether a workspace's copy of the weights would pay, should the rows turn out to be mostly zeros."""
    return rows > _SPARSE_ROWS and settings.sizes[0] >= _SPARSE_WIDTH


def predict(model: Model, X: Matrix, results: list[np.ndarray]) -> bool:
    """Fill in the last few layers' activations for checked rows, and say whether all was finite."""
    settings, scaling, count = model.settings, model.scaling, X.shape[0]
    if not is_dense(X):
        return _predict_sparse(model, tables.with_shifted_columns(X, scaling), results)
    if not arrays.is_readable(X):
        window = max(MOST_ROWS, _WINDOW_BYTES // (8 * settings.sizes[0]))
        return all(
            predict(model, tables.readable(X[part], settings.dtype, scaling), [A[part] for A in results])
            for part in (slice(start, start + window) for start in range(0, count, window))
        )
    vectors = (scaling.input_shift, scaling.input_factor) if scaling and scaling.changes_inputs else ()
    server, idle = _take(((settings, bool(vectors), False),) * _threads(model, count), X.dtype, count <= FEW_ROWS)
    status = server.run([*model.arrays(), *vectors], X, X.strides[0], count, results)
    if status == copies.NOT_PLAIN:
        status = server.run([*model.checked_arrays(), *vectors], X, X.strides[0], count, results)
    idle.append(server)
    return status == copies.DONE


def _predict_sparse(model: Model, X: Matrix, results: list[np.ndarray]) -> bool:
    settings, count = model.settings, X.shape[0]
    values = tables.scaled_nonzeros(X, settings.dtype, model.scaling)
    starts, columns = np.ascontiguousarray(X.indptr, np.int64), np.ascontiguousarray(X.indices, np.int32)
    server, idle = _take(((settings, False, False),) * _threads(model, count), None, count <= FEW_ROWS)
    for each in server.networks:
        each.target("X").set(starts=starts, columns=columns)
    status = server.run(model.checked_arrays(), values, 0, count, results)
    for each in server.networks:
        each.target("X").set(starts=None, columns=None)
    idle.append(server)
    return status == copies.DONE


def _plain_rows(X: Any, width: int) -> int:
    """How many rows an unchecked X has, if it is a contiguous vector or matrix of floats. Else 0."""
    if type(X) is not np.ndarray or X.dtype not in _FLOATS or not X.flags.c_contiguous:
        return 0
    if X.ndim == 1:
        return 1 if len(X) == width else 0
    return len(X) if X.ndim == 2 and X.shape[1] == width else 0


def predict_plain(model: Model, X: Any) -> np.ndarray | None:
    """The outputs in the targets' units, if an unchecked X and the parameters are plain and finite."""
    settings, scaling = model.settings, model.scaling
    sizes = settings.sizes
    rows = _plain_rows(X, sizes[0])
    is_few = rows <= FEW_ROWS
    if not rows or (not is_few and may_gain_from_layout(settings, rows)):
        return None
    member, parameters = _in_own_units(model)
    server, idle = _take((member,) if is_few else (member,) * _threads(model, rows), X.dtype, is_few)
    outputs = np.empty((rows, sizes[-1]) if X.ndim == 2 else sizes[-1], settings.dtype)
    status = server.run(parameters, X, sizes[0] * X.itemsize, rows, [outputs])
    idle.append(server)
    if status != copies.DONE:
        return None
    return outputs if scaling is None or scaling.keeps_output_dtype else scaling.restored_outputs(outputs)


def predict_plain_by_each(models: list[Model], X: Any) -> np.ndarray | None:
    """`predict_plain` for each model in one short compiled call, or None if that will not do."""
    sizes = models[0].settings.sizes
    if not (rows := _plain_rows(X, sizes[0])) or may_gain_from_layout(models[0].settings, rows):
        return None
    members, parameters = [], []
    for model in models:
        if model.scaling is None:  # `_in_own_units`, without the call that would take as long as a small member
            member, own = (model.settings, False, False), model.arrays()
        elif model.scaling.keeps_output_dtype:
            member, own = _in_own_units(model)
        else:
            return None
        members.append(member)
        parameters.append(own)
    (server, idle), outputs = _take(tuple(members), X.dtype, rows <= FEW_ROWS), None
    if rows * server.row_cycles < _SHORT_CYCLES * min(len(models), 4):
        outputs = np.empty((len(models), *X.shape[:-1], sizes[-1]), server.dtype)
        if server.call(server.side_by_side, parameters, X, sizes[0] * X.itemsize, rows, server.chunk, [outputs]):
            outputs = None
    idle.append(server)
    return outputs
