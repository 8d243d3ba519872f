"""Cells read as dates."""

import datetime as dt
import json
import locale
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastnet.table.read.cells import Cells, seconds
from fastnet.table.read.dates import DateFormat, are_dates

TOKYO = pd.Series(pd.date_range("2024-01-31 09:00", periods=1, tz="Asia/Tokyo"))


def cells(column):
    return Cells.of("column 'x'", column, range(2, len(column) + 2))


def read(column, trained_on=None, pattern=None):
    """By a format that has been saved and loaded."""
    learned = DateFormat.learn(cells(column if trained_on is None else trained_on), pattern)
    times, strays = DateFormat(**json.loads(json.dumps(asdict(learned)))).read(cells(column))
    cells(column).refuse(strays, learned.expected)
    return times


def assert_times(times, expected):
    np.testing.assert_allclose(times, seconds(np.array(expected, "M8[ms]")), rtol=0, atol=1e-4)


FORMS = {
    "2024-01-31": [
        *("2024-01-31", "2024/1/31", "2024.01.31", "31.01.2024", "31. 1. 2024", "31/01/2024", "1/31/2024", "1/31/24"),
        *("31-Jan-24", "31 January 2024", "31JAN2024", "Jan 31, 2024", "Wednesday, January 31st, 2024", "2024-Jan-31"),
        *("2024年1月31日", "2024-W05-3", "2024-01-30 24:00", "1/31/2024 12:00 AM", dt.date(2024, 1, 31)),
    ],
    "1949-01-01": ["1949-01", "01/1949", "Jan 1949", "Jan-49", "1949M01", "1949 Jan", "1949 Q1", pd.Period("1949Q1")],
    "2024-04-01": ["2024Q2", "Q2 2024", "2024 W14", "2024-W14"],
    "9999-12-31": ["9999-12-31", "31/12/9999", dt.date(9999, 12, 31)],
    "2024-01-31T14:00": [
        *("2024-01-31T14", "2024-01-31 14:00", "1/31/2024 2:00 PM", "1/31/2024, 2:00:00\u202fp.m.", "31 Jan 2024 2pm"),
        *("2024-01-31T14:00Z", "2024-01-31 14:00:00 UTC", "2024-01-31T16:00+02", "2024-01-31T08:30:00-05:30"),
        *("31 Jan 2024 16:00 GMT+0200", "Wed, 31 Jan 2024 14:00:00 GMT", "20240131T140000Z", "2024-01-31T1400"),
        *("Wed Jan 31 14:00:00 2024", "Wed Jan 31 15:00:00 +0100 2024", "31/Jan/2024:12:00:00 -0200"),
        *("31JAN24:14:00:00", "WED JAN 31 14:00:00 2024", "2024-01-31 1600+02:00"),
        *("31.01.2024, 14:00 Uhr", "2024-01-31T15:00+01:00[Europe/Paris]", "31 Jan 2024 19:30 GMT+530"),
        *(dt.datetime(2024, 1, 31, 14), pd.Timestamp("2024-01-31 23:00", tz="Asia/Tokyo")),
    ],
    "2024-01-31T14:00:01.5": ["2024-01-31T14:00:01.5", "2024-01-31T14:00:01,5", "2024-01-31T14:00:01.500000000Z"],
}


@pytest.mark.parametrize(("cell", "expected"), [(cell, time) for time, forms in FORMS.items() for cell in forms])
def test_forms_of_dates(cell, expected):
    assert are_dates(cells([cell, "n/a"])).tolist() == [True, False]
    assert_times(read([cell, "n/a"]), [expected, "NaT"])


@pytest.mark.parametrize("cell", ["20240131", "45322", "1.2.10", "10:30", "2024-25", "31/02/2024", "May", "555-12-34"])
def test_what_is_no_date(cell):
    assert not are_dates(cells([cell, "word"])).any()


@pytest.mark.parametrize("cell", ["Dec 24 19:23:58", "24 Dec 19:23", "2024 Dec 19:23"])
def test_an_hour_does_not_stand_in_for_a_missing_year_or_day(cell):
    assert not are_dates(cells([cell])).any()


@pytest.mark.parametrize(
    ("trained_on", "column", "expected"),
    [
        (None, ["02/11/2023", "13/11/2023 09:30"], ["2023-11-02", "2023-11-13T09:30"]),
        (None, ["2024-01-31", "2024-01-31 09:30"], ["2024-01-31", "2024-01-31T09:30"]),
        (None, ["02.11.2023"], ["2023-11-02"]),
        (None, ["31-Jan-55", "31-Jan-75", "31-Jan-03"], ["1955-01-31", "1975-01-31", "2003-01-31"]),
        (None, ["30/01/24", "31/01/24"], ["2024-01-30", "2024-01-31"]),
        (["31/01/2024"], ["02/11/2023", "2023-02-11"], ["2023-11-02", "2023-02-11"]),
        (["01/31/2024"], ["02/11/2023"], ["2023-02-11"]),
        (["31/01/2024"], ["02/11/2023", "02/13/2023"], ["2023-02-11", "2023-02-13"]),
        (["2024-01-31"], [45322, 45322.5, None], ["2024-01-31", "2024-01-31T12", "NaT"]),
        (["2024-01-31"], ["45322", "20240131", "2024-01-31"], ["2024-01-31"] * 3),
        (["2024-01-31"], pa.array([dt.date(9999, 12, 31), None]), ["9999-12-31", "NaT"]),
        (["2024-01-31"], pd.period_range("2024Q2", periods=1, freq="Q"), ["2024-04-01"]),
        (TOKYO, TOKYO.dt.tz_convert("Europe/Paris"), ["2024-01-31"]),
        (TOKYO, ["2024-01-31T01:00+01:00", "2024-01-31"], ["2024-01-31", "2024-01-30T15"]),
        (["2024-01-31T09:00-05:00"], ["2024-01-31"], ["2024-01-31T05"]),
    ],
)
def test_columns_of_dates(trained_on, column, expected):
    assert_times(read(column, trained_on), expected)


