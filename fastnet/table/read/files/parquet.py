"""Reading a Parquet file, whose columns keep their types."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from .grid import Grid


def read_parquet(path: Path) -> Grid:
    with path.open("rb") as file:
        try:
            table = parquet.ParquetFile(file).read()
        except (ValueError, OSError) as error:
            raise ValueError(f"{path} is damaged, or is not a Parquet file: {error}") from error
    # pandas stores an evenly spaced index as a range, and makes up a name for any other index that has none.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, str):
            table = table.drop_columns(index) if re.fullmatch(r"__index_level_\d+__", index) else table
        elif index["name"] not in (None, *table.column_names):
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:
                table = table.add_column(0, str(index["name"]), pa.array(values, pa.int64()))
    return Grid(table.column_names, table.columns, 1 + np.arange(table.num_rows))
