"""Plans in which each thread takes whole batches through its own buffers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping

from ...kernels import jacobian
from ...kernels.products import row
from ...kernels.runtime.ops import Op
from ...kernels.runtime.tasks import take_whole_batches
from ..threads.program import Program
from .lowering import InPlace, Lanes, OneRow, Rows, Work
from .passes import Passes
from .planes import Planes
from .workspace import Workspace

SLOPES = "slopes"  # the key of a Jacobian among a workspace's results
_MOST_UNITS_AT_ONCE = 48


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


def from_each_unit(
    lowering: Rows, stored: Mapping[Hashable, int], is_forward: bool = False, diagonals: Collection[int] = ()
) -> Op:
    """After a forward pass: a backward pass from each output, or else a pass of a change in each input.

    `stored` says, for each key of the results, the position of the node whose slopes go there. At the positions in
    `diagonals`, only each unit's own column is stored.
    """
    units, step = lowering.settings.sizes[0 if is_forward else -1], int(isinstance(lowering, OneRow))
    at_once = min(units, _MOST_UNITS_AT_ONCE) if step else 1
    lowering = lowering.but(work=lowering.work._replace(rows=lowering.work.rows * at_once))
    passes, results, rows = Passes(lowering), lowering.workspace.results, slice(0, lowering.work.rows)
    passes.at(
        0 if is_forward else passes.last, lambda on: [on.op(jacobian.start, step, on.dx if is_forward else on.dy)]
    )
    if is_forward:
        passes.tangent()
    else:
        passes.backward(passes.last, to_inputs=-1 in stored.values())
    store = jacobian.store_transposed if is_forward else jacobian.store
    stores = [
        Op(
            jacobian.store_diagonal if position in diagonals else store,
            rows,
            (step, units, lowering.slope(position), results[key]),
        )
        for key, position in stored.items()
    ]
    return Op(jacobian.for_each_unit, rows, (passes.ops + stores, units, at_once))


def _jacobian(lowering: Rows, is_forward: bool) -> Op:
    return from_each_unit(lowering, {SLOPES: len(lowering.nodes) - 1 if is_forward else -1}, is_forward)


def slopes(workspace: Workspace, work: Work, is_forward: bool) -> list[Op]:
    """Store Jacobians: of one row for many units at once, or of many rows for one unit at a time."""
    passes = Passes((OneRow if work.rows == 1 else Rows)(workspace, work, goes_backward=True))
    passes.check_inputs()
    passes.forward()
    (inputs, *_, outputs), (_, items) = workspace.settings.sizes, work.read_inputs
    arguments = outputs, inputs, workspace.inputs, workspace.results[SLOPES]
    to_own_units = [Op(jacobian.to_own_units, slice(0, work.rows), arguments)] if items.are_scaled else []
    return [*passes.ops, _jacobian(passes.lowering, is_forward), *to_own_units]


def compiled(workspace: Workspace, work: Work, with_slopes: bool, transposed: Planes | None) -> list[Op]:
    """Store one row's outputs. Its slopes go backwards if there is a `transposed` copy of the parameters."""
    lowering = OneRow(workspace, work, goes_backward=with_slopes)
    passes = Passes(lowering.but(kernels=lowering.kernels._replace(forward=row.forward)))
    passes.forward()
    passes.store_layer(workspace.settings.depth - 1)
    if not with_slopes:
        return passes.ops
    return [*passes.ops, _jacobian(lowering.but(planes=transposed or lowering.planes), transposed is None)]
