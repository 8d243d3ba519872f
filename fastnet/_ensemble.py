"""`Ensemble`: many networks that learn from the same data, and answer together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _engine
from ._fit.members import fit_members
from ._fit.options import Options
from ._history import History
from ._input import targets
from ._input.arrays import Matrix
from ._input.values import flag, whole_number
from ._input.warn import warn
from ._model import storage
from ._model.functions import checked_users
from ._model.model import Model
from ._model.settings import Settings
from ._overrides import is_overridden, refuse_overrides
from ._user_functions import UsersFunction
from .network import Network

_Self = TypeVar("_Self", bound="Ensemble")


@lru_cache(maxsize=16)
def _require_alike(members: tuple[Settings, ...]) -> None:
    if not members:
        raise ValueError("networks must have at least one Network, got none")
    facts = [
        {"inputs": each.sizes[0], "outputs": each.sizes[-1], "output": each.output, "dtype": each.dtype}
        for each in members
    ]
    for i, own in enumerate(facts):
        for name, expected in facts[0].items():
            if own[name] != expected:
                raise ValueError(f"networks[{i}] must have the {name} of networks[0], {expected}, got {own[name]}")


def _warn_of_other_columns(models: list[Model]) -> None:
    named = [(i, model.column_names) for i, model in enumerate(models) if model.column_names]
    for (i, names), (j, others) in pairwise(named):
        if names != others and not all(map(str.isdigit, names)) and not all(map(str.isdigit, others)):
            warn(
                f"networks[{i}] was trained on the columns {names!r:.200}, and networks[{j}] on {others!r:.200}. "
                "An Ensemble gives each the same columns in the same order."
            )
            return


class Ensemble:
    """Networks that are trained side by side, each on one thread, and whose outputs are averaged.

    Args:
        networks: they must agree in inputs, outputs, `output` and dtype. Their hidden layers may differ.
        threads: train at most this many at once. By default, what the machine allows. Results never depend on it.

    Attributes:
        networks: a list of those very networks. Each can be used alone too.
    """

    def __init__(self, networks: Iterable[Network], *, threads: int | None = None) -> None:
        if not isinstance(networks, Iterable):
            raise TypeError(f"networks must be a list of Networks, got {networks!r}")
        self.networks = list(networks)
        self.threads = None if threads is None else whole_number("threads", threads, least=1)
        _warn_of_other_columns(self._models("predict"))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.networks!r})"

    def _models(self, caller: str) -> list[Model]:
        for i, net in enumerate(self.networks):
            if type(net) is not Network:
                if not isinstance(net, Network):
                    raise TypeError(f"networks[{i}] must be a fastnet.Network, got a {type(net).__name__}")
                if is_overridden(net, "predict"):
                    raise TypeError(f"{type(net).__name__} overrides predict, which an Ensemble cannot call")
                net._require_constructor()
            refuse_overrides(net, caller)
        models = [net._model for net in self.networks]
        _require_alike(tuple([model.settings for model in models]))
        return models

    def fit(self, X: ArrayLike, y: ArrayLike, folds: bool = False, **options: Any) -> list[History]:
        """Train each network, to the same bits as its own `fit` would, and return their histories.

        Args:
            folds: whether to deal the rows into a fold for each network, which it validates on and does not train on.
                Each class is spread evenly.
            options: the keyword arguments of `Network.fit`. Callbacks get one network at a time, on that one's thread.

        Raises:
            FloatingPointError: a network diverged. The others stop too, and keep what they have learned.
        """
        models = self._models("fit")
        if len(set(map(id, models))) < len(models):
            raise ValueError("networks has the same Network twice. Make each with its own call, and its own seed.")
        return fit_members(models, self.networks, X, y, flag("folds", folds), Options(**options), self.threads)

    def predict_each(self, X: ArrayLike) -> np.ndarray:
        """Each network's outputs: (networks, rows, outputs), or (networks, outputs) for one row as a vector."""
        models = self._models("predict")
        if (outputs := _engine.predict_few_by_each(models, X)) is not None:
            return outputs
        matrix, is_vector = self.networks[0]._inputs("predict", "X", X)
        outputs = np.empty((len(models), matrix.shape[0], models[0].settings.sizes[-1]), models[0].settings.dtype)
        with _engine.limit_threads(self.threads):
            for own, model in zip(outputs, models, strict=True):
                own[:] = _predict(model, "X", matrix)
        return outputs[:, 0] if is_vector else outputs

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The mean of the networks' outputs."""
        models = self._models("predict")
        if (outputs := _engine.predict_few_by_each(models, X)) is not None:
            return np.add.reduce(outputs) / len(models)
        return self._mean(_predict, models, X)

    def classify(self, X: ArrayLike) -> np.ndarray:
        """Each row's label, from `predict`'s outputs."""
        outputs = self.predict(X)
        labels = targets.classes_of_outputs(np.atleast_2d(outputs))
        return labels[0] if outputs.ndim == 1 else labels

    def jacobian(self, X: ArrayLike) -> np.ndarray:
        """The slope of each of `predict`'s outputs in each input: (rows, outputs, inputs), or one row's matrix."""
        return self._mean(_engine.jacobian, self._models("jacobian"), X)

    def _mean(self, compute: Callable[[Model, str, Matrix], np.ndarray], models: list[Model], X: Any) -> np.ndarray:
        matrix, is_vector = self.networks[0]._inputs("predict", "X", X, stacklevel=4)
        with _engine.limit_threads(self.threads):
            total = compute(models[0], "X", matrix)
            for model in models[1:]:
                total += compute(model, "X", matrix)
        total /= len(models)
        return total[0] if is_vector else total

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the networks, as `Network.save` would, into one .npz file at this very path."""
        storage.write(path, storage.members_to_arrays(self._models("predict"), {"threads": self.threads}))

    @classmethod
    def load(cls: type[_Self], path: str | os.PathLike[str], functions: Iterable[UsersFunction] = ()) -> _Self:
        """Read what `save` wrote. No code in the file is run. `functions` is as in `Network.load`."""
        users = checked_users(functions)

        def interpret(header: dict[str, Any], arrays: Any) -> _Self:
            return cls._of(storage.members_from_arrays(arrays, users), header["threads"])

        return storage.read(path, "ensemble", interpret)

    @classmethod
    def _of(cls: type[_Self], models: list[Model], threads: int | None) -> _Self:
        ensemble = cls.__new__(cls)
        Ensemble.__init__(ensemble, map(Network._of, models), threads=threads)
        return ensemble


def _predict(model: Model, name: str, X: Matrix) -> np.ndarray:
    return _engine.predict(model, name, X, (model.settings.depth,))[0]
