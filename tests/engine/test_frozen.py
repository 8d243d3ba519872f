"""`Network.compile`. Each function that it gives is compiled anew, so most of these tests are slow."""

import gc

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnet import Network
from tests.support.child import run
from tests.support.functions import own_silu
from tests.support.inside.margins import poisoned_margins
from tests.support.networks import random_data


@pytest.fixture(autouse=True, scope="module")
def numba_has_met_numpy():
    """Its first compilation notes NumPy's functions, which `poisoned_margins` patches."""
    numba.njit(lambda: 0)()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("sizes", "output"), [([1, 1], "sigmoid"), ([7, 67, 1, 33, 131], "softmax"), ([64, 63, 3], "exp")]
)
def test_it_agrees_with_predict_between_poisoned_margins(sizes, output, dtype):
    net = Network(sizes, 0, output=output, init="scaled", dtype=dtype)
    X = random_data(sizes, 5)[0]
    expected = net.predict(X)
    with poisoned_margins():
        predict = net.compile()
    results = np.array([predict(x) for x in X])
    assert results.dtype == dtype
    assert_allclose(results, expected, rtol=50 * np.finfo(dtype).eps)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "activation", "output", "dtype"),
    [
        ([1, 1], "tanh", "sigmoid", np.float64),
        ([7, 67, 1, 33, 131], ["gelu", "tanh", "relu"], "softmax", np.float64),
        ([64, 23, 9], "sigmoid", "softmax", np.float32),
        ([33, 17, 1], "tanh", "exp", np.float64),
        ([5, 9, 6], "own", "own", np.float64),
    ],
)
def test_its_slopes_agree_with_jacobian_in_both_directions(sizes, activation, output, dtype):
    activation, output = (own_silu() if name == "own" else name for name in (activation, output))
    net = Network(sizes, 0, activation=activation, output=output, init="scaled", dtype=dtype)
    X, tolerance = random_data(sizes, 5)[0], 50 * np.finfo(dtype).eps
    expected = net.jacobian(X)
    with poisoned_margins():
        predict = net.compile(jacobian=True)
    outputs, slopes = map(np.array, zip(*map(predict, X), strict=True))
    assert outputs.dtype == slopes.dtype == dtype
    assert_allclose(outputs, net.predict(X), rtol=tolerance)
    assert_allclose(slopes, expected, rtol=0, atol=tolerance)


def test_its_slopes_are_in_the_datas_units():
    X, Y = random_data([3, 2], 50)
    X, net = 1e3 + X * [1e-2, 1, 1e2], Network([3, 5, 2], 0, activation="tanh", output="identity")
    net.fit(X, 7 + Y * [1e3, 1e-2], epochs=1)
    predict, steps = net.compile(jacobian=True), np.diag([1e-6, 1e-4, 1e-2])
    outputs, slopes = predict(X[0])
    assert_allclose(outputs, net.predict(X[0]), rtol=1e-13)
    differences = (net.predict(X[0] + steps) - net.predict(X[0] - steps)).T / (2 * steps.diagonal())
    assert_allclose([slopes, net.jacobian(X[0])], [differences] * 2, rtol=1e-5)
    with pytest.raises(ValueError, match="one row of 3 numbers"):
        predict(np.ones(4))


def test_it_is_frozen_outlives_its_network_and_checks_the_length():
    net, x = Network([3, 5, 2], 0, output="softmax"), np.arange(3.0)
    predict, expected = net.compile(), net.predict(x)
    net.weights[0][:] = np.nan
    with pytest.raises(ValueError, match=r"weights\[0\] must hold finite"):
        net.compile()
    del net
    gc.collect()
    assert_allclose(predict(x), expected, rtol=1e-14)
    assert np.isnan(predict(x * np.nan)).all()
    for length in (0, 2, 4):
        with pytest.raises(ValueError, match="one row of 3 numbers"):
            predict(np.ones(length))


@pytest.mark.slow
def test_it_takes_tuples_and_strided_integers_but_no_matrix():
    net = Network([3, 2], 0)
    predict = net.compile()
    assert_allclose([predict((0, 2.0, 4)), predict(np.arange(6)[::2])], [net.predict([0, 2, 4])] * 2, rtol=1e-14)
    with pytest.raises(ValueError, match="one row of 3 numbers"):
        predict(np.ones((1, 3)))


def error_in_prange():
    net = Network([6, 64, 64, 3], 0, activation="gelu", output="softmax")
    X, predict, with_slopes = random_data(net.sizes, 20_000)[0], net.compile(), net.compile(jacobian=True)

    @numba.njit(parallel=True)
    def every_row(X):
        results, slopes = np.empty((len(X), 3)), np.empty((len(X), 3, 6))
        for i in numba.prange(len(X)):
            results[i] = predict(X[i])
            slopes[i] = with_slopes(X[i])[1]
        return results, slopes

    results, slopes = every_row(X)
    return max(np.abs(results - net.predict(X)).max(), np.abs(slopes - net.jacobian(X)).max())


@pytest.mark.slow
def test_threads_of_a_users_parallel_loop_share_it():
    assert run(error_in_prange, threads=4) < 1e-14
