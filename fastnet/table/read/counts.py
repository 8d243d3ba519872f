"""Telling a target of counts from grades, labels and amounts."""

from __future__ import annotations

import numpy as np

_LEAST_SKEW = 0.5  # that of Poisson counts with a mean of 4
_SMALL = 20  # the most that the median count above 0 may be


def are_counts(y: np.ndarray) -> bool:
    """Whether these are whole numbers from 0, mostly small, that thin out towards the largest."""
    if y.min() != 0 or y.max() < 2 or (y % 1).any():
        return False
    return bool(np.median(y[y > 0]) <= _SMALL) and is_skewed(y)


def is_skewed(y: np.ndarray) -> bool:
    """Whether the numbers have a long tail on the high side."""
    centred = y / (abs(y).max() or 1)  # so that no cube overflows
    centred -= centred.mean()
    return bool(np.mean(centred**3) > _LEAST_SKEW * np.mean(centred**2) ** 1.5)
