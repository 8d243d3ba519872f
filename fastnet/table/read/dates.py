"""Reading cells as dates, which become seconds since 1970."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .amounts import MONTH, MONTHS
from .cells import Cells, as_numpy, encode, seconds, try_cast
from .clocks import read_clocks
from .numbers import NumberFormat
from .shapes import Shapes

_DAY = 86_400
_ORDERS = ("dmy", "mdy", "ymd")
_MONTH = MONTH + r"[a-z]{0,6}\.?"
_NTH = "11?(?:st|nd|rd|th)?"
# The shapes of a day, and the order of their fields: either one, or one for each of the orders.
# Y is a year of four digits and y one of two, q is a quarter, w an ISO week and u its day.
_DAYS = {
    r"11?(?:[-/]|\. ?)11?(?:[-/]|\. ?)1111": ("dmY", "mdY", ""),
    r"11?/11?/11|11-11-11|11\.11\.11": _ORDERS,
    f"1111[-/.]11?[-/.]11?|1111年11?月11?日|1{{8}}(?=t)|1111[-/ ]{_MONTH}[-/ ]11?": ("Ymd",),
    f"1111(?:[-/m]11|年11?月|[-/ ]{_MONTH})$": ("Ym",),
    f"(?:11?[-/]|{_MONTH}[-/, ]+)1111$": ("mY",),
    "1111-w11-1|1111[- ]?w11$": ("Ywu",),
    "1111[- ]?q1$": ("Yq",),
    "q1[- ]1111$": ("qY",),
    f"{_NTH}[-/. ]*{_MONTH}[-/, ]*1111": ("dmY",),
    f"{_NTH}[-/. ]*{_MONTH}[-/, ]*11": ("dmy",),
    f"{_MONTH}[-/ ]{_NTH}[-/, ]+1111": ("mdY",),
    f"{_MONTH}[-/ ]{_NTH}[-/, ]+11": ("mdy",),
    f"{_MONTH}-11$": ("my",),
    f"{_MONTH} +11?(?= 11:11.* 1111$)": ("mdY",),  # the year follows the time, as `ctime` and `date` write it
}
_HALF = r" ?[ap]\.?m\.?"
_CLOCK = (  # It must show that it is one, since a day may be followed by some other number.
    rf"(?:(?<=t)|(?=.*:|11(?!1)|1+{_HALF}))11?(?::?11(?::?11(?:[.,]1+)?)?)?(?:{_HALF})?"
)
_ZONE = r"(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<offset>11?(?::?11)?)(?: utc| \([a-z ]+\)|\[[a-z/_]+\])?)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?(?P<day>{'|'.join(f'({shape})' for shape in _DAYS)})"
    rf"(?P<time>(?:t|(?<! 11):|,? +|,? at )(?:(?P<clock>{_CLOCK})(?: uhr)? ?(?P<zone>{_ZONE})|1.*?:.*?))?"
    rf"(?({len(_DAYS) + 1})(?P<year> 1111))",  # only after the last of the days
    re.IGNORECASE | re.ASCII,
)
_ISO = pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")
_FIELD = re.compile(rf"(?<!\d)\d{{4}}|\d\d?|{MONTH}")
_FIRST_YEAR = 1969  # of those that `strptime` takes two digits for
_MONTHLY_YEARS = range(1600, 2200)  # beyond these, something like 4711-03 is more likely a code
_SERIAL_OF_1970 = 25_569  # spreadsheets count days from 30 December 1899
_SERIALS = (10_000, 80_000)  # 1927 to 2119, which leaves out years, small counts and Unix times


class _Day(NamedTuple):
    text: str
    fields: list[str]
    formats: tuple[str, ...]  # as in `_DAYS`

    def start(self, order: str, first_year: int = _FIRST_YEAR) -> float:
        """The seconds since 1970, or NaN if it is no day. `strptime` would take the months' names from the locale."""
        fields = dict(zip(self.formats[_ORDERS.index(order) % len(self.formats)], self.fields, strict=False))
        if not fields:
            return np.nan
        part = {name: int(text) if text.isdigit() else MONTHS.index(text) + 1 for name, text in fields.items()}
        year = part["Y"] if "Y" in part else first_year + (part["y"] - first_year) % 100
        if part.keys() == {"Y", "m"} and fields["m"].isdigit() and year not in _MONTHLY_YEARS:
            return np.nan
        try:
            if "w" in part:
                day = dt.date.fromisocalendar(year, part["w"], part.get("u", 1))
            else:
                day = dt.date(year, part["m"] if "m" in part else 3 * part["q"] - 2, part.get("d", 1))
        except ValueError:
            return np.nan
        return (day - dt.date(1970, 1, 1)).total_seconds()


