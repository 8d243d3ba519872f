"""`MLPClassifier`: from labels to a network's targets, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, compute_class_weight
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from ..functions import Activation
from ._base import BaseMLP
from ._rows import Rows

_LOG_OF_SMALL = -10
_FEW_LABELS = 200  # that are quicker to look up one by one than to sort


@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A binary, multiclass or multi-label classifier.

    It has the parameters and fitted attributes of `sklearn.neural_network.MLPClassifier`, and these besides.

    Args:
        activation: may also be "leaky_relu", "gelu", "silu", "softplus", a `fastnet.functions.Activation`, or a
            list with one for each hidden layer.
        dropout: the fraction of each hidden layer's outputs to drop in training.
        class_weight: "balanced", or a dict from label to weight. It multiplies the sample weights.
        n_jobs: the most threads to use; -1 is every core, and -2 all but one. By default what the machine
            allows, but one inside a joblib or Dask worker. Results never depend on it.
        scoring: what is scored on the validation rows, and so what `early_stopping` watches: a scorer, its
            name, or "loss" for minus the loss. By default accuracy, but early stopping goes by the loss while
            accuracy is blind to progress, as with a rare class.

    Attributes:
        network_: the fitted `fastnet.Network`.
        validation_loss_curve_: the validation loss after each epoch, without the penalty, or None.
    """

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str | Activation | Sequence[str | Activation] = "relu"
    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMLP._parameter_constraints,
        "class_weight": [None, StrOptions({"balanced"}), dict],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(BaseMLP._is_stochastic)
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> MLPClassifier:
        """Train for one more epoch, and return self. The first call must list all the `classes` to come."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit. List all the labels to come.")
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the data at once: for partial_fit, give a dict from label to weight"
            )
        self._partial_fit(X, y, sample_weight, classes)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's label or, if multi-label, a 0 or 1 for each class."""
        return self._as_given(self._decide(self._outputs(X)))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's probability, (rows, classes), in the order of `classes_`."""
        return self._probabilities(self._to_predict(X))

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of `predict_proba`. It stays finite where that has rounded to zero."""
        X = self._to_predict(X)
        Z = self._logits(X)
        exact = log_softmax(Z, axis=1) if self.out_activation_ == "softmax" else log_expit(Z)
        # The others are as good either way, and scikit-learn's tests expect them to equal the probability's logarithm.
        return np.log(self._probabilities(X), out=exact, where=exact > _LOG_OF_SMALL)

    def _logits(self, X: Any) -> np.ndarray:
        """The logits, with a column for each class even if there is one output."""
        Z = self.network_.logits(X)
        return np.hstack([-Z, Z]) if self.n_outputs_ == 1 else Z

    def _probabilities(self, X: Any) -> np.ndarray:
        # One minus a single output would round the first class's small probabilities to zero.
        return expit(self._logits(X)) if self.n_outputs_ == 1 else self.network_.predict(X)

    def _as_given(self, targets: np.ndarray) -> np.ndarray:
        numbers = targets.astype(np.int64, copy=False)
        # With only one class to learn from, the single output may still be above 0.5.
        return numbers if self._is_multi_label else self.classes_.take(numbers.ravel(), mode="clip")

    def _cost(self) -> str:
        return "cross_entropy"

    def _describe_given_outputs(self, y: Any, classes: Any) -> None:
        width, binarizer = self.n_outputs_, getattr(self, "_label_binarizer", None)  # as set for scikit-learn's
        is_multi_label = np.ndim(y) == 2 and np.shape(y)[1] > 1
        output = self.__dict__.setdefault("out_activation_", "logistic" if width == 1 or is_multi_label else "softmax")
        if output not in ("logistic", "softmax"):
            raise ValueError(f"out_activation_ must be 'logistic' or 'softmax', got {output!r}")
        if not hasattr(self, "classes_"):
            known = getattr(binarizer, "classes_", y if classes is None else classes)
            self.classes_ = np.arange(max(2, width)) if known is None else unique_labels(known)
        self.classes_ = np.asarray(self.classes_)
        if self.classes_.shape != (max(2, width),):
            raise ValueError(
                f"classes_ must have {max(2, width)} labels for the {width} outputs of coefs_, "
                f"got {self.classes_.tolist()}"
            )

    @property
    def _is_multi_label(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _decide(self, outputs: np.ndarray) -> np.ndarray:
        """Predictions in the form of `Rows.targets`."""
        return outputs.argmax(axis=1) if self.out_activation_ == "softmax" else (outputs > 0.5).astype(np.int64)

    def _learn_targets(self, y: np.ndarray, weights: np.ndarray | None, classes: Any, fresh: bool) -> None:
        if classes is not None:
            classes = self.classes_ if not fresh and self._are_own(classes) else unique_labels(classes)
        if fresh:
            self.classes_ = unique_labels(y) if classes is None else classes
            count = len(self.classes_)
            self.n_outputs_ = count if y.ndim == 2 or count > 2 else 1
            self.out_activation_ = "softmax" if y.ndim == 1 and count > 2 else "logistic"
        elif classes is not None and not self._are_own(classes):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {self.classes_!r}"
            )
        elif self.warm_start and y.ndim == 1 and not self._is_multi_label:
            self._check_warm_labels(np.unique(y))
        self._class_weights = None if self.class_weight is None else self._weigh_classes(y, weights)

    def _are_own(self, classes: Any) -> bool:
        """Whether these are `classes_`, in order. Programs often repeat them, and `unique_labels` is slow."""
        return np.array_equal(classes, self.classes_)

    def _check_warm_labels(self, labels: np.ndarray) -> None:
        """The stochastic solvers may go on with a chunk that lacks a class. L-BFGS would unlearn that class."""
        seen, known = set(labels.tolist()), set(self.classes_.tolist())
        if seen - known or (known - seen and self.solver == "lbfgs"):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {labels}"
            )

    def _weigh_classes(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if y.ndim == 2:
            raise ValueError("class_weight needs one class for each row, got multi-label targets: use sample_weight")
        if self.class_weight == "balanced":
            totals = np.bincount(self._class_numbers("y", y), weights, len(self.classes_))
            shares = totals * np.count_nonzero(totals)
            return np.divide(totals.sum(), shares, out=np.zeros(len(totals)), where=totals > 0)
        by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise ValueError(f"class_weight must hold finite weights of at least 0, got {self.class_weight}")
        return by_class

    def _class_numbers(self, name: str, y: np.ndarray) -> np.ndarray:
        numbers = {label: number for number, label in enumerate(self.classes_.tolist())}
        labels, positions = (y, slice(None)) if len(y) <= _FEW_LABELS else np.unique(y, return_inverse=True)
        found = [numbers.get(label, -1) for label in labels.tolist()]
        if -1 in found:
            unknown = [label for label in dict.fromkeys(labels.tolist()) if label not in numbers]
            raise ValueError(
                f"`{name}` has classes not in `self.classes_`: {unknown[:10]} are not among {list(numbers)}"
            )
        return np.array(found)[positions]

    def _rows(self, name: str, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Rows:
        shape = (len(y), self.n_outputs_) if self._is_multi_label else (len(y),)
        if y.shape != shape:
            raise ValueError(f"{name} must have shape {shape} for this model's classes, got {y.shape}")
        if self._is_multi_label:
            if not ((y == 0) | (y == 1)).all():
                raise ValueError(f"multi-label {name} must hold only 0 and 1, got {np.unique(y)[:10].tolist()}")
            return Rows(X, y.astype(np.float32), weights)
        numbers = self._class_numbers(name, y)
        targets, by_class = numbers if self.n_outputs_ > 1 else numbers[:, None].astype(np.float32), self._class_weights
        if by_class is None:
            return Rows(X, targets, weights)
        products = by_class[numbers] * (1 if weights is None else weights)
        return Rows(X, targets, products, weights, dict(enumerate(by_class.tolist())))

    def _default_score(self, outputs: np.ndarray, rows: Rows) -> float:
        return float(rows.mean((self._decide(outputs) == rows.targets).reshape(rows.size, -1).all(axis=1)))
