"""Wider intervals where a model knows less: beyond its training range, and for a cell unlike any that it has seen.

Everything here is in the units of the standardised target.
"""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from .._engine import FARTHEST
from ._background import Background
from ._committee import Committee
from ._encoding import windows
from ._forecast import Forecast
from ._summaries import ends
from ._training import Training
from .read.schema import Schema, Values

_LEVEL = 0.8  # the quantile at which errors are compared, which a few wild rows do not move
_CAUTION = 1.4  # on a drift, since the latest rows are a single draw of what time can do
_LEAST_DRIFT = 0.2  # of the usual error
_FIRST_STEP = 0.05  # of the horizon. It is added to a distance, since a fit is least certain at its edge.
_STAND_INS = 32  # rows of the background, that are tried in place of an unknown cell
_HALVINGS = 16
_SECANTS = (1 / 16, 1 / 4, 1 / 2)  # of a number's range: the stretches at its end over which a trend is measured
_TREND_ERROR = 0.2  # of the change that the model predicts beyond the range


@dataclass(frozen=True)
class Drift:
    """The error that is added outside one date column's range."""

    column: str
    first: float  # of the training dates, in seconds
    last: float
    horizon: float  # the longest distance that was backtested
    size: float  # the added error's standard deviation at that distance
    included: float  # the part of it that the intervals have already, if they were calibrated on later rows

    @classmethod
    def learn(cls, forecast: Forecast, later: Training | None) -> Drift:
        """`later` is the training that calibrated the intervals, if its splits may have run forward in time."""
        task, usual = forecast.earlier.task, _usual_error(forecast.earlier)
        dates, horizon = task.values.numbers[forecast.column], ends(forecast.distances)[1]
        errors = task.y[forecast.rows] - forecast.outputs[:, 0]
        needed = np.sqrt(np.maximum(errors**2 - usual**2, 0) / _growth(forecast.distances / horizon))
        size = max(_CAUTION * np.quantile(needed, _LEVEL), _LEAST_DRIFT * usual)
        included = np.sqrt(max(_usual_error(later) ** 2 - usual**2, 0)) if later else 0
        deviations = (float(each / _normal_bound(_LEVEL)) for each in (size, included))
        return cls(forecast.column, *ends(dates), horizon, *deviations)

    def variances(self, dates: np.ndarray) -> np.ndarray:
        distances = np.maximum(dates - self.last, self.first - dates) / self.horizon
        return np.where(distances > 0, np.maximum(self.size**2 * _growth(distances) - self.included**2, 0), 0)


def _usual_error(training: Training) -> float:
    return float(np.quantile(training.errors, _LEVEL))


def _growth(distances: np.ndarray) -> np.ndarray:
    """Of a variance: like a random walk's up to the horizon, at 1, and like a trend's, the worse case, beyond it."""
    return np.maximum(distances, distances**2) + _FIRST_STEP


def _normal_bound(coverage: float) -> float:
    return float(-ndtri((1 - coverage) / 2))


@dataclass
class Extent:
    """What the training rows covered."""

    drifts: list[Drift]
    # Columns whose category was new for most held-out rows, as the groups' own is. Intervals allow for those already.
    often_new: list[str]
    ranges: dict[str, tuple[float, float]]  # in training, of each column of numbers that has one

    @classmethod
    def learn(cls, training: Training, drifts: list[Drift]) -> Extent:
        values, often_new, ranges = training.task.values, [], {}
        for name, column in training.task.schema.columns.items():
            if column.kind == "category" and column.vocabulary:
                codes, rare = values.codes[name], len(column.vocabulary.categories)
                are_new = [(codes[held] == rare) | ~np.isin(codes[held], codes[seen]) for seen, held in training.splits]
                if np.concatenate(are_new).mean() > 0.5:
                    often_new.append(name)
            elif column.kind == "number":
                ranges[name] = ends(values.numbers[name])
        return cls(drifts, often_new, {name: (low, high) for name, (low, high) in ranges.items() if low < high})

    @classmethod
    def from_header(cls, header: dict[str, Any], schema: Schema) -> Extent:
        """Rebuild it from what `dataclasses.asdict` gave. Earlier formats lack some of that."""
        drifts, ranges = [Drift(**saved) for saved in header.get("drifts", [])], header.get("ranges", {})
        for drift in drifts:
            is_finite = np.isfinite(astuple(drift)[1:]).all()
            if not (is_finite and drift.horizon > 0 and schema.columns[drift.column].kind == "date"):
                raise ValueError(f"a drift needs finite numbers, a horizon above 0 and a date column, got {drift}")
        for name, (low, high) in ranges.items():
            if not (-np.inf < low < high < np.inf and schema.columns[name].kind == "number"):
                raise ValueError("each of its ranges must rise, and be of a column of numbers")
        return cls(drifts, list(map(str, header.get("often_new", []))), ranges)


