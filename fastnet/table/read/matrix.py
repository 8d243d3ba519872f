"""A sheet of numbers as the array that a network takes."""

from __future__ import annotations

import numpy as np

from .frames import Table
from .numbers import NumberFormat, are_booleans, read_booleans
from .sheet import Sheet


def read_matrix(sheet: Sheet) -> np.ndarray:
    """(rows, columns) of float64. A network knows no units, words or missing values, so those are refused."""
    table = Table.of(sheet.as_stored(list(sheet.columns)))
    matrix = np.empty((len(table), len(table.names)))
    for position in range(len(table.names)):
        cells = table.cells(position)
        hints = table.hints_for(cells)
        numbers, strays = read_booleans(cells) if are_booleans(cells) else NumberFormat().read(cells, hints)
        cells.refuse(strays, "a plain number")
        cells.reject(np.isnan(numbers), "but only a table's model takes missing values", "Fill in the cell")
        matrix[:, position] = numbers
    return matrix
