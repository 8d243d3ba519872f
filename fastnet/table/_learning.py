"""Choosing a table's encoding, from a sample of its rows."""

from __future__ import annotations

import math

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from ._encoding import Categories, Encoded, Encoding, Number, Numeric
from ._recipe import Recipe
from .read.schema import Schema, Values

_DAY = 86400.0
_PERIODS = (365.2425 * _DAY, 7 * _DAY, _DAY)
_MOST_TREE_CLASSES = 32  # the trees that place edges see only the commonest
_PRIOR_ROWS = 2  # at the overall mean, added to each step's own
_LARGEST = 1e300  # numbers are capped at it here, so that their differences are finite


def learn_encoding(
    schema: Schema, values: Values, y: np.ndarray, taught: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Encoding:
    """From the rows `taught`. y has a label or a standardised float for each row of `values`."""
    sample = np.sort(rng.choice(taught, min(len(taught), recipe.sample_rows), replace=False))
    encoded: list[Encoded] = []
    targets = _tree_targets(y[sample])
    for name in schema.used:
        column = schema.columns[name]
        if (numbers := values.numbers.get(name)) is not None:
            rows = _with_exceptions(sample, numbers)
            own_targets = targets if rows is sample else _tree_targets(y[rows])
            encoded.append(_numeric(name, column.kind, numbers[rows].astype(np.float64), own_targets, recipe))
        # Among numbers, the flag for a missing one is enough where it is always missing in the same way.
        if column.vocabulary and (numbers is None or np.ptp(values.codes[name][np.isnan(numbers)])):
            encoded.append(Categories(name, column.vocabulary.width))
    return Encoding(encoded)


def _with_exceptions(sample: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The sampled rows. If they all have the same value, or none, some that differ are added."""
    seen = np.unique(numbers[sample])
    if len(seen) > 1:
        return sample
    are_others = ~np.isnan(numbers) if np.isnan(seen[0]) else numbers != seen[0]
    return np.union1d(sample, np.flatnonzero(are_others)[: len(sample)])


def _tree_targets(y: np.ndarray) -> np.ndarray:
    """(outputs, rows). The squared error of one-hot classes is their Gini impurity."""
    if y.dtype.kind == "f":
        return y[None]
    return y == np.argsort(-np.bincount(y), kind="stable")[:_MOST_TREE_CLASSES, None]


def _numeric(name: str, kind: str, numbers: np.ndarray, targets: np.ndarray, recipe: Recipe) -> Numeric:
    is_known = ~np.isnan(numbers)
    known, targets = numbers[is_known].clip(-_LARGEST, _LARGEST), targets[:, is_known]
    parts = [_number(known, targets, recipe, flags_missing=not is_known.all())]
    for period in _PERIODS if kind == "date" else ():
        if np.ptp(known) > period and np.ptp(known % period) > 0:
            parts.append(_number(known % period, targets, recipe, period=period))
    return Numeric(name, parts)


def _number(
    x: np.ndarray, targets: np.ndarray, recipe: Recipe, flags_missing: bool = False, period: float = 0.0
) -> Number:
    least, lower, median, upper, most, *quantiles = np.quantile(
        x, [0, 0.25, 0.5, 0.75, 1, *np.linspace(0, 1, recipe.quantiles + 1)]
    ).tolist()
    values, ranks = np.unique(x, return_inverse=True)
    edges = np.union1d(values, [median])
    if len(values) > recipe.leaves:
        splits = _splits(values, ranks, targets, recipe.leaves, recipe.least_leaf_rows)
        chosen = np.unique([*quantiles, median, *splits])
        edges = chosen if len(chosen) < len(values) else edges
    if len(values) <= 2:
        edges = edges[:0]  # the scaled number says it all
    unit = most - least or 1.0  # so that no square overflows
    scale = (upper - lower or unit * float(np.std((x - least) / unit)) or 1.0) / recipe.number_scale
    code_scale = recipe.code_scale / math.sqrt(max(len(edges) - 1, 1))
    steps, levels = _zigzag(values, ranks, targets, recipe)
    return Number(median, scale, recipe.clip, edges.tolist(), code_scale, flags_missing, period, steps, levels)


def _zigzag(
    values: np.ndarray, ranks: np.ndarray, targets: np.ndarray, recipe: Recipe
) -> tuple[list[float], list[float]]:
    """Steps, and the target's level between them, if it turns more often than the bins can follow."""
    if len(values) <= recipe.leaves or len(targets) > 2 or not np.ptp(y := targets[0].astype(np.float64)):
        return [], []
    least_gain = recipe.least_step_chi2 * y.var() / len(y)
    steps = _splits(values, ranks, y[None], recipe.most_steps + 1, recipe.least_step_rows, least_gain)
    positions = steps.searchsorted(values)[ranks]
    sums, counts = (np.bincount(positions, each, len(steps) + 1) for each in (y, None))
    levels = (sums + _PRIOR_ROWS * y.mean()) / (counts + _PRIOR_ROWS)
    if np.count_nonzero(np.diff(np.diff(levels) > 0)) < recipe.least_turns:
        return [], []
    return steps.tolist(), ((levels - np.median(levels[positions])) / levels[positions].std()).tolist()


def _splits(
    values: np.ndarray, ranks: np.ndarray, targets: np.ndarray, leaves: int, least_rows: int, least_gain: float = 0.0
) -> np.ndarray:
    """A tree's thresholds, in order. It sees each value once, as a rank that float32 holds, with its rows' mean."""
    counts = np.bincount(ranks)
    means = np.column_stack([np.bincount(ranks, target) / counts for target in targets])
    model = DecisionTreeRegressor(
        max_leaf_nodes=leaves,
        min_weight_fraction_leaf=min(least_rows / len(ranks), 0.5),
        min_impurity_decrease=least_gain,
        random_state=0,
    )
    tree = model.fit(np.arange(len(values), dtype=np.float32)[:, None], means, counts, check_input=False).tree_
    below = np.sort(tree.threshold[tree.feature >= 0]).astype(np.intp)
    return (values[below] + values[below + 1]) / 2
