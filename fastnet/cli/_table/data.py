"""Reading `--data` as the flags say, and telling which rows are left out."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...table.read.files import read_sheet
from ...table.read.margins import margin_rows
from ...table.read.sheet import Sheet
from ...table.read.targets import answered
from .._console import UsageError
from . import Estimator

_MOST_NOTES = 5
_MARKS = {"point": ".", "comma": ",", None: None}


def read_all(options: Namespace, names: Sequence[str], needs_header: bool = True) -> Sheet:
    """Every row of the file. `names` are columns that it should have."""
    path = Path(options.data).expanduser()
    suffix = path.suffix.lower()
    if options.data in ("sample", "mnist") or suffix == ".npz":
        raise ValueError(f"a table's model needs a CSV, TSV, Parquet or .xlsx file as --data, got {options.data}")
    if options.encoding and suffix in (".parquet", ".xlsx"):
        raise UsageError(f"--encoding is for CSV and TSV files, not for {suffix}")
    if options.no_header and suffix == ".parquet":
        raise UsageError("--no-header is not for Parquet, which always names its columns")
    has_header = False if options.no_header else True if needs_header else None
    encoding = options.encoding or "utf-8"
    return read_sheet(path, names, has_header=has_header, encoding=encoding, decimal=_MARKS[options.decimal])


def read(options: Namespace, names: Sequence[str]) -> Sheet:
    """The file without its rows of totals or units."""
    sheet = read_all(options, names)
    are_data = np.ones(len(sheet.rows), bool)
    for position, description in margin_rows(sheet).items():
        print(f"Row {sheet.rows[position]} of {sheet.source} is {description}, and is left out")
        are_data[position] = False
    return sheet.take(are_data)


def read_for(estimator: Estimator, options: Namespace, *other_names: str) -> Sheet:
    """The file, which should have the columns that the estimator uses."""
    if not hasattr(estimator, "feature_names_in_"):
        raise ValueError(f"{options.network} was trained without column names: train it on a data frame or a file")
    return read(options, [*estimator._schema.used, *other_names])


def with_target(sheet: Sheet, target: str) -> tuple[Sheet, Sheet]:
    """X and y, for the rows that have a target."""
    [name] = sheet.select([target]).columns
    are_answered = answered(sheet.select([name]))
    if not are_answered.any():
        raise ValueError(f"column {name!r} of {sheet.source} has no values")
    print(f"Data: {sheet.source}, {are_answered.sum():,} rows")
    if len(others := sheet.rows[~are_answered]):
        print(f"Rows without a {name!r} are left out: {len(others):,} in all, from row {others[0]}")
    sheet = sheet.take(are_answered)
    return sheet.without(name), sheet.select([name])


def mention_new_categories(estimator: Estimator, X: Sheet) -> None:
    sentences = estimator._schema.new_categories(X)
    for sentence in sentences[:_MOST_NOTES]:
        print(sentence)
    if len(sentences) > _MOST_NOTES:
        print(f"Columns with such categories: {len(sentences):,} in all")
