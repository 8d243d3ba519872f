"""Answers and intervals beyond the training range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet.table import TableRegressor
from tests.support.c import run_table
from tests.support.tables import covered
from tests.table.test_files import run


def fit(X, y, **settings):
    return TableRegressor(random_state=0, n_jobs=1, cv=3, **settings).fit(X, y)


def costs(rows, seed):
    """Three skewed amounts, and a little noise."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.lognormal(0, 1.2, (rows, 3)), columns=["a", "b", "c"]), rng.normal(0, 0.2, rows)


@pytest.fixture(scope="module")
def total():
    X, noise = costs(300, 0)
    return fit(X, X.sum(axis=1) + noise)


FAR = pd.DataFrame({"a": [1, 500, 1, np.nan], "b": [1.0, 1, 2000, 1], "c": 1.0})


def test_a_sum_of_skewed_columns_is_followed_far_out(total):
    X, noise = costs(3000, 1)
    assert total.score(X, X.sum(axis=1) + noise) > 0.99
    assert total.predict(FAR)[1:3] == pytest.approx([502, 2002], rel=0.03)


def test_files_onnx_and_explanations_follow_it_too(total, tmp_path):
    total.save(tmp_path / "model")
    assert_array_equal(TableRegressor.load(tmp_path / "model").predict_interval(FAR), total.predict_interval(FAR))
    inputs = {name: FAR[name].to_numpy() for name in FAR}
    assert_allclose(run(total, inputs, tmp_path)["prediction"], total.predict(FAR), rtol=1e-4)
    assert np.asarray(total.explain(FAR))[2, 1] == pytest.approx(2000, rel=0.03)


@pytest.mark.slow
def test_c_follows_it_too(total, tmp_path):
    _, outputs = run_table(tmp_path, total, {name: list(FAR[name]) for name in FAR})
    assert_allclose(outputs[:, 0], total.predict(FAR), rtol=1e-4)


def test_a_line_beside_a_curve():
    (X, noise), (new, _) = costs(400, 0), costs(3000, 1)
    assert fit(X, X.a + 4 * np.sin(np.log(X.b)) + noise).score(new, new.a + 4 * np.sin(np.log(new.b))) > 0.97


def test_a_logarithm_gets_no_line():
    X, noise = costs(300, 0)
    assert fit(X, np.log(X.a) + noise).predict(FAR)[1] < np.log(500) + 1


@pytest.mark.parametrize(("loss", "used"), [("auto", "squared"), ("poisson", "poisson")])
def test_counts_in_proportion_to_a_size_get_a_line_unless_a_loss_was_asked_for(loss, used):
    X, _ = costs(300, 0)
    model = fit(X, np.random.default_rng(1).poisson(3 * X.a), loss=loss)
    assert model.loss_ == used
    assert (model.predict(FAR)[1] == pytest.approx(1500, rel=0.1)) == (loss == "auto")


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("shape", [np.positive, np.square, np.log])
def test_intervals_cover_beyond_the_range_and_are_no_wider_than_needed_within_it(shape, side):
    rng = np.random.default_rng(0)
    x = np.linspace(1, 10, 480)
    X, y = pd.DataFrame({"x": side * x, "idle": rng.normal(size=480)}), shape(x) * rng.normal(1, 0.02, 480)
    model = fit(X[:400], y[:400])
    assert covered(model, X[400:], y[400:]) > 0.85
    assert np.ptp(model.predict_interval(X[20:380]), axis=1).mean() < 0.3 * y.std()


@pytest.mark.parametrize(("as_dates", "seed"), [(False, 0), (False, 3), (False, 5), (True, 0), (True, 5)])
def test_a_trend_goes_on_in_years_to_come(as_dates, seed):
    months = pd.date_range("2001-01-01", periods=300, freq="MS")
    X = pd.DataFrame({"when": months if as_dates else months.year})
    y = np.arange(300) / 6 + np.random.default_rng(seed).normal(size=300)
    model = TableRegressor(random_state=seed, n_jobs=1).fit(X[:240], y[:240])
    assert abs(model.predict(X[240:]) - y[240:]).mean() < 1.5
    assert covered(model, X[240:], y[240:]) > 0.85


def test_the_farthest_numbers_get_finite_intervals(total):
    assert np.isfinite(total.predict_interval(FAR.assign(a=1e300, b=-1e300))).all()
