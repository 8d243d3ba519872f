"""Every activation, output and cost against its formula, and every gradient against finite differences."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnet import Network, optim
from tests.support.networks import (
    ACTIVATIONS,
    OUTPUTS_AND_COSTS,
    finite_differences,
    flat_gradient,
    parameters,
    random_data,
)

FUNCTIONS = {
    "sigmoid": lambda Z: 1 / (1 + np.exp(-Z)),
    "tanh": np.tanh,
    "relu": lambda Z: np.maximum(Z, 0),
    "leaky_relu": lambda Z: np.where(Z > 0, Z, 0.01 * Z),
    "identity": lambda Z: Z,
    "softmax": lambda Z: np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True),
}
every_activation = pytest.mark.parametrize("activation", ACTIVATIONS)
every_output = pytest.mark.parametrize(("output", "cost"), OUTPUTS_AND_COSTS)


@every_activation
@every_output
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
@pytest.mark.parametrize("rows", [1, 37])
def test_outputs_and_loss_follow_the_formulas(activation, output, cost, dtype, tolerance, rows):
    net = Network([5, 17, 9, 19], 0, activation=activation, output=output, cost=cost, init="scaled", dtype=dtype)
    X, Y = random_data(net.sizes, rows)
    A = X
    for name, W, b in zip([activation, activation, output], net.weights, net.biases, strict=True):
        A = FUNCTIONS[name](A @ W + b)
    if cost == "quadratic":
        total = np.sum((Y - A) ** 2) / 2
    else:
        total = -np.sum(Y * np.log(A) + (output == "sigmoid") * (1 - Y) * np.log1p(-A))
    assert_allclose(net.predict(X), A, rtol=0, atol=tolerance)
    assert net.loss(X, Y) == pytest.approx(total / rows, rel=tolerance)


@every_activation
@every_output
def test_backprop_matches_finite_differences(activation, output, cost):
    net = Network([3, 9, 4, 3], 0, activation=activation, output=output, cost=cost, init="scaled")
    X, Y = random_data(net.sizes, 5)
    assert_allclose(flat_gradient(net, X, Y), finite_differences(net, lambda: 5 * net.loss(X, Y)), rtol=0, atol=1e-8)


@pytest.mark.parametrize("sizes", [[1, 1], [3, 2], [5, 1, 3, 4, 2], [2] * 11])
@pytest.mark.parametrize("density", [1.0, 0.1])
def test_the_textbook_gradient_matches_finite_differences(sizes, density):
    net, (X, Y) = Network(sizes, 0), random_data(sizes, 7, density)
    slopes = finite_differences(net, lambda: np.sum((Y - net.feedforward(X)[-1]) ** 2) / 2)
    assert_allclose(flat_gradient(net, X, Y), slopes, rtol=0, atol=1e-9)


def test_each_hidden_layer_may_have_its_own_activation():
    net = Network([3, 4, 4, 4, 4, 4, 2], 0, activation=ACTIVATIONS, init="scaled")
    X, Y = random_data(net.sizes, 6)
    A = net.feedforward(X)
    for layer, name in enumerate(ACTIVATIONS):
        assert_allclose(A[layer + 1], FUNCTIONS[name](A[layer] @ net.weights[layer] + net.biases[layer]), atol=1e-14)
    assert_allclose(flat_gradient(net, X, Y), finite_differences(net, lambda: 6 * net.loss(X, Y)), rtol=0, atol=1e-8)


@every_activation
@every_output
def test_float32_gradients_match_float64(activation, output, cost):
    settings = {"activation": activation, "output": output, "cost": cost, "init": "scaled"}
    X, Y = random_data([7, 18], 11)
    single, double = (flat_gradient(Network([7, 17, 18], 0, dtype=dtype, **settings), X, Y) for dtype in ("f4", "f8"))
    assert_allclose(single, double, rtol=0, atol=1e-5 * np.abs(double).max())


@every_output
def test_sgd_descends_the_networks_own_cost(output, cost):
    net = Network([4, 6, 3], 0, activation="tanh", output=output, cost=cost)
    X, Y = random_data(net.sizes, 8)
    expected = parameters(net) - 0.5 / 8 * flat_gradient(net, X, Y)
    net.SGD((X, Y), 1, 8, 0.5)
    assert_allclose(parameters(net), expected, rtol=0, atol=1e-14)


@every_activation
def test_a_step_with_dropout_and_row_weights_descends_the_loss_that_it_reports(activation):
    net = Network([3, 9, 5, 2], 0, activation=activation, output="softmax", init="scaled")
    X, Y = random_data(net.sizes, 6)
    Y /= Y.sum(axis=1, keepdims=True)

    def step():  # copies share the generator's state, and so drop the same neurons
        twin = copy.deepcopy(net)
        history = twin.fit(X, Y, epochs=1, optimizer=optim.SGD(1.0), dropout=0.4, sample_weight=np.arange(6))
        return history.loss[0], parameters(net) - parameters(twin)

    assert_allclose(step()[1], finite_differences(net, lambda: step()[0]), rtol=0, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("output", "Z", "Y", "delta"),
    [("sigmoid", [-1000], [1], [-1]), ("sigmoid", [1000], [0], [1]), ("softmax", [-1000, 0], [1, 0], [-1, 1])],
)
def test_cross_entropy_comes_from_the_logits(dtype, output, Z, Y, delta):
    net = Network([1, len(Z)], output=output, cost="cross_entropy", dtype=dtype)
    net.biases = [Z]
    assert net.loss([[0]], [Y]) == 1000
    assert net.backprop([[0]], [Y])[0][0].tolist() == delta
