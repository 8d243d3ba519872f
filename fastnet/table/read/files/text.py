"""Reading separated text. Arrow reads a regular file; Python's `csv` reads the rest, and finds the row at fault."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from .grid import (
    HEAD_ROWS,
    Grid,
    Request,
    Row,
    are_blank,
    count_filled,
    grid_of,
    is_number,
    likeliest_header,
    numbered,
    quoted,
    split_head,
)

_SEPARATORS = "\t;,|"  # the first wins a tie: 1,5;2,5 is two cells
_DECLARATION = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)  # Excel's first line
_FENCE = re.compile(rb"\s*(```|~~~)[^\r\n]*")
_MARKDOWN_RULE = re.compile(r"\|? ?:?-+:? ?\|[-:| ]*\s*")
_LONGEST_CELL = 2**31 - 1
_LEAST_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**22, 2**13  # Arrow pays for each column in each block


def read_text(request: Request, encoding: str) -> Grid:
    data = _as_utf8(request.path, encoding)
    lines, has_quotes = list(islice(_lines(data), HEAD_ROWS)), b'"' in data
    csv.field_size_limit(_LONGEST_CELL)
    separator = _choose_separator(lines, request)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head: list[Row] = []
    first_lines = [0]  # of each row, which may have several
    for row in reader:
        head.append([] if not head and _DECLARATION.fullmatch(lines[0]) else row)
        first_lines.append(reader.line_num)
    header, start = split_head(head, request)
    if header and start < len(head) and _MARKDOWN_RULE.fullmatch(lines[first_lines[start]]):
        start += 1
    body = _trimmed(data, len("".join(lines[: first_lines[start]]).encode()))
    width = len(head[start]) if start < len(head) else 0  # more than the header's, if rows end in a separator
    names = header + [""] * (width - len(header)) if header else numbered(width)
    grid = _read_regular(body, separator, names, start + 1, has_quotes)
    if grid is None:
        grid = grid_of(header, _read_rows(body, separator, start + 1, request.path), request.path, separator)
    # Only a quoted cell with a line break can have swallowed rows.
    if has_quotes and _matches(body, rf'(?:\A|[{separator}\r\n]) *"(?:[^"]|"")*[\r\n]'):
        _refuse_swallowed_rows(grid, separator, request.path)
    return grid


def _as_utf8(path: Path, encoding: str) -> bytes:
    """The text, without a byte-order mark or a Markdown fence around it."""
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        if not (encoding == "utf-8" and data.isascii()):  # copying a large file costs as much as parsing it
            data = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path} is cut off or damaged, or is not a gzip file: {error}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path} is not {encoding} text, in line {line}. Save it as CSV UTF-8, or name its encoding, "
            "as in --encoding windows-1252 or --encoding utf-16."
        ) from None
    if fence := _FENCE.match(data):
        return b"\n" * fence[0].count(b"\n") + data[fence.end() :].rstrip().removesuffix(fence[1])
    return data


def _trimmed(data: bytes, start: int) -> pa.Buffer:
    """The bytes from `start`, without the blank lines at the end, and not copied."""
    end = len(data)
    while end > start and data[end - 1] in b" \r\n":
        end -= 1
    return pa.py_buffer(data)[start:end]


def _matches(body: pa.Buffer, pattern: str) -> bool:
    """Whether the pattern occurs. Arrow's regular expressions take linear time."""
    offsets = pa.py_buffer(np.array([0, body.size], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return pc.match_substring_regex(whole, pattern)[0].as_py()


def _lines(data: bytes | pa.Buffer) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _choose_separator(lines: list[str], request: Request) -> str:
    """The one whose header has the most of the wanted names, and then the most rows as long as itself."""
    if lines and (declared := _DECLARATION.fullmatch(lines[0])):
        return declared[1]

    def rank(separator: str) -> tuple[int, int, bool]:
        head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        matches, position = likeliest_header(head, request.names if request.has_header else ())
        width = len(head[position])
        alike = sum(len(row) >= width for row in head[position:]) if width > 1 else 0
        return matches, alike, not alike and separator == ","

    present = [each for each in _SEPARATORS if each == "," or any(each in line for line in lines)]
    return max(present, key=rank) if len(present) > 1 else ","


def _quotes_pair_up(body: pa.Buffer, separator: str, indent: str = "") -> bool:
    """Whether each cell that starts with a quote ends with one. `indent` is a pattern for the spaces before it."""
    ends = rf"{separator}\r\n"
    cell = rf'(?:{indent}"(?:[^"]|"")*" *| *(?:[^" {ends}][^{ends}]*)?)'
    return _matches(body, rf"\A{cell}(?:[{ends}]{cell})*\z")


def _read_regular(body: pa.Buffer, separator: str, header: Row, first_row: int, has_quotes: bool) -> Grid | None:
    """The grid, unless a row has another length than the header, or a quote is not where Arrow expects it."""
    if has_quotes and not _quotes_pair_up(body, separator):
        return None
    names = numbered(len(header))
    block_size = min(_LEAST_BLOCK_BYTES + _BLOCK_BYTES_PER_COLUMN * len(names), 2**30)
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, block_size=block_size),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(names) == 1 and are_blank(table.columns).any():  # Arrow cannot tell a blank line from a missing value
        return None
    return Grid(header, table.combine_chunks().columns, first_row + np.arange(table.num_rows), separator)


def _read_rows(body: pa.Buffer, separator: str, first_row: int, path: Path) -> dict[int, Row]:
    """The rows that are not blank, by their numbers."""
    # `strict` names the row of a stray quote, but would also refuse a space after a closing one.
    strict = not _quotes_pair_up(body, separator, " *")
    reader = csv.reader(_lines(body), delimiter=separator, skipinitialspace=True, strict=strict)
    rows, number = {}, first_row - 1
    try:
        for number, row in enumerate(reader, first_row):
            if count_filled(row) or row == [""]:
                rows[number] = row
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} of {path} has a stray quote, or the file was cut off there ({error}). A cell that "
            "starts with a quote must end with one, and have any others doubled."
        ) from None
    if any(len(row) > 1 for row in rows.values()):  # only in a lone column is "" a row
        return {number: row for number, row in rows.items() if row != [""]}
    return rows


