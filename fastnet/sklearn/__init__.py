"""scikit-learn's multi-layer perceptrons, trained by fastnet. docs/sklearn.md lists the differences."""

from .._extras import require

require("sklearn", "scikit-learn")

from ._classifier import MLPClassifier  # noqa: E402
from ._regressor import MLPRegressor  # noqa: E402

__all__ = ["MLPClassifier", "MLPRegressor"]
