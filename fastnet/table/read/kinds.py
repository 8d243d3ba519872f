"""Deciding from a training column's cells what kind of column it is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .categories import Vocabulary, count_spellings
from .cells import Cells, matches
from .columns import Column, setting
from .dates import DateFormat, are_dates
from .numbers import Hints, NumberFormat, are_booleans, are_codes

_CODE = (
    r"\p{Lu}( \p{Lu})*|"  # C, C D
    r"\pL*\p{Lu}[\pL\d./#_ -]*\d[\pL\d./#_-]*|\pL+[-_]?\d+|\d+[-/]?[A-JL]|\d+[-/\p{Lu}][\p{Lu}\d/-]*\d"  # A/5 21, 12B
)
_BAND = r".*\d.{0,3}(-|–|to).{0,3}\d.*"  # 1 - 10%, $5 to $9
_STREET = "street|st|road|rd|lane|ln|avenue|ave|boulevard|blvd|drive|dr|way|court|ct|place|pl|terrace|close|crescent"
_PROSE = rf"(?is)\d+ (.+ ({_STREET})\b|rue |broadway).*|.{{120,}}"  # an address, or a long text
_AMOUNT = r"[-+<>~(]*(\p{Sc} ?\d[\d.,]* ?\pL{0,3}|\d[\d.,]*( ?\p{Sc}| \pL{1,4}[23²³]?|[kKM%]|\p{Ll}{2})|[\d.,]+)\)?"
_NEARLY_ALL = 0.9
_FEW = 20  # different values, which lose nothing as categories
_MOST_WORDS = 10  # that recur among numbers or dates


def learn_column(
    name: str, cells: Cells, hints: Hints, most_categories: int, least_rows: int, kind: str | None = None
) -> Column:
    """`kind` is the user's "number", "category" or format of dates. `Column.read` refuses a cell that is not of it."""
    if kind == "number":
        return Column(name, "boolean") if are_booleans(cells) else Column(name, kind, NumberFormat.learn(cells, hints))
    if kind not in (None, "category"):
        return Column(name, "date", DateFormat.learn(cells, pattern=kind))
    if not (kind or cells.is_categorical) and (column := _as_quantities(name, cells, hints, least_rows)):
        return column
    counts = count_spellings(cells)
    vocabulary = Vocabulary.learn(counts, most_categories, least_rows)
    if not kind and len(counts) == 1:
        return Column(name, "empty" if "" in counts else "constant")
    if not kind and not vocabulary.categories:  # every row would get the same code
        return Column(name, "identifier")
    return Column(name, "category", vocabulary=vocabulary)


def _as_quantities(name: str, cells: Cells, hints: Hints, least_rows: int) -> Column | None:
    """The column as booleans, dates or numbers, or None if it holds categories."""
    if are_booleans(cells):
        return Column(name, "boolean")
    filled = np.count_nonzero(~cells.gaps)
    fits = are_dates(cells)
    if 2 * fits.sum() <= filled:
        number_format = NumberFormat.learn(cells, hints)
        if (are_numbers := number_format.fits(cells)).sum() >= fits.sum():
            if _are_names(cells, number_format, least_rows):
                return None
            return _with_words(Column(name, "number", number_format), cells, are_numbers, least_rows)
    return _with_words(Column(name, "date", DateFormat.learn(cells)), cells, fits, least_rows)


def _are_names(cells: Cells, number_format: NumberFormat, least_rows: int) -> bool:
    """Whether cells that could be numbers are text like "12 Oak Lane", or codes like 007 that recur."""
    if number_format.unit.isalpha() and len(number_format.unit) > 3:
        return bool(matches(cells.present, _PROSE).any())
    if not are_codes(cells):
        return False
    numbers, rows = np.unique(number_format.read(cells)[0], return_counts=True)
    has_category = (rows[~np.isnan(numbers)] >= least_rows).any()  # without one, the column would be left out
    return bool(has_category) and len(numbers) <= _NEARLY_ALL * len(cells)


def _with_words(column: Column, cells: Cells, fits: np.ndarray, least_rows: int) -> Column | None:
    """Settle what the cells that do not fit are: recurring words, mistakes, or a sign that all are categories."""
    are_others = ~(fits | cells.gaps)
    if not are_others.any():
        return column
    if not fits.any():
        return None
    assert column.format is not None
    others = cells.take(are_others)
    counts = count_spellings(others)
    numbers, texts = cells.take(fits).distinct[0], others.distinct[0]
    are_few = len(numbers) + len(texts) <= _FEW
    are_bands = are_few and matches(texts, _BAND).any()
    most_slips = max(2, len(texts) / 2, len(numbers) / 10)
    are_tickets = matches(numbers, r"\s*\d+\s*").all() and matches(texts, _CODE).sum() > most_slips
    if are_bands or are_tickets:
        return None
    fault = f"which is not {column.format.expected}"
    remedy = f"Correct or empty the cell, or give {setting(column.name, 'category')}"
    if len(numbers) > len(texts) and (fits.sum() > len(others) or len(numbers) > _FEW):
        words = Vocabulary.learn(counts, _MOST_WORDS, least_rows)
        others.reject(words.read(others) == len(words.categories), fault, remedy)
        return replace(column, vocabulary=words)
    if not are_few and len(numbers) > 1 and matches(texts, _AMOUNT).mean() > _NEARLY_ALL:  # in several units
        cells.reject(are_others, fault, remedy)
    return None
