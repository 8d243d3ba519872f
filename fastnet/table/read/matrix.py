"""A sheet of numbers as the array that a network takes."""

from __future__ import annotations

import numpy as np

from .cells import Cells
from .numbers import Hints, NumberFormat, are_booleans, read_booleans, shown_decimal
from .sheet import Sheet


def read_matrix(sheet: Sheet) -> np.ndarray:
    """(rows, columns) of float64. A network knows no units, words or missing values, so those are refused."""
    columns = [Cells.of(f"column {name!r} of {sheet.source}", each, sheet.rows) for name, each in sheet.columns.items()]
    given = {".": "point", ",": "comma", None: None}[sheet.decimal]
    hints = Hints(given, shown_decimal(columns), "comma" if sheet.separator == ";" else "point")
    matrix = np.empty((len(sheet.rows), len(columns)))
    for position, cells in enumerate(columns):
        numbers, strays = read_booleans(cells) if are_booleans(cells) else NumberFormat().read(cells, hints)
        cells.refuse(strays, "a plain number")
        cells.reject(np.isnan(numbers), "but only a table's model takes missing values", "Fill in the cell")
        matrix[:, position] = numbers
    return matrix
