"""Driving the kernel that predicts straight from a table's columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._model.model import Model
from ...kernels import coded, step
from ...kernels.jit import linker
from ...kernels.jit.types import array_of, matrix_of
from ...kernels.job import Job
from ...kernels.products import dense
from .. import heuristics, layout
from ..plan.steps import activation_kernel
from ..pool import Pool
from ..threads import machine
from ..threads.program import Program, for_every_row

_REAL = np.dtype(np.float32)
_THREAD_CYCLES = 300_000  # the least work that pays for starting a thread
FARTHEST = coded.FARTHEST


class Lookup(NamedTuple):
    """A category or a number, as a first layer sees it. `coded.Code` has the order of the rows."""

    column: int  # of the cells
    rows: np.ndarray  # (rows, units)
    number: Any = None  # with the median, scale, clip, period, edges, steps, levels and flags_missing of a `Code`


class CodedNetworks:
    """Copies of float32 networks with equally many outputs, whose first weights are replaced by lookups."""

    def __init__(self, models: Sequence[Model], lookups: Sequence[Sequence[Lookup]]) -> None:
        self._networks = array_of(list(map(_network, models, lookups)))
        self._outputs = models[0].settings.sizes[-1]
        self._widest = max(layout.stride(units, _REAL) for model in models for units in model.settings.sizes[1:])
        self._block_cycles = sum(heuristics.batch_cycles(each.settings, coded.ROWS, training=False) for each in models)
        self._spares: Pool[int, tuple[coded.Call, Program]] = Pool()

    def predict_each(self, cells: np.ndarray) -> np.ndarray:
        """(networks, rows, outputs), from contiguous float64 cells of (columns, rows)."""
        rows = cells.shape[1]
        paying = rows // coded.ROWS * min(self._block_cycles, _THREAD_CYCLES) // _THREAD_CYCLES
        threads = min(machine.allowed_threads(None), paying) if paying > 1 else 1
        call, program = self._spares.take(threads) or self._program(threads)
        outputs = np.empty((len(self._networks), rows, self._outputs), _REAL)
        call.set(rows=rows, cells=cells, outputs=outputs)
        span = coded.ROWS * max(threads, heuristics.batches_per_call(self._block_cycles))
        for start in range(0, rows, span):
            program.run(start, min(start + span, rows), coded.ROWS)
        call.set(cells=None, outputs=None)
        self._spares.keep(threads, (call, program))
        return outputs

    def _program(self, threads: int) -> tuple[coded.Call, Program]:
        call = coded.Call(_REAL, count=len(self._networks), networks=self._networks, widest=self._widest)
        room = (dense.SCRATCH_BYTES + coded.TERMS_BYTES) // _REAL.itemsize + 2 * coded.ROWS * self._widest
        return call, for_every_row(coded.predict, (call,), Job(_REAL), threads, coded.ROWS, layout.stride(room, _REAL))


def _network(model: Model, lookups: Sequence[Lookup]) -> coded.Network:
    settings, arrays = model.settings, model.finite_arrays()
    weights = [np.concatenate([lookup.rows for lookup in lookups], dtype=_REAL), *arrays[1 : settings.depth]]
    layers = []
    for W, b, function in zip(weights, arrays[settings.depth :], settings.functions, strict=True):
        layer = coded.Layer(
            _REAL,
            forward=linker.address(step.forward, _REAL),
            activate=linker.address(activation_kernel(function), _REAL, function),
        )
        layer.set(W=_padded(W), b=_padded(b[None]))
        layers.append(layer)
    first_rows = np.cumsum([0, *(len(lookup.rows) for lookup in lookups)]).tolist()
    codes = array_of(list(map(_code, lookups, first_rows)))
    return coded.Network(_REAL, code_count=len(codes), codes=codes, depth=len(layers), layers=array_of(layers))


def _padded(array: np.ndarray) -> Any:
    padded = layout.matrix(len(array), array.shape[1], _REAL)
    padded[:] = array
    return matrix_of(padded, _REAL)


def _code(lookup: Lookup, first_row: int) -> coded.Code:
    if (number := lookup.number) is None:
        return coded.Code(_REAL, column=lookup.column, first_row=first_row, categories=len(lookup.rows) - 1)
    return coded.Code(
        _REAL,
        column=lookup.column,
        first_row=first_row,
        categories=-1,
        edge_count=len(number.edges) if len(number.edges) > 1 else 0,
        step_count=len(number.steps),
        **{name: getattr(number, name) for name in ("median", "scale", "clip", "period", "flags_missing")},
        **{name: np.array(each, float) for name in ("edges", "steps", "levels") if (each := getattr(number, name))},
    )
