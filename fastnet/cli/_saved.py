"""Opening a saved model of any kind."""

from pathlib import Path
from typing import Any

from .. import Ensemble, Network
from .._model import storage
from . import _targets


def load(source: str, threads: int | None = None) -> Any:
    """A `Network`, an `Ensemble` or a table's estimator, without the limit on threads that it was trained under."""
    path = Path(source).expanduser()
    kind = storage.kind_of(path)
    if kind not in ("network", "ensemble"):
        from ..table import TableClassifier, TableRegressor

        return (TableClassifier if kind == "table_classifier" else TableRegressor).load(path).set_params(n_jobs=threads)
    model = Network.load(path) if kind == "network" else Ensemble.load(path)
    for each in [model, *getattr(model, "networks", [])]:
        each.threads = threads
    return model


def first_network(model: Network | Ensemble) -> Network:
    return model.networks[0] if isinstance(model, Ensemble) else model


def is_classifier(net: Network) -> bool:
    """Whether the outputs stand for classes."""
    task = _targets.task_of(net)
    return task == "classification" if task else net.output in ("sigmoid", "softmax")
