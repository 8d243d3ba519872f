"""A small file with one slip in it is read or refused within a cap on memory."""

import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from fastnet.table.read.files import read_sheet
from tests.support import child

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")]

SPARE_BYTES = 400 * 2**20


def read_under_a_cap(path):
    """The sheet's shape, or the error's message."""
    import resource

    pa.set_memory_pool(pa.system_memory_pool())  # the others reserve gigabytes that they do not use
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + SPARE_BYTES,) * 2)
    try:
        sheet = read_sheet(Path(path), ["x"])
    except ValueError as error:
        return str(error)
    return [len(sheet.rows), len(sheet.columns)]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("x,y\n", 20_000, "has more cells than there are columns"),
        ("x,y ", 100_000, "is past the limit of 50,000 columns"),
        ("x,y\n" + "1,2\n" * 300, 100_000, "has more cells than there are columns"),
        ("x,y\n", 3_000_000, "has a line of over 4,000,000 characters"),
    ],
    ids=["short", "header too", "far down", "24 MB"],
)
def test_lost_line_breaks(tmp_path, header, rows, message):
    (path := tmp_path / "t.csv").write_text(header + "1.5,2.5 " * rows)
    assert f"t.csv {message}" in child.run(read_under_a_cap, str(path))


@pytest.mark.parametrize(
    ("row", "column", "expected"), [(1, 16_384, [5000, 31]), (900, 16_384, [5000, 30]), (1_000_000, 1, None)]
)
def test_a_far_cell(tmp_path, row, column, expected):
    book = openpyxl.Workbook()
    book.active.append(["x", *(f"x{i}" for i in range(29))])
    for _ in range(5000):
        book.active.append([1, 2])
    book.active.cell(row, column, "note")
    book.save(path := tmp_path / "t.xlsx")
    result = child.run(read_under_a_cap, str(path))
    assert result == expected if expected else "t.xlsx is past the limit of 20,000,000 cells" in result
