"""The state that a `Network` holds and passes down."""

from __future__ import annotations

import os
import threading
import weakref
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .. import optim
from .._history import History
from .._input import arrays
from .._input.expected import Expected
from .scaling import Scaling
from .settings import Parameter, Settings

Stepwise = optim.SGD | optim.Adam
Optimizer = Stepwise | optim.LBFGS | optim.LevenbergMarquardt


def moment_names(optimizer: Optimizer) -> tuple[str, ...]:
    """What it keeps for each parameter. State carries over between optimizers that keep the same."""
    if isinstance(optimizer, optim.Adam):
        return "mean", "square"
    return ("velocity",) if isinstance(optimizer, optim.SGD) and optimizer.momentum else ()


def scalar_names(optimizer: Optimizer) -> tuple[str, ...]:
    """The single numbers that it keeps. None is negative."""
    return ("damping", "effective_parameters") if isinstance(optimizer, optim.LevenbergMarquardt) else ()


def is_lazy(optimizer: Optimizer) -> bool:
    return isinstance(optimizer, optim.Adam) and optimizer.lazy


class OptimizerState(NamedTuple):
    optimizer: Optimizer
    steps: int
    moments: np.ndarray  # a flat vector of the parameters for each of `moment_names`
    scalars: tuple[float, ...] = ()  # one for each of `scalar_names`
    missed_steps: tuple[int, ...] = ()  # by each layer while it was frozen, unless none were


_locks: dict[int, threading.Lock] = {}  # by the model's id, so that models stay plain to copy and pickle
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


class Model:
    """It has an attribute for each of `PARAMETER_LISTS`, which users may have replaced by anything."""

    settings: Settings
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    optimizer_state: OptimizerState | None = None
    scaling: Scaling | None = None
    threads: int | None = None
    rng: np.random.Generator
    history: History
    split_seed: int  # so that every `fit` holds out the same rows
    column_names: tuple[str, ...] | None = None  # of the table that it was first trained on
    target_names: tuple[str, ...] | None = None  # of the first table of targets
    pixel_range: int | None = None  # of the inputs that it was first trained on: see `pixels.RANGES`
    initial_checksum: int | None = None  # of the parameters that the constructor drew
    has_textbook_weights: bool = False  # whether it drew standard normal ones unasked, which `fit` scales down
    checks_units: bool = False  # whether `fit` chose its units, and so compares later data with them
    trained_rows: tuple[int, ...] = ()  # hashes of some rows that were trained on, which must never be held out
    task: str | None = None  # what `fastnet train` trained it for: "classification" or "regression"

    @staticmethod
    def of(settings: Settings, threads: int | None = None) -> Model:
        """One that has no parameters yet."""
        model = Model()
        model.settings, model.threads = settings, threads
        return model

    @property
    def expected(self) -> Expected:
        return Expected(self.settings.sizes[0], self.column_names, self.pixel_range, self.target_names)

    @expected.setter
    def expected(self, expected: Expected) -> None:
        _, self.column_names, self.pixel_range, self.target_names = expected

    def checksum(self) -> int:
        """The sum of the parameters' bits, taken 32 at a time."""
        return sum(int(array.view(np.uint32).sum(dtype=np.uint64)) for array in self.checked_arrays())

    def is_fresh(self) -> bool:
        """Whether the parameters are still those that the constructor drew: neither trained nor set by the user."""
        return self.initial_checksum is not None and not self.history and self.initial_checksum == self.checksum()

    def twin(self, settings: Settings, parameters: list[Any]) -> Model:
        """One with other settings and parameters, that can only predict."""
        twin = Model.of(settings, self.threads)
        twin.set_arrays(parameters, scaling=self.scaling)
        return twin

    def set_arrays(self, parameters: list[Any], **others: Any) -> None:
        """Take an item for each of `settings.parameters`, and other attributes, in a step that Ctrl-C cannot split."""
        self.__dict__.update(self.settings.lists_of(parameters) | others)

    def arrays(self) -> list[Any]:
        """An item for each of `settings.parameters`, unchecked. The kernels that take this list check its items."""
        weights, biases = self.weights, self.biases
        if type(weights) is type(biases) is list and len(weights) == len(biases):
            if self.settings.has_only_weights_and_biases:
                return weights + biases
            with suppress(LookupError, TypeError):
                return [getattr(self, each.attribute)[each.position] for each in self.settings.parameters]
        return self.checked_arrays()

    def checked_arrays(self) -> list[np.ndarray]:
        """An item for each of `settings.parameters`, as a contiguous array of the right shape and dtype."""
        sizes, parameters = self.settings.sizes, self.settings.parameters
        for name in dict.fromkeys(each.attribute for each in parameters):
            group = getattr(self, name)
            if not hasattr(group, "__len__") or len(group) != len(sizes) - 1:
                came = f"{len(group)}" if hasattr(group, "__len__") else f"a {type(group).__name__}"
                raise ValueError(
                    f"{name} must be a list of {len(sizes) - 1} arrays for sizes {list(sizes)}, got {came}"
                )
        return [self._checked(each, getattr(self, each.attribute)[each.position]) for each in parameters]

    def _checked(self, parameter: Parameter, values: Any) -> np.ndarray:
        array = arrays.numbers(parameter.name, values)
        if array.shape != parameter.shape:
            raise ValueError(f"{parameter.name} must have shape {parameter.shape}, got {array.shape}")
        return arrays.contiguous(array, self.settings.dtype)

    def finite_arrays(self) -> list[np.ndarray]:
        """`checked_arrays`, if all their values are finite."""
        checked = self.checked_arrays()
        for parameter, array in zip(self.settings.parameters, checked, strict=True):
            if not np.isfinite(array).all():
                index = np.argwhere(~np.isfinite(array))[0].tolist()
                raise ValueError(f"{parameter.name} must hold finite numbers, got {array[tuple(index)]} at {index}")
        return checked

    def claim(self) -> threading.Lock:
        """The lock to hold while training. A bare lock, since Ctrl-C can skip an `__exit__` written in Python."""
        if id(self) not in _locks:
            _locks.setdefault(id(self), threading.Lock())
            weakref.finalize(self, _locks.pop, id(self), None)
        if _locks[id(self)].locked():
            raise RuntimeError(
                "this network is already being trained, by another thread or an outer call. "
                "Give each thread its own copy.deepcopy(net)."
            )
        return _locks[id(self)]
