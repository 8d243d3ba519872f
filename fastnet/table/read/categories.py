"""Categories: which spellings mean the same one, and the code that each gets."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from ..._cached import cached_property
from .cells import BLANKS, INVISIBLE, Cells, as_numpy

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]{1,3})?")
_IDLE_DECIMALS = re.compile(r"(?<=[0-9])(\.0(?=[,\])])|,00?$)")  # as in the interval "(0.0, 5.0]", and in "1,0"
_LONGEST_NUMBER = 100  # characters
_FEW_ROWS = 128  # up to here, looking up each cell is quicker than finding the distinct ones


def count_spellings(cells: Cells) -> Counter[str]:
    """How many cells have each text, without the spaces around it. A missing value has the empty text."""
    words, codes = cells.distinct
    counts: Counter[str] = Counter()
    for word, count in zip(words.to_pylist(), np.bincount(codes, minlength=len(words)).tolist(), strict=True):
        counts[word.strip()] += count
    return counts


def meaning(text: str) -> str | Decimal:
    """Equal for spellings that differ in letter case, spacing or Unicode width, and for "007" and "7.0".

    `_export/c/templates/words.c` has the same rules in C.
    """
    plain = _IDLE_DECIMALS.sub("", "".join(unicodedata.normalize("NFKC", text).casefold().split()).strip(INVISIBLE))
    plain = {"true": "1", "false": "0"}.get(plain, plain)
    return Decimal(plain) if len(plain) <= _LONGEST_NUMBER and _PLAIN_NUMBER.fullmatch(plain) else plain


@dataclass(frozen=True)
class Vocabulary:
    """The categories that training knew. Each one's code is its position, and any other's is their count."""

    categories: list[str]  # the commonest first
    rare_share: float = 0.0  # of the filled training cells, whose categories were too rare to be kept

    def __post_init__(self) -> None:
        if not (all(isinstance(text, str) for text in self.categories) and 0 <= self.rare_share <= 1):
            raise ValueError(f"categories must be text, with a rare_share from 0 to 1, got {self!r:.200}")

    @classmethod
    def learn(cls, counts: Counter[str], most: int, least_rows: int) -> Vocabulary:
        """Keep the commonest spellings. The others are rare, unless they mean the same as one that is kept."""
        common = sorted((-count, text) for text, count in counts.items() if count >= least_rows)
        kept = cls([text for _, text in common[:most]])
        are_rare = kept.codes(counts) == len(kept.categories)
        rare = np.fromiter(counts.values(), np.int64)[are_rare].sum()
        return cls(kept.categories, min(float(rare / max(counts.total() - counts[""], 1)), 1.0))

    @property
    def width(self) -> int:
        """How many codes training saw."""
        return len(self.categories) + (self.rare_share > 0)

    @cached_property
    def by_spelling(self) -> dict[str, int]:
        own = {text: code for code, text in enumerate(self.categories)}
        # Readers differ on whether "NA" is a word, so any spelling of a missing value stands for the one seen.
        blank = own.get("", min((own[text] for text in BLANKS if text in own), default=None))
        return own if blank is None else dict.fromkeys(BLANKS, blank) | own

    @cached_property
    def by_meaning(self) -> dict[str | Decimal, int]:
        return {meaning(text): code for code, text in reversed(list(enumerate(self.categories)))}

    def read(self, cells: Cells) -> np.ndarray:
        """The code of each cell."""
        if cells.is_text and len(cells) <= _FEW_ROWS:
            known = self.by_spelling
            texts = as_numpy(cells.values).tolist()
            return np.array([known[text] if text in known else self._code(text or "") for text in texts], np.int32)
        words, positions = cells.distinct
        return self.codes(words.to_pylist())[positions]

    def codes(self, spellings: Iterable[str]) -> np.ndarray:
        """The code of each: by its exact text, or else by its meaning."""
        return np.fromiter(map(self._code, spellings), np.int32)

    def _code(self, text: str) -> int:
        for candidate in text, text.strip():
            if (code := self.by_spelling.get(candidate)) is not None:
                return code
        return self.by_meaning.get(meaning(text), len(self.categories))

    def likely_spellings(self) -> dict[str, int]:
        """The codes of the usual ways to write each category, for a reader that can only compare exact text."""
        spellings = sorted({"", *self.by_spelling, *(each for text in self.categories for each in _variants(text))})
        return dict(zip(spellings, self.codes(spellings).tolist(), strict=True))


def _variants(text: str) -> Sequence[str]:
    forms = {text.strip(), " ".join(unicodedata.normalize("NFKC", text).split())}
    if isinstance(number := meaning(text), Decimal):
        forms |= {str(float(number)), str(int(number)) if number == int(number) else text}
    cased = {case(form) for form in forms for case in (str, str.lower, str.upper, str.title, str.capitalize)}
    return [padded for form in cased for padded in (form, f" {form}", f"{form} ", f" {form} ")]
