"""Plans in which each thread takes whole batches through its own buffers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping

from ...kernels import jacobian
from ...kernels.nodes import Dense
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


def _from_input(passes: Passes, step: int) -> None:
    """Take a change in one input through every node. The first product only picks a row of its weights."""
    passes.at(0, lambda on: [on.op(jacobian.start, step, on.dx)])
    for position, node in enumerate(passes.nodes):
        if isinstance(node, Dense) and node.layer == 0:
            passes.at(position, lambda on: [on.op(jacobian.pick_weights, step, on.dx, on.parameters[0], on.dy)])
        else:
            passes.at(position, node.tangent)


def _from_output(passes: Passes, step: int, to_inputs: bool) -> None:
    """Take one output's slopes backwards. The last product only picks a column, unless a node has mixed them."""
    passes.at(position := passes.last, lambda on: [on.op(jacobian.start, step, on.dy)])
    while (node := passes.nodes[position]).is_elementwise:
        passes.at(position, node.backward)
        position -= 1
    if isinstance(node, Dense) and (node.layer or to_inputs):
        passes.at(position, lambda on: [on.op(jacobian.pick_weights, step, on.dy, on.parameters[0].T, on.dx)])
        position -= 1
    passes.backward(position, to_inputs)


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
    if is_forward:
        _from_input(passes, step)
    else:
        _from_output(passes, step, to_inputs=-1 in stored.values())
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
