"""Finding columns that matter only together, as in a product or an exclusive or, at a bounded cost for each column."""

from __future__ import annotations

import numpy as np
from scipy import special

_PRODUCTS = 2**21  # the budget for each probe. The wider the table, the fewer rows the first pass reads.
_LEAST_ROWS = 256  # where the budget would give fewer, columns meet only those of their own group
_BLOCK = 256  # columns whose pairs are in memory at once
_MOST_TARGETS = 3
_CANDIDATES = 64  # from each block, which the second pass tests on all rows
_FALSE_ALARMS = 0.01


def strongest_pairs(probes: list[np.ndarray], targets: np.ndarray, rng: np.random.Generator) -> list[tuple[int, int]]:
    """The pairs of columns whose products follow the targets more than chance would, strongest first.

    Each column's probes are (probes, rows), and the targets are (rows, outputs). All are uncorrelated, with unit
    variance, and their rows are in random order.
    """
    if targets.shape[1] > _MOST_TARGETS:
        targets = targets @ np.linalg.qr(rng.normal(size=(targets.shape[1], _MOST_TARGETS)))[0].astype(np.float32)
    columns = rng.permutation([i for i, each in enumerate(probes) if len(each)])
    count = sum(map(len, probes))
    if len(columns) < 2:
        return []
    rows = max(_PRODUCTS // count, _LEAST_ROWS)
    chances = {}
    for group in np.array_split(columns, -(-count * rows // _PRODUCTS)):
        for i, j in _candidates([probes[column][:, :rows] for column in group], targets[:rows]):
            chances[int(group[i]), int(group[j])] = _chance(probes[group[i]], probes[group[j]], targets)
    limit = _FALSE_ALARMS / (len(columns) * (len(columns) - 1) / 2)
    return sorted((pair for pair, chance in chances.items() if chance < limit), key=chances.__getitem__)


def _candidates(probes: list[np.ndarray], targets: np.ndarray) -> list[tuple[int, int]]:
    stacked, widths = np.concatenate(probes), np.array([len(each) for each in probes])
    starts, pairs = np.append(0, widths.cumsum()), []
    for first in range(0, len(probes), _BLOCK):
        last = min(first + _BLOCK, len(probes))
        block, later = stacked[starts[first] : starts[last]], stacked[starts[first] :]
        chi2 = np.sum([(block * target @ later.T) ** 2 for target in targets.T], axis=0) / len(targets)
        if len(stacked) > len(probes):
            offsets = starts[first:-1] - starts[first]
            chi2 = np.add.reduceat(np.add.reduceat(chi2, offsets, axis=1), offsets[: last - first])
        freedom = np.outer(widths[first:last] * targets.shape[1], widths[first:]).astype(np.float32)
        deviations = np.triu(np.sqrt(chi2) - np.sqrt(freedom), 1)  # about normal, whatever the freedom
        partners, best = deviations.argmax(axis=1), deviations.max(axis=1)
        pairs += [(first + i, first + partners[i]) for i in np.argsort(-best)[:_CANDIDATES] if best[i] > 0]
    return pairs


def _chance(first: np.ndarray, second: np.ndarray, targets: np.ndarray) -> float:
    """Each sum is judged by the size of its own terms, so that a few extreme rows cannot make a pair."""
    terms = (first[:, None] * targets.T).reshape(-1, len(targets))
    chi2 = (terms @ second.T) ** 2 / (terms**2 @ second.T**2 + 1e-30)
    return float(special.chdtrc(chi2.size, float(chi2.sum())))