@pytest.mark.parametrize(
    ("trained_on", "column", "cause"),
    [
        (None, ["01/02/2024", "03/04/2024"], "day or with the month"),
        (None, ["24-01-30", "24-01-31"], "day or with the month"),
        (["2024-01-31"], ["01/02/2024"], "day or with the month"),
        (["01/31/2024"], ["01.02.2024"], "day or with the month"),
        (["31.01.2024"], ["01/02/2024"], "day or with the month"),
        (["31/01/2024"], ["01/13/2024", *(f"0{day}/01/2024" for day in range(1, 10))], "not a date"),
        (TOKYO, TOKYO.dt.tz_localize(None), "no time zone"),
        (TOKYO, ["2024-01-31 09:00"], "no time zone"),
        (TOKYO, [45322.5], "no time zone"),
        (None, ["2024-01-31 09:00", "2024-01-31 09:00Z"], "no time zone"),
        (["2024-01-31 09:00"], TOKYO, "has a time zone"),
        (["2024-01-31 09:00"], ["2024-01-31 09:00Z"], "has a time zone"),
        *(
            (["2024-01-31"], [cell], "not a date")
            for cell in (
                "2023-02-29",
                "2024-01-31 25:00",
                "1/31/2024 13:00 PM",
                "2024-01-31 9:00 CST",
                2024,
                1706659200,
            )
        ),
    ],
)
def test_doubtful_dates_are_refused_by_column_and_row(trained_on, column, cause):
    with pytest.raises(ValueError, match=f"column 'x' has .* in row 2, .*{cause}"):
        read(column, trained_on)


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("%d/%m/%Y", " 01/02/2024", "2024-02-01"),
        ("%m/%d/%Y", "01/02/2024", "2024-01-02"),
        ("%Y-%d-%m", "2024-01-02", "2024-02-01"),
        ("%Y%m%d", 20240201, "2024-02-01"),
        ("%Y", 2024, "2024-01-01"),
        ("%B of %Y", "March of 2024", "2024-03-01"),
        ("%d%b%y", "01MAY24", "2024-05-01"),
        ("%d/%m/%Y %H:%M%z", "01/02/2024 09:00+0100", "2024-02-01T08"),
        ("%d/%m/%Y", "2024-02-01", "2024-02-01"),
        ("%d/%m/%Y", dt.date(2024, 2, 1), "2024-02-01"),
    ],
)
def test_a_named_format_is_obeyed(pattern, cell, expected):
    assert_times(read([cell, None], pattern=pattern), [expected, "NaT"])


@pytest.mark.parametrize("cell", ["01/13/2024", "45322", "today", "31/02/2024"])
def test_a_named_format_is_not_overruled(cell):
    with pytest.raises(ValueError, match=f"'{cell}' in row 2, which is not a date in the format %d/%m/%Y"):
        read([cell], pattern="%d/%m/%Y")


@pytest.mark.skipif(
    not (shutil.which("localedef") and Path("/usr/share/i18n/locales/de_DE").exists()), reason="no German locale"
)
@pytest.mark.slow
def test_months_are_english_in_any_locale(tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_TIME)
    locale.setlocale(locale.LC_TIME, "de_DE.UTF-8")
    try:
        for pattern in None, "%d %b %Y":
            assert_times(read(["3 Oct 2024", "4 May 2024"], pattern=pattern), ["2024-10-03", "2024-05-04"])
    finally:
        locale.setlocale(locale.LC_TIME, before)


def test_the_default_format_takes_local_times_for_utc():
    times, _ = DateFormat().read(cells(["2024-01-31 09:00", "2024-01-31 09:00+01:00"]))
    assert_times(times, ["2024-01-31T09", "2024-01-31T08"])


@settings(max_examples=30)
@given(
    st.lists(st.datetimes(dt.datetime(1000, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT", "%d/%m/%Y ", "%m/%d/%Y ", "%d.%m.%Y ", "%d %B %Y ", "%a, %b %d, %Y "]),
    st.sampled_from(["%H:%M:%S", "%I:%M:%S %p"]),
)
def test_written_dates_read_back(times, day, clock):
    trained_on = [dt.datetime(2024, 1, 31).strftime(day + clock)]
    column = [time.strftime(day + clock) for time in times]
    assert_times(read(column, trained_on), [time.replace(microsecond=0) for time in times])
