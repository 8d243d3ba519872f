"""A frame, an array or a file's sheet as named columns of cells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.utils import check_array

from ..._cached import cached_property
from ..._input.columns import _plain
from .cells import Cells
from .numbers import Hints, NumberFormat, shown_decimal
from .sheet import Sheet


@dataclass(frozen=True)
class Table:
    """Columns that become `Cells` when first asked for, so those that a model does not use cost nothing."""

    names: list[str]  # x0, x1 and so on for an array, or for a frame that numbers its columns from 0
    has_names: bool
    column: Callable[[Any], Any]  # `column(keys[i])` is column i, in its own container
    keys: Any
    rows: np.ndarray | range  # the number that a message gives each of the container's rows
    sheet: Sheet | None = None
    chosen: np.ndarray | None = None  # the positions of the rows that are read, unless all are
    _cells: dict[int, Cells] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, X: Any) -> Table:
        """X is a `Sheet`, a frame of pandas, Polars or Arrow, a list of dicts, or anything like a matrix."""
        X = X.read_all() if isinstance(X, pa.RecordBatchReader) else X
        if isinstance(X, Sheet):
            table = cls(list(X.columns), True, X.column, list(X.columns), X.rows, X)
        elif (isinstance(X, str | PathLike | Mapping) and not issparse(X)) or hasattr(X, "collect"):
            raise TypeError(f"X must be a data frame in memory or an array, got a {type(X).__name__}")
        elif is_frame(X):
            table = cls._of_frame(X)
        elif isinstance(X, list | tuple) and any(isinstance(row, Mapping) for row in (*X[:1], *X[-1:])):
            labels = _keys_of_records(X)
            table = cls._labelled(labels, lambda key: [row.get(key) for row in X], labels, len(X))
        else:
            array = _as_matrix(X)
            keys = range(array.shape[1])
            table = cls([f"x{i}" for i in keys], False, array.T.__getitem__, keys, range(len(array)))
        if 0 in (shape := (len(table), len(table.names))):
            raise ValueError(f"{table.source} must have at least one row and one column, got shape {shape}")
        return table

    @classmethod
    def _of_frame(cls, frame: Any) -> Table:
        if isinstance(frame, pd.DataFrame):
            # Wrapping a column in a Series takes longer than predicting a row.
            column = getattr(frame, "_get_column_array", None) or (lambda position: frame.iloc[:, position])
            return cls._labelled(frame.columns.tolist(), column, range(frame.shape[1]), len(frame))
        is_arrow = hasattr(frame, "column_names") and not hasattr(frame, "iloc")
        labels = list(frame.column_names if is_arrow else frame.columns)
        return cls._labelled(labels, frame.__getitem__, range(len(labels)) if is_arrow else labels, len(frame))

    @classmethod
    def _labelled(cls, labels: list[Any], column: Callable[[Any], Any], keys: Any, rows: int) -> Table:
        has_names = labels != list(range(len(labels)))
        names = list(map(str, labels)) if has_names else [f"x{i}" for i in labels]
        if len(set(names)) < len(names):
            raise ValueError(f"X has two columns named {Counter(names).most_common(1)[0][0]!r}")
        return cls(names, has_names, column, keys, range(rows))

    def __len__(self) -> int:
        return len(self.rows if self.chosen is None else self.chosen)

    @property
    def source(self) -> str:
        """What a message calls the table."""
        return self.sheet.source if self.sheet else "X"

    def take(self, positions: np.ndarray) -> Table:
        """The table with only these rows, whose positions must rise."""
        return self if len(positions) == len(self) else replace(self, chosen=positions)

    def cells(self, position: int) -> Cells:
        if position not in self._cells:
            title = f"column {self.names[position]!r}" + (f" of {self.source}" if self.sheet else "")
            cells = Cells.of(title, self.column(self.keys[position]), self.rows)
            self._cells[position] = cells if self.chosen is None else cells.take(self.chosen)
        return self._cells[position]

    def readable_columns(self) -> Iterator[Cells]:
        for position in range(len(self.names)):
            with suppress(TypeError):  # a column that the model does not use may hold anything
                yield self.cells(position)

    def read_numbers(self, cells: Cells) -> np.ndarray:
        """The cells in the format that they show, with NaN where there is no number."""
        hints = self.hints_for(cells)
        return NumberFormat.learn(cells, hints).read(cells, hints)[0]

    def hints_for(self, cells: Cells) -> Hints:
        """What the rest of the table says of the decimal mark in these cells."""
        return self._hints if cells.is_text or self.sheet else Hints()

    @cached_property
    def _hints(self) -> Hints:
        given, separator = (self.sheet.decimal, self.sheet.separator) if self.sheet else (None, None)
        if given:
            return Hints(given)
        return Hints(shown=shown_decimal(self.readable_columns()), usual="comma" if separator == ";" else "point")


def _keys_of_records(rows: Sequence[Any]) -> list[Any]:
    """The keys of a list of dicts. If some rows said "Area" and the others "area", half would be read as gaps."""
    for i, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(f"X is a list of dicts, but its row {i} is a {type(row).__name__}")
    keys, first = list(dict.fromkeys(chain.from_iterable(rows))), dict[str, Any]()
    if any(len(row) < len(keys) for row in rows):
        for key in keys:
            other = first.setdefault(_plain(str(key)), key)
            if other is not key and not any(key in row and other in row for row in rows):
                raise ValueError(f"some rows of X have the key {other!r} and others {key!r}. Spell it in one way.")
    return keys


def is_frame(X: Any) -> bool:
    is_batch = isinstance(X, pa.RecordBatch)  # which has no shape in pyarrow 15
    return is_batch or (hasattr(X, "columns") and hasattr(X, "shape") and len(X.shape) == 2)


def _as_matrix(X: Any) -> np.ndarray:
    if isinstance(X, list | tuple):
        X = np.array(X, object)  # or one word would make text of all the numbers
    elif isinstance(X, np.ma.MaskedArray):
        X = np.array(X.tolist(), object)  # None where it is masked
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
