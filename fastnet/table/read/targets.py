"""The column to predict: reading it as numbers or as classes, and which of them a file calls for."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..._cached import cached_property
from .categories import Vocabulary
from .cells import Cells, matches
from .counts import are_small_counts
from .frames import Table, is_frame
from .numbers import Hints, NumberFormat, are_booleans, are_codes
from .sheet import Sheet

# Whole numbers are classes if there are no more of them than the first, with the second's rows for each on average.
_FEW_CLASSES, _ROWS_PER_CLASS = 10, 5
_MANY_ROWS = 10  # fewer may all have new labels by chance
_MANY_CLASSES, _LEAST_ROWS_PER_CLASS = 100, 5  # More classes than the first need the second's rows each, on average.


@dataclass(frozen=True)
class Target:
    name: str | None
    cells: Cells
    labels: Any  # y's own values, which `[i]` gives. None for a file, whose labels are text.
    hints: Hints = field(default_factory=Hints)
    numbers: np.ndarray | None = None  # for regression, once they are read

    @classmethod
    def of(cls, y: Any) -> Target:
        """y is a list, an array, a series, or a frame or `Sheet` of one column."""
        name = getattr(y, "name", None)
        if isinstance(y, Sheet) or is_frame(y):
            table = Table.of(y)
            if len(table.names) != 1:
                raise ValueError(f"y must have one column, got {len(table.names)}")
            name, y = table.names[0] if table.has_names else None, table.column(table.keys[0])
            if table.sheet:
                return cls(name, table.cells(0), None, table.hints_for(table.cells(0)))
        elif not any(hasattr(y, sign) for sign in ("iloc", "to_arrow", "to_pylist")):
            y = _as_vector(y)
        name = name if isinstance(name, str) and name else None
        return cls(name, Cells.of(f"the target {name!r}" if name else "y", y), getattr(y, "iloc", y))

    def take(self, rows: np.ndarray) -> Target:
        """The target of these rows, whose positions must rise, to compare with a table's columns."""
        if len(rows) == len(self.cells):
            return self
        return replace(self, cells=self.cells.take(rows), numbers=None if self.numbers is None else self.numbers[rows])

    @cached_property
    def span(self) -> float:
        """The largest of `numbers` less the smallest."""
        return 0.0 if self.numbers is None else float(np.ptp(self.numbers))

    def read_numbers(self, number_format: NumberFormat, rows: np.ndarray | None = None) -> np.ndarray:
        """Each row's number. If only some `rows` count, the others may hold anything, and give 0."""
        rows = np.arange(len(self.cells)) if rows is None else rows
        cells, numbers = self.take(rows).cells, np.zeros(len(self.cells))
        numbers[rows], strays = number_format.read(cells, self.hints)
        advice = ", or give --task classification" * (self.labels is None)
        cells.reject(strays, f"which is not {number_format.expected}", f"Correct the cell{advice}")
        cells.reject(np.isnan(numbers[rows]), "but every row needs a number", "Leave out the rows that have none")
        return numbers

    def learn_classes(self) -> tuple[np.ndarray, np.ndarray]:
        """The classes in order, and each row's position among them."""
        self._require_labels()
        words, codes = self.cells.distinct
        found = _written_labels(words.to_pylist()) if self.labels is None else self._own_labels()
        classes, positions = np.unique(found, return_inverse=True)
        if len(classes) > max(_MANY_CLASSES, len(codes) / _LEAST_ROWS_PER_CLASS):
            raise ValueError(
                f"{self.cells.title} has {len(classes):,} classes in {len(codes):,} rows, but more than "
                f"{_MANY_CLASSES} classes need {_LEAST_ROWS_PER_CLASS} rows each on average. "
                "Merge the rare classes, or use a regression if they are amounts."
            )
        return classes, positions[codes]

    def find_classes(self, classes: np.ndarray) -> np.ndarray:
        """Each row's position among the classes, which match as categories do, or −1 for another label."""
        self._require_labels()
        known = Cells.of("", classes).text().to_pylist()
        found = Vocabulary(known).read(self.cells)
        are_new = found == len(known)
        if are_new.all() and (self.labels is None or len(found) >= _MANY_ROWS):
            raise ValueError(f"{self.cells.locate(0)}, and none of the model's classes, which are {known!r:.200}")
        return np.where(are_new, -1, found)

    def _require_labels(self) -> None:
        cells = self.cells
        if self.labels is None:
            are_unusable = _are_unanswered(cells)
        else:
            are_unusable = matches(cells.text(), "") if cells.is_text else cells.gaps | np.isinf(cells.values)
        cells.reject(are_unusable, "but every row needs a class", "Leave out the rows that have none")

    def _own_labels(self) -> np.ndarray:
        """The value that each different cell has in y."""
        cells = self.cells
        are_text = np.isnan(cells.real) if cells.real is not None else np.full(len(cells), cells.is_text)
        if are_text.any():
            cells.reject(~are_text, "but other classes are text", "Give all classes one type")
        firsts = np.unique(cells.distinct[1], return_index=True)[1]
        values = [self.labels[i] for i in firsts.tolist()] if cells.is_text else list(cells.values[firsts])
        values = [value.as_py() if hasattr(value, "as_py") else value for value in values]
        if all(isinstance(value, str) for value in values):
            return np.array(values, self.labels.dtype if isinstance(self.labels, np.ndarray) else object)
        found = np.array(values)
        if found.dtype.kind not in "biuf":
            raise ValueError(f"Unknown label type: {cells.locate(0)}, but classes must be text, integers or booleans")
        if found.dtype.kind == "f":
            check_classification_targets(found[cells.distinct[1]])
        return found


