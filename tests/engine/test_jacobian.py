"""`jacobian` and `logits`."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Network
from tests.support.networks import flat_gradient, random_data


def by_the_chain_rule(net, X):
    """For tanh layers."""
    *hidden, A = (layer.astype(float) for layer in net.feedforward(X)[1:])
    slopes = {"identity": np.ones_like(A), "sigmoid": A * (1 - A), "exp": A, "softmax": A}[net.output]
    result = slopes[:, :, None] * (np.eye(A.shape[1]) - (net.output == "softmax") * A[:, None])
    for W, below in zip(net.weights[:0:-1], hidden[::-1], strict=True):
        result = result @ W.T * (1 - below[:, None] ** 2)
    return result @ net.weights[0].T


@pytest.mark.parametrize("dtype", [np.float64, pytest.param(np.float32, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("sizes", "output"),
    [
        ([1, 1], "identity"),
        ([40, 2], "softmax"),
        ([5, 67, 1], "sigmoid"),
        ([3, 67, 1, 9, 19], "softmax"),
        ([787, 131, 3], "exp"),
        ([19, 7, 37], "sigmoid"),
        ([53, 7, 70], "identity"),
    ],
)
def test_it_follows_the_chain_rule(sizes, output, dtype):
    net = Network(sizes, 0, activation="tanh", output=output, init="scaled", dtype=dtype)
    for rows in (1, 301):
        X = random_data(sizes, rows)[0]
        result = net.jacobian(X)
        assert (result.shape, result.dtype) == ((rows, sizes[-1], sizes[0]), dtype)
        assert_allclose(result, by_the_chain_rule(net, X), rtol=0, atol=50 * np.finfo(dtype).eps)
    assert_array_equal(net.jacobian(X[7]), result[7])


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, np.asfortranarray, lambda X: X.astype(np.uint8)])
def test_any_input_and_any_number_of_threads(form):
    net = Network([300, 33, 3], 0, activation="tanh", output="softmax")
    X = (random_data(net.sizes, 700, 0.05)[0] > 0).astype(float)
    expected = net.jacobian(X)
    assert_allclose(expected, by_the_chain_rule(net, X), rtol=0, atol=1e-14)
    net.threads = 1
    assert_array_equal(net.jacobian(form(X)), expected)


def test_an_overflow_spoils_no_later_call():
    net, spoilt = (Network([3, 5, 5, 3], 0, activation="identity", output="identity") for _ in range(2))
    X, Y = random_data(net.sizes, 6)
    before = net.jacobian(X), net.predict(X), flat_gradient(net, X, Y)
    spoilt.weights = [1e200 * W for W in net.weights]
    assert not np.isfinite(spoilt.jacobian(X)).any()
    for result, expected in zip((net.jacobian(X), net.predict(X), flat_gradient(net, X, Y)), before, strict=True):
        assert_array_equal(result, expected)


@pytest.mark.parametrize("output", ["sigmoid", "softmax", "exp"])
def test_logits_are_the_last_z(output):
    net = Network([5, 9, 3], 0, activation="tanh", output=output)
    net.weights[1] *= 1000
    X = random_data(net.sizes, 50, 0.3)[0]
    expected = net.feedforward(X)[1] @ net.weights[1] + net.biases[1]
    assert_allclose(net.logits(X), expected, rtol=0, atol=1e-11)
    assert_allclose(net.logits(scipy.sparse.csr_matrix(X)), expected, rtol=0, atol=1e-11)
    assert (net.logits(X[0]).shape, net.output) == ((3,), output)


@pytest.mark.parametrize("member", [Network.jacobian, Network.logits])
def test_bad_input_is_named(member):
    net = Network([2, 2], 0)
    for X, message in [(np.ones((0, 2)), "at least one row"), ([1, 2, 3], "X must have"), ([[0, np.nan]], "NaN")]:
        with pytest.raises(ValueError, match=message):
            member(net, X)
    net.biases[0][1] = np.inf
    with pytest.raises(ValueError, match=r"biases\[0\] must hold finite"):
        member(net, [0, 1])
    net.sigmoid = np.tanh
    with pytest.raises(TypeError, match="overrides sigmoid"):
        member(net, [0, 1])
