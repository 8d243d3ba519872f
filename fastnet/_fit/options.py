"""The keyword arguments of `fit`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import optim
from .._history import EarlyStopping, History
from .._input.values import FLAGS, finite_number, flag, function, whole_number
from .._model.model import Model, Optimizer
from .._model.settings import Settings, layer_numbers

Schedule = Callable[[int, int, History], float]
Augment = Callable[[Any, np.random.Generator], Any]
Callback = Callable[[Any, History], Any]  # of the network

_OPTIMIZERS = optim.SGD, optim.Adam, optim.AdamW, optim.LBFGS, optim.LevenbergMarquardt


def checked_clip_norm(given: Any) -> float | None:
    if given is not None and finite_number("clip_norm", given) <= 0:
        raise ValueError(f"clip_norm must be above 0, or None, got {given}")
    return None if given is None else float(given)


def checked_frozen(given: Any, settings: Settings) -> frozenset[int]:
    layers = frozenset(layer_numbers("frozen", given, settings.depth))
    if len(layers) == settings.depth:
        raise ValueError(f"frozen must leave a layer to train, got all {settings.depth}")
    return layers


def allows_bfloat16(precision: Any, settings: Settings) -> bool:
    if precision is None:
        return False
    if not (isinstance(precision, str) and precision == "bfloat16"):
        raise ValueError(f"precision must be 'bfloat16' or None, got {precision!r}")
    if settings.dtype != np.float32:
        raise ValueError(f"precision='bfloat16' needs a network with dtype=np.float32, got {settings.dtype}")
    return True


@dataclass
class Options:
    """`Network.fit`'s keyword arguments. Those that do not depend on the data are checked here."""

    epochs: int | None = None
    batch_size: int = 128
    optimizer: Optimizer | None = None
    schedule: Schedule | None = None
    dropout: float = 0.0
    sample_weight: Any = None
    class_weight: Any = None
    validation: Any = None
    early_stopping: EarlyStopping | None = None
    augment: Augment | None = None
    shuffle: bool = True
    callbacks: Iterable[Callback] = ()
    progress: bool | None = None
    scale: bool | str = "auto"
    clip_norm: float | None = None
    frozen: Any = ()
    precision: str | None = None

    def __post_init__(self) -> None:
        self.epochs = None if self.epochs is None else whole_number("epochs", self.epochs, least=0)
        self.batch_size = whole_number("batch_size", self.batch_size, least=1)
        self.dropout = finite_number("dropout", self.dropout, least=0, below=1)
        flag("shuffle", self.shuffle)
        self.clip_norm = checked_clip_norm(self.clip_norm)
        if type(self.frozen) is not tuple and isinstance(self.frozen, Iterator):  # each network reads it
            self.frozen = list(self.frozen)
        if not (isinstance(self.scale, str) and self.scale == "auto"):
            if not isinstance(self.scale, FLAGS):
                raise ValueError(f"scale must be 'auto', True or False, got {self.scale!r}")
            self.scale = bool(self.scale)
        if self.progress is not None:
            flag("progress", self.progress)
        if self.optimizer is not None and type(self.optimizer) not in _OPTIMIZERS:
            raise TypeError(
                "optimizer must be optim.SGD(...), optim.Adam(...), optim.AdamW(...), optim.LBFGS(...) "
                f"or optim.LevenbergMarquardt(...), got {self.optimizer!r}"
            )
        if self.early_stopping is not None and not isinstance(self.early_stopping, EarlyStopping):
            raise TypeError(f"early_stopping must be EarlyStopping(...), got {self.early_stopping!r}")
        if self.schedule is not None:
            function("schedule", self.schedule, "schedule(epoch, epochs, history), such as optim.Cosine()")
        if self.augment is not None:
            function("augment", self.augment, "augment(X, rng)")
        if type(self.callbacks) is not tuple and not isinstance(self.callbacks, Iterable):
            raise TypeError(f"callbacks must be a list of functions, got {self.callbacks!r}")
        self.callbacks = tuple(self.callbacks)
        for callback in self.callbacks:
            function("each of callbacks", callback, "callback(net, history)")

    def optimizer_for(self, model: Model) -> Optimizer:
        """The one given, or else the model's last."""
        state = model.optimizer_state
        return self.optimizer or (state.optimizer if state else optim.Adam())

    def refuse_for_full_batch(self, optimizer: Optimizer, rows: int) -> None:
        """Comparing steps needs a cost that stays the same."""
        senseless = {
            "batch_size": self.batch_size < rows and self.batch_size != Options.batch_size,
            "schedule": self.schedule is not None,
            "dropout": self.dropout > 0,
            "augment": self.augment is not None,
            "clip_norm": self.clip_norm is not None,
        }
        for name, is_given in senseless.items():
            if is_given:
                raise ValueError(
                    f"optim.{type(optimizer).__name__} takes no {name}, since it sizes its own steps on one cost "
                    f"over all the rows. Got {name}={getattr(self, name)!r}."
                )
