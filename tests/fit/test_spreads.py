"""Spreads that must not be magnified, and scalings that must not be kept."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse

from fastnet import Network, optim

RNG = np.random.default_rng(0)
U = RNG.uniform(-1, 1, (600, 2))
KELVIN = 300 + 20 * U[:, :1]
CHANNELS = np.linspace(0, 1, 30)


def regressor(inputs, outputs=1, **settings):
    return Network([inputs, 8, outputs], 0, activation="tanh", output="identity", **settings)


def scaling(X, y=U[:, :1], **options):
    net = regressor(X.shape[1], y.shape[1])
    net.fit(X, y, epochs=0, **options)
    return net.scaling


NOISE = {
    "time steps": np.diff(np.arange(601) * 0.1),
    "late time steps": np.diff(1e6 + np.arange(601) * 0.1),
    "float32": (U[:, 1].astype(np.float32) + np.float32(7.3)) - U[:, 1].astype(np.float32),
    "zero": (U[:, 1] + 7.3) - U[:, 1] - 7.3,
    "large": 1.1e17 * U[:, 1] / U[:, 1],
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", NOISE)
def test_rounding_is_no_spread(name, form):
    assert np.ptp(NOISE[name]) > 0
    assert scaling(form(np.c_[KELVIN, NOISE[name]])).input_factor[1] * np.ptp(NOISE[name]) < 1e-5
    assert scaling(U, np.c_[KELVIN, NOISE[name]]).output_factor[1] * np.ptp(NOISE[name]) < 1e-5


@pytest.mark.parametrize(
    "column",
    [
        1e-19 * U[:, 1],
        RNG.choice([1e-9, 2.2e-9, 4.7e-9], 600),
        1e-9 * RNG.lognormal(0, 2, 600),
        52.52 + 1e-4 * U[:, 1],
        1.7e9 + RNG.integers(10, size=600),
    ],
    ids=["coulombs", "levels", "skewed", "latitude", "seconds"],
)
def test_small_spreads_that_are_real_are_scaled(column):
    assert scaling(np.c_[U[:, 0], column]).input_factor[1] == pytest.approx(1 / column.std())


@pytest.mark.parametrize(
    "curves",
    [
        np.exp(-(((CHANNELS - 0.5 - 0.1 * U[:, :1]) / 0.06) ** 2)),
        np.exp(-(((CHANNELS - 0.5 - 0.1 * U[:, :1]) / 0.06) ** 2))[:, RNG.permutation(30)][:, 4:],
        np.exp(-(((CHANNELS[::3] - 0.5 - 0.1 * U[:, :1]) / 0.1) ** 2)),
        np.exp(-30 * CHANNELS * (1 + 0.1 * U[:, :1])) * (2 + U[:, 1:]),
    ],
    ids=["peak", "shuffled", "coarse", "decay"],
)
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_the_tails_of_a_curve_are_not_magnified(curves, unit):
    assert scaling(unit * curves, scale=True).input_factor.max() < 1000 / unit


def test_a_constant_output_is_learned_as_finely_as_the_others():
    assert scaling(U, 1e-8 * np.c_[U, np.zeros(600)]).output_factor[2] > 1e8


def test_one_row_is_too_few():
    with pytest.raises(ValueError, match="too few to learn a scaling"):
        regressor(1).fit(KELVIN[:1], KELVIN[:1], epochs=1)


@pytest.mark.parametrize(
    ("at_rest", "side"),
    [
        ((0 * KELVIN, U[:, 0]), "X"),
        ((300 + 0.01 * U[:, 1:], U[:, 0]), "X"),
        ((np.full((600, 1), 3e5), U[:, 0]), "X"),
        ((KELVIN, np.zeros(600)), "y"),
    ],
)
def test_data_that_the_first_calls_scaling_does_not_suit_is_refused(at_rest, side, tmp_path):
    net = regressor(1)
    net.fit(*at_rest, epochs=1)
    net.save(tmp_path / "net.npz")
    with pytest.raises(ValueError, match=f"column 0 of {side} .* scale=False"):
        Network.load(tmp_path / "net.npz").fit(KELVIN, KELVIN if side == "y" else U[:, 0], epochs=1)
    assert len(net.fit(KELVIN, U[:, 0], epochs=1, scale=False)) == 1


def test_so_is_tiny_data_after_a_first_call_of_zeros():
    net = regressor(2)
    net.fit(0 * U, 0 * U[:, 0], epochs=1)
    with pytest.raises(ValueError, match="another scale"):
        net.fit(1e-6 * U, U[:, 0], epochs=1)


def test_a_first_epoch_that_fails_changes_nothing():
    net, twin = (Network([1, 4, 1], 0) for _ in range(2))
    with pytest.raises(ValueError, match="schedule"):
        net.fit(KELVIN, U[:, 0] > 0, epochs=1, schedule=lambda *_: np.nan)
    assert net.scaling is None
    assert_equal(net.weights, twin.weights)


def test_huber_learns_targets_of_any_size():
    Y, net = U * [1e2, 1e9], regressor(2, 2, cost="huber")
    net.fit(U, Y, epochs=60, optimizer=optim.SGD(0.01, 0.9))
    assert_allclose(net.predict(U) / [1e2, 1e9], U, atol=0.2)


def test_a_narrow_table_may_leave_the_range_of_pixels():
    net = regressor(20)
    net.fit(RNG.random((600, 20)), U[:, 0], epochs=1)
    assert net.predict(np.full(20, 7.0)).shape == (1,)
