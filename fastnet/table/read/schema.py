"""What `fit` learns of a table's columns, and `predict` applies to another table."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._cached import cached_property
from ..._input.columns import positions
from ..._input.warn import warn
from .categories import count_spellings
from .cells import Cells
from .columns import USED, Column, setting
from .frames import Table
from .kinds import learn_column
from .leaks import find_suspects, reason_to_leave_out
from .numbers import Hints, NumberFormat
from .targets import Target

_LONG = 100_000  # rows, above which columns of text are read side by side


class Values(NamedTuple):
    """A table's columns once they are read, by name. Numbers with words among them are in both."""

    numbers: dict[str, np.ndarray]  # with NaN for a missing one. A date is in seconds since 1970.
    codes: dict[str, np.ndarray]  # in the column's vocabulary

    def add(self, name: str, numbers: np.ndarray | None, codes: np.ndarray | None) -> None:
        for arrays, array in zip(self, (numbers, codes), strict=True):
            if array is not None:
                arrays[name] = array


@dataclass(frozen=True)
class Schema:
    columns: dict[str, Column]  # all of training's, in their order
    has_names: bool

    @classmethod
    def learn(
        cls, table: Table, target: Target, most_categories: int, least_rows: int, asked: Mapping[str, str] | None = None
    ) -> tuple[Schema, Values]:
        """The schema, and the table as read by it. A category needs `least_rows` to be kept.

        `asked` is from `asked_kinds`. No guess overrules it.
        """
        asked = asked or {}
        kept = without_dropped(table, asked)
        columns, values = {name: Column(name, "dropped") for name in table.names}, Values({}, {})
        for position, name in enumerate(kept.names):
            cells = kept.cells(position)
            hints = kept.hints_for(cells)
            column = learn_column(name, cells, hints, most_categories, least_rows, asked.get(name))
            numbers, codes = column.read(cells, hints) if column.kind in USED else (None, None)
            kind = column.kind
            if numbers is not None and (np.isnan(numbers).all() or (numbers == numbers[0]).all()):
                kind = "empty" if np.isnan(numbers[0]) else "constant"
            elif kind in USED and name not in asked:
                kind = reason_to_leave_out(column, cells, numbers, target) or kind
            if numbers is not None and not np.isnan(numbers).any():
                column = replace(column, has_gaps=False)
            columns[name] = column if kind in USED else Column(name, kind)
            if kind in USED:
                values.add(name, numbers, codes)
        schema = cls(columns, table.has_names)
        if not schema.used:
            kinds = {name: column.kind for name, column in columns.items()}
            raise ValueError(f"{table.source} has no column to learn from: {kinds!r:.1000}")
        for name, reason in find_suspects(columns, values.codes | values.numbers, target, asked):
            raise ValueError(
                f"column {name!r} of {table.source} {reason}. If so, give {setting(name, 'drop')}. "
                f"If it is a true input, give {setting(name, 'number')}."
            )
        return schema, values

    @cached_property
    def used(self) -> list[str]:
        """The names of the columns that `read` needs."""
        return [name for name, column in self.columns.items() if column.kind in USED]

    def read(self, table: Table, owner: str, threads: int | None = None, only: Collection[str] | None = None) -> Values:
        """Read each used column, or `only` some, as it was read in training. `owner` names the model in messages."""
        jobs = [
            (column, cells, table.hints_for(cells) if column.kind == "number" else Hints())
            for column, cells in self._matched(table, owner, only)
        ]
        if len(table) > _LONG and any(cells.is_text for _, cells, _ in jobs):  # Arrow parses without the GIL
            with ThreadPoolExecutor(threads or pa.cpu_count()) as pool:
                results = list(pool.map(Column.read, *zip(*jobs, strict=True)))
        else:
            results = list(starmap(Column.read, jobs))
        values = Values({}, {})
        for (column, _, _), result in zip(jobs, results, strict=True):
            values.add(column.name, *result)
        return values

    def surprises(self, values: Values, rows: np.ndarray) -> dict[str, np.ndarray]:
        """For each column that has any, which rows have a new or rare category, or a gap where training had none."""
        found = {}
        for name, column in self.columns.items():
            if name in values.numbers and not column.has_gaps:
                found[name] = np.isnan(values.numbers[name][rows])
            elif name in values.codes and column.kind == "category" and column.vocabulary:
                found[name] = values.codes[name][rows] == len(column.vocabulary.categories)
        return {name: are_new for name, are_new in found.items() if are_new.any()}

    def _matched(
        self, table: Table, owner: str = "the model", only: Collection[str] | None = None
    ) -> Iterator[tuple[Column, Cells]]:
        names = self.used if only is None else [name for name in self.used if name in only]
        if self.has_names and table.has_names:
            found = positions(names, table.names, table.source)
        elif len(table.names) != len(self.columns):
            raise ValueError(
                f"X has {len(table.names)} features, but {owner} is expecting {len(self.columns)} features as input"
            )
        else:
            if self.has_names:
                warn(f"X has no column names, so its columns are taken in the order that {owner} was fitted on")
            elif table.has_names:
                warn(f"{owner} was fitted without column names, so X's columns are taken in their order")
            order = {name: i for i, name in enumerate(self.columns)}
            found = [order[name] for name in names]
        return ((self.columns[name], table.cells(i)) for name, i in zip(names, found, strict=True))

    def describe(self, X: Any) -> dict[str, str]:
        """A few words on how each column of the training table was read."""
        remarks = {name: f"{column.kind}, left out" for name, column in self.columns.items()}
        return remarks | {column.name: ", ".join(_facts(column, cells)) for column, cells in self._matched(Table.of(X))}

    def new_categories(self, X: Any) -> list[str]:
        """A sentence on each column that has categories without a feature of their own."""
        notes = []
        for column, cells in self._matched(Table.of(X)):
            if column.kind == "category" and column.vocabulary:
                are_new = (column.vocabulary.read(cells) == len(column.vocabulary.categories)) & ~cells.gaps
                if are_new.any():
                    notes.append(
                        f"A category that was rare or absent in training: {cells.locate(int(are_new.argmax()))} "
                        f"({are_new.sum():,} of {len(cells):,} rows have one)"
                    )
        return notes


