"""The row of totals under a table: a labelled last row that holds the sums."""

from __future__ import annotations

import numpy as np

from .cells import Cells, matches
from .frames import Table

_LABEL = (
    r"(?i)\s*(.{1,40} total|totale?s?( .{1,40})?|all"
    r"|totaal|suma?|somme|(gesamt)?summe|(ins)?gesamt|итого|[合总總][計计])\s*:?\s*"
)
_FEWEST_TERMS = 3  # other than zero. Fewer may add up to the next number by chance, as 1, 2, 3 do.
_ROUNDING = 1e-3  # relative, since a spreadsheet sums the digits that it does not show


def ends_in_totals(table: Table, *targets: Cells) -> bool:
    columns = [*table.readable_columns(), *targets]
    is_labelled = any(cells.is_text and matches(cells.values[-1:], _LABEL)[0] for cells in columns)
    return is_labelled and any(_ends_in_its_sum(cells, table) for cells in columns)


def _ends_in_its_sum(cells: Cells, table: Table) -> bool:
    try:
        numbers = table.read_numbers(cells)
    except ValueError:  # the schema refuses such a column, if it is used
        return False
    terms, last = np.nan_to_num(numbers[:-1]), numbers[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.count_nonzero(terms) >= _FEWEST_TERMS and abs(terms.sum() - last) < _ROUNDING * abs(last))
