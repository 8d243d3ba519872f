"""Predicting from the model's own arrays, with buffers and ops that are kept between calls.

Nothing that is kept holds a parameter's value, so an edit to the weights is always seen.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np

from ..._cached import cached_property
from ..._input import arrays
from ..._input.arrays import Matrix, is_dense
from ..._model.model import Model
from ..._model.settings import Settings
from ...kernels import copies
from ...kernels.jit import linker
from ...kernels.jit.objects import ARRAY_TYPE
from ...kernels.jit.types import array_of, matrix_of
from ...kernels.job import Job
from ...kernels.rows import read
from ...kernels.runtime.tasks import take_whole_batches
from ...kernels.serving import network, products
from ...kernels.serving.network import FEW_ROWS
from .. import heuristics, layout
from ..data import tables
from ..plan.steps import activation_op
from ..pool import Pool
from ..threads import machine
from ..threads.program import Op, Ops, Program

CHUNK_ROWS = 192  # that a thread takes at a time
THREAD_CYCLES = 300_000  # the least work that pays for starting a thread
_SHORT_CYCLES = 2 * THREAD_CYCLES  # a call of less work keeps the GIL
_SPARSE_WIDTH, _SPARSE_ROWS = 32, 128  # from both on, rows that are mostly zeros repay laying the weights out
_WINDOW_BYTES = 4 * 2**20  # of inputs converted at a time
_SPARE_BYTES = 32 * 2**20  # larger buffers are not kept for the next call

Member = tuple[Settings, bool]  # and whether its inputs are scaled
_spares: Pool[Hashable, _Server] = Pool(capacity=16)


def _sparse_share(settings: Settings) -> float:
    """The share of nonzeros at which finding them, and fetching their weights from L2, costs as much as the tiles."""
    vectors = layout.ceil_div(settings.sizes[1], layout.lanes(settings.dtype))
    return (0.5 * vectors - 1.5) / (1.3 * vectors + 3)


def _network(member: Member, items: np.dtype | None, rows: int) -> tuple[network.Network, Ops]:
    """Buffers for so many rows of dense `items`, or of CSR if that is None, and the ops that they point to."""
    settings, is_scaled = member
    dtype, sizes, span = settings.dtype, settings.sizes, slice(0, rows)
    table, is_read = read.Table(dtype, width=sizes[0]), items is not None and (is_scaled or items != dtype)
    X = layout.matrix(rows, sizes[0], dtype) if is_read else np.empty((0, sizes[0]), dtype)
    Zs = [layout.matrix(rows, units, dtype) for units in sizes[1:]]
    As = [*Zs[:-1], layout.matrix(rows, sizes[-1], dtype)]
    belows = [matrix_of(view, dtype) for view in (X, *As[:-1])]
    weights = [products.Weights(dtype, inputs=n, units=units) for n, units in pairwise(sizes)]

    ops: dict[Hashable, Op] = {}
    if items is None:
        ops["sparse"] = Op(products.forward_sparse, span, (table, weights[0], Zs[0]))
    elif is_read:
        ops["read"] = Op(read.read_dense, span, (read.Items(items, is_scaled), table, 0, X))
    for i, function in enumerate(settings.functions):
        ops["activate", i] = activation_op(function, span, Zs[i], As[i])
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
        array_type=ARRAY_TYPE,
        depth=settings.depth,
        layers=array_of(layers),
        X=table,
        read=op("read"),
        forward_sparse=op("sparse"),
        sparse_share=_sparse_share(settings),
        scratch=layout.zeros(products.SCRATCH_BYTES // dtype.itemsize, dtype),
        values=layout.zeros(products.BLOCK, dtype),
        columns=layout.zeros(products.BLOCK, np.int32),
    )
    return buffers, ready


class _Server:
    """Buffers for each member of an ensemble, or for each thread of one network."""

    def __init__(self, members: tuple[Member, ...], items: np.dtype | None, is_few: bool) -> None:
        every = [settings for settings, _ in members]
        self.dtype = dtype = every[0].dtype
        self.chunk = FEW_ROWS if is_few else min(CHUNK_ROWS, *(heuristics.piece_rows(each, 1.0) for each in every))
        self.row_cycles = sum(heuristics.batch_cycles(each, CHUNK_ROWS, training=False) for each in every) // CHUNK_ROWS
        widths = sum(sum(each.sizes[items is None :]) for each in every)
        self.is_small = self.chunk * widths * dtype.itemsize <= _SPARE_BYTES
        self.networks, self._ops = zip(*(_network(member, items, self.chunk) for member in members), strict=True)
        self.fault = layout.zeros(1, np.int64)
        self.job, self.side_by_side = Job(dtype, fault=self.fault), array_of(self.networks)
        self.call = linker.call(network.predict, dtype)

    @cached_property
    def _program(self) -> Program:
        tasks = [[Op(network.run_chunk, slice(0, self.chunk), (each,))] for each in self.side_by_side]
        return Program(take_whole_batches, [tasks], self.job, np.empty((len(tasks), 0), self.dtype))

    def run(self, parameters: list[Any], X: np.ndarray, row_bytes: int, rows: int, outputs: np.ndarray) -> int:
        """For one network. Long work goes to the threads, without the GIL and in calls that Ctrl-C can wait for."""
        threads = len(self.networks)
        if threads == 1 and rows * self.row_cycles < _SHORT_CYCLES:
            return self.call(self.job, self.side_by_side, [parameters], X, row_bytes, rows, self.chunk, outputs)
        if self.call(self.job, self.side_by_side, [parameters] * threads, X, row_bytes, rows, 0, outputs):
            return copies.NOT_PLAIN
        chunk = min(self.chunk, max(2 * FEW_ROWS, layout.ceil_div(rows, threads)))
        span = chunk * threads * heuristics.batches_per_call(chunk * self.row_cycles + 1)
        for start in range(0, rows, span):
            self._program.run(start, min(start + span, rows), chunk)
        return copies.NOT_FINITE if self.fault[0] else copies.DONE


def _threads(model: Model, rows: int) -> int:
    if rows < 16 or model.threads == 1:
        return 1
    paying = min(rows // 8, heuristics.batch_cycles(model.settings, rows, training=False) // THREAD_CYCLES)
    return 1 if paying < 2 else min(machine.allowed_threads(model.threads), paying)


def may_gain_from_layout(settings: Settings, rows: int) -> bool:
    """Whether a workspace's copy of the weights would pay, should the rows turn out to be mostly zeros."""
    return rows > _SPARSE_ROWS and settings.sizes[0] >= _SPARSE_WIDTH


