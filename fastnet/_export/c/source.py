"""The pieces of a C file: templates, numbers and constant arrays."""

import math
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import numpy as np

from .names import encoded, quoted

DOUBLE = np.dtype(np.float64)
TYPES = {DOUBLE: "double", np.dtype(np.float32): "float"}


class Code(NamedTuple):
    declarations: str  # for the header
    definitions: Iterable[str]  # made as they are written, since the parameters' text may be long
    constant_bytes: int
    stack_bytes: int  # of the deepest call


def literal(number: float, dtype: np.dtype = DOUBLE) -> str:
    """Decimal digits that give this very number back. C++ before 17 has no hexadecimal ones."""
    if math.isinf(number):
        return "INFINITY" if number > 0 else "-INFINITY"
    return repr(float(number)) if dtype == DOUBLE else f"{float(f'{np.float32(number):.9g}')!r}f"


def lines_of(numbers: np.ndarray) -> Iterator[str]:
    """The items of an array of floats, a few on each line."""
    flat, count = numbers.ravel(), 32 // numbers.itemsize
    for start in range(0, len(flat), count):
        yield ", ".join(literal(each, flat.dtype) for each in flat[start : start + count].tolist())


def braces(*items: Any) -> str:
    """A struct's initializer."""
    return "{" + ", ".join(literal(each) if isinstance(each, float) else str(each) for each in items) + "}"


class Source:
    """Writes code for one model, whose name stands for `net` and `NET` in the templates.

    The static names get it too, so that several models may be compiled as one file.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._prefixes = {"net": name, "NET": name.upper() if name.islower() else name}

    def renamed(self, code: str) -> str:
        return re.sub(r"\b(net|NET)(?=_)", lambda found: self._prefixes[found[0]], code)

    def fill(self, template: str, /, **values: Any) -> str:
        """A template's text, with these values for its `$names`. The values are not renamed."""
        text = files(__package__).joinpath("templates").joinpath(template).read_text(encoding="ascii")
        return Template(self.renamed(text)).substitute(values) + "\n"

    def array(self, declaration: str, lines: Iterable[str]) -> Iterator[str]:
        """A constant array. None holds a pointer, which a loader would have to write to."""
        yield f"static const {self.renamed(declaration)}[] = {{\n"
        yield from (f"    {line},\n" for line in lines)
        yield "};\n\n"


class Texts:
    """Strings, end to end in one array of bytes. A string literal may have only 4,095."""

    def __init__(self) -> None:
        self._starts: dict[str, int] = {}
        self.size = 0

    def add(self, text: str) -> int:
        """Where the text starts."""
        if text not in self._starts:
            self._starts[text] = self.size
            self.size += len(encoded(text)) + 1
        return self._starts[text]

    def lines(self) -> Iterator[str]:
        for text in self._starts:
            data = encoded(text) + b"\0"
            for start in range(0, len(data), 20):
                comment = "" if start else f"/* {quoted(text)} */ "
                yield comment + ", ".join(map(str, data[start : start + 20]))
