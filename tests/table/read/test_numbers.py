"""Cells from any container, read as numbers and booleans."""

import datetime as dt
import json
from dataclasses import asdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnet.table.read.cells import Cells
from fastnet.table.read.numbers import Hints, NumberFormat, are_booleans, are_codes, read_booleans, shown_decimal

NAN = np.nan


def cells(column):
    return Cells.of("column 'x'", column, range(2, len(column) + 2))


def read(column, trained_on=None, **hints):
    """By a format that has been saved and loaded. `hints` describe `column`."""
    if trained_on is None:
        learned = NumberFormat.learn(cells(column), Hints(**hints))
    else:
        learned = NumberFormat.learn(cells(trained_on))
    learned = NumberFormat(**json.loads(json.dumps(asdict(learned))))
    numbers, strays = learned.read(cells(column), Hints(**hints))
    cells(column).refuse(strays, learned.expected)
    return numbers


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["1", " 2.5 ", "", None, "N/A", "?", "-1e3", "+.5"], [1, 2.5, NAN, NAN, NAN, NAN, -1000, 0.5]),
        (["1,5", "2,500", "-3", "null"], [1.5, 2.5, -3, NAN]),
        (["0,123", "1,5e3", "", "n.a."], [0.123, 1500, NAN, NAN]),
        (["1,5"] * 1500 + ["1.200"], [1.5] * 1500 + [1200]),
        (["1,234.5", "2,500", "12,34,567"], [1234.5, 2500, 1234567]),
        (["1.234,5", "2.500", "1.234.567"], [1234.5, 2500, 1234567]),
        (["1 234,5", "1\u00a0234", "1\u202f234", "1'234", "1’234"], [1234.5, 1234, 1234, 1234, 1234]),
        (["$1,200", "-$5", "$-5", "($5)", "$(5)", "$ 7", "900"], [1200, -5, -5, -5, -5, 7, 900]),
        (["12,50 €", "€3", "(4 €)"], [12.5, 3, -4]),
        (["USD 12", "13 USD"], [12, 13]),
        (["12 sq ft", "13 Sq. Ft.", "14sqft"], [12, 13, 14]),
        (["12 m²", "13 m2"], [12, 13]),
        (["1 year", "2 years"], [1, 2]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["−5", "１２．５", "(5)"], [-5, 12.5, -5]),
        (["9:30", "10:01:02.5"], [34200, 36062.5]),
        (["3:33.23", "0:59,5", "1:13:33", "30:00:00"], [213.23, 59.5, 4413, 108000]),
        (
            ["12:30 AM", "2:30 pm", "1 days 02:00:00", "-1 days +23:00:00", "40:00"],
            [1800, 52200, 93600, -3600, 144000],
        ),
        (["1.234,50-", "12,-", "1.200,–", "–5"], [-1234.5, 12, 1200, -5]),
        (["\u200e12", "13\u200b"], [12, 13]),
        (["9 m/s2", "8 m/s²"], [9, 8]),
        (["900", *["1,250"] * 10], [900, *[1250] * 10]),
        (["$900", "$1,200"], [900, 1200]),
        (["900 km", *["1.250 km"] * 10], [900, *[1250] * 10]),
        (["1,5", 2.125, Decimal("3.125"), 4, True], [1.5, 2.125, 3.125, 4, 1]),
        (np.ma.masked_equal([1, -999], -999), [1, NAN]),
        (pd.array([1, None], "Int8"), [1, NAN]),
        (pd.Series([2.5, None], dtype="category"), [2.5, NAN]),
        (pd.Series(["1.5", NAN], dtype=object), [1.5, NAN]),
        (pd.Series([0, 1.5], dtype="Sparse[float]"), [0, 1.5]),
        (pa.chunked_array([["1.5"], [None, "2"]]), [1.5, NAN, 2]),
        (pa.array(["1.5", None, "1.5"]).dictionary_encode(), [1.5, NAN, 1.5]),
        (pa.array([Decimal("1.234"), None]), [1.234, NAN]),
        (pa.array([dt.time(9, 30), None], pa.time32("s")), [34200, NAN]),
        (pa.array([dt.timedelta(minutes=1), None]), [60, NAN]),
        (pa.array(["9", "", "1.5", None], pa.large_string())[1:], [NAN, 1.5, NAN]),
        (pa.nulls(2), [NAN, NAN]),
    ],
)
def test_forms_of_numbers(column, expected):
    assert_array_equal(read(column), expected)


