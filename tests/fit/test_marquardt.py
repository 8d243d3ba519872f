"""`fit` with `optim.LevenbergMarquardt`."""

import pickle
import signal
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import EarlyStopping, Ensemble, Network, functions, optim
from tests.support.inside.calls import around_calls
from tests.support.networks import finite_differences, flat_gradient, parameters, random_data

LM = optim.LevenbergMarquardt()
X, X_TEST = np.random.default_rng(0).uniform(-1, 1, (2, 300, 2))
FEW_AND_MANY = [20, 300]  # rows: fewer residuals than `small` has parameters, and more


def waves(X):
    a, b = X.T
    return (np.sin(3 * a) * np.cos(2 * b) + a * b**2)[:, None]


Y = waves(X)


def small(sizes=(2, 8, 8, 1), **settings):
    return Network(sizes, 0, **{"activation": "tanh", "output": "identity", **settings})


def solved(net, X=X, y=Y, epochs=6, optimizer=LM, **options):
    net.fit(X, y, epochs=epochs, optimizer=optimizer, **options)
    return parameters(net)


def error(net, X=X_TEST, truth=waves):
    return np.sqrt(np.mean((net.predict(X) - truth(X)) ** 2)) / truth(X).std()


@pytest.mark.parametrize(("dtype", "most"), [(np.float64, 1e-4), (np.float32, 2e-4)])
def test_a_fresh_network_reaches_four_digits(dtype, most):
    net = small(dtype=dtype)
    history = net.fit(X, Y, epochs=100, optimizer=LM)
    assert error(net, X) < most
    assert error(net) < 10 * most
    assert (np.diff(history.loss).max() < 0, net.weights[0].dtype) == (True, dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 1e-4)])
@pytest.mark.parametrize(("rows", "density", "decay"), [(15, 1.0, 0.1), (1100, 0.1, 0.1), (50, 1.0, 0.0)])
def test_it_ends_at_weighted_ridge_regression(dtype, tolerance, rows, density, decay):
    net, weights = Network([20, 2], 0, output="identity", dtype=dtype), np.arange(rows) % 4
    X, Y = random_data(net.sizes, rows, density)
    history = net.fit(X, Y, epochs=99, optimizer=optim.LevenbergMarquardt(decay), sample_weight=weights)
    ones = np.c_[np.ones(rows), X]
    weighted = ones.T * weights / weights.sum()
    exact = np.linalg.solve(weighted @ ones + np.diag([0] + [decay] * 20), weighted @ Y)
    assert_allclose(parameters(net), exact.ravel(), rtol=0, atol=tolerance)
    assert len(history) < 20


