"""SciPy's sparse matrices give the dense result, and stay sparse."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastnet import Network
from tests.support.networks import parameters, random_data

SIZES = [40, 9, 3]
FORMATS = [
    f"{name}_{kind}" for name in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia") for kind in ("matrix", "array")
]


def results(X, Y, dtype=np.float64):
    net, labels = Network([X.shape[1], 9, 3], 0, dtype=dtype), Y.argmax(axis=1)
    nabla_b, nabla_w = net.backprop(X, Y)
    net.update_mini_batch(X, Y, 30, 1.0)
    net.SGD((X, Y), 3, 7, 1.0, (X, labels))
    net.fit(X, labels, epochs=3, batch_size=7, validation=0.2, dropout=0.1)
    net.fit(X, Y, epochs=1, validation=(X, Y), augment=lambda X, rng: X * 2)
    outputs = [*net.feedforward(X)[1:], net.classify(X), net.loss(X, Y), net.evaluate((X, labels))]
    return np.concatenate([np.ravel(part) for part in (*nabla_b, *nabla_w, parameters(net), *outputs)])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("density", [0.0, 0.05, 0.3, 1.0])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_dense_result(name, density, dtype):
    X, Y = random_data(SIZES, 30, density)
    matrix = getattr(sparse, name)(X)
    assert_array_equal(results(matrix, Y, dtype), results(X, Y, dtype))
    assert_array_equal(matrix.toarray(), X)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.longdouble])
def test_any_real_dtype_and_many_rows_give_the_dense_result(dtype):
    X, Y = random_data([300, 3], 1100, 0.1)
    X = np.abs(3 * X).astype(dtype)
    assert_array_equal(results(sparse.csr_array(X), Y), results(X.astype(np.float64), Y))


def test_duplicates_stored_zeros_and_unsorted_columns_are_understood_and_left_alone():
    rng, (_, Y) = np.random.default_rng(0), random_data(SIZES, 30)
    parts = rng.integers(0, 3, 180).astype(float), rng.integers(0, 40, 180), np.arange(0, 181, 6)
    matrix = sparse.csr_array(parts, (30, 40), copy=True)
    assert_array_equal(results(matrix, Y), results(matrix.toarray(), Y))
    assert_array_equal(np.hstack([matrix.data, matrix.indices, matrix.indptr]), np.hstack(parts))


def test_one_row_and_sparse_targets():
    net, (X, Y) = Network(SIZES, 0), random_data(SIZES, 30, 0.2)
    row = sparse.csr_array(X)[[3]]
    assert_allclose(net.predict(row), net.predict(X[3:4]), rtol=1e-13)
    assert net.loss(X, sparse.csr_array(Y)) == net.loss(X, Y)


def test_a_sparse_vector_is_a_single_row():
    net, (X, _) = Network(SIZES, 0), random_data(SIZES, 1, 0.2)
    vector = sparse.coo_array(X[0])
    if vector.ndim != 1:
        pytest.skip("this SciPy has no sparse vectors")
    first, *_, last = net.feedforward(vector)
    assert_array_equal(first.toarray(), X[0])
    assert_allclose(last, net.predict(X[0]), rtol=1e-13)


@pytest.mark.parametrize("name", ["csr_array", "csc_matrix", "coo_array"])
def test_a_matrix_of_gigabytes_is_never_made_dense(name):
    rows, width = 5000, 50_000  # 2 GB if dense
    rng = np.random.default_rng(0)
    entries = np.ones(5 * rows), (np.arange(rows).repeat(5), rng.integers(0, width, 5 * rows))
    X, Y = getattr(sparse, name)(entries, shape=(rows, width)), np.eye(2)[np.arange(rows) % 2]
    net = Network([width, 2], 0)
    net.predict(X)  # loading the kernels takes memory too
    tracemalloc.start()
    try:
        net.SGD((X, Y), 1, 1000, 1.0, (X, Y))
        net.fit(X, Y, epochs=1, batch_size=rows, validation=0.2, augment=lambda X, rng: X)
        net.backprop(X, Y), net.loss(X, Y)
        assert sparse.issparse(net.feedforward(X)[0])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("call", [Network.predict, lambda net, X: net.fit(X, np.zeros(30), epochs=1)])
def test_bad_sparse_input_is_refused(call):
    net, (X, _) = Network(SIZES, 0), random_data(SIZES, 30, 0.1)
    with pytest.raises(ValueError, match=r"X must have shape \(rows, 40\), got \(40, 30\)"):
        call(net, sparse.csr_array(X.T))
    with pytest.raises(TypeError, match="X must hold real numbers, got dtype complex128"):
        call(net, sparse.csr_array(X * 1j))
    broken = sparse.csr_array(X)
    broken.indices[-1] = 40
    with pytest.raises(ValueError, match="X must be a valid sparse matrix"):
        call(net, broken)
    X[15:17], X[17, 6] = 0, np.nan
    with pytest.raises(ValueError, match="got NaN in row 17, column 6"):
        call(net, sparse.coo_array(X))


@pytest.mark.slow
def test_fastnet_runs_without_scipy_or_pandas():
    script = """
import sys
sys.modules.update(scipy=None, pandas=None)  # importing either now fails
from fastnet import Network
net = Network([2, 3, 2], 0)
net.fit([[0, 1], [1, 0]], [0, 1], epochs=3)
print(len(net.history), net.predict([0, 1]).shape)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert result.stdout == "3 (2,)\n", result.stderr


def test_columns_that_were_reordered_after_an_earlier_call():
    X, Y = random_data([784, 3], 128, 0.1)
    matrix, net, dense = sparse.csr_array(X), Network([784, 130, 3], 0), Network([784, 130, 3], 0)
    assert matrix.has_canonical_format  # which SciPy now remembers
    matrix.indices[:] = 783 - matrix.indices
    net.fit(matrix, Y, epochs=1)
    dense.fit(X[:, ::-1], Y, epochs=1)
    assert_array_equal(parameters(net), parameters(dense))
