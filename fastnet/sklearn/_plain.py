"""Data that scikit-learn's checks would pass in silence. They take longer than a step on a few rows."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import is_classifier

from .._input import arrays

_MATRICES = np.ndarray, csr_array, csr_matrix
_MOST_CONVERTED = 2**16  # items of a list or a frame, since `validate_data` may have to convert them again


def is_plain_matrix(model: Any, X: Any) -> bool:
    """Whether X suits a fitted model as it is, apart from NaN and infinity."""
    return hasattr(model, "network_") and not hasattr(model, "feature_names_in_") and _has_rows_for(model, X)


def plain_data(model: Any, X: Any, y: Any) -> tuple[Any, np.ndarray] | None:
    """What `validate_data` would make of more training rows for a fitted model, or None if it must be asked."""
    is_frame = hasattr(type(X), "iloc") and X.ndim == 2
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    if names != (X.columns.tolist() if is_frame else None):
        return None
    X, y = _as_array(X), _as_array(y)
    if not (_has_rows_for(model, X) and _is_finite(X if type(X) is np.ndarray else X.data)):
        return None
    if not (type(y) is np.ndarray and y.ndim in (1, 2) and y.size and len(y) == X.shape[0] and _are_targets(model, y)):
        return None
    return X if X.dtype in arrays.LARGEST else X.astype(np.float64), y


def are_plain_weights(weights: Any, rows: int) -> bool:
    if not (type(weights) is np.ndarray and weights.dtype == np.float64 and weights.shape == (rows,)):
        return False
    low, high = arrays.extremes(weights)
    return low >= 0 and 0 < high < math.inf


def _as_array(values: Any) -> Any:
    """A small list or pandas object as a NumPy array. Anything else stays as it is."""
    if hasattr(type(values), "iloc"):
        return values.to_numpy() if values.size <= _MOST_CONVERTED else values
    if type(values) is list and len(values) <= _MOST_CONVERTED:
        with suppress(ValueError, TypeError):
            return np.asarray(values)
    return values


def _has_rows_for(model: Any, X: Any) -> bool:
    return type(X) in _MATRICES and X.dtype.kind in "fiub" and X.shape[1:] == (model.n_features_in_,) and X.shape[0] > 0


def _is_finite(values: np.ndarray) -> bool:
    return not values.size or math.isfinite(arrays.peak(values))


def _are_targets(model: Any, y: np.ndarray) -> bool:
    if y.dtype.kind == "O":
        return set(map(type, y.flat)) == {str} and is_classifier(model)
    return y.dtype.kind in "iubU" or (y.dtype.kind == "f" and _is_finite(y))
