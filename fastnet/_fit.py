"""The loop of `fit`, for one process or a team of them."""

from __future__ import annotations

import copy
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays, _targets, optim
from ._checks import finite_number, flag, function, whole_number
from ._engine import machine, tables
from ._engine.rules import Reading
from ._engine.training import ALONE, Team
from ._history import EarlyStopping, History
from ._training import Optimizer, Training, claim
from ._validation import Validation

if TYPE_CHECKING:
    from .network import Network

Schedule = Callable[[int, int, History], float]
Augment = Callable[[Any, np.random.Generator], Any]
Callback = Callable[["Network", History], Any]

_AUGMENT_ITEMS = 2**20  # inputs handed to `augment` at a time, unless one batch is larger


@dataclass
class Options:
    """`Network.fit`'s keyword arguments. Those that do not depend on the data are checked here."""

    epochs: int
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

    def __post_init__(self) -> None:
        self.epochs = whole_number("epochs", self.epochs, least=0)
        self.batch_size = whole_number("batch_size", self.batch_size, least=1)
        self.dropout = finite_number("dropout", self.dropout, least=0, below=1)
        flag("shuffle", self.shuffle)
        if self.progress is not None:
            flag("progress", self.progress)
        if type(self.optimizer) not in (type(None), optim.SGD, optim.Adam, optim.AdamW):
            raise TypeError(
                f"optimizer must be optim.SGD(...), optim.Adam(...) or optim.AdamW(...), got {self.optimizer!r}"
            )
        if not isinstance(self.early_stopping, EarlyStopping | None):
            raise TypeError(f"early_stopping must be EarlyStopping(...), got {self.early_stopping!r}")
        if self.schedule is not None:
            function("schedule", self.schedule, "schedule(epoch, epochs, history), such as optim.Cosine()")
        if self.augment is not None:
            function("augment", self.augment, "augment(X, rng)")
        if not isinstance(self.callbacks, Iterable):
            raise TypeError(f"callbacks must be a list of functions, got {self.callbacks!r}")
        self.callbacks = tuple(self.callbacks)
        for callback in self.callbacks:
            function("each of callbacks", callback, "callback(net, history)")


class _Best:
    """Early stopping's memory."""

    def __init__(self, rule: EarlyStopping, validation: Validation | None) -> None:
        if rule.monitor != "loss" and validation is None:
            raise ValueError(f"early_stopping on {rule.monitor!r} needs validation data, got validation=None")
        if rule.monitor == "val_accuracy" and validation is not None and validation.answers is None:
            raise ValueError("early_stopping on 'val_accuracy' needs classes, got regression targets")
        self.rule, self.score, self.waited = rule, math.inf, 0
        self.snapshot: Any = None

    def is_out_of_patience(self, net: Network, history: History) -> bool:
        score = getattr(history, self.rule.monitor)[-1] * (-1 if self.rule.monitor == "val_accuracy" else 1)
        self.waited = 0 if score < self.score - self.rule.min_delta else self.waited + 1
        if score < self.score:
            self.score, self.snapshot = score, (*copy.deepcopy((net.weights, net.biases)), net._optimizer_state)
        return self.waited >= self.rule.patience

    def restore(self, net: Network) -> None:
        if self.snapshot is not None:
            net.weights, net.biases, net._optimizer_state = self.snapshot


@contextmanager
def _progress_bar(epochs: int, wanted: bool | None) -> Iterator[Callable[[dict[str, float]], None]]:
    if wanted is None:
        wanted = "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
    if not wanted:
        yield lambda record: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=epochs, unit="epoch") as bar:

        def show(record: dict[str, float]) -> None:
            names = ("loss", "val_loss", "val_accuracy")
            bar.set_postfix({name: record[name] for name in names if not math.isnan(record[name])}, refresh=False)
            bar.update()

        yield show


