"""From a CSV, TSV, Parquet or .xlsx file to a `Sheet`. docs/files.md has the rules."""

from __future__ import annotations

import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ..sheet import Sheet
from .grid import Grid, Request, are_blank, quoted
from .parquet import read_parquet
from .text import read_text
from .workbook import read_workbook

_log = logging.getLogger("fastnet")


def read_sheet(
    path: Path,
    names: Sequence[str] = (),
    *,
    has_header: bool | None = True,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Sheet:
    """The file's named columns, without its title and its blank rows.

    `names` are columns that it should have, which tell its header from a title. Without a header the columns are
    named 1, 2 and so on. With `has_header=None`, a first row of numbers is data.
    """
    request, suffix = Request(path, names, has_header), path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".xlsm", ".ods", ".numbers"):
        raise ValueError(f"cannot read {path}: save it as .xlsx or CSV")
    if suffix == ".parquet":
        grid = read_parquet(path)
    else:
        grid = read_workbook(request) if suffix == ".xlsx" else read_text(request, encoding)
    sheet = Sheet(_named_columns(grid, path), grid.rows, str(path), decimal, grid.separator)
    if suffix != ".parquet" and len(grid.columns) > 1:  # in a lone column, an empty cell is a missing value
        sheet = sheet.take(~are_blank(grid.columns))
    if not len(sheet.rows):
        raise ValueError(f"{path} has no rows below its header")
    return sheet


def _named_columns(grid: Grid, path: Path) -> dict[str, pa.ChunkedArray]:
    names = [unicodedata.normalize("NFC", name.strip()) for name in grid.header]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise ValueError(f"{path} has {count} columns named {quoted(name)}: rename all but one")
    last = max((position for position, name in enumerate(names) if name), default=-1)
    for position, (name, cells) in enumerate(zip(names, grid.columns, strict=True)):
        if name or (are_empty := are_blank([cells])).all():
            continue
        if position > last:
            raise ValueError(
                f"row {grid.rows[are_empty.argmin()]} of {path} has more cells than the header has names. "
                "Name each column, and put quotes around a cell that holds a separator."
            )
        _log.info("Column %d of %s has no name, and is left out", position + 1, path)
    return {name: cells for name, cells in zip(names, grid.columns, strict=True) if name}
