"""Only a labelled last row that holds the sums is a row of totals."""

import numpy as np
import pyarrow as pa
import pytest

from fastnet.table.read.frames import Table
from fastnet.table.read.margins import ends_in_totals
from fastnet.table.read.sheet import Sheet

ROWS = [("Ann", 50 + row, 1000 + row**2) for row in range(30)]
AREAS, PRICES = np.array([row[1:] for row in ROWS]).T
TOTAL = ("Total", AREAS.sum(), PRICES.sum())


@pytest.mark.parametrize(
    ("below", "expected"),
    [
        ([TOTAL], [30]),
        ([("Grand total:", "", f"{TOTAL[2] + 0.4}")], [30]),
        ([("Summe", AREAS.mean(), TOTAL[2])], [30]),
        ([("Total", 61, 1234)], []),
        ([("Average", AREAS.mean(), PRICES.mean())], []),
        ([("", *TOTAL[1:])], []),
        ([("Ann", *TOTAL[1:])], []),
        ([TOTAL, ROWS[0]], []),
    ],
)
def test_rows_below_the_data(below, expected):
    columns = [pa.chunked_array([list(map(str, cells))]) for cells in zip(*ROWS, *below, strict=True)]
    sheet = Sheet(dict(zip(("owner", "area", "price"), columns, strict=True)), np.arange(len(columns[0])), "t.csv")
    assert [len(sheet.rows) - 1] * ends_in_totals(Table.of(sheet)) == expected
