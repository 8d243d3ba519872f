"""What a model knows of one column, and how it turns that column's cells into numbers and category codes."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from .categories import Vocabulary, meaning
from .cells import BLANKS, LARGEST_EXACT, Cells
from .dates import DateFormat
from .numbers import Hints, NumberFormat, read_booleans

USED = ("number", "boolean", "date", "category")
LEFT_OUT = ("constant", "dropped", "empty", "identifier", "target")

_FORMATS: dict[str, Any] = {"number": NumberFormat, "date": DateFormat}
_EQUAL_TYPES = {"f": ("float32", "float64"), "M": ("datetime64[D]",)}
_MANY_ROWS = 10  # from here on, a column in which every category is new is taken for the wrong column
_OFTEN_NEW = 0.2  # where this share of the training cells was rare, new categories are no surprise
_UNLIKELY = 1e-4  # a chance below which it is no accident that every category is new


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # one of USED or LEFT_OUT
    format: NumberFormat | DateFormat | None = None
    vocabulary: Vocabulary | None = None  # its categories, or the words that recur among its numbers or dates
    has_gaps: bool = True  # unless training is known to have had none

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Column:
        """Rebuild a column from what `dataclasses.asdict` gave."""
        kind, vocabulary = saved["kind"], saved.get("vocabulary")
        if kind not in USED + LEFT_OUT or (kind == "category" and not vocabulary):
            raise ValueError(f"column {saved['name']!r} cannot be of the kind {kind!r}")
        own_format = _FORMATS[kind](**saved.get("format", {})) if kind in _FORMATS else None
        words = Vocabulary(**vocabulary) if vocabulary else None
        return cls(saved["name"], kind, own_format, words, bool(saved.get("has_gaps", True)))

    def read(self, cells: Cells, hints: Hints) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Each cell's number, or NaN, and its code in the vocabulary. Either is None if the column has none."""
        if self.kind == "category":
            return None, self._categories(cells)
        if self._takes_as_they_are(cells):
            return cells.values, None
        if isinstance(self.format, DateFormat):
            numbers, strays = self.format.read(cells, f"give {setting(self.name, '%d/%m/%Y')} or the like to training")
        else:
            numbers, strays = self.format.read(cells, hints) if self.format else read_booleans(cells)
        codes = None
        if self.vocabulary:
            codes = np.full(len(cells), other := len(self.vocabulary.categories), np.int32)
            codes[strays] = self.vocabulary.read(cells.take(strays))
            strays = strays & (codes == other)
        cells.refuse(strays, self.format.expected if self.format else "true or false")
        return numbers, codes

    def _takes_as_they_are(self, cells: Cells) -> bool:
        """Whether the cells are this column's numbers already, which spares time and a copy of the table."""
        kind = "" if cells.is_text else cells.values.dtype.kind
        if not isinstance(self.format, NumberFormat) or self.format.unit or self.vocabulary:
            return (self.kind, kind) == ("boolean", "b")
        return kind in ("b", "i", "u") or (kind == "f" and not np.count_nonzero(np.isinf(cells.values)))

    def _categories(self, cells: Cells) -> np.ndarray:
        assert self.vocabulary is not None
        codes = self.vocabulary.read(cells)
        if not cells.is_text and cells.values.dtype.kind == "f":
            _refuse_rounded_codes(cells, self.vocabulary)
        if np.count_nonzero(are_new := codes == len(self.vocabulary.categories)):
            codes[are_new] = _in_other_types(cells.take(are_new), self.vocabulary)
            if not (codes[are_new] < len(self.vocabulary.categories)).any():
                _refuse_if_all_are_new(cells, self.vocabulary)
        return codes


def setting(name: str, kind: str) -> str:
    """How a user names a column's kind, for a message."""
    return f"columns={ {name: kind} } or --column {shlex.quote(f'{name}={kind}')}"


def _in_other_types(cells: Cells, vocabulary: Vocabulary) -> np.ndarray:
    """The codes of floats in another precision, and of midnights as days, which have another text but are equal."""
    codes = np.full(len(cells), len(vocabulary.categories))
    values = cells.values if cells.real is None else cells.real
    for dtype in _EQUAL_TYPES.get(values.dtype.kind, ()) if isinstance(values, np.ndarray) else ():
        with np.errstate(over="ignore"):
            cast = Cells(cells.title, values.astype(dtype), cells.rows)
        codes = np.where(cast.values == values, np.minimum(codes, vocabulary.read(cast)), codes)
    return codes


def _refuse_rounded_codes(cells: Cells, vocabulary: Vocabulary) -> None:
    """A reader that meets a gap turns long whole numbers into floats, which lose their last digits."""
    if (np.abs(cells.values) >= LARGEST_EXACT).any():
        rounded = [float(text) for text in vocabulary.categories if text.isdecimal() and float(text) != meaning(text)]
        cells.reject(np.isin(cells.values, rounded), "a float that has lost a code's last digits", "Read it as text")


def _refuse_if_all_are_new(cells: Cells, vocabulary: Vocabulary) -> None:
    """A few new categories get an answer. A column of nothing else is another column, or is coded in another way."""
    words, positions = cells.distinct
    filled = {text: i for i, text in enumerate(words.to_pylist()) if text.strip() not in BLANKS}
    known = [text for text in vocabulary.categories if text not in BLANKS]
    if not (filled and known) or (vocabulary.codes(filled) < len(vocabulary.categories)).any():
        return
    are_new, share = np.isin(positions, list(filled.values())), vocabulary.rare_share
    are_many = are_new.sum() >= _MANY_ROWS and share < _OFTEN_NEW and share ** len(filled) < _UNLIKELY
    are_numbers_for_words = not any(map(_is_word, filled)) and all(map(_is_word, known)) and share < _OFTEN_NEW
    if are_many or are_numbers_for_words:
        examples = ", ".join(f"{text!r:.40}" for text in known[:3])
        raise ValueError(
            f"{cells.locate(int(are_new.argmax()))}, and none of the categories that training had, such as {examples}. "
            "Write them as in training, or empty the cells."
        )


def _is_word(text: str) -> bool:
    return isinstance(meaning(text), str)
