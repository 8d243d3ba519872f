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

from ..sheet import Sheet
from .header import (
    HEAD_ROWS,
    Request,
    Row,
    count_filled,
    is_number,
    likeliest_header,
    log,
    name_columns,
    numbered,
    split_head,
)

_MOST_COLUMNS, _LONGEST_LINE = 50_000, 4_000_000  # characters
_SEPARATORS = "\t;,|"  # the first wins a tie: 1,5;2,5 is two cells
_DECLARATION = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)  # Excel's first line
_FENCE = re.compile(rb"\s*(```|~~~)[^\r\n]*")
_MARKDOWN_RULE = re.compile(r"\|? ?:?-+:? ?\|[-:| ]*\s*")
_ENDINGS = b" \r\n\x1a"  # DOS ends a file with Ctrl-Z
_TAIL = 4096  # bytes in which to find the end of the text, since `rstrip` would copy the whole file
_LONGEST_CELL = 2**31 - 1
_LEAST_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**22, 2**13  # Arrow pays for each column in each block


def read_text(request: Request, encoding: str) -> Sheet:
    path = request.path
    data = _as_utf8(path, encoding)
    text = pa.py_buffer(data)[: len(data) - len(data[-_TAIL:]) + len(data[-_TAIL:].rstrip(_ENDINGS))]
    lines = list(islice(_lines(text, path), HEAD_ROWS))
    csv.field_size_limit(_LONGEST_CELL)
    separator = _choose_separator(lines, request)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head: list[Row] = []
    first_lines = [0]  # of each row, which may have several
    for row in reader:
        if len(row) > _MOST_COLUMNS:
            raise ValueError(f"{path} is past the limit of {_MOST_COLUMNS:,} columns. Has it lost its line breaks?")
        head.append([] if not head and _DECLARATION.fullmatch(lines[0]) else row)
        first_lines.append(reader.line_num)
    header, start = split_head(head, request)
    if start < len(head) and _MARKDOWN_RULE.fullmatch(lines[first_lines[start]]):
        start += 1
    body = text[len("".join(lines[: first_lines[start]]).encode()) :]

    # Either the header or the rows may end in separators that the other lacks.
    first = next(filter(count_filled, head[start:]), [])
    header = header or numbered(len(first))
    width = len(header if count_filled(header[len(first) :] + first[len(header) :]) else first)
    if regular := _read_regular(body, separator, width, len(header), b'"' in data):
        table, are_rows = regular
        columns, rows = table.combine_chunks().columns, start + 1 + np.flatnonzero(are_rows)
    else:
        by_number = _read_rows(body, separator, width, len(header), start + 1, path)
        cells = list(zip(*by_number.values(), strict=True)) or [()] * width
        columns, rows = [pa.chunked_array([each], pa.string()) for each in cells], np.array(list(by_number), int)
    nameless = (i for i, name in enumerate(header[:width]) if not (name.strip() or _are_blank([columns[i]]).all()))
    positions, faults = name_columns(header, nameless, path)
    named = {name: columns[position] for name, position in positions.items()}
    # A blank row is a row of gaps, but a spreadsheet also writes such rows below its table.
    are_kept = (rows <= rows[~_are_blank(columns)].max(initial=0)) | (width == 1)
    left_out = np.setdiff1d(np.arange(start + 1, rows.max(initial=0) + 1), rows[are_kept], assume_unique=True)
    if len(left_out):
        log.info("Blank rows of %s are left out: %d in all, from row %d", path, len(left_out), left_out[0])
    return Sheet(named, rows, str(path), separator=separator, faults=faults).take(are_kept)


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


def _lines(data: pa.Buffer, path: Path) -> Iterator[str]:
    text = io.TextIOWrapper(pa.BufferReader(data), "utf-8", newline="")
    while line := text.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise ValueError(f"{path} has a line of over {_LONGEST_LINE:,} characters. Has it lost its line breaks?")
        yield line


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
    pattern = rf"\A{cell}(?:[{ends}]{cell})*\z"  # for Arrow, whose regular expressions take linear time
    return pc.match_substring_regex(pa.scalar(memoryview(body), pa.large_binary()), pattern).as_py()


