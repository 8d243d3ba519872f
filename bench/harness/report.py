"""Results as Markdown, and messages for the console alone."""

import sys
from collections.abc import Iterable, Sequence

import numpy as np


class UsageError(Exception):
    """An experiment cannot run as it was asked to."""


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def figure(value: float) -> str:
    """Round to three significant digits, with no exponent."""
    return (
        f"{float(f'{value:.3g}'):,.0f}"
        if value >= 100
        else np.format_float_positional(value, 3, fractional=False, trim="-")
    )


def times(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.2f}×"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table with its first column to the left and the others to the right, aligned as text too."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])])} |" for first, *others in lines
    )
