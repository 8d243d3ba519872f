"""Matching a table's columns by name, for networks, ensembles and tables alike."""

import re
import reprlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

Names = tuple[str, ...] | None

_NUMBERED = re.compile(r"(column_)?\d+")  # as pandas and Polars call columns that have no names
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
    """Those of a pandas, Polars or Arrow table, or of one row of a pandas table, for a network of so many inputs."""
    if isinstance(X, np.ndarray):
        return None
    is_row = hasattr(X, "iloc") and X.ndim == 1
    labels = X.index if is_row else getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    if labels is None or (is_row and (width == 1 or labels.dtype.kind != "O")):
        return None
    return tuple(map(str, labels))


def are_numbered(names: Sequence[str]) -> bool:
    return all(map(_NUMBERED.fullmatch, names))


def to_remember(known: Names, X: Any, width: int) -> Names:
    """The first names that a network is trained with, unless they were mere numbers and X's are not."""
    if known is not None and not are_numbered(known):
        return known
    given = names_of(X, width)
    return given if known is None or (given and len(given) == width and not are_numbered(given)) else known


def select(known: Names, name: str, X: Any) -> Any:
    """The known columns of a table, in their order. Where either side has no names, X stays as it is."""
    given = None if known is None else names_of(X, len(known))
    if known is None or given is None or given == known:
        return X
    if (are_numbered(known) or are_numbered(given)) and not set(known) <= set(given):
        return X
    found = positions(known, given, name)
    if hasattr(X, "iloc"):
        return X.iloc[found] if X.ndim == 1 else X.iloc[:, found]
    return X.select(found if hasattr(type(X), "column_names") else [given[position] for position in found])


def require_same_order(name: str, values: Any, X: Any) -> None:
    """Refuse pandas rows that have X's labels in another order. Either the labels or the positions could be meant."""
    if not (hasattr(values, "iloc") and hasattr(X, "iloc")) or len(values) != len(X):
        return
    if not values.index.equals(X.index) and values.index.isin(X.index).all() and X.index.isin(values.index).all():
        raise ValueError(
            f"{name} has the same index as its X, but in another order. To pair the rows by index, pass "
            ".loc[X.index] of it. To pair them by position, pass its .to_numpy()."
        )


def refuse_target(names: Names, X: Any, y: Any) -> None:
    """Refuse a named y that is also one of the columns of X, a matrix. The network would learn to copy it."""
    name = getattr(y, "name", None) if hasattr(type(y), "to_frame") else None
    if not names or len(names) == 1 or name is None or str(name) not in names:
        return
    if np.array_equal(X[:, names.index(str(name))], y.to_numpy()):
        raise ValueError(
            f"X has the target {_short.repr(name)} among its columns, so the network would only learn to copy it. "
            "Drop that column from X."
        )
