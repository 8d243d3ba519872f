"""The short way through `fit`, for a stream of calls that each take one step on a few rows.

It gives the bits and the errors of `Fit`, which is left with all other calls and with any step that overflows.
"""

from __future__ import annotations

import math
import time
from functools import lru_cache
from typing import Any

import numpy as np

from .. import _engine
from .._history import History, extend
from .._input import arrays, targets
from .._model.model import Model, Stepwise
from .._model.scaling import scaled_targets
from .._model.settings import Settings
from .monitor import lone_watcher
from .options import Options
from .progress import shows_bar
from .scaling import TOO_FAR, TOO_SMALL, require_known_units
from .weights import RowWeights

_NO_RANGE = math.inf, -math.inf


def _asks_for_a_plain_epoch(options: Options) -> bool:
    return (
        options.epochs == 1
        and options.schedule is options.augment is options.validation is options.early_stopping is None
        and options.class_weight is options.precision is None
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


@lru_cache(maxsize=256)
def _plain_targets(settings: Settings, y_dimensions: int) -> tuple[float, float]:
    """The range in which a vector of labels, or a matrix of targets, needs no closer look."""
    outputs = settings.outputs
    if y_dimensions == 1:
        return (0, outputs.width - 1) if outputs.width > 1 and not outputs.cost.shares_target else _NO_RANGE
    least, most = zip(outputs.activation.reach, outputs.cost.targets, (-TOO_FAR, TOO_FAR), strict=True)
    return _NO_RANGE if outputs.activation.name == "softmax" else (max(least), min(most))  # its rows must sum to 1


def _checked(
    model: Model, X: np.ndarray, y: np.ndarray, options: Options
) -> tuple[np.ndarray, np.ndarray, RowWeights | None]:
    """What `Problem` does to the data of a settled model, in the same order."""
    outputs, weights = model.settings.outputs, None
    X, _ = model.expected.matrix("X", X)
    y = targets.reachable(outputs, "y", y, len(X), "X")
    if options.sample_weight is not None:
        weights = RowWeights(outputs, y, options.sample_weight, None, None)
    if options.scale == "auto" and model.checks_units:
        require_known_units(model, X, y, weights.counted(None) if weights else None)
    return _engine.checked_inputs(model, "X", X), scaled_targets(model.scaling, y, outputs.dtype), weights


def _are_plain(model: Model, X: np.ndarray, y: np.ndarray) -> bool:
    """Whether `_checked`, which takes as long as a small step, would pass a matrix and its y as they are."""
    settings, (rows, width) = model.settings, X.shape
    is_labels = y.shape == (rows,) and y.dtype == np.int64
    if not (
        model.scaling is None
        and not model.pixel_range
        and width == settings.sizes[0]
        and X.dtype in arrays.LARGEST
        and X.size <= arrays.FEW_ITEMS
        and (is_labels or (y.shape == (rows, settings.sizes[-1]) and y.dtype in arrays.LARGEST))
    ):
        return False
    (low, high), (least, most) = arrays.extremes(y), _plain_targets(settings, y.ndim)
    is_tiny = low > -TOO_SMALL and high < TOO_SMALL and not is_labels
    return least <= low and high <= most and not is_tiny and TOO_SMALL <= arrays.peak(X) <= TOO_FAR


def fit_one_batch(model: Model, owner: object, X: Any, y: Any, options: Options) -> History | None:
    """The epoch's history. Or None, with nothing changed, if the call needs a whole `Fit`."""
    if not (type(X) is type(y) is np.ndarray and _asks_for_a_plain_epoch(options) and _has_settled(model)):
        return None
    settings, optimizer = model.settings, options.optimizer_for(model)
    rows = len(X) if X.ndim == 2 else 0
    if not (0 < rows <= options.batch_size and _engine.is_small_step(settings, rows)):
        return None
    if not isinstance(optimizer, Stepwise):
        return None
    weights = scales = None
    if options.sample_weight is not None or not _are_plain(model, X, y):
        X, y, row_weights = _checked(model, X, y, options)
        if row_weights:
            weights, scales = row_weights.by_position(np.arange(rows)[None], rows)

    with model.claim():
        began = time.perf_counter()
        if (costs := _engine.train_one_batch(model, X, y, optimizer, options.clip_norm, scales)) is None:
            return None
        loss = float(np.add.reduce(costs)) / rows if weights is None else float((costs * weights).sum() / weights.sum())
        history = History([loss], [math.nan], [math.nan], [optimizer.lr], [time.perf_counter() - began])
        model.history._data = 0, len(model.history.loss)
        extend([model.history], history)
        for watcher in options.callbacks:
            watcher(owner, history)
    return history
