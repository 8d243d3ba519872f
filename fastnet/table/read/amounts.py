"""What each cell's text could mean as a number, before the decimal mark is known."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .cells import Cells, as_numpy
from .clocks import read_clocks
from .shapes import DROP, Shapes

CLOCK = "h:mm:ss"  # the unit of durations and times of day, which are read as seconds
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, then the one between thousands

_DIGITS = {
    name: re.compile(
        rf"(?:1{{1,3}}(?:[{group} ']111)+|11?(?:[{group}]11)+[{group}]111)(?:[{mark}]1*)?"
        rf"|(?:\d+(?:[{mark}]1*)?|[{mark}]\d+)(?:[eE][-+]?1+)?"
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
    r"(?P<digits>[.,]?[01](?:[1.,' ]*1)?(?:[eE][-+]?1+|\.$)?|(?i:inf|infinity)$)"
    r"(?P<no_cents>[.,]--?)?(?P<close>\)|(?<=[.,]11)-|) ?"  # 12,- is whole, and a ledger's 12,50- is negative
    rf"""(?P<unit>{_IN_UNIT}(?:{_IN_UNIT}|[.· ]){{0,19}}[²³]?|["']|)(?P<late_close>\)?) ?"""
)
_CLOCK = re.compile(r"(-?[01]1* days?,? \+?)?[01]1{0,3}:11(:11(\.1+)?|[.,]1+)?( ?[ap]\.?m\.?)?", re.IGNORECASE)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = f"(?:{'|'.join(MONTHS)})"
_NO_UNIT = re.compile(rf"st|nd|rd|th|{MONTH}|[ap]\.?m\.?", re.IGNORECASE)


class _Form(NamedTuple):
    """What the cells of one shape mean. The default is no number."""

    template: str = ""  # which cuts out a plain number
    point: float = 0  # its factor under a decimal point, or 0 if the cell is then no number
    comma: float = 0  # its factor under a decimal comma
    unit: str = ""
    digits: str = ""  # with the marks among them
    least: float = 0  # a plain number below this started with a zero


class Amounts:
    """A column's cells of text, sorted into forms. Its masks and counts are of the forms."""

    def __init__(self, cells: Cells) -> None:
        shapes = Shapes(cells.present)
        forms = list(map(_read_shape, shapes.texts))
        # Of each cell, without its sign.
        self.sizes = np.array(as_numpy(shapes.cut([form.template for form in forms]).cast("float64")))
        have_zero = self.sizes < np.array([form.least for form in forms])[shapes.codes]
        self.codes = shapes.codes + len(forms) * have_zero  # each cell's form
        # The forms again, with a zero in front, and then one for what is no number.
        forms += [*(_read_shape(shape.replace("1", "0", 1)) for shape in shapes.texts), _Form()]
        self._forms = forms
        self.units = np.array([form.unit for form in forms])
        self.factors = {mark: np.array([getattr(form, mark) for form in forms], np.float64) for mark in MARKS}
        if CLOCK in self.units:
            clocks = np.flatnonzero((self.units == CLOCK)[self.codes])
            self.sizes[clocks] = read_clocks(cells.present.take(clocks))
            self.codes[np.isnan(self.sizes)] = len(forms) - 1
        self.unit_codes = self.codes  # where a cell that was a number already still has its text's form
        if cells.real is not None:
            self.codes = np.where(np.isnan(cells.real), self.codes, len(forms) - 1)
        self.counts = np.bincount(self.codes, minlength=len(forms))
        point, comma = (np.abs(self.factors[mark]) * (self.counts > 0) for mark in MARKS)
        self.are_numbers = (self.factors["point"] != 0) | (self.factors["comma"] != 0)
        self.are_unmarked = (point == comma) & (point > 0)
        self.are_doubtful = (point != comma) & (point * comma > 0)  # as 1.234 is
        # Numbers under that decimal mark alone.
        self.need = {"point": (point > 0) & (comma == 0), "comma": (comma > 0) & (point == 0)}

    def usual_unit(self) -> str:
        """That of the most cells, with "" for none."""
        counts = np.bincount(self.unit_codes, minlength=len(self.units)) * self.are_numbers
        units, positions = np.unique(self.units, return_inverse=True)
        return str(units[np.bincount(positions, counts).argmax()])

    def have_unit(self, *units: str) -> np.ndarray:
        return self.are_numbers & np.array([unit in units for unit in self.units.tolist()])

    def grouped(self, mark: str) -> np.ndarray:
        """Which forms have the other mark between thousands, if this is the decimal one."""
        return (self.counts * self.factors[mark] != 0) & [MARKS[mark][1] in form.digits for form in self._forms]

    def shown(self, chosen: np.ndarray) -> str | None:
        """The decimal mark that most cells of the chosen forms need."""
        points, commas = (self.counts[self.need[mark] & chosen].sum() for mark in MARKS)
        return None if not points + commas else "point" if points >= commas else "comma"

    def under(self, mark: str, chosen: np.ndarray) -> np.ndarray:
        """Each cell's number under a decimal mark, or NaN if it has none or its form is not chosen."""
        factors = np.where(chosen & (self.factors[mark] != 0), self.factors[mark], np.nan)
        numbers = self.sizes * factors[self.codes]
        if (are_thousands := np.abs(factors) == 1000).any():
            np.rint(numbers, out=numbers, where=are_thousands[self.codes])
        return numbers


@lru_cache(4096)
def _read_shape(shape: str) -> _Form:
    if _CLOCK.fullmatch(shape):
        return _Form("", 1, 1, CLOCK)
    if not (found := _AMOUNT.fullmatch(shape)) or _NO_UNIT.fullmatch(found["unit"]):
        return _Form()
    sign = {"": 1, "+": 1, "-": -1, "()": -1}.get("".join(found.group("sign", "late_sign", "close", "late_close")), 0)
    digits, skipped = found["digits"], DROP * found.start("digits")
    if digits.isalpha():
        return _Form(skipped + "inf", sign, sign)
    plain = {
        name: digits.translate(str.maketrans(f"{mark}{group} '", "." + 3 * DROP))
        for name, (mark, group) in MARKS.items()
        if _DIGITS[name].fullmatch(digits + (found["no_cents"] or "").rstrip("-"))
    }
    if not plain:
        return _Form()
    template = max(plain.values(), key=lambda each: "." in each)  # 1.234 is cut out with its point
    point, comma = (sign * (name in plain) * (1 if plain.get(name) == template else 1000) for name in MARKS)
    unit = f"{_unit_name(found['currency'])} {_unit_name(found['unit'])}".strip()
    whole_digits = template.partition(".")[0].count("1") * ("e" not in template.lower())
    return _Form(skipped + template, point, comma, unit, digits, 10.0 ** (whole_digits - 1) if whole_digits else 0)


def _unit_name(unit: str) -> str:
    """One spelling for "Sq. Ft." and "sq ft", or "year" and "years". Mega stays apart from milli."""
    unit = unit.replace(".", "").replace(" ", "")
    if len(unit) > 2:
        return unit[0] + unit[1:].lower() if unit[0] == "M" and unit[1].isupper() else unit.lower().removesuffix("s")
    return unit if unit.startswith("M") else unit.lower()
