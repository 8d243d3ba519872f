"""Training a committee: a member for each split of the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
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
from ._encoding import multiply
from ._learning import learn_encoding
from ._losses import balance
from ._pilot import choose_factors
from ._recipe import SCOUTS, Recipe, Style, styles_after, warm_cosine
from ._screening import Screen
from ._unseen import average_unseen
from .read.schema import Schema, Values

Split = tuple[np.ndarray, np.ndarray]  # the rows to train on, and those that are held out


class Training(NamedTuple):
    schema: Schema
    values: Values
    committee: Committee
    splits: Sequence[Split]  # one for each member
    held: np.ndarray  # the rows that some member held out, in rising order
    out_of_fold: np.ndarray  # (held, outputs): the mean outputs of the members that held each one out
    recipe: Recipe
    rng: np.random.Generator

    @property
    def folds(self) -> np.ndarray:
        """For each of `held`, the last member that held it out."""
        folds = np.empty(len(self.held), np.int64)
        for i, (_, rows) in enumerate(self.splits):
            folds[self.held.searchsorted(rows)] = i
        return folds


def train(
    schema: Schema,
    values: Values,
    y: np.ndarray,
    weights: np.ndarray | None,
    splits: Sequence[Split],
    output: Any,
    cost: Any,
    *,
    outputs: int,
    recipe: Recipe,
    rng: np.random.Generator,
    threads: int | None,
) -> Training:
    """y has a label or a float for each row of `values`. The splits need not cover all rows."""
    task = _Task(schema, values, y, weights, outputs, output, cost, recipe, Screen.of(schema, values))

    def side_by_side(own: Sequence[Split], styles: Sequence[Style]) -> list[_Trained]:
        runs = [
            partial(task.member, *split, style, np.random.default_rng(rng.integers(2**63)))
            for split, style in zip(own, cycle(styles))
        ]
        return _engine.run_each(runs, threads) if runs else []

    scouts = side_by_side(splits[: len(SCOUTS)], SCOUTS)
    styles = styles_after(float(np.mean([scout.best_epoch for scout in scouts])))
    task.doubts_screen = not all(scout.is_screened for scout in scouts)
    trained = scouts + side_by_side(splits[len(SCOUTS) :], styles)
    members = [each.member for each in trained]
    held, counts = np.unique(np.concatenate([rows for _, rows in splits]), return_counts=True)
    out_of_fold = np.zeros((len(held), outputs), np.float32)
    for (_, rows), member in zip(splits, members, strict=True):
        np.add.at(out_of_fold, held.searchsorted(rows), member.outputs(values, rows))
    out_of_fold /= counts[:, None]
    return Training(schema, values, Committee(members), splits, held, out_of_fold, recipe, rng)


class _Trained(NamedTuple):
    member: Member
    loss: float  # on the rows that it held out
    best_epoch: float  # as a share of its epochs
    is_screened: bool


@dataclass
class _Task:
    """What all members learn from."""

    schema: Schema
    values: Values
    y: np.ndarray
    weights: np.ndarray | None
    outputs: int
    output: Any
    cost: Any
    recipe: Recipe
    screen: Screen | None
    doubts_screen: bool = True  # whether a member of a narrow table is also tried on all columns

    def member(self, taught: np.ndarray, held: np.ndarray, style: Style, rng: np.random.Generator) -> _Trained:
        """A member that has learned from `taught` and kept its best epoch on `held`."""
        choices: list[set[str] | None] = [None]  # of columns, where None is all
        if self.screen:
            weights = None if self.weights is None else self.weights[taught]
            useful = self.screen.useful(taught, self.y[taught], weights, rng)
            if len(useful) < len(self.schema.used):
                # Screening misses what only three columns or more say together. Among few, a network may find that.
                may_learn_more = (
                    self.doubts_screen and len(held) and len(self.schema.used) <= self.recipe.most_unscreened
                )
                choices = [useful, None] if may_learn_more else [useful]
        recipe = self.recipe.in_style(style)
        best = min((self._on_columns(names, taught, held, recipe, rng) for names in choices), key=attrgetter("loss"))
        average_unseen(best.member, self.schema, self.values, taught)
        return best

    def _on_columns(
        self, names: set[str] | None, taught: np.ndarray, held: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> _Trained:
        rows = np.concatenate([taught, held])
        encoding = learn_encoding(self.schema, self.values, self.y, taught, recipe, rng, self.weights, names)
        features = encoding.encode(self.values, rows)
        targets = self.y[rows, None].astype(np.float32) if self.outputs == 1 else self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        if recipe.pilot_rows:
            some = rng.choice(len(taught), min(recipe.pilot_rows, len(taught)), replace=False)
            pilot = self._network(encoding.width, recipe.pilot_hidden, rng)
            their_weights = None if weights is None else weights[some]
            choose_factors(pilot, encoding, features[some], targets[some], their_weights, self.recipe)
            multiply(features, encoding.factors)
        network = self._network(encoding.width, recipe.hidden if self.outputs == 1 else recipe.multiclass_hidden, rng)
        fold: Any = Fold(np.arange(len(rows)) >= len(taught), True, is_final=True) if len(held) else None
        history = network.fit(
            features,
            targets,
            validation=fold,
            epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            optimizer=recipe.optimizer,
            schedule=warm_cosine,
            dropout=recipe.dropout,
            sample_weight=weights,
            early_stopping=EarlyStopping(math.ceil(recipe.patience * recipe.epochs)) if fold else None,
            scale=False,
            progress=False,
        )
        own = slice(len(taught))
        balance(network, features[own], targets[own], None if weights is None else weights[own])
        network._model.optimizer_state = None  # it is twice the size of the weights
        losses = history.val_loss if fold else history.loss
        return _Trained(
            Member(encoding, network), min(losses), int(np.argmin(losses)) / recipe.epochs, names is not None
        )

    def _network(self, inputs: int, hidden: tuple[int, ...], rng: np.random.Generator) -> Network:
        sizes, seed, activation = [inputs, *hidden, self.outputs], rng.integers(2**32), self.recipe.activation
        network = Network(
            sizes, seed, activation=activation, output=self.output, cost=self.cost, dtype="float32", threads=1
        )
        network.weights[0] *= self.recipe.first_weights
        return network
