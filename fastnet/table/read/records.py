"""A list of dicts as columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from ..._input.columns import _plain


class Records:
    """A column for each key of any row. A row that lacks the key has a gap there."""

    def __init__(self, rows: Sequence[Any]) -> None:
        for i, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise TypeError(f"X is a list of dicts, but its row {i} is a {type(row).__name__}")
        self._rows, self.keys = rows, list(dict.fromkeys(chain.from_iterable(rows)))
        if any(len(row) < len(self.keys) for row in rows):
            self._refuse_two_spellings()

    def __getitem__(self, key: Any) -> list[Any]:
        return [row.get(key) for row in self._rows]

    def _refuse_two_spellings(self) -> None:
        """If some rows said "Area" and the others "area", one kind would silently be read as gaps."""
        first: dict[str, Any] = {}
        for key in self.keys:
            other = first.setdefault(_plain(str(key)), key)
            if other is not key and not any(key in row and other in row for row in self._rows):
                raise ValueError(f"some rows of X have the key {other!r} and others {key!r}. Spell it in one way.")
