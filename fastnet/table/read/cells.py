"""One column's cells, from any kind of container, as a NumPy array or as Arrow text."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._cached import cached_property

# pandas reads these as a missing value, and a missing value becomes one of them when it is made text.
BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null")
# Among numbers, booleans and dates, these mean that a value is missing. Among categories they are words.
_NO_VALUE = (*BLANKS, "NaT", "n.a.", "\\N", "missing", "?", ".", "-", "--", "–", "—")
_NO_VALUE_SPELLINGS = pa.array({case(word) for word in _NO_VALUE for case in (str, str.lower, str.upper, str.title)})
LARGEST_EXACT = 2**53  # float64 holds every whole number up to this
_QUOTED = 40  # characters of a cell in a message
_SAMPLE = 1000  # rows
_TYPED = "biufmM"  # NumPy's kinds that are kept as they are
INVISIBLE = "\u200b\u200e\u200f\ufeff"  # web pages and banks' exports put them around values
_SPACES = INVISIBLE + "".join(filter(str.isspace, map(chr, range(0x3001))))

_Parsed = TypeVar("_Parsed")


@dataclass(frozen=True, eq=False)
class Cells:
    """A column's values, with what a message needs to point at one of them."""

    title: str
    values: Any  # NumPy numbers, booleans, dates or durations, or else Arrow strings
    rows: np.ndarray | range  # the number that a message gives each row
    zone: str | None = None  # of NumPy dates, which are then in UTC
    real: np.ndarray | None = None  # beside text, the value of each cell that was a number already, and NaN elsewhere
    is_categorical: bool = False  # by the column's own type

    @classmethod
    def of(cls, title: str, column: Any, rows: np.ndarray | range | None = None) -> Cells:
        """`column` is a list, or an array or series of NumPy, pandas, Polars, Narwhals or Arrow."""
        if type(column) is np.ndarray and column.dtype.kind in _TYPED:
            return cls(title, column, range(len(column)) if rows is None else rows)
        column = column.to_native() if hasattr(column, "to_native") else column
        blank = cls(title, None, range(len(column)) if rows is None else rows)
        if isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            return _from_pandas(blank, column)
        if hasattr(column, "to_arrow"):  # Polars, some of whose types Arrow lacks
            column = column.to_list() if str(column.dtype) in ("Int128", "UInt128", "Object") else column.to_arrow()
        if isinstance(column, pa.Array | pa.ChunkedArray):
            return _from_arrow(blank, column)
        if isinstance(column, list | tuple):
            return _from_objects(blank, column)
        return _from_numpy(blank, column)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_text(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def take(self, chosen: slice | np.ndarray) -> Cells:
        """The cells of a slice, of some positions or of a mask."""
        if isinstance(chosen, slice):
            values, rows = self.values[chosen], self.rows[chosen]
        else:
            chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
            values, all_rows = self.values.take(chosen), self.rows
            rows = all_rows.start + all_rows.step * chosen if isinstance(all_rows, range) else all_rows[chosen]
        return replace(self, values=values, rows=rows, real=None if self.real is None else self.real[chosen])

    @cached_property
    def sample(self) -> Cells:
        """The first rows."""
        return self.take(slice(_SAMPLE))

    def parsed(self, parser: Callable[[Cells], _Parsed]) -> _Parsed:
        """What a parser makes of these cells, worked out once."""
        results = self.__dict__.setdefault("_parsed", {})
        if parser not in results:
            results[parser] = parser(self)
        return results[parser]

    @cached_property
    def distinct(self) -> tuple[pa.Array, np.ndarray]:
        """The different texts, and each cell's position among them. 3 and 3.0 give "3", and a missing value ""."""
        if self.is_text:
            return encode(self.values.fill_null("") if self.values.null_count else self.values)
        values, codes = np.unique(self.values, return_inverse=True)
        if values.dtype.kind in "iu":
            return pa.array(values).cast(pa.string()), codes
        if values.dtype.kind in "mM" and values.dtype != "datetime64[D]":  # one text, whatever the unit
            values = pd.Index(values).tz_localize("UTC").tz_convert(self.zone) if self.zone else pd.Index(values)
        return pa.array(map(_category, values), pa.string()), codes

    def text(self) -> pa.Array:
        """Each cell's text, as `distinct` writes it."""
        return self.values.fill_null("") if self.is_text else self.distinct[0].take(self.distinct[1])

    @cached_property
    def present(self) -> pa.Array:
        """The text without spaces around it, and null for a missing value or a word that means one."""
        text = pc.utf8_trim(self.values, _SPACES)
        return pc.if_else(pc.is_in(text, _NO_VALUE_SPELLINGS), None, text)

    @cached_property
    def plain(self) -> np.ndarray | None:
        """The text as float64 if it is all written like -1234.5 or missing, which is the quick way to read it."""
        if len(self) > _SAMPLE and self.sample.plain is None:
            return None
        numbers = try_cast(pc.if_else(pc.binary_length(self.values).cast(pa.bool_()), self.values, None), pa.float64())
        return try_cast(self.present, pa.float64()) if numbers is None else numbers

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which cells are missing, or hold a word that means so."""
        if not self.is_text:
            return self.values != self.values
        return as_numpy(self.present.is_null()) if self.plain is None else np.isnan(self.plain)

    def locate(self, i: int) -> str:
        """The start of a message about cell `i`."""
        text = str(self.values[int(i)])
        text = text[:_QUOTED] + "..." * (len(text) > _QUOTED)
        return f"{self.title} has {repr(text) if self.is_text else text} in row {self.rows[i]}"

    def refuse(self, chosen: np.ndarray, expected: str) -> None:
        """Raise an error if the mask chooses any cell. `expected` is what it should have been, such as "a number"."""
        self.reject(chosen, f"which is not {expected}", "Correct or empty the cell")

    def reject(self, chosen: np.ndarray, fault: str, remedy: str) -> None:
        """Raise an error that points at the first cell that the mask chooses, if there is one."""
        if chosen.any():
            found = np.flatnonzero(chosen)
            others = f" ({len(found):,} such cells, the last in row {self.rows[found[-1]]})" * (len(found) > 1)
            raise ValueError(f"{self.locate(found[0])}, {fault}{others}. {remedy}.")


def as_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def encode(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The different texts, with "" for null, and each one's position among them."""
    encoded = text.dictionary_encode("encode")
    words = encoded.dictionary
    return (words.fill_null("") if words.null_count else words).cast(pa.string()), as_numpy(encoded.indices)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match as a whole. Arrow's regular expressions take linear time."""
    return as_numpy(pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False))