class _Parts:
    """A column of text, cut into its different days and each cell's time and zone."""

    def __init__(self, cells: Cells) -> None:
        shapes = Shapes(cells.present)
        found = list(map(_DATE.fullmatch, shapes.texts))

        def have(group: str) -> np.ndarray:
            return shapes.by_cell([bool(date and date[group]) for date in found])

        def cut(group: str) -> pa.Array:
            return shapes.cut([date.span(group) if date else (0, 0) for date in found])

        text = cut("day")
        if have("year").any():
            text = pc.binary_join_element_wise(text, cut("year"), pa.scalar("", text.type))
        texts, self.day_codes = encode(text)  # each cell's position among the days
        examples = np.empty(len(texts), np.intp)
        examples[self.day_codes] = shapes.by_cell(np.arange(len(found)))
        formats = [next(compress(_DAYS.values(), date.groups()[1:])) if date else ("",) for date in found]
        self.days = [
            _Day(day, _FIELD.findall(day.lower()), formats[i])
            for day, i in zip(texts.to_pylist(), examples, strict=True)
        ]
        self.unordered = [day for day in self.days if len(day.formats) > 1]
        self.are_dotted = any("." in day.text for day in self.unordered)
        self.have_time, self.have_zone = have("time"), have("zone")
        self.time, self.offset = np.zeros((2, len(cells)))  # seconds, or NaN if unreadable. The offset is east of UTC.
        if self.have_time.any():
            self.time[self.have_time] = read_clocks(cut("clock"))[self.have_time]
        if (have_offset := have("offset")).any():
            signs = shapes.by_cell([-1 if date and date["sign"] == "-" else 1 for date in found])
            self.offset[have_offset] = (signs * read_clocks(cut("offset")))[have_offset]
        self.time[(self.time > _DAY) | ~(np.abs(self.offset) < _DAY)] = np.nan


