"""Images come with pixels from 0 to 1 or from 0 to 255, and a network that learned one gives nonsense for the other."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import Matrix, is_dense
from .warn import warn

# The range of a network's training pixels is one of these. `DIM` stands for anything but whole raw pixels.
NOT_PIXELS, UNIT, DIM, RAW = 0, 1, 127, 255
RANGES = (NOT_PIXELS, UNIT, DIM, RAW)

FEWEST = 64  # narrower rows are a table's
_DARKEST_LIT = 4  # most raw pixels that are not black are brighter, and most counts of words are not
_FEWEST_LIT = 4
_SAMPLE_ROWS = 32


def _sample(X: Matrix) -> np.ndarray:
    """The values of a few rows. A sparse matrix gives only its nonzeros."""
    rows = X if X.shape[0] <= _SAMPLE_ROWS else X[:: 1 + X.shape[0] // _SAMPLE_ROWS | 1]
    return rows if is_dense(rows) else rows.data


def _count_fractions(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.floor(values) != values)) if values.dtype.kind == "f" else 0


def _are_raw(values: np.ndarray, top: float) -> bool:
    """Whether they could be pixels from 0 to 255, dark ones too."""
    if not (_DARKEST_LIT < top <= RAW and values.min() >= 0):
        return False
    lit = np.count_nonzero(values > _DARKEST_LIT)
    if lit < _FEWEST_LIT or 2 * lit < np.count_nonzero(values):
        return False
    return top > DIM or not _count_fractions(values)  # resized images have fractions


def range_of(X: Matrix) -> int:
    """What a network that is trained on X should remember."""
    if X.shape[1] < FEWEST or not (values := _sample(X)).size:
        return NOT_PIXELS
    top = float(values.max())
    if top > DIM and _are_raw(values, top):
        return RAW
    return UNIT if 0.5 < top <= 1 and values.min() >= 0 else NOT_PIXELS


def may_differ(trained: int, X: Any) -> bool:
    """A quick look at a dense vector or matrix. If it says no, `require_range` would pass it."""
    values = X if len(X) <= _SAMPLE_ROWS or X.ndim == 1 else _sample(X)
    top = values.item(values.argmax())  # several times quicker than `max`
    return top <= 1 if trained == RAW else top > _DARKEST_LIT


def require_range(trained: int, name: str, X: Matrix) -> None:
    """Refuse pixels that are plainly on the other scale than in training."""
    if X.shape[1] < FEWEST or not (values := _sample(X)).size:
        return
    top = float(values.max())
    if trained == RAW:
        # Whole numbers up to 1 are a dark image. A sample can miss the bright rows, so all are looked at.
        if top <= 1 and values.min() >= 0 and _count_fractions(values) >= _FEWEST_LIT and X.max() <= 1:
            raise ValueError(
                f"{name} has pixels from 0 to 1, but the network was trained on pixels from 0 to 255. "
                "Multiply it by 255."
            )
    elif top > trained and _are_raw(values, top) and not (trained == DIM and _count_fractions(values)):
        raise ValueError(
            f"{name} looks like pixels from 0 to 255, but the network was trained on "
            f"{'values from 0 to 1' if trained == UNIT else 'smaller values'}. Divide it by 255."
        )


def warn_if_raw(name: str, X: Matrix) -> None:
    """For a network that has no record of its training data, and so may have learned from such pixels."""
    if range_of(X) == RAW:
        warn(
            f"{name} looks like pixels from 0 to 255, and is used as it is. "
            "Unless the network was trained on such pixels, divide it by 255."
        )
