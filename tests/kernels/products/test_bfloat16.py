"""The products that round their factors, with this CPU's instruction and with its portable twin."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastnet.kernels.jit.declare import kernel
from fastnet.kernels.jit.types import Matrix
from fastnet.kernels.job import Batch
from fastnet.kernels.products import bfloat16
from fastnet.kernels.products.emitter import Pairs
from tests.kernels.products.test_products import padded, sizes, whole_numbers
from tests.support.inside.harness import UNCACHED, Uncached, run_kernel
from tests.support.inside.margins import Arena

FLOAT32 = np.dtype(np.float32)
pytestmark = pytest.mark.parametrize("kind", dict.fromkeys([Pairs(False), bfloat16.PAIRS]), ids=lambda kind: kind.key)


@kernel
def add_product(
    batch: Batch, _: Uncached, kind: Pairs, A: Matrix, flip_a: int, B: Matrix, flip_b: int, C: Matrix
) -> None:
    depth = A.rows if flip_a else A.columns
    bfloat16.multiply(kind, C.rows, depth, -2.0, A, flip_a != 0, B, flip_b != 0, C.data, C.stride, C, batch.scratch)


def minus_twice_product(kind, C, A, B, flip_a=False, flip_b=False):
    arena = Arena()
    a, b = padded(arena, A.T if flip_a else A, FLOAT32), padded(arena, B.T if flip_b else B, FLOAT32, both_ways=flip_b)
    c, scratch = padded(arena, C, FLOAT32), arena.zeros(bfloat16.SCRATCH_BYTES, np.uint8)
    scratch[:] = 255  # NaN
    run_kernel(add_product, FLOAT32, len(C), UNCACHED, kind, a, int(flip_a), b, int(flip_b), c, scratch=scratch)
    assert arena.is_intact()
    return c


@settings(max_examples=60)
@given(sizes, sizes, sizes, st.booleans(), st.booleans())
@example(515, 301, 259, False, False)  # past every block's end
@example(515, 301, 259, True, True)
def test_every_term_is_added_once(kind, rows, columns, depth, flip_a, flip_b):
    A, B, C = whole_numbers((rows, depth), (depth, columns), (rows, columns))
    np.testing.assert_array_equal(minus_twice_product(kind, C, A, B, flip_a, flip_b), C - 2 * A @ B)


def test_factors_round_to_the_nearest_and_ties_to_even(kind):
    exact = np.array([256.9, 257, 257.1, 259, -257, -259, 511.5, 0, 2.0**100] * 8)
    rounded = np.array([256, 256, 258, 260, -256, -260, 512, 0, 2.0**100] * 8)
    ones = np.eye(len(exact))
    for A, B in (np.diag(exact), ones), (ones, np.diag(exact)):
        np.testing.assert_array_equal(minus_twice_product(kind, 0 * ones, A, B), -2 * np.diag(rounded))
