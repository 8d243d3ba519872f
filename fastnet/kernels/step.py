"""One mini-batch: the forward pass and MBP1 to MBP4, with one example per row.

Each function does one op's block of its equation. The batch starts at position `first`, and `stop` is the
op's last row plus one, cut short in a short batch. fastnet/_engine/plan.py puts the ops in order.
"""

from .activations import apply_activation, derivative
from .compiler import inline, kernel
from .costs import output_delta, row_costs
from .cpu import keep_loops_rolled
from .dense import multiply, multiply_by_transpose
from .job import Action, Job, Op, Rule
from .narrow import add_gradient, dot_products, weight_block
from .optimizers import bias_correction, update
from .simd import fills_rows, fma, if_less, lanes, load, splat, store, uniform
from .sparse import gather, gather_by_input, scatter
from .tables import compress_row, count_nonzeros, read_rows, view_row
from .twins import exchange, move_parameters
from .values import Reals


@kernel
def forward(job: Job, op: Op, first: int, stop: int, scratch: Reals) -> None:
    """Zˡ = Aˡ⁻¹ Wˡ + bˡ. The sum over a second half of the inputs waits in Δˡ for `activate`."""
    below, layer = job.layers[op.layer - 1], job.layers[op.layer]
    bias, z = (layer.biases, layer.weighted) if op.input == 0 else (job.zeros, layer.deltas)
    if op.slice_stop:
        gather(job, op, first, stop, bias, z)
    elif layer.is_narrow:
        dot_products(job, op, stop, bias, z)
    else:
        multiply(
            stop - op.row, op.column_stop - op.column, op.input_stop - op.input, 1.0,
            below.activations + (op.row * below.stride + op.input), below.stride, 1,
            layer.weights + (op.input * layer.stride + op.column),
            bias + op.column, 0,
            z + (op.row * layer.stride + op.column), layer.stride, scratch,
        )  # fmt: skip


@kernel
def activate(job: Job, op: Op, first: int, stop: int) -> None:
    """Aˡ = f(Zˡ), then dropout."""
    layer = job.layers[op.layer]
    stride, rows, width = layer.stride, stop - op.row, op.column_stop - op.column
    corner = op.row * stride + op.column
    z, a = layer.weighted + corner, layer.activations + corner
    if layer.in_two_parts:
        second_part = layer.deltas + corner
        for row in range(rows):
            for at in range(row * stride, row * stride + width, lanes()):
                store(z + at, load(z + at) + load(second_part + at))
    apply_activation(layer.activation, z, a, rows, width, stride)
    if layer.kept:
        kept, rate = layer.kept + corner, job.dropout
        for row in range(rows):
            stream = job.noise + (first + op.row + row) * job.depth + layer.number
            for j in range(0, width, lanes()):
                at = row * stride + j
                factor = if_less(uniform(stream, op.column + j), rate, 0.0, 1 / (1 - rate))
                store(kept + at, factor)
                store(a + at, load(a + at) * factor)


@kernel
def mbp1(job: Job, op: Op, first: int, stop: int) -> None:
    """Δᴸ = ∂C/∂Zᴸ, which for the textbook's network is (Aᴸ − Y) ⊙ σ′(Zᴸ)."""
    keep_loops_rolled()
    layer, position, rows = job.layers[op.layer], first + op.row, stop - op.row
    cost, output, width, stride = job.cost, layer.activation, layer.width, layer.stride
    corner = op.row * stride
    a, y, delta = layer.activations + corner, layer.expected + corner, layer.deltas + corner
    read_rows(job.targets, position, rows, job.batch_size, 0, width, y, stride)
    common = job.scale / min(job.batch_size, job.stop - first) if job.averages else job.scale
    scales = job.row_scales
    for row in range(rows):
        scale, at = common * scales[position + row] if scales else common, row * stride
        output_delta(cost, output, a + at, y + at, width, scale, delta + at)


@inline
def costs(job: Job, op: Op, first: int, stop: int, scratch: Reals) -> None:
    """Each row's cost, from the targets that MBP1 has read."""
    layer = job.layers[op.layer]
    corner = op.row * layer.stride
    row_costs(
        job.cost, layer.activation, layer.weighted + corner, layer.activations + corner, layer.expected + corner,
        stop - op.row, layer.width, layer.stride, job.losses + (first + op.row), scratch,
    )  # fmt: skip


