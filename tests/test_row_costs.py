"""Users' costs of a whole row. Their kernels are never cached, so these tests are slow."""

import math
import pickle
from functools import cache

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastnet import EarlyStopping, Ensemble, Network, optim
from fastnet.functions import RowCost
from tests.support.child import run
from tests.support.functions import gaussian, gaussian_slope, own_gaussian
from tests.support.inside.calls import in_lanes, planned_for
from tests.support.inside.margins import poisoned_margins
from tests.support.networks import blobs, finite_differences, flat_gradient, parameters, random_data

pytestmark = pytest.mark.slow

X, Y = random_data([5, 3], 150)
y = Y[:, 0]


def network(cost, outputs=2, seed=0, **settings):
    return Network([5, 20, outputs], seed, cost=cost, **{"activation": "tanh", "output": "identity"} | settings)


def squares_slope(a, y, out):
    a -= y  # which must not reach the network's own outputs
    y[:] = 0
    out += a


@cache
def squares():
    """It allocates, and writes into its arguments."""
    return RowCost("squares", lambda a, y: 0.5 * np.sum((a - y) ** 2), squares_slope)


@pytest.mark.parametrize(
    ("outputs", "output", "lanes", "dtype"),
    [
        (3, "softmax", True, np.float32),
        (3, "softmax", False, np.float64),
        (3, "sigmoid", False, np.float64),
        (131, "identity", False, np.float64),  # too wide for the stack
    ],
)
def test_it_trains_like_the_built_in_cost(outputs, output, lanes, dtype):
    def trained(cost):
        net, labels = network(cost, outputs, output=output, dtype=dtype), np.arange(150) % 3
        with in_lanes(lanes), poisoned_margins():
            history = net.fit(X, labels, epochs=2, batch_size=70, sample_weight=y, validation=0.2)
            return [*parameters(net), *history.loss, *history.val_loss, *history.val_accuracy, net.loss(X, labels)]

    assert_allclose(trained(squares()), trained("quadratic"), rtol=200 * np.finfo(dtype).eps, atol=np.finfo(dtype).eps)


@pytest.mark.parametrize("lanes", [False, True])
def test_the_loss_and_gradient_with_fewer_targets_than_outputs(lanes):
    net = network(own_gaussian())
    with in_lanes(lanes), poisoned_margins():
        assert net.loss(X, y) == pytest.approx(np.mean(list(map(gaussian, net.predict(X), y[:, None]))), rel=1e-13)
        gradient = flat_gradient(net, X, y)
    assert_allclose(gradient / len(X), finite_differences(net, lambda: net.loss(X, y)), atol=1e-8)


def test_sparse_rows_pieces_and_threads_agree():
    X, Y = random_data([300, 1], 1500, 0.05)

    def trained(X, threads=1):
        net = Network([300, 100, 2], 0, activation="tanh", output="identity", cost=own_gaussian())
        expected = parameters(net) - 0.1 * flat_gradient(net, X, Y) / len(Y)
        with planned_for(threads):
            net.fit(X, Y, epochs=1, batch_size=len(Y), optimizer=optim.SGD(0.1), scale=False)
        assert_allclose(parameters(net), expected, atol=1e-14)
        return parameters(net)

    assert_array_equal(trained(sparse.csr_matrix(X), 4), trained(X))


def test_it_learns_a_mean_and_a_variance():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (4000, 1))
    net = Network([1, 8, 2], 0, activation="tanh", output="identity", cost=own_gaussian())
    noisy = 2 * x + np.exp(x - 1) * rng.normal(size=x.shape)
    options = {"validation": 0.1, "early_stopping": EarlyStopping(5), "optimizer": optim.Adam(0.01)}
    assert np.isnan(net.fit(1000 * x, noisy, epochs=20, **options).val_accuracy).all()
    net.fit(1000 * x, noisy, epochs=30, optimizer=optim.LBFGS())
    assert_allclose(net.predict([[-500], [500]]), [[-1, -3], [1, -1]], atol=0.2)


