"""What all the plots share: new figures, checks, and the user's text."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

from .._extras import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Names are the user's: "$5 to $10" is not mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def require_empty(figure: Figure) -> None:
    if figure.axes:
        raise ValueError(f"figure must be empty, got one with {len(figure.axes)} axes. Clear it, or pass a subfigure.")


def new_figure(width: float, height: float) -> Figure:
    return require("matplotlib.pyplot", "matplotlib").figure(figsize=(width, height), layout="constrained")


def checked_count(count: int) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"count must be a whole number, at least 1, got {count!r}")
    return count


def shortened(name: object, most: int = 32) -> str:
    """The name on one line of at most this many characters. Its middle goes, since similar names differ at an end."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
