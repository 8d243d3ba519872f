"""A regression's losses, the floor at 0, and outliers."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from fastnet import onnx
from fastnet.table import TableRegressor
from tests.support.inside.tables import find_outliers

ROWS = 1500
_rng = np.random.default_rng(0)
X = pd.DataFrame({"a": _rng.normal(size=ROWS), "b": _rng.normal(size=ROWS)})
RATE, EXPOSURE = np.exp(X["a"].to_numpy() - 1), _rng.uniform(0.01, 1, ROWS)
COUNTS = _rng.poisson(RATE)
CLAIMS = _rng.gamma(2 * COUNTS, 500)
PRICES = 2e5 + 3e4 * X["a"].to_numpy() + _rng.normal(0, 5e3, ROWS)
FAR = pd.DataFrame({"a": np.linspace(-50, 50, 101), "b": 0.0})


def fitted(y, weights=None, **settings):
    return TableRegressor(random_state=0, **settings).fit(X, y, weights)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "weights", "loss", "mean"),
    [
        (COUNTS, None, "poisson", RATE),
        (_rng.poisson(RATE * EXPOSURE) / EXPOSURE, EXPOSURE, "poisson", RATE),
        (CLAIMS, None, "tweedie", 1000 * RATE),
        (PRICES.round(), None, "squared", PRICES),
    ],
    ids=["counts", "rates", "claims", "prices"],
)
def test_auto_suits_the_target_and_learns_its_mean(y, weights, loss, mean):
    model = fitted(y, weights)
    assert model.loss_ == loss
    assert np.average(model.predict(X), weights=weights) == pytest.approx(np.average(y, weights=weights), rel=0.03)
    assert np.corrcoef(model.predict(X), mean)[0, 1] > 0.9


def test_absolute_learns_the_median():
    y = np.random.default_rng(1).lognormal(size=ROWS)
    assert fitted(y, loss="absolute").predict(X).mean() == pytest.approx(1, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "tweedie"])
def test_no_answer_is_negative_from_a_file_or_onnx(loss, tmp_path):
    model = fitted(np.maximum(X["a"], 0), loss=loss)
    model.save(tmp_path / "model.npz")
    loaded = TableRegressor.load(tmp_path / "model.npz")
    onnx.export(loaded, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [exported] = session.run(None, {each.name: FAR[each.name].to_numpy() for each in session.get_inputs()})
    assert (loaded.loss, loaded.loss_) == (loss, loss)
    assert min(exported.min(), loaded.predict(FAR).min(), loaded.predict_interval(FAR).min()) == 0
    np.testing.assert_allclose(exported, model.predict(FAR), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("loss", "message"), [("poisson", "never negative"), ("huber", "loss must be")])
def test_refusals(loss, message):
    with pytest.raises(ValueError, match=message):
        fitted(X["b"], loss=loss)


@pytest.mark.parametrize(("value", "rows"), [(1e9, [7]), (-999999 * 9, [7, 8]), (6e7, range(7, ROWS, 25))])
def test_outliers_are_an_error_that_names_the_setting(value, rows):
    with pytest.raises(ValueError, match=r"in row 7, which is far .*outliers='keep'.*outliers='drop'"):
        fitted(np.where(np.isin(np.arange(ROWS), rows), value, PRICES))


def test_outliers_are_dropped_or_kept_as_asked(briefly):
    y, others = np.where(np.arange(ROWS) == 7, 1e9, PRICES), np.arange(ROWS) != 7
    dropped, kept = fitted(y, outliers="drop"), fitted(y, outliers="keep")
    assert (dropped.wild_rows_.tolist(), kept.wild_rows_.tolist()) == ([7], [])
    np.testing.assert_array_equal(dropped.predict(X), fitted(y, others).predict(X))
    assert kept.predict(X).mean() > 1.5 * PRICES.mean()


def test_an_honest_tail_has_no_outlier_but_a_slip_beyond_it_is_one():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(5, 1.5, 2000)
    for y in amounts, amounts * (rng.random(2000) < 0.05), 100 * rng.pareto(2, 2000), rng.standard_t(3, 50):
        assert not find_outliers(y).any()
        assert np.flatnonzero(find_outliers(np.r_[1e10, -9999999, y])).tolist() == [0, 1]


@pytest.mark.parametrize("y", [np.linspace(30, 380, 400), np.geomspace(30, 380, 400)])
def test_a_code_below_the_targets_needs_less_of_a_gap_than_a_value_above(y):
    assert np.flatnonzero(find_outliers(np.r_[-999, -999, y])).tolist() == [0, 1]
    assert not find_outliers(np.r_[1400, y]).any()


def test_a_rate_from_a_short_exposure_is_no_outlier():
    years = np.r_[1e-4, np.ones(ROWS - 1)]
    rates = np.r_[1, COUNTS[1:]] / years
    assert (find_outliers(rates).sum(), find_outliers(rates, years).sum()) == (1, 0)


@pytest.mark.parametrize("rate", [np.nan, np.inf])
def test_a_rate_with_no_exposure_is_not_read(briefly, rate):
    y, years = np.r_[rate, COUNTS[1:]], np.r_[0, EXPOSURE[1:]]
    model = fitted(y, years)
    np.testing.assert_array_equal(model.predict(X), fitted(COUNTS, years).predict(X))
    assert model.score(X, y, years) == pytest.approx(model.score(X[1:], y[1:], years[1:]))
