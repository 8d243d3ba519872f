"""`TableClassifier`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._export.graph import Classes, Table
from ._base import Data, checked_weights
from ._committee import Member
from ._explain import ExplainedEstimator
from ._graph import graph_of
from ._scores import Scores, class_scores, class_shares
from .read.schema import Schema
from .read.targets import Target

_MOST_PADDED = 2**20  # characters in an array of labels, which NumPy pads to the longest


class TableClassifier(ClassifierMixin, ExplainedEstimator):
    """Predicts a class from a raw table: a pandas, Polars or Arrow frame, or an array.

    Columns may hold numbers, booleans, words, categories, dates and missing values. It encodes them, trains a few
    networks that each hold out one fold, and averages them. A frame's columns are matched by name.

    Args:
        columns: how to read some columns, by name: "number", "category", a date's format such as "%d/%m/%Y", or "drop".
            The others are read as their cells show. One that may give the target away is an error until it is named.
        cv: a number of folds, a scikit-learn splitter, or a list of (train, test) positions. Each split gets a
            network. If they leave rows untrained on, as a `TimeSeriesSplit` does, they give only the scores, and the
            networks that are kept are trained afresh on all rows.
        random_state: a seed or a `RandomState`, for the same model from the same table.
        n_jobs: the most threads to use; -1 is every core. By default, what the machine allows.

    Attributes:
        oof_score_: the accuracy on the training rows, each predicted by the networks that held it out. Each network's
            best epoch was chosen on those rows, so on a small table it is a little optimistic.
        oof_scores_: what `scores` gives, for those same predictions.
        latest_: with a date column, the `scores` on the latest `rows`, from `start` on in that `column`, of a small
            fit to the earlier ones. Otherwise None.
        feature_importances_: each column's part in the answers, adding up to 1.
        classes_: the labels, in the order of `predict_proba`'s columns.
        column_kinds_: how each column was read: "number", "boolean", "category" or "date". One that is left out is
            "dropped", "constant", "empty", "identifier" or "target". An array's columns are named x0, x1 and so on.
        feature_names_in_: the columns' names, if they had any.
        n_features_in_: the number of columns.
        target_name_: y's name, or None.
        ensemble_: the `Ensemble`, whose inputs are the encoded columns.
    """

    _KIND = "table_classifier"

    def _fit(self, data: Data, groups: Any) -> None:
        classes, labels = data.y.learn_classes()
        labels = labels[data.rows]
        if not np.ptp(labels):
            raise ValueError(f"{data.y.cells.title} must have at least 2 classes, got one class: {classes[labels[0]]}")
        outputs, output = (1, "sigmoid") if len(classes) == 2 else (len(classes), "softmax")
        scored, _, forecasts = self._train(data, groups, labels, outputs=outputs, output=output, cost="cross_entropy")
        self._set_scores(labels, scored, forecasts, *(partial(each, classes) for each in (class_shares, class_scores)))
        self.classes_ = classes

    def _answers(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.astype(np.float64)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs / outputs.sum(axis=1)[:, None]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`: (rows, classes)."""
        return self._by_window(X, self._predict)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        positions = self._likeliest(X)
        return self.classes_[positions]

    def _likeliest(self, X: Any) -> np.ndarray:
        return self._by_window(X, lambda values, rows: self._predict(values, rows).argmax(axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Labels match in any letter case or spacing, and one that is no class counts as wrong."""
        truth, likeliest = self._read_target(y), self._likeliest(X)
        weights = checked_weights(X, y, sample_weight, len(truth), len(likeliest))
        return accuracy_score(truth, likeliest, sample_weight=weights)

    def scores(self, X: Any, y: Any, sample_weight: Any = None) -> Scores:
        """The accuracy, the AUC if there are two classes, the log loss and each class's recall, by name.

        Each is a pair, `(model, constant)`. The second is for a guess of the training rows' shares of the classes.
        """
        truth, probabilities = self._read_target(y), self.predict_proba(X)
        weights = checked_weights(X, y, sample_weight, len(truth), len(probabilities))
        return class_scores(self.classes_, truth, probabilities, self._guess or [np.nan] * len(self.classes_), weights)

    def _read_target(self, y: Any) -> np.ndarray:
        """Each label's position in `classes_`, or −1."""
        check_is_fitted(self)
        return Target.of(y).find_classes(self.classes_)

    def _own_parts(self) -> tuple[dict[str, Any], list[Member], dict[str, np.ndarray]]:
        return {"classes": self.classes_.tolist(), "classes_dtype": self.classes_.dtype.str}, [], {}

    def _take_own_parts(
        self, header: dict[str, Any], schema: Schema, members: list[Member], arrays: Any
    ) -> list[Member]:
        self.classes_ = _saved_classes(header["classes"], np.dtype(header["classes_dtype"]))
        if self.classes_.shape != (max(members[0].network.sizes[-1], 2),):
            raise ValueError("its classes and its networks' outputs disagree")
        return members

    def _graph(self) -> Table:
        check_is_fitted(self)
        return graph_of(self._schema, self._committee, Classes(self.classes_))


def _saved_classes(classes: list[Any], dtype: np.dtype) -> np.ndarray:
    """The labels as an array, whose size follows from the labels themselves and not from a width in the file."""
    if dtype.kind == "U":
        return np.array(classes, str if len(classes) * max(map(len, classes)) <= _MOST_PADDED else object)
    if dtype.kind not in "biufO":
        raise ValueError(f"its classes cannot be of the type {dtype}")
    return np.array(classes, dtype)
