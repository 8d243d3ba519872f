"""Moving the caller's arrays, in any layout, to and from padded matrices, with a change of units."""

import numpy as np

from ..jit.cpu import allow_vectorising, as_float32s, as_float64s, as_ints
from ..jit.declare import inline, kernel
from ..jit.simd import at, lanes, nonzero_lanes, splat
from ..jit.types import Bytes, Float64s, Matrix, Struct, struct

DTYPES = tuple(map(np.dtype, (np.float64, np.float32, np.int64)))  # that can be read
FLOAT64, FLOAT32, INT64 = (ord(dtype.char) for dtype in DTYPES)


@struct
class Array(Struct):
    """A matrix, or a vector as one row."""

    data: Bytes  # null for an argument that was left out
    code: int  # of its dtype, as above
    dimensions: int
    rows: int
    columns: int
    row_bytes: int
    column_bytes: int


@struct
class Units(Struct):
    """One number of each for each column."""

    shift: Float64s
    factor: Float64s


@inline
def is_column(array: Array, rows: int) -> bool:
    """Whether it has one number for each of so many rows."""
    return (array.dimensions == 1 or array.columns == 1) and array.rows * array.columns == rows


@inline
def item(array: Array, index: int) -> float:
    """Of an array that `is_column`."""
    address = array.data + index * (array.column_bytes if array.dimensions == 1 else array.row_bytes)
    if array.code == FLOAT64:
        return as_float64s(address)[0]
    return as_float32s(address)[0] if array.code == FLOAT32 else as_ints(address)[0]


@kernel
def read(array: Array, first: int, rows: int, units: Units, M: Matrix) -> None:
    """M = (some rows − shift) · factor."""
    allow_vectorising()
    shift, factor, step = units.shift, units.factor, array.column_bytes // (4 if array.code == FLOAT32 else 8)
    for row in range(rows):
        source, target = array.data + (first + row) * array.row_bytes, at(M, row, 0)
        if array.code == FLOAT32:
            for j in range(M.columns):
                target[j] = (as_float32s(source)[j * step] - shift[j]) * factor[j]
        elif array.code == FLOAT64:
            for j in range(M.columns):
                target[j] = (as_float64s(source)[j * step] - shift[j]) * factor[j]
        else:
            for j in range(M.columns):
                target[j] = (as_ints(source)[j * step] - shift[j]) * factor[j]


@kernel
def write(M: Matrix, rows: int, units: Units, array: Array, first: int) -> None:
    """Some rows of a contiguous array of floats = M · factor + shift."""
    allow_vectorising()
    shift, factor = units.shift, units.factor
    for row in range(rows):
        source, target = at(M, row, 0), array.data + (first + row) * array.row_bytes
        if array.code == FLOAT32:
            for j in range(M.columns):
                as_float32s(target)[j] = source[j] * factor[j] + shift[j]
        else:
            for j in range(M.columns):
                as_float64s(target)[j] = source[j] * factor[j] + shift[j]


@kernel
def is_finite(M: Matrix, rows: int) -> bool:
    poison = splat(0.0)
    for row in range(rows):
        for j in range(0, M.columns, lanes()):
            poison += M[row, j] - M[row, j]
    return not nonzero_lanes(poison)
