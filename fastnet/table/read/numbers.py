"""Reading cells as numbers or booleans."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import LARGEST_EXACT, Cells, as_numpy, encode, matches, seconds, try_cast

_MARKS = {"point": ".,", "comma": ",."}  # the decimal mark, then the one between thousands
_DIGITS = {
    name: rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|inf"
    for name, (mark, group) in _MARKS.items()
}
# An amount is its digits and what stands around them. Few cells differ in that, so it is read once for each form.
_AMOUNT = r"^(?P<before>\D{0,8}?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+|\.$)?)(?P<after>\D{0,20}[23]?)$"
_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|Rs\.?|kr\.?|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|BRL|MXN"
    r"|ZAR|KRW|SGD|HKD|AED|SAR|ILS|IDR|MYR|THB|PHP|NGN|KES|Rp\.?|RM"
)
_DRESS = (
    rf"^(?P<sign>[-+(]?) ?(?P<currency>{_CURRENCY})? ?(?P<late_sign>[-+(]?)#(?P<close>\)?) ?"
    r"(?P<unit>[\pL\p{Sc}%‰°/\"'][\pL\p{Sc}%°/.· ]*[23]?)?(?P<late_close>\)?)$"
)
_CLOCK = "h:mm:ss"  # the unit of durations and times of day, which are read as seconds
_ORDINALS = ("st", "nd", "rd", "th")
_MULTIPLIERS = ("k", "M", "b", "bn", "mn", "MM", "thousand", "million", "billion", "lakh", "crore")
_POINT_CURRENCIES = ("$", "£", "¥", "₹")
_BOOLEANS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0, "1,0": 1.0, "0,0": 0.0}


class Hints(NamedTuple):
    """What is known of the decimal mark from outside a column. Each is "point" or "comma"."""

    given: str | None = None  # by the user
    shown: str | None = None  # by the table's columns
    usual: str = "point"  # in such a file


class _Amounts(NamedTuple):
    """What each cell's text could mean."""

    under: dict[str, np.ndarray]  # its value under each decimal mark, or NaN
    units: list[str]  # the different ones, where "" is a bare number
    unit_codes: np.ndarray  # its position among them
    have_two_marks: np.ndarray | bool = False  # as 1,234.5 and 1,234,567 do

    def have_unit(self, *units: str) -> np.ndarray:
        """Which cells are numbers in one of these units."""
        are_numbers = ~(np.isnan(self.under["point"]) & np.isnan(self.under["comma"]))
        return are_numbers & np.array([unit in units for unit in self.units], bool)[self.unit_codes]

    def need(self, mark: str) -> np.ndarray:
        """Which cells are numbers under this mark alone."""
        return ~np.isnan(self.under[mark]) & np.isnan(self.under["comma" if mark == "point" else "point"])

    def shown(self, chosen: np.ndarray) -> str | None:
        """The mark that most of the chosen cells need."""
        points, commas = (np.count_nonzero(self.need(mark) & chosen) for mark in _MARKS)
        return None if not points + commas else "point" if points >= commas else "comma"

    def grouped(self, mark: str) -> np.ndarray:
        """Which cells have the other mark between thousands, if this is the decimal one."""
        other = self.under["comma" if mark == "point" else "point"]
        return (np.abs(self.under[mark]) > np.abs(other)) | (self.have_two_marks & self.need(mark))

    def doubtful(self) -> np.ndarray:
        """Which cells are different numbers under the two marks, as 1.234 is."""
        return (self.under["point"] < self.under["comma"]) | (self.under["point"] > self.under["comma"])


