"""Synthetic rows that stand for the training table in explanations, so that a saved model holds none of its rows.

They come from a Gaussian copula: each column has evenly spaced quantiles of the blurred training column, in an order
that imitates the rank correlations between the columns.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ._summaries import SUMMARY_ROWS, run_means
from .read.schema import Schema, Values

_SAMPLE_ROWS = 4096  # of the training table, that the quantiles are taken from
_CORRELATION_ROWS = 512  # of those, that the correlations are taken from
# An explanation's time is in proportion to the reference rows, so only a narrow table gets the larger number.
_FEW_COLUMNS, _MANY_REFERENCES, _FEW_REFERENCES = 12, 64, 32
_PROBES = 256


@dataclass(eq=False)
class Background:
    """The reference rows, against which shares are measured, and then the probes, whose shares give importances."""

    values: Values
    references: int
    rows: int
    importances: np.ndarray | None = field(default=None, init=False)  # kept here once they have been asked for

    @classmethod
    def learn(cls, columns: Set[str], values: Values, y: np.ndarray, weights: np.ndarray | None) -> Background:
        """Rows with these columns. y has a label or a number for each row of `values`, by which to order categories."""
        names = sorted(columns)
        rng, sample = np.random.default_rng(0), _sample(len(y), weights)
        keys = [_sort_keys(values, name, sample, y[sample]) for name in names]
        few = rng.permutation(len(sample))[:_CORRELATION_ROWS]
        scores = ndtri(rankdata([key[few] for key in keys], axis=1).T / (len(few) + 1))
        references = _MANY_REFERENCES if len(names) <= _FEW_COLUMNS else _FEW_REFERENCES
        levels = np.concatenate([_levels(scores, size, rng) for size in (references, _PROBES)])
        synthetic, distinct = Values({}, {}), np.unique(sample)  # a heavy row is sampled often, but is still one row
        for name, key, own_levels in zip(names, keys, levels.T, strict=True):
            rows = sample[key.argsort(kind="stable")][(own_levels * len(sample)).astype(np.intp)]
            numbers, codes = (arrays.get(name) for arrays in values)
            if numbers is not None:
                numbers = _blurred(numbers[distinct])[distinct.searchsorted(rows)]
            synthetic.add(name, numbers, None if codes is None else codes[rows])
        return cls(synthetic, references, len(levels))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Each matrix has a row for each column of its kind, in the order of their names."""
        numbers, codes = (list(arrays.values()) for arrays in self.values)
        return {
            "background_references": np.array(self.references),
            "background_numbers": np.array(numbers, np.float64).reshape(-1, self.rows),
            "background_codes": np.array(codes, np.int32).reshape(-1, self.rows),
        }

    @classmethod
    def from_arrays(cls, arrays: Any, schema: Schema, columns: Set[str]) -> Background | None:
        """What `to_arrays` was given, checked. Files of format 2 have none."""
        if "background_references" not in arrays:
            return None
        numbers, codes = arrays["background_numbers"].astype(np.float64), arrays["background_codes"].astype(np.int32)
        with_numbers = [name for name in sorted(columns) if schema.columns[name].kind != "category"]
        with_codes = [name for name in sorted(columns) if schema.columns[name].vocabulary]
        references, rows = int(arrays["background_references"]), numbers.shape[-1]
        has_shapes = (numbers.shape, codes.shape) == ((len(with_numbers), rows), (len(with_codes), rows))
        if not (has_shapes and 0 < references < rows and (codes >= 0).all()):
            raise ValueError("its background rows and its schema disagree")
        values = Values(dict(zip(with_numbers, numbers, strict=True)), dict(zip(with_codes, codes, strict=True)))
        return cls(values, references, rows)


def _blurred(numbers: np.ndarray) -> np.ndarray:
    """Each number replaced by the mean of a run of its neighbours. A NaN stays one, as do all if they are too few."""
    means, order = np.full(len(numbers), np.nan), numbers.argsort(kind="stable")[: np.count_nonzero(~np.isnan(numbers))]
    if len(order) >= SUMMARY_ROWS:
        means[order] = run_means(numbers[order].astype(np.float64))
    return means


def _sample(rows: int, weights: np.ndarray | None) -> np.ndarray:
    """Positions of rows, each as often as its weight deserves."""
    if weights is None and rows <= _SAMPLE_ROWS:
        return np.arange(rows)
    totals = np.cumsum(np.ones(rows) if weights is None else weights, dtype=np.float64)
    # One from each stretch, at a random place, since a fixed stride could fall in step with a cycle in the rows.
    places = (np.arange(_SAMPLE_ROWS) + np.random.default_rng(0).random(_SAMPLE_ROWS)) / _SAMPLE_ROWS
    return totals.searchsorted(places * totals[-1])


def _sort_keys(values: Values, name: str, sample: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A rank for each sampled cell. Gaps go after the numbers, and categories in the order of their mean targets."""
    if name in values.numbers:
        return np.unique(values.numbers[name][sample], return_inverse=True)[1]
    codes = values.codes[name][sample]
    means = np.bincount(codes, y.ravel()) / np.bincount(codes).clip(1)
    return rankdata(means, "ordinal")[codes]


def _levels(scores: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """(rows, columns), evenly spaced from 0 to 1 down each column, and correlated as the columns of `scores` are."""
    scores = scores - scores.mean(axis=0)
    if scores.shape[1] < rows:  # there is room for orthogonal draws, which add no correlation by chance
        scores = np.asarray(np.linalg.qr(scores, mode="r"))
        draws = rng.normal(size=(rows, len(scores)))
        draws = np.linalg.qr(draws - draws.mean(axis=0))[0]
    else:
        draws = rng.normal(size=(rows, len(scores)))
    return (rankdata(draws @ scores, "ordinal", axis=0) - 0.5) / rows
