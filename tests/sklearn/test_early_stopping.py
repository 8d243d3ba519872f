"""Early stopping where the default score cannot see the model learn."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

from fastnet.functions import Quantile
from fastnet.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "error:the validation")

X = np.random.default_rng(0).normal(size=(9000, 6))
TRAIN, TEST = slice(3000), slice(3000, None)
RARE = X[:, 0] > 2


def fitted(y, kind=MLPClassifier, **settings):
    return kind(hidden_layer_sizes=16, early_stopping=True, **{"random_state": 0} | settings).fit(X[TRAIN], y[TRAIN])


@pytest.mark.parametrize(
    "y",
    [RARE, ~RARE, np.where(RARE, 2, X[:, 1] > 0), np.where(RARE, 6, X.argmax(axis=1)), X[:, :3] > [2, 0, 1.8]],
    ids=["second", "first", "three classes", "seven classes", "multi-label"],
)
def test_a_rare_class_is_learned(y):
    assert recall_score(y[TEST], fitted(y).predict(X[TEST]), average=None).min() > 0.6


def test_many_labels_are_learned_though_few_rows_have_all_right():
    y = np.einsum("ri,io->ro", X, np.random.default_rng(1).normal(size=(6, 60))) > 0
    assert np.mean(fitted(y).predict(X[TEST]) == y[TEST]) > 0.95


def test_a_rare_class_of_noise_still_stops():
    assert fitted(np.arange(len(X)) % 30 == 0, learning_rate_init=0.01).n_iter_ < 150


def test_a_class_that_chance_would_leave_out_is_validated_on():
    y, seen = np.where(np.arange(len(X)) < 10, 2, X[:, 0] > 0), set()
    for seed in range(10):
        fitted(y, random_state=seed, max_iter=1, scoring=lambda model, X, y: seen.add(len(set(y))) or 0.0)
    assert seen == {3}


def test_the_loss_decides_while_a_scorer_has_not_moved():
    flat, by_loss = (fitted(X[:, 0], MLPRegressor, scoring=scoring) for scoring in (lambda *_: 0.25, "loss"))
    assert np.array_equal(flat.predict(X), by_loss.predict(X))


def test_a_quantile_is_not_stopped_as_it_passes_the_mean():
    y = np.random.default_rng(1).normal(3, 1, len(X))
    model = fitted(y, MLPRegressor, loss=Quantile([0.9]))
    assert np.mean(y[TEST] < model.predict(X[TEST])) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (np.full(20, 7.0), {}),
        (np.full(20, 0.1), {"validation_fraction": 0.3}),
        (np.diff(np.arange(21) * 0.1), {"validation_fraction": 0.3}),
        (np.tile([0.0, -300.0], (20, 1)), {}),
        (np.full(20, 7.0), {"solver": "sgd"}),
        (np.full(20, 7.0), {"solver": "lm"}),
        (np.full(20, 7.0), {"solver": "lm", "alpha": 0}),
        (np.full(20, 7.0), {"scoring": "neg_mean_absolute_error"}),
        (np.full(20, 7.0), {"loss": "poisson"}),
        (np.zeros(20), {"loss": "poisson"}),
        (np.full(20, 7.0), {"loss": Quantile([0.1, 0.9])}),
    ],
)
def test_a_constant_target_is_hit_and_training_stops(y, settings):
    model = MLPRegressor(early_stopping=True, random_state=0, **settings).fit(X[:20], y)
    assert model.n_iter_ < 30
    np.testing.assert_allclose(model.predict(X[20:40]) - y[0], 0, atol=0.01)


def test_validation_targets_that_differ_only_by_rounding_are_judged_by_the_loss():
    """Their R² is about -1e30, so the least change in it would pass for a gain."""
    exact, rounded = (
        MLPRegressor(hidden_layer_sizes=8, early_stopping=True, random_state=0, tol=0.01).fit(
            X[:200], X[:200, 0] ** 2, X_val=X[200:210], y_val=y_val
        )
        for y_val in (np.ones(10), np.diff(np.arange(11) * 0.1) * 10)
    )
    assert rounded.n_iter_ == exact.n_iter_ < 200
