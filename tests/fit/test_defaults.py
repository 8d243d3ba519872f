"""The shortest program, and `score`."""

import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn.datasets import load_diabetes, load_digits
from sklearn.metrics import r2_score

from fastnet import EarlyStopping, Ensemble, Network, optim

ANGLES = np.linspace(-np.pi, np.pi, 500)[:, None]
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


@pytest.mark.parametrize("activation", ["sigmoid", "relu", "tanh"])
def test_digits_need_no_options(activation):
    X, y = load_digits(return_X_y=True)
    net = Network([64, 50, 10], 0, activation=activation)
    net.fit(X[::2], y[::2])
    assert net.score(X[1::2], y[1::2]) == np.mean(net.classify(X[1::2]) == y[1::2]) > 0.93


def test_it_crosses_a_plateau_and_stops_before_the_limit():
    wave, xor = Network([1, 30, 1], 0, output="identity"), Network([2, 8, 1], 0)
    assert len(wave.fit(ANGLES, np.sin(ANGLES))) < 25_000
    assert len(xor.fit(*XOR)) < 100_000
    assert wave.score(ANGLES, np.sin(ANGLES)) > 0.99
    assert xor.score(*XOR) == 1


def test_rectifiers_wait_out_the_plateau_of_a_wave():
    net = Network([1, 64, 1], 1, activation="relu", output="identity")
    net.fit(ANGLES, np.sin(3 * ANGLES))
    assert net.score(ANGLES, np.sin(3 * ANGLES)) > 0.8


def test_it_stops_before_it_has_learned_a_small_tables_noise():
    X, y = load_diabetes(return_X_y=True)
    for seed in range(3):
        net = Network([10, 100, 1], seed, activation="relu", output="identity")
        net.fit(X[:330], y[:330])
        assert net.score(X[330:], y[330:]) > 0.45


@pytest.mark.parametrize(("activation", "low", "high"), [("sigmoid", 0, 1), ("relu", 4, 5), ("tanh", 0, 0.1)])
def test_inputs_that_are_off_centre_or_close_together(activation, low, high):
    U = np.random.default_rng(0).random((300, 2))
    X, y = low + (high - low) * U, np.sin(3 * U[:, 0]) + U[:, 1]
    net = Network([2, 16, 1], 0, activation=activation, output="identity")
    net.fit(X, y)
    assert net.score(X, y) > 0.98


def test_where_it_stops_does_not_depend_on_callbacks():
    plain, watched = (Network([1, 8, 1], 0, activation="tanh", output="identity") for _ in range(2))
    plain.fit(ANGLES, np.sin(ANGLES))
    watched.fit(ANGLES, np.sin(ANGLES), callbacks=[lambda *_: None])
    assert_equal(plain.weights, watched.weights)


def test_early_stopping_or_a_solver_ends_the_run_instead():
    net = Network([2, 8, 1], 0)
    assert len(net.fit(*XOR, early_stopping=EarlyStopping(3, "loss", min_delta=1))) == 4
    assert len(net.fit(*XOR, optimizer=optim.LBFGS())) <= 1000


def test_fit_scales_the_textbooks_weights_unless_they_were_asked_for(tmp_path):
    def fitted(net):
        net.fit(*XOR, epochs=2)
        return net.weights

    Network([2, 8, 1], 0).save(tmp_path / "fresh.npz")
    scaled, normal = (fitted(Network([2, 8, 1], 0, init=init)) for init in ("scaled", "standard_normal"))
    assert_equal(fitted(Network.load(tmp_path / "fresh.npz")), scaled)
    edited = Network([2, 8, 1], 0)
    edited.biases[0][0] += 1e-9
    assert np.allclose(fitted(edited)[1], normal[1])
    assert not np.allclose(scaled[1], normal[1])


@pytest.mark.parametrize("make", [lambda net: net, lambda net: Ensemble([net])])
def test_a_regressions_score_is_scikit_learns(make):
    model, Y = make(Network([1, 4, 3], 0, output="identity")), np.c_[ANGLES, ANGLES**2, 0 * ANGLES]
    assert model.score(ANGLES, Y) == pytest.approx(r2_score(Y, model.predict(ANGLES)))


@pytest.mark.parametrize(
    ("outputs", "settings"), [(1, {}), (1, {"cost": "cross_entropy"}), (3, {}), (3, {"output": "softmax"})]
)
@pytest.mark.parametrize("y", [100 * ANGLES, np.rint(100 * ANGLES)], ids=["fractions", "whole"])
def test_regression_targets_for_a_classifier(outputs, settings, y):
    with pytest.raises(ValueError, match="output='identity'"):
        Network([1, outputs], 0, **settings).fit(ANGLES, y)


@pytest.mark.parametrize("cost", ["huber", "absolute"])
def test_outliers_do_not_set_the_units_of_a_robust_cost(cost):
    net, y = Network([1, 16, 1], 0, activation="tanh", output="identity", cost=cost), np.sin(ANGLES)
    net.fit(ANGLES, np.where(np.arange(500)[:, None] % 50, y, 1e5))
    assert net.score(ANGLES, y) > 0.98


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (0, 0.5), (1, 2), (300, -100)])
def test_a_rare_flag_is_not_magnified_however_it_is_coded(usual, rare):
    net = Network([2, 4, 1], 0, output="identity")
    net.fit(np.c_[100 * ANGLES, np.where(np.arange(500), usual, rare)], ANGLES, epochs=1)
    assert net.scaling.input_factor[1] == 1 / abs(rare - usual)
