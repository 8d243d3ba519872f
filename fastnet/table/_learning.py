"""Choosing a table's encoding, from a sample of its rows."""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ._encoding import Categories, Encoded, Encoding, Number, Numeric
from ._recipe import Recipe
from ._summaries import SUMMARY_ROWS, mean_and_deviation, quantiles, ranks_of, summarise
from .read.schema import Schema, Values

_DAY = 86400.0
_PERIODS = (365.2425 * _DAY, 7 * _DAY, _DAY)
_MOST_TREE_CLASSES = 32  # the trees that place edges see only the commonest
_PRIOR_ROWS = 2  # at the overall mean, added to each step's own
_REPEATS = 20  # rows for each value, from which single values are worth a closer look
_WEAK_LENGTH = 0.1  # of the features of all weak columns together, beside about 1 for any other column
_LARGEST = 1e300  # numbers are capped at it here, so that their differences are finite


class _Sample(NamedTuple):
    """The rows that a number's encoding is learned from."""

    targets: np.ndarray  # (outputs, rows)
    weights: np.ndarray  # with a mean of 1


class _Tally(NamedTuple):
    """A sample, added up for each distinct value of one number."""

    values: np.ndarray  # in rising order
    weights: np.ndarray
    sums: np.ndarray  # (outputs, values), of the weighted targets


def learn_encoding(
    schema: Schema,
    values: Values,
    y: np.ndarray,
    train: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
    weak: Collection[str] = (),
) -> Encoding:
    """From the rows `train` alone. y has a label or a float for each row. Weak columns are scaled down, unbinned."""

    def sample_of(rows: np.ndarray) -> _Sample:
        own = np.ones(len(rows)) if weights is None else weights[rows].astype(np.float64)
        return _Sample(_tree_targets(y[rows]), own / own.mean())

    sampled = np.sort(rng.choice(train, min(len(train), recipe.sample_rows), replace=False))
    usual = sample_of(sampled)
    encoded: list[Encoded] = []
    without_bins = replace(recipe, quantiles=0)
    for name in schema.used:
        column = schema.columns[name]
        own, factor = (without_bins, _WEAK_LENGTH / math.sqrt(len(weak))) if name in weak else (recipe, 1.0)
        if (numbers := values.numbers.get(name)) is not None:
            rows = sampled if len(sampled) == len(train) else _with_exceptions(sampled, train, numbers)
            sample = usual if rows is sampled else sample_of(rows)
            encoded.append(Numeric(name, _parts(column.kind, numbers[rows].astype(np.float64), sample, own), factor))
        # Among numbers, the flag for a missing one is enough where it is always missing in the same way.
        if column.vocabulary and (numbers is None or np.ptp(values.codes[name][np.isnan(numbers)])):
            words = column.vocabulary  # a category has a feature for all others, which `average_unseen` needs
            encoded.append(Categories(name, len(words.categories) + 1 if numbers is None else words.width, factor))
    return Encoding(encoded)