@dataclass(frozen=True)
class NumberFormat:
    """How a column's numbers were written in training."""

    # "point" or "comma". It is "usual" if training had fractions that were not text, so that a file's usual mark
    # is to be expected, and None if nothing in training showed a mark.
    decimal: str | None = "usual"
    unit: str = ""
    is_grouped: bool = False  # whether a point or a comma stood between thousands
    largest: float = 0.0  # of the percentages, if that is the unit

    @classmethod
    def learn(cls, cells: Cells, hints: Hints = Hints()) -> NumberFormat:  # noqa: B008
        """The format of most cells. Whatever is doubtful is left for `read` to refuse."""
        real = cells.real if cells.is_text else _real_numbers(cells)
        unshown = "usual" if real is not None and (np.abs(np.modf(real)[0]) > 0).any() else None
        if not cells.is_text:
            return cls(hints.given or hints.shown or unshown, _CLOCK * (cells.values.dtype.kind == "m"))
        if plain := _plain_kind(cells):
            return cls(hints.given or ("point" if plain == "fractions" else hints.shown))
        amounts = _amounts(cells)
        counts = np.bincount(amounts.unit_codes[amounts.have_unit(*amounts.units) | _are_real(cells)], minlength=1)
        unit = amounts.units[counts.argmax()] if counts.any() else ""
        own = amounts.have_unit(unit, "")
        decimal = hints.given or amounts.shown(own) or hints.shown
        decimal = decimal or _presumed_mark(amounts, own, unit, hints.usual) or unshown
        mark = "comma" if decimal == "comma" else "point"
        sizes = np.abs(amounts.under[mark][own])
        largest = float(sizes[np.isfinite(sizes)].max(initial=0)) if unit == "%" else 0.0
        return cls(decimal, unit, bool((amounts.grouped(mark) & own).any()), largest)

    @property
    def expected(self) -> str:
        """What a cell should be, for a message."""
        return f"a number in {self.unit!r}" if self.unit else "a number"

    @property
    def _takes_bare(self) -> bool:
        """Whether a number without the unit is in that unit. Beside 12k or 9:30, there is no telling what 900 is."""
        return self.unit.rpartition(" ")[2] not in (*_MULTIPLIERS, _CLOCK)

    def fits(self, cells: Cells) -> np.ndarray:
        """Which cells are numbers, either bare or in this unit."""
        if not cells.is_text:
            return ~np.isnan(_real_numbers(cells))
        if cells.plain is not None and self._takes_bare:
            return ~cells.gaps
        return _amounts(cells).have_unit(self.unit, "" if self._takes_bare else self.unit) | _are_real(cells)

    def read(self, cells: Cells, hints: Hints = Hints()) -> tuple[np.ndarray, np.ndarray]:  # noqa: B008
        """The cells as float64, with NaN where there is no number, and which of those cells are not missing either."""
        numbers = self._read_text(cells, hints) if cells.is_text else _real_numbers(cells)
        cells.reject(np.isinf(numbers), "but numbers must be finite or missing", "Correct or empty the cell")
        if self.unit == "%":
            are_bare = np.abs(numbers) > 0
            are_bare &= ~_amounts(cells).have_unit("%") if cells.is_text else True
            if 100 * np.abs(numbers[are_bare]).max(initial=0) <= 2 * self.largest:
                cells.reject(are_bare, "which may be a percentage or a fraction", "Write it with %, as in training")
        return numbers, np.isnan(numbers) & ~cells.gaps

    def _read_text(self, cells: Cells, hints: Hints) -> np.ndarray:
        plain = _plain_kind(cells) if self._takes_bare else None
        if plain == "whole" or (plain and (hints.given or self.decimal) != "comma"):
            return np.array(cells.plain)
        amounts, own = _amounts(cells), self.fits(cells)
        mark = self._mark(amounts, own, hints)
        if mark is None:
            remedy = "Give --decimal point or --decimal comma, or write no mark between thousands"
            cells.reject(amounts.doubtful() & own, "whose mark may be for decimals or for thousands", remedy)
        else:
            other = "comma" if mark == "point" else "point"
            cells.refuse(amounts.need(other) & own, f"a number with a decimal {mark}")
        numbers = np.where(own, amounts.under[mark or "point"], np.nan)
        return numbers if cells.real is None else np.where(np.isnan(cells.real), numbers, cells.real)

    def _mark(self, amounts: _Amounts, own: np.ndarray, hints: Hints) -> str | None:
        """The decimal mark of these cells, or None if it is not known."""
        if hints.given:
            return hints.given
        shown = amounts.shown(own)
        if shown and self.decimal in _MARKS and shown != self.decimal:
            # One slip must not change how all the other cells are read.
            return shown if (amounts.need(shown) & own).sum() >= (amounts.doubtful() & own).sum() else self.decimal
        if shown:
            return shown
        if self.decimal in _MARKS:
            is_new = not self.is_grouped and (amounts.grouped(self.decimal) & own).any()
            return self.decimal if (hints.shown or (is_new and hints.usual) or self.decimal) == self.decimal else None
        return hints.shown or (self.decimal and _presumed_mark(amounts, own, self.unit, hints.usual))


