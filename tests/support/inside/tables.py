"""The features that a table estimator gives its networks, and its recipe."""

from dataclasses import replace

import numpy as np

from fastnet.table import _base, _recipe
from fastnet.table._learning import learn_encoding
from fastnet.table.read.frames import Table
from fastnet.table.read.schema import Schema
from fastnet.table.read.targets import Target


def features(estimator, X):
    return estimator._committee.members[0].encoding.encode(
        estimator._schema.read(Table.of(X), "the model"), np.arange(len(X))
    )


def features_after(X, y, new):
    """The features of `new`, in an encoding that is learned from all rows of X."""
    recipe = _recipe.recipe_for(*X.shape)
    schema, values = Schema.learn(Table.of(X), Target.of(y), recipe.most_categories, recipe.least_category_rows)
    encoding = learn_encoding(schema, values, np.asarray(y, float), np.arange(len(y)), recipe, np.random.default_rng(0))
    return encoding.encode(schema.read(Table.of(new), "the model"), np.arange(len(new)))


def factors(estimator):
    return {column.name: column.factor for column in estimator._committee.members[0].encoding.columns}


def change_recipe(monkeypatch, **changes):
    monkeypatch.setattr(_base, "recipe_for", lambda *shape: replace(_recipe.recipe_for(*shape), **changes))


def splits_of(monkeypatch, estimator, *arguments, **keywords):
    """Fit the estimator, and return the splits that its scores came from."""
    calls, train = [], _base.train
    monkeypatch.setattr(_base, "train", lambda *given, **named: calls.append(given[4]) or train(*given, **named))
    estimator.fit(*arguments, **keywords)
    return calls[0]
