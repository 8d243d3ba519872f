"""How much weight decay the noise in the targets calls for, by MacKay's evidence rule.

With γ effective parameters, the noise's variance is about Σr² / (residuals − γ), and the weights' is Σw² / γ. The decay
is their ratio. That rule alone takes whatever is not yet fitted for noise, and can shrink a network to a constant. So
it counts only as far as the errors of neighbouring rows are unrelated, and is capped while little has been explained.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._engine import Linearised
from .._input.arrays import Matrix, is_dense

_CAUTION = 3.0  # times the rule's decay. A network bends to fit noise better than the linear model behind the rule.
_FIRST_CAP, _LAST_CAP = 1e-3, 0.1  # on the decay for targets of unit variance, with none of that explained, and all
_FEWEST_SPARE = 0.25  # of the residuals. A fit that leaves fewer to tell of noise is let through its rows.
_FEWEST_ROWS = 20  # that can tell noise from a pattern
_OPPOSITE = 1.8  # on the scale of `_unlikeness`
_SAMPLE_ROWS = 1024  # among which neighbours are sought
_BLOCK_ROWS = 1024


class Evidence:
    """Rows that repeat another count as one heavier row, since they bring no new draw of the noise."""

    def __init__(self, network: Linearised, targets: np.ndarray, row_scales: np.ndarray) -> None:
        self._variance = float(row_scales @ ((targets - row_scales @ targets) ** 2).sum(axis=1))
        _, rows, copies = np.unique(_fingerprints(network, targets), return_index=True, return_inverse=True)
        scales = np.bincount(copies, row_scales)
        rows, scales = rows[scales > 0], scales[scales > 0]
        self.residual_count = len(rows) * targets.shape[1]
        sample = slice(None, None, -(-len(rows) // _SAMPLE_ROWS))
        self._rows, scales = rows[sample], scales[sample]
        nearest = _nearest_others(network.inputs(self._rows))
        self._neighbours, self._pair_scales = self._rows[nearest], np.minimum(scales, scales[nearest])
        # Noise does not make neighbours' targets opposite, as parity does.
        opposition = self._unlikeness(targets - row_scales @ targets)
        self._may_be_noisy = len(rows) >= _FEWEST_ROWS and opposition < _OPPOSITE and self._variance > 0

    def _unlikeness(self, values: np.ndarray) -> float:
        """0 if neighbouring rows have the same values, about 1 if they are unrelated, and 2 if they are opposite."""
        own, near = values[self._rows], values[self._neighbours]
        apart, total = (float(self._pair_scales @ each.sum(axis=1)) for each in ((own - near) ** 2, own**2 + near**2))
        return apart / total if total else 0.0

    def decay_rule(self, errors: np.ndarray, cost: float, weight_squares: float) -> Callable[[float], float]:
        """The decay as a function of γ, given the (rows, outputs) errors and their weighted mean cost."""
        if not (self._may_be_noisy and weight_squares):
            return lambda _: 0.0
        explained = max(0.0, 1 - 2 * cost / self._variance)
        cap = min(1.0, self._variance) * (_FIRST_CAP + _LAST_CAP * explained**3)
        ratio = _CAUTION * min(1.0, self._unlikeness(errors)) ** 2 * 2 * cost / weight_squares
        count = self.residual_count
        return lambda effective: min(cap, ratio * effective / max(count - effective, _FEWEST_SPARE * count))


def _fingerprints(network: Linearised, targets: np.ndarray) -> np.ndarray:
    """A number for each row, the same for rows with equal inputs and targets."""
    rng, sizes = np.random.default_rng(0), network.settings.sizes
    of_inputs, keys = rng.standard_normal(sizes[0]), (targets * rng.standard_normal(sizes[-1])).sum(axis=1)
    for start in range(0, network.count, _BLOCK_ROWS):
        X = network.inputs(part := slice(start, start + _BLOCK_ROWS))
        keys[part] += (X * of_inputs).sum(axis=1) if is_dense(X) else X @ of_inputs  # BLAS rounds by a row's place
    return keys


def _nearest_others(X: Matrix) -> np.ndarray:
    inner = X @ X.T
    inner = inner if is_dense(inner) else inner.toarray()
    distances = inner.diagonal() / 2 - inner  # but for a constant in each row
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1)
