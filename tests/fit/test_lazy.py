"""Adam with `lazy=True`, against its formula in NumPy. test_torch.py compares it with SparseAdam."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from fastnet import Network, optim
from fastnet.reference import BatchNetwork
from tests.support.inside.calls import planned_for
from tests.support.networks import parameters, random_data

SIZES = [200, 17, 3]
LAZY = optim.Adam(0.01, eps=1e-3, weight_decay=0.1, lazy=True)
LAZY_W = optim.AdamW(0.01, betas=(0.8, 0.9), weight_decay=0.5, lazy=True)

each_form = pytest.mark.parametrize("form", [np.asarray, csr_matrix])


def by_formula(X, Y, batch_size, optimizer, epochs=2):
    """The parameters after training on the rows in order."""
    net, (beta1, beta2) = BatchNetwork(SIZES, 0), optimizer.betas
    arrays = net.biases + net.weights
    means, squares = ([np.zeros_like(array) for array in arrays] for _ in range(2))
    for step, start in enumerate([*range(0, len(X), batch_size)] * epochs, 1):
        x, y = X[start : start + batch_size], Y[start : start + batch_size]
        nabla_b, nabla_W = net.backprop(x, y)
        correction = np.sqrt(1 - beta2**step)
        for p, summed, m, v in zip(arrays, nabla_b + nabla_W, means, squares, strict=True):
            rows, eps = (x.any(axis=0), optimizer.eps) if p is net.weights[0] else (..., optimizer.eps * correction)
            g, decay = summed[rows] / len(x), optimizer.weight_decay * p[rows] * (p.ndim == 2)
            if isinstance(optimizer, optim.AdamW):
                p[rows] -= optimizer.lr * decay
            else:
                g += decay
            m[rows] = beta1 * m[rows] + (1 - beta1) * g
            v[rows] = beta2 * v[rows] + (1 - beta2) * g**2
            p[rows] -= optimizer.lr * correction / (1 - beta1**step) * m[rows] / (np.sqrt(v[rows]) + eps)
    return parameters(net)


def by_fit(X, Y, batch_size, optimizer, **options):
    net = Network(SIZES, 0, init="standard_normal")
    net.fit(X, Y, epochs=2, batch_size=batch_size, optimizer=optimizer, shuffle=False, **options)
    return parameters(net)


@each_form
@pytest.mark.parametrize("optimizer", [LAZY, LAZY_W], ids=repr)
@pytest.mark.parametrize(
    ("rows", "batch_size", "density"),
    [(41, 9, 0.05), (41, 1, 0.005), (41, 2, 0.7), (41, 9, 0.0), (2300, 1100, 0.001)],
    ids=["sparse", "empty rows", "dense", "all zeros", "pieces"],
)
def test_the_formula(form, optimizer, rows, batch_size, density):
    X, Y = random_data(SIZES, rows, density)
    expected = by_formula(X, Y, batch_size, optimizer)
    assert_allclose(by_fit(form(X), Y, batch_size, optimizer), expected, rtol=0, atol=1e-9)


def test_a_stored_zero_is_not_a_nonzero():
    X, Y = random_data(SIZES, 41, 0.05)
    X = csr_matrix(X)
    X.data[::2] = 0
    assert_array_equal(by_fit(X, Y, 9, LAZY), by_fit(X.toarray(), Y, 9, LAZY))


@each_form
@pytest.mark.parametrize(("rows", "batch_size", "density"), [(41, 9, 0.05), (2300, 1100, 0.001)])
def test_the_augmented_inputs_decide_which_rows_step(form, rows, batch_size, density):
    X, Y = random_data(SIZES, rows, density)
    mirrored = by_fit(form(X), Y, batch_size, LAZY, augment=lambda X, rng: X[:, ::-1])
    assert_allclose(mirrored, by_formula(X[:, ::-1], Y, batch_size, LAZY), rtol=0, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("width", "batch_size", "density"), [(30, 10, 0.1), (130, 128, 0.1), (260, 32, 0.01), (40, 1100, 0.001)]
)
def test_the_same_bits_for_any_plan_and_form(dtype, width, batch_size, density):
    X, Y = random_data([784, 3], 2 * batch_size + 1, density)

    def train(X, threads):
        net = Network([784, width, 3], 0, dtype=dtype)
        with planned_for(threads):
            net.fit(X, Y, epochs=1, batch_size=batch_size, optimizer=LAZY, dropout=0.1)
        return parameters(net)

    expected = train(X, 1)
    for form, threads in [(np.asarray, 2), (np.asarray, 3), (csr_matrix, 2), (csr_matrix, 16)]:
        assert_array_equal(train(form(X), threads), expected)


def test_a_pickled_network_resumes_lazily():
    (X, Y), net = random_data(SIZES, 41, 0.05), Network(SIZES, 0, init="standard_normal")
    net.fit(X, Y, epochs=1, batch_size=9, optimizer=LAZY, shuffle=False)
    resumed = pickle.loads(pickle.dumps(net))
    resumed.fit(X, Y, epochs=1, batch_size=9, shuffle=False)
    assert_array_equal(parameters(resumed), by_fit(X, Y, 9, LAZY))


def test_plain_adam_takes_over_the_state():
    (X, Y), net = random_data(SIZES, 41, 0.05), Network(SIZES, 0)
    net.fit(X, Y, epochs=1, optimizer=LAZY)
    before = net.weights[0]
    net.fit(np.zeros_like(X), Y, epochs=1, optimizer=optim.Adam())  # only momentum can move these weights
    assert_array_equal((net.weights[0] != before).any(axis=1), X.any(axis=0))


def test_lazy_must_be_true_or_false():
    with pytest.raises(TypeError, match="lazy"):
        optim.Adam(lazy="no")
