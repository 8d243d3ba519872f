"""The answer for a category that a network has learned little or nothing of."""

from __future__ import annotations

import numpy as np

from ._committee import Member
from ._encoding import Categories
from .read.schema import Schema, Values

_LEAST_POOLED_ROWS = 50  # from here on, what is learned from the rare categories together is an average itself


def average_unseen(member: Member, schema: Schema, values: Values, train: np.ndarray) -> None:
    """Give new and rare categories, and any that `train` lacks, the first-layer weights of an average row's.

    Rare rows have a feature of their own in training, so what is learned from them does not reach that average.
    """
    for column, span in member.encoding.spans:
        if isinstance(column, Categories) and schema.columns[column.name].kind == "category":
            own = member.network.weights[0][span]
            counts = np.bincount(values.codes[column.name][train], minlength=column.width)
            if counts[-1] < _LEAST_POOLED_ROWS and counts[:-1].any():
                counts[-1] = 0
            own[counts == 0] = counts @ own / counts.sum()