def try_cast(text: pa.Array, to: pa.DataType) -> np.ndarray | None:
    """None if Arrow cannot read every text as that type."""
    try:
        if len(text) > _SAMPLE:
            text[:_SAMPLE].cast(to)  # Arrow goes on after a failure, and each one is slow
        return as_numpy(text.cast(to))
    except pa.ArrowInvalid:
        return None


def seconds(times: Any) -> Any:
    """The length of NumPy's durations, or the time from 1970 to its dates. NaT gives NaN."""
    spans = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return spans / np.timedelta64(1, "s")


def _from_numpy(blank: Cells, column: Any) -> Cells:
    if np.ma.is_masked(column):
        return _from_objects(blank, [None if value is np.ma.masked else value for value in column])
    column = np.asarray(column)
    if column.dtype.kind in _TYPED:
        return Cells(blank.title, column, blank.rows)
    return _from_objects(blank, column.astype(object, copy=False))


def _from_pandas(blank: Cells, column: Any) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(blank, column.to_numpy())
    array = getattr(column, "array", column)
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.inferred_type == "string" and len(dtype.categories):
            words = _from_pandas(blank, dtype.categories).values
            text = words.take(pa.array(array.codes, mask=array.codes < 0))
            return Cells(blank.title, text, blank.rows, is_categorical=True)
        return _from_codes(blank, dtype.categories.tolist(), array.codes)
    if isinstance(dtype, pd.PeriodDtype):
        return _from_numpy(blank, array.to_timestamp())
    if isinstance(dtype, pd.IntervalDtype | pd.SparseDtype):
        return _from_numpy(blank, np.asarray(array))
    return _from_arrow(blank, array.__arrow_array__() if hasattr(array, "__arrow_array__") else pa.array(array))