@pytest.mark.parametrize(
    ("trained_on", "column", "hints", "expected"),
    [
        (["1.234,5"], ["2.500"], {}, [2500]),
        (["1,5"], ["2,500"], {}, [2.5]),
        (["1,5"], ["2.500"], {"usual": "comma"}, [2500]),
        (["1.234,5"], ["1234.5", "2.500"], {}, [1234.5, 2.5]),
        (["1.234,5"], ["1.5e1"], {}, [15]),
        (["1.234,5"], [2.125, "n/a"], {}, [2.125, NAN]),
        (["1.234,5"], ["2.500"], {"given": "point"}, [2.5]),
        (["1.5"], ["2,500"], {}, [2500]),
        ([1.5], ["2.500"], {}, [2.5]),
        ([1.5], ["2,500"], {"usual": "comma"}, [2.5]),
        (["900"], ["2.500"], {"shown": "comma"}, [2500]),
        (["$900"], ["1200"], {}, [1200]),
        (["12%", "80%"], [12, 0.5], {}, [12, 0.5]),
        (["1 days 02:00:00"], ["3 days"], {}, [259200]),
        (["3 days"], ["1 days 12:00:00", "2 days", "4"], {}, [1.5, 2, 4]),
        (["3 days"], pd.to_timedelta(["36h"]), {}, [1.5]),
        (["3 days"], [dt.timedelta(2)], {}, [2]),
        ([dt.time(9, 30)], ["10:00"], {}, [36000]),
        (pa.array([dt.time(9, 30)]), ["10:00"], {}, [36000]),
    ],
)
def test_new_cells_follow_training_unless_they_plainly_differ(trained_on, column, hints, expected):
    assert_array_equal(read(column, trained_on, **hints), expected)


@pytest.mark.parametrize(
    ("trained_on", "column", "hints", "cause"),
    [
        (None, ["1,200", "900"], {}, "decimals or for thousands"),
        (None, ["2.500", "900"], {}, "decimals or for thousands"),
        (None, ["1.234"], {"usual": "comma"}, "decimals or for thousands"),
        (["900"], ["2.500"], {}, "decimals or for thousands"),
        (["1,5"], ["2.500"], {}, "decimals or for thousands"),
        (["1.5"], ["2,500"], {"usual": "comma"}, "decimals or for thousands"),
        (["1.234,5"], ["2.500"], {"shown": "point"}, "decimals or for thousands"),
        (["1.234,5"], ["2.5", "2.500", "1.200"], {}, "decimal comma"),
        (None, ["1,5", "2.5", "3.5"], {}, "decimal point"),
        (None, ["1.5"], {"given": "comma"}, "decimal comma"),
        (["$5"], ["€5"], {}, r"number in '\$'"),
        (["5 kg"], ["5 lb"], {}, "number in 'kg'"),
        (["5 MW"], ["5 mW"], {}, "number in 'MW'"),
        (["12k"], ["900"], {}, "number in 'k'"),
        (["5 min"], pd.to_timedelta(["5min"]), {}, "number in 'min'"),
        (["$12k"], [12_000], {}, "number in"),
        (["$12m"], ["12000000"], {}, "number in"),
        (["1,5 Mio. €"], ["1500000"], {}, "number in"),
        (None, [*["1,250"] * 10, "1900"], {}, "decimals or for thousands"),
        (None, ["12k", 900, 800], {}, "not a number"),
        ([0.12], ["12%"], {}, "not a number"),
        (["12%", "80%"], [0.12], {}, "percentage or a fraction"),
        (["12%", "80%"], ["0.12"], {}, "percentage or a fraction"),
        (None, ["2.500", "900"], {"shown": "point"}, "--decimal"),
        (None, ["1.250", "2.340"], {"shown": "point", "usual": "comma"}, "--decimal"),
        (None, ["50:18", "1:13:33"], {}, "hours or with minutes"),
        (None, ["3:33", "3:33.23"], {}, "hours or with minutes"),
        (["1:13:33"], ["50:18"], {}, "hours or with minutes"),
        (pd.to_timedelta(["73min"]), ["50:18"], {}, "hours or with minutes"),
        (["50:18", "59:02"], ["1:13:33"], {}, "has seconds"),
        (None, ["inf", "1"], {}, "finite"),
        (None, ["1e999", "x"], {}, "finite"),
        (None, [10**400], {}, "finite"),
        *(
            ([1], [text], {}, "not a number")
            for text in ("3rd", "10²", "1½", "5 Jan", "1-2", "12-", "<5", "(5", "1,23,4", "0,123,456", "1 2", "1:30")
        ),
    ],
)
def test_doubtful_cells_are_refused_by_column_and_row(trained_on, column, hints, cause):
    with pytest.raises(ValueError, match=f"column 'x' has .* in row 2, .*{cause}"):
        read(column, trained_on, **hints)


