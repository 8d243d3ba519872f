import math

from fastnet.table import _shapley


def always_explain_by_paths(patch, by_paths):
    """Use paths for a table of any width, or else walks."""
    patch.setattr(_shapley, "_MOST_WALKED_COLUMNS", 0 if by_paths else math.inf)
    patch.setattr(_shapley, "_COLUMNS_FOR_AN_OUTPUT", 0)
