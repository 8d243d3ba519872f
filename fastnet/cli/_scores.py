"""How well a model does, in words."""

import numpy as np

from .. import Network


def of_network(net: Network, X: np.ndarray, y: np.ndarray) -> str:
    """`y` is a vector of labels, or a regression's matrix."""
    return of_regression(net.predict(X), y) if y.ndim == 2 else f"{net.evaluate((X, y))} / {len(X)}"


def of_regression(outputs: np.ndarray, Y: np.ndarray) -> str:
    """The root mean square error, and R² averaged over the targets that vary."""
    errors, varies = np.square(outputs - Y).mean(axis=0), Y.min(axis=0) < Y.max(axis=0)
    explained = f"{1 - np.mean(errors[varies] / Y.var(axis=0)[varies]):.4f}" if varies.any() else "undefined"
    return f"RMSE {np.sqrt(errors.mean()):.5g}, R2 {explained}"
