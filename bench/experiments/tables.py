"""Compare the table estimators' error and CPU time with CatBoost's and LightGBM's, all on their defaults."""

import os
import time
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

from bench.harness.isolation import fresh_process
from bench.harness.options import add_rows_option, count, matching
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, note, times

PAGE, CHART = DOCS / "tables.md", DOCS / "tables.svg"
RMSE, AUC, LOG_LOSS = "RMSE", "1 − AUC", "log loss"
FASTNET, CATBOOST, LIGHTGBM = MODELS = "fastnet", "CatBoost", "LightGBM"
WARM_UP_ROWS = 300


class Table(NamedTuple):
    target: str
    error: str
    credit: str


TABLES = {
    "adult": Table("income", AUC, "Becker and Kohavi, UCI"),
    "ames": Table("Sale_Price", RMSE, "De Cock"),
    "concrete": Table("compressive_strength", RMSE, "Yeh, UCI"),
    "credit_data": Table("Status", AUC, "Sanchez"),
    "diamonds": Table("price", RMSE, "ggplot2"),
    "hpc_data": Table("class", LOG_LOSS, "Kuhn and Johnson"),
    "letter": Table("lettr", LOG_LOSS, "Slate, UCI"),
    "mlc_churn": Table("churn", AUC, "MLC++"),
    "satellite": Table("classes", LOG_LOSS, "Srinivasan, UCI"),
    "spam": Table("type", AUC, "Hopkins, Reeber, Forman and Suermondt, UCI"),
    "txhousing": Table("median", RMSE, "Texas A&M Real Estate Center"),
    "wa_churn": Table("churn", AUC, "IBM"),
}


class Result(NamedTuple):
    error: float
    seconds: float


def path_of(name: str) -> Path:
    return Path(os.environ.get("FASTNET_DATA", ""), "tables", f"{name}.csv.gz")


def prepared(model: str, X: pd.DataFrame, is_regression: bool, seed: int) -> tuple[Any, pd.DataFrame]:
    """The estimator, and X with its words in the form that it wants."""
    words = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    if model == CATBOOST:
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if is_regression else CatBoostClassifier
        estimator = kind(random_seed=seed, thread_count=1, cat_features=words, verbose=0, allow_writing_files=False)
        return estimator, X.fillna(dict.fromkeys(words, ""))
    if model == LIGHTGBM:
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMRegressor if is_regression else LGBMClassifier
        return kind(random_state=seed, n_jobs=1, verbose=-1), X.astype(dict.fromkeys(words, "category"))
    from fastnet.table import TableClassifier, TableRegressor

    return (TableRegressor if is_regression else TableClassifier)(random_state=seed, n_jobs=1), X


def measure(model: str, name: str, split: int, rows: int | None = None) -> Result:
    table, X = TABLES[name], pd.read_csv(path_of(name), keep_default_na=False, na_values=[""])
    y, is_regression = X.pop(table.target), table.error == RMSE
    estimator, X = prepared(model, X, is_regression, split)
    X, X_test, y, y_test = train_test_split(X, y, random_state=split, stratify=None if is_regression else y)
    began = time.process_time()
    estimator.fit(X[:rows], y[:rows])
    answers = estimator.predict(X_test) if is_regression else estimator.predict_proba(X_test)
    seconds = time.process_time() - began
    if is_regression:
        return Result(root_mean_squared_error(y_test, answers), seconds)
    if table.error == AUC:
        return Result(1 - roc_auc_score(y_test == estimator.classes_[1], answers[:, 1]), seconds)
    return Result(log_loss(y_test, answers, labels=estimator.classes_), seconds)


def run_split(process: Any, names: list[str], split: int) -> dict[tuple[str, str], Result]:
    """The models take turns on each table."""
    for name in names:  # loads the kernels
        process.submit(measure, FASTNET, name, split, 10 * WARM_UP_ROWS if name == "letter" else WARM_UP_ROWS).result()
    results = {}
    for name, model in product(names, MODELS):
        results[name, model] = result = process.submit(measure, model, name, split).result()
        note(f"split {split}, {name}, {model}: {result.error:.5g} in {result.seconds:.1f} s")
    return results


def draw(errors: dict[str, dict[str, float]]) -> None:
    chart = Figure(figsize=(7, 1.2 + 0.3 * len(errors)), layout="constrained")
    axes = chart.subplots()
    for model, style in ((LIGHTGBM, {"marker": "x"}), (FASTNET, {"color": "black"})):
        axes.scatter([each[model] / each[CATBOOST] for each in errors.values()], list(errors), label=model, **style)
    axes.axvline(1, color="grey", linewidth=1, label=CATBOOST, zorder=0)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Error, as a multiple of CatBoost's (left is better)")
    axes.invert_yaxis()
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    chart.legend(loc="outside upper center", ncols=len(MODELS), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tables"}):  # a small file, with stable ids
        chart.savefig(CHART, metadata={"Date": None})


def add_arguments(parser: ArgumentParser) -> None:
    add_rows_option(parser, TABLES)
    parser.add_argument("--splits", type=count, default=3, help="how many random splits (default: 3)")
    parser.add_argument("--at-once", type=count, default=1, help="how many splits to run side by side (default: 1)")


def run(options: Namespace) -> list[str]:
    names = matching(options.rows, TABLES)
    if options.publish and len(names) < len(TABLES):
        raise UsageError("--publish needs every row")
    if missing := [path_of(name) for name in names if not path_of(name).is_file()]:
        raise UsageError(f"there is no {missing[0]}: put the tables in the folder `tables` of FASTNET_DATA")

    with ExitStack() as stack, ThreadPoolExecutor(options.at_once) as pool:
        processes = [stack.enter_context(fresh_process(threads=1)) for _ in range(options.splits)]
        splits = list(pool.map(run_split, processes, [names] * options.splits, range(options.splits)))
    errors, seconds = (
        {name: {model: fmean(split[name, model][i] for split in splits) for model in MODELS} for name in names}
        for i in range(2)
    )
    means = {model: geometric_mean(each[model] / each[CATBOOST] for each in errors.values()) for model in MODELS}
    totals = {model: sum(each[model] for each in seconds.values()) for model in MODELS}
    if options.publish:
        draw(errors)

    header = ["Table", "Error", "CatBoost's", "fastnet", "LightGBM", *(f"{model}, s" for model in MODELS)]
    rows = [
        [
            name,
            TABLES[name].error,
            figure(errors[name][CATBOOST]),
            *(times(errors[name][model] / errors[name][CATBOOST]) for model in (FASTNET, LIGHTGBM)),
            *(figure(seconds[name][model]) for model in MODELS),
        ]
        for name in names
    ]
    rows.append(["**All**", "", "", times(means[FASTNET]), times(means[LIGHTGBM]), *map(figure, totals.values())])
    side_by_side = f", {options.at_once} at a time" * (options.at_once > 1)
    return [
        f"![Each table's error, as a multiple of CatBoost's]({CHART.name})",
        markdown_table(header, rows),
        f"Each model has its default settings and one thread. Figures are means over {options.splits} random "
        f"split{'s' * (options.splits > 1)} with a quarter of the rows held out{side_by_side}. Errors are multiples of "
        "CatBoost's, and their last row is the geometric mean. Times are CPU seconds to fit and predict, "
        "without compiling.",
        "The tables are by " + "; ".join(f"{TABLES[name].credit} ({name})" for name in names) + ".",
    ]
