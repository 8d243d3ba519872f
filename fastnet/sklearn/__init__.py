"""scikit-learn's multi-layer perceptrons, trained by fastnet. docs/sklearn.md lists the differences."""

from .._extras import require
from ._import_hook import import_after

require("sklearn", "scikit-learn")

from ._classifier import MLPClassifier  # noqa: E402
from ._regressor import MLPRegressor  # noqa: E402

__all__ = ["MLPClassifier", "MLPRegressor"]

# skl2onnx looks a meta-estimator's members up by their class, and gives them no chance to register first.
import_after("skl2onnx", f"{__name__}._skl2onnx")