def shown_decimal(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that the first rows show, if the columns of numbers agree on one."""
    shown = set()
    for sample in (cells.sample for cells in columns if cells.is_text):
        amounts = _amounts(sample)
        are_numbers = amounts.have_unit(*amounts.units)
        if (are_numbers | sample.gaps).all():
            shown.add(amounts.shown(are_numbers))
    shown.discard(None)
    return shown.pop() if len(shown) == 1 else None


def are_codes(cells: Cells) -> bool:
    """Whether these are whole numbers that name things: one starts with a zero, or is too long for float64."""
    if not cells.is_text:
        values = cells.values
        return (
            values.dtype.kind in "iu" and max(int(values.max(initial=0)), -int(values.min(initial=0))) > LARGEST_EXACT
        )
    if _plain_kind(cells) == "fractions":
        return False
    sizes = np.abs(_amounts(cells).under["point"] if cells.plain is None else cells.plain)
    sizes = sizes if cells.real is None else np.fmax(sizes, np.abs(cells.real))
    have_zero = as_numpy(
        pc.starts_with(
            cells.present if cells.plain is None else pc.ascii_ltrim_whitespace(cells.values), "0"
        ).fill_null(False)
    )
    if not ((have_zero & (sizes >= 1)) | (sizes > LARGEST_EXACT - 1)).any():
        return False
    return bool(matches(cells.present.filter(~np.isnan(sizes)), r"-?\d+").all())


def are_booleans(cells: Cells) -> bool:
    """Whether there are true or false cells, and no others but missing ones."""
    if not cells.is_text:
        return cells.values.dtype == bool
    parts = (cells.sample, cells)  # the first rows settle most columns
    return all((matches(part.present, "(?i)true|false") | part.gaps).all() for part in parts) and not cells.gaps.all()


def read_booleans(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The cells as 0, 1 or NaN, and which of them are neither booleans nor missing."""
    if cells.is_text:
        words, codes = encode(cells.present)
        numbers = np.array([_BOOLEANS.get(word.lower(), np.nan) for word in words.to_pylist()])[codes]
    else:
        numbers = _real_numbers(cells)
        numbers = np.where((numbers == 0) | (numbers == 1), numbers, np.nan)
    return numbers, np.isnan(numbers) & ~cells.gaps


def _are_real(cells: Cells) -> np.ndarray | bool:
    """Which cells among text were numbers already."""
    return cells.real is not None and ~np.isnan(cells.real)


def _plain_kind(cells: Cells) -> str | None:
    """For text that needs no more than a cast: "whole", or "fractions" if the first rows show a decimal point."""
    if cells.plain is None or cells.real is not None:
        return None
    if not _may_have_point(cells.values):
        return "whole"
    return "fractions" if _amounts(cells.sample).need("point").any() else None


def _may_have_point(text: pa.Array) -> bool:
    """Searches the array's bytes as one run, which is much quicker than cell by cell. A slice has its parent's."""
    return ord(".") in np.frombuffer(text.buffers()[2] or b"", np.uint8)


def _real_numbers(cells: Cells) -> np.ndarray:
    """Cells that are not text, as float64. A duration gives its seconds, and a date is no number."""
    kind = cells.values.dtype.kind
    if kind == "M":
        return np.full(len(cells), np.nan)
    return seconds(cells.values) if kind == "m" else cells.values.astype(np.float64)


def _presumed_mark(amounts: _Amounts, own: np.ndarray, unit: str, usual: str) -> str | None:
    """The mark of cells like 1.234 that nothing else explains, if it is safe to take the usual one."""
    are_doubtful = amounts.doubtful() & own
    if not are_doubtful.any():
        return None
    as_usual, as_other = (np.abs(amounts.under[mark][are_doubtful]) for mark in sorted(_MARKS, key=usual.__ne__))
    if (as_usual > as_other).any():  # they have the other mark
        return "point" if usual == "point" and unit in _POINT_CURRENCIES else None
    # Nothing writes both 900 and 2.500 unless that mark is between thousands.
    have_no_mark = own & (amounts.under["point"] == amounts.under["comma"]) & (amounts.under["point"] != 0)
    return None if have_no_mark.any() and (as_other % 10 == 0).any() else usual


_PARSED: WeakKeyDictionary[Cells, _Amounts] = WeakKeyDictionary()


def _amounts(cells: Cells) -> _Amounts:
    """The meanings of the cells that are text, worked out once for each `Cells`."""
    if cells not in _PARSED:
        amounts = _parse_bare(cells) or _parse_dressed(cells)
        if cells.real is not None:
            under = {mark: np.where(np.isnan(cells.real), values, np.nan) for mark, values in amounts.under.items()}
            amounts = amounts._replace(under=under)
        _PARSED[cells] = amounts
    return _PARSED[cells]


def _parse_bare(cells: Cells) -> _Amounts | None:
    """By a cast, for cells that are all like -1234.5 or all like -1234,5. Any others give None."""
    text, numbers, mark, other = cells.present, cells.plain, "point", "comma"
    if numbers is None and not pc.match_substring(text, ".").true_count:
        text, mark, other = pc.replace_substring(text, ",", "."), "comma", "point"
        numbers = try_cast(text, pa.float64())
    if numbers is None:
        return None
    place, length = (as_numpy(each.fill_null(-1)) for each in (pc.find_substring(text, "."), pc.binary_length(text)))
    under_other, sizes = np.where(place < 0, numbers, np.nan), np.abs(numbers)
    both = np.flatnonzero((place > 0) & (length - place == 4) & (sizes >= 1) & (sizes < 1000))
    both = both[as_numpy(pc.ascii_is_decimal(pc.utf8_slice_codeunits(text.take(both), -3)))]  # not 1.5e1
    under_other[both] = np.rint(1000 * numbers[both])
    return _Amounts({mark: numbers, other: under_other}, [""], np.zeros(len(cells), np.intp))


def _parse_dressed(cells: Cells) -> _Amounts:
    """For any text: with marks between thousands, units, brackets or words."""
    words, codes = encode(cells.present)
    if not pc.all(pc.string_is_ascii(words)).as_py():
        words = pc.replace_substring_regex(words, r"(\d)[²³]", r"\1^")  # or 10² would become 102
        words = pc.replace_substring(pc.replace_substring(pc.utf8_normalize(words, "NFKC"), "−", "-"), "’", "'")
    parts = pc.extract_regex(words, _AMOUNT)
    before, digits, after = parts.flatten()
    dresses, dress_codes = encode(pc.binary_join_element_wise(before, after, "#"))
    signs, units = _read_dresses(dresses)
    signs = np.where(matches(words, "[-+]?(?i:inf|infinity)"), 1, signs[dress_codes])
    digits, under = digits.fill_null("inf"), {}
    for name, (mark, group) in _MARKS.items():
        text = pc.if_else(matches(digits, _DIGITS[name]), digits, "nan")
        for old, new in ((group, ""), (" ", ""), ("'", ""), (mark, ".")):
            text = pc.replace_substring(text, old, new)
        under[name] = signs * as_numpy(text.cast(pa.float64()))
    names, unit_codes = np.unique([*units, _CLOCK], return_inverse=True)
    are_clocks = matches(words, r"\d{1,4}:[0-5]\d(:[0-5]\d(\.\d+)?)?")
    under["point"][are_clocks] = under["comma"][are_clocks] = _read_clocks(words.filter(are_clocks))
    unit_codes = unit_codes[np.where(are_clocks, -1, dress_codes)]
    have_two_marks = matches(digits, r".*[.,].*[.,].*")
    return _Amounts(
        {mark: under[mark][codes] for mark in under}, names.tolist(), unit_codes[codes], have_two_marks[codes]
    )


def _read_clocks(text: pa.Array) -> np.ndarray:
    """The seconds of times like 9:30 and 9:30:15."""
    fields = pc.split_pattern(pc.binary_join_element_wise(text, "0", ":"), ":")
    return sum(60 ** (2 - i) * as_numpy(pc.list_element(fields, i).cast(pa.float64())) for i in range(3))


def _read_dresses(dresses: pa.Array) -> tuple[np.ndarray, list[str]]:
    """The signs and units of amounts with # for their digits, such as -$#. The sign is NaN if it is no amount."""
    signs, units = np.full(len(dresses), np.nan), [""] * len(dresses)
    for i, parts in enumerate(pc.extract_regex(dresses, _DRESS).to_pylist()):
        if not parts:
            continue
        sign = parts["sign"] + parts["late_sign"] + parts["close"] + parts["late_close"]
        if sign in ("", "+", "-", "()") and parts["unit"] not in _ORDINALS:
            signs[i] = -1 if sign in ("-", "()") else 1
            units[i] = f"{_unit_name(parts['currency'])} {_unit_name(parts['unit'])}".strip()
    return signs, units


def _unit_name(unit: str) -> str:
    """One spelling for "Sq. Ft." and "sq ft", or "year" and "years". Mega stays apart from milli."""
    unit = unit.replace(".", "").replace(" ", "")
    if len(unit) > 2:
        return unit[0] + unit[1:].lower() if unit[0] == "M" and unit[1].isupper() else unit.lower().removesuffix("s")
    return unit if unit.startswith("M") else unit.lower()
