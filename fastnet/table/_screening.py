"""Finding the weak columns of a wide table, in which a network would otherwise find chance patterns.

Each column's bins, and each number's trend, are tested against what the columns found so far leave unexplained. Weak
columns stay in the model, scaled down. None counts as weak unless most do.
"""

from __future__ import annotations

from collections.abc import Iterator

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
_PRIOR_ROWS = 30  # the ridge's penalty, so that a bin with few rows explains little
_SCORES = np.linspace(-2.8, 2.8, 15)  # the middle of each of a number's bins, in deviations of a normal distribution
_EDGES = special.ndtr((_SCORES[1:] + _SCORES[:-1]) / 2)  # as quantiles


def find_weak(schema: Schema, values: Values, y: np.ndarray, weights: np.ndarray | None, rows: np.ndarray) -> set[str]:
    """The names of the weak columns, judged on these rows. Dates never are, since bins miss their cycles."""
    if len(schema.used) < max(_LEAST_COLUMNS, len(y) / _AMPLE_ROWS):
        return set()
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    targets = _targets(y[rows])
    if not 0 < targets.shape[1] <= _MOST_CLASSES:
        return set()
    tests = _Tests(values, rows, np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean())
    most, least_surprise = _MOST_STRONG * len(schema.used), np.log(len(schema.used) / _FALSE_ALARMS)
    strong, residuals = set[str](), targets
    for _ in range(_ROUNDS):
        found = set(tests.names[tests.surprises(residuals) > least_surprise]) - strong
        strong |= found
        if not found or len(strong) > most:
            break
        residuals = tests.residuals(targets, strong)
    # Chance in the residuals' size is less even than in their sign, so this test is stricter.
    strong |= set(tests.names[tests.surprises(abs(residuals)) > 2 * least_surprise])
    if strong:
        strong |= tests.jointly_strong(residuals, strong)
    if not 0 < len(strong) <= most:
        return set()
    return {name for name in schema.used if name not in strong and schema.columns[name].kind != "date"}


class _Tests:
    """Chi-squared tests, each of a few orthogonal features of one column."""

    def __init__(self, values: Values, rows: np.ndarray, weights: np.ndarray) -> None:
        names, bins, items = zip(*_features(values, rows), strict=True)
        self.names, self._weights = np.array(names, object), weights
        self._widths = [each.max() + 1 for each in bins]
        *self._starts, width = np.cumsum([0, *self._widths], dtype=np.int32)
        places = np.column_stack(bins) + self._starts
        entries = np.column_stack(items).ravel(), places.ravel(), np.arange(0, places.size + 1, len(names))
        self._features = sparse.csr_matrix(entries, shape=(len(rows), width))
        self._squares = self._features.power(2).T @ np.ones(len(rows), np.float32)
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
        features = self._features[:, np.repeat([name in names for name in self.names], self._widths)]
        return targets - Ridge(_PRIOR_ROWS).fit(features, targets, self._weights).predict(features).reshape(
            targets.shape
        )

    def jointly_strong(self, residuals: np.ndarray, strong: set[str]) -> set[str]:
        """Other columns that seem to matter a little, if all of them together say more than chance would."""
        chi2, freedom = self._chi2(residuals)
        excess = (chi2 - freedom) / np.sqrt(2 * freedom)  # in standard deviations
        order = [i for i in excess.argsort() if self.names[i] not in strong]
        is_chance = np.cumsum(excess[order]) <= 3 * np.sqrt(1 + np.arange(len(order)))
        # The count that chance cannot account for is doubled, since as many again hide among the others.
        return set(self.names[order[::-1][: 2 * np.count_nonzero(~is_chance)]])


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