@kernel
def mbp2(job: Job, op: Op, stop: int, scratch: Reals) -> None:
    """Δˡ⁻¹ = (Δˡ Wˡᵀ) ⊙ f′(Zˡ⁻¹)."""
    below, layer = job.layers[op.layer - 1], job.layers[op.layer]
    stride, rows, width = below.stride, stop - op.row, op.input_stop - op.input
    corner = op.row * stride + op.input
    delta, a, kept = below.deltas + corner, below.activations + corner, below.kept + corner
    above = layer.deltas + op.row * layer.stride
    if layer.is_narrow:
        w = layer.weights + op.input
        multiply(rows, width, layer.width, 1.0, above, layer.stride, 1, w, job.zeros, 0, delta, stride, scratch)
    else:
        w = layer.weights + op.input * layer.stride
        multiply_by_transpose(rows, width, layer.width, above, w, layer.stride, delta, stride, job.zeros, scratch)
    kind, dropped, keep = below.activation, bool(below.kept), splat(1 - job.dropout)
    if fills_rows(width, stride):
        rows, width = 1, rows * stride
    for row in range(rows):
        for j in range(0, width, lanes()):
            at = row * stride + j
            slope = derivative(kind, load(a + at) * keep)  # `keep` undoes dropout's scaling
            store(delta + at, load(delta + at) * (slope * load(kept + at) if dropped else slope))


@inline
def _sink(job: Job, op: Op) -> int:
    return job.second_sink if op.row else job.sink


@kernel
def mbp3(job: Job, op: Op, stop: int) -> None:
    """∂C/∂bˡ = the column sums of Δˡ."""
    layer = job.layers[op.layer]
    sink = layer.biases + _sink(job, op)
    for j in range(op.column, op.column_stop, lanes()):
        total = splat(0.0)
        for row in range(op.row, stop):
            total += load(layer.deltas + (row * layer.stride + j))
        store(sink + j, fma(job.alpha, total, load(sink + j)))


@kernel
def mbp4(job: Job, op: Op, first: int, stop: int, scratch: Reals) -> None:
    """∂C/∂Wˡ = (Aˡ⁻¹)ᵀ Δˡ."""
    below, layer = job.layers[op.layer - 1], job.layers[op.layer]
    sink = layer.weights + _sink(job, op)
    if op.slice_stop and job.sorts_nonzeros:
        gather_by_input(job, op, first, stop, sink, scratch)
    elif op.slice_stop:
        scatter(job, op, first, stop, sink)
    elif layer.is_narrow:
        add_gradient(job, op, stop, sink, scratch)
    else:
        block = sink + (op.input * layer.stride + op.column)
        multiply(
            op.input_stop - op.input, op.column_stop - op.column, stop - op.row, job.alpha,
            below.activations + (op.row * below.stride + op.input), 1, below.stride,
            layer.deltas + (op.row * layer.stride + op.column),
            block, layer.stride,
            block, layer.stride, scratch,
        )  # fmt: skip


@kernel
def descend(job: Job, op: Op, batch: int) -> None:
    """Let the optimizer move a block of weights. The block at input 0 takes its biases along."""
    layer, step = job.layers[op.layer], job.optimizer.steps[0] + batch + 1
    debias1, debias2 = bias_correction(job.optimizer.momentum, step), bias_correction(job.optimizer.beta2, step)
    offset, rows, width, stride = weight_block(job, op)
    update(job, debias1, debias2, layer.weights + offset, rows, width, stride, True)
    if op.input == 0:
        update(job, debias1, debias2, layer.biases + op.column, 1, op.column_stop - op.column, 0, False)


@kernel
def move_rows(job: Job, op: Op, first: int, stop: int, scratch: Reals) -> None:
    """The ops that bring rows in or take them out."""
    layer, inputs = job.layers[op.layer], job.inputs
    if op.action == Action.LOAD:
        a = layer.activations + op.row * layer.stride
        read_rows(inputs, first + op.row, stop - op.row, job.batch_size, op.column, op.column_stop, a, layer.stride)
        return
    for row in range(op.row, stop):
        if op.action == Action.STORE:
            a, result = layer.activations + row * layer.stride, layer.results + (first + row) * layer.width
            for j in range(layer.width):
                result[j] = a[j]
        else:
            x = view_row(inputs, first + row, scratch)
            if op.action == Action.COMPRESS:
                compress_row(x, job.nonzeros, row)
            elif count_nonzeros(x, inputs.width) < 0:
                job.fault[0] = 1


@inline
def run_op(job: Job, op: Op, batch: int, first: int, stop: int, scratch: Reals) -> None:
    if op.action == Action.FORWARD:
        forward(job, op, first, stop, scratch)
    elif op.action == Action.ACTIVATE:
        activate(job, op, first, stop)
    elif op.action == Action.MBP1:
        mbp1(job, op, first, stop)
    elif op.action == Action.COSTS:
        if job.losses:
            costs(job, op, first, stop, scratch)
    elif op.action == Action.MBP2:
        mbp2(job, op, stop, scratch)
    elif op.action == Action.MBP3:
        mbp3(job, op, stop)
    elif op.action == Action.MBP4:
        mbp4(job, op, first, stop, scratch)
    elif op.action == Action.STEP:
        if job.optimizer.rule != Rule.KEEP:
            descend(job, op, batch)
    elif op.action == Action.SEND or op.action == Action.RECEIVE:
        exchange(job, op, batch, stop)
    elif op.action == Action.BORROW:
        if first == job.start:
            move_parameters(job, op)
    elif op.action == Action.RETURN:
        if first + job.batch_size >= job.stop:
            move_parameters(job, op)
    else:
        move_rows(job, op, first, stop, scratch)
