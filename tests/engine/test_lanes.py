"""Small networks, with a vector's lanes across rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastnet import Network, optim
from tests.support.functions import ROBUST, SMOOTH, own_huber, own_silu
from tests.support.inside.calls import in_lanes, kernels_run, planned_for
from tests.support.inside.margins import poisoned_margins
from tests.support.networks import parameters, random_data
from tests.support.parity import DTYPES, assert_close, assert_same_training

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


@pytest.mark.parametrize("batch_size", [1, 7, 64, 150, 1111])
@pytest.mark.parametrize("sizes", [[1, 1], [5, 16, 1], [3, 67, 2], [7, 13, 5, 19, 3], [2, 6, 4, 11]], ids=str)
def test_sgd_matches_numpy_between_poisoned_margins(sizes, batch_size, dtype):
    with in_lanes(True), kernels_run() as kernels, poisoned_margins():
        assert_same_training(sizes, 2 * batch_size + 3, batch_size, 1.0, dtype, epochs=2)
    assert "shards.sum_shards" in kernels


def fitted(lanes, dtype, X, y, options=None, **settings):
    net = Network([5, 9, 7, 3], 0, dtype=dtype, **{"activation": "tanh"} | settings)
    options = {"batch_size": 200, "optimizer": optim.AdamW(eps=1e-3)} | (options or {})
    with in_lanes(lanes):
        history = net.fit(X, y, epochs=2, sample_weight=np.arange(len(y)) % 4, **options)
        return [*net.weights, *net.biases, net.predict(X), np.array([*history.loss, net.loss(X, y)], dtype)]


X, Y = random_data([5, 3], 450)
LABELS = Y.argmax(axis=1)


@pytest.mark.parametrize(
    "X", [1e4 + 100 * X, (20 * abs(X)).astype(np.uint8), sparse.csr_matrix(X)], ids=["scaled", "bytes", "sparse"]
)
def test_weighted_labels_in_any_form_train_as_they_do_by_layers(X, dtype):
    assert_close(*(fitted(lanes, dtype, X, LABELS, output="softmax") for lanes in (True, False)), dtype)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*ROBUST, "own"])
def test_other_activations_and_costs_train_as_they_do_by_layers(name, dtype):
    output, cost, _ = ("identity", own_huber(), None) if name == "own" else ROBUST[name]
    activation = own_silu() if name == "own" else [*SMOOTH][len(name) % 2 :][:2]
    y = Y[:, 0] if name == "quantile" else Y
    runs = (fitted(lanes, dtype, X, y, activation=activation, output=output, cost=cost) for lanes in (True, False))
    assert_close(*runs, dtype)


@pytest.mark.parametrize("batch_size", [700, 3333, 5000])
def test_any_number_of_threads_gives_the_same_bits(batch_size, dtype):
    X, Y = random_data([4, 2], 5000)

    def train(threads):
        net = Network([4, 32, 16, 2], 0, activation="tanh", dtype=dtype)
        with planned_for(threads), kernels_run() as kernels:
            history = net.fit(X, Y, epochs=2, batch_size=batch_size)
        assert "shards.sum_shards" in kernels
        return [*parameters(net), *history.loss]

    for threads in 2, 3, 5, 16:
        assert_array_equal(train(threads), train(1))
