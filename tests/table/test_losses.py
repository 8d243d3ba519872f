"""A regression's losses, the floor at 0, and wild targets."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from fastnet import onnx
from fastnet.table import TableRegressor
from tests.support.inside.tables import find_wild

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


@pytest.mark.slow
@pytest.mark.parametrize("wild", [1e9, -999999])
def test_a_wild_target_spoils_no_other_row(wild):
    with pytest.warns(UserWarning, match="in row 7"):
        model = fitted(np.where(np.arange(ROWS) == 7, wild, PRICES))
    assert model.wild_rows_.tolist() == [7]
    assert min(model.oof_score_, model.score(X, PRICES)) > 0.95
    assert np.diff(model.predict_interval(X)).mean() < 25_000


@pytest.mark.parametrize("rows", [50, 2000])
def test_an_honest_tail_is_not_wild_but_a_slip_beyond_it_is(rows):
    rng = np.random.default_rng(0)
    for _ in range(10):
        tails = rng.lognormal(5, 2, rows), 100 * rng.pareto(1.5, rows), rng.standard_t(3, rows)
        for y in *tails, tails[0] * (rng.random(rows) < 0.3), np.where(np.arange(rows) < 2, 10, rng.random(rows)):
            assert not find_wild(y).any()
            assert np.flatnonzero(find_wild(np.r_[1e10, -999999, y])).tolist() == [0, 1]
