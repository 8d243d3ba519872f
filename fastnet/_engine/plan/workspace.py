"""The buffers of one call: a padded copy of the parameters, and room for a batch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._cached import cached_property
from ..._model.model import Model
from ..._model.settings import Settings
from ...functions import RowCost
from ...kernels import copies, row_costs
from ...kernels.activations import Activation
from ...kernels.jit import linker
from ...kernels.jit.objects import ARRAY_TYPE
from ...kernels.jit.types import array_of, matrix_of
from ...kernels.job import Job
from ...kernels.optimizers import Rule
from ...kernels.products import dense, sparse
from ...kernels.rows.nonzeros import Counts, Nonzeros
from ...kernels.rows.read import Table
from ...kernels.serving.products import Weights
from .. import heuristics, layout
from ..data import tables
from ..data.examples import Examples
from ..pool import Pool
from ..threads import machine
from ..threads.program import Program

# The parameter buffer has planes of equal layout.
PARAMETERS, GRADIENT, MOMENTS = 0, 1, 2

_SCRATCH_BYTES = max(dense.SCRATCH_BYTES, sparse.SCRATCH_BYTES)
_MOST_PROGRAMS = 16
_SPARE_BYTES = 32 * 2**20  # a larger workspace is not kept for the next call
_spares: Pool[Shape, Workspace] = Pool()


class Shape(NamedTuple):
    settings: Settings
    rows: int
    threads: int
    planes: int = 1
    dropout: bool = False
    lazy: bool = False
    in_lanes: bool = False  # then the plan has its own buffers for the rows
    shards: int = 0  # further planes, for their gradients


class Layer(NamedTuple):
    """Views of a layer's buffers, without their padding."""

    function: Activation
    is_narrow: bool  # then W is the transpose of what is held: see products/narrow.py
    W: np.ndarray  # (planes, inputs, units)
    b: np.ndarray  # (planes, 1, units)
    Z: np.ndarray  # (rows, units), like the rest. It may be A itself.
    A: np.ndarray
    passed_on: np.ndarray  # A after dropout, or A itself
    delta: np.ndarray  # until it is due, it holds the second half of a sum for Z
    results: copies.Results  # where a prediction wants A


def slots_of(views: Sequence[tuple[np.ndarray, int, int]], dtype: np.dtype, **fields: int) -> copies.Slots:
    """Each view comes with the dimensions of its plain array, and that array's offset in a flat vector."""
    slots = [copies.Slot(dtype, matrix=matrix_of(view, dtype), dimensions=n, offset=at) for view, n, at in views]
    return copies.Slots(dtype, array_type=ARRAY_TYPE, count=len(slots), slots=array_of(slots), **fields)