def test_the_textbooks_steps_follow_the_gradient():
    net = network(own_gaussian())
    for step in (lambda: net.SGD((X, y), 1, 150, 0.1), lambda: net.update_mini_batch(X, Y[:, :1], 150, 0.1)):
        expected = parameters(net) - 0.1 * flat_gradient(net, X, y) / 150
        step()
        assert_allclose(parameters(net), expected, atol=1e-14)


def loss_of_pickle(text):
    return pickle.loads(bytes.fromhex(text)).loss(X, y)


def test_ensembles_files_and_pickles(tmp_path):
    ensemble, path = Ensemble(network(own_gaussian(), seed=seed) for seed in range(2)), tmp_path / "net.npz"
    ensemble.fit(X, y, folds=True, epochs=2)
    ensemble.save(path)
    net = Ensemble.load(path, functions=[own_gaussian()]).networks[1]
    assert run(loss_of_pickle, pickle.dumps(net).hex()) == ensemble.networks[1].loss(X, y)
    net.save(path)
    assert Network.load(path, functions=[own_gaussian()]).cost is own_gaussian()
    with pytest.raises(ValueError, match=r"its own cost 'own gaussian'.*functions\.RowCost"):
        Network.load(path)


def test_the_regressor_takes_one_whose_widths_agree():
    regressor = pytest.importorskip("fastnet.sklearn").MLPRegressor
    options = {"hidden_layer_sizes": 5, "random_state": 0, "activation": "tanh"}
    own, built_in = (regressor(loss, **options).partial_fit(X, Y) for loss in (squares(), "squared_error"))
    assert_allclose(own.predict(X), built_in.predict(X), atol=1e-13)
    with pytest.raises(ValueError, match="an output for each column of y"):
        regressor(own_gaussian()).fit(X, y)


def test_what_the_targets_may_be():
    with pytest.raises(ValueError, match=r"shape \(150, 1\), got \(150, 3\)"):
        network(own_gaussian()).fit(X, Y, epochs=1)
    with pytest.raises(ValueError, match=r"RowCost\(\.\.\., targets=1\)"):
        network(squares(), 3).fit(X, y, epochs=1)
    with pytest.raises(ValueError, match="Scale y yourself"):
        network(own_gaussian()).fit(X, 1e6 * y, epochs=1)
    with pytest.raises(ValueError, match="targets must be"):
        RowCost("none", gaussian, gaussian_slope, targets=0)
    out_of_reach = network(squares(), 3, output="softmax").fit(X, Y - 5, epochs=1, validation=0.2)
    assert np.isnan(out_of_reach.val_accuracy).all()


def test_a_wrong_slope_is_refused_at_every_door(tmp_path):
    def slope(a, y, out):
        gaussian_slope(a, y, out)
        if y[0] > 0.99:  # as two rows are
            out[1] *= 1.01

    wrong, trained = RowCost("own gaussian", gaussian, slope, targets=1), network(own_gaussian())
    trained.fit(X, y, epochs=1)
    trained.save(tmp_path / "net.npz")
    for net in network(wrong), Network.load(tmp_path / "net.npz", functions=[wrong]):
        before = parameters(net)
        for door in (
            lambda net: net.fit(X, y, epochs=1),
            lambda net: net.SGD((X, y), 1, 10, 0.1),
            lambda net: net.backprop(X, y),
            lambda net: net.update_mini_batch(X, Y[:, :1], 150, 0.1),
        ):
            with pytest.raises(ValueError, match=r"not the derivative of its value in a\[1\]"):
                door(net)
        assert_array_equal(parameters(net), before)


@numba.njit
def spill(out):
    out[len(out) + 10**9] = 1.0


def subtract_in_place(a, y, out):
    out -= np.ones(3)


