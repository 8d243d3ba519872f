"""Calls that work on the caller's own arrays, which have no padding. Nothing may be read past their ends."""

from .activations import apply_activation
from .compiler import kernel
from .cpu import KERNEL_FLOAT_MODE, swap_float_mode
from .job import Job
from .simd import fma, lanes, load, nonzero_lanes, splat, store
from .tables import count_nonzeros
from .values import Reals


@kernel
def copy_matrix(source: Reals, source_stride: int, target: Reals, stride: int, rows: int, width: int) -> bool:
    """Copy a matrix, and say whether every value is finite."""
    poison = splat(0.0)
    for _ in range(rows):
        if width < lanes():
            for j in range(width):
                target[j] = source[j]
                poison = fma(source[j], 0.0, poison)
        else:
            for j in range(0, width, lanes()):
                at = min(j, width - lanes())  # the last vector overlaps the one before
                vector = load(source + at)
                store(target + at, vector)
                poison += vector - vector
        source += source_stride
        target += stride
    return not nonzero_lanes(poison)


@kernel
def _copy_weights(job: Job, number: int, plane: int, plain: Reals, inwards: bool) -> bool:
    """Copy between a plane and a contiguous (inputs, units) matrix, and say whether every value is finite."""
    below, layer = job.layers[number - 1], job.layers[number]
    held = layer.weights + plane * job.plane
    # A narrow layer goes unit by unit, as a matrix of one column each.
    count, width, stride = (layer.width, 1, 1) if layer.is_narrow else (1, layer.width, layer.stride)
    finite = True
    for _ in range(count):
        if inwards:
            finite &= copy_matrix(plain, layer.width, held, stride, below.width, width)
        else:
            finite &= copy_matrix(held, stride, plain, layer.width, below.width, width)
        plain += 1
        held += below.stride
    return finite


def import_layer(job: Job, number: int, plane: int, weights: Reals, biases: Reals) -> bool:
    """Copy a layer's parameters, or a moment of them, into a plane. Says whether all are finite."""
    layer, finite = job.layers[number], _copy_weights(job, number, plane, weights, True)
    return copy_matrix(biases, 0, layer.biases + plane * job.plane, 0, 1, layer.width) and finite


def export_planes(job: Job, first: int, count: int, flat: Reals) -> bool:
    """Copy planes out: each layer's weights, then its biases. Says whether all are finite."""
    finite = True
    for plane in range(first, first + count):
        for number in range(1, job.depth + 1):
            inputs, layer, offset = job.layers[number - 1].width, job.layers[number], plane * job.plane
            finite &= _copy_weights(job, number, plane, flat, False)
            finite &= copy_matrix(layer.biases + offset, 0, flat + inputs * layer.width, 0, 1, layer.width)
            flat += (inputs + 1) * layer.width
    return finite


def count_finite_nonzeros(values: Reals, size: int) -> int:
    """−1 if a value is NaN or infinite."""
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    count = count_nonzeros(values, size)
    swap_float_mode(mode)
    return count


def forward_rows(
    rows: int, x: Reals, x_stride: int, weights: Reals, biases: Reals,
    inputs: int, outputs: int, kind: int, a: Reals, stride: int,
) -> bool:  # fmt: skip
    """A = f(X W + b), where only A is padded. Says whether all of X W + b is finite.

    For a few rows this is quicker than laying the weights out for the tiles.
    """
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    whole = outputs - outputs % lanes()
    for row in range(rows):
        z = a + row * stride
        copy_matrix(biases, 0, z, 0, 1, outputs)
        for k in range(inputs):
            factor, w = x[row * x_stride + k], weights + k * outputs
            if factor != 0:
                for j in range(0, whole, lanes()):
                    store(z + j, fma(factor, load(w + j), load(z + j)))
                for j in range(whole, outputs):
                    z[j] += factor * w[j]
    finite = count_nonzeros(a, rows * stride) >= 0
    apply_activation(kind, a, a, rows, outputs, stride)
    swap_float_mode(mode)
    return finite