class Workspace:
    """Take one with `with Workspace.take(shape)`. It is then that thread's alone."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.settings = shape, shape.settings
        dtype, sizes = self.settings.dtype, self.settings.sizes
        # Each layer has its weights, padded both ways, then a row of biases, from the start of a cache line.
        blocks = [
            layout.round_up((layout.round_up(inputs, layout.lanes(dtype)) + 1) * stride, layout.line(dtype))
            for inputs, stride in zip(sizes, (layout.stride(units, dtype) for units in sizes[1:]), strict=False)
        ]
        plane = layout.stride(sum(blocks), dtype)
        self._rows = 0 if shape.in_lanes else shape.rows
        self.size = ((shape.planes + shape.shards) * plane + 3 * self._rows * sum(sizes[1:])) * dtype.itemsize
        # Besides the workspace, there are the network's own arrays and their successors.
        machine.require_memory(sizes, self.size + 2 * max(1, shape.planes - 1) * plane * dtype.itemsize)

        planes = layout.zeros((shape.planes + shape.shards) * plane, dtype).reshape(-1, plane)
        self.planes, self.shards = planes[: shape.planes], planes[shape.planes :]
        self.layers = {
            number: self._layer(number, planes[:, sum(blocks[: number - 1]) :]) for number in range(1, len(sizes))
        }
        self.is_new = True  # and so all zeros
        self._slots = self._parameter_slots()
        self.zeros = layout.matrix(1, max(sizes[1:]), dtype)
        self.steps, self.fault = layout.zeros(1, np.int64), layout.zeros(1, np.int64)
        self.job = Job(dtype, fault=self.fault, zeros=self.zeros)
        self.rule = Rule(dtype, plane=plane, steps=self.steps)
        # Ops hold the addresses of these, and `feed` fills them in.
        self.inputs, self.targets, self.nonzeros, self.counts = (
            Table(dtype),
            Table(dtype),
            Nonzeros(dtype),
            Counts(dtype),
        )
        self.first_layer = Weights(dtype)  # for rows that are read in place
        cost = self.settings.outputs.cost
        row_bytes = 8 * cost.room if isinstance(cost, row_costs.RowCost) else 0
        scratch_size = layout.stride(max(_SCRATCH_BYTES, row_bytes) // dtype.itemsize, dtype)
        self.scratch = layout.zeros(shape.threads * scratch_size, dtype).reshape(shape.threads, scratch_size)
        self._programs: dict[Hashable, Program] = {}
        self._batch_nonzeros: dict[tuple[int, ...], Nonzeros] = {}

    def batch_matrix(self, number: int) -> np.ndarray:
        return layout.matrix(self._rows, self.settings.sizes[number], self.settings.dtype)

    def _layer(self, number: int, block: np.ndarray) -> Layer:
        settings, dtype = self.settings, self.settings.dtype
        inputs, units = settings.sizes[number - 1 : number + 1]
        is_narrow = not self.shape.in_lanes and heuristics.is_narrow(settings, number)
        rows, columns = (units, inputs) if is_narrow else (inputs, units)
        is_output, stride = number == settings.depth, layout.stride(columns, dtype)
        held = block[:, : rows * stride].reshape(len(block), rows, stride)[:, :, :columns]
        biases = layout.round_up(inputs, layout.lanes(dtype)) * layout.stride(units, dtype)
        function, A = settings.functions[number - 1], self.batch_matrix(number)
        return Layer(
            function,
            is_narrow,
            W=held.transpose(0, 2, 1) if is_narrow else held,
            b=block[:, None, biases : biases + units],
            Z=self.batch_matrix(number) if is_output or function.slope_uses_z else A,
            A=A,
            passed_on=self.batch_matrix(number) if self.shape.dropout and not is_output else A,
            delta=self.batch_matrix(number),
            results=copies.Results(dtype),
        )

    def _parameter_slots(self) -> copies.Slots:
        held = [layer.W for layer in self.layers.values()] + [layer.b for layer in self.layers.values()]
        pairs = zip(held, self.settings.parameters, strict=True)
        views = [(planes[0], len(parameter.shape), parameter.span.start) for planes, parameter in pairs]
        return slots_of(views, self.settings.dtype, size=self.settings.parameter_count, plane=self.planes.shape[1])

    @cached_property
    def X(self) -> np.ndarray:
        """The batch's inputs. Stored nonzeros need no such room, however wide they are."""
        self.size += 2 * self.shape.rows * self.settings.sizes[0] * self.settings.dtype.itemsize
        return self.batch_matrix(0)

    @cached_property
    def Y(self) -> np.ndarray:
        return layout.matrix(self._rows, self.settings.outputs.target_width, self.settings.dtype)

    @cached_property
    def failure(self) -> row_costs.Failure:
        outputs = self.settings.outputs
        row = layout.zeros(outputs.width + outputs.target_width, np.float64)
        return row_costs.Failure(outputs.dtype, count=layout.zeros(1, np.int64), row=row)

    def raise_any_failure(self) -> None:
        """Kernels cannot raise. So if a user's `RowCost` did, call it again here on the same row."""
        if isinstance(cost := self.settings.cost, RowCost) and self.failure.target("count")[0]:
            cost._raise_any_error(*np.split(self.failure.target("row"), [self.settings.sizes[-1]]))
            raise ValueError(f"{cost!r} raised an exception, but not when it was called again on the same row")

    @cached_property
    def cost_parameters(self) -> np.ndarray:
        return layout.matrix(2, self.settings.sizes[-1], self.settings.dtype)

    def allow_input_slopes(self) -> None:
        """MBP2 starts from a row of zeros as wide as its result. Inputs may be far wider than any layer."""
        self.job.set(zeros=layout.matrix(1, max(self.settings.sizes), self.settings.dtype))

    @cached_property
    def marks(self) -> np.ndarray:
        """See kernels/lazy.py. They are all zero between batches."""
        return layout.zeros(self.settings.sizes[0], self.settings.dtype)[None]

    @staticmethod
    def take(shape: Shape) -> Workspace:
        return _spares.take(shape) or Workspace(shape)

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None and self.size <= _SPARE_BYTES:  # after a failure, the padding may hold NaN
            self.is_new = False
            self.job.set(order=None, losses=None, row_scales=None, epoch_pitch=0)
            for struct in (self.inputs, self.targets, self.nonzeros):
                struct.clear()
            _spares.keep(self.shape, self)

    def load(self, model: Model) -> None:
        """Copy the model's parameters in, or say what is wrong with them."""
        if self.put(PARAMETERS, model.arrays()) != copies.DONE:
            self.put(PARAMETERS, model.finite_arrays())

    def put(self, plane: int, arrays: list[Any]) -> int:
        return linker.call(copies.copy_in, self.settings.dtype)(self._slots, plane, arrays)

    def get(self, plane: int, count: int = 1) -> np.ndarray | None:
        """A new (count, parameters) array of planes without padding, or None unless all of it is finite."""
        flat = np.empty((count, self.settings.parameter_count), self.settings.dtype)
        status = linker.call(copies.copy_out, self.settings.dtype)(self._slots, plane, count, flat)
        return flat if status == copies.DONE else None

    def feed(self, examples: Examples, order: np.ndarray | None = None) -> None:
        self.job.set(order=order, positions=examples.count if order is None else len(order))
        self.inputs.assign(examples.inputs)
        if examples.targets is not None:
            self.targets.assign(examples.targets)
            self.cost_parameters[0], self.cost_parameters[1] = examples.cost_parameters
        if bounds := examples.reading.bounds:
            self.nonzeros.assign(examples.nonzeros or self._room_for_nonzeros(bounds))

    def _room_for_nonzeros(self, bounds: tuple[int, ...]) -> Nonzeros:
        if bounds not in self._batch_nonzeros:
            stride = self.X.strides[0] // self.X.itemsize
            columns = layout.zeros(len(self.X) * stride, np.int32)
            starts = np.arange(len(self.X), dtype=np.int64) * stride
            self._batch_nonzeros = {bounds: tables.empty_nonzeros(bounds, self.X, columns, starts)}
        return self._batch_nonzeros[bounds]

    def program(self, plan: Callable[..., Program], *arguments: Hashable) -> Program:
        """`plan(self, *arguments)`, which is kept for the next call."""
        key = plan, arguments
        program = self._programs.get(key)
        if program is None:
            if len(self._programs) == _MOST_PROGRAMS:
                self._programs.clear()
            program = self._programs[key] = plan(self, *arguments)
        return program
