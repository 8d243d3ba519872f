"""From a CSV, TSV, Parquet or .xlsx file to a `Sheet`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..sheet import Sheet
from .header import Request
from .parquet import read_parquet
from .text import read_text
from .workbook import read_workbook


def read_sheet(
    path: Path,
    names: Sequence[str] = (),
    *,
    has_header: bool | None = True,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Sheet:
    """The file's named columns, without its title, its empty lines and the blank rows at its end.

    `names` are columns that it should have, which tell its header from a title. Without a header the columns are
    named 1, 2 and so on. With `has_header=None`, a first row of numbers is data.
    """
    request, suffix = Request(path, names, has_header), path.suffix.lower()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Save its parts as one file, as with pandas.read_parquet and to_parquet.")
    if suffix in (".xls", ".xlsb", ".xlsm", ".ods", ".numbers"):
        raise ValueError(f"cannot read {path}: save it as .xlsx or CSV")
    if suffix == ".parquet":
        sheet = read_parquet(path)
    else:
        sheet = read_workbook(request) if suffix == ".xlsx" else read_text(request, encoding)
    if not len(sheet.rows):
        raise ValueError(f"{path} has no rows below its header")
    return replace(sheet, decimal=decimal)
