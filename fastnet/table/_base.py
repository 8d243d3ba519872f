"""What the two estimators share: training on folds, predicting in windows, and the file."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .. import _engine
from .._ensemble import Ensemble
from .._fit.weights import _sample_weights
from .._input.columns import require_same_order
from .._model import storage
from ..sklearn._jobs import thread_limit
from . import _saved
from ._background import Background
from ._committee import Committee, Member
from ._copies import find_copies
from ._encoding import windows
from ._folds import Folds, choose_folds, given_splits, read_groups
from ._forecast import Forecast, backtest
from ._recipe import recipe_for
from ._scores import Latest, Scores, scores_from_header, scores_to_header
from ._screening import Screen
from ._summaries import SUMMARY_ROWS
from ._training import Task, Training
from .read.frames import Table
from .read.margins import ends_in_totals
from .read.schema import Schema, Values, asked_kinds, without_dropped
from .read.targets import Target

_Self = TypeVar("_Self", bound="TableEstimator")

_SAVED_OBJECTS = (
    *("_schema", "_committee", "_background", "oof_scores_", "latest_"),
    *("_intervals", "_extent", "_loss", "_target_format"),
)


class Data(NamedTuple):
    """`fit`'s arguments, checked."""

    X: Any  # as it was given
    table: Table  # only `rows`
    y: Target  # for all of X's rows
    rows: np.ndarray  # those to learn from
    weights: np.ndarray | None  # of `rows`, unless they are all equal
    kinds: dict[str, str]  # those that `columns` asks for

    def only(self, are_kept: np.ndarray) -> Data:
        """The same for some of `rows`."""
        rows, weights = self.rows[are_kept], None if self.weights is None else self.weights[are_kept]
        return self._replace(table=Table.of(self.X).take(rows), rows=rows, weights=weights)


