"""Finding targets that lie far from all the others, as a slip of the hand or a code such as -9999 does."""

from __future__ import annotations

import numpy as np

# How many times as far from the median as the next target an outlier is. Honest tails are seldom long on the low side.
_GAP_ABOVE, _GAP_BELOW = 10, 4
_ROWS_PER_OUTLIER = 10  # at least, not counting the rows at the median


def find_outliers(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Which targets are outliers. A rate that is high only because its weight, the exposure, is small is not."""
    are_outliers = _are_beyond_a_gap(y)
    if weights is not None and y.min() == 0:
        are_outliers &= _are_beyond_a_gap(y * weights)
    return are_outliers


def _are_beyond_a_gap(y: np.ndarray) -> np.ndarray:
    offsets = y / 2 - np.median(y / 2)  # halved, so that no difference overflows
    farthest = np.argsort(-abs(offsets))[: 1 + np.count_nonzero(offsets) // _ROWS_PER_OUTLIER]
    distances, gaps = abs(offsets[farthest]), np.where(offsets[farthest] > 0, _GAP_ABOVE, _GAP_BELOW)
    beyond = distances[:-1][(distances / gaps)[:-1] > distances[1:]]
    return abs(offsets) >= beyond.min(initial=np.inf)
