"""A linear skip connection: a ridge regression on the unclipped numbers, to which a network adds what it misses.

A network's own inputs are clipped, so without one its answers go flat beyond the training range.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import rankdata
from sklearn.linear_model import RidgeCV

from ..network import Network
from ._committee import Member
from ._encoding import Encoding, Number, Numeric, windows
from ._summaries import mean_and_deviation
from .read.schema import Values

SKIP_UNITS = 2  # in each hidden layer. They carry x and −x, since silu(x) − silu(−x) = x.
_NO_CLIP = 1e12
_PENALTIES = np.logspace(-3, 5, 9)
_MOST_ITEMS = 2**22  # in a regression's matrix. Of a larger table it takes a sample.
_CURVED = 1.05  # a column's effect is curved if it follows the ranks this much more closely than the values


class Line(NamedTuple):
    encoding: Encoding  # of the standardised numbers
    slopes: np.ndarray
    intercept: float

    @classmethod
    def fit(
        cls, values: Values, names: Iterable[str], y: np.ndarray, weights: np.ndarray | None, rows: np.ndarray
    ) -> Line:
        """On the numbers `names`, from these rows alone."""
        encoding = Encoding([Numeric(name, [_unclipped(values.numbers[name][rows])]) for name in names])
        rows = np.random.default_rng(0).permutation(rows)[: _MOST_ITEMS // encoding.width]
        shares = None if weights is None else weights[rows] / weights[rows].mean()
        ridge = RidgeCV(_PENALTIES).fit(encoding.dense(values, rows).astype(np.float64), y[rows], shares)
        return cls(encoding, ridge.coef_, float(ridge.intercept_))

    def __call__(self, values: Values, rows: np.ndarray) -> np.ndarray:
        parts = (self.encoding.dense(values, rows[part]) for part in windows(len(rows), self.encoding.width))
        return np.concatenate([features @ self.slopes for features in parts]) + self.intercept

    def straight_columns(self, values: Values, y: np.ndarray, rows: np.ndarray) -> list[str]:
        """Its columns, but for those whose effect levels off, as a logarithm's does."""
        residuals, names = y[rows] - self(values, rows), []
        features = self.encoding.dense(values, rows)
        for column, own in self.encoding.spans:
            x = features[:, own.start]
            if np.ptp(x):
                partial, ranks = residuals + self.slopes[own.start] * x, rankdata(x)
                by_value, by_rank = (abs(partial @ (each - each.mean())) / each.std() for each in (x, ranks))
                if by_rank <= _CURVED * by_value:
                    names.append(column.name)
        return names

    def added_to(self, member: Member, scale: float) -> Member:
        """A member whose output is this line's, plus `scale` times that of `member`."""
        network, signs = member.network, np.array([1, -1])
        first, *middle, last = network.weights
        weights = [
            block_diag(first, np.outer(self.slopes, signs)),
            *(block_diag(each, np.outer(signs, signs)) for each in middle),
            np.vstack([scale * last, signs[:, None]]),
        ]
        biases = [np.pad(each, (0, SKIP_UNITS)) for each in network.biases[:-1]]
        sizes = [*map(len, weights), 1]
        joined = Network(sizes, 0, activation="silu", output="identity", cost=network.cost, dtype="float32", threads=1)
        joined.weights, joined.biases = weights, [*biases, scale * network.biases[-1] + self.intercept]
        joined.history = network.history
        return Member(Encoding(member.encoding.columns + self.encoding.columns), joined)


def _unclipped(numbers: np.ndarray) -> Number:
    known = numbers[~np.isnan(numbers)].astype(np.float64)
    mean, deviation = mean_and_deviation(known) if len(known) else (0.0, 0.0)
    return Number(mean, deviation or 1.0, _NO_CLIP, [], 0.0, flags_missing=len(known) < len(numbers))
