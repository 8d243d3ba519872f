"""Deciding from a training column's cells what kind of column it is."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .categories import Vocabulary, count_spellings
from .cells import LARGEST_EXACT, Cells, matches
from .columns import Column
from .dates import DateFormat, are_dates
from .frames import count_with_digits
from .numbers import Hints, NumberFormat, are_booleans, are_codes

_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row|unnamed: 0|)|.*[a-z]I[dD]")
_SERIAL = (
    r"\pL*\p{Lu}[\pL\d./#_ -]*\d[\pL\d./#_-]*|\pL+[-_]?\d+|\d+[-/]?[A-JL]|\d+[-/\p{Lu}][\p{Lu}\d/-]*\d"  # A/5 21, 12B
)
_LABELS = r"(\p{Lu}|\d+)( (\p{Lu}|\d+))*"  # C, C D, 13 15
_ROWS_PER_LABEL = 5
_AMOUNT = r"[-+<>~(]*(\p{Sc} ?\d[\d.,]* ?\pL{0,3}|\d[\d.,]*( ?\p{Sc}| \pL{1,4}[23²³]?|[kKM%]|\p{Ll}{2})|[\d.,]+)\)?"
_NEARLY_ALL = 0.9
_FEW = 20  # different values
_MOST_WORDS = 10  # that recur among numbers or dates
_ADVICE = "Correct or empty the cell. If the column holds categories, give it a categorical type or use --categories"


def learn_column(
    name: str, cells: Cells, hints: Hints, most_categories: int, least_rows: int, kind: str | None = None
) -> Column:
    """A column that is read as numbers may still turn out to be of no use: `kind_of_numbers` tells.

    `kind` is the user's "number", "category" or format of dates. `Column.read` refuses a cell that is not of it.
    """
    if kind == "number":
        return Column(name, "number", NumberFormat.learn(cells, hints))
    if kind == "category":
        return Column(name, kind, vocabulary=Vocabulary.learn(count_spellings(cells), most_categories, least_rows))
    if kind:
        return Column(name, "date", replace(DateFormat.learn(cells), pattern=kind))
    column = None if cells.is_categorical else _as_quantities(name, cells, hints)
    if column and not (column.kind == "number" and _are_names_for_things(cells)):
        return column
    counts = count_spellings(cells)
    if len(counts) == 1:
        return Column(name, "empty" if "" in counts else "constant")
    if len(counts) > _NEARLY_ALL * len(cells):
        return Column(name, "identifier")
    return Column(name, "category", vocabulary=Vocabulary.learn(counts, most_categories, least_rows))


def kind_of_numbers(column: Column, numbers: np.ndarray) -> str:
    """The column's own kind, or the reason to leave it out."""
    are_missing = np.isnan(numbers)
    if are_missing.all():
        return "empty"
    if (numbers == numbers[0]).all():
        return "constant"
    # Whole numbers that all differ may as well be years or prices, so the name has to agree. `leaks` finds the rest.
    may_identify = column.kind == "number" and _IDENTIFIER_NAME.fullmatch(column.name) and not are_missing.any()
    is_identifier = may_identify and not (numbers % 1).any() and len(np.unique(numbers)) == len(numbers)
    return "identifier" if is_identifier else column.kind


def _are_names_for_things(cells: Cells) -> bool:
    """Whether numbers like 007 are codes. If hardly any recurs, they are amounts, unless float64 would merge them."""
    if not are_codes(cells):
        return False
    words = cells.distinct[0]
    if len(words) <= _NEARLY_ALL * len(cells):
        return True
    numbers = words.filter(pa.array(matches(words, r"-?\d+"))).cast("float64").to_numpy()
    long = numbers[np.abs(numbers) >= LARGEST_EXACT]
    return len(np.unique(long)) < _NEARLY_ALL * len(long)


def _as_quantities(name: str, cells: Cells, hints: Hints) -> Column | None:
    """The column as booleans, dates or numbers, or None if it holds categories."""
    if are_booleans(cells):
        return Column(name, "boolean")
    filled = np.count_nonzero(~cells.gaps)
    if filled and not (count_with_digits(cells.sample) or count_with_digits(cells)):
        return None
    fits = are_dates(cells)
    if 2 * fits.sum() <= filled:
        number_format = NumberFormat.learn(cells, hints)
        if (are_numbers := number_format.fits(cells)).sum() >= fits.sum():
            may_be_text = number_format.unit and are_numbers.sum() < filled
            if may_be_text and _number_the_rows(number_format, cells.take(are_numbers), len(cells), hints):
                return None
            return _with_words(Column(name, "number", number_format), cells, are_numbers)
    return _with_words(Column(name, "date", DateFormat.learn(cells)), cells, fits)


def _number_the_rows(number_format: NumberFormat, cells: Cells, rows: int, hints: Hints) -> bool:
    """Whether cells like "1 note" and "2 note" count the rows, and so are text and not amounts."""
    if len(cells) <= max(_FEW, _NEARLY_ALL * rows) or len(cells.distinct[0]) < len(cells):
        return False
    numbers = number_format.read(cells, hints)[0]
    return bool(numbers[0] in (0, 1) and numbers[-1] <= rows and np.isin(np.diff(numbers), (1, 2)).all())


def _with_words(column: Column, cells: Cells, fits: np.ndarray) -> Column | None:
    """Settle what the cells that do not fit are: recurring words, mistakes, or a sign that all are categories."""
    are_others = ~(fits | cells.gaps)
    if not are_others.any():
        return column
    assert column.format is not None
    others, own = cells.take(are_others), cells.take(fits)
    counts, variety = count_spellings(others), len(own.distinct[0])
    words = Vocabulary.learn(counts, _MOST_WORDS, least_rows=2)
    are_strays = np.zeros(len(cells), bool)
    are_strays[are_others] = words.read(others) == len(words.categories)
    are_most = len(own) > len(others)
    if _are_serials(own, counts):
        return None
    if are_most or variety > max(_FEW, len(counts)):
        if not are_strays.any():
            return replace(column, vocabulary=words) if variety > len(words.categories) else None
        if variety > _FEW or len(own) >= _NEARLY_ALL * (len(own) + are_strays.sum()):
            cells.reject(are_strays, f"which is not {column.format.expected}", _ADVICE)
    # Amounts in several units, as categories, would be left out as identifiers or learned badly.
    are_amounts = matches(others.present, _AMOUNT) if others.is_text else np.zeros(len(others), bool)
    if variety > 1 and variety + len(counts) > max(_FEW, len(cells) / 4) and are_amounts.mean() > _NEARLY_ALL:
        cells.reject(are_others, f"which is not {column.format.expected}", _ADVICE)
    return None


def _are_serials(own: Cells, others: Counter[str]) -> bool:
    """Whether whole numbers stand among several codes with letters in them, as tickets and lifeboats do."""
    if len(others) < 3 or not own.is_text or not matches(own.present, r"\d+").all():
        return False
    codes = Cells.of("", list(others)).values
    if len(own.distinct[0]) <= len(own) / _ROWS_PER_LABEL and matches(codes, r"\p{Lu}").sum() >= 2:
        return matches(codes, f"{_SERIAL}|{_LABELS}").mean() > 0.5
    return matches(codes, _SERIAL).mean() > 0.5
