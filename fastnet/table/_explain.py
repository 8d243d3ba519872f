"""What the table estimators can say of why they answer as they do."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .. import _engine
from ._background import Background
from ._base import TableEstimator
from ._shapley import Shapley
from .read.columns import Column
from .read.frames import Table
from .read.schema import Values

_MISSING, _RARE = "(missing)", "(rare or new)"


class ExplainedEstimator(TableEstimator):
    """`fastnet.plots` calls `_count_rows` and `_explain_rows`."""

    def explain(self, X: Any) -> np.ndarray:
        """Each training column's share of each row's answer, and last the baseline: (rows, columns + 1).

        A row's shares and baseline add up to `predict`'s answer. A classifier's add up to `predict_proba`'s, and
        have a last axis of classes. They are estimates of Shapley values, against synthetic rows like the training
        rows, and the baseline is the mean answer for those. A column that the model does not use gets zero.
        """
        self._require_background()
        return self._shares(*self._values(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each training column's mean absolute share, scaled so that they sum to 1. Computed when first asked for."""
        background = self._require_background()
        if background.importances is None:
            shares = self._shares(background.values, np.arange(background.references, background.rows))[:, :-1]
            sizes = abs(shares).reshape(*shares.shape[:2], -1).mean(axis=(0, 2))
            if not sizes.any():  # the answer is constant, so no column matters more than another
                sizes = np.array([name in self._committee.columns for name in self._schema.columns], float)
            background.importances = sizes / sizes.sum()
        return background.importances.copy()

    def _require_background(self) -> Background:
        check_is_fitted(self)
        if self._background is None:
            # It is an AttributeError too, so `hasattr(model, "feature_importances_")` is false.
            raise NotFittedError(
                f"This {type(self).__name__} was saved by an earlier version of fastnet, without the summary of its "
                "training columns that explanations need. Fit it again."
            )
        return self._background

    def _shares(self, values: Values, rows: np.ndarray) -> np.ndarray:
        with _engine.limit_threads(self._threads()):
            shapley = Shapley(self._committee, self._require_background(), list(self._schema.columns), self._answers)
            return shapley.shares(values, rows)

    def _count_rows(self, X: Any) -> int:
        return len(Table.of(X))

    def _explain_rows(self, X: Any, rows: np.ndarray, names: list[str]) -> tuple[np.ndarray, dict[str, list[Any]]]:
        """`explain(X)[rows]`, and those rows' cells in each named column that the model uses."""
        values, _ = self._values(X)
        used = [self._schema.columns[name] for name in names if name in self._committee.columns]
        return self._shares(values, rows), {each.name: [_cell(each, values, row) for row in rows] for each in used}


def _cell(column: Column, values: Values, row: int) -> float | np.datetime64 | str:
    """A cell as the model has read it."""
    if column.kind != "category" and not np.isnan(number := float(values.numbers[column.name][row])):
        if column.kind == "date":
            return np.datetime64(round(number), "s")
        return str(bool(number)) if column.kind == "boolean" else number
    if column.vocabulary and (code := values.codes[column.name][row]) < len(column.vocabulary.categories):
        return column.vocabulary.categories[code] or _MISSING
    return _RARE if column.kind == "category" else _MISSING
