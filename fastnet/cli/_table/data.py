"""Reading `--data` as the flags say, and telling which rows are left out."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ...table import TableClassifier
from ...table.read.cells import Cells
from ...table.read.files import read_sheet
from ...table.read.frames import Table
from ...table.read.margins import ends_in_totals
from ...table.read.numbers import NumberFormat
from ...table.read.sheet import Sheet
from ...table.read.targets import answered
from .._console import UsageError
from .._output import Columns
from . import Estimator

_MOST_NOTES = 5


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
    return read_sheet(path, names, has_header=has_header, encoding=encoding, decimal=options.decimal)


def read(options: Namespace, names: Sequence[str]) -> Sheet:
    """The file without its row of totals."""
    sheet = read_all(options, names)
    if not ends_in_totals(Table.of(sheet)):
        return sheet
    print(f"Row {sheet.rows[-1]} of {sheet.source} is a row of totals, and is left out")
    return sheet.take(sheet.rows < sheet.rows[-1])


def read_for(
    estimator: Estimator, options: Namespace, target: str | None = None, keep: Sequence[str] = ()
) -> tuple[Sheet, Columns]:
    """The file as the estimator takes it, and the columns to keep. A workbook's 30% is 0.3 if training had no unit."""
    if not hasattr(estimator, "feature_names_in_"):
        raise ValueError(f"{options.network} was trained without column names: train it on a data frame or a file")
    formats = {name: estimator._schema.columns[name].format for name in estimator._schema.used}
    if target is not None and isinstance(estimator, TableClassifier):
        formats[target] = NumberFormat.learn(Cells.of("classes", estimator.classes_))
    elif target is not None:
        formats[target] = estimator._target_format
    sheet = read(options, [*formats, *keep])
    plain = [name for name, each in formats.items() if isinstance(each, NumberFormat) and not each.unit]
    return sheet.as_stored(plain), kept(sheet, keep)


def kept(sheet: Sheet, names: Sequence[str]) -> Columns:
    """The columns that `--keep` names, as they were written."""
    return {own: sheet.column(own) for name in names for own in sheet.select([name]).columns}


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
