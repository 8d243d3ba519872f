"""How columns are read, matched and refused."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastnet.table import TableRegressor
from tests.support.inside.tables import change_recipe, features, features_after
from tests.support.tables import KINDS, houses

pytestmark = [pytest.mark.usefixtures("briefly"), pytest.mark.filterwarnings("error::UserWarning")]


def fitted(X):
    return TableRegressor(random_state=0, n_jobs=1).fit(X, np.arange(len(X)) + 0.25)


def column(values):
    return pd.DataFrame({"x": values})


def test_each_columns_kind_is_reported(regressor):
    assert regressor.column_kinds_ == KINDS
    assert list(regressor.feature_names_in_) == list(KINDS)
    assert (regressor.n_features_in_, regressor.target_name_) == (len(KINDS), "price")


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1.5", " 2 ", "n/a", ""], "number"),
        ([Decimal("1.5"), 2, None], "number"),
        (pd.array([1, 2, None], "Int64"), "number"),
        (pd.to_timedelta([1, 2, None], unit="h"), "number"),
        ([1.0, None], "number"),
        ([1e308, -1e308, 0, 1e-300], "number"),
        (pd.array([True, False, None], "boolean"), "boolean"),
        (["TRUE", "false"], "boolean"),
        (["2020-01-31", "2021-02-01T10:00:00Z", None], "date"),
        (pd.to_datetime(["2020-01-31", None, "2022-01-01"]).tz_localize("UTC"), "date"),
        (pd.array(["a", "b", None], "string"), "category"),
        (pd.cut([1, 2, 3], 2), "category"),
    ],
)
def test_types(values, kind):
    X = pd.concat([column(values)] * 4)
    estimator = fitted(X)
    assert estimator.column_kinds_ == {"x": kind}
    assert len(np.unique(features(estimator, X), axis=0)) > 1


def test_a_numbers_features_by_hand():
    X = column([0, 1, 2, 4, 8, np.nan] * 4)  # median 2, quartiles 1 and 4, and four bins
    z = np.array([-0.75, 0, 0.5, 1e6, 0])
    code = np.array([[-0.5, -1, 0, 0], [0, 0, 0, 0], [0, 0, 0.5, 0], [0, 0, 1, 1], [0, 0, 0, 0]])
    expected = np.column_stack([z / np.sqrt(1 + (z / 4.5) ** 2), code, [0, 0, 0, 0, 1]])
    np.testing.assert_allclose(
        features_after(X, np.arange(24) % 2, column([0.5, 2, 3, 1e300, np.nan])), expected, rtol=1e-6
    )


def test_an_edge_is_placed_where_the_target_jumps():
    x = np.arange(100.0)
    before, at, after = features_after(column(x), x > 70, column([70.25, 70.5, 70.75]))[:, 1:]
    assert np.flatnonzero(at - before).item() + 1 == np.flatnonzero(after - at).item()


def test_columns_are_matched_by_name(regressor):
    X, _ = houses(9, seed=1)
    other = X.drop(columns=["code", "notes"]).assign(extra=[{}] * 9).iloc[:, ::-1].rename(columns=str.title)
    assert_array_equal(regressor.predict(other), regressor.predict(X))
    with pytest.raises(ValueError, match="has no column 'town'"):
        regressor.predict(X.drop(columns="town"))
    with pytest.warns(UserWarning, match="no column names"):
        assert_array_equal(regressor.predict(X.to_numpy()), regressor.predict(X))


@pytest.mark.parametrize("convert", [int, float, str, lambda floor: f"{floor}.0"])
def test_a_category_matches_in_any_type(regressor, convert):
    X, _ = houses(9, seed=1)
    assert_array_equal(features(regressor, X.assign(floor=list(map(convert, X.floor)))), features(regressor, X))


def test_a_table_of_text_reads_the_same(regressor):
    X, _ = houses(30, seed=1)
    text = X.astype(object).map(lambda value: "" if pd.isna(value) else str(value))
    assert_array_equal(features(regressor, text), features(regressor, X))


def test_polars_and_arrow_read_the_same():
    pl = pytest.importorskip("polars")
    X = houses(40)[0].astype({"floor": str}).astype({"floor": "category"})
    X["day"], X["zoned"] = X.sold.dt.date, X.sold.dt.tz_localize("Etc/GMT-3")
    X["maybe"], X["count"] = pd.array([True, None] * 20), pd.array([1, 2, 3, None] * 10)
    expected = fitted(X)
    for frame in pl.from_pandas(X), pa.Table.from_pandas(X), pa.RecordBatch.from_pandas(X):
        estimator = fitted(frame)
        assert estimator.column_kinds_ == expected.column_kinds_
        assert_array_equal(estimator.predict(frame), expected.predict(X))


def test_rare_and_unseen_categories_share_a_feature():
    assert_array_equal(features(fitted(column([*"aaabb" * 5, *"cd"])), column([*"abcz"])), np.eye(3)[[0, 1, 2, 2]])
    assert_array_equal(features(fitted(column([*"aaabb" * 5])), column([*"az"])), [[1, 0, 0], [0, 0, 1]])


def test_thousands_of_categories_are_bounded_and_sparse():
    X = column([f"word {i % 3000}" for i in range(15_000)]).assign(number=np.arange(15_000) % 50)
    estimator = fitted(X)
    matrix = features(estimator, X)
    assert sparse.issparse(matrix)
    assert matrix.shape[1] < 1100
    assert_array_equal(matrix[::20].toarray(), features(estimator, X[::20]))


@pytest.mark.parametrize(("good", "kind"), [("1.{}", "number"), ("2020-01-0{}", "date")])
def test_a_stray_word_is_named(good, kind):
    X = column([good.format(1)] * 7 + ["oops"] + [good.format(2)] * 11 + [None])
    message = f"column 'x' has 'oops' in row 7, which is not a {kind}"
    with pytest.raises(ValueError, match=message):
        fitted(X)
    with pytest.raises(ValueError, match=message):
        fitted(X.drop(7)).predict(X)
    assert fitted(X.astype("category")).column_kinds_ == {"x": "category"}


def test_rows_outside_the_sample_count(monkeypatch):
    change_recipe(monkeypatch, epochs=1, sample_rows=5)
    X = pd.DataFrame({"rare": np.arange(200) == 150, "text": (np.arange(200) % 50).astype(str)})
    assert fitted(X).column_kinds_ == {"rare": "boolean", "text": "number"}
    X.loc[150, "text"] = "oops"
    with pytest.raises(ValueError, match="'oops' in row 150"):
        fitted(X)


def test_numbers_that_lie_only_outside_the_sample_are_used(monkeypatch):
    change_recipe(monkeypatch, sample_rows=5)
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=600), "rare": np.nan})
    X.loc[::50, "rare"] = np.arange(12) + 0.5
    model = TableRegressor(random_state=0, outliers="keep").fit(X, X.x + 3 * X.rare.notna())
    assert (model.predict(X) - X.x)[::50].mean() > 2.5


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (column([1, 2, np.inf]), "column 'x' has inf in row 2"),
        (column([1, 1, 1]), "no column to learn from: {'x': 'constant'}"),
        (column([]), "at least one row"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), "'a'"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(ValueError, match=message):
        fitted(X)


@pytest.mark.slow
def test_a_million_rows_take_a_few_times_the_table(monkeypatch):
    change_recipe(monkeypatch, epochs=1, hidden=(4,), batch_size=1024)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(10**6, 10)))
    fitted(X[:2000])
    tracemalloc.start()
    try:
        estimator = fitted(X)
        fit_peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        estimator.predict(X)
        predict_peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fit_peak < 6 * 8e7
    assert predict_peak < 8e7


def test_periods_are_dates():
    assert fitted(column(pd.period_range("2024-01", periods=6, freq="M"))).column_kinds_ == {"x": "date"}


@pytest.mark.parametrize("names", [[2019, 2020], pd.MultiIndex.from_tuples([("x", "mean"), ("x", "max")])])
def test_names_that_are_not_text_are_matched_too(names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=names)
    estimator = fitted(X)
    assert_array_equal(estimator.predict(X.iloc[:, ::-1]), estimator.predict(X))
    with pytest.warns(UserWarning, match="fitted without column names"):
        fitted(X.to_numpy()).predict(X)


@pytest.mark.parametrize("X", ["houses.csv", {"x": [1, 2]}])
def test_what_is_not_a_table_is_refused(X):
    with pytest.raises(TypeError, match=f"data frame in memory or an array, got a {type(X).__name__}"):
        fitted(X)
