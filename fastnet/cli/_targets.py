"""Reading an .npz file's y, as integer labels or as a regression's targets."""

from collections.abc import Sequence

import numpy as np

from .. import Network
from .._input.targets import one_hot_rows
from ..functions import Huber, Quantile

# Of the costs for regressions
USUAL_OUTPUTS = {"absolute": "identity", "huber": "identity", "poisson": "exp", "tweedie": "exp"}

# Labels past both this and the number of rows are identifiers or amounts, and would ask for a vast network.
_PLAUSIBLE_CLASSES = 1000
_FEW_CLASSES = 20  # more numbers than this are counts
REGRESSION_HINT = ". For a regression, use --task regression."


def is_only_for_amounts(output: object, cost: object) -> bool:
    """Whether a network with these is a regression, whatever its targets look like."""
    return output == "exp" or cost in USUAL_OUTPUTS or isinstance(cost, Huber | Quantile)


def task_of(net: Network) -> str | None:
    """Classification or regression, if the network's functions or `fastnet train` have settled that."""
    return "regression" if is_only_for_amounts(net.output, net.cost) else net._model.task


def are_amounts(answers: Sequence[np.ndarray], outputs: int | None) -> bool:
    """Whether an identity output layer, this wide if that is settled, must match them rather than classify."""
    tables = [y.reshape(len(y), -1) for y in answers]
    if tables[0].shape[1] > 1:
        return not all(one_hot_rows(rows).all() for rows in tables)
    if all(_are_labels(rows, max(2, outputs or 1)).all() for rows in tables):
        return False
    if outputs is None and all(_are_labels(rows, _FEW_CLASSES).all() for rows in tables):
        values = np.unique(tables[0])
        if values[-1] == len(values) - 1:
            raise ValueError(
                f"the targets are the whole numbers from 0 to {len(values) - 1}, which may be classes or amounts: "
                "add --task classification or --task regression"
            )
    return True


def _are_labels(column: np.ndarray, classes: int) -> np.ndarray:
    values = column[:, 0].astype(np.float64)
    return (values >= 0) & (values % 1 == 0) & (values < classes)


def _rows(name: str, y: np.ndarray, expected: str) -> np.ndarray:
    if sum(size > 1 for size in y.shape[1:]) > 1:
        raise ValueError(f"{name} must hold {expected}, got the shape {y.shape}")
    return y.reshape(len(y), -1)


def amounts(name: str, y: np.ndarray) -> np.ndarray:
    """A float64 matrix, (rows, targets)."""
    return _rows(name, y, "a number or a row of numbers for each example").astype(np.float64, copy=False)


def labels(name: str, y: np.ndarray, room: int) -> np.ndarray:
    """An int64 vector. `room` is the number of rows or of outputs, whichever is greater."""
    rows = _rows(name, y, "labels or one-hot rows")
    if rows.shape[1] > 1:
        if not (one_hot := one_hot_rows(rows)).all():
            row = one_hot.argmin()
            raise ValueError(f"{name} must hold labels or one-hot rows, but row {row} is not one-hot{REGRESSION_HINT}")
        return rows.argmax(axis=1)
    if not (valid := _are_labels(rows, max(_PLAUSIBLE_CLASSES, room))).all():
        row = valid.argmin()
        raise ValueError(
            f"{name} must number the classes 0, 1, 2 and so on, got {rows[row, 0]} in row {row}{REGRESSION_HINT}"
        )
    return rows[:, 0].astype(np.int64)
