"""What the two estimators share: training on folds, predicting in windows, and the file."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .. import _engine
from .._ensemble import Ensemble
from .._fit.members import draw_folds
from .._fit.weights import _sample_weights
from .._history import EarlyStopping
from .._model import storage
from .._model.model import Model
from .._onnx_graph import Graph
from ..network import Network
from ..sklearn._jobs import thread_limit
from . import _saved
from ._encoding import Encoding, multiply, windows
from ._learning import learn_encoding
from ._onnx import add_features
from ._pilot import choose_factors
from ._recipe import Recipe, recipe_for, warm_cosine
from .read.frames import Table
from .read.margins import refuse_margins
from .read.schema import Schema
from .read.targets import Target

_Self = TypeVar("_Self", bound="TableEstimator")

_SAVED_OBJECTS = ("_schema", "_encoding", "ensemble_", "_intervals", "_target_format")


class Data(NamedTuple):
    """`fit`'s arguments, checked."""

    table: Table  # without the rows of weight zero
    y: Target  # for all of X's rows
    rows: np.ndarray  # those whose weight is above zero
    weights: np.ndarray | None  # of `rows`, unless they are all equal


class Training(NamedTuple):
    schema: Schema
    encoding: Encoding
    ensemble: Ensemble
    features: Any
    folds: np.ndarray
    recipe: Recipe
    rng: np.random.Generator

    def out_of_fold(self, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`answer(outputs)` for each row, from the network that did not train on it."""
        answers = np.empty(len(self.folds))
        with _engine.limit_threads(self.ensemble.threads):
            for i, net in enumerate(self.ensemble.networks):
                held = np.flatnonzero(self.folds == i)
                for window in windows(len(held), self.encoding.most_nonzeros + net.sizes[-1]):
                    answers[held[window]] = answer(net.predict(self.features[held[window]]))
        return answers


class TableEstimator(BaseEstimator):
    _KIND: ClassVar[str]  # of its files

    def __init__(self, *, random_state: Any = None, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _threads(self) -> int | None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be None or a whole number other than 0, got {self.n_jobs!r}")
        return thread_limit(self.n_jobs)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        table, target = Table.of(X), Target.of(y)
        if len(target.cells) != len(table):
            raise ValueError(f"y must have a value for each of X's {len(table)} rows, got {len(target.cells)}")
        rows, weights = np.arange(len(table)), None
        if sample_weight is not None:
            weights = _sample_weights(sample_weight, len(table))
            if not weights.any():
                raise ValueError("sample_weight must have some weight above zero, got all zero")
            rows = np.flatnonzero(weights)
            weights = weights[rows] / weights.max() if np.ptp(weights[rows]) else None
        if len(rows) < 2:
            raise ValueError("X must have at least 2 rows to learn from, got 1 sample")
        table = table.take(rows)
        refuse_margins(table, target.take(rows).cells)
        return Data(table, target, rows, weights)

    def _train(self, data: Data, y: np.ndarray, outputs: int, output: str, cost: str) -> Training:
        """y has a label or a standardised float for each of `data.rows`."""
        threads, recipe = self._threads(), recipe_for(len(data.rows), len(data.table.names))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        schema, values = Schema.learn(
            data.table, data.y.take(data.rows), recipe.most_categories, recipe.least_category_rows
        )
        encoding = learn_encoding(schema, values, y, recipe, rng)
        features = encoding.encode(values, np.arange(len(y)))
        del values
        targets = y[:, None].astype(np.float32) if outputs == 1 else y

        def network(hidden: tuple[int, ...]) -> Network:
            sizes, seed = [encoding.width, *hidden, outputs], rng.integers(2**32)
            net = Network(sizes, seed, activation=recipe.activation, output=output, cost=cost, dtype="float32")
            net.weights[0] *= recipe.first_weights
            return net

        if recipe.pilot_rows:
            rows = rng.choice(len(y), recipe.pilot_rows, replace=False)
            weights = None if data.weights is None else data.weights[rows]
            choose_factors(network(recipe.pilot_hidden), encoding, features[rows], targets[rows], weights, recipe)
            multiply(features, encoding.factors)
        networks = [network(recipe.hidden) for _ in range(recipe.networks)]
        ensemble = Ensemble(networks, threads=threads)
        ensemble.fit(
            features,
            targets,
            folds=True,
            epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            optimizer=recipe.optimizer,
            schedule=warm_cosine,
            sample_weight=data.weights,
            # This keeps each network's best epoch. A fold's loss is unweighted, so it cannot judge a weighted fit.
            early_stopping=EarlyStopping(recipe.epochs) if data.weights is None else None,
            scale=False,
            progress=False,
        )
        models = [net._model for net in networks]
        for model in models:
            model.optimizer_state = None  # it is twice the size of the weights
        return Training(schema, encoding, ensemble, features, draw_folds(models, targets), recipe, rng)

    def _keep(self, data: Data, training: Training, score: float) -> None:
        """Called last, so that a fit which fails leaves the estimator as it was."""
        self._set(training.schema, training.encoding, training.ensemble, data.y.name, score)

    def _set(
        self, schema: Schema, encoding: Encoding, ensemble: Ensemble, target_name: str | None, score: float
    ) -> None:
        self._schema, self._encoding, self.ensemble_ = schema, encoding, ensemble
        self.column_kinds_ = {name: column.kind for name, column in schema.columns.items()}
        self.n_features_in_, self.target_name_, self.oof_score_ = len(schema.columns), target_name, float(score)
        self.__dict__.pop("feature_names_in_", None)
        if schema.has_names:
            self.feature_names_in_ = np.array(list(schema.columns), object)

    def _by_window(self, X: Any, compute: Callable[[Any], np.ndarray]) -> np.ndarray:
        """`compute(features)` for all of X's rows."""
        check_is_fitted(self)
        table, threads = Table.of(X), self._threads()
        values, rows = self._schema.read(table, type(self).__name__, threads), np.arange(len(table))
        self.ensemble_.threads = threads
        parts = windows(len(rows), self._encoding.most_nonzeros + self.ensemble_.networks[0].sizes[-1])
        return np.concatenate([compute(self._encoding.encode(values, rows[part])) for part in parts])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schema, the encoding and the networks into one .npz file without pickles, whole or not at all."""
        check_is_fitted(self)
        storage.write(path, self._to_arrays())

    @classmethod
    def load(cls: type[_Self], path: str | os.PathLike[str]) -> _Self:
        """Read what `save` wrote. No code in the file is run."""
        return storage.read(
            path, cls._KIND, lambda header, arrays: cls(**header["parameters"])._restore(header, arrays)
        )

    def _to_arrays(self) -> dict[str, Any]:
        keys, more_networks, arrays = self._own_parts()
        keys |= _saved.to_header(self._schema, self._encoding) | {
            "parameters": {
                name: int(value) if isinstance(value, Integral) else None
                for name, value in (("random_state", self.random_state), ("n_jobs", self.n_jobs))
            },
            "target_name": self.target_name_,
            "oof_score": self.oof_score_,
        }
        models = [net._model for net in (*self.ensemble_.networks, *more_networks)]
        return storage.members_to_arrays(models, keys, self._KIND) | arrays

    def _restore(self: _Self, header: dict[str, Any], arrays: Any) -> _Self:
        """Set the fitted attributes from what `_to_arrays` returned."""
        (schema, encoding), models = _saved.from_header(header), storage.members_from_arrays(arrays)
        if any(model.settings.sizes[0] != encoding.width for model in models):
            raise ValueError(f"its encoding has {encoding.width} features, which its networks do not take")
        ensemble = Ensemble._of(self._take_own_parts(header, models, arrays), None)
        self._set(schema, encoding, ensemble, header["target_name"], header["oof_score"])
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model is pickled in its saved form, which names none of the package's private classes."""
        state = {name: value for name, value in vars(self).items() if name not in _SAVED_OBJECTS}
        return state | {"_arrays": self._to_arrays()} if hasattr(self, "_schema") else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if arrays := self.__dict__.pop("_arrays", None):
            self._restore(json.loads(str(arrays["fastnet"])), arrays)
        elif "_encoding" in state:
            self._schema, self._encoding = _saved.from_format_2_pickle(state)

    def _write_onnx(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        graph = Graph(np.dtype(np.float32))
        self._add_answers(
            graph, graph.mean_of(self.ensemble_.networks, add_features(graph, self._schema, self._encoding))
        )
        graph.write(path)

    def _own_parts(self) -> tuple[dict[str, Any], list[Network], dict[str, np.ndarray]]:
        """The keys, networks and arrays that this kind of estimator adds to its file."""
        raise NotImplementedError

    def _take_own_parts(self, header: dict[str, Any], models: list[Model], arrays: Any) -> list[Model]:
        """Restore the attributes that `_own_parts` gave, and return the ensemble's models."""
        raise NotImplementedError

    def _add_answers(self, graph: Graph, outputs: str) -> None:
        """Give an ONNX graph its outputs, from the ensemble's."""
        raise NotImplementedError
