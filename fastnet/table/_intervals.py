"""Prediction intervals: a small network guesses the size of each row's error, and other rows calibrate it.

Errors differ in shape as well as size between low and high predictions, so each band of predictions is calibrated
apart. Everything here is in the units of the standardised target.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import optim
from ..network import Network
from ._committee import Committee, Member
from ._folds import Folds
from ._summaries import ends, smoothed
from ._training import Training
from ._unseen import average_unseen
from .read.schema import Values

_FLOOR = 0.05  # of the mean error. It is added before the logarithm, which lucky rows would otherwise dominate.
_MANY_UNITS, _FEW_UNITS, _ROWS_FOR_FEW_UNITS = 200, 20, 2000
_MOST_SPREAD_ROWS, _MOST_CALIBRATION_ROWS = 20_000, 10_000
_MOST_BANDS, _LEAST_BAND_ROWS = 10, 150


@dataclass
class Spread:
    network: Committee  # of one member, which gives its logarithm
    bounds: tuple[float, float]  # of that: the range that it was trained on

    def __call__(self, values: Values, rows: np.ndarray) -> np.ndarray:
        return np.exp(self.network.mean(values, rows)[:, 0].astype(np.float64).clip(*self.bounds))


@dataclass
class Intervals:
    spread: Spread | None  # without one, every row's is 1
    edges: np.ndarray  # (bands − 1,): the predictions at which a new band starts
    scores: np.ndarray  # (bands, rows): error over spread, in rising order, for rows that `spread` never saw

    def __post_init__(self) -> None:
        has_shape = self.scores.ndim == 2 and self.edges.shape == (len(self.scores) - 1,)
        if not (has_shape and (np.diff(self.scores, prepend=0) >= 0).all() and (np.diff(self.edges) >= 0).all()):
            raise ValueError("interval_edges must rise, and interval_scores must have a rising row for each band")

    def half_widths(self, values: Values, rows: np.ndarray, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """From each band's split-conformal quantile. Where a band has too few rows for it, all share one."""
        for scores in self.scores, np.sort(self.scores, axis=None)[None]:
            count = scores.shape[1]
            rank = max(math.ceil(coverage * (count + 1) - 1e-9), 1)
            if rank <= count:
                multiples = scores[:, rank - 1].take(self.edges.searchsorted(predicted, "right"), mode="clip")
                return multiples * (self.spread(values, rows) if self.spread else 1)
        raise ValueError(f"coverage can be at most {count}/{count + 1} with {count} rows to calibrate, got {coverage}")


def fit_intervals(training: Training, folds: Folds) -> Intervals:
    """Learn from the rows that `training` held out."""
    task = training.task
    chosen, count = _training_then_calibrating(folds.units[training.held], task.rng)
    rows, predicted = training.held[chosen], training.out_of_fold[chosen, 0].astype(np.float64)
    train, held = np.split(np.arange(len(rows)), [count])
    bands = min(max(len(np.unique(folds.units[rows[held]])) // _LEAST_BAND_ROWS, 1), _MOST_BANDS)
    if count and folds.are_random:  # elsewhere a fold's offset is a true error, of its groups or its dates
        predicted -= _offsets(training, rows, predicted, bands)
    errors = abs(task.y[rows] - predicted)
    spread = _fit_spread(rows[train], errors[train], training) if errors[train].any() else None
    held = held[: len(held) - len(held) % bands]
    held = held[predicted[held].argsort(kind="stable")]
    scores = errors[held] / (spread(task.values, rows[held]) if spread else 1)
    edges = smoothed(predicted[held]).reshape(bands, -1)[1:, 0]
    return Intervals(spread, edges, np.array([smoothed(np.sort(band)).clip(0) for band in scores.reshape(bands, -1)]))


def _training_then_calibrating(units: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """A sample of positions in `units`, and how many of the first train the spread. No unit is on both sides."""
    wanted = min(_MOST_SPREAD_ROWS, len(units) // 2) if _are_enough_to_share(units) else 0
    chosen = rng.choice(len(units), min(len(units), wanted + _MOST_CALIBRATION_ROWS), replace=False)
    turns = rng.permutation(units.max() + 1)[units[chosen]]
    order = turns.argsort(kind="stable")
    count = int(turns[order].searchsorted(turns[order[wanted]]))
    return chosen[order], count


def _are_enough_to_share(units: np.ndarray) -> bool:
    """Otherwise all are needed to calibrate. The rows of one group, or copies, say little more than one row does."""
    count = len(np.unique(units))
    return count > _MANY_UNITS or (count >= _FEW_UNITS and len(units) > _ROWS_FOR_FEW_UNITS)


def _offsets(training: Training, rows: np.ndarray, own: np.ndarray, bands: int) -> np.ndarray:
    """For each row, how far the network that held it out lies from the ensemble, on average over its band.

    Only means over many rows are used, since the other networks were trained on these rows.
    """
    differences = pd.Series(own - training.committee.mean(training.task.values, rows)[:, 0])
    folds = np.argmax([np.isin(rows, held) for _, held in training.splits], axis=0)
    band = np.quantile(own, np.arange(1, bands) / bands).searchsorted(own)
    return differences.groupby([folds, band]).transform("mean").to_numpy()


def _fit_spread(rows: np.ndarray, errors: np.ndarray, training: Training) -> Spread:
    encoding = training.committee.members[0].encoding
    features = encoding.encode(training.task.values, rows)
    logs = np.log(errors / errors.mean() + _FLOOR)
    logs -= logs.mean()
    sizes, seed = [features.shape[1], 32, 1], training.task.rng.integers(2**32)
    network = Network(sizes, seed, activation="relu", output="identity", dtype="float32", threads=1)
    network.weights[-1][:] = 0  # all spreads start equal, so that a brief training leaves no random ones
    network.biases[-1][:] = 0
    network.fit(
        features,
        logs[:, None],
        epochs=8,
        batch_size=48,
        optimizer=optim.AdamW(0.01, (0.9, 0.95), weight_decay=0.3),
        schedule=optim.Cosine(),
        scale=False,
        progress=False,
    )
    network._model.optimizer_state, network._model.trained_rows = None, ()  # a saved model holds nothing of a row
    member = Member(encoding, network)
    average_unseen(member, training.task.schema, training.task.values, rows)
    return Spread(Committee([member]), ends(logs))
