"""Writing a graph as C99. The code that is the same for every model is in `templates/`."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from ..._files import write_atomically
from ..graph import Graph, Table, parameter_count
from ..summary import version
from .comments import summary_comment
from .headers import header_of, require_harmless_header
from .names import can_be_included, checked_name
from .networks import networks_code
from .source import Source
from .table import table_code

_MOST_PARAMETERS = 2**25  # some 800 MB of text, which a compiler needs gigabytes for
_MOST_STACK_BYTES = 2**22  # half of what a main thread usually has on Linux and macOS


def write(graph: Graph, path: Path, name: str | None) -> str:
    """Write the .c file and its header, and return what their names start with."""
    if path.suffix.lower() != ".c":
        raise ValueError(f"cannot write {path}: C goes in a .c file, got the suffix {path.suffix!r}")
    source, header_path = Source(checked_name(name, path.stem)), header_of(path)
    require_harmless_header(path)
    if (count := parameter_count(graph)) > _MOST_PARAMETERS:
        raise ValueError(f"a model in C may have {_MOST_PARAMETERS:,} parameters, got {count:,}. Export it to ONNX.")
    code = table_code(source, graph) if isinstance(graph, Table) else networks_code(source, graph)
    if code.stack_bytes > _MOST_STACK_BYTES:
        raise ValueError(
            f"a model in C may take {_MOST_STACK_BYTES:,} bytes of stack, but its layers would need "
            f"{code.stack_bytes:,}. Export it to ONNX."
        )
    header = source.fill(
        "header.h", name=source.name, version=version(), stack=f"{code.stack_bytes:,}",
        constants=f"{code.constant_bytes:,}", summary=summary_comment(graph), declarations=code.declarations,
    )  # fmt: skip
    own_header = f'#include "{header_path.name}"' if can_be_included(header_path.name) else header
    _write_both(path, chain([source.fill("start.c", header=own_header)], code.definitions), header_path, header)
    return source.name


def _write_both(path: Path, pieces: Iterable[str], header_path: Path, header: str) -> None:
    """If the .c file fails once its header is in place, the earlier header is put back."""
    earlier, is_replaced = header_path.read_bytes() if header_path.exists() else None, False
    try:
        with write_atomically(path) as file:
            file.writelines(piece.encode("ascii") for piece in pieces)
            file.flush()
            _write(header_path, header.encode("ascii"))
            is_replaced = True
    except BaseException:
        if is_replaced and earlier is None:
            header_path.resolve().unlink()
        elif is_replaced and earlier is not None:
            _write(header_path, earlier)
        raise


def _write(path: Path, content: bytes) -> None:
    with write_atomically(path) as file:
        file.write(content)
