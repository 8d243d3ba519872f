"""The NumPy networks against each other, finite differences and known values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnet.reference import BatchNetwork, LoopNetwork

both = pytest.mark.parametrize("Network", [LoopNetwork, BatchNetwork])
layer_sizes = st.lists(st.integers(1, 6), min_size=2, max_size=6)


def random_data(sizes, rows):
    rng = np.random.default_rng(1)
    return rng.random((rows, sizes[0])), rng.random((rows, sizes[-1]))


def parameters(net):
    return np.concatenate([p.ravel() for p in net.biases + net.weights])


@both
def test_seeded_parameters_have_the_known_values(Network):
    net = Network(sizes=[784, 15, 10], seed=0)
    assert net.num_layers == 3
    assert [b.shape for b in net.biases] == [(15,), (10,)]
    assert [W.shape for W in net.weights] == [(784, 15), (15, 10)]
    assert net.biases[0][0] == 0.1257302210933933
    assert net.weights[0][0, 1] == -0.7434992493538084
    assert net.weights[1][1, 0] == 1.334259614842993


@both
def test_training_on_mnist_gives_the_known_values(Network, full_mnist, capsys):
    (X, Y), test_data = full_mnist
    net = Network([784, 15, 10], seed=0)
    assert net.evaluate(test_data=test_data) == 943
    net.SGD(train_data=(X[:1005], Y[:1005]), epochs=3, mini_batch_size=10, eta=3.0, test_data=test_data)
    assert capsys.readouterr().out.splitlines() == [
        "Epoch 0 : 2850 / 10000",
        "Epoch 1 : 3871 / 10000",
        "Epoch 2 : 4520 / 10000",
    ]
    assert_allclose(
        [net.biases[1][0], net.weights[0][400, 3], net.weights[1][14, 9]],
        [-1.5890166141150053, -0.7192820409434042, -1.3391914847580575],
        rtol=1e-11,
    )


def test_loop_and_batch_agree_after_200_steps_on_digits(sample):
    (X, Y), test_data = sample
    loop, batch = LoopNetwork([784, 15, 10], seed=0), BatchNetwork([784, 15, 10], seed=0)
    for net in loop, batch:
        net.SGD((X[:995], Y[:995]), 2, 10, 3.0)
    assert_allclose(parameters(loop), parameters(batch), rtol=0, atol=1e-11)
    assert loop.evaluate(test_data) == batch.evaluate(test_data) > 250


@given(sizes=layer_sizes, rows=st.integers(1, 12), batch_size=st.integers(1, 14))
def test_loop_and_batch_agree_at_any_shape(sizes, rows, batch_size):
    X, Y = random_data(sizes, rows)
    loop, batch = LoopNetwork(sizes, seed=0), BatchNetwork(sizes, seed=0)
    for net in loop, batch:
        net.SGD((X, Y), 2, batch_size, 0.5)
    assert_allclose(parameters(loop), parameters(batch), rtol=0, atol=1e-12)
    assert [A.shape for A in loop.feedforward(X)] == [(rows, width) for width in sizes]
    assert_allclose(np.hstack(loop.feedforward(X)), np.hstack(batch.feedforward(X)), rtol=1e-11)


@both
@pytest.mark.parametrize("sizes", [[1, 1], [3, 2], [4, 4, 4], [5, 1, 3, 4, 2]])
def test_gradients_match_finite_differences(Network, sizes):
    X, Y = random_data(sizes, rows=3)
    net = Network(sizes, seed=0)
    nabla_b, nabla_w = net.backprop(X_train=X, Y_train=Y)
    step = 1e-5
    for parameter, gradient in zip(net.biases + net.weights, nabla_b + nabla_w, strict=True):
        assert gradient.shape == parameter.shape
        for index, value in np.ndenumerate(parameter):
            costs = []
            for moved in value + step, value - step:
                parameter[index] = moved
                costs.append(0.5 * np.sum((Y - net.feedforward(X)[-1]) ** 2))
            parameter[index] = value
            assert gradient[index] == pytest.approx((costs[0] - costs[1]) / (2 * step), abs=1e-9)


@both
def test_a_step_worked_by_hand_divides_by_the_argument(Network):
    net = Network([1, 1])
    net.weights, net.biases = [np.array([[0.5]])], [np.array([-1.0])]
    # z = 0, so a = 1/2 and delta = (1/2 - 1) / 4 = -1/8; the rate is 2 / 4.
    net.update_mini_batch(X_train=np.array([[2.0]]), Y_train=np.array([[1.0]]), mini_batch_size=4, eta=2.0)
    assert_array_equal(parameters(net), [-1 + 1 / 16, 0.5 + 1 / 8])


@both
def test_shuffles_compound_and_the_short_batch_is_trained_on(Network, capsys):
    X, Y = random_data([3, 2], rows=7)
    net, by_hand = Network([3, 2], seed=0), Network([3, 2], seed=0)
    net.SGD((X, Y), 3, 5, 1.0)
    mask = np.arange(7)
    for _ in range(3):
        by_hand.rng.shuffle(mask)
        X, Y = X[mask], Y[mask]
        by_hand.update_mini_batch(X[:5], Y[:5], 5, 1.0)
        by_hand.update_mini_batch(X[5:], Y[5:], 5, 1.0)
    assert_allclose(parameters(net), parameters(by_hand), rtol=0, atol=1e-14)
    assert capsys.readouterr().out == "Epoch 0 complete\nEpoch 1 complete\nEpoch 2 complete\n"


@both
def test_training_changes_neither_the_data_nor_arrays_taken_earlier(Network):
    net = Network([3, 4, 2], seed=0)
    data = random_data([3, 4, 2], rows=7)
    held = [*data, *net.biases, *net.weights]
    copies = [array.copy() for array in held]
    net.SGD(data, 2, 3, 1.0)
    for array, copy in zip(held, copies, strict=True):
        assert_array_equal(array, copy)


@both
def test_evaluate_takes_the_first_output_on_a_tie(Network):
    net = Network([2, 3])
    net.weights[0][:] = 0
    net.biases[0] = np.array([0.0, 1.0, 1.0])
    assert net.evaluate((np.ones((4, 2)), np.array([0, 1, 1, 2]))) == 2


@both
@pytest.mark.filterwarnings("error")
def test_sigmoid_saturates_without_a_warning(Network):
    assert_array_equal(Network.sigmoid(np.array([-np.inf, -1e4, 0, 1e4, np.inf])), [0, 0, 0.5, 1, 1])


@both
def test_overridden_activation_and_cost_are_used(Network):
    class Linear(Network):
        def sigmoid(self, Z):
            return Z

        def sigmoid_prime(self, A):
            return np.ones_like(A)

        def cost_derivative(self, output_Activations, Y_train):
            return 3 * (output_Activations - Y_train)

    X, Y = random_data([3, 4, 2], rows=5)
    net = Linear([3, 4, 2], seed=0)
    (W1, W2), (b1, b2) = net.weights, net.biases
    net.SGD((X, Y), 1, 5, 5.0)
    delta = 3 * ((X @ W1 + b1) @ W2 + b2 - Y)
    assert_allclose(net.weights[0], W1 - X.T @ delta @ W2.T)


@both
def test_sgd_goes_through_overridden_methods(Network):
    called = set()

    def recording(name):
        def method(self, *args):
            called.add(name)
            return getattr(Network, name)(self, *args)

        return method

    names = {"feedforward", "backprop", "update_mini_batch", "evaluate"}
    net = type("Recording", (Network,), {name: recording(name) for name in names})([3, 2])
    X, Y = random_data([3, 2], rows=4)
    net.SGD((X, Y), 1, 2, 1.0)
    assert called == names - {"evaluate"}
    net.SGD((X, Y), 1, 2, 1.0, (X, Y.argmax(axis=1)))
    assert called == names


class FlagsErrors(np.ndarray):
    """Weights whose products set a floating-point flag for no reason, as Apple's Accelerate does."""

    def __array_ufunc__(self, ufunc, method, *inputs):
        if ufunc is np.matmul:
            np.divide(1.0, np.zeros(1))
        return getattr(ufunc, method)(*map(np.asarray, inputs))


@pytest.mark.parametrize("kind", [BatchNetwork, LoopNetwork])
def test_false_errors_in_matrix_products_are_ignored(kind):
    net, X, Y = kind([3, 4, 2], 0), np.ones((2, 3)), np.ones((2, 2))
    expected = net.backprop(X, Y)[1][0]
    net.weights = [W.view(FlagsErrors) for W in net.weights]
    with np.errstate(all="raise"):
        net.feedforward(X)
        assert np.array_equal(net.backprop(X, Y)[1][0], expected)
