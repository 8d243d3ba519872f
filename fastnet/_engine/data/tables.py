"""The caller's matrices as the kernels' tables, and passes over a whole one."""

from typing import Any

import numpy as np

from ..._input import arrays
from ..._input.arrays import Matrix, is_dense
from ..._model.scaling import Scaling
from ...kernels.job import Job
from ...kernels.rows import codes, nonzeros, read
from .. import layout
from ..pool import Pool
from ..threads import machine
from ..threads.program import for_every_row

_CHUNK_ROWS = 128  # that a thread takes at a time
_THREAD_ITEMS = 200_000  # the least that pays for starting a thread
_CALL_ITEMS = 16_000_000  # in one compiled call, since Ctrl-C waits for its end
_SPARE_ROOM = 1.3  # for coded nonzeros, over the estimate
_SLAB_ROWS = 16  # full ones. Up to one of them is left unused.
_WIDEST_CODED = 2 ** (31 - nonzeros.CODE_BITS)

Reader = tuple[Any, ...]  # a kernel of `rows.read`, and its constants


def shifted_columns(scaling: Scaling | None) -> np.ndarray:
    """The columns whose zeros do not stay zero."""
    return np.empty(0, np.int64) if scaling is None or scaling.keeps_zeros else np.flatnonzero(scaling.input_shift)


def with_shifted_columns(matrix: Matrix, scaling: Scaling | None) -> Matrix:
    """A sparse matrix that stores even the zeros of those columns, so that scaling need only change stored values."""
    if not len(shifted := shifted_columns(scaling)):
        return matrix
    stored, count = matrix.tocoo(), matrix.shape[0]
    rows, columns = np.r_[stored.row, np.arange(count).repeat(len(shifted))], np.r_[stored.col, np.tile(shifted, count)]
    return type(matrix)((np.pad(stored.data, (0, count * len(shifted))), (rows, columns)), matrix.shape)


def are_nonzero(rows: np.ndarray, scaling: Scaling | None) -> np.ndarray:
    """Which items of some dense rows count as nonzero, just as in their sparse form."""
    flags = rows.astype(bool)
    if scaling and not scaling.keeps_zeros:
        flags |= scaling.input_shift != 0
    return flags


def density(rows: Matrix, scaling: Scaling | None) -> float:
    """The share of some rows' items that count as nonzero. Sparse ones must be `with_shifted_columns` already."""
    count = np.count_nonzero(are_nonzero(rows, scaling)) if is_dense(rows) else rows.nnz
    return int(count) / (rows.shape[0] * rows.shape[1])


def readable(matrix: Matrix, dtype: np.dtype, scaling: Scaling | None) -> Matrix:
    """A form that the kernels can read, still in its own units. It is not rounded before it is scaled."""
    matrix = matrix if is_dense(matrix) else with_shifted_columns(matrix, scaling)
    return arrays.readable(matrix, np.dtype(np.float64) if scaling and scaling.changes_inputs else dtype)


def table_of(matrix: Matrix, dtype: np.dtype, scaling: Scaling | None = None) -> read.Table:
    """For a readable matrix, or a vector of int64 labels. The kernels read it in the units of `scaling`."""
    if is_dense(matrix):
        table = read.Table(dtype, data=matrix.view(np.uint8), width=matrix.shape[-1], row_bytes=matrix.strides[0])
        if scaling and scaling.changes_inputs:
            shift, factor = np.empty((2, table.width))
            shift[:], factor[:] = scaling.input_shift, scaling.input_factor
            table.set(shift=shift, factor=factor)
        return table
    return read.Table(
        dtype,
        data=scaled_nonzeros(matrix, dtype, scaling).view(np.uint8),
        width=matrix.shape[1],
        starts=np.ascontiguousarray(matrix.indptr, np.int64),
        columns=np.ascontiguousarray(matrix.indices, np.int32),
    )


def scaled_nonzeros(matrix: Matrix, dtype: np.dtype, scaling: Scaling | None) -> np.ndarray:
    """The scaled values of a sparse matrix from `with_shifted_columns`."""
    if scaling is None or not scaling.changes_inputs:
        return arrays.contiguous(matrix.data, dtype)
    with np.errstate(all="ignore"):  # the kernels report what is not finite
        values = matrix.data if scaling.keeps_zeros else matrix.data - scaling.input_shift[matrix.indices]
        return (values * scaling.input_factor[matrix.indices]).astype(dtype, copy=False)


def _items(matrix: np.ndarray, table: read.Table | None) -> read.Items:
    return read.Items(matrix.dtype, are_scaled=True) if table and table.factor else read.ITEMS[matrix.dtype]


def reader_of(matrix: Matrix, table: read.Table | None = None) -> Reader:
    """The matrix is scaled as it is read if its `table` says so."""
    if not is_dense(matrix):
        return (read.read_csr,)
    return (read.read_dense, _items(matrix, table)) if matrix.ndim == 2 else (read.read_labels,)


