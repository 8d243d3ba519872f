"""Reading a Parquet file, whose columns keep their types."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from ..sheet import Sheet
from .header import name_columns


def read_parquet(path: Path) -> Sheet:
    with path.open("rb") as file:
        try:
            table = parquet.ParquetFile(file, page_checksum_verification=True).read()
            table.validate(full=True)  # text that is not UTF-8 would fail later, far from the file's name
            table = _with_named_index(table)
        except (ValueError, OSError, LookupError, TypeError, NotImplementedError) as error:
            raise ValueError(f"{path} is damaged, or is not a Parquet file: {error}") from error
    positions, faults = name_columns(table.column_names, range(table.num_columns), path)
    columns = {name: table.column(position) for name, position in positions.items()}
    return Sheet(columns, 1 + np.arange(table.num_rows), str(path), faults=faults)


def _with_named_index(table: pa.Table) -> pa.Table:
    """pandas stores an evenly spaced index as a range, and makes up a name for any other index that has none."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, str):
            table = table.drop_columns(index) if re.fullmatch(r"__index_level_\d+__", index) else table
        elif index["name"] not in (None, *table.column_names):
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:
                table = table.add_column(0, str(index["name"]), pa.array(values, pa.int64()))
    return table