def answered(y: Sheet) -> np.ndarray:
    """Which rows of a file have a target."""
    return ~_are_unanswered(Target.of(y).cells)


def choose_task(y: Sheet) -> tuple[str, str]:
    """Whether a file's target calls for "regression" or "classification", and the reason."""
    target = Target.of(y)
    cells = target.cells.take(~_are_unanswered(target.cells))
    words = cells.distinct[0]
    count = len(words) if len(words) > 10 * _FEW_CLASSES else len(set(_written_labels(words.to_pylist())))
    has_many = count > max(_FEW_CLASSES, len(cells) / 2)
    if not _are_mostly_numbers(cells) or are_booleans(cells) or (are_codes(cells) and not has_many):
        if has_many:
            raise ValueError(
                f"{cells.locate(0)}, and {count:,} different values in {len(cells):,} rows that are not numbers. "
                "If they are classes, give --task classification."
            )
        return "classification", f"which has {count:,} classes"
    are_few = count <= min(_FEW_CLASSES, len(cells) / _ROWS_PER_CLASS)
    are_few_and_whole = are_few and matches(words, r"\s*[-+]?\d+([.,]00?)?\s*").all()
    if are_few_and_whole and are_small_counts(NumberFormat.learn(cells).read(cells, target.hints)[0]):
        return "regression", "which looks like counts: from 0, and ever rarer (or give --task classification)"
    if count == 2 or are_few_and_whole:
        return "classification", f"which has only {count} different numbers (or give --task regression)"
    if are_few and not NumberFormat.learn(cells).fits(cells).all():
        return "classification", f"which has {count:,} classes"
    return "regression", f"which has {count:,} different numbers (or give --task classification)"


def _are_mostly_numbers(cells: Cells) -> bool:
    return bool(2 * NumberFormat.learn(cells).fits(cells).sum() >= np.count_nonzero(~cells.gaps) > 0)


def _are_unanswered(cells: Cells) -> np.ndarray:
    """Among words only an empty cell is, since "NA" and "none" may be classes."""
    if not cells.gaps.any() or not cells.is_text or are_booleans(cells) or _are_mostly_numbers(cells):
        return cells.gaps
    return matches(cells.text(), r"[\s\p{Z}]*")


def _written_labels(words: list[str]) -> np.ndarray:
    """The label that each of a file's words stands for: 1.0 and 1 are one, as are TRUE and true."""
    plain = [re.sub(r"^(-?[0-9]+)[.,]00?$", r"\1", word.strip()) for word in words]
    if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", word) for word in plain):
        return np.array(plain).astype(np.int64)
    keys, first = [word.lower() if word.lower() in ("true", "false") else word for word in plain], dict[str, str]()
    return np.array([first.setdefault(key, word.strip()) for key, word in zip(keys, words, strict=True)], object)


def _as_vector(y: Any) -> np.ndarray:
    if np.ma.is_masked(y):
        y = np.array(y.tolist(), object)  # None where it is masked
    vector = column_or_1d(np.asarray(y), warn=True)
    is_list_of_text = vector.dtype.kind == "U" and isinstance(y, list | tuple)
    return np.array(y, object).ravel() if is_list_of_text else vector  # NumPy would make a word of NaN
