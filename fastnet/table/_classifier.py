"""`TableClassifier`."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._input.targets import classes_of_outputs
from .._onnx_graph import Graph
from ._base import TableEstimator
from ._committee import Member
from .read.schema import Values
from .read.targets import Target

_MOST_PADDED = 2**20  # characters in an array of labels, which NumPy pads to the longest


class TableClassifier(ClassifierMixin, TableEstimator):
    """Predicts a class from a raw table: a pandas, Polars or Arrow frame, or an array.

    Columns may hold numbers, booleans, words, categories, dates and missing values. It encodes them, trains a few
    networks that each hold out one fold, and averages them. A frame's columns are matched by name.

    Args:
        random_state: a seed or a `RandomState`, for the same model from the same table.
        n_jobs: the most threads to use; -1 is every core. By default, what the machine allows.

    Attributes:
        oof_score_: the accuracy on the training rows, each predicted by the network that held it out. The bins and
            each network's best epoch were chosen with those rows, so on a small table it is optimistic.
        classes_: the labels, in the order of `predict_proba`'s columns.
        column_kinds_: how each column was read: "number", "boolean", "category" or "date". One that is left out is
            "constant", "empty", "identifier" or "target". An array's columns are named x0, x1 and so on.
        feature_names_in_: the columns' names, if they had any.
        n_features_in_: the number of columns.
        target_name_: y's name, or None.
        ensemble_: the `Ensemble`, whose inputs are the encoded columns.
    """

    _KIND = "table_classifier"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> TableClassifier:
        """Learn the encoding and the networks afresh. Rows of weight zero are left out."""
        data = self._read(X, y, sample_weight)
        classes, labels = data.y.learn_classes()
        labels = labels[data.rows]
        if not np.ptp(labels):
            raise ValueError(f"{data.y.cells.title} must have at least 2 classes, got one class: {classes[labels[0]]}")
        outputs, output = (1, "sigmoid") if len(classes) == 2 else (len(classes), "softmax")
        training = self._train(data, labels, outputs, output, "cross_entropy")
        score = np.average(classes_of_outputs(training.out_of_fold) == labels, weights=data.weights)
        self.classes_ = classes
        self._keep(data, training, score)
        return self

    def _probabilities(self, values: Values, rows: np.ndarray) -> np.ndarray:
        outputs = self._committee.mean(values, rows).astype(np.float64)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs / outputs.sum(axis=1)[:, None]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`: (rows, classes)."""
        return self._by_window(X, self._probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        positions = self._likeliest(X)
        return self.classes_[positions]

    def _likeliest(self, X: Any) -> np.ndarray:
        return self._by_window(X, lambda values, rows: self._probabilities(values, rows).argmax(axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Labels match in any letter case or spacing, and one that is no class counts as wrong."""
        truth = self._read_target(y)
        return accuracy_score(truth, self._likeliest(X), sample_weight=sample_weight)

    def _read_target(self, y: Any) -> np.ndarray:
        """Each label's position in `classes_`, or −1."""
        check_is_fitted(self)
        return Target.of(y).find_classes(self.classes_)

    def _own_parts(self) -> tuple[dict[str, Any], list[Member], dict[str, np.ndarray]]:
        return {"classes": self.classes_.tolist(), "classes_dtype": self.classes_.dtype.str}, [], {}

    def _take_own_parts(self, header: dict[str, Any], members: list[Member], arrays: Any) -> list[Member]:
        self.classes_ = _saved_classes(header["classes"], np.dtype(header["classes_dtype"]))
        if self.classes_.shape != (max(members[0].network.sizes[-1], 2),):
            raise ValueError("its classes and its networks' outputs disagree")
        return members

    def _add_answers(self, graph: Graph, outputs: str) -> None:
        if len(self.classes_) == 2:
            outputs = graph("Concat", graph("Sub", 1, outputs), outputs, axis=1)
        dtype = np.dtype(
            {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}.get(self.classes_.dtype.kind, object)
        )
        classes = graph.constant("classes", self.classes_.tolist(), dtype)
        graph.output("label", graph("Gather", classes, graph("ArgMax", outputs, axis=1, keepdims=0)), dtype, [])
        graph.output("probabilities", outputs, graph.dtype, [len(self.classes_)])


def _saved_classes(classes: list[Any], dtype: np.dtype) -> np.ndarray:
    """The labels as an array, whose size follows from the labels themselves and not from a width in the file."""
    if dtype.kind == "U":
        return np.array(classes, str if len(classes) * max(map(len, classes)) <= _MOST_PADDED else object)
    if dtype.kind not in "biufO":
        raise ValueError(f"its classes cannot be of the type {dtype}")
    return np.array(classes, dtype)
