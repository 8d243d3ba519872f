"""Reading cells as dates, which become seconds since 1970."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .amounts import MONTH, MONTHS
from .cells import Cells, as_numpy, encode, seconds, try_cast
from .clocks import read_clocks
from .numbers import NumberFormat
from .shapes import DROP, Shapes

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
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    f"(?P<day>{'|'.join(f'({shape})' for shape in _DAYS)})(?:$|(?:[t:]|,? +|,? at )(?=1))"
)
_TIME = re.compile(
    r"(?P<clock>11?(?::?11(?::?11(?:[.,]1+)?)?)?(?P<half> ?[ap]\.?m\.?)?)(?: uhr)? ?"
    r"(?P<zone>(?:z|utc|gmt)? ?(?:(?P<offset>[-+]11?(?::?11)?)(?: utc| \([a-z ]+\)|\[[a-z/_]+\])?)?)"
)
_YEAR_LAST = re.compile(f"[a-z]{{3}} (?P<day>{_MONTH} +11? )(?P<time>11:11.*) 1111")  # as `ctime` and `date` write
_ISO = pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")
_FIELD = re.compile(rf"(?<!\d)\d{{4}}|\d\d?|{MONTH}")
_FIRST_YEAR = 1969  # of those that `strptime` takes two digits for
_MONTHLY_YEARS = range(1600, 2200)  # beyond these, something like 4711-03 is more likely a code
_SERIAL_OF_1970 = 25_569  # spreadsheets count days from 30 December 1899
_SERIALS = (10_000, 80_000)  # 1927 to 2119, which leaves out years, small counts and Unix times


class _Form(NamedTuple):
    """What the cells of one shape mean. The default is no date."""

    day: str = ""  # a template, as `clock` and `offset` are
    formats: tuple[str, ...] = ("",)
    clock: str = ""
    offset: str = ""


class _Parts(NamedTuple):
    """The different days that a column has, and each cell's day and time."""

    days: list[tuple[str, tuple[str, ...]]]  # the text and its formats
    starts: dict[str, np.ndarray]  # their seconds since 1970 under each order, or NaN
    day_codes: np.ndarray  # each cell's position among them
    time: np.ndarray  # seconds to add to the day, or NaN if the cell's time is unreadable
    offset: np.ndarray  # seconds east of UTC, or NaN if the cell has no zone
    have_time: np.ndarray

    @property
    def are_dotted(self) -> bool:
        return any("." in day for day, formats in self.days if len(formats) > 1)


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
        if cells.parsed(_as_times) is not None:
            cells = cells.take(np.flatnonzero(~cells.gaps)[:1])  # which has all that there is to learn
        parts, zone = cells.parsed(_split), None
        if len(offsets := parts.offset[~np.isnan(parts.offset)]):
            minutes = int(offsets[0]) // 60
            zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        orders = cls()._likely_orders(parts)
        order = orders[0] if len(orders) == 1 else None
        return cls(order, parts.are_dotted, zone, _first_year(parts, orders[0] if orders else "dmy"))

    def read(self, cells: Cells, setting: str = "name the format") -> tuple[np.ndarray, np.ndarray]:
        """The seconds since 1970, with NaN where there is no date, and which of those cells are not missing either.

        `setting` is the advice for dates whose order is in doubt.
        """
        cast = cells.parsed(_as_times) or cells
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
        parts = cells.parsed(_split)
        days, *rivals = (self._starts(parts, order) for order in self._likely_orders(parts) or ["dmy"])
        for rival in rivals:
            are_doubtful = ((days != rival) & ~(np.isnan(days) & np.isnan(rival)))[parts.day_codes]
            remedy = f"Write dates as 2024-01-31, or {setting}"
            cells.reject(are_doubtful, "which may start with the day or with the month", remedy)
        times = days[parts.day_codes] + parts.time - np.nan_to_num(parts.offset)
        return times, ~np.isnan(parts.offset), parts.have_time

    def _starts(self, parts: _Parts, order: str) -> np.ndarray:
        is_usual = self.first_year == _FIRST_YEAR
        return parts.starts[order] if is_usual else _read_days(parts.days, self.first_year)[order]

    def _likely_orders(self, parts: _Parts) -> list[str]:
        """The orders that make dates of the most days. Training's order settles a tie, and outweighs a few slips."""
        need_order = np.array([len(formats) > 1 for _, formats in parts.days], bool)
        if not need_order.any():
            return []
        counts = {order: np.count_nonzero(~np.isnan(parts.starts[order][need_order])) for order in _ORDERS}
        most, are_dotted = max(counts.values()), parts.are_dotted
        if self.order and are_dotted == self.is_dotted and counts[self.order] >= 0.8 * most:
            return [self.order]
        orders = [order for order in _ORDERS if counts[order] == most]
        if are_dotted and "dmy" in orders and self.order != "mdy":  # dots put the day first
            orders = [order for order in orders if order != "mdy"]
        # Most days like 24/01/31 are valid from either end. The year is at the end that changes less.
        fields = [_FIELD.findall(day) for day, formats in parts.days if len(formats) > 1]
        firsts, lasts = (len({each[end] for each in fields}) for end in (0, -1))
        return [order for order in orders if order != "ymd" or firsts < lasts] or orders


