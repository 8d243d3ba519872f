"""The forward pass on the caller's own weights, for rows too few or too sparse to repay laying them out for the tiles.

Those arrays have no padding, so nothing may be read past their ends.
"""

from collections.abc import Sequence
from typing import Any, cast

from .copies import DONE, NOT_FINITE, NOT_PLAIN, Results, store_rows
from .jit import emit
from .jit.cpu import KERNEL_FLOAT_MODE, as_reals, swap_float_mode
from .jit.declare import entry, inline, kernel, primitive
from .jit.objects import data_of, is_plain, list_item, list_length
from .jit.simd import at, fma, lanes, load, nonzero_lanes, splat, store, without_padding
from .jit.target import STRIP_VECTORS
from .jit.types import REAL, Int32s, Ints, Matrix, PythonObject, Reals, Struct, struct
from .job import Batch
from .products.tile import gather_strip
from .rows.nonzeros import PLAIN
from .rows.read import Table
from .runtime.ops import new_batch, new_struct, run_op

BLOCK = 16  # nonzeros at a time. Each strip comes back to their rows of W, and the prefetcher can follow only so many.


@struct
class Weights(Struct):
    """The caller's arrays for one layer."""

    W: Reals
    b: Reals
    inputs: int
    units: int


@struct
class Layer(Struct):
    Z: Matrix
    A: Matrix
    activate: Ints  # an op


@struct
class Layers(Struct):
    array_type: int
    inputs: int
    depth: int
    layers: Sequence[Layer]
    scratch: Reals  # for softmax
    values: Reals  # room for a block of a dense row's nonzeros
    columns: Int32s
    sparse_starts: Ints  # the structure of X if it is CSR, else null
    sparse_columns: Int32s


@primitive
def _add_strip(
    builder: Any, width: int, values: Reals, columns: Int32s, count: int, w: Reals, stride: int, z: Reals
) -> None:
    """`gather_strip` for plain nonzeros, since a kernel can get a constant only from its caller."""
    one = emit.scalar_type(REAL.get())(1.0)
    cast(Any, gather_strip)(builder, PLAIN, width, values, columns, emit.INT64(0), count, w, stride, one, z, z)


@kernel
def _add_block(layer: Weights, values: Reals, columns: Int32s, count: int, z: Reals) -> None:
    """z += Σ value · W[column], for rising columns. z is padded, and its padding gets some of W's next row."""
    units, padded = layer.units, (layer.units + lanes() - 1) // lanes() * lanes()
    inside = count  # those whose last vector ends within W
    while inside and columns[inside - 1] * units + padded > layer.inputs * units:
        inside -= 1
    for left in range(0, units, STRIP_VECTORS * lanes()):
        width = min(STRIP_VECTORS, (padded - left) // lanes())
        _add_strip(width, values, columns, inside, layer.W + left, units, z + left)
    for item in range(inside, count):
        for j in range(units):
            z[j] += values[item] * layer.W[columns[item] * units + j]


@kernel
def _finish_row(layer: Weights, z: Reals) -> bool:
    """Add the biases and clear the padding. Says whether all of z is finite."""
    whole, poison = layer.units - layer.units % lanes(), splat(0.0)
    for j in range(0, whole, lanes()):
        store(z + j, load(z + j) + load(layer.b + j))
    for j in range(whole, layer.units):
        z[j] += layer.b[j]
    for j in range(0, layer.units, lanes()):
        vector = without_padding(load(z + j), layer.units - j, 0.0)
        store(z + j, vector)
        poison = fma(vector, 0.0, poison)
    return not nonzero_lanes(poison)


@inline
def _clear_row(layer: Weights, z: Reals) -> None:
    for j in range(0, layer.units, lanes()):
        store(z + j, 0.0)


@kernel
def _sparse_row(layer: Weights, values: Reals, columns: Int32s, start: int, stop: int, z: Reals) -> bool:
    """z = x W + b, from x's nonzeros. Says whether all of it is finite."""
    _clear_row(layer, z)
    for first in range(start, stop, BLOCK):
        _add_block(layer, values + first, columns + first, min(BLOCK, stop - first), z)
    return _finish_row(layer, z)


@kernel
def _dense_row(layer: Weights, x: Reals, values: Reals, columns: Int32s, z: Reals) -> bool:
    """z = x W + b for a dense x, to the same bits as `_sparse_row`. Says whether all of it is finite."""
    _clear_row(layer, z)
    count = 0
    for column in range(layer.inputs):
        values[count], columns[count] = x[column], column
        count += x[column] != 0
        if count == BLOCK:
            _add_block(layer, values, columns, count, z)
            count = 0
    _add_block(layer, values, columns, count, z)
    return _finish_row(layer, z)


@kernel
def forward_sparse(batch: Batch, X: Table, layer: Weights, Z: Matrix) -> None:
    """Z = X W + b for CSR rows in their own order. It is a fault if Z is not finite."""
    for row in range(batch.rows):
        starts = X.starts + (batch.position + row)
        if not _sparse_row(layer, as_reals(X.data), X.columns, starts[0], starts[1], at(Z, row, 0)):
            batch.job.fault[0] = 1


_new_results, _new_weights = new_struct(Results), new_struct(Weights)


@entry()
def predict(
    networks: Sequence[Layers], parameters: PythonObject, rows: int, X: PythonObject, pitch: int, outputs: PythonObject
) -> int:
    """For a row of networks, leave every layer's activations in its buffer, and the last one's in `outputs` too.

    `parameters` has a list for each network: all its weights, then all its biases. X, or its nonzeros, and `outputs`
    must be contiguous reals. Each network's X begins `pitch` reals after that of the one before.
    """
    mode, status, place = swap_float_mode(KERNEL_FLOAT_MODE), DONE, data_of(outputs)
    for i in range(list_length(parameters)):
        network = networks[i]
        status = max(status, _predict(network, list_item(parameters, i), rows, data_of(X) + i * pitch, place))
        place += rows * network.layers[network.depth - 1].A.columns
    swap_float_mode(mode)
    return status


@kernel
def _predict(network: Layers, parameters: PythonObject, rows: int, X: Reals, outputs: Reals) -> int:
    depth, array_type, inputs = network.depth, network.array_type, network.inputs
    if list_length(parameters) != 2 * depth:
        return NOT_PLAIN
    batch, weights = new_batch(), _new_weights()
    batch.position, batch.rows, batch.scratch = 0, rows, network.scratch
    below, stride, starts, status = X, inputs, network.sparse_starts, DONE
    for number in range(depth):
        layer, W, b = network.layers[number], list_item(parameters, number), list_item(parameters, depth + number)
        units = layer.Z.columns
        if not (is_plain(W, array_type, 2, inputs, units) and is_plain(b, array_type, 1, 1, units)):
            status = NOT_PLAIN
            break
        weights.W, weights.b, weights.inputs, weights.units = data_of(W), data_of(b), inputs, units
        for row in range(rows):
            z = at(layer.Z, row, 0)
            if number == 0 and starts:
                is_finite = _sparse_row(weights, below, network.sparse_columns, starts[row], starts[row + 1], z)
            else:
                is_finite = _dense_row(weights, below + row * stride, network.values, network.columns, z)
            if not is_finite:
                status = NOT_FINITE
        run_op(layer.activate, batch)
        below, stride, inputs = layer.A.data, layer.A.stride, units
    results = _new_results()
    results.data = outputs
    store_rows(batch, network.layers[depth - 1].A, results)
    return status
