"""The features that a table estimator gives its networks, and its recipe."""

from dataclasses import replace

import numpy as np

from fastnet.table import _base, _recipe
from fastnet.table._learning import learn_encoding
from fastnet.table._screening import Screen
from fastnet.table._training import train
from fastnet.table._wild import find_wild as find_wild
from fastnet.table.read.frames import Table
from fastnet.table.read.schema import Schema
from fastnet.table.read.targets import Target


def features(estimator, X):
    return estimator._committee.members[0].encoding.encode(
        estimator._schema.read(Table.of(X), "the model"), np.arange(len(X))
    )


def _read(X, y):
    recipe = _base.recipe_for(*X.shape)
    return *Schema.learn(Table.of(X), Target.of(y), recipe.most_categories, recipe.least_category_rows), recipe


def encoding_of(X, y, weights=None):
    """The encoding that is learned from all rows of X."""
    (schema, values, recipe), rng = _read(X, y), np.random.default_rng(0)
    return learn_encoding(schema, values, np.asarray(y, float), np.arange(len(y)), recipe, rng, weights)


def features_after(X, y, new):
    """The features of `new`, in an encoding that is learned from all rows of X."""
    return encoding_of(X, y).encode(_read(X, y)[0].read(Table.of(new), "the model"), np.arange(len(new)))


def encodings_after(X, y, splits):
    """Each member's encoding, after a regression on these splits."""
    (schema, values, recipe), rng = _read(X, y), np.random.default_rng(0)
    training = train(
        schema, values, y, None, splits, "identity", "quadratic", outputs=1, recipe=recipe, rng=rng, threads=1
    )
    return [member.encoding for member in training.committee.members]


def screened(X, y, weights=None):
    """The names of the columns that screening keeps."""
    return Screen.of(*_read(X, y)[:2]).useful(np.arange(len(y)), y, weights, np.random.default_rng(0))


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


def kinds_of(X, y):
    """How `fit` would read each column, without training. Floats are a regression's target."""
    target = Target.of(y)
    if y.dtype.kind == "f":
        target = replace(target, numbers=y.to_numpy())
    return {name: column.kind for name, column in Schema.learn(Table.of(X), target, 100, 2)[0].columns.items()}