@dataclass
class Widening:
    schema: Schema
    committee: Committee
    background: Background
    extent: Extent

    def __call__(
        self, values: Values, rows: np.ndarray, predicted: np.ndarray, halves: np.ndarray, coverage: float
    ) -> np.ndarray:
        """The half-widths of these rows' intervals, from those that familiar rows would get."""
        if self.extent.drifts:  # dates tend to move together, so their drifts are not added up
            variances = np.max(
                [each.variances(values.numbers[each.column][rows]) for each in self.extent.drifts], axis=0
            )
            halves = np.hypot(halves, _normal_bound(coverage) * np.sqrt(variances))
        halves = np.hypot(halves, _normal_bound(coverage) * self._extrapolation_errors(values, rows, predicted))
        names = self.committee.columns.difference(self.extent.often_new)
        unknown = {name: mask for name, mask in self.schema.surprises(values, rows).items() if name in names}
        if not unknown:
            return halves
        halves, chosen = halves.copy(), np.flatnonzero(np.any(list(unknown.values()), axis=0))
        for window in windows(len(chosen), _STAND_INS * len(self.committee.columns)):
            some = chosen[window]
            masks = {name: mask[some] for name, mask in unknown.items()}
            shifts = self._with_stand_ins(values, rows[some], masks) - predicted[some, None]
            halves[some] = _covering(shifts * self._novelty(masks)[:, None], halves[some], coverage)
        return halves

    def _extrapolation_errors(self, values: Values, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """For rows beyond the ranges, how far the answers are from where the trends at the ranges' ends would lead."""
        own, errors = _take(values, rows), np.zeros(len(rows))
        reach = np.zeros(len(rows))  # how far out a row's farthest number is, in lengths of its range
        for name, (low, high) in self.extent.ranges.items():
            with np.errstate(over="ignore"):
                reach = np.fmax(reach, abs(own.numbers[name] - own.numbers[name].clip(low, high)) / (high - low))
        chosen = np.flatnonzero(reach)
        own, reach = _take(own, chosen), reach[chosen].clip(max=FARTHEST)

        def stepped_back(share: float) -> np.ndarray:
            """The outputs at the ranges' ends, less this share of a range, along each row's way out."""
            numbers = dict(own.numbers)
            for name, (low, high) in self.extent.ranges.items():
                end = numbers[name].clip(low, high)
                numbers[name] = (end - (numbers[name] - end) * (share / reach)).clip(low, high)
            return self.committee.mean(Values(numbers, own.codes), np.arange(len(chosen)))[:, 0]

        if len(chosen):
            at_end = stepped_back(0)
            change = predicted[chosen] - at_end
            gaps = [abs((at_end - stepped_back(share)) * reach / share - change) for share in _SECANTS]
            errors[chosen] = np.max(gaps, axis=0) + _TREND_ERROR * abs(change)
        return errors

    def _with_stand_ins(self, values: Values, rows: np.ndarray, unknown: dict[str, np.ndarray]) -> np.ndarray:
        """(rows, stand-ins): the outputs when all of a row's unknown cells are taken from one background row."""
        mixed, count = Values({}, {}), min(_STAND_INS, self.background.rows)
        for own, theirs, both in zip(values, self.background.values, mixed, strict=True):
            for name, column in own.items():
                cells = column[rows, None].repeat(count, axis=1)
                if name in unknown:
                    cells = np.where(unknown[name][:, None], theirs[name][:count], cells)
                both[name] = cells.ravel()
        return self.committee.mean(mixed, np.arange(len(rows) * count)).reshape(-1, count)

    def _novelty(self, unknown: dict[str, np.ndarray]) -> np.ndarray:
        """A new category lies farther from the mean of a few known ones than they do themselves, by this factor."""
        factors = []
        for name, mask in unknown.items():
            column = self.schema.columns[name]
            known = max(column.vocabulary.width, 2) if column.kind == "category" and column.vocabulary else np.inf
            factors.append(np.where(mask, np.sqrt(1 + 2 / (known - 1)), 1))
        return np.max(factors, axis=0)


def _take(values: Values, rows: np.ndarray) -> Values:
    return Values(*({name: column[rows] for name, column in arrays.items()} for arrays in values))


def _covering(shifts: np.ndarray, halves: np.ndarray, coverage: float) -> np.ndarray:
    """The half-widths that cover a normal error, which `halves` would cover, plus any one of the row's shifts."""
    deviations = np.maximum(halves / max(_normal_bound(coverage), 1e-9), 1e-12)[:, None]
    low, high = halves, halves + abs(shifts).max(axis=1)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        inside = ndtr((middle[:, None] - shifts) / deviations) - ndtr((-middle[:, None] - shifts) / deviations)
        is_enough = inside.mean(axis=1) >= coverage
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high
