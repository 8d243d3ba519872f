"""What each member learns from, and which columns it scales down."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeRegressor

from fastnet.table import TableClassifier, TableRegressor
from tests.support.inside.tables import change_recipe, encoding_of, encodings_after, factors, screened


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def test_held_out_targets_reach_no_edge_scale_or_screen():
    X = normal(500, 120)
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    split = np.arange(400), np.arange(400, 500)
    other = np.r_[y[:400], 9 * X[400:, 2]]
    assert encodings_after(X, y, [split]) == encodings_after(X, other, [split])


def test_a_weight_counts_as_copies_of_its_row(monkeypatch):
    change_recipe(monkeypatch, least_leaf_rows=0.1)
    X = normal(200, 2).repeat(8, 0)  # so that each value may be stored as it is
    copies = np.random.default_rng(1).integers(1, 6, 200).repeat(8)
    y = np.sin(3 * X[:, 0])
    weighted, repeated = encoding_of(X, y, copies), encoding_of(X.repeat(copies, 0), y.repeat(copies))
    for first, second in zip(weighted.columns, repeated.columns, strict=True):
        assert_allclose(first.parts[0].edges, second.parts[0].edges)
        assert_allclose(first.parts[0].scale, second.parts[0].scale)


def test_edges_include_a_regression_trees(monkeypatch):
    change_recipe(monkeypatch, leaves=9, least_leaf_rows=8)
    X = normal(300, 2).repeat(2, 0)  # so that the rows around a threshold have it as their mean
    y = np.sin(3 * X[:, 0]) + X[:, 1]
    tree = DecisionTreeRegressor(max_leaf_nodes=9, min_samples_leaf=8).fit(X[:, :1], y).tree_
    edges = np.array(encoding_of(X, y).columns[0].parts[0].edges)
    assert abs(tree.threshold[tree.feature >= 0, None] - edges).min(axis=1).max() < 1e-6


@pytest.mark.slow
def test_one_unequal_weight_changes_little():
    X = normal(2400, 9)
    X, y = X[:, 1:], 0.5 * X[:, 1] + X[:, 0] > 0
    plain, weighted = (
        log_loss(y[400:], TableClassifier(random_state=0).fit(X[:400], y[:400], weights).predict_proba(X[400:]))
        for weights in (None, np.r_[1.001, np.ones(399)])
    )
    assert weighted < 1.03 * plain


def test_two_useful_columns_among_hundreds_are_learned(monkeypatch):
    change_recipe(monkeypatch, networks=3)
    X = normal(1500, 300)
    y = np.sin(2 * X[:, 7]) + X[:, 11] ** 2
    assert TableRegressor(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


@pytest.mark.parametrize(
    "target",
    [
        lambda a, b, c: a * b + c,
        lambda a, b, c: 30 * a + 3 * abs(b) + 0.3 * c,
        lambda a, b, c: a * b * c,
    ],
    ids=["product", "hidden by a stronger", "product of three"],
)
def test_screening_keeps_what_matters(target):
    X = normal(2000, 200)
    kept = screened(X, target(X[:, 3], X[:, 90], X[:, 170]))
    assert {"x3", "x90", "x170"} <= kept
    assert len(kept) < 10


def test_weak_columns_stay_in_the_model(briefly):
    X = normal(500, 120)
    found = factors(TableRegressor(random_state=0).fit(X, np.sin(2 * X[:, 7])))
    assert len(found) == 120
    assert found["x7"] == 1 > found["x8"] > 0


def test_screening_keeps_many_weak_columns():
    X = normal(600, 200)
    assert len(screened(X, X.sum(axis=1) + 10 * X[:, 0])) == 200


def test_screening_goes_by_the_weights():
    X, counts = normal(1000, 50), np.arange(1000) < 500
    kept = screened(X, np.where(counts, X[:, 0], X[:, 1]), np.where(counts, 1, 1e-6))
    assert kept & {"x0", "x1"} == {"x0"}


def test_a_narrow_table_keeps_what_screening_cannot_see(monkeypatch):
    change_recipe(monkeypatch, networks=2, hidden=(32,), epochs=30, patience=1)
    X = np.sign(normal(3000, 24))
    y = X[:, 0] + X[:, 1] * X[:, 2] * X[:, 3]
    assert "x1" not in screened(X, y)
    assert TableRegressor(random_state=0).fit(X, y).oof_score_ > 0.9


def test_single_values_that_stand_out_get_their_own_level():
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=5000)
    y = (x % 10 == 5) + rng.normal(size=5000)
    assert {24.5, 25.5, 64.5, 65.5} <= set(encoding_of(x[:, None], y).columns[0].parts[0].steps)
