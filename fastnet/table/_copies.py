"""Finding the rows of a table that are copies of one another, and would flatter a score if a fold parted them.

Equal rows are not always copies. In a table of two categories every row has equals, and so will every new row, so a
score that held whole cells out would be for a task that never comes.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .read.schema import Values

_FEW_EQUALS = 5  # rows for each distinct one, on average
_MANY_DISTINCT = 100  # rows
_FINE = 20  # a number with this many values may be a measurement, whose values do not recur by chance
_NEARLY_ALL = 0.9
_COMMON_ROWS, _COMMON_SHARE = 20, 0.05  # a row with more equals than both is a usual one, such as all zeros


def find_copies(values: Values, y: np.ndarray) -> np.ndarray:
    """For each row, the position of the first row that it is a copy of, or its own."""
    own = np.arange(len(y))
    table = pd.DataFrame(dict(enumerate([*values.numbers.values(), *values.codes.values()])), copy=False)
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    _, starts, positions = np.unique(hashes, return_index=True, return_inverse=True)
    firsts = starts[positions]
    if (firsts == own).all() or not _are_copies(values, y, firsts):
        return own
    is_common = np.bincount(firsts)[firsts] > max(_COMMON_ROWS, _COMMON_SHARE * len(y))
    return np.where(is_common, own, firsts)


def _are_copies(values: Values, y: np.ndarray, firsts: np.ndarray) -> bool:
    is_repeat = firsts != np.arange(len(y))
    distinct = np.flatnonzero(~is_repeat)
    least_values = max(_FINE, len(distinct) / 2)
    has_measurement = any(_is_measurement(each[distinct], least_values) for each in values.numbers.values())
    if not has_measurement and _is_likely_to_recur(values, distinct):
        return False
    share_targets = bool(np.mean((y == y[firsts])[is_repeat]) >= _NEARLY_ALL)
    signs = has_measurement + share_targets + (len(distinct) >= _MANY_DISTINCT)
    return len(y) < _FEW_EQUALS * len(distinct) or signs >= 2


def _is_measurement(numbers: np.ndarray, least_values: float) -> bool:
    """Whether there are many values, at uneven steps. Those on a grid, such as ages or days, recur by chance."""
    steps = np.diff(np.unique(numbers[~np.isnan(numbers)] / 2))  # halved, so that no step overflows
    return len(steps) + 1 >= least_values and bool(np.median(steps) / 3 > steps.min())


def _is_likely_to_recur(values: Values, distinct: np.ndarray) -> bool:
    """Whether a new row, with each column drawn apart, would more often than not equal one of these."""
    chances = np.ones(len(distinct))
    for column in (values.codes | values.numbers).values():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        chances *= np.bincount(codes)[codes[distinct]] / len(codes)
        if chances.sum() < 0.5:
            return False
    return True
