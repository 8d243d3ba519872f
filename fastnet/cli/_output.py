"""Writing predictions as CSV, TSV or Parquet."""

import gzip
import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from .._files import write_atomically
from ._paths import table_format

_CELLS_AT_ONCE = 100_000
# A spreadsheet that splits the file at another separator may start a cell at any of these breaks. A number is safe.
_FORMULA = r'(^|[{breaks}])(?![-+](?:\d*[.,])?\d+(?:[eE][-+]?\d+)?\Z)(?=(?:[^\S\t\r\n]|")*[-+=@－＋＝＠].)'
_FORMULAS = {",": _FORMULA.format(breaks=r";\t\r\n"), "\t": _FORMULA.format(breaks=r",;\t\r\n")}


def write(columns: Mapping[str, np.ndarray], path: Path) -> None:
    with write_atomically(path) as file:
        if table_format(path) == "parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(dict(columns)), file)
            return
        with gzip.GzipFile(path.stem, "wb", fileobj=file) if path.suffix.lower() == ".gz" else nullcontext(file) as out:
            for text in _as_text(columns, "\t" if table_format(path) == "tsv" else ","):
                out.write(text.encode())


def _as_text(columns: Mapping[str, np.ndarray], separator: str) -> Iterator[str]:
    """The header's line, then the rows' lines in batches."""

    @cache
    def cell(text: str) -> str:
        """With an apostrophe before whatever could run as a formula, and in quotes if anything could split it."""
        text = re.sub(_FORMULAS[separator], r"\1'", text, flags=re.DOTALL)
        return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text

    def cells(values: np.ndarray) -> list[str]:
        return values.astype(str).tolist() if values.dtype.kind in "biuf" else [cell(str(each)) for each in values]

    yield separator.join(map(cell, columns)) + "\n"
    step = 1 + _CELLS_AT_ONCE // len(columns)
    for start in range(0, len(next(iter(columns.values()))), step):
        rows = zip(*(cells(values[start : start + step]) for values in columns.values()), strict=True)
        yield "\n".join(map(separator.join, rows)) + "\n"
