"""Every kernel, run through the public interface with each buffer between poisoned margins.

A read from a margin would put NaN or a wild index into the run, and a write would show in the poison.
"""

from itertools import chain
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from fastnet import Network, optim
from fastnet._engine import layout
from fastnet._engine.plan.lowering import Rows
from fastnet.augment import Distort
from tests.support.functions import ROBUST, SMOOTH
from tests.support.inside.calls import planned_for
from tests.support.inside.harness import DTYPES
from tests.support.inside.margins import poisoned_margins
from tests.support.networks import parameters, random_data

pytestmark = pytest.mark.parametrize("dtype", DTYPES, ids=str)

widths = st.sampled_from([1, 2, 3, 5, 7, 9, 15, 17, 31, 33, 67, 131])
OPTIMIZERS = [optim.SGD(0.01), optim.SGD(0.01, 0.9, True, 0.01), optim.AdamW(), optim.AdamW(lazy=True)]


def use_everything(place, sizes, dtype, X, batch_size, output, optimizer):
    """The results of every member. `place` is applied to each array that goes in."""
    rng = np.random.default_rng(0)
    activation = ["tanh", "sigmoid", "leaky_relu"][: len(sizes) - 2]
    output = "sigmoid" if (output, sizes[-1]) == ("softmax", 1) else output
    cost = "quadratic" if output == "identity" else "cross_entropy"
    net = Network(sizes, 0, activation=activation, output=output, cost=cost, dtype=dtype)
    net.weights, net.biases = [place(w) for w in net.weights], [place(b) for b in net.biases]
    rows = X.shape[0]
    Y = rng.random((rows, sizes[-1]))
    Y = place((Y / Y.sum(axis=1, keepdims=True) if output == "softmax" else Y).astype(dtype))
    labels = place(rng.integers(0, max(2, sizes[-1]), rows))
    if scipy.sparse.issparse(X):
        X = X.copy()
        X.data, X.indices, X.indptr = place(X.data), place(X.indices), place(X.indptr)
    else:
        X = place(X)

    results = [*net.feedforward(X)[1:], net.predict(X[-1:]), net.loss(X, labels), *chain(*net.backprop(X, Y))]
    results += [net.logits(X), net.jacobian(X[:7])]
    net.update_mini_batch(X, Y, rows, 0.01)
    net.SGD((X, Y), 3, batch_size, 0.01)
    history = net.fit(
        X,
        labels,
        epochs=1,
        batch_size=batch_size,
        optimizer=optimizer,
        dropout=0.2,
        sample_weight=labels - labels.min() + 1,
    )
    return [*results, *net.weights, *net.biases, history.loss]


@settings(max_examples=40)
@given(
    inputs=st.sampled_from([1, 3, 17, 65, 259, 787]),
    upper=st.lists(widths, min_size=1, max_size=4),
    rows=st.integers(1, 150),
    batch_size=st.sampled_from([1, 3, 7, 9, 17, 33, 149]),
    density=st.sampled_from([0.0, 0.02, 0.15, 1.0]),
    form=st.sampled_from([np.float64, np.float32, np.uint8, scipy.sparse.csr_matrix]),
    output=st.sampled_from(["sigmoid", "softmax", "identity"]),
    optimizer=st.sampled_from(OPTIMIZERS),
)
@example(787, [131, 3], 299, 149, 0.15, np.float64, "softmax", OPTIMIZERS[2])  # nonzeros sorted by input
@example(787, [515, 259, 3], 299, 299, 1.0, np.float32, "sigmoid", OPTIMIZERS[0])  # packed operands
@example(17, [9, 33], 9, 3, 1.0, np.float32, "identity", OPTIMIZERS[0])  # Jacobians stored in squares
@example(17, [9, 3], 2101, 1051, 1.0, np.float64, "identity", OPTIMIZERS[1])  # a batch in pieces
@example(259, [131, 3], 1018, 1018, 1.0, np.float64, "softmax", OPTIMIZERS[2])  # packed products
@example(787, [33, 3], 99, 7, 0.02, scipy.sparse.csr_matrix, "softmax", OPTIMIZERS[3])  # lazy rows
@example(259, [9, 3], 1051, 1051, 0.02, np.float64, "softmax", OPTIMIZERS[3])  # lazy rows, by their marks
def test_training_and_inference(dtype, inputs, upper, rows, batch_size, density, form, output, optimizer):
    flags = np.random.default_rng(1).random((rows, inputs)) < density
    X = form(flags, dtype=float) if form is scipy.sparse.csr_matrix else flags.astype(form)
    arguments = [inputs, *upper], dtype, X, batch_size, output, optimizer
    expected = use_everything(np.copy, *arguments)
    with poisoned_margins() as arena:
        results = use_everything(arena.copy, *arguments)
    for result, clean in zip(results, expected, strict=True):
        assert np.isfinite(result).all()
        np.testing.assert_array_equal(result, clean)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
@pytest.mark.parametrize("density", [0.1, 1.0])
def test_grouped_epochs_on_a_plan_for_two_threads(dtype, density, optimizer):
    X, Y = random_data([787, 3], 23, density)

    def train(place):
        net = Network([787, 17, 5, 3], 0, dtype=dtype)
        with planned_for(2):
            net.fit(place(X), place(Y), epochs=3, batch_size=7, optimizer=optimizer)
        return parameters(net)

    expected = train(np.copy)
    with poisoned_margins() as arena:
        np.testing.assert_array_equal(train(arena.copy), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROBUST)
def test_smooth_activations_and_robust_costs_in_a_full_batch(dtype, name):
    pytest.importorskip("threadpoolctl")
    (output, cost, _), (X, Y) = ROBUST[name], random_data([7, 3], 1051)

    def train(place):
        net = Network([7, 33, 1, 5, 3], 0, activation=list(SMOOTH), output=output, cost=cost, dtype=dtype)
        net.fit(place(X), place(Y), epochs=2, optimizer=optim.LBFGS(), sample_weight=place(Y[:, 0]), validation=0.01)
        return [*parameters(net), *net.jacobian(place(X)).ravel()]

    expected = train(np.copy)
    with poisoned_margins() as arena:
        np.testing.assert_array_equal(train(arena.copy), expected)
    assert np.isfinite(expected).all()


@settings(max_examples=25)
@given(widths, widths, st.integers(1, 40), st.sampled_from([1, 1e3, 1e30]))
def test_distortion(dtype, height, width, count, shift):
    images = np.random.default_rng(0).random((count, height, width)).astype(dtype)
    distort = Distort((height, width), rotation=180, scale=0.9, shift=shift, elastic=3)
    expected = distort(images, np.random.default_rng(1))
    with poisoned_margins() as arena:
        result = distort(arena.copy(images), np.random.default_rng(1))
    assert np.isfinite(result).all()
    np.testing.assert_array_equal(result, expected)


def test_the_margins_catch_buffers_that_are_too_short(dtype):
    def one_row(lowering, width, is_slope):
        row = layout.zeros(layout.stride(width, dtype), dtype)
        return as_strided(row, (lowering.work.rows, width), (row.nbytes, row.itemsize))

    net = Network([2, 2], 0, dtype=dtype)
    with patch.object(Rows, "_allocate", one_row), pytest.raises(AssertionError), poisoned_margins():
        net.backprop(np.ones((2, 2)), np.eye(2))
