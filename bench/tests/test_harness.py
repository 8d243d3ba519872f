"""The machinery around the clock: isolation, turns, arithmetic and data."""

import os
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench.harness import internals, peak
from bench.harness.data import examples_for, mnist_at_hand
from bench.harness.isolation import run_isolated
from bench.harness.report import figure, markdown_table
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import Workload


def test_isolated_runs_get_the_fair_environment(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    assert run_isolated(os.getenv, "OPENBLAS_CORETYPE") is None
    assert run_isolated(os.getenv, "OPENBLAS_NUM_THREADS", threads=1) == "1"
    assert os.environ["OPENBLAS_CORETYPE"] == "Nehalem"


def test_turns_alternate_their_order():
    clock = count().__next__
    assert take_turns({"a": clock, "b": clock}, 3) == {"a": [0, 3, 4], "b": [1, 2, 5]}


def test_a_ratio_is_taken_within_each_round():
    assert median_ratio([2, 4, 30], [1, 8, 10]) == 2  # the ratio of the medians is 0.5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_peak_does_the_arithmetic_that_it_counts(dtype):
    vectors = np.full((peak.CHAINS + 1, peak.VECTOR_BYTES // np.dtype(dtype).itemsize), 2, dtype)
    peak.spin(vectors, 10)
    assert_array_equal(vectors[:-1], 2 + 10 * 2 * 2)


def test_the_dense_product_is_numpys():
    rng = np.random.default_rng(0)
    A, B = rng.random((7, 19)), rng.random((19, 11))
    call, result = internals.dense_product(A, B)
    call()
    assert_allclose(result, A @ B, rtol=1e-13)


def test_mnist_examples_are_the_loaders_rows():
    X, Y, _ = examples_for(Workload("SGD", (784, 15, 10), 10, 1, rows=50))
    for ours, loaded in zip((X, Y), mnist_at_hand()[0], strict=True):
        assert_array_equal(ours, loaded[:50])


def test_figures_and_tables():
    assert [figure(value) for value in (0.004567, 12.34, 1876.5)] == ["0.00457", "12.3", "1,880"]
    assert markdown_table(["a", "time"], [["name", "1"]]) == "| a    | time |\n| ---- | ---: |\n| name |    1 |"
