"""What a file's name says of it, and whether it can be written, before the work that would fill it."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path

from .._files import require_writable


def table_format(path: Path) -> str | None:
    """One of csv, tsv, parquet and xlsx, if the name says so."""
    name = path.name.lower()
    if name.endswith((".parquet", ".xlsx")):
        return name.rpartition(".")[2]
    return next((each for each in ("csv", "tsv") if name.endswith((f".{each}", f".{each}.gz"))), None)


def is_table(source: str) -> bool:
    """Whether `--data` names a table. An .npz file or a folder may have any name."""
    path = Path(source).expanduser()
    kind = table_format(path)
    return bool(kind) and not path.is_dir() and (kind == "xlsx" or not zipfile.is_zipfile(path))


def writable(text: str, others: Mapping[str, str | None]) -> Path:
    """The path to write. `others` are the command's other files, by role: it must be none of them."""
    path = Path(text).expanduser()
    target = path.resolve()
    if text.endswith(("/", os.sep)) or target.is_dir():
        raise IsADirectoryError(f"cannot write {text!r}: expected a file's name, got a folder's")
    for role, other in others.items():
        if other is not None and _are_one_file(Path(other).expanduser().resolve(), target):
            raise ValueError(f"cannot write {text}: it is also {role}")
    require_writable(path)
    return path


def _are_one_file(one: Path, other: Path) -> bool:
    """Two names may differ and still be one file: through a link, or in letter case on macOS and Windows."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return str(one).casefold() == str(other).casefold() and not (one.exists() or other.exists())
