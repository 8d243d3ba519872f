"""Which rows each network trains on and which it holds out, from `cv`, and `groups` or else duplicate rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .read.cells import Cells
from .read.frames import Table, is_frame
from .read.sheet import Sheet

Split = tuple[np.ndarray, np.ndarray]  # the positions of the rows to train on, and of those held out


class Folds(NamedTuple):
    splits: list[Split]  # for scores and intervals
    final: list[Split] | None  # for the networks that are kept, where `splits` would leave rows all but unlearned
    units: np.ndarray  # a number for each row, shared by those that no split may part
    are_random: bool  # whether each fold is a sample of single rows, and so like any other


def read_groups(groups: Any, count: int, rows: np.ndarray) -> np.ndarray:
    """The group of each of `rows`, out of `count`, as a number that rises with its label."""
    if isinstance(groups, Sheet) or is_frame(groups):
        table = Table.of(groups)
        if len(table.names) != 1:
            raise ValueError(f"groups must have one column, got {len(table.names)}")
        cells = table.cells(0)
    else:
        shape = groups.shape if hasattr(groups, "shape") else np.shape(np.array(groups, object))
        if not shape or shape[1:] not in ((), (1,)):
            raise ValueError(f"groups must have one label for each row, such as a column of X, got {groups!r:.60}")
        cells = Cells.of("groups", np.ravel(groups) if shape[1:] else groups)
    if len(cells) != count:
        raise ValueError(f"groups must have a label for each of X's {count} rows, got {len(cells)}")
    cells = cells.take(rows)
    if cells.is_text:
        words, positions = cells.distinct
        labels = np.array([word.strip() for word in words.to_pylist()], object)[positions]
        are_missing = labels == ""
    else:
        labels, are_missing = cells.values, cells.gaps
    cells.reject(are_missing, "but every row needs a group", "Give each such row a group of its own")
    numbers = pd.factorize(labels, sort=True)[0]
    if not numbers.any():
        raise ValueError("groups must have at least 2 different labels, so that one can be held out, got 1")
    return numbers


def given_splits(
    cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, count: int, rows: np.ndarray
) -> list[Split] | None:
    """The splits of a splitter or a list, as positions among `rows`. None if `cv` leaves them to `choose_folds`."""
    if cv is None or (isinstance(cv, Integral) and int(cv) >= 2):
        return None
    if isinstance(cv, str | bytes | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            f"cv must be a number of folds from 2 up, a splitter, or a list of (train, test) positions, got {cv!r:.60}"
        )
    if hasattr(cv, "split"):  # it sees all of X's rows, since it may know them by their positions
        nearest = rows.searchsorted(np.arange(count)).clip(max=len(rows) - 1)
        with warnings.catch_warnings():  # `choose_folds` keeps groups whole for a splitter that does not
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            cv = list(cv.split(X, y[nearest], None if groups is None else groups[nearest]))
    checked = (_checked(split, i, count) for i, split in enumerate(cv))
    splits = [(_among(rows, train), _among(rows, held)) for train, held in checked]
    if not splits:
        raise ValueError("cv has no splits. A generator is used up by one fit, so make a list of it.")
    return splits


def _among(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The positions of the values that are chosen."""
    return np.flatnonzero(np.isin(values, chosen))


def _checked(split: Any, i: int, count: int) -> Split:
    sides = [np.asarray(side) for side in split] if isinstance(split, Iterable) else []
    if len(sides) != 2 or any(side.ndim != 1 for side in sides):
        raise ValueError(f"cv's split {i} must be a pair, the positions to train on and to test, got {split!r:.60}")
    sides = [np.flatnonzero(side) if side.dtype == bool and len(side) == count else side for side in sides]
    for side in sides:
        if not len(side):
            raise ValueError(f"cv's split {i} must have rows to train on and rows to test, but one side is empty")
        if side.dtype.kind not in "iu" or side.min() < 0 or side.max() >= count:
            raise ValueError(f"cv's split {i} must have positions of X's rows, from 0 to {count - 1}, got {side!r:.80}")
    train, held = map(np.unique, sides)
    if len(both := np.intersect1d(train, held, assume_unique=True)):
        raise ValueError(f"cv's split {i} tests on rows that it trains on, such as row {both[0]}")
    return train, held


def choose_folds(
    cv: Any,
    given: list[Split] | None,
    copies: np.ndarray,
    groups: np.ndarray | None,
    labels: np.ndarray | None,
    usual: int,
    rng: np.random.Generator,
) -> Folds:
    """`labels` are the classes, if there are any, and `usual` is the default number of folds."""
    is_number = isinstance(cv, Integral)
    folds = int(cv) if is_number else usual
    units = np.unique(copies, return_inverse=True)[1] if groups is None else groups
    if groups is None and units.max() + 1 < folds:  # too few different rows to hold out
        units = np.arange(len(copies))
    if is_number and folds > units.max() + 1:
        what = "rows" if groups is None else "groups"
        raise ValueError(f"cv={cv} needs at least {cv} {what}, got {units.max() + 1}")
    if given is not None and _train_on_all(given, len(units)):
        return Folds(_moved_together(given, units, rng), None, units, False)
    dealt = deal(units, labels, folds, rng)
    if given is None:
        return Folds(dealt, None, units, groups is None)
    return Folds(_without_seen(given, units), dealt, units, False)


def deal(units: np.ndarray, labels: np.ndarray | None, folds: int, rng: np.random.Generator) -> list[Split]:
    """Deal the units out like cards: class by class, and within a class the largest first."""
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    kinds = np.zeros(len(sizes), np.intp)
    if labels is not None:  # a unit goes by the rarest class that it has
        rarity = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        np.maximum.at(kinds, units, rarity[labels])
    order = np.lexsort((rng.permutation(len(sizes)), -sizes, kinds))
    numbers = (np.argsort(order) % folds)[units]
    return [(np.flatnonzero(numbers != i), np.flatnonzero(numbers == i)) for i in range(min(folds, len(sizes)))]


def _train_on_all(splits: list[Split], count: int) -> bool:
    """Whether each row is trained on in at least half of the splits."""
    times = np.bincount(np.concatenate([train for train, _ in splits]), minlength=count)
    return bool(2 * times.min() >= len(splits))


def _moved_together(splits: list[Split], units: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Each unit goes where one of its rows does."""
    shuffled = rng.permutation(len(units))
    leaders = shuffled[np.unique(units[shuffled], return_index=True)[1]][units]
    return _usable([(_among(leaders, train), _among(leaders, held)) for train, held in splits])


def _without_seen(splits: list[Split], units: np.ndarray) -> list[Split]:
    """No row changes sides, so an order in time is kept. Those whose unit was trained on are not tested."""
    return _usable([(train, held[~np.isin(units[held], units[train])]) for train, held in splits])


def _usable(splits: list[Split]) -> list[Split]:
    if usable := [(train, held) for train, held in splits if len(train) and len(held)]:
        return usable
    raise ValueError(
        "cv leaves no row to test: in every split, each test row has a weight of zero, or a copy or a row of its "
        "group among the training rows. Give splits that keep groups whole, or leave out cv or groups."
    )
