"""Rows of a table that are not data: totals under it, and units under its header."""

from __future__ import annotations

from functools import partial

import numpy as np

from .cells import Cells, matches
from .frames import Table, count_with_digits
from .numbers import Hints, NumberFormat
from .sheet import Sheet

_MEAN = "average|mean|avg|durchschnitt|mittelwert|moyenne"
_SUM = (
    ".{1,40} total|(sub-? ?)?totale?s?( .{1,40})?|all"
    "|totaal|suma?|somme|(gesamt)?summe|(ins)?gesamt|итого|[合总總][計计]"
)
_STATISTIC = r"median|min(imum)?|max(imum)?|count|std\.?( ?dev)?"  # a label only beside a total or a mean
_UNIT = r"\s*([(\[].{1,20}[)\]]|[\p{Sc}%°].{0,4}|\pL{1,2}[23²³]?|\pL+[ /]\pL\pL?|[A-Z]{3}|years|days)\s*"
_EDGE_ROWS = 200  # at each end, which show whether the whole table needs a look
_CHANCE_ROWS = 10  # in fewer, one column's last number may be the sum of the others by chance
_ROUNDING = 1e-3  # relative, in a total


def margin_rows(sheet: Sheet) -> dict[int, str]:
    """The positions of a file's rows that are not data, each with "a row of totals" or "a row of units"."""
    return _Margins(Table.of(sheet)).find()


def refuse_margins(table: Table, y: Cells) -> None:
    """Raise an error if a table to train on has such a row."""
    for row, what in _Margins(table, y).find().items():
        raise ValueError(f"row {y.rows[row]} of {table.source} is {what}, not of data. Leave it out of X and y.")


class _Margins:
    def __init__(self, table: Table, *targets: Cells) -> None:
        self._columns = [*map(table.cells, range(len(table.names))), *targets]
        self._hints = table.hints_for(next((each for each in self._columns if each.is_text), self._columns[0]))
        ends = np.r_[: min(_EDGE_ROWS, len(table)), max(len(table) - _EDGE_ROWS, 0) : len(table)]
        peaks = [y.values.argmax() for y in targets if not y.is_text]  # where a total is, once rows are shuffled
        self._edge_rows = rows = np.unique(np.append(ends, np.array(peaks, int)))
        self._edges = [each.take(rows) for each in self._columns]
        likely = [i for i, cells in enumerate(self._edges) if 2 * count_with_digits(cells) > len(rows)]
        numbers = {i: _numbers(self._edges[i], self._hints) for i in likely}
        # The numbers at the edges of the columns that hold mostly numbers, by position.
        self._numeric = {i: each for i, each in numbers.items() if 2 * np.isnan(each).sum() < len(rows)}

    def find(self) -> dict[int, str]:
        with np.errstate(over="ignore", invalid="ignore"):
            totals = self._labelled_totals() or self._bare_total() or self._stale_total()
        return dict.fromkeys(self._units(), "a row of units") | dict.fromkeys(totals, "a row of totals")

    def _units(self) -> list[int]:
        """The first row, if it has no number, and several columns of numbers have their only word there."""
        if not all(np.isnan(numbers[0]) for numbers in self._numeric.values()):
            return []
        worded = [
            self._edges[i]
            for i, numbers in self._numeric.items()
            if self._edges[i].is_text and np.flatnonzero(np.isnan(numbers) & ~self._edges[i].gaps).tolist() == [0]
        ]
        is_alone = len(worded) == 1 and sum(not cells.gaps[0] for cells in self._edges) == 1
        return [0] if len(worded) > 1 or (is_alone and matches(worded[0].values[:1], _UNIT)[0]) else []

    def _labelled_totals(self) -> list[int]:
        """Rows with a word like "Total" in which a number sums up the other rows, or those since the last total."""
        for edge, labels in zip(self._edges, self._columns, strict=True):
            if not (edge.is_text and edge.plain is None and _say(edge, _SUM, _MEAN).any()):
                continue
            are_sums = _say(labels, _SUM)
            for are_labelled in _say(labels, _SUM, _MEAN, _STATISTIC), _say(labels, _SUM, _MEAN):
                if any(_sum_up(_numbers(self._columns[i], self._hints), are_labelled, are_sums) for i in self._numeric):
                    return np.flatnonzero(are_labelled).tolist()
        return []

    def _bare_total(self) -> list[int]:
        """The last row of numbers, if most are the sums of those above, or some of them the means."""
        end = max((np.flatnonzero(~np.isnan(each))[-1] for each in self._numeric.values()), default=0)
        filled = {i: np.abs(np.nan_to_num(each)) for i, each in self._numeric.items() if not np.isnan(each[end])}
        if not any(sizes[end] > 2 * sizes[:end].max(initial=0) > 0 for sizes in filled.values()):
            return []
        if len(self._columns[0]) < _CHANCE_ROWS and sum(np.ptp(sizes[:end]) > 0 for sizes in filled.values()) < 2:
            return []
        row = int(self._edge_rows[end])
        columns = (_numbers(self._columns[i], self._hints) for i in filled)
        above = [(each[row], np.nansum(each[:row]), np.isfinite(each[:row]).sum()) for each in columns]
        stated, sums, counts = np.array([each for each in above if each[1]]).reshape(-1, 3).T
        are_sums, are_means = np.isclose(stated, [sums, sums / counts], rtol=_ROUNDING, atol=0)
        return [row] if are_sums.any() and (are_sums | are_means).mean() > 0.5 else []

    def _stale_total(self) -> list[int]:
        """The last row, if it alone says "Total" and leaves other columns empty, though its sums no longer hold."""
        words = [each for i, each in enumerate(self._edges) if i not in self._numeric and not each.gaps[-1]]
        if len(words) != 1 or not words[0].is_text or len(words[0]) < _CHANCE_ROWS:
            return []
        are_labelled = _say(words[0], _SUM, _MEAN)
        is_bare = any(each.gaps[-1] and each.gaps.sum() == 1 for each in self._edges)
        return [len(self._columns[0]) - 1] if is_bare and are_labelled[-1] and are_labelled.sum() == 1 else []


def _say(cells: Cells, *labels: str) -> np.ndarray:
    return matches(cells.values, rf"(?i)\s*({'|'.join(labels)})\s*:?\s*")


def _sum_up(numbers: np.ndarray, are_labelled: np.ndarray, are_sums: np.ndarray) -> bool:
    """Whether each labelled row's number is a total or a subtotal of the others, or else a statistic of them."""
    stated, others = numbers[are_labelled], numbers[~(are_labelled | np.isnan(numbers))]
    if len(others) < max(3, 2 * len(stated)) or not np.ptp(others):
        return False
    subtotals = np.diff(np.nancumsum(np.where(are_labelled, 0, numbers))[are_labelled], prepend=0)
    statistics = others.mean(), np.median(others), others.min(), others.max(), len(others), others.std(ddof=1)
    close = partial(np.isclose, stated, rtol=_ROUNDING, atol=0)
    # A total exceeds the sum when some rows have been set aside for a test.
    exceed = (stated > others.sum()) & (others.min() >= 0)
    add_up = (stated != 0) & (close(others.sum()) | close(subtotals) | exceed)
    return bool(np.where(are_sums[are_labelled], add_up, np.any(list(map(close, statistics)), axis=0)).all())


def _numbers(cells: Cells, hints: Hints) -> np.ndarray:
    """The cells as numbers, with NaN for a word. A column that cannot be read is left for the schema to refuse."""
    try:
        return NumberFormat.learn(cells, hints).read(cells, hints)[0]
    except ValueError:
        return np.full(len(cells), np.nan)
