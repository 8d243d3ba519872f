"""Training a committee: a member for each split of the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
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
from ._recipe import USUAL_STYLE, Recipe, Style, recipe_for, styles_after, warm_cosine
from ._screening import Screen
from ._unseen import average_unseen
from .read.schema import Schema, Values

_TRIALS = 2  # the first members, whose best epochs show how soon the table is overfitted
# The test of a linear skip connection, on the outer rows of a sample
_LEAST_TEST_ROWS, _MOST_TEST_ROWS, _INNER_SHARE = 12, 1500, 0.7
_MOST_OUTER_ERROR = 0.8  # as a multiple of the error without it
_MOST_OVERALL_ERROR = 1.1  # likewise, out of fold. A few wild cells can throw a line far off.


class Training(NamedTuple):
    task: Task
    committee: Committee
    splits: Sequence[Split]  # one for each member
    held: np.ndarray  # the rows that some member held out, in rising order
    out_of_fold: np.ndarray  # (held, outputs): the mean outputs of the members that held each one out

    @property
    def errors(self) -> np.ndarray:
        """A regression's absolute error on each of `held`."""
        return abs(self.task.y[self.held] - self.out_of_fold[:, 0])

    @property
    def mean_error(self) -> float:
        """Of `errors` if the cost is absolute, or else of their squares."""
        power = 1 if self.task.cost == "absolute" else 2
        return np.average(self.errors**power, weights=self.task.weights_of(self.held))


@dataclass
class Task:
    """What all members learn from."""

    schema: Schema
    values: Values
    y: np.ndarray  # a label or a standardised float for each row of `values`
    weights: np.ndarray | None
    rng: np.random.Generator
    threads: int | None
    screen: Screen | None
    outputs: int = 1
    output: str = "identity"
    cost: str = "quadratic"
    line_columns: Sequence[str] = ()  # of a linear skip connection, if there is to be one

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def train(self, splits: Sequence[Split]) -> Training:
        """The splits need not cover all rows."""
        recipe = partial(recipe_for, max(len(train) + len(held) for train, held in splits), len(self.schema.used))

        def side_by_side(own: Sequence[Split], styles: Sequence[Style]) -> list[Member]:
            runs = [
                partial(self._member, *split, recipe(style), np.random.default_rng(self.rng.integers(2**63)))
                for split, style in zip(own, cycle(styles))
            ]
            return _engine.run_each(runs, self.threads) if runs else []

        members = side_by_side(splits[:_TRIALS], [USUAL_STYLE])
        best_epoch = np.mean([np.argmin(each.network.history.val_loss) / recipe().epochs for each in members])
        members += side_by_side(splits[_TRIALS:], styles_after(float(best_epoch)))
        held, counts = np.unique(np.concatenate([rows for _, rows in splits]), return_counts=True)
        out_of_fold = np.zeros((len(held), self.outputs), np.float32)
        for (_, rows), member in zip(splits, members, strict=True):
            np.add.at(out_of_fold, held.searchsorted(rows), Committee([member]).mean(self.values, rows))
        out_of_fold /= counts[:, None]
        return Training(self, Committee(members), splits, held, out_of_fold)

    def train_trying_line(self, splits: Sequence[Split]) -> Training:
        """A regression with a linear skip connection, if that extrapolates much better and is about as good overall."""
        plain = self.train(splits)
        rows = self.rng.permutation(max((train for train, _ in splits), key=len))[:_MOST_TEST_ROWS]
        weak = self._weak(rows, self.rng)
        names = [name for name in self.values.numbers if name not in weak]
        if not names or len(rows) < _LEAST_TEST_ROWS:
            return plain
        fit_line = partial(Line.fit, self.values, y=self.y, weights=self.weights, rows=rows)
        if not (names := fit_line(names).straight_columns(self.values, self.y, rows)):
            return plain
        fitted = fit_line(names)(self.values, rows)
        inner, outer = np.split(rows[abs(fitted - np.median(fitted)).argsort()], [int(_INNER_SHARE * len(rows))])
        cost = "absolute" if self.cost == "absolute" else "quadratic"
        with_line = replace(self, line_columns=names, output="identity", cost=cost)
        plain_error, linear_error = (task.train([(inner, outer)]).mean_error for task in (self, with_line))
        if linear_error < _MOST_OUTER_ERROR * plain_error:
            linear = with_line.train(splits)
            return linear if linear.mean_error < _MOST_OVERALL_ERROR * plain.mean_error else plain
        return plain

    def _weak(self, rows: np.ndarray, rng: np.random.Generator) -> set[str]:
        return self.screen.weak(rows, self.y[rows], self.weights_of(rows), rng) if self.screen else set()

    def _member(self, train: np.ndarray, held: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> Member:
        """A member that has learned from `train` and kept its best epoch on `held`."""
        if self.line_columns:
            line = Line.fit(self.values, self.line_columns, self.y, self.weights, train)
            residuals = self.y - line(self.values, np.arange(len(self.y)))
            scale = float(residuals[train].std()) or 1.0
            rest = replace(self, y=residuals / scale, line_columns=())
            narrower = replace(recipe, hidden=tuple(units - SKIP_UNITS for units in recipe.hidden))
            return line.added_to(rest._member(train, held, narrower, rng), scale)
        weak = self._weak(train, rng)
        candidates = [self._fit(weak, train, held, recipe, rng)]
        # Screening misses what columns say only together. Among few, a network may find that.
        if weak and len(self.schema.used) <= recipe.most_unscreened:
            candidates.append(self._fit(set(), train, held, recipe, rng))
        return min(candidates, key=lambda member: min(member.network.history.val_loss))

    def _fit(
        self, weak: set[str], train: np.ndarray, held: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> Member:
        rows = np.concatenate([train, held])
        encoding = learn_encoding(self.schema, self.values, self.y, train, recipe, rng, self.weights, weak)
        features = encoding.encode(self.values, rows)
        targets = self.y[rows, None].astype(np.float32) if self.outputs == 1 else self.y[rows]
        sizes = [encoding.width, *(recipe.hidden if self.outputs == 1 else recipe.multiclass_hidden), self.outputs]
        seed = rng.integers(2**32)
        network = Network(
            sizes, seed, activation="silu", output=self.output, cost=self.cost, dtype="float32", threads=1
        )
        network.weights[0] *= recipe.first_weights
        fold: Any = Fold(np.arange(len(rows)) >= len(train), True, is_final=True)
        network.fit(
            features,
            targets,
            validation=fold,
            epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            optimizer=recipe.optimizer,
            schedule=warm_cosine,
            dropout=recipe.dropout,
            sample_weight=self.weights_of(rows),
            early_stopping=EarlyStopping(math.ceil(recipe.patience * recipe.epochs)),
            scale=False,
            progress=False,
        )
        balance(network, features[: len(train)], targets[: len(train)], self.weights_of(train))
        network._model.optimizer_state = None  # it is twice the size of the weights
        member = Member(encoding, network)
        average_unseen(member, self.schema, self.values, train)
        return member
