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
_MERGED = re.compile(r'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_UNCALCULATED = re.compile(r'<c r="([A-Z]+)(\d+)"(?: s="\d+")?><f>([^<]*)</f><v(?: ?/>|></v>)')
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
                with sheet._get_source() as source:  # openpyxl's quick mode tells of no merged cell
                    xml = source.read().decode(errors="replace")
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not an .xlsx file: {error}") from error
    if len(sheets) > 1:
        logging.getLogger("fastnet").info("Reading the sheet %s of %s", quoted(sheet.title), path)

    header, start = split_head(rows[:HEAD_ROWS], request)
    _fill_in(rows, xml, start)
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


def _fill_in(rows: list[Row], xml: str, start: int) -> None:
    """Write into the cells that would pass for missing: formulas never worked out, and the rest of a merged cell."""
    from openpyxl.utils import column_index_from_string

    def write(letters: str, position: int, text: str) -> None:
        row, count = rows[position], column_index_from_string(letters)
        row += [""] * (count - len(row))
        row[count - 1] = text

    for letters, number, formula in _UNCALCULATED.findall(xml):
        write(letters, int(number) - 1, f"={formula}")
    for letters, first, last in _MERGED.findall(xml):
        column, top = column_index_from_string(letters) - 1, int(first) - 1
        if start <= top < len(rows) and column < len(rows[top]):
            for position in range(top + 1, min(int(last), len(rows))):
                if rows[position]:
                    write(letters, position, rows[top][column])


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" * bool(_LIKE_THOUSANDS.fullmatch(text))  # 1.2340 is the same under either decimal mark
    return "" if value is None else str(value)
