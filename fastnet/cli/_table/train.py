"""`fastnet train --target`."""

import secrets
import time
from argparse import Namespace
from dataclasses import replace

from ...table import TableClassifier, TableRegressor
from ...table.read.frames import Table
from ...table.read.sheet import Sheet
from ...table.read.targets import choose_task
from .. import _paths
from .._console import UsageError
from . import data


def train(options: Namespace) -> None:
    save_path = None if options.save is None else _paths.writable(options.save, {"--data": options.data})
    if options.target is None:
        names = ", ".join(f"{name!r:.60}" for name in data.read(options, []).columns)
        raise UsageError(f"a table needs --target, the column to predict. Its columns are {names}.")
    sheet = data.read(options, [options.target])
    categories = list(sheet.select(list(dict.fromkeys(options.categories or ()))).columns)
    X, y = data.with_target(sheet, options.target)
    [target] = y.columns
    if target in categories:
        raise UsageError("--categories is for the inputs. For a target of classes, give --task classification.")
    if not X.columns:
        raise ValueError(f"{sheet.source} has no column to learn from, beside {target!r}")
    X = _as_categories(X, categories)
    task, reason = (options.task, "as --task says") if options.task else choose_task(y)
    print(f"Task: {task} of {target!r}, {reason}")
    if task == "classification" and (labels := Table.of(y).cells(0)).gaps.any():
        first = labels.locate(int(labels.gaps.argmax()))
        print(f"Note: {first}, which is taken for a class. If it means that the class is unknown, empty those cells.")

    seed = secrets.randbelow(10**6) if options.seed is None else options.seed
    estimator = (TableRegressor if task == "regression" else TableClassifier)(random_state=seed, n_jobs=options.threads)
    began = time.perf_counter()
    estimator.fit(X, y)
    seconds = time.perf_counter() - began
    _print_columns(estimator._schema.describe(X))
    print(f"Trained in {seconds:.1f} s, seed {seed}")
    print(f"Out-of-fold score: {'R2' if task == 'regression' else 'accuracy'} {estimator.oof_score_:.4f}")
    if save_path:
        estimator.save(save_path)
        print(f"Saved the model in {save_path}")


def _as_categories(X: Sheet, names: list[str]) -> Sheet:
    """The estimators take a dictionary column for categories, whatever it holds."""
    return replace(X, columns=X.columns | {name: X.columns[name].dictionary_encode() for name in names})


def _print_columns(descriptions: dict[str, str]) -> None:
    print("Columns:")
    width = min(max(map(len, descriptions)), 40)
    for name, description in descriptions.items():
        print(f"  {name:<{width}}  {description}")