def _refuse_swallowed_rows(grid: Grid, separator: str, path: Path) -> None:
    """Two stray quotes in one column make a single cell of all the rows between them."""
    for position, cells in enumerate(grid.columns):
        are_suspect = pc.match_substring_regex(cells, rf"(?s)[\r\n].*[{separator}]|[{separator}].*[\r\n]")
        for index in np.flatnonzero(are_suspect.to_numpy()):
            text = cells[index].as_py()
            inside = _as_rows(text, separator, position, len(grid.columns))
            # An address of two lines can have the right commas by chance, but not numbers in the right columns too.
            numeric = {i for i in dict(inside) if is_number(grid.columns[i][index].as_py())}
            has_numbers = any(is_number(cell) for i, cell in inside if i in numeric)
            if has_numbers or (len(inside) > 1 and not numeric):
                raise ValueError(
                    f"row {grid.rows[index]} of {path} has a stray quote: the cell that starts {quoted(text)} "
                    "holds the rows below it. Remove the quote."
                )


def _as_rows(text: str, separator: str, position: int, width: int) -> list[tuple[int, str]]:
    """The (column, cell) pairs that a cell's text has for other columns, if its lines fit the table's rows."""
    lines = [line.split(separator) for line in re.split(r"[\r\n]+", text)]
    first, *middle, last = lines
    if len(first) < width - position or len(last) <= position or any(len(line) != width for line in middle):
        return []
    after = zip(range(width - 1, position, -1), reversed(first), strict=False)
    between = ((i, cell) for line in middle for i, cell in enumerate(line) if i != position)
    return [*after, *between, *enumerate(last[:position])]
