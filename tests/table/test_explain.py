"""Shares add up, agree with exact Shapley values, and survive saving."""

import math
import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from fastnet.table import TableClassifier, TableRegressor
from tests.support.inside.explanations import always_explain_by_paths


def orders(rows, seed=0):
    """Eight columns, with interactions, correlation, categories, gaps, a date and an idle column."""
    rng = np.random.default_rng(seed)
    a, b, c, d, idle = rng.normal(size=(5, rows))
    kind, flag, days = rng.choice(["x", "y", "z"], rows), rng.random(rows) < 0.3, rng.integers(1000, size=rows)
    day = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    b = 0.6 * a + 0.8 * b
    y = a * b + 2 * c * (kind == "x") + (kind == "z") + 2 * flag * (d > 0) * (a > 0) + days / 400
    d[::10] = np.nan
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "kind": kind, "flag": flag, "day": day, "idle": idle}), y


X, Y = orders(1200)
NEW = orders(40, seed=1)[0]


@pytest.fixture(scope="module", params=["number", "classes"])
def model(request):
    if request.param == "number":
        return TableRegressor(random_state=0, n_jobs=1).fit(X, Y)
    return TableClassifier(random_state=0, n_jobs=1).fit(X, np.digitize(Y, [1, 3]))


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def exact_shapley(model, row, background):
    subsets = list(product([False, True], repeat=len(row.columns)))
    both, cells = pd.concat([background, row], ignore_index=True), np.arange(len(background))
    mixed = {
        name: both[name].array[np.concatenate([np.where(subset[j], -1, cells) for subset in subsets])]
        for j, name in enumerate(row)
    }
    worths = [each.mean(axis=0) for each in np.split(answers(model, pd.DataFrame(mixed)), len(subsets))]

    def weight(subset, j):
        return (1 if subset[j] else -1) / len(subset) / math.comb(len(subset) - 1, sum(subset) - subset[j])

    return np.array([[weight(subset, j) for subset in subsets] for j in range(len(row.columns))]) @ worths


@pytest.mark.slow
def test_shares_are_near_the_exact_shapley_values(model):
    exact = np.array([exact_shapley(model, NEW[i : i + 1], X[:60]) for i in range(8)]).ravel()
    shares = model.explain(NEW[:8])[:, :-1].ravel()
    assert np.corrcoef(exact, shares)[0, 1] > 0.95
    assert np.polyfit(exact, shares, 1)[0] == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_shares_add_up_with_gaps_new_categories_and_far_dates(model):
    new = NEW.copy()
    new.loc[1, "kind"], new.loc[2, "a"], new.loc[3, "day"], new.loc[4, "day"] = "w", None, None, pd.Timestamp("2040")
    shares, expected = model.explain(new), answers(model, new)
    assert shares.shape == (40, 9, *expected.shape[1:])
    assert_allclose(shares.sum(axis=1), expected, atol=1e-5)
    assert not np.ptp(shares[:, -1], axis=0).any()
    assert_allclose(shares[0, -1], answers(model, X).mean(axis=0), atol=0.2 * answers(model, X).std())


@pytest.mark.slow
def test_a_row_has_the_same_shares_in_any_company(model):
    assert_array_equal(model.explain(NEW), model.explain(NEW[NEW.columns[::-1]]))
    assert_allclose(model.explain(NEW[35:36]), model.explain(NEW)[35:36], atol=1e-5)


@pytest.mark.slow
def test_importances(model):
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert sum(importances.values()) == pytest.approx(1)
    assert 0 <= importances.pop("idle") < min(0.03, *importances.values())


def test_saved_models_explain_alike(model, tmp_path):
    model.save(tmp_path / "model.npz")
    for opened in type(model).load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(opened.explain(NEW[:3]), model.explain(NEW[:3]))


@pytest.mark.parametrize("rows", [6, 33, 65, 513])
def test_the_background_has_no_number_that_is_one_row_alone(briefly, tmp_path, rows):
    own = X[:rows][["a", "b", "c", "d"]]
    TableRegressor(random_state=0).fit(own, Y[:rows]).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as saved:
        assert np.isfinite(saved["background_numbers"]).mean() > 0.8
        assert not np.isin(saved["background_numbers"], own).any()


def test_a_background_that_does_not_fit_is_refused(model, tmp_path):
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as saved:
        np.savez(tmp_path / "bad.npz", **dict(saved) | {"background_numbers": saved["background_numbers"][1:]})
    with pytest.raises(ValueError, match="background"):
        type(model).load(tmp_path / "bad.npz")


@pytest.mark.slow
def test_columns_left_out_get_zero_and_a_new_fit_gets_new_importances():
    own = X[:200][["a", "c"]].assign(same=1)[["a", "same", "c"]]
    model = TableRegressor(columns={"a": "number", "c": "number"}, random_state=0).fit(own, own.a.to_numpy() * 3 + 1)
    assert not model.explain(own[:5])[:, 1].any()
    assert_allclose(model.feature_importances_, [1, 0, 0], atol=0.1)
    assert_allclose(model.fit(own, own.c.to_numpy() * 3 + 1).feature_importances_, [0, 0, 1], atol=0.1)


def test_the_baseline_follows_the_weights():
    own = X[:400][["flag", "idle"]]
    model = TableRegressor(random_state=0).fit(own, 10.0 * own.flag.to_numpy() - 5, np.where(own.flag, 20, 1))
    assert model.explain(own[:1])[0, -1] == pytest.approx(4, abs=0.6)


def test_a_constant_answer_is_all_baseline(briefly):
    model = TableRegressor(random_state=0).fit(X[:50][["a", "b"]], np.full(50, 7.0))
    assert_allclose(model.explain(NEW[:2]), [[0, 0, 7]] * 2)
    assert model.feature_importances_.sum() == 1


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_shares_add_up_under_a_floor_or_a_link(loss):
    model = TableRegressor(loss=loss, columns={"a": "number"}, random_state=0)
    model.fit(X[:300], np.maximum(3 * X.a[:300].to_numpy(), 0))
    assert_allclose(model.explain(NEW).sum(axis=1), model.predict(NEW), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [TableRegressor, TableClassifier])
def test_a_wide_table_has_the_same_shares_by_paths_as_by_walks(kind, monkeypatch):
    wide = np.random.default_rng(0).normal(size=(600, 40))
    y = np.maximum(wide @ np.linspace(1, 2, 40) + 3 * wide[:, 0] * wide[:, 1], 0)
    model = kind(random_state=0).fit(wide, y if kind is TableRegressor else y > 0)
    with monkeypatch.context() as patch:
        always_explain_by_paths(patch, True)
        by_paths = model.explain(wide[:10])
        assert_allclose(by_paths.sum(axis=1), answers(model, wide[:10]), atol=1e-4)
        assert_allclose(model.explain(wide[3:4]), by_paths[3:4], atol=1e-3 * by_paths.std())
        always_explain_by_paths(patch, False)
        by_walks = model.explain(wide[:10])
    assert 0 < (by_paths - by_walks)[:, :-1].std() < 0.25 * by_walks[:, :-1].std()


def test_a_model_without_a_background_says_to_fit_it():
    released = TableRegressor.load(Path(__file__).with_name("released") / "regressor.npz")
    for model, message in (released, "earlier version.*Fit it again"), (TableRegressor(), "not fitted"):
        assert not hasattr(model, "feature_importances_")
        with pytest.raises(NotFittedError, match=message):
            model.explain(NEW)
