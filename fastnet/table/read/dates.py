"""Reading cells as dates, which become seconds since 1970."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells, as_numpy, encode, matches, seconds, try_cast
from .numbers import NumberFormat

_DAY = 86_400
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR = r"(?:1[6-9]|2[01])\d\d"  # where little else says that this is a date
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_LONG_YEAR = r"\d\d?(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{4}"
_SHORT_YEAR = r"\d\d?/\d\d?/\d\d|\d\d-\d\d-\d\d|\d\d\.\d\d\.\d\d"
_ORDERS = ("dmy", "mdy", "ymd")
# How a day may be written, and its format for `strptime` once spaces part its fields: one, or one for each order.
_DAYS = {
    _LONG_YEAR: "%d %m %Y|%m %d %Y|%Y %m %d",
    _SHORT_YEAR: "%d %m %y|%m %d %y|%y %m %d",
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}年\d\d?月\d\d?日": "%Y %m %d",
    rf"{_YEAR}(?:[-/]\d\d|年\d\d?月)": "%Y %m",
    rf"\d\d?[-/]{_YEAR}": "%m %Y",
    r"\d{4}-w\d\d-\d": "%G w%V %u",
    rf"{_NTH}[-/. ]*{_MONTH}[-/, ]*\d{{4}}": "%d %b %Y",
    rf"{_NTH}[-/. ]*{_MONTH}[-/, ]*\d\d": "%d %b %y",
    rf"{_MONTH}[-/ ]{_NTH}[-/, ]+\d{{4}}": "%b %d %Y",
    rf"{_MONTH}[-/ ]{_NTH}[-/, ]+\d\d": "%b %d %y",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?": "%Y %b %d",
    rf"{_MONTH}[-/, ]+\d{{4}}": "%b %Y",
    rf"{_MONTH}-\d\d": "%b %y",
}
# A cell is cut at its first colon, since each half has far fewer different values than the whole.
_DAY_AND_HOUR = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?(?P<day>.{6,24}?)"
    r"(?:(?:t|,? +|,? at )(?P<hour>\d\d?)(?P<rest> ?[ap]m|z|\+\d+|))?$"
)
_REST_OF_TIME = (
    r"^(?:(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?: utc| \([a-z ]+\))?)?)$"
)
_COMPACT_TIME = r"^(\d{4})-?(\d\d)-?(\d\d)[T ](\d\d)(\d\d)(\d\d)?"
_FIRST_YEAR = 1969  # of those that `strptime` takes two digits for
_SERIAL_OF_1970 = 25_569  # spreadsheets count days from 30 December 1899
_SERIALS = (10_000, 80_000)  # 1927 to 2119, which leaves out years, small counts and Unix times


class _Parts(NamedTuple):
    """Each cell's day, still as text, and its time."""

    days: pa.Array  # the different ones
    starts: dict[str, np.ndarray]  # their seconds since 1970 under each order, or NaN
    day_codes: np.ndarray  # each cell's position among them
    time: np.ndarray  # seconds to add to the day, or NaN if the cell has no valid time
    offset: np.ndarray  # seconds east of UTC, or NaN if the cell has no zone
    have_time: np.ndarray


