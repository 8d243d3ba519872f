"""Reading an .xlsx workbook, as the text that its cells would have in a CSV file."""

from __future__ import annotations

import datetime
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...._extras import require
from ..sheet import Sheet
from .header import HEAD_ROWS, Request, Row, likeliest_header, log, name_columns, numbered, quoted, split_head

_MOST_CELLS = 20_000_000  # the named columns, times the rows down to the last cell
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_PERCENT_FORMAT = re.compile(r'(?:"[^"]*"|\\.|[^"\\%])*%')  # a sign in quotes or after a backslash is mere text


class _Cell(NamedTuple):
    shown: str  # such as 30% or 1:30:00, with all its digits
    stored: str  # such as 0.3 or 5400. Both are "=" for a formula without a result.
    is_formula: bool


_Columns = dict[int, dict[int, _Cell]]  # the filled cells, by column position and row number


def read_workbook(request: Request) -> Sheet:
    excel, path = require("openpyxl.reader.excel", "openpyxl"), request.path
    with path.open("rb") as file:
        with _naming_damage(path):
            reader = excel.ExcelReader(file, read_only=True, keep_links=False)
            reader.read()
            # openpyxl's own `fullCalcOnLoad` is true where the file does not mention it.
            is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', reader.archive.read(reader.parser.workbook_part_name))
            heads = {sheet: _head(sheet) for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"}
        sheet = _choose({sheet: head for sheet, head in heads.items() if any(head)}, request)
        header, start = split_head(heads[sheet], request)
        with _naming_damage(path):
            body = _unmerged(*_parse(sheet, start + 1, math.inf))

    positions, faults = name_columns(header or numbered(max(body) + 1), body, path)
    rows = range(start + 1, 1 + max(max(body[position], default=0) for position in positions.values()))
    if len(positions) * len(rows) > _MOST_CELLS:
        raise ValueError(f"{path} is past the limit of {_MOST_CELLS:,} cells, down to row {rows[-1]}. Save it as CSV.")
    columns, stored = {}, {}
    for name, position in positions.items():
        cells = body[position]
        columns[name] = pa.chunked_array([[cells[row].shown if row in cells else "" for row in rows]], pa.string())
        if any(cell.shown != cell.stored for cell in cells.values()):
            stored[name] = {row: cell.stored for row, cell in cells.items()}
        # Some programs write 0 for every result, and ask for a calculation when the workbook is opened.
        results = {cell.stored for cell in cells.values() if cell.is_formula}
        if "=" in results or (is_stale and results == {"0"}):
            faults[name] = (
                f"column {quoted(name)} of {path} has formulas that were never calculated. "
                "Recalculate the workbook in a spreadsheet program, and save it."
            )
    return Sheet(columns, np.array(rows), str(path), faults=faults, stored=stored)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such, which saving would lose
        try:
            yield
        except Exception as error:  # openpyxl raises whatever the damage happens to cause
            raise ValueError(f"{path} is damaged, or is not an .xlsx file: {error!r}") from error


def _choose(heads: dict[Any, list[Row]], request: Request) -> Any:
    """The sheet whose header has the most of the wanted names."""
    if not heads:
        raise ValueError(f"{request.path} is empty")
    matches, names = {}, {}
    for sheet, head in heads.items():
        matches[sheet], position = likeliest_header(head, request.names)
        names[sheet] = {cell.strip().casefold() for cell in head[position]} - {""}
    chosen, *others = sorted(heads, key=lambda sheet: -matches[sheet])
    for other in others:
        if matches[other] == matches[chosen] and len(names[other] & names[chosen]) >= min(2, len(names[chosen])):
            raise ValueError(
                f"the sheets {quoted(chosen.title)} and {quoted(other.title)} of {request.path} both have the wanted "
                "columns. Put all the rows in one sheet, or hide the sheets that are not to be read."
            )
    if others:
        log.info("Reading the sheet %s of %s", quoted(chosen.title), request.path)
    return chosen


def _head(sheet: Any) -> list[Row]:
    """The first rows, each without the empty cells at its end."""
    columns, _ = _parse(sheet, 1, HEAD_ROWS)
    head: list[Row] = [[] for _ in range(HEAD_ROWS)]
    for position, cells in sorted(columns.items()):
        for row, cell in cells.items():
            head[row - 1] += [""] * (position - len(head[row - 1])) + [cell.shown]
    return head


def _parse(sheet: Any, first: int, last: float) -> tuple[_Columns, list[Any]]:
    """The filled cells of these rows, and the merged ranges if the sheet's end is reached."""
    # openpyxl's public rows are padded to the farthest cell, lack merged cells, and give a formula or else its result.
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> None:
            cell = ReadOnlyCell(sheet, **super().parse_cell(element))
            shown, stored = _texts(cell, is_formula := element.find(FORMULA_TAG) is not None)
            if first <= cell.row <= last and shown.strip():
                columns[cell.column - 1][cell.row] = _Cell(shown, stored, is_formula)

    columns: _Columns = defaultdict(dict)
    with sheet._get_source() as xml:
        book = sheet.parent
        parser = Parser(xml, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for row, _ in parser.parse():
            if row > last:
                break
    return columns, parser.merged_cells.mergeCell if parser.merged_cells else []


def _unmerged(columns: _Columns, ranges: list[Any]) -> _Columns:
    """A merged cell stands in each of its rows."""
    filled = set().union(*columns.values())
    for merged in ranges:
        if top := columns.get(merged.min_col - 1, {}).get(merged.min_row):
            for row in filled.intersection(range(merged.min_row, merged.max_row + 1)):
                columns[merged.min_col - 1][row] = top
    return columns


def _texts(cell: Any, is_formula: bool) -> tuple[str, str]:
    """The cell's value as it is shown, and as it is stored."""
    value = cell.value
    if value is None:  # the type "str" marks a formula whose result is ""
        return ("=", "=") if is_formula and cell.data_type != "str" else ("", "")
    if isinstance(value, datetime.timedelta):
        return str(value), _digits(value.total_seconds())
    if cell.data_type == "n" and _PERCENT_FORMAT.match(cell.number_format):
        return _digits(float(100 * Decimal(repr(value)))) + "%", _digits(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    text = _digits(value) if isinstance(value, float) else str(value)
    return text, text


def _digits(number: float) -> str:
    text = repr(number).removesuffix(".0")
    return text + "0" * bool(_LIKE_THOUSANDS.fullmatch(text))  # 1.2340 is the same under either decimal mark
