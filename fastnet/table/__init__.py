"""scikit-learn estimators that take a raw table, and need no settings."""

from .._extras import require

require("sklearn", "scikit-learn")
require("pandas", "pandas")
require("pyarrow", "pyarrow")

from ._classifier import TableClassifier  # noqa: E402
from ._regressor import TableRegressor  # noqa: E402

__all__ = ["TableClassifier", "TableRegressor"]
