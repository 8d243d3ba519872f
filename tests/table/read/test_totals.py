"""Rows that sum up a table are told from its data."""

import numpy as np
import pyarrow as pa
import pytest

from fastnet.table.read.margins import margin_rows
from fastnet.table.read.sheet import Sheet

ROWS = [("Ann", 50 + row, 1000 + row**2) for row in range(30)]
AREAS, PRICES = np.array([row[1:] for row in ROWS]).T
TOTAL = ("Total", AREAS.sum(), PRICES.sum())


@pytest.mark.parametrize(
    ("below", "expected"),
    [
        ([TOTAL, ("Average", AREAS.mean(), PRICES.mean()), ("Max", 79, 1841), ("Count", 30, 30)], [30, 31, 32, 33]),
        ([("Min", 50, 1000), ("Mittelwert", AREAS.mean(), PRICES.mean())], [30, 31]),
        ([("Max", 61, 1234), ("Total", TOTAL[1] + 61, TOTAL[2] + 1234)], [31]),
        ([("Max", 79, 1841)], []),
        ([("", TOTAL[1] + 1, TOTAL[2] - 2)], [30]),
        ([("Ann", 61, TOTAL[2])], []),
        ([("Yhteensä", AREAS.mean(), PRICES.sum())], [30]),
        ([("", *TOTAL[1:]), ("Source: land registry", "", "")], [30]),
    ],
)
def test_rows_below_the_data(below, expected):
    columns = [pa.chunked_array([list(map(str, cells))]) for cells in zip(*ROWS, *below, strict=True)]
    sheet = Sheet(dict(zip(("owner", "area", "price"), columns, strict=True)), np.arange(len(columns[0])), "t.csv")
    assert list(margin_rows(sheet)) == expected