@pytest.mark.parametrize("output", ["identity", "sigmoid", "softmax"])
@pytest.mark.parametrize(
    ("rows", "sizes"), [(6, [4, 5, 4, 3]), (600, [4, 5, 4, 2]), (300, [4, 10, 9, 12]), (40, [4, 5, 3, 30])]
)
def test_a_short_step_is_the_damped_gauss_newton_step(output, rows, sizes):
    """With targets this near, the network is as good as linear. Each shape forms its equations in another way."""
    net = small(sizes, output=output, cost="quadratic")
    X, noise = random_data(net.sizes, rows)
    Y, start = net.predict(X) + 1e-6 * (noise - noise.mean(axis=1, keepdims=True)), parameters(net)
    J = finite_differences(net, lambda: net.predict(X).ravel()).T / np.sqrt(rows)
    damped = J.T @ J + 0.1 * np.mean(np.diag(J.T @ J)) * np.eye(len(start))
    expected = np.linalg.solve(damped, -flat_gradient(net, X, Y) / rows)
    step = solved(net, X, Y, 1, optim.LevenbergMarquardt(1e-30)) - start
    assert_allclose(step, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("rows", FEW_AND_MANY)
@pytest.mark.slow
def test_a_given_decay_ends_where_its_gradient_cancels_the_costs(rows):
    net = small([2, 8, 1])
    solved(net, X[:rows], Y[:rows], 500, optim.LevenbergMarquardt(0.003))
    decayed = np.concatenate([np.zeros(9), *(0.003 * W.ravel() for W in net.weights)])
    assert_allclose(flat_gradient(net, X[:rows], Y[:rows]) / rows, -decayed, rtol=0, atol=1e-7)


def test_weights_count_like_repeated_rows_whichever_form_is_solved():
    counts = np.arange(90) % 4
    rows, noisy = np.repeat(np.arange(90), counts), Y + np.cos(np.arange(300) ** 2)[:, None] / 10
    assert len(counts) < len(parameters(small())) < len(rows)
    weighted = solved(small(), X[:90], noisy[:90], sample_weight=counts)
    assert_allclose(weighted, solved(small(), X[rows], noisy[rows]), rtol=0, atol=1e-8)


def test_labels_count_as_one_hot_rows():
    labels = np.arange(300) % 3
    by_label, by_row = (solved(small([2, 4, 3], output="sigmoid"), X, y) for y in (labels, np.eye(3)[labels]))
    assert_array_equal(by_label, by_row)


@pytest.mark.parametrize("rows", [100, 300])
@pytest.mark.slow
def test_noise_is_fitted_no_more_than_adam_fits_it(rows):
    noisy = Y[:rows] + 0.1 * np.random.default_rng(1).standard_normal((rows, 1))
    net, by_adam, unguarded = small(), small(), small()
    history = net.fit(X[:rows], noisy, epochs=100, optimizer=LM)
    by_adam.fit(X[:rows], noisy, epochs=1000, optimizer=optim.Adam(0.01))
    solved(unguarded, X[:rows], noisy, 100, optim.LevenbergMarquardt(1e-30))
    assert error(net) < min(1.2 * error(by_adam), 0.7 * error(unguarded))
    assert np.diff(history.loss).max() < 0


@pytest.mark.slow
def test_fine_detail_is_not_taken_for_noise():
    net, line = small([1, 8, 8, 1]), X[:, :1]
    solved(net, line, np.sin(20 * line), 150)
    assert error(net, line, lambda X: np.sin(20 * X)) < 0.01


@pytest.mark.parametrize("bits", [2, 5])
def test_parity_is_not_taken_for_noise(bits):
    corners = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    net, parity = Network([bits, 2 * bits, 1], 0), corners.sum(axis=1) % 2
    solved(net, corners, parity, 100)
    assert net.loss(corners, parity) < 1e-9


@pytest.mark.parametrize("rows", [1, *FEW_AND_MANY])
def test_singular_systems_are_ordinary(rows):
    """Two columns are equal and one is zero, half the units are dead, and the target is constant."""
    net = small([3, 8, 8, 1], activation="relu")
    net.biases[0][:4] = -99
    inputs = X[:rows, :1] * [1, 1, 0]
    assert len(net.fit(inputs, np.full((rows, 1), 0.5), epochs=500, optimizer=LM)) < 500
    assert_allclose(net.predict(inputs), 0.5, rtol=0, atol=1e-6)


def test_a_network_with_no_slope_stays_as_it_is():
    net = small(output="sigmoid")
    net.biases[-1][:] = 99
    start = parameters(net)
    assert_array_equal(solved(net, y=np.zeros((300, 1))), start)


def test_it_comes_back_from_a_step_that_overflows():
    net = Network([1, 1], output="exp", cost="quadratic")
    net.weights, net.biases = [np.zeros((1, 1))], [np.full(1, -9.0)]
    solved(net, np.ones((4, 1)), [3.0, 4, 5, 8], 99)
    assert net.predict([1.0]) == pytest.approx(5)


def test_an_overflow_at_the_start_is_an_error():
    net = small([2, 1])
    net.weights[0][:] = 1e200
    with pytest.raises(FloatingPointError, match="overflowed"):
        solved(net)


@pytest.mark.parametrize("rows", [30, 400])
def test_sparse_input_in_its_own_units(rows):
    X, Y = random_data([60, 2], rows, 0.05)
    X = np.c_[2000 + np.arange(rows) % 7, 500 * X]
    dense, sparse = (solved(small([61, 4, 2]), form(X), Y, 3) for form in (np.asarray, scipy.sparse.csr_matrix))
    assert_allclose(sparse, dense, rtol=0, atol=1e-9)


def test_a_scaling_is_the_same_as_scaled_data():
    net = small()
    in_units = solved(net, 1000 * X + 5000, 300 * Y)
    shift, factor, output_shift, output_factor = net.scaling.vectors
    scaled = (1000 * X + 5000 - shift) * factor, (300 * Y - output_shift) * output_factor
    assert_allclose(in_units, solved(small(), *scaled), rtol=0, atol=1e-9)


def test_the_history_describes_each_iterations_weights():
    net, held_out, seen = small(), (X_TEST, waves(X_TEST)), []

    def measure(net, _):
        seen.append((net.loss(X, Y), net.loss(*held_out)))

    history = net.fit(X, Y, epochs=6, optimizer=LM, validation=held_out, callbacks=[measure])
    assert_allclose(np.c_[history.loss, history.val_loss], seen, rtol=1e-10)
    assert_array_equal(parameters(net), solved(small()))


def test_held_out_rows_are_not_trained_on():
    def moves(row):
        changed = X[:10].copy()
        changed[row] += 1
        return (solved(small(), changed, Y[:10], 1, validation=0.3) != unchanged).any()

    unchanged = solved(small(), X[:10], Y[:10], 1, validation=0.3)
    assert sum(map(moves, range(10))) == 7


def test_early_stopping_goes_back_to_the_best_iteration():
    net, held_out = small(), (X_TEST, waves(X_TEST) / 2)
    history = net.fit(X, Y, epochs=99, optimizer=LM, validation=held_out, early_stopping=EarlyStopping(3))
    assert len(history) == np.argmin(history.val_loss) + 4
    assert net.loss(*held_out) == pytest.approx(min(history.val_loss), rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rows", FEW_AND_MANY)
def test_it_resumes_bit_for_bit(dtype, rows, tmp_path):
    net, data = small(dtype=dtype), (X[:rows], Y[:rows])
    solved(net, *data, 3)
    net.save(tmp_path / "net.npz")
    whole = solved(small(dtype=dtype), *data, 9)
    for resumed in Network.load(tmp_path / "net.npz"), pickle.loads(pickle.dumps(net)), net:
        assert_array_equal(solved(resumed, *data, 6, optimizer=None), whole)


def test_the_search_goes_on_from_a_callbacks_edit():
    def prune(net, history):
        if len(history) == 2:
            net.weights[0][0] = 0

    in_calls = small()
    solved(in_calls, epochs=2)
    in_calls.weights[0][0] = 0
    assert_array_equal(solved(small(), epochs=5, callbacks=[prune]), solved(in_calls, epochs=3))


def test_ctrl_c_leaves_the_last_iteration():
    net = small()

    def interrupt(call, _):
        call()
        if len(net.history) == 3:
            signal.default_int_handler(signal.SIGINT, None)

    with around_calls("train", interrupt), pytest.raises(KeyboardInterrupt):
        solved(net)
    assert_array_equal(solved(net, epochs=3), solved(small()))


@pytest.mark.slow
def test_threads_change_no_bit():
    many = np.random.default_rng(3).uniform(-1, 1, (3500, 2))
    alone = solved(small([2, 24, 24, 1], threads=1), many, waves(many), 2)
    with threadpoolctl.threadpool_limits(2, "blas"):
        assert_array_equal(solved(small([2, 24, 24, 1]), many, waves(many), 2), alone)


def test_an_ensembles_members_train_as_they_would_alone():
    ensemble = Ensemble([small(), small([2, 5, 1])])
    ensemble.fit(X, Y, epochs=6, optimizer=LM)
    for member, alone in zip(ensemble.networks, [small(), small([2, 5, 1])], strict=True):
        assert_array_equal(parameters(member), solved(alone))


@pytest.mark.slow
def test_memory_does_not_hold_the_jacobian():
    def peak(rows):
        many = np.random.default_rng(3).uniform(-1, 1, (rows, 2))
        net, targets = small(threads=1), waves(many)
        tracemalloc.start()
        try:
            solved(net, many, targets, 1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    solved(small(), epochs=1)
    assert (peak(40_000) - peak(10_000)) / 30_000 < 8 * 20  # a row of the Jacobian has 105 numbers


@pytest.mark.slow
def test_a_large_network_on_few_rows_passes_through_them():
    net = small([2, 100, 100, 1])
    solved(net, X[:20], Y[:20], 99)
    assert error(net, X[:20]) < 1e-9


@pytest.mark.slow
def test_a_users_activation_trains_like_the_built_in_one():
    own = functions.Activation("own_tanh", lambda z: np.tanh(z), lambda z: 1 - np.tanh(z) ** 2)
    assert_allclose(solved(small(activation=own, init="glorot")), solved(small()), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"cost": "huber"}, {}, r"needs the quadratic cost, got 'huber'.*optim\.LBFGS"),
        ({"sizes": [2, 100, 100, 1]}, {}, r"too large.*got 10,501 and 9,000.*optim\.Adam"),
        ({}, {"batch_size": 10}, "LevenbergMarquardt takes no batch_size"),
        ({}, {"dropout": 0.1}, "LevenbergMarquardt takes no dropout"),
    ],
)
def test_what_it_cannot_do_is_refused_at_once(settings, options, message):
    net = small(**settings)
    with pytest.raises(ValueError, match=message):
        solved(net, np.tile(X, (30, 1)), np.tile(Y, (30, 1)), **options)
    assert_array_equal(parameters(net), parameters(small(**settings)))


