"""The short way through `fit`, for a stream of calls that each take one step on a few rows.

It gives the bits and the errors of `Fit`, which is left with all other calls and with any step that overflows.
"""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from .. import _engine
from .._history import History, extend
from .._input import targets
from .._model.model import Model, Stepwise
from .._model.scaling import scaled_targets
from .monitor import lone_watcher
from .options import Options
from .progress import shows_bar
from .scaling import require_known_units


def _asks_for_a_plain_epoch(options: Options) -> bool:
    return (
        options.epochs == 1
        and options.schedule is options.augment is options.validation is options.early_stopping is None
        and options.sample_weight is options.class_weight is options.precision is None
        and not options.dropout
        and options.scale is not True
        and type(options.frozen) is tuple
        and not options.frozen
        and (not options.callbacks or lone_watcher(options) is not None)
        and not shows_bar(options.progress)
    )


def _has_settled(model: Model) -> bool:
    """Whether an earlier `fit` has fixed all that a model learns about its data, and there is no slope to check."""
    return bool(model.history.loss) and model.pixel_range is not None and model.settings.outputs.are_compared


def fit_one_batch(model: Model, owner: object, X: Any, y: Any, options: Options) -> History | None:
    """The epoch's history. Or None, with nothing changed, if the call needs a whole `Fit`."""
    if not (type(X) is type(y) is np.ndarray and _asks_for_a_plain_epoch(options) and _has_settled(model)):
        return None
    settings, optimizer = model.settings, options.optimizer_for(model)
    X, _ = model.expected.matrix("X", X)
    rows = len(X)
    if not (rows <= options.batch_size and isinstance(optimizer, Stepwise) and _engine.is_small_step(settings, rows)):
        return None
    y = targets.reachable(settings.outputs, "y", y, rows, "X")
    if options.scale and model.checks_units:
        require_known_units(model, X, y, None)
    y = scaled_targets(model.scaling, y, settings.dtype)

    with model.claim():
        began = time.perf_counter()
        if (loss := _engine.train_one_batch(model, X, y, optimizer, options.clip_norm)) is None:
            return None
        history = History([loss], [math.nan], [math.nan], [optimizer.lr], [time.perf_counter() - began])
        model.history._data = 0, len(model.history.loss)
        extend([model.history], history)
        for watcher in options.callbacks:
            watcher(owner, history)
    return history
