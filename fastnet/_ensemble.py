"""`Ensemble`: many networks that learn from the same data, and answer together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _engine, _inference
from ._fit.members import fit_members
from ._fit.options import Options
from ._history import History
from ._input import columns, pixels, targets
from ._input.arrays import Matrix
from ._input.values import flag, whole_number
from ._model import storage
from ._model.functions import checked_users
from ._model.model import Model
from ._model.settings import Settings
from ._overrides import is_overridden, refuse_overrides_in_any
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


def _different_columns(models: list[Model]) -> str | None:
    """Says which two networks were trained on different named columns, or in a different order, if any were."""
    orders = {model.column_names: i for i, model in reversed(list(enumerate(models)))}
    named = sorted((i, names) for names, i in orders.items() if names and not columns.are_numbered(names))
    if len(named) < 2:
        return None
    (i, names), (j, others) = named[:2]
    return f"networks[{i}] was trained on the columns {names!r:.200}, and networks[{j}] on {others!r:.200}"


def _require_names(models: list[Model], X: Any) -> None:
    if difference := _different_columns(models):
        given = columns.names_of(X, models[0].settings.sizes[0])
        if given is None or columns.are_numbered(given):
            raise ValueError(f"{difference}. So X must be a table with named columns.")


def _matrices(models: list[Model], X: Any) -> tuple[list[Matrix], bool]:
    """Each model's own columns of X, and whether X came as a single vector."""
    _require_names(models, X)
    kinds = {model.expected: model for model in models}
    found = {expected: _inference.inputs(model, "X", X) for expected, model in kinds.items()}
    return [found[model.expected][0] for model in models], found[models[0].expected][1]


def _predict_few(models: list[Model], X: Any) -> np.ndarray | None:
    """Each model's outputs in one compiled call, if X is a few plain rows that need no closer look."""
    names, pixel_range = models[0].column_names, models[0].pixel_range
    for model in models:
        if model.column_names != names or model.pixel_range != pixel_range:
            return None
    each = _engine.predict_plain_by_each(models, X)
    return None if each is None or (pixel_range and pixels.may_differ(pixel_range, X)) else each


class Ensemble:
    """Networks that are trained side by side, each on one thread, and whose outputs are averaged.

    Args:
        networks: they must agree in inputs, outputs, `output` and dtype. Their hidden layers may differ.
        threads: train at most this many at once. By default, what the machine allows. Results never depend on it.

    Attributes:
        networks: a list of those very networks. Each can be used alone too, and takes its own columns of a table.
    """

    def __init__(self, networks: Iterable[Network], *, threads: int | None = None) -> None:
        if not isinstance(networks, Iterable):
            raise TypeError(f"networks must be a list of Networks, got {networks!r}")
        self.networks = list(networks)
        self.threads = None if threads is None else whole_number("threads", threads, least=1)
        self._models("predict")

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
        refuse_overrides_in_any(self.networks, caller)
        models = [net._model for net in self.networks]
        _require_alike(tuple([model.settings for model in models]))
        if len(orders := {model.target_names for model in models} - {None}) > 1:
            raise ValueError(f"networks must have learned the same targets in the same order, got {orders!r:.400}")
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
        _require_names(models, X)
        return fit_members(models, self.networks, X, y, flag("folds", folds), Options(**options), self.threads)

    def predict_each(self, X: ArrayLike) -> np.ndarray:
        """Each network's outputs: (networks, rows, outputs), or (networks, outputs) for one row as a vector."""
        models = self._models("predict")
        if (outputs := _predict_few(models, X)) is not None:
            return outputs
        matrices, is_vector = _matrices(models, X)
        outputs = np.empty((len(models), matrices[0].shape[0], models[0].settings.sizes[-1]), _output_dtype(models))
        with _engine.limit_threads(self.threads):
            for own, model, matrix in zip(outputs, models, matrices, strict=True):
                own[:] = _inference.predict(model, "X", matrix)
        return outputs[:, 0] if is_vector else outputs

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The mean of the networks' outputs."""
        models = self._models("predict")
        if (outputs := _predict_few(models, X)) is not None:
            return np.add.reduce(outputs) / len(models)
        return self._mean(_inference.predict, models, X, _output_dtype(models))

    def classify(self, X: ArrayLike) -> np.ndarray:
        """Each row's label, from `predict`'s outputs."""
        outputs = self.predict(X)
        labels = targets.classes_of_outputs(np.atleast_2d(outputs))
        return labels[0] if outputs.ndim == 1 else labels

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The fraction of rows that are classified right or, for a regression, R²."""
        return _inference.score(self._models("predict")[0], self.predict(X), y, X)

    def jacobian(self, X: ArrayLike) -> np.ndarray:
        """The slope of each of `predict`'s outputs in each input: (rows, outputs, inputs), or one row's matrix."""
        models = self._models("jacobian")
        if _different_columns(models) is None:
            return self._mean(_engine.jacobian, models, X, models[0].settings.dtype)
        order = next(model.column_names for model in models if model.column_names)

        def in_one_order(model: Model, name: str, matrix: Matrix) -> np.ndarray:
            own = columns.positions(order, model.column_names or order, "a network of this Ensemble")
            return _engine.jacobian(model, name, matrix)[:, :, own]

        return self._mean(in_one_order, models, X, models[0].settings.dtype)

    def _mean(
        self, compute: Callable[[Model, str, Matrix], np.ndarray], models: list[Model], X: Any, dtype: np.dtype
    ) -> np.ndarray:
        matrices, is_vector = _matrices(models, X)
        with _engine.limit_threads(self.threads):
            total = compute(models[0], "X", matrices[0]).astype(dtype, copy=False)
            for model, matrix in zip(models[1:], matrices[1:], strict=True):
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


def _output_dtype(models: list[Model]) -> np.dtype:
    dtype = models[0].settings.dtype
    return np.result_type(dtype, *{model.scaling.output_dtype(dtype) for model in models if model.scaling})
