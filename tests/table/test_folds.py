"""Which rows are held out together, and what that does to a score."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

from fastnet.table import TableClassifier, TableRegressor
from tests.support.inside.tables import splits_of
from tests.support.tables import covered, noisy


def parts(splits, units):
    return any(set(units[train]) & set(units[held]) for train, held in splits)


@pytest.fixture
def splits(briefly, monkeypatch):
    return lambda *arguments, **keywords: splits_of(monkeypatch, *arguments, **keywords)


def test_copies_do_not_flatter_the_score_or_the_intervals():
    (X, y), new = noisy(150, 0), noisy(2000, 1)
    copies = pd.concat([X] * 4).assign(id=np.arange(600))
    model = TableRegressor(random_state=0, n_jobs=1).fit(copies, np.tile(y, 4))
    assert model.oof_score_ < model.score(*new) + 0.15
    assert covered(model, *new) > 0.8


def test_groups_do_not_flatter_the_score_or_the_intervals():
    (X, y), new = noisy(120, 0), noisy(2000, 1)
    visits = X.loc[X.index.repeat(6)] + np.random.default_rng(2).normal(0, 0.02, (720, X.shape[1]))
    model = TableRegressor(random_state=0, n_jobs=1).fit(visits, y.repeat(6), groups=[f"p{i // 6}" for i in range(720)])
    assert model.oof_score_ < model.score(*new) + 0.2
    assert covered(model, *new) > 0.8


@pytest.mark.parametrize("cv", [None, 3, KFold(4), KFold(4, shuffle=True, random_state=0)])
@pytest.mark.parametrize("columns", [1, 4])
def test_copies_share_a_fold_under_any_splitter(splits, cv, columns):
    X, y = noisy(40, 0, columns)
    found = splits(TableRegressor(cv=cv, random_state=0), pd.concat([X] * 3), np.tile(y, 3))
    assert not parts(found, np.arange(120) % 40)
    assert set(np.concatenate([held for _, held in found])) == set(range(120))


@pytest.mark.parametrize("noise", [0, 1])
def test_the_cells_of_two_categories_are_not_held_out_whole(splits, noise):
    rng = np.random.default_rng(0)
    cells = rng.integers(120, size=1500)
    X = pd.DataFrame({"shop": pd.Categorical(cells // 10), "item": pd.Categorical(cells % 10)})
    y = rng.normal(size=120)[cells] + noise * rng.normal(size=1500)
    for train, held in splits(TableRegressor(random_state=0), X, y):
        assert np.isin(cells[held], cells[train]).mean() > 0.9


@pytest.mark.parametrize("cv", [3, GroupKFold(3), KFold(3, shuffle=True, random_state=0)])
def test_groups_stay_whole(splits, cv):
    groups = np.random.default_rng(0).integers(12, size=90)
    found = splits(TableRegressor(cv=cv, random_state=0), *noisy(90, 0), groups=pd.Series(groups))
    assert len(found) == 3
    assert not parts(found, groups)


def test_groups_overrule_equal_rows(splits):
    X, y = noisy(40, 0)
    groups = np.arange(80) // 4
    found = splits(TableRegressor(cv=4, random_state=0), pd.concat([X] * 2), np.tile(y, 2), groups=groups)
    assert not parts(found, groups)
    assert parts(found, np.arange(80) % 40)


def test_a_rare_class_is_spread_over_the_folds_of_groups(splits):
    groups = np.arange(120) // 3
    found = splits(TableClassifier(cv=4, random_state=0), noisy(120, 0)[0], groups < 4, groups=groups)
    assert [np.count_nonzero(groups[held] < 4) for _, held in found] == [3] * 4


def test_splits_are_positions_in_x_whatever_the_weights(splits):
    cv, weights = PredefinedSplit(np.arange(30) % 2), np.arange(30) >= 10
    found = splits(TableRegressor(cv=cv), *noisy(30, 0), sample_weight=weights)
    assert_array_equal(found[0][1], np.arange(0, 20, 2))


def test_a_time_series_split_scores_the_future_and_still_learns_the_latest_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.sort(rng.uniform(size=400)), "x": rng.normal(size=400)})
    y = X.x + 5 * (np.arange(400) >= 340) + rng.normal(0, 0.1, 400)
    model = TableRegressor(cv=TimeSeriesSplit(3), random_state=0, n_jobs=1).fit(X, y)
    assert model.oof_score_ < 0.3
    assert abs(model.predict(X[360:]) - y[360:]).mean() < 0.5
    assert np.ptp(model.predict_interval(X[360:]), axis=1).mean() > 3


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(2), [(np.arange(20), np.arange(20, 30))]])
def test_cv_survives_cloning_pickling_and_saving(briefly, cv, tmp_path):
    X, y = noisy(30, 0)
    model = clone(TableRegressor(cv=cv)).fit(X, y)
    model.save(tmp_path / "model")
    loaded, unpickled = TableRegressor.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    assert (repr(unpickled.cv), loaded.cv) == (repr(cv), 3 if cv == 3 else None)
    for other in loaded, unpickled:
        assert_array_equal(other.predict_interval(X, 0.8), model.predict_interval(X, 0.8))


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (None, [1, 2], "a label for each of X's 6 rows, got 2"),
        (None, "patient", "one label for each row"),
        (None, np.ones((6, 2)), "one label for each row"),
        (None, [1] * 6, "at least 2 different labels"),
        (None, ["a", "b", None, "a", "b", "c"], "in row 2, but every row needs a group"),
        (None, [1, 2, 3, np.nan, 1, 2], "in row 3, but every row needs a group"),
        (3, [1, 2] * 3, "cv=3 needs at least 3 groups, got 2"),
        (7, None, "cv=7 needs at least 7 rows, got 6"),
        (1, None, "number of folds from 2 up"),
        ("time", None, "number of folds from 2 up"),
        (KFold, None, "number of folds from 2 up"),
        ([], None, "no splits"),
        ([0, 0, 0, 1, 1, 1], None, "split 0 must be a pair"),
        ([([0, 1], [])], None, "one side is empty"),
        ([([0, 1], [6])], None, "from 0 to 5"),
        ([([0, 1], [1, 2])], None, "tests on rows that it trains on, such as row 1"),
        (TimeSeriesSplit(2), [1, 2] * 3, "no row to test"),
    ],
)
def test_bad_groups_and_splits(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        TableRegressor(cv=cv).fit(*noisy(6, 0), groups=groups)
