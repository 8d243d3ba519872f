"""The `fit` of an ensemble: each member's own `Fit`, on shared inputs."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _engine
from .._history import History
from .._input import targets
from .._model.model import Model
from .inputs import TrainingInputs
from .loop import Fit
from .options import Options
from .progress import progress_bar
from .validation import Fold, deal_folds


def draw_folds(models: Sequence[Model], y: np.ndarray) -> np.ndarray:
    """Which member holds each row out, for checked targets. It is the same in every call."""
    first = models[0]
    if not 2 <= len(models) <= len(y):
        raise ValueError(
            f"folds=True needs at least 2 networks and a row for each, got {len(models)} networks and {len(y)} rows"
        )
    return deal_folds(targets.answers(first.settings.outputs, y), len(y), len(models), first.split_seed)


def fit_members(
    models: Sequence[Model],
    owners: Sequence[object],
    X: Any,
    y: Any,
    folds: bool,
    options: Options,
    threads: int | None,
) -> list[History]:
    """Nothing is trained unless every member's arguments are right."""
    if folds and options.validation is not None:
        raise ValueError("folds=True validates each network on its own fold, so it takes no validation")
    first, lock = models[0].settings, threading.RLock()
    inputs = {expected: TrainingInputs(expected, X) for expected in dict.fromkeys(model.expected for model in models)}
    numbers, own = None, inputs[models[0].expected]
    if folds:
        matched = own.expected.targets("y", y, X)
        numbers = draw_folds(models, targets.reachable(first.outputs, "y", matched, own.matrix.shape[0], "X"))

    def one_at_a_time(function: Any, *arguments: Any) -> Any:
        with lock:
            return function(*arguments)

    options = replace(options, callbacks=[partial(one_at_a_time, callback) for callback in options.callbacks])
    with _engine.limit_threads(threads):
        fits = []
        for i, (model, owner) in enumerate(zip(models, owners, strict=True)):
            its_options = options if numbers is None else replace(options, validation=Fold(numbers, i))
            fits.append(Fit(model, owner, inputs[model.expected], y, its_options))
    done = [0] * len(fits)  # epochs, counting those that an early stop has saved

    with progress_bar(options.epochs and options.epochs * len(fits), options.progress) as show:

        def note(member: int, history: History, epochs: int) -> None:
            with lock:
                done[member] = epochs
                show(history, sum(done))

        def run(member: int) -> History:
            try:
                history = fits[member].train(partial(note, member))
            except FloatingPointError as error:
                raise FloatingPointError(f"networks[{member}]: {error}") from None
            note(member, history, options.epochs or len(history))
            return history

        # The largest go first, so that no thread is left alone with one at the end.
        order = sorted(range(len(fits)), key=lambda member: -models[member].settings.parameter_count)
        _engine.run_each([partial(run, member) for member in order], threads)
    return [fit.history for fit in fits]
