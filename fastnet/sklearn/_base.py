"""What the two estimators share: their parameters, their network, and the course of a fit."""

from __future__ import annotations

import copy
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neural_network
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import get_scorer_names
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from .._fit.validation import trained_rows
from .._model.functions import ACTIVATIONS, OUTPUTS
from ..functions import Activation
from ..network import Network
from ._jobs import thread_limit
from ._lbfgs import fit_lbfgs
from ._marquardt import fit_marquardt
from ._plain import is_plain_matrix, plain_data
from ._rows import Rows, checked_weights, hold_out
from ._run import Run

_Self = TypeVar("_Self", bound="BaseMLP")

# From scikit-learn's names to fastnet's.
_ACTIVATIONS, _OUTPUTS = (
    {"logistic" if name == "sigmoid" else name: name for name in names} for names in (ACTIVATIONS, OUTPUTS)
)

_PROGRESS = "n_iter_", "t_", "loss_", "loss_curve_"  # which may be set along with the weights


def _layout_of(weights: Any) -> tuple[tuple[int, ...], np.dtype]:
    """The sizes and dtype of a network with these weights."""
    matrices = [np.asarray(each) for each in weights] if isinstance(weights, Iterable) else []
    if not matrices or any(each.ndim != 2 for each in matrices):
        shapes = [each.shape for each in matrices] or repr(weights)
        raise ValueError(f"coefs_ must be a list with an (inputs, outputs) matrix for each layer, got {shapes}")
    dtype = np.float32 if all(each.dtype == np.float32 for each in matrices) else np.float64
    return (len(matrices[0]), *(each.shape[1] for each in matrices)), np.dtype(dtype)


def _parameter_list(name: str, in_network: str, item: str) -> Any:
    """A property for one of the network's lists. Until there is a network, the estimator keeps what was set."""

    def get(model: Any) -> list[np.ndarray]:
        if not hasattr(model, "network_") and name not in vars(model):
            raise AttributeError(f"{type(model).__name__} has no {name} until it is fitted, or they are set")
        return getattr(model.network_, in_network) if hasattr(model, "network_") else vars(model)[name]

    def put(model: Any, arrays: list[np.ndarray]) -> None:
        if hasattr(model, "network_"):
            setattr(model.network_, in_network, arrays)
        else:
            vars(model)[name] = arrays

    return property(get, put, doc=f"`network_.{in_network}`: {item} for each layer. Edit or set them, fitted or not.")


