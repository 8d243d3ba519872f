"""`TableRegressor`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._export.graph import Amount, Table
from .._input.values import choice, finite_number
from ._base import Data, checked_weights
from ._committee import Committee, Member
from ._explain import ExplainedEstimator
from ._graph import graph_of
from ._intervals import Intervals, Spread, fit_intervals
from ._losses import Loss
from ._outliers import find_outliers
from ._scores import Scores, mean_and_median, number_scores
from ._widening import Drift, Extent, Widening
from .read.numbers import NumberFormat
from .read.schema import Schema, Values, without_dropped
from .read.targets import Target


class TableRegressor(RegressorMixin, ExplainedEstimator):
    """Predicts a number from a raw table, with an interval if asked. It reads columns as `TableClassifier` does.

    Args:
        columns: how to read some columns, by name, as in `TableClassifier`.
        outliers: what a target far from all the others does: raise an "error", or "keep" or "drop" its row.
        loss: "squared", "absolute" (for the median), "poisson" (counts) or "tweedie" (amounts that are often zero).
            "auto" chooses from the target. For an exposure, fit the rate and give the exposure as `sample_weight`.
        cv: a number of folds, a scikit-learn splitter or a list of splits, as in `TableClassifier`.
        random_state: a seed or a `RandomState`, for the same model from the same table.
        n_jobs: the most threads to use; -1 is every core. By default, what the machine allows.

    Attributes:
        oof_score_: R² on the training rows, each predicted by the networks that held it out. Each network's best
            epoch was chosen on those rows, so on a small table it is a little optimistic.
        oof_scores_: what `scores` gives, for those same predictions.
        latest_: the scores on the latest rows, as in `TableClassifier`.
        loss_: the loss that was used.
        loss_reason_: why, in a few words.
        wild_rows_: the positions of the rows that `outliers="drop"` left out. Files omit them.
        feature_importances_: each column's part in the answers, adding up to 1.
        column_kinds_: how each column was read, as in `TableClassifier`.
        feature_names_in_: the columns' names, if they had any.
        n_features_in_: the number of columns.
        target_name_: y's name, or None.
        ensemble_: the `Ensemble`, from the encoded columns to the standardised target.
    """

    _KIND = "table_regressor"
    _target_format = NumberFormat()  # until `fit` learns one. Format 2 saved none.

    def __init__(
        self,
        *,
        columns: Mapping[Any, str] | None = None,
        outliers: str = "error",
        loss: str = "auto",
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(columns=columns, cv=cv, random_state=random_state, n_jobs=n_jobs)
        self.outliers = outliers
        self.loss = loss

    def _fit(self, data: Data, groups: Any) -> None:
        target = replace(data.y, hints=without_dropped(data.table, data.kinds).hints_for(data.y.cells))
        self._target_format = NumberFormat.learn(target.take(data.rows).cells, target.hints)
        numbers = target.read_numbers(self._target_format, data.rows)
        data = self._settle_outliers(data._replace(y=replace(target, numbers=numbers)), numbers[data.rows])
        numbers = numbers[data.rows]
        loss = Loss.learn(self.loss, numbers, data.weights)
        tries_line = loss.output == "identity" or self.loss == "auto"
        scored, folds, forecasts = self._train(
            data, groups, loss.standardise(numbers), tries_line, output=loss.output, cost=loss.cost
        )
        if scored.task.output != loss.output:
            loss = replace(loss, name="squared", reason="since the target is linear in its numbers", most=None)
        self._set_loss(loss)
        self._set_scores(numbers, scored, forecasts, mean_and_median, number_scores)
        self._intervals = fit_intervals(scored, folds)
        self._extent = Extent.learn(scored, [Drift.learn(each, scored if folds.final else None) for each in forecasts])

    def _settle_outliers(self, data: Data, numbers: np.ndarray) -> Data:
        """The data as the setting `outliers` leaves it. `numbers` are the targets of its rows."""
        setting = choice("outliers", self.outliers, ("error", "keep", "drop"))
        are_outliers = find_outliers(numbers, data.weights) & (setting != "keep")
        self.wild_rows_ = data.rows[are_outliers]
        if setting == "drop":
            return data.only(~are_outliers)
        keep, drop = (f"--outliers {each}" if data.table.sheet else f"outliers={each!r}" for each in ("keep", "drop"))
        remedy = f"If such targets are real, give {keep}. If not, correct them, or give {drop} to leave their rows out"
        data.y.take(data.rows).cells.reject(are_outliers, "which is far from the other targets", remedy)
        return data

    def _set_loss(self, loss: Loss) -> None:
        self._loss, self.loss_, self.loss_reason_ = loss, loss.name, loss.reason

    def _answers(self, outputs: np.ndarray) -> np.ndarray:
        return self._loss.answers(outputs[:, 0])

    def predict(self, X: Any) -> np.ndarray:
        """Each row's number."""
        return self._by_window(X, self._predict)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """A lower and an upper bound for each row, (rows, 2), that hold the target for about this share of rows.

        That share is of rows like those held out in training, whatever their weights. The bounds are equally far from
        `predict`'s answer, but stop at 0 if no target was negative. They are farther apart for rows that are harder to
        predict, for a number or date outside the training range, for a new category, and for a gap where training had
        none.
        """
        check_is_fitted(self)
        if not 0 < finite_number("coverage", coverage) < 1:
            raise ValueError(f"coverage must be between 0 and 1, got {coverage}")

        def bounds(values: Values, rows: np.ndarray) -> np.ndarray:
            predicted = self._committee.mean(values, rows)[:, 0].astype(np.float64)
            halves = self._intervals.half_widths(values, rows, predicted, coverage)
            if self._background:  # format 2 saved none
                widen = Widening(self._schema, self._committee, self._background, self._extent)
                halves = widen(values, rows, predicted, halves, coverage)
            return self._loss.answers(np.column_stack([predicted - halves, predicted + halves]))

        spread = self._intervals.spread
        also = spread.network.columns if spread else ()
        return self._by_window(X, bounds, [*also, *(drift.column for drift in self._extent.drifts)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². The target is read as it was in training, so it may have a unit."""
        return self.scores(X, y, sample_weight)["R²"].model

    def scores(self, X: Any, y: Any, sample_weight: Any = None) -> Scores:
        """R², RMSE and MAE, by name.

        Each is a pair, `(model, constant)`. The second is for a guess of the training rows' mean, or median for MAE.
        """
        predicted = self.predict(X)
        weights = checked_weights(X, y, sample_weight, len(Target.of(y).cells), len(predicted))
        truth = self._read_target(y, None if weights is None else np.flatnonzero(weights))
        return number_scores(truth, predicted, self._guess or [self._loss.offset, np.nan], weights)

    def _read_target(self, y: Any, rows: np.ndarray | None = None) -> np.ndarray:
        return Target.of(y).read_numbers(self._target_format, rows)

    def _own_parts(self) -> tuple[dict[str, Any], list[Member], dict[str, np.ndarray]]:
        spread = self._intervals.spread
        keys = {"target_format": asdict(self._target_format), "spread_bounds": spread and spread.bounds}
        keys |= self._loss.to_header() | asdict(self._extent)
        arrays = {"interval_edges": self._intervals.edges, "interval_scores": self._intervals.scores}
        return keys, [*spread.network.members] if spread else [], arrays

    def _take_own_parts(
        self, header: dict[str, Any], schema: Schema, members: list[Member], arrays: Any
    ) -> list[Member]:
        self._set_loss(Loss.from_header(header))
        self._extent = Extent.from_header(header, schema)
        self._target_format, spread = NumberFormat(**header.get("target_format", {})), None
        if header["spread_bounds"]:
            low, high = (finite_number("spread_bounds", bound) for bound in header["spread_bounds"])
            spread, members = Spread(Committee(members[-1:]), (low, high)), members[:-1]
        self._intervals = Intervals(spread, arrays["interval_edges"], arrays["interval_scores"])
        self.__dict__.setdefault("wild_rows_", np.arange(0))
        return members

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"loss": "auto", "outliers": "error"} | state)
        if "_mean" in state:  # a pickle of format 2
            saved = {"target_mean": self.__dict__.pop("_mean"), "target_scale": self.__dict__.pop("_scale")}
            self._set_loss(Loss.from_header(saved))
            self._extent, self.wild_rows_ = Extent([], [], {}), np.arange(0)

    def _graph(self) -> Table:
        check_is_fitted(self)
        loss = self._loss
        return graph_of(self._schema, self._committee, Amount(loss.scale, loss.offset, loss.least, loss.most))
