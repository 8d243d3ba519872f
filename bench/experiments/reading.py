"""Time the reading of a million rows, from the file to numbers, against `pandas.read_csv`."""

import statistics
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bench.harness.pages import DOCS
from bench.harness.report import figure, markdown_table, times
from bench.harness.timing import seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED
from fastnet.table import TableRegressor
from fastnet.table.read.files import read_sheet
from fastnet.table.read.frames import Table
from fastnet.table.read.margins import ends_in_totals

PAGE = DOCS / "performance.md"
ROWS, DISTINCT_ROWS, TRAINING_ROWS, ROUNDS = 1_000_000, 100_000, 1000, 3


def frames() -> dict[str, pd.DataFrame]:
    rng, rows = np.random.default_rng(SEED), DISTINCT_ROWS
    numbers = pd.DataFrame(rng.normal(0, 100, (rows, 8)).round(4)).add_prefix("x")
    mixed = numbers.iloc[:, :4].assign(
        rooms=rng.integers(1, 9, rows),
        town=rng.choice([f"Town {i}" for i in range(50)], rows),
        heating=rng.choice(["gas", "oil", "wood"], rows),
        sold=(np.datetime64("2015-01-01") + rng.integers(0, 3000, rows)).astype(str),
    )
    return {"8 numbers": numbers, "5 numbers, 2 categories, a date": mixed}


def read(path: Path, model: TableRegressor) -> None:
    """What `fastnet predict` does before it encodes the rows."""
    sheet = read_sheet(path, model._schema.used)
    ends_in_totals(Table.of(sheet))
    model._schema.read(Table.of(sheet), "the model")


def compare(frame: pd.DataFrame, path: Path) -> list[str]:
    header, body = frame.to_csv(index=False).split("\n", 1)
    path.write_text(f"{header}\n{body * (ROWS // DISTINCT_ROWS)}")
    model = TableRegressor(random_state=SEED).fit(frame[:TRAINING_ROWS], np.sin(frame["x0"][:TRAINING_ROWS].to_numpy()))
    calls = {"fastnet": partial(read, path, model), "pandas": partial(pd.read_csv, path)}
    ours, theirs = take_turns({name: partial(seconds, call) for name, call in calls.items()}, ROUNDS).values()
    return [figure(statistics.median(ours)), figure(statistics.median(theirs)), times(median_ratio(ours, theirs))]


def run(options: Namespace) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [[name, *compare(frame, Path(folder, "rows.csv"))] for name, frame in frames().items()]
    return [
        markdown_table(["Columns", "fastnet, s", "`pandas.read_csv`, s", "Ratio"], rows),
        f"{ROWS:,} rows of CSV, from the file to numbers, timed in turns. pandas leaves dates and categories as text.",
    ]
