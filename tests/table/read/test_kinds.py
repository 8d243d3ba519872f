"""The kind that a column's cells, or the user, give it."""

import numpy as np
import pandas as pd
import pytest

from fastnet.table.read.cells import Cells
from fastnet.table.read.kinds import learn_column
from fastnet.table.read.numbers import Hints

ROWS = range(60)


def learn(values, kind=None):
    return learn_column("x", Cells.of("column 'x'", values), Hints(), 1024, 2, kind)


def read(column, values):
    return column.read(Cells.of("column 'x'", values), Hints())


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"{i} Main Street" for i in ROWS], "identifier"),
        ([f"{i // 2} ELM RD" if i % 5 else "3 Oak Lane" for i in ROWS], "category"),
        ([f"{i} square feet" for i in ROWS], "number"),
        ([f"{i} notes" + " and more" * 20 * (i == 9) for i in ROWS], "identifier"),
        (["0%", "50%", "100%"] * 20 + ["1 - 10%"], "category"),
        (["0", "1", "2", "3 to 5"] * 15, "category"),
        (["5k", "5k", "marathon"] * 20, "category"),
        ([f"name {i}" for i in ROWS], "identifier"),
        ([f"name {max(i, 2)}" for i in ROWS], "category"),
        ([f"{i}:07.25" for i in range(1, 60)], "number"),
    ],
)
def test_kinds(values, kind):
    assert learn(values).kind == kind


@pytest.mark.parametrize("stray", ["12-15", "oops", "5 lb", "12 Oak Lane"])
def test_a_stray_cell_among_many_numbers_names_the_setting(stray):
    with pytest.raises(ValueError, match=r"in row 60, .* columns={'x': 'category'} or --column x=category"):
        learn([*map(str, ROWS), stray])


def test_dates_in_a_doubtful_order_name_the_setting():
    values = ["01/02/2024", "01/03/2024"]
    with pytest.raises(ValueError, match="--column x=%d/%m/%Y"):
        read(learn(values), values)


@pytest.mark.parametrize("values", [["007", "012"] * 9, pd.Categorical([7, 12] * 9), ["7 Elm Road", "12 Elm Road"] * 9])
def test_named_numbers_are_numbers(values):
    assert read(learn(values, "number"), values)[0].tolist() == [7, 12] * 9


def test_a_word_among_named_numbers_is_refused():
    values = ["1", "2", "many", "many"]
    with pytest.raises(ValueError, match="'many' in row 2, which is not a number"):
        read(learn(values, "number"), values)


@pytest.mark.parametrize("values", [[1.5, 2.5] * 9, list(ROWS), ["same"] * 9])
def test_named_categories_are_categories(values):
    assert learn(values, "category").kind == "category"


TENTHS = np.float32([0.1, 0.2, 0.3] * 9)
DAYS = pd.DatetimeIndex(["2024-01-01", "2024-01-02", "2024-01-03"] * 9)
ZONED = DAYS.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (pd.Categorical(TENTHS), TENTHS),
        (TENTHS, pd.Categorical(TENTHS)),
        (TENTHS, TENTHS.astype(float)),
        (TENTHS, ["0.1", "0.2", "0.3"] * 9),
        (DAYS.as_unit("s"), DAYS.as_unit("ns")),
        (pd.Categorical(DAYS), DAYS),
        (pd.Categorical(ZONED), ZONED),
        (DAYS.strftime("%Y-%m-%d"), DAYS),
        (pd.Categorical(DAYS - DAYS[0]), DAYS - DAYS[0]),
    ],
)
def test_a_category_matches_in_another_type(old, new):
    assert read(learn(old, "category"), new)[1].tolist() == [0, 1, 2] * 9


@pytest.mark.parametrize(("years", "kind"), [(1, "number"), (3, "number"), (4, "category")])
def test_padded_numbers_that_are_too_rare_for_categories_stay_numbers(years, kind):
    days = Cells.of("column 'day'", [f"{day:03}" for day in range(1, 366)] * years)
    assert learn_column("day", days, Hints(), 1024, 4).kind == kind


def test_a_few_codes_do_not_make_tickets_of_many_numbers():
    with pytest.raises(ValueError, match="'12B' in row 60"):
        learn([*map(str, ROWS), "12B", "A5", "C3"])
    assert learn([*map(str, ROWS), *(f"A{i}" for i in range(20))]).kind == "identifier"
