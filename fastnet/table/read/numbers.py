"""Reading cells as numbers or booleans."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .amounts import CLOCK, MARKS, Amounts
from .categories import Vocabulary
from .cells import LARGEST_EXACT, Cells, matches, seconds

_MULTIPLIER = re.compile(r"\b(k|M|MM|b|bn|mn|thousand|[mb]illion|lakh|crore|tsd|mio|mrd)(\b|eur)|^\S+ m$")
_POINT_CURRENCIES = ("$", "£", "¥", "₹")
_SPANS = {CLOCK: 1, "day": 86_400}  # seconds in each. pandas writes durations either way, as their values allow.
_SHORT_CLOCK = r"\d+:\d\d"
_MANY_GROUPED = 10  # cells, among which typed fractions would not all have three decimals
_BOOLEANS = Vocabulary(["0", "1"])  # which false and true match


class Hints(NamedTuple):
    """What is known of the decimal mark from outside a column. Each is "point" or "comma"."""

    given: str | None = None  # by the user
    shown: str | None = None  # by the table's columns
    usual: str = "point"  # in such a file

    @property
    def agreed(self) -> str | None:
        """The mark that the columns show, unless it is a point between semicolons, as coordinates have anywhere."""
        return None if (self.shown, self.usual) == ("point", "comma") else self.shown


@dataclass(frozen=True)
class NumberFormat:
    """How a column's numbers were written in training."""

    # "point" or "comma". It is "usual" if training had fractions that were not text, so that a file's usual mark
    # is to be expected, and None if nothing in training showed a mark.
    decimal: str | None = "usual"
    unit: str = ""
    is_grouped: bool = False  # whether a point or a comma stood between thousands
    largest: float = 0.0  # of the percentages, or of the durations that are not like 50:18
    has_seconds: bool = True  # False if every duration was like 50:18

    @classmethod
    def learn(cls, cells: Cells, hints: Hints = Hints()) -> NumberFormat:  # noqa: B008
        """The format of most cells. Whatever is doubtful is left for `read` to refuse."""
        real = cells.real if cells.is_text else _real_numbers(cells)
        unshown = "usual" if real is not None and (np.abs(np.modf(real)[0]) > 0).any() else None
        if not cells.is_text:
            unit = CLOCK * (cells.values.dtype.kind == "m")
            largest = _largest(seconds(cells.values)) if unit else 0.0
            return cls(hints.given or hints.agreed or unshown, unit, largest=largest)
        numbers, mark = cells.parsed(_read_plain)
        if numbers is not None:
            return cls(hints.given or mark or hints.agreed)
        amounts = cells.parsed(Amounts)
        unit = amounts.usual_unit()
        own = amounts.have_unit(unit, "")
        if unit == CLOCK:
            are_full = amounts.have_unit(CLOCK) & ~matches(cells.present, _SHORT_CLOCK)
            largest = _largest(amounts.numbers["point"][are_full])
            return cls(None, unit, largest=largest, has_seconds=largest > 0)
        decimal = hints.given or amounts.shown(own) or _presumed_mark(amounts, own, unit, hints) or unshown
        mark = "comma" if decimal == "comma" else "point"
        largest = _largest(amounts.numbers[mark][own]) if unit == "%" else 0.0
        return cls(decimal, unit, bool((amounts.grouped(mark) & own).any()), largest)

    @property
    def expected(self) -> str:
        """What a cell should be, for a message."""
        return f"a number in {self.unit!r}" if self.unit else "a number"

    @property
    def _takes_bare(self) -> bool:
        """Whether a number without the unit is in that unit. Beside 12k or 9:30, there is no telling what 900 is."""
        return not self.unit or not (self.unit == CLOCK or _MULTIPLIER.search(self.unit))

    def fits(self, cells: Cells) -> np.ndarray:
        """Which cells are numbers, either bare or in this unit."""
        if not cells.is_text:
            return ~np.isnan(_real_numbers(cells))
        if cells.plain is not None and self._takes_bare:
            return ~cells.gaps
        units = _SPANS if self.unit in _SPANS else [self.unit]
        fits = cells.parsed(Amounts).have_unit(*units, *[""] * self._takes_bare)
        return fits if cells.real is None else fits | ~np.isnan(cells.real)

    def read(self, cells: Cells, hints: Hints = Hints()) -> tuple[np.ndarray, np.ndarray]:  # noqa: B008
        """The cells as float64, with NaN where there is no number, and which of those cells are not missing either."""
        numbers = self._read_text(cells, hints) if cells.is_text else _real_numbers(cells)
        cells.reject(np.isinf(numbers), "but numbers must be finite or missing", "Correct or empty the cell")
        if self.unit in _SPANS:
            for unit, length in _SPANS.items():
                numbers = np.where(_have_unit(cells, unit), numbers * length / _SPANS[self.unit], numbers)
        elif self.unit and not cells.is_text:
            cells.refuse(~cells.gaps & (_have_unit(cells, CLOCK) | (not self._takes_bare)), self.expected)
        if self.unit == CLOCK:
            self._refuse_doubtful_clocks(cells, numbers)
        if self.unit == "%":
            are_bare = (np.abs(numbers) > 0) & ~_have_unit(cells, "%")
            if 100 * np.abs(numbers[are_bare]).max(initial=0) <= 2 * self.largest:
                cells.reject(are_bare, "which may be a percentage or a fraction", "Write it with %, as in training")
        return numbers, np.isnan(numbers) & ~cells.gaps

    def _refuse_doubtful_clocks(self, cells: Cells, numbers: np.ndarray) -> None:
        """A cell like 50:18 is read as hours and minutes, but beside 1:13:33 it may well be minutes and seconds."""
        remedy = "Write every duration as h:mm:ss, in training too"
        if not self.has_seconds:
            cells.reject(numbers % 60 > 0, "which has seconds, though training had hours and minutes", remedy)
        elif self.largest and cells.is_text:
            are_doubtful = matches(cells.present, _SHORT_CLOCK) & (numbers > 2 * self.largest)
            cells.reject(are_doubtful, "which may start with hours or with minutes", remedy)

    def _read_text(self, cells: Cells, hints: Hints) -> np.ndarray:
        numbers, mark = cells.parsed(_read_plain)
        is_other_mark = {mark, hints.given or self.decimal} == MARKS.keys()
        if numbers is not None and self._takes_bare and not is_other_mark:
            return np.array(numbers)
        amounts, own = cells.parsed(Amounts), self.fits(cells)
        if mark := self._mark(amounts, own, hints):
            are_contrary = amounts.need["comma" if mark == "point" else "point"] & own
            cells.refuse(are_contrary, f"a number with a decimal {mark}")
        else:
            fault = "whose mark may be for decimals or for thousands"
            remedy = "Give --decimal point or --decimal comma, or convert the column to numbers"
            cells.reject(amounts.are_doubtful & own, fault, remedy)
        return np.where(own, amounts.numbers[mark or "point"], np.nan)

    def _mark(self, amounts: Amounts, own: np.ndarray, hints: Hints) -> str | None:
        """The decimal mark of these cells, or None if it is not known."""
        shown = amounts.shown(own)
        if hints.given or self.decimal not in MARKS:
            may_presume = self.decimal or hints.shown
            return hints.given or shown or (may_presume and _presumed_mark(amounts, own, self.unit, hints))
        if shown:  # but one slip must not change how all the other cells are read
            return shown if (amounts.need[shown] & own).sum() >= (amounts.are_doubtful & own).sum() else self.decimal
        is_newly_grouped = not self.is_grouped and (amounts.grouped(str(self.decimal)) & own).any()
        suggested = hints.shown or (hints.usual if is_newly_grouped else self.decimal)
        return self.decimal if self.decimal in (suggested, _presumed_mark(amounts, own, self.unit, hints)) else None


