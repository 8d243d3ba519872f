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
from .._fit.validation import deal_folds
from .._fit.weights import _sample_weights
from .._model import storage
from .._onnx_graph import Graph
from ..sklearn._jobs import thread_limit
from . import _saved
from ._committee import Committee, Member
from ._encoding import windows
from ._onnx import add_committee
from ._recipe import recipe_for
from ._training import Training, train
from .read.frames import Table
from .read.margins import refuse_margins
from .read.schema import Schema, Values
from .read.targets import Target

_Self = TypeVar("_Self", bound="TableEstimator")

_SAVED_OBJECTS = ("_schema", "_committee", "_intervals", "_target_format")


class Data(NamedTuple):
    """`fit`'s arguments, checked."""

    table: Table  # without the rows of weight zero
    y: Target  # for all of X's rows
    rows: np.ndarray  # those whose weight is above zero
    weights: np.ndarray | None  # of `rows`, unless they are all equal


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
        folds = deal_folds(None if y.dtype.kind == "f" else y, len(y), recipe.networks, int(rng.integers(2**32)))
        splits = [(np.flatnonzero(folds != i), np.flatnonzero(folds == i)) for i in range(recipe.networks)]
        return train(
            schema,
            values,
            y,
            data.weights,
            splits,
            output,
            cost,
            outputs=outputs,
            recipe=recipe,
            rng=rng,
            threads=threads,
        )

    def _keep(self, data: Data, training: Training, score: float) -> None:
        """Called last, so that a fit which fails leaves the estimator as it was."""
        self._set(training.schema, training.committee, data.y.name, score)

    def _set(self, schema: Schema, committee: Committee, target_name: str | None, score: float) -> None:
        self._schema, self._committee = schema, committee
        self.column_kinds_ = {name: column.kind for name, column in schema.columns.items()}
        self.n_features_in_, self.target_name_, self.oof_score_ = len(schema.columns), target_name, float(score)
        self.__dict__.pop("feature_names_in_", None)
        if schema.has_names:
            self.feature_names_in_ = np.array(list(schema.columns), object)

    @property
    def ensemble_(self) -> Ensemble:
        """The networks. Each takes the columns in its own encoding, with zeros after them up to the widest's."""
        check_is_fitted(self)
        return self._committee.ensemble

    def _by_window(self, X: Any, compute: Callable[[Values, np.ndarray], np.ndarray]) -> np.ndarray:
        """`compute(values, rows)` for all of X's rows."""
        check_is_fitted(self)
        table, threads = Table.of(X), self._threads()
        values = self._schema.read(table, type(self).__name__, threads, self._committee.columns)
        rows = np.arange(len(table))
        with _engine.limit_threads(threads):
            return np.concatenate([compute(values, rows[part]) for part in windows(len(rows), self._committee.width)])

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
        keys, more_members, arrays = self._own_parts()
        members = [*self._committee.members, *more_members]
        keys |= _saved.to_header(self._schema, members) | {
            "parameters": {
                name: int(value) if isinstance(value, Integral) else None
                for name, value in (("random_state", self.random_state), ("n_jobs", self.n_jobs))
            },
            "target_name": self.target_name_,
            "oof_score": self.oof_score_,
        }
        models = [member.network._model for member in members]
        return storage.members_to_arrays(models, keys, self._KIND) | arrays

    def _restore(self: _Self, header: dict[str, Any], arrays: Any) -> _Self:
        """Set the fitted attributes from what `_to_arrays` returned."""
        schema, members = _saved.from_header(header, storage.members_from_arrays(arrays))
        committee = Committee(self._take_own_parts(header, members, arrays))
        self._set(schema, committee, header["target_name"], header["oof_score"])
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
            _saved.upgrade_format_2_pickle(self.__dict__)

    def _write_onnx(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        graph = Graph(np.dtype(np.float32))
        self._add_answers(graph, add_committee(graph, self._schema, self._committee))
        graph.write(path)

    def _own_parts(self) -> tuple[dict[str, Any], list[Member], dict[str, np.ndarray]]:
        """The keys, members and arrays that this kind of estimator adds to its file."""
        raise NotImplementedError

    def _take_own_parts(self, header: dict[str, Any], members: list[Member], arrays: Any) -> list[Member]:
        """Restore the attributes that `_own_parts` gave, and return the committee's members."""
        raise NotImplementedError

    def _add_answers(self, graph: Graph, outputs: str) -> None:
        """Give an ONNX graph its outputs, from the committee's."""
        raise NotImplementedError