def test_a_negative_decay_is_refused():
    with pytest.raises(ValueError, match="weight_decay"):
        optim.LevenbergMarquardt(-1)


def ridge_and_ramp(X):
    return np.cos(2 * X[:, :1]) - X[:, 1:]


@pytest.mark.parametrize("rows", FEW_AND_MANY)
@pytest.mark.parametrize("matrix", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("activation", "bias"), [("relu", -9), ("relu", 9), ("leaky_relu", -9), ("leaky_relu", 9)])
def test_rectifiers_whose_kinks_miss_the_rows_are_revived(activation, bias, matrix, rows):
    net, inputs = small((2, 8, 1), activation=activation), X[:rows]
    net.biases[0][:] = bias
    solved(net, matrix(inputs), ridge_and_ramp(inputs), epochs=20, scale=False)
    assert error(net, inputs, ridge_and_ramp) < 0.1
    assert (np.diff(net.history.loss) < 0).all()


def test_a_dead_second_layer_is_revived():
    net = small(activation="relu")
    net.biases[1][:] = -99
    solved(net, y=ridge_and_ramp(X), epochs=20)
    assert error(net, truth=ridge_and_ramp) < 0.1


def test_reviving_resumes_bit_for_bit_and_ignores_rows_without_weight():
    whole, halves, padded = (small((2, 8, 1), activation="relu") for _ in range(3))
    for net in (whole, halves, padded):
        net.biases[0][:4] = -9
    solved(halves, epochs=2, scale=False)
    assert_array_equal(solved(halves, epochs=2, scale=False), solved(whole, epochs=4, scale=False))
    far = {"X": np.vstack([X, 99 * X]), "y": np.vstack([Y, Y]), "sample_weight": np.repeat([1, 0], 300)}
    assert_allclose(solved(padded, epochs=4, scale=False, **far), parameters(whole), atol=1e-6)