@dataclass(kw_only=True, repr=False, eq=False)
class BaseMLP(BaseEstimator, ABC):
    """The base of both estimators. They declare the positional parameters again, in scikit-learn's order."""

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str | Activation | Sequence[str | Activation] = "relu"
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    dropout: float = 0.0
    n_jobs: int | None = None
    scoring: str | Callable[..., float] | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **neural_network.MLPRegressor._parameter_constraints,
        "activation": [StrOptions(set(_ACTIVATIONS)), Activation, list, tuple],
        "solver": [StrOptions({"adam", "sgd", "lbfgs", "lm"})],
        "scoring": [None, StrOptions({"loss", *get_scorer_names()}), callable],
        "epsilon": [Interval(Real, 1e-30, None, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "n_jobs": [None, Interval(Integral, 1, None, closed="left"), Interval(Integral, None, -1, closed="right")],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_") or {"coefs_", "intercepts_"} <= vars(self).keys()

    coefs_ = _parameter_list("coefs_", "weights", "an (inputs, outputs) array")
    intercepts_ = _parameter_list("intercepts_", "biases", "an (outputs,) array")

    def _require_network(self, y: Any = None, classes: Any = None) -> None:
        """Make `network_` from the given weights if need be. y and classes are those about to be trained on."""
        check_is_fitted(self)
        if hasattr(self, "network_"):
            return
        with self._unchanged_unless_trained():
            self._validate_params()
            sizes, dtype = _layout_of(self.coefs_)
            self.n_outputs_ = sizes[-1]
            self._describe_given_outputs(y, classes)
            net = self._new_network(sizes, self._activations(len(sizes) - 2), dtype)
            net.weights, net.biases = self.coefs_, self.intercepts_
            try:
                arrays = net._model.finite_arrays()
            except ValueError as error:
                raise ValueError(f"in coefs_ (the weights) or intercepts_ (the biases): {error}") from error
            net.weights, net.biases = arrays[: len(sizes) - 1], arrays[len(sizes) - 1 :]
            given = {name: value for name, value in vars(self).items() if name in _PROGRESS}
            self._start(net, check_random_state(self.random_state))
            self.__dict__.update(given, n_features_in_=sizes[0])

    def onnx_parser(self) -> Callable[..., list[Any]] | None:
        """The hook through which `skl2onnx.to_onnx` learns to convert this estimator."""
        from ._skl2onnx import parser_for

        self._require_network()
        return parser_for(self)

    def fit(
        self: _Self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> _Self:
        """Train for up to `max_iter` iterations, from new weights unless `warm_start` is set, and return self.

        Args:
            X: a matrix, dense or sparse, or a DataFrame. If it is float32, so is the network.
            y: a target for each row, or a matrix of them.
            sample_weight: each row's weight in the loss.
            X_val: rows to score after each epoch. `early_stopping` watches these, if they are given, and then
                holds nothing out of X.
            y_val: their targets.
            sample_weight_val: their weights.

        Raises:
            FloatingPointError: training diverged. It is a ValueError too.
        """
        with self._unchanged_unless_trained():
            is_fresh = not (self.warm_start and self.__sklearn_is_fitted__())
            training = self._prepare(X, y, sample_weight, is_fresh)
            if self.solver == "lbfgs" and not (X_val is None and y_val is None and sample_weight_val is None):
                raise ValueError("solver='lbfgs' scores no validation set: leave out X_val, or use 'adam' or 'sgd'")
            training, validation = self._split(training, X_val, y_val, sample_weight_val)
            self._forget_progress()
            if self.solver == "lbfgs":
                fit_lbfgs(self, training)
            elif self.solver == "lm":
                fit_marquardt(self, training, validation, is_fresh)
            else:
                Run(self, training, validation).fit(is_fresh)
        return self

    def _is_stochastic(self) -> bool:
        if self.solver in ("lbfgs", "lm"):
            raise AttributeError(
                f"partial_fit is only available for stochastic optimizers, and {self.solver} is not one"
            )
        return True

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> None:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True, since it runs one epoch")
        with self._unchanged_unless_trained():
            training = self._prepare(X, y, sample_weight, fresh=not self.__sklearn_is_fitted__(), classes=classes)
            training.require_weight("training")
            Run(self, training.as_chunk(), None).train(1)

    @contextmanager
    def _unchanged_unless_trained(self) -> Iterator[None]:
        """A call that fails before its first epoch ends leaves the earlier model, or none, in place."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            is_same_network = vars(self).get("network_") is before.get("network_")
            if self._work_done(self.__dict__) == (self._work_done(before) if is_same_network else 0):
                self.__dict__ = before
            raise

    @staticmethod
    def _work_done(attributes: dict[str, Any]) -> int:
        """A count that grows whenever the weights are trained. As in scikit-learn, `t_` leaves out L-BFGS."""
        return attributes.get("t_", 0) + attributes.get("_lbfgs_runs", 0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_valid_params"}

    def _validate_params(self) -> None:
        """scikit-learn takes longer over this than a small step does, so the very same objects pass unchecked."""
        valid = vars(self).get("_valid_params")
        if valid is None or not all(map(operator.is_, map(vars(self).get, valid), valid.values())):
            super()._validate_params()
            self._valid_params = self.get_params(deep=False)
        if self.solver in ("lbfgs", "lm") and self.dropout:
            raise ValueError(
                f"solver={self.solver!r} needs a repeatable loss, so dropout must be 0, got {self.dropout}"
            )
        if self.solver == "lm" and (is_classifier(self) or self._cost() != "quadratic"):
            came = "a classifier" if is_classifier(self) else f"loss={self.get_params()['loss']!r}"
            raise ValueError(f"solver='lm' is for regression with squared error, got {came}. Use 'lbfgs' or 'adam'.")

    def _prepare(self, X: Any, y: Any, sample_weight: Any, fresh: bool, classes: Any = None) -> Rows:
        """Check the parameters and the training data, and have a network ready for them."""
        self._validate_params()
        hidden = self._hidden_widths()
        activations = self._activations(len(hidden))
        if not fresh and not hasattr(self, "network_"):
            self._require_network(y, classes)
        X, y = self._checked_data(X, y, reset=fresh)
        weights = checked_weights(sample_weight, X)
        self._learn_targets(y, weights, classes, fresh)
        if fresh:
            self._initialize((X.shape[1], *hidden, self.n_outputs_), activations, X.dtype)
        elif (self.network_.sizes[1:-1], self.network_.activation) != (hidden, activations):
            raise ValueError(
                f"hidden_layer_sizes and activation cannot change while training goes on: the model is "
                f"{self.network_!r}, got {self.hidden_layer_sizes!r} and {self.activation!r}"
            )
        self.network_.threads = thread_limit(self.n_jobs)
        return self._rows("y", X, y, weights)

    def _hidden_widths(self) -> tuple[int, ...]:
        sizes = self.hidden_layer_sizes
        widths = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)
        if not all(isinstance(width, Integral) and width > 0 for width in widths):
            raise ValueError(f"hidden_layer_sizes must be > 0 and whole numbers, got {sizes!r}")
        return widths

    def _activations(self, layers: int) -> tuple[Any, ...]:
        """Each hidden layer's activation, as `Network` takes it."""
        given = [self.activation] * layers if isinstance(self.activation, str | Activation) else self.activation
        known = [isinstance(each, Activation) or (isinstance(each, str) and each in _ACTIVATIONS) for each in given]
        if len(given) != layers or not all(known):
            raise ValueError(
                f"activation must name one of {list(_ACTIVATIONS)} for each of the {layers} hidden layers, "
                f"got {self.activation!r}"
            )
        return tuple(_ACTIVATIONS[each] if isinstance(each, str) else each for each in given)

    def _checked_data(self, X: Any, y: Any, reset: bool) -> tuple[Any, np.ndarray]:
        X, y = (None if reset else plain_data(self, X, y)) or validate_data(
            self, X, y, reset=reset, accept_sparse="csr", dtype=(np.float64, np.float32),
            multi_output=True, y_numeric=not is_classifier(self),
        )  # fmt: skip
        y = y.toarray() if hasattr(y, "toarray") else y
        return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y

    def _new_network(self, sizes: tuple[int, ...], activations: tuple[Any, ...], dtype: np.dtype) -> Network:
        output = _OUTPUTS[self.out_activation_]
        return Network(sizes, 0, activation=activations, output=output, cost=self._cost(), dtype=dtype)

    def _initialize(self, sizes: tuple[int, ...], activations: tuple[Any, ...], dtype: np.dtype) -> None:
        net = self._new_network(sizes, activations, dtype)
        # The draws come in scikit-learn's order, so that a seed gives its starting weights and its split.
        random = check_random_state(self.random_state)
        last = activations[-1] if activations else _ACTIVATIONS.get(str(self.activation))
        for layer, (shape, activation) in enumerate(zip(pairwise(sizes), (*activations, last), strict=True)):
            limit = math.sqrt((2 if activation == "sigmoid" else 6) / sum(shape))
            net.weights[layer][:] = random.uniform(-limit, limit, shape)
            net.biases[layer][:] = random.uniform(-limit, limit, shape[1])
        self._start(net, random)

    def _start(self, net: Network, random: np.random.RandomState) -> None:
        for name in ("coefs_", "intercepts_", "_lbfgs_runs"):
            self.__dict__.pop(name, None)
        self._split_random = copy.deepcopy(random)
        net.rng = np.random.default_rng(random.randint(2**32, size=4, dtype=np.uint32))

        self.network_, self.n_layers_ = net, len(net.sizes)
        self.n_iter_, self.t_, self.loss_ = 0, 0, math.nan
        self.loss_curve_: list[float] = []
        self.validation_scores_: list[float] | None = None
        self.validation_loss_curve_: list[float] | None = None
        self._forget_progress()

    def _forget_progress(self) -> None:
        """Earlier calls may have had other data, so their best epochs are no measure for this one."""
        self.best_loss_: float | None = None
        self.best_validation_score_: float | None = None
        self._stalled_epochs, self._rate_cuts = 0, 0

    def _split(self, training: Rows, X_val: Any, y_val: Any, sample_weight_val: Any) -> tuple[Rows, Rows | None]:
        validation = None
        if X_val is not None and y_val is not None:
            try:
                X_val, y_val = self._checked_data(X_val, y_val, reset=False)
                weights = checked_weights(sample_weight_val, X_val)
            except ValueError as error:
                raise ValueError(f"in X_val, y_val or sample_weight_val: {error}") from error
            validation = self._rows("y_val", X_val, y_val, weights)
            if validation.size < 2:
                raise ValueError("The validation set is too small: X_val must have at least 2 rows, got 1")
        elif not (X_val is None and y_val is None and sample_weight_val is None):
            raise ValueError("a validation set needs both X_val and y_val")
        elif self.early_stopping and self.solver != "lbfgs":
            is_binary = is_classifier(self) and self.n_outputs_ == 1  # all that scikit-learn stratifies
            kept, held = hold_out(training, self.validation_fraction, self._split_random, is_binary)
            if self.network_.history and self.validation_scores_ is None:  # scikit-learn allows other warm starts
                cure = "Set early_stopping=True from the first fit on, or pass X_val and y_val."
                trained_rows(self.network_._model, training.X, kept, held, cure)
            training, validation = training.take(kept), training.take(held)
        training.require_weight("training")
        if validation is not None:
            validation.require_weight("validation")
        return training, validation

    def _to_predict(self, X: Any) -> Any:
        """Check X, and have the network ready for it."""
        if not is_plain_matrix(self, X):
            self._require_network()
            # The network looks for NaN and infinity as it reads.
            X = validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        self.network_.threads = thread_limit(self.n_jobs)
        return X

    def _outputs(self, X: Any) -> np.ndarray:
        X = self._to_predict(X)
        return self.network_.predict(X)

    @abstractmethod
    def _learn_targets(self, y: np.ndarray, weights: np.ndarray | None, classes: Any, fresh: bool) -> None:
        """Set what follows from the training targets: for a fresh fit, `n_outputs_` and `out_activation_`."""

    @abstractmethod
    def _rows(self, name: str, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Rows:
        """The data as the network takes it. `name` is y's, for errors."""

    @abstractmethod
    def _as_given(self, targets: np.ndarray) -> np.ndarray:
        """From `Rows.targets` back to y."""

    @abstractmethod
    def _describe_given_outputs(self, y: Any, classes: Any) -> None:
        """For weights that were set: check or fill in what `_learn_targets` would have set."""

    @abstractmethod
    def _cost(self) -> Any:
        """The cost to train on, as `Network` takes it."""

    def _loss_report(self, rows: Rows) -> Callable[[float], float]:
        """From the network's mean cost on these rows to the loss that scikit-learn reports, less its penalty."""
        return float

    def _score_suits_loss(self) -> bool:
        """Whether `score` rewards what the loss trains for, so that early stopping can go by it."""
        return True

    @abstractmethod
    def _default_score(self, outputs: np.ndarray, rows: Rows) -> float:
        """What `score` would give for these outputs. scikit-learn's metrics take longer than a small epoch."""
