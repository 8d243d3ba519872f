"""Columns of numbers that seem to predict the target, but will not for new rows: row counters and disguised copies."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import stats

from .cells import LARGEST_EXACT
from .columns import Column
from .numbers import NumberFormat
from .targets import Target

_LEAST_ROWS = 20  # In fewer, any of these patterns may be chance.
_COUNTER_NAME = re.compile(r"(?i)(.*[ _.-])?(line|no|nr|seq|serial|record|counter|obs|idx|key)\.?|row.?n.*|#")
_YEARS = (1500, 2100)
_EXPECTED_REPEATS = 7  # A measurement that should repeat this often fails to in one table of e⁷, or about 1,100.
_CHANCE = 1e-3  # below which a relation is taken to be real
_FEW_REVERSALS = 0.05  # of those in a shuffled column, as after sorting within a few groups
_ROUGH = 0.6  # The change from one step to the next, over a step. Sorted random numbers have about 1, and curves 0.
_NEAR_TIE = 0.1  # of the usual step. Sorted random numbers have some that are smaller.
_RESTART = 3.0  # usual steps
_FEW_VALUES = 8
_PROBED_ROWS = 32  # which tell most columns from a copy at little cost
_NEARLY_ALL = 0.9
_FLOAT32_ERROR = 1e-6

Columns = Mapping[str, np.ndarray]


def find_leaks(used: list[Column], values: Columns, target: Target) -> dict[str, str]:
    """The kind, "identifier" or "target", of each column to leave out. Some column always stays.

    `values` has each column's numbers, or else its category codes.
    """
    if len(target.cells) < _LEAST_ROWS:
        return {}
    y = target.cells.distinct[1] if target.numbers is None else target.numbers
    units = {column.name: column.format.unit for column in used if isinstance(column.format, NumberFormat)}
    numbers = {name: values[name] for name in units}
    serials = {name for name, x in numbers.items() if not units[name] and _are_distinct_and_whole(x)}
    suspects = {name for name in serials if _is_dense(numbers[name]) and not _are_years(numbers[name])}
    rest = {name: x for name, x in values.items() if name not in suspects}
    leaks = {name: "identifier" for name in serials if _counts_rows(name, numbers[name], y, rest)}
    if target.numbers is not None:
        inputs = {name: x for name, x in values.items() if name not in leaks}
        leaks |= dict.fromkeys(_copies(numbers, inputs, y, target.name), "target")
    return leaks if len(leaks) < len(values) else {}


def _are_distinct_and_whole(x: np.ndarray) -> bool:
    parts = x[:_PROBED_ROWS], x
    if not all((part == part.round()).all() and len(np.unique(part)) == len(part) for part in parts):
        return False
    return max(-float(x.min()), float(x.max())) <= LARGEST_EXACT


def _is_dense(x: np.ndarray) -> bool:
    """Whether different whole numbers go up by ones, and lie so close that measurements would have repeated."""
    steps = np.diff(np.sort(x).astype(np.int64))
    return bool(np.gcd.reduce(steps) == 1 and len(x) ** 2 / (2 * steps.sum()) >= _EXPECTED_REPEATS)


def _are_years(x: np.ndarray) -> bool:
    return bool(_YEARS[0] <= x.min() and x.max() <= _YEARS[1])


def _counts_rows(name: str, x: np.ndarray, y: np.ndarray, others: Columns) -> bool:
    """Whether whole numbers that all differ were handed out to the rows, and not measured. y is floats or classes."""
    order = x.argsort()
    x, y = x[order].astype(np.float64), y[order]
    steps, is_dense = np.diff(x), _is_dense(x)
    if is_dense and _COUNTER_NAME.fullmatch(name):
        return True
    if _are_years(x):
        return False
    if y.dtype.kind == "f":
        if _was_sorted_by(y, steps, is_dense):
            return True
    elif is_dense and _is_sorted(y):
        return True
    if not is_dense:
        return False
    # What is left is a dose or a day if the target follows it, and not just the column that the table was sorted by.
    ranks = stats.rankdata(y)
    for other in (each[order] for each in others.values()):
        if _is_sorted(other):
            groups = np.unique(other, return_inverse=True)[1]
            ranks = ranks - (np.bincount(groups, ranks) / np.bincount(groups))[groups]
    return not _drifts(ranks)


def _was_sorted_by(y: np.ndarray, steps: np.ndarray, is_dense: bool) -> bool:
    """Whether y moves one way by uneven steps, as sorted numbers do and a curve does not."""
    if not (_is_sorted(y) if is_dense else _is_monotonic(y) and len(np.unique(y)) > len(y) / 2):
        return False
    slopes = np.diff(y / (abs(y).max() or 1)) / steps
    against = min(slopes[slopes < 0], slopes[slopes > 0], key=len)
    if np.count_nonzero(steps == 1) >= _LEAST_ROWS:
        slopes = slopes[steps == 1]  # across a gap, they are evened out
    usual = np.median(abs(slopes))
    if len(against) and np.median(abs(against)) < _RESTART * usual:
        return False  # noise, and not the start of another group
    is_rough = np.median(abs(np.diff(slopes))) >= _ROUGH * usual
    return bool(is_rough and abs(slopes).min() <= _NEAR_TIE * usual)


def _is_monotonic(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _is_sorted(values: np.ndarray) -> bool:
    """Whether values rise, or fall, or come in one run each, with few exceptions."""
    _, firsts, ranks, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    when_shuffled = len(values) * (1 - np.sum((counts / len(values)) ** 2)) / 2
    reversals = [np.sum(np.diff(ranks) < 0), np.sum(np.diff(ranks) > 0)]
    if len(counts) <= len(values) / 2:
        reversals.append(np.sum(np.diff(firsts[ranks]) < 0))
    return bool(min(reversals) <= _FEW_REVERSALS * when_shuffled)


def _drifts(ranks: np.ndarray, chance: float = _CHANCE) -> bool:
    """Whether the level differs between stretches of the rows, long or short, by more than chance allows."""
    centred, rows = ranks - ranks.mean(), len(ranks)
    if not centred.any():
        return False
    for count in 2, 6, rows // 4:
        stretches = np.arange(rows) * count // rows
        between = np.sum(np.bincount(stretches, centred) ** 2 / np.bincount(stretches))
        if stats.chi2.sf(between / centred.var(), count - 1) < chance:  # Kruskal and Wallis's test
            return True
    return False


def _copies(numbers: Columns, inputs: Columns, y: np.ndarray, target_name: str | None) -> list[str]:
    """The columns that were worked out from the target.

    A column that the target was worked out from looks the same, but then no other column has a bearing on it.
    """
    order = y.argsort()
    probed = order[np.linspace(0, len(y) - 1, _PROBED_ROWS).astype(np.intp)]
    named, converted = [], []
    for name, x in numbers.items():
        if not _is_monotonic(x[probed][~np.isnan(x[probed])]):
            continue
        rows = order[~np.isnan(x[order])]
        own = x[rows].astype(np.float64)
        if len(rows) <= _NEARLY_ALL * len(y) or len(np.unique(own)) < _FEW_VALUES:
            continue
        if target_name and _words(target_name) < _words(name) and _is_monotonic(own):
            named.append(name)
        elif _is_conversion(own, y[rows]):
            converted.append(name)
    rest = [x for name, x in inputs.items() if name not in named + converted]
    if converted and any(_bears_on(x[order], _CHANCE / len(rest)) for x in rest):
        return named + converted
    return named


def _bears_on(x: np.ndarray, chance: float) -> bool:
    """x is in the order of the target."""
    return _drifts(stats.rankdata(np.nan_to_num(x)), chance)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)}


def _is_conversion(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x is y times a power of ten, or a logarithm of y, perhaps rounded."""
    with np.errstate(all="ignore"):
        slack, unit = _FLOAT32_ERROR * abs(x), _last_place(x)
        for exact in _conversions(x, y):
            errors = x - exact
            if (abs(errors) <= np.minimum(slack, 1e-4 * np.ptp(x))).all():
                return True
            # Rounding spreads its errors evenly over one unit. A good predictor's are larger, or bunched.
            if errors.std() > unit / 5 and any(
                (abs(errors - by * unit) <= 0.501 * unit).all() for by in (0, -0.5, 0.5)
            ):
                return True
    return False


def _conversions(x: np.ndarray, y: np.ndarray) -> Iterator[np.ndarray]:
    yield y * 10 ** np.round(np.log10(abs(x).max() / abs(y).max()))
    for logarithm in np.log(y), np.log1p(y):
        yield from (logarithm / np.log(base) for base in (np.e, 2, 10))


def _last_place(x: np.ndarray) -> float:
    """The largest round unit, such as 0.01 or 500, of which all are multiples. NaN if there is none."""
    top = np.floor(np.log10(abs(x).max()))
    for unit in (digit * 10 ** (top - places) for places in range(8) for digit in (5, 2.5, 2, 1)):
        if (abs(x / unit - np.round(x / unit)) < 0.01).all():
            return float(unit)
    return np.nan
