"""The features that a table estimator gives its networks, and its recipe."""

from dataclasses import replace

import numpy as np

from fastnet import Network
from fastnet.table import _base, _recipe, _training
from fastnet.table._committee import Committee, Member
from fastnet.table._encoding import Categories, Encoding, Number, Numeric
from fastnet.table._learning import learn_encoding
from fastnet.table._outliers import find_outliers as find_outliers
from fastnet.table._screening import Screen
from fastnet.table._summaries import SUMMARY_ROWS
from fastnet.table._training import Task
from fastnet.table.read.frames import Table
from fastnet.table.read.schema import Schema, Values
from fastnet.table.read.targets import Target


def features(estimator, X):
    return estimator._committee.members[0].encoding.encode(
        estimator._schema.read(Table.of(X), "the model"), np.arange(len(X))
    )


def _read(X, y):
    recipe = _base.recipe_for(*X.shape)
    return *Schema.learn(Table.of(X), Target.of(y), recipe.most_categories, SUMMARY_ROWS), recipe


def encoding_of(X, y, weights=None):
    """The encoding that is learned from all rows of X."""
    (schema, values, recipe), rng = _read(X, y), np.random.default_rng(0)
    return learn_encoding(schema, values, np.asarray(y, float), np.arange(len(y)), recipe, rng, weights)


def features_after(X, y, new):
    """The features of `new`, in an encoding that is learned from all rows of X."""
    return encoding_of(X, y).encode(_read(X, y)[0].read(Table.of(new), "the model"), np.arange(len(new)))


def encodings_after(X, y, splits):
    """Each member's encoding, after a regression on these splits."""
    (schema, values, _), rng = _read(X, y), np.random.default_rng(0)
    training = Task(schema, values, y, None, rng, 1, Screen.of(schema, values)).train(splits)
    return [member.encoding for member in training.committee.members]


def screened(X, y, weights=None):
    """The names of the columns that screening leaves at full size."""
    screen = Screen.of(*_read(X, y)[:2])
    return set(screen.names) - screen.weak(np.arange(len(y)), y, weights, np.random.default_rng(0))


def factors(estimator):
    return {column.name: column.factor for column in estimator._committee.members[0].encoding.columns}


def change_recipe(monkeypatch, **changes):
    for module in _base, _training:
        monkeypatch.setattr(module, "recipe_for", lambda *shape: replace(_recipe.recipe_for(*shape), **changes))


def splits_of(monkeypatch, estimator, *arguments, **keywords):
    """Fit the estimator, and return the splits that its scores came from."""
    calls, train = [], Task.train
    monkeypatch.setattr(Task, "train", lambda *given: calls.append(given[1]) or train(*given))
    estimator.fit(*arguments, **keywords)
    return calls[0]


def kinds_of(X, y, **asked):
    """How `fit` would read each column, without training. Floats are a regression's target."""
    target = Target.of(y)
    if y.dtype.kind == "f":
        target = replace(target, numbers=y.to_numpy())
    schema, _ = Schema.learn(Table.of(X), target, 100, 2, asked)
    return {name: column.kind for name, column in schema.columns.items()}


def committee_and_values(estimator, X):
    return estimator._committee, estimator._schema.read(Table.of(X), "the model")


def surprises(estimator, X):
    found = estimator._schema.surprises(committee_and_values(estimator, X)[1], np.arange(len(X)))
    return {name: rows.tolist() for name, rows in found.items()}


def outputs_of(member, values, rows):
    return Committee([member]).mean(values, rows)


def random_committee(hidden, outputs, output, rows):
    """Members with every kind of feature, of different columns, and values that are often on an edge or a step."""
    rng = np.random.default_rng(0)
    cells = [*np.arange(-6, 6, 0.25), np.nan, np.nan, np.nan, 1e300, -1e300]
    numbers = {f"x{i}": rng.choice(cells[: -2 if i % 4 == 3 else None], rows) for i in range(24)}
    values = Values(numbers, {f"c{i}": rng.integers(0, 7, rows, np.int32) for i in range(8)})

    def number(i):
        edges, steps = (np.sort(rng.choice(np.arange(-5, 5, 0.5), size, False)).tolist() for size in (i % 13, i % 5))
        levels = rng.normal(size=len(steps) + bool(steps)).tolist()
        return Number(0.5, 2.0, 4.5, edges, 0.7, i % 2 == 0, 3.0 * (i % 4 == 3), steps, levels)

    members = []
    for share in 1, 0.5, 0.2:
        columns = [Numeric(name, [number(i)] * (1 + i % 2), rng.uniform(0.1, 0.5)) for i, name in enumerate(numbers)]
        columns += [Categories(name, i, 0.8) for i, name in enumerate(values.codes)]
        encoding = Encoding([columns[i] for i in rng.permutation(len(columns))[: int(share * len(columns))]])
        network = Network([encoding.width, *hidden, outputs], 0, activation="silu", output=output, dtype="float32")
        members.append(Member(encoding, network))
    return Committee(members), values