def _with_exceptions(sample: np.ndarray, train: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The sampled rows. If they all have the same value, or none, some of `train` that differ are added."""
    seen = np.unique(numbers[sample])
    if len(seen) > 1:
        return sample
    are_others = ~np.isnan(numbers) if np.isnan(seen[0]) else numbers != seen[0]
    return np.union1d(sample, train[are_others[train]][: len(sample)])


def _tree_targets(y: np.ndarray) -> np.ndarray:
    """(outputs, rows). The squared error of one-hot classes is their Gini impurity."""
    if y.dtype.kind == "f":
        return y[None]
    commonest = np.argsort(-np.bincount(y), kind="stable")
    return y == commonest[: 1 if len(commonest) == 2 else _MOST_TREE_CLASSES, None]


def _parts(kind: str, numbers: np.ndarray, sample: _Sample, recipe: Recipe) -> list[Number]:
    is_known = ~np.isnan(numbers)
    if not is_known.any():
        return [Number(0.0, _LARGEST, recipe.clip, [], 0.0, False)]  # about 0 for any number
    if has_gaps := not is_known.all():
        sample = _Sample(sample.targets[:, is_known], sample.weights[is_known] / sample.weights[is_known].mean())
    known = numbers[is_known].clip(-_LARGEST, _LARGEST)
    parts = [_number(known, sample, recipe, flags_missing=has_gaps)]
    for period in _PERIODS if kind == "date" else ():
        if np.ptp(known) > period and np.ptp(known % period) > 0:
            parts.append(_number(known % period, sample, recipe, period=period))
    return parts


def _number(x: np.ndarray, sample: _Sample, recipe: Recipe, flags_missing: bool = False, period: float = 0.0) -> Number:
    values, ranks = np.unique(x, return_inverse=True)
    sums = np.array([np.bincount(ranks, target * sample.weights) for target in sample.targets])
    tally = _Tally(values, np.bincount(ranks, sample.weights), sums)
    ordered = np.sort(x)
    lower, median, upper = summarise(ordered, quantiles(values, tally.weights, [0.25, 0.5, 0.75])).tolist()
    scale = (upper - lower or mean_and_deviation(x, sample.weights)[1] or 1.0) / recipe.number_scale
    if len(values) <= 2 or not recipe.quantiles:
        return Number(median, scale, recipe.clip, [], 0.0, flags_missing, period)
    edges = np.union1d(_summarise_apart(ordered, _edge_candidates(tally, recipe)), [median])
    code_scale = recipe.code_scale / math.sqrt(max(len(edges) - 1, 1))
    steps, levels = _target_encoding(tally, ordered, sample, recipe)
    return Number(median, scale, recipe.clip, edges.tolist(), code_scale, flags_missing, period, steps, levels)


def _edge_candidates(tally: _Tally, recipe: Recipe) -> np.ndarray:
    """The ends, some quantiles and a regression tree's thresholds, or the values themselves if they are fewer."""
    if len(tally.values) <= max(recipe.leaves, recipe.quantiles):
        return tally.values
    even = quantiles(tally.values, tally.weights, np.arange(1, recipe.quantiles) / recipe.quantiles)
    splits = _splits(tally, recipe.leaves, recipe.least_leaf_rows) if recipe.leaves > 1 else np.empty(0)
    chosen = np.unique([*tally.values[[0, -1]], *even, *splits])
    return chosen if len(chosen) < len(tally.values) else tally.values


def _summarise_apart(ordered: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Summaries of the points, but only one for each run of rows, since more could be solved for the rows' values."""
    firsts = np.unique(ranks_of(ordered, points) // SUMMARY_ROWS, return_index=True)[1]
    return summarise(ordered, points[firsts])


def _target_encoding(
    tally: _Tally, ordered: np.ndarray, sample: _Sample, recipe: Recipe
) -> tuple[list[float], list[float]]:
    """Steps, and the target's level between them, if it turns more often than the bins can follow."""
    if len(tally.values) <= recipe.least_turns + 2 or len(sample.targets) > 1 or not np.ptp(1.0 * sample.targets):
        return [], []
    rows = sample.weights.sum() ** 2 / (sample.weights @ sample.weights)  # unequal weights are worth fewer
    least_gain = recipe.least_step_chi2 * mean_and_deviation(sample.targets[0], sample.weights)[1] ** 2 / rows
    # One value may stand out from both its neighbours. It takes two cuts, of which the first gains little.
    first_gain = least_gain / 8 if rows >= _REPEATS * len(tally.values) else least_gain
    least_weight = SUMMARY_ROWS * sample.weights.max()  # so that no level is of fewer rows, however heavy
    steps = _splits(tally, recipe.most_steps + 1, least_weight, first_gain)
    sums, weights = (np.bincount(steps.searchsorted(tally.values), each) for each in (tally.sums[0], tally.weights))
    levels = (sums + _PRIOR_ROWS * sums.sum() / weights.sum()) / (weights + _PRIOR_ROWS)
    changes = np.diff(sums / weights)
    gains = changes**2 / (1 / weights[1:] + 1 / weights[:-1]) / weights.sum()
    if np.count_nonzero(np.diff(changes[gains >= least_gain] > 0)) < recipe.least_turns:
        return [], []
    order = levels.argsort()
    centred = levels - quantiles(levels[order], weights[order], 0.5)
    return summarise(ordered, steps).tolist(), (centred / mean_and_deviation(levels, weights)[1]).tolist()


def _splits(tally: _Tally, leaves: int, least_rows: float, least_gain: float = 0.0) -> np.ndarray:
    """A regression tree's thresholds, in order. It grows where the mean squared error falls most."""
    totals = np.zeros((1 + len(tally.sums), 1 + len(tally.values)))
    totals[0, 1:], totals[1:, 1:] = tally.weights.cumsum(), tally.sums.cumsum(axis=1)
    weights, sums = totals[0], totals[1:]  # of the values before each cut
    least_weight = min(least_rows, weights[-1] / 2) * (1 - 1e-9)
    # A cut at i comes before values[i]. These are the first that may follow each one, and the last that may precede it.
    after, before = weights.searchsorted(weights + least_weight), weights.searchsorted(weights - least_weight, "right")
    offers: list[tuple[float, int, int, int]] = []

    def offer(start: int, end: int) -> None:
        if (first := after[start]) < (last := before[end]):
            left, whole = weights[first:last] - weights[start], weights[end] - weights[start]
            base = sums[:, start, None]
            excess = sums[:, first:last] - base - left * ((sums[:, end, None] - base) / whole)
            gains = (excess * excess).sum(axis=0) / (left * (whole - left))
            best = gains.argmax()
            if (gain := gains[best] * whole / weights[-1]) > least_gain + 1e-15:
                heapq.heappush(offers, (-gain, start, first + best, end))

    cuts: list[int] = []
    offer(0, len(tally.values))
    while offers and len(cuts) < leaves - 1:
        _, start, cut, end = heapq.heappop(offers)
        cuts.append(cut)
        offer(start, cut)
        offer(cut, end)
    above = np.sort(np.array(cuts, np.intp))
    return (tally.values[above - 1] + tally.values[above]) / 2
