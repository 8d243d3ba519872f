"""The buffers of one job: a padded copy of the parameters, and room for a batch."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from .._spec import Spec
from ..kernels import dense, entry, sparse
from ..kernels.job import COUNTER_SPACING, Activation, Cost, Job, Layer, Optimizer, Table
from . import layout, machine, rules, threads
from .plan import Plan
from .pool import Pool
from .tables import Inputs, nonzeros_of

# The planes of the parameter buffer. After the moments may come the gradient of the batch's second half.
PARAMETERS, GRADIENT, MOMENTS = 0, 1, 2

_SCRATCH_BYTES = max(dense.SCRATCH_BYTES, sparse.SCRATCH_BYTES)

_SPARE_BYTES = 32 * 2**20  # a larger workspace is not kept for the next call
_spares: Pool[Shape, Workspace] = Pool()


class Shape(NamedTuple):
    spec: Spec
    rows: int
    threads: int
    planes: int = 1
    dropout: bool = False


class Workspace:
    """Take one with `with Workspace.take(shape)`. It is then that thread's alone."""

    def __init__(self, shape: Shape) -> None:
        self.shape, spec = shape, shape.spec
        dtype, sizes = spec.dtype, spec.sizes
        strides = [layout.stride(width, dtype) for width in sizes]
        heights = [layout.round_up(width, layout.lanes(dtype)) for width in sizes]
        # Each layer has its weights, then a row of biases, from the start of a cache line.
        blocks = [
            layout.round_up((height + 1) * stride, layout.line(dtype))
            for height, stride in zip(heights, strides[1:], strict=False)
        ]
        plane = layout.stride(sum(blocks), dtype)
        self.size = (shape.planes * plane + 3 * shape.rows * sum(strides[1:])) * dtype.itemsize
        # Besides the workspace, there are the network's own arrays and their successors.
        machine.require_memory(sizes, self.size + 2 * max(1, shape.planes - 1) * plane * dtype.itemsize)

        self.kernels = entry.load(dtype)
        self.planes = layout.zeros(shape.planes * plane, dtype).reshape(shape.planes, plane)
        self.steps, self.fault = layout.zeros(1, np.int64), layout.zeros(1, np.int64)
        self.optimizer = Optimizer()
        self.optimizer.point(steps=self.steps)

        self._layer_array = (Layer * (3 * len(sizes)))()
        self._starts = list(accumulate(blocks, initial=0))
        self.layers = self._build_layers(0, self.planes[0])
        self._twins: list[list[Layer]] = []

        scratch_size = layout.stride(max(sizes[0], _SCRATCH_BYTES // dtype.itemsize), dtype)
        self.job = Job(depth=len(sizes) - 1, cost=Cost[spec.cost.upper()], scratch_size=scratch_size)
        self.job.plane, self.job.plane_count = plane, shape.planes
        self.job.point(
            layers=self._layer_array,
            optimizer=self.optimizer,
            fault=self.fault,
            zeros=layout.zeros(max(strides[1:]), dtype),
            scratch=layout.zeros(shape.threads * scratch_size, dtype),
        )
        self._plan: Plan | None = None
        self._counters = layout.zeros(0, np.int64)
        self._staging: dict[tuple[int, ...], Any] = {}

    def _batch_matrix(self, number: int) -> np.ndarray:
        dtype, width = self.shape.spec.dtype, self.shape.spec.sizes[number]
        rows = self.shape.rows + layout.lanes(dtype) - 1  # a transpose reads whole squares, from any row on
        return layout.zeros(rows * layout.stride(width, dtype), dtype)

    def _build_layers(self, twin: int, parameters: np.ndarray) -> list[Layer]:
        """Twin 0 is the network itself."""
        dtype, sizes = self.shape.spec.dtype, self.shape.spec.sizes
        layers = self._layer_array[twin * len(sizes) : (twin + 1) * len(sizes)]
        for number, (layer, width) in enumerate(zip(layers, sizes, strict=True)):
            layer.number, layer.width, layer.stride = number, width, layout.stride(width, dtype)
        for layer, start in zip(layers[1:], self._starts, strict=False):
            self._build_layer(layer, parameters[start:])
        return layers

    def _build_twins(self) -> None:
        twins = [self._build_layers(twin, layout.zeros(self.planes.size, self.planes.dtype)) for twin in (1, 2)]
        for layers in twins:
            layers[0].point(activations=self._batch_matrix(0))
        self.job.point(even_mailbox=self._batch_matrix(2), odd_mailbox=self._batch_matrix(2))
        self._twins, self.size = twins, 3 * self.size

    def _build_layer(self, layer: Layer, block: np.ndarray) -> None:
        spec, number = self.shape.spec, layer.number
        height = layout.round_up(spec.sizes[number - 1], layout.lanes(spec.dtype))
        is_output = number == len(spec.sizes) - 1
        activations = self._batch_matrix(number)
        layer.activation = Activation[(*spec.activation, spec.output)[number - 1].upper()]
        layer.is_narrow = rules.is_narrow(spec, number)
        layer.point(
            weights=block,
            biases=block[height * layer.stride :],
            activations=activations,
            weighted=self._batch_matrix(number) if is_output else activations,
            deltas=self._batch_matrix(number),
            expected=self._batch_matrix(number) if is_output else None,
            kept=self._batch_matrix(number) if self.shape.dropout and not is_output else None,
        )

    @staticmethod
    def take(shape: Shape) -> Workspace:
        return _spares.take(shape) or Workspace(shape)

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After a failure, the padding may hold NaN.
        if failure is None and self.size <= _SPARE_BYTES:
            self.job.point(inputs=None, nonzeros=None, targets=None, losses=None, row_scales=None)
            _spares.keep(self.shape, self)

    def put(self, plane: int, weights: Sequence[np.ndarray], biases: Sequence[np.ndarray]) -> bool:
        """Copy contiguous arrays of the right shapes and dtype in, and say whether all are finite."""
        finite = True
        for number, arrays in enumerate(zip(weights, biases, strict=True), 1):
            finite &= self.kernels.import_layer(self.job, number, plane, *arrays)
        return finite

    def get(self, plane: int, count: int = 1) -> tuple[np.ndarray, bool]:
        """A new (count, parameters) array of planes without padding, and whether all of it is finite."""
        flat = np.empty((count, self.shape.spec.parameter_count), self.shape.spec.dtype)
        return flat, self.kernels.export_planes(self.job, plane, count, flat)

    def feed(self, inputs: Inputs, targets: Table | None) -> None:
        nonzeros, bounds = inputs.nonzeros, inputs.reading.bounds
        if inputs.reading.staged:
            if bounds not in self._staging:
                self._staging = {bounds: self._stage(bounds)}
            nonzeros = self._staging[bounds]
        self.job.sorts_nonzeros = inputs.reading.sorts
        self.job.point(inputs=inputs.table, nonzeros=nonzeros, targets=targets)

    def _stage(self, bounds: tuple[int, ...]) -> Any:
        """Make room for a batch of inputs, with or without their zeros."""
        values = self._batch_matrix(0)
        self.size += 2 * values.nbytes * (not self._staging)
        self.layers[0].point(activations=values)
        if not bounds:
            return None
        starts = np.arange(self.shape.rows) * self.layers[0].stride
        nonzeros = nonzeros_of(bounds, values, layout.zeros(values.size, np.int32), starts)
        nonzeros.staged = 1
        return nonzeros

    def run(self, worker: int, plan: Plan, start: int, stop: int, batch_size: int) -> None:
        job = self.job
        if plan is not self._plan:
            if plan.has_twins and not self._twins:
                self._build_twins()
            self._plan = plan
            if len(self._counters) < len(plan.tasks) * COUNTER_SPACING:
                self._counters = layout.zeros(len(plan.tasks) * COUNTER_SPACING, np.int64)
            job.point(ops=plan.ops, tasks=plan.tasks, phases=plan.phases, counters=self._counters)
            job.phase_count, job.lag = len(plan.phases) - 1, plan.has_twins
            for number, layer in enumerate(self.layers):
                layer.in_two_parts = number in plan.in_two_parts
        self._counters.fill(0)
        job.start, job.stop, job.batch_size = start, stop, batch_size
        threads.run(self.kernels, worker, job, plan.threads)
