"""Driving the kernel that predicts straight from a table's columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._model.model import Model
from ...kernels import coded
from ...kernels.jit.types import array_of
from ...kernels.nodes import Node
from ...kernels.nodes.node import Kernels
from ...kernels.rows.nonzeros import PLAIN
from ...kernels.runtime.ops import Op
from .. import heuristics
from ..plan.lowering import Rows, Work
from ..plan.passes import Passes
from ..plan.planes import PARAMETERS, Planes
from ..plan.workspace import Workspace
from ..threads import machine
from .server import Member, Server

_REAL = np.dtype(np.float32)
FARTHEST = coded.FARTHEST


class Lookup(NamedTuple):
    """A category or a number, as a first layer sees it. `coded.Code` has the order of the rows."""

    column: int  # of the cells
    rows: np.ndarray  # (rows, units)
    number: Any = None  # with the median, scale, clip, period, edges, steps, levels and flags_missing of a `Code`


class _Coded(Rows):
    """The first product looks the codes up, in a table that stands in for its weights."""

    codes: coded.Codes

    def kernels_for(self, node: Node) -> Kernels:
        return self.kernels._replace(forward=coded.forward) if node.layer == 0 else super().kernels_for(node)

    def first_operand(self, inputs: slice) -> tuple[Any, ...]:
        return PLAIN, self.workspace.inputs, self.codes


def _plan(workspace: Workspace, codes: coded.Codes) -> list[Op]:
    passes = Passes(_Coded(workspace, Work(coded.ROWS)).but(codes=codes))
    passes.forward()
    passes.store_layer(workspace.settings.depth - 1)
    return passes.ops


def _member(planes: Planes, codes: coded.Codes) -> Member:
    settings, workspace = planes.settings, Workspace(planes.settings)
    workspace.planes = planes
    return Member(workspace, partial(_plan, workspace, codes), [], {settings.depth - 1: settings.sizes[-1]})


class CodedNetworks:
    """Copies of float32 networks with equally many outputs, whose first weights are replaced by lookups."""

    def __init__(self, models: Sequence[Model], lookups: Sequence[Sequence[Lookup]]) -> None:
        self._networks = list(map(_network, models, lookups))
        self._outputs, self._no_arrays = models[0].settings.sizes[-1], [list[Any]()] * len(models)
        self._block_cycles = sum(heuristics.batch_cycles(each.settings, coded.ROWS, training=False) for each in models)
        self._idle: list[Server] = []

    def predict_each(self, cells: np.ndarray) -> np.ndarray:
        """(networks, rows, outputs), from contiguous float64 cells of (columns, rows)."""
        rows, least = cells.shape[1], heuristics.THREAD_START_CYCLES
        paying = rows // coded.ROWS * min(self._block_cycles, least) // least
        try:
            server = self._idle.pop()
        except IndexError:
            server = Server([_member(*each) for each in self._networks], coded.ROWS, self._block_cycles // coded.ROWS)
        outputs = np.empty((len(self._networks), rows, self._outputs), _REAL)
        threads = min(machine.allowed_threads(None), paying) if paying > 1 else 1
        server.run(self._no_arrays, cells, rows * cells.itemsize, rows, [outputs], threads)
        self._idle.append(server)
        return outputs


def _network(model: Model, lookups: Sequence[Lookup]) -> tuple[Planes, coded.Codes]:
    table = np.concatenate([lookup.rows for lookup in lookups], dtype=_REAL)
    planes = Planes(model.settings.changed(sizes=(len(table), *model.settings.sizes[1:])), 1)
    planes.put(PARAMETERS, [np.ascontiguousarray(table), *model.finite_arrays()[1:]])
    first_rows = np.cumsum([0, *(len(lookup.rows) for lookup in lookups)]).tolist()
    return planes, coded.Codes(_REAL, count=len(lookups), codes=array_of(list(map(_code, lookups, first_rows))))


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
