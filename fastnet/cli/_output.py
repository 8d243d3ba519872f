"""Writing predictions as CSV, TSV or Parquet."""

import gzip
import re
from collections.abc import Iterator
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .._files import write_atomically
from ._paths import table_format

Columns = dict[str, Any]  # NumPy arrays, or Arrow's for columns that are copied from a file

_CELLS_AT_ONCE = 100_000
# A spreadsheet that splits the file at another separator may start a cell at any of these breaks. A number is safe.
_FORMULA = r'(^|[{breaks}])(?![-+](?:\d*[.,])?\d+(?:[eE][-+]?\d+)?\Z)(?=(?:[^\S\t\r\n]|")*[-+=@－＋＝＠].)'
_FORMULAS = {",": _FORMULA.format(breaks=r";\t\r\n"), "\t": _FORMULA.format(breaks=r",;\t\r\n")}


def beside(kept: Columns, answers: Columns) -> Columns:
    """The kept columns under their own names, then the answers, which give way where names clash in any case."""
    columns, taken = dict(kept), {name.casefold() for name in kept}
    for wanted, values in answers.items():
        name = wanted
        while name.casefold() in taken or (name != wanted and name in answers) or name in columns:
            name += "_predicted"
        if name != wanted:
            print(f"The answers' column {wanted!r} is named {name!r}, since a kept column has its name")
        columns[name] = values
    return columns


def write(columns: Columns, path: Path) -> None:
    with write_atomically(path) as file:
        if table_format(path) == "parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(dict(columns)), file)
            return
        with gzip.GzipFile(path.stem, "wb", fileobj=file) if path.suffix.lower() == ".gz" else nullcontext(file) as out:
            for text in _as_text(columns, "\t" if table_format(path) == "tsv" else ","):
                out.write(text.encode())


def _as_text(columns: Columns, separator: str) -> Iterator[str]:
    """The header's line, then the rows' lines in batches."""

    @lru_cache(maxsize=4096)
    def cell(text: str) -> str:
        """With an apostrophe before whatever could run as a formula, and in quotes if anything could split it."""
        text = re.sub(_FORMULAS[separator], r"\1'", text, flags=re.DOTALL)
        return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text

    def cells(values: Any) -> list[str]:
        if not isinstance(values, np.ndarray):
            return ["" if each is None else cell(each) for each in _texts(values)]
        return values.astype(str).tolist() if values.dtype.kind in "biuf" else [cell(str(each)) for each in values]

    yield separator.join(map(cell, columns)) + "\n"
    step = 1 + _CELLS_AT_ONCE // len(columns)
    for start in range(0, len(next(iter(columns.values()))), step):
        rows = zip(*(cells(values[start : start + step]) for values in columns.values()), strict=True)
        yield "\n".join(map(separator.join, rows)) + "\n"


def _texts(column: Any) -> list[str | None]:
    """An Arrow column's cells. Arrow writes numbers with the digits that they have, but gives any date a time."""
    import pyarrow

    if pyarrow.types.is_floating(column.type):
        column = column.cast(pyarrow.string())
    return [None if each is None else str(each) for each in column.to_pylist()]
