"""Finding the weak columns of a wide table, in which a network would otherwise find chance patterns.

Each column is cut into bins, and tested against what the columns found so far leave unexplained. Weak columns stay in
the model, scaled down. None counts as weak unless most do, and unless they say nothing even when taken together.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import sparse, special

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
    """A table's columns in bins. It knows nothing of the target, so every member can use it."""

    names: list[str]  # numbers with words among them come twice
    bins: np.ndarray  # (rows, columns), counted through all columns
    starts: np.ndarray  # (columns + 1,): each column's first bin
    scores: np.ndarray  # for each bin, its place along its number. It is 0 for gaps and categories.
    dates: set[str]  # never weak, since bins miss their weekly and daily cycles

    @classmethod
    def of(cls, schema: Schema, values: Values) -> Screen | None:
        """None for a table that is too narrow to gain from screening."""
        columns = [*values.numbers.items(), *values.codes.items()]
        rows = len(columns[0][1])
        if len(schema.used) < max(_LEAST_COLUMNS, rows / _AMPLE_ROWS):
            return None
        bins, starts, scores = np.empty((rows, len(columns)), np.int32), [0], []
        for i, (_, column) in enumerate(columns):
            is_number = i < len(values.numbers)
            bins[:, i] = starts[-1] + (_binned(column) if is_number else column.astype(np.int32))
            scores.append(np.append(_SCORES, 0) if is_number else np.zeros(int(column.max()) + 1))
            starts.append(starts[-1] + len(scores[-1]))
        dates = {name for name in schema.used if schema.columns[name].kind == "date"}
        return cls([name for name, _ in columns], bins, np.array(starts), np.concatenate(scores), dates)

    def weak(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray | None, rng: np.random.Generator) -> set[str]:
        """The names of the weak columns. y, of labels or floats, and the weights have an item for each of `rows`."""
        sample = rng.permutation(len(rows))[:_MOST_ROWS]
        weights = np.ones(len(sample)) if weights is None else weights[sample]
        targets = _targets(y[sample])
        if not 0 < targets.shape[1] <= _MOST_CLASSES:
            return set()
        is_strong = _Search(self, self.bins[rows[sample]], targets, weights).run()
        return set(self.names) - set(compress(self.names, is_strong)) - self.dates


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


def _surprise(chi2: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the chance of so high a value."""
    return -np.log(special.chdtrc(np.maximum(freedom, 1), chi2) + 1e-300)


class _Search:
    """One member's search. `residuals` is what the columns found so far leave of its targets."""

    def __init__(self, screen: Screen, bins: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.bins, self.starts, self.weights = bins, screen.starts, weights
        self.residuals = targets - np.average(targets, 0, weights)
        entries = np.ones(bins.size, np.float32), bins.ravel(), np.arange(0, bins.size + 1, bins.shape[1])
        self.members = sparse.csc_matrix(entries, shape=(len(screen.scores), len(bins)))  # of each bin
        self.counts = self.members @ np.ones(len(bins), np.float32)
        self.freedom = self._by_column(self.counts > 0) - 1
        widths = np.diff(self.starts)
        centred = screen.scores - (self._by_column(self.counts * screen.scores) / len(bins)).repeat(widths)
        squares = self._by_column(self.counts * centred**2)
        self.is_ordered = squares > 1e-9
        self.trend = centred / np.sqrt(np.where(self.is_ordered, squares, np.inf)).repeat(widths)  # of unit length
        self.least_surprise = np.log(bins.shape[1] / _FALSE_ALARMS)

    def run(self) -> np.ndarray:
        """Whether each column is strong."""
        is_found = np.zeros(self.bins.shape[1], bool)
        everything, most = ~is_found, _MOST_STRONG * len(is_found)
        for _ in range(_ROUNDS):
            surprises, before = self._surprises(self.residuals), is_found.sum()
            is_found |= surprises > self.least_surprise
            if is_found.sum() > most:
                return everything
            for column in np.flatnonzero(is_found)[np.argsort(-surprises[is_found])]:
                self._explain(self.trend[self.bins[:, column]], self.bins[:, column] - self.starts[column])
            if is_found.sum() == before:
                break
        # Chance in the residuals' size is less even than in their sign, so this test is stricter.
        is_found |= self._surprises(abs(self.residuals)) > 2 * self.least_surprise
        if not is_found.any():
            return everything
        is_found[self._jointly_strong(np.flatnonzero(~is_found))] = True
        return everything if is_found.sum() > most else is_found

    def _by_column(self, of_bins: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_bins, self.starts[:-1], dtype=np.float64)

    def _standardised(self, targets: np.ndarray) -> np.ndarray:
        """Weighted, and then uncorrelated with unit variance, so that their tests add up."""
        weighted = (targets - np.average(targets, 0, self.weights)) * self.weights[:, None]
        directions, sizes, _ = np.linalg.svd(weighted, full_matrices=False)
        return (directions * (sizes > 1e-9 * sizes[0]) * np.sqrt(len(targets))).astype(np.float32)

    def _chi2(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column: of a steady rise or fall, and of any difference between its bins."""
        sums = self.members @ self._standardised(targets)
        trends = self._by_column(sums * self.trend[:, None])
        return (trends**2).sum(axis=1), self._by_column((sums**2).sum(axis=1) / np.maximum(self.counts, 1))

    def _surprises(self, targets: np.ndarray) -> np.ndarray:
        (trend, overall), outputs = self._chi2(targets), targets.shape[1]
        return np.maximum(_surprise(trend, np.array(outputs)), _surprise(overall, outputs * self.freedom))

    def _explain(self, line: np.ndarray, cells: np.ndarray) -> None:
        """Take from the residuals their slope along `line`, and as much of each cell's mean as is beyond chance."""
        weights, residuals = self.weights, self.residuals
        line = line - np.average(line, weights=weights)
        if length := (weights * line) @ line:
            residuals -= np.outer(line, (weights * line) @ residuals / length)
        totals = np.bincount(cells, weights)
        for residual in residuals.T:
            means = np.bincount(cells, weights * residual) / np.maximum(totals, 1e-300)
            by_chance = (np.count_nonzero(totals) - 1) * np.mean((weights * residual) ** 2) / weights.mean()
            if (explained := totals @ means**2) > by_chance:
                residual -= (1 - by_chance / explained) * means[cells]

    def _jointly_strong(self, rest: np.ndarray) -> np.ndarray:
        """Those of `rest` that seem to matter a little, if all of them together say more than chance would."""
        (trend, overall), outputs = self._chi2(self.residuals), self.residuals.shape[1]
        found = []
        for chi2, freedom in (trend, outputs * self.is_ordered), (overall, outputs * self.freedom):
            order = rest[np.argsort(_surprise(chi2[rest], freedom[rest]))]
            is_chance = np.cumsum((chi2 - freedom)[order]) <= 3 * np.sqrt(2 * np.cumsum(freedom[order]))
            # The count that chance cannot account for is doubled, since as many again hide among the others.
            found.append(order[::-1][: 2 * np.count_nonzero(~is_chance)])
        return np.concatenate(found)
