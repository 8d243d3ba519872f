"""What the programs of one network share: its parameters, and the structs through which each call reaches the ops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..._cached import cached_property
from ..._model.settings import Settings
from ...functions import RowCost
from ...kernels import row_costs
from ...kernels.copies import Results
from ...kernels.jit.target import CACHE_LINE
from ...kernels.jit.types import Matrix
from ...kernels.job import Job
from ...kernels.products import bfloat16, dense, sparse
from ...kernels.rows.nonzeros import Nonzeros
from ...kernels.rows.read import Table
from .. import layout
from ..data.examples import Examples
from ..pool import Pool
from .planes import Planes

_SCRATCH_BYTES = max(bfloat16.SCRATCH_BYTES, dense.SCRATCH_BYTES, sparse.SCRATCH_BYTES)
_MOST_PROGRAMS = 12
_SPARE_BYTES = 32 * 2**20  # a larger workspace is not kept for the next call
_spares: Pool[Any, Any] = Pool()

_Self = TypeVar("_Self", bound="Workspace")
_Planned = TypeVar("_Planned")


class Workspace:
    """Take one with `with Workspace.take(settings)`. It is then that thread's alone."""

    def __init__(self, settings: Settings, plane_count: int = 1) -> None:
        self.settings, self.plane_count, dtype = settings, plane_count, settings.dtype
        self.fault = layout.zeros(1, np.int64)
        self.zeros = layout.zeros(layout.stride(max(settings.sizes[1:]), dtype), dtype)
        self.job = Job(dtype, fault=self.fault, zeros=self.zeros)
        # Ops hold the addresses of these, and each call fills them in.
        self.inputs, self.targets, self.nonzeros = Table(dtype, width=settings.sizes[0]), Table(dtype), Nonzeros(dtype)
        self.results: dict[Hashable, Results] = defaultdict(partial(Results, dtype))
        self.examples: Examples | None = None  # the last that were fed
        self.buffer_bytes = 0  # of the planes and the programs
        self._programs: dict[Hashable, Any] = {}
        self._scratch, self._scratch_bytes = np.empty((0, 0), dtype), _SCRATCH_BYTES

    @classmethod
    def take(cls: type[_Self], settings: Settings, plane_count: int = 1) -> _Self:
        return _spares.take((cls, settings, plane_count)) or cls(settings, plane_count)

    def keep(self) -> None:
        """Leave it for the next call on a network of this kind."""
        if self.buffer_bytes <= _SPARE_BYTES:
            _spares.keep((type(self), self.settings, self.plane_count), self)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.examples = None
        self.job.set(order=None, losses=None, row_scales=None, epoch_pitch=0)
        for struct in (self.inputs, self.targets, self.nonzeros):
            struct.clear()
        if failure is None:  # after one, the planes' padding may hold NaN
            self.keep()

    @cached_property
    def planes(self) -> Planes:
        planes = Planes(self.settings, self.plane_count)
        self.buffer_bytes += planes.buffer.nbytes
        return planes

    @cached_property
    def callers_arrays(self) -> dict[tuple[str, int], Matrix]:
        """A matrix for each parameter, by its list and its layer, to be aimed at the caller's array."""
        dtype, matrices = self.settings.dtype, {}
        for each in self.settings.parameters:
            rows, columns = (1, *each.shape)[-2:]
            matrices[each[:2]] = Matrix(dtype, rows=rows, columns=columns, stride=columns, step=1)
        return matrices

    @cached_property
    def cost_parameters(self) -> np.ndarray:
        return layout.matrix(2, self.settings.sizes[-1], self.settings.dtype)

    @cached_property
    def failure(self) -> row_costs.Failure:
        outputs = self.settings.outputs
        row = layout.zeros(outputs.width + outputs.target_width, np.float64)
        return row_costs.Failure(outputs.dtype, count=layout.zeros(1, np.int64), row=row)

    def raise_any_failure(self) -> None:
        """Kernels cannot raise. So if a user's `RowCost` did, call it again here on the same row."""
        if isinstance(cost := self.settings.cost, RowCost) and self.failure.target("count")[0]:
            self.failure.target("count")[0] = 0
            cost._raise_any_error(*np.split(self.failure.target("row"), [self.settings.sizes[-1]]))
            raise ValueError(f"{cost!r} raised an exception, but not when it was called again on the same row")

    def make_room_for(self, rows: int) -> None:
        """For a batch that is not cut into pieces. Softmax and layer norms keep two numbers for each row."""
        self._scratch_bytes = max(self._scratch_bytes, 16 * rows + 2 * CACHE_LINE)

    def scratch(self, threads: int) -> np.ndarray:
        """A row for each thread."""
        if len(self._scratch) < threads or self._scratch[0].nbytes < self._scratch_bytes:
            cost, dtype = self.settings.outputs.cost, self.settings.dtype
            row_bytes = 8 * cost.room if isinstance(cost, row_costs.RowCost) else 0
            size = layout.stride(max(self._scratch_bytes, row_bytes) // dtype.itemsize, dtype)
            self._scratch = layout.zeros(threads * size, dtype).reshape(threads, size)
        return self._scratch

    def feed(self, examples: Examples, order: np.ndarray | None = None) -> None:
        self.job.set(order=order, positions=examples.count if order is None else len(order))
        if examples is self.examples:
            return
        self.inputs.assign(examples.inputs)
        if examples.targets is not None:
            self.targets.assign(examples.targets)
            self.cost_parameters[0], self.cost_parameters[1], _ = examples.cost_parameters
        if examples.nonzeros:
            self.nonzeros.assign(examples.nonzeros)
        self.examples = examples

    def program(self, plan: Callable[..., _Planned], *arguments: Hashable) -> _Planned:
        """`plan(self, *arguments)`, which is kept for the next call."""
        key = plan, arguments
        program = self._programs.get(key)
        if program is None:
            if len(self._programs) == _MOST_PROGRAMS:
                self._programs.clear()  # their bytes still count, so a workspace that keeps changing is let go
            program = self._programs[key] = plan(self, *arguments)
        return program
