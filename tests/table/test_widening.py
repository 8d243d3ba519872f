"""Intervals where the model knows less."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastnet.table import TableRegressor
from tests.support.tables import covered


def widths(model, X):
    return np.ptp(model.predict_interval(X), axis=1)


def sales(rows, seed):
    """`a` and `b` are alike, so that gaps in both cost more than the two apart."""
    rng = np.random.default_rng(seed)
    a, towns = rng.normal(size=rows), rng.integers(12, size=rows)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.5, rows), "idle": rng.normal(size=rows)})
    X["town"] = [f"town {chr(65 + i)}" for i in towns]
    return X, 2 * X.a + 2 * X.b + (towns - 5.5) / 2 + rng.normal(0, 0.5, rows)


@pytest.fixture(scope="module")
def model():
    return TableRegressor(random_state=0, n_jobs=1).fit(*sales(1000, 0))


@pytest.mark.slow
@pytest.mark.parametrize("gaps", [["a"], ["a", "b"], ["a", "b", "town"]])
def test_gaps_that_training_never_had(model, gaps):
    X, y = sales(600, 1)
    assert 0.83 < covered(model, X.assign(**dict.fromkeys(gaps, np.nan)), y) < 0.99


def test_a_gap_in_an_idle_column_widens_little(model):
    X, _ = sales(200, 1)
    assert widths(model, X.assign(idle=np.nan)).mean() < 1.15 * widths(model, X).mean()


def test_a_new_category_widens_only_its_own_rows(model):
    X, y = sales(600, 1)
    new = X.assign(town=X.town.mask(X.index >= 100, "Elsewhere"))
    low, high = model.predict_interval(new).T
    assert ((low <= y) & (y <= high))[100:].mean() > 0.85
    assert (high - low)[:100] == pytest.approx(widths(model, X)[:100], rel=1e-4)


def test_new_groups_are_not_allowed_for_twice():
    X, y = sales(1000, 0)
    model = TableRegressor(random_state=0, n_jobs=1).fit(X, y, groups=X.town)
    new = X.assign(town=X.town.mask(X.index > 0, "Elsewhere"))
    assert covered(model, new, y) > 0.85
    assert widths(model, new).mean() < 1.15 * widths(model, X).mean()


def days(count):
    return pd.DataFrame({"day": pd.date_range("2022-01-01", periods=count)})


def test_a_trend_is_covered_ever_more_widely_and_a_file_keeps_that(tmp_path):
    X, y = days(700), np.arange(700) / 20 + np.random.default_rng(0).normal(size=700)
    model = TableRegressor(random_state=0, n_jobs=1).fit(X[:500], y[:500])
    assert covered(model, X[500:], y[500:]) > 0.85
    inside, near, far = (widths(model, X[start : start + 20]).mean() for start in (300, 500, 680))
    assert inside < near < far / 2
    model.save(tmp_path / "model")
    assert_array_equal(TableRegressor.load(tmp_path / "model").predict_interval(X), model.predict_interval(X))


def test_a_date_that_changes_nothing_widens_little():
    rng = np.random.default_rng(0)
    X = days(1100).assign(x=rng.normal(size=1100))
    model = TableRegressor(random_state=0, n_jobs=1).fit(X[:1000], 3 * X.x[:1000] + rng.normal(size=1000))
    assert widths(model, X[1000:]).mean() < 1.4 * widths(model, X[:1000]).mean()
