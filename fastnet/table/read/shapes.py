"""Cutting the same part out of many cells at once.

A cell's shape is its text with 1 for each digit, such as "$1,111.11". A column has few shapes, so Python can study
each of them, and NumPy can then apply what it found to the bytes of all the cells.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import encode, matches

DROP = "\0"  # in a template
_LONGEST = 120  # bytes of a number or a date, which bounds the time that a pattern takes
_MANY = 1000  # shapes
_NEEDS_RESPELLING = re.compile(r"[\uff10-\uff19]|(?:m|ft|in|/s)1$")  # full-width digits, or a digit in a unit
_LOOKALIKES = {"\u2212": "-", "\u2013": "-", "\u2019": "'", "²": "²", "³": "³", "¹": "¹"}
_LOOKALIKES |= dict.fromkeys("\u200b\u200e\u200f\u202a\u202c\ufeff", " ")  # invisible, in text copied from a page


class Shapes:
    """The different shapes of some cells, in `texts`, and each cell's position among them, in `codes`."""

    def __init__(self, text: pa.Array) -> None:
        self._find(text.fill_null(""))
        if len(self._shapes) > _MANY:  # most of these are words, which are not worth studying
            have_digits = matches(self._shapes, r"(?s).*\p{Nd}.*|(?i)[-+]?inf(inity)?")
            self._find(pc.if_else(have_digits[self.codes], self._text, ""))
        if any(map(_NEEDS_RESPELLING.search, self._shapes.to_pylist())):
            text = self._text
            for digit in "0123456789":
                text = pc.replace_substring(text, chr(0xFF10 + int(digit)), digit)
            for digit, power in ("2²", "3³"):
                text = pc.replace_substring_regex(text, f"(m|ft|in|/s){digit}$", rf"\1{power}")
            self._find(text)
        self._raw = self._shapes.to_pylist()
        self.texts = ["" if len(shape) > _LONGEST else _in_plain_characters(shape) for shape in self._raw]

    def _find(self, text: pa.Array) -> None:
        self._text = text
        offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset : text.offset + len(text) + 1]
        self._bytes = _bytes_of(text)[offsets[0] : offsets[-1]]
        digits = self._bytes - np.uint8(ord("0"))
        shaped = self._bytes + (digits < 10) * (np.uint8(1) - digits)
        self._shapes, codes = encode(_strings(offsets - offsets[0], shaped))
        self.codes = codes.astype(np.intp)

    def cut(self, templates: Sequence[str]) -> pa.Array:
        """Each cell rewritten by its shape's template, or null if that is empty.

        A template has a character for each of its shape's: 1 keeps the digit, DROP leaves the character out, and any
        other ASCII character takes its place. It may end early.
        """
        aligned = pa.array(map(_align, templates, self._raw), pa.large_binary())
        lengths = np.array([len(template) - template.count(DROP) for template in templates], np.int64)[self.codes]
        plan = _bytes_of(aligned.take(self.codes))[: len(self._bytes)]
        written = plan + (plan == ord("1")) * (self._bytes - plan)
        return _strings(np.concatenate([[0], lengths.cumsum()]), written[plan != 0], lengths > 0)


def _in_plain_characters(shape: str) -> str:
    """With the ordinary form of each unusual space, sign or letter, one character for one."""
    if shape.isascii():
        return shape
    plain = (_LOOKALIKES.get(each) or unicodedata.normalize("NFKC", each) for each in shape)
    return "".join(new if len(new) == 1 and new != "1" else old for old, new in zip(shape, plain, strict=True))


def _align(template: str, shape: str) -> bytes:
    """The template with a byte for each of the shape's."""
    if not shape.isascii():
        template = "".join(new.ljust(len(old.encode()), DROP) for new, old in zip(template, shape, strict=False))
    return template.encode().ljust(len(shape.encode()), b"\0")


def _bytes_of(text: pa.Array) -> np.ndarray:
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def _strings(offsets: np.ndarray, data: np.ndarray, are_valid: np.ndarray | None = None) -> pa.Array:
    validity = None if are_valid is None else pa.py_buffer(np.packbits(are_valid, bitorder="little"))
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [validity, *map(pa.py_buffer, (offsets, data))])
