"""Markdown for results, and its place in the docs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

DOCS = Path(__file__).resolve().parent.parent / "docs"
PERFORMANCE_PAGE = DOCS / "performance.md"


def figure(value: float) -> str:
    """Round to three significant digits, with no exponent."""
    return (
        f"{float(f'{value:.3g}'):,.0f}"
        if value >= 100
        else np.format_float_positional(value, 3, fractional=False, trim="-")
    )


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table with its first column to the left and the others to the right, aligned as text too."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])])} |" for first, *others in lines
    )


def write_section(name: str, text: str, page: Path = PERFORMANCE_PAGE) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->` in the page."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{page} has no section between {opening} and {closing}")
    page.write_text(f"{before}{opening}\n\n{text}\n\n{closing}{after}", encoding="utf-8")


def publish(name: str, *paragraphs: str, page: Path = PERFORMANCE_PAGE) -> None:
    """Print the paragraphs, and make them the page's section `name`."""
    text = "\n\n".join(paragraphs)
    print(text)
    write_section(name, text, page)
