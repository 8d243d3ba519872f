"""The first product of a network whose inputs are codes of a table's columns, straight from those columns.

A piecewise-linear code times W lies between two rows of W's running sum, and a one-hot code times W is one row. So the
first layer is a sum of a few *terms* for each column, each a factor times a row of a lookup table.
"""

from collections.abc import Sequence

import numpy as np

from .jit.cpu import as_float64s, as_int32s
from .jit.declare import inline, kernel
from .jit.simd import at, lanes, load, sqrt, store
from .jit.target import STRIP_VECTORS
from .jit.types import Float64s, Int32s, Matrix, Reals, Struct, struct
from .job import Batch
from .products.tile import gather_strip
from .rows.nonzeros import Encoding
from .rows.read import Table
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
class Codes(Struct):
    count: int
    codes: Sequence[Code]


@struct
class _Terms(Struct):
    factors: Reals  # (ROWS, TERMS)
    places: Int32s  # their rows in the lookup table
    numbers: Float64s  # one for each row, as are the next two
    found: Int32s
    scaled: Reals


_new_terms = new_struct(_Terms)


@kernel
def _sum_terms(
    rows: int, plain: Encoding, terms: _Terms, count: int, table: Matrix, base: Reals, base_stride: int, Z: Matrix
) -> None:
    """Each row of Z becomes that of `base` plus its terms."""
    for left in range(0, table.columns, STRIP_VECTORS * lanes()):
        width = min(STRIP_VECTORS, (table.columns - left + lanes() - 1) // lanes())
        for row in range(rows):
            gather_strip(
                plain, width, terms.factors, terms.places, row * TERMS, row * TERMS + count,
                table.data + left, table.stride, 1.0, base + (row * base_stride + left), at(Z, row, left),
            )  # fmt: skip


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
def forward(batch: Batch, plain: Encoding, cells: Table, codes: Codes, table: Matrix, b: Matrix, Z: Matrix) -> None:
    """For up to ROWS rows. `cells` is transposed: each of its rows is a column of float64s."""
    rows, terms, count, base, base_stride = batch.rows, _new_terms(), 0, b.data, 0
    factors, numbers = batch.scratch, as_float64s(batch.scratch + ROWS * (TERMS + 1))
    places = as_int32s(numbers + ROWS)
    terms.factors, terms.scaled, terms.numbers = factors, factors + ROWS * TERMS, numbers
    terms.places, terms.found = places, places + ROWS * TERMS
    for i in range(codes.count):
        code = codes.codes[i]
        column = as_float64s(cells.data + code.column * cells.row_bytes) + batch.position
        if code.categories < 0:
            count = _number_terms(rows, column, code, terms, count)
        else:
            for row in range(rows):
                factors[row * TERMS + count] = 1.0
                places[row * TERMS + count] = code.first_row + min(max(int(column[row]), 0), code.categories)
            count += 1
        if count > TERMS - _MOST_OWN_TERMS or i == codes.count - 1:
            _sum_terms(rows, plain, terms, count, table, base, base_stride, Z)
            base, base_stride, count = Z.data, Z.stride, 0
