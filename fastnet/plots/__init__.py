"""Pictures of a run, of a network and of a table's model. Needs Matplotlib.

Each function draws on the axes or the empty figure that it is given, or else on a new pyplot figure, and
returns it. None shows or saves anything. A network may be a `Network` or one of `fastnet.reference`'s.
A model is a fitted `TableRegressor` or `TableClassifier`.
"""

from ._curves import learning_curves
from ._networks import confusion_matrix, mistakes, weights
from ._tables import effect, importances, predicted_against_true, shares

__all__ = [
    "confusion_matrix",
    "effect",
    "importances",
    "learning_curves",
    "mistakes",
    "predicted_against_true",
    "shares",
    "weights",
]
