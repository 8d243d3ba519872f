"""Time a table model's `predict` on rows of diamonds from a pandas frame, against CatBoost's, on one thread."""

import statistics
from argparse import ArgumentParser, Namespace
from functools import partial

import pandas as pd

from bench.experiments.tables import CATBOOST, FASTNET, path_of, prepared
from bench.harness.options import count
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, times
from bench.harness.timing import median_seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED

PAGE = DOCS / "performance.md"
ROWS, ROUNDS = (1, 100, 50_000), 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--training-rows", type=count, default=40_000, help="how many to fit on (default: 40,000)")


def run(options: Namespace) -> list[str]:
    if not (path := path_of("diamonds")).is_file():
        raise UsageError(f"there is no {path}: put the tables in the folder `tables` of FASTNET_DATA")
    X = pd.read_csv(path).sample(frac=1, random_state=SEED)
    y, taught = X.pop("price"), slice(options.training_rows)
    ours, theirs = (prepared(name, X, True, SEED)[0].fit(X[taught], y[taught]) for name in (FASTNET, CATBOOST))
    predictors = {FASTNET: ours.predict, CATBOOST: partial(theirs.predict, thread_count=1)}
    results = []
    for rows in ROWS:
        calls = {name: partial(median_seconds, partial(predict, X[:rows])) for name, predict in predictors.items()}
        seconds = take_turns(calls, ROUNDS).values()
        milliseconds = (figure(1000 * statistics.median(each)) for each in seconds)
        results.append([f"{rows:,}", *milliseconds, times(median_ratio(*seconds))])
    return [
        markdown_table(["Rows", "fastnet, ms", "CatBoost, ms", "Ratio"], results),
        f"Both were fitted with their defaults on {len(y[taught]):,} rows. Medians of {ROUNDS} rounds, taken in turns.",
    ]
