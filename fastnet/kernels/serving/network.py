"""Whole networks: finding the caller's arrays, and taking a chunk of rows through every layer."""

from collections.abc import Sequence

from ..activations import Activation
from ..copies import DONE, NOT_FINITE, NOT_PLAIN, Results, store_rows
from ..jit.cpu import KERNEL_FLOAT_MODE, as_bytes, as_float64s, as_reals, swap_float_mode
from ..jit.declare import entry, inline, kernel, wide_kernel
from ..jit.objects import data_of, is_plain, list_item, list_length
from ..jit.simd import at, lanes, real_bytes
from ..jit.types import Float64s, Int32s, Ints, Matrix, PythonObject, Reals, Struct, struct
from ..job import Batch, Job
from ..lanes.step import ABREAST
from ..rows.read import Table
from ..runtime.ops import new_batch, run_op
from .products import Weights, forward_row, has_finite_weights, is_finite_row

FEW_ROWS = 4  # up to here, rows go one by one, and a weight that meets only zeros is not looked at


@struct
class Layer(Struct):
    weights: Weights
    below: Matrix  # the inputs
    Z: Matrix  # the activations then overwrite it, unless this is the last layer
    A: Matrix
    tiles: Ints  # the op `forward_tiles`, or null where rows are always few
    activate: Ints  # an op
    results: Results


@struct
class Network(Struct):
    """One thread's buffers for one network."""

    job: Job  # shared by all the networks of a call
    array_type: int
    depth: int
    layers: Sequence[Layer]
    first_stored: int  # the layers from this one on have their `results` wanted
    X: Table
    read: Ints  # the op that converts and scales dense rows, or null if they are used where they lie
    forward_sparse: Ints  # the first layer's op for CSR rows, or else null
    scales: int  # 1 if `read` scales the rows
    restores: int  # 1 if the outputs get their units back here
    output_shift: Float64s
    output_factor: Float64s
    scratch: Reals
    values: Reals  # room for a block of a dense row's nonzeros
    columns: Int32s


@inline
def _vector(parameters: PythonObject, index: int) -> Float64s:
    return as_float64s(data_of(list_item(parameters, index)))


@kernel
def _bind(network: Network, parameters: PythonObject, X: PythonObject, row_bytes: int) -> bool:
    """Aim the network at the caller's arrays, and say whether they are plain."""
    depth, array_type = network.depth, network.array_type
    if list_length(parameters) != 2 * (depth + network.scales + network.restores):
        return False
    for number in range(depth):
        W, b = list_item(parameters, number), list_item(parameters, depth + number)
        weights = network.layers[number].weights
        if not (
            is_plain(W, array_type, 2, weights.inputs, weights.units) and is_plain(b, array_type, 1, 1, weights.units)
        ):
            return False
        weights.W, weights.b = data_of(W), data_of(b)
    table = network.X
    table.data, table.row_bytes = as_bytes(data_of(X)), row_bytes
    if network.scales:
        table.shift, table.factor = _vector(parameters, 2 * depth), _vector(parameters, 2 * depth + 1)
    if network.restores:
        first = 2 * (depth + network.scales)
        network.output_shift, network.output_factor = _vector(parameters, first), _vector(parameters, first + 1)
    return True


@wide_kernel(ABREAST)
def activate(batch: Batch, f: Activation, Z: Matrix, A: Matrix) -> None:
    """A = f(Z) over the rows end to end, padding and all. The last vector may reach into spare rows."""
    for i in range(0, batch.rows * Z.stride, lanes()):
        A[0, i] = f.value(Z[0, i])


@kernel
def _forward(batch: Batch, network: Network, number: int) -> bool:
    """One layer's Z. Says whether the batch's inputs, and the parameters that were looked at, are finite."""
    layer, rows, is_finite = network.layers[number], batch.rows, True
    weights, Z = layer.weights, layer.Z
    if number == 0 and network.forward_sparse:
        run_op(network.forward_sparse, batch)
        return batch.position > 0 or rows <= FEW_ROWS or has_finite_weights(weights)
    if rows <= FEW_ROWS:
        for row in range(rows):
            is_finite &= forward_row(weights, at(layer.below, row, 0), network.values, network.columns, at(Z, row, 0))
    else:
        run_op(layer.tiles, batch)
        # Every parameter has a part in the first row of Z, and every input in the first column.
        for row in range(rows if number == 0 else 0):
            is_finite &= at(Z, row, 0)[0] - at(Z, row, 0)[0] == 0
        is_finite &= is_finite_row(Z.data, Z.columns)
    return is_finite


@inline
def _restore_units(network: Network, outputs: Reals, rows: int, width: int) -> None:
    for row in range(rows):
        for j in range(width):
            outputs[row * width + j] = outputs[row * width + j] / network.output_factor[j] + network.output_shift[j]


@kernel
def run_chunk(batch: Batch, network: Network) -> None:
    """Store the wanted activations of the batch's rows. It is a fault if an input or a parameter is not finite."""
    batch.scratch = network.scratch
    if network.read:
        run_op(network.read, batch)
    elif not network.forward_sparse:
        inputs, table = network.layers[0].below, network.X
        inputs.data = as_reals(table.data + batch.position * table.row_bytes)
        inputs.stride = table.row_bytes // real_bytes()
    for number in range(network.depth):
        layer = network.layers[number]
        if not _forward(batch, network, number):
            batch.job.fault[0] = 1
        run_op(layer.activate, batch)
        if number >= network.first_stored:
            store_rows(batch, layer.A, layer.results)
    if network.restores:
        last = network.layers[network.depth - 1]
        _restore_units(network, last.results.data + batch.position * last.A.columns, batch.rows, last.A.columns)


@entry()
def predict(
    networks: Sequence[Network], parameters: PythonObject, X: PythonObject, row_bytes: int, rows: int,
    chunk: int, results: PythonObject,
) -> int:  # fmt: skip
    """Run some networks on X, `chunk` rows at a time, into one block of the `results` after another.

    `results` is a list of contiguous arrays, for as many of the last layers.
    `parameters` has a list for each network: its weights, its biases, then the shift and the factor of its inputs
    if it `scales`, and of its outputs if it `restores`.
    With a `chunk` of 0 the networks are only made ready, for threads that share the rows of one block.
    """
    mode, job, batch = swap_float_mode(KERNEL_FLOAT_MODE), networks[0].job, new_batch()
    job.positions, job.fault[0], status = rows, 0, DONE
    batch.job, batch.size = job, chunk
    for i in range(list_length(parameters)):
        network = networks[i]
        if not _bind(network, list_item(parameters, i), X, row_bytes):
            status = NOT_PLAIN
            break
        network.first_stored = first = network.depth - list_length(results)
        for number in range(first, network.depth):
            layer = network.layers[number]
            layer.results.data = data_of(list_item(results, number - first)) + (
                i * rows * layer.A.columns if chunk else 0
            )
        position = 0
        while chunk and position < rows:
            batch.position, batch.rows = position, min(chunk, rows - position)
            run_chunk(batch, network)
            position += chunk
    swap_float_mode(mode)
    return NOT_FINITE if status == DONE and job.fault[0] else status
