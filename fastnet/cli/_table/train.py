"""`fastnet train --target`."""

import time
from argparse import Namespace
from functools import reduce

import numpy as np

from ...table import TableClassifier, TableRegressor
from ...table.read.frames import Table
from ...table.read.sheet import Sheet
from ...table.read.targets import choose_task
from .. import _paths
from .._console import UsageError
from . import Estimator, data, report

_MOST_NAMES = 30  # in a message


def train(options: Namespace) -> None:
    save_path = None if options.save is None else _paths.writable(options.save, {"--data": options.data})
    if options.target is None:
        names = [repr(name) for name in data.read(options, []).columns]
        raise UsageError(
            f"a table needs --target, the column to predict. Its columns are {report.some(names, _MOST_NAMES)}."
        )
    sheet = data.read(options, [options.target])
    kinds = _kinds(sheet, options)
    X, y = data.with_target(sheet, options.target)
    weights = None if options.weights is None else _read_weights(X.select([options.weights]))
    groups = None if options.groups is None else X.select([options.groups])
    X = reduce(Sheet.without, X.select([name for name in (options.weights, options.groups) if name]).columns, X)
    if not X.columns:
        raise ValueError(
            f"{sheet.source} has no column to learn from, beside {report.some(list(map(repr, sheet.columns)))}"
        )

    estimator = _estimator(y, options)
    estimator.set_params(columns=kinds or None, random_state=options.seed, n_jobs=options.threads)
    began = time.perf_counter()
    estimator.fit(X, y, sample_weight=weights, groups=groups)
    seconds = time.perf_counter() - began
    if isinstance(estimator, TableRegressor):
        print(f"Loss: {estimator.loss_}, {estimator.loss_reason_}")
    report.columns(estimator.column_kinds_, estimator._schema.describe(X))
    print(f"Trained in {seconds:.1f} s, seed {options.seed}")
    if save_path:
        estimator.save(save_path)
    _print_results(estimator, options)
    if save_path:
        print(f"Saved the model in {save_path}")


def _kinds(sheet: Sheet, options: Namespace) -> dict[str, str]:
    """The estimator's `columns`, once no two flags are known to disagree on a column."""
    uses: list[tuple[str, str | None, str | None]] = []  # a flag, its column, and the kind that it asks for
    uses += [(f"--{flag}", getattr(options, flag), None) for flag in ("target", "weights", "groups")]
    uses += [("--drop", name, "drop") for name in options.drop or ()]
    uses += [("--categories", name, "category") for name in options.categories or ()]
    uses += [("--column", name, kind) for name, kind in options.column or ()]
    flags: dict[str, str] = {}
    kinds: dict[str, str] = {}
    for flag, asked, kind in uses:
        if asked is None:
            continue
        [name] = sheet.select([asked]).columns
        if name in flags and (kind is None or kinds.get(name) != kind):
            advice = ". For a target of classes, give --task classification." * (flags[name] == "--target")
            raise UsageError(
                f"{flag} cannot take {name!r}, which {flags[name]} has taken{advice * (kind == 'category')}"
            )
        flags[name] = flag
        if kind is not None:
            kinds[name] = kind
    return kinds


def _read_weights(column: Sheet) -> np.ndarray:
    table = Table.of(column)
    cells = table.cells(0)
    weights = table.read_numbers(cells)
    cells.reject(~(np.isfinite(weights) & (weights >= 0)), "but a weight must be a number from 0", "Correct the cell")
    if not weights.any():
        raise ValueError(f"--weights needs a weight above 0, but {table.names[0]!r} is 0 in every row")
    return weights


def _estimator(y: Sheet, options: Namespace) -> Estimator:
    settings = {name: value for name in ("loss", "outliers") if (value := getattr(options, name))}
    if settings and options.task == "classification":
        raise UsageError(f"--{min(settings)} is for a regression, not for --task classification")
    if options.task:
        task, reason = options.task, "as --task says"
    else:
        task, reason = ("regression", f"as --{min(settings)} implies") if settings else choose_task(y)
    print(f"Task: {task} of {next(iter(y.columns))!r}, {reason}")
    if task == "regression":
        return TableRegressor(**settings)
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
