"""Small spreads that say nothing of a column's units. Dividing by one would turn nothing into a strong signal."""

import numpy as np

FAR = 16  # a size is near 1 if it is within this factor
ROUNDING = 1e-11  # of a number's size: what long float64 sums can lose
_FLOAT32_ROUNDING = 1e-5
_FEW_BITS = 12
_SHORTEST_CURVE, _LEAST_CORRELATION = 4, 0.9  # columns in a row, each of which follows the one before this closely
_WIDE_RANGE = 1e4


def are_rounding_noise(values: np.ndarray, spans: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Whether each column of a sample is constant, but for rounding. Rounding errors are small and have few bits."""
    is_noise = (spans > 0) & (spans <= ROUNDING * peaks)
    is_small = (spans > 0) & (spans < np.minimum(1, _FLOAT32_ROUNDING * np.maximum(peaks, 1)))
    ordered = np.sort(values[:, is_small], axis=0).astype(np.float64)
    fractions, _ = np.frexp(ordered - ordered[len(ordered) // 2])
    are_long = np.ldexp(fractions, _FEW_BITS) % 1 != 0
    is_noise[is_small] |= 2 * are_long.sum(axis=0) < np.count_nonzero(fractions, axis=0)
    return is_noise


def tails(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The columns' sizes, raised for those that are small because something larger has died away in them.

    Such a tail is part of a curve, as a spectrum's channels are, or has values over so many powers of ten that it has
    no size of its own. It gets the size of the curve's peak or of the largest column, but at most 1.
    """
    if sizes.min() * FAR >= min(1, sizes.max()):
        return sizes
    follows = _neighbours_rank_correlations(values) >= _LEAST_CORRELATION
    starts = np.flatnonzero(np.append(True, ~follows))
    lengths = np.diff(starts, append=len(sizes))
    heads = np.where(lengths >= _SHORTEST_CURVE, np.maximum.reduceat(sizes, starts), 0).repeat(lengths)
    magnitudes = np.abs(values, dtype=np.float64)
    are_negligible = (magnitudes > 0) & (magnitudes * _WIDE_RANGE < magnitudes.max(axis=0))
    heads[2 * are_negligible.sum(axis=0) > np.count_nonzero(magnitudes, axis=0)] = sizes.max()
    heads = np.minimum(heads, 1)
    return np.where(sizes * FAR < heads, heads, sizes)


def _neighbours_rank_correlations(values: np.ndarray) -> np.ndarray:
    """Spearman's, of each column with the next. It is 0 where either is mostly one value, whose ranks mean nothing."""
    order = np.argsort(values, axis=0, kind="stable")
    ranks = np.argsort(order, axis=0) - (len(values) - 1) / 2
    ordered = np.take_along_axis(values, order, axis=0)
    ranks *= (ordered == ordered[len(values) // 2]).mean(axis=0) < 0.5
    return (ranks[:, 1:] * ranks[:, :-1]).sum(axis=0) * 12 / max(1, len(values) ** 3 - len(values))
