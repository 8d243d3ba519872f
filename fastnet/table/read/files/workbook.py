"""Reading an .xlsx workbook, as the text that its cells would have in a CSV file."""

from __future__ import annotations

import datetime
import logging
import re
import warnings
import zipfile
import zlib
from contextlib import closing
from itertools import islice
from typing import Any

from ...._extras import require
from .grid import HEAD_ROWS, Grid, Request, Row, count_filled, grid_of, likeliest_header, quoted, split_head

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError)  # the last is the base of XML's errors
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(request: Request) -> Grid:
    """The first visible sheet among those whose header has the most of the wanted names."""
    openpyxl, path = require("openpyxl", "openpyxl"), request.path
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such, which saving would lose
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                heads = {sheet: _rows(sheet, HEAD_ROWS) for sheet in book.worksheets if sheet.sheet_state == "visible"}
                sheets = [sheet for sheet, head in heads.items() if any(head)]
                if not sheets:
                    raise ValueError(f"{path} is empty")
                sheet = max(sheets, key=lambda each: likeliest_header(heads[each], request.names)[0])
                rows = _rows(sheet)
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not an .xlsx file: {error}") from error
    if len(sheets) > 1:
        logging.getLogger("fastnet").info("Reading the sheet %s of %s", quoted(sheet.title), path)

    header, start = split_head(rows[:HEAD_ROWS], request)
    width = len(header) if header else max(map(len, heads[sheet]))
    body = {number: row + [""] * (width - len(row)) for number, row in enumerate(rows[start:], start + 1) if row}
    return grid_of(header, body, path)


def _rows(sheet: Any, limit: int | None = None) -> list[Row]:
    """From the first row on, each without the empty cells at its end."""
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the rows short
    rows = []
    for values in islice(sheet.iter_rows(values_only=True), limit):
        row = list(map(_text, values))
        while row and not count_filled(row[-1:]):
            row.pop()
        rows.append(row)
    return rows


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" * bool(_LIKE_THOUSANDS.fullmatch(text))  # 1.2340 is the same under either decimal mark
    return "" if value is None else str(value)
