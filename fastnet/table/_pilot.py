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
    some, first_layer = sparse.csc_matrix(features[:_MEASURED_ROWS]), pilot.weights[0].astype(np.float64)
    starts = np.cumsum([0, *(column.width for column in encoding.columns)])
    moves = np.array([_deviation(some[:, start:end] @ first_layer[start:end]) for start, end in pairwise(starts)])
    softened = moves**recipe.factor_power
    judged = np.flatnonzero(softened)  # not a column that is constant in these rows
    usual = np.sqrt(np.sum(softened**2) / max(len(judged), 1))
    for i in judged:
        encoding.columns[i].factor = max(float(softened[i] / usual), recipe.least_factor)


def _deviation(sums: np.ndarray) -> float:
    """From row to row, over all units. It is exactly 0 for equal rows."""
    return float(np.sqrt((sums - sums[0]).var(axis=0).mean()))
