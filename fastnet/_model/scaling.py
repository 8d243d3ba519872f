"""The change of units between a user's data and the numbers that a network's layers work on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Scaling:
    """The layers see `(X - input_shift) * input_factor`, and learn `(y - output_shift) * output_factor`.

    Each attribute is a float64 vector, with an item for each input or each output.
    """

    input_shift: np.ndarray
    input_factor: np.ndarray
    output_shift: np.ndarray
    output_factor: np.ndarray
