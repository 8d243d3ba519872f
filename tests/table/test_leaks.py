"""A column is left out only on exact evidence. One that may give the target away is an error, until it is named."""

import numpy as np
import pandas as pd
import pytest

from tests.support.inside.tables import kinds_of

ROWS = 300
_rng = np.random.default_rng(0)
AREA, TOWN = _rng.uniform(30, 200, ROWS), _rng.choice(["Ayr", "Bath", "Cork"], ROWS)
NOISE = _rng.normal(size=ROWS)
FLATS = pd.DataFrame({"area": AREA, "town": TOWN, "price": 1000 * (40 + AREA + 60 * (TOWN == "Bath") + 5 * NOISE)})
COUNT = np.arange(ROWS)
COUNTERS = {
    "from 1": COUNT + 1,
    "from anywhere": COUNT + 70_001.0,
    "falling": -COUNT + ROWS,
    "filtered": np.sort(_rng.choice(4 * ROWS, ROWS, replace=False)),
}


def kind(table, column="z"):
    return kinds_of(table.drop(columns="price"), table["price"])[column]


def assert_is_asked_about(table, reason):
    with pytest.raises(ValueError, match=rf"column 'z' of X .*{reason}.*columns={{'z': 'drop'}}.*{{'z': 'number'}}"):
        kind(table)
    for asked, expected in ("drop", "dropped"), ("number", "number"):
        assert kinds_of(table.drop(columns="price"), table["price"], z=asked)["z"] == expected


@pytest.mark.parametrize("counter", COUNTERS)
@pytest.mark.parametrize("by", [["price"], ["area"], ["town"], ["town", "price"]], ids=str)
def test_a_counter_of_a_sorted_table_is_asked_about(counter, by):
    table = FLATS.sort_values(by).assign(z=COUNTERS[counter])
    for rows in table, table.sample(frac=1, random_state=0):
        assert_is_asked_about(rows, "sorted table")


@pytest.mark.parametrize("name", ["id", "line", "Invoice No.", "rownames"])
def test_a_counter_by_name_is_left_out_unless_it_is_asked_for(name):
    X, y = FLATS.drop(columns="price").assign(**{name: COUNT}), FLATS["price"].sort_values()
    assert (kinds_of(X, y)[name], kinds_of(X, y, **{name: "number"})[name]) == ("identifier", "number")


def test_a_counters_name_is_not_enough():
    assert kind(FLATS.assign(line=COUNT % 7), "line") == kind(FLATS.assign(tree_line=COUNT), "tree_line") == "number"


def test_a_counter_in_an_array_beside_sorted_classes():
    table = FLATS.sort_values("town")
    with pytest.raises(ValueError, match=r"'x0' .* sorted table"):
        kinds_of(np.c_[COUNT, table["area"]], table["town"])


@pytest.mark.parametrize(
    ("z", "y"),
    [
        (1720 + COUNT, np.sort(NOISE)),
        (COUNT, NOISE),
        (COUNT, COUNT / 100 + NOISE),
        (COUNT, np.sin(COUNT / 5) + NOISE / 3),
        (COUNT, np.where(COUNT + 40 * NOISE > 150, "ill", "well")),
        (np.sort(AREA.round()), np.sort(AREA) + NOISE),
        (NOISE.argsort(), (NOISE.argsort() - 150) * AREA),
    ],
    ids=["years", "idle", "trend", "wave", "classes", "repeats", "no repeats"],
)
def test_a_measurement_is_kept(z, y):
    assert kind(FLATS.assign(z=z, price=y)) == "number"


def test_a_counter_that_says_nothing_of_the_target_is_kept():
    assert kind(FLATS.sort_values("town").assign(z=COUNT, price=NOISE)) == "number"


@pytest.mark.parametrize("time", [1990 + COUNT // 12, pd.date_range("2024-01-01", periods=ROWS)], ids=["years", "days"])
def test_a_counter_of_time_is_kept(time):
    assert kind(FLATS.assign(z=COUNT, time=time, price=COUNT / 100 + NOISE)) == "number"


@pytest.mark.parametrize("name", ["t", "Time", "months"])
def test_a_counter_that_is_named_for_time_is_kept(name):
    assert kind(FLATS.sort_values("area").assign(**{name: COUNT}), name) == "number"


def test_years_with_a_gap_are_kept():
    assert kind(FLATS.sort_values("price").assign(z=np.r_[np.nan, 1721 + COUNT[1:]])) == "number"


def test_the_only_column_is_kept():
    assert kind(pd.DataFrame({"z": COUNT, "price": np.sort(NOISE)})) == "number"


@pytest.mark.parametrize(
    "disguise",
    [
        np.log,
        np.log1p,
        lambda y: np.log10(y).round(2),
        lambda y: np.log(y).astype("float32"),
        lambda y: y / 1000,
        lambda y: (y / 1000).round(1),
        lambda y: y // 1000,
        lambda y: y.round(),
        lambda y: (y / 5000).round() * 5000,
        lambda y: 1 / y,
        lambda y: (y / 1000).mask(COUNT % 40 == 0),
    ],
)
def test_a_function_of_the_target_is_asked_about(disguise):
    assert_is_asked_about(FLATS.assign(z=disguise(FLATS["price"])), "exact order")


@pytest.mark.parametrize(
    ("name", "target"), [("price", "log_price"), ("log_price", "price"), ("income_before_tax", "tax")]
)
def test_no_name_settles_a_column_in_the_targets_order(name, target):
    with pytest.raises(ValueError, match=f"'{name}' .* exact order"):
        kinds_of(FLATS.rename(columns={"price": name}), np.log(FLATS["price"]).rename(target))


def test_a_good_predictor_is_kept_whatever_its_name():
    asked = FLATS["price"] * (1 + np.roll(NOISE, 1) / 1000)
    assert kind(FLATS.assign(price_asked=asked), "price_asked") == "number"
    assert kind(FLATS.assign(z=AREA // 10, price=AREA // 10 + NOISE / 20)) == "number"


@pytest.mark.parametrize("exact", [1000 * AREA, np.exp(AREA / 50), AREA**3])
def test_the_targets_only_cause_is_kept(exact):
    assert kind(FLATS.assign(price=exact), "area") == "number"


def test_numbers_among_letters_are_labels():
    boats = [*np.resize([str(i) for i in range(1, 25)], ROWS - 9), *"AABBCC", "C D", "13 15", "5 7"]
    assert kind(FLATS.assign(z=boats)) == "category"