def _from_arrow(blank: Cells, column: Any) -> Cells:
    kind, types = column.type, pa.types
    if getattr(kind, "extension_name", "").startswith("pandas."):  # periods and intervals, stored as plain numbers
        return _from_pandas(blank, kind.to_pandas_dtype().__from_arrow__(column))
    if str(kind) in ("string", "string_view"):
        column = column.cast(pa.large_string())  # which holds over 2 GB in one piece
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if types.is_large_string(column.type):
        return Cells(blank.title, column, blank.rows)
    if types.is_dictionary(kind):
        return _from_codes(blank, column.dictionary.to_pylist(), as_numpy(column.indices.cast("int64").fill_null(-1)))
    if types.is_decimal(kind) or (column.null_count and (types.is_boolean(kind) or types.is_integer(kind))):
        return _from_exact(blank, column)
    if types.is_time(kind):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    elif not types.is_primitive(kind) or types.is_null(kind):
        return _from_objects(blank, column.to_pylist())
    return Cells(blank.title, as_numpy(column), blank.rows, getattr(kind, "tz", None))


def _from_exact(blank: Cells, column: pa.Array) -> Cells:
    """Decimals, or integers or booleans with gaps. They become float64 unless that would change their text."""
    text = column.cast(pa.large_string())
    if pa.types.is_boolean(column.type):
        return replace(blank, values=pc.utf8_capitalize(text), real=as_numpy(column.cast(pa.float64())))
    real = as_numpy(text.cast(pa.float64()))  # Arrow's direct cast of a decimal is not the nearest float
    if not (np.abs(real) >= LARGEST_EXACT).any():
        return replace(blank, values=real)
    return replace(blank, values=pc.replace_substring_regex(text, r"\.0*$", ""), real=real)


def _from_codes(blank: Cells, categories: list[Any], codes: np.ndarray) -> Cells:
    """A categorical column, in which the code -1 is a missing value."""
    return replace(_spell_out(blank, [*categories, None], codes), is_categorical=True)


def _from_objects(blank: Cells, column: Any) -> Cells:
    kinds = set(map(type, column))
    if str in kinds and kinds <= {str, float, type(None)}:
        with suppress(pa.ArrowTypeError):  # unless the floats are all NaN
            return Cells(blank.title, pa.array(column, pa.large_string(), from_pandas=True), blank.rows)
    elif kinds == {bool}:
        return Cells(blank.title, np.array(column, bool), blank.rows)
    elif kinds <= {int, float, np.int64, np.float64, type(None)}:
        with suppress(OverflowError):
            numbers = np.array(column, np.float64)
            if kinds.isdisjoint((int, np.int64)) or not (np.abs(numbers) >= LARGEST_EXACT).any():
                return Cells(blank.title, numbers, blank.rows)
    positions: dict[tuple[type, Any], int] = {}  # the type keeps True apart from 1
    try:
        codes = np.array([positions.setdefault((type(value), value), len(positions)) for value in column], np.intp)
    except TypeError:
        i = next(i for i, value in enumerate(column) if not isinstance(value, Hashable) or type(value) is tuple)
        raise TypeError(
            f"{blank.title} has {column[i]!s:.{_QUOTED}} in row {blank.rows[i]}, "
            "but each value in the argument must be a string, a number, a boolean or a date"
        ) from None
    return _spell_out(blank, [value.start_time if kind is pd.Period else value for kind, value in positions], codes)


def _spell_out(blank: Cells, values: list[Any], codes: np.ndarray) -> Cells:
    """Cells of text from Python values of any types, which `codes` index. Numbers keep their values beside it."""
    text = pa.array(map(_category, values), pa.large_string()).take(codes % max(len(values), 1))
    real = np.array([_real(value) for value in values], np.float64)
    return Cells(blank.title, text, blank.rows, real=None if np.isnan(real).all() else real[codes])


def _real(value: Any) -> float:
    """A number's value, or the seconds of a duration or a time of day. Anything else gives NaN."""
    if isinstance(value, np.timedelta64):
        return seconds(value)
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, dt.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, Real | Decimal | np.bool_):
        return float(Decimal(value) if type(value) is int else value)  # a huge one then gives infinity
    return np.nan


def _category(value: Any) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or value is pd.NA or value is np.ma.masked or value != value:
        return ""
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)
    if is_number and (isinstance(value, Integral) or float(value).is_integer()):
        return str(int(value))
    return str(value)
