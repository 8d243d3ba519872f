"""Finding the weak columns of a wide table, in which a network would otherwise find chance patterns.

Each column's bins, and each number's trend, are tested against what the columns found so far leave unexplained. Weak
columns stay in the model, scaled down. None counts as weak unless most do.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import Ridge

from .read.schema import Schema, Values

_LEAST_COLUMNS = 24
_AMPLE_ROWS = 200  # for each column. With that many, a network learns by itself which are idle.
_MOST_ROWS = 20_000
_MOST_CLASSES = 32
_MOST_STRONG = 0.4  # of the columns. If more matter, none is weak.
_FALSE_ALARMS = 0.05  # the number of idle columns that one test is expected to pass
_ROUNDS = 6
_SCORES = np.linspace(-2.8, 2.8, 15)  # the middle of each of a number's bins, in deviations of a normal distribution
_EDGES = special.ndtr((_SCORES[1:] + _SCORES[:-1]) / 2)  # as quantiles


@dataclass
class Screen:
    """A sample of a table as features for tests. It knows nothing of the target, so every member can use it."""

    sample: np.ndarray  # of the rows
    features: Any  # sparse. Each row has one of each test's.
    starts: np.ndarray  # (tests + 1,): each test's first feature
    names: np.ndarray  # of each test's column
    dates: set[str]  # never weak, since bins miss their weekly and daily cycles

    @classmethod
    def of(cls, schema: Schema, values: Values, rows: int) -> Screen | None:
        """None for a table that is too narrow to gain from screening."""
        if len(schema.used) < max(_LEAST_COLUMNS, rows / _AMPLE_ROWS):
            return None
        sample = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
        names, bins, items = zip(*_features(values, sample), strict=True)
        starts = np.cumsum([0, *(each.max() + 1 for each in bins)], dtype=np.int32)
        places = np.column_stack(bins) + starts[:-1]
        entries = np.column_stack(items).ravel(), places.ravel(), np.arange(0, places.size + 1, len(names))
        dates = {name for name in schema.used if schema.columns[name].kind == "date"}
        return cls(sample, sparse.csr_matrix(entries), starts, np.array(names, object), dates)

    def weak(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> set[str]:
        """The names of the weak columns, judged on these rows. y, of labels or floats, and the weights are for all."""
        taken = np.flatnonzero(np.isin(self.sample, rows))
        if not len(taken) or not 0 < (targets := _targets(y[self.sample[taken]])).shape[1] <= _MOST_CLASSES:
            return set()
        tests = _Tests(self, taken, np.ones(len(taken)) if weights is None else weights[self.sample[taken]])
        names, strong, residuals = set(self.names), set[str](), targets
        most, least_surprise = _MOST_STRONG * len(names), np.log(len(names) / _FALSE_ALARMS)
        for _ in range(_ROUNDS):
            found = set(self.names[tests.surprises(residuals) > least_surprise]) - strong
            strong |= found
            if not found or len(strong) > most:
                break
            residuals = tests.residuals(targets, strong)
        # Chance in the residuals' size is less even than in their sign, so this test is stricter.
        strong |= set(self.names[tests.surprises(abs(residuals)) > 2 * least_surprise])
        if strong:
            strong |= tests.jointly_strong(residuals, strong)
        return names - strong - self.dates if 0 < len(strong) <= most else set()


class _Tests:
    """Chi-squared tests on some of a screen's rows, each of a few orthogonal features of one column."""

    def __init__(self, screen: Screen, rows: np.ndarray, weights: np.ndarray) -> None:
        self._names, self._starts, self._widths = screen.names, screen.starts[:-1], np.diff(screen.starts)
        self._features, self._weights = screen.features[rows], weights / weights.mean()
        self._squares = np.bincount(self._features.indices, self._features.data**2, screen.starts[-1])
        self._freedom = np.maximum(np.add.reduceat(self._squares > 0, self._starts) - 1, 1)

    def _chi2(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each test's statistic and degrees of freedom. The targets are made uncorrelated, so that theirs add up."""
        weighted = (targets - np.average(targets, 0, self._weights)) * self._weights[:, None]
        directions, sizes, _ = np.linalg.svd(weighted, full_matrices=False)
        sums = self._features.T @ directions[:, sizes > 1e-9 * sizes[0]].astype(np.float32)
        by_feature = len(targets) * (sums**2).sum(axis=1) / np.maximum(self._squares, 1e-9)
        return np.add.reduceat(by_feature, self._starts, dtype=np.float64), targets.shape[1] * self._freedom

    def surprises(self, targets: np.ndarray) -> np.ndarray:
        """For each test, minus the logarithm of the chance of so high a statistic."""
        chi2, freedom = self._chi2(targets)
        return -np.log(special.chdtrc(freedom, chi2) + 1e-300)

    def residuals(self, targets: np.ndarray, names: set[str]) -> np.ndarray:
        """What a regression on these columns leaves."""
        features = self._features[:, np.repeat([name in names for name in self._names], self._widths)]
        return targets - Ridge().fit(features, targets, self._weights).predict(features).reshape(targets.shape)

    def jointly_strong(self, residuals: np.ndarray, strong: set[str]) -> set[str]:
        """Other columns that seem to matter a little, if all of them together say more than chance would."""
        chi2, freedom = self._chi2(residuals)
        excess = (chi2 - freedom) / np.sqrt(2 * freedom)  # in standard deviations
        order = [i for i in excess.argsort() if self._names[i] not in strong]
        is_chance = np.cumsum(excess[order]) <= 3 * np.sqrt(1 + np.arange(len(order)))
        # The count that chance cannot account for is doubled, since as many again hide among the others.
        return set(self._names[order[::-1][: 2 * np.count_nonzero(~is_chance)]])


def _features(values: Values, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """For each test: its column's name, and the position and the value of each row's one feature."""
    zeros, ones = np.zeros(len(rows), np.int32), np.ones(len(rows), np.float32)
    for name, codes in values.codes.items():
        yield name, codes[rows].astype(np.int32), ones
    for name, numbers in values.numbers.items():
        yield name, (bins := _binned(numbers[rows]).astype(np.int32)), ones
        trend = np.append(_SCORES, 0)[bins]
        yield name, zeros, (trend - trend.mean()).astype(np.float32)


def _binned(numbers: np.ndarray) -> np.ndarray:
    """A value that spans several edges takes the bin in their middle, apart from its neighbours. Gaps come last."""
    is_missing = np.isnan(numbers)
    known = np.sort(numbers[~is_missing])
    edges = known[(_EDGES * len(known)).astype(np.intp)] if len(known) else known
    return np.where(is_missing, len(_SCORES), (edges.searchsorted(numbers) + edges.searchsorted(numbers, "right")) // 2)


def _targets(y: np.ndarray) -> np.ndarray:
    """(rows, outputs): numbers without their extremes, or a flag for each class but one. None if y is constant."""
    if y.dtype.kind != "f":
        return (y[:, None] == np.unique(y)[1:]).astype(np.float64)
    clipped = y.clip(*np.quantile(y, [0.005, 0.995])).astype(np.float64)
    return clipped[:, None] if np.ptp(clipped) else np.empty((len(y), 0))
