"""How well a model does, in words. Outputs may differ in their units, so their scores are never pooled."""

import numpy as np

from .. import Network

_MOST_ON_A_LINE = 4  # outputs


def of_network(net: Network, X: np.ndarray, y: np.ndarray) -> str:
    """On one line. `y` is a vector of labels, or a regression's matrix, of whose many outputs the ends are shown."""
    if y.ndim == 1:
        return f"{net.evaluate((X, y))} / {len(X)}"
    words, explained = _of_each_output(net.predict(X), y)
    if len(words) <= _MOST_ON_A_LINE:
        return "; ".join(f"output {j} " * (len(words) > 1) + own for j, own in enumerate(words))
    if np.isnan(explained).all():
        return "R2 undefined"
    worst, best = np.nanargmin(explained), np.nanargmax(explained)
    return f"R2 from {explained[worst]:.4f} for output {worst} to {explained[best]:.4f} for output {best}"


def of_regression(outputs: np.ndarray, Y: np.ndarray) -> str:
    """A line for each output."""
    lines, _ = _of_each_output(outputs, Y)
    return "\n".join(f"Score{f' of output {j}' * (len(lines) > 1)}: {line}" for j, line in enumerate(lines))


def _of_each_output(outputs: np.ndarray, Y: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The scores in words, and R², which is NaN for a target that never varies."""
    squares = np.square(np.subtract(outputs, Y, dtype=np.float64)).mean(axis=0)
    variances = np.where(Y.min(axis=0) < Y.max(axis=0), Y.var(axis=0, dtype=np.float64), np.nan)
    explained = 1 - squares / variances
    figures = ["undefined" if np.isnan(each) else f"{each:.4f}" for each in explained]
    return [f"RMSE {error:.5g}, R2 {r2}" for error, r2 in zip(np.sqrt(squares), figures, strict=True)], explained