@dataclass(frozen=True)
class DateFormat:
    """How a column's dates were written in training."""

    order: str | None = None  # of a date like 01/02/2024: "dmy", "mdy" or "ymd", or None if training did not show it
    is_dotted: bool = False  # whether those were written like 01.02.2024
    zone: str | None = "any"  # None for local times. "any" takes times with or without a zone, the latter as UTC.
    first_year: int = _FIRST_YEAR  # of the hundred that a year of two digits can mean

    expected = "a date such as 2024-01-31"

    @classmethod
    def learn(cls, cells: Cells) -> DateFormat:
        """The format of most cells. Whatever is doubtful is left for `read` to refuse."""
        if not cells.is_text:
            return cls(zone=cells.zone)
        parts, zone = _parts(cells), None
        if len(offsets := parts.offset[~np.isnan(parts.offset)]):
            minutes = int(offsets[0]) // 60
            zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        orders = cls()._likely_orders(parts)
        order = orders[0] if len(orders) == 1 else None
        return cls(order, _are_dotted(parts.days), zone, _first_year(parts, orders[0]))

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The seconds since 1970, with NaN where there is no date, and which of those cells are not missing either."""
        if cells.is_text:
            times, have_zone, have_time = self._read_text(cells)
        elif cells.values.dtype.kind == "M":
            times, have_zone = seconds(cells.values), np.full(len(cells), cells.zone is not None)
            have_time = np.full(len(cells), np.datetime_data(cells.values.dtype)[0] not in "YMWD")
        else:
            times, (have_zone, have_time) = np.full(len(cells), np.nan), np.zeros((2, len(cells)), bool)
        if (strays := np.isnan(times) & ~cells.gaps).any():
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

    def _read_text(self, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The seconds, which cells have a zone, and which have a time of day."""
        parts = _parts(cells)
        days, *rivals = (self._starts(parts, order) for order in self._likely_orders(parts))
        for rival in rivals:
            are_doubtful = ((days != rival) & ~(np.isnan(days) & np.isnan(rival)))[parts.day_codes]
            cells.reject(are_doubtful, "which may start with the day or with the month", "Write dates as 2024-01-31")
        times = days[parts.day_codes] + parts.time - np.nan_to_num(parts.offset)
        return times, ~np.isnan(parts.offset), parts.have_time

    def _starts(self, parts: _Parts, order: str) -> np.ndarray:
        is_usual = self.first_year == _FIRST_YEAR
        return parts.starts[order] if is_usual else _read_days(parts.days, self.first_year)[order]

    def _likely_orders(self, parts: _Parts) -> list[str]:
        """The orders that make dates of the most days. Training's order settles a tie, and outweighs a few slips."""
        need_order = matches(parts.days, f"{_LONG_YEAR}|{_SHORT_YEAR}")
        if not len(days := parts.days.filter(need_order)):
            return ["dmy", "mdy"]
        counts = {order: np.count_nonzero(~np.isnan(parts.starts[order][need_order])) for order in _ORDERS}
        most, are_dotted = max(counts.values()), _are_dotted(days)
        if self.order and are_dotted == self.is_dotted and counts[self.order] >= 0.8 * most:
            return [self.order]
        orders = [order for order in _ORDERS if counts[order] == most]
        if are_dotted and "dmy" in orders and self.order != "mdy":  # dots put the day first
            orders = [order for order in orders if order != "mdy"]
        # Most days like 24/01/31 are valid from either end. The year is at the end that changes less.
        firsts, lasts = (len(pc.replace_substring_regex(days, rest, "").unique()) for rest in (r"\D.*", r".*\D"))
        return [order for order in orders if order != "ymd" or firsts < lasts] or orders


def are_dates(cells: Cells) -> np.ndarray:
    """Which cells are dates in some format. Numbers are not."""
    if not cells.is_text:
        return ~cells.gaps & (cells.values.dtype.kind == "M")
    if cells.plain is not None:
        return np.zeros(len(cells), bool)
    parts = _parts(cells)
    are_days = ~np.isnan(list(parts.starts.values())).all(axis=0)
    return are_days[parts.day_codes]


_PARSED: WeakKeyDictionary[Cells, _Parts] = WeakKeyDictionary()


def _parts(cells: Cells) -> _Parts:
    """The days and times of cells that are text, worked out once for each `Cells`."""
    if cells not in _PARSED:
        _PARSED[cells] = _split_iso(cells.present) or _split(cells.present)
    return _PARSED[cells]


def _split_iso(text: pa.Array) -> _Parts | None:
    """By a cast, for ISO times that are all in UTC or all without a zone. Any others give None."""
    are_utc = pc.ends_with(text, "Z").false_count == 0
    if (times := try_cast(text, pa.timestamp("us", "UTC" if are_utc else None))) is None:
        return None
    # Each time counts from the one day, 1 January 1970.
    starts, day_codes = dict.fromkeys(_ORDERS, np.array([0, np.nan])), np.isnat(times).astype(np.intp)
    offset = np.where(~np.isnat(times) & are_utc, 0, np.nan)
    have_time = as_numpy(pc.binary_length(text).fill_null(0)) > len("2024-01-31")
    return _Parts(pa.array(["1970-01-01", ""]), starts, day_codes, seconds(times), offset, have_time)