def test_words_are_marked_and_the_numbers_kept():
    column = cells(["1.5", "not measured", "", "QX/3 70001"])
    numbers, strays = NumberFormat.learn(column).read(column)
    assert_array_equal(numbers, [1.5, NAN, NAN, NAN])
    assert strays.tolist() == [False, True, False, True]


def test_a_late_row_shows_the_mark():
    assert read(["2.500"] * 1500 + ["1.234,5"])[0] == 2500


@pytest.mark.parametrize(("cell", "shown"), [("1.250", "point"), ("1,250", "comma")])
@pytest.mark.parametrize("usual", ["point", "comma"])
@pytest.mark.parametrize("trained_on", [None, [1.5]])
def test_a_columns_own_thousands_beat_the_decimals_of_another(cell, shown, usual, trained_on):
    assert read(["900", *[cell] * 10], trained_on, shown=shown, usual=usual).tolist() == [900, *[1250] * 10]


def test_other_columns_show_the_mark_only_if_they_agree():
    assert shown_decimal(map(cells, [["1,5"], ["2.500"], ["a.b", "1.5"], [1.5]])) == "comma"
    assert shown_decimal(map(cells, [["1,5"], ["1.5"]])) is None


def test_a_message_quotes_the_start_of_a_long_cell():
    with pytest.raises(ValueError, match=r"has '1{40}\.\.\.' in row 3"):
        read(["900", "1" * 200_000 + "x"], [1])


@pytest.mark.parametrize("column", [[3, None], [3.0, NAN], ["3", ""], [Decimal("3.0"), pd.NA], pa.array([3, None])])
def test_a_category_has_one_text(column):
    assert cells(column).text().to_pylist() == ["3", ""]


def test_intervals_have_one_text_with_and_without_gaps():
    whole, gapped = (pd.Series(pd.cut(values, [0, 10])) for values in ([5, 5], [5, NAN]))
    for column in (whole, gapped):
        assert cells(column).text()[0].as_py() == "(0, 10]"


@pytest.mark.parametrize("make", [list, pa.array, lambda values: pd.array(values, "Int64")])
def test_long_whole_numbers_stay_exact(make):
    column = cells(make([7_100_000_000_000_000_001, None]))
    assert column.text().to_pylist() == ["7100000000000000001", ""]
    assert are_codes(column)


def test_polars_columns():
    pl = pytest.importorskip("polars")
    assert cells(pl.Series([2**100 + 1], dtype=pl.Int128)).text().to_pylist() == [str(2**100 + 1)]
    assert_array_equal(read(pl.Series(["1,5", None])), [1.5, NAN])
    assert cells(pl.Series(["b", None], dtype=pl.Enum(["a", "b"]))).text().to_pylist() == ["b", ""]


def test_codes():
    assert are_codes(cells(["007", "12", ""]))
    assert not any(are_codes(cells(column)) for column in (["0", "12"], ["0.5", "01"], ["1e20"], [1e20], ["09:30"]))


def test_booleans():
    assert all(
        are_booleans(cells(column)) for column in (["TRUE", "false", "n/a"], [True, None], pa.array([True, None]))
    )
    assert not any(are_booleans(cells(column)) for column in (["0", "1"], ["true", "maybe"], [""]))
    numbers, strays = read_booleans(cells(["True", "0", "", "2"]))
    assert_array_equal(numbers, [1, 0, NAN, NAN])
    assert strays.tolist() == [False, False, False, True]


@settings(max_examples=40)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ","), ("", ".")]),
    st.sampled_from(["{}", "${}", "{} €", "{} kg"]),
)
def test_written_amounts_read_back_together_and_alone(cents, marks, form):
    column = [form.format(f"{Decimal(each) / 100:,.2f}".translate({44: marks[0], 46: marks[1]})) for each in cents]
    assert read(column).tolist() == [each / 100 for each in cents]
    assert read(column[-1:], column) == cents[-1] / 100


@settings(max_examples=40)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_a_word_beside_them_does_not_change_the_numbers(values):
    column = cells([*map(repr, values), "word"])
    assert NumberFormat("point").read(column)[0][:-1].tolist() == values
