"""Telling a target of counts from grades, labels and amounts."""

from __future__ import annotations

import numpy as np

_LEAST_SKEW = 0.5  # that of Poisson counts with a mean of 4
_RARE = 0.2  # the most rows that the largest count may have, as a share of the commonest's
_SMALL = 20  # the most that the median count above 0 may be


def are_counts(y: np.ndarray) -> bool:
    """Whether these are whole numbers from 0, mostly small, that thin out towards the largest."""
    if y.min() != 0 or y.max() < 2 or (y % 1).any():
        return False
    return bool(np.median(y[y > 0]) <= _SMALL) and is_skewed(y)


def are_small_counts(y: np.ndarray) -> bool:
    """Whether a few different whole numbers are counts and not labels: past the commonest, each is rarer."""
    if y.min() != 0 or not 2 <= y.max() <= 2 * _SMALL:
        return False
    rows = np.bincount(y.astype(np.intp))
    falling = rows[rows.argmax() :]
    rises_by_chance = np.diff(falling) <= 2 * np.sqrt(falling[1:] + falling[:-1])
    return bool(rows[:3].all() and rises_by_chance.all() and rows[-1] <= _RARE * rows.max())


def is_skewed(y: np.ndarray) -> bool:
    """Whether the numbers have a long tail on the high side."""
    centred = y / (abs(y).max() or 1)  # so that no cube overflows
    centred -= centred.mean()
    return bool(np.mean(centred**3) > _LEAST_SKEW * np.mean(centred**2) ** 1.5)
