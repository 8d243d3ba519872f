"""The products of a narrow layer, whose few units would leave most lanes idle.

Its weights are held transposed, as (units, inputs) with the stride of the layer below, so that the lanes are inputs.
"""

from .activations import without_padding
from .compiler import inline, kernel
from .cpu import keep_loops_rolled
from .dense import multiply
from .job import Job, Op
from .simd import fma, lane_sum, lanes, load, store
from .values import Reals


@inline
def weight_block(job: Job, op: Op) -> tuple[int, int, int, int]:
    """The offset, rows, width and stride of the op's weights, whether its layer is narrow or not."""
    below, layer = job.layers[op.layer - 1], job.layers[op.layer]
    inputs, units = op.input_stop - op.input, op.column_stop - op.column
    if layer.is_narrow:
        return op.input, units, inputs, below.stride
    return op.input * layer.stride + op.column, inputs, units, layer.stride


@inline
def _last_vector(op: Op) -> int:
    """The input at which it starts. Only it may reach into the padding."""
    return (op.input_stop - 1) // lanes() * lanes()


@kernel
def dot_products(job: Job, op: Op, stop: int, bias: Reals, z: Reals) -> None:
    """Z = bias + A W, over the op's rows and inputs."""
    keep_loops_rolled()
    below, layer = job.layers[op.layer - 1], job.layers[op.layer]
    stride, z_stride, start, last = below.stride, layer.stride, op.input, _last_vector(op)
    inputs_left = op.input_stop - last
    for row in range(op.row, stop):
        store(z + row * z_stride, 0.0)
    for unit in range(layer.width):
        w, b = layer.weights + unit * stride, bias[unit]
        for upper in range(op.row, stop, 2):  # two sums at a time, or each FMA would wait for the one before
            lower = min(upper + 1, stop - 1)
            a_upper, a_lower = below.activations + upper * stride, below.activations + lower * stride
            upper_sum = without_padding(load(a_upper + last), inputs_left, 0.0) * load(w + last)
            lower_sum = without_padding(load(a_lower + last), inputs_left, 0.0) * load(w + last)
            for k in range(start, last, lanes()):
                upper_sum = fma(load(a_upper + k), load(w + k), upper_sum)
                lower_sum = fma(load(a_lower + k), load(w + k), lower_sum)
            z[upper * z_stride + unit], z[lower * z_stride + unit] = b + lane_sum(upper_sum), b + lane_sum(lower_sum)


@kernel
def add_gradient(job: Job, op: Op, stop: int, sink: Reals, scratch: Reals) -> None:
    """sink += alpha · Δᵀ A, over the op's rows and inputs."""
    below, layer = job.layers[op.layer - 1], job.layers[op.layer]
    multiply(
        layer.width, op.input_stop - op.input, stop - op.row, job.alpha,
        layer.deltas + op.row * layer.stride, 1, layer.stride,
        below.activations + (op.row * below.stride + op.input),
        sink + op.input, below.stride,
        sink + op.input, below.stride, scratch,
    )  # fmt: skip
    last = _last_vector(op)
    for at in range(last, layer.width * below.stride, below.stride):  # undo what A's padding has added
        store(sink + at, without_padding(load(sink + at), op.input_stop - last, 0.0))
