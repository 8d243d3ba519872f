"""Finding targets that lie far from all the others, as a slip of the hand or a code such as -9999 does."""

from __future__ import annotations

import numpy as np

_GAP = 10  # how many times as far from the median as any other target an outlier is
_ROWS_PER_OUTLIER = 10  # at least, not counting the rows at the median


def find_outliers(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Which targets are outliers. A rate that is high only because its weight, the exposure, is small is not."""
    are_outliers = _are_beyond_a_gap(y)
    if weights is not None and y.min() == 0:
        are_outliers &= _are_beyond_a_gap(y * weights)
    return are_outliers


def _are_beyond_a_gap(y: np.ndarray) -> np.ndarray:
    distances = abs(y / 2 - np.median(y / 2))  # halved, so that no difference overflows
    falling = np.sort(distances[distances > 0])[::-1]
    farthest = falling[: 1 + len(falling) // _ROWS_PER_OUTLIER]
    beyond = farthest[:-1][farthest[:-1] / _GAP > farthest[1:]]
    return distances >= beyond.min(initial=np.inf)
