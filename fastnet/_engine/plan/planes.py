"""A model's parameters as the kernels hold them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..._cached import cached_property
from ..._model.model import Model
from ..._model.settings import Parameter, Settings
from ...kernels import copies
from ...kernels.jit import linker
from ...kernels.jit.objects import ARRAY_TYPE
from ...kernels.jit.types import array_of, matrix_of
from ...kernels.nodes import Node
from ...kernels.optimizers import CLIP_VECTORS
from .. import heuristics, layout
from ..threads import machine

PARAMETERS, GRADIENT, MOMENTS = 0, 1, 2  # the planes of training


def slots_of(views: Sequence[tuple[np.ndarray, int, int]], dtype: np.dtype, **fields: int) -> copies.Slots:
    """Each view comes with the dimensions of its plain array, and that array's offset in a flat vector."""
    slots = [copies.Slot(dtype, matrix=matrix_of(view, dtype), dimensions=n, offset=at) for view, n, at in views]
    return copies.Slots(dtype, array_type=ARRAY_TYPE, count=len(slots), slots=array_of(slots), **fields)


class Planes:
    """Rows of a `buffer` that each have room for all the parameters. A matrix is padded with zeros both ways.

    The weights of narrow layers are held transposed, or those of all layers if `all_transposed`.
    """

    def __init__(self, settings: Settings, count: int, all_transposed: bool = False) -> None:
        self.settings, dtype = settings, settings.dtype
        self.transposed = {n for n in range(settings.depth) if all_transposed or heuristics.is_narrow(settings, n)}
        in_order = sorted(settings.parameters, key=lambda each: each.span.start)
        ends = list(accumulate(map(self._room, in_order), initial=0))
        self.used = layout.round_up(ends[-1], CLIP_VECTORS * layout.line(dtype))
        self.pitch = layout.stride(self.used, dtype)
        # Besides the planes, there are the network's own arrays and their successors.
        machine.require_memory(settings.sizes, (count + 2 * max(1, count - 1)) * self.pitch * dtype.itemsize)
        self.buffer = layout.zeros(count * self.pitch, dtype).reshape(count, self.pitch)
        self._views = {each[:2]: self._view(each, start) for each, start in zip(in_order, ends, strict=False)}
        views = [(self._views[each[:2]][0], len(each.shape), each.span.start) for each in settings.parameters]
        self._slots = slots_of(views, dtype, size=settings.parameter_count, plane=self.pitch)

    @cached_property
    def _copy_in(self) -> Callable[..., int]:
        return linker.call(copies.copy_in, self.settings.dtype)

    @cached_property
    def _copy_out(self) -> Callable[..., int]:
        return linker.call(copies.copy_out, self.settings.dtype)

    def _is_transposed(self, parameter: Parameter) -> bool:
        return len(parameter.shape) == 2 and parameter.position in self.transposed

    def _held_shape(self, parameter: Parameter) -> tuple[int, ...]:
        return parameter.shape[::-1] if self._is_transposed(parameter) else (1, *parameter.shape)[-2:]

    def _room(self, parameter: Parameter) -> int:
        (rows, columns), dtype = self._held_shape(parameter), self.settings.dtype
        rows = layout.round_up(rows, layout.lanes(dtype)) if len(parameter.shape) == 2 else 1
        return layout.round_up(rows * layout.stride(columns, dtype), layout.line(dtype))

    def _view(self, parameter: Parameter, start: int) -> np.ndarray:
        rows, columns = self._held_shape(parameter)
        stride = layout.stride(columns, self.settings.dtype)
        held = self.buffer[:, start : start + rows * stride].reshape(-1, rows, stride)[:, :, :columns]
        return held.transpose(0, 2, 1) if self._is_transposed(parameter) else held

    def of(self, node: Node, plane: int, inputs: slice = slice(None), units: slice = slice(None)) -> list[np.ndarray]:
        """A block of each of the node's parameters, without padding. A vector is one row."""
        return [
            self._views[name, node.layer][plane, inputs if len(shape) == 2 else slice(None), units]
            for name, shape in zip(node.parameter_names, node.shapes, strict=True)
        ]

    def load(self, model: Model) -> bool:
        """Copy the model's parameters in, or raise what is wrong with them. Says whether any has changed."""
        status = self._copy_in(self._slots, PARAMETERS, model.arrays())
        if status > copies.DONE:
            status = self._copy_in(self._slots, PARAMETERS, model.finite_arrays())
        return status != copies.UNCHANGED

    def put(self, plane: int, arrays: list[Any]) -> bool:
        """Copy in an array for each parameter, and say whether all were plain and finite."""
        return self._copy_in(self._slots, plane, arrays) <= copies.DONE

    def get(self, plane: int, count: int = 1) -> np.ndarray | None:
        """A new (count, parameters) array of planes without padding, or None unless all of it is finite."""
        flat = np.empty((count, self.settings.parameter_count), self.settings.dtype)
        status = self._copy_out(self._slots, plane, count, flat)
        return flat if status == copies.DONE else None
