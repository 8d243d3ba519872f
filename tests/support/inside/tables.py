"""The features that a table estimator gives its networks, and its recipe."""

from dataclasses import replace

import numpy as np

from fastnet.table import _base, _recipe
from fastnet.table.read.frames import Table


def features(estimator, X):
    return estimator._encoding.encode(estimator._schema.read(Table.of(X), "the model"), np.arange(len(X)))


def factors(estimator):
    return {column.name: column.factor for column in estimator._encoding.columns}


def change_recipe(monkeypatch, **changes):
    monkeypatch.setattr(_base, "recipe_for", lambda *shape: replace(_recipe.recipe_for(*shape), **changes))