class _Pass:
    """One kernel, to be run on every row of a matrix."""

    def __init__(self, dtype: np.dtype, threads: int, kernel: Any, *arguments: Any) -> None:
        self.arguments, self._job = arguments, Job(dtype, fault=np.zeros(1, np.int64))
        self._program = for_every_row(kernel, arguments, self._job, threads, _CHUNK_ROWS, layout.line(dtype))

    def run(self, matrix: Matrix) -> None:
        self._job.positions = rows = matrix.shape[0]
        items = matrix.size + rows  # a sparse matrix's size is its nonzeros
        for part in layout.split(rows, layout.ceil_div(items, _CALL_ITEMS)):
            self._program.run(part.start, part.stop, _CHUNK_ROWS)


_counting_passes: Pool[Any, _Pass] = Pool()


def _count_dense(matrix: np.ndarray, table: read.Table, at_most: int | None) -> np.ndarray:
    key = dtype, threads, items = table.real, _threads(matrix, at_most), _items(matrix, table)
    counting = _counting_passes.take(key) or _Pass(
        dtype, threads, nonzeros.check_rows, items, read.Table(dtype), nonzeros.Counts(dtype)
    )
    counts, (_, source, result) = np.empty(len(matrix), np.int64), counting.arguments
    source.assign(table)
    result.set(by_position=counts)
    counting.run(matrix)
    source.clear()
    result.set(by_position=None)
    _counting_passes.keep(key, counting)
    return counts


def _threads(matrix: Matrix, at_most: int | None) -> int:
    return max(1, min(machine.allowed_threads(at_most), (matrix.size + matrix.shape[0]) // _THREAD_ITEMS))


def count_by_row(matrix: Matrix, table: read.Table, at_most: int | None) -> np.ndarray:
    """Each row's number of nonzeros, or −1 if it has NaN or infinity. For a readable matrix and its table."""
    if is_dense(matrix):
        return _count_dense(matrix, table, at_most)
    counts, finite = np.diff(matrix.indptr), np.isfinite(table.target("data").view(table.real)[: matrix.nnz])
    if not finite.all():
        counts[np.searchsorted(matrix.indptr, finite.argmin(), side="right") - 1] = -1
    return counts


def empty_nonzeros(bounds: tuple[int, ...], values: np.ndarray, entries: np.ndarray, starts: Any) -> nonzeros.Nonzeros:
    """Rows that begin at `starts`. The kernels fill in their other cuts."""
    cuts = np.empty((len(starts), len(bounds)), np.int64)
    cuts[:, 0] = starts
    edges = np.array(bounds, np.int64)
    return nonzeros.Nonzeros(
        values.dtype, values=values, entries=entries, slices=len(edges) - 1, bounds=edges, cuts=cuts
    )


def code_nonzeros(
    matrix: np.ndarray,
    table: read.Table,
    bounds: tuple[int, ...],
    density: float,
    most_bytes: float,
    at_most: int | None,
) -> nonzeros.Nonzeros | None:
    """The nonzeros in four bytes each, or None if they are too varied, far more than `density` says, or not finite."""
    dtype, slab = table.real, _SLAB_ROWS * table.width
    room = int(min(_SPARE_ROOM * density * matrix.size + _threads(matrix, at_most) * slab, most_bytes / 4))
    if room < max(slab, density * matrix.size) or table.width > _WIDEST_CODED:
        return None
    shared = layout.zeros(codes.FAILED + 1, np.int64)
    coder = codes.Coder(dtype, room=room, slab=slab, slots=layout.zeros(codes.SLOTS, np.uint8), shared=shared)
    stored = empty_nonzeros(bounds, layout.zeros(codes.CODES, dtype), np.empty(room, np.int32), np.zeros(len(matrix)))
    stored.is_whole = 1
    _Pass(dtype, _threads(matrix, at_most), codes.code_rows, _items(matrix, table), table, coder, stored).run(matrix)
    return None if shared[codes.FAILED] else stored


def store_nonzeros(
    matrix: Matrix, table: read.Table, bounds: tuple[int, ...], counts: Any, at_most: int | None
) -> nonzeros.Nonzeros:
    """The nonzeros of a whole matrix. If it is dense, `counts` is from `count_by_row`."""
    dtype = table.real
    if is_dense(matrix):
        ends = np.cumsum(counts)
        stored = empty_nonzeros(bounds, np.empty(ends[-1], dtype), np.empty(ends[-1], np.int32), ends - counts)
        fill: Reader = nonzeros.compress_rows, _items(matrix, table)
    else:
        stored = empty_nonzeros(bounds, table.target("data").view(dtype), table.target("columns"), matrix.indptr[:-1])
        fill = (nonzeros.cut_rows,)
    stored.is_whole = 1
    _Pass(dtype, _threads(matrix, at_most), *fill, table, stored).run(matrix)
    return stored
