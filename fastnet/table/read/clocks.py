"""Reading times of day and durations as seconds. No library's parser takes both 2:30 PM and 26:30."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import as_numpy, encode

_CLOCK = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+:|\d\d?)(?:(?P<minutes>\d\d?:|\d\d)"
    r"(?P<seconds>\d\d(?:\.\d+)?)?)?\pZ?(?:(?P<half>[ap])\.?m\.?)?$"
)


def read_clocks(text: pa.Array) -> np.ndarray:
    """The seconds of texts such as 9:30, 0930, 2 pm, 3:33.23 or "1 days 02:00:00". Any other gives NaN."""
    words, codes = encode(text)
    words = pc.replace_substring_regex(words, r",(\d)", r".\1")
    words = pc.replace_substring_regex(words, r"^(\d+:\d\d\.)", r"0:\1")  # only seconds have a fraction
    *fields, half = pc.extract_regex(words, _CLOCK).flatten()
    digits = (pc.utf8_lpad(pc.ascii_rtrim(each, ":"), 1, "0") for each in fields)
    days, hours, minutes, seconds = (as_numpy(each.cast(pa.float64())) for each in digits)
    half = as_numpy(pc.ascii_lower(half).fill_null(""))
    hours = np.select([half == "", hours <= 12], [hours, hours % 12 + 12 * (half == "p")], np.nan)
    total = ((24 * days + hours) * 60 + minutes) * 60 + seconds
    return np.where((minutes < 60) & (seconds < 60), total, np.nan)[codes]
