"""A scale for each column, from a small network that is trained first. Idle columns then add less noise."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..network import Network
from ._encoding import Encoding
from ._recipe import Recipe, warm_cosine

_MEASURED_ROWS = 1000


def choose_factors(
    pilot: Network, encoding: Encoding, features: Any, y: np.ndarray, weights: np.ndarray | None, recipe: Recipe
) -> None:
    """Train the pilot on these rows, and set each column's factor by how far it moves the pilot's first layer."""
    pilot.threads = 1
    pilot.fit(
        features,
        y,
        epochs=recipe.pilot_epochs,
        batch_size=recipe.batch_size,
        optimizer=recipe.optimizer,
        schedule=warm_cosine,
        sample_weight=weights,
        scale=False,
        progress=False,
    )
    some, first_layer = features[:_MEASURED_ROWS], pilot.weights[0].astype(np.float64)
    some = some.tocsc() if sparse.issparse(some) else some
    shares = np.ones(some.shape[0]) if weights is None else weights[:_MEASURED_ROWS]
    shares = shares / shares.sum()
    starts = np.cumsum([0, *(column.width for column in encoding.columns)])
    moves = np.array([_move(some[:, start:end], first_layer[start:end], shares) for start, end in pairwise(starts)])
    softened = moves**recipe.factor_power
    judged = np.flatnonzero(softened)  # not a column that is constant in these rows
    usual = np.sqrt(np.sum(softened**2) / max(len(judged), 1))
    for i in judged:
        encoding.columns[i].factor = max(float(softened[i] / usual), recipe.least_factor)


def _move(features: Any, weights: np.ndarray, shares: np.ndarray) -> float:
    """The deviation of one column's part in the units' sums, from row to row. It is exactly 0 for equal rows."""
    if sparse.issparse(features) or features.shape[1] > weights.shape[1]:
        features, weights = sparse.csc_matrix(features) @ weights, np.eye(weights.shape[1])
    offsets = (features - features[0]).astype(np.float64)
    offsets -= shares @ offsets
    return float(np.sqrt(abs(np.sum((offsets.T * shares) @ offsets * (weights @ weights.T))) / weights.shape[1]))
