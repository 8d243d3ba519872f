"""Importing the third-party packages that only some features need."""

import importlib
from types import ModuleType


def require(module: str, package: str) -> ModuleType:
    """Import `module`; if it is not installed, raise an ImportError that says to install `package`.

    For example `require("sklearn.svm", "scikit-learn")`. A package that is installed but fails to import
    keeps its own error, which names the real cause.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ModuleNotFoundError(
            f"this feature needs {package}, which is not installed: pip install {package}", name=error.name
        ) from error
