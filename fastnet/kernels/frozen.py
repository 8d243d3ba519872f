"""One row's outputs, and their slopes in its inputs, from a padded copy of the weights.

It writes only to the caller's buffer, which has a `width` for the row, `SPARE_VECTORS` for softmax, and a `width` for
each layer's Z. For slopes, two blocks of `TANGENTS` widths follow.
"""

from collections.abc import Sequence
from typing import Any

from .activations import Activation
from .jit import emit
from .jit.cpu import KERNEL_FLOAT_MODE, swap_float_mode
from .jit.declare import inline, kernel, primitive
from .jit.simd import at, fma, lanes, load, splat, store, without_padding
from .jit.types import Matrix, Reals, Struct, struct
from .job import Batch
from .runtime.ops import new_batch, new_struct
from .softmax import finish_mbp1

SPARE_VECTORS = 4
TANGENTS = 4  # rows or columns of the Jacobian that share a pass over the weights


@struct
class Layer(Struct):
    W: Matrix  # with a row of zeros more, if the inputs are odd
    b: Reals
    activate: int  # the address of its kernel
    differentiate: int  # likewise, or 0 if no slopes are wanted
    transposed: Matrix  # Wᵀ, if the slopes go backwards


@struct
class Layers(Struct):
    depth: int
    layers: Sequence[Layer]
    width: int  # the widest layer's, padded
    zeros: Reals  # a width of them
    ends_in_softmax: int
    backwards: int  # 1 to start from each output, and 0 from each input


_new_matrix = new_struct(Matrix)


@primitive
def _apply(builder: Any, address: int, batch: Batch, Z: Matrix, A: Matrix) -> None:
    emit.call_kernel(builder, address, batch, emit.INT64(0), Z, A)


@kernel
def _times_plus(x: Reals, W: Matrix, b: Reals, z: Reals) -> None:
    """z = x W + b. Even and odd inputs have sums of their own, so that eight are under way at once."""
    n, j = lanes(), 0
    while j + 3 * n < W.columns:
        e0, e1, e2, e3 = load(b + j), load(b + (j + n)), load(b + (j + 2 * n)), load(b + (j + 3 * n))
        o0 = o1 = o2 = o3 = splat(0.0)
        for i in range(0, W.rows, 2):
            even, odd = splat(x[i]), splat(x[i + 1])
            e0, o0 = fma(even, W[i, j], e0), fma(odd, W[i + 1, j], o0)
            e1, o1 = fma(even, W[i, j + n], e1), fma(odd, W[i + 1, j + n], o1)
            e2, o2 = fma(even, W[i, j + 2 * n], e2), fma(odd, W[i + 1, j + 2 * n], o2)
            e3, o3 = fma(even, W[i, j + 3 * n], e3), fma(odd, W[i + 1, j + 3 * n], o3)
        store(z + j, e0 + o0)
        store(z + (j + n), e1 + o1)
        store(z + (j + 2 * n), e2 + o2)
        store(z + (j + 3 * n), e3 + o3)
        j += 4 * n
    for rest in range(j, W.columns, n):
        e0, o0 = load(b + rest), splat(0.0)
        for i in range(0, W.rows, 2):
            e0, o0 = fma(x[i], W[i, rest], e0), fma(x[i + 1], W[i + 1, rest], o0)
        store(z + rest, e0 + o0)


@kernel
def _four_times(T: Matrix, W: Matrix, product: Matrix) -> None:
    """T W, for four rows. If the vectors of W's rows are odd in number, the last is done twice."""
    last = (W.columns - 1) // lanes() * lanes()
    for j in range(0, W.columns, 2 * lanes()):
        k = min(j + lanes(), last)
        j0 = j1 = j2 = j3 = k0 = k1 = k2 = k3 = splat(0.0)
        for i in range(W.rows):
            t0, t1, t2, t3 = at(T, 0, i)[0], at(T, 1, i)[0], at(T, 2, i)[0], at(T, 3, i)[0]
            j0, k0 = fma(t0, W[i, j], j0), fma(t0, W[i, k], k0)
            j1, k1 = fma(t1, W[i, j], j1), fma(t1, W[i, k], k1)
            j2, k2 = fma(t2, W[i, j], j2), fma(t2, W[i, k], k2)
            j3, k3 = fma(t3, W[i, j], j3), fma(t3, W[i, k], k3)
        product[0, j], product[1, j], product[2, j], product[3, j] = j0, j1, j2, j3
        product[0, k], product[1, k], product[2, k], product[3, k] = k0, k1, k2, k3