class TableEstimator(BaseEstimator):
    _KIND: ClassVar[str]  # of its files
    _guess: list[float] | None = None  # the constant that scores stand beside. Format 2 saved none.
    _background: Background | None = None  # likewise

    def __init__(
        self,
        *,
        columns: Mapping[Any, str] | None = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.cv = cv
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

    def fit(self: _Self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> _Self:
        """Learn the encodings, the networks and a regression's intervals afresh. A fit that fails changes nothing.

        Args:
            sample_weight: a weight for each row. Rows of weight zero are left out.
            groups: a label for each row, such as its patient. Each group is held out whole, so that scores and
                intervals are for new groups.
        """
        before = dict(vars(self))
        try:
            with _engine.limit_threads(self._threads()):
                self._fit(self._read(X, y, sample_weight), groups)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, data: Data, groups: Any) -> None:
        raise NotImplementedError

    def _answers(self, outputs: np.ndarray) -> np.ndarray:
        """The predictions, (rows,), or the probabilities, (rows, classes), for the committee's outputs."""
        raise NotImplementedError

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        table, target = Table.of(X), Target.of(y)
        rows, weights = np.arange(len(table)), checked_weights(X, y, sample_weight, len(target.cells), len(table))
        if weights is not None:
            rows = np.flatnonzero(weights)
            weights = weights[rows] / weights.max() if np.ptp(weights[rows]) else None
        if len(rows) < 2:
            raise ValueError("X must have at least 2 rows to learn from, got 1 sample")
        table, kinds = table.take(rows), asked_kinds(self.columns, table)
        if ends_in_totals(without_dropped(table, kinds), cells := target.take(rows).cells):
            raise ValueError(f"row {cells.rows[-1]} of {table.source} is a row of totals, not of data. Delete it.")
        return Data(X, table, target, rows, weights, kinds)

    def _train(
        self, data: Data, groups: Any, y: np.ndarray, tries_line: bool = False, **last_layer: Any
    ) -> tuple[Training, Folds, list[Forecast]]:
        """Set the committee, and return what scores it. y has a label or a float for each of `data.rows`."""
        require_same_order("groups", groups, data.X)
        count, labels = len(data.y.cells), None if y.dtype.kind == "f" else y
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        groups = None if groups is None else read_groups(groups, count, data.rows)
        given = given_splits(self.cv, data.X, y, groups, count, data.rows)
        recipe = recipe_for(len(y), len(without_dropped(data.table, data.kinds).names))
        schema, values = Schema.learn(
            data.table, data.y.take(data.rows), recipe.most_categories, SUMMARY_ROWS, data.kinds
        )
        folds = choose_folds(self.cv, given, find_copies(values, y), groups, labels, recipe.networks, rng)
        task = Task(schema, values, y, data.weights, rng, self._threads(), Screen.of(schema, values), **last_layer)
        scored = task.train_trying_line(folds.splits) if tries_line else task.train(folds.splits)
        self._set(schema, (scored.task.train(folds.final) if folds.final else scored).committee, data.y.name)
        self._background = Background.learn(self._committee.columns, values, y, data.weights)
        return scored, folds, list(backtest(scored.task, folds.units, labels))

    def _set_scores(
        self, truth: np.ndarray, scored: Training, forecasts: list[Forecast], guess: Callable, measure: Callable
    ) -> None:
        """`guess` finds the best constant answer for some of `truth`, and `measure` scores answers beside it."""
        weights_of = scored.task.weights_of

        def scores(training: Training, rows: np.ndarray, outputs: np.ndarray) -> Scores:
            seen = np.unique(np.concatenate([train for train, _ in training.splits]))
            return measure(truth[rows], self._answers(outputs), guess(truth[seen], weights_of(seen)), weights_of(rows))

        self._guess, self.latest_ = guess(truth, scored.task.weights), None
        self.oof_scores_ = scores(scored, scored.held, scored.out_of_fold)
        self.oof_score_ = next(iter(self.oof_scores_.values())).model
        if forecasts:
            first = forecasts[0]
            own = scores(first.earlier, first.rows, first.outputs)
            self.latest_ = Latest(first.column, first.start, len(first.rows), own)

    def _set(self, schema: Schema, committee: Committee, target_name: str | None) -> None:
        self._schema, self._committee = schema, committee
        self.column_kinds_ = {name: column.kind for name, column in schema.columns.items()}
        self.n_features_in_, self.target_name_ = len(schema.columns), target_name
        self.__dict__.pop("feature_names_in_", None)
        if schema.has_names:
            self.feature_names_in_ = np.array(list(schema.columns), object)

    @property
    def ensemble_(self) -> Ensemble:
        """Copies of the networks. Each takes the columns in its own encoding, then zeros up to the widest's."""
        check_is_fitted(self)
        return self._committee.ensemble

    def _values(self, X: Any, also: Sequence[str] = ()) -> tuple[Values, np.ndarray]:
        """X's cells in the committee's columns, and `also` in these, and the positions of its rows."""
        check_is_fitted(self)
        table, names = Table.of(X), self._committee.columns.union(also)
        return self._schema.read(table, type(self).__name__, self._threads(), names), np.arange(len(table))

    def _by_window(
        self, X: Any, compute: Callable[[Values, np.ndarray], np.ndarray], also: Sequence[str] = ()
    ) -> np.ndarray:
        """`compute(values, rows)` for all of X's rows."""
        values, rows = self._values(X, also)
        with _engine.limit_threads(self._threads()):
            return np.concatenate([compute(values, rows[part]) for part in windows(len(rows), self._committee.width)])

    def _predict(self, values: Values, rows: np.ndarray) -> np.ndarray:
        return self._answers(self._committee.mean(values, rows))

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
        keys |= _saved.to_header(self._schema, members) | scores_to_header(self.oof_scores_, self.latest_)
        arrays |= self._background.to_arrays() if self._background else {}
        keys |= {
            "parameters": {name: _as_saved(value) for name, value in self.get_params(deep=False).items()},
            "constant_guess": self._guess,
            "target_name": self.target_name_,
            "oof_score": self.oof_score_,
        }
        models = [member.network._model for member in members]
        return storage.members_to_arrays(models, keys, self._KIND) | arrays

    def _restore(self: _Self, header: dict[str, Any], arrays: Any) -> _Self:
        """Set the fitted attributes from what `_to_arrays` returned."""
        schema, members = _saved.from_header(header, storage.members_from_arrays(arrays))
        self._set(schema, Committee(self._take_own_parts(header, schema, members, arrays)), header["target_name"])
        self.oof_scores_, self.latest_ = scores_from_header(header)
        self._background = Background.from_arrays(arrays, schema, self._committee.columns)
        self._guess, self.oof_score_ = header.get("constant_guess"), float(header["oof_score"])
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model is pickled in its saved form, which names none of the package's private classes."""
        state = {name: value for name, value in vars(self).items() if name not in _SAVED_OBJECTS}
        return state | {"_arrays": self._to_arrays()} if hasattr(self, "_schema") else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"cv": None, "columns": None} | state)
        if arrays := self.__dict__.pop("_arrays", None):
            self._restore(json.loads(str(arrays["fastnet"])), arrays)
        elif "_encoding" in state:
            _saved.upgrade_format_2_pickle(self.__dict__)
            self.oof_scores_, self.latest_ = {}, None

    def _own_parts(self) -> tuple[dict[str, Any], list[Member], dict[str, np.ndarray]]:
        """The keys, members and arrays that this kind of estimator adds to its file."""
        raise NotImplementedError

    def _take_own_parts(
        self, header: dict[str, Any], schema: Schema, members: list[Member], arrays: Any
    ) -> list[Member]:
        """Restore the attributes that `_own_parts` gave, and return the committee's members."""
        raise NotImplementedError


def _as_saved(parameter: Any) -> Any:
    """A parameter as a JSON value. A splitter or a `RandomState` is not saved, and neither changes an answer."""
    if isinstance(parameter, Mapping):
        return {str(name): kind for name, kind in parameter.items()}
    return int(parameter) if isinstance(parameter, Integral) else parameter if isinstance(parameter, str) else None


def checked_weights(X: Any, y: Any, sample_weight: Any, targets: int, rows: int) -> np.ndarray | None:
    """The weights, if there are any, once X's rows are known to pair with the targets and the weights."""
    require_same_order("y", y, X)
    require_same_order("sample_weight", sample_weight, X)
    if targets != rows:
        raise ValueError(f"y must have a value for each of X's {rows} rows, got {targets}")
    weights = None if sample_weight is None else _sample_weights(sample_weight, rows)
    if weights is not None and not weights.any():
        raise ValueError("sample_weight must have some weight above zero, got all zero")
    return weights
