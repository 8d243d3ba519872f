"""How well a model does, in words. Outputs may differ in their units, so their scores are never pooled."""

import numpy as np

from .. import Network

_MOST_ON_A_LINE = 4  # outputs


def of_network(net: Network, X: np.ndarray, y: np.ndarray) -> str:
    """On one line. `y` is a vector of labels, or a regression's matrix, of whose many outputs the ends are shown."""
    if y.ndim == 1:
        return f"{net.evaluate((X, y))} / {len(X)}"
    errors, explained = _of_each_output(net.predict(X), y)
    if len(errors) == 1:
        return _in_words(errors[0], explained[0])
    if len(errors) <= _MOST_ON_A_LINE:
        return "; ".join(f"output {j} {_in_words(errors[j], explained[j])}" for j in range(len(errors)))
    if np.isnan(explained).all():
        return "R2 undefined"
    worst, best = np.nanargmin(explained), np.nanargmax(explained)
    return f"R2 from {explained[worst]:.4f} for output {worst} to {explained[best]:.4f} for output {best}"


def of_regression(outputs: np.ndarray, Y: np.ndarray) -> str:
    """A line for each output."""
    lines = list(map(_in_words, *_of_each_output(outputs, Y)))
    return "\n".join(f"Score{f' of output {j}' * (len(lines) > 1)}: {line}" for j, line in enumerate(lines))


def _of_each_output(outputs: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root mean square errors, and R², which is NaN for a target that never varies."""
    squares = np.square(np.subtract(outputs, Y, dtype=np.float64)).mean(axis=0)
    variances = np.where(Y.min(axis=0) < Y.max(axis=0), Y.var(axis=0, dtype=np.float64), np.nan)
    return np.sqrt(squares), 1 - squares / variances


def _in_words(error: float, explained: float) -> str:
    return f"RMSE {error:.5g}, R2 {'undefined' if np.isnan(explained) else f'{explained:.4f}'}"