def asked_kinds(columns: Any, table: Table) -> dict[str, str]:
    """An estimator's `columns`, checked, and under the table's own names. An array's may be given by position."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise TypeError(
            f"columns must be a dict from names to kinds, such as {{'zip': 'category'}}, got {columns!r:.60}"
        )
    for name, kind in columns.items():
        if not (isinstance(kind, str) and (kind in ("number", "category", "drop") or "%" in kind)):
            raise ValueError(
                f"the kind of column {name!r} must be 'number', 'category', 'drop' or a date's format, "
                f"such as '%d/%m/%Y', got {kind!r:.60}"
            )
    names = [f"x{name}" if name.isdecimal() and not table.has_names else name for name in map(str, columns)]
    found = positions(names, table.names, table.source)
    return {table.names[i]: kind for i, kind in zip(found, columns.values(), strict=True)}


def without_dropped(table: Table, asked: Mapping[str, str]) -> Table:
    """The table without the columns that are asked to be dropped, so that nothing reads them."""
    kept = [i for i, name in enumerate(table.names) if asked.get(name) != "drop"]
    if len(kept) == len(table.names):
        return table
    if not kept:
        raise ValueError(f"{table.source} has no column to learn from, since all are dropped")
    return replace(table, names=[table.names[i] for i in kept], keys=[table.keys[i] for i in kept])


def _facts(column: Column, cells: Cells) -> Iterator[str]:
    if isinstance(column.format, NumberFormat):
        yield f"number in {column.format.unit}" if column.format.unit else "number"
        if column.format.decimal == "comma":
            yield "decimal comma"
    else:
        yield column.kind
    if column.kind == "category":
        counts = count_spellings(cells)
        missing = counts.pop("", 0)
        yield f"{len(counts):,} values"
    else:
        missing = int(cells.gaps.sum())
        if column.vocabulary:
            yield "or " + " or ".join(f"{word!r:.40}" for word in column.vocabulary.categories)
    if missing:
        yield f"{missing:,} missing"