class Fit:
    """Making one checks all the arguments, and changes nothing."""

    def __init__(self, net: Network, X: Any, y: Any, options: Options, team: Team = ALONE) -> None:
        self.net, self.options, self.team = net, options, team
        spec = net._spec
        X, _ = _arrays.inputs(spec, "X", X)
        self.y = _targets.targets(spec, "y", y, X.shape[0], "X", labels_too=True)
        self.X, density = _arrays.finite(spec, "X", X, net.threads)
        _arrays.warn_of_raw_pixels("X", X, stacklevel=3, floats_too=True)

        self.validation = None if options.validation is None else Validation(net, options.validation, self.X, self.y)
        self.rows = self.validation.training_rows if self.validation else None
        self.count = len(self.y if self.rows is None else self.rows)
        self.batch_size = min(options.batch_size, self.count)
        self.weights = _targets.row_weights(spec, self.y, options.sample_weight, options.class_weight, self.rows)
        self.best = _Best(options.early_stopping, self.validation) if options.early_stopping else None
        self.optimizer = options.optimizer or net.optimizer or optim.Adam()

        self.losses = np.zeros(self.count)  # by position; those of other processes stay zero
        if options.augment is None:
            self.whole = self._tables(self.X, self.y, density, options.epochs)

    def _tables(self, X: tables.Matrix, y: np.ndarray, density: float, passes: int) -> tuple[tables.Inputs, Any]:
        return tables.Inputs(self.net._spec, X, density, self.batch_size, passes, self.net.threads), tables.table_of(y)

    def run(self) -> History:
        net, options, history = self.net, self.options, History()
        last = len(net.history) + options.epochs
        # Augmentation may fill the zeros in.
        reading = self.whole[0].reading if options.augment is None else Reading()
        with (
            claim(net),
            Training(net, self.batch_size, reading, self.optimizer, options.dropout, self.team) as training,
            _progress_bar(options.epochs, options.progress if self.team.rank == 0 else False) as show,
        ):
            for epoch in range(len(net.history), last):
                record = self._epoch(training, epoch, last)
                for name, value in record.items():
                    getattr(history, name).append(value)
                    getattr(net.history, name).append(value)
                show(record)
                if self._should_stop(training, history):
                    break
            if self.best:
                self.best.restore(net)
        return history

    def _epoch(self, training: Training, epoch: int, last: int) -> dict[str, float]:
        began, rate, schedule = time.perf_counter(), self.optimizer.lr, self.options.schedule
        if schedule is not None:
            rate *= finite_number("schedule's result", schedule(epoch, last, self.net.history), least=0)
        loss = self._train(training, rate)
        training.finish(f"epoch {epoch}", loss)
        val_loss, val_accuracy = self.validation.score(self.team) if self.validation else (math.nan, math.nan)
        seconds = time.perf_counter() - began
        return {"loss": loss, "val_loss": val_loss, "val_accuracy": val_accuracy, "lr": rate, "seconds": seconds}

    def _should_stop(self, training: Training, history: History) -> bool:
        stop = self.best is not None and self.best.is_out_of_patience(self.net, history)
        if self.options.callbacks:
            for callback in self.options.callbacks:
                verdict = callback(self.net, history)
                stop |= verdict is True or verdict is np.True_
            training.reload()
        return self.team.total(stop) > 0

    def _train(self, training: Training, rate: float) -> float:
        """One pass over the training rows. Returns their mean cost."""
        rng, count = self.net.rng, self.count
        order = rng.permutation(count) if self.options.shuffle else np.arange(count)
        if self.rows is not None:
            order = self.rows[order]
        noise = int(rng.integers(2**62)) if self.options.dropout else 0
        weights = None if self.weights is None else self.weights[order]
        scales = None if weights is None else _shares_of_batch(weights, self.batch_size)

        for part, inputs, targets, part_order in self._windows(order):
            training.train(
                inputs,
                targets,
                part_order,
                rate,
                mean=scales is None,
                row_scales=None if scales is None else scales[part],
                losses=self.losses[part],
                noise=noise + part.start * (len(self.net._spec.sizes) - 1),
            )
        with np.errstate(all="ignore"):  # `finish` reports overflow
            if weights is None:
                return self.team.total(self.losses.sum()) / count
            return self.team.total((self.losses * weights).sum()) / float(weights.sum())

    def _windows(self, order: np.ndarray) -> Iterator[tuple[slice, tables.Inputs, Any, np.ndarray | None]]:
        """Runs of whole batches: their positions, their tables, and the order in which to read those."""
        augment, net, spec = self.options.augment, self.net, self.net._spec
        if augment is None:
            yield slice(0, self.count), *self.whole, order
            return
        size = self.batch_size * max(1, _AUGMENT_ITEMS // (self.batch_size * spec.sizes[0]))
        for start in range(0, self.count, size):
            rows = order[start : start + size]
            with machine.limit_threads(net.threads):
                X = augment(self.X[rows].astype(spec.dtype, copy=False), net.rng)
            X, _ = _arrays.inputs(spec, "augment's result", X)
            if X.shape[0] != len(rows):
                raise ValueError(f"augment's result must have the {len(rows)} rows that it was given, got {X.shape[0]}")
            X, density = _arrays.finite(spec, "augment's result", X, net.threads)
            yield slice(start, start + size), *self._tables(X, self.y[rows], density, 1), None


def _shares_of_batch(weights: np.ndarray, batch_size: int) -> np.ndarray:
    """Each weight over its batch's total, which makes the batch's gradient a weighted mean."""
    totals = np.repeat(np.add.reduceat(weights, np.arange(0, len(weights), batch_size)), batch_size)[: len(weights)]
    return np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)
