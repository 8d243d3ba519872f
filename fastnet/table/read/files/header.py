"""Finding the header among a file's first rows, and naming the columns after it."""

from __future__ import annotations

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...._input.columns import _plain

HEAD_ROWS = 200  # the header is looked for in these
_FEW_COLUMNS = 5  # in so few, 0, 1, 2 may well be data
_NUMBER = re.compile(r"[-+−$€£¥( ]{0,3}[.,]?\d[-+\d.,:/\s'eETZ%$€£)]*|(?i:true|false)")

Row = list[str]
log = logging.getLogger("fastnet")


class Request(NamedTuple):
    """The arguments of `read_sheet` that text and workbooks both need."""

    path: Path
    names: Sequence[str]
    has_header: bool | None


def quoted(text: str) -> str:
    """The start of a cell, for a message."""
    return repr(text[:40]) + "..." * (len(text) > 40)


def is_number(cell: str) -> bool:
    """Whether it looks like an amount, a date or a boolean, and so not like a name."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def numbered(width: int) -> Row:
    """The header of a file that has none."""
    return [str(position + 1) for position in range(width)]


def likeliest_header(head: list[Row], names: Sequence[str]) -> tuple[int, int]:
    """How many of the names it has, and its position. It is the first of the rows that are most like a header."""
    wanted, filled = set(map(_plain, names)), list(map(count_filled, head))
    counts = sorted(filter(None, filled)) or [0]
    usual = counts[len(counts) // 2]

    def rank(i: int) -> tuple[int, ...]:
        matches = len(wanted.intersection(map(_plain, head[i]))) if wanted else 0
        is_words, is_above_blank = not any(map(is_number, head[i])), filled[i + 1 : i + 2] == [0]
        # Among rows with numbers the first is the header, or a row of data with the same year would be.
        return matches, 2 * filled[i] > usual, is_words, is_words and filled[i] >= usual, is_words > is_above_blank

    position = max((i for i, count in enumerate(filled) if count), key=rank, default=0)
    return rank(position)[0] if head else 0, position


def split_head(head: list[Row], request: Request) -> tuple[Row | None, int]:
    """The header, if there is one, and the position at which the data starts."""
    filled = [i for i, row in enumerate(head) if count_filled(row)]
    if not filled:
        raise ValueError(f"{request.path} is empty")
    if request.has_header is not False:
        matches, position = likeliest_header(head, request.names)
        header, below = head[position], [head[i] for i in filled if i > position]
        if _is_header(header, below, request):
            # A wanted name is proof enough of a header that a blank row parts from its title.
            above = range(max(position - 1, 0) if matches and not any(map(is_number, header)) else 0, position)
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


def _is_header(row: Row, below: list[Row], request: Request) -> bool:
    """A header has a wanted name, or counts its columns, or is made of words."""
    if set(map(_plain, request.names)).intersection(map(_plain, row)).difference(numbered(len(row))):
        return True
    cells = [cell.strip() for cell in row if cell.strip()]
    if cells == ["0", *numbered(len(cells) - 1)] or (request.has_header and cells == numbered(len(cells))):
        if len(cells) == len(row) <= _FEW_COLUMNS and all(cell.strip().isdigit() for each in below for cell in each):
            raise ValueError(
                f"the first row of {request.path} may be data, or the columns' numbers. "
                "Give --no-header, or name the columns with words."
            )
        return True
    numbers = sum(map(is_number, cells))
    return numbers == 0 if request.has_header and request.names else 2 * numbers < len(cells)


def _are_alike(row: Row, other: Row) -> bool:
    """Whether both rows have numbers, and in the same places."""
    return any(map(is_number, row)) and list(map(is_number, row)) == list(map(is_number, other))


def name_columns(header: Row, filled: Iterable[int], path: Path) -> tuple[dict[str, int], dict[str, str]]:
    """The position of each name, and the `Sheet.faults` of those that stand more than once.

    A note tells of each of the `filled` positions that has no name.
    """
    positions: dict[str, int] = {}
    faults = {}
    for position, cell in enumerate(header):
        name = unicodedata.normalize("NFC", cell.strip())
        if name and positions.setdefault(name, position) != position:
            faults[name] = f"{path} has more than one column named {quoted(name)}: rename all but one"
    for position in filled:
        if not count_filled(header[position : position + 1]):
            log.info("Column %d of %s has no name, and is left out", position + 1, path)
    return positions, faults
