"""A table that was read from a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..._input.columns import positions


@dataclass(frozen=True)
class Sheet:
    """A file's columns, which the estimators take as X, or with one column as y."""

    columns: dict[str, pa.ChunkedArray]  # the cells' text as it was written, or the types that the file stores
    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    source: str  # the file's name, for messages
    decimal: str | None = None  # "." or ",", if the user has said which is the decimal mark
    separator: str | None = None  # of a text file. Semicolons suggest decimal commas.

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
