"""`TableRegressor`."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .._input.values import finite_number
from .._onnx_graph import Graph
from ._base import TableEstimator
from ._committee import Member
from ._intervals import Intervals, Spread, fit_intervals
from ._onnx import cast, double, shift
from .read.numbers import NumberFormat
from .read.schema import Values
from .read.targets import Target


class TableRegressor(RegressorMixin, TableEstimator):
    """Predicts a number from a raw table, with an interval if asked. It reads columns as `TableClassifier` does.

    Args:
        random_state: a seed or a `RandomState`, for the same model from the same table.
        n_jobs: the most threads to use; -1 is every core. By default, what the machine allows.

    Attributes:
        oof_score_: R² on the training rows, each predicted by the network that held it out. The bins and each
            network's best epoch were chosen with those rows, so on a small table it is optimistic.
        column_kinds_: how each column was read, as in `TableClassifier`.
        feature_names_in_: the columns' names, if they had any.
        n_features_in_: the number of columns.
        target_name_: y's name, or None.
        ensemble_: the `Ensemble`, from the encoded columns to the standardised target.
    """

    _KIND = "table_regressor"
    _target_format = NumberFormat()  # until `fit` learns one. Format 2 saved none.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> TableRegressor:
        """Learn the encoding, the networks and the intervals afresh. Rows of weight zero are left out."""
        data = self._read(X, y, sample_weight)
        target = replace(data.y, hints=data.table.hints_for(data.y.cells))
        target_format = NumberFormat.learn(target.cells, target.hints)
        numbers = target.read_numbers(target_format)
        data = data._replace(y=replace(target, numbers=numbers))
        standard, mean, scale = _standardise(numbers[data.rows], data.weights)
        training = self._train(data, standard, 1, "identity", "quadratic")
        predicted = training.out_of_fold[:, 0].astype(np.float64) * bool(scale)
        self._intervals = fit_intervals(training, standard, predicted)
        self._mean, self._scale, self._target_format = mean, scale, target_format
        self._keep(data, training, r2_score(standard, predicted, sample_weight=data.weights))
        return self

    def _standard(self, values: Values, rows: np.ndarray) -> np.ndarray:
        return self._committee.mean(values, rows)[:, 0].astype(np.float64)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's number."""
        return self._by_window(X, self._standard) * self._scale + self._mean

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """A lower and an upper bound for each row, (rows, 2), that hold the target for about this share of rows.

        That share is of rows like the training rows, whatever their weights. The bounds are equally far from
        `predict`'s answer, and farther for rows that are harder to predict. After a fit on 200 rows or fewer, all
        intervals are equally wide.
        """
        check_is_fitted(self)
        if not 0 < finite_number("coverage", coverage) < 1:
            raise ValueError(f"coverage must be between 0 and 1, got {coverage}")
        multiples = self._intervals.multiples(coverage)

        def bounds(values: Values, rows: np.ndarray) -> np.ndarray:
            predicted = self._standard(values, rows)
            half = self._intervals.half_widths(values, rows, predicted, multiples)
            return np.column_stack([predicted - half, predicted + half])

        return self._by_window(X, bounds) * self._scale + self._mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². The target is read as it was in training, so it may have a unit."""
        return r2_score(self._read_target(y), self.predict(X), sample_weight=sample_weight)

    def _read_target(self, y: Any) -> np.ndarray:
        return Target.of(y).read_numbers(self._target_format)

    def _own_parts(self) -> tuple[dict[str, Any], list[Member], dict[str, np.ndarray]]:
        spread = self._intervals.spread
        keys: dict[str, Any] = {
            "target_mean": self._mean,
            "target_scale": self._scale,
            "spread_bounds": spread and spread.bounds,
        }
        keys["target_format"] = asdict(self._target_format)
        arrays = {"interval_edges": self._intervals.edges, "interval_scores": self._intervals.scores}
        return keys, [spread.member] if spread else [], arrays

    def _take_own_parts(self, header: dict[str, Any], members: list[Member], arrays: Any) -> list[Member]:
        self._mean, self._scale = (finite_number(key, header[key]) for key in ("target_mean", "target_scale"))
        self._target_format, spread = NumberFormat(**header.get("target_format", {})), None
        if header["spread_bounds"]:
            low, high = (finite_number("spread_bounds", bound) for bound in header["spread_bounds"])
            spread, members = Spread(members[-1], (low, high)), members[:-1]
        self._intervals = Intervals(spread, arrays["interval_edges"], arrays["interval_scores"])
        return members

    def _add_answers(self, graph: Graph, outputs: str) -> None:
        standard = cast(graph, graph("Squeeze", outputs, graph.constant("axes", [1], np.int64)), np.float64)
        prediction = shift(graph, graph("Mul", standard, double(graph, self._scale)), self._mean)
        graph.output("prediction", prediction, np.dtype(np.float64), [])


def _standardise(y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, float, float]:
    """The standardised target, its mean, and its scale, which is 0 for a constant."""
    if (y == y[0]).all():
        return np.zeros(len(y)), float(y[0]), 0.0
    unit = abs(y).max()  # so that no square overflows
    mean = np.average(y / unit, weights=weights)
    centred = y / unit - mean
    scale = np.sqrt(np.mean(centred**2))
    return centred / scale, float(mean * unit), float(scale * unit)
