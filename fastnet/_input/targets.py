"""Targets and labels. Checked targets are a matrix of the cost's `target_width`, or a vector of int64 labels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..kernels.activations import Activation
from ..kernels.costs import Cost
from ..kernels.row_costs import RowCost
from . import arrays

_SLACK = 1e-3  # by which targets may pass what an output can reach, as rounded ones do
_FOR_REGRESSION = "To predict numbers, use output='identity', with an output for each column of targets."


class Outputs(NamedTuple):
    """What targets must fit."""

    width: int
    dtype: np.dtype
    activation: Activation
    cost: Cost | RowCost

    @property
    def are_compared(self) -> bool:
        """Whether each output aims at its own target. A `RowCost` may make anything of the targets."""
        return not isinstance(self.cost, RowCost)

    @property
    def target_width(self) -> int:
        return self.cost.target_width if isinstance(self.cost, RowCost) else self.width

    @property
    def classes(self) -> int:
        return max(2, self.width)


class OneHot(NamedTuple):
    """Stands for one-hot targets, without their memory. For a single output, they are the labels themselves."""

    labels: np.ndarray


def _by_row(width: int, name: str, y: Any, rows: int, of: str) -> np.ndarray:
    """A matrix with as many rows as the inputs."""
    array = arrays.numbers(name, y)
    if array.ndim == 3 and array.shape[2] == 1:  # as `mnist.vectorize` makes
        array = array[:, :, 0]
    if array.ndim < 2:
        array = array.reshape((1, -1) if rows == 1 and array.size == width else (-1, 1))
    if len(array) != rows:
        raise ValueError(f"{name} must have as many rows as {of}, {rows}, got {len(array)}")
    return array


def _as_labels(outputs: Outputs, name: str, column: np.ndarray) -> np.ndarray:
    low, high = arrays.extremes(column)
    if not (0 <= low <= high < outputs.classes) or (column.dtype.kind == "f" and (np.floor(column) != column).any()):
        row = int(((column >= 0) & (column < outputs.classes) & (np.floor(column) == column)).argmin())
        raise ValueError(
            f"{name} must be whole-number labels from 0 to {outputs.classes - 1}, got {column[row]} in row {row}. "
            + _FOR_REGRESSION
        )
    return np.ascontiguousarray(column, np.int64)


def _require_row_costs_width(outputs: Outputs, name: str, array: np.ndarray) -> None:
    """Labels stand for one-hot rows only where the targets are as wide as the outputs."""
    width, given = outputs.target_width, array.shape[1]
    if given != width and not (given == 1 and width == outputs.width and np.isin(array, range(width)).all()):
        raise ValueError(
            f"{name} must have shape ({len(array)}, {width}), got {array.shape}. "
            f"If the cost takes {given} for each row, make it with RowCost(..., targets={given})."
        )


def targets(outputs: Outputs, name: str, y: Any, rows: int, of: str, *, labels_too: bool) -> np.ndarray:
    if isinstance(y, OneHot):
        y, labels_too = y.labels, True
    width = outputs.target_width
    array = _by_row(width, name, y, rows, of)
    if not outputs.are_compared:
        _require_row_costs_width(outputs, name, array)
    is_column = array.shape == (rows, 1) and width > 1
    if is_column and outputs.cost.shares_target:
        array = array.repeat(width, axis=1)
    elif is_column and labels_too:
        return _as_labels(outputs, name, array[:, 0])
    if array.shape != (rows, width):
        expected = f"({rows}, {width})" + f", or be {rows} labels" * (labels_too and width > 1)
        hint = f". Make labels one-hot with np.eye({width})[labels.ravel()]" * is_column
        raise ValueError(f"{name} must have shape {expected}, got {np.shape(y)}{hint}")
    is_unbounded = outputs.activation.reach[1] == np.inf  # such targets may be centred before they are rounded
    matrix = arrays.readable(array, np.dtype(np.float64) if is_unbounded else outputs.dtype)
    largest = arrays.LARGEST[outputs.dtype]
    low, high = arrays.extremes(matrix)
    if not -largest <= low <= high <= largest:
        row = int((np.abs(matrix, dtype=np.float64) <= largest).all(axis=1).argmin())
        raise arrays.not_finite(outputs.dtype, name, array, row)
    is_yes_or_no = labels_too and outputs.are_compared and width == 1 and outputs.activation.name == "sigmoid"
    if is_yes_or_no and (np.floor(matrix) == matrix).all():
        _as_labels(outputs, name, matrix[:, 0])  # classes −1 and 1, or 1 and 2, are out of a sigmoid's reach
    least, most = outputs.cost.targets
    if low < least or high > most:
        row, column = np.argwhere((matrix < least) | (matrix > most))[0]
        cost = outputs.cost.name.replace("_", "-")
        bounds = f"at least {least}" if most == np.inf else f"from {least} to {most}"
        raise ValueError(
            f"{name} must be {bounds} for {cost}, got {matrix[row, column]} in row {row}. {_FOR_REGRESSION}"
        )
    return matrix


def out_of_reach(outputs: Outputs, name: str, y: np.ndarray) -> str | None:
    """Why the output can never give these checked targets, if it cannot."""
    output = outputs.activation
    least, most = output.reach
    if y.ndim == 1 or least == -np.inf or not outputs.are_compared:
        return None
    low, high = arrays.extremes(y)
    if low < least - _SLACK or high > most + _SLACK:
        return (
            f"{name} runs from {low:.4g} to {high:.4g}, but output={output.name!r} reaches only from {least:g} to "
            f"{most:g}. Use output='identity', or bring the targets into that range."
        )
    if output.name == "softmax":
        totals = y.sum(axis=1, dtype=np.float64)
        row = int(np.abs(totals - 1).argmax())
        if abs(totals[row] - 1) > _SLACK * y.shape[1]:
            return (
                f"row {row} of {name} sums to {totals[row]:.4g}, but softmax outputs always sum to 1. "
                "For several labels in a row, or none, use output='sigmoid'. " + _FOR_REGRESSION
            )
    return None


def reachable(outputs: Outputs, name: str, y: Any, rows: int, of: str) -> np.ndarray:
    """Checked targets or labels for `fit`, which refuses those that it could never learn."""
    checked = targets(outputs, name, y, rows, of, labels_too=True)
    if complaint := out_of_reach(outputs, name, checked):
        raise ValueError(complaint)
    return checked


def one_hot_rows(matrix: np.ndarray) -> np.ndarray:
    return (np.count_nonzero(matrix, axis=1) == 1) & (matrix.max(axis=1) == 1)


def _are_shares(matrix: np.ndarray) -> bool:
    return bool(matrix.min() >= 0 and np.abs(matrix.sum(axis=1) - 1).max() <= _SLACK * matrix.shape[1])


def labels(outputs: Outputs, name: str, y: Any, rows: int, of: str) -> np.ndarray:
    """From labels in a vector or a column, or from one-hot rows."""
    array = _by_row(outputs.width, name, y, rows, of)
    if array.shape == (rows, 1):
        return _as_labels(outputs, name, array[:, 0])
    if array.shape != (rows, outputs.classes):
        raise ValueError(
            f"{name} must have shape ({rows},) or, if one-hot, ({rows}, {outputs.classes}), got {array.shape}"
        )
    one_hot = one_hot_rows(array)
    if not one_hot.all():
        row = int(one_hot.argmin())
        raise ValueError(f"{name} must be labels or one-hot rows, got {array[row].tolist()} in row {row}")
    return array.argmax(axis=1)


def classes_of_outputs(outputs: np.ndarray) -> np.ndarray:
    return outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0.5).astype(np.int64)


def answers(outputs: Outputs, y: np.ndarray) -> np.ndarray | None:
    """What a prediction must match to be right: labels, a boolean matrix if multi-label, None for regression."""
    if y.ndim == 1:
        return y
    if outputs.target_width != outputs.width:
        return None
    if outputs.activation.name == "softmax":
        return y.argmax(axis=1) if outputs.are_compared or _are_shares(y) else None
    if y.shape[1] > 1 and one_hot_rows(y[:1]).all() and one_hot_rows(y).all():
        return y.argmax(axis=1)
    if outputs.activation.reach != (0, 1) or not ((y == 0) | (y == 1)).all():
        return None
    return y[:, 0].astype(np.int64) if y.shape[1] == 1 else y == 1


def classes(outputs: Outputs, y: np.ndarray) -> np.ndarray | None:
    """Each row's one class, if it has one. Smoothed labels count as their likeliest class."""
    found = answers(outputs, y)
    if found is None and outputs.activation.reach == (0, 1) and (y.shape[1] == 1 or _are_shares(y)):
        return classes_of_outputs(y)
    return found if found is not None and found.ndim == 1 else None


def score(outputs: Outputs, predicted: np.ndarray, y: np.ndarray) -> float:
    """The accuracy or, for a regression, the mean of each output's R²."""
    if (right := answers(outputs, y)) is not None:
        return count_right(predicted, right) / len(y)
    if y.shape != predicted.shape:
        raise ValueError(f"score needs a target for each of {outputs.width} outputs, got {y.shape[1]}: use loss")
    gaps = y.astype(np.float64)
    gaps -= predicted
    errors, gaps[:] = np.einsum("ij,ij->j", gaps, gaps), y
    gaps -= y[0]  # so that a constant column's mean is exact
    gaps -= gaps.mean(axis=0)
    variances = np.einsum("ij,ij->j", gaps, gaps)
    # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
    return float(1 - np.divide(errors, variances, out=np.sign(errors), where=variances > 0).mean())


def count_right(outputs: np.ndarray, right: np.ndarray) -> int:
    matches = classes_of_outputs(outputs) == right if right.ndim == 1 else ((outputs > 0.5) == right).all(axis=1)
    return int(np.count_nonzero(matches))
