"""`Trainer`: the steps of a training loop that the caller writes, in Python or in `@njit` code."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine, _inference, optim
from .._fit.options import allows_bfloat16, checked_clip_norm, checked_frozen
from .._fit.slope_check import awaits_check, check_slope
from .._input import arrays, columns
from .._input.values import finite_number
from .._model.model import Model, Optimizer, Stepwise
from ..kernels.trainer import requests as r

_NO_NUMBER = np.zeros(1)  # for calls that neither bring nor take one
_NO_ARRAYS: list[np.ndarray] = []


def _as_floats(name: str, values: Any) -> np.ndarray:
    return np.array(arrays.numbers(name, values), np.float64, ndmin=1)


class Trainer:
    """Trains a network by the caller's own loop. `Network.trainer` makes one.

    It can be an argument of `@njit` functions, where it has the same methods and gives the same bits. It works in the
    data's own units. A lone row may be a vector. A call that raises leaves the network as it was.
    """

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None,
        clip_norm: float | None,
        frozen: Iterable[int],
        precision: str | None,
    ) -> None:
        from . import compiled  # teaches Numba this class, which takes a while

        if optimizer is None:
            last = model.optimizer_state and model.optimizer_state.optimizer
            optimizer = last if isinstance(last, Stepwise) else optim.Adam()
        if type(optimizer) not in (optim.SGD, optim.Adam, optim.AdamW) or not isinstance(optimizer, Stepwise):
            raise TypeError(f"optimizer must be optim.SGD(...), optim.Adam(...) or optim.AdamW(...), got {optimizer!r}")
        self._model, settings, self._numba_type_for = model, model.settings, compiled.type_for
        self._session = _engine.Session(
            model,
            optimizer,
            checked_clip_norm(clip_norm),
            checked_frozen(frozen, settings),
            allows_bfloat16(precision, settings),
        )
        self._serve, self._struct, self._live = self._session.serve, self._session.struct, self._session.live
        self._inputs, self._outputs = settings.sizes[:1], settings.sizes[-1:]
        self._awaits_check = awaits_check(settings)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a trainer cannot be pickled or copied. Save its network, and make a new trainer of that.")

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The outputs. It keeps nothing, and leaves the last forward pass as it is."""
        return self._outputs_for(r.PREDICT, X)

    def forward(self, X: ArrayLike) -> np.ndarray:
        """The outputs, as a new array. It keeps the activations for `backward` and `input_gradient`."""
        return self._outputs_for(r.FORWARD, X)

    def backward(self, slopes: ArrayLike) -> None:
        """Add to the gradient, given the loss's slopes in the last forward pass's outputs. No mean is taken."""
        if type(slopes) is not np.ndarray or self._call(r.BACKWARD, [slopes], may_retry=True):
            self._call(r.BACKWARD, [_as_floats("slopes", slopes)])

    def input_gradient(self, slopes: ArrayLike) -> np.ndarray:
        """The loss's slopes in the last forward pass's X, given those in its outputs. It adds no gradient."""
        if type(slopes) is np.ndarray:
            result = np.empty(slopes.shape[:-1] + self._inputs, self._dtype)
            if not self._call(r.INPUT_GRADIENT, [slopes], [result], may_retry=True):
                return result
        checked = _as_floats("slopes", slopes)
        result = np.empty(checked.shape[:-1] + self._inputs, self._dtype)
        self._call(r.INPUT_GRADIENT, [checked], [result])
        return result

    def update(self) -> None:
        """Clip the gradient, take one step of the optimizer, and zero the gradient.

        Raises:
            FloatingPointError: the gradient is not finite. It is dropped.
        """
        self._call(r.UPDATE, _NO_ARRAYS)

    def step(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """A forward pass, a backward pass and an update, on the mean of the network's own cost. Returns that mean.

        Args:
            y: targets or labels, as in `fit`.
            sample_weight: a factor on each row's cost. It counts as it is, and may be negative.
        """
        given: list[Any] = [X, y] if sample_weight is None else [X, y, sample_weight]
        is_plain, loss = type(X) is type(y) is type(given[-1]) is np.ndarray, np.empty(1)
        if not is_plain or self._awaits_check or self._call(r.STEP, given, number=loss, may_retry=True):
            self._checked_step(X, y, sample_weight, loss)
        return loss.item()

    def follow(self, other: Trainer, tau: float = 1.0) -> None:
        """Move each parameter towards another trainer's: `parameter += tau * (theirs - parameter)`."""
        if not isinstance(other, Trainer):
            raise TypeError(f"follow needs another network's trainer, got a {type(other).__name__}")
        other._live.expect_edits()
        self._call(r.FOLLOW, _NO_ARRAYS, number=np.array([tau], np.float64), other=other)

    @property
    def lr(self) -> float:
        """The learning rate. It may be set."""
        return self._session.state.rule.rate

    @lr.setter
    def lr(self, rate: float) -> None:
        self._call(r.SET_RATE, _NO_ARRAYS, number=np.array([finite_number("lr", rate, least=0)]))

    @property
    def _dtype(self) -> np.dtype:
        """Of the results."""
        scaling, dtype = self._live.attributes.get("scaling"), self._session.settings.dtype
        return dtype if scaling is None else scaling.output_dtype(dtype)

    @property
    def _numba_type_(self) -> Any:
        return self._numba_type_for(self._dtype)

    def _enter_compiled_code(self) -> int:
        """Take any new weights while an error can still say what is wrong, and give the session's address."""
        self._call(r.NOTHING, _NO_ARRAYS)
        return ctypes.addressof(self._struct)

    def _outputs_for(self, request: int, X: Any) -> np.ndarray:
        if type(X) is np.ndarray:
            outputs = np.empty(X.shape[:-1] + self._outputs, self._dtype)
            if not self._call(request, [X], [outputs], may_retry=True):
                return outputs
        matrix, is_vector = self._checked_inputs(X)
        outputs = np.empty((len(matrix), *self._outputs), self._dtype)
        self._call(request, [matrix], [outputs])
        return outputs[0] if is_vector else outputs

    def _checked_step(self, X: Any, y: Any, sample_weight: Any, loss: np.ndarray) -> None:
        """As `fit` does, it checks a `RowCost`'s slope, and has the network remember the columns' names."""
        model = self._model
        columns.require_same_order("sample_weight", sample_weight, X)
        matrix, _ = self._checked_inputs(X)
        targets = _inference.true_outputs(model, y, X, len(matrix))
        expected = model.expected.with_targets(y, model.settings.outputs.target_width)
        names = columns.to_remember(expected.names, X, expected.width)
        if self._awaits_check:
            check_slope(model, matrix, targets, model.scaling)
            self._awaits_check = False
        weights = [] if sample_weight is None else [_as_floats("sample_weight", sample_weight)]
        self._call(r.STEP, [matrix, _as_floats("y", targets), *weights], number=loss)
        model.expected = expected._replace(names=names)

    def _checked_inputs(self, X: Any) -> tuple[np.ndarray, bool]:
        matrix, is_vector = self._model.expected.matrix("X", X)
        return np.require(matrix if arrays.is_dense(matrix) else matrix.toarray(), np.float64, ["A", "E"]), is_vector

    def _call(
        self,
        request: int,
        arguments: list[Any],
        results: list[np.ndarray] = _NO_ARRAYS,
        number: np.ndarray = _NO_NUMBER,
        other: Trainer | None = None,
        may_retry: bool = False,
    ) -> bool:
        """Raises what went wrong. If the caller `may_retry` with checked arrays, says whether to do so instead."""
        self._live.expect_edits()
        status = self._serve(request, number, (other or self)._struct, arguments, results)
        if not status:
            return False
        if may_retry and status in (r.UNREADABLE, r.WRONG_INPUTS, r.WRONG_TARGETS):
            return True
        for session in (self._session, (other or self)._session):
            error, session.error = session.error, None
            if error and status == r.PYTHON_RAISED:
                raise error
        self._session.state.raise_any_failure()
        kind, message = r.ERRORS[status]
        shapes = " and ".join(str(each.shape) for each in arguments)
        raise kind(
            f"{message}, got shape {shapes}" if status in (r.UNREADABLE, r.WRONG_SLOPES, r.BAD_WEIGHTS) else message
        )
