"""The row of totals under a table: a labelled last row that holds the sums."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .cells import Cells, matches
from .frames import Table
from .numbers import NumberFormat
from .sheet import Sheet

_LABEL = (
    r"(?i)\s*(.{1,40} total|totale?s?( .{1,40})?|all"
    r"|totaal|suma?|somme|(gesamt)?summe|(ins)?gesamt|итого|[合总總][計计])\s*:?\s*"
)
_FEWEST_TERMS = 3  # other than zero. Fewer may add up to the next number by chance, as 1, 2, 3 do.
_ROUNDING = 1e-3  # relative, since a spreadsheet sums the digits that it does not show


def margin_rows(sheet: Sheet) -> dict[int, str]:
    """The position of a file's row of totals, if it has one, with its description for a message."""
    return {len(sheet.rows) - 1: "a row of totals"} if _ends_in_totals(Table.of(sheet)) else {}


def refuse_margins(table: Table, y: Cells) -> None:
    """Raise an error if a table to train on ends in a row of totals."""
    if _ends_in_totals(table, y):
        raise ValueError(f"row {y.rows[-1]} of {table.source} is a row of totals, not of data. Delete it.")


def _ends_in_totals(table: Table, *targets: Cells) -> bool:
    columns = [*_readable_columns(table), *targets]
    is_labelled = any(cells.is_text and matches(cells.values[-1:], _LABEL)[0] for cells in columns)
    return is_labelled and any(_ends_in_its_sum(cells, table) for cells in columns)


def _readable_columns(table: Table) -> Iterator[Cells]:
    for position in range(len(table.names)):
        with suppress(TypeError):  # a column that the model does not use may hold anything
            yield table.cells(position)


def _ends_in_its_sum(cells: Cells, table: Table) -> bool:
    try:
        hints = table.hints_for(cells)
        numbers = NumberFormat.learn(cells, hints).read(cells, hints)[0]
    except ValueError:  # the schema refuses such a column, if it is used
        return False
    terms, last = np.nan_to_num(numbers[:-1]), numbers[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.count_nonzero(terms) >= _FEWEST_TERMS and abs(terms.sum() - last) < _ROUNDING * abs(last))
