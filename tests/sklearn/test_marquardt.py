"""`solver="lm"`."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastnet.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, X_TEST = np.random.default_rng(0).uniform(-1, 1, (2, 200, 2))
y, y_test = (np.sin(2 * rows[:, 0]) * rows[:, 1] for rows in (X, X_TEST))
NOISE = 0.1 * np.random.default_rng(1).standard_normal(200)


def regressor(**settings):
    usual = {"hidden_layer_sizes": (8, 8), "activation": "tanh", "solver": "lm", "random_state": 0}
    return MLPRegressor(**usual | settings)


@pytest.mark.slow
@parametrize_with_checks([MLPRegressor(hidden_layer_sizes=5, solver="lm", max_iter=20)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_tol_does_not_stop_a_loss_that_is_still_falling():
    with pytest.warns(ConvergenceWarning, match=r"Levenberg-Marquardt: Maximum iterations \(60\)"):
        model = regressor(alpha=0, max_iter=60).fit(X, y)
    assert model.score(X_TEST, y_test) > 1 - 1e-7
    assert (model.n_iter_, len(model.loss_curve_)) == (60, 60)
    assert model.loss_ == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2, rel=1e-6)


@pytest.mark.filterwarnings("error")
def test_alpha_is_ridges():
    weights, Y = np.arange(200) % 3, np.c_[y, NOISE + X[:, 0]]
    model = regressor(hidden_layer_sizes=(), alpha=7.0, batch_size=999).fit(X, Y, weights)
    np.testing.assert_allclose(model.predict(X), Ridge(7.0).fit(X, Y, weights).predict(X), rtol=0, atol=1e-8)


def test_the_default_alpha_does_not_let_it_fit_noise():
    assert np.std(regressor().fit(X, y + NOISE).predict(X_TEST) - y_test) < 0.5 * NOISE.std()


def test_early_stopping_keeps_the_best_iteration():
    model = regressor(early_stopping=True, n_iter_no_change=2).fit(X, y, X_val=X_TEST, y_val=y_test / 2)
    assert model.n_iter_ < 20
    assert model.score(X_TEST, y_test / 2) == pytest.approx(max(model.validation_scores_))


def test_a_warm_start_goes_on_exactly():
    in_two = regressor(max_iter=3, warm_start=True).fit(X, y).fit(X, y)
    np.testing.assert_array_equal(in_two.predict(X), regressor(max_iter=6).fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MLPClassifier(solver="lm"), "for regression with squared error, got a classifier. Use 'lbfgs'"),
        (regressor(loss="huber"), "got loss='huber'"),
        (regressor(dropout=0.1), "dropout must be 0"),
    ],
)
def test_what_it_cannot_do_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y > 0)
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
def test_no_seed_leaves_rectifiers_at_a_constant_or_a_plane(activation):
    rows = (X + 1) / 2
    arch = np.sin(3 * rows[:, 1]) - rows[:, 0]
    models = (regressor(hidden_layer_sizes=6, activation=activation, random_state=seed) for seed in range(12))
    assert min(model.fit(rows, arch).score(rows, arch) for model in models) > 0.9


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(("centre", "spread"), [(10, 0.5), ([2000, 290], [15, 20]), (0, [0.01, 1000])])
def test_inputs_may_have_any_centre_and_spread(activation, centre, spread):
    rows, test_rows = (np.add(centre, each * spread) for each in (X, X_TEST))
    for seed in range(3):
        model = regressor(activation=activation, max_iter=30, random_state=seed).fit(rows, y)
        assert model.score(test_rows, y_test) > 0.95
    assert model.network_.scaling is None  # so `coefs_` are in the data's units


def test_a_warm_start_goes_on_from_uncentred_inputs():
    in_two = regressor(max_iter=3, warm_start=True).fit(X + 10, y).fit(X + 10, y)
    np.testing.assert_allclose(in_two.predict(X + 10), regressor(max_iter=6).fit(X + 10, y).predict(X + 10), atol=1e-9)


def test_early_stopping_scores_uncentred_inputs():
    model = regressor(early_stopping=True, max_iter=20).fit(X + 10, y, X_val=X_TEST + 10, y_val=y_test)
    assert model.score(X_TEST + 10, y_test) == pytest.approx(max(model.validation_scores_))
