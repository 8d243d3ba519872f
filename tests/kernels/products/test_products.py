"""The dense products alone, at every tile shape and across every block boundary."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastnet._engine import layout
from fastnet.kernels import step
from fastnet.kernels.jit.declare import kernel
from fastnet.kernels.jit.target import TILE_ROWS
from fastnet.kernels.jit.types import Matrix
from fastnet.kernels.job import Batch
from fastnet.kernels.products import dense
from tests.support.inside.harness import DTYPES, UNCACHED, Uncached, lanes, run_kernel
from tests.support.inside.margins import Arena

pytestmark = pytest.mark.parametrize("dtype", DTYPES, ids=str)
sizes = st.integers(1, 40) | st.integers(1, 300)


@kernel
def add_product(batch: Batch, _: Uncached, A: Matrix, B: Matrix, C: Matrix) -> None:
    dense.multiply(
        C.rows, C.columns, A.columns, -2.0, A.data, A.stride, A.step, B.data, B.stride, B.step,
        C.data, C.stride, C.data, C.stride, batch.scratch,
    )  # fmt: skip


def padded(arena, matrix, dtype, both_ways=False):
    """A view with NaN for padding, which must not reach a real column."""
    rows, width = matrix.shape
    buffer = np.full((layout.round_up(rows, lanes(dtype)) if both_ways else rows, layout.stride(width, dtype)), np.nan)
    buffer[:rows, :width] = matrix
    return arena.copy(buffer.astype(dtype))[:rows, :width]


def whole_numbers(*shapes):
    """Small enough that every sum is exact, so results can be compared for equality."""
    rng = np.random.default_rng(0)
    return [rng.integers(-9, 10, shape).astype(float) for shape in shapes]


def check_product(dtype, rows, columns, depth, transposed):
    arena = Arena()
    A, B, C = whole_numbers((rows, depth), (depth, columns), (rows, columns))
    a = padded(arena, A.T if transposed else A, dtype, both_ways=transposed)
    b, c = padded(arena, B, dtype), padded(arena, C, dtype)
    scratch = arena.zeros(dense.SCRATCH_BYTES, np.uint8)
    run_kernel(add_product, dtype, rows, UNCACHED, a.T if transposed else a, b, c, scratch=scratch)
    np.testing.assert_array_equal(c, C - 2 * A @ B)
    assert arena.is_intact()


def test_every_tile_shape(dtype):
    for vectors, tallest in enumerate(TILE_ROWS):
        for rows in range(1, tallest + 1):
            check_product(dtype, rows, vectors * lanes(dtype), 3, False)


@settings(max_examples=60)
@given(sizes, sizes, sizes, st.booleans())
@example(301, 515, 259, True)  # both operands are packed
def test_product(dtype, rows, columns, depth, transposed):
    check_product(dtype, rows, columns, depth, transposed)


@settings(max_examples=60)
@given(sizes, sizes, sizes)
@example(7, 65, 513)
@example(75, 301, 259)  # several panels, and a last strip that is narrower
def test_product_with_transpose(dtype, rows, columns, depth):
    arena = Arena()
    A, B = whole_numbers((rows, depth), (columns, depth))
    a, b = padded(arena, A, dtype), padded(arena, B, dtype, both_ways=True)
    c = padded(arena, np.full((rows, columns), np.nan), dtype)
    zeros, scratch = arena.zeros(layout.stride(columns, dtype), dtype), arena.zeros(dense.SCRATCH_BYTES, np.uint8)
    run_kernel(step.mbp2, dtype, rows, a, b, c, scratch=scratch, zeros=zeros)
    np.testing.assert_array_equal(c, A @ B.T)
    assert arena.is_intact()
