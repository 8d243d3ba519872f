"""Cutting the same part out of many cells at once.

A cell's shape is its text with 1 for each digit, such as "$1,111.11". A column has few shapes, so Python can study
each of them, and NumPy can then apply what it found to all the cells. Arrow's patterns are much slower.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import INVISIBLE, as_numpy, encode, matches

_LONGEST = 120  # characters of a number or a date, which bounds the time that a pattern takes
_LOOKALIKES = {"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys(INVISIBLE + "\u202a\u202c", " ")


class Shapes:
    """The different shapes of some cells, in `texts`. An unusual space, sign, letter or digit becomes the usual one."""

    def __init__(self, text: pa.Array) -> None:
        text = text.fill_null("")
        data = _buffers(text)[1]
        for old in set(data[data > 127].tobytes().decode()):
            new = _LOOKALIKES.get(old) or unicodedata.normalize("NFKC", old)
            if new != old and len(new) == 1 and new.isdecimal() == old.isdecimal():  # ² is no digit
                text = pc.replace_substring(text, old, new)
        self._offsets, self._bytes = _buffers(text)
        digits = self._bytes - np.uint8(ord("0"))
        shapes, codes = encode(_strings(self._offsets, self._bytes + (digits < 10) * (np.uint8(1) - digits)))
        may_count = matches(shapes, "(?i).*1.*|.*inf.*") & (as_numpy(pc.utf8_length(shapes)) <= _LONGEST)
        shapes, positions = encode(pc.if_else(may_count, shapes, ""))  # which spares Python a column of words
        self.texts, self._codes = shapes.to_pylist(), positions.astype(np.intp)[codes]

    def by_cell(self, by_shape: Any) -> np.ndarray:
        """For each cell, its shape's item."""
        return np.take(by_shape, self._codes, axis=0)

    def cut(self, spans: Sequence[tuple[int, int]]) -> pa.Array:
        """Each cell's characters from the start to the end of its shape's span."""
        in_bytes = [[len(shape[:i].encode()) for i in span] for shape, span in zip(self.texts, spans, strict=True)]
        bounds = self.by_cell(in_bytes) + self._offsets[:-1, None]
        return _strings(bounds.ravel(), self._bytes).take(np.arange(0, bounds.size, 2))  # not the text between spans


def _buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts among the bytes of them all, and those bytes."""
    offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset : text.offset + len(text) + 1]
    return offsets - offsets[0], np.frombuffer(text.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def _strings(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
