"""A table that was read from a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ..._input.columns import positions


@dataclass(frozen=True)
class Sheet:
    """A file's columns, which the estimators take as X, or with one column as y."""

    columns: dict[str, pa.ChunkedArray]  # the cells' text as it was written, or the types that the file stores
    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    source: str  # the file's name, for messages
    decimal: str | None = None  # "point" or "comma", if the user has said which is the decimal mark
    separator: str | None = None  # of a text file. Semicolons suggest decimal commas.
    faults: dict[str, str] = field(default_factory=dict)  # why a column cannot be read, by its name
    # A workbook's columns of percentages and durations, as the fractions and seconds that it stores, by row number.
    stored: dict[str, dict[int, str]] = field(default_factory=dict)

    def column(self, name: str) -> pa.ChunkedArray:
        """The cells under exactly this name. A fault is raised only here, so an unused column does no harm."""
        if name in self.faults:
            raise TypeError(self.faults[name])  # as for a column of lists
        return self.columns[name]

    def select(self, names: Sequence[str]) -> Sheet:
        """The columns that these names match, in their order and under the file's own spelling."""
        own = list(self.columns.items())
        return replace(self, columns=dict(own[i] for i in positions(names, list(self.columns), self.source)))

    def without(self, name: str) -> Sheet:
        """All the columns but the one of exactly this name."""
        return replace(self, columns={own: cells for own, cells in self.columns.items() if own != name})

    def take(self, are_kept: np.ndarray) -> Sheet:
        """The rows for which a boolean array is true."""
        if are_kept.all():
            return self
        columns = {name: cells.filter(pa.array(are_kept)) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[are_kept])

    def as_stored(self, names: Sequence[str]) -> Sheet:
        """With 0.3 for a workbook's 30% in these columns, and seconds for its durations."""
        plain = {
            name: pa.chunked_array([[self.stored[name].get(row, "") for row in self.rows]])
            for name in self.stored.keys() & self.select(names).columns.keys()
        }
        return replace(self, columns=self.columns | plain)
