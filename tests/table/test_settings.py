"""The setting `columns`, and the checks on what `fit` is given."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from fastnet.table import TableClassifier, TableRegressor
from tests.support.tables import noisy

pytestmark = pytest.mark.usefixtures("briefly")

X, y = noisy(60, 0)
ROWS = np.arange(60)
MONTHS = pd.date_range("2000-01-01", periods=60, freq="MS")


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_columns_decide_the_kinds_and_survive_cloning_pickling_and_saving(kind, tmp_path):
    table = X.assign(zip=10_000 + ROWS % 3, code=np.resize(["007", "012"], 60), month=MONTHS.strftime("%d/%m/%Y"))
    columns = {"ZIP": "category", "code": "number", "month": "%d/%m/%Y", X.columns[0]: "drop"}
    model = clone(kind(columns=columns)).fit(table, y > 0)
    model.save(tmp_path / "model")
    for other in model, kind.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        kinds = [other.column_kinds_[name] for name in ("zip", "code", "month", X.columns[0])]
        assert (other.columns, kinds) == (columns, ["category", "number", "date", "dropped"])
        assert_array_equal(other.predict(table.iloc[:, 1:]), model.predict(table))


@pytest.mark.parametrize("cells", [[["a", "b"]] * 60, [*map(str, ROWS[1:]), "oops"], np.r_[np.inf, y[1:]]])
def test_a_dropped_column_is_never_read(cells):
    table = X.assign(extra=cells)
    model = TableRegressor(columns={"extra": "drop"}, random_state=0).fit(table, y)
    assert_array_equal(model.predict(table), TableRegressor(random_state=0).fit(X, y).predict(X))


def test_an_arrays_columns_are_named_by_position():
    model = TableRegressor(columns={0: "drop", "x1": "drop"}).fit(X.to_numpy(), y)
    assert list(model.column_kinds_.values())[:3] == ["dropped", "dropped", "number"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": ["a"]}, "columns must be a dict"),
        ({"columns": {"absent": "drop"}}, "no column 'absent'"),
        ({"columns": {X.columns[0]: float}}, "must be 'number', 'category', 'drop' or a date's format"),
        ({"columns": dict.fromkeys(X, "drop")}, "no column to learn from"),
        ({"outliers": "clip"}, "outliers must be one of"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TableRegressor(**settings).fit(X, y)


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_xs_index_in_another_order_is_refused(kind, name):
    arguments = {"y": 1 + ROWS % 3, name: pd.Series(1 + ROWS % 3)[::-1]}
    for method in [kind().fit] if name == "groups" else [kind().fit, kind().fit(X, 1 + ROWS % 3).score]:
        with pytest.raises(ValueError, match=f"{name} has the same index as its X"):
            method(X, **arguments)


def test_many_classes_need_five_rows_each():
    table = noisy(505, 0)[0]
    assert len(TableClassifier().fit(table, np.arange(505) % 101).classes_) == 101
    with pytest.raises(ValueError, match="102 classes in 505 rows"):
        TableClassifier().fit(table, np.arange(505) % 102)
