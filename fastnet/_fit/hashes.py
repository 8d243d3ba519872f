"""Recognising rows and data sets that an earlier `fit` has seen."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

import numpy as np

from .._input.arrays import Matrix, is_dense

_BLOCK_ITEMS = 2**18  # held in float64 at a time
_CHECKSUM_ROWS = 64


def blocks(X: Matrix, rows: np.ndarray | None) -> Iterator[Matrix]:
    """The given rows of X, or all, a few at a time."""
    count = X.shape[0] if rows is None else len(rows)
    size = max(1, _BLOCK_ITEMS * X.shape[0] // (X.size + X.shape[0]))  # a sparse matrix's size is its nonzeros
    for start in range(0, count, size):
        yield X[start : start + size] if rows is None else X[rows[start : start + size]]


def _bits(values: np.ndarray) -> np.ndarray:
    """With the bytes reversed, since a round number's low bits are all zero. Adding 0 turns −0 into 0."""
    return (values + 0).astype(">f8").view("<u8")


def row_hashes(X: Matrix, rows: np.ndarray) -> np.ndarray:
    """A uint64 for each of the rows. Equal numbers give the same in any dtype, dense or sparse."""
    multipliers = np.random.PCG64(0).random_raw(X.shape[1]) | np.uint64(1)
    as_bits = (
        _bits(block) if is_dense(block) else type(block)((_bits(block.data), block.indices, block.indptr), block.shape)
        for block in blocks(X, rows)
    )
    return np.concatenate([block @ multipliers for block in as_bits])


def checksum(*matrices: Matrix | None) -> int:
    """Of their shapes and a sample of their rows. It is never 0."""
    total = 0
    for matrix in matrices:
        if matrix is not None:
            sample = matrix[:: 1 + matrix.shape[0] // _CHECKSUM_ROWS]
            values = _bits(sample[sample != 0] if is_dense(sample) else sample.data)
            total = zlib.crc32(repr(matrix.shape).encode() + values.tobytes(), total)
    return total + 1
