"""Training a committee: a member for each split of the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .. import _engine
from .._fit.validation import Fold
from .._history import EarlyStopping
from ..network import Network
from ._committee import Committee, Member
from ._folds import Split
from ._learning import learn_encoding
from ._linear import SKIP_UNITS, Line
from ._losses import balance
from ._recipe import TRIAL_STYLES, Recipe, Style, recipe_for, styles_after, warm_cosine
from ._screening import Screen
from ._unseen import average_unseen
from .read.schema import Schema, Values

# The test of a linear skip connection, on the outer rows of a sample
_LEAST_TEST_ROWS, _MOST_TEST_ROWS, _INNER_SHARE = 12, 1500, 0.85
_MOST_OUTER_ERROR = 0.8  # as a multiple of the error without it
_MOST_OVERALL_ERROR = 1.1  # likewise, out of fold. A few wild cells can throw a line far off.


class Training(NamedTuple):
    schema: Schema
    values: Values
    committee: Committee
    splits: Sequence[Split]  # one for each member
    held: np.ndarray  # the rows that some member held out, in rising order
    out_of_fold: np.ndarray  # (held, outputs): the mean outputs of the members that held each one out
    rng: np.random.Generator
    line_columns: Sequence[str]  # of the members' linear skip connections, if they have any


def train(
    schema: Schema,
    values: Values,
    y: np.ndarray,
    weights: np.ndarray | None,
    splits: Sequence[Split],
    output: str,
    cost: str,
    *,
    outputs: int,
    recipe: Recipe,
    rng: np.random.Generator,
    threads: int | None,
    line_columns: Sequence[str] | None = (),
) -> Training:
    """y has a label or a float for each row of `values`. The splits need not cover all rows.

    If `line_columns` is None, a regression gets a linear skip connection if that extrapolates much better and
    does about as well on all rows. Its output is then the identity, in place of an exponential.
    """
    task = _Task(schema, values, y, weights, outputs, output, cost, recipe, Screen.of(schema, values))
    if line_columns is not None:
        return task.with_line(line_columns).committee(splits, rng, threads)
    plain = task.committee(splits, rng, threads)
    if not (names := task.extrapolating_columns(max((train for train, _ in splits), key=len), rng)):
        return plain
    linear = task.with_line(names).committee(splits, rng, threads)
    return linear if task.error(linear) < _MOST_OVERALL_ERROR * task.error(plain) else plain


class _Trained(NamedTuple):
    member: Member
    loss: float  # on the rows that it held out
    best_epoch: float  # as a share of its epochs


@dataclass
class _Task:
    """What all members learn from."""

    schema: Schema
    values: Values
    y: np.ndarray
    weights: np.ndarray | None
    outputs: int
    output: str
    cost: str
    recipe: Recipe
    screen: Screen | None
    line_columns: Sequence[str] = ()  # of a linear skip connection, if there is to be one

    def with_line(self, names: Sequence[str]) -> _Task:
        cost = "absolute" if self.cost == "absolute" else "quadratic"
        return replace(self, line_columns=names, output="identity", cost=cost) if names else self

    def extrapolating_columns(self, rows: np.ndarray, rng: np.random.Generator) -> list[str]:
        """The numbers for a line, if it helps a network on the inner rows to predict the outer ones. Or else none."""
        rows = rng.permutation(rows)[:_MOST_TEST_ROWS]
        weak = self._weak(self.y, rows, rng)
        names = [name for name in self.values.numbers if name not in weak]
        if not names or len(rows) < _LEAST_TEST_ROWS:
            return []
        fit_line = partial(Line.fit, self.values, y=self.y, weights=self.weights, rows=rows)
        if not (names := fit_line(names).straight_columns(self.values, self.y, rows)):
            return []
        fitted = fit_line(names)(self.values, rows)
        inner, outer = np.split(rows[abs(fitted - np.median(fitted)).argsort()], [int(_INNER_SHARE * len(rows))])
        small = replace(self, recipe=recipe_for(len(rows), len(self.schema.used)))
        plain, linear = (self.error(small.with_line(each).committee([(inner, outer)], rng, 1)) for each in ([], names))
        return names if linear < _MOST_OUTER_ERROR * plain else []

    def committee(self, splits: Sequence[Split], rng: np.random.Generator, threads: int | None) -> Training:
        def side_by_side(own: Sequence[Split], styles: Sequence[Style]) -> list[_Trained]:
            runs = [
                partial(self._member, *split, style, np.random.default_rng(rng.integers(2**63)))
                for split, style in zip(own, cycle(styles))
            ]
            return _engine.run_each(runs, threads) if runs else []

        trials = side_by_side(splits[: len(TRIAL_STYLES)], TRIAL_STYLES)
        styles = styles_after(float(np.mean([each.best_epoch for each in trials])))
        members = [each.member for each in trials + side_by_side(splits[len(trials) :], styles)]
        held, counts = np.unique(np.concatenate([rows for _, rows in splits]), return_counts=True)
        out_of_fold = np.zeros((len(held), self.outputs), np.float32)
        for (_, rows), member in zip(splits, members, strict=True):
            np.add.at(out_of_fold, held.searchsorted(rows), member.outputs(self.values, rows))
        out_of_fold /= counts[:, None]
        return Training(self.schema, self.values, Committee(members), splits, held, out_of_fold, rng, self.line_columns)

    def error(self, training: Training) -> float:
        """A regression's out-of-fold error: absolute if its cost is, or else squared."""
        errors = abs(self.y[training.held] - training.out_of_fold[:, 0])
        return np.average(errors if self.cost == "absolute" else errors**2, weights=self._weights_of(training.held))

    def _weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def _weak(self, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> set[str]:
        return self.screen.weak(rows, y[rows], self._weights_of(rows), rng) if self.screen else set()

    def _member(self, train: np.ndarray, held: np.ndarray, style: Style, rng: np.random.Generator) -> _Trained:
        """A member that has learned from `train` and kept its best epoch on `held`."""
        recipe = self.recipe.in_style(style)
        if not self.line_columns:
            return self._screened(self.y, train, held, recipe, rng)
        line = Line.fit(self.values, self.line_columns, self.y, self.weights, train)
        residuals = self.y - line(self.values, np.arange(len(self.y)))
        scale = float(residuals[train].std()) or 1.0
        narrower = replace(recipe, hidden=tuple(units - SKIP_UNITS for units in recipe.hidden))
        trained = self._screened(residuals / scale, train, held, narrower, rng)
        return trained._replace(member=line.added_to(trained.member, scale))

    def _screened(
        self, y: np.ndarray, train: np.ndarray, held: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> _Trained:
        weak = self._weak(y, train, rng)
        candidates = [self._fit(y, weak, train, held, recipe, rng)]
        # Screening misses what columns say only together. Among few, a network may find that.
        if weak and len(self.schema.used) <= recipe.most_unscreened:
            candidates.append(self._fit(y, set(), train, held, recipe, rng))
        return min(candidates, key=attrgetter("loss"))

    def _fit(
        self,
        y: np.ndarray,
        weak: set[str],
        train: np.ndarray,
        held: np.ndarray,
        recipe: Recipe,
        rng: np.random.Generator,
    ) -> _Trained:
        rows = np.concatenate([train, held])
        encoding = learn_encoding(self.schema, self.values, y, train, recipe, rng, self.weights, weak)
        features = encoding.encode(self.values, rows)
        targets = y[rows, None].astype(np.float32) if self.outputs == 1 else y[rows]
        sizes = [encoding.width, *(recipe.hidden if self.outputs == 1 else recipe.multiclass_hidden), self.outputs]
        seed = rng.integers(2**32)
        network = Network(
            sizes, seed, activation="silu", output=self.output, cost=self.cost, dtype="float32", threads=1
        )
        network.weights[0] *= recipe.first_weights
        fold: Any = Fold(np.arange(len(rows)) >= len(train), True, is_final=True)
        history = network.fit(
            features,
            targets,
            validation=fold,
            epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            optimizer=recipe.optimizer,
            schedule=warm_cosine,
            dropout=recipe.dropout,
            sample_weight=self._weights_of(rows),
            early_stopping=EarlyStopping(math.ceil(recipe.patience * recipe.epochs)),
            scale=False,
            progress=False,
        )
        balance(network, features[: len(train)], targets[: len(train)], self._weights_of(train))
        network._model.optimizer_state = None  # it is twice the size of the weights
        member, losses = Member(encoding, network), history.val_loss
        average_unseen(member, self.schema, self.values, train)
        return _Trained(member, min(losses), int(np.argmin(losses)) / recipe.epochs)
