"""The caller's matrices, as the kernels read them."""

from __future__ import annotations

import math
import mmap
from typing import Any

import numpy as np

from .._spec import Spec
from ..kernels import entry
from ..kernels.job import Format, Nonzeros, Table
from ..kernels.survey import Survey
from . import layout, machine, plan, rules, threads

Matrix = Any  # a two-dimensional NumPy array, or a SciPy matrix in canonical CSR form

_FORMATS = {
    np.dtype(np.float64): Format.FLOAT64,
    np.dtype(np.float32): Format.FLOAT32,
    np.dtype(np.uint8): Format.UINT8,
}
_SAMPLE_ROWS = 256  # enough to balance the slices
_MOST_UNSTORED_PASSES = 2  # for more, the nonzeros are found once and stored
_THREAD_ITEMS = 200_000  # the least to survey that pays for starting threads
_CALL_ITEMS = 16_000_000  # in one compiled call, since Ctrl-C waits for its end


class NotFiniteError(Exception):
    """A table holds NaN or infinity, in the network's dtype. The caller knows its name."""

    def __init__(self, row: int) -> None:
        self.row = row


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def is_readable(matrix: Matrix) -> bool:
    """Whether the kernels can read a dense matrix where it lies."""
    in_line = matrix.shape[1] == 1 or matrix.strides[1] == matrix.itemsize
    return in_line and matrix.dtype in _FORMATS and matrix.flags.aligned


def readable(matrix: Matrix, dtype: np.dtype) -> Matrix:
    """The matrix itself if it can be, else the smallest copy that the kernels can read."""
    if is_dense(matrix) and is_readable(matrix):
        return matrix
    with np.errstate(over="ignore"):  # the survey reports what overflows
        if not is_dense(matrix):
            return matrix.astype(dtype, copy=False)
        if matrix.dtype == np.bool_ and is_readable(matrix.view(np.uint8)):
            return matrix.view(np.uint8)
        exact = (small for small in (np.uint8, np.float32) if np.can_cast(matrix.dtype, small))
        smallest = next(exact, dtype)
        copy = np.empty(matrix.shape, smallest)
        for start, stop in plan.split(len(copy), layout.ceil_div(copy.size, _CALL_ITEMS)):
            copy[start:stop] = matrix[start:stop]
        return copy


def table_of(matrix: Matrix) -> Table:
    """For a readable matrix, or a vector of int64 labels."""
    table = Table(positions=matrix.shape[0], width=matrix.shape[-1])
    if is_dense(matrix):
        table.format = _FORMATS[matrix.dtype] if matrix.ndim == 2 else Format.LABELS
        table.row_bytes = matrix.strides[0]
        table.point(data=matrix)
    else:
        table.format = Format.CSR
        starts, columns = np.ascontiguousarray(matrix.indptr, np.int64), np.ascontiguousarray(matrix.indices, np.int32)
        table.point(data=np.ascontiguousarray(matrix.data), starts=starts, columns=columns)
    return table


