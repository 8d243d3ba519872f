"""Plans in which each thread takes whole batches through its own buffers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping

from ...kernels import jacobian
from ...kernels.runtime.ops import Op
from ...kernels.runtime.tasks import take_whole_batches
from ..threads.program import Program
from .lowering import ROWS, InPlace, Lanes, OneRow, Rows, Work
from .passes import Passes
from .planes import Planes
from .workspace import Workspace

SLOPES = "slopes"  # the key of a Jacobian among a workspace's results
_MOST_UNITS_AT_ONCE = 48
_TILED = OneRow.kernels._replace(forward=ROWS.forward)


def on_each_thread(workspace: Workspace, plan: Callable[..., list[Op]], threads: int, *arguments: Hashable) -> Program:
    tasks = [plan(workspace, *arguments) for _ in range(threads)]
    return Program(take_whole_batches, [tasks], workspace.job, workspace.scratch(threads))


def outputs(workspace: Workspace, work: Work, layers: tuple[int, ...]) -> list[Op]:
    """Store the outputs of some layers, and each row's cost if the work asks for it."""
    passes = Passes((InPlace if work.in_place else Lanes if work.in_lanes else Rows)(workspace, work))
    if not (work.in_place or work.in_lanes):  # those look at the inputs as they go
        passes.check_inputs()
    passes.forward()
    for layer in layers:
        passes.store_layer(layer)
    if work.with_costs:
        passes.read_targets()
        passes.costs()
    return passes.ops


def from_each_unit(lowering: Rows, stored: Mapping[Hashable, int], is_forward: bool = False) -> Op:
    """After a forward pass: a backward pass from each output, or else a pass of a change in each input.

    `stored` says, for each key of the results, the position of the node whose slopes go there.
    """
    passes, results, step = Passes(lowering), lowering.workspace.results, int(isinstance(lowering, OneRow))
    units = lowering.settings.sizes[0 if is_forward else -1]
    start = lowering.slope(-1 if is_forward else passes.last)
    if is_forward:
        passes.tangent()
    else:
        passes.backward(passes.last, to_inputs=-1 in stored.values())
    rows = slice(0, lowering.work.rows)
    stores = [
        Op(jacobian.store, rows, (step, units, int(is_forward), lowering.slope(position), results[key]))
        for key, position in stored.items()
    ]
    ops = [Op(jacobian.start, rows, (step, start)), *passes.ops, *stores]
    return Op(jacobian.for_each_unit, rows, (ops, units, lowering.work.rows if step else 1))


def slopes(workspace: Workspace, work: Work, by_row: bool, is_forward: bool) -> list[Op]:
    """Store Jacobians: `by_row`, for many units at once, or else for many rows and a unit at a time."""
    if by_row:
        lowering = _one_row(workspace, work, is_forward).but(kernels=_TILED)
    else:
        lowering = Rows(workspace, work, goes_backward=True)
    passes = Passes(lowering)
    passes.check_inputs()
    passes.forward()
    return [*passes.ops, from_each_unit(lowering, {SLOPES: passes.last if is_forward else -1}, is_forward)]


def _one_row(workspace: Workspace, work: Work, is_forward: bool) -> Rows:
    units = workspace.settings.sizes[0 if is_forward else -1]
    return OneRow(workspace, work._replace(rows=min(units, _MOST_UNITS_AT_ONCE)), goes_backward=True)


def compiled(workspace: Workspace, work: Work, with_slopes: bool, transposed: Planes | None) -> list[Op]:
    """Store one row's outputs. Its slopes go backwards if there is a `transposed` copy of the parameters."""
    is_forward = transposed is None
    passes = Passes(lowering := _one_row(workspace, work, is_forward) if with_slopes else OneRow(workspace, work))
    passes.forward()
    passes.store_layer(workspace.settings.depth - 1)
    if not with_slopes:
        return passes.ops
    lowering = lowering.but(
        planes=transposed or lowering.planes, kernels=_TILED if lowering.work.rows > 1 else lowering.kernels
    )
    return [*passes.ops, from_each_unit(lowering, {SLOPES: passes.last if is_forward else -1}, is_forward)]
