"""From a table's numbers and category codes to the networks' inputs, by numbers that `_learning` has chosen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from .._cached import cached_property
from .._engine import FARTHEST, Lookup
from .read.schema import Values

_SMALL_ITEMS = 2**22  # a matrix up to this size is dense, however many zeros it has


@dataclass
class Number:
    """One number's features: itself scaled and smoothly clipped, an item for each bin, a level and a flag."""

    median: float  # a missing value is replaced by it
    scale: float
    clip: float
    edges: list[float]  # of the bins. Those below the median run from −1 to 0, and the others from 0 to 1.
    code_scale: float
    flags_missing: bool
    period: float = 0.0  # if there is one, the number is first taken modulo it
    steps: list[float] = field(default_factory=list)  # only where the target zigzags along this number
    levels: list[float] = field(default_factory=list)  # before the first step, and after each

    def __post_init__(self) -> None:
        is_finite = np.isfinite([self.median, self.scale, self.clip, self.code_scale, self.period, *self.edges]).all()
        if not (is_finite and self.scale > 0 and self.clip > 0 and (np.diff(self.edges) > 0).all()):
            raise ValueError(f"a number's encoding must be finite, with a scale above 0 and rising edges, got {self}")
        has_levels = len(self.levels) == len(self.steps) + bool(self.steps)
        if not (has_levels and np.isfinite([*self.steps, *self.levels]).all() and (np.diff(self.steps) >= 0).all()):
            raise ValueError(f"a number's steps must rise, with a finite level on each side, got {self}")

    @property
    def bins(self) -> int:
        return max(len(self.edges) - 1, 0)

    @property
    def width(self) -> int:
        return 1 + self.bins + bool(self.steps) + self.flags_missing

    @cached_property
    def ramps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each bin's lower edge, its length, and whether it is below the median."""
        edges = np.array(self.edges)
        return edges[:-1], np.diff(edges), edges[1:] <= self.median

    def features(self, numbers: np.ndarray) -> np.ndarray:
        """(width, rows)"""
        is_missing, features = np.isnan(numbers), np.empty((self.width, len(numbers)), np.float32)
        x = np.where(is_missing, self.median, numbers % self.period if self.period else numbers)
        starts, lengths, is_below = (each[:, None] for each in self.ramps)
        with np.errstate(over="ignore"):
            z = ((x - self.median) / self.scale).clip(-FARTHEST, FARTHEST)
            features[1 : 1 + self.bins] = (((x - starts) / lengths).clip(0, 1) - is_below) * self.code_scale
        features[0] = z / np.sqrt(1 + (z / self.clip) ** 2)
        if self.steps:
            features[1 + self.bins] = np.take(self.levels, np.searchsorted(self.steps, x))
        if self.flags_missing:
            features[-1] = is_missing
        return features

    def lookup_rows(self, weights: np.ndarray) -> np.ndarray:
        """Its rows of a first layer, with those of the bins replaced by what they add up to at each edge."""
        if not self.bins:
            return weights
        sums = np.cumsum(weights[: 1 + self.bins], axis=0)
        at_edges = (sums - sums[np.count_nonzero(self.ramps[2])]) * self.code_scale
        return np.concatenate([weights[:1], at_edges, weights[1 + self.bins :]])


@dataclass
class Numeric:
    """A column of numbers, booleans or dates. A date has further parts for its place in the year, week and day."""

    name: str
    parts: list[Number]
    factor: float = 1.0  # on all its features

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def features(self, numbers: np.ndarray) -> np.ndarray:
        """(width, rows)"""
        numbers = numbers.astype(np.float64, copy=False)
        return np.concatenate([part.features(numbers) for part in self.parts]) * np.float32(self.factor)


@dataclass
class Categories:
    """A one-hot column, with a feature for each code below `width`. A higher code sets none."""

    name: str
    width: int
    factor: float = 1.0


Encoded = Numeric | Categories
Source = tuple[str, bool]  # a column's name, and whether its codes are meant or its numbers


def source_of(column: Encoded) -> Source:
    return column.name, isinstance(column, Categories)


@dataclass
class Encoding:
    columns: list[Encoded]  # in the order of their features. Numbers with words among them have one of each kind.

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @cached_property
    def spans(self) -> list[tuple[Encoded, slice]]:
        """Each column, and where its features lie."""
        ends = accumulate(column.width for column in self.columns)
        return [(column, slice(end - column.width, end)) for column, end in zip(self.columns, ends, strict=True)]

    @cached_property
    def most_nonzeros(self) -> int:
        """The most features that one row can set."""
        return sum(column.width if isinstance(column, Numeric) else 1 for column in self.columns)

    def lookups(self, weights: np.ndarray, positions: Mapping[Source, int]) -> Iterator[Lookup]:
        """A first layer's weights, in the form that needs no features. `positions` are those of the cells."""
        start = 0
        for column in self.columns:
            position = positions[source_of(column)]
            for part in column.parts if isinstance(column, Numeric) else [column]:
                own = weights[start : start + part.width].astype(np.float64) * column.factor
                if isinstance(part, Number):
                    yield Lookup(position, part.lookup_rows(own), part)
                else:
                    yield Lookup(position, np.concatenate([own, np.zeros((1, own.shape[1]))]))
                start += part.width

    def encode(self, values: Values, rows: np.ndarray) -> Any:
        """A float32 matrix: dense if that is small or the smaller, or else CSR."""
        if len(rows) * self.width <= _SMALL_ITEMS or self.width <= 2 * self.most_nonzeros:
            return self.dense(values, rows)
        items, places = (np.empty((len(rows), self.most_nonzeros), dtype) for dtype in (np.float32, np.int32))
        for window in windows(len(rows), self.most_nonzeros):
            items[window], places[window] = self._entries(values, rows[window])
        starts = np.arange(len(rows) + 1) * self.most_nonzeros
        matrix = sparse.csr_matrix((items.ravel(), places.ravel(), starts), shape=(len(rows), self.width))
        matrix.eliminate_zeros()
        return matrix

    def dense(self, values: Values, rows: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(rows), self.width), np.float32)
        for window in windows(len(rows), self.most_nonzeros):
            part, taken = matrix[window], rows[window]
            for column, own in self.spans:
                if isinstance(column, Numeric):
                    part[:, own] = column.features(values.numbers[column.name][taken]).T
                else:
                    positions = values.codes[column.name][taken]
                    hot = np.flatnonzero(positions < column.width)
                    part[hot, own.start + positions[hot]] = column.factor
        return matrix

    def _entries(self, values: Values, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features that may be nonzero, and their columns in the matrix. Both are (rows, most_nonzeros)."""
        items, places = [], []
        for column, own in self.spans:
            if isinstance(column, Numeric):
                items.append(column.features(values.numbers[column.name][rows]))
                places.append(np.arange(own.start, own.stop, dtype=np.int32)[:, None].repeat(len(rows), axis=1))
            else:
                positions = values.codes[column.name][None, rows]
                items.append((positions < column.width) * np.float32(column.factor))
                places.append((own.start + positions).astype(np.int32))
        return np.concatenate(items).T, np.concatenate(places).T


def windows(count: int, items_in_a_row: int) -> Iterator[slice]:
    """Runs of rows that are small enough to make several copies of."""
    size = min(max(2**20 // items_in_a_row, 256), 2**15)
    return (slice(start, start + size) for start in range(0, count, size))