def are_dates(cells: Cells) -> np.ndarray:
    """Which cells are dates in some format. Numbers are not."""
    if not (cast := cells.parsed(_as_times) or cells).is_text:
        return ~cast.gaps & (cast.values.dtype.kind == "M")
    if cells.plain is not None:
        return np.zeros(len(cells), bool)
    parts = cells.parsed(_split)
    return ~np.isnan(np.fmax.reduce(list(parts.starts.values())))[parts.day_codes]


def _split(cells: Cells) -> _Parts:
    """Cut each cell of text into its day, its time and its zone."""
    shapes = Shapes(cells.present)
    forms, codes = [_read_shape(shape.lower()) for shape in shapes.texts], shapes.codes
    texts, day_codes = encode(shapes.cut([form.day for form in forms]))
    form_codes = np.empty(len(texts), np.intp)
    form_codes[day_codes] = codes
    days = [(text, forms[i].formats) for text, i in zip(texts.to_pylist(), form_codes.tolist(), strict=True)]
    time, offset = np.zeros(len(cells)), np.full(len(cells), np.nan)
    have_time = np.array([bool(form.clock) for form in forms])[codes]
    if have_time.any():
        time[have_time] = _read_compact(shapes.cut([form.clock for form in forms]).drop_null())
        time[time > _DAY] = np.nan
    if (have_zone := np.array([bool(form.offset) for form in forms])[codes]).any():
        offsets, positions = encode(shapes.cut([form.offset for form in forms]).drop_null())
        signs = np.where(as_numpy(pc.starts_with(offsets, "-")), -1, 1)
        offset[have_zone] = (signs * _read_compact(pc.ascii_ltrim(offsets, "+-")))[positions]
        time[have_zone & ~(np.abs(offset) < _DAY)] = np.nan
    return _Parts(days, _read_days(days), day_codes, time, offset, have_time)


def _read_compact(text: pa.Array) -> np.ndarray:
    """The seconds of clocks that may lack their colons, as 0930 does."""
    words, codes = encode(text)
    for pattern in r"^(\d\d?)(\d\d)", r"^(\d\d:\d\d)(\d\d)":
        words = pc.replace_substring_regex(words, pattern, r"\1:\2")
    return read_clocks(words)[codes]


def _as_times(cells: Cells) -> Cells | None:
    """The cells as NumPy's dates if they are ISO text of one form, which a cast reads much faster than `_split`."""
    for form in _ISO if cells.is_text else ():
        if (times := try_cast(cells.present, form)) is not None:
            return replace(cells, values=times, zone=getattr(form, "tz", None))
    return None


@lru_cache(4096)
def _read_shape(shape: str) -> _Form:
    if date := _YEAR_LAST.fullmatch(shape):
        day = DROP * date.start("day") + date["day"] + DROP * len(date["time"]) + " 1111"
        return _with_time(_Form(day, ("mdY",)), shape[: date.end("time")], date.start("time"))
    if not (date := _DATE.match(shape)):
        return _Form()
    formats = next(formats for formats, found in zip(_DAYS.values(), date.groups()[1:], strict=True) if found)
    form = _Form(DROP * date.start("day") + re.sub("[^ -~]", " ", date["day"]), formats)
    return form if date.end() == len(shape) else _with_time(form, shape, date.end())


def _with_time(day: _Form, shape: str, start: int) -> _Form:
    if not (time := _TIME.fullmatch(shape, start)):
        return day._replace(clock="?") if ":" in shape else _Form()
    if not (":" in shape or time["half"] or shape[start - 1] == "t" or time["clock"] == "11"):
        return _Form()  # a day and then some other number
    offset = DROP * time.start("offset") + time["offset"] if time["offset"] else "0" * bool(time["zone"])
    return day._replace(clock=DROP * start + time["clock"].replace(",", "."), offset=offset)


def _read_days(days: list[tuple[str, tuple[str, ...]]], first_year: int = _FIRST_YEAR) -> dict[str, np.ndarray]:
    """Under each order, the seconds from 1970 to the start of each day, or NaN if it is none."""
    starts = np.full((len(days), len(_ORDERS)), np.nan)
    for i, (day, formats) in enumerate(days):
        fields = _FIELD.findall(day)
        starts[i] = [_read_day(dict(zip(form, fields, strict=False)), first_year) for form in formats]
    return dict(zip(_ORDERS, starts.T, strict=True))


def _read_day(fields: dict[str, str], first_year: int = _FIRST_YEAR) -> float:
    """The fields are named as in `_DAYS`. `strptime` would take the names of months from the locale."""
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
    starts = parts.starts[order][np.array(["y" in formats[0] for _, formats in parts.days], bool)]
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
