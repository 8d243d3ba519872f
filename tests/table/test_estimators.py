"""What the estimators learn, and their conformance to scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastnet.table import TableClassifier, TableRegressor
from tests.support.inside.tables import change_recipe, features
from tests.support.tables import houses, zigzag

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "repeating a row changes the folds and the batches that are drawn"
}


@pytest.mark.slow
@parametrize_with_checks(
    [TableClassifier(n_jobs=1), TableRegressor(n_jobs=1)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_they_learn_and_the_out_of_fold_score_foretells_it(regressor, classifier):
    X, y = houses(500, seed=1)
    for estimator, truth in (regressor, y), (classifier, np.where(y > 1200, "dear", "cheap")):
        assert estimator.score(X, truth) > 0.8
        assert estimator.oof_score_ == pytest.approx(estimator.score(X, truth), abs=0.1)


def test_the_out_of_fold_score_is_not_the_training_score():
    rng = np.random.default_rng(0)
    X, y = rng.integers(5, size=(100, 30)), rng.normal(size=100)
    estimator = TableRegressor(random_state=0, n_jobs=1).fit(X, y)
    assert estimator.oof_score_ < 0.1 < estimator.score(X, y)


def test_a_seed_gives_one_model_on_any_threads(briefly):
    X, y = houses(20)
    one, two, other = (
        TableRegressor(random_state=s, n_jobs=n).fit(X, y).predict(X) for s, n in [(0, 1), (0, 2), (1, 1)]
    )
    assert_array_equal(one, two)
    assert (one != other).any()


def test_weights_settle_a_disagreement():
    X, y = np.arange(80)[:, None] % 2, np.arange(80) // 40
    for heavy in 0, 1:
        estimator = TableClassifier(random_state=0, n_jobs=1).fit(X, y, np.where(y == heavy, 20, 1))
        assert (estimator.predict_proba(X)[:, heavy] > 0.75).all()
        assert estimator.oof_score_ == pytest.approx(20 / 21)


def test_rows_of_weight_zero_are_left_out(briefly):
    X, y = houses(40)
    weights = np.arange(40) % 3 > 0
    weighted = TableRegressor(random_state=0).fit(X, y, weights)
    assert_array_equal(weighted.predict(X), TableRegressor(random_state=0).fit(X[weights], y[weights]).predict(X))


def test_twenty_rows_and_a_class_with_one():
    X, y = np.arange(20.0)[:, None], ["low"] * 10 + ["high"] * 9 + ["top"]
    estimator = TableClassifier(random_state=0, n_jobs=1).fit(X, y)
    assert list(estimator.classes_) == ["high", "low", "top"]
    assert list(estimator.predict([[2], [15]])) == ["low", "high"]


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_a_target_that_zigzags_along_a_number_is_learned(briefly, kind):
    X, y = zigzag()
    assert kind(random_state=0, n_jobs=1).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("rows", [1000, 6000])
def test_dense_and_sparse_features_are_both_learned_from(monkeypatch, rows):
    change_recipe(monkeypatch, epochs=4, networks=2)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["idle", "first", "second"])
    X["shop"] = pd.Categorical(rng.integers(rows // 8, size=rows))
    estimator = TableRegressor(random_state=0, n_jobs=1).fit(X, y := X["first"] + X["second"])
    assert sparse.issparse(features(estimator, X)) == (rows == 6000)
    assert estimator.score(X, y) > 0.8


def test_a_constant_target_is_predicted_exactly(briefly):
    X, _ = houses(20)
    assert_array_equal(TableRegressor().fit(X, [7.5] * 20).predict_interval(X), 7.5)


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (TableClassifier, ["a", np.nan, "b"], "y has .* in row 1, but every row needs a class"),
        (TableClassifier, ["a", "b", 3], "y has '3' in row 2, but other classes are text"),
        (TableClassifier, ["a", "a", "a"], "one class: a"),
        (TableRegressor, pd.Series([1, 2, None], name="price"), "the target 'price' has nan in row 2"),
        (TableRegressor, ["1", "ask", "3"], "y has 'ask' in row 1"),
        (TableRegressor, [1, 2], "each of X's 3 rows, got 2"),
    ],
)
def test_bad_targets(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit([[1], [2], [3]], y)


def test_a_failed_fit_keeps_the_model(briefly):
    X, y = houses(20)
    estimator = TableRegressor().fit(X, y)
    before = estimator.predict(X)
    with pytest.raises(ValueError, match="no column"):
        estimator.fit(X[["country"]], 2 * y)
    assert_array_equal(estimator.predict(X), before)


def test_intervals_follow_noise_that_the_prediction_does_not_show(monkeypatch):
    change_recipe(monkeypatch, epochs=4)
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=8000), rng.integers(2, size=8000)])
    y = 3 * X[:, 0] + rng.normal(size=8000) * (1 + 3 * X[:, 1])
    estimator = TableRegressor(random_state=0, n_jobs=1).fit(X[:4000], y[:4000])
    X, y, is_noisy = X[4000:], y[4000:], X[4000:, 1] == 1
    for coverage in 0.5, 0.9:
        low, high = estimator.predict_interval(X, coverage).T
        for rows in is_noisy, ~is_noisy:
            assert ((low <= y) & (y <= high))[rows].mean() == pytest.approx(coverage, abs=0.06)
        assert (high - low)[is_noisy].mean() > 2.5 * (high - low)[~is_noisy].mean()


def test_intervals_cover_in_each_band_when_errors_change_shape(monkeypatch):
    change_recipe(monkeypatch, epochs=4)
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 8000)
    y = 30 * x + np.where(x < 0, rng.choice([-2, 2], 8000) + rng.uniform(-1, 1, 8000), rng.laplace(size=8000) * 3)
    low, high = TableRegressor(random_state=0).fit(x[:4000, None], y[:4000]).predict_interval(x[4000:, None]).T
    for rows in x[4000:] < 0, x[4000:] > 0:
        assert ((low <= y[4000:]) & (y[4000:] <= high))[rows].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(("coverage", "message"), [(90, "between 0 and 1"), (0.999, "at most 350/351")])
def test_coverage_out_of_reach(regressor, coverage, message):
    with pytest.raises(ValueError, match=message):
        regressor.predict_interval(houses(3)[0], coverage)