@kernel
def differentiate(batch: Batch, f: Activation, Z: Matrix, A: Matrix) -> None:
    """Replace Z by f′(Z)."""
    for j in range(0, Z.columns, lanes()):
        Z[0, j] = without_padding(f.slope(Z[0, j], A[0, j]), Z.columns - j, 0.0)


@inline
def _z_of(network: Layers, row: Reals, number: int) -> Reals:
    return row + ((1 + number) * network.width + SPARE_VECTORS * lanes())


@kernel
def _forward(network: Layers, row: Reals) -> None:
    batch, Z, A = new_batch(), _new_matrix(), _new_matrix()
    batch.rows, batch.scratch = 1, row + network.width
    Z.stride, A.data, A.stride = 0, row, 0
    row[network.layers[0].W.rows] = 0.0
    for number in range(network.depth):
        layer = network.layers[number]
        Z.data = z = _z_of(network, row, number)
        _times_plus(row, layer.W, layer.b, z)
        Z.columns = A.columns = layer.W.columns
        _apply(layer.activate, batch, Z, A)
        if layer.differentiate:
            _apply(layer.differentiate, batch, Z, A)


@kernel
def predict(network: Layers, row: Reals) -> None:
    """Replace the inputs at the start of `row` by the outputs."""
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    _forward(network, row)
    swap_float_mode(mode)


@kernel
def _through_activation(batch: Batch, network: Layers, row: Reals, number: int, T: Matrix) -> None:
    """Multiply some rows of T by the activation's Jacobian. It is symmetric, so this serves both directions."""
    slopes, units = _z_of(network, row, number), network.layers[number].W.columns
    for tangent in range(batch.rows):
        for j in range(0, units, lanes()):
            T[tangent, j] *= load(slopes + j)
    if network.ends_in_softmax and number == network.depth - 1:
        A = _new_matrix()
        A.data, A.stride, A.columns = slopes, 0, units  # its slopes are its outputs
        finish_mbp1(batch, A, T)


@kernel
def _through_weights(batch: Batch, network: Layers, T: Matrix, W: Matrix, product: Matrix) -> None:
    if batch.rows == 1:
        _times_plus(T.data, W, network.zeros, product.data)
    else:
        _four_times(T, W, product)


@kernel
def _start(first: int, size: int, T: Matrix) -> None:
    """Rows of the identity from `first` on, and zeros past its end."""
    for tangent in range(TANGENTS):
        for j in range(0, size, lanes()):
            T[tangent, j] = 0.0
        if first + tangent < size:
            at(T, tangent, first + tangent)[0] = 1.0


@kernel
def _store(batch: Batch, T: Matrix, columns: int, target: Reals, row_step: int, column_step: int) -> None:
    for tangent in range(batch.rows):
        for j in range(columns):
            target[tangent * row_step + j * column_step] = at(T, tangent, j)[0]


@kernel
def predict_with_slopes(network: Layers, row: Reals, slopes: Reals) -> None:
    """Also fill in `slopes`, outputs by inputs, by taking rows of the identity through the layers' Jacobians."""
    depth, width, backwards = network.depth, network.width, network.backwards
    inputs, outputs = network.layers[0].W.rows, network.layers[depth - 1].W.columns
    starts, ends = (outputs, inputs) if backwards else (inputs, outputs)
    start_step, end_step = (inputs, 1) if backwards else (1, inputs)
    batch, T, other, room = new_batch(), _new_matrix(), _new_matrix(), _z_of(network, row, depth)
    T.data, T.stride, other.data, other.stride = room, width, room + TANGENTS * width, width
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    _forward(network, row)
    for first in range(0, starts, TANGENTS):
        batch.rows = min(TANGENTS, starts - first)
        _start(first, starts, T)
        for step in range(depth):
            if backwards:
                _through_activation(batch, network, row, depth - 1 - step, T)
                _through_weights(batch, network, T, network.layers[depth - 1 - step].transposed, other)
            else:
                _through_weights(batch, network, T, network.layers[step].W, other)
                _through_activation(batch, network, row, step, other)
            T, other = other, T
        _store(batch, T, ends, slopes + first * start_step, start_step, end_step)
    swap_float_mode(mode)
