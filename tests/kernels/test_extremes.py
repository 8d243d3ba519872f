"""Every activation's value and slope, out to the largest numbers of each dtype."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastnet import Network

pytestmark = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def gated(z, inner, inner_slope):
    return z * expit(inner), expit(inner) + z * (expit(inner) * expit(-inner)) * inner_slope


def gelu(z):
    near, scale = z.clip(-100, 100), np.sqrt(8 / np.pi)
    return gated(z, scale * (near + 0.044715 * near**3), scale * (1 + 3 * 0.044715 * near**2))


EXACT = {
    "sigmoid": lambda z: (expit(z), expit(z) * expit(-z)),
    "tanh": lambda z: (np.tanh(z), 1 - np.tanh(z) ** 2),
    "relu": lambda z: (np.maximum(z, 0), 1.0 * (z > 0)),
    "leaky_relu": lambda z: (np.maximum(z, 0.01 * z), np.where(z > 0, 1, 0.01)),
    "gelu": gelu,
    "silu": lambda z: gated(z, z, 1),
    "softplus": lambda z: (np.logaddexp(0, z), expit(z)),
    "identity": lambda z: (z, np.ones_like(z)),
}


def passing_through(sizes, **settings):
    net = Network(sizes, **settings)
    net.weights, net.biases = [np.ones((1, 1)) for _ in sizes[1:]], [np.zeros(1) for _ in sizes[1:]]
    return net


@pytest.mark.parametrize("name", EXACT)
def test_hidden_activations(name, dtype):
    powers = 10.0 ** np.arange(-30, np.log10(np.finfo(dtype).max))
    sizes = np.r_[powers, 5, 11, 22, 87, 89, 708, 710, np.finfo(dtype).max].astype(dtype)
    z = np.r_[-sizes, sizes]
    net = passing_through([1, 1, 1], activation=name, output="identity", dtype=dtype)
    value, slope = EXACT[name](z.astype(np.float64))
    eps = np.finfo(dtype).eps
    assert_allclose(net.predict(z[:, None]).ravel(), value, rtol=1000 * eps, atol=1000 * np.finfo(dtype).tiny)
    assert_allclose(net.jacobian(z[:, None]).ravel(), slope, rtol=0, atol=20 * eps)


def test_exp_is_right_up_to_the_largest_number_and_then_overflows(dtype):
    net, last = passing_through([1, 1], output="exp", dtype=dtype), np.log(np.finfo(dtype).max)
    z = np.array([[-1e30], [0], [last - 1], [last - 0.01]], dtype)
    assert_allclose(net.predict(z), np.exp(z), rtol=4 * np.finfo(dtype).eps)
    assert np.isposinf(net.predict(np.array([[last + 0.01], [1e30]], dtype))).all()
