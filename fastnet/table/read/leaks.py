"""Columns that would predict the target in training, but not for new rows: row counters and copies of the target.

Exact evidence leaves a column out. A pattern that an honest column could also have is an error, for the user to settle.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from scipy import stats

from .categories import meaning
from .cells import LARGEST_EXACT, Cells
from .columns import Column
from .targets import Target

_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row|unnamed: 0|)|.*[a-z]I[dD]")
_COUNTER_NAME = re.compile(r"(?i)(.*[ _.-])?(no|nr|seq(no)?|serial|idx|key)\.?|line|record|case|counter|obs|row.?n.*|#")
_TIME_NAME = re.compile(r"(?i)t|(time|trend|period|year|quarter|month|week|day|hour)s?")
_YEARS = (1500, 2100)
_LEAST_ROWS_OF_COPY = 10  # fewer may equal the target by chance
_LEAST_ROWS = 20  # in fewer, any order may be chance
_LEAST_VALUES = 20  # of a column and of the target, for their order to mean anything
_LONGEST_MEAN_STEP = 10  # of a counter, from whose table rows were taken
_FEW_REVERSALS = 0.05  # of those in a shuffled column, as after sorting within a few groups
_LEAST_REVERSALS = 5  # in a shuffled column. One that is nearly constant looks sorted in any order.
_LEAST_DRIFT = 0.1  # of the variance of the target's ranks. A counter that explains less does little harm.
_CHANCE = 0.01  # that some idle column seems to bear on the target
_PROBED_ROWS = 32  # which rule out most columns at little cost
_NEARLY_ALL = 0.9


def reason_to_leave_out(column: Column, cells: Cells, x: np.ndarray | None, target: Target) -> str | None:
    """The kind "identifier" or "target", on exact evidence. `x` is the column's numbers, if it has any."""
    if column.kind == "number" and x is not None:
        # Whole numbers that all differ may as well be years or prices, so the name has to agree.
        if _IDENTIFIER_NAME.fullmatch(column.name) and not (x % 1).any() and len(np.unique(x)) == len(x):
            return "identifier"
        if _COUNTER_NAME.fullmatch(column.name) and _could_count_rows(x):
            return "identifier"
    return "target" if _equals_target(column.name, cells, x, target) else None


def _equals_target(name: str, cells: Cells, numbers: np.ndarray | None, target: Target) -> bool:
    """Whether a column has the target's values, but for a few gaps."""
    if len(cells) < _LEAST_ROWS_OF_COPY and name != target.name:
        return False
    for rows in slice(_PROBED_ROWS), slice(None):
        own = cells.take(rows)
        if numbers is not None and target.numbers is not None:
            y = target.numbers[rows]
            with np.errstate(over="ignore"):  # a copy in float32 agrees, but the start of a meeting and its end do not
                agree = abs(numbers[rows] - y) <= np.minimum(1e-6 * abs(y), 1e-4 * target.span)
        else:
            agree = _meanings(own) == _meanings(target.cells.take(rows))
        if not (agree | own.gaps).all():
            return False
    return bool(agree.mean() > _NEARLY_ALL)


def _meanings(cells: Cells) -> np.ndarray:
    words, codes = cells.distinct
    return np.array([meaning(word) for word in words.to_pylist()], object)[codes]


def find_suspects(
    columns: Mapping[str, Column], values: Mapping[str, np.ndarray], target: Target, settled: Collection[str]
) -> Iterator[tuple[str, str]]:
    """The columns of numbers that may give the target away, each with the reason, but for those that are `settled`.

    `values` has the numbers, or else the category codes, of all the columns that are used.
    """
    if len(target.cells) < _LEAST_ROWS or len(values) == 1:
        return
    y = target.cells.distinct[1] if target.numbers is None else target.numbers
    for name, x in values.items():
        if name in settled or columns[name].kind != "number" or _are_years(x):
            continue
        if _could_count_rows(x) and not _TIME_NAME.fullmatch(name):
            order = x.argsort()
            in_order = [other for other, each in values.items() if other != name and _is_sorted(each[order])]
            is_time = any(columns[each].kind == "date" or _are_years(values[each]) for each in in_order)
            if not is_time and (_is_sorted(y[order]) or (in_order and _drifts(y[order]))):
                yield name, "may only number the rows of a sorted table, which says nothing of a new row"
        if (
            target.numbers is not None
            and _gives_order(x, y)
            and _bear_on([values[each] for each in values if each != name], y)
        ):
            yield name, f"alone gives the exact order of {target.cells.title}, so it may give the answer away"


def _are_years(x: np.ndarray) -> bool:
    return not ((x < _YEARS[0]) | (x > _YEARS[1]) | (x % 1 > 0)).any()


def _could_count_rows(x: np.ndarray) -> bool:
    """Whether these are whole numbers that lie close together, and never repeat."""
    if len(np.unique(x[:_PROBED_ROWS])) < len(x[:_PROBED_ROWS]) or (x % 1).any():
        return False
    ordered = np.sort(x.astype(np.float64))
    if len(x) < 2 or abs(ordered).max() > LARGEST_EXACT:
        return False
    steps = np.diff(ordered)
    return bool(steps.min() == 1 and steps.mean() <= _LONGEST_MEAN_STEP)


def _is_sorted(values: np.ndarray) -> bool:
    """Whether values rise, or fall, or come in one run each, with few exceptions."""
    _, firsts, ranks, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    when_shuffled = len(values) * (1 - np.sum((counts / len(values)) ** 2)) / 2
    reversals = [np.sum(np.diff(ranks) < 0), np.sum(np.diff(ranks) > 0)]
    if len(counts) <= len(values) / 2:
        reversals.append(np.sum(np.diff(firsts[ranks]) < 0))
    return bool(when_shuffled >= _LEAST_REVERSALS and min(reversals) <= _FEW_REVERSALS * when_shuffled)


def _drifts(y: np.ndarray) -> bool:
    """Whether the target's level differs much between the tenths of the rows."""
    return bool(y.min() < y.max() and stats.kruskal(*np.array_split(y, 10)).statistic > _LEAST_DRIFT * len(y))


def _gives_order(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether y only rises, or only falls, with x. Either may have been rounded, and x may have a few gaps."""
    if not _is_monotonic(x[:_PROBED_ROWS], y[:_PROBED_ROWS]) or np.isnan(x).mean() > 1 - _NEARLY_ALL:
        return False
    return min(len(np.unique(x)), len(np.unique(y))) >= _LEAST_VALUES and _is_monotonic(x, y)


def _bear_on(columns: list[np.ndarray], y: np.ndarray) -> bool:
    """Whether some column differs between the quarters of y. If none does, y has only one cause, which is no leak."""
    order = y.argsort()
    ranks = (np.unique(each[order], return_inverse=True)[1] for each in columns)
    return any(each.any() and stats.kruskal(*np.array_split(each, 4)).pvalue < _CHANCE / len(columns) for each in ranks)


def _is_monotonic(x: np.ndarray, y: np.ndarray) -> bool:
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    ordered = (signed[np.lexsort((signed, x))] for signed in (y, -y))
    return any((each[1:] >= each[:-1]).all() for each in ordered)
