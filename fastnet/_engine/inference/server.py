"""Ops that are kept ready, so that a short call on the caller's arrays is one compiled call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._model.model import Model
from ...kernels import copies
from ...kernels.jit import linker
from ...kernels.jit.objects import ARRAY_TYPE
from ...kernels.jit.types import Struct, array_of
from ...kernels.runtime.ops import Op
from ...kernels.serving import calls
from .. import heuristics, layout
from ..plan import inference
from ..plan.workspace import Workspace
from ..threads import machine
from ..threads.program import op_list

SHORT_CYCLES = 2 * heuristics.THREAD_START_CYCLES  # a call of less work keeps the GIL
_FEWEST_ROWS = 8  # that a thread takes at a time
_SPARE_BYTES = 8 * 2**20  # larger buffers are not kept for the next call


class Member(NamedTuple):
    """One of the networks that a server runs."""

    workspace: Workspace
    plan: Callable[[], list[Op]]  # gives one thread's ops, on buffers of their own
    arrays: list[calls.Binding]  # for those that each call brings
    results: Mapping[Hashable, int]  # the reals for each row, by their key in the workspace


def binding(struct: Struct, field: str, shape: tuple[int, ...] = ()) -> calls.Binding:
    """Have each call aim a pointer at an array, which must be plain and of this shape if one is given."""
    rows, columns = (1, 1, *shape)[-2:]
    return calls.Binding(struct.real, pointer=struct.field(field), dimensions=len(shape), rows=rows, columns=columns)


def scaling_bindings(struct: Struct) -> list[calls.Binding]:
    return [binding(struct, "shift"), binding(struct, "factor")]


def _struct_of(member: Member) -> calls.Member:
    workspace, arrays = member.workspace, member.arrays
    results = [binding(workspace.results[key], "data", (width,)) for key, width in member.results.items()]
    return calls.Member(
        workspace.settings.dtype,
        X=workspace.inputs,
        count=len(arrays),
        arrays=array_of(arrays) if arrays else None,
        results=array_of(results) if results else None,
    )


class Server:
    """Takes `chunk` rows at a time through all its members. A row costs `row_cycles`."""

    def __init__(self, members: Sequence[Member], chunk: int, row_cycles: int) -> None:
        self._members, self._chunk, self.row_cycles = members, chunk, max(1, row_cycles)
        self.workspace = workspace = members[0].workspace
        dtype = workspace.settings.dtype
        self._call = linker.call(calls.run, dtype)
        self._routine = calls.Routine(
            dtype,
            job=workspace.job,
            ops=op_list(self._ops(workspace), dtype),
            scratch=workspace.scratch(1),
            array_type=ARRAY_TYPE,
            members=array_of(list(map(_struct_of, members))),
        )

    def _ops(self, _: Workspace) -> list[Op]:
        return [op for member in self._members for op in member.plan()]

    def run(
        self, arrays: list[list[Any]], X: np.ndarray, row_bytes: int, rows: int, results: list[np.ndarray],
        threads: int = 1,
    ) -> int:  # fmt: skip
        """See `calls.run`. Long work goes to the threads, without the GIL and in calls that Ctrl-C can wait for."""
        if threads == 1 and rows * self.row_cycles < SHORT_CYCLES:
            return self._call(self._routine, arrays, X, row_bytes, rows, self._chunk, results)
        if self._call(self._routine, arrays, X, row_bytes, rows, 0, results):
            return copies.NOT_PLAIN
        chunk = min(self._chunk, max(_FEWEST_ROWS, layout.ceil_div(rows, threads)))
        self.workspace.program(inference.on_each_thread, self._ops, threads).sweep(
            0, rows, chunk, chunk * self.row_cycles
        )
        return copies.NOT_FINITE if self.workspace.fault[0] else copies.DONE


@lru_cache(maxsize=32)
def _idle(*key: Hashable) -> list[Server]:
    """The servers for these arguments that no thread is using. There are as many as were ever used at once."""
    return []


def take(make: Callable[..., Server], *arguments: Hashable) -> tuple[Server, list[Server]]:
    """`make(*arguments)` for this thread alone, and where to put it back unless the call is cut short."""
    idle = _idle(make, *arguments)
    try:
        return idle.pop(), idle
    except IndexError:
        server = make(*arguments)
        return server, idle if server.workspace.buffer_bytes <= _SPARE_BYTES else []


def threads_for(model: Model, rows: int, passes: int = 1, share: float = 1.0) -> int:
    """How many threads are worth starting for so many forward passes over some rows."""
    if rows < 2 * _FEWEST_ROWS or model.threads == 1:
        return 1
    cycles = passes * heuristics.batch_cycles(model.settings, rows, share, False)
    paying = min(rows // _FEWEST_ROWS, cycles // heuristics.THREAD_START_CYCLES)
    return 1 if paying <= 1 else min(machine.allowed_threads(model.threads), paying)