def predict(model: Model, X: Matrix, results: dict[int, np.ndarray]) -> bool:
    """Fill in some layers' activations for checked rows, and say whether all was finite."""
    settings, scaling, count = model.settings, model.scaling, X.shape[0]
    if is_dense(X) and not arrays.is_readable(X):
        window = max(CHUNK_ROWS, _WINDOW_BYTES // (8 * settings.sizes[0]))
        parts = (slice(start, start + window) for start in range(0, count, window))
        verdicts = [
            predict(model, tables.readable(X[part], settings.dtype, scaling), {n: A[part] for n, A in results.items()})
            for part in parts
        ]
        return all(verdicts)

    vectors = scaling.vectors[:2] if scaling and scaling.changes_inputs and is_dense(X) else ()
    members = ((settings, bool(vectors)),) * _threads(model, count)
    key = members, X.dtype if is_dense(X) else None, count <= FEW_ROWS
    server = _spares.take(key) or _Server(*key)
    if is_dense(X):
        values, row_bytes, structure = X, X.strides[0], {}
    else:
        X = tables.with_shifted_columns(X, scaling)
        values, row_bytes = tables.scaled_nonzeros(X, settings.dtype, scaling), 0
        structure = {
            "starts": np.ascontiguousarray(X.indptr, np.int64),
            "columns": np.ascontiguousarray(X.indices, np.int32),
        }
    outputs = results.get(settings.depth)
    outputs = np.empty((count, settings.sizes[-1]), settings.dtype) if outputs is None else outputs
    hidden = {layer: result for layer, result in results.items() if layer < settings.depth}
    _aim(server, structure, hidden)
    status = server.run([*model.arrays(), *vectors], values, row_bytes, count, outputs)
    if status == copies.NOT_PLAIN:
        status = server.run([*model.checked_arrays(), *vectors], values, row_bytes, count, outputs)
    _aim(server, dict.fromkeys(structure), dict.fromkeys(hidden))
    if server.is_small:
        _spares.keep(key, server)
    return status == copies.DONE


def _aim(server: _Server, structure: dict[str, Any], hidden: dict[int, Any]) -> None:
    """Point the buffers at a sparse matrix's structure and at hidden layers' results, or at None."""
    for each in server.networks if structure or hidden else ():
        each.target("X").set(**structure)
        for layer, result in hidden.items():
            each.target("layers").originals[layer - 1].target("results").set(data=result)


def _plain_rows(X: Any, width: int) -> int:
    """How many rows an unchecked X has, if it is a contiguous vector or matrix that the kernels can read. Else 0."""
    if type(X) is not np.ndarray or X.dtype not in _FLOATS or not X.flags.c_contiguous:
        return 0
    shape = X.shape
    return shape[0] if len(shape) == 2 and shape[1] == width else int(shape == (width,))


_FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))


def predict_plain(model: Model, X: Any) -> np.ndarray | None:
    """The outputs in the targets' units, if an unchecked X and the parameters are plain and finite."""
    settings, scaling = model.settings, model.scaling
    sizes = settings.sizes
    rows = _plain_rows(X, sizes[0])
    is_few = rows <= FEW_ROWS
    if not rows or (not is_few and may_gain_from_layout(settings, rows)):
        return None
    parameters, members = model.arrays(), ((settings, scaling is not None and scaling.changes_inputs),)
    if scaling is not None:
        parameters += scaling.vectors if scaling.keeps_output_dtype else scaling.vectors[:2]
    key = members if is_few else members * _threads(model, rows), X.dtype, is_few
    server = _spares.take(key) or _Server(*key)
    outputs = np.empty((rows, sizes[-1]) if X.ndim == 2 else sizes[-1], settings.dtype)
    status = server.run(parameters, X, sizes[0] * X.itemsize, rows, outputs)
    if server.is_small:
        _spares.keep(key, server)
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
        if (scaling := model.scaling) is None:
            members.append((model.settings, False))
            parameters.append(model.arrays())
        elif scaling.keeps_output_dtype:
            members.append((model.settings, scaling.changes_inputs))
            parameters.append([*model.arrays(), *scaling.vectors])
        else:
            return None
    key = tuple(members), X.dtype, rows <= FEW_ROWS
    server, outputs = _spares.take(key) or _Server(*key), None
    if rows * server.row_cycles < _SHORT_CYCLES * min(len(models), 4):
        outputs = np.empty((len(models), *X.shape[:-1], sizes[-1]), server.dtype)
        if server.call(
            server.job, server.side_by_side, parameters, X, sizes[0] * X.itemsize, rows, server.chunk, outputs
        ):
            outputs = None
    if server.is_small:
        _spares.keep(key, server)
    return outputs