@pytest.mark.parametrize(
    ("value", "slope", "error", "message"),
    [
        (gaussian, lambda a, y, out: a - y, ValueError, "must write into out"),
        (gaussian, lambda a, y, out: spill(out), ValueError, "slope .* raised IndexError.* length 2, and y 1"),
        (gaussian, subtract_in_place, ValueError, "slope .* raised .*broadcast"),
        (lambda a, y: np.log(a[1]), gaussian_slope, ValueError, "value .* is nan at a="),
        (lambda a, y: a, gaussian_slope, TypeError, "cannot compile the value"),
        (gaussian, gaussian, TypeError, "cannot compile the slope"),
    ],
)
def test_mistakes_are_named(value, slope, error, message):
    with pytest.raises(error, match=message):
        network(RowCost("mistaken", value, slope, targets=1)).fit(X, y, epochs=1)


def test_an_exception_on_a_row_that_the_check_missed(monkeypatch):
    def slope(a, y, out):
        if y[0] == 1.5:
            raise KeyError("no such class")
        out[int(y[0])] = -1 / a[int(y[0])]

    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    net = network(RowCost("picked", lambda a, y: -math.log(a[int(y[0])]), slope, targets=1), 3, output="softmax")
    X, labels = blobs(150)
    net.fit(X, labels, epochs=1)
    before, is_odd = parameters(net), np.arange(150) == 77
    with pytest.raises(ValueError, match=r"slope .* raised KeyError.* y=\[1.5\]"):
        net.fit(X, np.where(is_odd, 1.5, labels), epochs=1)
    with pytest.raises(ValueError, match=r"value .* raised IndexError.* y=\[1e\+09\]"):
        net.loss(X, np.where(is_odd, 1e9, labels))
    assert_array_equal(parameters(net), before)
    assert net.loss(X, labels) == pytest.approx(-np.log(net.predict(X)[np.arange(150), labels]).mean())


def awkward(a, y):
    """y[0] chooses among costs that could fool a check."""
    error = a[0] - y[1]
    if y[0] == 0:  # a narrow domain
        return math.log(a[1]) + error**2 / a[1]
    if y[0] == 1:  # kinks, on which a network of zeros starts
        return abs(error) + max(a[0], a[1])
    if y[0] == 2:  # most digits are lost
        return 1e11 + math.sin(error) + np.clip(a[1], -1, 1)
    return (1e7 + error**3 + np.exp(a[1])) - 1e7  # and here, unseen


def awkward_slope(a, y, out):
    error = a[0] - y[1]
    if y[0] == 0:
        out[0], out[1] = 2 * error / a[1], (1 - error**2 / a[1]) / a[1]
    elif y[0] == 1:
        out[0] = np.sign(error)
        out[np.argmax(a)] += 1
    elif y[0] == 2:
        out[0], out[1] = math.cos(error), abs(a[1]) < 1
    else:
        out[0], out[1] = 3 * error**2, math.exp(a[1])


def test_right_slopes_raise_no_false_alarm():
    cost = RowCost("awkward", awkward, awkward_slope)
    for kind, biases, targets in [(0, [0, 1e-9], y), (0, [1e8, 1], y), (1, 0, 0 * y), (2, 0, y), (3, 0, y)]:
        net = network(cost)
        net.weights[1][:], net.biases[1][:] = 0, biases
        history = net.fit(X, np.column_stack([0 * y + kind, targets]), epochs=1, optimizer=optim.SGD(1e-30))
        assert np.isfinite(history.loss).all()


def test_a_slope_for_softmax_may_assume_that_the_outputs_sum_to_one():
    def slope(a, y, out):
        out[1] = -2 * (a[0] - y[0])

    net = network(RowCost("first", lambda a, y: (a[0] - y[0]) ** 2, slope, targets=1), output="softmax")
    assert_allclose(flat_gradient(net, X, y) / len(X), finite_differences(net, lambda: net.loss(X, y)), atol=1e-8)
