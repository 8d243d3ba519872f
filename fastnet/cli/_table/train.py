"""`fastnet train --target`."""

import secrets
import time
from argparse import Namespace
from dataclasses import replace

import numpy as np

from ...table import TableClassifier, TableRegressor
from ...table.read.frames import Table
from ...table.read.numbers import NumberFormat
from ...table.read.sheet import Sheet
from ...table.read.targets import choose_task
from .. import _paths
from .._console import UsageError
from . import Estimator, data, report

_MOST_NAMES = 30  # in a message


def train(options: Namespace) -> None:
    save_path = None if options.save is None else _paths.writable(options.save, {"--data": options.data})
    if options.loss and options.task == "classification":
        raise UsageError("--loss is for a regression, not for --task classification")
    if options.target is None:
        names = [repr(name) for name in data.read(options, []).columns]
        raise UsageError(
            f"a table needs --target, the column to predict. Its columns are {report.some(names, _MOST_NAMES)}."
        )
    sheet = data.read(options, [options.target])
    roles = _roles(sheet, options)
    X, y = data.with_target(sheet, options.target)
    weights = None if options.weights is None else _read_weights(X.select([options.weights]))
    groups = None if options.groups is None else X.select([options.groups])
    X = _inputs(X, roles)
    if not X.columns:
        raise ValueError(f"{sheet.source} has no column to learn from, beside {report.some(list(map(repr, roles)))}")

    seed = secrets.randbelow(10**6) if options.seed is None else options.seed
    estimator = _estimator(y, options).set_params(random_state=seed, n_jobs=options.threads)
    began = time.perf_counter()
    estimator.fit(X, y, sample_weight=weights, groups=groups)
    seconds = time.perf_counter() - began
    if isinstance(estimator, TableRegressor):
        print(f"Loss: {estimator.loss_}, {estimator.loss_reason_}")
    report.columns(estimator.column_kinds_, estimator._schema.describe(X))
    print(f"Trained in {seconds:.1f} s, seed {seed}")
    if save_path:
        estimator.save(save_path)
    _print_results(estimator, options)
    if save_path:
        print(f"Saved the model in {save_path}")


def _roles(sheet: Sheet, options: Namespace) -> dict[str, str]:
    """The flag that names each column, under the file's own spelling."""
    roles: dict[str, str] = {}
    for flag in "target", "weights", "groups", "drop", "categories":
        given = getattr(options, flag)
        for asked in [given] if isinstance(given, str) else given or ():
            [name] = sheet.select([asked]).columns
            if (other := roles.setdefault(name, flag)) == "target" and flag == "categories":
                raise UsageError("--categories is for the inputs. For a target of classes, give --task classification.")
            if other != flag:
                raise UsageError(f"--{flag} cannot take {name!r}, which --{other} keeps out of the inputs")
    return roles


def _inputs(X: Sheet, roles: dict[str, str]) -> Sheet:
    """The estimators take a dictionary column for categories, whatever it holds."""
    columns = {
        name: cells.dictionary_encode() if name in roles else cells
        for name, cells in X.columns.items()
        if roles.get(name) in (None, "categories")
    }
    return replace(X, columns=columns)


def _read_weights(column: Sheet) -> np.ndarray:
    table = Table.of(column)
    cells = table.cells(0)
    hints = table.hints_for(cells)
    weights = NumberFormat.learn(cells, hints).read(cells, hints)[0]
    cells.reject(~(np.isfinite(weights) & (weights >= 0)), "but a weight must be a number from 0", "Correct the cell")
    if not weights.any():
        raise ValueError(f"--weights needs a weight above 0, but {table.names[0]!r} is 0 in every row")
    return weights


def _estimator(y: Sheet, options: Namespace) -> Estimator:
    if options.task:
        task, reason = options.task, "as --task says"
    else:
        task, reason = ("regression", "as --loss implies") if options.loss else choose_task(y)
    print(f"Task: {task} of {next(iter(y.columns))!r}, {reason}")
    if task == "regression":
        return TableRegressor(loss=options.loss or "auto")
    if (labels := Table.of(y).cells(0)).gaps.any():
        first = labels.locate(int(labels.gaps.argmax()))
        print(f"Note: {first}, which is taken for a class. If it means that the class is unknown, empty those cells.")
    return TableClassifier()


def _print_results(estimator: Estimator, options: Namespace) -> None:
    title = "Out-of-fold scores"
    if options.groups is not None:
        title += f", with each {options.groups!r} in one fold"
    if options.weights is not None:
        title += f", weighted by {options.weights!r}"
    report.scores(title, estimator.oof_scores_)
    if latest := estimator.latest_:
        title = f"On the latest {latest.rows:,} rows, with {latest.column!r} from {latest.start}, by a fit to the rest"
        report.scores(title, latest.scores, with_recalls=False)
    report.top_columns(list(estimator.column_kinds_), estimator.feature_importances_)
