"""Members with encodings of their own, predicting straight from the columns, and what is new to a model."""

import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet.table import TableRegressor
from tests.support.inside.margins import poisoned_margins
from tests.support.inside.tables import committee_and_values, outputs_of, random_committee, surprises
from tests.support.tables import houses
from tests.table.test_files import run


@pytest.mark.parametrize(
    ("hidden", "outputs", "output"),
    [((), 1, "identity"), ((5,), 3, "softmax"), ((64, 128), 1, "exp"), ((150, 7, 33), 21, "softmax")],
)
def test_the_kernel_agrees_with_the_networks_on_their_features(hidden, outputs, output):
    committee, values = random_committee(hidden, outputs, output, rows=131)
    rows = np.arange(131)[::-1]
    expected = [network.predict(encoding.encode(values, rows)) for encoding, network in committee.members]
    with poisoned_margins():
        assert_allclose([outputs_of(each, values, rows) for each in committee.members], expected, rtol=2e-5, atol=2e-6)
        assert_allclose(committee.mean(values, rows), np.mean(expected, axis=0), rtol=2e-5, atol=2e-6)
    assert_array_equal(committee.mean(values, rows[50:51]), committee.mean(values, rows)[50:51])
    assert committee.mean(values, rows[:0]).shape == (0, outputs)


def test_the_ensemble_takes_features_that_are_padded_with_zeros():
    committee, values = random_committee((5,), 2, "identity", rows=9)
    rows, width = np.arange(9), committee.ensemble.networks[0].sizes[0]
    assert len({member.encoding.width for member in committee.members}) > 1
    for member, network in zip(committee.members, committee.ensemble.networks, strict=True):
        padded = np.pad(member.encoding.encode(values, rows), [(0, 0), (0, width - member.encoding.width)])
        assert_allclose(network.predict(padded), outputs_of(member, values, rows), atol=1e-5)


def test_each_member_has_its_own_edges(regressor):
    committee, _ = committee_and_values(regressor, houses(3)[0])
    assert len({tuple(member.encoding.columns[0].parts[0].edges) for member in committee.members}) > 1


def test_threads_change_no_bit(regressor):
    X, other = houses(3000, seed=2)[0], pickle.loads(pickle.dumps(regressor))
    assert_array_equal(other.set_params(n_jobs=1).predict(X), other.set_params(n_jobs=2).predict(X))


def test_a_list_of_dicts_is_a_table_and_an_absent_key_a_gap(regressor):
    X = houses(6, seed=1)[0]
    records = X.to_dict("records")
    assert_array_equal(regressor.predict(records), regressor.predict(X))
    del records[0]["area"], records[2]["town"], records[3]["sold"]
    records[1] = dict(reversed(records[1].items())) | {"extra": [1]}
    assert_array_equal(regressor.predict(records), regressor.predict(pd.DataFrame(records)))
    with pytest.raises(ValueError, match="area"):
        regressor.predict(records[:1])
    with pytest.raises(TypeError, match="row 6 is a NoneType"):
        regressor.predict([*records, None])
    with pytest.raises(ValueError, match="'area' and others 'Area'"):
        regressor.predict([records[1], records[0] | {"Area": 50}])


def towns(rare):
    """Most rows are in a town at 10, and the others at 0 and 20. Each rare town has one row, at 40."""
    rng = np.random.default_rng(0)
    town = rng.choice(["Ayr", "Bath", "Cork"], 400, p=[0.2, 0.6, 0.2]).astype(object)
    X = pd.DataFrame({"town": town, "area": rng.uniform(-1, 1, 400)})
    y = X.town.map({"Ayr": 0.0, "Bath": 10.0, "Cork": 20.0}) + X.area
    X.loc[: rare - 1, "town"], y[:rare] = [f"Isle {i}" for i in range(rare)], 40
    return X, y


@pytest.mark.slow
@pytest.mark.parametrize(("rare", "expected"), [(0, 10), (1, 10), (5, 10), (100, 40)])
def test_an_unseen_category_is_an_average_one_unless_many_were_rare(rare, expected, tmp_path):
    TableRegressor(random_state=0).fit(*towns(rare)).save(tmp_path / "model")
    estimator = TableRegressor.load(tmp_path / "model")
    inputs = {"town": np.array(["Derry", ""], object), "area": np.zeros(2)}
    answers = estimator.predict(pd.DataFrame(inputs))
    assert answers == pytest.approx(expected, abs=4)
    assert_allclose(run(estimator, inputs, tmp_path)["prediction"], answers, rtol=1e-4)


def test_surprises_are_new_categories_and_gaps_that_training_never_had(briefly):
    X, y = towns(0)
    X["age"] = X.area.mask(X.index % 7 == 0) ** 2
    estimator = pickle.loads(pickle.dumps(TableRegressor(random_state=0).fit(X, y)))
    new = pd.DataFrame({"town": ["ayr", "Derry", None], "area": [np.nan, 0, 0], "age": [1, np.nan, 1]})
    assert surprises(estimator, new) == {"town": [False, True, True], "area": [True, False, False]}
    assert surprises(estimator, X) == {}


def test_few_rows_and_many_read_categories_alike(regressor):
    X = houses(200, seed=1)[0]
    X.loc[:3, "town"] = [None, "Paris", " " + X.town.dropna().iloc[5].upper(), "NA"]
    for frame in X, X.astype({"town": "category"}), X.astype({"town": object}):
        assert_array_equal(regressor.predict(frame[:2]), regressor.predict(X)[:2])
        assert_array_equal(regressor.predict(frame[:9]), regressor.predict(X)[:9])


def test_periods_through_parquet_and_invisible_marks_change_nothing(briefly):
    X, y = towns(0)
    X["month"] = pd.period_range("1990-01", periods=400, freq="M")[np.random.default_rng(0).permutation(400)]
    estimator = TableRegressor(random_state=0).fit(X, y)
    pq.write_table(pa.table(X), file := io.BytesIO())
    assert_array_equal(estimator.predict(pq.read_table(file)), estimator.predict(X))
    marked = X.assign(town="\u200e" + X.town, area=X.area.map("\ufeff{!r}\u200b".format))
    assert_array_equal(estimator.predict(marked), estimator.predict(X))
