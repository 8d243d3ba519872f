"""The forward pass of networks whose inputs are codes of a table's columns, straight from those columns.

A piecewise-linear code times W lies between two rows of W's running sum, and a one-hot code times W is one row. So the
first layer is a sum of a few *terms* for each column, each a factor times a row of a lookup table.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .jit import emit
from .jit.declare import inline, kernel, primitive
from .jit.simd import lanes, load, real_bytes, sqrt, store
from .jit.target import STRIP_VECTORS
from .jit.types import REAL, Float64s, Int32s, Matrix, Reals, Struct, struct
from .job import Batch
from .products.dense import SCRATCH_BYTES
from .products.tile import gather_strip
from .rows.nonzeros import PLAIN
from .runtime.ops import new_struct

FARTHEST = 1e6  # in scales from the median: a square cannot overflow, and the smooth clip is flat long before
ROWS = 48  # at a time, in whole vectors
TERMS = 40  # of a row, that are gathered before they are summed
_MOST_OWN_TERMS = 5  # of one code


@struct
class Code(Struct):
    """A category's rows of the lookup table are one for each, and a last one for any higher code.

    A number's are one for its scaled value, one for each edge, one for the level and one for being missing.
    """

    column: int  # of the cells
    first_row: int  # in the lookup table
    categories: int  # −1 for a number
    median: float
    scale: float
    clip: float
    period: float
    edge_count: int
    edges: Float64s
    step_count: int
    steps: Float64s
    levels: Float64s
    flags_missing: int


@struct
class Layer(Struct):
    W: Matrix  # as `forward` takes it. The first layer's is the lookup table.
    b: Matrix
    forward: int  # the addresses of its kernels
    activate: int


@struct
class Network(Struct):
    code_count: int
    codes: Sequence[Code]
    depth: int
    layers: Sequence[Layer]


@struct
class Call(Struct):
    count: int
    networks: Sequence[Network]
    widest: int  # of their layers' strides
    rows: int
    cells: Float64s  # (columns, rows)
    outputs: Reals  # (networks, rows, outputs)


@struct
class _Terms(Struct):
    factors: Reals  # (ROWS, TERMS)
    places: Int32s  # their rows in the lookup table
    numbers: Float64s  # one for each row, as are the next two
    found: Int32s
    scaled: Reals


TERMS_BYTES = ROWS * (12 * TERMS + 8 + 8 + 8)
_new_matrix, _new_terms = new_struct(Matrix), new_struct(_Terms)


@primitive
def _as_int32s(builder: Any, address: Reals) -> Int32s:
    return builder.bitcast(address, emit.INT32.as_pointer())


@primitive
def _as_float64s(builder: Any, address: Reals) -> Float64s:
    return builder.bitcast(address, emit.scalar_type(np.dtype(np.float64)).as_pointer())


@primitive
def _forward(builder: Any, address: int, batch: Batch, A_below: Matrix, W: Matrix, b: Matrix, Z: Matrix) -> None:
    emit.call_kernel(builder, address, batch, A_below, W, b, Z)


@primitive
def _activate(builder: Any, address: int, batch: Batch, Z: Matrix, A: Matrix) -> None:
    emit.call_kernel(builder, address, batch, emit.INT64(0), Z, A)


@primitive
def _sum_strip(
    builder: Any, width: int, factors: Reals, places: Int32s, count: int, w: Reals, stride: int, base: Reals, z: Reals
) -> None:
    one = emit.scalar_type(REAL.get())(1.0)
    cast(Any, gather_strip)(builder, PLAIN, width, factors, places, emit.INT64(0), count, w, stride, one, base, z)


@kernel
def _sum_terms(rows: int, terms: _Terms, count: int, table: Matrix, base: Reals, base_stride: int, z: Reals) -> None:
    """Each row of z becomes that of `base` plus its terms. z has the table's stride."""
    stride = table.stride
    for left in range(0, table.columns, STRIP_VECTORS * lanes()):
        width = min(STRIP_VECTORS, (table.columns - left + lanes() - 1) // lanes())
        for row in range(rows):
            factors, places = terms.factors + row * TERMS, terms.places + row * TERMS
            source, target = base + (row * base_stride + left), z + (row * stride + left)
            _sum_strip(width, factors, places, count, table.data + left, stride, source, target)


@inline
def _search(rows: int, numbers: Float64s, bounds: Float64s, count: int, found: Int32s) -> None:
    """The last of `count` rising bounds that is below each number, or 0. It has no branch to guess wrong."""
    for row in range(rows):
        found[row] = 0
    while count > 1:
        half = count >> 1
        for row in range(rows):
            found[row] += half * (bounds[found[row] + half] < numbers[row])
        count -= half


@kernel
def _number_terms(rows: int, cells: Float64s, code: Code, terms: _Terms, count: int) -> int:
    """Add a number's terms after the `count` that each row has, and return the new count."""
    factors, places, x, found, scaled = terms.factors, terms.places, terms.numbers, terms.found, terms.scaled
    median, scale, period, edges, place = code.median, code.scale, code.period, code.edges, code.first_row
    for row in range(rows):
        cell = cells[row] - period * np.floor(cells[row] / period) if period else cells[row]
        x[row] = cell if cell == cell else median
        scaled[row] = min(max((x[row] - median) / scale, -FARTHEST), FARTHEST)
    for row in range(0, rows, lanes()):
        z = load(scaled + row)
        relative = z * (1 / code.clip)
        store(scaled + row, z / sqrt(relative * relative + 1.0))
    for row in range(rows):
        factors[row * TERMS + count], places[row * TERMS + count] = scaled[row], place
    count, place = count + 1, place + 1
    if code.edge_count:
        _search(rows, x, edges, code.edge_count - 1, found)
        for row in range(rows):
            i, below = row * TERMS + count, found[row]
            share = min(max((x[row] - edges[below]) / (edges[below + 1] - edges[below]), 0.0), 1.0)
            factors[i], factors[i + 1], places[i], places[i + 1] = 1 - share, share, place + below, place + below + 1
        count, place = count + 2, place + code.edge_count
    if code.step_count:
        _search(rows, x, code.steps, code.step_count, found)
        for row in range(rows):
            level = code.levels[found[row] + (code.steps[found[row]] < x[row])]
            factors[row * TERMS + count], places[row * TERMS + count] = level, place
        count, place = count + 1, place + 1
    if code.flags_missing:
        for row in range(rows):
            factors[row * TERMS + count], places[row * TERMS + count] = 0.0 if cells[row] == cells[row] else 1.0, place
        count += 1
    return count


@kernel
def _first_layer(batch: Batch, call: Call, network: Network, terms: _Terms, z: Reals) -> None:
    rows, layer, count = batch.rows, network.layers[0], 0
    factors, places, base, base_stride = terms.factors, terms.places, layer.b.data, 0
    for i in range(network.code_count):
        code = network.codes[i]
        cells = call.cells + (code.column * call.rows + batch.position)
        if code.categories < 0:
            count = _number_terms(rows, cells, code, terms, count)
        else:
            for row in range(rows):
                factors[row * TERMS + count] = 1.0
                places[row * TERMS + count] = code.first_row + min(max(int(cells[row]), 0), code.categories)
            count += 1
        if count > TERMS - _MOST_OWN_TERMS or i == network.code_count - 1:
            _sum_terms(rows, terms, count, layer.W, base, base_stride, z)
            base, base_stride, count = z, layer.W.stride, 0


@kernel
def predict(batch: Batch, call: Call) -> None:
    """For up to ROWS rows. The scratch has `SCRATCH_BYTES`, two blocks of `call.widest` and `TERMS_BYTES`."""
    rows, Z, A, terms = batch.rows, _new_matrix(), _new_matrix(), _new_terms()
    z = batch.scratch + SCRATCH_BYTES // real_bytes()
    a = z + ROWS * call.widest
    factors = a + ROWS * call.widest
    scaled = factors + ROWS * TERMS
    numbers = scaled + ROWS
    found = _as_int32s(numbers) + 2 * ROWS
    terms.factors, terms.scaled, terms.numbers = factors, scaled, _as_float64s(numbers)
    terms.found, terms.places = found, found + ROWS
    Z.data, A.data = z, a
    for i in range(call.count):
        network, units, stride = call.networks[i], 0, 0
        for number in range(network.depth):
            layer = network.layers[number]
            units, stride = layer.b.columns, layer.b.stride
            Z.columns, Z.stride = units, stride
            if number:
                _forward(layer.forward, batch, A, layer.W, layer.b, Z)
            else:
                _first_layer(batch, call, network, terms, z)
            A.columns, A.stride = units, stride
            _activate(layer.activate, batch, Z, A)
        outputs = call.outputs + (i * call.rows + batch.position) * units
        for row in range(rows):
            for j in range(units):
                outputs[row * units + j] = a[row * stride + j]
