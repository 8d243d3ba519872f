"""Compare the time of `explain` with CatBoost's, and how near each comes to its model's exact Shapley values."""

import math
import time
from argparse import Namespace
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from bench.experiments.tables import CATBOOST, FASTNET, TABLES, path_of, prepared
from bench.harness.isolation import fresh_process
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table

PAGE = DOCS / "performance.md"
NAMES = "concrete", "diamonds", "txhousing"  # regressions with few enough columns to try every subset
TRAINING_ROWS, TIMED_ROWS, EXACT_ROWS, BACKGROUND_ROWS, TURNS = 2000, 250, 20, 100, 3


def exact_shapley(predict: Callable[[pd.DataFrame], Any], X: pd.DataFrame, background: pd.DataFrame) -> np.ndarray:
    """Interventional Shapley values, (rows, columns), from the answers for every subset of the columns."""
    columns = X.shape[1]
    subsets = np.arange(2**columns)
    members = (subsets[:, None] >> np.arange(columns) & 1).astype(bool)
    both, worths = pd.concat([background, X], ignore_index=True), []
    for row in range(len(background), len(both)):
        sources = np.where(members.T[:, :, None], row, np.arange(len(background))).reshape(columns, -1)
        mixed = pd.DataFrame({name: both[name].array.take(own) for name, own in zip(both, sources, strict=True)})
        worths.append(predict(mixed).reshape(len(subsets), -1).mean(axis=1))
    worth, shares = np.array(worths), np.empty(X.shape)
    for column in range(columns):
        without = subsets[~members[:, column]]
        weights = [1 / (columns * math.comb(columns - 1, size)) for size in members[without].sum(axis=1)]
        shares[:, column] = (worth[:, without | 1 << column] - worth[:, without]) @ weights
    return shares


def explained(name: str, model: Any, X: pd.DataFrame) -> np.ndarray:
    if name == FASTNET:
        return model.explain(X)
    from catboost import Pool

    pool = Pool(X, cat_features=model.get_cat_feature_indices())
    return model.get_feature_importance(pool, type="ShapValues", thread_count=1)


def measure(table: str) -> list[str]:
    X = pd.read_csv(path_of(table), keep_default_na=False, na_values=[""]).dropna(subset=TABLES[table].target)
    X = X.sample(min(len(X), TRAINING_ROWS + TIMED_ROWS), random_state=0)
    y, fitted, agreements = X.pop(TABLES[table].target), {}, []
    for name in FASTNET, CATBOOST:
        model, own = prepared(name, X, True, 0)
        new, training = own[:TIMED_ROWS], own[TIMED_ROWS:]
        fitted[name] = model.fit(training, y[TIMED_ROWS:]), new
        exact = exact_shapley(model.predict, new[:EXACT_ROWS], training[:BACKGROUND_ROWS])
        agreements.append(np.corrcoef(exact.ravel(), explained(name, model, new[:EXACT_ROWS])[:, :-1].ravel())[0, 1])
    seconds: dict[str, list[float]] = {name: [] for name in fitted}
    for name in [*fitted] * TURNS:
        began = time.process_time()
        explained(name, *fitted[name])
        seconds[name].append(time.process_time() - began)
    milliseconds = (figure(1000 * median(each) / TIMED_ROWS) for each in seconds.values())
    return [table, str(X.shape[1]), *(f"{each:.3f}" for each in agreements), *milliseconds]


def run(options: Namespace) -> list[str]:
    if missing := [path_of(name) for name in NAMES if not path_of(name).is_file()]:
        raise UsageError(f"there is no {missing[0]}: put the tables in the folder `tables` of FASTNET_DATA")
    with fresh_process(threads=1) as process:
        rows = [process.submit(measure, name).result() for name in NAMES]
    header = ["Table", "Columns", "fastnet, correlation", "CatBoost, correlation", "fastnet, ms", "CatBoost, ms"]
    return [
        markdown_table(header, rows),
        f"Each model has its default settings, and trains on at most {TRAINING_ROWS:,} rows. Its shares for "
        f"{EXACT_ROWS} new rows are correlated with its own exact Shapley values, from every subset of the columns "
        f"against {BACKGROUND_ROWS} training rows. CatBoost's `ShapValues` follow its trees' paths, which is a "
        f"slightly different definition. Times are CPU milliseconds a row, for {TIMED_ROWS} rows on one thread, "
        f"the median of {TURNS} turns.",
    ]