@dataclass(frozen=True)
class DateFormat:
    """How a column's dates were written in training."""

    order: str | None = None  # of a date like 01/02/2024: "dmy", "mdy" or "ymd", or None if training did not show it
    is_dotted: bool = False  # whether those were written like 01.02.2024
    zone: str | None = "any"  # None for local times. "any" takes times with or without a zone, the latter as UTC.
    first_year: int = _FIRST_YEAR  # of the hundred that a year of two digits can mean
    pattern: str | None = None  # the user's format for `strptime`, such as "%d/%m/%Y"

    @property
    def expected(self) -> str:
        """What a cell should be, for a message."""
        return f"a date in the format {self.pattern}" if self.pattern else "a date such as 2024-01-31"

    @classmethod
    def learn(cls, cells: Cells, pattern: str | None = None) -> DateFormat:
        """The format of most cells, or the user's. Whatever is doubtful is left for `read` to refuse."""
        if pattern:
            return cls(zone=cells.zone or ("+00:00" if "%z" in pattern.lower() else None), pattern=pattern)
        if not cells.is_text:
            return cls(zone=cells.zone)
        parts, zone = cells.parsed(_Parts), None
        if len(offsets := parts.offset[parts.have_zone & ~np.isnan(parts.offset)]):
            zone = "{}{:02}:{:02}".format("-" if offsets[0] < 0 else "+", *divmod(int(abs(offsets[0])) // 60, 60))
        orders = cls()._likely_orders(parts)
        order = orders[0] if len(orders) == 1 else None
        return cls(order, parts.are_dotted, zone, _first_year(parts, orders[0] if orders else "dmy"))

    def read(self, cells: Cells, setting: str = "name the format") -> tuple[np.ndarray, np.ndarray]:
        """The seconds since 1970, with NaN where there is no date, and which of those cells are not missing either.

        `setting` is the advice for dates whose order is in doubt.
        """
        cast = _as_times(cells)
        if self.pattern and (cells.is_text or cells.values.dtype.kind != "M"):
            times = _read_pattern(cells, self.pattern)
            if cast is cells or not np.isnan(times).all():  # else they are ISO dates, which need no format
                return times, np.isnan(times) & ~cells.gaps
        if cast.is_text:
            times, have_zone, have_time = self._read_text(cells, setting)
        elif cast.values.dtype.kind == "M":
            times, have_zone = seconds(cast.values), np.full(len(cells), cast.zone is not None)
            have_time = np.full(len(cells), np.datetime_data(cast.values.dtype)[0] not in "YMWD")
        else:
            times, (have_zone, have_time) = np.full(len(cells), np.nan), np.zeros((2, len(cells)), bool)
        if (strays := np.isnan(times) & ~cast.gaps).any():
            times[strays] = _read_serials(cells.take(strays))
            have_time = have_time | (strays & (times % _DAY > 0))
        are_dates = ~np.isnan(times)
        if self.zone is None:
            remedy = "Write the local time without a zone"
            cells.reject(are_dates & have_zone, "which has a time zone, though the times in training had none", remedy)
        elif self.zone != "any" and (are_local := are_dates & ~have_zone).any():
            remedy = "Give each time its zone, as in 2024-01-31T09:00+01:00"
            cells.reject(are_local & have_time, "which has no time zone, though times in training had one", remedy)
            times[are_local] = _midnights_in(self.zone, times[are_local])
        return times, strays & ~are_dates

    def _read_text(self, cells: Cells, setting: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The seconds, which cells have a zone, and which have a time of day."""
        parts = cells.parsed(_Parts)
        orders = self._likely_orders(parts) or ["dmy"]
        days, *rivals = np.array([[day.start(order, self.first_year) for day in parts.days] for order in orders])
        for rival in rivals:
            are_doubtful = ((days != rival) & ~(np.isnan(days) & np.isnan(rival)))[parts.day_codes]
            remedy = f"Write dates as 2024-01-31, or {setting}"
            cells.reject(are_doubtful, "which may start with the day or with the month", remedy)
        return days[parts.day_codes] + parts.time - parts.offset, parts.have_zone, parts.have_time

    def _likely_orders(self, parts: _Parts) -> list[str]:
        """The orders that make dates of the most days. Training's order settles a tie, and outweighs a few slips."""
        if not parts.unordered:
            return []
        counts = {order: np.isfinite([day.start(order) for day in parts.unordered]).sum() for order in _ORDERS}
        most, are_dotted = max(counts.values()), parts.are_dotted
        if self.order and are_dotted == self.is_dotted and counts[self.order] >= 0.8 * most:
            return [self.order]
        orders = [order for order in _ORDERS if counts[order] == most]
        if are_dotted and "dmy" in orders and self.order != "mdy":  # dots put the day first
            orders = [order for order in orders if order != "mdy"]
        # Most days like 24/01/31 are valid from either end. The year is at the end that changes less.
        firsts, lasts = (len({day.fields[end] for day in parts.unordered}) for end in (0, -1))
        return [order for order in orders if order != "ymd" or firsts < lasts] or orders


def are_dates(cells: Cells) -> np.ndarray:
    """Which cells are dates in some format. Numbers are not."""
    if not cells.is_text:
        return ~cells.gaps & (cells.values.dtype.kind == "M")
    parts = cells.parsed(_Parts)
    return np.array([any(np.isfinite(day.start(order)) for order in _ORDERS) for day in parts.days])[parts.day_codes]


def _as_times(cells: Cells) -> Cells:
    """With NumPy's dates in place of ISO text of one form, which a cast reads much faster than `_Parts`."""
    for form in _ISO if cells.is_text else ():
        if (times := try_cast(cells.present, form)) is not None:
            return replace(cells, values=times, zone=getattr(form, "tz", None))
    return cells


def _read_pattern(cells: Cells, pattern: str) -> np.ndarray:
    """The seconds since 1970 by a format for `strptime`, whose months are English in any locale, or else NaN."""
    words, codes = cells.distinct
    words = pc.replace_substring_regex(pc.utf8_trim_whitespace(words), "^(now|today)$", "")  # pandas would read these
    if (numeric := re.sub("%[bB]", "%m", pattern)) != pattern:
        for number, month in enumerate(MONTHS, 1):
            words = pc.replace_substring_regex(words, f"(?i){month}[a-z]*", f"{number:02}")
    times = pd.to_datetime(as_numpy(words), format=numeric, errors="coerce", utc=True)
    return seconds(times.tz_convert(None).to_numpy())[codes]


def _first_year(parts: _Parts, order: str) -> int:
    """Where the century of two-digit years starts: in 1969, or earlier if the column's run of years does."""
    starts = np.array([day.start(order) for day in parts.days if "y" in day.formats[0]])
    years = np.unique((starts[~np.isnan(starts)].astype("M8[s]").astype("M8[Y]").astype(int) + 70) % 100)
    if not len(years):
        return _FIRST_YEAR
    gaps = np.diff(years, prepend=years[-1] - 100)
    first = int(years[gaps.argmax()])
    return _FIRST_YEAR if first < 30 else min(_FIRST_YEAR, 1900 + first - min(10, int(gaps.max()) // 2))


def _read_serials(cells: Cells) -> np.ndarray:
    """Numbers as a spreadsheet's count of days, or as digits like 20240131. Any other cell gives NaN."""
    number_format, numbers = NumberFormat(), np.full(len(cells), np.nan)
    are_numbers = number_format.fits(cells) & (cells.is_text or cells.values.dtype.kind in "iuf")
    numbers[are_numbers] = number_format.read(cells.take(are_numbers))[0]
    are_serials = (_SERIALS[0] <= numbers) & (numbers < _SERIALS[1])
    times = np.where(are_serials, np.round((numbers - _SERIAL_OF_1970) * _DAY, 3), np.nan)
    are_digits = (numbers > 1800_00_00) & (numbers < 2200_00_00) & (numbers % 1 == 0)
    times[are_digits] = _read_pattern(Cells.of("", numbers[are_digits]), "%Y%m%d")
    return times


def _midnights_in(zone: str, days: np.ndarray) -> np.ndarray:
    """The seconds since 1970 at which these days, given as if in UTC, start in a zone."""
    local = pd.DatetimeIndex(days.astype("M8[s]"))
    zoned = local.tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")
    return seconds(zoned.tz_convert(None).to_numpy())
