"""Finding out that a file cannot be written before the work that would fill it."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path


def writable(text: str, others: Mapping[str, str | None]) -> Path:
    """The path to write. `others` are the command's other files, by role: it must be none of them."""
    path = Path(text).expanduser()
    target = path.resolve()
    if text.endswith(("/", os.sep)) or target.is_dir():
        raise IsADirectoryError(f"cannot write {text!r}: expected a file's name, got a folder's")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {text}: there is no folder {target.parent}")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise PermissionError(f"cannot write {text}: it is read-only, or not an ordinary file")
    for role, other in others.items():
        if other is not None and Path(other).expanduser().resolve() == target:
            raise ValueError(f"cannot write {text}: it is also {role}")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise OSError(f"cannot write {text}: {error.strerror}") from None
    return path
