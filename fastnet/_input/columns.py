"""The names of a table's columns. A network reads by position, so other names are a likely mistake."""

import reprlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .warn import warn

Names = tuple[str, ...] | None

_MOST_LISTED = 8  # names in a message
_short = reprlib.Repr()
_short.maxstring = 60


def positions(wanted: Sequence[str], given: Sequence[str], source: str) -> list[int]:
    """Where each wanted name is among those given, which may have others too. `source` names them in messages.

    A name with no exact match takes the one spare name that differs from it only in letter case and spacing.

    Raises:
        ValueError: a wanted name is absent, or several columns could be meant.
    """
    if tuple(wanted) == tuple(given):
        return list(range(len(given)))
    exact, loose, taken = defaultdict(list), defaultdict(list), set(wanted)
    for position, name in enumerate(given):
        exact[name].append(position)
    inexact = {name: _plain(name) for name in wanted if name not in exact}
    for position, name in enumerate(given if inexact else ()):
        if name not in taken:
            loose[_plain(name)].append(position)
    uses, rivals = Counter(wanted), Counter(inexact.values())
    found, absent = [], []
    for name in wanted:
        matches = loose[inexact[name]] if name in inexact else exact[name]
        if not matches or (name in inexact and rivals[inexact[name]] > 1):
            absent.append(name)
        elif len(matches) > 1:
            raise ValueError(
                f"{source} has more than one column that could be {_short.repr(name)}: "
                f"{_listed([given[position] for position in matches])}. Keep one of them."
            )
        elif uses[name] > 1:
            raise ValueError(
                f"more than one column was named {_short.repr(name)} in training, "
                f"so {source} must have the same columns in the same order"
            )
        else:
            found.append(matches[0])
    if absent:
        raise ValueError(f"{source} has no column {_listed(absent)}. Its columns are {_listed(given)}.")
    return found


def _plain(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(map(_short.repr, names[:_MOST_LISTED])) + f" and {more:,} more" * (more > 0)


def names_of(X: Any, width: int) -> Names:
    """From a pandas, Polars or Arrow table, or from one row of a pandas table."""
    if isinstance(X, np.ndarray):
        return None
    is_row = hasattr(X, "iloc") and X.ndim == 1
    labels = X.index if is_row else getattr(X, "column_names", getattr(X, "columns", None))
    if labels is None or len(labels) != width or (is_row and (width == 1 or labels.dtype.kind != "O")):
        return None
    return tuple(map(str, labels))


def to_remember(known: Names, given: Names) -> Names:
    """The first names, unless they were mere numbers and these are not."""
    return given if known is None or (given and _are_numbers(known) and not _are_numbers(given)) else known


def _are_numbers(names: tuple[str, ...]) -> bool:
    return all(map(str.isdigit, names))


def warn_of_other_names(name: str, given: Names, known: Names) -> None:
    if given is None or known is None or given == known:
        return
    is_reordered = sorted(given) == sorted(known)
    if is_reordered or not (_are_numbers(given) or _are_numbers(known)):
        position = next(i for i, label in enumerate(given) if label != known[i])
        warn(
            f"{name} has {'its columns in another order' if is_reordered else 'other columns'} than in training: "
            f"column {position} is {given[position]!r}, where it was {known[position]!r}. Columns are read by position."
        )
