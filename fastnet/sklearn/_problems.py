"""Warnings and errors that programs written for scikit-learn filter on or catch."""

import inspect
import warnings

from sklearn import neural_network

_PACKAGE = __name__.partition(".")[0]

# How scikit-learn's error for divergence reads.
DIVERGED = (
    "Solver produced non-finite parameter weights. The input data may contain large values and need to be preprocessed."
)


class DivergenceError(FloatingPointError, ValueError):
    """fastnet's type for divergence, and scikit-learn's."""


def warn_as_sklearn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, in such a way that a filter with `module="sklearn"` catches it."""
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame = frame.f_back
    module, registry = neural_network.MLPClassifier.__module__, frame.f_globals.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, category, frame.f_code.co_filename, frame.f_lineno, module, registry)