def _read_regular(
    body: pa.Buffer, separator: str, width: int, named: int, has_quotes: bool
) -> tuple[pa.Table, np.ndarray] | None:
    """The cells, and which rows are not empty lines, if all have that width and nothing past the `named` columns."""
    if has_quotes and not _quotes_pair_up(body, separator):
        return None
    names = numbered(width)
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, block_size=_LEAST_BLOCK_BYTES + _BLOCK_BYTES_PER_COLUMN * width),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if width > named and not _are_blank(table.columns[named:]).all():
        return None
    is_plain = not (has_quotes or _are_blank(table.columns).any())  # so each line is a row
    are_rows = np.ones(table.num_rows, bool) if is_plain else _are_filled_lines(body)
    if len(are_rows) > table.num_rows:  # some cells have several lines
        joined = pc.binary_join_element_wise(*table.columns, pa.scalar(separator, pa.large_string()))
        lf, cr, crlf, separators = (pc.count_substring(joined, s).to_numpy() for s in ("\n", "\r", "\r\n", separator))
        breaks = lf + cr - crlf
        suspects = table.filter(pa.array((breaks > 0) & (separators >= 2 * (width - 1))))
        if any(_has_swallowed_rows(list(row.values()), separator) for row in suspects.to_pylist()):
            return None
        are_rows = are_rows[np.cumsum(1 + breaks) - 1]
    return table if are_rows.all() else table.filter(pa.array(are_rows)), are_rows


def _are_filled_lines(body: pa.Buffer) -> np.ndarray:
    """For each line, whether it has any character."""
    text, lf, cr = np.frombuffer(body, np.uint8), ord("\n"), ord("\r")
    controls = np.flatnonzero(text[:-1] <= cr)  # so that there is only one pass over the text
    breaks = controls[(text[controls] == lf) | ((text[controls] == cr) & (text[controls + 1] != lf))]  # CR LF is one
    firsts = text[np.append(0, breaks + 1)]
    return (firsts != lf) & (firsts != cr)


def _read_rows(body: pa.Buffer, separator: str, width: int, named: int, first_row: int, path: Path) -> dict[int, Row]:
    """The rows by their numbers, without the empty lines."""
    # `strict` names the row of a stray quote, but would also refuse a space after a closing one.
    strict = not _quotes_pair_up(body, separator, " *")
    reader = csv.reader(_lines(body, path), delimiter=separator, skipinitialspace=True, strict=strict)
    rows, number, line = {}, first_row - 1, 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and _has_swallowed_rows(row, separator):
                raise csv.Error("a cell holds the rows below it")
            number, line = number + 1, reader.line_num
            if len(row) == width and not any(map(str.strip, row[named:])):
                rows[number] = row
            elif not count_filled(row):
                continue
            elif len(row) < width:
                raise ValueError(
                    f"row {number} of {path} has fewer cells than the others: {len(row):,} of {width:,}. "
                    "The file may have been cut off. Complete or delete the row."
                )
            else:
                raise ValueError(
                    f"row {number} of {path} has more cells than there are columns: {len(row):,} for {named:,}. "
                    "Name each column, and put quotes around a cell that holds a separator."
                )
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} of {path} has a stray quote, or the file was cut off there ({error}). A cell that "
            "starts with a quote must end with one, and have any others doubled."
        ) from None
    return rows


def _has_swallowed_rows(row: Row, separator: str) -> bool:
    """Whether each of its lines would be a row. Two stray quotes in a column make one cell of the rows between."""
    lines, width = [line.split(separator) for line in re.split(r"[\r\n]+", separator.join(row))], len(row)
    if min(map(len, lines)) < width or any(len(line) > width for line in lines[1:-1]):
        return False
    # An address of two lines can have the right commas by chance, but not numbers in the right columns too.
    if numeric := [i for i, cell in enumerate(row) if is_number(cell)]:
        return any(sum(is_number(line[i]) or is_number(line[i - width]) for line in lines) > 1 for i in numeric)
    return (len(lines) - 1) * (width - 1) > 1


def _are_blank(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """For each row, whether these columns hold nothing but spaces."""
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        if blank.any():
            blank &= pc.utf8_is_space(cells).to_numpy() | (pc.binary_length(cells).to_numpy() == 0)
    return blank