def _split(text: pa.Array) -> _Parts:
    words, codes = encode(text)
    if matches(words[:100], _COMPACT_TIME + ".*").any():
        words = pc.replace_substring_regex(words, _COMPACT_TIME, r"\1-\2-\3T\4:\5:\6")
        words = pc.replace_substring_regex(words, r":(\D|$)", r"\1")
    halves = pc.split_pattern(pc.binary_join_element_wise(words, "", ":"), ":", max_splits=1)
    (heads, head_codes), (tails, tail_codes) = (encode(pc.list_element(halves, i)) for i in (0, 1))
    day, hour, rest = pc.extract_regex(_tidy(heads), _DAY_AND_HOUR).flatten()
    days, day_codes = encode(day)
    # Without a colon, as in "9 pm", the head holds the whole time.
    have_tail = as_numpy(pc.not_equal(tails, ""))[tail_codes]
    tail_codes = np.where(have_tail, tail_codes, len(tails) + head_codes)
    past_hour, half, offset = _read_rest(pa.concat_arrays([_tidy(pc.utf8_rtrim(tails, ":")), rest.fill_null("")]))
    hours, half = _field(hour, np.nan)[head_codes], half[tail_codes]
    have_time = have_tail | ~np.isnan(hours)
    hours = np.where(np.isnan(half), hours, np.where(hours <= 12, hours % 12 + half, np.nan))
    time = np.where(have_time, 3600 * hours + past_hour[tail_codes], 0)
    time[time > _DAY] = np.nan
    each_cell = (each[codes] for each in (day_codes[head_codes], time, offset[tail_codes], have_time))
    return _Parts(days, _read_days(days), *each_cell)


def _tidy(text: pa.Array) -> pa.Array:
    """In lower case, with ordinary digits and spaces."""
    is_ascii = pc.all(pc.string_is_ascii(text)).as_py()
    return pc.ascii_lower(text if is_ascii else pc.utf8_normalize(text, "NFKC"))


def _field(text: pa.Array, default: float = 0) -> np.ndarray:
    """The numbers that a group of a pattern matched, with `default` where it matched nothing."""
    text = pc.replace_substring(text.fill_null(""), ",", ".")
    return as_numpy(pc.if_else(pc.equal(text, ""), str(default), text).cast(pa.float64()))


def _read_rest(text: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From what follows an hour: the seconds past it, 0 for AM or 12 for PM, and the zone's offset. Each may be NaN."""
    found = pc.extract_regex(text, _REST_OF_TIME)
    minute, second, half, zone, sign, hours, minutes = found.flatten()
    offset = np.where(matches(sign, "-"), -60, 60) * (60 * _field(hours) + _field(minutes))
    return (
        np.where(as_numpy(found.is_valid()), 60 * _field(minute) + _field(second), np.nan),
        np.select([matches(half, "a"), matches(half, "p")], [0, 12], np.nan),
        np.where(matches(zone, ".+"), offset, np.nan),
    )


def _read_days(days: pa.Array, first_year: int = _FIRST_YEAR) -> dict[str, np.ndarray]:
    """Under each order, the seconds from 1970 to the start of each day, or NaN if it is none."""
    starts = np.full((len(_ORDERS), len(days)), np.nan)
    for pattern, forms in _DAYS.items():
        if (chosen := matches(days, pattern)).any():
            fields = pc.replace_substring_regex(days.filter(chosen), r"(?:st|nd|rd|th)?[^a-z\d]+", " ")
            fields = pc.replace_substring_regex(fields, r"([a-z]{3})[a-z]*", r" \1 ").to_pylist()
            starts[:, chosen] = [
                [_read_day(day.strip(), form, first_year) for day in fields] for form in forms.split("|")
            ]
    return dict(zip(_ORDERS, starts, strict=True))


def _read_day(text: str, form: str, first_year: int) -> float:
    """Python's parser, unlike Arrow's, refuses 31 February, and unlike that of pandas 2 it reaches the year 9999."""
    try:
        day = dt.datetime.strptime(text, form)
        day = day.replace(year=first_year + (day.year - first_year) % 100) if "%y" in form else day
    except ValueError:
        return np.nan
    return (day - dt.datetime(1970, 1, 1)).total_seconds()


def _are_dotted(days: pa.Array) -> bool:
    return bool(matches(days, r"\d\d?\. ?\d\d?\. ?\d+").any())


def _first_year(parts: _Parts, order: str) -> int:
    """Where the century of two-digit years starts: in 1969, or earlier if the column's run of years does."""
    starts = parts.starts[order][~matches(parts.days, r".*\d{4}.*")]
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
    days, codes = np.unique(numbers[are_digits], return_inverse=True)
    times[are_digits] = np.array([_read_day(f"{day:.0f}", "%Y%m%d", 0) for day in days])[codes]
    return times


def _midnights_in(zone: str, days: np.ndarray) -> np.ndarray:
    """The seconds since 1970 at which these days, given as if in UTC, start in a zone."""
    local = pd.DatetimeIndex(days.astype("M8[s]"))
    zoned = local.tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")
    return seconds(zoned.tz_convert(None).to_numpy())
