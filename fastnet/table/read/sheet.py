"""A table that was read from a file."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Sheet:
    """A file's columns, which the estimators take as X, or with one column as y."""

    columns: dict[str, pa.ChunkedArray]  # the cells' text as it was written, or the types that the file stores
    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    source: str  # the file's name, for messages
    decimal: str | None = None  # "." or ",", if the user has said which is the decimal mark
    separator: str | None = None  # of a text file. Semicolons suggest decimal commas.
