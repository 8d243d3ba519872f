"""Finding the header among a file's first rows, and turning the rows below it into columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._input.columns import _plain

HEAD_ROWS = 200  # the header is looked for in these
_SAMPLE_ROWS = 20  # a header is compared with this many rows below it
_FEW_COLUMNS = 5  # in so few, 0, 1, 2 may well be data
_NUMBER = re.compile(r"[-+−$€£¥( ]{0,3}[.,]?\d[-+\d.,:/\s'eETZ%$€£)]*|(?i:true|false)")
_YEAR = re.compile(r"(?:19|20)\d\d")

Row = list[str]


class Request(NamedTuple):
    """The arguments of `read_sheet` that every format needs."""

    path: Path
    names: Sequence[str]
    has_header: bool | None


class Grid(NamedTuple):
    """A file's cells, blank rows and nameless columns included."""

    header: Row  # a name for each column, or ""
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # as a spreadsheet numbers them
    separator: str | None = None


def quoted(text: str) -> str:
    """The start of a cell, for a message."""
    return repr(text[:40]) + "..." * (len(text) > 40)


def is_number(cell: str) -> bool:
    """Whether it looks like an amount, a date or a boolean, and so not like a name."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def are_blank(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    """For each row, whether these columns hold nothing but spaces."""
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        if not blank.any():
            break
        text = cells.cast(pa.large_string()).fill_null("")
        blank &= pc.utf8_is_space(text).to_numpy() | (pc.binary_length(text).to_numpy() == 0)
    return blank


def likeliest_header(head: list[Row], names: Sequence[str]) -> tuple[int, int]:
    """How many of the names it has, and its position. It is the first of the rows that are most like a header."""
    wanted, filled = set(map(_plain, names)), list(map(count_filled, head))
    counts = sorted(filter(None, filled)) or [0]
    usual = counts[len(counts) // 2]

    def rank(i: int) -> tuple[int, ...]:
        matches = len(wanted.intersection(map(_plain, head[i]))) if wanted else 0
        is_words, is_above_blank = not any(map(is_number, head[i])), filled[i + 1 : i + 2] == [0]
        return matches, 2 * filled[i] > usual, is_words, is_words and filled[i] >= usual, not is_above_blank

    position = max((i for i, count in enumerate(filled) if count), key=rank, default=0)
    return rank(position)[0] if head else 0, position


def split_head(head: list[Row], request: Request) -> tuple[Row | None, int]:
    """The header, if there is one, and the position at which the data starts."""
    filled = [i for i, row in enumerate(head) if count_filled(row)]
    if not filled:
        raise ValueError(f"{request.path} is empty")
    if request.has_header is not False:
        matches, position = likeliest_header(head, request.names)
        header, below = head[position], [head[i] for i in filled if i > position][:_SAMPLE_ROWS]
        if not _is_data(header, below, request):
            # A wanted name is proof enough of a header that a blank row parts from its title.
            above = range(max(position - 1, 0) if matches else 0, position)
            if below and (alike := [i for i in above if _are_alike(head[i], below[0])]):
                raise ValueError(
                    f"row {alike[0] + 1} of {request.path} looks like data, but row {position + 1} like the header. "
                    "Delete the rows above the header, or give --no-header if there is none."
                )
            return header, position + 1
        if request.has_header:
            raise ValueError(
                f"{request.path} has no header{' that names ' + quoted(request.names[0]) if request.names else ''}: "
                f"row {position + 1} looks like data. Add a row of names, or give --no-header to call the columns "
                "1, 2 and so on."
            )
    width = len(head[filled[-1]])
    titles = {i for i in filled if len(head[i]) == 1 < width and not is_number(head[i][0])}
    return None, next(i for i in filled if i not in titles)


def _is_data(row: Row, below: list[Row], request: Request) -> bool:
    """Whether the row that is most like a header is still more like the rows below it."""
    cells = [cell.strip() for cell in row]
    numbers = [cell for cell in cells if is_number(cell)]
    firsts = (0,) if request.has_header is None else (0, 1)
    if numbers and any(numbers == [str(first + i) for i in range(len(numbers))] for first in firsts):
        are_whole = all(cell.strip().isdigit() for other in below for cell in other)
        if len(numbers) == len(row) <= _FEW_COLUMNS and are_whole:
            raise ValueError(
                f"the first row of {request.path} may be data, or the columns' numbers. "
                "Give --no-header, or name the columns with words."
            )
        if len(numbers) == count_filled(row):
            return False
    if request.has_header is None:  # a network's inputs, which are all numbers
        return 2 * len(numbers) >= count_filled(row)

    named = set(map(_plain, request.names)).intersection(map(_plain, cells)).difference(numbered(len(row)))
    # A word that stands again in its own column is a value. Any other may be a name.
    words = [(cell, rest) for cell, *rest in zip(cells, *below, strict=False) if cell and not is_number(cell)]
    lone = [(cell, rest) for cell, rest in words if cell not in map(str.strip, rest)]
    if len(named) > 1 or any(_plain(cell) in named or any(map(is_number, rest)) for cell, rest in lone):
        return False
    if words and not lone:
        return True
    return bool(numbers) and not (all(map(_YEAR.fullmatch, numbers)) and numbers == sorted(set(numbers)))


def _are_alike(row: Row, other: Row) -> bool:
    """Whether both rows have numbers, and in the same places."""
    return any(map(is_number, row)) and list(map(is_number, row)) == list(map(is_number, other))


def numbered(width: int) -> Row:
    """The header of a file that has none."""
    return [str(position + 1) for position in range(width)]


def grid_of(header: Row | None, rows: dict[int, Row], path: Path, separator: str | None = None) -> Grid:
    """`rows` are keyed by their numbers. All must have one length, or a cell may be in the wrong column."""
    named = max((position + 1 for position, name in enumerate(header or ()) if name.strip()), default=1)
    lengths = Counter(len(row) for row in rows.values() if header is None or not any(row[named:]))
    width = next((length for length, _ in lengths.most_common() if length >= named), named)
    for number, row in rows.items():
        if len(row) < width:
            raise ValueError(
                f"row {number} of {path} has fewer cells than the others: {len(row):,} of {width:,}. The file may have "
                f"been cut off. Complete or delete the row, which starts {quoted(row[0])}."
            )
        if len(row) > width:
            raise ValueError(
                f"row {number} of {path} has more cells than the others: {len(row):,} for {width:,} columns. "
                "Name each column, and put quotes around a cell that holds a separator."
            )
    columns: Iterable[Sequence[str]] = zip(*rows.values(), strict=True) if rows else [()] * width
    header = numbered(width) if header is None else (header + [""] * width)[:width]
    arrays = [pa.chunked_array([cells], pa.string()) for cells in columns]
    return Grid(header, arrays, np.fromiter(rows, np.int64, len(rows)), separator)
