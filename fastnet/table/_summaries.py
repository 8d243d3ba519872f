"""Statistics of several rows, which a model stores in place of any one row's value."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

SUMMARY_ROWS = 4  # even, so that the mean of evenly spaced values is none of them


def summarise(ordered: np.ndarray, points: Any) -> np.ndarray:
    """For each point, the mean of the sorted values around it. A value that enough rows share stays as it is."""
    size = min(SUMMARY_ROWS, len(ordered))
    starts = (ranks_of(ordered, points) - size // 2).clip(0, len(ordered) - size)
    return (ordered[starts[:, None] + np.arange(size)].astype(np.float64) / size).sum(axis=1)


def ranks_of(ordered: np.ndarray, points: Any) -> np.ndarray:
    """Each point's position among the sorted values, in the middle of any that equal it."""
    return (ordered.searchsorted(points) + ordered.searchsorted(points, "right")) // 2


def mean_and_deviation(numbers: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    unit = float(abs(numbers).max()) or 1.0  # so that no sum or square overflows
    mean = np.average(numbers / unit, weights=weights)
    return unit * float(mean), unit * float(np.average((numbers / unit - mean) ** 2, weights=weights)) ** 0.5


def quantiles(ordered: np.ndarray, weights: np.ndarray, shares: Any) -> np.ndarray:
    """The values below which these shares of the weight lie. One that falls between two values is halfway."""
    below = weights.cumsum()
    first, last = (below.searchsorted(np.multiply(shares, below[-1]) * (1 + slack)) for slack in (-1e-9, 1e-9))
    return ordered[first] / 2 + ordered[last] / 2


def ends(numbers: np.ndarray) -> tuple[float, float]:
    """The means of the few least and of the few greatest numbers, without the missing ones."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    low, high = summarise(ordered, ordered[[0, -1]]).tolist()
    return low, high


def run_means(ordered: np.ndarray) -> np.ndarray:
    """For each sorted value, the mean of its run. Runs do not overlap, so no difference of means gives a value back."""
    runs = np.arange(len(ordered)) * max(len(ordered) // SUMMARY_ROWS, 1) // len(ordered)
    return np.bincount(runs, ordered / np.bincount(runs)[runs])[runs]


def smoothed(ordered: np.ndarray) -> np.ndarray:
    """The sorted values, as read from straight lines between the means of runs of them."""
    ranks = np.arange(len(ordered))
    centres, firsts = np.unique(run_means(ranks), return_index=True)
    return np.sort(make_interp_spline(centres, run_means(ordered)[firsts], k=min(len(centres) - 1, 1))(ranks))
