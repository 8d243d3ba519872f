"""Fast training of fully connected neural networks on a CPU."""

from . import augment, functions, mnist, optim
from . import c as c  # not in __all__, since a star import would replace a user's own c
from ._ensemble import Ensemble
from ._history import EarlyStopping, History
from ._trainer import Trainer
from .network import Network

__all__ = ["EarlyStopping", "Ensemble", "History", "Network", "Trainer", "augment", "functions", "mnist", "optim"]
__version__ = "0.1.0"
