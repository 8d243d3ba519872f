"""Finding wild targets: slips of the hand, and codes such as -999999 that stand for "unknown".

An honest heavy tail thins out step by step, and its steps show how long the next may be. A wild value lies far
beyond that.
"""

from __future__ import annotations

import re

import numpy as np

_MOST_WILD = 5  # on each side
_MOST_SHARE = 0.02  # of the rows, that one code may fill
_TAIL = 30  # values that show how heavy a tail is
_LEAST_TAIL = 8
_SURPRISE = 7.0  # An honest Pareto tail takes so long a step in one table of e⁷, or about 1,100.
_LEAST_STEP = 4.0  # as a ratio of distances from the median
_LEAST_STEP_OF_SEVERAL = 100.0  # since a few large values may be a kind of their own
_SURE_STEP = 1000.0  # which is wild after any tail
_HARMLESS = 0.1  # of the other rows' sum of squares


def find_wild(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Which targets are wild. A rate that is high only because its weight, the exposure, is small is not."""
    if len(y) <= _LEAST_TAIL or (y == y[0]).all():
        return np.zeros(len(y), bool)
    are_wild = _are_codes(y)
    rest = np.flatnonzero(~are_wild)
    are_high = _are_far_above(y[rest])
    if weights is not None and y[rest].min() == 0 and are_high.any():
        are_high &= _are_far_above(y[rest] * (weights[rest] / weights.max()))
    are_wild[rest] = are_high | _are_far_above(-y[rest])
    return are_wild


def _are_codes(y: np.ndarray) -> np.ndarray:
    """Where an extreme is all nines, and is far below 0 and the rest, or many times the size of any other."""
    are_codes = np.zeros(len(y), bool)
    for extreme in y.min(), y.max():
        are_equal = y == extreme
        if re.fullmatch(r"-?9{3,}\.0", str(float(extreme))) and are_equal.sum() <= max(1, _MOST_SHARE * len(y)):
            others = y[~are_equal]
            if (
                extreme / _LEAST_STEP < min(others.min(), 0)
                or abs(extreme) / _LEAST_STEP_OF_SEVERAL > abs(others).max()
            ):
                are_codes |= are_equal
    return are_codes


def _are_far_above(y: np.ndarray) -> np.ndarray:
    distances = y / 2 - np.median(y / 2)  # halved, so that no difference overflows
    above = np.sort(distances[distances > 0])[::-1]
    for count in range(min(_MOST_WILD, 1 + len(y) // 25, len(above)), 0, -1):
        nearest = above[count - 1]
        others = abs(distances[(abs(distances) < nearest) & (distances != 0)])
        tail = above[count:] if len(above) - count >= _LEAST_TAIL else np.sort(others)[::-1]
        matters = len(tail) and np.sum((others / nearest) ** 2) * _HARMLESS <= 1
        if matters and np.log(nearest) - np.log(tail[0]) > _longest_step(tail, count):
            return distances >= nearest
    return np.zeros(len(y), bool)


def _longest_step(tail: np.ndarray, count: int) -> float:
    """The logarithm of how many times farther out than a falling `tail` the next `count` values may honestly be."""
    if len(tail) < _LEAST_TAIL:
        return 2 * np.log(_SURE_STEP)
    logs = np.log(tail[: min(_TAIL, len(tail) // 2)])
    heaviness = np.mean(logs[:-1] - logs[-1])  # Hill's estimate
    is_alone = count == 1 and len(np.unique(tail)) >= _LEAST_TAIL  # a few repeated values show no tail
    least = _LEAST_STEP if is_alone else _LEAST_STEP_OF_SEVERAL
    return float(np.clip(_SURPRISE * heaviness, np.log(least), np.log(_SURE_STEP)))
