"""Row counters and copies of the target are left out, and real measurements are not."""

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


@pytest.mark.parametrize("counter", COUNTERS)
@pytest.mark.parametrize("by", [[], ["price"], ["area"], ["town"], ["town", "price"]], ids=str)
def test_a_counter_is_left_out_however_the_table_was_sorted(counter, by):
    table = FLATS.sort_values(by).assign(z=COUNTERS[counter])
    assert kind(table) == kind(table.sample(frac=1, random_state=0)) == "identifier"


def test_a_counter_in_an_array_and_beside_sorted_classes():
    table = FLATS.sort_values("town")
    assert list(kinds_of(np.c_[COUNT, table["area"]], table["town"]).values()) == ["identifier", "number"]


def test_rows_that_were_filtered_after_sorting():
    assert kind(FLATS.sort_values("price").assign(z=COUNT).sample(100, random_state=0)) == "identifier"


def test_every_other_row_of_a_sorted_table():
    assert kind(FLATS.sort_values("price").assign(z=2 * COUNT)) == "identifier"


@pytest.mark.parametrize(
    ("z", "y"),
    [
        (1720 + COUNT, np.sort(NOISE)),
        (5 * COUNT, NOISE),
        (COUNT / 4, NOISE),
        (COUNT, COUNT / 100 + NOISE),
        (COUNT, np.sin(COUNT / 5) + NOISE / 3),
        (COUNT, np.sqrt(COUNT)),
        (COUNT, 2 * COUNT + NOISE * 0.7),
        (COUNT, np.where(COUNT + 40 * NOISE > 150, "ill", "well")),
        (np.sort(AREA.round()), np.sort(AREA) + NOISE),
    ],
    ids=["years", "doses", "fractions", "trend", "wave", "curve", "line", "classes", "repeats"],
)
def test_a_sorted_measurement_is_kept(z, y):
    assert kind(FLATS.assign(z=z, price=y)) == "number"


@pytest.mark.parametrize("measured", [1720 + COUNT, 5 * COUNT], ids=["years", "doses"])
def test_a_counter_goes_and_the_measurement_that_it_follows_stays(measured):
    table = FLATS.assign(z=COUNT, measured=measured, price=COUNT / 100 + NOISE)
    assert (kind(table), kind(table, "measured")) == ("identifier", "number")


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
        lambda y: (y / 1000).mask(COUNT % 40 == 0),
    ],
)
def test_a_disguised_copy_is_left_out(disguise):
    assert kind(FLATS.assign(z=disguise(FLATS["price"]))) == "target"


def test_any_rising_function_is_a_copy_under_the_targets_name():
    assert kind(FLATS.assign(PriceInEuros=FLATS["price"] * 1.17), "PriceInEuros") == "target"


def test_a_good_predictor_is_no_copy():
    asked = FLATS["price"] * (1 + np.roll(NOISE, 1) / 1000)
    assert kind(FLATS.assign(price_asked=asked), "price_asked") == "number"
    assert kind(FLATS.assign(z=(asked / 1000).round())) == "number"
    assert kind(FLATS.assign(z=AREA // 10, price=AREA // 10 + NOISE / 20)) == "number"
    for exact in 1000 * AREA, np.exp(AREA / 50), AREA**3:
        assert kind(FLATS.assign(price=exact), "area") == "number"


def test_numbers_among_letters_are_labels():
    boats = [*np.resize([str(i) for i in range(1, 25)], ROWS - 9), *"AABBCC", "C D", "13 15", "5 7"]
    assert kind(FLATS.assign(z=boats)) == "category"