def _survey(matrix: Matrix, dtype: np.dtype, at_most: int | None, **outputs: Any) -> None:
    kernels, (rows, width) = entry.load(dtype), matrix.shape
    items = rows * width if is_dense(matrix) else matrix.nnz + rows
    team = max(1, min(machine.allowed_threads(at_most), items // _THREAD_ITEMS))
    job, counter = Survey(), np.zeros(1, np.int64)
    job.point(table=table_of(matrix), counters=counter, scratch=np.empty(team * width, dtype), **outputs)
    for job.start, job.stop in plan.split(rows, layout.ceil_div(items, _CALL_ITEMS)):
        counter[0] = 0
        threads.run(kernels, kernels.survey, job, team)


def _count_by_row(matrix: Matrix, dtype: np.dtype, at_most: int | None) -> np.ndarray:
    counts = np.empty(matrix.shape[0], np.int64)
    _survey(matrix, dtype, at_most, counts=counts)
    return counts


def count_nonzeros(matrix: Matrix, dtype: np.dtype, at_most: int | None) -> int:
    """For a readable matrix. Raises NotFiniteError."""
    if not is_dense(matrix):
        finite = np.isfinite(matrix.data)
        if not finite.all():
            raise NotFiniteError(int(np.searchsorted(matrix.indptr, finite.argmin(), side="right")) - 1)
        return int(matrix.nnz)
    if matrix.size < _THREAD_ITEMS and matrix.dtype == dtype and matrix.flags.c_contiguous:
        count = entry.load(dtype).count_finite_nonzeros(matrix, matrix.size)
        if count >= 0:
            return count
    counts = _count_by_row(matrix, dtype, at_most)
    if counts.min() < 0:
        raise NotFiniteError(int(counts.argmin()))
    return int(counts.sum())


def _is_mapped(array: Any) -> bool:
    return array is not None and (isinstance(array, mmap.mmap) or _is_mapped(getattr(array, "base", None)))


def _bounds(matrix: Matrix, slices: int, balance: bool) -> tuple[int, ...]:
    """Slices that are equally wide or, if balanced, hold about as many nonzeros each."""
    rows, width = matrix.shape
    if slices == 1 or not balance:
        return tuple(width * i // slices for i in range(slices + 1))
    sample = matrix[:: rows // _SAMPLE_ROWS]
    counts = np.count_nonzero(sample, axis=0) if is_dense(sample) else np.bincount(sample.indices, minlength=width)
    totals = np.cumsum(counts + 1e-3)
    inner = np.searchsorted(totals, totals[-1] * np.arange(1, slices) / slices) + 1
    return tuple(sorted({0, *inner.tolist(), width}))


def nonzeros_of(bounds: tuple[int, ...], values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> Nonzeros:
    """Rows that begin at `starts`. The kernels fill in their other cuts."""
    cuts = np.empty((len(starts), len(bounds)), np.int64)
    cuts[:, 0] = starts
    nonzeros = Nonzeros(slices=len(bounds) - 1)
    nonzeros.point(values=values, columns=columns, cuts=cuts, bounds=np.array(bounds, np.int64))
    return nonzeros


class Inputs:
    """A readable matrix of inputs, and how the first layer will read it in so many `passes` of training, or none."""

    def __init__(
        self, spec: Spec, matrix: Matrix, density: float, batch_size: int, passes: int, at_most: int | None
    ) -> None:
        self.table, self.reading = table_of(matrix), rules.Reading()
        self.nonzeros: Nonzeros | None = None
        if not rules.skips_zeros(spec, density, batch_size, training=passes > 0):
            return
        # Only training shares slices out among threads, and only many rows repay the count.
        balance = passes > 0 and matrix.shape[0] >= 4 * _SAMPLE_ROWS
        bounds = _bounds(matrix, rules.slice_count(spec, density, batch_size), balance)
        if not is_dense(matrix):
            self.nonzeros = nonzeros_of(
                bounds, self.table.target("data"), self.table.target("columns"), matrix.indptr[:-1]
            )
        elif passes > _MOST_UNSTORED_PASSES and not _is_mapped(matrix):
            width = matrix.shape[1]
            row_bytes = density * width * (spec.dtype.itemsize + 4) + 8 * (len(bounds) + 6)  # with the shuffle's
            if row_bytes < 0.9 * width * matrix.itemsize:
                counts = _count_by_row(matrix, spec.dtype, at_most)
                ends = np.cumsum(counts)
                self.nonzeros = nonzeros_of(
                    bounds, np.empty(ends[-1], spec.dtype), np.empty(ends[-1], np.int32), ends - counts
                )
        if self.nonzeros is not None:
            _survey(matrix, spec.dtype, at_most, nonzeros=self.nonzeros)
        # Rounded, so that batches of similar density share a cached plan.
        share = min(0.99, 2.0 ** round(math.log2(2.5 * density + 1e-9)))
        self.reading = rules.Reading(
            bounds, self.nonzeros is None, share, rules.sorts_nonzeros(spec, density, batch_size)
        )
