"""What each cell's text could mean as a number, before the decimal mark is known."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells, as_numpy
from .clocks import read_clocks
from .shapes import Shapes

CLOCK = "h:mm:ss"  # the unit of durations and times of day, which are read as seconds
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, then the one between thousands

_DIGITS = {
    name: re.compile(
        rf"(?:1{{1,3}}(?:[{group} ']111)+|11?(?:[{group}]11)+[{group}]111)(?:[{mark}]1*)?"
        rf"|(?:1+(?:[{mark}]1*)?|[{mark}]1+)(?:[eE][-+]?1+)?|(?i:inf|infinity)"
    )
    for name, (mark, group) in MARKS.items()
}
_SYMBOL = "$¢-¥฿₠-₿"
_CURRENCY = (
    rf"[A-Z]{{0,2}}[{_SYMBOL}]|Rs\.?|Rp\.?|kr\.?|RM|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF"
    "|RUB|TRY|BRL|MXN|ZAR|KRW|SGD|HKD|AED|SAR|ILS|IDR|MYR|THB|PHP|NGN|KES"
)
_IN_UNIT = rf"(?:[^\W\d_²³¹¼-¾⅐-⅞]|[{_SYMBOL}%‰°℃℉㎡/])"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<currency>{_CURRENCY}|) ?(?P<late_sign>[-+(]?)"
    r"(?P<digits>[.,]?1(?:[1.,' ]*1)?(?:[eE][-+]?1+|\.$|[.,](?=-))?|(?i:inf|infinity)$)"
    r"(?:(?<=[.,])--?)?(?P<close>\)|(?<=[.,]11)-|) ?"  # 12,- is whole, and a ledger's 12,50- is negative
    rf"""(?P<unit>{_IN_UNIT}(?:{_IN_UNIT}|[.· ]){{0,19}}[²³]?|["']|)(?P<late_close>\)?) ?"""
)
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_POWER = "(m|ft|in|/s){}$"  # a digit that belongs to the unit, as in m2
_CLOCK = re.compile(r"(-?1+ days?,? \+?)?1{1,4}:11(:11(\.1+)?|[.,]1+)?( ?[ap]\.?m\.?)?", re.IGNORECASE)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = f"(?:{'|'.join(MONTHS)})"
_NO_UNIT = re.compile(rf"st|nd|rd|th|{MONTH}|[ap]\.?m\.?", re.IGNORECASE)


class _Form(NamedTuple):
    """What the cells of one shape mean. The default is no number."""

    span: tuple[int, int] = (0, 0)  # of the digits
    digits: str = ""  # with their marks
    sign: float = np.nan
    unit: str = ""


class Amounts:
    """A column of text as `numbers` under each decimal mark, with NaN where a cell is then no number."""

    def __init__(self, cells: Cells) -> None:
        shapes = Shapes(cells.present)
        if any(re.search(_POWER.format(1), shape) for shape in shapes.texts):
            squared = pc.replace_substring_regex(cells.present, _POWER.format(2), r"\1²")
            shapes = Shapes(pc.replace_substring_regex(squared, _POWER.format(3), r"\1³"))
        self._forms, self._by_cell = list(map(_read_shape, shapes.texts)), shapes.by_cell
        digits = shapes.cut([form.span for form in self._forms])
        numbers = np.array([self._read(digits, mark) for mark in MARKS])
        numbers *= self._by_cell([form.sign for form in self._forms])
        if (are_clocks := self._by_cell([form.unit == CLOCK for form in self._forms])).any():
            numbers[:, are_clocks] = read_clocks(cells.present.filter(pa.array(are_clocks)))
        self.are_unmarked = (numbers[0] == numbers[1]) & (cells.real is None or np.isnan(cells.real))  # as 900 is
        if cells.real is not None:
            np.copyto(numbers, cells.real, where=~np.isnan(cells.real))
        point, comma = ~np.isnan(numbers)
        self.numbers = dict(zip(MARKS, numbers, strict=True))
        self.are_numbers = point | comma
        self.are_doubtful = point & comma & (numbers[0] != numbers[1])  # as 1.234 is
        self.need = {"point": point & ~comma, "comma": comma & ~point}  # numbers under that decimal mark alone

    def usual_unit(self) -> str:
        """That of the most cells, with "" for none."""
        units, positions = np.unique(["", *(form.unit for form in self._forms)], return_inverse=True)
        return str(units[np.bincount(self._by_cell(positions[1:]), self.are_numbers).argmax()])

    def have_unit(self, *units: str) -> np.ndarray:
        return self.are_numbers & self._by_cell([form.unit in units for form in self._forms])

    def grouped(self, mark: str) -> np.ndarray:
        """Which cells have the other mark between thousands, if this is the decimal one."""
        have_other = self._by_cell([MARKS[mark][1] in form.digits for form in self._forms])
        return have_other & (self.need[mark] | self.are_doubtful)

    def shown(self, chosen: np.ndarray) -> str | None:
        """The decimal mark that most of the chosen cells need."""
        points, commas = (np.count_nonzero(self.need[mark] & chosen) for mark in MARKS)
        return None if not points + commas else "point" if points >= commas else "comma"

    def _read(self, digits: pa.Array, mark: str) -> np.ndarray:
        """Each cell's number without its sign, or NaN if its digits do not go with this decimal mark."""
        decimal, group = MARKS[mark]
        are_valid = self._by_cell([bool(_DIGITS[mark].fullmatch(form.digits)) for form in self._forms])
        separators = [set(form.digits) & {group, " ", "'"} for form in self._forms]
        are_valid &= ~(self._by_cell(list(map(bool, separators))) & as_numpy(pc.starts_with(digits, "0")))  # as 0,123
        digits, numbers = digits.filter(pa.array(are_valid)), np.full(len(digits), np.nan)
        for separator in set().union(*separators):
            digits = pc.replace_substring(digits, separator, "")
        numbers[are_valid] = (digits if decimal == "." else pc.replace_substring(digits, decimal, ".")).cast("float64")
        return numbers


@lru_cache(4096)
def _read_shape(shape: str) -> _Form:
    if not (found := _AMOUNT.fullmatch(shape)) or _NO_UNIT.fullmatch(found["unit"]):
        return _Form(unit=CLOCK if _CLOCK.fullmatch(shape) else "")
    sign = _SIGNS.get("".join(found.group("sign", "late_sign", "close", "late_close")), np.nan)
    unit = f"{_unit_name(found['currency'])} {_unit_name(found['unit'])}".strip()
    return _Form(found.span("digits"), found["digits"], sign, unit)


def _unit_name(unit: str) -> str:
    """One spelling for "Sq. Ft." and "sq ft", or "year" and "years". Mega stays apart from milli."""
    unit = unit.replace(".", "").replace(" ", "")
    if len(unit) > 2:
        return unit[0] + unit[1:].lower() if unit[0] == "M" and unit[1].isupper() else unit.lower().removesuffix("s")
    return unit if unit.startswith("M") else unit.lower()