def shown_decimal(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that the first rows show, if the columns of numbers agree on one."""
    shown: set[str | None] = set()
    for sample in (cells.sample for cells in columns if cells.is_text):
        numbers, mark = sample.parsed(_read_plain)
        if numbers is not None:
            shown.add(mark)
        elif ((amounts := sample.parsed(Amounts)).are_numbers | sample.gaps).all():
            shown.add(amounts.shown(amounts.are_numbers))
    shown.discard(None)
    return shown.pop() if len(shown) == 1 else None


def are_codes(cells: Cells) -> bool:
    """Whether these are whole numbers that name things: one starts with a zero, or is too long for float64."""
    if not cells.is_text:
        return cells.values.dtype.kind in "iu" and bool((np.abs(_real_numbers(cells)) >= LARGEST_EXACT).any())
    candidates = cells.present.filter(pa.array(matches(cells.present, r"0\d+|-?\d{16,}")))
    if not any(text[0] == "0" or abs(float(text)) >= LARGEST_EXACT for text in candidates.unique().to_pylist()):
        return False
    return bool(matches(cells.present, r"-?\d+")[cells.parsed(Amounts).are_numbers].all())


def are_booleans(cells: Cells) -> bool:
    """Whether there are true or false cells, and no others but missing ones."""
    if not cells.is_text:
        return cells.values.dtype == bool
    parts = (cells.sample, cells)  # the first rows settle most columns
    return all((matches(part.present, "(?i)true|false") | part.gaps).all() for part in parts) and not cells.gaps.all()


def read_booleans(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The cells as 0, 1 or NaN, and which of them are neither booleans nor missing."""
    numbers = np.array([0, 1, np.nan])[_BOOLEANS.read(cells)]
    return numbers, np.isnan(numbers) & ~cells.gaps


def _have_unit(cells: Cells, unit: str) -> np.ndarray:
    if not cells.is_text:
        return np.full(len(cells), unit == CLOCK and cells.values.dtype.kind == "m")
    return cells.parsed(Amounts).have_unit(unit)


def _read_plain(cells: Cells) -> tuple[np.ndarray | None, str | None]:
    """The numbers, if the text needs no more than a cast, and the decimal mark that its first rows show."""
    sample = cells.sample.present
    proofs = sample.filter(pa.array(~matches(sample, r"[-+]?[1-9]\d{0,2}[.,]\d{3}")))
    mark = next((mark for mark, (decimal, _) in MARKS.items() if _have(proofs, decimal)), None)
    if cells.real is not None or (mark != "point" and _have(cells.values, ".")):
        return None, mark
    with_points = replace(cells, values=pc.replace_substring(cells.values, ",", ".")) if mark == "comma" else cells
    return with_points.plain, mark


def _have(text: pa.Array, character: str) -> bool:
    return bool(pc.any(pc.match_substring(text, character)).as_py())


def _real_numbers(cells: Cells) -> np.ndarray:
    """Cells that are not text, as float64. A duration gives its seconds, and a date is no number."""
    kind = cells.values.dtype.kind
    if kind == "M":
        return np.full(len(cells), np.nan)
    return seconds(cells.values) if kind == "m" else cells.values.astype(np.float64)


def _largest(numbers: np.ndarray) -> float:
    """To one digit, since it is saved and must not give a cell away."""
    return float(f"{np.nanmax(np.abs(numbers), initial=0):.1g}")


def _presumed_mark(amounts: Amounts, own: np.ndarray, unit: str, hints: Hints) -> str | None:
    """The decimal mark of a column in which no cell proves one, or None if cells like 1.234 stay in doubt."""
    are_doubtful = amounts.are_doubtful & own
    if not are_doubtful.any():
        return hints.agreed
    sizes = np.fmax(*map(np.abs, amounts.numbers.values()))  # 1.234 as 1234
    doubtful, unmarked = sizes[are_doubtful], sizes[amounts.are_unmarked & own]
    if_grouped = [mark for mark in MARKS if (amounts.grouped(mark) & are_doubtful).any()]
    if unit in _POINT_CURRENCIES and if_grouped == [hints.usual] == ["point"]:  # $1,200
        return "point"
    # No program writes both 900 and 2.500 unless that mark is between thousands, whatever other columns have.
    if unmarked.any() and (doubtful % 10 == 0).any():
        is_plain = len(doubtful) >= _MANY_GROUPED and unmarked.max() < 1000
        return if_grouped[0] if len(if_grouped) == 1 and (is_plain or hints.shown in if_grouped) else None
    if hints.shown:
        return hints.agreed
    return None if hints.usual in if_grouped else hints.usual
